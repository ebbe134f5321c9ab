//! The offline tool's work on the simulated disk: a repair that loses power at
//! each of its steps, and a reader that a busy store overtakes at each of its.

use std::path::Path;
use std::sync::Arc;

use rand::SeedableRng;
use thalweg::unstable::{Access, FileSystem, Item, Repair, Snapshot};
use thalweg::{AppendOptions, Id, NewId, Options, Start, Store, Trim, Wait};

use crate::Random;
use crate::disk::{Disk, Faults, STORE};

fn open(disk: &Disk) -> Store {
    let options = Options::new()
        .block_bytes(128)
        .segment_run_bytes(512)
        .segment_max_bytes(1024)
        .log_file_bytes(2 << 10)
        .log_max_bytes(8 << 10);
    let options = options.file_system(Arc::new(disk.clone())).without_threads();
    options.open(STORE).unwrap()
}

fn append(store: &Store, key: &str, count: u64) {
    let (stream, options) = (store.stream(key), AppendOptions::new().id(NewId::AutoSequence(1)));
    for number in 0..count {
        let price = format!("{:020}", number.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        stream.append_with(&options, [("price", price)]).unwrap();
    }
}

fn files(disk: &Disk, folder: &str, kind: &str) -> Vec<String> {
    let names = disk.list(&Path::new(STORE).join(folder)).unwrap();
    let names = names.iter().map(|it| it.to_str().unwrap());
    let paths = names.filter(|it| it.ends_with(kind)).map(|it| Path::new(folder).join(it));
    paths.map(|it| it.display().to_string()).collect()
}

fn bytes_of(disk: &Disk, path: &str) -> Option<Vec<u8>> {
    let map = disk.map(&Path::new(STORE).join(path), u64::MAX).ok()?;
    Some(map.read(0..map.size()).unwrap().to_vec())
}

/// A store with a bad block, and without the first file of `kind`. Returns the bad segment too.
fn damaged(seed: u64, (folder, kind): (&str, &str)) -> (Disk, String) {
    let disk = Disk::new(Random::seed_from_u64(seed), 64);
    let store = open(&disk);
    append(&store, "ticks", 100);
    append(&store, "small", 3);
    let group = store.stream("ticks").create_group("alerts", Start::Beginning).unwrap();
    group.consumer("first").read(5, Wait::No).unwrap();
    store.checkpoint().unwrap();
    append(&store, "ticks", 10);
    disk.machine().is_dead = true;
    drop((group, store));
    disk.machine().restart(Faults::default());

    let segment = files(&disk, "segments", ".seg").remove(0);
    let file = disk.open(&Path::new(STORE).join(&segment), Access::Write).unwrap();
    file.write_at(b"harm", 400).unwrap();
    file.sync().unwrap();
    if let Some(lost) = files(&disk, folder, kind).first() {
        disk.remove(&Path::new(STORE).join(lost)).unwrap();
        disk.sync_dir(Path::new(STORE)).unwrap();
        disk.sync_dir(&Path::new(STORE).join("journals")).unwrap();
    }
    (disk, segment)
}

fn repair(disk: &Disk) -> thalweg::Result<()> {
    let plan = Repair::plan_on(Arc::new(disk.clone()), Path::new(STORE), |_, _| {})?;
    if !plan.findings().is_empty() {
        plan.apply(|_, _| {})?;
    }
    Ok(())
}

fn snapshot(disk: &Disk) -> Snapshot {
    Snapshot::open_on(Arc::new(disk.clone()), Path::new(STORE)).unwrap()
}

fn describe(disk: &Disk) -> Vec<String> {
    assert_eq!(snapshot(disk).verify(|_, _| {}).unwrap().findings, []);
    let store = open(disk);
    let keys = store.database(0).unwrap().first_keys(.., 10).unwrap();
    let describe = |key| {
        let stream = store.stream(&key);
        let entries: Vec<_> = stream.range(..).unwrap().map(Result::unwrap).collect();
        let groups = stream.groups().unwrap().into_iter();
        let groups: Vec<_> = groups.map(|it| (it.name, it.last_delivered, it.pending)).collect();
        format!("{key} {} {groups:?} {entries:?}", stream.info().unwrap().last_id)
    };
    keys.into_iter().map(describe).collect()
}

#[test]
fn a_repair_that_loses_power_at_any_step_ends_the_same_when_run_again() {
    for lost in [("", "nothing"), ("", "MANIFEST"), ("journals", ".catalog")] {
        let (whole, _) = damaged(0, lost);
        repair(&whole).unwrap();
        let expected = describe(&whole);

        for step in 0.. {
            let (disk, segment) = damaged(step.into(), lost);
            let original = bytes_of(&disk, &segment);
            disk.machine().restart(Faults {
                calls_left: Some(step),
                counts_only_barriers: true,
                ..Faults::default()
            });
            let is_done = repair(&disk).is_ok();
            disk.machine().cut_power();
            disk.machine().restart(Faults::default());
            if !is_done {
                repair(&disk).unwrap();
            }
            assert_eq!(describe(&disk), expected, "without {lost:?}, at step {step}");
            let kept = |run| bytes_of(&disk, &format!("quarantine/{run}/{segment}"));
            assert!((1..=2).any(|run| kept(run) == original), "at step {step}");
            if is_done {
                assert!(step > 20);
                break;
            }
        }
    }
}

#[test]
fn a_reader_that_a_busy_store_overtakes_at_any_call_sees_no_damage() {
    let mut overtaken = 0;
    for call in 0.. {
        let disk = Disk::new(Random::seed_from_u64(call), 64);
        let store = open(&disk);
        append(&store, "capped", 60);
        append(&store, "kept", 5);
        store.checkpoint().unwrap();
        append(&store, "kept", 5);

        // Turns the log over, moves tail blocks, compacts journals and unlinks segments.
        let (mut calls, busy) = (0, store.clone());
        disk.set_hook(Some(Box::new(move |_| {
            calls += 1;
            for _ in 0..if calls == call + 1 { 8 } else { 0 } {
                append(&busy, "capped", 15);
                append(&busy, "kept", 4);
                busy.stream("capped").trim(Trim::max_len(10)).unwrap();
                busy.checkpoint().unwrap();
            }
        })));
        let seen = snapshot(&disk);
        assert_eq!(seen.verify(|_, _| {}).unwrap().findings, [], "at call {call}");
        for stream in seen.streams() {
            let (mut ids, mut removed) = (Vec::new(), 0);
            let read = stream.read(Id::MIN..=Id::MAX, false, |item| {
                match item {
                    Item::Entry(entry) => ids.push(entry.id()),
                    Item::Removed(count) => removed += count,
                    Item::Damage(finding) => panic!("at call {call}: {finding}"),
                }
                true
            });
            read.unwrap();
            assert!(ids.is_sorted() && ids.len() as u64 + removed == stream.length());
            assert!(stream.key() != "kept" || (removed == 0 && ids.len() >= 10));
            overtaken += removed;
        }
        disk.set_hook(None);
        if store.stream("kept").len().unwrap() == 10 {
            break;
        }
    }
    assert!(overtaken > 0);
}
