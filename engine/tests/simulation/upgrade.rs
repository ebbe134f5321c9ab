//! Stores that the first release wrote are upgraded, with a crash at each I/O call on the way.

#[path = "../support/formats/contents.rs"]
#[allow(dead_code, reason = "some of it is for the reader that follows the manual")]
mod contents;
#[path = "../support/formats/engine.rs"]
mod engine;

use std::path::Path;
use std::sync::Arc;

use rand::SeedableRng;
use thalweg::unstable::{Access, FileSystem, Snapshot};
use thalweg::{Error, Options, Store, Trim};

use self::engine::contents_of;
use crate::Random;
use crate::disk::{Disk, Faults, Phase, STORE};
use crate::world::Clock;

const CONTENTS: &str = include_str!("../format_1/stores/contents.txt");
const STORES: [&str; 2] = ["closed", "killed"];
/// When the stores were left. Later, some of their keys expire.
const LEFT_AT: u64 = 1_700_105_100_000;

fn disk_with(store: &str, seed: u64) -> Disk {
    let disk = Disk::new(Random::seed_from_u64(seed), 512);
    disk.create_dir(Path::new("/data")).unwrap();
    let stores = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format_1/stores");
    copy_folder(&stores.join(store), &disk, Path::new(STORE));
    disk.machine().sync_all();
    disk
}

fn copy_folder(from: &Path, disk: &Disk, to: &Path) {
    disk.create_dir(to).unwrap();
    let mut names = Vec::from_iter(from.read_dir().unwrap().map(|it| it.unwrap().file_name()));
    names.sort();
    for (from, to) in names.iter().map(|name| (from.join(name), to.join(name))) {
        if from.is_dir() {
            copy_folder(&from, disk, &to);
        } else {
            let file = disk.open(&to, Access::Create).unwrap();
            file.write_at(&std::fs::read(from).unwrap(), 0).unwrap();
        }
    }
}

fn open(disk: &Disk) -> thalweg::Result<Store> {
    let options = Options::new().log_file_bytes(2048).log_max_bytes(32 << 10).without_threads();
    let options = options.file_system(Arc::new(disk.clone())).clock(Clock::new(LEFT_AT, disk));
    disk.during(Phase::Open, || options.open(STORE))
}

/// The version in the manifest's header, by which the first release decides to refuse a store.
fn version(disk: &Disk) -> u8 {
    let manifest = disk.map(&Path::new(STORE).join("MANIFEST"), 48).unwrap();
    manifest.read(8..9).unwrap()[0]
}

/// Opens the store, makes a commit that format 1 cannot express and that changes nothing in
/// the end, and closes the store. Says whether that commit may have reached the disk.
fn upgrade(disk: &Disk) -> (bool, thalweg::Result<()>) {
    let store = match open(disk) {
        Ok(store) => store,
        Err(error) => return (false, Err(error)),
    };
    let committed = store.transaction(|session| {
        session.stream("first").append([("n", "1")])?;
        session.stream("second").append([("n", "2")])?;
        session.key("first").rename("second")?;
        session.key("second").remove()
    });
    (true, committed.and_then(|_| disk.during(Phase::Close, || store.close())))
}

#[track_caller]
fn assert_opens_whole(disk: &Disk, case: &str) {
    let snapshot = Snapshot::open_on(Arc::new(disk.clone()), Path::new(STORE)).unwrap();
    assert_eq!(snapshot.verify(|_, _| {}).unwrap().findings, [], "{case}");
    let store = open(disk).unwrap_or_else(|error| panic!("{case}: {error}"));
    assert!(contents_of(&store).to_string() == CONTENTS, "{case}: the contents differ");
    assert_eq!(version(disk), 2, "{case}");
}

#[test]
fn a_store_opens_whole_after_a_crash_at_any_point_of_its_upgrade() {
    for (store, cuts_power) in STORES.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut versions = Vec::new();
        for call in 0.. {
            let case = format!("{store}, call {call}, power cut: {cuts_power}");
            let disk = disk_with(store, call.into());
            disk.machine().restart(Faults { calls_left: Some(call), ..Faults::default() });
            let (may_have_committed, outcome) = upgrade(&disk);
            let has_crashed = disk.machine().is_dead;
            assert!(has_crashed || outcome.is_ok(), "{case}: {outcome:?}");
            if cuts_power {
                disk.machine().cut_power();
            }
            disk.machine().restart(Faults::default());
            assert!(!may_have_committed || version(&disk) == 2, "{case}");
            versions.push(version(&disk));
            assert_opens_whole(&disk, &case);
            if !has_crashed {
                break;
            }
        }
        assert!(versions.contains(&1) && versions.contains(&2) && versions.len() > 40);
    }
}

#[test]
fn a_store_opens_whole_after_upgrades_that_meet_errors_and_crashes() {
    for (store, seed) in STORES.into_iter().flat_map(|it| (0..30).map(move |seed| (it, seed))) {
        let disk = disk_with(store, seed);
        for attempt in 0..4 {
            let calls_left = Some((seed as u32 * 7 + attempt * 31) % 150);
            let faults =
                Faults { calls_left, error_rate: 0.03, short_rate: 0.2, ..Faults::default() };
            disk.machine().restart(faults);
            let (may_have_committed, _) = upgrade(&disk);
            if (seed + u64::from(attempt)) % 2 == 0 {
                disk.machine().cut_power();
            }
            disk.machine().restart(Faults::default());
            assert!(!may_have_committed || version(&disk) == 2);
        }
        assert_opens_whole(&disk, &format!("{store}, seed {seed}"));
    }
}

#[test]
fn a_store_on_a_full_disk_is_upgraded() {
    for store in STORES {
        let disk = disk_with(store, 0);
        disk.machine().free_bytes = Some(0);
        assert_opens_whole(&disk, store);
    }
}

#[test]
fn a_store_with_no_space_for_its_upgrade_serves_reads_until_it_has() {
    let disk = disk_with("closed", 0);
    disk.remove(&Path::new(STORE).join("RESERVE")).unwrap();
    disk.machine().free_bytes = Some(0);
    let store = open(&disk).unwrap();
    assert!(contents_of(&store).to_string() == CONTENTS, "the contents differ");
    let ticks = store.stream("ticks");
    assert!(matches!(ticks.trim(Trim::max_len(1)), Err(Error::DiskFull)));
    assert_eq!(version(&disk), 1);

    disk.machine().free_bytes = None;
    ticks.trim(Trim::max_len(1)).unwrap();
    assert_eq!(version(&disk), 2);
}
