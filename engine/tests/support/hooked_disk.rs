//! The real file system, with a hook before each call that needs space or makes something durable.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use thalweg::unstable::{Access, File, FileSystem, Mapping, OsFileSystem};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Call {
    Create,
    Write,
    Sync,
    Measure,
    Rename,
}

type Hook = dyn Fn(Call, &Path) -> io::Result<()> + Send + Sync;

pub struct HookedDisk(Arc<Hook>);

impl HookedDisk {
    /// `hook` gets the path that the call would change. Its error fails the call.
    pub fn new(hook: impl Fn(Call, &Path) -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self(Arc::new(hook))
    }
}

impl fmt::Debug for HookedDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("HookedDisk")
    }
}

impl FileSystem for HookedDisk {
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        if access == Access::Create {
            self.0(Call::Create, path)?;
        }
        let file = OsFileSystem.open(path, access)?;
        Ok(Box::new(HookedFile { file, path: path.into(), hook: self.0.clone() }))
    }

    fn map(&self, path: &Path, len: u64) -> io::Result<Box<dyn Mapping>> {
        OsFileSystem.map(path, len)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.0(Call::Rename, to)?;
        OsFileSystem.rename(from, to)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.0(Call::Create, to)?;
        OsFileSystem.link(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        OsFileSystem.remove(path)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.0(Call::Create, path)?;
        OsFileSystem.create_dir(path)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        OsFileSystem.remove_dir(path)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        self.0(Call::Sync, path)?;
        OsFileSystem.sync_dir(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        OsFileSystem.list(path)
    }

    fn free_bytes(&self, path: &Path) -> io::Result<u64> {
        self.0(Call::Measure, path)?;
        OsFileSystem.free_bytes(path)
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        OsFileSystem.lock(path)
    }
}

struct HookedFile {
    file: Box<dyn File>,
    path: PathBuf,
    hook: Arc<Hook>,
}

impl File for HookedFile {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.file.read_at(buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        (self.hook)(Call::Write, &self.path)?;
        self.file.write_at(bytes, offset)
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.file.truncate(len)
    }

    fn sync(&self) -> io::Result<()> {
        (self.hook)(Call::Sync, &self.path)?;
        self.file.sync()
    }
}
