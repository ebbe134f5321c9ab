//! Scripts whose replies were recorded from Redis 8.8.
//!
//! In `recorded/`, a script is on one line, with `⏎` for a line break, and runs on an empty store
//! with the key `k` and the argument `a`. A line that starts with `!` is a command instead, with
//! `|` between its arguments. The next line is `= ` and the reply, and one with `=3 ` follows if
//! RESP3's differs in more than its nulls. `SHA` stands for the script's digest in an error.

use std::io::Read;

use thalweg_tests::{Client, Daemon, Redis};

const FILES: &[&str] = &[
    include_str!("recorded/calls.txt"),
    include_str!("recorded/cjson.txt"),
    include_str!("recorded/commands.txt"),
    include_str!("recorded/errors.txt"),
    include_str!("recorded/libraries.txt"),
    include_str!("recorded/strings.txt"),
];

fn reply_to(client: &mut Client, line: &str) -> String {
    client.pipeline(["FLUSHALL", "SCRIPT FLUSH"]);
    let line = line.replace('⏎', "\n");
    let mut reply = match line.strip_prefix('!') {
        Some(command) => client.call(&Vec::from_iter(command.split('|'))).to_string(),
        None => client.call(&["EVAL", &line, "1", "k", "a"]).to_string(),
    };
    if let Some(start) = reply.rfind(" script: ").map(|at| at + " script: ".len()) {
        reply.replace_range(start..start + 40, "SHA");
    }
    reply.trim_end().to_owned()
}

fn check(connect: impl Fn() -> Client) {
    let (mut resp2, mut resp3) = (connect(), connect().resp3());
    let mut lines = FILES.iter().flat_map(|file| file.lines()).peekable();
    let mut faults = String::new();
    while let Some(line) = lines.next() {
        let expected = lines.next().unwrap().strip_prefix("= ").unwrap();
        let on_resp3 = lines.next_if(|line| line.starts_with("=3 ")).map(|line| &line[3..]);
        let nulls_alike = |reply: &str| reply.replace("nil", "null");
        let replies = [
            (reply_to(&mut resp2, line), expected.to_owned()),
            (nulls_alike(&reply_to(&mut resp3, line)), nulls_alike(on_resp3.unwrap_or(expected))),
        ];
        for (reply, expected) in replies.iter().filter(|(reply, expected)| reply != expected) {
            faults += &format!("\n{line}\n  expected {expected}\n       got {reply}");
        }
    }
    assert!(faults.is_empty(), "{faults}");

    // The test client does not read big numbers.
    let script = r"return {big_number='12\r\n3'}";
    assert_eq!(resp2.call(&["EVAL", script, "0"]).text(), "12  3");
    resp3.send(&["EVAL", script, "0"]);
    let mut reply = [0; 8];
    resp3.stream().read_exact(&mut reply).unwrap();
    assert_eq!(&reply, b"(12  3\r\n");
}

#[test]
fn thalweg_gives_the_recorded_replies() {
    let daemon = Daemon::start(&["--appendfsync", "no"]);
    check(|| daemon.client());
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn redis_gives_the_recorded_replies() {
    let redis = Redis::start(&[]);
    check(|| redis.client());
}
