//! Stores in format 2 must open for good.
//!
//! `stores/` has them as release 0.2.0 wrote them, each with a listing of what it holds. The
//! files in `generator/` say how each came about. **Now that 0.2.0 is released, never change or
//! regenerate them.** They were written with this command, and a new format gets stores of its own
//! in the same way:
//!
//! ```sh
//! THALWEG_KEEP_STORES=$PWD/engine/tests/format_2/stores \
//!     cargo test --workspace --test format_2 still_writes
//! ```

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[path = "../support/formats/mod.rs"]
mod formats;
mod generator;
mod listing;
mod lone;
mod manual;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod members;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod set;
mod unknown;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;
use thalweg::Options;

use self::formats::machine::{ManualClock, copy_folder};
use self::generator::END_MS;

const LONE_STORES: [&str; 3] = ["lone", "mirror", "upgraded"];
const MEMBERS: [&str; 2] = ["leader", "follower"];

fn committed(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format_2/stores").join(name)
}

/// The name of a store's listing. The members hold the same.
fn listing_name(store: &str) -> String {
    format!("{}.txt", if MEMBERS.contains(&store) { "members" } else { store })
}

fn listing_of(store: &str) -> String {
    fs::read_to_string(committed(&listing_name(store))).unwrap()
}

fn copy_of(store: &str) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    copy_folder(&committed(store), copy.path());
    // Git keeps no empty folder.
    ["log", "segments"].iter().for_each(|it| fs::create_dir_all(copy.path().join(it)).unwrap());
    copy
}

/// On the day that the stores were left, and with no timed work to change them.
fn options() -> Options {
    Options::new().clock(Arc::new(ManualClock::at(END_MS))).without_threads()
}
