//! Muted connections, monitors, pauses and saves in a replica set.

use thalweg_tests::{ReplicaSet, wait_until};

use crate::SMALL_LOG;
use crate::relay::eventually;

#[test]
fn a_follower_carries_modes_over_and_saves_its_own_store() {
    let set = ReplicaSet::start(3, SMALL_LOG);
    let follower = &set[set.followers()[0]];
    let mut monitor = follower.client();
    monitor.ok("MONITOR");

    let mut client = follower.client();
    client.pipeline(["CLIENT NO-EVICT ON", "CLIENT NO-TOUCH ON"]);
    client.send_raw(b"CLIENT REPLY OFF\r\nINCR n\r\nINCR n\r\n");
    assert_eq!(client.run("CLIENT REPLY ON").text(), "OK");
    assert!(client.ok("CLIENT INFO").text().contains(" flags=eT "));
    let address = client.stream().local_addr().unwrap();
    assert!(monitor.read().text().ends_with(&format!(r#"[0 {address}] "INCR" "n""#)));

    let mut client = follower.client();
    client.send_raw(b"CLIENT REPLY SKIP\r\nINCR n\r\n");
    assert_eq!(client.run("INCR n").integer(), 4);
    client.ok("SSUBSCRIBE news");
    assert_eq!(follower.client().ok("SPUBLISH news hello").integer(), 1);
    assert_eq!(client.read()[0].text(), "smessage");

    // After READONLY a monitor stays, and shows the reads that this member answers.
    let (mut local, mut reader) = (follower.client(), follower.client());
    reader.ok("READONLY");
    local.pipeline(["READONLY", "MONITOR"]);
    reader.ok("OBJECT ENCODING n");
    assert!(local.read().text().ends_with(r#""OBJECT" "ENCODING" "n""#));

    let mut saver = follower.client();
    let before = saver.ok("LASTSAVE");
    saver.ok("BGSAVE");
    wait_until("the save", || saver.ok("LASTSAVE") != before);
    assert_eq!(set[set.leader()].client().info("rdb_saves").as_deref(), Some("0"));
}

#[test]
fn a_pause_holds_the_whole_set_until_the_leader_changes() {
    let set = ReplicaSet::start(3, SMALL_LOG);
    let (leader, followers) = (set.leader(), set.followers());
    set[followers[0]].client().ok("CLIENT PAUSE 600000 WRITE");
    let mut held = [leader, followers[1]].map(|number| set[number].client());
    held.iter_mut().for_each(|client| client.send_line("INCR n"));
    let mut admin = set[leader].client();
    admin.wait_for_blocked(2);

    admin.ok(&format!("REPLICASET TRANSFER {}", set[followers[0]].address));
    assert!(held.iter_mut().all(|client| client.is_closed()));
    assert_eq!(eventually(&set, leader, "EXISTS n").integer(), 0);
    set.wait_until_whole();
    set[set.leader()].client().ok(&format!("REPLICASET TRANSFER {}", set[leader].address));
    eventually(&set, leader, "SET n 1");
}
