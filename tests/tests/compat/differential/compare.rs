//! Decides whether two replies agree.

use thalweg_tests::Value;

use crate::masks::{Varying, varying_integers};

/// Far more than the two servers' clocks drift in an episode, and far less than the hours by
/// which the generated commands move a time.
const CLOCK_TOLERANCE_MS: u64 = 600_000;

/// Where Thalweg's reply to `command` departs from Redis's, clocks and documented differences aside.
pub fn difference(command: &[String], ours: &Value, theirs: &Value) -> Option<String> {
    if ours == theirs && !command[0].eq_ignore_ascii_case("XINFO") {
        return None;
    }
    let (mut ours, mut theirs) = (ours.clone(), theirs.clone());
    if command[0].eq_ignore_ascii_case("KEYS")
        && let (Value::Array(ours), Value::Array(theirs)) = (&mut ours, &mut theirs)
    {
        ours.sort();
        theirs.sort();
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

fn excerpts(ours: &str, theirs: &str) -> String {
    let same = ours.chars().zip(theirs.chars()).take_while(|(a, b)| a == b).count();
    let excerpt =
        |text: &str| String::from_iter(text.chars().skip(same.saturating_sub(150)).take(300));
    format!("Thalweg: {}\n  Redis: {}", excerpt(ours), excerpt(theirs))
}

#[test]
fn only_clock_values_are_forgiven() {
    let command = crate::script::split("XPENDING s g - + 1");
    let row = |idle, count| {
        let fields =
            vec![Value::bulk("1-0"), Value::bulk("w"), Value::Integer(idle), Value::Integer(count)];
        Value::Array(vec![Value::Array(fields)])
    };
    let agree = |ours, theirs| difference(&command, &ours, &theirs).is_none();
    assert!(agree(row(3, 1), row(40, 1)));
    assert!(!agree(row(3, 1), row(3, 2)));
    assert!(!agree(row(-1, 1), row(0, 1)));
    assert!(!agree(row(3, 1), row(7_200_003, 1)));
}
