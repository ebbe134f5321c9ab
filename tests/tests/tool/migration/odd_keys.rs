//! One key that cannot be carried is named, the others are moved, and `check` says so beforehand.

use serde_json::json;
use thalweg_tests::{Client, Daemon, Redis};

use super::fixture::{STREAMS, export, fill, fill_values, import, problems};
use super::redis::start;
use crate::support::{Run, Store, append};

/// Imports, and requires that exactly these keys are refused, with the reasons that `check` gave.
fn import_refusing(store: &Store, url: &str, keys: &[&str]) -> Run {
    let check = Run::of(&["check", "--json", url], b"").exits(1).json();
    let run = store.tool(&format!("import DIR --json --from {url}")).exits(1);
    let (mut named, mut predicted) = (Vec::new(), Vec::new());
    for (table, column) in [("streams", "stream"), ("keys", "key")] {
        let report = run.json();
        let refused =
            report[table].as_array().unwrap().iter().filter(|it| it["result"] == "refused");
        named.extend(
            refused.map(|it| (it[column].as_str().unwrap().to_owned(), it["reason"].clone())),
        );
    }
    for row in check["refused"].as_array().unwrap() {
        predicted.push((row["refused_key"].as_str().unwrap().to_owned(), row["reason"].clone()));
    }
    named.sort_by(|one, other| one.0.cmp(&other.0));
    assert_eq!(named, predicted);
    assert_eq!(Vec::from_iter(named.iter().map(|it| &it.0)), keys);
    assert_eq!((&run.json()["equal"], problems(&run).len()), (&check["copied_keys"], keys.len()));
    run
}

#[test]
fn keys_that_the_user_may_not_read_are_named() {
    let (origin, store) = (Daemon::start(&[]), Store::empty());
    let mut client = origin.client();
    client.pipeline(["XADD app:s 1 a b", "SET app:k v", "XADD other:s 1 a b", "SET other:k v"]);
    client.ok("ACL SETUSER app on >pw ~app:* +@all");
    let url = format!("redis://app:pw@127.0.0.1:{}", origin.port());
    assert_eq!(import_refusing(&store, &url, &["other:k", "other:s"]).json()["equal"], 2);
}

#[test]
fn keys_that_the_target_refuses_are_named_and_leave_nothing_behind() {
    let (store, back) = (Store::empty(), Daemon::start(&["--max-entry-bytes", "1024"]));
    let daemon = store.start();
    let mut client = daemon.client();
    append(&mut client, "a:large", 1..=3000);
    client.ok(&format!("XADD a:large 3001 a {}", "x".repeat(2000)));
    append(&mut client, "a:large", 3002..=3003);
    client.pipeline(["XADD a:small 1 a b", "SET a:k v", "SET b:k v"]);
    back.client().ok("ACL SETUSER app on >pw ~a:* +@all");
    let run =
        store.tool(&format!("export DIR --json --to redis://app:pw@127.0.0.1:{}", back.port()));
    assert_eq!(problems(&run.exits(1)), ["a:large refused", "b:k refused"]);
    assert_eq!(back.client().ok("DBSIZE").integer(), 2);
}

#[test]
fn a_key_that_is_only_named_like_a_draft_is_carried() {
    let (origin, store, back) = (Daemon::start(&[]), Store::empty(), Daemon::start(&[]));
    origin.client().pipeline(["XADD s 1 a b", "XADD s:thalweg-unfinished 2 c d"]);
    origin.client().pipeline(["HSET h a b", "SET h:thalweg-unfinished 1"]);
    assert_eq!(import(&store, origin.port(), "").exits(0).json()["equal"], 4);
    assert_eq!(export(&store, back.port(), "").exits(0).json()["equal"], 4);
}

fn add_consumer(client: &mut Client, key: &str, name_bytes: usize) {
    append(client, key, 1..=3);
    client.ok(&format!("XGROUP CREATE {key} g 0"));
    client.ok(&format!("XREADGROUP GROUP g {} COUNT 2 STREAMS {key} >", "c".repeat(name_bytes)));
}

#[test]
#[ignore = "needs redis-server 8.8, and servers in THALWEG_TEST_REDIS_7 and THALWEG_TEST_VALKEY"]
fn odd_keys_of_real_servers_are_carried_or_named() {
    for (origin, refused) in [
        (Redis::start(&[]), &["array", "fields", "huge-name"][..]),
        (start("THALWEG_TEST_VALKEY"), &["fields", "huge-name"]),
        (start("THALWEG_TEST_REDIS_7"), &["huge-name"]),
    ] {
        let (mut client, store, back) = (origin.client(), Store::empty(), Redis::start(&[]));
        add_consumer(&mut client, "long-name", 1100);
        add_consumer(&mut client, "huge-name", 70_000);
        append(&mut client, "overread", 1..=3);
        client.ok("XSETID overread 3 ENTRIESADDED 99");
        client.ok("XGROUP CREATE overread g 2 ENTRIESREAD 50");
        client.ok("XSETID overread 3 ENTRIESADDED 3");
        client.pipeline([
            "HSET plain a 1",
            "HSET fields a 1 b 2",
            "HEXPIRE fields 9999 FIELDS 1 b",
        ]);
        client.run("ARSET array 0 a");
        import_refusing(&store, &format!("redis://127.0.0.1:{}", origin.port()), refused);

        export(&store, back.port(), "").exits(0);
        let daemon = store.start();
        for mut copy in [daemon.client(), back.client()] {
            assert_eq!(copy.ok("XINFO GROUPS overread")[0].field("entries-read").integer(), 50);
            assert_eq!(copy.ok("XPENDING long-name g"), client.ok("XPENDING long-name g"));
        }
    }
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn check_lists_what_would_not_be_served() {
    let redis = Redis::start(&["--databases", "20"]);
    let url = format!("redis://127.0.0.1:{}", redis.port());
    let check = || Run::of(&["check", "--json", &url], b"");
    let mut client = redis.client();
    fill(&mut client);
    fill_values(&mut client);
    assert_eq!(check().exits(0).json()["streams"], STREAMS);

    client.pipeline([
        "ARSET tags 0 a",
        "ARSET tags 1 b",
        "PFCOUNT none",
        "SELECT 17",
        "XADD far * a b",
    ]);
    let report = check().exits(1).json();
    let keys = json!([{"db": 0, "unserved_type": "array", "keys": 1, "example": "tags"}]);
    let commands = json!([
        {"unserved_command": "arset", "calls": 2},
        {"unserved_command": "pfcount", "calls": 1},
    ]);
    assert_eq!((&report["keys"], &report["commands"]), (&keys, &commands));
    assert!(report["obstacles"][0].as_str().unwrap().contains("database 17"));
    assert_eq!(
        problems(&import(&Store::empty(), redis.port(), "").exits(1)),
        ["far refused", "tags refused"]
    );
}
