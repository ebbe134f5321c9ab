//! The commands on one list.

use thalweg_tests::Value;

use crate::support::{
    OOM, Server, WRONG_TYPE, check_events, check_replies, check_survival, check_wrong_types, play,
};

#[test]
fn pushes_add_one_element_after_another() {
    check_replies(
        r#"
        LPUSHX l a => 0
        RPUSHX l a => 0
        EXISTS l => 0
        LPUSH l c b => 2
        RPUSH l d '' => 4
        LPUSHX l a z => 6
        RPUSHX l e f => 8
        LLEN l => 8
        LLEN none => 0
        LRANGE l 0 -1 => ["z", "a", "b", "c", "d", "", "e", "f"]
        TYPE l => +list
        "#,
    );
}

#[test]
fn indexes_count_from_either_end() {
    check_replies(
        r#"
        RPUSH l a b c d
        LINDEX l 0 => "a"
        LINDEX l -1 => "d"
        LINDEX l -4 => "a"
        LINDEX l -5 => nil
        LINDEX l 4 => nil
        LINDEX l -9223372036854775808 => nil
        LINDEX none x => nil
        LINDEX l x => -ERR value is not an integer or out of range
        LRANGE l 1 2 => ["b", "c"]
        LRANGE l -2 99 => ["c", "d"]
        LRANGE l -99 0 => ["a"]
        LRANGE l -99 -5 => []
        LRANGE l 2 1 => []
        LRANGE l 4 9 => []
        LRANGE l -9223372036854775808 9223372036854775807 => ["a", "b", "c", "d"]
        LRANGE none 0 -1 => []
        LRANGE none x 1 => -ERR value is not an integer or out of range
        LSET l 0 A => +OK
        LSET l -1 D => +OK
        LSET l 4 x => -ERR index out of range
        LSET l -5 x => -ERR index out of range
        LSET l x x => -ERR value is not an integer or out of range
        LSET none 0 x => -ERR no such key
        LSET none x x => -ERR no such key
        LRANGE l 0 -1 => ["A", "b", "c", "D"]
        LTRIM l 1 -2 => +OK
        LRANGE l 0 -1 => ["b", "c"]
        LTRIM l 0 99 => +OK
        LLEN l => 2
        LTRIM l 1 0 => +OK
        EXISTS l => 0
        LTRIM l 0 1 => +OK
        "#,
    );
}

#[test]
fn elements_are_found_by_value() {
    check_replies(
        r#"
        RPUSH l a b a a c a
        LPOS l a => 0
        LPOS l z => nil
        LPOS none a => nil
        LPOS none a COUNT 0 => []
        LPOS l a COUNT 0 => [0, 2, 3, 5]
        LPOS l a RANK 2 COUNT 2 => [2, 3]
        LPOS l a RANK -2 COUNT 0 => [3, 2, 0]
        LPOS l a RANK 5 => nil
        LPOS l a COUNT 0 MAXLEN 3 => [0, 2]
        LPOS l a COUNT 0 MAXLEN 3 RANK -1 => [5, 3]
        LPOS l a COUNT -1 => -ERR COUNT can't be negative
        LPOS l a MAXLEN x => -ERR MAXLEN can't be negative
        LPOS l a RANK => -ERR syntax error
        LPOS l a RANK 0 => -ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use negative to start from the end of the list
        LINSERT l BEFORE a x => 7
        LINSERT l after c y => 8
        LINSERT l AFTER z y => -1
        LINSERT none AFTER z y => 0
        LINSERT l BESIDE a y => -ERR syntax error
        LREM l -2 a => 2
        LRANGE l 0 -1 => ["x", "a", "b", "a", "c", "y"]
        LREM l 1 a => 1
        LRANGE l 0 -1 => ["x", "b", "a", "c", "y"]
        LREM l 0 z => 0
        LREM l -9223372036854775808 a => -ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807
        RPUSH same a a a
        LREM same 0 a => 3
        EXISTS same => 0
        "#,
    );
}

#[test]
fn other_types_are_refused() {
    check_wrong_types(
        "list",
        "LPUSH k a \n RPUSH k a \n LPUSHX k a \n RPUSHX k a \n LLEN k \n LINDEX k x
        LRANGE k 0 -1 \n LPOS k a \n LSET k x a \n LINSERT k AFTER a b \n LREM k 0 a \n LTRIM k 1 0",
    );
}

#[test]
fn a_stream_read_meets_a_list_before_a_later_fault() {
    check_replies(&format!("RPUSH l a \n XREAD STREAMS l none 0 bad => {WRONG_TYPE}"));
    check_events("RPUSH l a \n XREAD STREAMS one l other 0 0 0 => keymiss one");
}

#[test]
fn changes_raise_events() {
    check_events(
        "LPUSHX l a =>
        LLEN l => keymiss l
        LINDEX l x => keymiss l
        LPUSH l a => new l, lpush l
        LSET l 0 b => lset l
        RPUSHX l a b => rpush l
        LINSERT l BEFORE a c => linsert l
        LINSERT l BEFORE z c =>
        LREM l 0 z =>
        LREM l 0 b => lrem l
        LTRIM l 0 -1 => ltrim l
        LTRIM l 1 0 => ltrim l, del l
        RPUSH l a
        LREM l 0 a => lrem l, del l",
    );
}

#[test]
fn changes_survive_a_crash() {
    check_survival(
        "RPUSH l c x d x e f
        LPUSH l b a 0
        LREM l 0 x
        LINSERT l AFTER c cc
        LSET l 2 B
        LTRIM l 1 -2
        LTRIM l 0 -1
        RPUSH gone a
        LTRIM gone 1 0",
        r#"LRANGE l 0 -1 => ["a", "B", "c", "cc", "d", "e"]
        EXISTS gone => 0"#,
    );
}

#[test]
fn a_long_range_shows_the_list_as_it_was() {
    let server = Server::start();
    let mut client = server.client();
    let elements = Vec::from_iter((0..30_000).map(|number| format!("{number:0100}")));
    client.call(&[&["RPUSH".to_owned(), "l".to_owned()], &elements[..]].concat());
    let replies = client.pipeline(["MULTI", "LRANGE l 1 -2", "LTRIM l 5 5", "EXEC"]);
    let expected = Vec::from_iter(elements[1..29_999].iter().map(Value::bulk));
    assert!(replies[3][0].items() == expected);
    assert_eq!(client.ok("LRANGE l 0 -1").items(), [Value::bulk(&elements[5])]);
}

#[test]
fn watches_trip_only_on_changes() {
    let server = Server::start();
    let changes = "LPUSH l x; RPUSHX l x; LSET l 0 1; LINSERT l AFTER 1 x; LREM l 0 1; \
        LTRIM l 0 -1; LPOP l; BRPOP l 0; LMPOP 1 l LEFT; LMOVE l new LEFT LEFT; \
        RPOPLPUSH m l; SORT m STORE l; SORT none STORE l; ZPOPMIN z; BZMPOP 0 1 z MAX";
    let others = "LRANGE l 0 -1; LINSERT l AFTER 9 x; LREM l 0 9; LPOP l 0; ZPOPMIN z 0; \
        BLPOP m l 0; RPOPLPUSH none l; SORT l STORE m; LPUSHX none x; SORT none STORE none";
    for (commands, reply) in [(changes, "nil-array"), (others, "[]")] {
        for command in commands.split("; ") {
            let script = format!(
                "FLUSHALL \n RPUSH l 1 2 \n RPUSH m 3 \n ZADD z 1 a \n WATCH l z none
                {command} \n MULTI \n EXEC => {reply}"
            );
            println!("{command}");
            play(&mut server.client(), &script);
        }
    }
}

#[test]
fn past_maxmemory_lists_shrink_and_do_not_grow() {
    let script = format!(
        r#"RPUSH l 1 2 3 4 5 6
        ZADD z 1 a
        CONFIG SET maxmemory 1
        LPUSH l 0 => {OOM}
        RPUSHX none 0 => {OOM}
        LSET l 9 0 => {OOM}
        LINSERT l AFTER 9 0 => {OOM}
        LMOVE l m LEFT LEFT => {OOM}
        BRPOPLPUSH none m 0 => {OOM}
        SORT l STORE m => {OOM}
        LPOP l => "1"
        BRPOP l 0 => ["l", "6"]
        LREM l 0 3 => 1
        LTRIM l 0 1 => +OK
        ZPOPMIN z => ["a", "1"]
        SORT_RO l DESC => ["4", "2"]"#
    );
    play(&mut Server::start().client(), &script);
}

#[test]
fn an_expiry_of_zero_removes_a_list_however_long_the_script_has_run() {
    const SCRIPT: &str = "for _ = 1, 2000 do redis.call('RPUSH', 'l', 'a') end
        redis.call('PEXPIRE', 'l', 0)
        return redis.call('EXISTS', 'l')";
    assert_eq!(Server::start().client().call(&["EVAL", SCRIPT, "0"]), Value::Integer(0));
}

#[test]
fn an_element_that_a_script_returns_as_an_error_loses_its_line_end() {
    let server = Server::start();
    server.client().call(&["RPUSH", "l", "bad\r\n"]);
    play(&mut server.client(), "EVAL return{err=redis.call('LPOP','l')} 0 => -bad");
}
