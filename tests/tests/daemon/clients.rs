//! HELLO, RESET and CLIENT, and connections that are blocked.

use thalweg_tests::{Client, Daemon};

use crate::{expect, wait_for_info};

const GROUP_READ: &str = "XREADGROUP GROUP g c BLOCK 0 STREAMS s >";

/// A connection in a blocked group read, and its ID.
fn blocked_reader(daemon: &Daemon, admin: &mut Client) -> (Client, i64) {
    admin.run("XGROUP CREATE s g $ MKSTREAM");
    let mut reader = daemon.client();
    let id = reader.ok("CLIENT ID").integer();
    reader.send_line(GROUP_READ);
    admin.wait_for_blocked(1);
    (reader, id)
}

#[track_caller]
fn assert_has_fields(line: &str, fields: &str) {
    for field in fields.split(' ') {
        assert!(line.split_whitespace().any(|word| word == field), "no {field} in {line}");
    }
}

#[test]
fn hello_switches_protocol_and_reset_undoes_everything() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    let id = client.ok("CLIENT ID").integer();
    let greeting = format!(
        r#"{{"server": "redis", "version": "8.8.0", "proto": 3, "id": {id}, "mode": "standalone", "role": "master", "modules": []}}"#
    );
    expect(&mut client, "HELLO 3 SETNAME worker", &greeting);
    client.pipeline(["CLIENT SETINFO LIB-NAME lib", "SELECT 3", "WATCH a a b", "SUBSCRIBE c"]);
    let fields = "name=worker lib-name=lib db=3 watch=2 sub=1 flags=P resp=3 cmd=client|info";
    assert_has_fields(client.ok("CLIENT INFO").text(), fields);
    expect(&mut client, "RESET", "+RESET");
    let fields = "name= db=0 watch=0 sub=0 flags=N resp=2 multi=-1 user=default";
    assert_has_fields(client.ok("CLIENT INFO").text(), fields);
}

#[test]
fn the_list_shows_what_other_connections_are_doing() {
    let daemon = Daemon::start(&[]);
    let (mut admin, mut queuer) = (daemon.client(), daemon.client());
    let queuer_id = queuer.ok("CLIENT ID").integer();
    queuer.pipeline(["MULTI", "PING", "PING"]);
    let (_reader, reader_id) = blocked_reader(&daemon, &mut admin);
    let list = admin.ok(&format!("CLIENT LIST ID {queuer_id} {reader_id}"));
    let lines: Vec<_> = list.text().lines().collect();
    let address = queuer.stream().local_addr().unwrap();
    assert_has_fields(lines[0], &format!("flags=x multi=2 addr={address}"));
    assert_has_fields(lines[1], "flags=b cmd=xreadgroup");
    assert_eq!(admin.ok("CLIENT LIST TYPE normal").text().lines().count(), 3);
}

#[test]
fn unblock_takes_effect_before_the_next_command() {
    let daemon = Daemon::start(&[]);
    let mut admin = daemon.client();
    let (mut reader, id) = blocked_reader(&daemon, &mut admin);
    let unblock = format!("CLIENT UNBLOCK {id} ERROR");
    let replies = admin.pipeline([&unblock, &unblock, "XADD s 1 a b"]);
    assert_eq!(format!("{replies:?}"), r#"[1, 0, "1-0"]"#);
    assert_eq!(reader.read().error(), "UNBLOCKED client unblocked via CLIENT UNBLOCK");
    assert_eq!(admin.ok("XPENDING s g")[0].integer(), 0);

    reader.send_line("XREAD BLOCK 0 STREAMS s $");
    admin.wait_for_blocked(1);
    expect(&mut admin, &format!("CLIENT UNBLOCK {id}"), "1");
    assert_eq!(reader.read().to_string(), "nil-array");
}

#[test]
fn unblock_does_not_take_back_a_delivery() {
    let daemon = Daemon::start(&[]);
    let mut admin = daemon.client();
    let (mut reader, id) = blocked_reader(&daemon, &mut admin);
    let replies = admin.pipeline(["XADD s 1 a b", &format!("CLIENT UNBLOCK {id} ERROR")]);
    assert_eq!(replies[1].integer(), 0);
    assert_eq!(reader.read()[0][1][0][0].text(), "1-0");
}

#[test]
fn a_killed_reader_is_delivered_nothing() {
    let daemon = Daemon::start(&[]);
    let mut admin = daemon.client();
    let (mut reader, id) = blocked_reader(&daemon, &mut admin);
    let replies = admin.pipeline([&format!("CLIENT KILL ID {id}"), "XADD s 1 a b", "CLIENT LIST"]);
    assert_eq!((replies[0].integer(), replies[2].text().lines().count()), (1, 1));
    assert!(reader.is_closed());
    assert_eq!(admin.ok("XPENDING s g")[0].integer(), 0);
}

#[test]
fn kill_spares_its_caller_unless_told_not_to() {
    let daemon = Daemon::start(&[]);
    let (mut admin, mut idle, mut subscriber) = (daemon.client(), daemon.client(), daemon.client());
    idle.ok("PING");
    subscriber.ok("SUBSCRIBE c");
    expect(&mut admin, "CLIENT KILL TYPE normal", "1");
    assert!(idle.is_closed());
    let address = subscriber.stream().local_addr().unwrap();
    expect(&mut admin, &format!("CLIENT KILL {address}"), "+OK");
    wait_for_info(&mut admin, "pubsub_channels", 0);
    admin.send_raw(b"CLIENT KILL USER default SKIPME no\r\nXADD s 1 a b\r\n");
    assert_eq!(admin.read().integer(), 1);
    assert!(admin.is_closed());
    expect(&mut daemon.client(), "EXISTS s", "0");
}

#[test]
fn requests_around_a_blocked_read_keep_their_order() {
    let daemon = Daemon::start(&[]);
    let (mut reader, mut writer) = (daemon.client(), daemon.client());
    reader.send_raw(b"ECHO before\r\nXREAD BLOCK 0 STREAMS s $\r\nXLEN s\r\n");
    assert_eq!(reader.read().text(), "before");
    reader.send_line("ECHO after");
    writer.wait_for_blocked(1);
    writer.ok("XADD s 1 a b");
    assert_eq!(reader.read()[0][0].text(), "s");
    assert_eq!(reader.read().integer(), 1);
    assert_eq!(reader.read().text(), "after");
}
