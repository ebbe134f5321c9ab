//! What clients see of a daemon that follows.

use std::process::Command;

use thalweg_tests::{tool_binary, wait_until};

use crate::master::{ID, Master, Rdb};
use crate::support::*;

#[test]
fn it_describes_itself_as_a_redis_replica_does() {
    let (master, daemon, mut replica) = mirror(&Rdb::new(), &[]);
    replica.run(&["PING"]);
    let (mut client, port, offset) = (daemon.client(), master.port(), replica.offset);
    let role = format!("[\"slave\", \"127.0.0.1\", {port}, \"connected\", {offset}]");
    let setting = format!("[\"replicaof\", \"{}\"]", master.address());
    expect(&mut client, &[("ROLE", &role), ("CONFIG GET replicaof", &setting)]);
    assert_eq!(client.ok("HELLO").field("role").text(), "replica");
    for (name, value) in [
        ("role", "slave"),
        ("master_port", &port.to_string()),
        ("master_link_status", "up"),
        ("slave_repl_offset", &offset.to_string()),
        ("slave_priority", "0"),
        ("master_replid", ID),
        ("following_lag_bytes", "0"),
    ] {
        wait_for_field(&mut client, name, value);
    }
    drop(replica);
    wait_for_field(&mut client, "master_link_status", "down");
}

#[test]
fn no_client_can_write_by_any_way() {
    let (master, daemon) = (Master::new(), start(&[]));
    let [mut client, mut queuer, mut popper] = [(); 3].map(|()| daemon.client());
    queuer.pipeline(["MULTI", "SET early 1"]);
    popper.send_line("BLPOP list 0");
    client.wait_for_blocked(1);
    client.ok(&format!("REPLICAOF {}", master.address()));
    let mut replica = master.seed(&Rdb::new());
    replica.run(&["RPUSH list a", "XADD s 1-0 n 1", "XGROUP CREATE s g 0"]);

    assert!(popper.read().error().starts_with("UNBLOCKED"));
    assert_contains(queuer.run("EXEC").error(), &format!("discarded because of: {READ_ONLY}"));
    for line in ["SET a 1", "DEL missing", "FLUSHALL", "XREADGROUP GROUP g c STREAMS s >"] {
        assert_eq!(client.run(line).error(), READ_ONLY, "{line}");
    }
    assert_contains(client.run("EVAL return(redis.call('lpop','list')) 0").error(), READ_ONLY);
    expect(&mut client, &[("EVAL return(redis.call('llen','list')) 0", "1"), ("DBSIZE", "2")]);
    let replies = client.pipeline(["MULTI", "REPLICAOF NO ONE", "EXEC"]);
    assert_contains(replies[2][0].error(), "not allowed inside a transaction");
}

#[test]
fn the_console_refuses_a_form_from_before_the_daemon_followed() {
    let (master, daemon) = (Master::new(), start(&["--http-port", "0"]));
    let mut client = daemon.client();
    client.ok("XADD s 1-0 n 1");
    let page = get(&daemon, "/stream?stream=s");
    let token = page.split_once("name=\"token\" value=\"").unwrap().1.split('"').next().unwrap();
    client.pipeline(["FLUSHALL", &format!("REPLICAOF {}", master.address())]);
    master.seed(&Rdb::new()).run(&["XADD s 1-0 n 1", "XGROUP CREATE s g 0"]);

    assert!(!get(&daemon, "/stream?stream=s").contains("method=\"post\""));
    let on_groups = ["claim", "sweep", "ack", "return", "delete"].map(|it| format!("pending/{it}"));
    for path in on_groups.iter().map(String::as_str).chain(["stream/trim"]) {
        let line = format!("POST /{path}?stream=s&group=g");
        let response = request(&daemon, &line, &format!("token={token}"));
        assert_contains(&response, "read-only while the daemon follows");
    }
}

#[test]
fn readers_and_subscribers_hear_of_the_sources_writes() {
    let (_master, daemon, mut replica) = mirror(&Rdb::new(), &["--notify-keyspace-events", "Et"]);
    let [mut reader, mut subscriber] = [(); 2].map(|()| daemon.client());
    subscriber.ok("PSUBSCRIBE *");
    reader.send_line("XREAD BLOCK 0 STREAMS s $");
    daemon.client().wait_for_blocked(1);
    replica.run(&["XADD s 1-0 n 1", "PUBLISH news hello"]);
    assert_eq!(reader.read().to_string(), r#"[["s", [["1-0", ["n", "1"]]]]]"#);
    let heard = [(); 2].map(|()| subscriber.read()[3].text().to_owned());
    assert_eq!(heard, ["s", "hello"]);
}

#[test]
fn nothing_expires_and_no_policy_acts_until_the_promotion() {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("thalweg.toml");
    let rules = "[[policy]]\nkeys = \"*\"\nmaxlen = 1\nquota = \"1kb\"\n";
    std::fs::write(&config, rules).unwrap();
    let rdb = Rdb::new().expiring(1).string("loaded", "1");
    let (_master, daemon, mut replica) = mirror(&rdb, &["--config", config.to_str().unwrap()]);
    let mut client = daemon.client();
    let append = |n| format!("XADD s {n}-0 n {}", "x".repeat(2000));
    replica.run(&[&append(1), &append(2), &append(3), "SET set 1 PXAT 1", "SET gone 1"]);
    replica.run(&["RPUSH list a", "PEXPIREAT list 1", "PEXPIREAT gone 1"]);
    expect(&mut client, &[("KEYS *", "[\"s\"]"), ("GET set", "nil"), ("XLEN s", "3")]);

    // This daemon was merely behind: on the source, those times had not come.
    replica.run(&["INCR loaded", "INCR set", "RPUSH list b"]);
    replica.run(&["PERSIST loaded", "PERSIST set", "PERSIST list"]);
    expect(&mut client, &[("MGET loaded set", "[\"2\", \"2\"]"), ("LLEN list", "2")]);
    assert_eq!(client.info("expired_keys").unwrap(), "0");

    client.ok("REPLICAOF NO ONE");
    wait_until("retention and expiry", || {
        client.ok("XLEN s").integer() == 1 && client.info("expired_keys").unwrap() == "1"
    });
}

#[test]
fn a_purge_does_not_succeed_while_the_source_keeps_an_expired_key() {
    let (_master, mut daemon, mut replica) =
        mirror(&Rdb::new().expiring(1).string("old", "1"), &[]);
    let mut client = daemon.client();
    assert_contains(client.run("PURGE").error(), "incomplete: some keys have expired");
    assert_eq!(client.info("last_purge_time").unwrap(), "0");
    client.send_line("PURGE");
    replica.run(&["DEL old"]);
    assert_eq!(client.read().text(), "OK");

    replica.run(&["XADD s 1-0 n 1", "PEXPIREAT s 1"]);
    daemon.terminate();
    let output = Command::new(tool_binary()).args(["--json", "purge"]).arg(daemon.dir()).output();
    assert_contains(&outcome(&output.unwrap()).unwrap_err(), "some keys have expired");
}

#[test]
fn a_read_that_races_a_new_snapshot_sees_the_key_or_is_refused() {
    let rdb = Rdb::new().string("k", "v");
    let (master, daemon, replica) = mirror(&rdb, &[]);
    let mut client = daemon.client();
    std::thread::scope(|scope| {
        let source = scope.spawn(|| {
            drop(replica);
            (0..5).for_each(|_| drop(master.seed(&rdb)));
        });
        while !source.is_finished() {
            for reply in client.pipeline(["GET k"; 1000]).iter().map(ToString::to_string) {
                assert!(reply == "\"v\"" || reply.contains("LOADING"), "{reply}");
            }
        }
    });
}
