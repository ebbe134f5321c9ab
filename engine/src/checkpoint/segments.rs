//! Appends blocks to one stream's segments, and seals those that are full.

use super::output::Output;
use super::packing::Packed;
use super::placements::Placement;
use super::staging::SegmentJob;
use crate::error::{Error, Result};
use crate::format::{FileId, IndexRow, Location, SegmentLabel, Span};
use crate::storage::{BlockStore, FileWriter, SegmentRef};

pub(super) struct SegmentWriter<'a> {
    blocks: &'a BlockStore,
    stream: u64,
    job: &'a SegmentJob,
    current: Option<OpenSegment>,
}

struct OpenSegment {
    writer: FileWriter,
    span: Span,
    entries: u64,
    /// The segment as earlier checkpoints left it.
    before: Option<SegmentRef>,
    new_rows: Vec<IndexRow>,
}

impl<'a> SegmentWriter<'a> {
    pub fn new(
        output: &mut Output,
        blocks: &'a BlockStore,
        stream: u64,
        job: &'a SegmentJob,
    ) -> Result<Self> {
        let mut current = None;
        if let Some(open) = job.open {
            let filling = |writer| OpenSegment {
                writer,
                span: open.span,
                entries: open.span.end - open.span.first - open.absent,
                before: Some(open),
                new_rows: Vec::new(),
            };
            current = output.resume(open.file(), open.len)?.map(filling);
        }
        Ok(Self { blocks, stream, job, current })
    }

    /// Appends a block. `None` means that the stream's next block stays in another file. A
    /// segment cannot have such a hole in its range, so the current one is sealed.
    pub fn write(&mut self, output: &mut Output, block: Option<Packed>) -> Result<()> {
        let Some(Packed { span, stored, absent, .. }) = block else {
            return self.close(output, true);
        };
        if self.current.as_ref().is_some_and(|it| !it.span.may_precede(&span)) {
            self.close(output, true)?;
        }
        let mut filling = self.current.take().map_or_else(|| self.create(output, span), Ok)?;
        filling.new_rows.push(IndexRow {
            span,
            offset: filling.writer.len(),
            len: stored.len() as u64,
        });
        filling.writer.append(stored)?;
        filling.span = filling.span.through(&span);
        filling.entries += span.end - span.first - absent;
        let is_full = filling.writer.len() >= self.job.target_bytes;
        self.current = Some(filling);
        if is_full { self.close(output, true) } else { Ok(()) }
    }

    fn file(&self, span: &Span) -> FileId {
        FileId::Segment { stream: self.stream, first: span.first }
    }

    fn create(&self, output: &mut Output, span: Span) -> Result<OpenSegment> {
        let label = SegmentLabel { database: self.job.key.database, key: &self.job.key.name };
        let file = self.file(&span);
        let writer = output.create(file, &label.encode(&output.directory.header(file)))?;
        Ok(OpenSegment { writer, span, entries: 0, before: None, new_rows: Vec::new() })
    }

    pub fn finish(mut self, output: &mut Output) -> Result<()> {
        self.close(output, false)
    }

    fn close(&mut self, output: &mut Output, seal: bool) -> Result<()> {
        let Some(mut filling) = self.current.take() else {
            return Ok(());
        };
        let sealed = seal && self.seal(output, &mut filling)?;
        let absent = filling.span.end - filling.span.first - filling.entries;
        let len = output.finish(filling.writer)?;
        let location = Location::Segment { len, sealed, rewrite: 0, absent };
        output.placements.push(Placement { stream: self.stream, span: filling.span, location });
        Ok(())
    }

    /// Appends the index and the footer. Returns false, and appends nothing, if damage keeps it
    /// from indexing the earlier blocks. The segment then stays unsealed, and readers scan it.
    fn seal(&self, output: &Output, filling: &mut OpenSegment) -> Result<bool> {
        let mut rows = match filling.before.map(|before| self.blocks.index(&before)).transpose() {
            Err(Error::Damaged(_)) => return Ok(false),
            Ok(Some(index)) if !index.guessed.is_empty() => return Ok(false),
            index => index?.map(|index| index.rows.clone()).unwrap_or_default(),
        };
        rows.append(&mut filling.new_rows);
        let header = output.directory.header(self.file(&filling.span));
        filling.writer.append(&IndexRow::encode_all(&header, filling.writer.len(), &rows))?;
        Ok(true)
    }
}
