//! Mirroring a Redis server. `exec/mirroring.rs` has the rules that every operation keeps.

mod appends;
mod omissions;
mod phases;
