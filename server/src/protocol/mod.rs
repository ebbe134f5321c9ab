//! What commands and their replies look like to a Redis client, above the wire format in
//! [`resp`](crate::resp). Nothing here runs a command.

pub mod error;
pub mod reply;
pub mod spec;
