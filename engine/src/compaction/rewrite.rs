//! Copies the live entries of some segments into the draft of one.

use std::sync::Arc;

use super::plan::Job;
use super::worker::Worker;
use crate::checkpoint::{Turn, Turns};
use crate::error::Result;
use crate::format::{
    Block, FILE_HEADER_BYTES, FileId, GapMap, IndexRow, JOURNAL_FRAME_BYTES, JournalFrame,
    SegmentLabel, Span,
};
use crate::state::{Compacted, DbKey};
use crate::storage::{FileWriter, Pins, SegmentRef, Source};

/// A draft is synced each time it has grown by this much. One large sync would keep the disk
/// busy, and the commit log's syncs would wait behind it.
const SYNC_BYTES: u64 = 256 << 10;

/// The segments of a job, as they are when it starts.
pub(crate) struct Inputs {
    stream: u64,
    key: DbKey,
    pub segments: Vec<SegmentRef>,
    _pins: Pins,
}

struct Draft {
    writer: FileWriter,
    synced: u64,
    rows: Vec<IndexRow>,
    gaps: GapMap,
    /// Entries that wait for more to fill their block.
    gathered: Option<Block>,
}

impl Draft {
    /// `block` is needed only if it may have gaps.
    fn append(&mut self, span: Span, block: Option<&Block>, stored: &[u8]) -> Result<()> {
        self.gaps.push(self.rows.last().map_or(span.first, |last| last.span.end)..span.first);
        block.inspect(|block| self.gaps.push_gaps_in(block));
        self.rows.push(IndexRow { span, offset: self.writer.len(), len: stored.len() as u64 });
        self.writer.append(stored)?;
        if self.writer.len() >= self.synced + SYNC_BYTES {
            self.synced = self.writer.len();
            self.writer.sync()?;
        }
        Ok(())
    }
}

impl<T: Turns> Worker<'_, T> {
    /// Pins a job's segments. `None` means that its stream has been removed.
    pub fn inputs_of(&mut self, job: &Job) -> Result<Option<Inputs>> {
        self.turns.take(|Turn { state, .. }| {
            let stream = state.stream(job.stream)?;
            let extents = stream.extents.from(job.ordinals.start);
            let extents = extents.take_while(|it| it.span.first < job.ordinals.end);
            let segments = Vec::from_iter(extents.map_while(|it| match it.source(job.stream) {
                Source::Segment(segment) => Some(segment),
                _ => None,
            }));
            let _pins = self.blocks.pin(segments.iter().map(SegmentRef::file));
            Some(Inputs { stream: job.stream, key: stream.key(), segments, _pins })
        })
    }

    /// Writes and syncs the draft of the segment with this `number`. There is none if no entry is
    /// live any more, or after an error.
    pub fn rewrite(&mut self, inputs: &Inputs, number: u64) -> Result<Option<Compacted>> {
        let written = self.write_draft(inputs, number);
        if !matches!(written, Ok(Some(_))) {
            self.directory.discard_draft(FileId::Compacted { stream: inputs.stream, number });
        }
        written
    }

    fn write_draft(&mut self, inputs: &Inputs, number: u64) -> Result<Option<Compacted>> {
        let Inputs { stream, ref key, .. } = *inputs;
        let header = self.directory.header(FileId::Compacted { stream, number });
        let mut writer = FileWriter::new(self.directory.create_draft(header.file)?);
        writer.append(&SegmentLabel { database: key.database, key: &key.name }.encode(&header))?;
        let (rows, gaps) = Default::default();
        let mut draft = Draft { writer, synced: 0, rows, gaps, gathered: None };
        for segment in &inputs.segments {
            self.copy_live(segment, &mut draft)?;
        }
        self.flush(stream, &mut draft)?;
        let Draft { mut writer, rows, gaps, .. } = draft;
        let (Some(first), Some(last)) = (rows.first(), rows.last()) else {
            return Ok(None);
        };
        let span = first.span.through(&last.span);
        let absent = gaps.count(span.ordinals());
        if absent > 0 {
            writer.append(&gaps.encode(&header, writer.len()))?;
        }
        writer.append(&IndexRow::encode_all(&header, writer.len(), &rows))?;
        writer.sync()?;
        let len = writer.len();
        let segment = SegmentRef { stream, span, len, sealed: true, rewrite: number, absent };
        Ok(Some(Compacted { segment, gaps: Arc::new(gaps) }))
    }

    fn copy_live(&mut self, segment: &SegmentRef, draft: &mut Draft) -> Result<()> {
        self.for_each_block(segment, |worker, block, liveness| {
            let IndexRow { span, len, .. } = block.row;
            let live = liveness.count(span.ordinals());
            if live == span.end - span.first && len >= worker.sizes.small_block() {
                worker.flush(segment.stream, draft)?;
                worker.pace(len as usize);
                return worker
                    .blocks
                    .with_checked(block, |_, stored| draft.append(span, None, stored));
            }
            if live > 0 {
                let (thinned, _) = worker.thin(block, liveness)?;
                match &mut draft.gathered {
                    Some(gathered) if worker.sizes.fit_in_a_block(gathered, &thinned) => {
                        gathered.push_from(&thinned, thinned.ordinals());
                    }
                    _ => {
                        worker.flush(segment.stream, draft)?;
                        draft.gathered = Some(thinned);
                    }
                }
            }
            Ok(())
        })
    }

    fn flush(&mut self, stream: u64, draft: &mut Draft) -> Result<()> {
        draft.gathered.take().map_or(Ok(()), |block| {
            draft.append(block.span(), Some(&block), &self.encode(stream, &block))
        })
    }

    /// Whether a pinned segment's label is sound, and has this key's name.
    pub(super) fn is_labelled(&self, segment: &SegmentRef, key: &DbKey) -> Result<bool> {
        let map = self.blocks.map(segment.file(), segment.len)?;
        let header = self.directory.header(segment.file());
        let start = FILE_HEADER_BYTES + JOURNAL_FRAME_BYTES;
        let has_name = || {
            let frame = JournalFrame::decode(&map.read(FILE_HEADER_BYTES..start).ok()?).ok()?;
            let end = start.checked_add(frame.payload_len).filter(|end| *end <= segment.len)?;
            let payload = map.read(start..end).ok()?;
            frame.check(&header, FILE_HEADER_BYTES, &payload).ok()?;
            Some(SegmentLabel::decode(&payload).ok()?.key == &key.name[..])
        };
        Ok(has_name() == Some(true))
    }
}
