//! Damages well-formed commands.

use std::ops::Range;

use rand::prelude::*;

use crate::script;

const JUNK: &str = r#""" x 0 1 -1 -2 +3 007 1.5 \s4 - + $ > ~ = ( (- (0 0-0 1- -1-1 1-1-1 1-x 5-* a\r\nb a\0b
    9223372036854775807 9223372036854775808 -9223372036854775808 18446744073709551616
    18446744073709551615-18446744073709551615 (18446744073709551615-18446744073709551615 (0-0
    COUNT STREAMS GROUP NOACK CLAIM MAXLEN MINID LIMIT NOMKSTREAM KEEPREF DELREF IDMP IDMPAUTO IDS FORCE
    JUSTID IDLE TIME RETRYCOUNT LASTID MKSTREAM ENTRIESREAD ENTRIESADDED MAXDELETEDID FULL FAIL NX GT"#;

const VALUE_JUNK: &str = r#""" x 0 1 2 -1 -2 +3 007 1.5 \s4 4\s 1e2 inf nan - + ( [ (1 [a a\r\nb a\0b
    9223372036854775807 9223372036854775808 -9223372036854775808 18446744073709551616 4294967296
    NX XX GT LT CH INCR GET EX PX EXAT KEEPTTL PERSIST IFEQ ENX BYINT LEN IDX FIELDS COUNT MATCH TYPE
    NOVALUES WITHVALUES WITHSCORES LEFT RANK MIN LIMIT REV BYSCORE BYLEX WEIGHTS AGGREGATE BY ALPHA DB"#;

/// Drops, repeats, swaps or replaces an argument or two. Keeps the command as it is if the result
/// would depend on the clock or on the machine's memory.
pub fn damage(rng: &mut impl Rng, command: Vec<String>) -> Vec<String> {
    // On another key, `*` would give an ID from the clock.
    let fixed = if command[0] == "XADD" { 2 } else { 1 };
    let junk = script::split(if command[0].starts_with('X') { JUNK } else { VALUE_JUNK });
    let mut damaged = command.clone();
    for _ in 0..rng.random_range(1..=2) {
        let junk = junk.choose(rng).cloned().unwrap_or_default();
        if damaged.len() <= fixed {
            damaged.push(junk);
            continue;
        }
        let [at, other] = [(); 2].map(|()| rng.random_range(fixed..damaged.len()));
        match rng.random_range(0..9) {
            0 => drop(damaged.remove(at)),
            1 => damaged.truncate(at),
            2 => damaged.insert(at, damaged[at].clone()),
            3 => damaged.swap(at, other),
            4 => damaged.insert(at, junk),
            5 => damaged.push(junk),
            6 => damaged[at].make_ascii_lowercase(),
            _ => damaged[at] = junk,
        }
    }
    if rng.random_bool(0.2) {
        damaged[0].make_ascii_lowercase();
    }
    if depends_on_the_clock(&damaged) || exhausts_memory(&damaged) { command } else { damaged }
}

fn depends_on_the_clock(command: &[String]) -> bool {
    let is_short = |word: &String| word.parse().is_ok_and(|ms: i64| (1..3_600_000).contains(&ms));
    let short_at = |index| command.get(index).is_some_and(is_short);
    let follows = |option: &str| {
        command.windows(2).any(|pair| pair[0].eq_ignore_ascii_case(option) && is_short(&pair[1]))
    };
    match command[0].to_ascii_uppercase().as_str() {
        "XCLAIM" | "XAUTOCLAIM" => short_at(4) || follows("IDLE"),
        "EXPIRE" | "PEXPIRE" => {
            let compares = |word: &String| ["GT", "LT"].contains(&&*word.to_ascii_uppercase());
            short_at(2) || command.iter().any(compares)
        }
        "SETEX" | "PSETEX" => short_at(2),
        "BLMPOP" | "BZMPOP" => command.get(1).is_some_and(|it| is_short_timeout(it)),
        name if name.starts_with('B') => command.last().is_some_and(|it| is_short_timeout(it)),
        // A record for an ID in the past is swept away at some point within the next second.
        "XIDMPRECORD" => command.get(4).is_some_and(|id| !id.starts_with("9000")),
        _ => ["IDLE", "CLAIM", "EX", "PX"].into_iter().any(follows),
    }
}

fn is_short_timeout(word: &str) -> bool {
    word.parse().is_ok_and(|seconds: f64| seconds > 0.0 && seconds < 3600.0)
}

/// Redis allocates XAUTOCLAIM's COUNT up front, pads a string up to any offset, and repeats
/// random elements as often as it is asked to.
fn exhausts_memory(command: &[String]) -> bool {
    let within =
        |word: &String, range: Range<i64>| word.parse().is_ok_and(|it| range.contains(&it));
    let second = |range| command.get(2).is_some_and(|word| within(word, range));
    match command[0].to_ascii_uppercase().as_str() {
        "XAUTOCLAIM" => command.windows(2).any(|pair| {
            pair[0].eq_ignore_ascii_case("COUNT") && within(&pair[1], 1 << 20..1 << 59)
        }),
        "SETRANGE" => second(10_000..1 << 29),
        "HRANDFIELD" | "SRANDMEMBER" | "ZRANDMEMBER" => second(i64::MIN + 1..-10_000),
        _ => false,
    }
}
