//! DUMP and RESTORE, and the tool on RDB files. `redis` has the tests that need real servers.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod commands;
mod files;
mod redis;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::Value as Json;
use thalweg_tests::{Client, Value, tool_binary};

/// Runs the tool in `dir`, checks its exit code, and returns its report and its warnings.
#[track_caller]
fn tool(dir: &Path, line: &str, code: i32) -> (Json, String) {
    let mut command = Command::new(tool_binary());
    let output = command.current_dir(dir).args(line.split(' ')).arg("--json").output().unwrap();
    let [out, warnings] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert_eq!(output.status.code(), Some(code), "{line}: {out}{warnings}");
    (serde_json::from_str(&out).unwrap_or_default(), warnings)
}

/// Makes keys of every type and encoding, with commands that Redis 6.2 has.
fn fill(client: &mut Client) {
    let numbered = |line: &'static str, count| {
        (1..=count).map(move |n: u32| line.replace('#', &n.to_string()))
    };
    let lines = [
        "SET text hello",
        "SET number -70000 PXAT 4102444800000",
        "RPUSH few a 1 -5000 9000000000",
        "SADD integers 1 70000",
        "HSET pair a 1",
        "ZADD scores -inf low 0.1 tenth 3 three",
        "XADD orders 1-5 item tea",
        "XADD orders 2-0 note other n -3",
        "XGROUP CREATE blank g $ MKSTREAM",
    ];
    let large = ["RPUSH list e#", "SADD set m#", "HSET hash f# #", "ZADD zset #.5 m#"];
    let groups = [
        "XGROUP CREATE orders billing 0",
        "XGROUP CREATE orders audit $",
        "XREADGROUP GROUP billing alice COUNT 5 STREAMS orders >",
        "XREADGROUP GROUP billing bob COUNT 3 STREAMS orders >",
        "XGROUP CREATECONSUMER orders billing idle",
        "XCLAIM orders billing bob 0 2-0 RETRYCOUNT 9",
        "XDEL orders 2-0 1700000000000-50",
        "PEXPIREAT orders 4102444800000",
    ];
    let all = (lines.map(String::from).into_iter())
        .chain(large.into_iter().flat_map(|line| numbered(line, 600)))
        .chain(numbered("XADD orders 1700000000000-# item tea count #", 450))
        .chain(groups.map(String::from));
    assert!(!client.pipeline(all).iter().any(Value::is_error));
    // Releases differ on how an item of the middle length ends.
    for bytes in [16_377, 16_378, 16_379] {
        client.ok(&format!("XADD wide {bytes} value {} after it", "x".repeat(bytes)));
    }
}

/// Adds what only Redis 8.8 has.
fn fill_newest(client: &mut Client) {
    client.ok("XNACK orders billing FAIL IDS 2 1700000000000-3 1700000000000-1");
    client.ok("XADD once 4102444800000 a b");
    client.ok("XCFGSET once IDMP-DURATION 3600 IDMP-MAXSIZE 7");
    for how in ["IDMP shop order-1", "IDMP shop order-1", "IDMPAUTO till"] {
        client.ok(&format!("XADD once {how} * item tea count 2"));
    }
}

/// What every release can tell of each key.
fn describe(client: &mut Client) -> BTreeMap<String, Vec<String>> {
    let keys = client.ok("KEYS *");
    let describe_key = |key: &Value| {
        let key = key.text();
        let words = |reply: &Value| Vec::from_iter(reply.items().iter().map(Value::to_string));
        let mut lines = match client.ok(&format!("TYPE {key}")).text() {
            "string" => vec![client.ok(&format!("GET {key}")).to_string()],
            "list" => words(&client.ok(&format!("LRANGE {key} 0 -1"))),
            "set" => words(&client.ok(&format!("SORT {key} ALPHA"))),
            "hash" => {
                let mut pairs = Vec::from_iter(
                    words(&client.ok(&format!("HGETALL {key}"))).chunks(2).map(|it| it.join(" ")),
                );
                pairs.sort();
                pairs
            }
            "zset" => {
                let members = client.ok(&format!("ZRANGE {key} 0 -1 WITHSCORES"));
                let scored =
                    |it: &[Value]| format!("{} {}", it[0], it[1].text().parse::<f64>().unwrap());
                members.items().chunks(2).map(scored).collect()
            }
            _ => describe_stream(client, key),
        };
        lines.push(format!("expires: {}", client.ok(&format!("TTL {key}")).integer() > 0));
        (key.to_owned(), lines)
    };
    keys.items().iter().map(describe_key).collect()
}

fn describe_stream(client: &mut Client, key: &str) -> Vec<String> {
    let info = client.ok(&format!("XINFO STREAM {key} FULL COUNT 0"));
    let mut lines = vec![info.field("last-generated-id").to_string()];
    lines.extend(info.field("entries").items().iter().map(Value::to_string));
    // Redis finds its way back through a node by other bytes than it does forwards.
    lines.push(client.ok(&format!("XREVRANGE {key} + -")).to_string());
    for group in info.field("groups").items() {
        lines
            .extend(["name", "last-delivered-id", "pending"].map(|it| group.field(it).to_string()));
        for consumer in group.field("consumers").items() {
            lines.extend(["name", "seen-time", "pending"].map(|it| consumer.field(it).to_string()));
        }
    }
    lines
}

/// All that Redis 8.8 tells of a stream, but for how it is stored.
fn full_info(client: &mut Client, key: &str) -> Vec<String> {
    let info = client.ok(&format!("XINFO STREAM {key} FULL COUNT 0"));
    let fields = info.items().chunks(2).filter(|it| !it[0].text().starts_with("radix-tree"));
    fields.map(|it| format!("{} {}", it[0], it[1])).collect()
}

fn restore(client: &mut Client, key: &str, ttl: &str, payload: &[u8], options: &str) -> Value {
    let start = [b"RESTORE", key.as_bytes(), ttl.as_bytes(), payload];
    let options = options.split_whitespace().map(str::as_bytes);
    client.call(&Vec::from_iter(start.into_iter().chain(options)))
}

/// Moves every key as a migration script does. `convert` gets each payload on the way.
fn move_keys(from: &mut Client, to: &mut Client, convert: impl Fn(&[u8]) -> Vec<u8>) {
    for key in from.ok("KEYS *").items().iter().map(Value::text) {
        let ttl = from.ok(&format!("PTTL {key}")).integer().max(0).to_string();
        let payload = convert(from.ok(&format!("DUMP {key}")).bytes());
        assert_eq!(restore(to, key, &ttl, &payload, ""), Value::ok(), "{key}");
    }
}
