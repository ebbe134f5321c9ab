//! What the tests of each format's stores share.

#![allow(dead_code, reason = "each format's tests use a part")]

pub mod cast;
pub mod contents;
pub mod engine;
#[path = "../hooked_disk.rs"]
mod hooked_disk;
pub mod machine;
pub mod manual;
pub mod reader;
