use thalweg::collections::Upcoming;
use thalweg::{
    AppendOptions, Id, LastIdOptions, NewId, PendingQuery, References, Start, Store, Stream, Trim,
    Wait,
};

use crate::{files_in, ids, tiny};

fn fill(stream: &Stream, milliseconds: std::ops::Range<u64>) -> Vec<Id> {
    let append = |ms: u64| {
        let options = AppendOptions::new().id(NewId::Exact(Id::new(ms, 1)));
        stream
            .append_with(&options, [("n", (ms * 7919).to_string()), ("side", "buy".into())])
            .unwrap()
            .id
    };
    milliseconds.map(append).collect()
}

#[test]
fn entries_read_back_both_ways_from_memory_tails_and_segments() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().segment_max_bytes(2048).open(&dir).unwrap();
    let mut all = fill(&store.stream("s"), 1..2001);
    for start in (2001..2031).step_by(3) {
        store.checkpoint().unwrap();
        all.extend(fill(&store.stream("s"), start..start + 3));
    }
    assert!(store.stream("s").segments().unwrap().len() > 3);
    let check = |stream: Stream| {
        assert_eq!(ids(stream.range(..).unwrap()), all);
        assert!(
            stream
                .range(..)
                .unwrap()
                .rev()
                .map(|it| it.unwrap().id())
                .eq(all.iter().rev().copied())
        );
        assert_eq!(ids(stream.first(Id::new(777, 0).., 3).unwrap()), all[776..779]);
        assert_eq!(ids(stream.last(..Id::new(777, 1), 3).unwrap()), all[773..776]);
        assert_eq!(stream.count(all[10]..all[1500]).unwrap(), 1490);
        assert_eq!(stream.get(all[4]).unwrap().unwrap().get("n"), Some(&b"39595"[..]));
    };
    check(store.stream("s"));
    drop(store);
    check(tiny().open(&dir).unwrap().stream("s"));
}

#[test]
fn a_trim_unlinks_segments_once_no_read_needs_them() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let (stream, segments) = (store.stream("s"), dir.path().join("segments"));
    let all = fill(&stream, 1..2001);
    store.checkpoint().unwrap();
    let (view, before) = (stream.range(..).unwrap(), files_in(&segments));

    assert_eq!(stream.trim(Trim::max_len(10)).unwrap(), 1990);
    store.checkpoint().unwrap();
    assert_eq!(files_in(&segments), before);
    assert_eq!(ids(view), all);
    store.checkpoint().unwrap();
    assert!(files_in(&segments) <= 2);
    assert_eq!(ids(stream.range(..).unwrap()), all[1990..]);
}

#[test]
fn a_small_stream_has_no_file_of_its_own() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    for stream in 0..200 {
        fill(&store.stream(stream.to_string()), 1..4);
    }
    drop(store);
    assert_eq!(files_in(&dir.path().join("segments")), 0);
    assert_eq!(ids(tiny().open(&dir).unwrap().stream("199").range(..).unwrap()).len(), 3);
}

#[test]
fn ids_can_be_used_again_after_a_trim_and_a_lowered_last_id() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let stream = store.stream("s");
    let group = stream.create_group("g", Start::Beginning).unwrap();
    let old = fill(&stream, 1..301);
    group.consumer("c").read(300, Wait::No).unwrap();
    group.ack(old[100..].iter().copied()).unwrap();
    store.checkpoint().unwrap();
    assert_eq!(stream.trim(Trim::max_len(0).references(References::Acked)).unwrap(), 200);
    stream.set_last_id(old[99], &LastIdOptions::new()).unwrap();
    fill(&stream, 101..251);
    drop((stream, group, store));

    let stream = tiny().open(&dir).unwrap().stream("s");
    assert_eq!(ids(stream.range(..).unwrap()), old[..250]);
    for &id in &old[..250] {
        assert_eq!(ids(stream.first(id.., 1).unwrap()), [id]);
    }
    assert_eq!(stream.get(old[260]).unwrap(), None);
}

#[test]
fn journals_stay_small_under_a_queue_that_deletes_what_it_finishes() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let stream = store.stream("s");
    let group = stream.create_group("g", Start::Beginning).unwrap();
    let stuck = fill(&stream, 1..2)[0];
    group.consumer("stuck").read(1, Wait::No).unwrap();
    for round in 1..200 {
        let batch = fill(&stream, round * 20..round * 20 + 20);
        group.consumer("c").read(20, Wait::No).unwrap();
        store.checkpoint().unwrap();
        group.ack_and_delete(batch, References::Keep).unwrap();
    }
    store.checkpoint().unwrap();
    assert!(
        store.stats().journal_bytes + store.stats().segment_bytes < 24 << 10,
        "{:?}",
        store.stats()
    );
    drop((stream, group, store));

    let stream = tiny().open(&dir).unwrap().stream("s");
    assert_eq!(ids(stream.range(..).unwrap()), [stuck]);
    let pending = stream.group("g").pending(&PendingQuery::new(10)).unwrap();
    assert_eq!(Vec::from_iter(pending.iter().map(|it| (it.id, it.deliveries))), [(stuck, 1)]);
}

#[test]
fn an_entry_larger_than_the_whole_log_is_taken_and_the_log_shrinks_back() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let value: Vec<u8> =
        (0..300_000_u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    let id = store.stream("s").append([(&b"big"[..], &value[..])]).unwrap();
    fill(&store.stream("t"), 1..3000);
    store.checkpoint().unwrap();
    assert!(store.stats().log_bytes <= 64 << 10, "{:?}", store.stats());
    drop(store);
    assert_eq!(
        tiny().open(&dir).unwrap().stream("s").get(id).unwrap().unwrap().get("big"),
        Some(&value[..])
    );
}

#[test]
fn a_prefetch_reads_its_keys_only_among_many_streams_and_changes_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let database = store.database(0).unwrap();
    let lengths_seen = || {
        let mut lengths = Vec::new();
        let keys = ["0", "599", "missing"].into_iter();
        database.prefetch(keys.inspect(|key| lengths.push(store.stream(key).len().unwrap())));
        lengths
    };
    assert_eq!(lengths_seen(), []);
    for key in 0..600 {
        fill(&store.stream(key.to_string()), 1..3);
    }
    let changes = store.stats().changes;
    assert_eq!(lengths_seen(), [2, 2, 0]);
    assert_eq!(store.stats().changes, changes);
    assert!(!store.stream("missing").exists().unwrap());
}

#[test]
fn skipping_entries_steps_over_deleted_ones() {
    let dir = tempfile::tempdir().unwrap();
    let stream = tiny().open(&dir).unwrap().stream("s");
    let mut live = fill(&stream, 1..40);
    let deleted: Vec<Id> = live.extract_if(.., |id| id.ms % 7 < 2).collect();
    stream.delete(deleted, References::Keep).unwrap();
    for skipped in 0..live.len() + 2 {
        let mut entries = stream.range(..).unwrap();
        assert_eq!(entries.nth(skipped).map(|it| it.unwrap().id()), live.get(skipped).copied());
        let rest = live.get(skipped + 1..).unwrap_or_default();
        assert_eq!(entries.len(), rest.len());
        assert_eq!(ids(entries), rest);
    }
}

#[test]
fn a_prefetch_of_values_takes_any_guess_and_changes_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let session = Store::open(&dir).unwrap().session();
    let names = Vec::from_iter((0..20_000).map(|it| format!("order:{it}")));
    for name in &names {
        session.string(name).set("paid").unwrap();
        session.hash("totals").set([(name, "1")]).unwrap();
    }
    let guesses = ["order:7", "totals", "missing", ""].into_iter().flat_map(|key| {
        let elements = [None, Some(&b"order:19999"[..]), Some(b"")];
        elements.map(|element| Upcoming { key: key.as_bytes(), element, score: Some(f64::NAN) })
    });
    let (database, mut taken) = (session.database(0).unwrap(), 0);
    database.prefetch_all(guesses.inspect(|_| taken += 1));
    assert_eq!((taken, database.info().unwrap().keys), (12, 20_001));
}
