//! Deterministic simulation: the real engine on a simulated disk and clock, beside a plain model.
//!
//! A run opens a store, does random work, crashes it at some I/O call, and starts again.
//! Every answer must be the model's, and after each recovery so must the whole state,
//! as of a commit no earlier than the last that was promised. A seed decides everything.
//!
//! To add an operation, give it a variant in `op`, a row in `generate`, and an arm in
//! `execute` and in `model`. New state goes into both descriptions of a stream.
//! Operations on values have those three parts in `values`.
#![allow(clippy::unwrap_used, reason = "a panic is how a run fails")]

mod backups;
mod batches;
mod clock_steps;
mod compactions;
mod disk;
mod execute;
mod generate;
#[cfg(loom)]
mod hand_offs;
mod history;
mod meanwhile;
mod mirror;
mod model;
mod offline;
mod op;
mod policies;
mod prepends;
mod process;
mod purges;
mod readers;
mod regressions;
mod repeated_names;
#[cfg(all(target_os = "linux", target_env = "gnu", not(loom)))]
mod replicas;
mod reply;
mod run;
mod salvage;
mod scrubbing;
mod search;
#[path = "../support/secrets.rs"]
mod secrets;
mod steps;
mod teeth;
mod transactions;
mod upgrade;
mod values;
mod world;

use std::ops::Range;

use rand::Rng;

use crate::run::Run;

type Random = rand::rngs::SmallRng;

trait Chance: Rng {
    fn one_in(&mut self, times: u32) -> bool {
        self.random_ratio(1, times)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random_range(0..choices.len())]
    }

    fn maybe(&mut self, times: u32, range: Range<u64>) -> Option<u64> {
        self.one_in(times).then(|| self.random_range(range))
    }
}

impl Chance for Random {}

fn variable(name: &str) -> Option<u64> {
    std::env::var(name)
        .ok()
        .map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn recovers_what_was_promised_after_every_crash() {
    let mut run = Run::default();
    (0..40).for_each(|seed| run.seed(seed));
    let tally = run.tally;
    println!("{tally:?}");
    let hard_cases = [
        tally.power_cuts,
        tally.crashes_in_recovery,
        tally.crashes_in_checkpoints,
        tally.purges,
        tally.crashes_in_purges,
        tally.steps_in_checkpoints,
        tally.steps_between_turns,
        tally.compactions_left_unfinished,
        tally.segments_compacted,
        tally.crashes_in_compactions,
        tally.readers_served,
        tally.io_errors,
        tally.checkpoints_retried,
        tally.dead_letters,
        tally.retention_trims,
        tally.idle_consumers,
        tally.timeouts,
        tally.redrives,
        tally.panics,
        tally.batches,
        tally.batches_refused,
        tally.clock_steps_ahead,
        tally.clock_steps_back,
        tally.transactions_without_room,
        tally.pops_served,
        tally.refusals_for_memory,
        tally.value_compactions_left_unfinished,
    ];
    assert!(hard_cases.iter().all(|count| *count >= 5), "the runs have become too tame: {tally:?}");
}

#[test]
fn a_seed_gives_the_same_run_each_time() {
    let tally = || {
        let mut run = Run::default();
        (100..103).for_each(|seed| run.seed(seed));
        run.tally
    };
    assert_eq!(tally(), tally());
}

#[test]
#[ignore = "takes minutes; set THALWEG_SIM_CRASHES and THALWEG_SIM_SEED, and use --release"]
fn long_run() {
    let (first, crashes) = (
        variable("THALWEG_SIM_SEED").unwrap_or(0),
        variable("THALWEG_SIM_CRASHES").unwrap_or(100_000),
    );
    let (mut run, mut next) = (Run::default(), first);
    while run.tally.crashes < crashes {
        run.seed(next);
        next += 1;
    }
    println!("seeds {first}..{next}: {:?}", run.tally);
}

#[test]
#[ignore = "prints each step of the run that THALWEG_SIM_SEED names"]
fn replay() {
    Run { is_traced: true, ..Run::default() }.seed(variable("THALWEG_SIM_SEED").unwrap_or(0));
}
