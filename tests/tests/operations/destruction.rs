//! The log lines that say who destroyed much data.

use serde_json::{Value as Json, json};
use thalweg_tests::{Client, Daemon};

use crate::support::user;

fn fill(client: &mut Client, key: &str, entries: u64) {
    let script = "for n = 1, ARGV[1] do redis.call('XADD', KEYS[1], '*', 'n', n) end";
    assert!(!client.call(&["EVAL", script, "1", key, &entries.to_string()]).is_error());
}

/// The lines so far, without what differs from run to run.
fn logged(daemon: &Daemon) -> Vec<Json> {
    let log = daemon.log();
    let lines = log.lines().filter(|line| line.contains("destructive command"));
    let essence = |line: &str| {
        let mut fields = serde_json::from_str::<serde_json::Map<_, _>>(line).expect("JSON");
        assert!(fields["client"].to_string().contains("127.0.0.1:") && fields["level"] == "WARN");
        fields.retain(|name, _| !["timestamp", "level", "message", "client"].contains(&&**name));
        Json::Object(fields)
    };
    lines.map(essence).collect()
}

#[test]
fn destructive_commands_are_logged_with_their_user_however_they_come() {
    let daemon = Daemon::start(&["--log-format=json", "--max-script-time=60"]);
    let mut client = user(&daemon, "ana", "~* +@all");
    fill(&mut client, "a", 9_999);
    client.ok("COPY a few");
    client.ok("XADD a * n last");
    for copy in ["b", "c", "d", "line\u{1b}\nbreak"] {
        assert_eq!(client.call(&["COPY", "a", copy]).integer(), 1);
    }
    client.pipeline(["DEL few few", "XTRIM a MAXLEN 10000", "FLUSHALL NONSENSE", "SET s 1"]);
    assert_eq!(logged(&daemon), [] as [Json; 0]);

    client.ok("xtrim a MAXLEN 0");
    client.pipeline(["MULTI", "UNLINK missing s b", "EXEC"]);
    client.call(&["EVAL", "return redis.call('DEL', KEYS[1])", "1", "c"]);
    client.ok("XADD d MAXLEN 1 * n 1");
    client.call(&["DEL", "line\u{1b}\nbreak"]);
    client.pipeline(["SELECT 2", "FLUSHDB", "FLUSHALL"]);
    let expected = [
        json!({"command": "XTRIM", "database": 0, "key": "a", "entries": 10_000}),
        json!({"command": "UNLINK", "via": "multi", "database": 0, "key": "b", "keys": 2, "entries": 10_001}),
        json!({"command": "DEL", "via": "script", "database": 0, "key": "c", "keys": 1, "entries": 10_000}),
        json!({"command": "XADD", "database": 0, "key": "d", "entries": 10_000}),
        json!({"command": "DEL", "database": 0, "key": r"line\x1b\nbreak", "keys": 1, "entries": 10_000}),
        json!({"command": "FLUSHDB", "database": 2}),
        json!({"command": "FLUSHALL"}),
    ];
    let by_ana = expected.map(|mut line| {
        line["user"] = "ana".into();
        line
    });
    assert_eq!(logged(&daemon), by_ana);
}
