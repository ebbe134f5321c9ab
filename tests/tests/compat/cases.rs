//! Replays the scripts in `tests/cases`, whose README gives the format.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use thalweg_tests::{Client, Daemon, Redis, TINY_STORAGE, Value};

use crate::masks::{Varying, varying_integers};
use crate::script;

#[test]
fn thalweg_gives_the_recorded_replies() {
    check_all(&mut Server::Thalweg(Daemon::start(&[])));
}

#[test]
fn thalweg_gives_the_recorded_replies_with_tiny_files() {
    check_all(&mut Server::Thalweg(Daemon::start(TINY_STORAGE)));
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn the_recorded_replies_are_those_of_redis() {
    let mut redis = Server::Redis(Redis::start(&["--stream-node-max-bytes", "0"]));
    if std::env::var_os("RECORD_CASES").is_some() {
        for path in case_files() {
            fs::write(&path, transcribe(&mut redis, &read(&path))).unwrap();
        }
    }
    check_all(&mut redis);
}

enum Server {
    Thalweg(Daemon),
    Redis(Redis),
}

impl Server {
    fn connect(&self, resp3: bool) -> Client {
        let client = match self {
            Self::Thalweg(daemon) => daemon.client(),
            Self::Redis(redis) => redis.client(),
        };
        if resp3 { client.resp3() } else { client }
    }

    /// A restarted Thalweg must answer as a Redis that never stopped.
    fn restart(&mut self) {
        if let Self::Thalweg(daemon) = self {
            daemon.restart();
        }
    }

    fn render(&self, command: &[String], mut reply: Value) -> String {
        for (kind, value) in varying_integers(command, &mut reply) {
            let negative = value.integer() < 0;
            match kind {
                Varying::Lag if negative && matches!(self, Self::Redis(_)) => {
                    *value = Value::Integer(0)
                }
                Varying::Milliseconds | Varying::Seconds if !negative => {
                    *value = Value::Simple("clock".into())
                }
                Varying::Layout => *value = Value::Simple("any".into()),
                _ => {}
            }
        }
        reply.to_string()
    }
}

fn case_files() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("cases");
    let files = fs::read_dir(folder).expect("list the cases").flatten().map(|file| file.path());
    let mut paths: Vec<_> = files.filter(|path| path.extension() == Some("txt".as_ref())).collect();
    assert!(!paths.is_empty(), "no cases found");
    paths.sort();
    paths
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).expect("read a case")
}

fn check_all(server: &mut Server) {
    let mut failures = Vec::new();
    for path in case_files() {
        let (recorded, mut command) = (read(&path), "");
        let actual = transcribe(server, &recorded);
        let mut actual_lines = actual.lines();
        for (number, expected) in (1..).zip(recorded.lines().chain([""])) {
            let got = actual_lines.next().unwrap_or_default();
            if got != expected {
                let path = path.display();
                failures.push(format!(
                    "{path}:{number}: {command}\nexpected {expected}\n     got {got}"
                ));
                break;
            }
            if !expected.starts_with('=') {
                command = expected;
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

/// The case as it would be written with this server's replies, on both protocols.
fn transcribe(server: &mut Server, case: &str) -> String {
    let lines: Vec<&str> = case.lines().filter(|line| !line.starts_with('=')).collect();
    let (resp2, resp3) = (play(server, &lines, false), play(server, &lines, true));
    let mut transcript = String::new();
    for (line, replies) in lines.iter().zip(resp2.into_iter().zip(resp3)) {
        transcript += &format!("{line}\n");
        if let (Some(resp2), Some(resp3)) = replies {
            transcript += &format!("= {resp2}\n");
            if resp3 != resp2 {
                transcript += &format!("=3 {resp3}\n");
            }
        }
    }
    transcript
}

/// Each line's reply, if it has one.
fn play(server: &mut Server, lines: &[&str], resp3: bool) -> Vec<Option<String>> {
    let (mut first, mut second) = (server.connect(resp3), server.connect(resp3));
    first.ok("FLUSHALL");
    let mut unanswered = Vec::new();
    let mut replies = Vec::new();
    for line in lines {
        let words = script::split(line);
        let mut reply = None;
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [] | ["#", ..] => {}
            ["!blocked"] => first.wait_for_blocked(1),
            ["!sleep", ms] => sleep(Duration::from_millis(ms.parse().expect("milliseconds"))),
            ["!restart"] => {
                server.restart();
                (first, second) = (server.connect(resp3), server.connect(resp3));
            }
            ["@2", "?"] => reply = Some(server.render(&unanswered, second.read())),
            ["@2", ..] => {
                unanswered = words[1..].to_vec();
                second.send(&unanswered);
            }
            _ => reply = Some(server.render(&words, first.call(&words))),
        }
        replies.push(reply);
    }
    replies
}
