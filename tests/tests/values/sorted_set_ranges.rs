//! Ranges of sorted sets.

use crate::support::check_replies;

#[test]
fn by_rank() {
    check_replies(
        r#"
        ZADD z 1 a 2 b 3 c 4 d
        ZRANGE z 1 -2 => ["b", "c"]
        ZRANGE z -9223372036854775808 9223372036854775807 => ["a", "b", "c", "d"]
        ZRANGE z 2 1 => []
        ZRANGE z 4 9 => []
        ZRANGE z 0 -5 => []
        ZRANGE z 0 0 WITHSCORES => ["a", "1"] | [["a", double(1)]]
        ZRANGE z 0 1 REV => ["d", "c"]
        ZREVRANGE z -1 9 WITHSCORES => ["a", "1"] | [["a", double(1)]]
        ZRANGE z 0 1 LIMIT 1 -1 => ["a", "b"]
        ZRANGE missing 0 -1 WITHSCORES => []
        ZREMRANGEBYRANK z 0 -5 => 0
        ZREMRANGEBYRANK z -3 2 => 2
        ZRANGE z 0 -1 => ["a", "d"]
        "#,
    );
}

#[test]
fn by_score() {
    check_replies(
        r#"
        ZADD z -inf low 1 a 2 b 2 c 3 d inf high
        ZRANGEBYSCORE z 1 2 => ["a", "b", "c"]
        ZRANGEBYSCORE z (1 (3 => ["b", "c"]
        ZRANGEBYSCORE z (-inf (+inf => ["a", "b", "c", "d"]
        ZRANGEBYSCORE z inf inf WITHSCORES => ["high", "inf"] | [["high", double(inf)]]
        ZRANGEBYSCORE z 3 1 => []
        ZRANGEBYSCORE z (2 2 => []
        ZRANGEBYSCORE z '' 1e400 LIMIT 1 2 => ["b", "c"]
        ZRANGEBYSCORE z 1 3 LIMIT 2 -7 => ["c", "d"]
        ZRANGEBYSCORE z 1 3 LIMIT -1 2 => []
        ZRANGEBYSCORE z 1 3 LIMIT 0 0 => []
        ZRANGEBYSCORE z 1 3 LIMIT 9223372036854775807 9223372036854775807 => []
        ZREVRANGEBYSCORE z 3 1 LIMIT 1 2 => ["c", "b"]
        ZREVRANGEBYSCORE z 1 3 => []
        ZRANGE z (3 -inf BYSCORE REV LIMIT 2 9 => ["a", "low"]
        ZCOUNT z 2 (inf => 3
        ZCOUNT z 3 1 => 0
        ZREMRANGEBYSCORE z (1 3 => 3
        ZRANGE z 0 -1 => ["low", "a", "high"]
        "#,
    );
}

#[test]
fn by_member() {
    check_replies(
        r#"
        ZADD z 0 '' 0 a 0 ab 0 b 0 c
        ZRANGEBYLEX z - [a => ["", "a"]
        ZRANGEBYLEX z (a (c => ["ab", "b"]
        ZRANGEBYLEX z ( + LIMIT 1 2 => ["ab", "b"]
        ZRANGEBYLEX z [c [a => []
        ZRANGEBYLEX z + + => []
        ZRANGEBYLEX z - - => []
        ZRANGEBYLEX z + - => []
        ZREVRANGEBYLEX z + (ab => ["c", "b"]
        ZRANGE z [b - BYLEX REV LIMIT 1 2 => ["ab", "a"]
        ZLEXCOUNT z [a [b => 3
        ZREMRANGEBYLEX z [aa (c => 2
        ZRANGE z - + BYLEX => ["", "a", "c"]
        "#,
    );
}

#[test]
fn a_range_is_stored() {
    check_replies(
        r#"
        ZADD z 1 a 2 b 3 c
        SET d x EX 1000
        ZRANGESTORE d z 3 1 BYSCORE REV LIMIT 0 2 => 2
        TTL d => -1
        ZRANGE d 0 -1 => ["b", "c"]
        ZSCORE d c => "3" | double(3)
        ZRANGESTORE z z 1 1 => 1
        ZRANGE z 0 -1 => ["b"]
        ZRANGESTORE d z 5 9 => 0
        EXISTS d => 0
        "#,
    );
}

#[test]
fn options_are_checked_before_ends() {
    check_replies(
        "
        ZRANGE z x 1 LIMIT 0 1 => -ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX
        ZRANGEBYLEX z x y WITHSCORES => -ERR syntax error, WITHSCORES not supported in combination with BYLEX
        ZRANGEBYSCORE z x 1 LIMIT 0 x => -ERR value is not an integer or out of range
        ZRANGEBYSCORE z x 1 LIMIT 0 => -ERR syntax error
        ZRANGE z 0 1 REV REV => -ERR syntax error
        ZRANGE z 0 1 BYSCORE BYLEX => -ERR syntax error
        ZREVRANGE z 0 1 BYSCORE => -ERR syntax error
        ZRANGEBYSCORE z 0 1 REV => -ERR syntax error
        ZRANGESTORE d z 0 1 WITHSCORES => -ERR syntax error
        ZRANGE z 0 1.5 => -ERR value is not an integer or out of range
        ZCOUNT z 0 nan => -ERR min or max is not a float
        ZREMRANGEBYSCORE z [0 1 => -ERR min or max is not a float
        ZLEXCOUNT z a + => -ERR min or max not valid string range item
        ZREMRANGEBYLEX z - '' => -ERR min or max not valid string range item
        ",
    );
}
