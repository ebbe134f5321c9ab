//! The checker must reject each kind of fault, and accept what only looks like one.

use std::ops::Range;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::Violation::{AppearedAfterError, Impossible, Invented, Lost, Repeated};
use super::{check_log, check_register};
use crate::history::{Call, Operation, Outcome, Version};

fn version(value: u64) -> Version {
    Version { value, mark: String::new() }
}

fn log(values: &[u64]) -> Vec<Version> {
    values.iter().copied().map(version).collect()
}

fn operation(time: Range<u64>, call: Call, outcome: Outcome) -> Operation {
    let [start, end] = [time.start, time.end].map(Duration::from_secs);
    Operation { member: 0, start, end, call, outcome }
}

fn write(time: Range<u64>, value: u64) -> Operation {
    operation(time, Call::Write(value), Outcome::Done(Some(version(value))))
}

fn unknown(time: Range<u64>, value: u64) -> Operation {
    operation(time, Call::Write(value), Outcome::Unknown)
}

/// 0 stands for an empty object.
fn finds(time: Range<u64>, call: Call, value: u64) -> Operation {
    operation(time, call, Outcome::Done((value > 0).then(|| version(value))))
}

fn read(time: Range<u64>, value: u64) -> Operation {
    finds(time, Call::Read, value)
}

#[test]
fn a_read_may_be_stale_only_while_the_write_is_under_way() {
    for (start, verdict) in [(4, Ok(())), (5, Ok(())), (6, Err(Impossible(2)))] {
        let history = [write(0..1, 1), write(2..5, 2), read(start..7, 1)];
        assert_eq!(check_register(&history), verdict);
        assert_eq!(check_log(&history, &log(&[1, 2])), verdict);
    }
}

#[test]
fn a_read_may_neither_go_back_nor_see_the_future() {
    for history in [
        [write(0..9, 1), read(1..2, 1), read(3..4, 0)],
        [unknown(0..1, 1), read(1..2, 1), read(3..4, 0)],
        [read(0..1, 0), write(4..5, 1), read(2..3, 1)],
    ] {
        assert_eq!(check_register(&history), Err(Impossible(2)));
        assert_eq!(check_log(&history, &log(&[1])), Err(Impossible(2)));
    }
}

#[test]
fn a_lost_write_is_rejected() {
    let history = [write(0..1, 1), write(2..3, 2), finds(4..5, Call::Swap(3), 1)];
    assert_eq!(check_register(&history), Err(Impossible(2)));
    assert_eq!(check_log(&history[..2], &log(&[1])), Err(Lost(version(2))));
    let only_read = [unknown(0..1, 1), read(2..3, 1)];
    assert_eq!(check_log(&only_read, &[]), Err(Lost(version(1))));
    let renamed = [Version { value: 1, mark: "another ID".into() }];
    assert_eq!(check_log(&history[..1], &renamed), Err(Lost(version(1))));
}

#[test]
fn a_write_that_appears_after_an_error_is_rejected() {
    let refused = operation(0..1, Call::Write(1), Outcome::Refused("MASTERDOWN".into()));
    let history = [refused, read(2..3, 0), read(4..5, 1)];
    assert_eq!(check_register(&history[..2]), Ok(()));
    assert_eq!(check_register(&history), Err(AppearedAfterError(1)));
    assert_eq!(check_log(&history[..2], &log(&[1])), Err(AppearedAfterError(1)));
}

#[test]
fn a_write_without_a_reply_happens_late_or_never_but_not_twice() {
    let history = [unknown(0..1, 1), write(2..3, 2), read(4..5, 2), read(6..7, 1)];
    assert_eq!(check_register(&history), Ok(()));
    assert_eq!(check_log(&history, &log(&[2, 1])), Ok(()));
    assert_eq!(check_log(&history[..3], &log(&[2])), Ok(()));
    assert_eq!(check_log(&history, &log(&[1, 2, 1])), Err(Repeated(1)));
    let twice = [unknown(0..1, 1), read(2..3, 1), write(4..5, 2), read(6..7, 1)];
    assert_eq!(check_register(&twice), Err(Impossible(3)));
}

#[test]
fn a_log_keeps_the_order_of_time_and_holds_nothing_else() {
    assert_eq!(check_log(&[write(0..2, 1), write(1..3, 2)], &log(&[2, 1])), Ok(()));
    assert_eq!(check_log(&[write(0..1, 1), write(2..3, 2)], &log(&[2, 1])), Err(Impossible(0)));
    assert_eq!(check_log(&[write(0..1, 1)], &log(&[1, 7])), Err(Invented(7)));
}

/// The definition of linearizability, by trying every order.
fn has_order(left: &[Operation], held: Option<Version>) -> bool {
    let is_done = |it: &&Operation| it.outcome != Outcome::Unknown;
    let Some(first_end) = left.iter().filter(is_done).map(|it| it.end).min() else { return true };
    left.iter().enumerate().any(|(index, next)| {
        let fits = match (&next.outcome, next.call) {
            (Outcome::Done(seen), Call::Read | Call::Swap(_)) => *seen == held,
            _ => true,
        };
        let rest = [&left[..index], &left[index + 1..]].concat();
        let held = next.call.written().map(version).or(held.clone());
        next.start <= first_end && fits && has_order(&rest, held)
    })
}

#[test]
fn the_search_agrees_with_trying_every_order() {
    let (mut random, mut accepted) = (SmallRng::seed_from_u64(1), 0);
    for _ in 0..5000 {
        let history = Vec::from_iter((1..=6).map(|value| {
            let start = value + random.random_range(0..3);
            let (time, seen) =
                (start..start + random.random_range(0..5), random.random_range(0..=value));
            match random.random_range(0..6) {
                0 | 1 => write(time, value),
                2 | 3 => unknown(time, value),
                4 => finds(time, Call::Swap(value), seen),
                _ => read(time, seen),
            }
        }));
        let verdict = check_register(&history);
        assert_eq!(verdict.is_ok(), has_order(&history, None), "{verdict:?} for {history:#?}");
        accepted += usize::from(verdict.is_ok());
    }
    assert!((1000..4000).contains(&accepted), "{accepted} are too lopsided a sample");
}
