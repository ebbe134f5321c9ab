//! Salvages the values, apart from the streams.
//!
//! An effect on a value is right only directly after the one before it, so none is ever applied
//! twice. The journal says which commit each of its frames ends at, and the log's history takes
//! over from there. If that does not reach back far enough, changes are lost. Every key is then
//! in doubt, until an effect settles it.

mod applier;
mod frames;
mod report;

use self::applier::Applier;
use self::frames::{Frame, Records};
pub(super) use self::report::describe_dropped;
use super::rebuilder::Rebuilder;
use crate::env::Access;
use crate::error::Result;
use crate::format::{Decoded, Effect, FileId, Journal, ListedFile, ValueChange};
use crate::offline::doubts::{Doubt, Doubts};
use crate::offline::finding::{Finding, unless_damaged};
use crate::offline::history::Commit;
use crate::storage::Directory;

#[derive(Default)]
pub(super) struct SalvagedValues {
    applier: Applier,
    /// The commit that the values have been brought up to.
    pub sequence: u64,
    /// The last commit before the first loss, if anything is lost.
    sound_through: Option<u64>,
    /// Whether it had to be assumed that the store had no value journal.
    assumes_no_journal: bool,
}

impl SalvagedValues {
    /// `checkpoint` is the manifest's commit, unless `journal` is only a guess. `commits` are
    /// those that the repair keeps.
    pub fn read(
        directory: &Directory,
        (journal, checkpoint): (Option<ListedFile>, Option<u64>),
        commits: &[Commit],
        findings: &mut Vec<Finding>,
    ) -> Result<Self> {
        let mut values = Self::default();
        match (journal, checkpoint) {
            (Some(file), _) => {
                values.read_journal(directory, file, checkpoint, commits, findings)?
            }
            (None, Some(checkpoint)) => values.sequence = checkpoint,
            // The first checkpoint after a change to a value would have made a journal.
            (None, None) => {
                let first = commits.iter().find(|it| it.effects().any(|it| is_on_value(&it)));
                let Some(first) = first else { return Ok(values) };
                values.sequence = first.sequence.saturating_sub(1);
                values.assumes_no_journal = !covers(commits, 0, values.sequence);
            }
        }
        for commit in &commits[commits.partition_point(|it| it.sequence <= values.sequence)..] {
            if commit.sequence > values.sequence + 1 {
                values.lose_changes();
            }
            for effect in commit.effects().filter(|it| it.copied_to().contains(&Journal::Values)) {
                // One that does not fit leaves its key in doubt, which is reported.
                let _ = values.applier.apply(&effect);
            }
            values.sequence = commit.sequence;
        }
        // A log that started again at commit 1 would pass for the values' whole history.
        values.sequence = values.sequence.max(u64::from(values.applier.values.len() > 0));
        Ok(values)
    }

    fn read_journal(
        &mut self,
        directory: &Directory,
        file: ListedFile,
        checkpoint: Option<u64>,
        commits: &[Commit],
        findings: &mut Vec<Finding>,
    ) -> Result<()> {
        let id = FileId::Values(file.number);
        let opened = directory.open(id, file.len, Access::Read);
        findings.extend(unless_damaged(directory, opened)?.err());
        let map = unless_damaged(directory, directory.map(id, file.len))?.ok();
        let read = map.as_ref().map(|map| frames::read(directory.header(id), &**map, findings));
        let mut frames = read.unwrap_or_default();
        let end = checkpoint.or_else(|| frames.iter().rev().find_map(Frame::sequence));
        let is_cut_short = match frames.last() {
            Some(Frame::Hole) => false,
            Some(Frame::Changes(_, sequence)) => Some(*sequence) < end,
            _ => true,
        };
        frames.extend(is_cut_short.then_some(Frame::Hole));

        for (at, frame) in frames.iter().enumerate() {
            // Without a manifest, a hole is taken to have held at least one commit.
            let needed = checkpoint.unwrap_or(end.unwrap_or(0).max(self.sequence + 1));
            let records = match frame {
                Frame::Slice(records) | Frame::Changes(records, _) => records,
                Frame::Hole if covers(commits, self.sequence, needed) => {
                    // The log takes over. If that is from the first commit, no copy is needed.
                    if self.sequence == 0 {
                        self.applier = Applier::default();
                    }
                    return Ok(());
                }
                Frame::Hole => {
                    self.pass_hole(frames[..at].last(), frames.get(at + 1));
                    continue;
                }
            };
            let mut problem = None;
            for effect in records.effects() {
                let applied = match frame {
                    Frame::Slice(_) => self.apply_piece(&effect),
                    _ => self.applier.apply(&effect),
                };
                problem = problem.or(applied.err());
            }
            findings.extend(problem.map(|it| Finding::new(id, records.offset, it.0)));
            self.sequence = frame.sequence().unwrap_or(self.sequence);
        }
        Ok(())
    }

    /// Notes what is in doubt after a hole in the journal, given the frames around it.
    fn pass_hole(&mut self, before: Option<&Frame>, after: Option<&Frame>) {
        // A collection may go on from one slice into the next.
        if let Some(Frame::Slice(records)) = before {
            self.doubt_if_unfinished(records);
        }
        let Some(Frame::Slice(records)) = after else { return self.lose_changes() };
        // The copy comes before all changes, so the hole held only other parts of it.
        self.sound_through = Some(0);
        self.applier.doubts.doubt_absences();
        if let Some(Effect::Value { database, key, change, .. }) = records.effects().next()
            && !matches!(
                change,
                ValueChange::SetString { .. } | ValueChange::Insert { index: 0, .. }
            )
        {
            self.applier.doubts.set(database, key, Some(Doubt::Partial));
        }
    }

    fn doubt_if_unfinished(&mut self, slice: &Records) {
        if let Some(Effect::Value { database, key, change, .. }) = slice.effects().last()
            && !matches!(change, ValueChange::SetString { .. } | ValueChange::SetExpiry { .. })
        {
            self.applier.doubts.set(database, key, Some(Doubt::Partial));
        }
    }

    /// A piece of the copy adds to no earlier value, so only a key at the edge of a hole is in
    /// doubt.
    fn apply_piece(&mut self, effect: &Effect) -> Decoded<()> {
        if let Effect::Value { database, key, .. } = *effect
            && self.applier.doubt(database, key) == Some(Doubt::Stale)
            && self.applier.held(database, key).is_none()
        {
            return self.applier.apply_as_it_is(effect);
        }
        self.applier.apply(effect)
    }

    fn lose_changes(&mut self) {
        self.sound_through.get_or_insert(self.sequence);
        self.applier.doubts.doubt_everything();
    }

    /// Puts the values beside the streams, and adds what may be wrong with them to
    /// `consequences`.
    ///
    /// Where a stream and a value have one key, a lost change removed or renamed one of them. If
    /// the stream is certain and the value is not, the value goes. Otherwise the stream is kept
    /// under a made-up key.
    pub fn join(
        mut self,
        rebuilder: &mut Rebuilder,
        are_streams_certain: bool,
        consequences: &mut Vec<String>,
    ) -> Doubts {
        let mut contested = Vec::new();
        for key in rebuilder.state.streams().map(|it| it.key()) {
            if are_streams_certain && self.applier.doubt(key.database, &key.name).is_some() {
                self.applier.remove(key.database, &key.name);
            } else if self.applier.held(key.database, &key.name).is_some() {
                contested.push(key);
            }
        }
        consequences.extend(self.describe());
        rebuilder.state.values = self.applier.values;
        contested.iter().for_each(|key| rebuilder.vacate(key));
        self.applier.doubts
    }
}

fn is_on_value(effect: &Effect) -> bool {
    matches!(effect, Effect::Value { .. })
}

/// Whether there is every commit after the one numbered `after`, up to `through`.
fn covers(commits: &[Commit], after: u64, through: u64) -> bool {
    let count_through = |last| commits.partition_point(|it| it.sequence <= last) as u64;
    through <= after || count_through(through) - count_through(after) == through - after
}
