//! `repair`: shows a plan, and carries it out only when told to.

use std::path::PathBuf;

use clap::Args;
use thalweg::replication::is_member;
use thalweg::unstable::{self, Snapshot};

use super::damage;
use crate::outcome::{Failure, Outcome, Verdict};
use crate::output::{Progress, Report, counted};

#[derive(Args)]
pub struct Repair {
    /// The store's folder
    dir: PathBuf,
    /// Carry the plan out
    #[arg(long)]
    yes: bool,
}

impl Repair {
    pub fn run(&self, report: &mut Report) -> Outcome {
        if is_member(&self.dir) {
            return Err(Failure::RepairOfMember(self.dir.clone()));
        }
        let mut progress = Progress::bytes("verifying");
        let plan = unstable::Repair::plan(&self.dir, |done, total| progress.set(done, total))?;
        drop(progress);
        show(&plan, report);
        if plan.findings().is_empty() || !self.yes {
            report.datum("repaired", false);
            report.sentence(if plan.findings().is_empty() {
                "No damage found, so there is nothing to repair."
            } else {
                "Nothing has been changed. Run again with --yes to repair."
            });
            return Ok(Verdict::damaged_if(!plan.findings().is_empty()));
        }
        report.flush();

        let mut progress = Progress::bytes("repairing");
        let repaired = plan.apply(|done, total| progress.set(done, total))?;
        drop(progress);
        let mut progress = Progress::bytes("verifying");
        let after = Snapshot::open(&self.dir)?.verify(|done, total| progress.set(done, total))?;
        drop(progress);

        let remaining: Vec<String> = after.findings.iter().map(ToString::to_string).collect();
        let quarantine = repaired.quarantine.display();
        report.datum("repaired", remaining.is_empty());
        report.datum("quarantine", repaired.quarantine.as_path());
        report.list("remaining", &remaining);
        report.sentence(&if remaining.is_empty() {
            format!("Repaired and verified. The originals are in {quarantine}.")
        } else {
            format!("Damage remains: check the disk. The originals are in {quarantine}.")
        });
        Ok(Verdict::damaged_if(!remaining.is_empty()))
    }
}

fn show(plan: &unstable::Repair, report: &mut Report) {
    let (lost, (streams, entries)) = (damage::lost_entries(plan.findings()), plan.remainder());
    damage::tabulate(report, plan.findings());
    report.datum("lost_entries", lost);
    report.datum("kept_entries", entries);
    report.datum("kept_streams", streams);
    report.datum("kept_values", plan.kept_values());
    report.list("warnings", plan.consequences());
    if plan.findings().is_empty() {
        return report.list("plan", &[]);
    }
    let mut steps = vec![format!(
        "Keep {} in {}, and {}.",
        counted(entries, "entry", "entries"),
        counted(streams, "stream", "streams"),
        counted(plan.kept_values(), "value", "values"),
    )];
    if lost > 0 {
        let lost = counted(lost, "entry", "entries");
        steps.push(format!("Lose the {lost} listed above. No ID among them is issued again."));
    }
    let rewrite =
        |file: PathBuf| format!("Copy the sound blocks of {} to new files.", file.display());
    steps.extend(plan.rewritten_files().map(rewrite));
    steps.push("Write new journals and a new manifest, and start a new log.".into());
    let files = counted(plan.quarantined_files().len() as u64, "file", "files");
    steps.push(format!(
        "Move the {files} that these replace, and any old manifest, to quarantine/."
    ));
    report.list("plan", &steps);
}
