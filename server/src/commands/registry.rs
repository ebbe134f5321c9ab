//! Gathers every area's commands into the table, and keeps their handlers.

use std::sync::LazyLock;

use super::command::{Command, Handler, Preparer};
use super::table::{CommandRow, Table};
use super::{
    acl, auth, backup, clients, config, connection, copy, databases, dump, expiry, info,
    introspection, keys, object, pubsub, purge, replica_set, replicaof, roles, saves, scripting,
    server, slowlog, streams, transactions, values, waits,
};
use crate::protocol::error::CommandError;
use crate::state::MAX_COMMANDS;

/// Every area's commands, under the name of their group in COMMAND DOCS. Lookups try them in this
/// order, so the most used come first.
const AREAS: &[(&str, &[Command])] = &[
    ("stream", streams::COMMANDS),
    ("string", values::strings::COMMANDS),
    ("hash", values::hashes::COMMANDS),
    ("sorted-set", values::sorted_sets::COMMANDS),
    ("sorted-set", values::pops::SORTED_SET_COMMANDS),
    ("list", values::lists::COMMANDS),
    ("list", values::pops::LIST_COMMANDS),
    ("set", values::sets::COMMANDS),
    ("connection", connection::COMMANDS),
    ("transactions", transactions::COMMANDS),
    ("scripting", scripting::COMMANDS),
    ("generic", keys::COMMANDS),
    ("generic", expiry::COMMANDS),
    ("generic", copy::COMMANDS),
    ("generic", dump::COMMANDS),
    ("generic", values::sort::COMMANDS),
    ("generic", object::COMMANDS),
    ("pubsub", pubsub::COMMANDS),
    ("connection", clients::COMMANDS),
    ("server", databases::COMMANDS),
    ("server", info::COMMANDS),
    ("server", introspection::COMMANDS),
    ("server", server::COMMANDS),
    ("server", saves::COMMANDS),
    ("server", backup::COMMANDS),
    ("server", purge::COMMANDS),
    ("server", roles::COMMANDS),
    ("server", replicaof::COMMANDS),
    ("generic", waits::COMMANDS),
    ("server", replica_set::COMMANDS),
    ("connection", auth::COMMANDS),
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

pub struct Registry {
    pub table: Table,
    /// The handlers, by command ID.
    handlers: Box<[Handler]>,
    preparers: Box<[Option<Preparer>]>,
}

impl Registry {
    pub fn get() -> &'static Self {
        static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::new);
        &REGISTRY
    }

    fn new() -> Self {
        let (mut rows, mut handlers) = (Vec::new(), Vec::new());
        for (group, command) in commands() {
            let (spec, subcommands) = (&command.spec, command.subcommands.len());
            rows.push(CommandRow {
                id: rows.len(),
                group,
                spec,
                subcommands,
                is_disabled: false.into(),
            });
            handlers.push(command.handler.unwrap_or(|_, _| Err(CommandError::WrongArity)));
        }
        let preparers = commands().map(|(_, command)| command.preparer).collect();
        Self { table: Table::new(rows.leak()), handlers: handlers.into(), preparers }
    }

    #[inline]
    pub(super) fn handler(&self, row: &CommandRow) -> Handler {
        self.handlers[row.id]
    }

    #[inline]
    pub(super) fn preparer(&self, row: &CommandRow) -> Option<Preparer> {
        self.preparers[row.id]
    }
}

/// Each with its group, and followed by its subcommands.
fn commands() -> impl Iterator<Item = (&'static str, &'static Command)> {
    AREAS.iter().flat_map(|&(group, area)| {
        let families = area.iter().flat_map(|it| std::iter::once(it).chain(it.subcommands));
        families.map(move |command| (group, command))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_complete_and_found_by_its_name() {
        let table = &Registry::get().table;
        for (row, (_, command)) in table.all().iter().zip(commands()) {
            let name = row.name.to_uppercase();
            let found = match name.split_once('|') {
                Some((container, own)) => table
                    .find(container.as_bytes())
                    .and_then(|container| table.find_subcommand(container, own.as_bytes())),
                None => table.find(name.as_bytes()),
            };
            assert_eq!(found.map(|found| found.id), Some(row.id), "{name}");
            assert_eq!(row.name, name.to_lowercase());
            assert!(!row.summary.is_empty() && !row.since.is_empty(), "{name}");
            assert!(command.handler.is_some() || row.arity == -2, "{name}");
        }
    }
}
