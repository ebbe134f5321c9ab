//! Sorted sets: their scores, and what holds for all their commands.

use crate::support::{check_events, check_replies, check_survival, check_wrong_types};

#[test]
fn scores_are_set_under_conditions() {
    check_replies(
        r#"
        ZADD z 1 a 2 b => 2
        ZADD z 3 a 3 c => 1
        ZADD z CH 3 a 4 b 5 d => 2
        ZADD z NX CH 9 a 6 e 7 e => 1
        ZADD z XX CH 1 a 9 none => 1
        ZADD z GT CH 0 a 5 b 1 f => 2
        ZADD z LT XX CH 0 a 6 b 1 none => 1
        ZADD z CH 7 g 8 g 7 g => 3
        ZADD z CH 8 g 7 g => 2
        ZADD z GT CH 9 g 8 g => 1
        ZRANGE z 0 -1 => ["a", "f", "c", "b", "d", "e", "g"]
        ZMSCORE z a b e g none => ["0", "5", "6", "9", nil] | [double(0), double(5), double(6), double(9), null]
        ZADD missing XX 1 a => 0
        EXISTS missing => 0
        ZCARD z => 7
        ZREM z a a none b => 2
        ZREM z c d e f g => 5
        EXISTS z => 0
        ZCARD z => 0
        ZSCORE z a => nil
        ZMSCORE z a => [nil]
        "#,
    );
}

#[test]
fn scores_are_incremented() {
    check_replies(
        r#"
        ZINCRBY z 0.1 a => "0.1" | double(0.1)
        ZINCRBY z 0.2 a => "0.30000000000000004" | double(0.30000000000000004)
        ZADD z INCR 0 a => "0.30000000000000004" | double(0.30000000000000004)
        ZADD z INCR GT 0 a => nil
        ZADD z INCR LT 1 a => nil
        ZADD z INCR LT 1 b => "1" | double(1)
        ZADD z INCR NX 1 a => nil
        ZADD z INCR XX 1 c => nil
        ZINCRBY z inf a => "inf" | double(inf)
        ZINCRBY z -inf a => -ERR resulting score is not a number (NaN)
        ZADD z INCR GT -inf a => -ERR resulting score is not a number (NaN)
        ZADD z INCR NX -inf a => nil
        ZSCORE z a => "inf" | double(inf)
        ZINCRBY z -0 zero => "-0" | double(-0)
        ZSCORE z zero => "0" | double(0)
        "#,
    );
}

#[test]
fn a_bad_request_changes_nothing() {
    check_replies(
        "
        ZADD z 1 a x b => -ERR value is not a valid float
        ZADD z nan a => -ERR value is not a valid float
        ZADD z 1e400 a => -ERR value is not a valid float
        ZADD z '' a => -ERR value is not a valid float
        ZADD z 1 a 2 => -ERR syntax error
        ZADD z NX XX => -ERR syntax error
        ZADD z NX XX 1 a => -ERR XX and NX options at the same time are not compatible
        ZADD z NX GT 1 a => -ERR GT, LT, and/or NX options at the same time are not compatible
        ZADD z INCR GT LT 1 a 2 b => -ERR GT, LT, and/or NX options at the same time are not compatible
        ZADD z INCR 1 a 2 b => -ERR INCR option supports a single increment-element pair
        ZINCRBY z NX a => -ERR syntax error
        ZINCRBY z x a => -ERR value is not a valid float
        EXISTS z => 0
        ",
    );
}

#[test]
fn scores_are_spelled_as_in_redis() {
    check_replies(
        r#"
        ZADD z 1e100 a 1234567.123456789 b 5e18 c 1e18 d -INFINITY e 0x10 f 1.5e-7 g
        ZMSCORE z a b => ["1e+100", "1.234567123456789e+6"] | [double(1e+100), double(1.234567123456789e+6)]
        ZMSCORE z c d => ["5e+18", "1000000000000000000"] | [double(5e+18), double(1000000000000000000)]
        ZMSCORE z e f g => ["-inf", "16", "1.5e-7"] | [double(-inf), double(16), double(1.5e-7)]
        ZSCAN z 0 MATCH [ae] => ["0", ["e", "-inf", "a", "1e+100"]]
        "#,
    );
}

#[test]
fn members_have_ranks() {
    check_replies(
        r#"
        ZADD z 2 c 1 b 1 a
        ZRANK z b => 1
        ZRANK z c WITHSCORE => [2, "2"] | [2, double(2)]
        ZREVRANK z a => 2
        ZREVRANK z c WITHSCORE => [0, "2"] | [0, double(2)]
        ZRANK z none => nil
        ZRANK z none WITHSCORE => nil-array
        ZREVRANK missing a WITHSCORE => nil-array
        ZRANK z a WITHSCORES => -ERR syntax error
        ZRANK z a WITHSCORE x => -ERR wrong number of arguments for 'zrank' command
        "#,
    );
}

#[test]
fn random_members_and_their_counts() {
    check_replies(
        r#"
        ZRANDMEMBER z => nil
        ZRANDMEMBER z -5 WITHSCORES => []
        ZADD z 1 a
        ZRANDMEMBER z => "a"
        ZRANDMEMBER z 0 => []
        ZRANDMEMBER z -2 WITHSCORES => ["a", "1", "a", "1"] | [["a", double(1)], ["a", double(1)]]
        ZADD z 2 b
        ZRANDMEMBER z 9 => ["b", "a"]
        ZRANDMEMBER z x x => -ERR value is not an integer or out of range
        ZRANDMEMBER z 1 x => -ERR syntax error
        ZRANDMEMBER z 1 WITHSCORES x => -ERR syntax error
        ZRANDMEMBER z 4611686018427387904 WITHSCORES => -ERR value is out of range
        "#,
    );
}

#[test]
fn other_types_are_refused() {
    check_wrong_types(
        "zset",
        "
        ZADD k XX 1 a
        ZINCRBY k 1 a
        ZREM k a
        ZCARD k
        ZSCORE k a
        ZMSCORE k a
        ZRANK k a
        ZREVRANK k a
        ZRANDMEMBER k 0
        ZSCAN k 0 BAD
        ZRANGE k 0 -1
        ZREVRANGE k 0 -1
        ZRANGEBYSCORE k 1 0
        ZREVRANGEBYSCORE k 1 0
        ZRANGEBYLEX k - +
        ZREVRANGEBYLEX k + -
        ZRANGESTORE k k 0 -1
        ZCOUNT k 0 1
        ZLEXCOUNT k - +
        ZREMRANGEBYRANK k 0 -1
        ZREMRANGEBYSCORE k 0 1
        ZREMRANGEBYLEX k - +
        ",
    );
}

#[test]
fn changes_and_misses_raise_events() {
    check_events(
        "
        ZADD z 1 a 2 b 3 c 4 d 5 e => new z, zadd z
        ZADD z 1 a =>
        ZADD z CH 2 a 1 a => zadd z
        ZINCRBY z 0 a =>
        ZADD z INCR 0.5 a => zincr z
        ZREM z none =>
        ZREM z a => zrem z
        ZREMRANGEBYRANK z 9 9 =>
        ZREMRANGEBYRANK z 0 0 => zremrangebyrank z
        ZREMRANGEBYSCORE z 3 3 => zremrangebyscore z
        ZRANGESTORE d z 0 0 => new d, zrangestore d
        ZUNIONSTORE d 2 z no => keymiss no, overwritten d, zunionstore d
        SET text x
        ZINTERSTORE text 1 z => overwritten text, type_changed text, zinterstore text
        ZDIFFSTORE d 1 z => overwritten d, zdiffstore d
        ZRANGESTORE d no 0 -1 => keymiss no, del d
        ZREMRANGEBYLEX z - + => zremrangebylex z, del z
        ZREM no a =>
        ZSCORE no a => keymiss no
        ZRANGE no x 1 =>
        ZUNION 2 no none BAD => keymiss no, keymiss none
        ZINTERSTORE d 1 no WEIGHTS x => keymiss no
        XADD stream 1 f v
        ZINTERCARD 3 no stream none => keymiss no
        ",
    );
}

#[test]
fn sorted_sets_survive_a_kill() {
    check_survival(
        "
        ZADD z 1 a 2 b 3 c 4 d 5 e -inf low
        ZINCRBY z 0.1 a
        ZADD z GT 9 b 0 c
        ZREM z d
        ZRANGESTORE copy z 0 2
        ZREMRANGEBYSCORE z 3 5
        ZUNIONSTORE z 2 z copy WEIGHTS 1 2
        ZREMRANGEBYRANK copy -1 -1
        ZADD gone 0 x
        ZREMRANGEBYLEX gone - +
        ",
        r#"
        ZRANGE z 0 -1 WITHSCORES => ["low", "-inf", "a", "3.3000000000000003", "c", "6", "b", "9"]
        ZRANGE copy 0 -1 WITHSCORES => ["low", "-inf", "a", "1.1"]
        EXISTS gone => 0
        "#,
    );
}
