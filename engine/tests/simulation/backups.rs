//! A backup of a store that has been through crashes holds just what the store held, also after
//! a power cut. So does each of a series that share files, whenever one is cut short or removed.

use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::path::Path;

use rand::seq::IteratorRandom;
use thalweg::unstable::FileSystem;
use thalweg::{BackupOptions, Error};

use crate::Chance;
use crate::disk::{Faults, Phase, STORE, Site};
use crate::history::History;
use crate::model::Model;
use crate::process::Process;
use crate::run::{crash, live, live_by};
use crate::world::World;

const BACKUP: &str = "/data/backup";
const SERIES: &str = "/data/backups";

/// Returns how many values the backup has.
fn back_up(seed: u64, dropped: Option<Site>) -> usize {
    let mut world = World::new(seed);
    world.mix.add_values(&mut world.random);
    for _ in 0..3 {
        world = live(world);
        crash(&mut world);
    }
    world.disk.machine().restart(Faults::default());
    world.disk.machine().free_bytes = None;
    let store = world.options().open(STORE).unwrap();
    let mut process = Process::recover(world, store);
    for _ in 0..40 {
        let op = process.next_operation();
        process.run_deferred(0, &op, true);
    }
    process.world.disk.machine().dropped = dropped;
    let (store, sequence) = (process.store.clone(), process.sequence());
    process.world.disk.during(Phase::Checkpoint, || store.backup(BACKUP)).unwrap();
    process.world.history.acknowledge(sequence, true);
    let values = process.model.values.len();

    process.world.disk.machine().is_dead = true;
    let mut world = Process::end(process);
    drop(store);
    world.disk.machine().cut_power();
    world.disk.machine().restart(Faults::default());
    let backup = world.options().open(BACKUP).unwrap();
    Process::recover(world, backup);
    values
}

#[test]
fn a_backup_has_the_state_of_its_checkpoint() {
    assert!((0..12).map(|seed| back_up(seed, None)).sum::<usize>() > 30);
}

#[test]
fn a_backup_needs_its_syncs() {
    assert!((0..12).any(|seed| catch_unwind(|| back_up(seed, Some(Site::Backup))).is_err()));
}

/// A backup that has been begun.
struct Attempt {
    /// What it may hold, by its last commit.
    states: BTreeMap<u64, Model>,
    /// Whether it has been promised to be there, or to be gone. A call that fails promises neither.
    exists: Option<bool>,
}

#[derive(Default)]
struct Series {
    attempts: BTreeMap<String, Attempt>,
    shared_files: u64,
    cut_short: u64,
    removed: u64,
}

impl Series {
    fn whole(process: &Process) -> Vec<String> {
        let paths = process.world.disk.machine().paths_in(SERIES);
        paths.into_iter().filter(|it| !it.ends_with(".partial")).collect()
    }

    fn step(&mut self, mut process: Process) -> Process {
        let is_free = process.transaction.is_none();
        match process.world.random.pick(&[0, 0, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2]) {
            0 if is_free => self.back_up(process),
            1 if is_free => self.remove_one(process),
            _ => process.step(),
        }
    }

    fn back_up(&mut self, process: Process) -> Process {
        let path = format!("{SERIES}/{:04}", self.attempts.len());
        let (previous, first) = (Self::whole(&process).pop(), process.sequence());
        let options = previous.iter().fold(BackupOptions::new(), BackupOptions::share_with);
        let disk = process.world.disk.clone();
        // Once files go into the backup, its checkpoint is over.
        let is_copying =
            |path: &str| path.contains(".partial/journals/") || path.contains(".partial/segments/");
        let (mut process, outcome) = process.meanwhile(is_copying, |store| {
            disk.during(Phase::Checkpoint, || store.backup_with(&path, &options))
        });
        let is_made = process.succeeded(outcome);
        self.cut_short += u64::from(disk.machine().is_dead);
        if let Some(previous) = previous.filter(|_| is_made && !disk.machine().is_dead) {
            let files = disk.machine().paths_in(&format!("{path}/segments"));
            let is_shared = |it: &&String| {
                let twin = it.replace(&path, &previous);
                disk.without_faults(|| {
                    disk.is_same_file(it.as_ref(), twin.as_ref()).unwrap_or(false)
                })
            };
            self.shared_files += files.iter().filter(is_shared).count() as u64;
        }
        let history = &process.world.history;
        let states = (first..=history.last().max(first)).map(|it| (it, history.at(it))).collect();
        self.attempts.insert(path, Attempt { states, exists: is_made.then_some(true) });
        process
    }

    fn remove_one(&mut self, mut process: Process) -> Process {
        let paths = process.world.disk.machine().paths_in(SERIES);
        let Some(path) = paths.iter().choose(&mut process.world.random) else { return process };
        let outcome = match path.strip_suffix(".partial") {
            Some(draft) => {
                process.store.remove_partial_backup(Path::new(&draft.replace("/.", "/")))
            }
            None => {
                let outcome = process.store.remove_backup(path.as_ref());
                self.attempts.get_mut(path).unwrap().exists = outcome.is_ok().then_some(false);
                self.removed += u64::from(outcome.is_ok());
                outcome
            }
        };
        // A backup whose manifest cannot be read just now is left alone.
        if !(matches!(outcome, Err(Error::InvalidArgument(_))) && process.has_met_trouble()) {
            process.succeeded(outcome);
        }
        process
    }

    /// Opens every backup that is there. Returns how many that is.
    fn check(&self, mut world: World) -> u64 {
        world.disk.machine().cut_power();
        world.disk.machine().restart(Faults::default());
        world.disk.machine().free_bytes = None;
        let (present, mut opened) = (world.disk.machine().paths_in(SERIES), 0);
        for (path, Attempt { states, exists }) in &self.attempts {
            assert!(exists.is_none_or(|it| it == present.contains(path)), "{path}: {exists:?}");
            if present.contains(path) {
                let backup = world.options().open(path).unwrap();
                let model = states[&backup.last_commit()].clone();
                world.clock.pass(model.now.saturating_sub(world.clock.now()));
                world.history = History::new(backup.last_commit(), model);
                world = Process::recover(world, backup).end();
                opened += 1;
            }
        }
        opened
    }
}

#[test]
fn every_backup_of_a_series_is_whole_or_absent_after_any_crash() {
    let mut counts = [0; 4];
    for seed in 0..crate::variable("THALWEG_SIM_BACKUP_SEEDS").unwrap_or(12) {
        println!("seed {seed}");
        let (mut world, mut series) = (World::new(seed), Series::default());
        // Otherwise few segments would last long enough to be shared.
        world.compacts_often = false;
        for life in 0..24 {
            // The first lives only fill the store, so that it has sealed segments to share.
            world = if life < 8 { live(world) } else { live_by(world, |it| series.step(it)) };
            crash(&mut world);
        }
        let found = [series.check(world), series.shared_files, series.cut_short, series.removed];
        counts = std::array::from_fn(|at| counts[at] + found[at]);
    }
    println!("opened, shared files, cut short, removed: {counts:?}");
    assert!(counts.iter().all(|it| *it >= 5), "the runs have become too tame: {counts:?}");
}
