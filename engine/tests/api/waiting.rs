use std::thread;
use std::time::{Duration, SystemTime};

use thalweg::{Attempt, Error, ExpireIf, GroupReadFrom, GroupReadOptions, ReadFrom, Start, Wait};

use crate::{tiny, wait_until};

#[test]
fn group_readers_are_served_in_the_order_they_came() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    store.stream("s").create_group("g", Start::End).unwrap();
    let wait_as = |consumer| {
        let streams = [("s", GroupReadFrom::New)];
        match store.database(0).unwrap().read_group_or_wait(
            "g",
            consumer,
            &streams,
            &GroupReadOptions::new(),
        ) {
            Ok(Attempt::Waiting(waiting)) => waiting,
            other => panic!("{other:?}"),
        }
    };
    let (gone, first, second) = (wait_as("gone"), wait_as("first"), wait_as("second"));
    drop(gone);
    let id = store.stream("s").append([("k", "v")]).unwrap();
    assert_eq!(first.cancel().unwrap().unwrap()[0].1.next().unwrap().unwrap().id, id);
    assert!(second.cancel().is_none());
    assert_eq!(store.stats().waiting_readers, 0);
}

#[test]
fn a_reader_whose_entries_are_cold_is_served_in_the_background() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().cache_bytes(0).open(&dir).unwrap();
    let stream = store.stream("s");
    let first = stream.append([("k", "old")]).unwrap();
    let group = stream.create_group("g", Start::End).unwrap();
    store.checkpoint().unwrap();
    thread::scope(|scope| {
        let reader = scope.spawn(|| group.consumer("c").read(1, Wait::Forever));
        wait_until(|| store.stats().waiting_readers == 1);
        group.set_cursor(Start::Beginning).unwrap();
        stream.append([("k", "new")]).unwrap();
        assert_eq!(reader.join().unwrap().unwrap()[0].id(), first);
    });
}

#[test]
fn a_claiming_reader_wakes_when_an_entry_has_been_idle_long_enough() {
    let dir = tempfile::tempdir().unwrap();
    let stream = tiny().open(&dir).unwrap().stream("s");
    let group = stream.create_group("g", Start::End).unwrap();
    let id = stream.append([("k", "v")]).unwrap();
    group.consumer("slow").read(1, Wait::No).unwrap();
    let options = GroupReadOptions::new().claim(Duration::from_millis(50));
    let mut claimed =
        group.consumer("eager").read_with(GroupReadFrom::New, &options, Wait::Forever).unwrap();
    let delivery = claimed.next().unwrap().unwrap();
    assert_eq!((delivery.id, delivery.earlier_deliveries), (id, 1));
    assert!(delivery.idle >= Duration::from_millis(50));
}

#[test]
fn expiry_and_closing_end_waits() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let stream = store.stream("s");
    let group = stream.create_group("g", Start::End).unwrap();
    stream.expire_at(SystemTime::now() + Duration::from_millis(50), ExpireIf::Always).unwrap();
    assert!(matches!(group.consumer("c").read(1, Wait::Forever), Err(Error::NoSuchStream(_))));
    assert!(stream.read(ReadFrom::End, 1, Wait::For(Duration::from_millis(5))).unwrap().is_empty());
    thread::scope(|scope| {
        let reader = scope.spawn(|| stream.read(ReadFrom::End, 1, Wait::Forever));
        wait_until(|| store.stats().waiting_readers == 1);
        store.close().unwrap();
        assert!(matches!(reader.join().unwrap(), Err(Error::Closed)));
    });
}
