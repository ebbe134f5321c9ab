//! The load on a real source. Each kind runs until it meets the fence, or the source stops.

use rand::prelude::*;
use thalweg_tests::{Client, Redis};

use crate::differential::arguments::Nodes;
use crate::differential::families::FAMILIES;
use crate::differential::generator::{Generator, Place};
use crate::differential::oracle::Oracle;
use crate::script;

/// The database of the ticks. Random commands use those below it.
pub const TICKS_DATABASE: u8 = 3;

/// The differential test's commands. An older release refuses those that it lacks.
pub struct RandomCommands {
    rng: StdRng,
    generator: Generator,
    oracle: Oracle,
    client: Client,
    /// Every command and its reply, which are saved if the test fails.
    transcript: Vec<String>,
}

impl RandomCommands {
    pub fn new(redis: &Redis, seed: u64) -> Self {
        let (mut rng, mut client) = (StdRng::seed_from_u64(seed), redis.client());
        let (nodes, entries) = [(Nodes::Single, 10_000), (Nodes::Small, 5)][seed as usize % 2];
        client.ok(&format!("CONFIG SET stream-node-max-entries {entries}"));
        client.ok("CONFIG SET stream-node-max-bytes 0");
        let generator = Generator::new(StdRng::from_rng(&mut rng), &FAMILIES, nodes);
        Self { rng, generator, oracle: Oracle::new(redis.client()), client, transcript: Vec::new() }
    }

    /// Runs a command or a transaction, and says whether the source still takes writes.
    pub fn step(&mut self) -> bool {
        let (place, count) = match self.rng.random_range(0..100) {
            0 => {
                let database = self.rng.random_bool(0.25).into();
                self.oracle.select(database);
                return self.run(&["SELECT".into(), database.to_string()]);
            }
            1..8 => (Place::Nested, 4),
            _ => (Place::Alone, 1),
        };
        let mut commands = Vec::new();
        for _ in 0..count {
            commands.extend(self.generator.commands(&mut self.oracle, place));
        }
        commands.retain(|command| is_fit(command));
        // Nothing blocks inside a transaction.
        if place == Place::Nested || commands.iter().any(|it| it[0].starts_with(['B', 'b'])) {
            commands.insert(0, vec!["MULTI".into()]);
            commands.push(vec!["EXEC".into()]);
        }
        commands.iter().filter(|command| !self.run(command)).count() == 0
    }

    /// False if the command has met the fence.
    fn run(&mut self, command: &[String]) -> bool {
        let reply = self.client.call(command);
        self.transcript.push(format!("{} = {reply}", script::join(command)));
        !(reply.is_error() && reply.error().contains("NOREPLICAS"))
    }
}

impl Drop for RandomCommands {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let name = std::thread::current().name().unwrap_or_default().replace(':', "");
            let path = format!("{}/{name}.txt", env!("CARGO_TARGET_TMPDIR"));
            let _ = std::fs::write(&path, self.transcript.join("\n"));
            eprintln!("The source's commands are in {path}");
        }
    }
}

fn is_fit(command: &[String]) -> bool {
    let has = |word: &str| command.iter().any(|it| it.eq_ignore_ascii_case(word));
    // Redis 8.8 may pass this trim on as one that removes less, to its own replicas too.
    let is_passed_on_wrongly = has("MINID") && has("~") && (has("ACKED") || has("DELREF"));
    // That would take ticks with it that nobody has counted. See `flush_all`.
    !is_passed_on_wrongly && !has("FLUSHALL")
}

/// Empties the source, and gives how many ticks it had.
pub fn flush_all(mut client: Client) -> i64 {
    client.ok(&format!("SELECT {TICKS_DATABASE}"));
    let commands =
        ["MULTI", "XLEN ticks", "FLUSHALL", "XGROUP CREATE ticks workers 0 MKSTREAM", "EXEC"];
    client.pipeline(commands)[4][0].integer()
}

/// Appends numbered ticks, and gives how many the source has taken.
pub fn produce(mut client: Client) -> i64 {
    client.ok(&format!("SELECT {TICKS_DATABASE}"));
    let mut taken = 0;
    while let Ok(reply) = client.try_call(&["XADD", "ticks", "*", "n", &taken.to_string()])
        && !reply.is_error()
    {
        taken += 1;
        std::thread::sleep(std::time::Duration::from_millis(3));
    }
    taken
}

/// Reads the ticks as a worker would, and leaves some pending.
pub fn consume(mut client: Client) {
    client.ok(&format!("SELECT {TICKS_DATABASE}"));
    let read =
        Vec::from_iter("XREADGROUP GROUP workers w COUNT 9 BLOCK 20 STREAMS ticks >".split(' '));
    while let Ok(reply) = client.try_call(&read)
        && !reply.is_error()
    {
        let entries = if reply.is_nil() { &[] } else { reply[0][1].items() };
        for id in entries.iter().map(|entry| entry[0].text()).filter(|id| !id.contains("7-")) {
            // A failure here is the next read's too.
            let _ = client.try_call(&["XACK", "ticks", "workers", id]);
        }
    }
}
