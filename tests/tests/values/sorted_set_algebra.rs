//! Unions, intersections and differences of sorted sets.

use crate::support::check_replies;

#[test]
fn members_come_in_the_order_of_their_combined_scores() {
    check_replies(
        r#"
        ZADD x 1 a 2 b 3 c
        ZADD y 5 b 1 c 0 d
        SADD s c e
        ZUNION 4 x y s missing => ["d", "a", "e", "c", "b"]
        ZUNION 2 x y WEIGHTS -1 0 => ["c", "b", "a", "d"]
        ZINTER 2 x y => ["c", "b"]
        ZINTER 2 x missing => []
        ZDIFF 2 x s => ["a", "b"]
        ZDIFF 3 x y missing WITHSCORES => ["a", "1"] | [["a", double(1)]]
        ZDIFF 2 s x WITHSCORES => ["e", "1"] | [["e", double(1)]]
        ZDIFF 3 x y x => []
        ZINTERCARD 2 x y => 2
        ZINTERCARD 3 x y s LIMIT 0 => 1
        ZINTERCARD 2 x y LIMIT 1 => 1
        "#,
    );
}

#[test]
fn scores_are_weighted_and_aggregated() {
    check_replies(
        r#"
        ZADD x 2 a
        ZADD y 5 a 1 b
        SADD s a
        ZINTER 3 y x s WITHSCORES => ["a", "8"] | [["a", double(8)]]
        ZINTER 3 y x s WEIGHTS 100 10 1 WITHSCORES => ["a", "521"] | [["a", double(521)]]
        ZINTER 2 x y AGGREGATE MIN WITHSCORES => ["a", "2"] | [["a", double(2)]]
        ZINTER 2 x y WEIGHTS 3 1 AGGREGATE MAX WITHSCORES => ["a", "6"] | [["a", double(6)]]
        ZINTER 3 x y x AGGREGATE COUNT WITHSCORES => ["a", "3"] | [["a", double(3)]]
        ZUNIONSTORE d 2 x y AGGREGATE COUNT WEIGHTS 2 3 => 2
        ZMSCORE d a b => ["5", "3"] | [double(5), double(3)]
        ZUNION 2 x x WEIGHTS 1 10 WITHSCORES => ["a", "22"] | [["a", double(22)]]
        "#,
    );
}

#[test]
fn sums_start_with_the_smallest_input() {
    check_replies(
        r#"
        ZADD x 0.1 a 0 b 0 c
        ZADD y 0.2 a 0 b
        ZADD z 0.3 a
        ZINTER 3 x y z WITHSCORES => ["a", "0.6"] | [["a", double(0.6)]]
        ZUNIONSTORE d 3 x y z
        ZSCORE d a => "0.6" | double(0.6)
        "#,
    );
}

#[test]
fn no_score_becomes_nan() {
    check_replies(
        r#"
        ZADD i inf a
        ZUNION 1 i WEIGHTS 0 WITHSCORES => ["a", "0"] | [["a", double(0)]]
        ZUNION 2 i i WEIGHTS 1 -1 WITHSCORES => ["a", "0"] | [["a", double(0)]]
        ZUNION 2 i i WEIGHTS 1 0 WITHSCORES => ["a", "inf"] | [["a", double(inf)]]
        ZINTER 2 i i WEIGHTS 1 0 WITHSCORES => ["a", "0"] | [["a", double(0)]]
        ZINTER 2 i i WEIGHTS 0 1 WITHSCORES => ["a", "inf"] | [["a", double(inf)]]
        ZUNION 2 i i WEIGHTS 1 0 AGGREGATE MIN WITHSCORES => ["a", "0"] | [["a", double(0)]]
        ZINTER 2 i i WEIGHTS 1 0 AGGREGATE MIN WITHSCORES => ["a", "inf"] | [["a", double(inf)]]
        ZADD zero 0 a
        ZUNION 1 zero WEIGHTS -1 WITHSCORES => ["a", "-0"] | [["a", double(-0)]]
        ZUNIONSTORE d 1 zero WEIGHTS -1
        ZSCORE d a => "0" | double(0)
        "#,
    );
}

#[test]
fn a_stored_result_replaces_any_key_and_its_expiry() {
    check_replies(
        r#"
        ZADD x 1 a 2 b
        SADD d b c
        EXPIRE d 1000
        ZINTERSTORE d 2 d x => 1
        TTL d => -1
        ZSCORE d b => "3" | double(3)
        ZDIFFSTORE x 2 x d => 1
        ZRANGE x 0 -1 => ["a"]
        ZINTERSTORE d 2 d x => 0
        EXISTS d => 0
        "#,
    );
}

#[test]
fn keys_are_checked_before_options() {
    check_replies(
        "
        SET text x
        ZUNION 0 x => -ERR at least 1 input key is needed for 'zunion' command
        ZDIFFSTORE d -1 x => -ERR at least 1 input key is needed for 'zdiffstore' command
        ZINTER x x => -ERR value is not an integer or out of range
        ZINTER 2 text => -ERR syntax error
        ZUNION 2 x text BAD => -WRONGTYPE Operation against a key holding the wrong kind of value
        ZINTERSTORE d 2 x text BAD => -WRONGTYPE Operation against a key holding the wrong kind of value
        ZDIFFSTORE d 2 x text => -WRONGTYPE Operation against a key holding the wrong kind of value
        ZINTERCARD 1 text LIMIT x => -WRONGTYPE Operation against a key holding the wrong kind of value
        ZINTERCARD 1 x LIMIT x => -ERR LIMIT can't be negative
        ZINTERCARD 1 x WITHSCORES => -ERR syntax error
        ZUNION 2 x y WEIGHTS 1 => -ERR syntax error
        ZUNION 2 x y WEIGHTS 1 nan => -ERR weight value is not a float
        ZUNION 1 x AGGREGATE => -ERR syntax error
        ZUNION 1 x AGGREGATE AVG => -ERR syntax error
        ZDIFF 1 x WEIGHTS 1 => -ERR syntax error
        ZDIFF 1 x AGGREGATE SUM => -ERR syntax error
        ZUNIONSTORE d 1 x WITHSCORES => -ERR syntax error
        ",
    );
}
