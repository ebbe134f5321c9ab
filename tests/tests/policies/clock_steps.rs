//! Policies while the wall clock is wrong, and after it has been put right.

use std::time::Duration;

use thalweg::{AppendOptions, GroupPolicy, StreamPolicy};

use crate::lab::{Lab, SECOND, read};

const YEAR: i64 = 365 * 86_400;
const MINUTE: Duration = Duration::from_secs(60);

fn keep_for(lab: &Lab, age: Duration) {
    lab.stream("s").update_policy(&StreamPolicy::new().max_age(age)).unwrap();
}

#[test]
fn entries_age_out_again_after_some_were_appended_in_the_future() {
    // In memory, in the tail journal and in segments, with and without a restart.
    for (count, reopens) in [(1, false), (1, true), (4, true), (100, false), (100, true)] {
        let mut lab = Lab::new();
        lab.fill("s", count);
        lab.set_clock_error(YEAR);
        lab.fill("s", count);
        lab.set_clock_error(0);
        if reopens {
            lab.reopen_after(Duration::ZERO);
        }
        lab.fill("s", count);
        lab.pass(5 * SECOND);
        let young = lab.fill("s", count);
        if reopens {
            lab.reopen_after(Duration::ZERO);
        }
        keep_for(&lab, 10 * SECOND);

        lab.pass(4 * SECOND);
        assert_eq!(lab.ids("s").len(), 4 * count);
        lab.pass(SECOND);
        assert_eq!(lab.ids("s"), young);
        lab.pass(5 * SECOND);
        assert_eq!(lab.ids("s"), []);
    }
}

#[test]
fn an_entry_from_the_future_ages_out_with_no_later_append() {
    let lab = Lab::new();
    lab.set_clock_error(YEAR);
    let ids = lab.fill("s", 1);
    keep_for(&lab, 10 * SECOND);
    lab.pass(SECOND);
    lab.set_clock_error(0);
    lab.pass(SECOND);
    lab.pass(9 * SECOND);
    assert_eq!(lab.ids("s"), ids);
    lab.pass(SECOND);
    assert_eq!(lab.ids("s"), []);
}

#[test]
fn a_brief_step_ahead_removes_nothing_early() {
    let lab = Lab::new();
    let (group, ids) = (lab.group("s"), lab.fill("s", 3));
    let once = AppendOptions::new().idempotent("producer", "key");
    let first = lab.stream("t").append_with(&once, [("k", "v")]).unwrap();
    read(&group, "c", 1);
    keep_for(&lab, 10 * MINUTE);
    group.update_policy(&GroupPolicy::new().consumer_idle(MINUTE)).unwrap();

    for error in [YEAR, 0] {
        lab.set_clock_error(error);
        (0..2).for_each(|_| lab.pass(SECOND));
        assert_eq!(lab.ids("s"), ids);
        assert_eq!(group.consumers().unwrap().len(), 1);
        assert_eq!(lab.stream("t").append_with(&once, [("k", "v")]).unwrap().id, first.id);
    }
    lab.pass(10 * MINUTE);
    assert_eq!((lab.ids("s"), group.consumers().unwrap().len()), (vec![], 0));
}

#[test]
fn a_step_ahead_is_believed_after_an_hour_and_until_then_the_old_time_runs_on() {
    let lab = Lab::new();
    lab.fill("s", 1);
    keep_for(&lab, 120 * MINUTE);
    lab.pass(100 * MINUTE);
    let young = lab.fill("s", 1);
    lab.set_clock_error(YEAR);
    lab.pass(Duration::ZERO);

    lab.pass(20 * MINUTE);
    assert_eq!(lab.ids("s"), young);
    lab.pass(39 * MINUTE);
    assert_eq!(lab.ids("s"), young);
    lab.pass(MINUTE);
    assert_eq!(lab.ids("s"), []);
}

#[test]
fn an_append_while_the_clock_is_behind_makes_no_earlier_entry_look_old() {
    for count in [1, 100] {
        let mut lab = Lab::new();
        let mut ids = lab.fill("s", count);
        keep_for(&lab, 10 * MINUTE);
        lab.set_clock_error(-YEAR);
        lab.pass(SECOND);
        ids.extend(lab.fill("s", count));
        lab.set_clock_error(0);
        lab.reopen_after(MINUTE);
        lab.pass(SECOND);
        assert_eq!(lab.ids("s"), ids);
        lab.pass(9 * MINUTE);
        assert_eq!(lab.ids("s"), []);
    }
}

#[test]
fn a_consumer_that_was_seen_in_the_future_is_still_removed() {
    let mut lab = Lab::new();
    let group = lab.group("s");
    group.update_policy(&GroupPolicy::new().consumer_idle(MINUTE)).unwrap();
    lab.set_clock_error(YEAR);
    read(&group, "c", 1);
    lab.set_clock_error(0);
    lab.reopen_after(SECOND);
    let consumers = || lab.stream("s").group("g").consumers().unwrap().len();
    lab.pass(59 * SECOND);
    assert_eq!(consumers(), 1);
    lab.pass(SECOND);
    assert_eq!(consumers(), 0);
}
