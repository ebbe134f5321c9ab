//! An open store: recovery, the state lock, and the threads that work in the background.

mod backpressure;
mod backup;
mod backup_files;
mod backup_removal;
mod backup_sharing;
mod checkpoint_check;
mod checkpointing;
mod compaction_room;
mod config;
mod core;
mod creation;
mod entry_compaction;
mod entry_erasure;
mod execute;
mod failure;
mod folder_check;
mod following;
mod manifest_check;
#[cfg(feature = "collections")]
mod member_log;
mod notifier;
mod open_store;
mod purge;
mod read_only;
mod recovery;
mod scrub;
mod session_state;
mod shared;
mod statistics;
mod turns;
mod workers;

pub(crate) use self::core::Core;
pub(crate) use config::Config;
#[cfg(all(feature = "replication", target_os = "linux", target_env = "gnu"))]
pub(crate) use member_log::MemberLog;
pub(crate) use open_store::OpenStore;
#[cfg(feature = "collections")]
pub use scrub::ScrubReport;
pub(crate) use session_state::SessionState;
#[allow(unused_imports, reason = "only replica sets use them")]
pub(crate) use {
    checkpoint_check::CheckpointCheck, creation::create_folders,
    manifest_check::check_manifest_against, notifier::Notifier, read_only::ReadStore,
};
#[cfg(feature = "unstable")]
pub(crate) use {manifest_check::check_manifest, recovery::load_checkpoint};
