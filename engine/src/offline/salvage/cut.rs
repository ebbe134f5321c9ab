//! Decides where a damaged log is truncated, and reports what is lost with the rest.

use std::collections::BTreeMap;

use super::fixups::set_counters;
use super::rebuilder::Rebuilder;
use crate::format::Effect;
use crate::offline::finding::Finding;
use crate::offline::history::Commit;
use crate::types::Id;

fn gaps(commits: &[Commit]) -> impl DoubleEndedIterator<Item = usize> {
    (1..commits.len()).filter(|at| commits[at - 1].sequence + 1 != commits[*at].sequence)
}

/// Splits the commits at the first gap after the checkpoint, into those to keep and those to
/// drop. If the checkpoint is unknown, a gap that matters cannot be told from a harmless one
/// before the checkpoint, so all are kept.
pub(super) fn split(commits: &[Commit], checkpoint: Option<u64>) -> (&[Commit], &[Commit]) {
    let Some(checkpoint) = checkpoint else {
        return (commits, &[]);
    };
    let start = commits.partition_point(|it| it.sequence <= checkpoint);
    let in_sequence = commits[start..].iter().zip(checkpoint + 1..);
    let count = in_sequence.take_while(|(it, due)| it.sequence == *due).count();
    commits.split_at(start + count)
}

/// The commits that follow the last gap at or before `sequence`. Replaying older ones could
/// restore stale values, which the missing commits had changed.
pub(super) fn unbroken_through(commits: &[Commit], sequence: u64) -> &[Commit] {
    let is_known = sequence != u64::MAX;
    let gap = gaps(commits).rfind(|at| is_known && commits[*at].sequence <= sequence);
    &commits[gap.unwrap_or(0)..]
}

pub(super) fn describe_gaps(commits: &[Commit]) -> impl Iterator<Item = String> {
    gaps(commits).map(|at| {
        let (first, last) = (commits[at - 1].sequence + 1, commits[at].sequence - 1);
        format!(
            "Commits {first} to {last} are not in the log. Unless a checkpoint holds them, \
             they are lost; later ones are kept."
        )
    })
}

pub(super) fn describe(last_kept: u64, dropped: &[Commit]) -> String {
    let cut = format!("The log is cut after commit {last_kept}.");
    let Some(last) = dropped.last() else {
        return format!("{cut} Any later commits are unreadable and lost; their IDs are unknown.");
    };
    let is_other = |it: &Effect| !matches!(it, Effect::Append { .. } | Effect::Notice { .. });
    let effects = dropped.iter().flat_map(Commit::effects);
    let others = effects.filter(is_other).count();
    format!(
        "{cut} Commits {} to {} are lost: {} unreadable, and {} readable, which hold the \
         entries listed and {others} other changes (deliveries, acknowledgements, trims and \
         so on).",
        last_kept + 1,
        last.sequence,
        last.sequence - last_kept - dropped.len() as u64,
        dropped.len(),
    )
}

/// Raises each stream's last ID past its dropped entries. Clients may have seen those IDs, so
/// they must not be given to new entries. Returns a finding for each stream that loses entries.
pub(super) fn retire_ids(
    rebuilder: &mut Rebuilder,
    dropped: &[Commit],
    at: &Finding,
) -> Vec<Finding> {
    let mut lost = BTreeMap::<u64, (Id, Id, u64)>::new();
    // The last key that each stream had in the dropped commits. If another stream has that key
    // in the salvaged state, it is that stream's last ID that must be raised.
    let mut keys = BTreeMap::new();
    for effect in dropped.iter().flat_map(Commit::effects) {
        match effect {
            Effect::Append { stream, id, .. } => {
                let (first, last, count) = lost.entry(stream).or_insert((id, id, 0));
                (*first, *last, *count) = (id.min(*first), id.max(*last), *count + 1);
            }
            Effect::CreateStream { stream, database, key, .. }
            | Effect::Rename { object: stream, database, key } => {
                keys.insert(stream, (database, key));
            }
            _ => {}
        }
    }
    let mut findings = Vec::new();
    for (number, (first, last, entries)) in lost {
        let Some(heir) = rebuilder.successor_of(number, keys.get(&number).copied()) else {
            continue;
        };
        set_counters(&mut rebuilder.state, heir, |it| it.last_id = it.last_id.max(last));
        let mut finding = at.clone().about(&rebuilder.state[heir]);
        finding.problem = "these entries follow the damage in the log";
        (finding.ids, finding.entries) = (Some(first..=last), entries);
        findings.push(finding);
    }
    findings
}
