//! The quota, and the limit on pending entries.

use std::time::Duration;

use thalweg::{
    AppendOptions, ClaimOptions, Error, Group, GroupPolicy, GroupReadFrom, GroupReadOptions, Id,
    References, Release, Start, StreamPolicy, Trim, Wait,
};

use crate::lab::{Lab, SECOND, delivered, pending, read, served};

#[test]
fn a_stream_at_its_quota_refuses_appends_until_entries_go() {
    let lab = Lab::new();
    let stream = lab.stream("s");
    let once = AppendOptions::new().idempotent("producer", "key");
    stream.append_with(&once, [("k", "v")]).unwrap();
    let ids = lab.fill("s", 20);
    lab.store.checkpoint().unwrap();
    stream.update_policy(&StreamPolicy::new().quota(stream.stored_bytes().unwrap())).unwrap();
    let append = || stream.append([("v", [7; 100])]);
    let fill_up = || (0..100).take_while(|_| append().is_ok()).count();

    assert!(matches!(append(), Err(Error::QuotaReached { .. })));
    assert!(stream.append_with(&once, [("k", "v")]).unwrap().duplicate);
    assert_eq!(stream.len().unwrap(), 21);
    lab.fill("other", 1);

    // Neither of these frees a file: all the entries are in one segment.
    stream.trim(Trim::max_len(16)).unwrap();
    assert!((4..=8).contains(&fill_up()));
    stream.delete(ids[10..15].iter().copied(), References::Keep).unwrap();
    assert_eq!(fill_up(), 0, "deleted entries count for as long as they are on disk");
    lab.store.compact().unwrap();
    assert!((4..=10).contains(&fill_up()));
    stream.update_policy(&StreamPolicy::new().quota(0)).unwrap();
    assert_eq!(fill_up(), 100);
}

fn limited_group(lab: &Lab) -> Group {
    let group = lab.group("s");
    group.update_policy(&GroupPolicy::new().max_pending(3).dead_letter(9, "dead")).unwrap();
    group
}

#[test]
fn a_group_gets_no_more_than_its_limit_and_others_are_not_held_back() {
    let lab = Lab::new();
    let (group, ids) = (limited_group(&lab), lab.fill("s", 10));
    assert_eq!(read(&group, "a", 2), ids[..2]);
    assert_eq!(read(&group, "b", 9), ids[2..3]);
    assert_eq!(read(&group, "b", 9), []);
    let no_ack = || {
        let options = GroupReadOptions::new().no_ack();
        delivered(group.consumer("b").read_with(GroupReadFrom::New, &options, Wait::No).unwrap())
    };
    assert_eq!(no_ack(), []);
    let other = lab.stream("s").create_group("other", Start::Beginning).unwrap();
    assert_eq!(read(&other, "a", 99), ids);

    let claimed = group.consumer("b").claim([ids[0]], &ClaimOptions::new(Duration::ZERO));
    assert_eq!(claimed.unwrap().ids, [ids[0]]);
    group.ack([ids[0]]).unwrap();
    assert_eq!(no_ack(), ids[3..]);
}

#[test]
fn whatever_makes_room_wakes_a_waiting_reader() {
    let ways: [fn(&Lab, &Group, Id); 8] = [
        |_, group, id| drop(group.ack([id])),
        |_, group, id| drop(group.ack_and_delete([id], References::Keep)),
        |_, group, id| drop(group.release([id], Release::Fatal)),
        |_, group, _| drop(group.consumer("a").remove()),
        |_, group, _| drop(group.update_policy(&GroupPolicy::new().max_pending(4))),
        |_, group, _| drop(group.reset_policy()),
        |lab, _, id| drop(lab.stream("s").delete([id], References::Delete)),
        |lab, _, _| {
            let policy = StreamPolicy::new().max_len(4).references(References::Delete);
            lab.stream("s").update_policy(&policy).unwrap();
            lab.pass(SECOND);
        },
    ];
    for (number, way) in ways.into_iter().enumerate() {
        let lab = Lab::new();
        let (group, mut ids) = (limited_group(&lab), lab.fill("s", 4));
        read(&group, "a", 9);
        let waiting = lab.block("s", "b", &GroupReadOptions::new().count(1));
        ids.extend(lab.fill("s", 1));
        assert_eq!(pending(&group), ids[..3]);
        way(&lab, &group, ids[0]);
        assert_eq!(served(waiting), [ids[3]], "way {number}");
    }
}

#[test]
fn a_reader_whose_own_dead_letter_makes_room_does_not_sleep() {
    let lab = Lab::new();
    let (group, ids) = (lab.group("s"), lab.fill("s", 2));
    group.update_policy(&GroupPolicy::new().max_pending(1).dead_letter(1, "dead")).unwrap();
    assert_eq!(read(&group, "a", 9), [ids[0]]);
    let waiting = lab.block("s", "b", &GroupReadOptions::new().claim(Duration::ZERO));
    assert_eq!(served(waiting), [ids[1]]);
}

#[test]
fn rows_whose_entries_are_gone_do_not_hold_a_group_back() {
    let removals: [fn(&Lab, &[Id]); 4] = [
        |lab, _| _ = lab.stream("s").trim(Trim::max_len(7)).unwrap(),
        |lab, ids| _ = lab.stream("s").delete(ids.iter().copied(), References::Keep).unwrap(),
        |lab, _| {
            lab.stream("s").update_policy(&StreamPolicy::new().max_age(10 * SECOND)).unwrap();
            lab.pass(5 * SECOND);
        },
        |lab, ids| {
            let other = lab.stream("s").create_group("other", Start::Beginning).unwrap();
            read(&other, "c", 3);
            other.ack_and_delete(ids.iter().copied(), References::Keep).unwrap();
        },
    ];
    for (remove, reopens) in removals.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut lab = Lab::new();
        let (group, mut ids) = (limited_group(&lab), lab.fill("s", 3));
        lab.pass(5 * SECOND);
        ids.extend(lab.fill("s", 7));
        assert_eq!(read(&group, "a", 9), ids[..3]);
        let waiting = (!reopens).then(|| lab.block("s", "b", &GroupReadOptions::new()));
        remove(&lab, &ids[..3]);
        if reopens {
            lab.reopen_after(Duration::ZERO);
        }
        let group = lab.stream("s").group("g");
        assert_eq!(waiting.map_or_else(|| read(&group, "b", 9), served), ids[3..6]);
        assert_eq!((read(&group, "b", 9), pending(&group)), (vec![], ids[..6].to_vec()));
    }
}

#[test]
fn a_row_deleted_between_live_ones_makes_room_for_exactly_one_entry() {
    let mut lab = Lab::new();
    let (group, ids) = (limited_group(&lab), lab.fill("s", 10));
    read(&group, "a", 9);
    lab.stream("s").delete([ids[1]], References::Keep).unwrap();
    assert_eq!(read(&group, "a", 9), [ids[3]]);
    lab.stream("s").delete([ids[2]], References::Keep).unwrap();
    lab.reopen_after(Duration::ZERO);
    let group = lab.stream("s").group("g");
    assert_eq!(read(&group, "a", 9), [ids[4]]);
    group.ack([ids[1]]).unwrap();
    assert_eq!(read(&group, "a", 9), []);
}
