//! What commands do about a folder that belongs to a member of a replica set.

use std::path::Path;

use thalweg::Options;
use thalweg::replication::{check_log, is_member};
use thalweg::unstable::{Snapshot, Verification};

use crate::outcome::Failure;
use crate::output::warn;

/// Call before reading: a member keeps its newest commits in the set's log, which is not read.
pub fn warn_of_checkpoint(dir: &Path) {
    if is_member(dir) {
        warn(
            "this is a member of a replica set, and only its last checkpoint is read; for all that \
             it holds, read a BACKUP",
        );
    }
}

/// Adds any damage in a member's log to `found`, or a note on why the log cannot be checked.
pub fn verify_log(dir: &Path, snapshot: &Snapshot, found: &mut Verification) {
    if is_member(dir)
        && let Err(error) = check_log(dir, &Options::new())
    {
        match snapshot.finding_of(error) {
            Ok(finding) => found.findings.push(finding),
            Err(error) => found.notes.push(format!("The set's log was not checked: {error}.")),
        }
    }
}

/// Call before writing: a change to one member's files would never reach the others.
pub fn refuse_writing(dir: &Path) -> Result<(), Failure> {
    if is_member(dir) { Err(Failure::WriteToMember(dir.to_owned())) } else { Ok(()) }
}

/// The set's log has a store's files and frames, but records of its own, which would be taken for
/// damage.
pub fn refuse_log_file(file: &Path) -> Result<(), Failure> {
    let file = file.canonicalize().unwrap_or_default();
    let mut logs = file.ancestors().filter(|it| it.ends_with("member/raft"));
    if logs.any(|it| it.ancestors().nth(2).is_some_and(is_member)) {
        let file = file.display();
        return Err(Failure::Usage(format!(
            "{file} is part of the replica set's log, which only `verify` and `detach` read"
        )));
    }
    Ok(())
}

/// What to do about damage in `dir`.
pub fn remedy(dir: &Path) -> &'static str {
    if is_member(dir) {
        "stop this member, empty its folder and start it again, and it gets a copy from the others"
    } else {
        "`thalweg-tool repair DIR` shows what can be saved"
    }
}
