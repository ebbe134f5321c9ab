use thalweg::{Error, GroupPolicy, GroupReadFrom, GroupReadOptions, Id, References, Start, Wait};

use crate::tiny;

#[test]
fn overlong_names_and_repeated_keys_are_refused() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let stream = store.stream("s");
    let group = stream.create_group([b'g'; 1024], Start::End).unwrap();
    let consumer = group.consumer([b'c'; 1025]);
    let read = |times| {
        let streams = vec![("s", GroupReadFrom::New); times];
        let database = store.database(0).unwrap();
        database.read_group(group.name(), "c", &streams, &GroupReadOptions::new()).map(drop)
    };
    for refused in [
        stream.create_group([b'g'; 1025], Start::End).map(drop),
        consumer.create().map(drop),
        consumer.read(1, Wait::No).map(drop),
        read(9),
    ] {
        assert!(matches!(refused, Err(Error::InvalidArgument(_))), "{refused:?}");
    }
    assert_eq!(group.consumers().unwrap(), []);
    read(8).unwrap();
}

#[test]
fn a_delete_asks_for_log_room_only_for_rows_that_exist() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let stream = store.stream("s");
    for name in 0..100 {
        stream.create_group(name.to_string(), Start::End).unwrap();
    }
    let ids = (1..500).map(|ms| Id::new(ms, 0));
    stream.delete(ids.clone(), References::Delete).unwrap();
    stream.group("0").ack_and_delete(ids, References::Delete).unwrap();
    assert!(store.stats().log_bytes <= 64 << 10, "{:?}", store.stats());
}

#[test]
fn readers_share_a_large_entry() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny()
        .log_max_bytes(1 << 20)
        .checkpoint_interval(std::time::Duration::MAX)
        .open(&dir)
        .unwrap();
    let stream = store.stream("s");
    let id = stream.append([("big", "x".repeat(1000))]).unwrap();
    let [first, second] = [0; 2].map(|_| stream.get(id).unwrap().unwrap());
    assert!(std::ptr::eq(first.get("big").unwrap(), second.get("big").unwrap()));
}

#[test]
fn a_low_entry_limit_spares_the_system_database() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().max_entry_bytes(100).open(&dir).unwrap();
    let fields = || [("ids", "1-1 ".repeat(100))];
    assert!(matches!(store.stream("s").append(fields()), Err(Error::EntryTooLarge { .. })));
    store.system_database().stream("s").append(fields()).unwrap();
}

#[test]
fn a_key_that_is_read_twice_under_a_pending_limit_has_all_its_blocks_fetched() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().cache_bytes(0).open(&dir).unwrap();
    let stream = store.stream("s");
    (0..100).for_each(|_| _ = stream.append([("k", [b'v'; 300])]).unwrap());
    let group = stream.create_group("g", Start::Beginning).unwrap();
    group.update_policy(&GroupPolicy::new().max_pending(40)).unwrap();
    group.consumer("c").read(20, Wait::No).unwrap();
    // The first read delivers what is already pending, and leaves the room to the second.
    group.set_cursor(Start::Beginning).unwrap();
    store.checkpoint().unwrap();

    let streams = [("s", GroupReadFrom::New); 2];
    let found = store.database(0).unwrap().read_group("g", "c", &streams, &GroupReadOptions::new());
    assert_eq!(Vec::from_iter(found.unwrap().iter().map(|(_, it)| it.len())), [20, 20]);
}
