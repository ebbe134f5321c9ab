//! Retention by age, length and size.

use std::time::Duration;

use thalweg::{AppendOptions, EventKind, Id, NewId, References, Start, StreamPolicy};
use thalweg_tests::folder_bytes;

use crate::lab::{Lab, SECOND, pending, read};

const MS: Duration = Duration::from_millis(1);

#[test]
fn age_counts_from_the_append_whatever_the_id_and_is_never_early() {
    let lab = Lab::new();
    let stream = lab.stream("s");
    let append = |ms| {
        let options = AppendOptions::new().id(NewId::Exact(Id::new(ms, 1)));
        stream.append_with(&options, [("k", "v")]).unwrap().id
    };
    let ancient = append(1);
    stream.update_policy(&StreamPolicy::new().max_age(10 * SECOND)).unwrap();
    lab.pass(1500 * MS);
    let far_ahead = append(u64::MAX / 2);

    lab.pass(8499 * MS);
    assert_eq!(lab.ids("s"), [ancient, far_ahead]);
    lab.pass(MS);
    assert_eq!(lab.ids("s"), [far_ahead]);
    lab.pass(1499 * MS);
    assert_eq!(lab.ids("s"), [far_ahead]);
    lab.pass(SECOND);
    assert_eq!(lab.ids("s"), []);

    append(u64::MAX / 2 + 1);
    lab.pass(11 * SECOND);
    assert!(stream.is_empty().unwrap() && stream.exists().unwrap());
}

#[test]
fn age_finds_its_place_in_stored_blocks_after_a_restart_and_frees_their_files() {
    let mut lab = Lab::new();
    let mut ids = Vec::new();
    for _ in 0..40 {
        ids.extend(lab.fill("s", 7));
        lab.pass(SECOND);
    }
    lab.stream("s").update_policy(&StreamPolicy::new().max_age(100 * SECOND)).unwrap();
    lab.reopen_after(59 * SECOND);
    let segments = lab.folder.path().join("segments");
    assert!(folder_bytes(&segments) > 28_000);
    for second in 1..=40 {
        lab.pass(SECOND);
        assert_eq!(lab.ids("s"), ids[7 * second..]);
    }
    lab.store.checkpoint().unwrap();
    assert_eq!(segments.read_dir().unwrap().count(), 0);
}

#[test]
fn a_stream_that_is_not_due_is_left_alone() {
    let mut lab = Lab::new();
    let ids = lab.fill("s", 100);
    let group = lab.group("s");
    let policy = StreamPolicy::new().max_age(SECOND).max_len(5).references(References::Acked);
    lab.stream("s").update_policy(&policy).unwrap();
    read(&group, "c", 50);
    lab.reopen_after(SECOND);
    lab.pass(SECOND);
    let lookups = || lab.store.stats().cache_hits + lab.store.stats().cache_misses;
    let before = lookups();
    (0..20).for_each(|_| lab.pass(SECOND));
    assert_eq!(lookups(), before);
    assert_eq!(lab.ids("s"), ids);
}

#[test]
fn length_is_kept_until_the_limit_is_turned_off() {
    let lab = Lab::new();
    let ids = lab.fill("s", 30);
    lab.stream("s").update_policy(&StreamPolicy::new().max_len(10)).unwrap();
    lab.pass(MS);
    assert_eq!(lab.ids("s"), ids[20..]);
    let ids = lab.fill("s", 15);
    lab.pass(SECOND);
    assert_eq!(lab.ids("s"), ids[5..]);

    lab.fill("s", 15);
    lab.stream("s").update_policy(&StreamPolicy::new().max_len(0)).unwrap();
    lab.pass(SECOND);
    assert_eq!(lab.ids("s").len(), 25);
}

#[test]
fn size_keeps_the_newest_entries_that_fit() {
    let lab = Lab::new();
    let stream = lab.stream("s");
    lab.fill("s", 1);
    stream.update_policy(&StreamPolicy::new().max_bytes(20_000)).unwrap();
    for _ in 0..3 {
        let ids = lab.fill("s", 300);
        lab.pass(SECOND);
        lab.store.checkpoint().unwrap();
        lab.pass(SECOND);
        lab.store.checkpoint().unwrap();
        assert!(ids.ends_with(&lab.ids("s")));
        // One segment can be partly dead.
        let sizes =
            [stream.stored_bytes().unwrap(), folder_bytes(&lab.folder.path().join("segments"))];
        assert!(sizes.iter().all(|size| (19_000..25_000).contains(size)), "{sizes:?}");
    }
}

#[test]
fn size_does_not_count_bytes_that_compression_will_save() {
    let lab = Lab::new();
    let stream = lab.stream("s");
    for _ in 0..100 {
        stream.append([("v", [b'a'; 900])]).unwrap();
    }
    stream.update_policy(&StreamPolicy::new().max_bytes(30_000)).unwrap();
    lab.pass(SECOND);
    lab.store.checkpoint().unwrap();
    lab.pass(SECOND);
    assert_eq!(stream.len().unwrap(), 100);
}

#[test]
fn acked_retention_keeps_what_any_group_needs_until_it_does_not() {
    for limit in [
        StreamPolicy::new().max_age(SECOND),
        StreamPolicy::new().max_len(1),
        StreamPolicy::new().max_bytes(1),
    ] {
        let lab = Lab::new();
        let ids = lab.fill("s", 40);
        let (group, stream) = (lab.group("s"), lab.stream("s"));
        let slow = stream.create_group("slow", Start::After(ids[9])).unwrap();
        lab.store.checkpoint().unwrap();
        stream.update_policy(&limit.references(References::Acked)).unwrap();
        let after_a_while = || {
            lab.pass(5 * SECOND);
            lab.ids("s")
        };
        assert_eq!(after_a_while(), ids);

        read(&group, "c", 30);
        group.ack(ids[1..30].iter().copied()).unwrap();
        assert_eq!(after_a_while(), [&ids[..1], &ids[10..]].concat());
        slow.destroy().unwrap();
        assert_eq!(after_a_while(), [&ids[..1], &ids[30..]].concat());
        group.ack([ids[0]]).unwrap();
        assert_eq!(after_a_while(), ids[30..]);
        group.set_cursor(Start::After(ids[34])).unwrap();
        assert_eq!(after_a_while(), ids[35..]);
    }
}

#[test]
fn references_say_whether_removed_entries_stay_pending() {
    for (references, first_pending) in [(References::Keep, 0), (References::Delete, 3)] {
        let lab = Lab::new();
        let (ids, group) = (lab.fill("s", 5), lab.group("s"));
        read(&group, "c", 5);
        lab.stream("s")
            .update_policy(&StreamPolicy::new().max_len(2).references(references))
            .unwrap();
        lab.pass(SECOND);
        assert_eq!(lab.ids("s"), ids[3..]);
        assert_eq!(pending(&group), ids[first_pending..]);
    }
}

#[test]
fn the_largest_limits_remove_nothing() {
    let lab = Lab::new();
    let policy = StreamPolicy::new()
        .max_age(Duration::MAX)
        .max_len(u64::MAX)
        .max_bytes(u64::MAX)
        .quota(u64::MAX);
    lab.fill("s", 1);
    lab.stream("s").update_policy(&policy).unwrap();
    lab.fill("s", 20);
    lab.store.checkpoint().unwrap();
    lab.pass(1_000_000 * SECOND);
    assert_eq!(lab.ids("s").len(), 21);
}

#[test]
fn a_damaged_block_goes_once_all_of_it_is_old() {
    let mut lab = Lab::new();
    let ids = lab.fill("s", 30);
    lab.pass(5 * SECOND);
    let young = lab.fill("s", 30);
    lab.stream("s").update_policy(&StreamPolicy::new().max_age(10 * SECOND)).unwrap();
    lab.store.close().unwrap();
    let segments = lab.folder.path().join("segments").read_dir().unwrap();
    let first = segments.map(|file| file.unwrap().path()).min().unwrap();
    let mut bytes = std::fs::read(&first).unwrap();
    bytes[250] ^= 1;
    std::fs::write(first, bytes).unwrap();

    lab.reopen_after(SECOND);
    assert!(lab.stream("s").get(ids[0]).is_err());
    lab.pass(SECOND);
    assert_eq!(lab.stream("s").len().unwrap(), 60);
    lab.pass(3 * SECOND);
    assert_eq!(lab.ids("s"), young);
}

/// Lets retention run, and returns how many entries each of its turns removed.
fn turns_of_retention(lab: &Lab) -> Vec<u64> {
    let mut events = lab.store.subscribe(100_000);
    lab.pass(2 * SECOND);
    let trims = events.take_uncommitted().into_iter().filter_map(|(_, event)| match event.kind {
        EventKind::Trimmed { removed, .. } => Some(removed),
        _ => None,
    });
    trims.collect()
}

#[test]
fn retention_goes_through_pending_entries_a_thousand_at_a_time() {
    let lab = Lab::new();
    let (ids, group) = (lab.fill("s", 5000), lab.group("s"));
    read(&group, "a", ids.len());
    let held = Vec::from_iter(ids.iter().copied().skip(1).step_by(2));
    group.ack(ids.iter().copied().step_by(2)).unwrap();
    let policy = StreamPolicy::new().max_len(100);
    lab.stream("s").update_policy(&policy.clone().references(References::Acked)).unwrap();
    assert_eq!(turns_of_retention(&lab), [1000, 1000, 500]);
    assert_eq!(lab.ids("s"), held);

    // The same holds for those that it has passed, once they are acknowledged.
    group.ack(held[..1200].iter().copied()).unwrap();
    assert_eq!(turns_of_retention(&lab), [1000, 200]);

    lab.stream("s").update_policy(&policy.references(References::Delete)).unwrap();
    assert_eq!(turns_of_retention(&lab), [1000, 200]);
    assert_eq!(lab.ids("s"), held[2400..]);
    assert_eq!(pending(&group), held[2400..]);
}
