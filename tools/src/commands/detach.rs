//! `detach`: makes the survivor of a replica set a standalone store, but only when told to.

use std::path::PathBuf;

use clap::Args;
use thalweg::Options;
use thalweg::replication::{self, Detachment};

use crate::batched_store::MAX_ENTRY_BYTES;
use crate::outcome::{Failure, Outcome, Verdict};
use crate::output::{Report, counted};

#[derive(Args)]
pub struct Detach {
    /// The member's folder
    dir: PathBuf,
    /// Carry it out
    #[arg(long)]
    yes: bool,
}

impl Detach {
    pub fn run(&self, report: &mut Report) -> Outcome {
        if !replication::is_member(&self.dir) {
            return Err(Failure::NotAMember(self.dir.clone()));
        }
        let options = Options::new().max_entry_bytes(MAX_ENTRY_BYTES);
        let detached = replication::detach(&self.dir, &options, !self.yes);
        let detachment = detached.map_err(|error| match error {
            thalweg::Error::Damaged(_) => {
                Failure::DamagedMember { dir: self.dir.clone(), cause: error }
            }
            other => other.into(),
        })?;
        report.list("members", &detachment.addresses);
        report.facts([
            ("last_term", detachment.last_term.into()),
            ("last_commit", detachment.last_commit.into()),
            ("doubtful_commits", detachment.doubtful_commits.into()),
        ]);
        report.list("warnings", &warnings(&detachment));
        report.datum("detached", self.yes);
        report.datum("leftovers", detachment.leftovers.as_path());
        report.sentence(&if self.yes {
            format!(
                "This is now a standalone store: start it without --replica-set, or as the first \
                 member of a new set. The member's own files are in {}, and can be deleted.",
                detachment.leftovers.display()
            )
        } else {
            "Nothing has been changed. Of several survivors, choose the one with the highest last \
             term, and among those the highest last commit. Then run again with --yes."
                .to_owned()
        });
        Ok(Verdict::Fine)
    }
}

fn warnings(detachment: &Detachment) -> Vec<String> {
    let mut warnings = vec![format!(
        "Any write that the set acknowledged in a term after {}, or after commit {}, is lost. This \
         member cannot tell whether there were any.",
        detachment.last_term, detachment.last_commit
    )];
    if detachment.doubtful_commits > 0 {
        warnings.push(format!(
            "The last {} may never have been acknowledged, and will be kept.",
            counted(detachment.doubtful_commits, "commit", "commits")
        ));
    }
    warnings.push(
        "Never start the other members on their old folders: a majority of them would go on with \
         a history of its own."
            .into(),
    );
    warnings
}
