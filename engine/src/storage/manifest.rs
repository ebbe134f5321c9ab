//! Reading the manifest, and replacing it atomically.

use std::path::Path;
use std::sync::Arc;

use super::directory::Directory;
use super::store_file::StoreFile;
use crate::env::{Access, FileSystem};
use crate::error::{Error, Result};
use crate::format::{FILE_HEADER_BYTES, FORMAT_VERSION, FileHeader, FileId, Manifest};

/// Far more than any store's list of files needs.
const MAX_MANIFEST_BYTES: u64 = 64 << 20;

/// The manifest as it stands on disk.
pub(crate) struct ManifestFile {
    directory: Arc<Directory>,
    current: Manifest,
    next_file: u64,
    version: u16,
}

impl ManifestFile {
    /// Where a new manifest is written before it is renamed.
    pub const DRAFT: &str = "MANIFEST.new";

    /// Writes a new store's first manifest.
    pub fn create(directory: Arc<Directory>, manifest: Manifest) -> Result<Self> {
        let mut file = Self::unwritten(directory, manifest.next_file);
        file.replace(manifest).map(|()| file)
    }

    /// A manifest that is not read from disk. The first [`replace`](Self::replace) overwrites
    /// whatever is there.
    pub fn unwritten(directory: Arc<Directory>, next_file: u64) -> Self {
        Self { directory, current: Manifest::default(), next_file, version: FORMAT_VERSION }
    }

    /// Reads the manifest, which also says which store this is.
    pub fn read(file_system: Arc<dyn FileSystem>, root: &Path) -> Result<Self> {
        let file =
            StoreFile::open(&*file_system, root.join(FileId::Manifest.path()), Access::Read)?;
        let (header, size) = (file.header()?, file.size()?);
        if header.file != FileId::Manifest || size > MAX_MANIFEST_BYTES {
            return Err(file.damaged(0, "the file is not a manifest"));
        }
        let mut bytes = Vec::new();
        file.read(0, size.max(FILE_HEADER_BYTES), &mut bytes)?;
        let version = FileHeader::version(&bytes);
        let current = Manifest::decode(&header, &bytes[FILE_HEADER_BYTES as usize..])
            .map_err(|problem| file.damaged(FILE_HEADER_BYTES, problem.0))?;
        let directory =
            Arc::new(Directory { file_system, root: root.to_owned(), store: header.store });
        Ok(Self { directory, next_file: current.next_file, current, version })
    }

    pub fn directory(&self) -> &Arc<Directory> {
        &self.directory
    }

    pub fn current(&self) -> &Manifest {
        &self.current
    }

    /// The store's format version.
    pub fn version(&self) -> u16 {
        self.version
    }

    /// A number that no listed file has had.
    pub fn new_file_number(&mut self) -> u64 {
        self.next_file += 1;
        self.next_file
    }

    /// Replaces the manifest atomically and durably. Every file that `manifest` lists must
    /// already be synced, and so must its folder. Otherwise a power cut could leave a manifest
    /// that lists missing data.
    ///
    /// After [`Error::Failed`] either manifest may be the one on disk, so the
    /// store must stop. After any other error the old one stands.
    pub fn replace(&mut self, mut manifest: Manifest) -> Result<()> {
        manifest.next_file = self.next_file;
        let Directory { file_system, root, store } = &*self.directory;
        let (draft, path) = (root.join(Self::DRAFT), self.directory.path(FileId::Manifest));
        let file = StoreFile::open(&**file_system, draft.clone(), Access::Create)?;
        file.write(&manifest.encode(*store), 0)?;
        // Without this sync, a power cut could keep the rename but lose the bytes. That would
        // destroy the old manifest and leave no valid new one.
        file.sync()?;
        // Closing the file frees a descriptor for the folder's sync below. If that sync failed
        // for lack of one, the store would have to stop.
        drop(file);
        let in_doubt = |error| Error::Failed(Arc::new(error));
        match file_system.rename(&draft, &path).map_err(|cause| Error::io("replace", &path, cause))
        {
            Err(error) if error.is_out_of_space() => return Err(error),
            renamed => renamed.map_err(in_doubt)?,
        }
        self.sync_rename().map_err(in_doubt)?;
        (self.current, self.version) = (manifest, FORMAT_VERSION);
        Ok(())
    }

    /// Syncs the folder, retrying while the process is out of descriptors. Retrying a failed
    /// fsync is unsafe, but here the folder could not be opened, so no fsync has been made.
    fn sync_rename(&self) -> Result<()> {
        const OUT_OF_DESCRIPTORS: [i32; 2] = [23, 24];
        let mut tries_left = 1000;
        loop {
            match self.directory.sync_folder("") {
                Err(Error::Io { cause, .. })
                    if tries_left > 0
                        && cause
                            .raw_os_error()
                            .is_some_and(|it| OUT_OF_DESCRIPTORS.contains(&it)) =>
                {
                    tries_left -= 1;
                    std::thread::sleep(std::time::Duration::from_millis(10));
                }
                outcome => return outcome,
            }
        }
    }
}
