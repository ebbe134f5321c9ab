//! Sockets: from accepting a connection to sending its last reply.
//!
//! The main thread accepts connections, and gives each to one of the network threads. There it
//! runs all the requests that it has received, waits once for their commit, and writes once. Work
//! that may touch the disk moves, with the rest of its batch, to a blocking thread.

mod accept;
mod arrivals;
mod client_slot;
mod committer;
mod connection;
mod conversation;
mod input;
mod offload;
mod pipeline;
mod postponed;
mod relay;
mod sentinel_port;
mod standby;
mod threads;
mod transport;

pub use accept::accept_loop;
pub use arrivals::serve_arrivals;
pub use conversation::Conversation;
pub use sentinel_port::serve_sentinel_port;
pub use threads::NetworkThreads;
