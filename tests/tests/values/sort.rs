//! SORT and SORT_RO.

use thalweg_tests::Daemon;

use crate::support::{check_events, check_replies, check_survival, play};

#[test]
fn elements_sort_as_numbers_or_as_bytes() {
    check_replies(
        r#"
        RPUSH l 10 2 -inf 2.0 0x3 1e0
        SORT l => ["-inf", "1e0", "2", "2.0", "0x3", "10"]
        SORT_RO l DESC LIMIT 1 3 => ["0x3", "2.0", "2"]
        SORT l DESC ASC LIMIT -5 2 => ["-inf", "1e0"]
        SORT l LIMIT 4 -1 => ["0x3", "10"]
        SORT l LIMIT 6 1 => []
        SORT l LIMIT 0 0 => []
        SORT l LIMIT 5 9223372036854775807 => ["10"]
        SADD s b c a
        SORT s ALPHA DESC => ["c", "b", "a"]
        SORT s LIMIT 0 0 => -ERR One or more scores can't be converted into double
        ZADD z 1 30 2 20 3 100
        SORT z => ["20", "30", "100"]
        SORT z ALPHA => ["100", "20", "30"]
        SORT none => []
        SORT l LIMIT 1 => -ERR syntax error
        SORT l LIMIT x 1 => -ERR value is not an integer or out of range
        SORT_RO l STORE d => -ERR syntax error
        HSET h f v
        SORT h => -WRONGTYPE Operation against a key holding the wrong kind of value
        "#,
    );
}

#[test]
fn patterns_read_strings_and_fields() {
    check_replies(
        r#"
        RPUSH l b a c d
        MSET w:a 3 w:b -1 w:c 3 x:a-> arrow
        RPUSH w:d 9
        HSET h:a:* name Ann
        HSET h:b:* name Bo
        HSET h:c:* name Al
        SORT l BY w:* => ["b", "d", "a", "c"]
        SORT l BY h:*:*->name ALPHA => ["d", "c", "a", "b"]
        SORT l BY h:*:*->name => -ERR One or more scores can't be converted into double
        SORT l BY w:* LIMIT 1 2 GET # GET h:*:*->name GET w:* => ["d", nil, nil, "a", "Ann", "3"]
        SORT l ALPHA LIMIT 0 1 GET x:*-> GET w:a GET w:*->name GET h:*:* => ["arrow", nil, nil, nil]
        "#,
    );
}

#[test]
fn a_pattern_without_a_star_keeps_the_order() {
    check_replies(
        r#"
        RPUSH l b c a
        SORT l BY nosort => ["b", "c", "a"]
        SORT l BY nosort BY w:* DESC LIMIT 1 5 => ["c", "b"]
        ZADD z 1 c 2 a 3 b
        SORT z BY nosort DESC => ["b", "a", "c"]
        SADD s 10 9 8
        SORT s BY nosort DESC => ["8", "9", "10"]
        EVAL return(redis.call('SORT','s','BY','nosort')) 0 => ["10", "8", "9"]
        SORT s BY nosort STORE d => 3
        LRANGE d 0 -1 => ["10", "8", "9"]
        "#,
    );
}

#[test]
fn store_replaces_the_destination() {
    check_replies(
        r#"
        RPUSH l 2 1
        SET d old EX 1000
        SORT l GET # GET none:* STORE d => 4
        LRANGE d 0 -1 => ["1", "", "2", ""]
        TTL d => -1
        SORT d STORE l => -ERR One or more scores can't be converted into double
        SORT l STORE l => 2
        LRANGE l 0 -1 => ["1", "2"]
        SORT none STORE d => 0
        EXISTS d => 0
        "#,
    );
    check_events(
        "RPUSH l 2 1
        SET w1 5
        SORT l BY w* GET x* STORE d => keymiss w2, keymiss x2, keymiss x1, new d, sortstore d
        SORT l STORE w1 => overwritten w1, type_changed w1, sortstore w1
        SORT l STORE l => overwritten l, sortstore l
        SORT none STORE d => keymiss none, del d
        SORT_RO none => keymiss none
        SET w1 bad
        SORT l BY w* GET x* => keymiss w2",
    );
    check_survival(
        "RPUSH l 3 1 2 \n XADD d 1 f v \n SORT l STORE d \n SORT l DESC LIMIT 0 2 STORE l",
        "LRANGE d 0 -1 => [\"1\", \"2\", \"3\"] \n LRANGE l 0 -1 => [\"3\", \"2\"]",
    );
}

#[test]
fn patterns_need_the_right_to_read_every_key() {
    check_replies(
        r#"
        RPUSH l 2 1
        ACL SETUSER narrow on nopass +@all ~l ~w* ~by
        ACL SETUSER reader on nopass +@all %R~*
        AUTH narrow any
        SORT l BY nosort => ["2", "1"]
        SORT l BY w* => -ERR BY option of SORT denied due to insufficient ACL permissions.
        SORT_RO l GET # => -ERR GET option of SORT denied due to insufficient ACL permissions.
        SORT l STORE w STORE theirs => -NOPERM No permissions to access a key
        SORT l STORE theirs STORE w => 2
        AUTH reader any
        SORT l BY w* GET # => ["1", "2"]
        SORT l STORE l => -NOPERM No permissions to access a key
        AUTH default any
        "#,
    );
}

#[test]
fn a_destination_named_like_an_option_does_not_hide_the_next() {
    play(
        &mut Daemon::start(&[]).client(),
        "RPUSH l 1
        ACL SETUSER narrow on nopass +@all ~l ~by
        AUTH narrow any
        SORT l STORE by STORE theirs => -NOPERM No permissions to access a key",
    );
}

#[test]
fn too_many_patterns_and_long_ones_are_refused() {
    let (most, longest) = (" GET #".repeat(64), "x".repeat(1023) + "*");
    let script = format!(
        "RPUSH l 1
        SORT l BY {longest} {most}
        SORT l {most} GET # => -ERR a sort has at most 64 GET patterns
        SORT l BY x{longest} => -ERR a sort's pattern has at most 1024 bytes
        SORT l GET {longest}x => -ERR a sort's pattern has at most 1024 bytes"
    );
    play(&mut Daemon::start(&[]).client(), &script);
}
