//! What a repair keeps of the values, after damage to a store that has been through crashes.
//!
//! A value that it does not doubt must be the right one, a stale one must be one that its key has
//! had, and any difference must be announced.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rand::Rng;
use thalweg::unstable::{Access, Doubt, FileSystem, Repair, Snapshot};

use crate::disk::{Disk, Faults, STORE};
use crate::model::Value;
use crate::run::{crash, live};
use crate::values::describe_offline;
use crate::world::World;
use crate::{Chance, variable};

type Values = BTreeMap<(u8, Vec<u8>), Value>;

#[derive(Debug, Clone, Copy)]
enum Harm {
    Remove(&'static str),
    Flip(&'static str),
    Truncate(&'static str),
}

/// These must cost no value.
const ELSEWHERE: [&[Harm]; 5] = [
    &[Harm::Remove("MANIFEST")],
    &[Harm::Remove(".catalog")],
    &[Harm::Flip(".catalog")],
    &[Harm::Flip(".pel")],
    &[Harm::Flip("MANIFEST"), Harm::Remove(".catalog")],
];

const TO_VALUES: [&[Harm]; 7] = [
    &[Harm::Flip(".values")],
    &[Harm::Flip(".values")],
    &[Harm::Flip(".values"), Harm::Flip(".values")],
    &[Harm::Truncate(".values")],
    &[Harm::Remove(".values")],
    &[Harm::Flip(".values"), Harm::Remove("MANIFEST")],
    &[Harm::Flip(".values"), Harm::Remove(".catalog")],
];

#[derive(Debug, Default)]
struct Tally {
    whole_after_damage: u64,
    certain_after_loss: u64,
    stale: u64,
    partial: u64,
}

/// The files whose names end with `kind`, with their bytes.
fn files(disk: &Disk, kind: &str) -> Vec<(PathBuf, Vec<u8>)> {
    let folders = ["", "/journals"].map(|it| PathBuf::from(format!("{STORE}{it}")));
    let paths =
        folders.iter().flat_map(|it| disk.list(it).unwrap().into_iter().map(|name| it.join(name)));
    let read = |path: PathBuf| {
        let map = disk.map(&path, u64::MAX).unwrap();
        (path, map.read(0..map.size()).unwrap().to_vec())
    };
    paths.filter(|it| it.to_str().unwrap().ends_with(kind)).map(read).collect()
}

fn write(disk: &Disk, path: &Path, bytes: &[u8]) {
    assert_eq!(disk.open(path, Access::Create).unwrap().write_at(bytes, 0).unwrap(), bytes.len());
}

fn inflict(harm: Harm, world: &mut World) {
    let (Harm::Remove(kind) | Harm::Flip(kind) | Harm::Truncate(kind)) = harm;
    for (path, mut bytes) in files(&world.disk, kind).into_iter().filter(|it| !it.1.is_empty()) {
        let offset = world.random.random_range(0..bytes.len());
        match harm {
            Harm::Remove(_) => {
                world.disk.remove(&path).unwrap();
                continue;
            }
            Harm::Flip(_) => bytes[offset] ^= 1 << world.random.random_range(0..8),
            Harm::Truncate(_) => bytes.truncate(offset),
        }
        write(&world.disk, &path, &bytes);
    }
}

fn snapshot(disk: &Disk) -> Snapshot {
    Snapshot::open_on(Arc::new(disk.clone()), Path::new(STORE)).unwrap()
}

fn values_of(snapshot: &Snapshot) -> Values {
    snapshot.values().map(|it| ((it.database, it.key.to_vec()), describe_offline(it))).collect()
}

fn check(salvaged: &Snapshot, right: &Values, world: &World, tally: &mut Tally) {
    let warnings = salvaged.consequences().join(" ");
    let admits_loss = warnings.contains("in neither the value journal nor the log");
    if !admits_loss {
        assert_eq!(values_of(salvaged), *right, "{warnings}");
        tally.whole_after_damage += u64::from(!salvaged.findings().is_empty());
    }
    for view in salvaged.values() {
        let (name, value) = (str::from_utf8(view.key).unwrap(), describe_offline(view));
        assert!(salvaged.stream(view.database, view.key).is_none(), "{name:?} is a stream too");
        assert!(view.doubt.is_none() || warnings.contains(&format!("{name:?}")), "{warnings}");
        match view.doubt {
            None => {
                assert_eq!(Some(&value), right.get(&(view.database, view.key.into())), "{name:?}");
                tally.certain_after_loss += u64::from(admits_loss);
            }
            Some(Doubt::Stale) => {
                let mut former = world.history.former_values.iter().flatten();
                assert!(
                    former.any(|it| it.0 == name && *it.1 == value),
                    "{name:?} never had {value:?}"
                );
                tally.stale += 1;
            }
            Some(Doubt::Partial) => tally.partial += 1,
        }
    }
}

fn run(seed: u64, tally: &mut Tally) {
    let mut world = World::new(seed);
    world.mix.add_values(&mut world.random);
    world.history.former_values = Some(Vec::new());
    for _ in 0..world.random.pick(&[2, 4, 8]) {
        world = live(world);
        crash(&mut world);
    }
    let disk = world.disk.clone();
    disk.machine().restart(Faults::default());
    disk.machine().free_bytes = None;
    if disk.list(&Path::new(STORE).join("log")).unwrap_or_default().is_empty() {
        return;
    }
    let sound = snapshot(&disk);
    assert_eq!(sound.verify(|_, _| {}).unwrap().findings, []);
    let right = values_of(&sound);

    let originals = ["MANIFEST", ".catalog", ".pel", ".values"].map(|it| files(&disk, it)).concat();
    let mut trials = Vec::from_iter(ELSEWHERE.map(|it| (it, false)));
    trials.extend(TO_VALUES.map(|it| (it, true)));
    // The last trial goes on to a repair.
    trials.rotate_left(seed as usize % (ELSEWHERE.len() + TO_VALUES.len()));
    for (harms, may_lose) in trials {
        println!("seed {seed}: {harms:?}");
        originals.iter().for_each(|(path, bytes)| write(&disk, path, bytes));
        harms.iter().for_each(|harm| inflict(*harm, &mut world));
        let salvaged = snapshot(&disk);
        check(&salvaged, &right, &world, tally);
        if !may_lose {
            assert_eq!(values_of(&salvaged), right);
            assert!(salvaged.values().all(|it| it.doubt.is_none()));
        }
    }

    let planned = values_of(&snapshot(&disk));
    let plan = Repair::plan_on(Arc::new(disk.clone()), Path::new(STORE), |_, _| {}).unwrap();
    plan.apply(|_, _| {}).unwrap();
    disk.machine().cut_power();
    let repaired = snapshot(&disk);
    assert_eq!(repaired.verify(|_, _| {}).unwrap().findings, []);
    assert_eq!(values_of(&repaired), planned);
    world.options().open(STORE).unwrap().close().unwrap();
    assert_eq!(values_of(&snapshot(&disk)), planned);
}

#[test]
fn a_repair_keeps_the_values_that_are_certain_and_names_the_others() {
    let mut tally = Tally::default();
    let first = variable("THALWEG_SIM_SEED").unwrap_or(0);
    let seeds = variable("THALWEG_SIM_REPAIRS").unwrap_or(24);
    (first..first + seeds).for_each(|seed| run(seed, &mut tally));
    println!("{tally:?}");
    let Tally { whole_after_damage, certain_after_loss, stale, partial } = tally;
    assert!([whole_after_damage, certain_after_loss, stale, partial].iter().all(|it| *it >= 10));
}
