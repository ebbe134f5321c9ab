use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rand::prelude::*;
use thalweg::unstable::{Repair, Snapshot};
use thalweg::{Error, Fsync, Id, Options, References, Store, Stream, StreamPolicy, Trim};

use crate::hooked_disk::{Call, HookedDisk};
use crate::{ids, tiny, wait_until};

type Bodies = BTreeMap<Id, Vec<u8>>;

/// Appends entries of these sizes, which do not compress, and has them stored.
fn fill(store: &Store, sizes: impl Iterator<Item = usize>) -> Bodies {
    let (stream, mut random) = (store.stream("s"), SmallRng::seed_from_u64(19));
    let append = |size| {
        let mut body = vec![0; size];
        random.fill_bytes(&mut body);
        (stream.append([("body", &body)]).unwrap(), body)
    };
    let bodies = sizes.map(append).collect();
    store.checkpoint().unwrap();
    bodies
}

fn delete(stream: &Stream, bodies: &mut Bodies, goes: impl Fn(usize) -> bool) {
    let gone = Vec::from_iter(bodies.keys().enumerate().filter(|it| goes(it.0)).map(|it| *it.1));
    for ids in gone.chunks(100) {
        stream.delete(ids.iter().copied(), References::Keep).unwrap();
    }
    gone.iter().for_each(|id| _ = bodies.remove(id));
}

fn contents(stream: &Stream) -> Bodies {
    let entries = stream.range(..).unwrap().map(Result::unwrap);
    entries.map(|it| (it.id(), it.get("body").unwrap().to_vec())).collect()
}

fn segment_bytes(root: &Path) -> u64 {
    let files = fs::read_dir(root.join("segments")).unwrap();
    files.filter_map(|it| it.unwrap().metadata().ok()).map(|it| it.len()).sum()
}

fn live_bytes(bodies: &Bodies) -> u64 {
    bodies.values().map(|it| it.len() as u64).sum()
}

fn assert_verifies(root: &Path, bodies: &Bodies) {
    let verified = Snapshot::open(root).unwrap().verify(|_, _| {}).unwrap();
    assert_eq!((verified.findings, verified.entries), (vec![], bodies.len() as u64));
}

#[test]
fn files_take_at_most_twice_the_live_bytes_after_any_pattern_of_deletes() {
    type Pattern = (&'static str, fn(usize) -> usize, fn(usize) -> bool);
    let patterns: [Pattern; 6] = [
        ("stragglers", |_| 2000, |n| n % 200 != 7),
        ("every other", |_| 2000, |n| n % 2 == 1),
        ("two in three", |_| 2000, |n| n % 3 != 0),
        ("the oldest", |_| 2000, |n| n < 3990),
        ("a few huge", |n| if n % 500 == 250 { 1 << 20 } else { 100 }, |n| n % 500 == 250),
        ("many large", |n| if n % 10 == 5 { 20_000 } else { 100 }, |n| n % 10 == 5),
    ];
    for (name, size, goes) in patterns {
        let dir = tempfile::tempdir().unwrap();
        let options = Options::new().fsync(Fsync::No).without_threads();
        let store = options.open(&dir).unwrap();
        let (mut bodies, stream) = (fill(&store, (0..4000).map(size)), store.stream("s"));
        delete(&stream, &mut bodies, goes);
        store.compact().and_then(|()| store.checkpoint()).unwrap();

        let (bytes, live) = (segment_bytes(dir.path()), live_bytes(&bodies));
        assert!(bytes <= 2 * live + (512 << 10), "{name}: {bytes} bytes for {live}");
        assert_eq!(stream.stored_bytes().unwrap(), bytes, "{name}");
        assert!(contents(&stream) == bodies, "{name}");
        let written = store.stats().compaction_written_bytes;
        store.compact().and_then(|()| store.close()).unwrap();
        assert_eq!(store.stats().compaction_written_bytes, written, "{name}");
        assert_verifies(dir.path(), &bodies);
        assert!(contents(&options.open(&dir).unwrap().stream("s")) == bodies, "{name}");
    }
}

#[test]
fn entries_that_compress_to_almost_nothing_are_gathered_into_fewer_blocks() {
    let dir = tempfile::tempdir().unwrap();
    let options = tiny().block_bytes(4096).segment_max_bytes(1 << 20);
    let store = options.fsync(Fsync::No).without_threads().open(&dir).unwrap();
    let (stream, fresh, body) = (store.stream("s"), store.stream("fresh"), vec![b'x'; 400]);
    let append = |stream: &Stream| (stream.append([("body", &body)]).unwrap(), body.clone());
    let mut bodies = Bodies::from_iter((0..3000).map(|_| append(&stream)));
    (0..300).for_each(|_| _ = append(&fresh));
    store.checkpoint().unwrap();
    // Every block keeps an entry, and so hardly shrinks by itself.
    delete(&stream, &mut bodies, |n| n % 10 != 0);
    store.compact().unwrap();
    let (bytes, live) = (stream.stored_bytes().unwrap(), fresh.stored_bytes().unwrap());
    assert!(bytes <= 2 * live, "{bytes} bytes for {live}");
    assert!(contents(&stream) == bodies);
}

#[test]
fn deleting_a_little_at_a_time_copies_at_most_twice_what_was_stored() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().segment_max_bytes(64 << 10).without_threads().open(&dir).unwrap();
    let (mut bodies, stream) = (fill(&store, (0..1500).map(|_| 100)), store.stream("s"));
    let stored = stream.stored_bytes().unwrap();
    while bodies.len() > 20 {
        delete(&stream, &mut bodies, |n| n % 12 == 5);
        store.compact().unwrap();
        assert!(stream.stored_bytes().unwrap() <= 3 * live_bytes(&bodies) + 2048);
    }
    let written = store.stats().compaction_written_bytes;
    assert!((stored / 2..2 * stored).contains(&written), "{written} for {stored}");
    assert_eq!((contents(&stream), stream.segments().unwrap().len()), (bodies, 1));
}

#[test]
fn a_stream_that_is_only_trimmed_is_never_compacted() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().segment_max_bytes(1 << 20).without_threads().open(&dir).unwrap();
    fill(&store, (0..1000).map(|_| 100));
    let stream = store.stream("s");
    stream.update_policy(&StreamPolicy::new().quota(100_000)).unwrap();
    stream.trim(Trim::max_len(5)).unwrap();
    store.compact().unwrap();
    assert_eq!((store.stats().compactions, stream.segments().unwrap()[0].dead), (0, 995));
    stream.append([("body", "the trim has made room")]).unwrap();
}

#[test]
fn a_store_that_is_sparse_when_opened_is_compacted_with_no_command() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().without_threads().open(&dir).unwrap();
    let mut bodies = fill(&store, (0..1000).map(|_| 100));
    delete(&store.stream("s"), &mut bodies, |n| n % 20 != 0);
    store.close().unwrap();
    let before = segment_bytes(dir.path());

    let store = tiny().open(&dir).unwrap();
    wait_until(|| segment_bytes(dir.path()) < before / 5);
    assert_eq!(contents(&store.stream("s")), bodies);
}

#[test]
fn a_view_keeps_the_entries_that_compaction_has_dropped() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().cache_bytes(1 << 20).block_bytes(1024).without_threads().open(&dir).unwrap();
    let (mut bodies, stream) = (fill(&store, (0..10).map(|_| 100)), store.stream("s"));
    let (view, all) = (stream.range(..).unwrap(), Vec::from_iter(bodies.keys().copied()));
    // The new block has the old one's first and last ordinals, and so its place in the cache.
    delete(&stream, &mut bodies, |n| (1..9).contains(&n));
    store.erase_dead_entries().and_then(|()| store.checkpoint()).unwrap();
    assert_eq!((contents(&stream), store.stats().compactions), (bodies, 1));
    assert_eq!(ids(view), all);
}

#[test]
fn a_view_that_is_read_backwards_is_not_misled_by_a_later_version_of_its_block() {
    for is_lent in [false, true] {
        let dir = tempfile::tempdir().unwrap();
        let options = tiny().cache_bytes(1 << 20).block_bytes(4096).without_threads();
        let mut bodies = fill(&options.open(&dir).unwrap(), (0..20).map(|_| 100));
        let store = options.open(&dir).unwrap();
        let (stream, all) = (store.stream("s"), Vec::from_iter(bodies.keys().copied()));
        // The view starts with an entry that will stay, and ends with one that will go.
        let mut view = stream.first(.., 19).unwrap();
        assert!(!view.is_resident());
        delete(&stream, &mut bodies, |n| (1..19).contains(&n));
        store.erase_dead_entries().and_then(|()| store.checkpoint()).unwrap();
        assert_eq!((contents(&stream), store.stats().compactions), (bodies, 1));
        let last = match is_lent {
            true => view.lend_run(true).unwrap().unwrap().next().map(|it| it.0),
            false => view.next_back().map(|it| it.unwrap().id()),
        };
        assert_eq!(last, Some(all[18]));
    }
}

#[test]
fn appends_and_deletes_that_race_a_rewrite_survive_it() {
    let (dir, racer) =
        (tempfile::tempdir().unwrap(), Arc::new(Mutex::new(None::<(Store, Bodies)>)));
    let (hooked, raced) = (racer.clone(), Arc::new(Mutex::new(Bodies::new())));
    let outcome = raced.clone();
    let disk = HookedDisk::new(move |call, path| {
        let is_draft = call == Call::Sync && path.extension().is_some_and(|it| it == "new");
        let racing = is_draft.then(|| hooked.lock().unwrap().take()).flatten();
        if let Some((store, mut bodies)) = racing {
            delete(&store.stream("s"), &mut bodies, |n| n % 2 == 0);
            bodies.append(&mut fill(&store, (0..50).map(|_| 100)));
            *outcome.lock().unwrap() = bodies;
        }
        Ok(())
    });
    let options = tiny().segment_max_bytes(1 << 20).without_threads();
    let store = options.clone().file_system(Arc::new(disk)).open(&dir).unwrap();
    let (mut bodies, stream) = (fill(&store, (0..400).map(|_| 100)), store.stream("s"));
    assert!(!stream.segments().unwrap()[0].sealed);
    delete(&stream, &mut bodies, |n| n % 10 != 0);
    *racer.lock().unwrap() = Some((store.clone(), bodies));
    store.compact().and_then(|()| store.close()).unwrap();

    let bodies = raced.lock().unwrap().clone();
    assert_eq!(bodies.len(), 20 + 50);
    assert_eq!(contents(&options.open(&dir).unwrap().stream("s")), bodies);
}

#[test]
fn deleted_entries_count_towards_the_quota_until_they_are_compacted() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().without_threads().open(&dir).unwrap();
    let (mut bodies, stream) = (fill(&store, (0..1000).map(|_| 100)), store.stream("s"));
    let quota = stream.stored_bytes().unwrap() - 2000;
    stream.update_policy(&StreamPolicy::new().quota(quota)).unwrap();
    // Too few for a stream that has no limit to be compacted.
    delete(&stream, &mut bodies, |n| n % 4 == 1);
    assert!(matches!(stream.append([("n", "1")]), Err(Error::QuotaReached { .. })));
    store.compact().unwrap();
    stream.append([("n", "1")]).unwrap();
}

#[test]
fn a_limit_on_size_goes_by_the_bytes_of_the_live_entries() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().block_bytes(2048).without_threads().open(&dir).unwrap();
    let sizes = (0..2000).map(|n| if n % 10 == 0 { 1000 } else { 1 });
    let (mut bodies, stream) = (fill(&store, sizes), store.stream("s"));
    // Nine entries in ten go, and hardly any bytes.
    delete(&stream, &mut bodies, |n| n % 10 != 0);
    stream.update_policy(&StreamPolicy::new().max_bytes(100_000)).unwrap();
    store.compact().and_then(|()| store.keep_house()).and_then(|()| store.checkpoint()).unwrap();
    assert!((90_000..115_000).contains(&segment_bytes(dir.path())), "{:?}", stream.segments());
}

#[test]
fn an_erasure_leaves_no_dead_entry_and_has_nothing_to_do_again() {
    let dir = tempfile::tempdir().unwrap();
    let options = tiny().without_threads();
    let store = options.open(&dir).unwrap();
    let (mut bodies, stream) = (fill(&store, (0..300).map(|_| 100)), store.stream("s"));
    bodies.append(&mut fill(&store, (0..5).map(|_| 100)));
    delete(&stream, &mut bodies, |n| [100, 302].contains(&n));
    stream.trim(Trim::max_len(300)).unwrap();
    (0..3).for_each(|_| _ = bodies.pop_first());
    store.erase_dead_entries().and_then(|()| store.close()).unwrap();
    let holdings = Snapshot::open(dir.path()).unwrap().stream(0, b"s").unwrap().holdings();
    assert!(holdings.iter().all(|it| it.dead == 0) && holdings.last().unwrap().kind == "tail");

    let store = options.open(&dir).unwrap();
    store.erase_dead_entries().unwrap();
    assert_eq!(store.stats().compactions, 0);
    store.stream("s").rename("t").and_then(|()| store.erase_dead_entries()).unwrap();
    assert!(store.stream("t").segments().unwrap().iter().all(|it| it.file.contains("-c")));
    assert_eq!(contents(&store.stream("t")), bodies);
}

/// A closed store whose every segment is compacted.
fn compacted(root: &Path) -> Bodies {
    let store = tiny().without_threads().open(root).unwrap();
    let mut bodies = fill(&store, (0..600).map(|_| 50));
    delete(&store.stream("s"), &mut bodies, |n| n % 3 != 0);
    store.erase_dead_entries().and_then(|()| store.close()).unwrap();
    bodies
}

#[test]
fn a_repair_without_catalog_or_log_brings_back_no_compacted_entry() {
    let dir = tempfile::tempdir().unwrap();
    let bodies = compacted(dir.path());
    for folder in ["journals", "log"].map(|it| dir.path().join(it)) {
        fs::read_dir(folder).unwrap().for_each(|it| fs::remove_file(it.unwrap().path()).unwrap());
    }
    Repair::plan(dir.path(), |_, _| {}).unwrap().apply(|_, _| {}).unwrap();
    assert_verifies(dir.path(), &bodies);
    assert_eq!(contents(&tiny().open(&dir).unwrap().stream("s")), bodies);
}

#[test]
fn damage_to_a_compacted_segment_stops_an_erasure_and_costs_one_block() {
    let dir = tempfile::tempdir().unwrap();
    let mut bodies = compacted(dir.path());
    let store = tiny().without_threads().open(&dir).unwrap();
    let path = dir.path().join("segments").join(&store.stream("s").segments().unwrap()[0].file);
    let mut bytes = fs::read(&path).unwrap();
    bytes[200] ^= 1;
    fs::write(&path, bytes).unwrap();
    delete(&store.stream("s"), &mut bodies, |n| n == 10);
    assert!(matches!(store.erase_dead_entries(), Err(Error::Damaged(_))));
    store.close().unwrap();

    let repair = Repair::plan(dir.path(), |_, _| {}).unwrap();
    let lost = repair.findings()[0].ids.clone().unwrap();
    repair.apply(|_, _| {}).unwrap();
    bodies.retain(|id, _| !lost.contains(id));
    assert!((190..199).contains(&bodies.len()));
    assert_verifies(dir.path(), &bodies);
    assert_eq!(contents(&tiny().open(&dir).unwrap().stream("s")), bodies);
}

#[test]
fn an_idle_streams_tail_blocks_are_thinned() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().segment_run_bytes(1 << 20).without_threads().open(&dir).unwrap();
    let mut bodies = fill(&store, (0..300).map(|_| 100));
    delete(&store.stream("s"), &mut bodies, |n| n % 2 == 0);
    store.close().unwrap();

    let store = tiny().without_threads().open(&dir).unwrap();
    let (stream, before) = (store.stream("s"), store.stream("s").stored_bytes().unwrap());
    store.compact().unwrap();
    assert!(
        stream.stored_bytes().unwrap() < before * 2 / 3 && stream.segments().unwrap().is_empty()
    );
    assert_eq!(contents(&stream), bodies);
}
