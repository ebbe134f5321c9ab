//! How commands report damage.

use thalweg::unstable::{Doubt, Finding, Snapshot};

use crate::outcome::{Outcome, Verdict};
use crate::output::{Report, warn};

/// A listing warns of this many findings. `verify` shows them all.
const MAX_WARNINGS: usize = 10;

/// Ends a reading command: warns of the damage that loading met, and of `more`.
pub fn conclude(report: &mut Report, snapshot: &Snapshot, more: Vec<Finding>) -> Outcome {
    let mut findings = [snapshot.findings(), &snapshot.confirm(more)?].concat();
    findings.dedup();
    report.flush();
    findings.iter().take(MAX_WARNINGS).for_each(warn);
    if !snapshot.findings().is_empty() {
        warn(
            "this is what a repair would keep; `thalweg-tool repair DIR` shows what it would lose",
        );
    } else if findings.len() > MAX_WARNINGS {
        warn("there is more; `thalweg-tool verify DIR` lists it all");
    }
    Ok(Verdict::damaged_if(!findings.is_empty()))
}

pub fn tabulate(report: &mut Report, findings: &[Finding]) {
    let columns = ["file", "offset", "db", "stream", "first_id", "last_id", "lost", "problem"];
    let mut table = report.table("findings", columns);
    for finding in findings {
        let ((database, key), ids) = (finding.stream.clone().unzip(), finding.ids.as_ref());
        table.push([
            finding.file.as_path().into(),
            finding.offset.into(),
            database.into(),
            key.into(),
            ids.map(|it| *it.start()).into(),
            ids.map(|it| *it.end()).into(),
            // Damage to a journal or the log has no count of entries. The last column describes it.
            Some(finding.entries).filter(|_| finding.stream.is_some()).into(),
            finding.problem.into(),
        ]);
    }
}

/// The live entries that are known to be lost.
pub fn lost_entries(findings: &[Finding]) -> u64 {
    findings.iter().map(|finding| finding.entries).sum()
}

pub fn doubt_name(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::Stale => "stale",
        Doubt::Partial => "partial",
    }
}
