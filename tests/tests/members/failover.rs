//! Losing members, and getting them back.

use std::process::Command;

use thalweg_tests::{ReplicaSet, Signal, TINY_STORAGE, output_of, wait_until};

use crate::SMALL_LOG;
use crate::load::Load;

#[test]
fn acknowledged_writes_outlive_their_leader_and_a_wiped_member_takes_its_place_again() {
    let mut set = ReplicaSet::start(3, SMALL_LOG);
    for round in 1..=2 {
        let leader = set.leader();
        set[leader].client().ok(&format!("XADD orders {round}-1 n 1"));
        set[leader].wipe();
        assert_eq!(set[set.leader()].client().ok("XLEN orders").integer(), round);
        set.start_all();
        let transfer = format!("REPLICASET TRANSFER {}", set[leader].address);
        set[set.leader()].client().ok(&transfer);
        assert_eq!(set.leader(), leader);
        assert_eq!(set[leader].client().ok("XLEN orders").integer(), round);
    }
}

#[test]
fn killing_leaders_under_load_loses_nothing() {
    let mut set = ReplicaSet::start(3, TINY_STORAGE);
    let load = Load::start(&set);
    for _ in 0..2 {
        let leader = set.leader();
        set[leader].kill();
        load.wait_for_more();
        set.start_all();
    }
    load.finish(&set);
}

#[test]
fn groups_idempotency_keys_policies_and_values_fail_over() {
    let mut set = ReplicaSet::start(3, &[]);
    let (leader, large) = (set.leader(), "x".repeat(5 << 20));
    let mut client = set[leader].client();
    let id = client.ok("XADD orders IDMP shop order-1 * item tea");
    client.ok("XGROUP CREATE orders billing 0");
    client.ok("XREADGROUP GROUP billing worker STREAMS orders >");
    client.ok("XPOLICY SET orders MAXLEN 7");
    client.ok("HSET totals tea 1");
    client.call(&["SET", "large", &large]);
    let questions =
        ["XPENDING orders billing", "XPOLICY GET orders", "HGETALL totals", "STRLEN large"];
    let before = questions.map(|line| client.ok(line));
    set[leader].kill();

    let mut client = set[set.leader()].client();
    assert_eq!(questions.map(|line| client.ok(line)), before);
    assert_eq!(client.ok("XADD orders IDMP shop order-1 * item tea"), id);
    assert!(client.ok("GET large").text() == large);
}

#[test]
fn a_new_leader_retries_and_delivers_what_was_redriven() {
    let mut set = ReplicaSet::start(3, &[]);
    let leader = set.leader();
    let mut client = set[leader].client();
    for line in [
        "XGROUP CREATE orders billing 0 MKSTREAM",
        "XPOLICY SETGROUP orders billing MAXDELIVERIES 99 DEADLETTER dead",
        "XADD orders 1-0 item tea",
        "XADD orders 2-0 item jam",
        "XREADGROUP GROUP billing gone STREAMS orders >",
        "XNACK orders billing FATAL IDS 1 1-0",
        "XTRIM orders MINID 2",
        "XREDRIVE dead COUNT 1",
        "XPOLICY SETGROUP orders billing ACKWAIT 500 BACKOFF 10 10",
    ] {
        client.ok(line);
    }
    set[leader].kill();

    let mut client = set[set.leader()].client();
    for (id, item) in [("1-0", "tea"), ("2-0", "jam")] {
        let read = client.ok("XREADGROUP GROUP billing worker COUNT 1 BLOCK 0 STREAMS orders >");
        assert_eq!(read[0][1].to_string(), format!(r#"[["{id}", ["item", "{item}"]]]"#));
        client.ok(&format!("XACK orders billing {id}"));
    }
}

#[test]
fn a_leader_without_a_majority_closes_its_connections_and_says_nothing_more() {
    let mut set = ReplicaSet::start(3, SMALL_LOG);
    let (leader, followers) = (set.leader(), set.followers());
    let [mut writer, mut reader, mut waiter, mut idler] = [(); 4].map(|()| set[leader].client());
    writer.ok("XGROUP CREATE orders billing $ MKSTREAM");
    waiter.send_line("XREADGROUP GROUP billing worker BLOCK 0 STREAMS orders >");
    idler.wait_for_blocked(1);
    followers.iter().for_each(|&it| set[it].kill());
    // The leader may have closed these already.
    let _ = writer.try_send_raw(b"XADD orders 1-1 n 1\r\nPING\r\n");
    let _ = reader.try_send_raw(b"XLEN orders\r\n");
    for mut client in [writer, reader, waiter, idler] {
        assert!(client.is_closed());
    }

    assert_eq!(set[leader].role(), "follower");
    assert!(set[leader].warnings().contains("there is no leader"));
    let mut client = set[leader].client();
    assert_eq!(client.run("PING").text(), "PONG");
    assert!(client.run("XADD orders 2-1 n 2").is_error());
    set.start_all();
    assert!(set[set.leader()].client().ok("XRANGE orders 2 +").items().is_empty());
}

#[test]
fn the_set_goes_on_past_a_paused_follower_which_then_catches_up() {
    let mut set = ReplicaSet::start(3, &[]);
    let (leader, paused) = (set.leader(), set.followers()[0]);
    set[paused].daemon().signal(Signal::STOP);
    let (mut client, value) = (set[leader].client(), "x".repeat(1 << 20));
    for _ in 0..48 {
        assert!(!client.call(&["XADD", "orders", "*", "n", &value]).is_error());
    }
    let silent = format!("cannot reach {}: it does not answer in time", set[paused].address);
    wait_until("the silence to be noticed", || set[leader].warnings().contains(&silent));
    set[paused].daemon().signal(Signal::CONT);
    set.wait_until_whole();
}

#[test]
fn a_member_whose_log_has_gone_back_opens_again_under_a_new_id() {
    let mut set = ReplicaSet::start(3, SMALL_LOG);
    let member = set.followers()[0];
    let (dir, id) = (set[member].dir.clone(), set[member].status().field("id").clone());
    let old = dir.with_extension("old");
    set[member].kill();
    output_of(Command::new("cp").arg("-a").arg(&dir).arg(&old));
    set[member].start();
    set[set.leader()].client().ok("XADD orders 1-1 n 1");
    set.wait_until_whole();
    set[member].wipe();
    std::fs::rename(&old, &dir).unwrap();

    set[member].start();
    wait_until("a new ID", || *set[member].status().field("id") != id);
    assert!(set[member].log().contains("opening this member again"));
    let leader = set.wait_until_whole();
    set[leader].client().ok(&format!("REPLICASET TRANSFER {}", set[member].address));
    assert_eq!(set.leader(), member);
    assert_eq!(set[member].client().ok("XLEN orders").integer(), 1);
    set[member].stop();
}
