//! One seeded run from an empty store: commands, transactions, blocked readers and restarts.

use std::ops::Range;
use std::thread::sleep;
use std::time::Duration;

use rand::prelude::*;
use thalweg_tests::{Redis, Value};

use super::arguments::Nodes;
use super::families::Family;
use super::generator::{Generator, Place};
use super::oracle::Oracle;
use super::order::{self, Order};
use super::servers::{Servers, Transcript};
use super::subject::{Shape, Subject};
use crate::script;

const STEPS: usize = 1500;
const WRITERS: Range<usize> = 0..2;
const READERS: Range<usize> = 2..6;

struct Episode<'a> {
    rng: StdRng,
    generator: Generator,
    log: Transcript,
    servers: Servers,
    subject: Subject,
    redis: &'a Redis,
    oracle: Oracle,
    settings: String,
    /// The database that the writers have selected.
    database: u8,
    /// Whether a command of this step may have left a set's members in an undefined order.
    sets_may_differ: bool,
}

/// Gives the number of commands whose replies were compared.
pub fn run(seed: u64, shape: Shape, redis: &Redis, families: &[&'static Family]) -> usize {
    let mut rng = StdRng::seed_from_u64(seed);
    // No policy may lose anything to kill -9.
    let fsync = ["always", "everysec", "everysec", "no", "no"][rng.random_range(0..5)];
    let subject = Subject::start(shape, fsync);
    let mut oracle = Oracle::new(redis.client());
    oracle.ask("FLUSHALL");
    oracle.ask("SCRIPT FLUSH");
    let (nodes, node_entries) = match seed % 4 {
        0 => (Nodes::Small, rng.random_range(1..12)),
        _ => (Nodes::Single, 10_000),
    };
    let settings = format!("stream-node-max-entries {node_entries}");
    let mut log = Transcript::new(seed);
    log.note(format!("CONFIG SET {settings}"));
    let mut episode = Episode {
        servers: Servers::connect(subject.port(), redis.port(), READERS.end, &settings),
        generator: Generator::new(StdRng::from_rng(&mut rng), families, nodes),
        database: 0,
        sets_may_differ: false,
        rng,
        log,
        subject,
        redis,
        oracle,
        settings,
    };
    for _ in 0..STEPS {
        episode.step();
    }
    episode.restart();
    episode.log.compared
}

impl Episode<'_> {
    fn step(&mut self) {
        let writer = self.rng.random_range(WRITERS);
        match self.rng.random_range(0..1000) {
            0..2 => self.restart(),
            2..4 => self.let_a_key_expire(writer),
            4..8 => self.audit(),
            8..12 => {
                let database = self.rng.random_bool(0.25).into();
                self.select(database);
            }
            12..50 => self.transaction(writer),
            50..90 => self.block_or_unblock(),
            _ => self.random_command(writer, Place::Alone),
        }
        if std::mem::take(&mut self.sets_may_differ) {
            self.align_sets();
        }
        self.servers.compare_events();
    }

    fn run(&mut self, client: usize, line: &str) -> [Value; 2] {
        self.call(client, script::split(line))
    }

    fn call(&mut self, client: usize, command: Vec<String>) -> [Value; 2] {
        let order = order::of(&command, &mut self.oracle);
        self.servers.run(&mut self.log, client, command, order)
    }

    fn random_command(&mut self, writer: usize, place: Place) {
        for command in self.generator.commands(&mut self.oracle, place) {
            self.sets_may_differ |= order::scrambles_a_set(&command);
            if order::wakes_readers_in_any_order(&command) {
                let blocked = READERS.filter(|&reader| self.servers.is_blocked(reader));
                for reader in Vec::from_iter(blocked.skip(1)) {
                    self.servers.unblock(&mut self.log, reader, "TIMEOUT");
                }
            }
            for key in order::destinations(&command) {
                let is_alone = place == Place::Alone && !command[0].starts_with("EVAL");
                if is_alone && self.oracle.call(&["EXISTS", key]) == Value::Integer(0) {
                    continue;
                }
                for reader in READERS {
                    if self.servers.waits_to_pop(reader, key) {
                        self.servers.unblock(&mut self.log, reader, "TIMEOUT");
                    }
                }
            }
            match command[0].to_ascii_uppercase().as_str() {
                _ if place == Place::Nested => drop(self.call(writer, command)),
                "SPOP" => self.pop_at_random(writer, command),
                name if name.starts_with('B') => self.block(command),
                _ => drop(self.call(writer, command)),
            }
        }
    }

    /// Each server pops members of its own choice. Redis is then made to follow Thalweg's.
    fn pop_at_random(&mut self, writer: usize, command: Vec<String>) {
        let key = command.get(1).cloned().unwrap_or_default();
        let [ours, theirs] = self.call(writer, command).map(|reply| match reply {
            Value::Array(members) | Value::Set(members) => members,
            Value::Bulk(_) => vec![reply],
            _ => Vec::new(),
        });
        for (verb, members, others) in [("SADD", &theirs, &ours), ("SREM", &ours, &theirs)] {
            let only_here = members.iter().filter(|member| !others.contains(member));
            let mut command = vec![verb, &key];
            command.extend(only_here.map(Value::text));
            if command.len() > 2 {
                self.oracle.call(&command);
            }
        }
    }

    /// Writes anew each small set whose members are in another order than in Redis, so that the
    /// order can be compared from here on.
    fn align_sets(&mut self) {
        let selected = self.database;
        for database in [1 - selected, selected] {
            let found = self.oracle.in_database(database, "SCAN 0 COUNT 10000 TYPE set");
            for key in sorted_names(&found[1]) {
                if self.database != database {
                    self.select(database);
                }
                let members = script::split(&format!("SMEMBERS {key}"));
                if order::of(&members, &mut self.oracle) == Order::Undefined {
                    continue;
                }
                let [ours, theirs] = self.servers.run(&mut self.log, 0, members, Order::Undefined);
                if ours != theirs {
                    self.run(0, &format!("DEL {key}"));
                    self.run(0, &format!("SADD {key} {}", sorted_names(&theirs).join(" ")));
                }
            }
        }
        if self.database != selected {
            self.select(selected);
        }
    }

    fn transaction(&mut self, writer: usize) {
        if self.rng.random() {
            let keys = [(); 2].map(|()| self.generator.key());
            self.run(writer, &format!("WATCH {}", keys.join(" ")));
            for _ in 0..self.rng.random_range(0..3) {
                let anyone = self.rng.random_range(WRITERS);
                self.random_command(anyone, Place::Alone);
                if std::mem::take(&mut self.sets_may_differ) {
                    self.align_sets();
                }
            }
            if self.rng.random_bool(0.1) {
                self.run(writer, "UNWATCH");
            }
        }
        self.run(writer, "MULTI");
        for _ in 0..self.rng.random_range(0..7) {
            match self.rng.random_range(0..50) {
                0 => drop(self.run(writer, "MULTI")),
                1 => drop(self.run(writer, "WATCH a")),
                2..5 => {
                    let command = self.generator.blocking(&mut self.oracle);
                    self.call(writer, command);
                }
                _ => self.random_command(writer, Place::Nested),
            }
        }
        let end = if self.rng.random_bool(0.9) { "EXEC" } else { "DISCARD" };
        self.run(writer, end);
    }

    fn block_or_unblock(&mut self) {
        let reader = self.rng.random_range(READERS);
        if self.servers.is_blocked(reader) {
            let reason = if self.rng.random() { "TIMEOUT" } else { "ERROR" };
            return self.servers.unblock(&mut self.log, reader, reason);
        }
        let command = self.generator.blocking(&mut self.oracle);
        self.block(command);
    }

    /// Has one of the readers send a command that may block.
    fn block(&mut self, command: Vec<String>) {
        let reader = self.rng.random_range(READERS);
        if self.servers.is_blocked(reader) {
            self.servers.unblock(&mut self.log, reader, "TIMEOUT");
        }
        self.run(reader, &format!("SELECT {}", self.database));
        self.servers.start_blocking(&mut self.log, reader, command);
    }

    fn let_a_key_expire(&mut self, writer: usize) {
        // When a reader hears of the expiry is up to each server's sweep.
        self.unblock_all();
        let key = self.generator.key();
        self.run(writer, &format!("PEXPIRE {key} 20"));
        sleep(Duration::from_millis(25));
        self.run(writer, &format!("EXISTS {key}"));
    }

    fn unblock_all(&mut self) {
        for reader in READERS {
            if self.servers.is_blocked(reader) {
                self.servers.unblock(&mut self.log, reader, "TIMEOUT");
            }
        }
    }

    fn select(&mut self, database: u8) {
        self.database = database;
        self.oracle.select(database);
        for writer in WRITERS {
            self.run(writer, &format!("SELECT {database}"));
        }
    }

    /// Compares all the state of both servers.
    fn audit(&mut self) {
        let selected = self.database;
        for database in [1 - selected, selected] {
            self.select(database);
            let [_, keys] = self.run(0, "KEYS *");
            for key in sorted_names(&keys) {
                let [_, kind] = self.run(1, &format!("TYPE {key}"));
                let read = match kind.text() {
                    "string" => format!("GET {key}"),
                    "hash" => format!("HGETALL {key}"),
                    "list" => format!("LRANGE {key} 0 -1"),
                    "set" => format!("SMEMBERS {key}"),
                    "zset" => format!("ZRANGE {key} 0 -1 WITHSCORES"),
                    _ => format!("XINFO STREAM {key} FULL COUNT 0"),
                };
                self.run(0, &read);
                self.run(1, &format!("PEXPIRETIME {key}"));
            }
        }
        self.servers.compare_events();
    }

    fn restart(&mut self) {
        self.unblock_all();
        self.servers.compare_events();
        let is_gentle = self.rng.random_bool(0.3);
        self.log.note(if is_gentle { "!restart after SIGTERM" } else { "!restart" }.into());
        self.subject.restart(is_gentle);
        // Neither server keeps scripts across a restart.
        self.oracle.ask("SCRIPT FLUSH");
        self.servers =
            Servers::connect(self.subject.port(), self.redis.port(), READERS.end, &self.settings);
        self.audit();
    }
}

/// The strings of a reply, as words for [`script::split`].
fn sorted_names(reply: &Value) -> Vec<String> {
    let mut names =
        Vec::from_iter(reply.items().iter().map(|it| script::join(&[it.text().into()])));
    names.sort();
    names
}
