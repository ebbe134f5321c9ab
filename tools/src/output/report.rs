//! A command describes its result once; it comes out as tables or as one JSON object.

use std::io::{self, BufWriter, ErrorKind, StdoutLock, Write};

use serde::{Serialize, Serializer};

use super::table::Table;
use super::{Cell, json, text};

/// Standard output, written as it is produced.
///
/// After a failed write the rest is dropped, so that a closed pipe changes neither
/// what a command does nor its exit code. Long listings stop on [`Self::is_closed`].
pub struct Report {
    out: BufWriter<StdoutLock<'static>>,
    is_json: bool,
    has_begun: bool,
    failure: Option<io::Error>,
}

/// A table that is being filled.
pub struct TableWriter<'a, const N: usize> {
    report: &'a mut Report,
    columns: [&'static str; N],
    table: Table,
    is_empty: bool,
}

struct Object<'a>(&'a [&'static str], &'a [Cell]);

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(self.1))
    }
}

impl Report {
    pub fn new(is_json: bool) -> Self {
        Self {
            out: BufWriter::with_capacity(64 << 10, io::stdout().lock()),
            is_json,
            has_begun: false,
            failure: None,
        }
    }

    pub fn is_closed(&self) -> bool {
        self.failure.is_some()
    }

    fn write(&mut self, writer: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) {
        if self.failure.is_none() {
            self.failure = writer(&mut self.out).err();
        }
    }

    /// Starts a member of the JSON object, or a paragraph.
    fn begin(&mut self, name: &str) {
        let has_begun = std::mem::replace(&mut self.has_begun, true);
        match (self.is_json, has_begun) {
            (true, false) => self.write(|out| write!(out, "{{\"{name}\":")),
            (true, true) => self.write(|out| write!(out, ",\n\"{name}\":")),
            (false, true) => self.write(|out| writeln!(out)),
            (false, false) => {}
        }
    }

    /// Named values, one to a line.
    pub fn facts(&mut self, facts: impl IntoIterator<Item = (&'static str, Cell)>) {
        if self.is_json {
            return facts.into_iter().for_each(|(name, it)| self.datum(name, it));
        }
        self.begin("");
        let mut table = Table::default();
        for (name, cell) in facts {
            let value = match cell {
                Cell::Size(bytes @ 1024..) => format!("{cell} ({bytes})"),
                _ => cell.to_string(),
            };
            self.write(|out| table.push(&[label(name).into(), value.into()], out));
        }
        self.write(|out| table.flush(out));
    }

    /// A value that appears only in JSON. The text output gives it in a [`Self::sentence`].
    pub fn datum(&mut self, name: &'static str, value: impl Into<Cell>) {
        if self.is_json {
            self.begin(name);
            self.write(|out| json::write(out, &value.into()));
        }
    }

    /// A paragraph that appears only in the text output.
    pub fn sentence(&mut self, words: &str) {
        if !self.is_json {
            self.begin("");
            self.write(|out| writeln!(out, "{}", text::escape_controls(words)));
        }
    }

    /// Sentences under a heading, or an array of strings.
    pub fn list(&mut self, name: &'static str, items: &[String]) {
        if self.is_json {
            self.begin(name);
            self.write(|out| json::write(out, &items));
        } else if !items.is_empty() {
            self.sentence(&name.to_uppercase());
            for item in items {
                self.write(|out| writeln!(out, "- {}", text::escape_controls(item)));
            }
        }
    }

    /// Starts a table, or an array of objects. The text output leaves out an empty table.
    pub fn table<const N: usize>(
        &mut self,
        name: &'static str,
        columns: [&'static str; N],
    ) -> TableWriter<'_, N> {
        if self.is_json {
            self.begin(name);
            self.write(|out| write!(out, "["));
        }
        TableWriter { report: self, columns, table: Table::default(), is_empty: true }
    }

    /// One line of JSON, for a command that prints nothing else.
    pub fn json_line(&mut self, value: &impl Serialize) {
        self.write(|out| json::write(out, value).and_then(|()| out.write_all(b"\n")));
    }

    /// Flushes the output. Call it before slow work or a warning.
    pub fn flush(&mut self) {
        self.write(|out| out.flush());
    }

    /// A closed pipe is not an error: the reader has seen all that it wants.
    pub fn finish(mut self) -> io::Result<()> {
        if self.is_json && self.has_begun {
            self.write(|out| writeln!(out, "}}"));
        }
        self.flush();
        let failure = self.failure.filter(|it| it.kind() != ErrorKind::BrokenPipe);
        failure.map_or(Ok(()), Err)
    }
}

impl<const N: usize> TableWriter<'_, N> {
    /// Returns whether anyone is still reading.
    pub fn push(&mut self, cells: [Cell; N]) -> bool {
        let is_first = std::mem::take(&mut self.is_empty);
        if self.report.is_json {
            self.report.write(|out| {
                out.write_all(if is_first { b"\n" } else { b",\n" })?;
                json::write(out, &Object(&self.columns, &cells))
            });
        } else {
            if is_first {
                let headings = self.columns.map(|name| label(name).to_uppercase().into());
                self.report.begin("");
                self.report.write(|out| self.table.push(&headings, out));
            }
            self.report.write(|out| self.table.push(&cells, out));
        }
        !self.report.is_closed()
    }
}

impl<const N: usize> Drop for TableWriter<'_, N> {
    fn drop(&mut self) {
        if self.report.is_json {
            self.report.write(|out| write!(out, "]"));
        } else {
            self.report.write(|out| self.table.flush(out));
        }
    }
}

/// Turns a JSON name into a label for the text output. The `_ms` suffix is dropped, because values
/// are printed there with their unit.
fn label(name: &str) -> String {
    name.trim_end_matches("_ms").replace('_', " ")
}
