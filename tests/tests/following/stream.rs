//! The forms of commands that only a master sends, and limits that are only for clients.

use crate::master::Rdb;
use crate::support::*;

fn claim(consumer: &str, id: &str, count: u64, cursor: &str) -> String {
    format!(
        "XCLAIM s g {consumer} 0 {id} TIME 1000 RETRYCOUNT {count} FORCE JUSTID LASTID {cursor}"
    )
}

#[test]
fn trims_and_idempotent_appends_go_by_what_the_source_decided() {
    let (_master, daemon, mut replica) = mirror(&Rdb::new(), &[]);
    replica.run(&[
        "XADD s 1-0 n 1",
        "XADD s 2-0 n 2",
        "XADD s MAXLEN = 2 LIMIT 1 3-0 n 3",
        "XTRIM s MINID = 3-0 LIMIT 1",
        "XADD s IDMP p i 9000000000001-0 n 4",
        "XADD s IDMP p i * n 4",
        "XADD s IDMP p unknown MAXLEN 0 * n 4",
        "XADD s IDMP p i 9000000000002-0 n 5",
        "XADD s IDMPAUTO p 9000000000003-0 n 6",
    ]);
    let mut client = daemon.client();
    assert_eq!(field(&mut client, "following_omitted"), "0");
    assert_eq!(client.ok("XINFO STREAM s").field("iids-duplicates").integer(), 2);
    client.ok("REPLICAOF NO ONE");
    expect(
        &mut client,
        &[
            ("XADD s IDMP p i * n 5", "\"9000000000002-0\""),
            ("XADD s IDMPAUTO p * n 6", "\"9000000000003-0\""),
            ("XLEN s", "4"),
        ],
    );
}

#[test]
fn a_claim_of_a_deleted_entry_means_what_the_sources_release_means_by_it() {
    for (version, pending, entries_read) in [(9, 2, "2"), (10, 1, "2"), (14, 1, "nil")] {
        let (_master, daemon, mut replica) = mirror(&Rdb::of_version(version), &[]);
        replica.run(&["XADD s 1-0 n 1", "XADD s 2-0 n 2", "XADD s 3-0 n 3", "XGROUP CREATE s g 0"]);
        replica.run(&[&claim("c", "1-0", 1, "1-0"), &claim("c", "2-0", 1, "2-0"), "XDEL s 1-0"]);
        replica.run(&[&claim("d", "1-0", 2, "2-0")]);
        let group = daemon.client().ok("XINFO GROUPS s")[0].clone();
        assert_eq!(group.field("pending").integer(), pending, "{version}");
        assert_eq!(group.field("last-delivered-id").text(), "2-0");
        assert_eq!(group.field("entries-read").to_string(), entries_read, "{version}");
    }
}

#[test]
fn limits_that_are_meant_for_clients_do_not_bind_the_source() {
    let limits = "--maxmemory 1 --max-entry-bytes 1kb --proto-max-bulk-len 1mb --max-arguments 16 \
                  --max-transaction-bytes 1kb --requirepass secret";
    let (_master, daemon, mut replica) =
        mirror(&Rdb::new().string("a", "1"), &Vec::from_iter(limits.split_whitespace()));
    let (large, name) = ("x".repeat(2 << 20), "c".repeat(1100));
    replica.run(&[
        "MULTI",
        &format!("XADD s 1-0 n {large}"),
        &format!("APPEND large {large}"),
        &format!("RPUSH list{}", " a".repeat(100)),
        "SETRANGE sparse 5000000 x",
        "SORT list BY * GET * STORE sorted",
        "XGROUP CREATE s g 0",
        &claim(&name, "1-0", 1, "1-0"),
        "EXEC",
    ]);
    let mut client = daemon.client();
    client.ok("AUTH secret");
    assert_eq!(field(&mut client, "following_omission0"), "");
    expect(&mut client, &[("STRLEN sparse", "5000001"), ("LINDEX sorted 99", "\"1\"")]);
    expect(&mut client, &[("STRLEN large", "2097152"), ("XLEN s", "1")]);
    assert_eq!(client.ok("XPENDING s g - + 1")[0][1].text(), name);
}

#[test]
fn a_command_that_is_disabled_for_clients_is_still_taken_from_the_source() {
    let (_master, daemon, mut replica) =
        mirror(&Rdb::new().string("a", "1"), &["--rename-command", "FLUSHALL", ""]);
    replica.run(&["FLUSHALL", "SET b 1"]);
    let mut client = daemon.client();
    assert_contains(client.run("FLUSHALL").error(), "unknown command");
    expect(&mut client, &[("KEYS *", "[\"b\"]")]);
    assert_eq!(field(&mut client, "following_omitted"), "0");
}

#[test]
fn sort_takes_for_a_number_what_an_older_source_does() {
    let (_master, daemon, mut replica) = mirror(&Rdb::of_version(10), &[]);
    replica.run(&["RPUSH list 1 \"\" -1", "SORT list STORE sorted"]);
    expect(&mut daemon.client(), &[("LRANGE sorted 0 -1", r#"["-1", "", "1"]"#)]);
}

#[test]
fn a_restored_key_keeps_a_time_that_has_passed_here() {
    let (_master, daemon, mut replica) = mirror(&Rdb::new().string("a", "1"), &[]);
    let payload = daemon.client().ok("DUMP a");
    let restore: [&[u8]; 5] = [b"RESTORE", b"b", b"1", payload.bytes(), b"ABSTTL"];
    replica.send_bytes(&thalweg_tests::encode_command(&restore));
    replica.run(&["PERSIST b"]);
    expect(&mut daemon.client(), &[("GET b", "\"1\"")]);
}
