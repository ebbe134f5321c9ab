//! A Redis client that is made for bulk transfers: it pipelines, and lends out what it reads.

mod connection;
mod pipeline;
mod reply;
mod tls;
mod url;
mod wire;

pub use connection::{Server, address_of};
pub use pipeline::{Paged, pipeline, run_paged};
pub use reply::{Reply, parse};
pub use tls::TlsOptions;
pub use url::Address;
pub use wire::{Token, Wire};
