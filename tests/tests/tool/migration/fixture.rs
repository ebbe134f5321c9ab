//! Streams in every state that a move must keep, and a description to compare them by.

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
