//! A checkpoint takes the state lock in turns of bounded work, whatever the store holds.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{fmt, thread};

use thalweg::unstable::Clock;
use thalweg::{
    AppendOptions, ClaimOptions, GroupPolicy, Id, Options, PendingQuery, References, Session,
    Start, Store, Wait,
};

use crate::hooked_disk::{Call, HookedDisk};
use crate::tiny;

/// Counts the pauses between turns, and runs a hook in each.
#[derive(Default)]
struct Pauses {
    count: AtomicU64,
    hook: Mutex<Option<Box<dyn FnMut() + Send>>>,
}

impl fmt::Debug for Pauses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pauses")
    }
}

impl Clock for Pauses {
    fn now_ms(&self) -> u64 {
        1_000_000
    }

    fn sleep(&self, _: Duration) {
        self.count.fetch_add(1, SeqCst);
        self.hook.lock().unwrap().iter_mut().for_each(|hook| hook());
    }
}

/// A turn handles at most 256 pending entries here, and the log needs no checkpoint to make room.
fn options(pauses: &Arc<Pauses>) -> Options {
    tiny().log_max_bytes(4 << 20).clock(pauses.clone()).without_threads()
}

const ITEMS: u64 = 4096;

fn append_all(session: &Session) -> Vec<Id> {
    (0..ITEMS).map(|_| session.stream("s").append([("n", "1")]).unwrap()).collect()
}

fn make_pending(session: &Session) {
    append_all(session);
    let group = session.stream("s").create_group("g", Start::Beginning).unwrap();
    group.consumer("c").read(ITEMS as usize, Wait::No).unwrap();
}

/// Makes `ITEMS` of one thing, or half as many.
type Fill = fn(&Session);

const SHAPES: [(&str, Fill); 8] = [
    ("streams", |session| {
        (0..ITEMS).for_each(|n| _ = session.stream(n.to_string()).append([("n", "1")]).unwrap())
    }),
    ("groups", |session| {
        let stream = session.stream("s");
        (0..ITEMS).for_each(|n| _ = stream.create_group(n.to_string(), Start::End).unwrap())
    }),
    ("consumers", |session| {
        let group = session.stream("s").create_group("g", Start::End).unwrap();
        (0..ITEMS).for_each(|n| _ = group.consumer(n.to_string()).create().unwrap())
    }),
    ("pending entries", make_pending),
    ("tombstones", |session| {
        // Each few hundred of these share a bitmap, which is one record.
        let ids = Vec::from_iter((0..16).flat_map(|_| append_all(session)));
        session.stream("s").delete(ids.into_iter().skip(1).step_by(16), References::Keep).unwrap();
    }),
    ("idempotency keys", |session| {
        for n in 0..ITEMS {
            let once = AppendOptions::new().idempotent((n / 64).to_string(), n.to_string());
            session.stream("s").append_with(&once, [("n", "1")]).unwrap();
        }
    }),
    ("group policies", |session| {
        for n in 0..ITEMS {
            let group = session.stream("s").create_group(n.to_string(), Start::End).unwrap();
            group.update_policy(&GroupPolicy::new().max_pending(5)).unwrap();
        }
    }),
    ("producers", |session| {
        for n in 0..ITEMS {
            let once = AppendOptions::new().idempotent(n.to_string(), "key");
            session.stream("s").append_with(&once, [("n", "1")]).unwrap();
        }
    }),
];

#[test]
fn a_compaction_lets_clients_in_after_every_few_hundred_items() {
    for (shape, fill) in SHAPES {
        let (folder, pauses) = (tempfile::tempdir().unwrap(), Arc::<Pauses>::default());
        let fails = Arc::new(AtomicBool::new(false));
        let failing = fails.clone();
        let disk = HookedDisk::new(move |call, path| {
            match call == Call::Create && path.ends_with("MANIFEST.new") && failing.load(SeqCst) {
                true => Err(ErrorKind::Other.into()),
                false => Ok(()),
            }
        });
        let store = options(&pauses).file_system(Arc::new(disk)).open(&folder).unwrap();
        fill(&store.session());
        store.checkpoint().unwrap();

        // The checkpoint after one that has failed compacts both journals.
        store.stream("other").append([("n", "1")]).unwrap();
        fails.store(true, SeqCst);
        store.checkpoint().unwrap_err();
        fails.store(false, SeqCst);
        pauses.count.store(0, SeqCst);
        let client = store.stream("other");
        *pauses.hook.lock().unwrap() = Some(Box::new(move || assert_eq!(client.len().unwrap(), 1)));
        store.checkpoint().unwrap();
        pauses.hook.lock().unwrap().take();
        let count = pauses.count.load(SeqCst);
        assert!(count >= ITEMS / 256 - 1, "{shape}: {count} pauses");
    }
}

#[test]
fn a_cut_lets_clients_in_after_every_few_hundred_changes() {
    // Tombstones and idempotency keys are put aside for the journal as they are made.
    for (shape, fill) in &SHAPES[..4] {
        let (folder, pauses) = (tempfile::tempdir().unwrap(), Arc::<Pauses>::default());
        let store = options(&pauses).open(&folder).unwrap();
        fill(&store.session());
        store.checkpoint().unwrap();
        let count = pauses.count.load(SeqCst);
        assert!(count >= ITEMS / 256 - 1, "{shape}: {count} pauses");
    }
}

fn pending(store: &Store) -> Vec<(Id, u64)> {
    let rows = store.stream("s").group("g").pending(&PendingQuery::new(usize::MAX)).unwrap();
    rows.iter().map(|row| (row.id, row.deliveries)).collect()
}

fn pel_journal_bytes(folder: &Path) -> u64 {
    let files = folder.join("journals").read_dir().unwrap().map(|it| it.unwrap().path());
    let journals = files.filter(|path| path.extension().is_some_and(|it| it == "pel"));
    journals.map(|path| path.metadata().unwrap().len()).sum()
}

#[test]
fn a_compaction_spans_checkpoints_and_keeps_the_changes_made_meanwhile() {
    let (folder, pauses) = (tempfile::tempdir().unwrap(), Arc::<Pauses>::default());
    let store = options(&pauses).open(&folder).unwrap();
    make_pending(&store.session());
    let ids = Vec::from_iter(pending(&store).into_iter().map(|(id, _)| id));
    let consumer = store.stream("s").group("g").consumer("c");
    let (mut unfinished, mut largest) = (0, 0);
    for round in 0.. {
        let some = ids.iter().copied().skip(round % 97).step_by(97);
        consumer.claim(some, &ClaimOptions::new(Duration::ZERO)).unwrap();
        store.checkpoint().unwrap();
        unfinished += u64::from(folder.path().join("journals/pel.new").exists());
        let bytes = pel_journal_bytes(folder.path());
        if bytes < largest {
            break;
        }
        largest = bytes;
        assert!(round < 2000, "the journal is never compacted");
    }
    assert!(unfinished >= 2);
    let before = pending(&store);
    store.close().unwrap();
    assert_eq!(pending(&options(&pauses).open(&folder).unwrap()), before);
}

#[test]
fn a_cut_that_began_during_a_transaction_holds_all_of_it() {
    let (folder, pauses) = (tempfile::tempdir().unwrap(), Arc::<Pauses>::default());
    let store = options(&pauses).open(&folder).unwrap();
    let session = store.session();
    session.begin().unwrap();
    make_pending(&session);

    let (paused, pause) = mpsc::channel();
    *pauses.hook.lock().unwrap() = Some(Box::new(move || _ = paused.send(())));
    thread::scope(|scope| {
        scope.spawn(|| store.checkpoint().unwrap());
        pause.recv().unwrap();
        let first = session.stream("s").range(..).unwrap().next().unwrap().unwrap().id();
        session.stream("s").group("g").ack([first]).unwrap();
        session.commit().wait().unwrap();
    });
    store.close().unwrap();
    assert_eq!(pending(&options(&pauses).open(&folder).unwrap()).len() as u64, ITEMS - 1);
}
