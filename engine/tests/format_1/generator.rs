//! Writes the two stores.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use thalweg::unstable::Clock;
use thalweg::{Id, Options, References, Result, Store, Trim};

use crate::formats::cast::{CASTS, exactly};
use crate::formats::engine::contents_of;
use crate::formats::machine::{Kill, ManualClock, copy_folder};

const START_MS: u64 = 1_700_000_000_000;
/// No earlier than the last change, and before anything falls due.
pub const END_MS: u64 = START_MS + 105_100_000;

/// Writes `closed`, `killed` and `contents.txt` into `folder`.
pub fn generate(folder: &Path) -> Result<()> {
    let (clock, kill) = (Arc::new(ManualClock::at(START_MS)), Kill::default());
    let options = Options::new()
        .block_bytes(256)
        .segment_run_bytes(512)
        .segment_max_bytes(700)
        .log_file_bytes(2 << 10)
        .log_max_bytes(32 << 10)
        .clock(clock.clone())
        .file_system(kill.file_system())
        .without_threads();
    let first_run = tempfile::tempdir().unwrap();
    let store = options.open(&first_run)?;
    let ticks = store.stream("ticks");

    append_ticks(&store, &clock, 0..50)?;
    // More than a whole block, which is then never written.
    ticks.delete((9..25).map(tick_id), References::Keep)?;
    store.system_database().stream("audit").append([("action", "trim")])?;
    CASTS.iter().try_for_each(|cast| cast.create(&store))?;
    store.checkpoint()?;

    append_ticks(&store, &clock, 50..62)?;
    ticks.trim(Trim::min_id(tick_id(2)))?;
    CASTS[0].change(&store, &clock)?;
    store.checkpoint()?;
    append_ticks(&store, &clock, 62..70)?;
    ticks.delete([tick_id(30), tick_id(52), tick_id(63)], References::Keep)?;

    // The rest is written after a kill, so that the log has two epochs.
    copy_folder(first_run.path(), &folder.join("closed"));
    let store = options.open(folder.join("closed"))?;
    CASTS[1].change(&store, &clock)?;
    append_ticks(&store, &clock, 70..80)?;
    assert!(clock.now_ms() <= END_MS);

    fs::write(folder.join("contents.txt"), contents_of(&store).to_string()).unwrap();
    kill.before_renaming("MANIFEST", &folder.join("closed"), &folder.join("killed"));
    store.close()
}

fn tick_id(number: u64) -> Id {
    Id::new(1000 + number / 3 * 200, number % 3)
}

/// In one batch. Each tick says when it was appended, which its ID does not.
fn append_ticks(store: &Store, clock: &ManualClock, numbers: Range<u64>) -> Result<()> {
    let session = store.session();
    for number in numbers {
        clock.advance(700);
        let (price, time) = ((9500 + number).to_string(), clock.now_ms().to_string());
        let fields = [("symbol", "BBCA"), ("price", &price), ("ts", &time)];
        session.stream("ticks").append_with(&exactly(tick_id(number)), fields)?;
    }
    session.commit().wait()
}
