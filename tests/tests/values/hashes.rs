//! Hashes.

use std::collections::BTreeSet;

use thalweg_tests::{Client, Daemon, Value};

use crate::support::{
    Server, check_events, check_replies, check_survival, check_wrong_types, play,
};

#[test]
fn fields_are_set_read_and_removed() {
    check_replies(
        r#"
        HGETALL h => [] | {}
        HMGET h a b => [nil, nil]
        HSET h b 1 a 2 b 3 => 2
        HMSET h a 44 c '' => +OK
        HSETNX h a 5 => 0
        HSETNX h d 6 => 1
        HGETALL h => ["b", "3", "a", "44", "c", "", "d", "6"] | {"b": "3", "a": "44", "c": "", "d": "6"}
        HKEYS h => ["b", "a", "c", "d"]
        HVALS h => ["3", "44", "", "6"]
        HMGET h a x a => ["44", nil, "44"]
        HGET h c => ""
        HGET h x => nil
        HLEN h => 4
        HSTRLEN h a => 2
        HSTRLEN h x => 0
        HEXISTS h c => 1
        HEXISTS h x => 0
        HDEL h a a x => 1
        HGETDEL h FIELDS 3 b b x => ["3", nil, nil]
        HGETDEL h FIELDS 2 c d => ["", "6"]
        EXISTS h => 0
        HDEL h a => 0
        HSET h a 1 b => -ERR wrong number of arguments for 'hset' command
        HGETDEL h FIELD 1 a => -ERR Mandatory argument FIELDS is missing or not at the right position
        HGETDEL h FIELDS 0 a => -ERR Number of fields must be a positive integer
        HGETDEL h FIELDS 2 a => -ERR The `numfields` parameter must match the number of arguments
        "#,
    );
}

#[test]
fn hsetex_and_hgetex_work_without_times() {
    check_replies(
        r#"
        HSETEX h FXX FIELDS 1 a 1 => 0
        EXISTS h => 0
        HSETEX h FNX FIELDS 2 a 1 a 2 => 1
        HSETEX h FIELDS 2 a 3 b 3 FNX => 0
        HSETEX h FXX FIELDS 2 a 3 b 3 => 0
        HSETEX h KEEPTTL FIELDS 1 b 4 => 1
        HGETEX h PERSIST FIELDS 3 a b c => ["2", "4", nil]
        HSETEX h FNX FXX FIELDS 1 a 1 => -ERR Only one of FXX or FNX arguments can be specified
        HSETEX h FIELDS 2 a 1 => -ERR wrong number of arguments
        HGETEX h FIELDS 0 a => -ERR invalid number of fields
        HGETEX h FIELDS 1 a b => -ERR unknown argument: b
        HGETEX h FIELDS 1 a FIELDS => -ERR FIELDS keyword specified multiple times
        "#,
    );
}

#[test]
fn a_time_for_a_field_is_refused() {
    let refusal = "-ERR hash fields cannot expire in Thalweg: set an expiry on the key instead";
    let script = format!(
        "HSETEX h FIELDS 1 a 1 EX 10 => {refusal}
         HGETEX h PXAT 1 FIELDS 1 a => {refusal}
         EXISTS h => 0"
    );
    play(&mut Daemon::start(&[]).client(), &script);
}

#[test]
fn fields_count() {
    check_replies(
        r#"
        HINCRBY h n 5 => 5
        HINCRBY h n 9223372036854775807 => -ERR increment or decrement would overflow
        HINCRBYFLOAT h n 0.1 => "5.1"
        HINCRBY h n 1 => -ERR hash value is not an integer
        HINCRBY h n x => -ERR value is not an integer or out of range
        HSET h text x huge inf
        HINCRBYFLOAT h text 1 => -ERR hash value is not a float
        HINCRBYFLOAT h huge 1 => -ERR increment would produce NaN or Infinity
        HINCRBYFLOAT h n x => -ERR value is not a valid float
        HINCRBYFLOAT none n inf => -ERR value is NaN or Infinity
        HGET h n => "5.1"
        DBSIZE => 1
        "#,
    );
}

#[test]
fn small_hashes_are_picked_from_and_scanned() {
    check_replies(
        r#"
        HRANDFIELD h => nil
        HRANDFIELD h -5 => []
        HSCAN h 0 bad => ["0", []]
        HSET h a 1
        HRANDFIELD h => "a"
        HRANDFIELD h 0 => []
        HRANDFIELD h -2 WITHVALUES => ["a", "1", "a", "1"] | [["a", "1"], ["a", "1"]]
        HSET h b 2
        HRANDFIELD h 9223372036854775807 => ["a", "b"]
        HRANDFIELD h 4611686018427387904 WITHVALUES => -ERR value is out of range
        HRANDFIELD h 1 VALUES => -ERR syntax error
        HSCAN h 0 COUNT 1 => ["0", ["a", "1", "b", "2"]]
        HSCAN h 0 MATCH b NOVALUES => ["0", ["b"]]
        HSCAN h x => -ERR invalid cursor
        "#,
    );
}

/// Gives `h` the fields `f0`, `f1` and so on. Each value is the field's name, 100 times.
fn fill(client: &mut Client, count: usize) -> BTreeSet<String> {
    let names = BTreeSet::from_iter((0..count).map(|n| format!("f{n}")));
    client.pipeline(names.iter().map(|name| format!("HSET h {name} {}", name.repeat(100))));
    names
}

fn names_in(pairs: &Value) -> Vec<String> {
    let checked = pairs.items().chunks(2).map(|pair| {
        assert_eq!(pair[1].text(), pair[0].text().repeat(100));
        pair[0].text().to_owned()
    });
    checked.collect()
}

#[test]
fn long_replies_show_the_hash_as_it_was() {
    let server = Server::start();
    let mut client = server.client();
    let names = fill(&mut client, 3000);
    let hmget = format!("HMGET h none {}", "f2999 ".repeat(3000));
    let reads = ["HGETALL h", "HRANDFIELD h 2500 WITHVALUES", &hmget];
    let replies = client.pipeline([&["MULTI"][..], &reads, &["DEL h", "EXEC"]].concat());
    let (all, picked) = (names_in(&replies[5][0]), names_in(&replies[5][1]));
    assert_eq!((all.len(), picked.len()), (3000, 2500));
    assert_eq!(BTreeSet::from_iter(all), names);
    assert_eq!(BTreeSet::from_iter(picked).len(), 2500);
    let values = [vec![Value::Nil], vec![Value::bulk("f2999".repeat(100)); 3000]].concat();
    assert!(replies[5][2].items() == values);
}

#[test]
fn a_scan_returns_every_field_that_stays() {
    let server = Server::start();
    let mut client = server.client();
    let names = fill(&mut client, 1000);
    let (mut cursor, mut seen) = ("0".to_owned(), BTreeSet::new());
    for round in 1.. {
        let page = client.ok(&format!("HSCAN h {cursor} MATCH f* COUNT 50"));
        seen.extend(names_in(&page[1]));
        cursor = page[0].text().to_owned();
        if cursor == "0" {
            assert!(round > 10, "COUNT bounds a page");
            break;
        }
        client.pipeline((0..20).map(|n| format!("HSET h brief:{round}:{n} x")));
        client.pipeline((0..10).map(|n| format!("HDEL h brief:{}:{n}", round - 1)));
    }
    assert_eq!(seen, names);
}

#[test]
fn other_types_are_refused() {
    let commands = "HSET k a 1, HMSET k a 1, HSETNX k a 1, HSETEX k FIELDS 1 a 1, HGET k a, \
        HMGET k a, HGETEX k bad 1 a, HGETALL k, HKEYS k, HVALS k, HLEN k, HSTRLEN k a, \
        HEXISTS k a, HDEL k a, HGETDEL k bad 1 a, HINCRBY k a 1, HINCRBYFLOAT k a 1, \
        HRANDFIELD k, HRANDFIELD k 0, HSCAN k 0 bad";
    check_wrong_types("hash", &commands.replace(", ", "\n"));
}

#[test]
fn changes_raise_their_events() {
    check_events(
        "
        HGET h a => keymiss h
        HGETDEL h FIELDS 1 a =>
        HSET h a 1 b 2 => new h, hset h
        HSET h a 1 => hset h
        HSETNX h a 1 =>
        HINCRBY h a 1 => hincrby h
        HINCRBYFLOAT h a 1 => hincrbyfloat h
        HDEL h x =>
        HDEL h a => hdel h
        HGETDEL h FIELDS 1 b => hdel h, del h
        ",
    );
}

#[test]
fn hashes_survive_a_crash() {
    check_survival(
        "HSET h c 1 b 2 a 3
         HSET gone a 1
         EXPIREAT h 9000000000
         HINCRBY h b 5
         HDEL h c
         HINCRBYFLOAT h c 0.5
         HGETDEL gone FIELDS 1 a",
        r#"HGETALL h => ["b", "7", "a", "3", "c", "0.5"]
           EXPIRETIME h => 9000000000
           DBSIZE => 1"#,
    );
}
