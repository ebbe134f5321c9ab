//! Whole strings and parts of them.

use thalweg_tests::{Daemon, Value};

use crate::support::{
    Server, WRONG_TYPE, check_events, check_replies, check_survival, check_wrong_types, play,
};

#[test]
fn set_obeys_its_conditions() {
    check_replies(&format!(
        r#"
        GET k => nil
        SET k a XX => nil
        SET k a IFEQ a => nil
        SET k a IFDEQ short => nil
        SET k a NX => +OK
        SET k b NX => nil
        SET k b NX GET => "a"
        SET k b xx get XX => "a"
        SET k c IFEQ a => nil
        SET k c IFEQ a IFEQ b => +OK
        SET k x IFNE c GET => "c"
        SET k x IFNE d => +OK
        DIGEST k => "eaf06c6480b2cd11"
        SET k y IFDNE eaf06c6480b2cd11 => nil
        SET k y IFDEQ EAF06C6480B2CD11 => +OK
        SET k z IFDEQ short => -ERR must be exactly 16 hexadecimal characters
        SET k z IFEQ y NX => nil
        SET new a IFNE a => +OK
        SETNX k a => 0
        SETNX other '' => 1
        GETSET other b => ""
        GETSET none b => nil
        GETDEL k => "y"
        GETDEL k => nil
        DIGEST k => nil
        HSET h a 1
        SET h v NX => nil
        SET h v NX GET => {WRONG_TYPE}
        SET h v XX => +OK
        XADD s 1 a 1
        SET s v => +OK
        TYPE s => +string
        "#
    ));
}

#[test]
fn options_that_conflict_are_refused() {
    let commands = "SET k v NX XX, SET k v XX IFEQ a, SET k v IFEQ a IFNE b, SET k v IFEQ, \
        SET k v EX 1 PX 1, SET k v EX 1 KEEPTTL, SET k v KEEPTTL EX 1, SET k v EX, \
        SET k v PERSIST, GETEX k NX, GETEX k KEEPTTL, GETEX k PERSIST EX 1, GETEX k GET, \
        MSETEX 1 k v GET, MSETEX 1 k v IFEQ a, MSETEX 1 k v NX XX, MSETEX 1 k v k";
    let script: String =
        commands.split(", ").map(|it| format!("{it} => -ERR syntax error\n")).collect();
    check_replies(&(script + "DBSIZE => 0"));
}

#[test]
fn writes_set_keep_or_clear_the_expiry() {
    check_replies(
        r#"
        SET k a EXAT 1 EXAT 9000000000 => +OK
        SET k 1 KEEPTTL
        APPEND k 0
        SETRANGE k 0 2
        INCR k => 21
        INCRBYFLOAT k 1 => "22"
        GETEX k => "22"
        PEXPIRETIME k => 9000000000000
        GETEX k PXAT 9000000000001 => "22"
        PEXPIRETIME k => 9000000000001
        GETEX k PERSIST => "22"
        TTL k => -1
        SETEX k 100000 a => +OK
        EXPIRE k 100001 GT => 1
        PSETEX k 100000000 a => +OK
        EXPIRE k 90000 LT => 1
        GETSET k b => "a"
        TTL k => -1
        GETEX k EXAT 1 => "b"
        EXISTS k => 0
        SET k a
        SET k b PXAT 1 GET => "a"
        EXISTS k => 0
        SET k a PXAT 9223372036854775807 => +OK
        SET k a EX 0 => -ERR invalid expire time in 'set' command
        SET k a PX 9223372036854775807 => -ERR invalid expire time in 'set' command
        SET k a EXAT 9223372036854776 => -ERR invalid expire time in 'set' command
        PSETEX k -1 a => -ERR invalid expire time in 'psetex' command
        SETEX k x a => -ERR value is not an integer or out of range
        GETEX k EX 0 => -ERR invalid expire time in 'getex' command
        GETEX none EX 0 => nil
        "#,
    );
}

#[test]
fn several_keys_are_set_together_or_not_at_all() {
    check_replies(
        r#"
        MSET a 1 b 2 a 3 => +OK
        HSET h a 1
        MGET a b h none a => ["3", "2", nil, nil, "3"]
        MSETNX c 1 h 1 => 0
        MSETNX c 1 c 2 => 1
        MSETEX 2 a 4 d 4 XX => 0
        MSETEX 2 d 4 a 4 NX => 0
        MSETEX 2 a 5 h 5 XX EXAT 9000000000 => 1
        MSETEX 2 a 6 d 6 KEEPTTL => 1
        MGET a c d h => ["6", "2", "6", "5"]
        EXPIRETIME a => 9000000000
        TTL d => -1
        MSET h 7
        TTL h => -1
        MSETEX 2 a 8 e 8 PXAT 1 => 1
        EXISTS a e => 0
        MSET a 1 b => -ERR wrong number of arguments for 'mset' command
        MSETEX 0 a 1 => -ERR invalid numkeys value
        MSETEX 2 a 1 b => -ERR wrong number of key-value pairs
        MSETEX 1 a 1 EX 0 => -ERR invalid expire time in 'msetex' command
        "#,
    );
}

#[test]
fn delex_removes_what_passes_its_test() {
    check_replies(
        r#"
        MSET a x b x
        HSET h a 1
        DELEX a IFEQ y => 0
        DELEX a IFNE x => 0
        DELEX a IFDNE eaf06c6480b2cd11 => 0
        DELEX a IFDEQ short => -ERR must be exactly 16 hexadecimal characters
        DELEX a IF x => -ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE
        DELEX a IFEQ => -ERR wrong number of arguments for 'delex' command
        DELEX h IFEQ x => -ERR Key should be of string type if conditions are specified
        DELEX a IFEQ x => 1
        DELEX a IFNE x => 0
        DELEX a IF x => 0
        DELEX b IFDEQ eaf06c6480b2cd11 => 1
        DELEX h => 1
        DBSIZE => 0
        "#,
    );
}

#[test]
fn parts_are_read_and_written() {
    check_replies(
        r#"
        SETRANGE k 5 '' => 0
        EXISTS k => 0
        APPEND k '' => 0
        EXISTS k => 1
        APPEND k hello => 5
        GETRANGE k 1 -2 => "ell"
        SUBSTR k -100 100 => "hello"
        GETRANGE k 0 -100 => "h"
        GETRANGE k -50 -100 => ""
        GETRANGE k 3 1 => ""
        GETRANGE k 5 9 => ""
        GETRANGE k -9223372036854775808 9223372036854775807 => "hello"
        GETRANGE none 0 -1 => ""
        SETRANGE k 4 p! => 6
        SETRANGE k 8 x => 9
        SETRANGE k 9223372036854775807 '' => 9
        GET k => "hellp!\x00\x00x"
        STRLEN k => 9
        STRLEN none => 0
        SETRANGE k -1 x => -ERR offset is out of range
        CONFIG SET proto-max-bulk-len 1mb
        SETRANGE k 9223372036854775807 x => -ERR string exceeds maximum allowed size (proto-max-bulk-len)
        SETRANGE k 1048575 x => 1048576
        APPEND k x => -ERR string exceeds maximum allowed size (proto-max-bulk-len)
        GETRANGE k -2 -1 => "\x00x"
        "#,
    );
}

#[test]
fn lcs_gives_the_subsequence_its_length_or_its_places() {
    check_replies(
        r#"
        MSET a streaming b steamrolling
        LCS a b => "steaming"
        LCS a b LEN => 8
        LCS a b IDX MINMATCHLEN 3 WITHMATCHLEN => ["matches", [[[6, 8], [9, 11], 3], [[3, 5], [2, 4], 3]], "len", 8] | {"matches": [[[6, 8], [9, 11], 3], [[3, 5], [2, 4], 3]], "len": 8}
        MSET a ab b ba
        LCS a b IDX => ["matches", [[[1, 1], [0, 0]]], "len", 1] | {"matches": [[[1, 1], [0, 0]]], "len": 1}
        LCS a none => ""
        LCS a b IDX LEN => -ERR If you want both the length and indexes, please just use IDX.
        LCS a b MINMATCHLEN => -ERR syntax error
        HSET h a 1
        LCS a h bad => -ERR The specified keys must contain string values
        CONFIG SET proto-max-bulk-len 1mb
        SETRANGE a 510 x
        LCS a a LEN => 511
        APPEND a x
        LCS a a LEN => -ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len
        "#,
    );
}

#[test]
fn other_types_are_refused() {
    let commands = "GET k, GETSET k v, GETDEL k, GETEX k, GETEX k EX 0, SET k v GET, \
        SET k v IFNE a, DIGEST k, STRLEN k, APPEND k v, SETRANGE k 0 '', GETRANGE k 0 1, \
        SUBSTR k 0 1, INCR k, DECR k, INCRBY k 1, DECRBY k 1, INCRBYFLOAT k x, INCREX k";
    check_wrong_types("string", &commands.replace(", ", "\n"));
}

#[test]
fn changes_raise_their_events() {
    check_events(
        "
        GET k => keymiss k
        SET k a XX =>
        SET k a GET => keymiss k, new k, set k
        SET k b EX 1000 => overwritten k, set k, expire k
        SET k c KEEPTTL => overwritten k, set k
        APPEND k d => append k
        SETRANGE k 0 e => setrange k
        GETEX k PERSIST => persist k
        GETEX k PERSIST =>
        GETEX k EX 1000 => expire k
        GETEX k EXAT 1 => del k
        GETEX k EX 0 => keymiss k
        HSET k a 1
        SET k a => overwritten k, type_changed k, set k
        XADD s 1 a 1
        EXPIRE s 1000
        SET s a KEEPTTL => overwritten s, type_changed s, set s
        PERSIST s => persist s
        SET k a PXAT 1 => del k
        SET k a PXAT 1 =>
        MSET k a k b => new k, set k, overwritten k, set k
        MSETEX 2 k a j b EX 1000 => overwritten k, expire k, set k, new j, expire j, set j
        GETDEL k => del k
        GETDEL k => keymiss k
        DELEX j IFEQ b => del j
        DELEX j IFEQ b => keymiss j
        MGET k j => keymiss k, keymiss j
        LCS k j bad => keymiss k, keymiss j
        ",
    );
}

#[test]
fn strings_survive_a_crash() {
    check_survival(
        "MSET a one b two gone x
         SET e v EXAT 9000000000
         APPEND a -more
         SETRANGE b 5 x
         XADD s 1 a 1
         EXPIREAT s 9000000001
         SET s text KEEPTTL
         INCRBYFLOAT n 0.1
         APPEND e w
         GETDEL gone",
        r#"MGET a b e s n gone => ["one-more", "two\x00\x00x", "vw", "text", "0.1", nil]
           EXPIRETIME e => 9000000000
           EXPIRETIME s => 9000000001
           DBSIZE => 5"#,
    );
}

#[test]
fn a_long_reply_shows_the_string_as_it_was() {
    let server = Server::start();
    let (mut client, value) = (server.client(), "0123456789".repeat(150_000));
    client.call(&["SET", "k", &value]);
    let replies = client.pipeline(["MULTI", "MGET k none k", "SETRANGE k 0 x", "GET k", "EXEC"]);
    let old = Value::bulk(&value);
    assert!(replies[4][0] == Value::Array(vec![old.clone(), Value::Nil, old]));
    assert!(replies[4][2] == Value::bulk(value.replacen('0', "x", 1)));
}

#[test]
fn rights_follow_the_keys_and_the_options() {
    let daemon = Daemon::start(&[]);
    play(
        &mut daemon.client(),
        "ACL SETUSER writer on >secret +@string %W~w*
         AUTH writer secret
         SET w a => +OK
         SET w b GET => -NOPERM No permissions to access a key
         MSET w1 value w2 value => +OK
         MSET w1 value x value => -NOPERM No permissions to access a key
         MSETEX 2 w1 value w2 value EX 100 => 1
         MSETEX 2 w1 value x value => -NOPERM No permissions to access a key
         LCS w1 w2 => -NOPERM No permissions to access a key",
    );
}

#[test]
fn setrange_fills_only_a_limited_gap() {
    play(
        &mut Daemon::start(&[]).client(),
        "SETRANGE k 1048577 x => -ERR offset is out of range: the limit is 1048576 bytes past the string's end
         EXISTS k => 0
         SETRANGE k 1048576 x => 1048577
         SETRANGE k 2097153 x => 2097154",
    );
}
