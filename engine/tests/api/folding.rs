//! The tombstones of compacted segments leave memory, and no answer changes.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rand::prelude::*;
use tempfile::TempDir;
use thalweg::unstable::{Repair, Snapshot};
use thalweg::{
    AppendOptions, Error, EventKind, Fsync, Id, NewId, Options, References, Start, Store, Stream,
    Trim, Wait,
};

use crate::{ids, tiny};

fn id(number: u64) -> Id {
    Id::new(number, 1)
}

fn at(number: u64) -> AppendOptions {
    AppendOptions::new().id(NewId::Exact(id(number)))
}

/// Stores the entries from 1 to `count`, and then deletes some.
fn riddle(store: &Store, count: u64, goes: impl Fn(&u64) -> bool) -> Stream {
    let stream = store.stream("s");
    (1..=count).for_each(|n| _ = stream.append_with(&at(n), [("n", n.to_string())]).unwrap());
    store.checkpoint().unwrap();
    for gone in Vec::from_iter((1..=count).filter(goes).map(id)).chunks(500) {
        stream.delete(gone.iter().copied(), References::Keep).unwrap();
    }
    stream
}

/// Nothing stays in the cache, so every operation must ask for each gap map that it needs.
fn forgetful() -> Options {
    tiny().segment_max_bytes(700).segment_run_bytes(300).cache_bytes(0).without_threads()
}

#[test]
fn memory_and_the_catalog_do_not_follow_the_number_of_gaps() {
    let options = Options::new().fsync(Fsync::No).log_file_bytes(64 << 10).log_max_bytes(4 << 20);
    let options = options.segment_run_bytes(1024).cache_bytes(0).without_threads();
    // The heap that the stream frees before and after a restart, and the size of the catalog.
    let cost = |goes: fn(&u64) -> bool, compacts: bool| {
        let dir = tempfile::tempdir().unwrap();
        let (store, copy) = (options.open(dir.path().join("a")).unwrap(), dir.path().join("b"));
        riddle(&store, 30_000, goes);
        if compacts {
            store.erase_dead_entries().unwrap();
        }
        store.checkpoint().and_then(|()| store.checkpoint()).unwrap();
        store.backup(&copy).unwrap();
        let catalog = files(&copy, "journals", "catalog").pop().unwrap().metadata().unwrap().len();
        let freed = [store, options.open(&copy).unwrap()].map(|store| {
            let remove = || store.stream("s").remove().and_then(|_| store.checkpoint()).unwrap();
            -allocation_counter::measure(remove).bytes_current
        });
        (freed, catalog as i64)
    };
    let (few, few_catalog) = cost(|n| (5_000..20_000).contains(n), true);
    for goes in [|n: &u64| n.is_multiple_of(2), |n: &u64| n % 450 == 9] {
        let (many, catalog) = cost(goes, true);
        assert!((0..2).all(|it| (many[it] - few[it]).abs() < 400), "{many:?} and {few:?}");
        assert!(catalog <= few_catalog + 200, "{catalog} and {few_catalog}");
    }
    let (unfolded, catalog) = cost(|n| n % 2 == 0, false);
    assert!((0..2).all(|it| unfolded[it] > few[it] + 3500), "{unfolded:?} and {few:?}");
    assert!(catalog > few_catalog + 3500);
}

/// One random change or question, and its answer.
fn step(store: &Store, random: &mut SmallRng) -> String {
    let (stream, group) = (store.stream("s"), store.stream("s").group("g"));
    let (info, live) = (stream.info().unwrap(), ids(stream.range(..).unwrap()));
    let mut last = info.last_id.ms;
    let references = [References::Keep, References::Delete, References::Acked];
    let (references, number) = (*references.choose(random).unwrap(), random.random_range(0..=last));
    let some = |random: &mut SmallRng| {
        let from = if random.random() { 0 } else { random.random_range(0..=live.len()) };
        let mut some =
            Vec::from_iter(live[from..].iter().take(random.random_range(1..12)).copied());
        some.shuffle(random);
        some
    };
    let trim = |random: &mut SmallRng| {
        let trim = match random.random_range(0..16) {
            excess if random.random() => Trim::max_len(info.len.saturating_sub(excess)),
            // Only a store that still holds a dead entry knows which node had its ID.
            excess => Trim::min_id(live.get(excess as usize).copied().unwrap_or(Id::MAX)),
        };
        match random.random_range(0..4) {
            0 => trim.approximate(),
            1 => trim.approximate().limit(random.random_range(1..60)),
            _ => trim,
        }
    };
    let answer = match random.random_range(0..10) {
        0 => format!("{:?}", stream.delete(some(random), references).unwrap()),
        1 => format!("{:?}", group.ack_and_delete(some(random), references).unwrap()),
        2 => format!("{:?}", stream.trim(trim(random).references(references)).unwrap()),
        3 => {
            let options = at(last + 1).trim(trim(random).references(references));
            format!("{:?}", stream.append_with(&options, [("n", "")]).unwrap())
        }
        4 => {
            let mut batch = store.batch();
            for _ in 0..random.random_range(1..6) {
                last += 1;
                match random.random_range(0..4) {
                    0 => _ = batch.delete(&stream, some(random), references),
                    1 => _ = batch.ack_and_delete(&group, some(random), references),
                    2 => _ = batch.trim(&stream, trim(random)),
                    _ => _ = batch.append_with(&stream, &at(last).trim(trim(random)), [("n", "")]),
                }
            }
            // The number of the batch comes before its outputs.
            let results = format!("{:?}", batch.commit().unwrap());
            results.split_once("outputs").unwrap().1.into()
        }
        5 | 6 => {
            let read = group.consumer("c").read(random.random_range(1..40), Wait::No).unwrap();
            let read = Vec::from_iter(read.iter().map(|it| it.id()));
            group.ack(read.iter().copied().filter(|_| random.random_ratio(9, 10))).unwrap();
            format!("{read:?}")
        }
        7 if random.random_ratio(1, 4) => {
            format!("{:?}", group.set_cursor(Start::After(id(number))))
        }
        _ => {
            let range = id(number)..id(number + random.random_range(0..300));
            let newest = ids(stream.last(range.clone(), 9).unwrap());
            format!("{:?}", (stream.count(range).unwrap(), newest, stream.id_from_end(number / 4)))
        }
    };
    format!("{answer} {}", describe(store))
}

fn describe(store: &Store) -> String {
    let (stream, group) = (store.stream("s"), store.stream("s").group("g"));
    let (info, progress) = (stream.info().unwrap(), group.info().unwrap());
    let lost = group.stats().unwrap().removed_undelivered;
    let progress = (progress.lag, progress.backlog, progress.entries_read, progress.pending, lost);
    format!("{:?}", (info.len, info.nodes, progress, ids(stream.range(..).unwrap())))
}

/// Each store follows the other's commits into a copy that compacts differently.
#[test]
fn stores_that_compact_or_not_give_the_same_answers_and_can_follow_each_other() {
    let mut folded_turns = 0;
    for seed in 0..4 {
        let options = forgetful().configure(|it| it.node_entries = 5);
        let dirs: [TempDir; 4] = [(); 4].map(|()| tempfile::tempdir().unwrap());
        // Leaders come first. The even ones never compact.
        let mut stores = dirs.each_ref().map(|dir| options.open(dir).unwrap());
        let followers = [3, 2];
        for leader in &stores[..2] {
            leader.take_commits();
            let goes = |n: &u64| n % (seed + 2) != 1 && n % 100 < 90 || (300..340).contains(n);
            riddle(leader, 1100, goes).create_group("g", Start::Beginning).unwrap();
        }
        let mut random = SmallRng::seed_from_u64(seed);
        for turn in 0..70 {
            let seed = random.random();
            let mut events = stores.each_ref().map(|it| it.subscribe(usize::MAX));
            let answers = [0, 1].map(|it| step(&stores[it], &mut SmallRng::seed_from_u64(seed)));
            assert_eq!(answers[0], answers[1], "in turn {turn}");
            for (leader, follower) in followers.into_iter().enumerate() {
                for commit in stores[leader].take_commits() {
                    stores[follower].apply_commit(&commit).unwrap();
                }
            }
            let trims = events.each_mut().map(|it| {
                let kinds = it.take_uncommitted().into_iter().map(|(_, event)| event.kind);
                Vec::from_iter(kinds.filter(|it| matches!(it, EventKind::Trimmed { .. })))
            });
            assert!(trims.iter().all(|it| *it == trims[0]), "{trims:?} in turn {turn}");
            for folding in [1, 3] {
                if turn == 0 || random.random_ratio(1, 12) {
                    stores[folding].erase_dead_entries().unwrap();
                } else if random.random_ratio(1, 12) {
                    stores[folding].close().unwrap();
                    stores[folding] = options.open(&dirs[folding]).unwrap();
                    stores[folding].take_commits();
                }
            }
            assert_eq!(describe(&stores[2]), describe(&stores[3]), "in turn {turn}");
            folded_turns += u64::from(!files(dirs[3].path(), "segments", "-c").is_empty());
        }
    }
    assert!(folded_turns > 200, "{folded_turns}");
}

fn files(root: &Path, folder: &str, part: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(root.join(folder)).unwrap().map(|it| it.unwrap().path());
    Vec::from_iter(paths.filter(|it| it.file_name().unwrap().to_str().unwrap().contains(part)))
}

/// A closed store with the odd entries up to 1999. Returns its second segment's file and IDs.
fn folded(root: &Path) -> (PathBuf, Id, Id) {
    let store = forgetful().open(root).unwrap();
    let stream = riddle(&store, 2000, |n| n % 2 == 0);
    store.erase_dead_entries().unwrap();
    let segment = stream.segments().unwrap().swap_remove(1);
    (root.join("segments").join(segment.file), segment.first_id, segment.last_id)
}

fn copy_of(root: &Path) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for folder in ["", "journals", "log", "segments"] {
        fs::create_dir_all(copy.path().join(folder)).unwrap();
        for file in files(root, folder, "").into_iter().filter(|it| it.is_file()) {
            fs::copy(&file, copy.path().join(folder).join(file.file_name().unwrap())).unwrap();
        }
    }
    copy
}

/// In each case the head lands in a segment whose map nothing asks for before the first effect.
#[test]
fn a_write_fetches_the_map_that_it_will_need_for_the_new_head() {
    let dir = tempfile::tempdir().unwrap();
    let (_, first, _) = folded(dir.path());
    let head_after = |change: &dyn Fn(&Store, &Stream)| {
        let copy = copy_of(dir.path());
        let store = forgetful().configure(|it| it.node_entries = 1500).open(&copy).unwrap();
        let stream = store.stream("s");
        stream.trim(Trim::min_id(id(first.ms - 4))).unwrap();
        change(&store, &stream);
        ids(stream.first(.., 1).unwrap())[0].ms
    };
    let delete = |_: &Store, stream: &Stream| {
        stream.delete([first.ms, first.ms - 2, first.ms - 4].map(id), References::Keep).unwrap();
    };
    assert_eq!(head_after(&delete), first.ms + 2);
    let capped_appends = |store: &Store, stream: &Stream| {
        let (mut batch, cap) = (store.batch(), Trim::max_len(stream.len().unwrap()));
        (2001..2006).for_each(|n| _ = batch.append_with(stream, &at(n).trim(cap), [("n", "")]));
        batch.commit().unwrap();
    };
    assert_eq!(head_after(&capped_appends), first.ms + 6);
    let keep_last_node = |_: &Store, stream: &Stream| {
        stream.append_with(&at(2001).trim(Trim::max_len(1).approximate()), [("n", "")]).unwrap();
    };
    assert_eq!(head_after(&keep_last_node), 1501);
}

fn repair(root: &Path) -> u64 {
    let repair = Repair::plan(root, |_, _| {}).unwrap();
    assert_eq!(repair.findings().len(), 1, "{:?}", repair.findings());
    let lost = repair.findings()[0].entries;
    repair.apply(|_, _| {}).unwrap();
    assert_eq!(Snapshot::open(root).unwrap().verify(|_, _| {}).unwrap().findings, []);
    lost
}

#[test]
fn a_damaged_gap_map_is_rebuilt_from_the_blocks_and_costs_no_entry() {
    let dir = tempfile::tempdir().unwrap();
    let (path, first, _) = folded(dir.path());
    let mut bytes = fs::read(&path).unwrap();
    let index = u64::from_le_bytes(bytes[bytes.len() - 12..][..8].try_into().unwrap());
    bytes[index as usize - 1] ^= 1;
    fs::write(&path, bytes).unwrap();
    let check = || {
        let stream = forgetful().open(&dir).unwrap().stream("s");
        assert_eq!(stream.count(..id(first.ms + 7)).unwrap(), first.ms / 2 + 4);
        assert!(ids(stream.range(..).unwrap()).into_iter().eq((1..2000).step_by(2).map(id)));
    };
    check();
    let copy = copy_of(dir.path());
    assert_eq!(repair(dir.path()), 0);
    check();

    // Scrubbing mends it without a repair.
    let store = forgetful().open(&copy).unwrap();
    store.set_scrubbing(u64::MAX, Duration::from_secs(1));
    store.scrub().unwrap();
    assert_eq!((store.scrub_report().found, store.scrub_report().damage.len()), (1, 0));
    let verified = Snapshot::open(copy.path()).unwrap().verify(|_, _| {}).unwrap();
    assert_eq!((verified.findings, verified.entries), (vec![], 1000));
}

#[test]
fn a_missing_segment_spoils_only_the_answers_that_lie_within_it() {
    let dir = tempfile::tempdir().unwrap();
    let (path, first, last) = folded(dir.path());
    fs::remove_file(path).unwrap();
    let (before, within) = (first.ms / 2, (last.ms - first.ms) / 2 + 1);

    let store = forgetful().open(&dir).unwrap();
    let stream = store.stream("s");
    assert_eq!((stream.info().unwrap().len, stream.count(..).unwrap()), (1000, 1000));
    assert_eq!(ids(stream.first(.., before as usize).unwrap()).len() as u64, before);
    let into_it = Trim::max_len(1000 - before - 3);
    assert!(matches!(stream.trim(into_it), Err(Error::Damaged(_))));
    assert_eq!(stream.append_with(&at(2001).trim(into_it), [("n", "")]).unwrap().trimmed, 0);
    store.backup(dir.path().join("refused")).unwrap_err();
    store.close().unwrap();

    let copy = copy_of(dir.path());
    assert_eq!(repair(copy.path()), within);
    assert_eq!(forgetful().open(&copy).unwrap().stream("s").len().unwrap(), 1001 - within);

    let stream = forgetful().open(&dir).unwrap().stream("s");
    let past_it = before + within + 2;
    assert_eq!(stream.trim(Trim::max_len(1001 - past_it)).unwrap(), past_it);
    assert_eq!(ids(stream.first(.., 1).unwrap()), [id(last.ms + 6)]);
}

#[test]
fn approximate_trims_get_past_a_missing_segment_in_which_their_default_limit_falls() {
    let dir = tempfile::tempdir().unwrap();
    folded(dir.path());
    // The default limit is 500 entries, and the entry after those is 1001.
    let options = forgetful().configure(|it| it.node_entries = 5);
    let segments = options.open(&dir).unwrap().stream("s").segments().unwrap();
    let lost = segments.iter().find(|it| it.first_id < id(1001) && id(1021) <= it.last_id);
    fs::remove_file(dir.path().join("segments").join(&lost.unwrap().file)).unwrap();

    let stream = options.open(&dir).unwrap().stream("s");
    assert_eq!(stream.trim(Trim::max_len(990).approximate()).unwrap(), 10);
    assert!(matches!(stream.trim(Trim::max_len(11).limit(500)), Err(Error::Damaged(_))));
    let capped = at(2001).trim(Trim::max_len(11).approximate());
    assert_eq!(stream.append_with(&capped, [("n", "")]).unwrap().trimmed, 980);
    assert_eq!(ids(stream.first(.., 1).unwrap()), [id(1981)]);
}

#[test]
fn a_segment_that_is_cut_short_is_not_read_through_for_each_question() {
    let dir = tempfile::tempdir().unwrap();
    let options = forgetful().segment_max_bytes(1 << 20);
    let store = options.open(&dir).unwrap();
    let stream = riddle(&store, 20_000, |n| n % 2 == 0);
    store.erase_dead_entries().unwrap();
    let segment = stream.segments().unwrap().into_iter().max_by_key(|it| it.bytes).unwrap();
    store.close().unwrap();
    let path = dir.path().join("segments").join(segment.file);

    // Decoding a block allocates, so this would follow the number of blocks that are left.
    let allocations = [2, 8].map(|part| {
        let file = fs::File::options().write(true).open(&path).unwrap();
        file.set_len(segment.bytes / part).unwrap();
        let stream = options.clone().cache_bytes(1 << 20).open(&dir).unwrap().stream("s");
        let within = ..id(segment.first_id.ms + 7);
        let count = || assert!(matches!(stream.count(within), Err(Error::Damaged(_))));
        // The first rebuilds the index.
        count();
        allocation_counter::measure(count).count_total
    });
    assert_eq!(allocations[0], allocations[1]);
}

#[test]
fn recovery_replays_trims_and_deletes_without_the_segments_that_they_were_in() {
    let dir = tempfile::tempdir().unwrap();
    let (path, first, last) = folded(dir.path());
    let store = forgetful().open(&dir).unwrap();
    let stream = store.stream("s");
    stream.trim(Trim::min_id(id(first.ms + 3))).unwrap();
    stream.delete([id(first.ms + 6), id(first.ms + 4)], References::Keep).unwrap();
    stream.trim(Trim::min_id(id(last.ms + 3))).and_then(|_| store.sync()).unwrap();
    // A checkpoint that finds the disk full unlinks it like this.
    fs::remove_file(path).unwrap();
    let verified = Snapshot::open(dir.path()).unwrap().verify(|_, _| {}).unwrap();
    assert_eq!((verified.findings, verified.entries), (vec![], (1999 - last.ms) / 2 - 1));
}
