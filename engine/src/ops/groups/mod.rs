//! Consumer groups: deliveries, pending entries, claims, dead letters and redrives.

mod claim;
mod dead_letters;
mod deliver;
mod info;
mod membership;
mod multi_key_reads;
mod pending;
mod pending_entries;
mod pending_limit;
mod progress;
mod redelivery;
mod redrive;
mod release;
#[cfg(feature = "rdb")]
mod replay;
mod stats;

#[cfg(feature = "rdb")]
pub use membership::MAX_NAME_BYTES;
#[cfg(feature = "rdb")]
pub(super) use pending::MAX_DELIVERIES;
#[cfg(feature = "unstable")]
pub(crate) use pending::describe_pending;
pub(crate) use redrive::Permits;
