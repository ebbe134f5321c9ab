//! One seeded run from an empty store: commands, transactions, blocked readers and restarts.

use std::ops::Range;
use std::thread::sleep;
use std::time::Duration;

use rand::prelude::*;
use thalweg_tests::{Client, Daemon, Redis, TINY_STORAGE};

use super::arguments::{Commands, KEYS, Nodes};
use super::malformed::damage;
use super::servers::{Servers, Transcript};
use crate::script;

const STEPS: usize = 1500;
const WRITERS: Range<usize> = 0..2;
const READERS: Range<usize> = 2..6;

struct Episode<'a> {
    rng: StdRng,
    log: Transcript,
    servers: Servers,
    daemon: Daemon,
    redis: &'a Redis,
    oracle: Client,
    settings: String,
    nodes: Nodes,
    destructiveness: u32,
    /// The database that the writers have selected.
    database: u8,
    in_transaction: bool,
}

/// Gives the number of commands whose replies were compared.
pub fn run(seed: u64, redis: &Redis) -> usize {
    let mut rng = StdRng::seed_from_u64(seed);
    // No policy may lose anything to kill -9.
    let fsync = ["always", "everysec", "everysec", "no", "no"][rng.random_range(0..5)];
    let daemon = Daemon::start(&[TINY_STORAGE, &["--appendfsync", fsync]].concat());
    let mut oracle = redis.client();
    oracle.ok("FLUSHALL");
    let (nodes, node_entries) = match seed % 4 {
        0 => (Nodes::Small, rng.random_range(1..12)),
        _ => (Nodes::Single, 10_000),
    };
    let settings = format!("stream-node-max-entries {node_entries}");
    let mut log = Transcript::new(seed);
    log.note(format!("CONFIG SET {settings}"));
    let mut episode = Episode {
        servers: Servers::connect(daemon.port(), redis.port(), READERS.end, &settings),
        destructiveness: [1, 4, 12][rng.random_range(0..3)],
        database: 0,
        in_transaction: false,
        rng,
        log,
        daemon,
        redis,
        oracle,
        settings,
        nodes,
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
            _ => self.random_command(writer),
        }
    }

    fn run(&mut self, client: usize, line: &str) {
        self.servers.run(&mut self.log, client, script::split(line));
    }

    fn random_command(&mut self, writer: usize) {
        // Damage, and the stale view inside a transaction, could both remove a newest entry.
        let careful = self.nodes == Nodes::Small;
        let destructiveness = if careful && self.in_transaction { 0 } else { self.destructiveness };
        let mut commands = Commands::new(&mut self.rng, &mut self.oracle, self.nodes);
        let (future_append, line) = (commands.future_append(), commands.any(destructiveness));
        let mut command = script::split(&line);
        if command[0] == "XADD" && command.iter().any(|word| word == "*") {
            self.run(writer, &future_append);
        }
        if !careful && self.rng.random_bool(0.15) {
            command = damage(&mut self.rng, command);
        }
        // XADD does not say what it trimmed.
        let trims = command[0] == "XADD" && (line.contains("MAXLEN") || line.contains("MINID"));
        let length = trims.then(|| vec!["XLEN".into(), command[1].clone()]);
        for command in [command].into_iter().chain(length) {
            self.servers.run(&mut self.log, writer, command);
        }
    }

    fn transaction(&mut self, writer: usize) {
        if self.rng.random() {
            let key = KEYS[self.rng.random_range(0..2)];
            self.run(writer, &format!("WATCH {key}"));
            for _ in 0..self.rng.random_range(0..3) {
                let anyone = self.rng.random_range(WRITERS);
                self.random_command(anyone);
            }
            if self.rng.random_bool(0.1) {
                self.run(writer, "UNWATCH");
            }
        }
        self.run(writer, "MULTI");
        self.in_transaction = true;
        for _ in 0..self.rng.random_range(0..7) {
            match self.rng.random_range(0..50) {
                0 => self.run(writer, "MULTI"),
                1 => self.run(writer, "WATCH a"),
                2..5 => {
                    let line =
                        Commands::new(&mut self.rng, &mut self.oracle, self.nodes).blocking_read();
                    self.run(writer, &line);
                }
                _ => self.random_command(writer),
            }
        }
        let end = if self.rng.random_bool(0.9) { "EXEC" } else { "DISCARD" };
        self.run(writer, end);
        self.in_transaction = false;
    }

    fn block_or_unblock(&mut self) {
        let reader = self.rng.random_range(READERS);
        if self.servers.is_blocked(reader) {
            let reason = if self.rng.random() { "TIMEOUT" } else { "ERROR" };
            return self.servers.unblock(&mut self.log, reader, reason);
        }
        self.run(reader, &format!("SELECT {}", self.database));
        let line = Commands::new(&mut self.rng, &mut self.oracle, self.nodes).blocking_read();
        self.servers.start_blocking(&mut self.log, reader, script::split(&line));
    }

    fn let_a_key_expire(&mut self, writer: usize) {
        // When a reader hears of the expiry is up to each server's sweep.
        self.unblock_all();
        let key = KEYS[self.rng.random_range(0..KEYS.len())];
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
        self.oracle.ok(&format!("SELECT {database}"));
        for writer in WRITERS {
            self.run(writer, &format!("SELECT {database}"));
        }
    }

    /// Compares all the state of both servers.
    fn audit(&mut self) {
        let selected = self.database;
        for database in [1 - selected, selected] {
            self.select(database);
            self.run(0, "KEYS *");
            for key in KEYS {
                self.run(0, &format!("XINFO STREAM {key} FULL COUNT 0"));
                self.run(1, &format!("PEXPIRETIME {key}"));
            }
        }
        self.servers.compare_events();
    }

    fn restart(&mut self) {
        self.unblock_all();
        self.servers.compare_events();
        if self.rng.random_bool(0.3) {
            self.log.note("!restart after SIGTERM".into());
            assert!(self.daemon.terminate().success());
        } else {
            self.log.note("!restart".into());
        }
        self.daemon.restart();
        self.servers =
            Servers::connect(self.daemon.port(), self.redis.port(), READERS.end, &self.settings);
        self.audit();
    }
}
