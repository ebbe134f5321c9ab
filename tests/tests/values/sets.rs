//! Sets.

use crate::support::{check_events, check_replies, check_survival, check_wrong_types};

#[test]
fn members_are_added_found_and_removed() {
    check_replies(
        r#"
        SADD s b a b => 2
        SADD s a c '' => 2
        SMEMBERS s => ["b", "a", "c", ""] | set["b", "a", "c", ""]
        SCARD s => 4
        SISMEMBER s a => 1
        SISMEMBER s z => 0
        SMISMEMBER s c z c => [1, 0, 1]
        SSCAN s 0 MATCH [ab] => ["0", ["b", "a"]]
        SREM s a a z '' => 2
        SREM s b c => 2
        EXISTS s => 0
        SMEMBERS s => [] | set[]
        SCARD s => 0
        SREM s a => 0
        SMISMEMBER s a b => [0, 0]
        SADD n 10 -3 2 => 3
        SMEMBERS n => ["-3", "2", "10"] | set["-3", "2", "10"]
        SSCAN n 7 COUNT 1 => ["0", ["-3", "2", "10"]]
        SSCAN n x => -ERR invalid cursor
        SSCAN n 0 COUNT 0 => -ERR syntax error
        SSCAN n 0 NOVALUES => -ERR NOVALUES option can only be used in HSCAN
        SSCAN missing 0 COUNT 0 => ["0", []]
        "#,
    );
}

#[test]
fn a_member_moves() {
    check_replies(
        r#"
        SADD from a b c
        SET text x
        SMOVE from to a => 1
        SMOVE from to a => 0
        SMOVE from from b => 1
        SMOVE from from z => 0
        SMOVE missing text a => 0
        SMOVE from text z => -WRONGTYPE Operation against a key holding the wrong kind of value
        SMOVE from text b => -WRONGTYPE Operation against a key holding the wrong kind of value
        SADD to b
        SMOVE from to b => 1
        SMOVE from to c => 1
        EXISTS from => 0
        SMEMBERS to => ["a", "b", "c"] | set["a", "b", "c"]
        "#,
    );
}

#[test]
fn random_members_and_their_counts() {
    check_replies(
        r#"
        SADD s a
        SRANDMEMBER s => "a"
        SRANDMEMBER s 0 => []
        SRANDMEMBER s 5 => ["a"]
        SRANDMEMBER s -3 => ["a", "a", "a"]
        SRANDMEMBER s x => -ERR value is not an integer or out of range
        SRANDMEMBER s 1 2 => -ERR syntax error
        SRANDMEMBER s -9223372036854775808 => -ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807
        SPOP s 0 => [] | set[]
        SPOP s -1 => -ERR value is out of range, must be positive
        SPOP s x => -ERR value is out of range, must be positive
        SPOP s 1 2 => -ERR syntax error
        SPOP s => "a"
        SPOP s => nil
        SPOP s 1 => [] | set[]
        SRANDMEMBER s => nil
        SRANDMEMBER s -9223372036854775807 => []
        SADD s a
        SPOP s 9223372036854775807 => ["a"] | set["a"]
        EXISTS s => 0
        "#,
    );
}

#[test]
fn sets_are_combined() {
    check_replies(
        r#"
        SADD a 4 3 2 1
        SADD b 5 4 3
        SADD c 0 4
        SUNION a b missing c a => ["0", "1", "2", "3", "4", "5"] | set["0", "1", "2", "3", "4", "5"]
        SINTER a b => ["3", "4"] | set["3", "4"]
        SINTER a b c a => ["4"] | set["4"]
        SINTER a missing => [] | set[]
        SDIFF a b => ["1", "2"] | set["1", "2"]
        SDIFF b a c => ["5"] | set["5"]
        SDIFF a missing c => ["1", "2", "3"] | set["1", "2", "3"]
        SDIFF a b a => [] | set[]
        SDIFF missing a => [] | set[]
        SINTERCARD 2 a b => 2
        SINTERCARD 2 a b LIMIT 1 => 1
        SINTERCARD 2 a b LIMIT 1 LIMIT 0 => 2
        SINTERCARD 0 a => -ERR numkeys should be greater than 0
        SINTERCARD x a => -ERR numkeys should be greater than 0
        SINTERCARD 2 a => -ERR Number of keys can't be greater than number of args
        SINTERCARD 1 a b => -ERR syntax error
        SINTERCARD 1 a LIMIT => -ERR syntax error
        SINTERCARD 1 a LIMIT -1 => -ERR LIMIT can't be negative
        "#,
    );
}

#[test]
fn a_stored_result_replaces_any_key_and_its_expiry() {
    check_replies(
        r#"
        SADD a 1 2 3
        SADD b 3 4
        XADD d 1 f v
        EXPIRE d 1000
        SUNIONSTORE d a b => 4
        TTL d => -1
        SMEMBERS d => ["1", "2", "3", "4"] | set["1", "2", "3", "4"]
        SDIFFSTORE d d b => 2
        SMEMBERS d => ["1", "2"] | set["1", "2"]
        SINTERSTORE a a b => 1
        SMEMBERS a => ["3"] | set["3"]
        SINTERSTORE d a missing => 0
        EXISTS d => 0
        "#,
    );
}

#[test]
fn other_types_are_refused() {
    check_wrong_types(
        "set",
        "
        SADD k a
        SREM k a
        SMOVE k other a
        SPOP k
        SPOP k 0
        SCARD k
        SISMEMBER k a
        SMISMEMBER k a
        SMEMBERS k
        SRANDMEMBER k
        SRANDMEMBER k 0
        SSCAN k 0 BAD
        SUNION missing k
        SINTER missing k
        SDIFF missing k
        SINTERCARD 2 missing k
        SUNIONSTORE k k
        SINTERSTORE k missing k
        SDIFFSTORE k missing k
        ",
    );
}

#[test]
fn changes_and_misses_raise_events() {
    check_events(
        "
        SADD s a b c d => new s, sadd s
        SADD s a =>
        SREM s z =>
        SREM s a => srem s
        SMOVE s t b => srem s, new t, sadd t
        SMOVE s s c =>
        SPOP s 0 =>
        SPOP s => spop s
        SPOP s 5 => spop s, del s
        SADD s b
        SMOVE s t b => srem s, del s
        SUNIONSTORE d t no => keymiss no, new d, sunionstore d
        SINTERSTORE d t => overwritten d, sinterstore d
        SET text x
        SDIFFSTORE text t => overwritten text, type_changed text, sdiffstore text
        SDIFFSTORE d no t => keymiss no, del d
        SDIFFSTORE d no t => keymiss no
        SREM t b => srem t, del t
        SPOP no =>
        SMOVE no d a =>
        SINTER no text none => keymiss no, keymiss none
        XADD stream 1 f v
        SINTER no stream none => keymiss no
        SUNIONSTORE d no stream none => keymiss no
        SINTERCARD 1 no LIMIT x =>
        SSCAN no 0 => keymiss no
        ",
    );
}

#[test]
fn sets_survive_a_kill() {
    check_survival(
        "
        SADD a 1 2 3 4 5
        SREM a 2
        SMOVE a b 3
        SUNIONSTORE union a b
        SDIFFSTORE a a b
        SINTERSTORE b union a
        SADD gone x y
        SPOP gone 2
        ",
        r#"
        SMEMBERS a => ["1", "4", "5"]
        SMEMBERS b => ["1", "4", "5"]
        SMEMBERS union => ["1", "3", "4", "5"]
        EXISTS gone => 0
        "#,
    );
}
