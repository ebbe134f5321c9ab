//! ROLE, INFO replication, HELLO, WAIT and WAITAOF tell the truth.

use thalweg_tests::{Client, Daemon, ReplicaSet, Signal, Value, wait_until};

/// HAProxy's usual check.
fn passes_for_master(port: u16) -> bool {
    let mut client = Client::connect(port);
    let mut ask = |line: &str| {
        client.try_send_raw(line.as_bytes()).and_then(|()| client.try_read()).unwrap_or(Value::Nil)
    };
    let replies = ["PING\r\n", "info replication\r\n", "QUIT\r\n"].map(&mut ask);
    replies[0] == Value::Simple("PONG".into())
        && replies[1].to_string().contains("role:master")
        && replies[2] == Value::ok()
}

#[test]
fn only_a_leader_with_a_majority_is_the_master() {
    let mut set = ReplicaSet::start(3, &[]);
    let (leader, followers) = (set.leader(), set.followers());
    let port = |number: usize| set[number].port.number;
    assert_eq!(Vec::from_iter((0..3).filter(|&it| passes_for_master(port(it)))), [leader]);

    let mut master = set[leader].client();
    assert_eq!(master.ok("HELLO").field("role").text(), "master");
    let role = master.ok("ROLE");
    let mut named = Vec::from_iter(role[2].items().iter().map(|it| it[1].text().parse().unwrap()));
    named.sort_by_key(|&it: &u16| it != port(followers[0]));
    assert_eq!(named, [port(followers[0]), port(followers[1])]);
    assert_eq!(master.info("connected_slaves").unwrap(), "2");
    assert!(master.info("slave1").unwrap().contains(",state=online,"));

    let mut replica = set[followers[0]].client();
    assert_eq!(replica.ok("HELLO").field("role").text(), "replica");
    let expected = format!(r#"["slave", "127.0.0.1", {}, "connected", "#, port(leader));
    assert!(replica.ok("ROLE").to_string().starts_with(&expected));
    assert_eq!(replica.info("master_port").unwrap(), port(leader).to_string());
    assert_eq!(replica.info("master_link_status").unwrap(), "up");

    let leader_port = port(leader);
    followers.into_iter().for_each(|it| set[it].kill());
    wait_until("the leader to step down", || !passes_for_master(leader_port));
    wait_until("it to say so", || {
        set[leader].client().try_call(&["ROLE"]).is_ok_and(|it| it[0].text() == "slave")
    });
}

#[test]
fn wait_counts_the_members_that_have_the_write() {
    let mut set = ReplicaSet::start(3, &[]);
    let followers = set.followers();
    let mut client = set[followers[0]].client();
    let replies = client.pipeline(["SET a 1", "WAIT 2 0", "WAITAOF 1 2 0"]);
    assert_eq!(format!("{replies:?}"), "[+OK, 2, [1, 2]]");

    set[followers[1]].daemon().signal(Signal::STOP);
    let lines = ["SET a 2", "WAIT 2 50", "WAITAOF 1 1 0", "MULTI", "WAIT 2 0", "EXEC"];
    assert_eq!(format!("{:?}", client.pipeline(lines)), "[+OK, 1, [1, 1], +OK, +QUEUED, [1]]");
    client.send_line("WAIT 2 0");
    set[followers[1]].daemon().signal(Signal::CONT);
    assert_eq!(client.read().integer(), 2);
}

/// The replies are Redis 8.8's.
#[test]
fn a_lone_daemon_is_a_master_without_replicas() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    for (line, expected) in [
        ("ROLE", r#"["master", 0, []]"#),
        ("WAIT 0 0", "0"),
        ("WAIT -1 0", "0"),
        ("WAIT 1 10", "0"),
        ("WAIT x 0", "-ERR value is not an integer or out of range"),
        ("WAIT 0 -1", "-ERR timeout is negative"),
        ("WAIT 0 9223372036854775807", "-ERR timeout is out of range"),
        ("WAITAOF 0 0 0", "[1, 0]"),
        ("WAITAOF 1 1 10", "[1, 0]"),
        ("WAITAOF 2 0 10", "-ERR value is out of range, value must between 0 and 1"),
        ("WAITAOF 1 x 0", "-ERR value is out of range, must be positive"),
        ("EVAL return(redis.call('waitaof',1,1,0)) 0", "[1, 0]"),
        ("READONLY", "-ERR This instance has cluster support disabled"),
    ] {
        assert_eq!(client.run(line).to_string(), expected, "{line}");
    }
    assert!(passes_for_master(daemon.port()));

    let (id, mut other) = (client.ok("CLIENT ID").integer(), daemon.client());
    client.send_line("WAIT 1 0");
    wait_until("WAIT to block", || other.ok(&format!("CLIENT UNBLOCK {id}")).integer() == 1);
    assert_eq!(client.read().integer(), 0);
}

#[test]
fn waitaof_syncs_whatever_the_policy() {
    let daemon = Daemon::start(&["--appendfsync", "no", "--checkpoint-interval", "1h"]);
    let mut client = daemon.client();
    let lines = ["MULTI", "SET a 1", "WAITAOF 1 0 0", "EXEC"];
    assert_eq!(client.pipeline(lines)[3].to_string(), "[+OK, [0, 0]]");
    let before = client.info("log_syncs");
    assert_eq!(client.run("WAITAOF 1 0 0").to_string(), "[1, 0]");
    assert_ne!(client.info("log_syncs"), before);
}
