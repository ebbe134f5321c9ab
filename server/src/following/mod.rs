//! Following a Redis server, the *source*, as its replica.
//!
//! ```text
//! source ─► thalweg-link ─► spool ─► thalweg-follow ─► commit, with the offset ─► sync
//!    ▲           │                                                                 │
//!    └── ACK ────┴─────────────────────────────────────────────────────────────────┘
//! ```
//!
//! `thalweg-link` lives as long as one connection. It reads as fast as the source sends, and never
//! waits for the store. `thalweg-follow` does all else, REPLICAOF's orders included, so no order can
//! meet a half-applied batch. Whether there is a source, and how far the store has come with it,
//! is in the store: see [`thalweg::mirror`].

// Top down.
mod supervisor;

mod attempt;

mod snapshot;
mod streaming;

mod backlog;
mod input;

mod link;

mod handshake;
mod spool;

mod error;

pub use error::SetupError;
pub use supervisor::start;
