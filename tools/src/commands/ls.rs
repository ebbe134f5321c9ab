//! `ls`: a store's streams and values.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::Args;
use thalweg::unstable::Snapshot;
use thalweg::{Name, glob};

use super::{damage, members};
use crate::outcome::Outcome;
use crate::output::{Cell, Report};

/// The system database holds the console's audit trail, and is listed only when asked for.
pub const SYSTEM_DATABASE: u8 = 255;

#[derive(Args)]
pub struct Ls {
    /// The store's folder
    dir: PathBuf,
    /// Only keys that match this Redis glob, such as 'orders:*'
    pattern: Option<OsString>,
    /// Only this database [default: all]
    #[arg(long, value_name = "N")]
    db: Option<u8>,
}

impl Ls {
    pub fn run(&self, report: &mut Report) -> Outcome {
        members::warn_of_checkpoint(&self.dir);
        let snapshot = Snapshot::open(&self.dir)?;
        let mut streams = snapshot.streams();
        streams.retain(|stream| self.includes(stream.database(), stream.key()));
        let mut values =
            snapshot.values().filter(|it| self.includes(it.database, it.key)).peekable();
        if streams.is_empty() && values.peek().is_none() {
            report.sentence("No streams or values.");
        }
        let columns = [
            "db", "stream", "length", "first_id", "last_id", "segments", "bytes", "ratio", "groups",
        ];
        let (mut table, mut findings) = (report.table("streams", columns), Vec::new());
        for stream in streams {
            let summary = stream.summary()?;
            findings.extend(summary.findings);
            if !table.push([
                stream.database().into(),
                stream.key().clone().into(),
                stream.length().into(),
                summary.first_entry.into(),
                summary.last_entry.into(),
                summary.segments.into(),
                Cell::Size(summary.bytes),
                summary.compression.map(Cell::Ratio).into(),
                Cell::Number(stream.groups().len() as u64),
            ]) {
                break;
            }
        }
        drop(table);

        let columns = ["db", "key", "type", "length", "bytes", "expires_ms", "doubt"];
        let mut table = report.table("values", columns);
        for value in values {
            if !table.push([
                value.database.into(),
                Name::new(value.key).into(),
                value.key_type().name().into(),
                value.length().into(),
                Cell::Size(value.bytes()),
                value.expires_at().map(Cell::Time).into(),
                value.doubt.map(damage::doubt_name).into(),
            ]) {
                break;
            }
        }
        drop(table);
        damage::conclude(report, &snapshot, findings)
    }

    fn includes(&self, database: u8, key: &[u8]) -> bool {
        self.db.map_or(database != SYSTEM_DATABASE, |db| db == database)
            && self.pattern.as_ref().is_none_or(|it| glob::matches(it.as_bytes(), key))
    }
}
