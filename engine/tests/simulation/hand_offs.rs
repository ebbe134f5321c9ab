//! loom runs the real store through the interleavings of a few threads: its commit
//! log, its writer thread, its waiting readers and runs. A lost wake-up shows as a deadlock.
//!
//! `RUSTFLAGS="--cfg loom" cargo test -p thalweg --test simulation hand_offs`

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use loom::future::block_on;
use loom::thread::JoinHandle;
use rand::SeedableRng;
use thalweg::collections::{Run, Written};
use thalweg::{
    Attempt, Commit, Entries, Error, Fsync, GroupReadFrom, GroupReadOptions, Id, Options, ReadFrom,
    Result, Start, Store, Stream, Wait, Waiting,
};

use crate::disk::{Disk, STORE};
use crate::world::Clock;
use crate::{Random, variable};

#[path = "../../../server/src/net/standby.rs"]
mod standby;

const FROM_START: ReadFrom = ReadFrom::After(Id::MIN);

#[derive(Clone)]
struct Scene {
    store: Store,
    stream: Stream,
    disk: Disk,
}

impl Scene {
    fn new(options: &Options) -> Self {
        let disk = Disk::new(Random::seed_from_u64(0), 512);
        let options =
            options.clone().file_system(Arc::new(disk.clone())).clock(Clock::new(0, &disk));
        let store = options.log_file_bytes(2048).log_max_bytes(8192).open(STORE).unwrap();
        let stream = store.stream("s");
        stream.create_group("g", Start::Beginning).unwrap();
        store.sync().unwrap();
        Self { store, stream, disk }
    }

    fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let scene = self.clone();
        spawn(move || work(&scene))
    }

    fn assert_synced(&self, text: impl AsRef<[u8]>) {
        assert!(self.disk.machine().has_synced(text.as_ref()), "a reply came before its sync");
    }

    fn append_later(&self, text: &str) -> Result<Commit> {
        let session = self.store.session();
        session.stream("s").append([("text", text)])?;
        Ok(session.commit())
    }

    /// Leads the commit, or follows whoever does.
    fn append(&self, text: &str) -> Result<()> {
        self.stream.append([("text", text)]).map(|_| self.assert_synced(text))
    }

    /// Leaves the commit to the writer thread.
    fn append_and_await(&self, text: &str) -> Result<()> {
        block_on(self.append_later(text)?).map(|()| self.assert_synced(text))
    }

    /// Appends as one run, and returns how many of the texts it got to.
    fn run_and_await(&self, texts: &[&str]) -> usize {
        let (session, mut run) = (self.store.session(), Run::default());
        session.database(0).unwrap().begin_run(&mut run);
        for text in texts {
            let field = format!("text{text}");
            run.append(b"s", field.as_bytes(), &[0..4, 4..field.len()]);
        }
        session.write_run(&mut run);
        block_on(session.commit()).unwrap();
        let outcomes = run.take_outcomes().zip(texts);
        let checked = outcomes.inspect(|(outcome, text)| {
            assert!(matches!(outcome, Written::Append(Ok(_))), "{outcome:?}");
            self.assert_synced(text);
        });
        checked.count()
    }

    fn read(&self) -> Result<()> {
        let entries = self.stream.read(FROM_START, 1, Wait::Forever)?;
        self.assert_synced(entries[0].get("text").unwrap());
        Ok(())
    }

    fn start_waiting(&self) -> Waiting<Vec<(usize, Entries)>> {
        waiting(self.store.database(0).unwrap().read_or_wait(&[("s", FROM_START)], 1))
    }

    fn fail_next_sync(&self) {
        self.disk.machine().faults.syncs_left = Some(0);
    }
}

fn waiting<T>(attempt: Result<Attempt<T>>) -> Waiting<T> {
    match attempt.unwrap() {
        Attempt::Waiting(waiting) => waiting,
        Attempt::Ready(_) => panic!("there is nothing to read yet"),
    }
}

/// loom's own stacks are too small for the engine.
fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    loom::thread::Builder::new().stack_size(1 << 17).spawn(work).unwrap()
}

fn check(options: Options, play: fn(&Scene)) {
    let mut model = loom::model::Builder::new();
    model.max_branches = 20_000;
    model.preemption_bound = Some(variable("LOOM_MAX_PREEMPTIONS").unwrap_or(2) as usize);
    let runs = Arc::new(AtomicU64::new(0));
    let counted = runs.clone();
    model.check(move || {
        counted.fetch_add(1, Relaxed);
        let options = options.clone();
        let run = spawn(move || {
            loom::stop_exploring();
            let scene = Scene::new(&options);
            loom::explore();
            play(&scene);
            loom::stop_exploring();
        });
        run.join().unwrap();
    });
    println!("{runs:?} interleavings");
    assert!(runs.load(Relaxed) > 1, "nothing ran side by side");
}

fn with_writer() -> Options {
    Options::new()
}

fn without_writer() -> Options {
    Options::new().without_threads()
}

fn assert_done_or_closed(outcome: Result<()>) {
    assert!(matches!(outcome, Ok(()) | Err(Error::Closed)), "{outcome:?}");
}

fn assert_failed<T>(outcome: Result<T>) {
    assert!(matches!(outcome, Err(Error::Failed(_))), "{:?}", outcome.err());
}

#[test]
fn leaders_and_followers_return_only_after_their_sync() {
    check(without_writer(), |scene| {
        let others = ["second", "third"].map(|text| scene.spawn(move |it| it.append(text)));
        scene.append("first").unwrap();
        others.into_iter().for_each(|it| it.join().unwrap().unwrap());
    });
}

#[test]
fn the_writer_serves_a_task_beside_a_thread_that_leads() {
    check(with_writer(), |scene| {
        let task = scene.spawn(|it| it.append_and_await("awaited"));
        scene.append("blocking").unwrap();
        task.join().unwrap().unwrap();
    });
}

#[test]
fn the_writer_serves_tasks_that_come_while_it_writes() {
    check(with_writer(), |scene| {
        let task = scene.spawn(|it| it.append_and_await("second"));
        scene.append_and_await("first").unwrap();
        task.join().unwrap().unwrap();
    });
}

#[test]
fn a_sync_covers_its_commits_while_others_write_and_sync() {
    fn append_and_sync(scene: &Scene, text: &str) {
        drop(scene.append_later(text).unwrap());
        scene.store.sync().unwrap();
        scene.assert_synced(text);
    }
    for policy in [Fsync::Always, Fsync::EverySecond] {
        check(without_writer().fsync(policy), |scene| {
            let other = scene.spawn(|it| append_and_sync(it, "second"));
            append_and_sync(scene, "first");
            other.join().unwrap();
        });
    }
}

#[test]
fn a_task_is_not_stranded_by_a_change_of_policy() {
    check(with_writer().fsync(Fsync::No), |scene| {
        let task = scene.spawn(|it| block_on(it.append_later("lax").unwrap()));
        scene.store.configure(|it| it.fsync = Fsync::Always).unwrap();
        task.join().unwrap().unwrap();
    });
}

#[test]
fn a_held_watermark_keeps_threads_and_tasks_waiting_until_it_is_raised() {
    fn play(scene: &Scene, wait: fn(Commit) -> Result<()>) {
        scene.store.limit_watermark(0);
        let commit = scene.append_later("held").unwrap();
        let (sequence, is_raised) = (commit.sequence(), Arc::new(AtomicBool::new(false)));
        let seen = is_raised.clone();
        let waiter = scene.spawn(move |it| {
            wait(commit).unwrap();
            assert!(seen.load(Relaxed), "a reply passed the watermark");
            it.assert_synced("held");
        });
        // This lets the waiter run before the limit is raised.
        scene.store.limit_watermark(sequence - 1);
        is_raised.store(true, Relaxed);
        scene.store.limit_watermark(sequence);
        waiter.join().unwrap();
    }
    check(without_writer(), |scene| play(scene, Commit::wait));
    check(with_writer(), |scene| play(scene, block_on));
}

#[test]
fn closing_ends_the_wait_for_a_held_watermark() {
    check(without_writer(), |scene| {
        scene.store.limit_watermark(0);
        let commit = scene.append_later("held").unwrap();
        let thread = scene.spawn(|_| commit.wait());
        scene.store.close().unwrap();
        assert!(matches!(thread.join().unwrap(), Err(Error::Closed)));
    });
}

#[test]
fn closing_completes_every_commit_that_was_made() {
    check(with_writer(), |scene| {
        let commit = scene.append_later("awaited").unwrap();
        let task = scene.spawn(|it| block_on(commit).map(|()| it.assert_synced("awaited")));
        scene.store.close().unwrap();
        task.join().unwrap().unwrap();
    });
    check(without_writer(), |scene| {
        let thread = scene.spawn(|it| it.append("blocking"));
        scene.store.close().unwrap();
        assert_done_or_closed(thread.join().unwrap());
    });
}

#[test]
fn a_failed_sync_fails_every_waiter_although_a_second_would_succeed() {
    check(with_writer(), |scene| {
        scene.fail_next_sync();
        let task = scene.spawn(|it| it.append_and_await("awaited"));
        assert_failed(scene.append("blocking"));
        assert_failed(task.join().unwrap());
    });
    check(without_writer().fsync(Fsync::EverySecond), |scene| {
        scene.stream.append([("text", "written")]).unwrap();
        scene.fail_next_sync();
        let other = scene.spawn(|it| it.store.sync());
        assert_failed(scene.store.sync());
        assert_failed(other.join().unwrap());
    });
}

#[test]
fn closing_during_a_failed_sync_reports_it() {
    check(with_writer(), |scene| {
        let commit = scene.append_later("awaited").unwrap();
        scene.fail_next_sync();
        let task = scene.spawn(|_| block_on(commit));
        assert_failed(scene.store.close());
        assert_failed(task.join().unwrap());
    });
}

#[test]
fn a_blocked_reader_wakes_and_sees_only_what_is_synced() {
    check(without_writer(), |scene| {
        let reader = scene.spawn(Scene::read);
        scene.append("entry").unwrap();
        reader.join().unwrap().unwrap();
    });
}

#[test]
fn an_awaiting_reader_wakes_although_no_one_waits_for_the_append() {
    check(with_writer(), |scene| {
        let waiting = scene.start_waiting();
        let reader = scene.spawn(|it| block_on(waiting).inspect(|_| it.assert_synced("entry")));
        drop(scene.append_later("entry").unwrap());
        assert_eq!(reader.join().unwrap().unwrap()[0].1.len(), 1);
    });
}

#[test]
fn group_readers_get_one_entry_each_once_the_delivery_is_synced() {
    check(without_writer(), |scene| {
        let readers = ["reader one", "reader two"].map(|name| {
            scene.spawn(move |it| {
                let entries = it.stream.group("g").consumer(name).read(1, Wait::Forever).unwrap();
                it.assert_synced(entries[0].get("text").unwrap());
                it.assert_synced(name);
                entries[0].id()
            })
        });
        let session = scene.store.session();
        let mut appended =
            ["first", "second"].map(|text| session.stream("s").append([("text", text)]).unwrap());
        let delivered = readers.map(|it| it.join().unwrap());
        if delivered != appended {
            appended.reverse();
        }
        assert_eq!(delivered, appended);
    });
}

#[test]
fn a_reader_who_cancels_gets_whatever_was_delivered_to_it() {
    check(without_writer(), |scene| {
        let (database, options) = (scene.store.database(0).unwrap(), GroupReadOptions::new());
        let waiting =
            waiting(database.read_group_or_wait("g", "c", &[("s", GroupReadFrom::New)], &options));
        let writer = scene.spawn(|it| it.append("entry"));
        let served = waiting.cancel().map(Result::unwrap).inspect(|_| scene.assert_synced("entry"));
        writer.join().unwrap().unwrap();
        let pending = scene.stream.group("g").pending_summary().unwrap().count;
        assert_eq!(pending, u64::from(served.is_some()));
    });
}

#[test]
fn closing_and_failing_wake_blocked_readers() {
    check(without_writer(), |scene| {
        let reader = scene.spawn(Scene::read);
        scene.store.close().unwrap();
        assert!(matches!(reader.join().unwrap(), Err(Error::Closed)));
    });
    check(without_writer(), |scene| {
        scene.fail_next_sync();
        let served = scene.spawn(Scene::read);
        let idle = scene.spawn(|it| it.store.stream("idle").read(FROM_START, 1, Wait::Forever));
        assert_failed(scene.append("entry"));
        assert_failed(served.join().unwrap());
        assert_failed(idle.join().unwrap());
    });
}

#[test]
fn a_subscriber_hears_of_a_change_only_once_it_is_synced() {
    check(without_writer(), |scene| {
        let mut events = scene.store.subscribe(8);
        let writer = scene.spawn(|it| it.append("entry"));
        assert!(events.receive(Wait::Forever).unwrap().is_some());
        scene.assert_synced("entry");
        writer.join().unwrap().unwrap();
    });
}

#[test]
fn those_who_wait_for_a_transaction_go_on_after_it() {
    check(without_writer(), |scene| {
        let session = scene.store.session();
        session.begin().unwrap();
        session.stream("s").append([("text", "first")]).unwrap();
        let (checkpoint, reader) =
            (scene.spawn(|it| it.store.checkpoint()), scene.spawn(|it| it.stream.len()));
        session.stream("s").append([("text", "second")]).unwrap();
        drop(session.commit());
        assert_eq!(reader.join().unwrap().unwrap(), 2);
        checkpoint.join().unwrap().unwrap();
    });
}

#[test]
fn a_run_shares_the_log_with_a_thread_that_leads() {
    check(with_writer(), |scene| {
        let run = scene.spawn(|it| it.run_and_await(&["first", "second"]));
        scene.append("alone").unwrap();
        assert_eq!(run.join().unwrap(), 2);
    });
}

/// The reader's commit must be in the log's queue before the reader can learn of it.
#[test]
fn a_reader_that_a_run_serves_sees_only_what_is_synced() {
    check(with_writer(), |scene| {
        let reader = scene.spawn(Scene::read);
        assert_eq!(scene.run_and_await(&["first", "second"]), 2);
        reader.join().unwrap().unwrap();
    });
}

#[test]
fn a_run_never_enters_a_transaction() {
    check(with_writer(), |scene| {
        let run = scene.spawn(|it| it.run_and_await(&["first", "second"]));
        let session = scene.store.session();
        session.begin().unwrap();
        let lengths = [(); 2].map(|()| session.stream("s").len().unwrap());
        drop(session.commit());
        assert!(lengths == [0, 0] || lengths == [2, 2], "{lengths:?}");
        let appended = run.join().unwrap();
        assert_eq!(scene.stream.len().unwrap(), appended as u64);
    });
}

/// Two network threads try to sync until one has lost its loop. A sync may end at any moment, or
/// only after the takeover. Either way, each loop must end up with exactly one thread.
#[test]
fn the_spare_takes_over_exactly_the_loop_that_is_given_up() {
    use loom::sync::atomic::AtomicBool;

    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(variable("LOOM_MAX_PREEMPTIONS").unwrap_or(2) as usize);
    model.check(|| {
        let shared = Arc::new((standby::Standby::default(), AtomicBool::new(false)));
        let [quick, stuck] = [0, 1].map(|index| {
            let shared = shared.clone();
            spawn(move || {
                let (standby, is_taken) = &*shared;
                if index == 0 {
                    return standby.step_away(index, || ());
                }
                let hang = || {
                    while !is_taken.load(Relaxed) {
                        loom::thread::yield_now();
                    }
                };
                while !is_taken.load(Relaxed) {
                    if !standby.step_away(index, hang) {
                        return false;
                    }
                    loom::thread::yield_now();
                }
                true
            })
        });
        let taken = shared.0.stand_by(|| ());
        shared.1.store(true, Relaxed);
        let are_kept = [quick, stuck].map(|it| it.join().unwrap());
        assert_eq!(are_kept, [taken != 0, taken != 1]);
    });
}
