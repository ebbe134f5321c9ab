//! What can be done to a key of any type, and to whole databases.

mod copy;
mod databases;
mod expiry;
mod names;
#[cfg(feature = "collections")]
mod summary;

#[cfg(feature = "collections")]
pub use summary::KeySummary;
