//! The wait for an acknowledgement, back-off, and released entries that come back by themselves.

use std::collections::BTreeSet;
use std::time::Duration;

use thalweg::{
    AutoClaimOptions, ClaimOptions, Group, GroupPolicy, GroupReadFrom, GroupReadOptions, Id,
    PendingEntry, PendingQuery, PolicyRule, References, Release, Start, StreamPolicy, Trim, Wait,
};

use crate::lab::{Lab, SECOND, delivered, pending, read, served};

const MS: Duration = Duration::from_millis(1);
const YEAR_SECONDS: i64 = 365 * 86_400;

fn ack_wait() -> GroupPolicy {
    GroupPolicy::new().ack_wait(30 * SECOND)
}

fn backoff() -> GroupPolicy {
    GroupPolicy::new().backoff(10 * SECOND, 60 * SECOND)
}

/// A group whose consumer "a" has read `count` entries.
fn working(lab: &Lab, policy: &GroupPolicy, count: usize) -> (Group, Vec<Id>) {
    let (group, ids) = (lab.group("s"), lab.fill("s", count));
    group.update_policy(policy).unwrap();
    assert_eq!(read(&group, "a", count), ids);
    (group, ids)
}

fn rows(group: &Group) -> Vec<PendingEntry> {
    group.pending(&PendingQuery::new(usize::MAX)).unwrap()
}

/// How long each released row has yet to wait.
fn waits(group: &Group) -> Vec<Duration> {
    let wait = |row: &PendingEntry| row.due_at?.duration_since(row.delivered_at + row.idle).ok();
    rows(group).iter().map(|row| wait(row).unwrap_or_default()).collect()
}

fn read_with(group: &Group, options: &GroupReadOptions) -> Vec<Id> {
    delivered(group.consumer("b").read_with(GroupReadFrom::New, options, Wait::No).unwrap())
}

#[test]
fn an_entry_that_is_not_acknowledged_in_time_comes_back_ahead_of_new_ones() {
    let lab = Lab::new();
    let (group, ids) = working(&lab, &ack_wait(), 3);
    assert!(rows(&group).iter().all(|row| row.due_at == Some(row.delivered_at + 30 * SECOND)));
    group.ack([ids[1]]).unwrap();
    lab.pass(30 * SECOND - MS);
    assert_eq!(read(&group, "b", 9), []);
    let new = lab.fill("s", 2);
    lab.pass(MS);
    assert_eq!(read(&group, "b", 1), [ids[0]]);
    assert_eq!(read(&group, "b", 2), [ids[2], new[0]]);
    assert_eq!(Vec::from_iter(rows(&group).iter().map(|row| row.deliveries)), [2, 2, 1]);
}

#[test]
fn without_either_setting_a_released_entry_must_be_claimed() {
    let lab = Lab::new();
    let (group, ids) = working(&lab, &GroupPolicy::new().max_pending(9), 1);
    group.release(ids.clone(), Release::Fail).unwrap();
    assert_eq!(read(&group, "b", 1), []);
    let waiting = lab.block("s", "b", &GroupReadOptions::new());
    group.update_policy(&ack_wait()).unwrap();
    assert_eq!(served(waiting), ids);
}

#[test]
fn a_blocked_reader_wakes_after_the_timeout_and_the_back_off() {
    let lab = Lab::new();
    let (group, ids) = working(&lab, &ack_wait().backoff(10 * SECOND, 60 * SECOND), 1);
    let waiting = lab.block("s", "b", &GroupReadOptions::new());
    lab.pass(30 * SECOND);
    lab.pass(waits(&group)[0] - MS);
    assert_eq!(rows(&group)[0].consumer, None);
    lab.pass(MS);
    assert_eq!(served(waiting), ids);
}

#[test]
fn the_wait_doubles_up_to_the_longest_with_a_fifth_of_jitter() {
    let lab = Lab::new();
    let (group, ids) = working(&lab, &backoff(), 100);
    for wait in [10, 20, 40, 60, 60].map(|seconds| seconds * SECOND) {
        group.release(ids.clone(), Release::Fail).unwrap();
        let waits = BTreeSet::from_iter(waits(&group));
        let (shortest, longest) = (*waits.first().unwrap(), *waits.last().unwrap());
        assert!(wait <= shortest && shortest + wait / 10 < longest && longest <= wait * 6 / 5);
        lab.pass(shortest - MS);
        assert_eq!(read(&group, "a", 100), []);
        lab.pass(longest - shortest + MS);
        assert_eq!(read(&group, "a", 100).len(), 100);
    }
}

#[test]
fn a_back_off_holds_against_all_but_a_claim_by_id_with_no_idle_time() {
    let lab = Lab::new();
    let (group, ids) = working(&lab, &backoff(), 1);
    group.release(ids.clone(), Release::Fail).unwrap();
    let claim =
        |idle| group.consumer("b").claim(ids.clone(), &ClaimOptions::new(idle)).unwrap().ids;
    for idle in [Duration::ZERO, MS] {
        assert_eq!(read_with(&group, &GroupReadOptions::new().claim(idle)), []);
        let pass = group.consumer("b").auto_claim(&AutoClaimOptions::new(idle)).unwrap();
        assert_eq!(pass.claimed.ids, []);
    }
    assert_eq!((claim(MS), claim(Duration::ZERO)), (vec![], ids.clone()));

    group.release(ids.clone(), Release::Fail).unwrap();
    lab.pass(24 * SECOND);
    assert_eq!(claim(3600 * SECOND), ids);
}

#[test]
fn silent_skips_the_wait_and_fatal_is_not_retried() {
    let lab = Lab::new();
    let (group, ids) = working(&lab, &backoff(), 2);
    group.release([ids[0]], Release::Fatal).unwrap();
    group.release([ids[1]], Release::Silent).unwrap();
    assert_eq!(read(&group, "b", 9), [ids[1]]);
    lab.pass(3600 * SECOND);
    assert_eq!((read(&group, "b", 9), pending(&group)), (vec![], ids));
}

#[test]
fn the_owner_extends_its_time_by_claiming_the_id() {
    let lab = Lab::new();
    let (group, ids) = working(&lab, &ack_wait(), 1);
    lab.pass(20 * SECOND);
    group.consumer("a").claim(ids.clone(), &ClaimOptions::new(Duration::ZERO).ids_only()).unwrap();
    lab.pass(29 * SECOND);
    assert_eq!((read(&group, "b", 1), rows(&group)[0].deliveries), (vec![], 1));
    lab.pass(SECOND);
    assert_eq!(read(&group, "b", 1), ids);
}

#[test]
fn due_times_survive_a_restart() {
    let mut lab = Lab::new();
    let (group, ids) = working(&lab, &ack_wait().backoff(10 * SECOND, 60 * SECOND), 20);
    group.release(ids[..10].to_vec(), Release::Fail).unwrap();
    let due = |group: &Group| Vec::from_iter(rows(group).iter().map(|row| row.due_at));
    let before = due(&group);
    lab.reopen_after(5 * SECOND);
    let group = lab.stream("s").group("g");
    assert_eq!((due(&group), read(&group, "b", 99)), (before, vec![]));
    lab.pass(25 * SECOND);
    assert_eq!((group.info().unwrap().released, read(&group, "b", 99).len()), (20, 10));
}

#[test]
fn spent_entries_become_dead_letters_unaided_from_cold_blocks() {
    let mut lab = Lab::new();
    working(&lab, &ack_wait().dead_letter(1, "dead"), 2500);
    lab.reopen_after(30 * SECOND);
    lab.pass(Duration::ZERO);
    assert_eq!((lab.ids("dead").len(), pending(&lab.stream("s").group("g"))), (2500, vec![]));
}

#[test]
fn spent_entries_wait_for_a_target_that_refuses_them() {
    let lab = Lab::new();
    lab.fill("dead", 1);
    lab.stream("dead").update_policy(&StreamPolicy::new().quota(1)).unwrap();
    let (group, ids) = working(&lab, &ack_wait().dead_letter(1, "dead"), 2);
    lab.pass(30 * SECOND);
    let new = lab.fill("s", 1);
    assert_eq!((pending(&group), read(&group, "b", 9)), (ids, new.clone()));
    lab.stream("dead").reset_policy().unwrap();
    lab.pass(SECOND);
    assert_eq!((lab.ids("dead").len(), pending(&group)), (3, new));
}

#[test]
fn a_change_of_policy_applies_to_what_is_pending() {
    let lab = Lab::new();
    let (group, ids) = working(&lab, &GroupPolicy::new(), 2);
    lab.pass(60 * SECOND);
    let slow = ack_wait().backoff(3600 * SECOND, 3600 * SECOND);
    let rule = PolicyRule::new("s").groups("*", slow);
    lab.store.configure(|settings| settings.policies = vec![rule]).unwrap();
    lab.pass(Duration::ZERO);
    assert!(waits(&group).iter().all(|wait| *wait >= 3600 * SECOND));

    group.update_policy(&backoff()).unwrap();
    lab.pass(Duration::ZERO);
    assert!(waits(&group).iter().all(|wait| (10 * SECOND..=12 * SECOND).contains(wait)));

    group.update_policy(&GroupPolicy::new().backoff(Duration::ZERO, Duration::ZERO)).unwrap();
    let first = read(&group, "b", 1);
    group.update_policy(&GroupPolicy::new().ack_wait(Duration::ZERO)).unwrap();
    lab.pass(3600 * SECOND);
    assert_eq!((first.len(), read(&group, "b", 9), group.info().unwrap().released), (1, vec![], 1));
    assert_eq!(read_with(&group, &GroupReadOptions::new().claim(MS)).len(), ids.len());
}

#[test]
fn a_lower_limit_on_deliveries_ends_the_waits_of_spent_entries() {
    let lab = Lab::new();
    let (group, ids) = working(&lab, &backoff(), 2);
    group.release(ids, Release::Fail).unwrap();
    group.update_policy(&GroupPolicy::new().dead_letter(1, "dead")).unwrap();
    lab.pass(Duration::ZERO);
    lab.pass(SECOND);
    assert_eq!((lab.ids("dead").len(), pending(&group)), (2, vec![]));
}

#[test]
fn no_entry_is_stranded_by_a_clock_that_was_ahead() {
    for policy in [backoff(), ack_wait()] {
        let lab = Lab::new();
        lab.set_clock_error(YEAR_SECONDS);
        let (group, ids) = working(&lab, &policy, 1);
        if policy == backoff() {
            group.release(ids.clone(), Release::Fail).unwrap();
        }
        lab.pass(SECOND);
        lab.set_clock_error(0);
        lab.pass(SECOND);
        lab.pass(12 * SECOND);
        assert_eq!(read(&group, "b", 1), ids);
    }
}

#[test]
fn a_full_group_still_retries_and_no_ack_ends_the_pending() {
    let lab = Lab::new();
    let (group, ids) = working(&lab, &ack_wait().max_pending(2), 2);
    let new = lab.fill("s", 1);
    lab.pass(30 * SECOND);
    assert_eq!(read(&group, "b", 9), ids);
    lab.pass(30 * SECOND);
    assert_eq!(read_with(&group, &GroupReadOptions::new().no_ack()), ids);
    assert_eq!((pending(&group), read(&group, "b", 9)), (vec![], new));
}

#[test]
fn an_idle_consumers_entries_back_off_too() {
    let lab = Lab::new();
    let (group, ids) = working(&lab, &backoff().consumer_idle(20 * SECOND), 1);
    lab.pass(20 * SECOND);
    assert_eq!(read(&group, "b", 1), []);
    lab.pass(12 * SECOND);
    assert_eq!(read(&group, "b", 1), ids);
}

#[test]
fn a_released_id_whose_entry_is_gone_is_dropped_when_it_falls_due() {
    let lab = Lab::new();
    let (group, ids) = working(&lab, &GroupPolicy::new(), 3);
    lab.stream("s").trim(Trim::max_len(2)).unwrap();
    assert_eq!(read_with(&group, &GroupReadOptions::new().claim(Duration::ZERO)), ids[1..]);
    lab.stream("s").delete([ids[2]], References::Keep).unwrap();
    group.update_policy(&ack_wait()).unwrap();
    lab.pass(30 * SECOND);
    assert_eq!((read(&group, "b", 9), pending(&group)), (vec![ids[1]], vec![ids[1]]));
}

#[test]
fn one_read_may_name_several_keys_and_repeat_one() {
    let mut lab = Lab::new();
    let (_, ids) = working(&lab, &ack_wait(), 30);
    let new = lab.fill("s", 30);
    let (_, others) = (lab.group("t"), lab.fill("t", 1));
    lab.reopen_after(30 * SECOND);
    lab.pass(Duration::ZERO);
    let streams = ["s", "t", "s"].map(|key| (key, GroupReadFrom::New));
    let options = GroupReadOptions::new().count(20);
    let found = lab.store.database(0).unwrap().read_group("g", "b", &streams, &options).unwrap();
    let found = Vec::from_iter(found.into_iter().map(|(_, it)| delivered(it)));
    assert_eq!(found, [ids[..20].to_vec(), others, [&ids[20..], &new[..10]].concat()]);
}

#[test]
fn entries_that_fall_due_together_are_handled_in_bounded_turns() {
    let lab = Lab::new();
    let (group, ids) = working(&lab, &ack_wait(), 10_500);
    let (new, before) = (lab.fill("s", 1), lab.store.last_commit());
    lab.pass(29 * SECOND);
    assert_eq!(lab.store.last_commit(), before);
    lab.pass(SECOND);
    assert_eq!(lab.store.last_commit(), before + 11);
    assert_eq!(read(&group, "b", usize::MAX), ids[..10_000]);
    assert_eq!(read(&group, "b", usize::MAX), [&ids[10_000..], &new].concat());
}

#[test]
fn after_the_cursor_moves_back_no_reply_has_an_entry_twice() {
    let lab = Lab::new();
    let (group, ids) = working(&lab, &ack_wait(), 4);
    group.release([ids[2]], Release::Fail).unwrap();
    group.set_cursor(Start::Beginning).unwrap();
    assert_eq!(read(&group, "b", 9), [ids[2], ids[0], ids[1]]);
    assert_eq!(read(&group, "b", 9), ids[2..]);

    // Redis's own option gives Redis's answer.
    group.release([ids[3]], Release::Fail).unwrap();
    group.set_cursor(Start::After(ids[2])).unwrap();
    assert_eq!(read_with(&group, &GroupReadOptions::new().claim(SECOND)), [ids[3]; 2]);
}
