//! Writes that reach the engine as one run must behave as if they had come one at a time.

use thalweg_tests::{Client, Daemon, TINY_STORAGE, Value};

use crate::{exec, expect, fill, info_number};

const SETUP: [&str; 4] = [
    "CONFIG SET notify-keyspace-events KA",
    "ACL SETUSER app on nopass +@all &* ~s* ~k* ~z*",
    "AUTH app any",
    "CONFIG RESETSTAT",
];

/// Successes, refusals, and requests that cannot join a run, each between others that can.
const WRITES: [&str; 30] = [
    "XADD s 1 a b",
    "XADD s 2 a b c d",
    "XADD s 2 a b",
    "xadd s 2-* a b",
    "XADD s2 NOMKSTREAM 1 a b",
    "XADD s2 5 a b",
    "XADD s MAXLEN 2 3 a b",
    "SET k v",
    "XADD k 1 a b",
    "SET k w NX",
    "SET k w XX EX 1000",
    "SET k x GET",
    "ZADD z 1 a",
    "ZADD z 2 a",
    "ZADD z CH 3 a",
    "ZADD z NX 4 a",
    "ZADD z 5 b 6 c",
    "ZADD s 1 a",
    "XADD s 4 a b",
    "SET s2 v",
    "XADD s2 6 a b",
    "SET s2 v PXAT 1",
    "XADD s2 1 a b",
    "XADD s 0-0 a b",
    "XADD s MINID 4 5 a b",
    "XADD s 6 a b c",
    "ZADD z nan a",
    "XADD s 7 a b",
    "SET k y EX 0",
    "XADD s 8 a b",
];
/// These would abort a transaction.
const REJECTED: [&str; 5] =
    ["XADD s 9 a b", "XADD other 1 a b", "XADD s 10 a b", "XADD s", "XADD s 11 a b"];

/// All that clients can see of `send`, and how long runs held the lock.
fn observe(send: impl FnOnce(&mut Client) -> Vec<Value>) -> (Vec<String>, u64) {
    let daemon = Daemon::start(&[]);
    let (mut client, mut listener) = (daemon.client(), daemon.client());
    listener.ok("PSUBSCRIBE *");
    SETUP.iter().for_each(|line| drop(client.ok(line)));
    let mut seen = send(&mut client);
    let state = ["XRANGE s - +", "XRANGE s2 - +", "GET k", "ZRANGE z 0 -1 WITHSCORES"];
    seen.extend(state.map(|line| client.ok(line)));
    client.ok("PUBLISH end end");
    let events = std::iter::repeat_with(|| listener.read());
    seen.extend(events.take_while(|event| event[2].text() != "end"));
    let mut seen = Vec::from_iter(seen.iter().map(Value::to_string));
    for name in ["xadd", "set", "zadd"] {
        let counts = client.run("INFO commandstats");
        let line = counts.text().lines().find(|it| it.starts_with(&format!("cmdstat_{name}:")));
        let counts = line.expect(name).split(',').filter(|it| !it.starts_with("usec"));
        seen.extend(counts.map(str::to_owned));
    }
    seen.push(client.run("INFO errorstats").to_string());
    seen.extend(["commits", "rdb_changes_since_last_save"].map(|it| client.info(it).expect(it)));
    (seen, info_number(&mut client, "pipeline_lock_usec"))
}

#[test]
fn a_pipeline_does_what_its_commands_do_one_at_a_time() {
    let lines = [&WRITES[..], &REJECTED].concat();
    let (alone, _) = observe(|client| lines.iter().map(|line| client.run(line)).collect());
    let (together, locked) = observe(|client| client.pipeline(&lines));
    assert_eq!(together, alone);
    assert!(locked > 0, "there was no run");
}

#[test]
fn a_transaction_does_the_same_with_and_without_runs() {
    let (together, locked) = observe(|client| vec![exec(client, &WRITES)]);
    let (alone, never_locked) = observe(|client| {
        client.ok("CONFIG SET slowlog-log-slower-than 0");
        vec![exec(client, &WRITES)]
    });
    assert_eq!(together, alone);
    assert!(locked > 0 && never_locked == 0, "{locked} and {never_locked}");
}

#[test]
fn each_append_of_a_run_has_its_own_options() {
    // Each has the same options as the one before, or ones that are easily taken for them.
    let lines = [
        "XADD s NOMKSTREAM 1-* a b",
        "XADD s 1-* a b",
        "XADD s2 1-* a b",
        "XADD s 1-* MAXLEN 0",
        "XADD s 1-* a b c",
        "XADD s 1-* a b",
        "XADD s MAXLEN 9 1-* a b",
        "XADD s MAXLEN 3 1-* a b",
        "SET k v",
        "XADD s MAXLEN 3 1-* c d",
        "XADD s MAXLEN 3 1-* 1-* c d",
        "XADD s MAXLEN 31 2-* e f",
        "XADD s MAXLEN 3 12-* e f",
        "XADD s 12-* MAXLEN 1",
        "XADD s MINID 12 13 a b",
        "XADD s MINID 12 13 a b",
        "XADD s2 MINID 12 13 a b",
        "XADD s3 NOMKSTREAM 14 a b",
        "XADD s NOMKSTREAM 14 a b",
        "XADD s3 14 a b",
        "ZADD z 1 a",
    ];
    let (alone, _) = observe(|client| lines.iter().map(|line| client.run(line)).collect());
    let (together, locked) = observe(|client| client.pipeline(lines));
    assert_eq!(together, alone);
    assert!(locked > 0, "there was no run");
    assert_eq!(together[3..5], [r#""1-1""#, "-ERR wrong number of arguments for 'xadd' command"]);
}

#[test]
fn writes_that_are_queued_together_are_each_checked() {
    let long = format!("XADD s * v {}", "x".repeat(3000));
    for (setting, refused, reason) in [
        ("", "XADD other 1 a b", "NOPERM"),
        ("", "XADD s", "ERR wrong number"),
        ("CONFIG SET max-transaction-bytes 64KiB", &long, "ERR transaction too large"),
        ("CONFIG SET maxmemory 1", "SET k v", "OOM"),
    ] {
        let daemon = Daemon::start(&[]);
        let mut client = daemon.client();
        client.ok("SET k0 v");
        SETUP.iter().chain(&[setting]).filter(|it| !it.is_empty()).for_each(|it| _ = client.ok(it));
        let lines =
            [&["MULTI"][..], &[long.as_str(); 20], &[refused, "XADD s * a b", "EXEC"]].concat();
        let replies = client.pipeline(lines);
        assert!(replies[1..21].iter().chain(&replies[22..23]).all(|it| it.text() == "QUEUED"));
        assert!(replies[21].error().starts_with(reason), "{}", replies[21]);
        assert!(replies[23].error().starts_with("EXECABORT"));
        expect(&mut client, "EXISTS s k", "0");
    }
}

#[test]
fn the_last_command_of_a_client_may_be_one_that_it_has_queued() {
    let daemon = Daemon::start(&[]);
    let (mut client, mut other) = (daemon.client(), daemon.client());
    for (lines, name) in [(["MULTI", "XADD s * a b", "SET k v"], "set"), (["GET k"; 3], "get")] {
        client.pipeline(lines);
        let list = other.ok("CLIENT LIST");
        assert!(list.text().contains(&format!(" cmd={name} ")), "{list}");
    }
}

#[test]
fn readers_are_served_between_the_appends_of_a_run() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    client.ok("XGROUP CREATE s g $ MKSTREAM");
    let readers = [1, 2].map(|count| {
        let mut reader = daemon.client();
        reader.send_line("XREADGROUP GROUP g c BLOCK 0 STREAMS s >");
        client.wait_for_blocked(count);
        reader
    });
    client.pipeline(["XADD other 1 a b", "XADD s 1 a b", "XADD s 2 a b", "XADD s 3 a b"]);
    for (mut reader, id) in readers.into_iter().zip(["1-0", "2-0"]) {
        assert_eq!(reader.read()[0][1].to_string(), format!(r#"[["{id}", ["a", "b"]]]"#));
    }
}

#[test]
fn a_run_goes_on_past_cold_blocks_and_a_full_log_and_survives_a_crash() {
    let mut daemon = Daemon::start(TINY_STORAGE);
    let mut client = daemon.client();
    fill(&mut client, "s", 3000, 512);
    client.ok("SAVE");
    let trims = (1..=200).map(|n| format!("XADD s MINID {} {} a b", 10 * n, 3000 + n));
    for (reply, id) in client.pipeline(trims).iter().zip(3001..) {
        assert_eq!(reply.text(), format!("{id}-0"));
    }
    daemon.restart();
    expect(&mut daemon.client(), "XLEN s", "1201");
}

#[test]
fn the_logs_name_the_slow_and_destructive_command_of_a_run() {
    let daemon = Daemon::start(&["--slowlog-log-slower-than", "1000"]);
    let mut client = daemon.client();
    for is_transaction in [false, true] {
        // Dropping this many pending entries takes well over the threshold in any build.
        fill(&mut client, "s", 30_000, 8);
        client.ok("XGROUP CREATE s g 0");
        client.ok("XREADGROUP GROUP g c STREAMS s >");
        client.ok("SLOWLOG RESET");
        let lines = ["XADD t * a b", "XADD s DELREF MAXLEN 0 * slow one", "XADD t * c d"];
        match is_transaction {
            true => drop(exec(&mut client, &lines)),
            false => drop(client.pipeline(lines)),
        }
        let log = client.ok("SLOWLOG GET -1");
        let has_it = |entry: &Value| entry[3].to_string().ends_with(r#""*", "slow", "one"]"#);
        assert!(log.items().iter().any(has_it), "{log}");
        client.ok("DEL s");
    }
    let log = daemon.log();
    let warnings = log.lines().filter(|line| line.contains("destructive command"));
    assert_eq!(
        warnings.filter(|it| it.contains("XADD") && it.contains("30001")).count(),
        2,
        "{log}"
    );
}
