//! Removing bytes and files for a purge. Elsewhere a failure to do so only wastes space, and is
//! logged. Here it would leave deleted data behind, so it is an error.

use std::io::ErrorKind;
use std::path::Path;

use super::directory::Directory;
use super::store_file::StoreFile;
use super::writer::FileWriter;
use crate::env::Access;
use crate::error::{Error, Result};
use crate::format::FileId;

impl Directory {
    /// Unlinks a file that nothing needs, unless it is gone or belongs to another store.
    pub fn erase(&self, id: FileId) -> Result<()> {
        let file = StoreFile::open(&*self.file_system, self.path(id), Access::Read);
        match file.and_then(|file| file.header()) {
            Ok(header) if header != self.header(id) => Ok(()),
            // A crash during its creation leaves a file without a sound header.
            Ok(_) | Err(Error::Damaged(_)) => self.erase_path(&self.path(id)),
            Err(error) => Err(error),
        }
    }

    /// Unlinks the draft of this kind of file, if there is one.
    pub fn erase_draft(&self, id: FileId) -> Result<()> {
        self.erase_path(&self.root.join(id.draft_path()))
    }

    fn erase_path(&self, path: &Path) -> Result<()> {
        match self.file_system.remove(path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                Err(Error::io("remove", path, cause))
            }
            _ => Ok(()),
        }
    }

    /// Cuts off what an unfinished checkpoint wrote past a file's valid length. The file is synced
    /// even if it has that length, because whoever cut it may have failed before syncing.
    pub fn erase_beyond(&self, id: FileId, len: u64) -> Result<()> {
        FileWriter::resume(self, id, len)?.sync()
    }
}
