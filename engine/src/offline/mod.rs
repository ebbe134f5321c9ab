//! Works on a store's files without opening the store. The offline tool is built on this.
//!
//! For an undamaged store, a [`Snapshot`] is the state that recovery would load. For a damaged
//! one it is what `salvage` can rebuild from the files, so the reading commands show what a
//! [`Repair`] would keep. Only [`Repair::apply`] writes.

// The modules are listed in layers, from the highest to the lowest.
mod contents;
mod inspect;
mod repair;
mod traces;

mod read;
mod verify;

mod identity;
mod mirror;
mod value_view;
mod view;

mod snapshot;

mod salvage;

mod unfolding;

mod blocks;
mod describe;
mod doubts;
mod history;
mod log_copy;
mod quarantine;
mod scan;
mod survey;
mod value_keys;

mod finding;

pub use doubts::Doubt;
pub use finding::Finding;
pub use inspect::{FileView, IndexEntry, Part, PartState};
pub use read::Item;
pub use repair::{Repair, Repaired};
pub use snapshot::Snapshot;
pub use traces::holds_trace;
pub use value_view::{Element, ValueView};
pub use verify::Verification;
pub use view::{GroupView, Holding, StreamView, Summary};
