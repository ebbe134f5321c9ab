//! Stores in format 1 must open for good.
//!
//! `stores/` has one store twice, as the first release wrote it: `closed` cleanly,
//! and `killed` just before that last checkpoint replaced the manifest. Both hold
//! what `contents.txt` lists. **Never change or regenerate those files.**

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[path = "../support/formats/mod.rs"]
mod formats;
mod generator;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use thalweg::unstable::Snapshot;
use thalweg::{
    AppendOptions, GroupReadFrom, GroupReadOptions, Options, References, Store, StreamPolicy, Trim,
    Wait,
};

use self::formats::cast::{CASTS, id};
use self::formats::contents::assert_lists;
use self::formats::engine::contents_of;
use self::formats::machine::{ManualClock, copy_folder};
use self::formats::manual::effects_under;
use self::formats::reader::{self, Coverage};
use self::generator::{END_MS, generate};

const CONTENTS: &str = include_str!("stores/contents.txt");
const STORES: [&str; 2] = ["closed", "killed"];

/// Of the pending entries of `billing`: the released one, then by time and order.
const DELIVERY_ORDER: [u64; 8] = [2, 3, 7, 6, 4, 5, 9, 10];

fn committed(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format_1/stores").join(name)
}

fn copies() -> [TempDir; 2] {
    STORES.map(|name| {
        let copy = tempfile::tempdir().unwrap();
        copy_folder(&committed(name), copy.path());
        copy
    })
}

/// The defaults, on the day that the stores were left.
fn options() -> Options {
    Options::new().clock(Arc::new(ManualClock::at(END_MS)))
}

/// In seconds, from the tick's own field.
fn append_time(ts: &[u8]) -> u64 {
    str::from_utf8(ts).unwrap().parse::<u64>().unwrap().div_ceil(1000)
}

#[test]
fn the_stores_open_with_all_their_contents() {
    for copy in copies() {
        assert_lists(&contents_of(&options().open(&copy).unwrap()), CONTENTS);
    }
}

#[test]
fn a_group_counts_its_losses_from_the_first_look_at_them() {
    for copy in copies() {
        let store = options().open(&copy).unwrap();
        let keys = store.database(0).unwrap().first_keys(.., 100).unwrap();
        let groups = keys.iter().map(|key| store.stream(key)).flat_map(|stream| {
            stream.groups().unwrap().into_iter().map(move |it| (stream.key().clone(), it))
        });
        let (key, info) = groups.max_by_key(|(_, info)| info.backlog).unwrap();
        let stats = store.stream(&key).group(&info.name).stats().unwrap();
        assert!(info.backlog > 0 && stats.oldest_undelivered.is_some());
        store.stream(&key).trim(Trim::max_len(0)).unwrap();
        store.close().unwrap();

        let group = options().open(&copy).unwrap().stream(&key).group(&info.name);
        let lost = group.stats().unwrap().removed_undelivered - stats.removed_undelivered;
        assert_eq!(lost, info.backlog);
    }
}

#[test]
fn the_stores_verify() {
    for copy in copies() {
        let verified = Snapshot::open(copy.path()).unwrap().verify(|_, _| {}).unwrap();
        assert!(verified.findings.is_empty(), "{:?}", verified.findings);
        assert_eq!(verified.entries as usize, CONTENTS.matches("\n  entry ").count());
    }
}

#[test]
fn the_stores_take_more_entries() {
    let append = |store: &Store| {
        let session = store.session();
        // Enough to be added to the open segment.
        for _ in 0..300 {
            session.stream("ticks").append([("padding", [b'x'; 1000])]).unwrap();
        }
        session.stream("new").append([("n", "1")]).unwrap();
        session.commit().wait().unwrap();
    };
    for copy in copies() {
        let store = options().open(&copy).unwrap();
        append(&store);
        let before = contents_of(&store).to_string();
        assert_eq!(
            before.matches("\n  entry ").count(),
            CONTENTS.matches("\n  entry ").count() + 301
        );
        store.close().unwrap();
        assert_lists(&contents_of(&options().open(&copy).unwrap()), &before);
    }
}

#[test]
fn retention_goes_by_the_stored_append_times() {
    for copy in copies() {
        let store = options().without_threads().open(&copy).unwrap();
        let ticks = store.stream("ticks");
        let time =
            |tick: thalweg::Result<thalweg::Entry>| append_time(tick.unwrap().get("ts").unwrap());
        let times = Vec::from_iter(ticks.range(..).unwrap().map(time));
        for cut in BTreeSet::from_iter(&times) {
            let age = Duration::from_millis(END_MS - cut * 1000 - 1);
            ticks.update_policy(&StreamPolicy::new().max_age(age)).unwrap();
            store.keep_house().unwrap();
            let younger = times.iter().filter(|time| *time > cut).count();
            assert_eq!(ticks.len().unwrap(), younger as u64, "after {cut}");
        }
    }
}

#[test]
fn retries_are_still_recognised() {
    for copy in copies() {
        let store = options().open(&copy).unwrap();
        for payments in CASTS.map(|cast| store.stream(cast.key("payments"))) {
            let retry = |options: AppendOptions| {
                let fields = [("currency", "IDR"), ("amount", "12")];
                let appended = payments.append_with(&options, fields).unwrap();
                appended.duplicate.then_some(appended.id)
            };
            let keyed = |producer, key| retry(AppendOptions::new().idempotent(producer, key));
            let newest = payments.last(.., 3).unwrap().map(|entry| Some(entry.unwrap().id()));
            let by_content = retry(AppendOptions::new().idempotent_by_content("bank"));
            let retried = [keyed("shop", "first"), keyed("shop", "second"), by_content];
            assert_eq!(Vec::from_iter(newest), retried);
            let gone =
                [keyed("kiosk", "forgotten"), keyed("shop", "evicted"), keyed("shop", "reset")];
            assert_eq!(gone, [None; 3]);
        }
    }
}

#[test]
fn the_first_releases_dead_letters_can_be_redriven() {
    for copy in copies() {
        let store = options().without_threads().open(&copy).unwrap();
        let mut redriven = 0;
        for key in store.database(0).unwrap().first_keys(.., usize::MAX).unwrap() {
            let dead = store.stream(key);
            for letter in dead.range(..).unwrap().map(Result::unwrap) {
                let Some(source) = letter.dead_letter_sources().pop() else { continue };
                assert_eq!(dead.redrive([letter.id()]).unwrap(), [thalweg::Redrive::Returned]);
                let reader = store.stream(&source.stream).group(&source.group).consumer("reader");
                let entry = &reader.read(1, Wait::No).unwrap()[0];
                assert!(entry.id() == source.id && entry.fields().eq(letter.original_fields()));
                redriven += 1;
            }
        }
        assert!(redriven > 0);
    }
}

#[test]
fn claims_follow_the_stored_order_of_delivery() {
    for copy in copies() {
        let store = options().open(&copy).unwrap();
        for orders in CASTS.map(|cast| store.stream(cast.key("orders"))) {
            let heir = orders.group("billing").consumer("heir");
            let claim = GroupReadOptions::new().claim(Duration::ZERO);
            let read = heir.read_with(GroupReadFrom::New, &claim, Wait::No).unwrap();
            let claimed = read.map(Result::unwrap).filter(|it| it.earlier_deliveries > 0);
            let live = DELIVERY_ORDER.map(id).into_iter().filter(|it| *it != id(3));
            assert_eq!(Vec::from_iter(claimed.map(|it| it.id)), Vec::from_iter(live));
        }
    }
}

/// The format versions in the headers of all files at or under `path`.
fn versions_in(path: &Path) -> BTreeSet<u8> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|it| versions_in(&it.unwrap().path())).collect();
    }
    let bytes = std::fs::read(path).unwrap();
    bytes.strip_prefix(b"THALWEG\0").map(|rest| rest[0]).into_iter().collect()
}

fn check_against_the_manual(root: &Path) {
    let found = reader::read_all(root, &mut Coverage::default());
    reader::account_for_every_byte(root, &found, &mut Coverage::default());
    let contents = found.contents;
    assert_lists(&contents, CONTENTS);
    for tick in &contents.0[&(0, b"ticks".to_vec())].entries {
        assert_eq!(tick.append_time, Some(append_time(&tick.fields[2].1)));
    }
    for cast in CASTS {
        let orders = &contents.0[&(0, cast.key("orders").into_bytes())];
        let mut pending = Vec::from_iter(&orders.groups[&b"billing"[..]].pending);
        pending.sort_by_key(|(_, row)| (row.delivered, row.order));
        assert_eq!(Vec::from_iter(pending.iter().map(|((ms, _), _)| *ms)), DELIVERY_ORDER);
    }
}

#[test]
fn the_manual_describes_the_stores() {
    STORES.iter().for_each(|name| check_against_the_manual(&committed(name)));
    assert_eq!(STORES.map(|name| versions_in(&committed(name))), [[1], [1]].map(BTreeSet::from));
}

#[test]
fn the_engine_still_writes_what_the_manual_describes() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    generate(folder).unwrap();
    assert_eq!(std::fs::read_to_string(folder.join("contents.txt")).unwrap(), CONTENTS);
    STORES.iter().for_each(|name| check_against_the_manual(&folder.join(name)));
    assert_eq!(STORES.map(|name| versions_in(&folder.join(name))), [[2], [2]].map(BTreeSet::from));
}

#[test]
fn the_killed_store_has_every_kind_of_file_and_record() {
    let mut expected = effects_under("Effects");
    expected.retain(|it| !it.ends_with(" in V"));
    expected.extend((1..=7).map(|kind| format!("file of kind {kind}")));
    expected.extend(
        [
            "bytes past a valid length",
            "empty batch",
            "batch of several commits",
            "batch of several frames",
            "new epoch",
            "stale frame",
            "raw block",
            "zstd block",
            "shared field names",
            "block with several append times",
            "open segment",
            "sealed segment",
            "dead ordinals between blocks",
        ]
        .map(String::from),
    );
    let mut coverage = Coverage::default();
    reader::read(&committed("killed"), &mut coverage);
    assert_eq!(Vec::from_iter(expected.symmetric_difference(&coverage.0)), [""; 0]);
    assert!(committed("killed").join("MANIFEST.new").exists());
}

#[test]
fn the_stores_are_compacted_as_the_manual_describes() {
    for copy in copies() {
        let store = options().without_threads().open(&copy).unwrap();
        for (key, count) in [("ticks", 0), ("many", 400), ("few", 3)] {
            let stream = store.session().stream(key);
            (0..count).for_each(|_| _ = stream.append([("n", "1")]).unwrap());
            let ids = Vec::from_iter(stream.range(..).unwrap().map(|it| it.unwrap().id()));
            stream.delete(ids.into_iter().skip(1).step_by(2), References::Keep).unwrap();
        }
        let expected = contents_of(&store).to_string();
        store.erase_dead_entries().unwrap();
        assert_lists(&contents_of(&store), &expected);

        let many = store.stream("many");
        let oldest = many.first(.., 1).unwrap().map(|it| it.unwrap().id());
        many.delete(oldest, References::Keep).unwrap();
        many.trim(thalweg::Trim::max_len(150)).and_then(|_| store.sync()).unwrap();
        let (expected, mut coverage) = (contents_of(&store).to_string(), Coverage::default());
        assert_lists(&reader::read(copy.path(), &mut coverage), &expected);
        let mut added = effects_under("Compaction");
        added.extend(["file of kind 9", "block with gaps"].map(String::from));
        assert_eq!(Vec::from_iter(added.difference(&coverage.0)), [""; 0]);
    }
}
