//! Works on a store's files without opening the store: what the offline tool is made of.
//!
//! A [`Snapshot`] of a sound store is what recovery would load. Of a damaged one
//! it is what `salvage` can make of the files, so the reading commands show what
//! a [`Repair`] would keep. Only [`Repair::apply`] writes.

// Top down.
mod inspect;
mod repair;

mod read;
mod verify;

mod view;

mod snapshot;

mod salvage;

mod blocks;
mod describe;
mod history;
mod log_copy;
mod quarantine;
mod scan;
mod survey;

mod finding;

pub use finding::Finding;
pub use inspect::{FileView, IndexEntry, Part, PartState};
pub use read::Item;
pub use repair::{Repair, Repaired};
pub use snapshot::Snapshot;
pub use verify::Verification;
pub use view::{GroupView, Holding, StreamView, Summary};
