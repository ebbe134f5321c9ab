//! The phases of a checkpoint, and what carries over when one fails.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;

use super::capture::{Capture, Cut};
use super::output::Output;
use super::packing::Packer;
use super::placements::Placements;
use super::plan::plan_jobs;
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
    /// The last checkpoint. The log may have grown since.
    last: Manifest,
    capture: Capture,
    /// Segments that the last durable checkpoint needs and the state does not.
    dead_segments: BTreeSet<FileId>,
    /// Tail files that the last cut found empty, while space was short.
    empty_tails: BTreeSet<FileId>,
    /// Files that only reads still need.
    unneeded: Vec<FileId>,
    /// Tail files that hold a live block that cannot be read.
    unreadable_tails: BTreeSet<FileId>,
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
            dead_segments: BTreeSet::new(),
            empty_tails: BTreeSet::new(),
            unneeded: Vec::new(),
            unreadable_tails: BTreeSet::new(),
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

    /// Makes a checkpoint. If that fails nothing is lost, and the next includes its work.
    /// The `last` one before the store closes completes any compaction.
    pub fn run(&mut self, turns: &mut impl Turns, is_last: bool) -> Result<Placements> {
        let log = self.log.clone();
        let mut output = Output::new(log.ring.directory(), &log.manifest);
        let cut = self.take_cut(turns, &mut output, is_last);
        turns.allow_transactions();
        match cut.and_then(|cut| self.write(cut, &mut output)) {
            Ok(()) => Ok(Placements::new(output.placements, mem::take(&mut self.capture.staged))),
            Err(Error::Closed) => Err(Error::Closed),
            Err(error @ Error::Failed(_)) => Err(log.fail(error)),
            Err(error) => {
                let (directory, created) = (output.directory, mem::take(&mut output.created));
                drop(output);
                created.into_iter().for_each(|file| directory.discard(file));
                self.capture.catalog.abandon_draft(directory);
                self.capture.pel.abandon_draft(directory);
                self.failure = Some(error.clone());
                Err(error)
            }
        }
    }

    /// After running out of space, a checkpoint writes as little as it can.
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
        let ((totals, tail_bytes), busy_turns) =
            self.capture.drain(turns, |Turn { state, .. }| {
                // A failed checkpoint has abandoned the draft, but could not tell the state.
                state.catalog_copy.take_if(|_| !has_draft);
                (state.totals, state.files.tail_bytes.clone())
            })?;
        if self.may_copy() {
            // A journal may have caused the last failure, so this checkpoint uses neither.
            self.capture.start_compactions(&self.last, totals, self.is_failing());
            // A compaction must outpace the changes that make a journal grow.
            let share = self.sizes.compaction_turns() + 2 * busy_turns;
            let most_turns = if is_last || self.is_failing() { u64::MAX } else { share };
            self.capture.compact(turns, output, most_turns)?;

            let tails = TailUse { files: &self.last.tails, live_bytes: &tail_bytes };
            let is_readable = |file| !self.unreadable_tails.contains(&FileId::Tail(file));
            self.capture.evacuated = tails.choose_evacuated(&self.sizes, is_readable);
            self.capture.stage_evacuated_streams(turns)?;
        }
        self.capture.cut(turns, &self.log)
    }

    fn write(&mut self, mut cut: Cut, output: &mut Output) -> Result<()> {
        self.dead_segments.append(&mut cut.dead_segments);
        // Under the lax policies the log may lag. Its end would then be lost to a
        // power cut, while the files below say that later commits had happened.
        let synced = self.log.sync()?;
        let replay_from =
            if synced.sequence == cut.sequence { synced } else { cut.written }.position;

        let tails = self.write_blocks(&cut, output)?;
        let (mut placements, mut draft_placements) = (Vec::new(), Vec::new());
        for placement in &output.placements {
            placement.effect().encode(&mut placements);
            if placement.stream < cut.copied_below {
                placement.effect().encode(&mut draft_placements);
            }
        }
        let Capture { catalog, pel, .. } = &mut self.capture;
        let catalog = catalog.write(output, self.last.catalog, &placements, &draft_placements)?;
        let pel = pel.write(output, self.last.pel, &[], &[])?;
        output.sync()?;
        self.commit(&cut, replay_from, Manifest { catalog, pel, tails, ..Manifest::default() })
    }

    fn write_blocks(&mut self, cut: &Cut, output: &mut Output) -> Result<Vec<ListedFile>> {
        let jobs = plan_jobs(&self.capture.staged, &self.sizes, self.may_copy());
        let in_use = TailUse { files: &self.last.tails, live_bytes: &cut.tail_bytes };
        let emptied = in_use.emptied_by(&jobs, &self.sizes);
        // If nothing is copied out of them, these files are empty already.
        let empty = emptied.iter().filter(|_| !self.may_copy());
        self.empty_tails = empty.map(|file| FileId::Tail(*file)).collect();

        let mut packer =
            Packer::new(&self.blocks, &self.sizes, BlockEncoder::new(output.directory.store));
        let mut tails = TailWriter::new(self.last.tails.clone(), &emptied, self.sizes.tail_file());
        for job in &jobs {
            if let Some(segment) = job.segment {
                let mut segments = SegmentWriter::new(output, &self.blocks, job.stream, segment)?;
                packer.pack(job, |block| {
                    self.yield_unless_behind(cut);
                    segments.write(output, block)
                })?;
                segments.finish(output)?;
            } else {
                packer.pack(job, |block| {
                    self.yield_unless_behind(cut);
                    block.map_or(Ok(()), |block| tails.write(output, job.stream, block))
                })?;
            }
        }
        let mut files = tails.finish(output)?;
        files.retain(|it| {
            !emptied.contains(&it.number) || packer.unreadable.contains(&FileId::Tail(it.number))
        });
        self.unreadable_tails.append(&mut packer.unreadable);
        Ok(files)
    }

    /// A thread that wakes on this one's core would otherwise wait out its time
    /// slice. Under heavy writes it is the checkpoint that must not be late.
    fn yield_unless_behind(&self, cut: &Cut) {
        if self.log.claimed().saturating_sub(cut.written.position) < self.sizes.log_max / 64 {
            std::thread::yield_now();
        }
    }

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
        self.unreadable_tails.retain(|file| listed.contains(file));
        self.blocks.set_tails(&self.last.tails);
        self.capture.catalog.settle();
        self.capture.pel.settle();
        self.failure = None;
        Ok(())
    }

    /// Unlinks the files that nothing needs. Call it only once the state has been
    /// told of the last placements, or it could still send a read to one of them.
    /// Once `pace` gives none, the rest is left for the next call. Says whether any file went.
    pub fn unlink_obsolete(&mut self, pace: impl Fn() -> Option<Pace>) -> bool {
        let goes = |file: &mut FileId| pace().is_some_and(|it| self.blocks.try_discard(it, *file));
        self.unneeded.extract_if(.., goes).count() > 0
    }

    /// After a checkpoint has run out of space, frees what can be freed without
    /// one, and says whether there was anything. The log is synced past the trims
    /// that emptied these files, so no recovery will read those either.
    pub fn free_space(&mut self) -> bool {
        let mut has_freed = false;
        for files in [&mut self.dead_segments, &mut self.empty_tails] {
            has_freed |=
                files.extract_if(.., |file| self.blocks.try_discard(Pace::AtOnce, *file)).count()
                    > 0;
        }
        self.log.ring.reserves.release_for_checkpoint() || has_freed
    }
}
