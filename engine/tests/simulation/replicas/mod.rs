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
mod server;
mod set;
mod tally;

use self::set::Set;
use self::tally::{Case, Tally};
use crate::variable;

const FAULTS_PER_SEED: u32 = 40;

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

/// Returns what the run has been through, and a digest of every message that was sent.
fn run(seed: u64, is_traced: bool) -> (Tally, u64) {
    let _seed = Seed(seed);
    let mut set = Set::new(seed, is_traced);
    (0..FAULTS_PER_SEED).for_each(|_| set.suffer());
    set.heal();
    set.stay_calm();
    set.compare_members();
    set.detach_all();
    let digest = set.network.lock().digest();
    (set.tally, digest)
}

/// Runs seeds until there have been this many failovers. Every hard case must then have come up
/// at least once in each `rarest` of them.
fn run_until(first: u64, failovers: u64, rarest: Option<u64>) {
    let (mut tally, mut next) = (Tally::default(), first);
    while tally[Case::Failover] < failovers {
        tally += run(next, false).0;
        next += 1;
    }
    println!("seeds {first}..{next}: {tally:?}");
    let least = rarest.map_or(0, |it| failovers / it);
    let rare = Vec::from_iter(Case::ALL.iter().filter(|it| tally[**it] < least));
    assert!(rare.is_empty(), "the runs have become too tame: {rare:?}");
}

#[test]
fn a_set_keeps_what_it_has_shown_through_every_fault() {
    run_until(0, 50, None);
}

#[test]
fn a_seed_gives_the_same_messages_each_time() {
    assert_eq!(run(100, false), run(100, false));
}

#[test]
#[ignore = "takes a minute; THALWEG_SIM_FAILOVERS and THALWEG_SIM_SEED change the run"]
fn many_failovers() {
    let failovers = variable("THALWEG_SIM_FAILOVERS").unwrap_or(2000);
    run_until(variable("THALWEG_SIM_SEED").unwrap_or(0), failovers, Some(2000));
}

#[test]
#[ignore = "prints each step of the run that THALWEG_SIM_SEED names"]
fn retrace() {
    run(variable("THALWEG_SIM_SEED").unwrap_or(0), true);
}
