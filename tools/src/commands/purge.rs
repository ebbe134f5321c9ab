//! `purge`: erases deleted data from the files of a store that no daemon has open.

use std::path::PathBuf;

use clap::Args;
use thalweg::replication::is_member;

use crate::batched_store::BatchedStore;
use crate::outcome::{Failure, Outcome, Verdict};
use crate::output::Report;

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
        let BatchedStore { store, .. } = BatchedStore::open(&self.dir)?;
        store.purge()?;
        store.close()?;
        report.list("warnings", &self.unreached());
        report.datum("purged", true);
        report.sentence(
            "Nothing that was deleted, trimmed or has expired is left in the store's files.",
        );
        Ok(Verdict::Fine)
    }

    /// What `repair` and `detach` have left in the folder for an operator to delete.
    fn unreached(&self) -> Vec<String> {
        let entries = self.dir.read_dir().into_iter().flatten().flatten();
        let is_kept = |name: &str| name == "quarantine" || name.starts_with("former-member-");
        let kept = entries.filter(|it| it.file_name().to_str().is_some_and(is_kept));
        let warning = |it: std::fs::DirEntry| {
            format!("{} may still hold deleted data: delete it yourself.", it.path().display())
        };
        kept.map(warning).collect()
    }
}
