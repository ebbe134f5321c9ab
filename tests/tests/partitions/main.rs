//! Replica sets under partitions, pauses, kills and power cuts, with all that their clients were
//! told checked for linearizability.
//!
//! `THALWEG_PARTITION_ROUNDS` sets how often each test goes through its faults, and
//! `THALWEG_PARTITION_SEED` their order and the load.
#![cfg(all(target_os = "linux", target_env = "gnu"))]
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod checker;
mod clients;
mod faults;
mod history;
mod lab;
mod network;
mod objects;
mod sandbox;

use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;

use faults::Fault;
use lab::Lab;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

fn endure(faults: &[Fault]) {
    sandbox::run(|sandbox| {
        let seed = setting("THALWEG_PARTITION_SEED", 1);
        let (mut lab, mut random) = (Lab::start(sandbox, seed), SmallRng::seed_from_u64(seed));
        let mut faults = faults.repeat(setting("THALWEG_PARTITION_ROUNDS", 1) as usize);
        faults.shuffle(&mut random);
        for fault in &faults {
            fault.inflict(&mut lab);
            lab.recover();
        }
        lab.finish(faults.iter().filter(|it| it.deposes()).count());
    });
}

#[test]
#[ignore = "needs root, iproute2 and xfsprogs"]
fn a_leader_that_is_cut_off_either_way_gives_way() {
    endure(&[Fault::IsolatedLeader, Fault::MuteLeader, Fault::DeafLeader]);
}

#[test]
#[ignore = "needs root, iproute2 and xfsprogs"]
fn a_follower_that_is_cut_off_from_the_leader_refuses_work() {
    endure(&[Fault::Bridge, Fault::MuteFollower, Fault::DeafFollower, Fault::KilledLeader]);
}

#[test]
#[ignore = "needs root, iproute2 and xfsprogs"]
fn pauses_and_kills_show_nothing_stale() {
    endure(&[Fault::PausedLeader, Fault::StaleLeader, Fault::KilledLeader, Fault::WipedLeader]);
}

#[test]
#[ignore = "needs root, iproute2 and xfsprogs"]
fn power_cuts_lose_nothing() {
    endure(&[Fault::PowerCut, Fault::PowerCutWithOneWitness, Fault::PowerCutBetweenPauses]);
}
