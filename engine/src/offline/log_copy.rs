//! A copy of the commit log in memory. A running daemon may reuse the log's files at any time.
//! Copying them is much quicker than replaying them, so it is less likely to be overtaken.

use std::borrow::Cow;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::finding::{Finding, unless_damaged};
use crate::env::{Access, File, Mapping};
use crate::error::{Error, Result};
use crate::format::{FILE_HEADER_BYTES, FileId, LOG_FRAME_BYTES, Manifest};
use crate::log::Ring;
use crate::storage::{Directory, StoreFile};

pub(super) struct LogCopy {
    /// Bytes that a file lacks read as zeros.
    pub ring: Ring,
    /// The faults in log files that would make recovery fail. Each comes with a range of log
    /// positions: if replay ends in that range, the fault may have hidden later commits.
    pub faults: Vec<(Finding, Range<u64>)>,
    starts: Vec<(FileId, u64)>,
}

impl LogCopy {
    pub fn take(directory: &Arc<Directory>, manifest: &Manifest) -> Result<Self> {
        let (mut files, mut faults, mut starts) = (Vec::new(), Vec::new(), Vec::new());
        let mut start = manifest.log_start;
        for listed in &manifest.logs {
            let (id, end) = (FileId::Log(listed.number), start + listed.len - FILE_HEADER_BYTES);
            let mut bytes = contents(directory, id, listed.len)?;
            let opened = directory.open(id, listed.len, Access::Read);
            if let Err(finding) = unless_damaged(directory, opened)? {
                let size = bytes.len() as u64;
                let doubtful = if size < listed.len {
                    start + size.saturating_sub(FILE_HEADER_BYTES)..end
                } else {
                    start..start + 1
                };
                let from = doubtful.start.saturating_sub(LOG_FRAME_BYTES);
                faults.push((finding, from..doubtful.end));
            }
            bytes.resize(listed.len as usize, 0);
            files.push(StoreFile::over(Box::new(Copied(bytes)), directory.path(id)));
            starts.push((id, start));
            start = end;
        }
        Ok(Self {
            ring: Ring::over(directory.clone(), manifest, files.into_iter().map(Arc::new)),
            faults,
            starts,
        })
    }

    /// The position in the log of a finding's offset.
    pub fn position_of(&self, finding: &Finding) -> Option<u64> {
        let (_, start) = self.starts.iter().find(|it| Some(it.0) == finding.file_id)?;
        Some(start + finding.offset.saturating_sub(FILE_HEADER_BYTES))
    }
}

/// Up to `limit` bytes of a file; none if it is missing.
pub(super) fn contents(directory: &Directory, id: FileId, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = StoreFile::open(&*directory.file_system, directory.path(id), Access::Read)
        .and_then(|file| file.read(0, file.size()?.min(limit), &mut bytes));
    match read {
        Err(Error::Damaged(_)) => Ok(Vec::new()),
        read => read.map(|()| bytes),
    }
}

/// A file's bytes in memory. A log file cannot be mapped, since a daemon overwrites it.
pub(super) struct Copied(pub Vec<u8>);

impl Mapping for Copied {
    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn read(&self, range: Range<u64>) -> io::Result<Cow<'_, [u8]>> {
        let bytes = self.0.get(range.start as usize..range.end as usize);
        bytes.map(Cow::Borrowed).ok_or(io::ErrorKind::UnexpectedEof.into())
    }
}

impl File for Copied {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut rest = self.0.get(offset as usize..).unwrap_or_default();
        io::Read::read(&mut rest, buffer)
    }

    fn write_at(&self, _: &[u8], _: u64) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn truncate(&self, _: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn sync(&self) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
