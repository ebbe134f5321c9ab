//! Chooses an episode's commands, and surrounds each with those that make its reply comparable.

use rand::prelude::*;

use super::arguments::{Commands, Nodes};
use super::families::{FAMILIES, Family, GENERIC, SCRIPT, STREAM};
use super::grammar::Grammar;
use super::malformed::damage;
use super::oracle::Oracle;
use super::order::{self, Order};
use super::{random, scripts};
use crate::script;

/// Where a command runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Alone,
    /// In a transaction or a script, where what Redis said beforehand may no longer hold.
    Nested,
}

pub struct Generator {
    rng: StdRng,
    /// The families, with weights that differ between episodes so that some go deep.
    families: Vec<(u32, &'static Family)>,
    nodes: Nodes,
    destructiveness: u32,
}

impl Generator {
    pub fn new(mut rng: StdRng, families: &[&'static Family], nodes: Nodes) -> Self {
        let weigh = |family: &&'static Family| {
            let usual = match family.name {
                "stream" => 30,
                "zset" => 15,
                "sort" | "copy" => 2,
                _ => 10,
            };
            (usual * [1, 1, 2, 8][rng.random_range(0..4)], *family)
        };
        let mut families = Vec::from_iter(families.iter().map(weigh));
        let destructiveness = [1, 4, 12][rng.random_range(0..3)];
        let total: u32 = families.iter().map(|family| family.0).sum();
        families.push(((total * (3 + destructiveness)).div_ceil(100), &GENERIC));
        Self { rng, families, nodes, destructiveness }
    }

    /// A key that the episode is likely to use.
    pub fn key(&mut self) -> &'static str {
        self.family().key(&mut self.rng)
    }

    /// One random command, which may be malformed, between its companions.
    pub fn commands(&mut self, oracle: &mut Oracle, place: Place) -> Vec<Vec<String>> {
        let family = self.family();
        if family.name == SCRIPT.name && self.rng.random_bool(0.75) {
            let mut calls = Vec::new();
            for _ in 0..self.rng.random_range(1..5) {
                let family = self.family();
                calls.extend(self.commands_of(family, oracle, Place::Nested));
            }
            return vec![scripts::calling(&mut self.rng, calls)];
        }
        self.commands_of(family, oracle, place)
    }

    /// A well-formed command that may block.
    pub fn blocking(&mut self, oracle: &mut Oracle) -> Vec<String> {
        let family = self.family();
        let blocking = family
            .templates
            .iter()
            .filter(|(_, template)| template.trim_start_matches('(').starts_with('B'));
        script::split(&match blocking.choose(&mut self.rng) {
            Some((_, template)) => self.expand(family, template, oracle),
            None => Commands::new(&mut self.rng, oracle, self.nodes).blocking_read(),
        })
    }

    fn family(&mut self) -> &'static Family {
        self.families.choose_weighted(&mut self.rng, |it| it.0).expect("positive weights").1
    }

    fn commands_of(
        &mut self,
        family: &Family,
        oracle: &mut Oracle,
        place: Place,
    ) -> Vec<Vec<String>> {
        let mut commands = match family.name == STREAM.name {
            true => self.stream_commands(oracle, place),
            false => self.value_commands(family, oracle, place),
        };
        // A key that another family has taken would otherwise give nothing but WRONGTYPE.
        let is_typed = FAMILIES[..6].iter().any(|typed| typed.name == family.name);
        if let Some(key) = family.keys.choose(&mut self.rng).filter(|_| is_typed)
            && self.rng.random_bool(0.15)
            && !["none", family.name].contains(&oracle.ask(&format!("TYPE {key}")).text())
        {
            commands.push(script::split(&format!("DEL {key}")));
        }
        commands
    }

    fn stream_commands(&mut self, oracle: &mut Oracle, place: Place) -> Vec<Vec<String>> {
        // Damage, and the stale view of a nested command, could both remove a newest entry.
        let careful = self.nodes == Nodes::Small;
        let destructiveness =
            if careful && place == Place::Nested { 0 } else { self.destructiveness };
        let mut commands = Commands::new(&mut self.rng, oracle, self.nodes);
        let (future_append, line) = (commands.future_append(), commands.any(destructiveness));
        let mut command = script::split(&line);
        let appends = command[0] == "XADD";
        let before = (appends && command.iter().any(|word| word == "*")).then_some(future_append);
        if !careful && self.rng.random_bool(0.15) {
            command = damage(&mut self.rng, command);
        }
        // XADD does not say what it trimmed.
        let trims = appends && (line.contains("MAXLEN") || line.contains("MINID"));
        let after = trims.then(|| vec!["XLEN".into(), command[1].clone()]);
        before.as_deref().map(script::split).into_iter().chain([command]).chain(after).collect()
    }

    fn value_commands(
        &mut self,
        family: &Family,
        oracle: &mut Oracle,
        place: Place,
    ) -> Vec<Vec<String>> {
        loop {
            let chosen = family.templates.choose_weighted(&mut self.rng, |it| it.0);
            let line = self.expand(family, chosen.expect("positive weights").1, oracle);
            let mut command = script::split(&line);
            if self.rng.random_bool(0.15) {
                command = damage(&mut self.rng, command);
            }
            // Deleted entries leave no gap in the nodes of a stream's copy, where Redis's do.
            let moves_nodes = self.nodes == Nodes::Small && command[0].eq_ignore_ascii_case("COPY");
            if !moves_nodes && is_comparable(&command, oracle, place) {
                let before = random::population(&command).or_else(|| level_scores(&command));
                let after = expire_now(&command);
                return before.into_iter().chain([command]).chain(after).collect();
            }
        }
    }

    fn expand(&mut self, family: &Family, template: &str, oracle: &mut Oracle) -> String {
        let key = if family.keys.is_empty() { self.key() } else { family.key(&mut self.rng) };
        Grammar::new(&mut self.rng, &mut |line| oracle.ask(line), family, key).expand(template)
    }
}

/// False where the command's effect, or which elements it returns, is up to each server.
fn is_comparable(command: &[String], oracle: &mut Oracle, place: Place) -> bool {
    let has = |option: &str| command.iter().any(|word| word.eq_ignore_ascii_case(option));
    if let Some(cursor) = order::cursor_position(command).and_then(|at| command.get(at)) {
        return cursor == "0" || cursor.trim().parse::<i128>().is_err() && !cursor.is_empty();
    }
    match command[0].to_ascii_uppercase().as_str() {
        // Redis cannot be made to follow Thalweg's choice before the next command.
        "SPOP" if place == Place::Nested => {
            command.get(2).is_some_and(|count| !matches!(count.parse(), Ok(1..10_000)))
        }
        "SORT" | "SORT_RO" if has("ALPHA") && order::ties_at_a_nul(command, oracle) => false,
        "SORT" | "SORT_RO" if has("LIMIT") || has("STORE") => match place {
            Place::Alone => order::of(command, oracle) == Order::Stable,
            Place::Nested => !order::sort_is_undefined(command, || true),
        },
        // Redis sends two replies if it finds the digest malformed after it has sent the old value.
        "SET" if has("GET") => !command.windows(2).any(|pair| {
            ["IFDEQ", "IFDNE"].contains(&&*pair[0].to_ascii_uppercase()) && pair[1].len() != 16
        }),
        // Fields do not expire in Thalweg.
        "HGETEX" | "HSETEX" => !["EX", "PX", "EXAT", "PXAT"].into_iter().any(has),
        // Redis sends a raised error's line breaks as they are, which breaks the protocol.
        "EVAL" | "EVAL_RO" if command.get(1).is_some_and(|source| source.contains("error(")) => {
            !command[2..].iter().any(|word| word.contains("\r\n\0"))
        }
        // Only two databases are compared.
        "MOVE" | "SWAPDB" | "COPY" => !command.iter().any(|word| word == "2"),
        _ => true,
    }
}

/// A range of names is defined only among equal scores, so this sets all of them to zero first.
pub fn level_scores(command: &[String]) -> Option<Vec<String>> {
    let name = command[0].to_ascii_uppercase();
    let by_name = name.contains("LEX") || command.iter().any(|it| it.eq_ignore_ascii_case("BYLEX"));
    let key = command.get(if name == "ZRANGESTORE" { 2 } else { 1 })?;
    let level = ["ZUNIONSTORE", key, "1", key, "WEIGHTS", "0"];
    (name.starts_with('Z') && by_name).then(|| level.map(String::from).to_vec())
}

/// MSETEX with a time in the past leaves its keys to the next sweep, so this looks them up.
fn expire_now(command: &[String]) -> Option<Vec<String>> {
    let lookup = || [&["EXISTS".into()], &command[1..]].concat();
    command[0].eq_ignore_ascii_case("MSETEX").then(lookup)
}
