//! How a set forms.

use thalweg_tests::{Daemon, ReplicaSet, wait_until};

use crate::SMALL_LOG;

#[test]
fn a_member_answers_before_its_set_has_formed_and_says_what_it_waits_for() {
    let mut set = ReplicaSet::plan(2, SMALL_LOG);
    set[0].start();
    let mut client = set[0].client();
    assert_eq!(client.run("PING").text(), "PONG");
    assert_eq!(set[0].role(), "outside");
    let waiting = format!("waiting to hear from {}", set[1].address);
    assert!(set[0].warnings().contains(&waiting));
    assert!(client.run("REPLICASET TRANSFER").error().contains(&waiting));
    let refusal = client.run("CONFIG SET appendfsync everysec");
    assert!(refusal.error().ends_with("so appendfsync cannot be everysec"), "{refusal}");
    client.ok("CONFIG SET appendfsync always");
    set[0].stop();
}

#[test]
fn an_existing_store_seeds_the_others() {
    let mut set = ReplicaSet::plan(3, SMALL_LOG);
    let mut lone = Daemon::start_in(&set[2].dir, &[]);
    lone.client().ok("XADD orders 1-1 n 1");
    let refusal = lone.client().run("REPLICASET STATUS");
    assert!(refusal.error().contains("in no replica set"));
    lone.kill();
    set.start_all();
    set[2].kill();
    assert_eq!(set[set.leader()].client().ok("XLEN orders").integer(), 1);
}

#[test]
fn members_go_by_host_names_and_announce_their_addresses() {
    let mut set = ReplicaSet::plan(3, SMALL_LOG);
    for node in &mut set.nodes {
        node.address = format!("localhost:{}", node.peer_port.number);
    }
    set.relist();
    set[1].add_flags(&["--announce-address=DB1.example:7000", "--http-port=0"]);
    set[2].add_flags(&["--announce-console-url=https://ops.example/2"]);
    set.start_all();
    let said = |number: usize, name: &str| {
        let status = set[set.leader()].status();
        let mut members = status.field("members").items().iter();
        let member = members.find(|it| it.field("address").text() == set[number].address).unwrap();
        Some(member.field(name)).filter(|it| !it.is_nil()).map(|it| it.text().to_owned())
    };
    wait_until("every member's news", || (0..3).all(|it| said(it, "version").is_some()));
    assert_eq!(said(0, "client-address"), Some(format!("localhost:{}", set[0].port.number)));
    assert_eq!(said(0, "console-url"), None);
    assert_eq!(said(1, "client-address").unwrap(), "db1.example:7000");
    assert!(said(1, "console-url").unwrap().starts_with("http://db1.example:"));
    assert_eq!(said(2, "console-url").unwrap(), "https://ops.example/2");
}
