//! Compaction amid clients and crashes, on a nearly full disk, and under the tool's readers.

use std::path::Path;
use std::sync::Arc;

use rand::{Rng, SeedableRng};
use thalweg::unstable::{FileSystem, Item, Snapshot};
use thalweg::{Error, Id, NewId, Options, References, Store};

use crate::disk::{Disk, Phase, STORE};
use crate::op::{Append, Fields, Key, Op, StreamOp};
use crate::process::Process;
use crate::world::trace;
use crate::{Chance, Random};

impl Process {
    /// Compaction changes nothing that the model knows of.
    pub fn compact(mut self) -> Self {
        if let Some(&key) = self.model.streams.keys().next() {
            // With faults, a process would seldom live through so many writes.
            self.world.disk.clone().without_faults(|| self.riddle(key));
        }
        if self.is_over() {
            return self;
        }
        trace!(self.world, "compaction");
        if self.world.random.one_in(3) {
            // Left to chance, too few crashes would fall within a compaction.
            let soon = self.world.random.random_range(1..60);
            let left = &mut self.world.disk.machine().faults.calls_left;
            *left = left.map(|it| it.min(soon));
        }
        let before = self.store.stats().compactions;
        let work =
            self.world.random.pick(&[Store::compact, Store::compact, Store::erase_dead_entries]);
        let work = if self.world.compacts_often { Store::erase_dead_entries } else { work };
        let (mut process, outcome) = self.amid_clients(false, work);
        trace!(process.world, "end of the compaction");
        process.succeeded(outcome);
        process.world.tally.segments_compacted += process.store.stats().compactions - before;
        let disk = process.world.disk.clone();
        process.world.tally.crashes_in_compactions += u64::from(disk.machine().is_dead);
        if process.world.compacts_often {
            disk.without_faults(|| process.work_on_compacted());
        }
        process
    }

    /// Most operations go to the first stream, whose gap maps the cache seldom has room for.
    fn work_on_compacted(&mut self) {
        for _ in 0..40 {
            if !self.is_over() && self.transaction.is_none() {
                self.operate();
            }
            if self.readers.is_anyone_waiting() && self.transaction.is_none() && !self.is_over() {
                self.keep_house();
            }
        }
    }

    /// Stores entries and then deletes many, as random operations seldom do.
    fn riddle(&mut self, key: Key) {
        for _ in 0..self.world.random.pick(&[0, 10, 25]) {
            let fields = Fields { seed: self.world.random.random(), bytes: 60 };
            let (id, existing_only) = (NewId::Auto, false);
            let append = Append {
                fields,
                id,
                existing_only,
                trim: None,
                idempotency: None,
                appended_at: None,
            };
            self.run_deferred(0, &Op::Stream(key, StreamOp::Append(append)), true);
        }
        if !self.is_over() && self.make_durable(Phase::Checkpoint, Store::checkpoint) {
            let rarity = self.world.random.pick(&[2, 3, 10]);
            let entries = self.model.streams.get(&key).into_iter().flat_map(|it| it.entries.keys());
            let ids =
                entries.copied().filter(|_| !self.world.random.one_in(rarity)).take(40).collect();
            self.run_deferred(0, &Op::Stream(key, StreamOp::Delete(ids, References::Keep)), true);
        }
    }
}

/// A store with 600 entries in segments, and the IDs of the fifth of them that are still live.
fn sparse_store(disk: &Disk) -> (Store, Vec<Id>) {
    let options = Options::new()
        .block_bytes(512)
        .segment_run_bytes(1024)
        .segment_max_bytes(8 << 10)
        .log_file_bytes(16 << 10)
        .log_max_bytes(32 << 10);
    let store = options.file_system(Arc::new(disk.clone())).without_threads().open(STORE).unwrap();
    let (stream, mut random) = (store.stream("jobs"), Random::seed_from_u64(0));
    let mut append =
        |_| stream.append([("body", [(); 100].map(|()| random.random::<u8>()))]).unwrap();
    let ids = Vec::from_iter((0..600).map(&mut append));
    store.checkpoint().unwrap();
    for five in ids.chunks(5) {
        stream.delete(five[1..].iter().copied(), References::Keep).unwrap();
    }
    (store, ids.into_iter().step_by(5).collect())
}

#[test]
fn compaction_frees_space_on_a_disk_with_none_left() {
    let disk = Disk::new(Random::seed_from_u64(0), 64);
    let (store, live) = sparse_store(&disk);
    let stream = store.stream("jobs");
    store.checkpoint().unwrap();
    disk.machine().free_bytes = Some(0);
    let before = stream.stored_bytes().unwrap();
    // A checkpoint measures the free space, whether or not it succeeds.
    let _ = store.checkpoint();
    assert!(matches!(store.stream("other").append([("n", "1")]), Err(Error::DiskFull)));

    store.compact().unwrap();
    store.checkpoint().unwrap();
    assert!(stream.stored_bytes().unwrap() < before / 3, "{:?}", stream.segments());
    store.stream("other").append([("n", "1")]).unwrap();
    assert!(stream.range(..).unwrap().map(|it| it.unwrap().id()).eq(live));
}

/// Each segment is larger than the whole log.
fn store_with_large_segments(disk: &Disk) -> Store {
    let options = Options::new()
        .block_bytes(2048)
        .segment_run_bytes(1024)
        .segment_max_bytes(64 << 10)
        .log_file_bytes(16 << 10)
        .log_max_bytes(32 << 10);
    options.file_system(Arc::new(disk.clone())).without_threads().open(STORE).unwrap()
}

#[test]
fn a_queue_that_has_filled_its_disk_has_left_room_to_compact() {
    let disk = Disk::new(Random::seed_from_u64(0), 64);
    let store = store_with_large_segments(&disk);
    disk.machine().free_bytes = Some(500 << 10);
    let (stream, mut random) = (store.stream("jobs"), Random::seed_from_u64(0));
    let mut append = || stream.append([("body", [(); 500].map(|()| random.random::<u8>()))]);
    let ids = Vec::from_iter(std::iter::from_fn(|| append().ok()));
    assert!(matches!(append(), Err(Error::DiskFull)));
    store.checkpoint().unwrap();

    // The last segment may be small, so it keeps all its entries. The others keep two in five.
    let before = stream.stored_bytes().unwrap();
    for five in ids[..ids.len() - 130].chunks_exact(5) {
        stream.delete(five[2..].iter().copied(), References::Keep).unwrap();
    }
    store.compact().and_then(|()| store.checkpoint()).unwrap();
    assert!(stream.stored_bytes().unwrap() < before - (64 << 10), "{:?}", stream.segments());
    append().unwrap();
}

#[test]
fn a_large_segment_is_compacted_on_a_disk_that_another_program_has_filled() {
    let disk = Disk::new(Random::seed_from_u64(0), 64);
    let store = store_with_large_segments(&disk);
    let (stream, mut random) = (store.stream("jobs"), Random::seed_from_u64(0));
    let mut append = |_| stream.append([("body", [(); 500].map(|()| random.random::<u8>()))]);
    let ids = Vec::from_iter((0..500).map(&mut append).map(Result::unwrap));
    let holds_room_with = |free| {
        disk.machine().free_bytes = free;
        store.checkpoint().and_then(|()| store.compact()).unwrap();
        disk.list(Path::new(STORE)).unwrap().iter().any(|it| it == "COMPACTION-RESERVE")
    };
    assert!(!holds_room_with(None) && holds_room_with(Some(500 << 10)));

    // Each segment keeps several times what the reserve for checkpoints has.
    disk.machine().free_bytes = Some(0);
    let before = stream.stored_bytes().unwrap();
    for five in ids.chunks_exact(5) {
        stream.delete(five[2..].iter().copied(), References::Keep).unwrap();
    }
    (0..4).for_each(|_| store.compact().unwrap());
    assert!(stream.stored_bytes().unwrap() < before / 3 * 2, "{:?}", stream.segments());
    assert_eq!(stream.range(..).unwrap().map(Result::unwrap).count(), 200);
    assert!(!holds_room_with(None));
}

/// Has `read` go through a snapshot again and again, while a compaction replaces all its segments
/// at every `step`th call.
fn overtake(step: usize, read: fn(&Snapshot, &[Id])) {
    for call in (1..).step_by(step) {
        let disk = Disk::new(Random::seed_from_u64(call), 64);
        let (store, live) = sparse_store(&disk);
        let seen = Snapshot::open_on(Arc::new(disk.clone()), Path::new(STORE)).unwrap();
        let (mut calls, busy) = (0, store.clone());
        disk.set_hook(Some(Box::new(move |_| {
            calls += 1;
            if calls == call {
                busy.compact().unwrap();
            }
        })));
        println!("at call {call}");
        read(&seen, &live);
        disk.set_hook(None);
        if store.stats().compactions == 0 {
            assert!(call > 5 * step as u64);
            break;
        }
        let names = disk.list(&Path::new(STORE).join("segments")).unwrap();
        assert!(names.iter().all(|it| it.to_str().unwrap().contains("-c")), "{names:?}");
    }
}

#[test]
fn a_dump_that_a_compaction_overtakes_finds_every_entry() {
    overtake(1, |seen, live| {
        let mut ids = Vec::new();
        let read = seen.stream(0, b"jobs").unwrap().read(Id::MIN..=Id::MAX, false, |item| {
            let Item::Entry(entry) = item else { panic!("{item:?}") };
            ids.push(entry.id());
            true
        });
        assert_eq!((read.is_ok(), &ids[..]), (true, live));
    });
}

#[test]
fn a_verification_that_a_compaction_overtakes_reads_every_entry() {
    overtake(3, |seen, live| {
        let verified = seen.verify(|_, _| {}).unwrap();
        assert_eq!((verified.findings, verified.entries), (vec![], live.len() as u64));
    });
}
