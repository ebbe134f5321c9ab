//! Checks every block, index and header against the state after replay.
//!
//! Only what that state needs is checked. Other files, and bytes past a file's valid length,
//! are left over from a crash or are being written by a running daemon.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use super::blocks::Piece;
use super::finding::Finding;
use super::read::Item;
use super::scan;
use super::snapshot::Snapshot;
use super::survey::header_of;
use crate::env::Access;
use crate::error::{Error, Result};
use crate::format::{Block, FILE_HEADER_BYTES, FOLDERS, FOOTER_BYTES, FileId, Span};
use crate::state::{Extent, Stream};
use crate::storage::{SegmentRef, Source, read_stored_gaps};
use crate::types::Id;

/// The outcome of [`Snapshot::verify`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Verification {
    /// All the damage that was found, including [`Snapshot::findings`].
    pub findings: Vec<Finding>,
    /// Things that are unusual, but are not damage.
    pub notes: Vec<String>,
    /// The number of streams.
    pub streams: u64,
    /// Live entries that were read.
    pub entries: u64,
    /// The number of strings and collections. Loading the snapshot has checked their records.
    pub values: u64,
    /// The files that make up the store.
    pub files: u64,
    /// Their valid bytes.
    pub bytes: u64,
    /// Streams whose IDs do not rise.
    pub(super) disordered: BTreeSet<u64>,
}

impl Snapshot {
    /// Reads everything. `progress` is told the bytes read so far and in all.
    pub fn verify(&self, mut progress: impl FnMut(u64, u64)) -> Result<Verification> {
        let tails = self.manifest.tails.iter().map(|it| it.len);
        let streams = self.state.streams().map(|it| it.extents.bytes().stored());
        let total = tails.chain(streams).sum();
        let mut verifier = Verifier {
            snapshot: self,
            outcome: Verification { values: self.state.values.len(), ..Verification::default() },
            progress: &mut |done| progress(done, total),
            done: 0,
            previous: Id::MIN,
        };
        for view in self.streams() {
            verifier.check_stream(view.stream)?;
        }
        for tail in &self.manifest.tails {
            verifier.check_tail(FileId::Tail(tail.number), tail.len)?;
        }
        let mut outcome = verifier.outcome;
        let suspected = std::mem::take(&mut outcome.findings);
        outcome.findings = [self.findings.clone(), self.confirm(suspected.clone())?].concat();
        self.check_moved(suspected, &mut outcome)?;
        self.check_folders(&mut outcome)?;
        Ok(outcome)
    }

    /// Reads the entries whose files were missing only because a running daemon had replaced them.
    fn check_moved(&self, mut suspected: Vec<Finding>, outcome: &mut Verification) -> Result<()> {
        if suspected.len() + self.findings.len() == outcome.findings.len() {
            return Ok(());
        }
        let confirmed = BTreeSet::from_iter(outcome.findings.iter().map(|it| it.file_id));
        suspected.retain(|it| !confirmed.contains(&it.file_id));
        let newer = self.reload()?;
        for (stream, ordinals) in suspected.iter().filter_map(|it| it.lost.as_ref()) {
            let Some(stream) = newer.state.stream(*stream) else { continue };
            newer.view(stream).read_ordinals(ordinals, |item| {
                match item {
                    Item::Entry(_) => outcome.entries += 1,
                    Item::Damage(finding) => finding.add_to(&mut outcome.findings),
                    Item::Removed(_) => {}
                }
                true
            })?;
        }
        Ok(())
    }

    /// The damage that `error` reports in the store's folder. Any other error is passed on.
    pub fn finding_of(&self, error: Error) -> Result<Finding> {
        Finding::from_error(&self.directory, error)
    }

    /// Every file that the store needs, except the manifest, with its valid length.
    pub(super) fn files(&self) -> impl Iterator<Item = (FileId, u64)> {
        let segments = self.state.streams().flat_map(|stream| {
            let extents = stream.extents.list().iter();
            extents.filter_map(|it| Some((it.own_file(stream.number())?, it.bytes().segments)))
        });
        self.manifest.files().chain(segments)
    }

    fn check_folders(&self, outcome: &mut Verification) -> Result<()> {
        let listing = self.listing()?;
        // A new store's folders are created just before its first log file, so they may be
        // missing as long as the manifest lists no log file.
        if !self.manifest.logs.is_empty() {
            let missing = listing.missing_folders.iter();
            let findings = missing.map(|it| Finding::at_path(it, "the folder is missing"));
            outcome.findings.extend(findings);
        }
        let needed: BTreeSet<FileId> = self.files().map(|(file, _)| file).collect();
        outcome.files = needed.len() as u64 + 1;
        outcome.bytes = self.files().map(|(_, len)| len).sum();
        for &file in listing.files.iter().filter(|it| !needed.contains(it)) {
            let header = header_of(&*self.directory.file_system, &self.directory.path(file));
            if !header.is_ok_and(|it| it.is_none_or(|it| it == self.directory.header(file))) {
                let path = file.path();
                let note = format!("{} is not part of this store.", path.display());
                outcome.notes.push(note);
            }
        }
        if let Some((file, offset)) = self.end.torn {
            outcome.notes.push(format!(
                "The log ends in an unfinished write at offset {offset} of {}. A daemon is \
                 making it, or a crash cut it short and the next start will drop it.",
                file.path().display()
            ));
        }
        Ok(())
    }
}

struct Verifier<'a> {
    snapshot: &'a Snapshot,
    outcome: Verification,
    progress: &'a mut dyn FnMut(u64),
    done: u64,
    /// The ID of the stream's last live entry so far.
    previous: Id,
}

impl Verifier<'_> {
    fn report(&mut self, finding: Finding) {
        finding.add_to(&mut self.outcome.findings);
    }

    fn advance(&mut self, bytes: u64) {
        self.done += bytes;
        (self.progress)(self.done);
    }

    fn check_stream(&mut self, stream: &Stream) -> Result<()> {
        self.outcome.streams += 1;
        self.previous = Id::MIN;
        let (mut covered, mut after) = (stream.counters.head, Id::MIN);
        for extent in stream.extents.list() {
            let ids = between(after, extent.span.first_id.previous());
            self.check_gap(stream, covered..extent.span.first, ids);
            self.check_extent(stream, extent)?;
            self.snapshot.blocks.release(stream, extent);
            (covered, after) = (extent.span.end, extent.span.last_id);
        }
        let ids = between(after, Some(stream.counters.last_id));
        self.check_gap(stream, covered..stream.counters.end, ids);
        Ok(())
    }

    fn check_gap(
        &mut self,
        stream: &Stream,
        ordinals: Range<u64>,
        ids: Option<RangeInclusive<Id>>,
    ) {
        if stream.count(ordinals.clone()) > 0 {
            let mut finding = Finding::at_path(FOLDERS[2], "no file holds these entries");
            finding.ids = ids;
            self.report(finding.losing(stream, ordinals));
        }
    }

    fn check_extent(&mut self, stream: &Stream, extent: &Extent) -> Result<()> {
        let (blocks, done) = (&self.snapshot.blocks, self.done);
        let source = extent.source(stream.number());
        let pieces = match blocks.pieces(stream, extent)? {
            Ok(pieces) => pieces,
            Err(missing) => {
                self.report(missing);
                self.advance(extent.bytes().stored());
                return Ok(());
            }
        };
        let mut before: Option<Span> = None;
        for piece in &pieces {
            let span = piece.span();
            let covered = before.map_or(extent.span.first, |it| it.end);
            let after = before.map_or(Id::MIN, |it| it.last_id);
            self.check_gap(stream, covered..span.first, between(after, span.first_id.previous()));
            match blocks.load(stream, piece)? {
                Ok(block) => self.check_ids(stream, piece, &block),
                Err(finding) => self.report(finding),
            }
            if let Piece::Stored(block) = piece {
                self.advance(block.row.len);
            }
            before = Some(span);
        }
        let covered = before.map_or(extent.span.first, |it| it.end);
        self.check_gap(stream, covered..extent.span.end, None);
        self.done = done;
        self.advance(extent.bytes().stored());
        match source {
            Source::Segment(segment) => self.check_segment(stream, &segment),
            Source::Block(block) => {
                let mut tails = self.snapshot.manifest.tails.iter();
                if !tails
                    .any(|it| FileId::Tail(it.number) == block.file && it.len >= block.file_len)
                {
                    let problem = "the manifest does not cover a block that the catalog names";
                    self.report(Finding::new(block.file, block.row.offset, problem).about(stream));
                }
                Ok(())
            }
            Source::Memory(_) => Ok(()),
        }
    }

    /// IDs rise within a block, so its first and last live ones are enough.
    fn check_ids(&mut self, stream: &Stream, piece: &Piece, block: &Block) {
        for gap in block.gaps() {
            let next = block.index_of(gap.end);
            let ids = between(block.ids()[next - 1], block.ids()[next].previous());
            self.check_gap(stream, gap, ids);
        }
        let runs = stream.live_runs(block.ordinals());
        let (Some(first), Some(last)) = (runs.first(), runs.last()) else {
            return;
        };
        let [first, last] = [first.start, last.end - 1].map(|it| block.ids()[block.index_of(it)]);
        self.outcome.entries += stream.count(block.ordinals());
        if first <= self.previous || last > stream.counters.last_id {
            let problem = "live entries are out of order, or above the stream's last ID";
            let mut finding = Finding::at_path(FOLDERS[0], problem).about(stream);
            if let Piece::Stored(block) = piece {
                (finding.file, finding.offset) = (block.file.path(), block.row.offset);
            }
            finding.ids = Some(first..=last);
            self.report(finding);
            self.outcome.disordered.insert(stream.number());
        }
        self.previous = last;
    }

    /// Checks the header and the length of a segment or tail file.
    fn check_file(&self, file: FileId, len: u64) -> Result<Option<Finding>> {
        let opened = self.snapshot.directory.open(file, len, Access::Read);
        Ok(self.snapshot.unless_damaged(opened)?.err())
    }

    /// Checks a segment's header, length, label and index. Only the first fault is reported,
    /// since a truncated file or one from another store would fail several checks.
    fn check_segment(&mut self, stream: &Stream, segment: &SegmentRef) -> Result<()> {
        let (file, len) = (segment.file(), segment.len);
        let map = self.snapshot.blocks.store.map(file, len);
        let finding = match (self.check_file(file, len)?, self.snapshot.unless_damaged(map)?) {
            (Some(finding), _) | (_, Err(finding)) => Some(finding),
            (None, Ok(map)) => {
                let header = self.snapshot.directory.header(file);
                let label = scan::label(&header, &*map).err();
                let label =
                    label.map(|_| (FILE_HEADER_BYTES, "the segment's label fails its checksum"));
                let index = || match scan::index(&header, &*map, len) {
                    Err(problem) => Some((len.saturating_sub(FOOTER_BYTES), problem.0)),
                    Ok((bytes, rows)) => rows.err().map(|problem| (bytes.start, problem.0)),
                };
                let fault = label.or_else(|| segment.sealed.then(index)?);
                fault.map(|(offset, problem)| Finding::new(file, offset, problem))
            }
        };
        let finding = finding.map_or_else(|| self.check_gap_map(segment), |it| Ok(Some(it)))?;
        self.outcome.findings.extend(finding.map(|it| it.about(stream)));
        Ok(())
    }

    fn check_gap_map(&self, segment: &SegmentRef) -> Result<Option<Finding>> {
        if !segment.has_gap_map() {
            return Ok(None);
        }
        let (directory, store) = (&self.snapshot.directory, &self.snapshot.blocks.store);
        let index = store.index(segment);
        let read = index.and_then(|index| read_stored_gaps(directory, store, segment, &index));
        Ok(self.snapshot.unless_damaged(read)?.err())
    }

    /// Checks a tail file's header, length and dead blocks. Its live blocks have already been
    /// checked with their streams.
    fn check_tail(&mut self, file: FileId, len: u64) -> Result<()> {
        let (directory, store) = (&*self.snapshot.directory, &self.snapshot.blocks.store);
        let in_file = self.outcome.findings.iter().filter(|it| it.file_id == Some(file));
        let known: BTreeSet<u64> = in_file.map(|it| it.offset).collect();
        let mut findings = Vec::from_iter(self.check_file(file, len)?);
        // A file that is known to be damaged is replaced whole, so its dead blocks do not matter.
        if findings.is_empty()
            && known.is_empty()
            && let Ok(map) = self.snapshot.unless_damaged(store.map(file, len))?
        {
            for (bytes, header) in scan::blocks(directory, &*map, FILE_HEADER_BYTES..len) {
                let checked =
                    header.and_then(|_| scan::check_body(directory, &*map, bytes.clone()));
                findings.extend(checked.err().map(|it| Finding::new(file, bytes.start, it.0)));
            }
        }
        findings.retain(|it| !known.contains(&it.offset));
        self.outcome.findings.append(&mut findings);
        store.forget(file);
        self.advance(len);
        Ok(())
    }
}

/// The IDs above `after`, up to `last`.
fn between(after: Id, last: Option<Id>) -> Option<RangeInclusive<Id>> {
    Some(after.next()?..=last?).filter(|ids| !ids.is_empty())
}
