//! Scrubbing finds nothing in a sound store, whatever goes on meanwhile, and misses no rot that
//! would cost anything.

use std::time::Duration;

use rand::seq::IndexedRandom;
use thalweg::Store;
use thalweg::collections::ScrubReport;

use crate::Chance;
use crate::disk::{Faults, STORE};
use crate::process::Process;
use crate::run::{crash, live, live_by};
use crate::world::World;

pub fn scrub(store: &Store) -> thalweg::Result<ScrubReport> {
    store.set_scrubbing(u64::MAX, Duration::from_secs(1));
    store.scrub().map(|()| store.scrub_report())
}

#[test]
fn a_sound_store_gives_no_finding_while_its_files_come_and_go() {
    let mut passes = 0;
    for seed in 0..12 {
        let mut world = World::new(seed);
        for _ in 0..12 {
            world = live_by(world, |mut process| {
                if !process.world.random.one_in(12) {
                    return process.step();
                }
                let (process, outcome) = process.meanwhile(|path| !path.is_empty(), scrub);
                assert_eq!(process.store.scrub_report().found, 0, "seed {seed}: {outcome:?}");
                passes += u32::from(outcome.is_ok());
                process
            });
            crash(&mut world);
        }
    }
    assert!(passes > 50, "{passes}");
}

/// Rots one file under a running store, and scrubs. Returns the ending of its name, and whether
/// the rot was found and whether it stays.
fn rot_one(seed: u64) -> (String, bool, bool) {
    let mut world = World::new(seed);
    world.mix.add_values(&mut world.random);
    for _ in 0..4 {
        world = live(world);
        crash(&mut world);
    }
    world.disk.machine().restart(Faults::default());
    world.disk.machine().free_bytes = None;
    let store = world.options().open(STORE).unwrap();
    let mut process = Process::recover(world, store.clone());
    for step in 0..90 {
        let op = process.next_operation();
        process.run_deferred(0, &op, true);
        if step == 60 {
            store.checkpoint().unwrap();
        }
    }
    store.sync().unwrap();
    process.world.history.acknowledge(process.sequence(), true);

    let disk = process.world.disk.clone();
    let folders = ["log", "journals", "segments"];
    let paths = folders.map(|it| disk.machine().paths_in(&format!("{STORE}/{it}"))).concat();
    let ending = ["MANIFEST", "log", "catalog", "pel", "values", "tail", "seg"][seed as usize % 7];
    let paths = [paths, vec![format!("{STORE}/MANIFEST")]].concat();
    let paths = Vec::from_iter(paths.into_iter().filter(|it| it.ends_with(ending)));
    let path = paths.choose(&mut process.world.random);
    path.inspect(|path| disk.machine().rot(path));
    let report = scrub(&store).unwrap();
    assert!(report.damage.iter().all(|it| it.path.to_str() == path.map(String::as_str)));

    // The cache goes with the power, so from here on the store has only what is on the disk.
    disk.machine().is_dead = true;
    let mut world = Process::end(process);
    drop(store);
    disk.machine().cut_power();
    disk.machine().restart(Faults::default());
    let store = world.options().open(STORE).unwrap();
    if report.damage.is_empty() {
        Process::recover(world, store);
    } else {
        let again = scrub(&store).unwrap();
        assert_eq!((again.damage.len(), again.found), (1, 1), "seed {seed}");
    }
    (ending.to_owned(), report.found > 0, !report.damage.is_empty())
}

#[test]
fn rot_is_mended_from_memory_or_reported() {
    let mut outcomes = Vec::from_iter((0..70).map(rot_one));
    // Few seeds have a segment, and most of a tail file is dead, so these may take more.
    for (first_seed, ending, stays) in [(75, "tail", true), (76, "seg", false), (76, "seg", true)] {
        for seed in (first_seed..700).step_by(7) {
            if !outcomes.contains(&(ending.into(), true, stays)) {
                outcomes.push(rot_one(seed));
            }
        }
    }
    for ending in ["MANIFEST", "log", "catalog", "pel", "values", "tail", "seg"] {
        let found = Vec::from_iter(outcomes.iter().filter(|it| it.0 == ending && it.1));
        assert!(!found.is_empty(), "no rot was found in a {ending}");
        let (some_stay, all_stay) = (found.iter().any(|it| it.2), found.iter().all(|it| it.2));
        let expected = (matches!(ending, "tail" | "seg"), ending == "tail");
        assert_eq!((some_stay, all_stay), expected, "{found:?}");
    }
}
