//! Reading replies, and the plain client that sets runs up and checks them.

mod client;
mod inbox;
mod scanner;

pub use client::{Client, Endpoint, is_outage};
pub use inbox::Inbox;
pub use scanner::{Refusal, Reply};
