//! `inspect`: the parts of one file, where one stream is stored, or the facts of one value.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use clap::Args;
use thalweg::unstable::{FileView, PartState, Snapshot, StreamView};

use super::target::NameOptions;
use super::{damage, members};
use crate::outcome::{Failure, Outcome, Verdict};
use crate::output::{Cell, Report, counted};

#[derive(Args)]
pub struct Inspect {
    /// One of a store's files, even alone; or the store's folder, with a key
    #[arg(value_name = "FILE|DIR")]
    path: PathBuf,
    /// The stream whose segments and groups to show, or a value
    #[arg(value_name = "KEY")]
    stream: Option<OsString>,
    #[command(flatten)]
    names: NameOptions,
}

impl Inspect {
    pub fn run(&self, report: &mut Report) -> Outcome {
        members::warn_of_checkpoint(&self.path);
        match &self.stream {
            Some(key) => self.key(key, report),
            None if self.path.is_file() || !self.path.exists() => self.file(report),
            None => Err(Failure::Usage(format!(
                "{} is not a file: name one, or a store's folder and a key",
                self.path.display()
            ))),
        }
    }

    fn file(&self, report: &mut Report) -> Outcome {
        members::refuse_log_file(&self.path)?;
        let file = FileView::open(&self.path)?;
        let file = file.ok_or_else(|| Failure::NotAStoreFile(self.path.clone()))?;
        report.facts([
            ("file", file.proper_path().as_path().into()),
            ("kind", file.kind().into()),
            ("store", file.store().into()),
            ("bytes", Cell::Size(file.size())),
        ]);
        let damaged = list_parts(&file, report);

        let columns = [
            "block_offset",
            "length",
            "first_ordinal",
            "entries",
            "first_id",
            "last_id",
            "appended_ms",
        ];
        let mut table = report.table("index", columns);
        for row in file.index() {
            table.push([
                row.bytes.start.into(),
                (row.bytes.end - row.bytes.start).into(),
                row.ordinals.start.into(),
                (row.ordinals.end - row.ordinals.start).into(),
                row.ids.0.into(),
                row.ids.1.into(),
                Cell::Time(row.last_second.saturating_mul(1000)),
            ]);
        }
        drop(table);
        report.datum("damaged", damaged);
        report.sentence(&match damaged {
            0 => "No damage found.".into(),
            _ => format!("Damage found in {}.", counted(damaged, "part", "parts")),
        });
        Ok(Verdict::damaged_if(damaged > 0))
    }

    fn key(&self, key: &OsStr, report: &mut Report) -> Outcome {
        let (snapshot, name) = (Snapshot::open(&self.path)?, self.names.name(key)?);
        if let Some(value) = snapshot.value(self.names.db, &name) {
            report.facts([
                ("key", name.clone().into()),
                ("db", value.database.into()),
                ("type", value.key_type().name().into()),
                ("length", value.length().into()),
                ("expires_ms", value.expires_at().map(Cell::Time).into()),
                ("bytes", Cell::Size(value.bytes())),
                ("doubt", value.doubt.map(damage::doubt_name).into()),
            ]);
            return damage::conclude(report, &snapshot, Vec::new());
        }
        let stream = self.names.stream(&snapshot, key)?;
        let summary = stream.summary()?;
        report.facts([
            ("stream", stream.key().clone().into()),
            ("db", stream.database().into()),
            ("number", summary.number.into()),
            ("length", stream.length().into()),
            ("first_id", summary.first_entry.into()),
            ("last_id", summary.last_entry.into()),
            ("last_generated_id", summary.last_id.into()),
            ("entries_added", summary.entries_added.into()),
            ("expires_ms", summary.expires_at.map(Cell::Time).into()),
            ("bytes", Cell::Size(summary.bytes)),
        ]);
        list_holdings(&stream, report);
        let mut table =
            report.table("groups", ["group", "last_delivered_id", "consumers", "pending"]);
        for group in stream.groups() {
            table.push([
                group.name.clone().into(),
                group.last_delivered().into(),
                group.consumer_count().into(),
                group.pending_count().into(),
            ]);
        }
        drop(table);
        damage::conclude(report, &snapshot, summary.findings)
    }
}

/// Returns how many are damaged.
fn list_parts(file: &FileView, report: &mut Report) -> u64 {
    let columns =
        ["offset", "length", "part", "checksum", "stream", "first_id", "last_id", "detail"];
    let (mut table, mut damaged) = (report.table("parts", columns), 0);
    file.parts(|part| {
        damaged += u64::from(part.state == PartState::Damaged);
        let (first, last) = part.ids.unzip();
        let state = match part.state {
            PartState::Sound => "ok",
            PartState::Damaged => "BAD",
            PartState::Unused => "unused",
        };
        table.push([
            part.bytes.start.into(),
            part.bytes.end.saturating_sub(part.bytes.start).into(),
            part.kind.into(),
            state.into(),
            part.stream.into(),
            first.into(),
            last.into(),
            part.detail.into(),
        ]);
    });
    damaged
}

fn list_holdings(stream: &StreamView, report: &mut Report) {
    let columns = ["file", "kind", "first_id", "last_id", "live", "dead", "bytes"];
    let mut table = report.table("segments", columns);
    for holding in stream.holdings() {
        table.push([
            holding.file.as_deref().into(),
            holding.kind.into(),
            holding.first_id.into(),
            holding.last_id.into(),
            holding.live.into(),
            holding.dead.into(),
            Cell::Size(holding.bytes),
        ]);
    }
}
