//! Keys in every state that a move must keep, and a description to compare them by.

use thalweg_tests::{Client, Value};

use crate::support::{Run, Store, append};

/// How many streams [`fill`] makes.
pub const STREAMS: usize = 7;

/// Uses only what Redis 6.2 has.
pub fn fill(client: &mut Client) {
    append(client, "orders", 1..=2600);
    append(client, "rewound", 5..=6);
    append(client, "drained", 1..=2);
    for line in [
        // More than a page is pending, and some of that is trimmed or deleted.
        "XGROUP CREATE orders billing 0",
        "XREADGROUP GROUP billing ana COUNT 900 STREAMS orders >",
        "XREADGROUP GROUP billing ana COUNT 1300 STREAMS orders >",
        "XREADGROUP GROUP billing bo COUNT 50 STREAMS orders >",
        "XCLAIM orders billing bo 0 20 1500 TIME 1700000000123 RETRYCOUNT 7",
        "XCLAIM orders billing ana 0 1800 TIME 0 RETRYCOUNT 0",
        "XGROUP CREATECONSUMER orders billing idle",
        "XACK orders billing 3 40",
        "XGROUP CREATE orders audit $",
        "XTRIM orders MINID 10",
        "XDEL orders 20 1200 2600",
        "PEXPIREAT orders 4102444800123",
        // Pending IDs above the last ID.
        "XGROUP CREATE rewound g 0",
        "XREADGROUP GROUP g ana STREAMS rewound >",
        "XTRIM rewound MAXLEN 0",
        "XSETID rewound 1",
        "XADD rewound 2 a b",
        "XGROUP SETID rewound g 0",
        "XTRIM drained MAXLEN 0",
        "XGROUP CREATE empty g $ MKSTREAM",
        "XGROUP DESTROY empty g",
        "XADD last 18446744073709551615-18446744073709551615 a 1 a 2",
        "SELECT 9",
        "XADD orders * a b",
        "SELECT 0",
    ] {
        client.ok(line);
    }
    let (odd, large) = (&b"\xff\0\r\n"[..], &[7; 2 << 20][..]);
    let commands: [&[&[u8]]; 3] = [
        &[b"XADD", odd, b"1", odd, large, b"", b""],
        &[b"XGROUP", b"CREATE", odd, b"", b"0"],
        &[b"XREADGROUP", b"GROUP", b"", b"", b"STREAMS", odd, b">"],
    ];
    assert!(!commands.iter().any(|it| client.call(it).is_error()));
}

/// Values of each type: small, large, empty, binary and expiring.
pub fn fill_values(client: &mut Client) {
    let many = |command: &str, item: fn(u32) -> String| {
        format!("{command} {}", Vec::from_iter((0..3000).map(item)).join(" "))
    };
    let long = "x".repeat(200);
    for line in [
        "SET text hello",
        "SET lock mine PXAT 4102444800123",
        "HSET hash a 1 b 2",
        "PEXPIREAT hash 4102444800456",
        "RPUSH list a b a",
        "SADD set 1 2 three",
        "ZADD scores -inf a -0 b 0.1 c 1e300 d inf e 5e-324 f",
        "SETRANGE big:text 300000 end",
        &many("HSET big:hash", |it| format!("f{it} {it:0100}")),
        &many("RPUSH big:list", |it| format!("{:0100}", it % 7)),
        &many("SADD big:set", |it| format!("m{it}")),
        &many("ZADD big:scores", |it| format!("{}.25 m{it}", it % 100)),
        &format!("SET {long} {long}"),
    ] {
        client.ok(line);
    }
    client.call(&[&b"SET"[..], b"", b""]);
    client.call(&[&b"HSET"[..], b"\xfe\r\n", b"", b"\0\xff"]);
}

/// How many keys [`fill_values`] makes.
pub const VALUES: usize = 14;

/// Every key of database 0 that is not a stream, with its contents and whether it expires.
pub fn values(client: &mut Client) -> Vec<(Value, Vec<Vec<u8>>, bool)> {
    let mut keys = client.ok("KEYS *").items().to_vec();
    keys.sort();
    let described = keys.into_iter().filter_map(|key| {
        let mut call = |command: &str, rest: &[&str]| {
            let words = [command.as_bytes(), key.bytes()].into_iter();
            client.call(&Vec::from_iter(words.chain(rest.iter().map(|it| it.as_bytes()))))
        };
        let strings =
            |reply: Value| Vec::from_iter(reply.items().iter().map(|it| it.bytes().to_vec()));
        let sorted = |all: Vec<Vec<u8>>, width| {
            let mut rows = Vec::from_iter(all.chunks(width));
            rows.sort();
            rows.concat()
        };
        let contents = match call("TYPE", &[]).text() {
            "string" => vec![call("GET", &[]).bytes().to_vec()],
            "list" => strings(call("LRANGE", &["0", "-1"])),
            "set" => sorted(strings(call("SMEMBERS", &[])), 1),
            "hash" => sorted(strings(call("HGETALL", &[])), 2),
            // Releases spell the same score in different ways.
            "zset" => (call("ZRANGE", &["0", "-1", "WITHSCORES"]).items().chunks(2))
                .map(|it| {
                    format!("{} {}", it[0], it[1].text().parse::<f64>().unwrap() + 0.0).into()
                })
                .collect(),
            _ => return None,
        };
        let expires = call("PTTL", &[]).integer() > 0;
        Some((key, contents, expires))
    });
    described.collect()
}

/// Releases four entries, one of them deleted and one never delivered.
pub fn fill_released(client: &mut Client) {
    client.ok("XNACK orders billing FAIL IDS 2 15 1200");
    client.ok("XNACK orders billing FATAL IDS 1 2100");
    client.ok("XNACK orders audit FAIL IDS 1 30 RETRYCOUNT 3 FORCE");
}

/// `rest` follows the URL's port.
pub fn import(store: &Store, port: u16, rest: &str) -> Run {
    store.tool(&format!("import DIR --json --from redis://127.0.0.1:{port}{rest}"))
}

pub fn export(store: &Store, port: u16, rest: &str) -> Run {
    store.tool(&format!("export DIR --json --to redis://127.0.0.1:{port}{rest}"))
}

pub fn results(run: &Run) -> Vec<String> {
    let report = run.json();
    let streams = report["streams"].as_array().unwrap().iter();
    streams.map(|it| it["result"].as_str().unwrap().into()).collect()
}

/// The key and the result of everything that the report names as not equal.
pub fn problems(run: &Run) -> Vec<String> {
    let report = run.json();
    let rows = [("streams", "stream"), ("keys", "key")].into_iter().flat_map(|(table, column)| {
        let rows = report[table].as_array().unwrap().iter().filter(|it| !it["reason"].is_null());
        rows.map(move |it| {
            format!("{} {}", it[column].as_str().unwrap(), it["result"].as_str().unwrap())
        })
    });
    rows.collect()
}

/// How many requests of this command the server has had.
pub fn calls(client: &mut Client, command: &str) -> u64 {
    let figures = client.info(&format!("cmdstat_{command}")).unwrap_or("calls=0".into());
    figures.split([',', '=']).nth(1).unwrap().parse().unwrap()
}

/// How many bytes the server has sent.
pub fn bytes_sent(client: &mut Client) -> u64 {
    client.info("total_net_output_bytes").unwrap().parse().unwrap()
}

/// Every stream's expiry and XINFO STREAM FULL, but for consumer times, node
/// counts and idempotency fields.
pub fn describe(client: &mut Client) -> Vec<Value> {
    let mut streams = describe_without(client, &[]);
    streams.push(client.ok("PEXPIRETIME orders"));
    streams
}

/// Leaves out the expiry, and the fields whose names start with one of `more`.
pub fn describe_without(client: &mut Client, more: &[&str]) -> Vec<Value> {
    let lost = ["seen-time", "active-time", "radix-", "idmp-", "pids-", "iids-"];
    let masks = [&lost, more].concat();
    let mut streams = Vec::new();
    for database in [9, 0] {
        client.ok(&format!("SELECT {database}"));
        let mut keys = client.ok("KEYS *").items().to_vec();
        keys.sort();
        for key in keys {
            let info =
                client.call(&[b"XINFO", &b"STREAM"[..], key.bytes(), b"FULL", b"COUNT", b"0"]);
            if !info.is_error() {
                streams.extend([key, masked(&info, &masks)]);
            }
        }
    }
    streams
}

fn masked(value: &Value, masks: &[&str]) -> Value {
    let Value::Array(items) = value else {
        return value.clone();
    };
    let is_masked = |pair: &[Value]| match &pair[0] {
        Value::Bulk(name) => masks.iter().any(|it| name.starts_with(it.as_bytes())),
        _ => false,
    };
    let kept = items.chunks(2).filter(|pair| !is_masked(pair)).flatten();
    Value::Array(kept.map(|it| masked(it, masks)).collect())
}
