//! Sockets: from accepting a connection to sending its last reply.
//!
//! One thread serves every connection. Each runs all the requests that it has
//! received, waits once for their commit, and writes once. Work that may touch
//! the disk moves, with the rest of its batch, to a blocking thread.

mod accept;
mod connection;
mod conversation;
mod input;
mod offload;
mod pipeline;
mod transport;

pub use accept::accept_loop;
pub use conversation::Conversation;
