//! The phases of a checkpoint, and what carries over when one fails.

mod purging;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use self::purging::Condemned;
pub(crate) use self::purging::Need;
use super::adoption::Adoptions;
use super::capture::{Capture, Cut};
use super::compaction::Live;
use super::output::Output;
use super::packing::Packer;
use super::placements::{PlacementRecords, Placements};
use super::plan::Plan;
use super::segments::SegmentWriter;
use super::sizes::Sizes;
use super::tail_compaction::TailUse;
use super::tails::TailWriter;
use super::turns::{Turn, Turns};
use crate::error::{Error, Result};
use crate::format::{BlockEncoder, FileId, ListedFile, Manifest};
use crate::log::CommitLog;
use crate::storage::{BlockStore, Pace};

pub(crate) struct Checkpointer {
    log: Arc<CommitLog>,
    blocks: Arc<BlockStore>,
    sizes: Sizes,
    /// The manifest that the last checkpoint wrote. Log files may have been added since, so its
    /// list of those can be out of date.
    last: Manifest,
    capture: Capture,
    pub adoptions: Adoptions,
    /// Segments with no live entry left. The last durable checkpoint still refers to them, so
    /// they are normally unlinked only after the next one.
    dead_segments: BTreeSet<FileId>,
    /// Tail files that had no live block at the last cut. They are recorded only after a
    /// checkpoint has run out of space, for [`Self::free_space`].
    empty_tails: BTreeSet<FileId>,
    /// Files that no checkpoint refers to any more. Each is unlinked once no reader has it
    /// pinned.
    unneeded: Vec<FileId>,
    /// Tail files that hold a live block that cannot be read, and why.
    unreadable_tails: BTreeMap<FileId, Error>,
    condemned: Condemned,
    failure: Option<Error>,
}

impl Checkpointer {
    pub fn new(log: Arc<CommitLog>, blocks: Arc<BlockStore>, sizes: Sizes) -> Self {
        let last = log.manifest.lock().current().clone();
        Self {
            log,
            blocks,
            sizes,
            last,
            capture: Capture::new(sizes),
            adoptions: Adoptions::default(),
            dead_segments: BTreeSet::new(),
            empty_tails: BTreeSet::new(),
            unneeded: Vec::new(),
            unreadable_tails: BTreeMap::new(),
            condemned: Condemned::default(),
            failure: None,
        }
    }

    pub fn is_failing(&self) -> bool {
        self.failure.is_some()
    }

    pub fn last(&self) -> &Manifest {
        &self.last
    }

    /// Whether a journal's compaction is waiting for more checkpoints.
    pub fn is_compacting(&self) -> bool {
        self.capture.is_compacting()
    }

    /// Makes a checkpoint. If that fails nothing is lost, and the next one includes its work.
    /// `is_last` says that the store is closing. A compaction does not resume after a restart,
    /// so the last checkpoint runs it to the end.
    pub fn run(&mut self, turns: &mut impl Turns, is_last: bool) -> Result<Placements> {
        let log = self.log.clone();
        let mut output = Output::new(log.ring.directory(), &log.manifest);
        output.closed.clone_from(&self.adoptions.closed);
        let cut = self.take_cut(turns, &mut output, is_last);
        turns.allow_transactions();
        match cut.and_then(|cut| self.write(cut, &mut output)) {
            Ok(()) => {
                let staged = mem::take(&mut self.capture.staged);
                let adopted = self.adoptions.complete();
                self.capture.has_folded |= adopted.iter().any(|it| it.segment.has_gap_map());
                Ok(Placements::new(output.placements, adopted, staged))
            }
            Err(Error::Closed) => Err(Error::Closed),
            Err(error @ Error::Failed(_)) => Err(log.fail(error)),
            Err(error) => {
                let (directory, created) = (output.directory, mem::take(&mut output.created));
                drop(output);
                created.into_iter().for_each(|file| directory.discard(file));
                self.capture.catalog.abandon_draft(directory);
                self.capture.pel.abandon_draft(directory);
                self.capture.values.abandon_draft(directory);
                self.condemned.fail(&error);
                self.failure = Some(error.clone());
                Err(error)
            }
        }
    }

    /// Whether this checkpoint may rewrite data that is already stored, in order to compact or
    /// merge it. After running out of space, a checkpoint writes as little as it can.
    fn may_copy(&self) -> bool {
        !self.failure.as_ref().is_some_and(Error::is_out_of_space)
    }

    fn take_cut(
        &mut self,
        turns: &mut impl Turns,
        output: &mut Output,
        is_last: bool,
    ) -> Result<Cut> {
        let has_draft = self.capture.catalog.draft.is_some();
        self.capture.evacuated.clear();
        let ((live, tail_bytes), busy_turns) =
            self.capture.drain(turns, |Turn { state, .. }| {
                // A checkpoint that fails abandons its draft without taking the state lock, so
                // the state may still be copying records for that draft.
                state.catalog_copy.take_if(|_| !has_draft);
                (Live::of(state), state.files.tail_bytes.clone())
            })?;
        if self.may_copy() {
            // A damaged journal may have caused the last failure. So after a failure all
            // journals are replaced by new ones, rather than appended to.
            let (is_forced, condemned) = (self.is_failing(), &self.condemned.files);
            self.capture.start_compactions(&self.last, live, is_forced, condemned);
            // Journals grow faster when clients are busy, so the compaction gets extra turns in
            // proportion to those that the draining took. Otherwise it could fall behind.
            let share = self.sizes.compaction_turns() + 2 * busy_turns;
            let most_turns = if is_last || self.is_failing() { u64::MAX } else { share };
            self.capture.compact(turns, output, most_turns)?;

            let tails = TailUse { files: &self.last.tails, live_bytes: &tail_bytes, condemned };
            let is_readable = |file| !self.unreadable_tails.contains_key(&FileId::Tail(file));
            self.capture.evacuated = tails.choose_evacuated(&self.sizes, is_readable);
            self.capture.stage_evacuated_streams(turns)?;
        }
        self.capture.cut(turns, &self.log, |state| self.adoptions.choose(state))
    }

    fn write(&mut self, mut cut: Cut, output: &mut Output) -> Result<()> {
        self.dead_segments.append(&mut cut.dead_segments);
        if cut.has_lost_most_blocks {
            self.blocks.clear_cache();
        }
        // The log is synced first. Unless the fsync policy is `always`, it may not be durable
        // up to the cut. If the files below were written first, a power cut could lose the end
        // of the log, while those files held the results of the lost commits. On the leader
        // of a replica set this waits until the set has committed the cut, for a like reason:
        // a checkpoint cannot be rolled back.
        let synced = self.log.sync()?;
        let replay_from =
            if synced.sequence == cut.sequence { synced } else { cut.written }.position;

        self.adoptions.place(output)?;
        let tails = self.write_blocks(&cut, output)?;
        let (placements, mut draft_placements) =
            (mem::take(&mut output.placements), PlacementRecords::default());
        if cut.copied_below > 0 {
            let copied = placements.iter().filter(|it| it.stream < cut.copied_below);
            copied.for_each(|it| draft_placements.push(it));
        }
        let Capture { catalog, pel, values, .. } = &mut self.capture;
        if catalog.draft.as_ref().is_some_and(|draft| draft.is_complete) {
            // Once it has its final name, a repair that finds no manifest will trust it. The
            // blocks that it names must be durable by then.
            output.sync()?;
        }
        let catalog = catalog.write(
            output,
            self.last.catalog,
            &self.adoptions.records(&placements, u64::MAX),
            &self.adoptions.records(&draft_placements, cut.copied_below),
        )?;
        output.placements = placements;
        let pel = pel.write(output, self.last.pel, &[], &[])?;
        let values = values.write(output, self.last.values, cut.sequence)?;
        // The files are synced before the manifest lists them. The new manifest also releases
        // the log that holds the same commits, so in the other order a power cut could leave
        // those commits in neither place.
        output.sync()?;
        self.commit(
            &cut,
            replay_from,
            Manifest { catalog, pel, values, tails, ..Manifest::default() },
        )
    }

    fn write_blocks(&mut self, cut: &Cut, output: &mut Output) -> Result<Vec<ListedFile>> {
        let plan = Plan::new(&self.capture.staged, &self.sizes, self.may_copy());
        let condemned = &self.condemned.files;
        let in_use = TailUse { files: &self.last.tails, live_bytes: &cut.tail_bytes, condemned };
        let emptied = in_use.emptied_by(&plan, &self.sizes);
        // When nothing is copied, `emptied` holds only files that have no live block even now.
        // Those can be unlinked even if this checkpoint fails.
        let empty = emptied.iter().filter(|_| !self.may_copy());
        self.empty_tails = empty.map(|file| FileId::Tail(*file)).collect();

        let mut packer =
            Packer::new(&self.blocks, &self.sizes, BlockEncoder::new(output.directory.store));
        let mut tails = TailWriter::new(self.last.tails.clone(), &emptied, self.sizes.tail_file());
        let mut unyielded_bytes = 0;
        for job in plan.jobs() {
            if let Some(segment) = job.segment {
                let mut segments = SegmentWriter::new(output, &self.blocks, job.stream, segment)?;
                packer.pack(&job, |block| {
                    self.yield_unless_behind(cut);
                    segments.write(output, block)
                })?;
                segments.finish(output)?;
            } else {
                packer.pack(&job, |block| {
                    // A yield takes about as long as encoding a small block.
                    unyielded_bytes += block.as_ref().map_or(0, |it| it.raw_len as usize);
                    if unyielded_bytes >= self.sizes.block {
                        unyielded_bytes = 0;
                        self.yield_unless_behind(cut);
                    }
                    block.map_or(Ok(()), |block| tails.write(output, job.stream, block))
                })?;
            }
        }
        let mut files = tails.finish(output)?;
        files.retain(|it| {
            !emptied.contains(&it.number)
                || packer.unreadable.contains_key(&FileId::Tail(it.number))
        });
        self.unreadable_tails.append(&mut packer.unreadable);
        Ok(files)
    }

    /// Yields the processor between blocks, so that a client's thread that wakes on this core
    /// does not have to wait for the end of this thread's time slice. It does not yield once
    /// the log has grown much since the cut, because writers stall if the checkpoint is late.
    fn yield_unless_behind(&self, cut: &Cut) {
        if self.log.claimed().saturating_sub(cut.written.position) < self.sizes.log_max / 64 {
            std::thread::yield_now();
        }
    }

    /// Replaces the manifest, which makes the checkpoint durable. Only then are the old files
    /// queued for unlinking: after a crash before that, recovery would still need them.
    fn commit(&mut self, cut: &Cut, replay_from: u64, journals: Manifest) -> Result<()> {
        let mut manifest = self.log.manifest.lock();
        let Manifest { log_start, ref logs, .. } = *manifest.current();
        let (sequence, epoch, next_object) = (cut.sequence, self.log.epoch, cut.next_object);
        let next = Manifest {
            sequence,
            replay_from,
            epoch,
            log_start,
            logs: logs.clone(),
            next_object,
            ..journals
        };
        self.log.ring.release(&mut manifest, next, self.sizes.log_max)?;

        let old = mem::replace(&mut self.last, manifest.current().clone());
        let listed: BTreeSet<FileId> = self.last.journals().map(|(file, _)| file).collect();
        self.unneeded
            .extend(old.journals().map(|(file, _)| file).filter(|file| !listed.contains(file)));
        self.unneeded.extend(mem::take(&mut self.dead_segments));
        self.unreadable_tails.retain(|file, _| listed.contains(file));
        self.blocks.set_tails(&self.last.tails);
        self.capture.catalog.clear_records();
        self.capture.pel.clear_records();
        self.capture.values.writer.clear_records();
        self.failure = None;
        drop(manifest);
        self.review_condemned(&listed);
        Ok(())
    }

    /// Takes files that neither the state nor the last checkpoint refers to, to unlink them.
    pub fn let_go(&mut self, files: impl Iterator<Item = FileId>) {
        self.unneeded.extend(files);
    }

    /// Unlinks the files that nothing needs, and returns whether there were any. Call it only
    /// after the last placements have been published. Until then the state has the blocks' old
    /// locations, and could send a read to an unlinked file.
    ///
    /// `pace` is asked before each file. If it returns `None`, the file is left for the next
    /// call.
    pub fn unlink_obsolete(&mut self, pace: impl Fn() -> Option<Pace>) -> bool {
        let goes = |file: &mut FileId| pace().is_some_and(|it| self.blocks.try_discard(it, *file));
        self.unneeded.extract_if(.., goes).count() > 0
    }

    /// After a checkpoint has run out of space, frees what can be freed without one, and
    /// returns whether there was anything.
    ///
    /// The manifest on disk still refers to these files. Unlinking them is safe only because
    /// the log has been synced past the trims that emptied them: recovery replays those trims,
    /// and so never reads the files. Before that sync, a crash would bring the entries back to
    /// life without their files.
    pub fn free_space(&mut self) -> bool {
        if self.log.sync().is_err() {
            return false;
        }
        let mut has_freed = false;
        for files in [&mut self.dead_segments, &mut self.empty_tails] {
            has_freed |=
                files.extract_if(.., |file| self.blocks.try_discard(Pace::AtOnce, *file)).count()
                    > 0;
        }
        self.log.ring.reserves.release_for_checkpoint() || has_freed
    }
}
