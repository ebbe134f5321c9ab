//! The command table, which dispatch, COMMAND, access control and statistics read.

use std::ops::Deref;
use std::sync::LazyLock;

use super::command::Command;
use super::{
    acl, backup, clients, config, connection, databases, expiry, info, introspection, keys, pubsub,
    server, slowlog, streams, transactions,
};
use crate::spec::Spec;
use crate::state::MAX_COMMANDS;

/// Every area's commands, under the name of their group in COMMAND DOCS.
/// Earlier ones are found sooner.
const AREAS: &[(&str, &[Command])] = &[
    ("stream", streams::COMMANDS),
    ("connection", connection::COMMANDS),
    ("transactions", transactions::COMMANDS),
    ("generic", keys::COMMANDS),
    ("generic", expiry::COMMANDS),
    ("pubsub", pubsub::COMMANDS),
    ("connection", clients::COMMANDS),
    ("server", databases::COMMANDS),
    ("server", info::COMMANDS),
    ("server", introspection::COMMANDS),
    ("server", server::COMMANDS),
    ("server", backup::COMMANDS),
    ("connection", acl::AUTH),
    ("server", acl::COMMANDS),
    ("server", config::COMMANDS),
    ("server", slowlog::COMMANDS),
];

const _: () = assert!(row_count() <= MAX_COMMANDS, "raise MAX_COMMANDS");

const fn row_count() -> usize {
    let (mut count, mut areas) = (0, AREAS);
    while let [(_, area), later_areas @ ..] = areas {
        let mut commands = *area;
        while let [command, later @ ..] = commands {
            count += 1 + command.subcommands.len();
            commands = later;
        }
        areas = later_areas;
    }
    count
}

/// A command or subcommand, with its place in the table.
pub struct Row {
    /// Its index in [`all`]. A container's subcommands follow it.
    pub id: usize,
    pub group: &'static str,
    pub command: &'static Command,
}

impl Row {
    pub fn is_subcommand(&self) -> bool {
        self.name.contains('|')
    }

    pub fn subcommand_rows(&self) -> &'static [Row] {
        &all()[self.id + 1..][..self.subcommands.len()]
    }

    pub fn find_subcommand(&self, name: &[u8]) -> Option<&'static Row> {
        let own_name = |row: &Row| &row.name.as_bytes()[self.name.len() + 1..];
        (self.subcommand_rows().iter()).find(|row| own_name(row).eq_ignore_ascii_case(name))
    }
}

impl Deref for Row {
    type Target = Command;

    #[inline]
    fn deref(&self) -> &Command {
        self.command
    }
}

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let mut rows = Vec::new();
    for &(group, commands) in AREAS {
        for parent in commands {
            for command in std::iter::once(parent).chain(parent.subcommands) {
                let id = rows.len();
                rows.push(Row { id, group, command });
            }
        }
    }
    rows
});

/// A name's length leaves a handful of candidates, which is cheaper than a hash.
static BY_NAME_LENGTH: LazyLock<Vec<Vec<&'static Row>>> = LazyLock::new(|| {
    let longest = top_level().map(|row| row.name.len()).max().unwrap_or(0);
    let of_length = |len| top_level().filter(|row| row.name.len() == len).collect();
    (0..=longest).map(of_length).collect()
});

/// Every command and subcommand.
pub fn all() -> &'static [Row] {
    &ROWS
}

/// What access control needs of every row, in the order of their IDs.
pub fn specs() -> Box<[&'static Spec]> {
    all().iter().map(|row| &row.command.spec).collect()
}

pub fn top_level() -> impl Iterator<Item = &'static Row> {
    all().iter().filter(|row| !row.is_subcommand())
}

/// The command that a request starts with.
#[inline]
pub fn find(name: &[u8]) -> Option<&'static Row> {
    let mut candidates = BY_NAME_LENGTH.get(name.len())?.iter().copied();
    candidates.find(|row| row.name.as_bytes().eq_ignore_ascii_case(name))
}

/// The row with a name such as `xadd` or `xgroup|create`.
pub fn named(name: &[u8]) -> Option<&'static Row> {
    (all().iter()).find(|row| row.name.as_bytes().eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_complete_and_found_by_its_name() {
        for row in all() {
            let name = row.name.to_uppercase();
            let found = match name.split_once('|') {
                Some((container, own)) => find(container.as_bytes())
                    .and_then(|container| container.find_subcommand(own.as_bytes())),
                None => find(name.as_bytes()),
            };
            assert_eq!(found.map(|found| found.id), Some(row.id), "{name}");
            assert_eq!(row.name, name.to_lowercase());
            assert!(!row.summary.is_empty() && !row.since.is_empty(), "{name}");
            assert!(row.handler.is_some() || row.arity == -2, "{name}");
        }
    }
}
