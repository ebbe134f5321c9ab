use std::thread;

use thalweg::{Error, EventKind, Fsync, Start, Wait};

use crate::{ids, tiny};

#[test]
fn a_nonblocking_session_refuses_a_cold_read_and_changes_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    store.stream("s").create_group("g", Start::Beginning).unwrap();
    for n in 0..500 {
        store.stream("s").append([("n", n.to_string())]).unwrap();
    }
    drop(store);

    let store = tiny().open(&dir).unwrap();
    let session = store.session();
    let group = session.stream("s").group("g");
    session.set_nonblocking(true);
    assert!(matches!(group.consumer("c").read(500, Wait::No), Err(Error::WouldBlock)));
    assert_eq!((group.consumers().unwrap().len(), group.pending_summary().unwrap().count), (0, 0));
    session.set_nonblocking(false);
    assert_eq!(group.consumer("c").read(500, Wait::No).unwrap().len(), 500);
}

#[test]
fn a_transaction_holds_only_the_keys_that_it_has_used() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let (writer, other) = (store.session(), store.session());
    other.set_nonblocking(true);
    writer.begin().unwrap();
    writer.stream("a").append([("k", "v")]).unwrap();
    assert_eq!(writer.stream("a").len().unwrap(), 1);
    assert!(matches!(other.stream("a").len(), Err(Error::WouldBlock)));
    other.stream("b").append([("k", "v")]).unwrap();
    writer.commit().wait().unwrap();
    assert_eq!(other.stream("a").len().unwrap(), 1);
}

#[test]
fn a_transaction_cut_short_by_closing_leaves_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let kept = store.stream("a").append([("k", "v")]).unwrap();
    let session = store.session();
    session.begin().unwrap();
    session.stream("a").append([("k", "half")]).unwrap();
    store.close().unwrap();
    assert!(matches!(session.commit().wait(), Err(Error::Closed)));
    assert_eq!(ids(tiny().open(&dir).unwrap().stream("a").range(..).unwrap()), [kept]);
}

#[test]
fn the_store_itself_cannot_be_used_inside_its_transaction() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    assert!(matches!(
        store.transaction(|_| store.stream("a").len()),
        Err(Error::InvalidArgument(_))
    ));
    assert!(matches!(store.transaction(|_| store.checkpoint()), Err(Error::InvalidArgument(_))));
}

#[test]
fn a_changed_key_trips_its_watch_once() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let session = store.session();
    session.watch(&session.stream("a")).unwrap();
    store.stream("a").append([("k", "v")]).unwrap();
    assert!(matches!(session.begin(), Err(Error::Conflict)));
    session.begin().unwrap();
}

#[test]
fn a_watch_reaches_the_system_database_but_no_other_store() {
    let (dir, other_dir) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (store, other) = (tiny().open(&dir).unwrap(), tiny().open(&other_dir).unwrap());
    let session = store.session();
    assert!(matches!(session.watch(&other.stream("a")), Err(Error::InvalidArgument(_))));
    let records = store.system_database().stream("a");
    session.watch(&records).unwrap();
    records.append([("k", "v")]).unwrap();
    assert!(matches!(session.begin(), Err(Error::Conflict)));
}

#[test]
fn events_give_the_system_database_no_number() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    for (database, number) in
        [(store.database(15).unwrap(), Some(15)), (store.system_database(), None)]
    {
        let mut events = store.subscribe(8);
        database.stream("a").append([("k", "v")]).unwrap();
        assert_eq!(events.receive(Wait::No).unwrap().unwrap().database, number);
    }
}

#[test]
fn concurrent_transactions_are_never_seen_in_part() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..400 {
                    store.stream("other").append([("k", "v")]).unwrap();
                    let lengths = store.transaction(|tx| {
                        tx.stream("a").append([("k", "v")])?;
                        tx.stream("b").append([("k", "v")])?;
                        Ok::<_, Error>((tx.stream("a").len()?, tx.stream("b").len()?))
                    });
                    assert!(lengths.is_ok_and(|(a, b)| a == b));
                }
            });
        }
    });
    assert_eq!(store.stream("b").range(..).unwrap().map(Result::unwrap).count(), 1600);
    assert!(store.stats().checkpoints.count > 0);
}

#[test]
fn a_subscriber_sees_an_event_only_after_its_commit_and_learns_of_gaps() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().fsync(Fsync::Always).open(&dir).unwrap();
    let mut events = store.subscribe(2);
    let session = store.session();
    let id = session.stream("s").append([("k", "v")]).unwrap();
    session.stream("s").append([("k", "missed")]).unwrap();

    assert_eq!(events.receive(Wait::Forever).unwrap().unwrap().kind, EventKind::Created);
    assert!(store.stats().batches > 0);
    assert!(
        matches!(events.receive(Wait::No).unwrap().unwrap().kind, EventKind::Appended { id: seen, .. } if seen == id)
    );
    assert!(matches!(events.receive(Wait::Forever), Err(Error::Lagged(1))));
    store.close().unwrap();
    assert!(matches!(events.receive(Wait::Forever), Err(Error::Closed)));
}
