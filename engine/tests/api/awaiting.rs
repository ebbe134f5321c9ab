use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use thalweg::{
    Deliveries, Entry, Error, Fsync, GroupReadFrom, GroupReadOptions, Id, ReadFrom, Release, Start,
};

use crate::tiny;

pub fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

fn ids(entries: thalweg::Result<Vec<Entry>>) -> Vec<Id> {
    entries.unwrap().iter().map(Entry::id).collect()
}

#[test]
fn an_awaited_read_shows_nothing_before_its_commit() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().fsync(Fsync::Always).open(&dir).unwrap();
    let consumer = store.stream("s").create_group("g", Start::End).unwrap().consumer("c");
    let session = store.session();

    let (plain, group) = (store.stream("s").read_async(ReadFrom::End, 9), consumer.read_async(9));
    let awaited = session.stream("s").append([("k", "v")]).unwrap();
    assert_eq!(ids(block_on(group)), [awaited]);
    assert!(session.commit().is_done());
    assert_eq!(ids(block_on(plain)), [awaited]);

    let ready = session.stream("s").append([("k", "v")]).unwrap();
    assert_eq!(ids(block_on(store.stream("s").read_async(ReadFrom::After(awaited), 9))), [ready]);
    assert!(session.commit().is_done());
}

#[test]
fn a_session_waits_for_what_its_awaited_read_has_shown() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let (reader, writer) = (store.session(), store.session());
    let reading = reader.stream("s").read_async(ReadFrom::End, 1);
    let id = writer.stream("s").append([("k", "v")]).unwrap();
    assert_eq!(ids(block_on(reading)), [id]);
    assert!(reader.commit().sequence() >= writer.commit().sequence());
}

#[test]
fn a_commit_covers_a_delivery_that_has_yet_to_be_awaited() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    store.stream("s").create_group("g", Start::End).unwrap();
    let id = store.stream("s").append([("k", "v")]).unwrap();
    let (reader, other) = (store.session(), store.session());
    let reading = reader.stream("s").group("g").consumer("c").read_async(1);
    other.stream("s").len().unwrap();
    assert_eq!(reader.commit().sequence(), other.commit().sequence());
    assert_eq!(ids(block_on(reading)), [id]);
}

#[test]
fn cancelling_returns_what_was_delivered() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let stream = store.stream("s");
    let consumer = stream.create_group("g", Start::End).unwrap().consumer("c");
    assert_eq!(ids(consumer.read_async(1).cancel()), []);
    assert_eq!(store.stats().waiting_readers, 0);

    let reading = consumer.read_async(1);
    let [awaited, ready] = [(); 2].map(|()| stream.append([("k", "v")]).unwrap());
    assert_eq!(ids(reading.cancel()), [awaited]);
    assert_eq!(ids(consumer.read_async(1).cancel()), [ready]);
}

#[test]
fn an_awaited_read_reports_errors() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let missing = store.stream("s").group("g").consumer("c").read_async(1);
    assert!(matches!(block_on(missing), Err(Error::NoSuchStream(_))));
    let reading = store.stream("s").read_async(ReadFrom::End, 1);
    store.close().unwrap();
    assert!(matches!(block_on(reading), Err(Error::Closed)));
}

#[test]
fn an_awaited_read_takes_the_options_of_a_blocking_one() {
    let dir = tempfile::tempdir().unwrap();
    let stream = tiny().open(&dir).unwrap().stream("s");
    let group = stream.create_group("g", Start::End).unwrap();
    let read = |from, options| group.consumer("c").read_async_with(from, &options);
    let tries = |deliveries: thalweg::Result<Deliveries>| {
        let deliveries = deliveries.unwrap().map(Result::unwrap);
        Vec::from_iter(deliveries.map(|it| (it.id, it.earlier_deliveries)))
    };
    let (new, all) = (GroupReadFrom::New, GroupReadOptions::new);
    let history = || read(GroupReadFrom::PendingAfter(Id::MIN), all());

    let reading = read(new, all().no_ack());
    let unacked = stream.append([("k", "v")]).unwrap();
    assert_eq!(tries(block_on(reading)), [(unacked, 0)]);
    assert_eq!(tries(block_on(history())), []);

    let reading = read(new, all());
    let id = stream.append([("k", "v")]).unwrap();
    assert_eq!(tries(reading.cancel()), [(id, 0)]);

    let claiming = read(new, all().claim(Duration::from_secs(3600)));
    group.release([id], Release::Fail).unwrap();
    assert_eq!(tries(block_on(claiming)), [(id, 1)]);
    assert_eq!(tries(block_on(history())), [(id, 2)]);
}
