//! What the daemon needs to serve Redis's strings and collections. Any release may change it.

mod keys;

pub use keys::KeySummary;
