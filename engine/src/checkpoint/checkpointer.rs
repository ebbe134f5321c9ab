//! The three phases of a checkpoint, and what carries over when one fails.

use std::any::Any;
use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;

use super::cut::{Job, plan_new_entries, plan_tail_compaction};
use super::journals::{Compaction, JournalWriter};
use super::output::{Output, Placement};
use super::packing::Packer;
use super::segments::SegmentWriter;
use super::sizes::Sizes;
use super::tails::TailWriter;
use crate::error::{Error, Result};
use crate::format::{BlockEncoder, Decoded, Effect, FileId, ListedFile, Location, Manifest};
use crate::log::{BatchBoundary, CommitLog};
use crate::state::State;
use crate::storage::{BlockStore, Pace};

pub(crate) struct Checkpointer {
    log: Arc<CommitLog>,
    blocks: Arc<BlockStore>,
    sizes: Sizes,
    /// The last checkpoint. The log may have grown since.
    last: Manifest,
    catalog: JournalWriter,
    pel: JournalWriter,
    /// Streams that may have entries that no checkpoint has placed.
    streams: BTreeSet<u64>,
    /// Segments that the last durable checkpoint needs and the state does not.
    doomed: BTreeSet<FileId>,
    /// Tail files that the last cut found empty, while space was short.
    empty_tails: BTreeSet<FileId>,
    /// Files that only reads still need.
    unneeded: Vec<FileId>,
    /// Tail files that hold a live block that cannot be read.
    stuck_tails: BTreeSet<FileId>,
    failure: Option<Error>,
}

/// The state at one commit.
pub(crate) struct Cut {
    sequence: u64,
    /// A batch boundary at or before it.
    written: BatchBoundary,
    next_stream: u64,
    jobs: Vec<Job>,
    /// Tail files that the jobs leave empty.
    victims: BTreeSet<u64>,
    catalog: Option<Compaction>,
    pel: Option<Compaction>,
    _garbage: Vec<Box<dyn Send + Any>>,
}

/// Where a durable checkpoint has put entries.
pub(crate) struct Placements(Vec<Placement>);

impl Checkpointer {
    pub fn new(log: Arc<CommitLog>, blocks: Arc<BlockStore>, sizes: Sizes) -> Self {
        let last = log.manifest.lock().current().clone();
        Self {
            log,
            blocks,
            sizes,
            last,
            catalog: JournalWriter::new(FileId::Catalog),
            pel: JournalWriter::new(FileId::Pel),
            streams: BTreeSet::new(),
            doomed: BTreeSet::new(),
            empty_tails: BTreeSet::new(),
            unneeded: Vec::new(),
            stuck_tails: BTreeSet::new(),
            failure: None,
        }
    }

    pub fn is_failing(&self) -> bool {
        self.failure.is_some()
    }

    pub fn last(&self) -> &Manifest {
        &self.last
    }

    /// Call it under the state lock, between two commits.
    pub fn capture(&mut self, state: &mut State, sequence: u64) -> Cut {
        let (records, streams) = state.take_changes();
        self.catalog.add_changes(records.catalog);
        self.pel.add_changes(records.pel);
        self.streams.extend(streams);
        self.doomed.append(&mut state.changes.dead_files);

        // Short of space, write as little as possible. After any other failure
        // start both journals afresh, in case one of them was the cause.
        let may_copy = !self.failure.as_ref().is_some_and(Error::is_out_of_space);
        let must_compact = may_copy && self.is_failing();
        let (totals, slack) = (state.totals, self.sizes.journal_slack());
        let catalog = (must_compact
            || (may_copy && self.catalog.is_mostly_dead(self.last.catalog, totals.catalog, slack)))
        .then(|| self.catalog.compaction(state.describe_catalog(), totals.catalog));
        let pel = (must_compact
            || (may_copy && self.pel.is_mostly_dead(self.last.pel, totals.pel, slack)))
        .then(|| self.pel.compaction(state.describe_groups(), totals.pel));

        let mut jobs = plan_new_entries(state, &self.streams, &self.sizes, may_copy);
        let may_copy_from = |file| may_copy && !self.stuck_tails.contains(&FileId::Tail(file));
        let victims =
            plan_tail_compaction(state, &self.last.tails, &mut jobs, &self.sizes, may_copy_from);
        // With nothing to be copied out of them, the victims are empty already.
        let empty = victims.iter().filter(|_| !may_copy);
        self.empty_tails = empty.map(|file| FileId::Tail(*file)).collect();
        let (written, _garbage) = (self.log.written(), mem::take(&mut state.changes.garbage));
        Cut {
            sequence,
            written,
            next_stream: state.next_stream,
            jobs,
            victims,
            catalog,
            pel,
            _garbage,
        }
    }

    /// Makes the cut durable. If that fails nothing is lost, and the next cut includes this one.
    pub fn write(&mut self, cut: &Cut) -> Result<Placements> {
        // Under the lax policies the log may lag. Its end would then be lost to a
        // power cut, while the files below say that later commits had happened.
        let synced = self.log.sync()?;
        let replay_from =
            if synced.sequence == cut.sequence { synced } else { cut.written }.position;

        let log = self.log.clone();
        let mut output = Output::new(log.ring.directory(), &log.manifest);
        match self
            .write_files(cut, &mut output)
            .and_then(|next| self.commit(cut, replay_from, next))
        {
            Ok(()) => Ok(Placements(output.placements)),
            Err(error @ Error::Failed(_)) => Err(log.fail(error)),
            Err(error) => {
                let created = mem::take(&mut output.created);
                drop(output);
                created.into_iter().for_each(|file| log.ring.directory().discard(file));
                self.failure = Some(error.clone());
                Err(error)
            }
        }
    }

    /// Returns the journals that the next manifest lists.
    fn write_files(&mut self, cut: &Cut, output: &mut Output) -> Result<Manifest> {
        let tails = self.write_blocks(cut, output)?;
        let mut placements = Vec::new();
        output.placements.iter().for_each(|it| it.effect().encode(&mut placements));
        let catalog =
            self.catalog.write(output, self.last.catalog, cut.catalog.as_ref(), &placements)?;
        let pel = self.pel.write(output, self.last.pel, cut.pel.as_ref(), &[])?;
        output.sync()?;
        Ok(Manifest { catalog, pel, tails, ..Manifest::default() })
    }

    fn write_blocks(&mut self, cut: &Cut, output: &mut Output) -> Result<Vec<ListedFile>> {
        let mut packer =
            Packer::new(&self.blocks, &self.sizes, BlockEncoder::new(output.directory.store));
        let mut tails =
            TailWriter::new(self.last.tails.clone(), &cut.victims, self.sizes.tail_file());
        for job in &cut.jobs {
            if let Some(segment) = &job.segment {
                let mut segments = SegmentWriter::new(output, &self.blocks, job.stream, segment)?;
                packer.pack(job, |block| {
                    self.give_way(cut);
                    segments.write(output, block)
                })?;
                segments.finish(output)?;
            } else {
                packer.pack(job, |block| {
                    self.give_way(cut);
                    block.map_or(Ok(()), |block| tails.write(output, job.stream, block))
                })?;
            }
        }
        let mut files = tails.finish(output)?;
        files.retain(|it| {
            !cut.victims.contains(&it.number)
                || packer.unreadable.contains(&FileId::Tail(it.number))
        });
        self.stuck_tails.append(&mut packer.unreadable);
        Ok(files)
    }

    /// A thread that wakes on this one's core would otherwise wait out its time
    /// slice. Under heavy writes it is the checkpoint that must not be late.
    fn give_way(&self, cut: &Cut) {
        if self.log.claimed().saturating_sub(cut.written.position) < self.sizes.log_max / 64 {
            std::thread::yield_now();
        }
    }

    fn commit(&mut self, cut: &Cut, replay_from: u64, journals: Manifest) -> Result<()> {
        let mut manifest = self.log.manifest.lock();
        let Manifest { log_start, ref logs, .. } = *manifest.current();
        let (sequence, epoch, next_stream) = (cut.sequence, self.log.epoch, cut.next_stream);
        let next = Manifest {
            sequence,
            replay_from,
            epoch,
            log_start,
            logs: logs.clone(),
            next_stream,
            ..journals
        };
        self.log.ring.release(&mut manifest, next, self.sizes.log_max)?;

        let old = mem::replace(&mut self.last, manifest.current().clone());
        let listed: BTreeSet<FileId> = self.last.journals().map(|(file, _)| file).collect();
        self.unneeded
            .extend(old.journals().map(|(file, _)| file).filter(|file| !listed.contains(file)));
        self.unneeded.extend(mem::take(&mut self.doomed));
        self.stuck_tails.retain(|file| listed.contains(file));
        self.blocks.set_tails(&self.last.tails);
        self.catalog.settle();
        self.pel.settle();
        self.streams.clear();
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
        for files in [&mut self.doomed, &mut self.empty_tails] {
            has_freed |=
                files.extract_if(.., |file| self.blocks.try_discard(Pace::AtOnce, *file)).count()
                    > 0;
        }
        self.log.ring.reserves.release_for_checkpoint() || has_freed
    }
}

impl Placement {
    fn effect(&self) -> Effect<'static> {
        Effect::Place { stream: self.stream, span: self.span, location: self.location }
    }
}

impl Placements {
    /// Tells the state of up to `count` of them, and says whether any are left.
    pub fn publish(&mut self, state: &mut State, count: usize) -> Decoded<bool> {
        for placement in self.0.drain(self.0.len().saturating_sub(count)..) {
            let Placement { stream, span, location } = placement;
            if state.get(stream).is_some() {
                state.apply(&placement.effect())?;
                state.recount(stream);
            } else if let Location::Segment { .. } = location {
                state.changes.dead_files.insert(FileId::Segment { stream, first: span.first });
            }
        }
        Ok(!self.0.is_empty())
    }
}
