//! Keys that take many commits: memory, interruptions, reruns and filters.

use std::io::{BufReader, Read};
use std::ops::ControlFlow;
use std::sync::LazyLock;

use thalweg::rdb::{LoadError, Loader, Reader, Unsupported, Value};
use thalweg::{Start, Store, Wait};

use crate::{
    Contents, FILES, check, contents, file_of, file_with, load, new_store, options, stream_of,
    string,
};

/// The keys, and their file. In it `list` comes first, then `stream` with 8 MB, then `tail`.
static LARGE: LazyLock<(Contents, Vec<u8>)> = LazyLock::new(|| {
    let (_dir, store) = new_store();
    let list = Value::List((0..30_000).map(|n| n.to_string()).collect());
    store.key("list").restore_value(&list).unwrap();
    store.key("tail").restore_value(&string("end")).unwrap();
    let entries = stream_of(10_000, "name", &"v".repeat(800));
    store.key("stream").restore(&entries, &Default::default()).unwrap();
    let group = store.stream("stream").create_group("g", Start::Beginning).unwrap();
    for consumer in ["a", "b"] {
        group.consumer(consumer).read(4000, Wait::No).unwrap();
    }
    (contents(&store), file_of(&store))
});

fn keys(store: &Store) -> Vec<String> {
    assert_eq!(store.system_database().info().unwrap().keys, 0);
    contents(store).into_iter().map(|(key, _)| key).collect()
}

#[test]
fn reading_takes_far_less_memory_than_the_stream() {
    let file = &LARGE.1;
    let heap = allocation_counter::measure(|| assert_eq!(check(file).unwrap().entries, 10_000));
    assert!(file.len() > 8_000_000 && heap.bytes_max < 2 << 20, "{heap:?}");
}

#[test]
fn a_purge_leaves_the_key_that_is_being_loaded() {
    let ((expected, file), (_dir, store)) = (&*LARGE, new_store());
    let (session, mut has_purged) = (store.session(), false);
    let purging = Loader::new(&session).progress(|progress| {
        if progress.entries > 3000 && !std::mem::replace(&mut has_purged, true) {
            store.purge().unwrap();
        }
        ControlFlow::Continue(())
    });
    purging.load(&mut Reader::new(&file[..]).unwrap()).unwrap();
    assert!(has_purged && contents(&store) == *expected);
}

#[test]
fn an_interrupted_load_leaves_only_whole_keys_and_a_rerun_goes_on() {
    let ((expected, file), (_dir, store)) = (&*LARGE, new_store());
    let session = store.session();
    let cancelling = Loader::new(&session).progress(|progress| {
        assert!(!store.key("stream").exists().unwrap());
        if progress.entries < 3000 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let cancelled = cancelling.load(&mut Reader::new(&file[..]).unwrap());
    assert!(matches!(cancelled, Err(LoadError::Cancelled)));
    assert_eq!(keys(&store), ["list"]);
    assert!(matches!(load(&store, &file[..2 << 20]), Err(LoadError::Read(_))));
    assert_eq!(keys(&store), ["list"]);

    // This is what a killed process leaves.
    store.system_database().stream("rdb-draft").append([("left", "over")]).unwrap();
    let report = load(&store, file).unwrap();
    assert_eq!((report.keys, report.entries, report.already_there), (2, 10_000, 1));
    assert!(contents(&store) == *expected);
    let report = load(&store, file).unwrap();
    assert_eq!((report.keys, report.already_there, report.omitted_count), (0, 3, 0));
}

#[test]
fn a_key_with_other_contents_is_named_and_kept() {
    let changes: [fn(&Store) -> bool; 7] = [
        |store| store.key("text").restore_value(&string("other")).is_ok(),
        |store| store.key("expiring").persist().unwrap(),
        |store| store.key("list").rename("orders").is_ok(),
        |store| store.stream("once").append([("a", "b")]).is_ok(),
        |store| store.stream("odd").group("g").ack(["4-0".parse().unwrap()]).is_ok(),
        |store| store.stream("orders").trim(thalweg::Trim::max_len(23)).is_ok(),
        |store| store.key("integers").restore_value(&Value::Set(["4"].iter().collect())).is_ok(),
    ];
    for change in changes {
        let (_dir, store) = new_store();
        load(&store, FILES[0].1).unwrap();
        assert!(change(&store));
        let before = contents(&store);
        let report = load(&store, FILES[0].1).unwrap();
        assert_eq!(report.omitted.iter().filter(|it| it.reason == Unsupported::Taken).count(), 1);
        let after = contents(&store);
        assert!(before.iter().all(|key| after.contains(key)));
    }
}

#[test]
fn a_key_past_the_store_s_limits_is_named_and_the_load_goes_on() {
    let (_dir, source) = new_store();
    let entries = stream_of(1000, "name", &"v".repeat(800));
    source.key("a").restore(&entries, &Default::default()).unwrap();
    for (key, bytes) in [("a", 5000), ("b", 5000), ("c", 1)] {
        source.stream(key).append([("name", "v".repeat(bytes))]).unwrap();
    }
    (0..500).for_each(|_| _ = source.stream("a").append([("name", [0; 800])]).unwrap());
    let dir = tempfile::tempdir().unwrap();
    let store = options().max_entry_bytes(4096).open(&dir).unwrap();
    let report = load(&store, &file_of(&source)).unwrap();
    let line = |key| {
        format!(r#"key "{key}" of database 0: an entry of 5007 bytes is over the limit of 4096"#)
    };
    assert!(report.omitted.iter().map(ToString::to_string).eq(["a", "b"].map(line)));
    assert_eq!(keys(&store), ["c"]);
}

#[test]
fn a_filter_selects_and_moves_keys() {
    let (_dir, store) = new_store();
    let session = store.session();
    let select = |database, key: &[u8]| (database == 17 || key == b"odd").then_some(0);
    let loader = Loader::new(&session).select(select);
    assert_eq!(loader.load(&mut Reader::new(FILES[3].1).unwrap()).unwrap().keys, 2);
    assert_eq!(keys(&store), ["odd", "too-high"]);
}

#[test]
fn a_key_that_has_expired_is_counted_or_kept() {
    let file = file_with(&[b"\xfc", &5_u64.to_le_bytes(), b"\0\x01k\x01v"]);
    for keeps in [false, true] {
        let (_dir, store) = new_store();
        let session = store.session();
        let loader = Loader::new(&session).keep_expired(keeps);
        let report = loader.load(&mut Reader::new(&file[..]).unwrap()).unwrap();
        assert_eq!((report.keys, report.expired), (keeps.into(), (!keeps).into()));
        assert_eq!(store.database(0).unwrap().stored_keys().unwrap(), report.keys);
    }
}

#[test]
fn input_may_arrive_a_byte_at_a_time_and_go_on_after_the_file() {
    let (file, mut rest) = (FILES[3].1, String::new());
    let mut input = BufReader::with_capacity(1, file.chain(&b"more"[..]));
    let report = Loader::checking().load(&mut Reader::new(&mut input).unwrap()).unwrap();
    input.read_to_string(&mut rest).unwrap();
    assert_eq!((report, &*rest), (check(file).unwrap(), "more"));
}
