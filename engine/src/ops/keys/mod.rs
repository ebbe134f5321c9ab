//! What can be done to a key of any type, and to whole databases.

#[cfg(feature = "collections")]
mod browse;
mod copy;
mod databases;
mod expiry;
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
