//! An open store: recovery, the state lock, and the threads that work in the background.

mod backup;
mod backup_files;
mod caller;
mod checkpointing;
mod config;
mod core;
mod creation;
mod open_store;
mod provenance;
mod recovery;
mod room;
mod vacancy;
mod workers;

pub(crate) use self::core::Core;
pub(crate) use backup_files::Sealed;
pub(crate) use caller::Caller;
pub(crate) use config::Config;
pub(crate) use open_store::OpenStore;
#[cfg(feature = "unstable")]
pub(crate) use {provenance::check_manifest, recovery::load_checkpoint};
