//! The command table, which dispatch, COMMAND, access control and statistics read.
//!
//! It describes commands and holds no handlers, so that handlers can read it.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::protocol::spec::Spec;

/// A command or subcommand, with its place in the table.
pub struct CommandRow {
    /// Its index in [`Table::all`]. A container's subcommands follow it.
    pub id: usize,
    pub group: &'static str,
    pub spec: &'static Spec,
    pub subcommands: usize,
    /// Set by `rename-command`.
    pub is_disabled: AtomicBool,
}

impl CommandRow {
    #[inline]
    pub fn is_enabled(&self) -> bool {
        !self.is_disabled.load(Ordering::Relaxed)
    }

    pub fn is_subcommand(&self) -> bool {
        self.name.contains('|')
    }
}

impl Deref for CommandRow {
    type Target = Spec;

    #[inline]
    fn deref(&self) -> &Spec {
        self.spec
    }
}

pub struct Table {
    rows: &'static [CommandRow],
    /// The commands in each [`bucket`].
    buckets: Vec<Vec<&'static CommandRow>>,
}

impl Table {
    pub fn new(rows: &'static [CommandRow]) -> Self {
        let mut table = Self { rows, buckets: vec![Vec::new(); BUCKETS] };
        for row in table.top_level() {
            table.buckets[bucket(row.name.as_bytes())].push(row);
        }
        table
    }

    /// Every command and subcommand.
    pub fn all(&self) -> &'static [CommandRow] {
        self.rows
    }

    /// What access control needs of every row, in the order of their IDs.
    pub fn specs(&self) -> Box<[&'static Spec]> {
        self.rows.iter().map(|row| row.spec).collect()
    }

    pub fn top_level(&self) -> impl Iterator<Item = &'static CommandRow> + use<> {
        self.rows.iter().filter(|row| !row.is_subcommand())
    }

    pub fn subcommands(&self, container: &CommandRow) -> &'static [CommandRow] {
        &self.rows[container.id + 1..][..container.subcommands]
    }

    /// The command that a request starts with.
    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<&'static CommandRow> {
        let mut candidates = self.buckets[bucket(name)].iter().copied();
        candidates.find(|row| row.name.as_bytes().eq_ignore_ascii_case(name))
    }

    pub fn find_subcommand(
        &self,
        container: &CommandRow,
        name: &[u8],
    ) -> Option<&'static CommandRow> {
        let own_name = |row: &CommandRow| &row.name.as_bytes()[container.name.len() + 1..];
        self.subcommands(container).iter().find(|row| own_name(row).eq_ignore_ascii_case(name))
    }

    /// The row with a name such as `xadd` or `xgroup|create`.
    pub fn named(&self, name: &[u8]) -> Option<&'static CommandRow> {
        self.rows.iter().find(|row| row.name.as_bytes().eq_ignore_ascii_case(name))
    }
}

const BUCKETS: usize = 32 * 32;

/// Tells names apart by their length and their first letter, in either case. Comparing the few
/// that share both is cheaper than hashing.
#[inline]
fn bucket(name: &[u8]) -> usize {
    name.len() % 32 * 32 + usize::from(name.first().map_or(0, |letter| letter % 32))
}
