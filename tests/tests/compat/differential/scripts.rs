//! The scripts that are sent.

use rand::prelude::*;

use super::generator::level_scores;

/// Scripts that call no command. Their arguments are random values.
pub const EXPRESSIONS: &[&str] = &[
    "return ARGV",
    "return {KEYS, #ARGV}",
    "return {tonumber(ARGV[1]) and tostring(ARGV[1] / 3), true, false, 3.99, nil, 1}",
    "return {{double = tonumber(ARGV[1]) or 0.5}, {map = {[ARGV[1]] = 1}}, {set = {a = true}}}",
    "return redis.status_reply(ARGV[1])",
    "return redis.error_reply(ARGV[1])",
    "return {err = ARGV[1]}",
    "return redis.sha1hex(ARGV[1])",
    "error(ARGV[1])",
    "return ARGV[1] + 1 > 2",
    "return undefined",
    "leak = 1",
    "return (",
    "return cjson.encode({ARGV, {n = tonumber(ARGV[1])}})",
    "return cjson.decode(cjson.encode(ARGV))",
    "return tostring(cjson.decode(ARGV[1]))",
    "return cmsgpack.pack(ARGV, tonumber(ARGV[1]))",
    "return {cmsgpack.unpack(cmsgpack.pack(ARGV, #ARGV))}",
    "return {bit.tohex(#ARGV[1]), bit.bxor(#ARGV, 255), bit.lshift(#ARGV[1], 29)}",
    "return {struct.unpack('>I2c0', struct.pack('>I2c0', #ARGV[1], ARGV[1]))}",
    "#!lua flags=no-writes\nreturn #KEYS",
    "#!lua flags=unknown\nreturn 1",
];

/// The SHA-1 of the first two expressions, the first in capitals, and one of no script.
pub const DIGESTS: &[&str] = &[
    "4cf2342858f27cba86b2b790280b0ba54885a7d0",
    "9d1b7cd2409d6ff7042b2a89e68e4e2a55dde2eb",
    "4CF2342858F27CBA86B2B790280B0BA54885A7D0",
    "ffffffffffffffffffffffffffffffffffffffff",
];

/// Runs the commands in ARGV, each after its number of words, and returns their replies.
const RUNNER: &str = "local replies, at = {}, 1 \
    while ARGV[at] do \
        local last = at + ARGV[at] \
        local reply = call(unpack(ARGV, at + 1, last)) \
        if reply == nil then reply = false end \
        replies[#replies + 1], at = reply, last + 1 \
    end \
    return replies";

/// An EVAL that runs `commands`. It declares no keys, as BullMQ's scripts declare only some.
pub fn calling(rng: &mut StdRng, commands: Vec<Vec<String>>) -> Vec<String> {
    // A range of names can be compared only after the write that levels its scores.
    let must_write = commands.iter().any(|command| level_scores(command).is_some());
    let mut pick = |choices: &[&'static str]| {
        let is_read_only = |choice: &str| choice.ends_with("_RO") || choice.contains("no-writes");
        let chosen = *choices.choose(rng).expect("some choices");
        if must_write && is_read_only(chosen) { choices[0] } else { chosen }
    };
    let name = pick(&["EVAL", "EVAL", "EVAL", "EVAL", "EVAL", "EVAL", "EVAL_RO"]);
    let shebang = pick(&["", "", "", "", "", "", "#!lua\n", "#!lua flags=no-writes\n"]);
    let protocol = pick(&["", "", "redis.setresp(3)"]);
    let call = pick(&["call", "pcall", "pcall"]);
    let source = format!("{shebang}{protocol} local call = redis.{call} {RUNNER}");
    let counted = |command: Vec<String>| [vec![command.len().to_string()], command].concat();
    let arguments = commands.into_iter().flat_map(counted);
    [name.into(), source, "0".into()].into_iter().chain(arguments).collect()
}

/// The opposite of [`calling`].
pub fn calls(command: &[String]) -> Option<Vec<Vec<String>>> {
    command.get(1).filter(|source| source.ends_with(RUNNER))?;
    let (mut calls, mut rest) = (Vec::new(), &command[3..]);
    while let [count, words @ ..] = rest {
        let (call, after) = words.split_at(count.parse().expect("a number of words"));
        calls.push(call.to_vec());
        rest = after;
    }
    Some(calls)
}
