//! What can be done to a key of any type, and to whole databases.

#[cfg(feature = "collections")]
mod browse;
#[cfg(feature = "collections")]
mod copy;
mod databases;
mod expiry;
#[cfg(feature = "collections")]
mod gathering;
mod names;
#[cfg(feature = "collections")]
mod summary;

#[cfg(feature = "collections")]
pub use browse::{Clipped, Contents, Element, Excerpt, Window};
#[cfg(feature = "rdb")]
pub(super) use gathering::CopyLimits;
#[cfg(feature = "collections")]
pub use summary::KeySummary;
