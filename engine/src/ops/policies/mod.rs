//! Setting policies, and the timed work that they bring: retention, idle consumers and entries
//! that are not acknowledged in time.

mod idle_consumers;
mod own_policies;
#[cfg(feature = "collections")]
mod previews;
mod retention;
mod timeouts;
