//! What cannot be carried is named, and never served in part.

use std::collections::BTreeSet;

use thalweg_tests::Client;

use crate::master::{ID, Rdb};
use crate::support::*;

/// What INFO names, without the reasons.
fn omitted(client: &mut Client) -> BTreeSet<String> {
    let lines = (0..).map(|number| field(client, &format!("following_omission{number}")));
    let lines = lines.take_while(|line| !line.is_empty());
    lines.map(|line| line.split(": ").next().unwrap().replace(['"'], "")).collect()
}

#[track_caller]
fn expect_omitted(client: &mut Client, names: &[&str]) {
    let spelled = names.iter().map(|name| match name.split_once('@') {
        Some((key, database)) => format!("key {key} in database {database}"),
        None => (*name).to_owned(),
    });
    assert_eq!(omitted(client), spelled.collect());
}

#[test]
fn a_snapshots_omissions_are_all_remembered_and_only_some_are_listed() {
    let hashes =
        (0..1200).fold(Rdb::new(), |rdb, n| rdb.hash_with_expiring_field(&format!("h{n}")));
    let rdb = hashes.function("orders").database(17).string("a", "1").string("b", "1");
    let (master, mut daemon, _replica) = mirror(&rdb, &["--http-port", "0"]);
    assert_contains(&daemon.log(), "cannot carry key \"h0\" in database 0: it holds a hash with");
    assert_eq!(daemon.log().matches("cannot carry").count(), 1000);

    daemon.restart();
    let (mut replica, mut client) = (master.accept(), daemon.client());
    replica.resume(ID);
    replica.run(&["HSET h1199 other 1"]);
    expect(&mut client, &[("DBSIZE", "0")]);
    let listed = omitted(&mut client);
    assert_eq!(listed.len(), 20);
    assert!(listed.contains("database 17") && listed.contains("function library orders"));
    assert_contains(&get(&daemon, "/metrics"), "\nthalweg_following_omitted 1202\n");
}

#[test]
fn an_omitted_key_goes_and_takes_with_it_whatever_is_made_from_it() {
    let (_master, daemon, mut replica) = mirror(&Rdb::new().string("bits", "a"), &[]);
    let mut client = daemon.client();
    replica.run(&["HSET h f 1", "RPUSH l h", "SET fine 1", "SET sum 1"]);
    replica.run(&[
        "SETBIT bits 1 1",
        "HPEXPIREAT h 9000000000000 FIELDS 1 f",
        "BITOP NOT sum fine",
    ]);
    expect_omitted(&mut client, &["bits@0", "h@0", "sum@0"]);

    replica.run(&["APPEND bits b", "HSET h g 1", "SORT l BY nosort GET *->f STORE sorted"]);
    replica.run(&["COPY bits copy DB 1", "RENAME h renamed", "MOVE sum 2", "SET bits 1 KEEPTTL"]);
    expect_omitted(&mut client, &["bits@0", "copy@1", "renamed@0", "sorted@0", "sum@2"]);
    expect(&mut client, &[("DBSIZE", "2"), ("EXISTS fine l", "2")]);

    // A key that the source removes or replaces is right again.
    replica.run(&["SET bits 7", "DEL renamed", "RENAME fine sorted", "SWAPDB 1 3"]);
    expect_omitted(&mut client, &["copy@3", "sum@2"]);
    expect(&mut client, &[("MGET bits sorted", "[\"7\", \"1\"]")]);
    replica.run(&["SELECT 2", "FLUSHDB"]);
    expect_omitted(&mut client, &["copy@3"]);
    replica.run(&["FLUSHALL"]);
    expect_omitted(&mut client, &[]);
}

#[test]
fn commands_that_fail_or_are_unknown_here_are_named() {
    let (_master, daemon, mut replica) = mirror(&Rdb::new().string("text", "a"), &[]);
    let mut client = daemon.client();
    replica.run(&["MULTI", "INCR text", "JSON.SET odd\\r\\nkey $ 1", "SET fine 1", "EXEC"]);
    replica.run(&["FUNCTION LOAD #!lua\\sname=orders\\nreturn", "SCRIPT LOAD return", "SHUTDOWN"]);
    let lasting = ["command JSON.SET", "command SHUTDOWN", "odd\\r\\nkey@0", "text@0"];
    expect_omitted(&mut client, &[&lasting[..], &["function library orders"]].concat());
    assert_contains(&daemon.log(), "INCR failed here: ERR value is not an integer");
    expect(&mut client, &[("KEYS *", "[\"fine\"]")]);
    replica.run(&["FUNCTION DELETE orders"]);
    expect_omitted(&mut client, &lasting);
}

#[test]
fn nothing_leaks_in_from_a_database_above_15() {
    let (_master, daemon, mut replica) = mirror(&Rdb::new().string("a", "1").string("b", "1"), &[]);
    let mut client = daemon.client();
    replica.run(&["MOVE a 16", "SELECT 16", "SET c 1", "MOVE c 0", "SELECT 0"]);
    expect_omitted(&mut client, &["database 16", "c@0"]);
    expect(&mut client, &[("KEYS *", "[\"b\"]")]);

    replica.run(&["SWAPDB 0 16", "APPEND a x"]);
    expect_omitted(&mut client, &["database 0", "database 16"]);
    expect(&mut client, &[("DBSIZE", "0")]);
    replica.run(&["FLUSHDB", "SET a 1"]);
    expect_omitted(&mut client, &["database 16"]);
    expect(&mut client, &[("DBSIZE", "1")]);
}
