//! What the load generator and the criterion benchmarks share: the data and its wire form.

pub mod data;
pub mod request;
