//! Runs compaction: gathers its drafts into batches, and has a checkpoint adopt each.

use std::mem;

use super::core::Core;
use super::shared::{Requester, Shared};
use super::turns::CheckpointTurns;
use crate::checkpoint::{Checkpointer, Turns};
use crate::compaction::{Compactor, Goal, Job, Worker};
use crate::error::{Error, Result};
use crate::format::{EntryPlace, FileId};
use crate::state::Compacted;
use crate::storage::{SegmentRef, Source};

pub(super) type CoreWorker<'a> = Worker<'a, CheckpointTurns<'a>>;

/// One checkpoint adopts at most this many segments, and thins the tails of as many streams.
const BATCH_JOBS: usize = 256;

/// What waits for a checkpoint.
#[derive(Default)]
pub(super) struct Batch {
    /// Each with the segments that it replaces.
    drafts: Vec<(Compacted, Vec<SegmentRef>)>,
    thinned_streams: Vec<u64>,
}

impl Batch {
    pub fn is_full(&self, core: &Core) -> bool {
        self.drafts.len().max(self.thinned_streams.len()) >= BATCH_JOBS
            || self.drafts.iter().map(|(it, _)| it.segment.len).sum::<u64>()
                >= core.config.sizes.segment_max
    }
}

impl Core {
    pub(super) fn compaction_worker(&self) -> CoreWorker<'_> {
        let files = (&*self.services.blocks, self.log().ring.directory());
        Worker::new(
            CheckpointTurns::new(self, false),
            files,
            &self.config.sizes,
            &*self.config.clock,
        )
    }

    /// Compacts until one batch is full or no stream is due, and returns whether it did anything.
    /// With `may_wait`, streams that are still losing entries are put off.
    pub fn compact_if_due(&self, may_wait: bool) -> Result<bool> {
        self.check_writable()?;
        // If this thread has a transaction open, a checkpoint would deadlock on it.
        self.shared.lock().check_usable(Requester::default())?;
        let mut compactor = self.compactor.lock();
        self.hold_room_to_compact();
        if !compactor.begin_round(&mut CheckpointTurns::new(self, false), !may_wait)? {
            return Ok(false);
        }
        let (mut worker, mut batch) = (self.compaction_worker(), Batch::default());
        self.shared.lock().compactions.is_running = true;
        let filled = self.fill(&mut compactor, &mut worker, &mut batch, may_wait);
        let adopted = self.adopt(&mut batch);
        self.shared.lock().compactions.is_running = false;
        filled.and(adopted)
    }

    /// Writes anew the segment `file`, if that still holds the entry `at`.
    pub(super) fn rewrite_segment(&self, file: FileId, at: EntryPlace) -> Result<()> {
        let mut compactor = self.compactor.lock();
        let source = self.shared.lock().state.stream(at.stream).and_then(|stream| {
            stream.extents.stored_from(at.ordinal).next().map(|it| it.source(at.stream))
        });
        let Some(Source::Segment(segment)) = source.filter(|it| it.file() == Some(file)) else {
            return Ok(());
        };
        let ordinals = segment.span.ordinals();
        let job = Job { stream: at.stream, ordinals, live_bytes: segment.len };
        // This frees nothing, so it must not take the reserve.
        self.measure_free_space();
        if job.live_bytes > self.room_to_compact() {
            return Err(Error::DiskFull);
        }
        // The file may have become shorter than the map that readers have of it.
        self.services.blocks.forget(file);
        let (mut worker, mut batch) = (self.compaction_worker(), Batch::default());
        let written = self.run_job(&mut compactor, &mut worker, &job, &mut batch);
        written.and(self.adopt(&mut batch).map(drop))
    }

    fn fill(
        &self,
        compactor: &mut Compactor,
        worker: &mut CoreWorker,
        batch: &mut Batch,
        may_wait: bool,
    ) -> Result<()> {
        while !batch.is_full(self)
            && let Some(stream) = compactor.next_due(worker)?
        {
            let is_disk_full =
                self.services.admission.is_disk_full(&self.shared.lock().state, self.log());
            let goal = if is_disk_full { Goal::Room } else { Goal::Proportion };
            let plan = compactor.plan(worker, stream, (goal, self.room_to_compact()), may_wait)?;
            batch.thinned_streams.extend(plan.thins_tails.then_some(stream));
            for job in &plan.jobs {
                if batch.is_full(self) || !self.find_room_for(job) {
                    Compactor::defer(&mut worker.turns, stream)?;
                    break;
                }
                match self.run_job(compactor, worker, job, batch) {
                    Err(error @ Error::Damaged(_)) => {
                        tracing::error!("{error}; compaction leaves the file as it is");
                    }
                    outcome => outcome?,
                }
            }
        }
        Ok(())
    }

    pub(super) fn run_job(
        &self,
        compactor: &mut Compactor,
        worker: &mut CoreWorker,
        job: &Job,
        batch: &mut Batch,
    ) -> Result<()> {
        // No checkpoint runs while this is held, so none is appending to the segments.
        let mut checkpointer = self.checkpointer.lock();
        let Some(inputs) = worker.inputs_of(job)? else { return Ok(()) };
        let unsealed = inputs.segments.iter().filter(|it| !it.sealed);
        checkpointer.adoptions.closed.extend(unsealed.map(SegmentRef::file));
        drop(checkpointer);

        let number = self.log().manifest.lock().new_file_number();
        let draft = worker.rewrite(&inputs, number).inspect_err(|error| {
            let path_of = |it: &SegmentRef| self.log().ring.directory().path(it.file());
            if let Error::Damaged(damage) = error {
                let damaged = inputs.segments.iter().filter(|it| path_of(it) == damage.path);
                damaged.for_each(|it| compactor.note_damage(it));
            }
        })?;
        batch.drafts.extend(draft.map(|draft| (draft, inputs.segments)));
        Ok(())
    }

    /// Empties the batch, and returns whether it had anything. Its drafts are adopted or unlinked
    /// within one hold of the checkpointer's lock, so nothing else meets one that is neither.
    pub(super) fn adopt(&self, batch: &mut Batch) -> Result<bool> {
        let Batch { drafts, thinned_streams } = mem::take(batch);
        let mut checkpointer = self.checkpointer.lock();
        if drafts.is_empty() && thinned_streams.is_empty() {
            checkpointer.adoptions.closed.clear();
            return Ok(false);
        }
        drafts.iter().for_each(|(draft, _)| checkpointer.adoptions.offer(draft.clone()));
        let outcome = self.checkpoint_thinning(&mut checkpointer, &thinned_streams);
        if let Err(Error::Failed(_)) = outcome {
            // Either manifest may be the one on disk. The next open unlinks what it does not need.
            return outcome.map(|()| false);
        }
        let withdrawn = checkpointer.adoptions.withdraw(self.log().ring.directory());
        for (Compacted { segment, .. }, replaced) in &drafts {
            if !withdrawn.contains(&segment.rewrite) {
                self.retire(&mut checkpointer, segment, replaced);
            }
        }
        outcome?;
        self.unlink_obsolete(&mut checkpointer);
        if !thinned_streams.is_empty() {
            // Only another checkpoint can free the tail files that now have dead blocks.
            self.run_checkpoint(&mut checkpointer, false)?;
        }
        Ok(true)
    }

    /// Unlike other dead segments, those that a draft has replaced need not wait for another
    /// checkpoint. The one that adopted the draft has already let go of them.
    fn retire(&self, checkpointer: &mut Checkpointer, draft: &SegmentRef, replaced: &[SegmentRef]) {
        let Shared { state, compactions, .. } = &mut *self.shared.lock();
        let files = replaced.iter().map(SegmentRef::file);
        checkpointer.let_go(files.filter(|file| state.files.dead_segments.remove(file)));
        let replaced_bytes: u64 = replaced.iter().map(|it| it.len).sum();
        state.review_size(draft.stream);
        compactions.segments += 1;
        compactions.written_bytes += draft.len;
        compactions.freed_bytes += replaced_bytes.saturating_sub(draft.len);
    }

    /// Makes a checkpoint that drops the dead entries from these streams' tail blocks.
    pub(super) fn checkpoint_thinning(
        &self,
        checkpointer: &mut Checkpointer,
        streams: &[u64],
    ) -> Result<()> {
        let mark = |thins: bool| {
            let mut turns = CheckpointTurns::new(self, false);
            streams.chunks(BATCH_JOBS).try_for_each(|streams| {
                turns.take(|turn| streams.iter().for_each(|it| turn.state.thin_tails(*it, thins)))
            })
        };
        let outcome = mark(true).and_then(|()| self.run_checkpoint(checkpointer, false));
        outcome.and(mark(false))
    }
}
