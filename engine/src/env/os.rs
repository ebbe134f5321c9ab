//! The real file system and clock.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

#[cfg(target_os = "linux")]
use rustix::fs::{Advice, FallocateFlags, fadvise, fallocate};

use super::{Access, Clock, File, FileSystem, Mapping, mapping, removal};
use crate::types::time;

/// The operating system's clock.
#[derive(Debug, Clone, Copy)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now_ms(&self) -> u64 {
        time::to_millis(SystemTime::now())
    }

    fn monotonic_ms(&self) -> u64 {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        time::millis(START.elapsed())
    }
}

/// The operating system's file system.
#[derive(Debug, Clone, Copy)]
pub struct OsFileSystem;

impl FileSystem for OsFileSystem {
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        let create = access == Access::Create;
        let mut options = fs::OpenOptions::new();
        options.read(true).write(access != Access::Read).create(create).truncate(create);
        Ok(Box::new(options.mode(0o600).open(path)?))
    }

    fn map(&self, path: &Path, len: u64) -> io::Result<Box<dyn Mapping>> {
        mapping::map(fs::File::open(path)?, len)
    }

    #[cfg(target_os = "linux")]
    fn read_uncached(&self, path: &Path, range: std::ops::Range<u64>) -> io::Result<Vec<u8>> {
        super::uncached::read(path, range)
    }

    fn is_same_file(&self, one: &Path, other: &Path) -> io::Result<bool> {
        let identity = |path| fs::metadata(path).map(|it| (it.dev(), it.ino()));
        Ok(identity(one)? == identity(other)?)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::hard_link(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn remove_gently(&self, path: &Path) -> io::Result<()> {
        removal::remove_gently(path)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        fs::DirBuilder::new().mode(0o700).create(path)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(path)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        fs::File::open(path)?.sync_all()
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn free_bytes(&self, path: &Path) -> io::Result<u64> {
        let space = fs2::statvfs(path)?;
        // ramfs and many FUSE file systems keep no count, and report every figure as zero.
        if space.total_space() == 0 && space.available_space() == 0 {
            return Err(io::ErrorKind::Unsupported.into());
        }
        Ok(space.available_space())
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        // NFS grants an exclusive lock only on a file that is open for writing. A
        // folder, or a file on a read-only mount, can be opened only for reading.
        let writable = fs::OpenOptions::new().write(true).open(path);
        let file = writable.or_else(|_| fs::File::open(path))?;
        fs2::FileExt::try_lock_exclusive(&file)?;
        Ok(Box::new(Lock(file)))
    }

    fn lock_shared(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        let file = fs::File::open(path)?;
        fs2::FileExt::try_lock_shared(&file)?;
        Ok(Box::new(Lock(file)))
    }
}

struct Lock(fs::File);

impl Drop for Lock {
    fn drop(&mut self) {
        // The lock is released explicitly. A child process shares the descriptor between its
        // fork and its exec, and closing the file would leave the lock held during that time.
        let _ = fs2::FileExt::unlock(&self.0);
    }
}

impl File for fs::File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        FileExt::read_at(self, buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        FileExt::write_at(self, bytes, offset)
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    #[cfg(target_os = "linux")]
    fn allocate(&self, range: std::ops::Range<u64>) -> io::Result<()> {
        Ok(fallocate(self, FallocateFlags::empty(), range.start, range.end - range.start)?)
    }

    #[cfg(target_os = "linux")]
    fn punch_hole(&self, range: std::ops::Range<u64>) -> io::Result<()> {
        let mode = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        Ok(fallocate(self, mode, range.start, range.end - range.start)?)
    }

    #[cfg(target_os = "linux")]
    fn drop_cache(&self) -> io::Result<()> {
        Ok(fadvise(self, 0, None, Advice::DontNeed)?)
    }
}
