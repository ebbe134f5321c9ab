//! Decides whether two replies agree.

use thalweg_tests::Value;

use super::order::{self, Order};
use super::{random, scripts};
use crate::masks::{Varying, varying_integers};
use crate::script;

/// Far more than the two servers' clocks drift in an episode, and far less than the hours by
/// which the generated commands move a time.
const CLOCK_TOLERANCE_MS: u64 = 600_000;

/// What a comparison knows besides the two replies.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub order: Order,
    /// Redis's reply to the command before, which lists what a random command may pick from.
    pub previous: &'a Value,
}

/// Where Thalweg's reply to `command` departs from Redis's, clocks and documented differences aside.
pub fn difference(
    command: &[String],
    ours: &Value,
    theirs: &Value,
    context: Context,
) -> Option<String> {
    let name = command[0].to_ascii_uppercase();
    if ours == theirs && name != "XINFO" {
        return None;
    }
    if let Some(calls) = scripts::calls(command) {
        let [ours, theirs] = [ours, theirs].map(order::without_table_order);
        return difference_in_sequence(&calls, &ours, &theirs);
    }
    let (mut ours, mut theirs, mut previous) =
        (ours.clone(), theirs.clone(), context.previous.clone());
    if name.starts_with('Z') || name.starts_with("BZ") {
        [&mut ours, &mut theirs, &mut previous].into_iter().for_each(unsign_zeros);
    }
    if random::population(command).is_some() && !ours.is_error() && !theirs.is_error() {
        let fault = random::fault(command, &ours, &theirs, &previous)?;
        return Some(format!("{fault}\n{}", excerpts(&ours.to_string(), &theirs.to_string())));
    }
    if context.order == Order::Undefined {
        order::normalise(command, &mut ours, &mut theirs);
    }
    let pairs = varying_integers(command, &mut ours)
        .into_iter()
        .zip(varying_integers(command, &mut theirs));
    for ((kind, ours), (_, theirs)) in pairs {
        let (our_number, their_number) = (ours.integer(), theirs.integer());
        let within = |tolerance| {
            our_number.min(their_number) >= 0 && our_number.abs_diff(their_number) <= tolerance
        };
        let expected = match kind {
            Varying::Milliseconds if within(CLOCK_TOLERANCE_MS) => our_number,
            Varying::Seconds if within(CLOCK_TOLERANCE_MS / 1000) => our_number,
            Varying::Lag => their_number.max(0),
            Varying::Nodes if their_number == our_number + 1 => our_number,
            Varying::Layout => our_number,
            _ => their_number,
        };
        *theirs = Value::Integer(expected);
    }
    (ours != theirs).then(|| excerpts(&ours.to_string(), &theirs.to_string()))
}

/// The same for the reply of a transaction or a script, which has an element for each command.
pub fn difference_in_sequence(
    commands: &[Vec<String>],
    ours: &Value,
    theirs: &Value,
) -> Option<String> {
    match (ours, theirs) {
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            assert_eq!(commands.len(), theirs.len());
            commands.iter().enumerate().find_map(|(at, command)| {
                let previous = &theirs[at.saturating_sub(1)];
                let context = Context { order: Order::Undefined, previous };
                let difference = difference(command, &ours[at], &theirs[at], context)?;
                Some(format!("at {}\n{difference}", script::abridge(command)))
            })
        }
        _ => (ours != theirs).then(|| excerpts(&ours.to_string(), &theirs.to_string())),
    }
}

/// Redis keeps a score of `-0` only in a large sorted set, and Thalweg in none.
fn unsign_zeros(reply: &mut Value) {
    match reply {
        Value::Bulk(score) if score == b"-0" => *reply = Value::bulk("0"),
        Value::Double(score) if score == "-0" => *score = "0".into(),
        Value::Array(items) => items.iter_mut().for_each(unsign_zeros),
        _ => {}
    }
}

fn excerpts(ours: &str, theirs: &str) -> String {
    let same = ours.chars().zip(theirs.chars()).take_while(|(a, b)| a == b).count();
    let excerpt =
        |text: &str| String::from_iter(text.chars().skip(same.saturating_sub(150)).take(300));
    format!("Thalweg: {}\n  Redis: {}", excerpt(ours), excerpt(theirs))
}

#[test]
fn only_clock_values_are_forgiven() {
    let command = script::split("XPENDING s g - + 1");
    let row = |idle, count| {
        let fields =
            vec![Value::bulk("1-0"), Value::bulk("w"), Value::Integer(idle), Value::Integer(count)];
        Value::Array(vec![Value::Array(fields)])
    };
    let context = Context { order: Order::Stable, previous: &Value::Nil };
    let agree = |ours, theirs| difference(&command, &ours, &theirs, context).is_none();
    assert!(agree(row(3, 1), row(40, 1)));
    assert!(!agree(row(3, 1), row(3, 2)));
    assert!(!agree(row(-1, 1), row(0, 1)));
    assert!(!agree(row(3, 1), row(7_200_003, 1)));
}

#[test]
fn only_an_undefined_order_is_forgiven() {
    let agree = |order, ours: &str, theirs: &str| {
        let [ours, theirs] = [ours, theirs].map(|it| it.split(' ').map(Value::bulk).collect());
        let context = Context { order, previous: &Value::Nil };
        let command = script::split("HGETALL h");
        difference(&command, &Value::Array(ours), &Value::Array(theirs), context).is_none()
    };
    assert!(agree(Order::Undefined, "a 1 b 2", "b 2 a 1"));
    assert!(!agree(Order::Undefined, "a 2 b 1", "b 2 a 1"));
    assert!(!agree(Order::Stable, "a 1 b 2", "b 2 a 1"));
}
