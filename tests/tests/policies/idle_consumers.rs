//! Consumers that have gone away.

use thalweg::{Group, GroupPolicy, GroupReadOptions, PendingQuery};

use crate::lab::{Lab, SECOND, pending, read, served};

fn group_with_limit(lab: &Lab) -> Group {
    let group = lab.group("s");
    group.update_policy(&GroupPolicy::new().consumer_idle(10 * SECOND)).unwrap();
    group
}

fn names(group: &Group) -> Vec<String> {
    let consumers = group.consumers().unwrap();
    consumers.iter().map(|it| it.name.to_string()).collect()
}

#[test]
fn an_idle_consumer_goes_and_all_its_entries_are_released() {
    let lab = Lab::new();
    let (group, ids) = (group_with_limit(&lab), lab.fill("s", 2500));
    read(&group, "gone", usize::MAX);
    read(&group, "polling", 1);
    lab.pass(9 * SECOND);
    assert_eq!(names(&group), ["gone", "polling"]);
    read(&group, "polling", 1);
    lab.pass(SECOND);
    assert_eq!((names(&group), pending(&group)), (vec!["polling".into()], ids));
    let rows = group.pending(&PendingQuery::new(usize::MAX)).unwrap();
    assert!(rows.iter().all(|row| row.consumer.is_none() && row.deliveries == 1));

    lab.pass(9 * SECOND);
    assert!(names(&group).is_empty());
}

#[test]
fn a_waiting_claimer_takes_over_at_once() {
    let lab = Lab::new();
    let (group, ids) = (group_with_limit(&lab), lab.fill("s", 2));
    read(&group, "gone", 2);
    let heir = lab.block("s", "heir", &GroupReadOptions::new().claim(3600 * SECOND));
    lab.pass(10 * SECOND);
    assert_eq!((served(heir), names(&group)), (ids, vec!["heir".into()]));
}

#[test]
fn a_consumer_is_not_idle_until_its_wait_has_ended() {
    let lab = Lab::new();
    let group = group_with_limit(&lab);
    let waiting = lab.block("s", "patient", &GroupReadOptions::new());
    lab.pass(60 * SECOND);
    lab.pass(9 * SECOND);
    drop(waiting);
    lab.pass(9 * SECOND);
    assert_eq!(names(&group), ["patient"]);
    lab.pass(SECOND);
    assert!(names(&group).is_empty());
}

#[test]
fn time_that_the_store_was_down_does_not_count() {
    let mut lab = Lab::new();
    read(&group_with_limit(&lab), "c", 1);
    lab.reopen_after(3600 * SECOND);
    let group = lab.stream("s").group("g");
    lab.pass(9 * SECOND);
    assert_eq!(names(&group), ["c"]);
    lab.pass(SECOND);
    assert!(names(&group).is_empty());
}

#[test]
fn its_spent_entries_become_dead_letters_that_name_it() {
    let lab = Lab::new();
    let group = group_with_limit(&lab);
    group.update_policy(&GroupPolicy::new().dead_letter(1, "dead")).unwrap();
    lab.fill("s", 1);
    read(&group, "gone", 1);
    lab.pass(10 * SECOND);
    let letter = lab.stream("dead").range(..).unwrap().next().unwrap().unwrap();
    assert_eq!(letter.dead_letter_sources()[0].consumer, "gone");
    assert!(names(&group).is_empty() && pending(&group).is_empty());
}
