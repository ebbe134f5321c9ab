//! `pending`: a group's pending entries.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::SystemTime;

use clap::Args;
use thalweg::unstable::Snapshot;

use super::target::NameOptions;
use super::{damage, members};
use crate::outcome::{Failure, Outcome};
use crate::output::Report;

#[derive(Args)]
pub struct Pending {
    /// The store's folder
    dir: PathBuf,
    /// The stream's key
    stream: OsString,
    /// The group's name
    group: OsString,
    #[command(flatten)]
    names: NameOptions,
}

impl Pending {
    pub fn run(&self, report: &mut Report) -> Outcome {
        members::warn_of_checkpoint(&self.dir);
        let snapshot = Snapshot::open(&self.dir)?;
        let stream = self.names.stream(&snapshot, &self.stream)?;
        let name = self.names.name(&self.group)?;
        let Some(group) = stream.groups().find(|group| *group.name == name) else {
            damage::conclude(report, &snapshot, Vec::new())?;
            let key = stream.key().clone();
            return Err(Failure::NoSuchGroup { key, group: name });
        };
        if group.pending_count() == 0 {
            report.sentence("Nothing is pending.");
        }
        let columns = ["id", "owner", "idle_ms", "deliveries", "backoff_ms", "redriven"];
        let (mut table, now) = (report.table("pending", columns), SystemTime::now());
        for entry in group.pending(now) {
            // An entry that was released to the group has neither an owner nor an idle time.
            let idle = entry.consumer.is_some().then_some(entry.idle);
            if !table.push([
                entry.id.into(),
                entry.consumer.into(),
                idle.into(),
                entry.deliveries.into(),
                entry.due_at.and_then(|due| due.duration_since(now).ok()).into(),
                group.is_redriven(entry.id).into(),
            ]) {
                break;
            }
        }
        drop(table);
        damage::conclude(report, &snapshot, Vec::new())
    }
}
