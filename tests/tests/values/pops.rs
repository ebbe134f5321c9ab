//! Pops and moves that find what they need, or may not wait for it.

use crate::support::{check_events, check_replies, check_survival, check_wrong_types};

#[test]
fn lists_pop_from_either_end() {
    check_replies(
        r#"
        RPUSH l a b c d e f g h i j k
        LPOP l => "a"
        RPOP l => "k"
        LPOP l 1 => ["b"]
        RPOP l 2 => ["j", "i"]
        LPOP l 0 => []
        LPOP none => nil
        LPOP none 0 => nil-array
        LPOP l -1 => -ERR value is out of range, must be positive
        LPOP l 1 2 => -ERR wrong number of arguments for 'lpop' command
        BLPOP none l 0 => ["l", "c"]
        BRPOP l none 0.5 => ["l", "h"]
        LMPOP 2 none l RIGHT => ["l", ["g"]]
        BLMPOP 0 2 l l LEFT COUNT 99 => ["l", ["d", "e", "f"]]
        EXISTS l => 0
        LMPOP 1 l LEFT => nil-array
        "#,
    );
}

#[test]
fn sorted_sets_pop_by_score_and_then_by_member() {
    check_replies(
        r#"
        ZADD z -inf a 1.5 b 2 d 2 c 3 e 4 f 5 g 6 h 7 i 8 j
        ZPOPMIN z => ["a", "-inf"] | ["a", double(-inf)]
        ZPOPMIN z 2 => ["b", "1.5", "c", "2"] | [["b", double(1.5)], ["c", double(2)]]
        ZPOPMAX z 2 => ["j", "8", "i", "7"] | [["j", double(8)], ["i", double(7)]]
        ZPOPMAX z 0 => []
        ZPOPMAX none => []
        ZPOPMAX z x => -ERR value is out of range, must be positive
        ZPOPMAX z 1 2 => -ERR syntax error
        BZPOPMIN none z 0 => ["z", "d", "2"] | ["z", "d", double(2)]
        BZPOPMAX z 0 => ["z", "h", "6"] | ["z", "h", double(6)]
        ZMPOP 2 none z MIN => ["z", [["e", "3"]]] | ["z", [["e", double(3)]]]
        BZMPOP 0 1 z MAX COUNT 9 => ["z", [["g", "5"], ["f", "4"]]] | ["z", [["g", double(5)], ["f", double(4)]]]
        EXISTS z => 0
        ZMPOP 1 z MIN => nil-array
        "#,
    );
}

#[test]
fn moves_go_between_lists_or_rotate_one() {
    check_replies(
        r#"
        RPUSH l a b c d
        LMOVE l l LEFT RIGHT => "a"
        LRANGE l 0 -1 => ["b", "c", "d", "a"]
        RPOPLPUSH l l => "a"
        LMOVE l l LEFT LEFT => "a"
        LMOVE l l RIGHT RIGHT => "d"
        LRANGE l 0 -1 => ["a", "b", "c", "d"]
        LMOVE l m LEFT LEFT => "a"
        BLMOVE l m RIGHT RIGHT 0 => "d"
        BRPOPLPUSH l m 0 => "c"
        LRANGE m 0 -1 => ["c", "a", "d"]
        EXPIRE l 1000
        LMOVE l l LEFT RIGHT => "b"
        PERSIST l => 1
        XADD s 1 f v
        LMOVE none s LEFT LEFT => nil
        LMOVE l s LEFT LEFT => -WRONGTYPE Operation against a key holding the wrong kind of value
        LMOVE l m UP LEFT => -ERR syntax error
        RPOPLPUSH l m => "b"
        EXISTS l => 0
        "#,
    );
}

#[test]
fn bad_counts_and_timeouts_pop_nothing() {
    check_replies(
        "RPUSH l a
        LMPOP 0 l LEFT => -ERR numkeys should be greater than 0
        LMPOP 2 l LEFT => -ERR syntax error
        LMPOP 9223372036854775807 l LEFT => -ERR syntax error
        LMPOP 1 l MIN => -ERR syntax error
        LMPOP 1 l LEFT COUNT => -ERR syntax error
        LMPOP 1 l LEFT COUNT 1 COUNT 1 => -ERR syntax error
        BLMPOP x 1 l LEFT COUNT 0 => -ERR count should be greater than 0
        BLMPOP x 1 l LEFT => -ERR timeout is not a float or out of range
        BLMOVE l m UP LEFT x => -ERR syntax error
        BLPOP l nan => -ERR timeout is not a float or out of range
        BLPOP l -0.01 => -ERR timeout is negative
        BLPOP l 1e999 => -ERR timeout is out of range
        BLPOP l -1e999 => -ERR timeout is negative
        BLPOP l 1e99999 => -ERR timeout is not a float or out of range
        BLPOP l inf => -ERR timeout is out of range
        BLPOP l 9223372036854775 => -ERR timeout is out of range
        LLEN l => 1",
    );
}

#[test]
fn a_wait_times_out_and_a_transaction_never_waits() {
    check_replies(
        "BLPOP l 0.0001 => nil-array
        BLPOP l 1e-999 => nil-array
        BLMOVE l m LEFT LEFT 0.001 => nil-array
        BZMPOP 1e-3 1 z MIN => nil-array
        MULTI
        BLPOP l 0
        BLMPOP 0 1 l LEFT
        BRPOPLPUSH l m 0
        BZPOPMIN z 0
        EXEC => [nil-array, nil-array, nil, nil-array]",
    );
}

#[test]
fn a_script_never_waits() {
    check_replies(
        r#"
        EVAL return{redis.call('BLPOP','l',0),redis.call('BZPOPMAX','z',0),1} 0 => [nil, nil, 1]
        EVAL return{redis.call('BLMOVE','l','m','LEFT','LEFT',0),1} 0 => [nil, 1]
        RPUSH l a b
        EVAL return{redis.call('BLMPOP',0,1,'l','RIGHT')} 0 => [["l", ["b"]]]
        EVAL return{redis.call('BRPOPLPUSH','l','m',0)} 0 => ["a"]
        "#,
    );
}

#[test]
fn other_types_are_refused() {
    check_wrong_types(
        "list",
        "LPOP k \n RPOP k 0 \n BLPOP none k 0 \n BRPOP k 0 \n LMPOP 1 k LEFT \n BLMPOP 0 1 k LEFT
        LMOVE k l LEFT LEFT \n BLMOVE k l LEFT LEFT 0 \n RPOPLPUSH k l \n BRPOPLPUSH k l 0",
    );
    check_wrong_types(
        "zset",
        "ZPOPMIN k \n ZPOPMAX k 0 \n BZPOPMIN none k 0 \n BZPOPMAX k 0 \n ZMPOP 1 k MIN
        BZMPOP 0 1 k MAX",
    );
}

#[test]
fn pops_raise_events() {
    check_events(
        "LPOP l =>
        RPUSH l a b c d
        LPOP l 0 =>
        LPOP l 2 => lpop l
        BRPOP l 0 => rpop l
        LMOVE l l LEFT RIGHT => rpush l, lpop l
        RPOPLPUSH l m => new m, lpush m, rpop l, del l
        LMPOP 1 m LEFT => lpop m, del m
        ZADD z 1 a 2 b 3 c
        ZPOPMAX z 2 => zpopmax z
        BZPOPMIN z 0 => zpopmin z, del z",
    );
}

#[test]
fn pops_survive_a_crash() {
    check_survival(
        "RPUSH l a b c d e f
        LPOP l 2
        LMOVE l m RIGHT LEFT
        RPOPLPUSH l l
        ZADD z 1 a 2 b 3 c 4 d
        ZPOPMIN z
        ZPOPMAX z 2",
        r#"LRANGE l 0 -1 => ["e", "c", "d"]
        LRANGE m 0 -1 => ["f"]
        ZRANGE z 0 -1 WITHSCORES => ["b", "2"]"#,
    );
}

#[test]
fn every_key_is_checked_and_the_timeout_is_none_of_them() {
    check_replies(
        r#"
        RPUSH mine a b
        ACL SETUSER u on nopass +@all ~mine %W~outbox
        AUTH u any
        BLPOP mine theirs 0 => -NOPERM No permissions to access a key
        BLMPOP 0 2 mine theirs LEFT => -NOPERM No permissions to access a key
        LMOVE mine theirs LEFT LEFT => -NOPERM No permissions to access a key
        LMOVE mine outbox LEFT LEFT => "a"
        LPOP outbox => -NOPERM No permissions to access a key
        BLPOP mine 0 => ["mine", "b"]
        AUTH default any
        "#,
    );
}

#[test]
fn categories_tell_lists_sorted_sets_and_waiting_apart() {
    check_replies(
        r#"
        RPUSH l 1
        ACL SETUSER u on nopass ~* +@list -@blocking -@dangerous
        AUTH u any
        BLPOP l 0 => -NOPERM User u has no permissions to run the 'blpop' command
        ZPOPMIN z => -NOPERM User u has no permissions to run the 'zpopmin' command
        SORT_RO l => -NOPERM User u has no permissions to run the 'sort_ro' command
        LPOP l => "1"
        AUTH default any
        "#,
    );
}
