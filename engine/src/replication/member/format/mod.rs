//! The bytes of the set's log and of the messages between members. No I/O happens here.
//!
//! raft-rs's own structs are encoded field by field, so no peer's bytes reach a protobuf parser.

mod copy_message;
mod entry;
mod greeting;
mod membership;
mod message;
mod purge_message;
mod raft_message;
mod record;

pub(super) use copy_message::{CopyMessage, Offer, Part};
pub(super) use entry::{Payload, commits_context};
pub(super) use greeting::{Greeting, Standing};
pub(super) use membership::{Membership, Point, Seat};
pub(super) use message::{Body, Envelope};
pub(super) use purge_message::{PurgeMessage, PurgeOutcome};
pub(super) use raft_message::entry_bytes;
pub(super) use record::Record;
