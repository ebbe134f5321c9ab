//! Connections to both servers, used in step.

use std::io::ErrorKind;
use std::net::TcpStream;

use thalweg_tests::{Client, Value, wait_for, wait_until};

use super::arguments::ASIDE;
use super::compare::difference;
use crate::script;

/// One client, as each server sees it.
struct Twin {
    ours: Client,
    theirs: Client,
    our_id: i64,
    their_id: i64,
    /// The command that it is blocked in.
    blocked_in: Option<Vec<String>>,
    /// The commands of its open transaction.
    queued: Vec<Vec<String>>,
}

/// Everything that happened in an episode, saved if the episode fails.
pub struct Transcript {
    seed: u64,
    lines: Vec<String>,
    pub compared: usize,
}

impl Transcript {
    pub fn new(seed: u64) -> Self {
        Self { seed, lines: Vec::new(), compared: 0 }
    }

    pub fn note(&mut self, line: String) {
        self.lines.push(line);
    }
}

impl Drop for Transcript {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let path = format!("{}/differential-{}.txt", env!("CARGO_TARGET_TMPDIR"), self.seed);
            let _ = std::fs::write(&path, self.lines.join("\n"));
            let recent = self.lines[self.lines.len().saturating_sub(6)..].join("\n");
            eprintln!("seed {} failed after:\n{recent}\nThe whole episode is in {path}", self.seed);
        }
    }
}

/// Numbered clients of both servers: even ones speak RESP2 and odd ones RESP3.
pub struct Servers {
    twins: Vec<Twin>,
    control: Twin,
    subscriber: Twin,
    with_misses: bool,
}

impl Servers {
    pub fn connect(our_port: u16, their_port: u16, clients: usize, settings: &str) -> Self {
        let twin = |number: usize| {
            let [mut ours, mut theirs] = [our_port, their_port].map(|port| match number % 2 {
                0 => Client::connect(port),
                _ => Client::connect(port).resp3(),
            });
            let [our_id, their_id] =
                [&mut ours, &mut theirs].map(|client| client.ok("CLIENT ID").integer());
            Twin { ours, theirs, our_id, their_id, blocked_in: None, queued: Vec::new() }
        };
        let (mut control, mut subscriber) = (twin(0), twin(0));
        for client in [&mut control.ours, &mut control.theirs] {
            client.ok(&format!("CONFIG SET notify-keyspace-events EAnom {settings}"));
        }
        for client in [&mut subscriber.ours, &mut subscriber.theirs] {
            client.ok("PSUBSCRIBE __keyevent@*");
        }
        Self { twins: (0..clients).map(twin).collect(), control, subscriber, with_misses: true }
    }

    pub fn is_blocked(&self, client: usize) -> bool {
        self.twins[client].blocked_in.is_some()
    }

    /// Runs a command on both servers, and collects the replies of the readers that it wakes.
    pub fn run(&mut self, log: &mut Transcript, client: usize, command: Vec<String>) {
        self.send(log, client, &command);
        self.compare_reply(log, client, command);
        for client in 0..self.twins.len() {
            if self.is_blocked(client) && !self.redis_blocks(client) {
                self.finish_blocked(log, client);
            }
        }
        self.choose_events();
    }

    /// Starts a command that may block. If it blocks in Redis, it must in Thalweg.
    pub fn start_blocking(&mut self, log: &mut Transcript, client: usize, command: Vec<String>) {
        self.send(log, client, &command);
        let blocks = wait_for("Redis to answer or block", || {
            let answered = has_input(self.twins[client].theirs.stream());
            (answered || self.redis_blocks(client)).then_some(!answered)
        });
        if !blocks {
            return self.compare_reply(log, client, command);
        }
        self.twins[client].blocked_in = Some(command);
        let twin = &mut self.twins[client];
        wait_until("Thalweg to block", || {
            assert!(
                !has_input(twin.ours.stream()),
                "Redis blocks, but Thalweg said {}",
                twin.ours.read()
            );
            blocks_client(&mut self.control.ours, twin.our_id)
        });
        self.choose_events();
    }

    /// Ends a blocked read, which Thalweg must not have served.
    pub fn unblock(&mut self, log: &mut Transcript, client: usize, reason: &str) {
        log.note(format!("!unblock {client} {reason}"));
        let twin = &self.twins[client];
        self.control.ours.ok(&format!("CLIENT UNBLOCK {} {reason}", twin.our_id));
        self.control.theirs.ok(&format!("CLIENT UNBLOCK {} {reason}", twin.their_id));
        self.finish_blocked(log, client);
        self.choose_events();
    }

    /// Leaves `keymiss` out while an XREAD is blocked on several keys: Redis repeats its misses
    /// whenever one of the others changes, which is a documented difference.
    fn choose_events(&mut self) {
        let awaits_several_keys = |command: &Vec<String>| {
            command[0] == "XREAD" && command[command.len() - 3] != "STREAMS"
        };
        let mut blocked = self.twins.iter().filter_map(|twin| twin.blocked_in.as_ref());
        let with_misses = !blocked.any(awaits_several_keys);
        if std::mem::replace(&mut self.with_misses, with_misses) != with_misses {
            let flags = if with_misses { "EAnom" } else { "EAno" };
            for client in [&mut self.control.ours, &mut self.control.theirs] {
                client.ok(&format!("CONFIG SET notify-keyspace-events {flags}"));
            }
        }
    }

    /// Compares the keyspace events since the last call. A surplus one shows in the next call.
    pub fn compare_events(&mut self) {
        const MARK: &str = "__keyevent@mark";
        self.control.theirs.ok(&format!("PUBLISH {MARK} end"));
        let mut is_aside = false;
        loop {
            let expected = self.subscriber.theirs.read();
            match expected[2].text() {
                MARK => return,
                ASIDE => {
                    is_aside = !is_aside;
                    continue;
                }
                channel if is_aside && channel.ends_with(":keymiss") => continue,
                _ => {}
            }
            let got = self.subscriber.ours.try_read();
            assert_eq!(got.ok(), Some(expected), "Thalweg's keyspace event is on the left");
        }
    }

    fn send(&mut self, log: &mut Transcript, client: usize, command: &[String]) {
        log.note(format!("@{client} {}", script::join(command)));
        self.twins[client].ours.send(command);
        self.twins[client].theirs.send(command);
    }

    fn finish_blocked(&mut self, log: &mut Transcript, client: usize) {
        let command = self.twins[client].blocked_in.take().expect("a blocked client");
        log.note(format!("@{client} ? {}", script::join(&command)));
        self.compare_reply(log, client, command);
    }

    fn compare_reply(&mut self, log: &mut Transcript, client: usize, command: Vec<String>) {
        let twin = &mut self.twins[client];
        let theirs = twin.theirs.read();
        log.note(format!("= {theirs}"));
        let ours = twin.ours.read();
        log.compared += 1;
        let check = |command: &[String], ours: &Value, theirs: &Value| {
            if let Some(difference) = difference(command, ours, theirs) {
                panic!(
                    "{}
{difference}",
                    script::join(command)
                );
            }
        };
        match (command[0].as_str(), &ours, &theirs) {
            ("EXEC", Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
                assert_eq!(twin.queued.len(), ours.len());
                for (queued, (ours, theirs)) in twin.queued.iter().zip(ours.iter().zip(theirs)) {
                    check(queued, ours, theirs);
                }
            }
            _ => check(&command, &ours, &theirs),
        }
        if theirs == Value::Simple("QUEUED".into()) {
            twin.queued.push(command);
        } else if matches!(command[0].as_str(), "EXEC" | "DISCARD") {
            twin.queued.clear();
        }
    }

    fn redis_blocks(&mut self, client: usize) -> bool {
        blocks_client(&mut self.control.theirs, self.twins[client].their_id)
    }
}

fn blocks_client(control: &mut Client, id: i64) -> bool {
    control.ok(&format!("CLIENT LIST ID {id}")).text().contains(" flags=b")
}

fn has_input(stream: &mut TcpStream) -> bool {
    stream.set_nonblocking(true).expect("stop blocking");
    let peeked = stream.peek(&mut [0]);
    stream.set_nonblocking(false).expect("block again");
    !peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}
