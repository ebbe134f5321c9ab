//! Strings and collections: in listings, repairs and backups.

use serde_json::{Value as Json, json};
use thalweg_tests::{Client, Daemon, Value};

use crate::support::{Run, Store, append, tool};

/// Killed, with a value of each type in the journal, and a later change to each in the log.
fn sample() -> Store {
    let store = Store::empty();
    fill(&mut store.start().client());
    store
}

fn fill(client: &mut Client) {
    append(client, "ticks", 1..=3);
    for line in [
        "SET text hello PXAT 4102444800000",
        "HSET hash a 1",
        "RPUSH list a b",
        "SADD set a",
        "ZADD scores 1.5 a",
        "SAVE",
        "APPEND text !",
        "HSET hash b 2",
        "LMOVE list list LEFT RIGHT",
        "SADD set b",
        "ZADD scores inf b",
    ] {
        client.ok(line);
    }
}

fn contents(client: &mut Client) -> Vec<Value> {
    client.pipeline([
        "GET text",
        "PEXPIRETIME text",
        "HGETALL hash",
        "LRANGE list 0 -1",
        "SMEMBERS set",
        "ZRANGE scores 0 -1 WITHSCORES",
        "DBSIZE",
    ])
}

fn right_contents() -> Vec<Value> {
    let daemon = Daemon::start(&[]);
    fill(&mut daemon.client());
    contents(&mut daemon.client())
}

fn column(report: &Json, table: &str, name: &str) -> Json {
    report[table].as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

fn lines(run: &Run) -> Json {
    run.stdout.lines().map(|line| serde_json::from_str::<Json>(line).unwrap()).collect()
}

#[test]
fn values_are_listed_inspected_and_dumped() {
    let store = sample();
    let listed = store.tool("ls DIR --json").exits(0).json();
    assert_eq!(column(&listed, "streams", "stream"), json!(["ticks"]));
    assert_eq!(column(&listed, "values", "key"), json!(["hash", "list", "scores", "set", "text"]));
    assert_eq!(column(&listed, "values", "type"), json!(["hash", "list", "zset", "set", "string"]));
    assert_eq!(column(&listed, "values", "length"), json!([2, 2, 2, 2, 6]));
    assert_eq!(store.tool("verify DIR --json").exits(0).json()["values"], 5);

    let text = store.tool("inspect DIR text --json").exits(0).json();
    assert_eq!((&text["type"], &text["length"]), (&json!("string"), &json!(6)));
    assert_eq!((&text["expires_ms"], &text["doubt"]), (&json!(4102444800000_u64), &json!(null)));

    for (arguments, expected) in [
        ("text", json!([{"value": "hello!"}])),
        ("hash", json!([{"field": "a", "value": "1"}, {"field": "b", "value": "2"}])),
        ("list --reverse --count 1", json!([{"index": 1, "value": "a"}])),
        ("set", json!([{"member": "a"}, {"member": "b"}])),
        ("scores", json!([{"member": "a", "score": 1.5}, {"member": "b", "score": "inf"}])),
    ] {
        assert_eq!(lines(&store.tool(&format!("dump DIR {arguments}")).exits(0)), expected);
    }
}

#[test]
fn the_value_journal_is_taken_apart() {
    let store = sample();
    let records = store.parts(&store.files(".values")[0], "record");
    let kinds = records.iter().map(|it| it["detail"].as_str().unwrap().split(' ').next().unwrap());
    let expected = ["SetString", "PutFields", "Insert", "AddMembers", "PutScores", "Checkpoint"];
    assert_eq!(Vec::from_iter(kinds), expected);
    assert!(records[0]["detail"].as_str().unwrap().contains("\"text\""));
}

#[test]
fn commands_for_streams_refuse_a_value() {
    let store = sample();
    let image = store.image();
    store.tool("pending DIR hash g").exits(2).warns("hash");
    store.tool("dump DIR list --from 1").exits(2).warns("for streams");
    tool(store.dir(), "load DIR text", br#"{"id":"1-1","fields":[["a","b"]]}"#).exits(2);
    assert!(store.image() == image);
}

#[test]
fn the_log_makes_up_for_a_damaged_value_journal() {
    let store = sample();
    let file = store.files(".values").remove(0);
    store.harm(&file, &store.parts(&file, "frame")[0]);
    store.tool(&format!("inspect DIR/{file}")).exits(1);
    let verified = store.tool("verify DIR --json").exits(1).json();
    assert_eq!(column(&verified, "findings", "file"), json!([file]));

    let repaired = store.tool("repair DIR --yes --json").exits(0).json();
    assert_eq!((&repaired["kept_values"], &repaired["warnings"]), (&json!(5), &json!([])));
    assert_eq!(contents(&mut store.start().client()), right_contents());
}

#[test]
fn values_that_a_repair_cannot_vouch_for_are_named() {
    let (store, backups) = (Store::empty(), tempfile::tempdir().unwrap());
    let daemon = Daemon::start_in(store.dir(), &["--backup-dir", backups.path().to_str().unwrap()]);
    for line in [
        "MSET stale 1 settled 1",
        "HSET partial a 1",
        "SAVE",
        "MSET stale 2 lost 2",
        "HSET partial b 2",
        "SAVE",
        "SET settled 3",
        "HSET partial c 3",
        "BACKUP one",
    ] {
        daemon.client().ok(line);
    }
    // A backup has no log, so nothing makes up for the middle frame.
    let store = Store::empty();
    std::fs::rename(backups.path().join("one"), store.dir()).unwrap();
    let file = store.files(".values").remove(0);
    store.harm(&file, &store.parts(&file, "frame")[1]);

    let listed = store.tool("ls DIR --json").exits(1).json();
    assert_eq!(column(&listed, "values", "key"), json!(["partial", "settled", "stale"]));
    assert_eq!(column(&listed, "values", "doubt"), json!(["partial", null, "stale"]));
    store.tool("dump DIR stale").exits(1).warns("the value is stale");
    let warnings = store.tool("repair DIR --yes --json").exits(0).json()["warnings"].to_string();
    for words in ["Keys that only they named are lost", r#"\"stale\""#, r#"\"partial\""#] {
        assert!(warnings.contains(words), "{warnings}");
    }
    assert!(!warnings.contains("settled"), "{warnings}");
    assert_eq!(lines(&store.tool("dump DIR settled").exits(0)), json!([{"value": "3"}]));
}

#[test]
fn a_backup_has_the_values_and_checks_their_journal() {
    let (store, backups) = (sample(), tempfile::tempdir().unwrap());
    let daemon = Daemon::start_in(store.dir(), &["--backup-dir", backups.path().to_str().unwrap()]);
    daemon.client().ok("BACKUP one LINK");
    daemon.client().pipeline(["DEL text", "LPOP list", "SAVE"]);
    let restored = Daemon::start_in(&backups.path().join("one"), &[]);
    assert_eq!(contents(&mut restored.client()), right_contents());

    let file = store.files(".values").remove(0);
    store.harm(&file, &store.parts(&file, "frame")[0]);
    let reply = daemon.client().run("BACKUP two");
    assert!(reply.error().contains(&format!("{file} is damaged")), "{reply}");
    assert_eq!(backups.path().read_dir().unwrap().count(), 1);
}
