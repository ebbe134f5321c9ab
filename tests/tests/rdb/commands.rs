//! DUMP and RESTORE. The `check` functions run on Redis too, which is what they describe.

use thalweg::Id;
use thalweg::rdb::{Counters, Dump, Idempotency, Page, StreamState};
use thalweg_tests::{Client, Daemon, TINY_STORAGE, Value};

use crate::{describe, fill, fill_newest, full_info, move_keys, restore};

/// A payload of this version whose checksum is turned off.
fn unsummed(contents: &[u8], version: u8) -> Vec<u8> {
    [contents, &[version, 0], &[0; 8]].concat()
}

pub fn check_replies(client: &mut Client) {
    const BUSY: &str = "BUSYKEY Target key name already exists.";
    const WRONG: &str = "ERR DUMP payload version or checksum are wrong";
    const NOT_A_NUMBER: &str = "ERR value is not an integer or out of range";
    client.ok("SET taken 12");
    assert!(client.ok("DUMP missing").is_nil());
    let good = client.ok("DUMP taken").bytes().to_vec();
    assert_eq!(good, b"\0\xc0\x0c\x0e\0Nq .\x0f7\xa8\xa4");
    for (key, ttl, payload, options, error) in [
        ("taken", "x", &b"x"[..], "", BUSY),
        ("taken", "0", &good, "other", "ERR syntax error"),
        ("taken", "x", &good, "REPLACE", NOT_A_NUMBER),
        ("taken", "-1", b"x", "REPLACE", "ERR Invalid TTL value, must be >= 0"),
        ("taken", "0", b"x", "REPLACE", WRONG),
        ("taken", "0", &good[2..], "REPLACE", WRONG),
        ("taken", "0", &unsummed(b"\0\x01v", 15), "REPLACE", WRONG),
        ("taken", "0", &unsummed(b"\x63\x01v", 14), "REPLACE", "ERR Bad data format"),
        ("taken", "0", &unsummed(b"\x02\0", 14), "REPLACE", "ERR Bad data format"),
        ("new", "0", &good, "IDLETIME", "ERR syntax error"),
        ("new", "0", &good, "IDLETIME x", NOT_A_NUMBER),
        ("new", "0", &good, "IDLETIME -1", "ERR Invalid IDLETIME value, must be >= 0"),
        ("new", "0", &good, "FREQ 256", "ERR Invalid FREQ value, must be >= 0 and <= 255"),
        ("new", "0", &good, "FREQ 1 IDLETIME 1", "ERR syntax error"),
        ("new", "0", &good, "IDLETIME 1 FREQ 1", "ERR syntax error"),
    ] {
        assert_eq!(restore(client, key, ttl, payload, options).error(), error, "{options}");
    }
    assert_eq!(client.ok("MGET taken new").items(), [Value::bulk("12"), Value::Nil]);
    for (ttl, options, expiry) in [
        ("4102444800000", "absttl FREQ 255", 4_102_444_800_000),
        ("0", "ABSTTL REPLACE IDLETIME 5", -1),
        ("5", "REPLACE ABSTTL", -2),
    ] {
        assert_eq!(restore(client, "new", ttl, &good, options), Value::ok());
        assert_eq!(client.ok("PEXPIRETIME new").integer(), expiry);
    }
    restore(client, "new", "900000", &good, "");
    assert!((800..=900).contains(&client.ok("TTL new").integer()));

    client.ok("CONFIG SET maxmemory 1");
    assert!(restore(client, "taken", "0", b"x", "").error().starts_with("OOM "));
    assert_eq!(client.ok("DUMP taken").bytes(), good);
    client.ok("CONFIG SET maxmemory 0");
}

pub fn check_events(client: &mut Client, listener: &mut Client) {
    client.ok("RPUSH list a");
    client.ok("XGROUP CREATE stream g $ MKSTREAM");
    client.ok("XADD stream 1 a b");
    let [list, stream] = ["list", "stream"].map(|key| client.ok(&format!("DUMP {key}")));
    client.ok("CONFIG SET notify-keyspace-events Egnoc");
    listener.ok("PSUBSCRIBE __keyevent@0__:*");
    for (ttl, payload, options, events) in [
        ("900000", &list, "", "new restore"),
        ("0", &list, "REPLACE", "new restore overwritten"),
        ("900000", &stream, "REPLACE", "new restore overwritten type_changed"),
        ("0", &list, "REPLACE", "new restore overwritten type_changed"),
        ("5", &stream, "REPLACE ABSTTL", "del"),
        ("5", &stream, "ABSTTL", ""),
    ] {
        assert_eq!(restore(client, "k", ttl, payload.bytes(), options), Value::ok());
        client.ok("PUBLISH __keyevent@0__:end k");
        let names = std::iter::repeat_with(|| listener.read()[2].text()[15..].to_owned());
        assert_eq!(Vec::from_iter(names.take_while(|it| it != "end")).join(" "), events);
    }
}

#[test]
fn replies_and_events_are_those_of_redis() {
    let daemon = Daemon::start(&[]);
    check_replies(&mut daemon.client());
    check_events(&mut daemon.client(), &mut daemon.client());
}

#[test]
fn every_type_moves_from_the_disk_and_survives_a_kill() {
    let (origin, mut copy) = (Daemon::start(TINY_STORAGE), Daemon::start(TINY_STORAGE));
    let mut client = origin.client();
    fill(&mut client);
    fill_newest(&mut client);
    client.ok("SAVE");
    move_keys(&mut client, &mut copy.client(), <[u8]>::to_vec);
    copy.kill();
    copy.restart();
    assert_eq!(describe(&mut copy.client()), describe(&mut client));
    for key in ["orders", "once", "blank"] {
        assert_eq!(full_info(&mut copy.client(), key), full_info(&mut client, key));
    }
}

#[test]
fn a_restore_wakes_readers_trips_watches_and_works_in_scripts() {
    let daemon = Daemon::start(&[]);
    let [mut client, mut reader, mut watcher] = [(); 3].map(|()| daemon.client());
    client.ok("XADD s 1 a b");
    watcher.ok("WATCH copy");
    reader.send_line("XREAD BLOCK 0 STREAMS copy 0");
    client.wait_for_blocked(1);
    let script = "return redis.call('RESTORE', 'copy', 0, redis.call('DUMP', 's'))";
    assert_eq!(client.call(&["EVAL", script, "0"]), Value::ok());
    assert_eq!(reader.read()[0][1], client.ok("XRANGE s - +"));
    assert!(watcher.pipeline(["MULTI", "PING", "EXEC"])[2].is_nil());
}

#[test]
fn what_thalweg_lacks_is_named() {
    let daemon = Daemon::start(&[]);
    let array = unsummed(b"\x1c\x01\0\0\x03\x01x", 14);
    let reply = restore(&mut daemon.client(), "k", "0", &array, "");
    assert!(reply.error().contains("it holds an array"), "{reply}");
}

#[test]
fn the_limit_counts_what_payloads_stand_for_and_never_splits_a_transaction() {
    // The entries of a node share their names, so this is a hundredth of its 3 MB.
    let (mut page, name) = (Page::default(), [b'n'; 3000]);
    (1..=1000).for_each(|ms| page.push(Id::new(ms, 0), [(name, "")]));
    let counters =
        Counters { last_id: Id::new(1000, 0), entries_added: 1000, ..Counters::default() };
    let payload = Dump::Stream(page, StreamState { counters, ..StreamState::default() }).encode(14);
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    for (count, keys) in [(50, 0), (2, 2)] {
        client.ok("MULTI");
        (0..count).for_each(|n| _ = restore(&mut client, &format!("k{n}"), "0", &payload, ""));
        let reply = client.run("EXEC").to_string();
        assert_eq!(reply.contains("the limit is 128 MiB"), keys == 0, "{reply}");
        assert_eq!(client.ok("DBSIZE").integer(), keys);
    }
}

#[test]
fn passes_over_a_restored_key_are_weighed_by_what_its_payload_stands_for() {
    // A compressed string: one byte, and then 4,096 references that each repeat it 264 times.
    let packed = [&b"\0x"[..], &b"\xe0\xff\0".repeat(4096)].concat();
    let [stored, len] = [packed.len(), 1 + 264 * 4096].map(|it| (it as u32).to_be_bytes());
    let payload = unsummed(&[&b"\0\xc3\x80"[..], &stored, b"\x80", &len, &packed].concat(), 14);
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    for (passes, keys) in [(100, 0), (2, 1)] {
        client.ok("MULTI");
        restore(&mut client, "k", "0", &payload, "");
        client.pipeline(vec!["DUMP k"; passes]);
        let reply = client.run("EXEC");
        assert_eq!(reply.is_error() && reply.error().contains("too many passes"), keys == 0);
        assert_eq!(client.ok("DBSIZE").integer(), keys);
    }
}

#[test]
fn a_stream_whose_counts_were_restored_at_their_limits_can_be_used_and_restored_again() {
    let (added, duplicates) = (u64::MAX, 1 << 59);
    let idempotency =
        Idempotency { seconds: 100, keys_per_producer: 9, records: vec![], added, duplicates };
    let counters = Counters { entries_added: u64::MAX, ..Counters::default() };
    let state = StreamState { counters, groups: vec![], idempotency: Some(idempotency) };
    let mut payload = Dump::Stream(Page::default(), state).encode(14);
    let mut daemon = Daemon::start(&[]);
    for round in 1..=2 {
        let mut client = daemon.client();
        assert_eq!(restore(&mut client, "s", "0", &payload, "REPLACE"), Value::ok());
        client.pipeline(vec![format!("XADD s IDMP p {round} * a b"); 2]);
        client.ok("SAVE");
        daemon.kill();
        daemon.restart();
        assert_eq!(daemon.client().ok("XLEN s").integer(), round);
        payload = daemon.client().ok("DUMP s").bytes().to_vec();
    }
}
