//! What the simulation has found, each as the few steps that show it.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use rand::SeedableRng;
use thalweg::{
    AppendOptions, Attempt, Deliveries, GroupReadFrom, GroupReadOptions, IdempotencyOptions, NewId,
    Options, References, Start, Store, Waiting,
};

use crate::Random;
use crate::disk::{Disk, Faults, STORE};

fn options(disk: &Disk) -> Options {
    Options::new()
        .file_system(Arc::new(disk.clone()))
        .without_threads()
        .log_file_bytes(1024)
        .log_max_bytes(4096)
}

#[test]
fn a_store_survives_in_folders_that_a_killed_open_had_made() {
    for (seed, calls) in (0..8).flat_map(|seed| (0..8).map(move |calls| (seed, calls))) {
        let disk = Disk::new(Random::seed_from_u64(seed), 512);
        disk.machine().restart(Faults { calls_left: Some(calls), ..Faults::default() });
        options(&disk).open(STORE).unwrap_err();

        disk.machine().restart(Faults::default());
        options(&disk).open(STORE).unwrap().stream("s").append([("n", "1")]).unwrap();
        disk.machine().cut_power();

        let len = options(&disk).open(STORE).unwrap().stream("s").len().unwrap();
        assert_eq!(len, 1, "killed after {calls} calls");
    }
}

/// A store whose group has read all there is, and needs a block from the disk to see that.
fn store_with_a_cold_cursor() -> Store {
    let disk = Disk::new(Random::seed_from_u64(0), 512);
    let store = options(&disk).cache_bytes(0).open(STORE).unwrap();
    let stream = store.stream("s");
    let ids = [0; 3].map(|_| stream.append([("n", "1")]).unwrap());
    stream.delete([ids[2]], References::Keep).unwrap();
    stream.create_group("g", Start::After(ids[1])).unwrap();
    store.checkpoint().unwrap();
    store
}

fn waiting_reader(store: &Store, consumer: &str) -> Waiting<Vec<(usize, Deliveries)>> {
    let (database, streams) = (store.database(0).unwrap(), [("s", GroupReadFrom::New)]);
    match database.read_group_or_wait("g", consumer, &streams, &GroupReadOptions::new()).unwrap() {
        Attempt::Waiting(waiting) => waiting,
        Attempt::Ready(found) => panic!("there was something to read: {found:?}"),
    }
}

#[test]
fn housekeeping_ends_when_a_stalled_reader_finds_nothing() {
    let store = store_with_a_cold_cursor();
    let _readers = ["first", "second"].map(|name| waiting_reader(&store, name));
    // This wakes the stream's readers, and brings them nothing.
    store.stream("s").create_group("other", Start::End).unwrap().destroy().unwrap();

    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(store.keep_house()));
    receiver.recv_timeout(Duration::from_secs(60)).unwrap().unwrap();
}

#[test]
fn a_stalled_reader_who_leaves_passes_its_turn_on() {
    let store = store_with_a_cold_cursor();
    let [first, second] = ["first", "second"].map(|name| waiting_reader(&store, name));
    store.stream("s").append([("n", "2")]).unwrap();
    assert!(first.cancel().is_none(), "the append could serve it after all");

    store.keep_house().unwrap();
    assert_eq!(second.cancel().unwrap().unwrap()[0].1.len(), 1);
}

#[test]
fn an_old_idempotency_key_is_forgotten_once_an_eviction_uncovers_it() {
    let disk = Disk::new(Random::seed_from_u64(0), 512);
    let store = options(&disk).open(STORE).unwrap();
    let stream = store.stream("s");
    let append = |ms| {
        let options = AppendOptions::new().id(NewId::AutoSequence(ms));
        stream.append_with(&options, [("n", "1")]).unwrap().id
    };
    let (old, young) = (append(1), append(1 << 50));
    stream.configure_idempotency(&IdempotencyOptions::new().keys_per_producer(2)).unwrap();
    for (key, id) in [("evicted", young), ("old", old), ("kept", young)] {
        stream.record_idempotency("producer", key, id).unwrap();
        store.keep_house().unwrap();
    }
    assert_eq!(stream.info().unwrap().idempotency.keys, 1);
}
