use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};
use std::{fs, thread};

use tempfile::TempDir;
use thalweg::{
    AppendOptions, Batch, Deletion, Error, Fsync, Group, Id, NewId, Options, PolicyRule,
    References, Start, Store, Stream, StreamPolicy, Trim, Wait, fields,
};

use crate::awaiting::block_on;
use crate::hooked_disk::{Call, HookedDisk};
use crate::{ids, tiny};

/// A store in which three jobs are pending.
struct Scene {
    store: Store,
    jobs: Stream,
    done: Stream,
    workers: Group,
    pending: [Id; 3],
    dir: TempDir,
}

impl Scene {
    fn new(options: Options) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let store = options.open(&dir).unwrap();
        let (jobs, done) = (store.stream("jobs"), store.stream("done"));
        let pending = [1, 2, 3].map(|n| jobs.append(fields! { "n" => n }).unwrap());
        let workers = jobs.create_group("workers", Start::Beginning).unwrap();
        workers.consumer("c").read(3, Wait::No).unwrap();
        Self { store, jobs, done, workers, pending, dir }
    }

    /// A batch that finishes the first job, and creates `done`.
    fn batch(&self) -> Batch {
        let mut batch = self.store.batch();
        batch.ack(&self.workers, [self.pending[0]]);
        batch.append(&self.done, [("k", "v")]);
        batch
    }

    /// Adds steps to that batch, and checks that its commit then fails without a trace.
    #[track_caller]
    fn refusal<T>(&self, add: impl FnOnce(&mut Batch) -> T) -> Error {
        let (mut batch, commits) = (self.batch(), self.store.stats().commits);
        add(&mut batch);
        let error = batch.commit().unwrap_err();
        assert_eq!(self.store.stats().commits, commits);
        self.assert_untouched();
        error
    }

    #[track_caller]
    fn assert_untouched(&self) {
        assert_eq!(self.workers.pending_summary().unwrap().count, 3);
        assert!(!self.done.exists().unwrap());
    }
}

fn exactly(ms: u64) -> AppendOptions {
    AppendOptions::new().id(NewId::Exact(Id::new(ms, 0)))
}

#[test]
fn a_batch_is_one_commit_whose_steps_see_those_before_them() {
    let Scene { store, jobs, done, workers, pending, dir } = Scene::new(tiny());
    let once = AppendOptions::new().idempotent("worker", "job-1");
    let (mut batch, commits) = (store.batch(), store.stats().commits);
    let exact = batch.append_with(&done, &exactly(5), [("k", "v")]);
    let first = batch.append_with(&done, &once.clone().existing_only(), [("k", "v")]);
    let repeat = batch.append_with(&done, &once, [("k", "v")]);
    let plain = batch.append(&done, [("k", "v")]);
    let deleted = batch.delete(&done, [Id::new(5, 0), Id::new(6, 0)], References::Keep);
    let acked = batch.ack(&workers, [pending[0], pending[1]]);
    let both = batch.ack_and_delete(&workers, [pending[1], pending[2]], References::Acked);
    let trimmed = batch.trim(&jobs, Trim::max_len(1));
    assert_eq!((batch.len(), done.exists().unwrap()), (8, false));

    let results = batch.commit().unwrap();
    assert_eq!(store.stats().commits, commits + 1);
    assert!(results[repeat].duplicate && !results[first].duplicate);
    let (first, plain) = (results[first].id, results[plain]);
    assert_eq!(Vec::from_iter(results.appended_ids()), [results[exact].id, first, first, plain]);
    assert_eq!(results[deleted], [Deletion::Deleted, Deletion::NotFound]);
    assert_eq!(results[both], [Deletion::NotFound, Deletion::Deleted]);
    assert_eq!((results[acked], results[trimmed]), (2, 1));

    store.close().unwrap();
    let store = tiny().open(&dir).unwrap();
    assert_eq!(ids(store.stream("done").range(..).unwrap()), [first, plain]);
    assert_eq!(ids(store.stream("jobs").range(..).unwrap()), [pending[1]]);
}

#[test]
fn a_dropped_or_empty_batch_commits_nothing() {
    let scene = Scene::new(tiny());
    let commits = scene.store.stats().commits;
    drop(scene.batch());
    scene.store.batch().commit().unwrap();
    assert_eq!(scene.store.stats().commits, commits);
    scene.assert_untouched();
}

#[test]
fn a_refused_step_changes_nothing_and_the_store_goes_on() {
    let scene = Scene::new(tiny().max_entry_bytes(100));
    let Scene { store, jobs, done, pending, .. } = &scene;
    let (missing, entry) = (store.stream("missing"), [("k", "v")]);

    let error = scene.refusal(|it| it.ack(&jobs.group("nobody"), *pending));
    assert!(matches!(error, Error::NoSuchGroup { .. }), "{error:?}");
    let error = scene.refusal(|it| it.ack_and_delete(&done.group("g"), *pending, References::Keep));
    assert!(matches!(error, Error::NoSuchGroup { .. }), "{error:?}");
    let existing = AppendOptions::new().existing_only();
    let error = scene.refusal(|it| it.append_with(&missing, &existing, entry));
    assert!(matches!(error, Error::NoSuchStream(_)), "{error:?}");
    let error = scene.refusal(|it| it.append(jobs, [("k", "v".repeat(100))]));
    assert!(matches!(error, Error::EntryTooLarge { .. }), "{error:?}");
    let error = scene.refusal(|it| it.append(jobs, Vec::<(&str, &str)>::new()));
    assert!(matches!(error, Error::InvalidArgument(_)), "{error:?}");
    // In `done`, only the batch's own earlier append makes the ID too small.
    for stream in [jobs, done] {
        let error = scene.refusal(|it| it.append_with(stream, &exactly(5), entry));
        assert!(matches!(error, Error::IdTooSmall), "{error:?}");
    }
    let error = scene.refusal(|it| {
        it.append_with(done, &AppendOptions::new().id(NewId::Exact(Id::MAX)), entry);
        it.append(done, entry)
    });
    assert!(matches!(error, Error::IdsExhausted), "{error:?}");

    scene.batch().commit().unwrap();
    assert_eq!(done.len().unwrap(), 1);
}

#[test]
fn earlier_appends_count_towards_a_quota() {
    let rule = PolicyRule::new("*").streams(StreamPolicy::new().quota(1000));
    let scene = Scene::new(tiny().configure(|it| it.policies.push(rule)));
    let fill = |batch: &mut Batch, stream, entries| {
        (0..entries).for_each(|_| _ = batch.append(stream, [("k", [b'v'; 400])]));
    };
    // The quota of `done` comes from the rule, once the batch has created it.
    for stream in [&scene.jobs, &scene.done] {
        let error = scene.refusal(|it| fill(it, stream, 4));
        assert!(matches!(error, Error::QuotaReached { quota: 1000, .. }), "{error:?}");
    }
    // As with lone appends, the last entry may pass the quota.
    let mut batch = scene.batch();
    fill(&mut batch, &scene.done, 3);
    batch.commit().unwrap();
    assert!(matches!(scene.done.append([("k", "v")]), Err(Error::QuotaReached { .. })));
}

#[test]
fn a_trim_that_goes_by_references_must_be_first_on_its_stream() {
    let scene = Scene::new(tiny());
    let trim = Trim::max_len(0).references(References::Acked);
    let error = scene.refusal(|it| it.trim(&scene.jobs, trim));
    assert!(matches!(error, Error::InvalidArgument(_)), "{error:?}");

    scene.workers.ack([scene.pending[0]]).unwrap();
    let mut batch = scene.store.batch();
    let trimmed = batch.trim(&scene.jobs, trim);
    batch.ack(&scene.workers, scene.pending);
    assert_eq!(batch.commit().unwrap()[trimmed], 1);
}

#[test]
fn a_batch_fetches_cold_blocks_first_and_is_refused_for_a_damaged_one() {
    let scene = Scene::new(tiny().cache_bytes(0).without_threads());
    let [sound, damaged] = ["sound", "damaged"].map(|key| scene.store.stream(key));
    let [in_sound, in_damaged] = [&sound, &damaged].map(|stream| {
        let noise = |n: u64| fields! { "n" => n.wrapping_mul(0x9e37_79b9_7f4a_7c15) };
        Vec::from_iter((0..200).map(|n| stream.append(noise(n)).unwrap()))
    });
    scene.store.checkpoint().unwrap();
    let path = scene.dir.path().join("segments").join(&damaged.segments().unwrap()[0].file);
    let mut bytes = fs::read(&path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(&path, bytes).unwrap();

    let error = scene.refusal(|it| it.delete(&damaged, in_damaged, References::Keep));
    assert!(matches!(error, Error::Damaged(_)), "{error:?}");

    let session = scene.store.session();
    let commit = || {
        let mut batch = session.batch();
        batch.append(&scene.done, [("k", "v")]);
        batch.delete(&sound, [in_sound[150], in_sound[51]], References::Keep);
        batch.trim(&sound, Trim::min_id(in_sound[101]));
        batch.commit()
    };
    session.set_nonblocking(true);
    assert!(matches!(commit(), Err(Error::WouldBlock)));
    scene.assert_untouched();
    session.set_nonblocking(false);
    commit().unwrap();
    assert_eq!(sound.len().unwrap(), 98);
}

#[test]
fn a_batch_takes_any_handle_of_its_own_store() {
    let (scene, other) = (Scene::new(tiny()), Scene::new(tiny()));
    let error = scene.refusal(|it| it.ack(&other.workers, other.pending));
    assert!(matches!(error, Error::InvalidArgument(_)), "{error:?}");
    other.assert_untouched();

    let session = scene.store.session();
    let mut batch = scene.batch();
    batch.append(&session.stream("done"), [("k", "v")]);
    batch.commit().unwrap();
    assert_eq!(scene.done.len().unwrap(), 2);
}

#[test]
fn a_batch_joins_its_sessions_transaction_and_never_waits_for_a_handles() {
    let scene = Scene::new(tiny());
    let (session, commits) = (scene.store.session(), scene.store.stats().commits);
    session.begin().unwrap();
    let done = session.stream("done");
    done.append([("k", "v")]).unwrap();

    let mut outside = scene.store.batch();
    outside.append(&done, [("k", "v")]);
    assert!(matches!(outside.commit(), Err(Error::InvalidArgument(_))));

    let mut inside = session.batch();
    inside.ack(&scene.workers, scene.pending);
    inside.commit().unwrap();
    session.commit().wait().unwrap();
    assert_eq!(scene.store.stats().commits, commits + 1);
    assert_eq!((done.len().unwrap(), scene.workers.pending_summary().unwrap().count), (1, 0));
}

#[test]
fn a_step_has_no_result_in_another_batch() {
    let scene = Scene::new(tiny());
    let stray = scene.store.batch().ack(&scene.workers, scene.pending);
    assert_eq!(scene.batch().commit().unwrap().get(stray), None);
}

#[test]
fn an_awaited_batch_does_not_block_on_the_sync_and_is_ready_only_after_it() {
    let (gate, is_synced) = (Arc::new(Mutex::new(())), Arc::new(AtomicBool::new(false)));
    let disk = HookedDisk::new({
        let (gate, is_synced) = (gate.clone(), is_synced.clone());
        move |call, _| {
            if call == Call::Sync {
                drop(gate.lock());
                is_synced.store(true, SeqCst);
            }
            Ok(())
        }
    });
    let scene = Scene::new(tiny().fsync(Fsync::Always).file_system(Arc::new(disk)));
    let closed = gate.lock().unwrap();
    is_synced.store(false, SeqCst);
    let mut committing = scene.batch().commit_async();
    assert!(Pin::new(&mut committing).poll(&mut Context::from_waker(Waker::noop())).is_pending());
    drop(closed);
    // On another thread, as a runtime may move it.
    let results = thread::spawn(|| block_on(committing)).join().unwrap().unwrap();
    assert!(is_synced.load(SeqCst));
    assert_eq!(Vec::from_iter(results.appended_ids()), ids(scene.done.range(..).unwrap()));
}
