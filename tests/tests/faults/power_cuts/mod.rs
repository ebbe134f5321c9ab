//! Cuts a real file system off under load, again and again, and compares what is left with what
//! clients were told. `THALWEG_POWER_CUTS` sets how many cuts each test makes, and
//! `THALWEG_POWER_SEED` the load.

mod load;
mod model;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use thalweg_tests::{Daemon, Format, TINY_STORAGE, Volume, wait_until};

use load::{Writer, follow};

#[derive(Debug, Default)]
struct Tally {
    cuts: u64,
    answered: usize,
    lost: usize,
    /// Cuts after which an entry was gone that a reader had been shown.
    vanished: usize,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

/// Returns the highest ID that a reader of the first writer's stream was shown.
fn cut_under_load(daemon: Daemon, volume: &Volume, writers: &mut [Writer], changes: usize) -> u64 {
    let (progress, followed) = (&AtomicUsize::new(0), writers[0].keys.orders.clone());
    thread::scope(|scope| {
        // Owned here, so that a panic kills it and the clients end.
        let mut daemon = daemon;
        let client = daemon.client();
        let reader = scope.spawn(|| follow(client, &followed));
        for writer in writers {
            let client = daemon.client();
            scope.spawn(move || writer.work(client, progress));
        }
        wait_until("the load to build up", || progress.load(Relaxed) >= changes);
        // A daemon that ran on could take a sync that the cut skipped for one that worked, and reply.
        daemon.pause();
        volume.cut_power();
        daemon.kill();
        reader.join().unwrap()
    })
}

fn cut_repeatedly(format: Format, policy: &str) -> Tally {
    let (seed, volume) = (setting("THALWEG_POWER_SEED", 1), Volume::new(format));
    let mut random = SmallRng::seed_from_u64(seed);
    // Tiny sizes put most cuts inside a checkpoint; the defaults leave a long log to replay.
    let start = |cut: u64| {
        let sizes = if cut % 4 == 3 { &[] } else { TINY_STORAGE };
        Daemon::start_in(
            &volume.path().join("store"),
            &[sizes, &["--appendfsync", policy]].concat(),
        )
    };
    let mut daemon = start(0);
    let mut writers: Vec<_> =
        (0..4).map(|it| Writer::new(&mut daemon.client(), seed * 4 + it)).collect();
    if policy != "always" {
        daemon.client().ok("SAVE");
    }

    let mut tally = Tally::default();
    while tally.cuts < setting("THALWEG_POWER_CUTS", 4) {
        let shown = cut_under_load(daemon, &volume, &mut writers, random.random_range(100..2500));
        volume.remount();
        tally.cuts += 1;
        daemon = start(tally.cuts);
        for writer in &mut writers {
            let (answered, lost) = writer.reconcile(&mut daemon.client());
            tally.answered += answered;
            tally.lost += lost;
        }
        tally.vanished += usize::from(writers[0].last_id() < shown);
    }
    println!("{format:?}, {policy}: {tally:?}");
    tally
}

#[test]
#[ignore = "needs root and xfsprogs"]
fn ext4_loses_nothing_that_a_reply_has_shown() {
    let tally = cut_repeatedly(Format::Ext4, "always");
    assert_eq!((tally.lost, tally.vanished), (0, 0));
}

#[test]
#[ignore = "needs root and xfsprogs"]
fn xfs_loses_nothing_that_a_reply_has_shown() {
    let tally = cut_repeatedly(Format::Xfs, "always");
    assert_eq!((tally.lost, tally.vanished), (0, 0));
}

/// This also shows that a cut does discard what was not synced.
#[test]
#[ignore = "needs root and xfsprogs"]
fn the_lax_policies_lose_only_from_the_end() {
    for (format, policy) in [(Format::Ext4, "no"), (Format::Xfs, "everysec")] {
        assert!(cut_repeatedly(format, policy).lost > 0);
    }
}
