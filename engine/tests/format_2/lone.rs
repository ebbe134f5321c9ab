//! The engine opens the stores that are no member's.

use std::time::{Duration, UNIX_EPOCH};

use thalweg::mirror::{Phase, Position, Record};
use thalweg::unstable::Snapshot;
use thalweg::{AppendOptions, Error, Wait};

use crate::formats::cast::{CASTS, id};
use crate::formats::contents::assert_lists;
use crate::listing::by_the_engine;
use crate::{LONE_STORES, copy_of, listing_of, options};

#[test]
fn the_stores_open_with_all_their_contents_and_keep_them_through_compaction() {
    for name in LONE_STORES {
        let (copy, listing) = (copy_of(name), listing_of(name));
        assert_lists(&by_the_engine(&options().read_only().open(&copy).unwrap()), &listing);
        let store = options().open(&copy).unwrap();
        assert_lists(&by_the_engine(&store), &listing);
        store.erase_dead_entries().unwrap();
        store.close().unwrap();
        assert_lists(&by_the_engine(&options().open(&copy).unwrap()), &listing);
    }
}

#[test]
fn the_stores_verify() {
    for name in LONE_STORES {
        let copy = copy_of(name);
        let verified = Snapshot::open(copy.path()).unwrap().verify(|_, _| {}).unwrap();
        assert!(verified.findings.is_empty(), "{name}: {:?}", verified.findings);
        assert_eq!(verified.entries as usize, listing_of(name).matches("\n  entry ").count());
    }
}

#[test]
fn retries_are_still_recognised() {
    let copy = copy_of("lone");
    let store = options().open(&copy).unwrap();
    for payments in CASTS.map(|cast| store.stream(cast.key("payments"))) {
        let retry = |options: AppendOptions| {
            payments.append_with(&options, [("currency", "IDR"), ("amount", "12")]).unwrap()
        };
        assert!(retry(AppendOptions::new().idempotent_by_content("bank")).duplicate);
        assert!(retry(AppendOptions::new().idempotent("shop", "second")).duplicate);
        assert!(!retry(AppendOptions::new().idempotent("shop", "evicted")).duplicate);
    }
}

#[test]
fn redriven_entries_have_their_fields() {
    let copy = copy_of("lone");
    let store = options().open(&copy).unwrap();
    for database in [11, 12] {
        let stream = store.database(database).unwrap().stream("causes");
        assert_eq!(stream.get(id(4)).unwrap(), None);
        let read = stream.group("g").consumer("heir").read(9, Wait::No).unwrap();
        let redriven = read.iter().find(|it| it.id() == id(4)).unwrap();
        assert_eq!(Vec::from_iter(redriven.fields()), [(&b"n"[..], &b"4"[..])]);
    }
}

#[test]
fn scrubbing_remembers_its_last_pass() {
    let copy = copy_of("lone");
    let store = options().open(&copy).unwrap();
    // With scrubbing off, this only reads the record.
    _ = store.scrub();
    let ended = store.scrub_report().last_completed.unwrap();
    assert_eq!(ended.duration_since(UNIX_EPOCH).unwrap(), Duration::from_millis(1_700_103_709_472));
}

#[test]
fn the_mirror_knows_where_to_go_on() {
    let copy = copy_of("mirror");
    let store = options().open(&copy).unwrap();
    let status = store.session().mirror_status(9).unwrap().unwrap();
    let replication_id = "0123456789012345678901234567890123456789".into();
    let record = Record {
        phase: Phase::Streaming,
        source: "127.0.0.1:6379".into(),
        configured: "localhost:6379".into(),
        position: Position { replication_id, offset: 4321, database: 2, rdb_version: 13 },
    };
    assert_eq!(status.record, record);
    assert_eq!(
        Vec::from_iter(status.omissions.iter().map(ToString::to_string)),
        ["database 17: there are 16 databases", "key \"filter\" in database 0: a module's type"]
    );
    assert!(matches!(store.string("greeting").set(""), Err(Error::ReadOnly)));
}
