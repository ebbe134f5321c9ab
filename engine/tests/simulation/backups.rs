//! A backup of a store that has been through crashes holds just what the store held, also after
//! a power cut.

use std::panic::catch_unwind;

use crate::disk::{Faults, Phase, STORE, Site};
use crate::process::Process;
use crate::run::{crash, live};
use crate::world::World;

const BACKUP: &str = "/data/backup";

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
