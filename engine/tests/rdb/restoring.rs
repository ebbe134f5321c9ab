//! The calls that restore the parts of a key.

use std::time::Duration;

use thalweg::rdb::{
    ConsumerState, Counters, Dump, IdempotencyRecord, Items, MAX_NAME_BYTES, Page, Pending,
    RestoreOptions, Value, is_refusal,
};
use thalweg::{AppendOptions, Error, Id, Name, Start, StreamPolicy};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use crate::{contents, new_store, stream_of, string};

fn page(all_ms: &[u64]) -> Page {
    let mut page = Page::default();
    all_ms.iter().for_each(|ms| page.push(Id::new(*ms, 0), [("a", "b")]));
    page
}

#[test]
fn what_would_break_a_stream_is_refused_and_changes_nothing() {
    let (_dir, store) = new_store();
    let stream = store.stream("s");
    stream.restore_entries(&page(&[3, 5])).unwrap();
    stream.create_group("g", Start::Beginning).unwrap();
    let (before, state) = (contents(&store), stream.state().unwrap());

    let mut no_fields = page(&[6]);
    no_fields.push(Id::new(7, 0), [("", ""); 0]);
    let long = ConsumerState { name: Name::new([0; MAX_NAME_BYTES + 1]), seen: 0, active: None };
    let mut no_window = state.clone();
    no_window.idempotency.as_mut().unwrap().seconds = 0;
    let mut not_a_number = Items::default();
    not_a_number.push_scored(b"m", f64::NAN);
    let replace = RestoreOptions { replace: true, ..Default::default() };
    for refused in [
        stream.restore_entries(&page(&[5])),
        stream.restore_entries(&page(&[7, 6])),
        stream.restore_entries(&no_fields),
        stream.restore_counters(&Counters { last_id: Id::new(4, 0), ..state.counters }),
        stream.restore_counters(&Counters { entries_added: 1, ..state.counters }),
        stream.restore_consumer(b"g", &long),
        stream.restore_state(&no_window),
        store.key("s").restore(&Dump::Stream(page(&[9]), state), &replace).map(drop),
        store.key("s").restore(&Dump::Value(Value::Set(Items::default())), &replace).map(drop),
        store.key("z").restore_value(&Value::SortedSet(not_a_number)),
        store.key("h").restore_value(&Value::Hash(Items::from_iter(["field"]))),
    ] {
        assert!(is_refusal(&refused.unwrap_err()));
    }
    assert!(matches!(stream.restore_pending(b"other", &[]), Err(Error::NoSuchGroup { .. })));
    assert!(matches!(store.key("s").restore_value(&string("v")), Err(Error::WrongType { .. })));
    assert_eq!(contents(&store), before);
}

#[test]
fn parts_are_restored_in_a_transaction_and_past_a_quota() {
    let (_dir, store) = new_store();
    let session = store.session();
    let stream = session.stream("s");
    store.key("s").restore(&stream_of(10, "a", "b"), &Default::default()).unwrap();
    stream.update_policy(&StreamPolicy::new().quota(1)).unwrap();
    stream.create_group("g", Start::End).unwrap();
    let owner = Some(Name::new("new"));
    let ahead = Pending { id: Id::new(99, 0), owner, delivered_at: 1 << 50, deliveries: 3 };

    let commits = store.last_commit();
    session.begin().unwrap();
    stream.restore_entries(&page(&[11, 12])).unwrap();
    stream.restore_pending(b"g", std::slice::from_ref(&ahead)).unwrap();
    session.commit().wait().unwrap();
    assert_eq!((store.last_commit(), stream.len().unwrap()), (commits + 1, 12));
    let group = &stream.state().unwrap().groups[0];
    assert_eq!((&group.pending[..], group.consumers.len()), (&[ahead][..], 1));
}

#[test]
fn retention_goes_by_the_times_in_the_ids() {
    let (_dir, store) = new_store();
    for (key, all_ms, kept) in [("times", [1_500_000_000_000, 1 << 50], 1), ("counts", [1, 2], 2)] {
        let stream = store.stream(key);
        stream.restore_entries(&page(&all_ms)).unwrap();
        stream.update_policy(&StreamPolicy::new().max_age(Duration::from_secs(3600))).unwrap();
        store.keep_house().unwrap();
        assert_eq!(stream.len().unwrap(), kept);
    }
}

#[test]
fn an_idempotency_key_that_the_source_has_reused_names_the_new_entry() {
    let (_dir, store) = new_store();
    let (stream, producer) = (store.stream("s"), Name::new("p"));
    let record = |key, ms| IdempotencyRecord {
        producer: producer.clone(),
        key: Name::new(key),
        id: Id::new(ms, 0),
    };
    for (key, ms) in [("a", 1), ("b", 2), ("b", 2), ("a", 9)] {
        stream.restore_idempotency_record(&record(key, ms)).unwrap();
    }
    let known = stream.state().unwrap().idempotency.unwrap();
    assert_eq!((known.records, known.added), (vec![record("b", 2), record("a", 9)], 3));
}

#[test]
fn a_key_by_content_that_an_earlier_release_stored_still_detects_a_repeat() {
    let (_dir, store) = new_store();
    let key = Name::new(xxh3_128_with_seed(b"tea", xxh3_64(b"item")).to_le_bytes());
    let record = IdempotencyRecord { producer: Name::new("p"), key, id: Id::new(7, 0) };
    store.stream("s").restore_idempotency_record(&record).unwrap();
    let by_content = AppendOptions::new().idempotent_by_content("p");
    let appended = store.stream("s").append_with(&by_content, [("item", "tea")]).unwrap();
    assert_eq!((appended.duplicate, appended.id), (true, record.id));
}
