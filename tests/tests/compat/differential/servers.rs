//! Connections to both servers, used in step.

use std::io::ErrorKind;
use std::net::TcpStream;

use thalweg_tests::{Client, Value, wait_for, wait_until};

use super::compare::{Context, difference, difference_in_sequence};
use super::oracle::ASIDE;
use super::order::{self, Order};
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
    /// Redis's latest reply.
    previous: Value,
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
            let recent = self.lines[self.lines.len().saturating_sub(6)..].iter();
            let recent = Vec::from_iter(recent.map(|line| format!("{line:.300}"))).join("\n");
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
    /// Whether a command since the last comparison of events misses or expires keys in any order.
    lookups_may_differ: bool,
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
            Twin {
                ours,
                theirs,
                our_id,
                their_id,
                blocked_in: None,
                queued: Vec::new(),
                previous: Value::Nil,
            }
        };
        let (mut control, mut subscriber) = (twin(0), twin(0));
        // On a follower, this makes the settings below the leader's.
        control.ours.ok("DBSIZE");
        for client in [&mut control.ours, &mut control.theirs] {
            client.ok(&format!("CONFIG SET notify-keyspace-events EAnocm {settings}"));
        }
        for client in [&mut subscriber.ours, &mut subscriber.theirs] {
            client.ok("PSUBSCRIBE __keyevent@*");
        }
        let twins = (0..clients).map(twin).collect();
        Self { twins, control, subscriber, with_misses: true, lookups_may_differ: false }
    }

    pub fn is_blocked(&self, client: usize) -> bool {
        self.twins[client].blocked_in.is_some()
    }

    pub fn waits_to_pop(&self, client: usize, key: &String) -> bool {
        let command = self.twins[client].blocked_in.as_ref();
        command.is_some_and(|it| it[0].starts_with(['B', 'b']) && it.contains(key))
    }

    /// Runs a command on both servers, and collects the replies of the readers that it wakes.
    /// Gives Thalweg's reply and Redis's.
    pub fn run(
        &mut self,
        log: &mut Transcript,
        client: usize,
        command: Vec<String>,
        order: Order,
    ) -> [Value; 2] {
        self.send(log, client, &command);
        let replies = self.compare_reply(log, client, command, order);
        self.collect_woken(log);
        replies
    }

    fn collect_woken(&mut self, log: &mut Transcript) {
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
            self.compare_reply(log, client, command, Order::Stable);
            return self.collect_woken(log);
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
        // The reader has no reply to show that its events are out. That of any later read does.
        self.control.ours.ok("DBSIZE");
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
            let flags = if with_misses { "EAnocm" } else { "EAnoc" };
            for client in [&mut self.control.ours, &mut self.control.theirs] {
                client.ok(&format!("CONFIG SET notify-keyspace-events {flags}"));
            }
        }
    }

    /// Compares the keyspace events since the last call.
    pub fn compare_events(&mut self) {
        let mut theirs = take_events(&mut self.control.theirs, &mut self.subscriber.theirs);
        let mut ours = take_events(&mut self.control.ours, &mut self.subscriber.ours);
        if std::mem::take(&mut self.lookups_may_differ) {
            for events in [&mut ours, &mut theirs] {
                let is_lookup = |it: &str| it.contains(":keymiss ") || it.contains(":expired ");
                events.split_mut(|event| !is_lookup(event)).for_each(<[_]>::sort);
            }
        }
        assert_eq!(ours, theirs, "Thalweg's keyspace events are on the left");
    }

    fn send(&mut self, log: &mut Transcript, client: usize, command: &[String]) {
        log.note(format!("@{client} {}", script::join(command)));
        self.lookups_may_differ |= order::scrambles_lookups(command);
        self.twins[client].ours.send(command);
        self.twins[client].theirs.send(command);
    }

    fn finish_blocked(&mut self, log: &mut Transcript, client: usize) {
        let command = self.twins[client].blocked_in.take().expect("a blocked client");
        log.note(format!("@{client} ? {}", script::join(&command)));
        self.compare_reply(log, client, command, Order::Stable);
    }

    fn compare_reply(
        &mut self,
        log: &mut Transcript,
        client: usize,
        command: Vec<String>,
        order: Order,
    ) -> [Value; 2] {
        let twin = &mut self.twins[client];
        let theirs = finish_scan(&mut twin.theirs, &command);
        log.note(format!("= {theirs}"));
        let ours = finish_scan(&mut twin.ours, &command);
        log.compared += 1;
        let difference = match command[0].as_str() {
            "EXEC" => difference_in_sequence(&twin.queued, &ours, &theirs),
            _ => difference(&command, &ours, &theirs, Context { order, previous: &twin.previous }),
        };
        if let Some(difference) = difference {
            panic!("{}\n{difference}", script::abridge(&command));
        }
        if theirs == Value::Simple("QUEUED".into()) {
            twin.queued.push(command);
        } else if matches!(command[0].as_str(), "EXEC" | "DISCARD") {
            twin.queued.clear();
        }
        twin.previous = theirs.clone();
        [ours, theirs]
    }

    fn redis_blocks(&mut self, client: usize) -> bool {
        blocks_client(&mut self.control.theirs, self.twins[client].their_id)
    }
}

/// The events so far, without those that the oracle's own commands raised.
fn take_events(control: &mut Client, subscriber: &mut Client) -> Vec<String> {
    const MARK: &str = "__keyevent@mark";
    control.ok(&format!("PUBLISH {MARK} end"));
    let (mut events, mut is_aside) = (Vec::new(), false);
    loop {
        let message = subscriber.read();
        match message[2].text() {
            MARK => return events,
            ASIDE => is_aside = !is_aside,
            channel if is_aside && !channel.ends_with(":expired") => {}
            channel => events.push(format!("{channel} {}", message[3].bytes().escape_ascii())),
        }
    }
}

/// Reads a reply. Cursors are each server's own, so a scan is followed to its end, and given as
/// if it had been one page.
fn finish_scan(client: &mut Client, command: &[String]) -> Value {
    let mut page = client.read();
    let (Some(cursor), Value::Array(_)) = (order::cursor_position(command), &page) else {
        return page;
    };
    let (mut command, mut found) = (command.to_vec(), page[1].items().to_vec());
    while page[0].text() != "0" {
        command[cursor] = page[0].text().into();
        page = client.call(&command);
        found.extend_from_slice(page[1].items());
    }
    Value::Array(vec![page[0].clone(), Value::Array(found)])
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
