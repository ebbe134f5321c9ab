//! A store with tiny files and no threads, whose clock moves only when told to.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;
use thalweg::unstable::Clock;
use thalweg::{
    Attempt, Deliveries, Fsync, Group, GroupReadFrom, GroupReadOptions, Id, Options, PendingQuery,
    Start, Store, Stream, Wait, Waiting,
};

pub const SECOND: Duration = Duration::from_secs(1);

/// The true time, and how far the wall clock is off.
#[derive(Debug)]
struct Dial(AtomicU64, AtomicI64);

impl Clock for Dial {
    fn now_ms(&self) -> u64 {
        self.monotonic_ms().strict_add_signed(self.1.load(Relaxed))
    }

    fn monotonic_ms(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

pub struct Lab {
    pub store: Store,
    pub folder: TempDir,
    options: Options,
    clock: Arc<Dial>,
}

impl Lab {
    /// The clock starts on a whole second.
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let clock = Arc::new(Dial(AtomicU64::new(1_700_000_000_000), AtomicI64::new(0)));
        let options = Options::new()
            .fsync(Fsync::No)
            .block_bytes(256)
            .segment_run_bytes(1024)
            .segment_max_bytes(4096)
            .log_file_bytes(64 << 10)
            .log_max_bytes(1 << 20)
            .cache_bytes(8 << 10)
            .max_entry_bytes(1000)
            .clock(clock.clone())
            .without_threads();
        let store = options.open(&folder).unwrap();
        Self { store, folder, options, clock }
    }

    /// Lets time pass, and does the work that it brings.
    pub fn pass(&self, time: Duration) {
        self.clock.0.fetch_add(time.as_millis() as u64, Relaxed);
        self.store.keep_house().unwrap();
    }

    /// Sets the wall clock this many seconds ahead of the true time, or behind it.
    pub fn set_clock_error(&self, seconds: i64) {
        self.clock.1.store(seconds * 1000, Relaxed);
    }

    /// Keeps the store closed for `time`. Earlier handles stop working.
    pub fn reopen_after(&mut self, time: Duration) {
        let options = self.options.clone().configure(|it| *it = self.store.settings());
        self.store.close().unwrap();
        self.clock.0.fetch_add(time.as_millis() as u64, Relaxed);
        self.store = options.open(&self.folder).unwrap();
    }

    /// Reopens the store with a wrong byte at each of `offsets` in its first `segments`.
    pub fn damage(&mut self, segments: usize, offsets: impl Iterator<Item = usize> + Clone) {
        self.store.close().unwrap();
        let files = self.folder.path().join("segments").read_dir().unwrap();
        for path in BTreeSet::from_iter(files.map(|it| it.unwrap().path())).iter().take(segments) {
            let mut bytes = std::fs::read(path).unwrap();
            offsets.clone().for_each(|at| bytes.get_mut(at).into_iter().for_each(|it| *it ^= 1));
            std::fs::write(path, bytes).unwrap();
        }
        self.reopen_after(Duration::ZERO);
    }

    pub fn stream(&self, key: &str) -> Stream {
        self.store.stream(key)
    }

    /// Creates the group `g` at the start of a stream.
    pub fn group(&self, key: &str) -> Group {
        self.stream(key).create_group("g", Start::Beginning).unwrap()
    }

    /// Appends entries of 100 bytes that do not compress.
    pub fn fill(&self, key: &str, count: usize) -> Vec<Id> {
        let stream = self.stream(key);
        let mut random = StdRng::seed_from_u64(stream.info().map_or(0, |it| it.entries_added));
        let append = |_| stream.append([("v", random.random::<[u8; 100]>())]).unwrap();
        (0..count).map(append).collect()
    }

    pub fn ids(&self, key: &str) -> Vec<Id> {
        let entries = self.stream(key).range(..).unwrap();
        entries.map(|entry| entry.unwrap().id()).collect()
    }

    /// Starts a read of group `g` that has to wait.
    pub fn block(
        &self,
        key: &str,
        consumer: &str,
        options: &GroupReadOptions,
    ) -> Waiting<Vec<(usize, Deliveries)>> {
        let database = self.store.database(0).unwrap();
        match database
            .read_group_or_wait("g", consumer, &[(key, GroupReadFrom::New)], options)
            .unwrap()
        {
            Attempt::Waiting(waiting) => waiting,
            _ => panic!("the read did not wait"),
        }
    }
}

/// What a waiting read has been given so far.
pub fn served(waiting: Waiting<Vec<(usize, Deliveries)>>) -> Vec<Id> {
    let streams = waiting.cancel().map(Result::unwrap).unwrap_or_default();
    streams.into_iter().flat_map(|(_, it)| delivered(it)).collect()
}

pub fn delivered(deliveries: Deliveries) -> Vec<Id> {
    deliveries.map(|delivery| delivery.unwrap().id).collect()
}

pub fn read(group: &Group, consumer: &str, count: usize) -> Vec<Id> {
    let entries = group.consumer(consumer).read(count, Wait::No).unwrap();
    entries.iter().map(|entry| entry.id()).collect()
}

pub fn pending(group: &Group) -> Vec<Id> {
    let rows = group.pending(&PendingQuery::new(usize::MAX)).unwrap();
    rows.iter().map(|row| row.id).collect()
}
