//! Appends blocks to the tail journal, which streams with few new entries share.

use std::collections::BTreeSet;

use super::output::Output;
use super::packing::Packed;
use super::placements::Placement;
use crate::error::Result;
use crate::format::{FileId, ListedFile, Location};
use crate::storage::FileWriter;

pub(super) struct TailWriter {
    files: Vec<ListedFile>,
    may_resume: bool,
    current: Option<(u64, FileWriter)>,
    file_bytes: u64,
}

impl TailWriter {
    /// Nothing is appended to the `emptied` files, because they are about to be unlinked.
    pub fn new(files: Vec<ListedFile>, emptied: &BTreeSet<u64>, file_bytes: u64) -> Self {
        let may_resume = files
            .last()
            .is_some_and(|last| last.len < file_bytes && !emptied.contains(&last.number));
        Self { files, may_resume, current: None, file_bytes }
    }

    pub fn write(&mut self, output: &mut Output, stream: u64, block: Packed) -> Result<()> {
        let (file, mut writer) = self.current.take().map_or_else(|| self.open(output), Ok)?;
        let location = Location::Tail {
            file,
            offset: writer.len(),
            len: block.stored.len() as u32,
            raw_len: block.raw_len,
            absent: block.absent as u32,
        };
        writer.append(block.stored)?;
        output.placements.push(Placement { stream, span: block.span, location });
        let is_full = writer.len() >= self.file_bytes;
        self.current = Some((file, writer));
        if is_full { self.close(output) } else { Ok(()) }
    }

    fn open(&mut self, output: &mut Output) -> Result<(u64, FileWriter)> {
        if std::mem::take(&mut self.may_resume)
            && let Some(&ListedFile { number, len }) = self.files.last()
            && let Some(writer) = output.resume(FileId::Tail(number), len)?
        {
            self.files.pop();
            return Ok((number, writer));
        }
        output.create_journal(FileId::Tail)
    }

    fn close(&mut self, output: &mut Output) -> Result<()> {
        if let Some((number, writer)) = self.current.take() {
            self.files.push(ListedFile { number, len: output.finish(writer)? });
        }
        Ok(())
    }

    /// Returns every tail file, with its new length.
    pub fn finish(mut self, output: &mut Output) -> Result<Vec<ListedFile>> {
        self.close(output).map(|()| self.files)
    }
}
