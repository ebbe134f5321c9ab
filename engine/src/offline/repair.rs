//! Turns a salvaged snapshot into a store that opens and verifies.
//!
//! Nothing that the old store needs is changed before the new manifest is renamed
//! into place, so a repair that stops earlier can simply be run again:
//!
//! 1. Give each file that will be removed a link in the quarantine. If this came after step 3,
//!    a crash between the two would let the next open unlink those files as leftovers.
//!
//! 2. Write the blocks that have to move, and then new journals, all under new names.
//!
//! 3. Replace the manifest.
//!
//! 4. Unlink the files of step 1. If this came before step 3, a crash would leave the old
//!    manifest without its files.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::blocks::Piece;
use super::finding::Finding;
use super::quarantine::Quarantine;
use super::salvage::{add_tombstones, restore_id_order, set_counters};
use super::snapshot::Snapshot;
use super::survey::Listing;
use super::verify::Verification;
use crate::checkpoint::{Rewriter, Sizes};
use crate::env::{FileSystem, OsFileSystem};
use crate::error::{Error, Result};
use crate::format::{FOLDERS, FileId, Manifest};
use crate::state::{Compacted, Extent, Stream};
use crate::storage::{ManifestFile, Source, StoreLock};
use crate::sync::Mutex;

/// A plan to repair a store, which holds the store's lock until it is dropped.
pub struct Repair {
    snapshot: Snapshot,
    verification: Verification,
    listing: Listing,
    /// Segments and tail files whose sound, live blocks move elsewhere.
    rewritten: BTreeSet<FileId>,
    quarantined: Vec<FileId>,
    lock: StoreLock,
}

/// What [`Repair::apply`] did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Repaired {
    /// The folder that holds the originals.
    pub quarantine: PathBuf,
}

impl Repair {
    /// Locks and verifies the store in `root`, and changes nothing.
    pub fn plan(root: &Path, progress: impl FnMut(u64, u64)) -> Result<Self> {
        Self::plan_on(Arc::new(OsFileSystem), root, progress)
    }

    /// Like [`Self::plan`], on another file system.
    pub fn plan_on(
        file_system: Arc<dyn FileSystem>,
        root: &Path,
        progress: impl FnMut(u64, u64),
    ) -> Result<Self> {
        let lock = StoreLock::acquire(&file_system, root)?;
        let mut snapshot = Snapshot::open_on(file_system, root)?;
        let verification = snapshot.verify(progress)?;
        verification.findings.iter().for_each(|it| forget_lost(&mut snapshot, it));
        if !verification.findings.is_empty() {
            snapshot.forget_position();
        }
        for &stream in &verification.disordered {
            restore_id_order(&mut snapshot.state, &snapshot.blocks, stream)?;
        }

        let holds_blocks = |file: &FileId| file.is_segment() || matches!(file, FileId::Tail(_));
        let damaged = verification.findings.iter().filter_map(|it| it.file_id);
        let rewritten: BTreeSet<FileId> = damaged.filter(holds_blocks).collect();
        let needed = snapshot.files().map(|(file, _)| file).filter(holds_blocks);
        let kept: BTreeSet<FileId> = needed.filter(|it| !rewritten.contains(it)).collect();
        let listing = snapshot.listing()?;
        let mut quarantined = listing.files.clone();
        quarantined.retain(|file| !kept.contains(file));
        Ok(Self { snapshot, verification, listing, rewritten, quarantined, lock })
    }

    /// The damage that was found, with the entries that are lost to it. If there is none, there
    /// is nothing to repair.
    pub fn findings(&self) -> &[Finding] {
        &self.verification.findings
    }

    /// What else is lost, or may be undone.
    pub fn consequences(&self) -> &[String] {
        self.snapshot.consequences()
    }

    /// The damaged files whose sound blocks are written again, with a new index.
    pub fn rewritten_files(&self) -> impl Iterator<Item = PathBuf> {
        let present = self.rewritten.iter().filter(|it| self.listing.has(**it));
        present.map(|file| file.path())
    }

    /// The files that move to the quarantine, besides the manifest.
    pub fn quarantined_files(&self) -> impl ExactSizeIterator<Item = PathBuf> {
        self.quarantined.iter().map(|file| file.path())
    }

    /// The numbers of streams and of live entries that the repaired store has.
    pub fn remainder(&self) -> (u64, u64) {
        let state = &self.snapshot.state;
        (state.object_count(), state.streams().map(Stream::len).sum())
    }

    /// The number of values that the repaired store has.
    pub fn kept_values(&self) -> u64 {
        self.snapshot.state.values.len()
    }

    /// Carries the plan out. `progress` is told the bytes copied so far and in all.
    pub fn apply(mut self, mut progress: impl FnMut(u64, u64)) -> Result<Repaired> {
        self.lock.complete()?;
        let directory = self.snapshot.directory.clone();
        let quarantine = Quarantine::create(&directory)?;
        quarantine.keep(&[&self.quarantined[..], &[FileId::Manifest]].concat())?;

        let numbers = self.listing.files.iter().filter_map(|file| file.number());
        let next_file = numbers.fold(self.snapshot.manifest.next_file, u64::max);
        let manifest = Mutex::new(ManifestFile::unwritten(directory.clone(), next_file));
        let mut rewriter = Rewriter::new(&directory, &manifest);
        let moved =
            |stream: &Stream| self.moving(stream).map(|it| it.bytes().stored()).sum::<u64>();
        let (mut done, total) = (0, self.snapshot.state.streams().map(moved).sum());
        for view in self.snapshot.streams() {
            self.move_blocks(view.stream, &mut rewriter, &quarantine, &mut |bytes| {
                done += bytes;
                progress(done, total);
            })?;
        }

        self.fold_kept_segments()?;
        let (old, end) = (&self.snapshot.manifest, self.snapshot.end);
        let mut kept = Manifest { sequence: end.sequence, ..old.clone() };
        kept.tails.retain(|it| !self.rewritten.contains(&FileId::Tail(it.number)));
        let (journals, created) = rewriter.finish(&mut self.snapshot.state, kept)?;
        // The new log starts past every old frame. If an old log file survived a crash with
        // frames beyond the new start, the next open would refuse the manifest as older than
        // the log.
        let ring_end = old.log_start + old.logs.iter().map(|it| it.len).sum::<u64>();
        let log_start = ring_end.max(end.position);
        // Like a new store's manifest, this one lists no log file. The next open creates one.
        manifest.lock().replace(Manifest {
            sequence: end.sequence,
            epoch: end.epoch.saturating_add(1),
            log_start,
            replay_from: log_start,
            next_object: self.snapshot.state.next_object,
            ..journals
        })?;

        for &file in self.quarantined.iter().filter(|it| !created.contains(it)) {
            quarantine.remove_original(file)?;
        }
        FOLDERS.into_iter().try_for_each(|it| directory.sync_folder(it))?;
        Ok(Repaired { quarantine: quarantine.folder.root })
    }

    /// Folds the compacted segments that stay, since a snapshot has a tombstone for every gap.
    fn fold_kept_segments(&mut self) -> Result<()> {
        let Snapshot { state, blocks, .. } = &mut self.snapshot;
        let sources = state.streams().flat_map(|stream| {
            stream.extents.stored_from(0).map(|extent| extent.source(stream.number()))
        });
        let kept = sources.filter_map(|source| match source {
            Source::Segment(it) if it.has_gap_map() && !self.rewritten.contains(&it.file()) => {
                Some(it)
            }
            _ => None,
        });
        for segment in Vec::from_iter(kept) {
            let compacted = Compacted { segment, gaps: blocks.store.gaps(&segment)? };
            blocks.store.forget(segment.file());
            state.adopt(&compacted).map_err(|problem| Error::Internal(problem.0))?;
        }
        Ok(())
    }

    /// The extents that are only in the log, or in a damaged file.
    fn moving<'a>(&'a self, stream: &'a Stream) -> impl Iterator<Item = &'a Extent> {
        stream.extents.list().iter().filter(|extent| {
            let file = extent.source(stream.number()).file();
            file.is_none_or(|file| self.rewritten.contains(&file))
        })
    }

    fn move_blocks(
        &self,
        stream: &Stream,
        rewriter: &mut Rewriter,
        quarantine: &Quarantine,
        advance: &mut dyn FnMut(u64),
    ) -> Result<()> {
        let blocks = &self.snapshot.blocks;
        let has_run = stream.extents.bytes().memory >= Sizes::default().segment_run;
        let logged: Vec<&Extent> = self.moving(stream).filter(|it| it.is_in_memory()).collect();
        let stored = self.moving(stream).filter(|it| !it.is_in_memory());
        let runs = stored.map(|it| (vec![it], it.is_segment()));
        for (extents, to_segment) in runs.chain([(logged, has_run)]) {
            let job = Rewriter::job(stream);
            let mut segments = rewriter.segments(&blocks.store, stream.number(), &job)?;
            for extent in extents {
                let pieces = blocks.pieces(stream, extent)?.map_err(changed)?;
                let is_live = |piece: &&Piece| stream.count(piece.span().ordinals()) > 0;
                for piece in pieces.iter().filter(is_live) {
                    let block = blocks.load(stream, piece)?.map_err(changed)?;
                    let name =
                        FileId::Segment { stream: stream.number(), first: block.ordinals().start };
                    // A segment is named after its first ordinal, so one that started with this
                    // block would overwrite the damaged segment. That must stay until the
                    // manifest is replaced, so the block goes to the tail journal instead.
                    if !to_segment || Some(name) == extent.own_file(stream.number()) {
                        rewriter.write_to_tail(stream.number(), &block)?;
                        continue;
                    }
                    // A leftover file of this name may be hard-linked into the quarantine. It
                    // is unlinked first, or creating the segment would truncate that copy too.
                    if self.quarantined.binary_search(&name).is_ok() {
                        quarantine.remove_original(name)?;
                    }
                    rewriter.write_to_segment(&mut segments, stream.number(), &block)?;
                }
                blocks.release(stream, extent);
                advance(extent.bytes().stored());
            }
            rewriter.seal(segments)?;
        }
        Ok(())
    }
}

/// Deletes the entries that a finding reports as lost.
fn forget_lost(snapshot: &mut Snapshot, finding: &Finding) {
    let Some((number, ordinals)) = finding.lost.clone().filter(|_| finding.entries > 0) else {
        return;
    };
    let end = ordinals.end;
    add_tombstones(&mut snapshot.state, number, ordinals);
    // A group's lag is computed from counters, unless `max_deleted` shows that there is a hole
    // in the stream. So it is raised, as a delete would raise it.
    if snapshot.state[number].counters.head < end {
        let last = finding.ids.as_ref().map(|ids| *ids.end());
        set_counters(&mut snapshot.state, number, |it| {
            it.max_deleted = it.max_deleted.max(last.unwrap_or(it.last_id).min(it.last_id));
        });
    }
}

/// The error for a block that was readable when the repair was planned, and no longer is.
fn changed(finding: Finding) -> Error {
    Error::damaged(&finding.file, finding.offset, finding.problem)
}

impl fmt::Debug for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Repair").field("findings", &self.findings()).finish_non_exhaustive()
    }
}
