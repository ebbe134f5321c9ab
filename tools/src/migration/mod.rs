//! Moves keys between a store and a Redis server, in either direction.
//!
//! A run is made of passes, each of which brings the target up to the source a batch of keys at a
//! time, and ends with one that only compares. Three rules make it safe to stop and run again:
//!
//! - A key that takes more than one write is built or changed under another name, as a *draft*,
//!   and gets its own only after it has been read back.
//! - A *ledger* has the stamp of each copy. Only a key that still has that stamp is ever changed.
//!   Only on request does a run discard keys or entries that an earlier one copied.
//! - Nothing else is remembered: what is left to do follows from what the two sides hold.
//!
//! Each side implements the traits in `sides`, so all of that is written once.

// The modules are listed in layers, from the top down.
mod follow;
pub mod restore;
mod run;

mod confirm;
mod omitted;
mod renames;

mod batch;
mod drafts;
mod groups;
mod keeping;
mod plan;
mod search;

mod server;
mod store;

mod client;
mod comparison;
mod ledger;
mod rules;
mod sides;
mod status;

mod digest;
mod model;
mod piece;

pub use client::{Reply, Server, TlsOptions};
pub use follow::follow;
pub use model::Found;
pub use rules::refusal;
pub use run::{Migration, Summary};
pub use server::{ServerSource, ServerTarget};
pub use sides::{BATCH_KEYS, Side, Source, out_of_reach};
pub use status::Status;
pub use store::{StoreSource, StoreTarget};

type Result<T> = std::result::Result<T, crate::outcome::Failure>;
