//! `purge`: erases deleted data from the files of a store that no daemon has open.

use std::path::PathBuf;

use clap::Args;
use thalweg::replication::is_member;

use crate::batched_store::BatchedStore;
use crate::outcome::{Failure, Outcome, Verdict};
use crate::output::Report;
use crate::store_copy::is_backup;

#[derive(Args)]
pub struct Purge {
    /// The store's folder
    dir: PathBuf,
}

impl Purge {
    pub fn run(&self, report: &mut Report) -> Outcome {
        if is_member(&self.dir) {
            return Err(Failure::Usage(format!(
                "{} belongs to a replica set: start it, and send PURGE to the set",
                self.dir.display()
            )));
        }
        // Opening a wrong path would make a new store there, and purge that with success.
        if !["MANIFEST", "journals"].iter().any(|name| self.dir.join(name).exists()) {
            return Err(Failure::NotAStore(self.dir.clone()));
        }
        if is_backup(&self.dir) {
            return Err(Failure::Usage(format!(
                "{} is a backup, and a purge would change it for good: restore it to a new folder, \
                 and purge that",
                self.dir.display()
            )));
        }
        let BatchedStore { store, .. } = BatchedStore::open(&self.dir)?;
        store.purge()?;
        let warning = |it: &PathBuf| {
            format!("{} may still hold deleted data: delete it yourself.", it.display())
        };
        let warnings = Vec::from_iter(store.unpurged_folders().iter().map(warning));
        store.close()?;
        report.list("warnings", &warnings);
        report.datum("purged", true);
        report.sentence(
            "Nothing that was deleted, trimmed or has expired is left in the store's files.",
        );
        Ok(Verdict::Fine)
    }
}
