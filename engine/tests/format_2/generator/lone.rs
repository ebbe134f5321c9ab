//! A lone store, killed just before a checkpoint would have replaced its manifest.
//!
//! Every kind of change is made twice: once before the last checkpoint, and once after it.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use thalweg::unstable::Clock;
use thalweg::{Id, References, Result, Store, Trim};

use super::{END_MS, START_MS, Workshop, causes, values};
use crate::formats::cast::{CASTS, exactly, fill, id};
use crate::formats::machine::{ManualClock, copy_folder};

pub fn generate(target: &Path) -> Result<()> {
    let first_run = Workshop::at(START_MS);
    let (store, clock) = (first_run.options().open(first_run.path())?, &*first_run.clock);
    write_compacted(&store, clock)?;
    CASTS.iter().try_for_each(|cast| cast.create(&store))?;
    append_ticks(&store, clock, 90..150)?;
    store.checkpoint()?;

    // More than a whole block, which is then never written.
    append_ticks(&store, clock, 150..270)?;
    store.stream("ticks").delete((151..268).map(tick_id), References::Keep)?;
    append_columns(&store)?;
    CASTS[0].change(&store, clock)?;
    causes::record_each(&store, 11, clock)?;
    values::record_each(&store, 4, clock)?;
    store.checkpoint()?;
    store.set_scrubbing(1 << 30, Duration::from_secs(60));
    store.scrub()?;
    append_ticks(&store, clock, 270..273)?;

    // The rest is written after a kill, so that the log has two epochs.
    let second_run = Workshop::at(clock.now_ms());
    copy_folder(first_run.path(), second_run.path());
    let (store, clock) = (second_run.options().open(second_run.path())?, &*second_run.clock);
    CASTS[1].change(&store, clock)?;
    // The head passes gaps of a folded segment.
    store.stream("dense").delete([id(7)], References::Keep)?;
    store.stream("dense").trim(Trim::min_id(id(12)))?;
    causes::record_each(&store, 12, clock)?;
    values::record_each(&store, 8, clock)?;
    assert!(clock.now_ms() <= END_MS);
    second_run.kill.before_renaming("MANIFEST", second_run.path(), target);
    store.close()
}

/// Leaves compacted segments, blocks with gaps, and journals that start with a copy of the state.
fn write_compacted(store: &Store, clock: &ManualClock) -> Result<()> {
    append_ticks(store, clock, 0..90)?;
    fill(&store.stream("few"), 1..=3)?;
    fill(&store.stream("dense"), 1..=150)?;
    store.hash("copied").set([("by", "compaction")])?;
    store.checkpoint()?;
    store.stream("ticks").delete((20..50).chain([60, 62]).map(tick_id), References::Keep)?;
    store.stream("ticks").trim(Trim::min_id(tick_id(2)))?;
    store.stream("few").delete([id(2)], References::Keep)?;
    store.stream("dense").delete((2..150).step_by(2).map(id), References::Keep)?;
    // These never reach a file, so they are not folded, and the catalog gets a map of tombstones.
    let session = store.session();
    fill(&session.stream("unfolded"), 1..=150)?;
    session.stream("unfolded").delete((2..150).step_by(2).map(id), References::Keep)?;
    store.purge()?;
    // It also gets a head and a tombstone within a fold.
    store.stream("dense").delete([1, 3, 5, 21].map(id), References::Keep).map(drop)
}

fn tick_id(number: u64) -> Id {
    Id::new(1000 + number / 3 * 200, number % 3)
}

fn append_ticks(store: &Store, clock: &ManualClock, numbers: Range<u64>) -> Result<()> {
    let session = store.session();
    for number in numbers {
        clock.advance(100);
        let (price, time) =
            ((9500 + number * number % 997).to_string(), clock.now_ms().to_string());
        let fields = [("symbol", "BBCA"), ("price", &price), ("ts", &time)];
        session.stream("ticks").append_with(&exactly(tick_id(number)), fields)?;
    }
    session.commit().wait()
}

/// Two tables, with a column of each kind between them.
fn append_columns(store: &Store) -> Result<()> {
    let session = store.session();
    for n in 0..40_i64 {
        let price = format!("{}", (n % 23 - 9) as f64 / 8.0);
        let counter = (if n == 20 { -7 } else { n * 1000 }).to_string();
        let wide = (n as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(n as u32) as i64 / 8;
        let side = ["buy", "sell"][n as usize % 2];
        session.stream("numbers").append([("n", &counter), ("price", &price)])?;
        session.stream("wide").append([("n", wide.to_string())])?;
        session.stream("tables").append([("side", side)])?;
        if n % 2 == 0 {
            session
                .stream("tables")
                .append([("note", format!("a note of its own, number {n}"))])?;
        }
    }
    session.commit().wait()
}
