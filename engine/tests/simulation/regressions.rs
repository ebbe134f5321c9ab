//! What the simulation has found, each as the few steps that show it.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use rand::SeedableRng;
use thalweg::unstable::FileSystem;
use thalweg::{
    AppendOptions, Attempt, Deliveries, Error, ExpireIf, GroupPolicy, GroupReadFrom,
    GroupReadOptions, IdempotencyOptions, NewId, Options, References, SetOptions, Start, Store,
    Wait, Waiting,
};

use crate::Random;
use crate::disk::{Disk, Faults, STORE};
use crate::world::Clock;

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

#[test]
fn a_read_only_store_does_no_work_on_files_and_is_no_part_of_a_member() {
    let disk = Disk::new(Random::seed_from_u64(0), 512);
    options(&disk).open(STORE).unwrap().stream("s").append([("n", "1")]).unwrap();
    let store = options(&disk).read_only().open(STORE).unwrap();
    assert!(matches!(store.compact(), Err(Error::ReadOnly)));
    assert!(matches!(store.erase_dead_entries(), Err(Error::ReadOnly)));
    drop(store);

    // The checkpoint of a member lacks what only its log has.
    disk.create_dir(format!("{STORE}/member").as_ref()).unwrap();
    assert!(matches!(options(&disk).read_only().open(STORE), Err(Error::InReplicaSet(_))));
}

/// A store whose group has read all there is, and needs a block from the disk to see that.
fn store_with_a_cold_cursor() -> Store {
    let disk = Disk::new(Random::seed_from_u64(0), 512);
    let store = options(&disk).cache_bytes(0).open(STORE).unwrap();
    let stream = store.stream("s");
    let ids = [0; 3].map(|_| stream.append([("n", "1")]).unwrap());
    stream.create_group("g", Start::After(ids[1])).unwrap();
    // An entry that is deleted before its checkpoint is never stored.
    store.checkpoint().unwrap();
    stream.delete([ids[2]], References::Keep).unwrap();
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
fn housekeeping_ends_when_the_log_has_no_room_for_an_expiry() {
    let disk = Disk::new(Random::seed_from_u64(0), 512);
    let clock = Clock::new(1000, &disk);
    let store = options(&disk).clock(clock.clone()).open(STORE).unwrap();
    let database = store.database(0).unwrap();
    for name in (0..2000).map(|number| format!("key {number}")) {
        database.string(name.as_str()).set("1").unwrap();
        let end = UNIX_EPOCH + Duration::from_secs(2);
        database.key(name.as_str()).expire_at(end, ExpireIf::Always).unwrap();
    }
    disk.machine().faults.fails_checkpoints = true;
    clock.pass(2000);

    let ((sender, receiver), stuck) = (mpsc::channel(), store.clone());
    thread::spawn(move || sender.send(stuck.keep_house()));
    receiver.recv_timeout(Duration::from_secs(60)).unwrap().unwrap_err();
    disk.machine().faults.fails_checkpoints = false;
    store.keep_house().unwrap();
    assert_eq!(database.stored_keys().unwrap(), 0);
}

#[test]
fn a_reader_whose_claim_is_due_is_answered_while_its_streams_policies_fail() {
    let disk = Disk::new(Random::seed_from_u64(0), 512);
    let clock = Clock::new(1000, &disk);
    let store = options(&disk).clock(clock.clone()).open(STORE).unwrap();
    let stream = store.stream("s");
    stream.append([("n", "1")]).unwrap();
    let [group, crowd] =
        ["g", "crowd"].map(|it| stream.create_group(it, Start::Beginning).unwrap());
    group.consumer("lost").read(1, Wait::No).unwrap();
    crowd.update_policy(&GroupPolicy::new().consumer_idle(Duration::from_secs(1))).unwrap();
    for name in (0..2000).map(|number| format!("consumer {number}")) {
        crowd.consumer(name.as_str()).create().unwrap();
    }
    let claim = GroupReadOptions::new().claim(Duration::from_secs(5));
    let (database, streams) = (store.database(0).unwrap(), [("s", GroupReadFrom::New)]);
    let Ok(Attempt::Waiting(reader)) = database.read_group_or_wait("g", "heir", &streams, &claim)
    else {
        panic!("the entry has not been idle for long");
    };

    // Removing the idle consumers fills the log, and fails from then on.
    disk.machine().faults.fails_checkpoints = true;
    for _ in 0..3 {
        clock.pass(2000);
        store.keep_house().unwrap();
    }
    assert!(matches!(reader.cancel(), Some(Err(_))), "it must learn that there is no room");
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

#[test]
fn a_read_hides_an_expired_value_that_the_log_has_no_room_to_remove() {
    let disk = Disk::new(Random::seed_from_u64(0), 512);
    let clock = Clock::new(1_000_000, &disk);
    let store = options(&disk).clock(clock.clone()).open(STORE).unwrap();
    let values = Vec::from_iter((0..40).map(|it| store.string(format!("{it:0200}"))));
    let briefly = SetOptions::new().expire_after(Duration::from_secs(1));
    values.iter().for_each(|it| it.set_with(&briefly, "41").unwrap());
    disk.machine().faults.fails_checkpoints = true;
    clock.pass(2000);

    values.iter().for_each(|it| assert_eq!(it.get().unwrap(), None));
    assert!(store.stats().values > 0, "the log had room for every removal");
    values[39].increment(1).unwrap_err();
    store.keep_house().unwrap_err();

    disk.machine().faults.fails_checkpoints = false;
    assert_eq!(values[39].increment(1).unwrap(), 1);
    store.keep_house().unwrap();
    assert_eq!(store.stats().values, 1);
}
