//! Entries that have had all their deliveries.

use std::time::Duration;

use thalweg::{
    AutoClaimOptions, ClaimOptions, Error, EventKind, Group, GroupPolicy, GroupReadFrom,
    GroupReadOptions, Id, LastIdOptions, References, Release, ReleaseOptions, StreamPolicy, Wait,
};

use crate::lab::{Lab, SECOND, delivered, pending, read, served};

/// Three entries pending under `first`; the first two have had both their deliveries.
fn two_spent(lab: &Lab) -> (Group, Vec<Id>) {
    let (ids, group) = (lab.fill("s", 3), lab.group("s"));
    group.update_policy(&GroupPolicy::new().dead_letter(2, "dead")).unwrap();
    read(&group, "first", 3);
    assert_eq!(history(&group, 2), ids[..2]);
    (group, ids)
}

fn history(group: &Group, count: usize) -> Vec<Id> {
    let (from, options) =
        (GroupReadFrom::PendingAfter(Id::MIN), GroupReadOptions::new().count(count));
    delivered(group.consumer("first").read_with(from, &options, Wait::No).unwrap())
}

fn at_once() -> ClaimOptions {
    ClaimOptions::new(Duration::ZERO)
}

/// The IDs that the entries of `dead` had in their source.
fn dead(lab: &Lab) -> Vec<Id> {
    let entries = lab.stream("dead").range(..).unwrap();
    entries.map(|entry| entry.unwrap().dead_letter_sources()[0].id).collect()
}

#[test]
fn every_way_of_delivering_again_moves_a_spent_entry_in_one_commit() {
    type Way = fn(&Group, &[Id]) -> Vec<Id>;
    let ways: [Way; 5] = [
        |group, ids| group.consumer("next").claim(ids.to_vec(), &at_once()).unwrap().ids,
        |group, _| {
            let pass = group.consumer("next").auto_claim(&AutoClaimOptions::new(Duration::ZERO));
            pass.unwrap().claimed.ids
        },
        |group, _| {
            let options = GroupReadOptions::new().claim(Duration::ZERO);
            delivered(
                group.consumer("next").read_with(GroupReadFrom::New, &options, Wait::No).unwrap(),
            )
        },
        |group, _| history(group, 1),
        |group, ids| {
            group.release_with(ids.to_vec(), &ReleaseOptions::new(Release::Fail)).unwrap().ids
        },
    ];
    for way in ways {
        let mut lab = Lab::new();
        let (_, ids) = two_spent(&lab);
        // So that the policy and the entries have to come from the disk.
        lab.reopen_after(SECOND);
        let group = lab.stream("s").group("g");
        assert_eq!(way(&group, &ids), ids[2..]);
        assert_eq!((dead(&lab), pending(&group)), (ids[..2].to_vec(), ids[2..].to_vec()));
        assert_eq!(lab.ids("s"), ids);
        let stats = lab.store.stats();
        assert_eq!((stats.commits, stats.dead_letters, stats.dead_letters_held), (1, 2, 0));
    }
}

#[test]
fn a_letter_has_the_original_fields_and_then_its_source() {
    let lab = Lab::new();
    let group = lab.group("s");
    group.update_policy(&GroupPolicy::new().dead_letter(9, "dead")).unwrap();
    let own = [("a", "1"), ("dead-letter-stream", "forged"), ("a", "2")];
    let id = lab.stream("s").append(own).unwrap();
    read(&group, "worker", 1);
    let mut events = lab.store.subscribe(10);
    assert_eq!(group.release([id], Release::Fatal).unwrap(), 1);

    let letter = lab.stream("dead").range(..).unwrap().next().unwrap().unwrap();
    let id_text = id.to_string();
    let source = [
        ("dead-letter-stream", "s"),
        ("dead-letter-id", &id_text),
        ("dead-letter-group", "g"),
        ("dead-letter-consumer", "worker"),
        ("dead-letter-deliveries", "1"),
    ];
    let expected =
        own.iter().chain(&source).map(|(name, value)| (name.as_bytes(), value.as_bytes()));
    assert!(letter.fields().eq(expected), "{letter:?}");
    let last_event = std::iter::from_fn(|| events.receive(Wait::No).unwrap()).last().unwrap();
    assert!(
        matches!(last_event.kind, EventKind::DeadLettered { target, ids, .. } if target == "dead" && ids == [id])
    );

    let review = lab.group("dead");
    review.update_policy(&GroupPolicy::new().dead_letter(1, "buried")).unwrap();
    review.release(read(&review, "human", 1), Release::Fail).unwrap();
    let letter = lab.stream("buried").range(..).unwrap().next().unwrap().unwrap();
    let sources = letter.dead_letter_sources();
    assert_eq!(Vec::from_iter(sources.iter().map(|it| it.stream.to_string())), ["dead", "s"]);
    assert_eq!(lab.stream("s").get(id).unwrap().unwrap().dead_letter_sources(), []);
}

#[test]
fn what_is_not_a_delivery_moves_nothing() {
    let lab = Lab::new();
    let (group, ids) = two_spent(&lab);
    let next = group.consumer("next");
    assert_eq!(next.claim(ids.clone(), &ClaimOptions::new(SECOND)).unwrap().dead_lettered, []);
    assert_eq!(next.claim(ids.clone(), &at_once().ids_only()).unwrap().ids, ids);
    assert_eq!(group.release(ids.clone(), Release::Silent).unwrap(), 3);
    assert!(!lab.stream("dead").exists().unwrap());
    assert_eq!(next.claim(ids.clone(), &at_once()).unwrap().ids, ids);
}

#[test]
fn naming_an_entry_twice_neither_doubles_its_letter_nor_passes_the_limit() {
    let lab = Lab::new();
    let (group, ids) = two_spent(&lab);
    let named = [ids[0], ids[0], ids[2], ids[2]];
    let claimed = group.consumer("next").claim(named, &at_once().force()).unwrap();
    assert_eq!((claimed.dead_lettered, claimed.ids), (vec![ids[0]], vec![ids[2]]));
    let fatal = ReleaseOptions::new(Release::Fatal).force();
    assert_eq!(group.release_with([ids[1], ids[1]], &fatal).unwrap().count(), 1);
    assert_eq!((dead(&lab), pending(&group)), (ids[..2].to_vec(), ids[2..].to_vec()));
}

#[test]
fn a_refused_letter_stays_pending_and_holds_no_other_entry_back() {
    let obstacles: [[fn(&Lab); 2]; 2] = [
        [
            |lab| lab.stream("dead").update_policy(&StreamPolicy::new().quota(1)).unwrap(),
            |lab| assert!(lab.stream("dead").remove().unwrap()),
        ],
        [
            |lab| lab.stream("dead").set_last_id(Id::MAX, &LastIdOptions::new()).unwrap(),
            |lab| assert!(lab.stream("dead").remove().unwrap()),
        ],
    ];
    for [obstruct, clear] in obstacles {
        let lab = Lab::new();
        let (group, ids) = two_spent(&lab);
        lab.fill("dead", 1);
        obstruct(&lab);
        let claimed = group.consumer("next").claim(ids.clone(), &at_once()).unwrap();
        assert_eq!((claimed.ids, claimed.held), (ids[2..].to_vec(), ids[..2].to_vec()));
        assert_eq!(history(&group, 9), []);
        let released = group.release_with([ids[0]], &ReleaseOptions::new(Release::Fatal)).unwrap();
        assert_eq!((released.ids, released.held), (vec![ids[0]], vec![ids[0]]));
        assert_eq!((pending(&group), lab.ids("dead").len()), (ids.clone(), 1));
        assert_eq!(lab.store.stats().dead_letters_held, 5);

        clear(&lab);
        group.consumer("next").claim(ids.clone(), &at_once()).unwrap();
        assert_eq!((dead(&lab), pending(&group)), (ids, vec![]));
    }
}

#[test]
fn a_target_of_another_type_holds_the_letters_back() {
    let lab = Lab::new();
    let (group, ids) = two_spent(&lab);
    lab.store.string("dead").set("taken").unwrap();
    let claimed = group.consumer("next").claim(ids.clone(), &at_once()).unwrap();
    assert_eq!((claimed.ids, claimed.held), (ids[2..].to_vec(), ids[..2].to_vec()));
    assert_eq!(history(&group, 9), []);
    assert_eq!(lab.store.string("dead").get().unwrap().unwrap(), b"taken");

    lab.store.string("dead").remove().unwrap();
    group.consumer("next").claim(ids.clone(), &at_once()).unwrap();
    assert_eq!((dead(&lab), pending(&group)), (ids, vec![]));
}

#[test]
fn a_target_that_fills_midway_takes_what_fits() {
    let lab = Lab::new();
    let (group, ids) = two_spent(&lab);
    lab.group("dead");
    lab.stream("dead").update_policy(&StreamPolicy::new().quota(1)).unwrap();
    let claimed = group.consumer("next").claim(ids.clone(), &at_once()).unwrap();
    assert_eq!((claimed.dead_lettered, claimed.held), (vec![ids[0]], vec![ids[1]]));
}

#[test]
fn a_stream_is_never_its_own_target() {
    let lab = Lab::new();
    let (group, ids) = two_spent(&lab);
    let refused = group.update_policy(&GroupPolicy::new().dead_letter(1, "s").max_pending(1));
    assert!(matches!(refused, Err(Error::InvalidArgument(_))));
    assert_eq!(group.limits().unwrap().max_pending, None);

    lab.stream("s").rename("dead").unwrap();
    let renamed = lab.stream("dead").group("g").consumer("next");
    assert_eq!(renamed.claim(ids.clone(), &at_once()).unwrap().held, ids[..2]);
    assert_eq!(lab.ids("dead"), ids);
}

#[test]
fn an_entry_that_is_gone_makes_no_letter() {
    let lab = Lab::new();
    let (group, ids) = two_spent(&lab);
    lab.stream("s").delete([ids[0]], References::Keep).unwrap();
    assert_eq!(history(&group, 1), [ids[0]]);
    assert_eq!(group.release([ids[0]], Release::Fatal).unwrap(), 1);
    assert_eq!(group.consumer("next").claim([ids[0]], &at_once()).unwrap().dropped, [ids[0]]);
    assert_eq!(dead(&lab), []);
}

#[test]
fn an_entry_of_the_largest_size_can_be_moved() {
    let lab = Lab::new();
    let group = lab.group("s");
    group.update_policy(&GroupPolicy::new().dead_letter(1, "dead")).unwrap();
    let id = lab.stream("s").append([("v", [0; 996])]).unwrap();
    group.release(read(&group, "c", 1), Release::Fail).unwrap();
    assert_eq!(dead(&lab), [id]);
}

#[test]
fn a_waiting_claimer_moves_spent_entries_and_wakes_the_targets_readers() {
    let lab = Lab::new();
    let (group, ids) = two_spent(&lab);
    group.ack([ids[2]]).unwrap();
    lab.group("dead");
    let reviewer = lab.block("dead", "human", &GroupReadOptions::new());
    let claimer = lab.block("s", "next", &GroupReadOptions::new().claim(SECOND));
    lab.pass(SECOND);
    assert_eq!(dead(&lab), ids[..2]);
    assert_eq!((served(reviewer), served(claimer)), (lab.ids("dead"), vec![]));
}

#[test]
fn more_letters_than_one_commit_takes_go_in_the_next() {
    let mut lab = Lab::new();
    let group = lab.group("s");
    let append =
        |tx: &thalweg::Session| (0..10_500).map(|_| tx.stream("s").append([("k", "v")])).collect();
    let ids: Vec<Id> = lab.store.transaction(append).unwrap();
    read(&group, "first", usize::MAX);
    group.update_policy(&GroupPolicy::new().dead_letter(1, "dead")).unwrap();
    lab.reopen_after(SECOND);
    let group = lab.stream("s").group("g");
    assert_eq!((history(&group, 1), pending(&group).len()), (vec![], 500));
    assert_eq!((history(&group, 1), dead(&lab)), (vec![], ids));
}

#[test]
fn spent_entries_in_damaged_blocks_hold_up_no_others() {
    let limit = GroupPolicy::new().dead_letter(1, "dead");
    // Entries time out, their consumer is removed, or they were released before there was a limit.
    // The last case has more damaged entries than housekeeping takes in one turn.
    for (policy, count, segments, are_released) in [
        (limit.clone().ack_wait(SECOND), 60, 1, false),
        (limit.clone().consumer_idle(SECOND), 60, 1, false),
        (limit.ack_wait(SECOND), 1500, 40, true),
    ] {
        let mut lab = Lab::new();
        let (ids, group) = (lab.fill("s", count), lab.group("s"));
        read(&group, "first", count);
        group.release(ids.iter().copied().filter(|_| are_released), Release::Fail).unwrap();
        lab.damage(segments, (250..4000).step_by(100));
        let (stream, group) = (lab.stream("s"), lab.stream("s").group("g"));
        let damaged = Vec::from_iter(ids.iter().copied().filter(|id| stream.get(*id).is_err()));
        assert!((if are_released { 1001 } else { 1 }..count).contains(&damaged.len()));

        group.update_policy(&policy).unwrap();
        (0..3).for_each(|_| lab.pass(SECOND));
        assert_eq!(pending(&group), damaged);
        assert_eq!(lab.ids("dead").len(), count - damaged.len());
        let claimed = group.consumer("b").claim([damaged[0]], &ClaimOptions::new(Duration::ZERO));
        assert!(matches!(claimed, Err(Error::Damaged(_))));
    }
}
