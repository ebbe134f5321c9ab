//! The lines that MONITOR sends.

use thalweg_tests::{Client, Daemon, Redis};

use crate::script;

/// Requests, and their lines without the time. `me` stands for the client's address.
const CASES: &[(&str, &[&str])] = &[
    (
        "SELECT 2; get k; SELECT 0",
        &[r#"[2 me] "SELECT" "2""#, r#"[2 me] "get" "k""#, r#"[0 me] "SELECT" "0""#],
    ),
    (
        "SET k a'\"\\\\r\\n \x07\x08\\0\\s\x7fé \"\"; INCR s",
        &[r#"[0 me] "SET" "k" "a'\"\\\r\n" "\a\b\x00 \x7f\xc3\xa9" """#, r#"[0 me] "INCR" "s""#],
    ),
    // What is refused before it runs is left out, and so is administration.
    ("NOSUCH; GET; CONFIG GET port; CLIENT LIST; ACL SETUSER u >hunter2; SAVE", &[]),
    (
        "AUTH hunter2; AUTH default hunter2; HELLO 2 AUTH default hunter2 SETNAME app",
        &[
            r#"[0 me] "AUTH" "(redacted)""#,
            r#"[0 me] "AUTH" "(redacted)" "(redacted)""#,
            r#"[0 me] "HELLO" "2" "AUTH" "(redacted)" "(redacted)" "SETNAME" "app""#,
        ],
    ),
    (
        "MULTI; SET k 1; EVAL redis.call('select',1)redis.call('get','k') 0; exec",
        &[
            r#"[0 me] "MULTI""#,
            r#"[0 me] "SET" "k" "1""#,
            r#"[0 me] "EVAL" "redis.call('select',1)redis.call('get','k')" "0""#,
            r#"[1 lua] "select" "1""#,
            r#"[1 lua] "get" "k""#,
            r#"[0 me] "exec""#,
        ],
    ),
    (
        "MULTI; SET k 1; DISCARD; MULTI; NOSUCH; EXEC",
        &[r#"[0 me] "MULTI""#, r#"[0 me] "DISCARD""#, r#"[0 me] "MULTI""#, r#"[0 me] "EXEC""#],
    ),
    (
        "EVAL redis.pcall('nosuch')redis.call('incr','k')error() 0; EVAL ( 0",
        &[
            r#"[0 me] "EVAL" "redis.pcall('nosuch')redis.call('incr','k')error()" "0""#,
            r#"[0 lua] "incr" "k""#,
            r#"[0 me] "EVAL" "(" "0""#,
        ],
    ),
    // Neither a wait nor a move to another thread repeats a line.
    (
        "BLPOP jobs 0.01; WAITAOF 0 0 0",
        &[r#"[0 me] "BLPOP" "jobs" "0.01""#, r#"[0 me] "WAITAOF" "0" "0" "0""#],
    ),
];

#[track_caller]
fn next_line(monitor: &mut Client, address: &str) -> String {
    let line = monitor.read();
    let (time, rest) = line.text().split_once(' ').expect("a time");
    let (seconds, micros) = time.split_once('.').expect("a fraction");
    assert!(seconds.parse::<u64>().is_ok() && micros.len() == 6, "{line}");
    rest.replace(address, "me")
}

fn address_of(client: &mut Client) -> String {
    client.stream().local_addr().expect("an address").to_string()
}

fn check_monitor(connect: impl Fn() -> Client) {
    for mut monitor in [connect(), connect().resp3()] {
        let mut client = connect();
        let address = address_of(&mut client);
        assert_eq!(monitor.run("MONITOR").text(), "OK");
        for (requests, lines) in CASES {
            for request in requests.split("; ").chain(["ECHO end"]) {
                client.call(&script::split(request));
            }
            for line in lines.iter().chain(&[r#"[0 me] "ECHO" "end""#]) {
                assert_eq!(next_line(&mut monitor, &address), *line, "{requests}");
            }
        }
        assert!(client.ok("CLIENT LIST TYPE normal").text().contains(" flags=O "));

        // Its own commands are shown after their replies, and it may not use data.
        let address = address_of(&mut monitor);
        monitor.send_line("MONITOR");
        assert_eq!(monitor.run("PING").text(), "PONG");
        assert_eq!(next_line(&mut monitor, &address), r#"[0 me] "PING""#);
        for line in ["GET k", "SET k 1", "PUBLISH news a", "EVAL return(1) 0"] {
            assert_eq!(monitor.run(line).error(), "ERR Replica can't interact with the keyspace");
        }
        assert_eq!(monitor.run("RESET").text(), "RESET");
        client.ok("SET k unseen");
        assert_eq!(monitor.run("GET k").text(), "unseen");
    }
}

#[test]
fn a_monitor_gets_the_expected_lines() {
    let daemon = Daemon::start(&[]);
    check_monitor(|| daemon.client());
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn the_expected_lines_are_those_of_redis() {
    let redis = Redis::start(&[]);
    check_monitor(|| redis.client());
}
