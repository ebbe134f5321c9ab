//! The handshake, the snapshot's framing, and sources that misbehave.

use crate::master::{ID, Master, OTHER_ID, Rdb, START, words};
use crate::support::*;

#[test]
fn the_handshake_is_a_replicas_with_the_configured_user_and_command() {
    let master = Master::new();
    let flags = ["--masteruser", "mirror", "--masterauth", "hunter2", "--psync-command", "xsync"];
    let daemon = start_following(&master, &flags);
    let port = format!("REPLCONF listening-port {}", daemon.port());
    let capabilities = "REPLCONF capa eof capa psync2";
    let version = "REPLCONF version 9.0.0";
    assert_eq!(
        master.accept().greeting,
        ["PING", "AUTH mirror hunter2", &port, capabilities, version, "xsync ? -1"]
    );
}

#[test]
fn a_refused_password_is_reported_without_being_shown_and_can_be_changed() {
    let master = Master::new();
    let daemon = start_following(&master, &["--masterauth", "hunter2"]);
    let (mut connection, mut client) = (master.connection(), daemon.client());
    assert_eq!(words(&connection.read()), "PING");
    connection.send_raw(b"-NOAUTH Authentication required.\r\n");
    assert_eq!(words(&connection.read()), "AUTH hunter2");
    client.ok("CONFIG SET masterauth hunter3");
    connection.send_raw(b"-ERR unknown command 'AUTH', with args beginning with: 'hunter2'\r\n");
    wait_for_problem(&mut client, "refuses masteruser and masterauth");
    assert_eq!(master.accept().greeting[1], "AUTH hunter3");
    // It is not the daemon's own password.
    let shown = daemon.client().pipeline(["INFO ALL", "CONFIG GET master*", "SLOWLOG GET"]);
    assert!(!shown[0].is_error());
    assert!(!format!("{shown:?}{}", daemon.log()).contains("hunter"));
}

#[test]
fn a_diskless_snapshot_ends_at_its_mark_and_the_stream_follows_at_once() {
    let master = Master::new();
    let daemon = start_following(&master, &[]);
    let (mut replica, mark) = (master.accept(), "m".repeat(40));
    replica.begin_snapshot(ID, &format!("$EOF:{mark}"));
    let rdb = Rdb::new().aux("repl-stream-db", "3").database(3).string("a", &mark).bytes();
    // Pieces end anywhere, even inside the mark.
    for piece in [&rdb[..], mark.as_bytes()].concat().chunks(7) {
        replica.client.send_raw(piece);
    }
    replica.run(&["append a !", "PING", "REPLCONF GETACK *", "REPLCONF TIMESTAMP 1"]);
    expect(&mut daemon.client(), &[("SELECT 3", "+OK"), ("GET a", &format!("\"{mark}!\""))]);
}

#[test]
fn a_load_is_kept_alive_and_hidden_until_it_is_whole() {
    let master = Master::new();
    let daemon = start_following(&master, &["--http-port", "0"]);
    let (mut replica, mut client) = (master.accept(), daemon.client());
    let large = "x".repeat(3 << 20);
    let rdb = Rdb::new().string("a", "1").string("b", &large).string("c", "3").string("d", "4");
    let rdb = rdb.bytes();
    let (most, rest) = rdb.split_at(rdb.len() - 12);
    replica.begin_snapshot(ID, &format!("${}", rdb.len()));
    replica.client.send_raw(most);
    wait_for_field(&mut client, "following_loaded_keys", "2");
    assert_eq!([replica.next_ack(), replica.next_ack()], [0, 0]);
    for line in ["GET a", "DBSIZE", "EVAL return 0", "REPLICAOF NO ONE"] {
        assert!(client.run(line).error().starts_with("LOADING"), "{line}");
    }
    assert_eq!(field(&mut client, "master_sync_in_progress"), "1");
    assert_eq!(field(&mut client, "master_sync_total_bytes"), rdb.len().to_string());
    assert_contains(&get(&daemon, "/readyz"), "503");
    assert_contains(&get(&daemon, "/metrics"), "\nthalweg_following_loading 1\n");

    replica.client.send_raw(rest);
    replica.wait_for_ack();
    expect(&mut client, &[("DBSIZE", "4"), ("STRLEN b", "3145728")]);
    assert_contains(&get(&daemon, "/readyz"), "200 OK");
    let page = get(&daemon, "/metrics").replace('{', " ");
    let alerts = include_str!("../../../docs/deploy/alerts.yml").split_whitespace();
    for series in alerts.filter(|word| word.starts_with("thalweg_following_")) {
        assert_contains(&page, &format!("\n{series} "));
    }
}

#[test]
fn a_broken_link_resumes_at_the_last_whole_transaction() {
    let (master, daemon, mut replica) = mirror(&Rdb::new(), &[]);
    replica.run(&["SELECT 2", "INCR n"]);
    let offset = replica.offset;
    replica.send(&["MULTI", "SELECT 5", "INCR n"]);
    drop(replica);

    let mut replica = master.accept();
    assert_eq!(replica.psync(), format!("PSYNC {ID} {}", offset + 1));
    // The master has failed over meanwhile, and its history has a new name.
    replica.resume(OTHER_ID);
    replica.run(&["INCR n"]);
    let mut client = daemon.client();
    assert_eq!(field(&mut client, "master_replid"), OTHER_ID);
    expect(&mut client, &[("SELECT 2", "+OK"), ("GET n", "\"2\"")]);
    expect(&mut client, &[("SELECT 5", "+OK"), ("DBSIZE", "0")]);
}

#[test]
fn a_new_snapshot_replaces_the_copy_but_one_of_another_history_only_if_told_to() {
    let (master, daemon, replica) = mirror(&Rdb::new().string("old", "1"), &[]);
    let mut client = daemon.client();
    drop(replica);
    drop(master.seed(&Rdb::new().string("new", "1")));

    let mut restarted = master.accept();
    restarted.send_snapshot(OTHER_ID, &Rdb::new());
    wait_for_field(&mut client, "following_link", "halted");
    wait_for_problem(&mut client, "another history");
    expect(&mut client, &[("KEYS *", "[\"new\"]")]);

    client.ok(&format!("REPLICAOF {}", master.address()));
    let mut replica = master.accept();
    replica.send_snapshot(OTHER_ID, &Rdb::new().string("other", "1"));
    replica.wait_for_ack();
    expect(&mut client, &[("KEYS *", "[\"other\"]")]);
}

#[test]
fn garbage_from_the_source_is_named_and_loses_nothing() {
    let (master, daemon, mut replica) = mirror(&Rdb::new().string("kept", "1"), &[]);
    let mut client = daemon.client();
    replica.send(&["SET before 1"]);
    replica.client.send_raw(b"*2\r\n$3\r\nDEL\r\n$-7\r\n");
    wait_for_problem(&mut client, "no Redis master would");
    let resumed = format!("PSYNC {ID} {}", replica.offset + 1);

    let full = format!("+FULLRESYNC {ID} {START}\r\n");
    for (answer, problem) in [
        ("+FULLRESYNC short 1\r\n".to_owned(), "does not answer as Redis"),
        ("-NOMASTERLINK Can't SYNC\r\n".to_owned(), "cut off from its master"),
        (format!("{full}$12\r\nhello, world"), "not an RDB file"),
        (format!("{full}$18\r\nREDIS0099"), "the newest that Thalweg reads"),
    ] {
        let mut replica = master.accept();
        assert_eq!(replica.psync(), resumed);
        replica.client.send_raw(answer.as_bytes());
        wait_for_problem(&mut client, problem);
    }
    expect(&mut client, &[("MGET kept before", "[\"1\", \"1\"]")]);
}

#[test]
fn what_is_not_a_redis_master_is_refused_in_plain_words() {
    let (master, other) = (Master::new(), start(&[]));
    let daemon = start_following(&master, &["--masterauth", "hunter2"]);
    let (mut web, mut client) = (master.connection(), daemon.client());
    web.read();
    web.send_raw(b"HTTP/1.1 400 Bad Request\r\n");
    wait_for_problem(&mut client, "does not answer as Redis");
    assert!(web.is_closed(), "it must not be sent the password");

    client.ok("CONFIG SET masteruser default");
    assert_contains(
        client.run(&format!("REPLICAOF 127.0.0.1 {}", daemon.port())).error(),
        "own address",
    );
    client.ok(&format!("REPLICAOF 127.0.0.1 {}", other.port()));
    wait_for_problem(&mut client, "Thalweg and Sentinels cannot be followed");
    expect(&mut client, &[("REPLICAOF 127.0.0.1 0", "-ERR Invalid master port")]);
    assert_contains(client.run("REPLICAOF a/b 1").error(), "Invalid master host");
}
