//! Seeded, endless data. Nothing repeats in a cycle, which would flatter compression.

mod orders;
mod ticks;

pub use orders::Orders;
pub use ticks::{Tick, Ticker};
