//! The bytes of every file, as `docs/format.md` describes them. No I/O happens here.

mod append_codec;
pub(crate) mod audit;
mod block;
mod block_header;
mod codec;
mod coded_block;
mod columns;
mod commit;
mod compression;
mod counters_codec;
mod effect;
mod effect_codec;
mod elements;
mod field_packer;
mod fields;
mod file;
mod filter;
mod gap_map;
mod gaps;
mod journal_frame;
mod key_removal;
pub(crate) mod ledger;
mod log_frame;
mod manifest;
mod notice;
mod place_codec;
mod policy_codec;
mod scrub_record;
mod segment;
mod stored_block;
mod tally;
mod tombstone_map;
mod value_change;
mod verb;

pub(crate) use block::{Block, Found, Span};
pub(crate) use block_header::{BLOCK_MAGIC, BlockHeader, MAX_BLOCK_HEADER_BYTES};
#[cfg(all(feature = "replication", target_os = "linux", target_env = "gnu"))]
pub(crate) use codec::checksum;
pub(crate) use codec::{Decoded, Decoder, Malformed, Put};
pub(crate) use coded_block::CodedBlock;
pub(crate) use commit::{CommitDecoder, CommitEncoder};
pub(crate) use effect::{Counters, Effect, IdempotencyWindow, Journal, Location, PendingRemoval};
pub(crate) use elements::ElementList;
#[cfg(feature = "collections")]
pub(crate) use elements::Elements;
#[cfg(feature = "collections")]
pub(crate) use field_packer::{FieldPacker, PackedAt};
pub(crate) use fields::{MAX_ENTRY_BYTES, PackedFields, Pairs};
pub(crate) use file::{
    FILE_HEADER_BYTES, FOLDERS, FORMAT_VERSION, FORMER_MEMBER_FOLDER, FileHeader, FileId,
    HeaderFault, MEMBER_FOLDER, QUARANTINE_FOLDER, SET_ASIDE_FOLDER, StoreId,
};
pub(crate) use filter::{Filter, Selection};
pub(crate) use gap_map::GapMap;
pub(crate) use journal_frame::{JOURNAL_FRAME_BYTES, JournalFrame};
pub(crate) use key_removal::KeyRemoval;
pub(crate) use log_frame::{LOG_FRAME_BYTES, LogFrame};
pub(crate) use manifest::{ListedFile, Manifest};
pub(crate) use notice::Notice;
pub(crate) use scrub_record::EntryPlace;
#[cfg(feature = "collections")]
pub(crate) use scrub_record::{ScrubRecord, Walk};
pub(crate) use segment::{FOOTER_BYTES, Footer, IndexRow, SegmentLabel};
pub(crate) use stored_block::BlockEncoder;
pub(crate) use tally::Tally;
pub(crate) use tombstone_map::runs_in_map;
pub use value_change::MAX_GAP_BYTES;
pub(crate) use value_change::{Expiry, MAX_STRING_BYTES, ValueChange};
pub(crate) use verb::Verb;
