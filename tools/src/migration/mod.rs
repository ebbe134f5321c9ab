//! Moves streams between a store and a Redis server, in either direction.
//!
//! Each side is a `Source` that can be read and a `Target` that can be written,
//! so the order of a copy and the comparison after it are written once.

mod comparison;
mod connection;
mod copy;
mod model;
mod reply;
mod run;
mod server_source;
mod server_target;
mod store_source;
mod store_target;
mod tls_errors;

pub use connection::{Server, TlsOptions};
pub use model::{OtherKeys, Source};
pub use run::{Migration, Status, Summary};
pub use server_target::ServerTarget;
pub use store_source::StoreSource;
pub use store_target::StoreTarget;
pub use tls_errors::in_plain_words;

type Result<T> = std::result::Result<T, crate::outcome::Failure>;
