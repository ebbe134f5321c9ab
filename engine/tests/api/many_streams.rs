//! Stores with many streams: what each costs in memory, and removing them all at once.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, UNIX_EPOCH};

use thalweg::unstable::Clock;
use thalweg::{
    AppendOptions, Database, ExpireIf, Fsync, GroupPolicy, Options, Release, Start, Store, Trim,
    Wait,
};

use crate::{files_in, tiny};

const STREAMS: u64 = 2000;

#[derive(Debug, Default)]
struct SetClock(AtomicU64);

impl Clock for SetClock {
    fn now_ms(&self) -> u64 {
        1_000_000 + self.0.load(SeqCst)
    }

    fn sleep(&self, _: Duration) {}
}

fn open(folder: &Path, clock: &Arc<SetClock>) -> Store {
    tiny().log_max_bytes(4 << 20).clock(clock.clone()).without_threads().open(folder).unwrap()
}

fn append_to_each(database: &Database) {
    for n in 0..STREAMS {
        database.stream(format!("tenant:{n}")).append([("n", n.to_string())]).unwrap();
    }
}

fn expire_each(database: &Database, clock: &SetClock) {
    let at = UNIX_EPOCH + Duration::from_millis(clock.now_ms() + 500);
    for n in 0..STREAMS {
        database.key(format!("tenant:{n}")).expire_at(at, ExpireIf::Always).unwrap();
    }
}

#[test]
fn a_small_stream_takes_under_700_bytes_and_gives_them_back() {
    let folder = tempfile::tempdir().unwrap();
    let store = Options::new().fsync(Fsync::No).without_threads().open(&folder).unwrap();
    let database = store.database(0).unwrap();
    let filled = allocation_counter::measure(|| {
        for _ in 0..2 {
            store.checkpoint().unwrap();
            append_to_each(&database);
        }
        for n in 0..STREAMS {
            assert_eq!(database.stream(format!("tenant:{n}")).len().unwrap(), 2);
        }
    });
    assert!(filled.bytes_current < 700 * STREAMS as i64, "{filled:?}");
    let emptied = allocation_counter::measure(|| {
        store.checkpoint().unwrap();
        for n in 0..STREAMS {
            assert_eq!(
                database.stream(format!("tenant:{n}")).range(..).unwrap().flatten().count(),
                2
            );
        }
        database.clear().unwrap();
        store.checkpoint().unwrap();
    });
    let left = filled.bytes_current + emptied.bytes_current;
    assert!(left < filled.bytes_current / 10, "{left} bytes are left");
}

#[test]
fn a_cleared_database_is_empty_at_once_and_its_files_go_with_the_next_checkpoint() {
    for checkpoints in [false, true] {
        let (folder, clock) = (tempfile::tempdir().unwrap(), Arc::default());
        let store = open(folder.path(), &clock);
        let [cleared, kept] = [0, 1].map(|index| store.database(index).unwrap());
        append_to_each(&cleared);
        append_to_each(&kept);
        // The last stream to be discarded has a segment and a timer.
        let once = AppendOptions::new().idempotent("producer", "key");
        cleared.stream("large").append_with(&once, [("n", [7; 2000])]).unwrap();
        expire_each(&cleared, &clock);
        store.checkpoint().unwrap();
        append_to_each(&cleared);

        cleared.clear().unwrap();
        assert!(store.stats().segment_bytes > 0, "the streams were visited at once");
        assert_eq!((cleared.info().unwrap().keys, store.stats().streams), (0, STREAMS));
        assert_eq!(cleared.scan(0, 10).unwrap(), (0, Vec::new()));
        cleared.stream("tenant:1999").append([("n", "new")]).unwrap();
        clock.0.store(1_000_000, SeqCst);
        store.keep_house().unwrap();

        let store = if checkpoints {
            store.checkpoint().unwrap();
            store
        } else {
            // Closing would make a checkpoint, so a copy of the files stands in for a crash.
            store.sync().unwrap();
            let copy = folder.path().join("copy");
            for part in ["", "log", "journals", "segments"] {
                std::fs::create_dir(copy.join(part)).unwrap();
                let files = folder.path().join(part).read_dir().unwrap().map(Result::unwrap);
                for file in files.filter(|it| it.path().is_file()) {
                    std::fs::copy(file.path(), copy.join(part).join(file.file_name())).unwrap();
                }
            }
            open(&copy, &clock)
        };
        assert_eq!((store.stats().segment_bytes, store.stats().streams), (0, STREAMS + 1));
        assert_eq!(files_in(&folder.path().join("segments")), usize::from(!checkpoints));
        assert_eq!(store.stream("tenant:1999").len().unwrap(), 1);
        let survivor = store.database(1).unwrap().stream("tenant:7");
        assert_eq!(survivor.range(..).unwrap().next().unwrap().unwrap().get("n").unwrap(), b"7");
    }
}

#[test]
fn a_listing_leaves_out_expired_streams_without_removing_them_all() {
    let (folder, clock) = (tempfile::tempdir().unwrap(), Arc::default());
    let store = open(folder.path(), &clock);
    let database = store.database(0).unwrap();
    append_to_each(&database);
    expire_each(&database, &clock);
    database.stream("tenant:5x").append([("n", "1")]).unwrap();
    clock.0.store(1000, SeqCst);

    let info = database.info().unwrap();
    assert_eq!((info.keys, info.streams, info.expiring), (1, 1, 0));
    assert_eq!(database.first_keys(.., 10).unwrap(), ["tenant:5x"]);
    assert_eq!(database.scan(0, usize::MAX).unwrap().1, ["tenant:5x"]);
    assert!(store.stats().streams > STREAMS / 2);
    store.keep_house().unwrap();
    assert_eq!(store.stats().streams, 1);
}

#[test]
fn a_checkpoint_takes_under_400_bytes_for_a_small_stream_whose_blocks_it_merges() {
    let folder = tempfile::tempdir().unwrap();
    let store = Options::new().fsync(Fsync::No).without_threads().open(&folder).unwrap();
    let database = store.database(0).unwrap();
    for _ in 0..2 {
        append_to_each(&database);
        store.checkpoint().unwrap();
    }
    append_to_each(&database);
    let used = allocation_counter::measure(|| store.checkpoint().unwrap());
    let file_buffer = 256 << 10;
    assert!(used.bytes_max < file_buffer + 400 * STREAMS, "{used:?}");
}

#[test]
fn a_purge_erases_trimmed_entries_and_hidden_streams() {
    let folder = tempfile::tempdir().unwrap();
    let store = Options::new().fsync(Fsync::No).without_threads().open(&folder).unwrap();
    let [kept, cleared] = [0, 1].map(|index| store.database(index).unwrap());
    let fill_cleared = || {
        for n in 0..STREAMS {
            cleared.stream(format!("secret:{n}")).append([("n", "secret")]).unwrap();
        }
    };
    for n in 0..STREAMS {
        kept.stream(format!("tenant:{n}")).append([("n", "secret")]).unwrap();
    }
    append_to_each(&kept);
    fill_cleared();
    store.checkpoint().unwrap();
    for n in 0..STREAMS {
        assert_eq!(kept.stream(format!("tenant:{n}")).trim(Trim::max_len(1)).unwrap(), 1);
    }
    fill_cleared();
    cleared.clear().unwrap();
    let files_with_secrets = || {
        let files = ["log", "journals", "segments"].map(|it| folder.path().join(it).read_dir());
        let files = files.into_iter().flatten().flatten().map(|it| it.unwrap().path());
        let contents = files.map(|it| std::fs::read(it).unwrap());
        contents.filter(|it| String::from_utf8_lossy(it).contains("secret")).count()
    };
    assert!(files_with_secrets() >= 3);
    store.purge().unwrap();
    assert_eq!(files_with_secrets(), 0);
    assert_eq!(kept.stream("tenant:1999").range(..).unwrap().flatten().count(), 1);
}

#[test]
fn a_purge_leaves_small_streams_packed() {
    let folder = tempfile::tempdir().unwrap();
    let store = Options::new().fsync(Fsync::No).without_threads().open(&folder).unwrap();
    let database = store.database(0).unwrap();
    (0..2).for_each(|_| append_to_each(&database));
    for n in 0..STREAMS {
        assert_eq!(database.stream(format!("tenant:{n}")).trim(Trim::max_len(1)).unwrap(), 1);
    }
    store.checkpoint().unwrap();
    // The first has blocks to thin, and the second only looks for some.
    let used = allocation_counter::measure(|| (0..2).for_each(|_| store.purge().unwrap()));
    assert!(used.bytes_current < 20 * STREAMS as i64, "{used:?}");
}

#[test]
fn the_redriven_entries_of_hidden_streams_do_not_count() {
    let (folder, clock) = (tempfile::tempdir().unwrap(), Arc::default());
    let store = open(folder.path(), &clock);
    let database = store.database(0).unwrap();
    append_to_each(&database);
    let orders = store.stream("orders");
    let group = orders.create_group("billing", Start::End).unwrap();
    group.update_policy(&GroupPolicy::new().dead_letter(3, "failed")).unwrap();
    let id = orders.append([("item", "tea")]).unwrap();
    group.consumer("worker").read(1, Wait::No).unwrap();
    group.release([id], Release::Fatal).unwrap();
    orders.trim(Trim::max_len(0)).unwrap();
    assert_eq!(store.stream("failed").redrive_oldest(1).unwrap(), 1);
    assert!(store.stats().redriven_bytes > 0);

    database.clear().unwrap();
    assert_eq!(store.stats().redriven_bytes, 0);
    store.checkpoint().unwrap();
    assert_eq!(store.stats().redriven_bytes, 0);
}

#[test]
fn the_cache_outlasts_small_streams_that_come_and_go_but_not_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let store = Options::new().fsync(Fsync::No).without_threads().open(&folder).unwrap();
    let [lasting, passing] = [0, 1].map(|index| store.database(index).unwrap());
    let stream = lasting.stream("read");
    stream.create_group("readers", Start::End).unwrap();
    stream.append([("n", "1")]).unwrap();
    store.checkpoint().unwrap();
    let cached = store.stats().cache_bytes;
    assert!(cached > 0);

    append_to_each(&passing);
    passing.clear().unwrap();
    store.checkpoint().unwrap();
    assert_eq!(store.stats().cache_bytes, cached);
    lasting.clear().unwrap();
    store.checkpoint().unwrap();
    assert_eq!(store.stats().cache_bytes, 0);
}
