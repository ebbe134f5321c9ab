//! A store's files: the folder, the manifest, journals, and reading and writing blocks.

mod block_form;
mod blocks;
mod cache;
mod cached_blocks;
mod directory;
mod entries;
mod entry;
mod erasing;
mod index_cache;
mod journal;
mod lock;
mod manifest;
mod number_map;
mod pins;
mod reserves;
mod scan;
mod search;
mod segment_check;
mod segment_gaps;
mod segment_index;
mod store_file;
mod upgrade;
mod writer;

pub(crate) use block_form::BlockForm;
pub(crate) use blocks::{BlockKey, BlockRef, BlockStore};
pub(crate) use cached_blocks::CachedBlocks;
pub(crate) use directory::{Directory, Pace};
pub use entries::Entries;
pub(crate) use entries::Source;
pub use entry::{Entry, Fields};
pub(crate) use journal::{append_to_journal, read_journal};
pub(crate) use lock::StoreLock;
pub(crate) use manifest::ManifestFile;
pub(crate) use number_map::{NumberHashing, NumberMap};
pub(crate) use pins::Pins;
pub(crate) use reserves::Reserves;
#[cfg(feature = "unstable")]
pub(crate) use scan::select_resident;
pub(crate) use search::Search;
pub use search::SearchPage;
#[cfg(feature = "unstable")]
pub(crate) use search::in_order;
pub(crate) use segment_check::check_structure;
#[cfg(feature = "unstable")]
pub(crate) use segment_gaps::read_stored_gaps;
#[cfg(feature = "unstable")]
pub(crate) use segment_index::find_block;
pub(crate) use segment_index::{SegmentIndex, SegmentRef};
pub(crate) use store_file::StoreFile;
pub(crate) use writer::FileWriter;
