//! The cases for strings and hashes.

use super::cases::Case;

const STRINGS: &[&str] = &["SET k# 1"];
/// Its length follows the size, so a command that copies it or goes through it does not scale.
const LONG: &[&str] = &["SET long {xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx}"];
/// A transaction of many reads of it is long in bytes and quick to check.
const WIDE: &[&str] = &["SET wide <xxxx>"];
const HASH: &[&str] = &["HSET h f# 1"];
const WIDE_HASH: &[&str] = &["HSET wide a <xx> b <xx>"];

pub const CASES: &[Case] = &[
    (&[LONG], "DIGEST long"),
    (&[LONG], "SET long v [IFDEQ 0123456789abcdef]"),
    (&[STRINGS], "SET k# {v} [EX 999#] GET"),
    (&[LONG], "SET long v IFEQ x"),
    (&[WIDE], "SET wide v NX GET"),
    (&[LONG], "SETNX long v"),
    (&[], "SETEX k# 999# v"),
    (&[], "PSETEX k# 999999# v"),
    (&[], "GETSET k {v}"),
    (&[], "MSET [k# v]"),
    (&[], "MSETNX [k# v]"),
    (&[STRINGS], "MSETEX % [k# v] XX EX 9999"),
    (&[WIDE], "GET wide"),
    (&[WIDE], "GETEX wide EX 999#"),
    (&[WIDE], "MGET [wide]"),
    (&[STRINGS], "GETDEL k#"),
    (&[LONG], "DELEX long IFEQ x"),
    (&[LONG], "COPY long c# [REPLACE]"),
    (&[LONG], "STRLEN long"),
    (&[LONG], "APPEND long x"),
    (&[LONG], "SETRANGE long # x"),
    (&[], "-SETRANGE k# 60000000 x"),
    (&[LONG], "GETRANGE long 1 300"),
    (&[WIDE], "SUBSTR wide 1 -1"),
    (&[LONG], "-INCR long"),
    (&[STRINGS], "DECR k#"),
    (&[STRINGS], "INCRBY k# #"),
    (&[STRINGS], "DECRBY k# #"),
    (&[], "INCRBYFLOAT k 0.#"),
    (&[], "-INCRBYFLOAT k {1}"),
    (&[STRINGS], "INCREX k# UBOUND # SATURATE EX 9999"),
    (&[&["SET k <x>"]], "LCS k k [LEN]"),
    (&[LONG], "-LCS long long"),
    (&[HASH], "HSET h [new# v]"),
    (&[], "HMSET h [f# v]"),
    (&[HASH], "HSETNX h f# v"),
    (&[HASH], "HSETEX h FXX FIELDS % [f# v]"),
    (&[HASH], "HINCRBY h f# 1"),
    (&[HASH], "HINCRBYFLOAT h f# 0.5"),
    (&[HASH], "HDEL h [f#]"),
    (&[HASH], "HGETDEL h FIELDS % [f#]"),
    (&[WIDE_HASH], "HGETDEL wide FIELDS % [a]"),
    (&[WIDE_HASH], "HGET wide a"),
    (&[WIDE_HASH], "HMGET wide [a]"),
    (&[WIDE_HASH], "HGETEX wide FIELDS % [a]"),
    (&[HASH], "HEXISTS h f#"),
    (&[HASH], "HLEN h"),
    (&[HASH], "HSTRLEN h f#"),
    (&[WIDE_HASH], "HGETALL wide"),
    (&[WIDE_HASH], "HKEYS wide"),
    (&[WIDE_HASH], "HVALS wide"),
    (&[HASH], "HRANDFIELD h 2"),
    (&[HASH], "-HRANDFIELD h -999999999999"),
    (&[HASH], "HSCAN h 0 [COUNT 999999999999] MATCH *nothing"),
    (&[WIDE_HASH], "HSCAN wide 0"),
];
