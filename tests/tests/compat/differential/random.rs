//! Judges the commands that pick at random, whose replies cannot be compared byte for byte.

use std::collections::BTreeSet;
use std::mem::discriminant;

use thalweg_tests::Value;

/// The read that lists what `command` picks from, if it picks at random. It is sent just before.
pub fn population(command: &[String]) -> Option<Vec<String>> {
    let key = command.get(1).map_or("", String::as_str);
    let read: &[&str] = match command[0].to_ascii_uppercase().as_str() {
        "RANDOMKEY" => &["KEYS", "*"],
        "SPOP" | "SRANDMEMBER" => &["SMEMBERS", key],
        "HRANDFIELD" => &["HGETALL", key],
        "ZRANDMEMBER" => &["ZRANGE", key, "0", "-1", "WITHSCORES"],
        _ => return None,
    };
    Some(read.iter().map(ToString::to_string).collect())
}

/// Why Redis could never have given our reply.
pub fn fault(
    command: &[String],
    ours: &Value,
    theirs: &Value,
    population: &Value,
) -> Option<&'static str> {
    if !have_one_shape(ours, theirs) {
        return Some("the replies differ in length or in type");
    }
    let has_values = command[0].starts_with(['H', 'h', 'Z', 'z']);
    let width = if command.len() > 3 { 2 } else { 1 };
    let (population, picked) = (leaves(population), leaves(ours));
    let rows = population.chunks(1 + usize::from(has_values));
    let rows = BTreeSet::from_iter(rows.map(|row| &row[..width]));
    if !picked.chunks(width).all(|row| rows.contains(row)) {
        return Some("Thalweg picked something that is not there");
    }
    let may_repeat = command.get(2).is_some_and(|count| count.starts_with('-'));
    let distinct = BTreeSet::from_iter(picked.chunks(width)).len();
    (!may_repeat && distinct * width != picked.len()).then_some("Thalweg picked something twice")
}

fn have_one_shape(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Array(ours), Value::Array(theirs)) | (Value::Set(ours), Value::Set(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| have_one_shape(a, b))
        }
        _ => discriminant(ours) == discriminant(theirs),
    }
}

fn leaves(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) | Value::Set(items) => items.iter().flat_map(leaves).collect(),
        Value::Map(pairs) => pairs.iter().flat_map(|(key, value)| [key, value]).collect(),
        leaf => vec![leaf],
    }
}

#[test]
fn a_pick_must_be_one_that_redis_could_make() {
    let array = |words: &str| Value::Array(words.split(' ').map(Value::bulk).collect());
    let is_valid = |count: i32, ours| {
        let command = crate::script::split(&format!("HRANDFIELD h {count} WITHVALUES"));
        fault(&command, &array(ours), &array("a 1 b 2"), &array("a 1 b 2 c 3")).is_none()
    };
    assert!(is_valid(2, "c 3 a 1"));
    assert!(is_valid(-2, "c 3 c 3"));
    assert!(!is_valid(2, "c 3 c 3"));
    assert!(!is_valid(2, "c 1 a 3"));
    assert!(!is_valid(2, "c 3"));
}
