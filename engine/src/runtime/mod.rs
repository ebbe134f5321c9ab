//! An open store: recovery, the state lock, and the threads that work in the background.

mod backpressure;
mod backup;
mod backup_files;
mod checkpointing;
mod config;
mod core;
mod creation;
mod execute;
mod failure;
mod folder_check;
mod manifest_check;
mod notifier;
mod open_store;
mod recovery;
mod session_state;
mod shared;
mod statistics;
mod turns;
mod workers;

pub(crate) use self::core::Core;
pub(crate) use backup_files::Sealed;
pub(crate) use config::Config;
pub(crate) use open_store::OpenStore;
pub(crate) use session_state::SessionState;
#[cfg(feature = "unstable")]
pub(crate) use {manifest_check::check_manifest, recovery::load_checkpoint};
