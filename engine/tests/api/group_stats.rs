//! A group's counts and ages.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rand::prelude::*;
use thalweg::unstable::Clock;
use thalweg::{
    AppendOptions, ClaimOptions, Group, GroupPolicy, GroupReadFrom, GroupReadOptions, Id,
    LastIdOptions, NewId, Options, References, Release, Start, Stream, StreamPolicy, Trim, Wait,
};

use crate::{ids, tiny};

const START_MS: u64 = 1_800_000_000_000;

#[derive(Debug)]
struct SetClock(AtomicU64);

impl Clock for SetClock {
    fn now_ms(&self) -> u64 {
        START_MS + self.0.load(SeqCst) * 1000
    }
}

/// Options whose clock stands still, and a function that sets it to a number of seconds.
fn timed() -> (Options, impl Fn(u64)) {
    let clock = Arc::new(SetClock(AtomicU64::new(0)));
    (tiny().clock(clock.clone()).without_housekeeping(), move |to| clock.0.store(to, SeqCst))
}

fn append_at(stream: &Stream, ms: u64, options: AppendOptions) {
    stream.append_with(&options.id(NewId::Exact(Id::new(ms, 0))), [("item", "tea")]).unwrap();
}

/// The ages of the oldest undelivered, unacknowledged and released entries, in seconds.
fn ages(group: &Group) -> [Option<u64>; 3] {
    let stats = group.stats().unwrap();
    let ages = [stats.oldest_undelivered, stats.oldest_unacked, stats.oldest_released];
    ages.map(|age| age.as_ref().map(Duration::as_secs))
}

#[derive(Default, Clone)]
struct Model {
    cursor: Id,
    delivered: u64,
    removed: u64,
}

/// Twenty groups are more than a stream asks in turn, so its index of groups is used too.
#[test]
fn counts_agree_with_comparing_the_stream_before_and_after_each_step() {
    for seed in 0..6 {
        let (mut random, folder) = (StdRng::seed_from_u64(seed), tempfile::tempdir().unwrap());
        let mut store = tiny().open(&folder).unwrap();
        let mut models = vec![Model::default(); if seed % 2 == 0 { 2 } else { 20 }];
        for name in 0..models.len() {
            store.stream("s").create_group([name as u8], Start::Beginning).unwrap();
        }
        let (mut last, mut live, mut total) = (0, BTreeSet::new(), 0);
        for step in 0..400 {
            let (stream, name) = (store.stream("s"), random.random_range(0..models.len()));
            let (group, model) = (stream.group([name as u8]), &mut models[name]);
            let near = Id::new(random.random_range(last.max(60) - 60..last + 20), 0);
            let references = *[References::Keep, References::Acked].choose(&mut random).unwrap();
            match random.random_range(0..20) {
                0..6 => {
                    let cap = Trim::max_len(random.random_range(20..200));
                    for _ in 0..random.random_range(1..20) {
                        last += random.random_range(1..3);
                        append_at(&stream, last, AppendOptions::new().trim(cap));
                        live.insert(Id::new(last, 0));
                    }
                }
                6..10 => {
                    let options = GroupReadOptions::new().count(random.random_range(1..30));
                    let options = if random.random() { options.no_ack() } else { options };
                    group.consumer("c").read_with(GroupReadFrom::New, &options, Wait::No).unwrap();
                    let cursor = group.info().unwrap().last_delivered;
                    let read = live.iter().filter(|id| model.cursor < **id && **id <= cursor);
                    (model.delivered, model.cursor) =
                        (model.delivered + read.count() as u64, cursor);
                }
                10..13 => _ = stream.delete([near, Id::new(last, 0)], References::Keep).unwrap(),
                13 => _ = stream.trim(Trim::min_id(near).references(references)).unwrap(),
                14 => {
                    group.set_cursor(Start::After(near)).unwrap();
                    model.cursor = near;
                }
                15 => {
                    let options = ClaimOptions::new(Duration::ZERO).advance_cursor(near);
                    group.consumer("c").claim([], &options).unwrap();
                    model.cursor = model.cursor.max(near);
                }
                16 if stream.set_last_id(near, &LastIdOptions::new()).is_ok() => last = near.ms,
                17 => {
                    drop((stream, group, store));
                    store = tiny().open(&folder).unwrap();
                }
                18 if step % 4 == 0 => {
                    store.key("s").copy_to(0, b"copy", false).unwrap();
                    store.key("copy").rename("s").unwrap();
                    models.iter_mut().for_each(|it| (it.delivered, it.removed) = (0, 0));
                }
                _ => store.checkpoint().unwrap(),
            }
            let stream = store.stream("s");
            let left = BTreeSet::from_iter(ids(stream.range(..).unwrap()));
            for (name, model) in models.iter_mut().enumerate() {
                let removed =
                    live.difference(&left).filter(|id| **id > model.cursor).count() as u64;
                (model.removed, total) = (model.removed + removed, total + removed);
                let stats = stream.group([name as u8]).stats().unwrap();
                assert_eq!(
                    (
                        stats.delivered,
                        stats.removed_undelivered,
                        stats.oldest_undelivered.is_some()
                    ),
                    (model.delivered, model.removed, left.last() > Some(&model.cursor)),
                    "seed {seed}, step {step}, group {name}"
                );
            }
            live = left;
        }
        assert!(total > 100);
    }
}

#[test]
fn a_capped_stream_counts_its_losses_without_reading_a_block() {
    let folder = tempfile::tempdir().unwrap();
    let stream = tiny().open(&folder).unwrap().stream("s");
    (1..=500).for_each(|ms| append_at(&stream, ms, AppendOptions::new()));
    stream.create_group("g", Start::After(Id::new(123, 0))).unwrap();
    drop(stream);

    let store = tiny().open(&folder).unwrap();
    let (stream, capped) = (store.stream("s"), AppendOptions::new().trim(Trim::max_len(500)));
    (501..=700).for_each(|ms| append_at(&stream, ms, capped.clone()));
    assert_eq!((store.stats().cache_hits, store.stats().cache_misses), (0, 0));
    assert_eq!(stream.group("g").stats().unwrap().removed_undelivered, 200 - 123);
}

#[test]
fn retention_leaves_a_trace() {
    let (folder, (options, set_time)) = (tempfile::tempdir().unwrap(), timed());
    let store = options.open(&folder).unwrap();
    let stream = store.stream("s");
    let group = stream.create_group("g", Start::Beginning).unwrap();
    stream.update_policy(&StreamPolicy::new().max_age(Duration::from_secs(60))).unwrap();
    (1..=5).for_each(|ms| append_at(&stream, ms, AppendOptions::new()));
    group.consumer("c").read(2, Wait::No).unwrap();
    set_time(100);
    store.keep_house().unwrap();
    assert_eq!((stream.len().unwrap(), group.stats().unwrap().removed_undelivered), (0, 3));
    assert_eq!(ages(&group), [None, Some(100), None]);
}

#[test]
fn no_release_redelivery_or_restart_makes_an_entry_younger() {
    let (folder, (options, set_time)) = (tempfile::tempdir().unwrap(), timed());
    let stream = options.open(&folder).unwrap().stream("s");
    let group = stream.create_group("g", Start::Beginning).unwrap();
    assert_eq!(ages(&group), [None; 3]);
    for second in 0..300 {
        set_time(second);
        append_at(&stream, second + 1, AppendOptions::new());
    }
    let id = |ms| Id::new(ms, 0);
    group.consumer("c").read(100, Wait::No).unwrap();
    group.ack((1..=10).map(id)).unwrap();
    set_time(1000);
    group.release([id(51), id(61)], Release::Fail).unwrap();
    group.consumer("d").claim((11..=20).map(id), &ClaimOptions::new(Duration::ZERO)).unwrap();
    assert_eq!(ages(&group), [Some(900), Some(990), Some(950)]);
    let before = group.stats().unwrap();
    assert_eq!((before.delivered, before.acked, before.redelivered), (100, 10, 10));
    drop((stream, group));

    let group = options.open(&folder).unwrap().stream("s").group("g");
    assert_eq!(group.stats().unwrap(), before);
    // These IDs are no times, so an entry that is gone is as old as the next.
    group.stream().trim(Trim::min_id(id(56))).unwrap();
    assert_eq!(ages(&group), [Some(900), Some(945), Some(945)]);
}

#[test]
fn timeouts_back_off_dead_letters_and_redrives_are_counted_and_leave_the_age() {
    let (folder, (options, set_time)) = (tempfile::tempdir().unwrap(), timed());
    let store = options.open(&folder).unwrap();
    let (stream, seconds) = (store.stream("s"), Duration::from_secs);
    let group = stream.create_group("g", Start::Beginning).unwrap();
    let policy = GroupPolicy::new().ack_wait(seconds(10)).backoff(seconds(60), seconds(60));
    group.update_policy(&policy.dead_letter(2, "dead")).unwrap();
    stream.append([("item", "tea")]).unwrap();
    let read_at = |time, options: GroupReadOptions| {
        set_time(time);
        store.keep_house().unwrap();
        group.consumer("c").read_with(GroupReadFrom::New, &options, Wait::No).unwrap().len()
    };
    let counts = || {
        let stats = group.stats().unwrap();
        [stats.delivered, stats.redelivered, stats.dead_lettered, stats.acked]
    };
    assert_eq!([0, 20].map(|time| read_at(time, GroupReadOptions::new())), [1, 0]);
    assert_eq!((counts(), ages(&group)), ([1, 0, 0, 0], [None, Some(20), Some(20)]));
    assert_eq!(read_at(100, GroupReadOptions::new()), 1);
    assert_eq!((counts(), ages(&group)), ([1, 1, 0, 0], [None, Some(100), None]));
    assert_eq!(read_at(120, GroupReadOptions::new()), 0);
    assert_eq!((counts(), ages(&group)), ([1, 1, 1, 0], [None; 3]));

    stream.trim(Trim::max_len(0)).unwrap();
    assert_eq!(store.stream("dead").redrive_oldest(1).unwrap(), 1);
    assert_eq!(ages(&group), [None, Some(120), Some(120)]);
    assert_eq!([130, 150].map(|time| read_at(time, GroupReadOptions::new())), [1, 0]);
    assert_eq!(read_at(300, GroupReadOptions::new().no_ack()), 1);
    assert_eq!((counts(), group.stats().unwrap().removed_undelivered), ([1, 3, 1, 1], 0));
}
