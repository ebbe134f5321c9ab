//! Replica sets: three or five real members, each with a simulated disk and clock, on a simulated
//! network. A seed decides everything.
//!
//! Each leader's store runs beside the model, as a lone store does. `ledger` ties their reigns
//! together: whatever any client or follower has been shown must be where the next one starts.

mod clients;
mod ending;
mod faults;
mod followers;
mod ledger;
mod lies;
mod network;
mod purging;
mod rot;
mod server;
mod set;
mod shrinking;
mod tally;

use self::set::Set;
use self::tally::{Case, Tally};
use crate::variable;

const FAULTS_PER_SEED: u32 = 40;
const FAILOVERS_FOR_EVERY_CASE: u64 = 600;

/// Says how to replay a run that panics.
struct Seed(u64);

impl Drop for Seed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "to see each step: THALWEG_SIM_SEED={} cargo test -p thalweg --test simulation -- --ignored replicas::retrace",
                self.0
            );
        }
    }
}

/// Returns what the run has been through, and a digest of each message's time, route and size.
fn run(seed: u64, is_traced: bool) -> (Tally, u64) {
    let _seed = Seed(seed);
    let mut set = Set::new(seed, is_traced);
    (0..FAULTS_PER_SEED).for_each(|_| set.suffer());
    set.heal();
    set.stay_calm();
    set.purge_in_health();
    set.compare_members();
    set.detach_all();
    let digest = set.network.lock().digest();
    (set.tally, digest)
}

/// Runs seeds until there have been this many failovers.
fn run_until(first: u64, failovers: u64) -> Tally {
    let (mut tally, mut next) = (Tally::default(), first);
    while tally[Case::Failover] < failovers {
        tally += run(next, false).0;
        next += 1;
    }
    println!("seeds {first}..{next}: {tally:?}");
    tally
}

fn assert_reached(tally: &Tally, cases: &[Case]) {
    let missed = Vec::from_iter(cases.iter().filter(|it| tally[**it] == 0));
    assert!(missed.is_empty(), "the runs have become too tame: they miss {missed:?}");
}

#[test]
fn a_set_keeps_what_it_has_shown_through_every_fault() {
    let common =
        [Case::Reply, Case::Rollback, Case::FollowerCompared, Case::CopyInstalled, Case::Purged];
    assert_reached(&run_until(0, 50), &common);
}

#[test]
fn a_seed_gives_the_same_run_each_time() {
    assert_eq!(run(100, false), run(100, false));
}

#[test]
#[ignore = "takes over a minute; THALWEG_SIM_FAILOVERS and THALWEG_SIM_SEED change the run"]
fn many_failovers() {
    let failovers = variable("THALWEG_SIM_FAILOVERS").unwrap_or(FAILOVERS_FOR_EVERY_CASE);
    let tally = run_until(variable("THALWEG_SIM_SEED").unwrap_or(0), failovers);
    if failovers >= FAILOVERS_FOR_EVERY_CASE {
        assert_reached(&tally, Case::ALL);
    }
}

#[test]
#[ignore = "prints each step of the run that THALWEG_SIM_SEED names"]
fn retrace() {
    run(variable("THALWEG_SIM_SEED").unwrap_or(0), true);
}
