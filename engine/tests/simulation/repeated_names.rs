//! Appends that share a commit leave out their field names, so the log's size does not tell theirs.

use std::sync::Arc;

use rand::SeedableRng;
use thalweg::collections::{Run, Written};
use thalweg::{Error, Id, Options, Result, Store, Trim};

use crate::Random;
use crate::disk::{Disk, Faults, STORE};

const LOG_MAX_BYTES: u64 = 64 << 10;
const NAME: [u8; 500] = [b'n'; 500];
const BATCH: u64 = 20;
/// How many entries with that name may be in memory: twice the log's limit, and one more commit.
const MOST_ENTRIES: u64 = 2 * LOG_MAX_BYTES / NAME.len() as u64 + BATCH;

fn new_disk(seed: u64) -> Disk {
    Disk::new(Random::seed_from_u64(seed), 64)
}

fn options(disk: &Disk) -> Options {
    let options = Options::new().log_file_bytes(16 << 10).log_max_bytes(LOG_MAX_BYTES);
    options.file_system(Arc::new(disk.clone())).without_threads()
}

fn append_batch(store: &Store) -> Result<()> {
    let (mut batch, stream) = (store.batch(), store.stream("s"));
    (0..BATCH).for_each(|_| _ = batch.append(&stream, [(NAME, "v")]));
    batch.commit().map(drop)
}

fn append_in_transaction(store: &Store) -> Result<()> {
    store.transaction(|tx| {
        (0..BATCH).try_for_each(|_| tx.stream("s").append([(NAME, "v")]).map(drop))
    })
}

#[test]
fn entries_in_memory_keep_to_their_limit_while_checkpoints_fail() {
    for append in [append_batch, append_in_transaction] {
        let disk = new_disk(0);
        let store = options(&disk).open(STORE).unwrap();
        let stream = store.stream("s");
        disk.machine().faults.fails_checkpoints = true;
        (0..40).for_each(|_| _ = append(&store));
        assert!(matches!(append(&store), Err(Error::Io { .. })));
        let len = stream.len().unwrap();
        assert!((MOST_ENTRIES * 3 / 4..=MOST_ENTRIES).contains(&len), "{len} entries");
        assert!(store.stats().replay_bytes < LOG_MAX_BYTES / 4, "it is the log that is full");

        assert_eq!(store.transaction(|tx| tx.stream("s").trim(Trim::max_len(5))).unwrap(), len - 5);
        disk.machine().faults.fails_checkpoints = false;
        append(&store).unwrap();
        assert_eq!(stream.len().unwrap(), 5 + BATCH);
    }
}

#[test]
fn a_follower_stores_its_entries_in_time_and_goes_on_if_it_cannot() {
    let (leader, disk) = (options(&new_disk(0)).open(STORE).unwrap(), new_disk(1));
    let follower = options(&disk).open(STORE).unwrap();
    leader.take_commits();
    let replicate = |batches| {
        (0..batches).for_each(|_| append_batch(&leader).unwrap());
        leader.take_commits().iter().for_each(|it| follower.apply_commit(it).unwrap());
    };
    replicate(45);
    assert_eq!(follower.stats().checkpoints.count, 3);

    disk.machine().faults.fails_checkpoints = true;
    replicate(30);
    assert!(follower.stats().checkpoint_failing);
    assert_eq!(follower.stream("s").len().unwrap(), 75 * BATCH);
}

#[test]
fn a_transaction_that_just_fits_the_disk_is_not_refused_halfway() {
    let disk = new_disk(0);
    let store = options(&disk).log_file_bytes(64 << 10).log_max_bytes(1 << 20).open(STORE).unwrap();
    let session = store.session();
    // This grows the log while there is room.
    session.begin_with_room(400 << 10).and_then(|()| session.commit().wait()).unwrap();
    disk.machine().free_bytes = Some(300 << 10);
    store.checkpoint().unwrap();

    let appends = (1..400).rfind(|count| session.begin_with_room(count * 1100).is_ok()).unwrap();
    assert!(appends > 150, "only {appends}");
    (0..appends).for_each(|_| _ = session.stream("s").append([("v", [7; 1000])]).unwrap());
    session.commit().wait().unwrap();
    store.checkpoint().unwrap();
}

#[test]
fn what_a_transaction_has_written_includes_the_names_that_it_copies() {
    let store = options(&new_disk(0)).open(STORE).unwrap();
    append_batch(&store).unwrap();
    let session = store.session();
    for copy in ["one", "other"] {
        session.begin().unwrap();
        session.database(0).unwrap().key("s").copy_to(0, copy.as_bytes(), false).unwrap();
        assert_eq!(session.written_bytes().unwrap() / NAME.len(), BATCH as usize);
        session.commit().wait().unwrap();
    }
}

/// A stream's key, and an entry's ID, field name and value.
type Row = (&'static str, Id, Vec<u8>, Vec<u8>);

const KEYS: [&str; 3] = ["a", "b", "c"];

/// Makes runs until the store stops. Returns the entries of each, and how many were acknowledged.
fn write_runs(store: &Store) -> (Vec<Vec<Row>>, usize) {
    let (session, mut run, mut runs) = (store.session(), Run::default(), Vec::new());
    for number in 0..12 {
        let writes = Vec::from_iter((8 * number..8 * number + 8).map(|n: usize| {
            (KEYS[n / 2 % 3], NAME[..[1, 1, 1, 9, 9][n % 5]].to_vec(), n.to_string().into_bytes())
        }));
        session.database(0).unwrap().begin_run(&mut run);
        for (key, name, value) in &writes {
            let field = [&name[..], value].concat();
            run.append(key.as_bytes(), &field, &[0..name.len(), name.len()..field.len()]);
        }
        session.write_run(&mut run);
        let rows = run.take_outcomes().zip(writes).map(|(outcome, (key, name, value))| {
            let Written::Append(appended) = outcome else { panic!("{outcome:?}") };
            (key, appended.unwrap().id, name, value)
        });
        runs.push(Vec::from_iter(rows));
        if session.commit().wait().is_err() {
            return (runs, number);
        }
        if number == 5 && store.checkpoint().is_err() {
            return (runs, number + 1);
        }
    }
    (runs, 12)
}

#[test]
fn a_power_cut_at_any_call_keeps_whole_runs_and_all_that_were_acknowledged() {
    for calls in 0.. {
        let disk = new_disk(calls.into());
        let store = options(&disk).open(STORE).unwrap();
        disk.machine().restart(Faults { calls_left: Some(calls), ..Faults::default() });
        let (runs, acknowledged) = write_runs(&store);
        disk.machine().is_dead = true;
        drop(store);
        disk.machine().cut_power();
        disk.machine().restart(Faults::default());

        let (store, mut found) = (options(&disk).open(STORE).unwrap(), Vec::new());
        for key in KEYS {
            for entry in store.stream(key).range(..).unwrap().map(Result::unwrap) {
                let id = entry.id();
                found.extend(entry.fields().map(|it| (key, id, it.0.to_vec(), it.1.to_vec())));
            }
        }
        let is_recovered = |count| {
            let mut rows = runs[..count].concat();
            rows.sort();
            rows == found
        };
        assert!((acknowledged..=runs.len()).any(is_recovered), "after {calls} calls: {found:?}");
        if acknowledged == 12 {
            return assert!(calls > 24 && found.len() == 96, "{calls} calls");
        }
    }
}
