//! Setting policies, and the timed work that they bring: retention and idle consumers.

mod idle_consumers;
mod own_policies;
mod retention;
