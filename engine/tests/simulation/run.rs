//! One seed's run: a store is opened, used and crashed, again and again.

use rand::Rng;
use thalweg::{Error, Store};

use crate::Chance;
use crate::disk::{Faults, Phase, STORE, Site};
use crate::process::Process;
use crate::world::{Tally, World, trace};

const CRASHES_PER_SEED: u64 = 25;

#[derive(Default)]
pub struct Run {
    pub tally: Tally,
    /// The place whose syncs do nothing.
    pub dropped: Option<Site>,
    pub is_traced: bool,
    /// Ends each seed early.
    pub most_crashes: Option<u64>,
}

/// Says how to replay a run that panics.
struct Seed(u64);

impl Drop for Seed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "to see each step: THALWEG_SIM_SEED={} cargo test -p thalweg --test simulation -- --ignored replay",
                self.0
            );
        }
    }
}

impl Run {
    pub fn seed(&mut self, seed: u64) {
        let _seed = Seed(seed);
        let mut world = World::new(seed);
        (world.tally, world.is_traced) = (self.tally, self.is_traced);
        world.disk.machine().dropped = self.dropped;
        let end = self.tally.crashes + self.most_crashes.unwrap_or(CRASHES_PER_SEED);
        while world.tally.crashes < end {
            world = live(world);
            crash(&mut world);
        }
        world.disk.machine().restart(Faults::default());
        world.disk.machine().free_bytes = None;
        let store = open(&mut world).unwrap();
        self.tally = Process::recover(world, store).world.tally;
    }
}

fn open(world: &mut World) -> thalweg::Result<Store> {
    let options = world.options();
    trace!(world, "open with {options:?}");
    world.disk.during(Phase::Open, || options.open(STORE))
}

/// Runs one process until it dies, fails or is closed.
pub fn live(world: World) -> World {
    live_by(world, Process::step)
}

/// As [`live`], with other steps.
pub fn live_by(mut world: World, mut step: impl FnMut(Process) -> Process) -> World {
    let faults = world.faults();
    trace!(world, "\n{faults:?}");
    world.disk.machine().restart(faults);
    world.is_short_of_space = world.disk.machine().free_bytes.is_some();
    let opened = open(&mut world);
    let (is_dead, errors) = {
        let machine = world.disk.machine();
        (machine.is_dead, machine.errors)
    };
    world.tally.crashes_in_recovery += u64::from(is_dead);
    let mut process = match opened {
        Ok(store) if !is_dead => Process::recover(world, store),
        Ok(_) => return world,
        Err(error) => {
            let cause = if let Error::Failed(cause) = &error { cause } else { &error };
            assert!(
                matches!(cause, Error::Io { .. }) && (is_dead || errors > 0),
                "the store does not open: {error}"
            );
            return world;
        }
    };
    let most_steps = process.world.random.pick(&[4, 40, 150]);
    for _ in 0..process.world.random.random_range(0..most_steps) {
        if process.is_over() {
            break;
        }
        process = step(process);
    }
    process.world.tally.dead_letters += process.store.stats().dead_letters;
    if !process.is_over() && process.world.random.one_in(4) {
        process.make_durable(Phase::Close, Store::close);
    } else {
        process.world.disk.machine().is_dead = true;
    }
    process.world
}

/// The process is gone. The page cache, with all that was never synced, may outlive it.
pub fn crash(world: &mut World) {
    let mut machine = world.disk.machine();
    world.tally.crashes += u64::from(machine.is_dead);
    world.tally.io_errors += machine.errors;
    if world.random.one_in(2) {
        machine.free_bytes = None;
    }
    if !world.random.one_in(3) {
        trace!(world, "power cut");
        world.tally.power_cuts += 1;
        machine.cut_power();
        world.history.cut_power();
    }
    drop(machine);
    world.clock.pass(world.random.pick(&[0, 1, 50, 3000]));
}
