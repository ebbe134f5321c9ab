//! Buffered appends to a journal or segment.

use super::directory::Directory;
use super::store_file::StoreFile;
use crate::env::Access;
use crate::error::Result;
use crate::format::FileId;

const BUFFER_BYTES: usize = 256 << 10;

pub(crate) struct FileWriter {
    file: StoreFile,
    written: u64,
    buffer: Vec<u8>,
}

impl FileWriter {
    /// Starts on an empty file, which the caller begins with a header.
    pub fn new(file: StoreFile) -> Self {
        Self { file, written: 0, buffer: Vec::new() }
    }

    /// Reopens a file to append at its checkpointed length. Any bytes beyond that are from a
    /// checkpoint that crashed or failed. They may not be on the disk, so they are truncated.
    pub fn resume(directory: &Directory, id: FileId, len: u64) -> Result<Self> {
        let file = directory.open(id, len, Access::Write)?;
        if file.size()? > len {
            file.truncate(len)?;
        }
        Ok(Self { file, written: len, buffer: Vec::new() })
    }

    /// The file's length, including the bytes that are still buffered.
    pub fn len(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        if self.buffer.len() + bytes.len() > BUFFER_BYTES {
            self.flush()?;
        }
        if bytes.len() > BUFFER_BYTES {
            self.file.write(bytes, self.written)?;
            self.written += bytes.len() as u64;
        } else {
            self.buffer.extend_from_slice(bytes);
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.file.write(&self.buffer, self.written)?;
        self.written = self.len();
        self.buffer.clear();
        Ok(())
    }

    pub fn sync(&mut self) -> Result<()> {
        self.flush()?;
        self.file.sync()
    }

    /// Writes what is buffered, and returns the file, which is yet to be synced.
    pub fn finish(mut self) -> Result<StoreFile> {
        self.flush()?;
        Ok(self.file)
    }
}
