//! The command table, which dispatch, COMMAND, access control and statistics read.
//!
//! It describes commands and holds no handlers, so that handlers can read it.

use std::ops::Deref;

use crate::protocol::spec::Spec;

/// A command or subcommand, with its place in the table.
pub struct CommandRow {
    /// Its index in [`Table::all`]. A container's subcommands follow it.
    pub id: usize,
    pub group: &'static str,
    pub spec: &'static Spec,
    pub subcommands: usize,
}

impl CommandRow {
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
    /// Command IDs by the length of the name. Comparing the few names of one length is cheaper than
    /// hashing.
    by_name_length: Vec<Vec<&'static CommandRow>>,
}

impl Table {
    pub fn new(rows: &'static [CommandRow]) -> Self {
        let mut table = Self { rows, by_name_length: Vec::new() };
        let longest = table.top_level().map(|row| row.name.len()).max().unwrap_or(0);
        let of_length = |len| table.top_level().filter(|row| row.name.len() == len).collect();
        table.by_name_length = (0..=longest).map(of_length).collect();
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

    pub fn top_level(&self) -> impl Iterator<Item = &'static CommandRow> {
        self.rows.iter().filter(|row| !row.is_subcommand())
    }

    pub fn subcommands(&self, container: &CommandRow) -> &'static [CommandRow] {
        &self.rows[container.id + 1..][..container.subcommands]
    }

    /// The command that a request starts with.
    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<&'static CommandRow> {
        let mut candidates = self.by_name_length.get(name.len())?.iter().copied();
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
