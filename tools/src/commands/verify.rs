//! `verify`: every checksum, and the invariants between files.

use std::path::PathBuf;

use clap::Args;
use thalweg::unstable::{IMPORT_LEDGER, Snapshot};

use super::ls::SYSTEM_DATABASE;
use super::{damage, members};
use crate::outcome::{Outcome, Verdict};
use crate::output::{Cell, Progress, Report, counted};

#[derive(Args)]
pub struct Verify {
    /// The store's folder
    dir: PathBuf,
}

impl Verify {
    pub fn run(&self, report: &mut Report) -> Outcome {
        members::warn_of_checkpoint(&self.dir);
        let snapshot = Snapshot::open(&self.dir)?;
        let mut progress = Progress::bytes("verifying");
        let mut found = snapshot.verify(|done, total| progress.set(done, total))?;
        drop(progress);
        members::verify_log(&self.dir, &snapshot, &mut found);
        // The ledger is checked too, but the totals are what a user compares with the source's.
        if let Some(ledger) = snapshot.stream(SYSTEM_DATABASE, IMPORT_LEDGER.as_bytes()) {
            found.streams = found.streams.saturating_sub(1);
            found.entries = found.entries.saturating_sub(ledger.length());
        }

        let is_sound = found.findings.is_empty();
        report.datum("ok", is_sound);
        report.datum("streams", found.streams);
        report.datum("entries", found.entries);
        report.datum("values", found.values);
        report.datum("files", found.files);
        report.datum("bytes", found.bytes);
        damage::tabulate(report, &found.findings);
        report.list("notes", &found.notes);
        let read = format!(
            "Read {} of {}, and {}, in {} ({}).",
            counted(found.entries, "entry", "entries"),
            counted(found.streams, "stream", "streams"),
            counted(found.values, "value", "values"),
            counted(found.files, "file", "files"),
            Cell::Size(found.bytes),
        );
        report.sentence(&if is_sound {
            format!("{read} No damage found.")
        } else {
            let findings = counted(found.findings.len() as u64, "finding", "findings");
            format!("{read} {findings}: {}.", members::remedy(&self.dir))
        });
        Ok(Verdict::damaged_if(!is_sound))
    }
}
