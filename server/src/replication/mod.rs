//! The daemon as a member of a replica set.
//!
//! The engine's member makes every decision. This module carries its messages, and tells the rest
//! of the daemon what it reports.

mod about;
mod changes;
pub mod condition;
mod error;
mod handle;
mod hold;
mod leader_link;
mod own_address;
mod peers;
mod topology;
mod warnings;

pub use about::About;
pub use changes::ChangeError;
pub use error::MemberError;
pub use handle::ReplicaSet;
pub use hold::{Debt, Hold, Holding};
pub use leader_link::{LeaderLink, NoLeader};
pub use own_address::find_own_address;
pub use peers::{Arrival, Credentials, Introduction, Peers, Rejection, Stream};
pub use topology::{Endpoint, Topology};
