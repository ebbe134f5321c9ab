//! The Redis serialization protocol: requests in, RESP2 or RESP3 out.
//!
//! This module knows nothing of commands, sockets or the store.

mod args;
mod decoder;
mod double;
mod encoder;
mod grisu;
mod inline;
mod number;

pub use args::{Args, OwnedArgs};
pub use decoder::{Decoder, ProtocolError, RequestLimits};
pub use double::{DoubleText, parse_double, parse_double_leniently};
pub use encoder::{Encoder, Protocol};
pub use inline::split_words;
pub use number::parse_integer;
