//! A purge that succeeds has erased every secret for good, whatever went wrong before it. One that
//! fails or crashes has lost nothing.

use std::path::Path;

use rand::Rng;
use thalweg::{Settings, Store};

use crate::disk::{Faults, Phase, STORE};
use crate::run::crash;
use crate::secrets::{self, SECRETS, assert_all_are_found, assert_rest_is_kept, bury, find, plant};
use crate::world::World;
use crate::{Chance, variable};

/// It is written by a checkpoint that may not finish.
const LEFTOVER: &str = "secret-in-leftover";

fn open(world: &mut World) -> Store {
    world.disk.machine().restart(Faults::default());
    let fsync = world.settings().fsync;
    let options = world.options().configure(|it| *it = Settings::default()).fsync(fsync);
    options.open(STORE).unwrap()
}

fn restart(world: &mut World, store: Store) -> Store {
    world.disk.machine().is_dead = true;
    drop(store);
    crash(world);
    open(world)
}

/// Runs `work` with some fault. It is aimed at the `most_calls` that come next.
fn suffer(world: &mut World, most_calls: u32, work: impl FnOnce() -> bool) -> bool {
    let calls_left = Some(world.random.random_range(0..most_calls));
    world.disk.machine().faults = match world.random.random_range(0..5) {
        0 => Faults { error_rate: 1.0 / f64::from(most_calls), ..Faults::default() },
        1 => Faults { syncs_left: calls_left.map(|it| u64::from(it) / 4), ..Faults::default() },
        _ => Faults { calls_left, ..Faults::default() },
    };
    let has_succeeded = world.disk.during(Phase::Checkpoint, work);
    world.disk.machine().faults = Faults::default();
    has_succeeded && !world.disk.machine().is_dead
}

/// Goes on with the same store half of the time, if that still runs.
fn recover(world: &mut World, store: Store) -> Store {
    let is_dead = world.disk.machine().is_dead;
    let goes_on = !is_dead && store.sync().is_ok() && world.random.one_in(2);
    if goes_on { store } else { restart(world, store) }
}

/// Returns how many purges were cut short.
fn purge_through_faults(seed: u64) -> u64 {
    let (mut world, root) = (World::new(seed), Path::new(STORE));
    let mut store = open(&mut world);
    plant(&store);
    assert_all_are_found(&world.disk, root);
    let extended = [("orders", 1001..1040), ("small", 1001..1002)];
    for (key, numbers) in extended.clone() {
        numbers.for_each(|number| secrets::append(&store.stream(key), number, LEFTOVER));
    }
    store.sync().unwrap();
    suffer(&mut world, 60, || store.checkpoint().is_ok());
    store = recover(&mut world, store);
    extended.into_iter().for_each(|(key, numbers)| secrets::delete(&store.stream(key), numbers));
    bury(&store);

    let mut failures = 0;
    // The faults thin out, so that in the end one purge gets through.
    while !suffer(&mut world, 300 << (failures / 2), || store.purge().is_ok()) {
        failures += 1;
        assert!(failures < 30, "seed {seed}: no purge succeeds");
        store = recover(&mut world, store);
        assert_rest_is_kept(&store);
    }
    let secrets = [&SECRETS[..], &[LEFTOVER]].concat();
    assert_eq!(find(&world.disk, root, &secrets), [], "seed {seed}");
    world.disk.machine().is_dead = true;
    drop(store);
    world.disk.machine().cut_power();
    world.disk.machine().restart(Faults::default());
    assert_eq!(find(&world.disk, root, &secrets), [], "seed {seed}, after a power cut");
    assert_rest_is_kept(&open(&mut world));
    failures
}

#[test]
fn a_purge_erases_for_good_or_loses_nothing() {
    let seeds = variable("THALWEG_SIM_PURGES").unwrap_or(30);
    assert!((0..seeds).map(purge_through_faults).sum::<u64>() > seeds);
}
