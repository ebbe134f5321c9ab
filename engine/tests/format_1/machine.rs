//! A clock that only the tests move, and copies of a store as a kill would leave it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fs, io};

use thalweg::unstable::{Access, Clock, File, FileSystem, Mapping, OsFileSystem};

#[derive(Debug)]
pub struct ManualClock(AtomicU64);

impl ManualClock {
    pub fn at(ms: u64) -> Self {
        Self(ms.into())
    }

    pub fn advance(&self, ms: u64) {
        self.0.fetch_add(ms, Relaxed);
    }
}

impl Clock for ManualClock {
    fn now_ms(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

pub fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for name in from.read_dir().unwrap().map(|entry| entry.unwrap().file_name()) {
        let (from, to) = (from.join(&name), to.join(&name));
        if from.is_dir() {
            copy_folder(&from, &to);
        } else {
            // Not `fs::copy`, which would keep the permissions of a read-only checkout.
            fs::write(to, fs::read(from).unwrap()).unwrap();
        }
    }
}

/// The real file system, which can copy a store just before its manifest is replaced.
#[derive(Debug, Default)]
pub struct Interrupter(Mutex<Option<PathBuf>>);

impl Interrupter {
    pub fn copy_at_next_rename(&self, to: PathBuf) {
        *self.0.lock().unwrap() = Some(to);
    }
}

impl FileSystem for Interrupter {
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        if let Some(copy) = self.0.lock().unwrap().take() {
            copy_folder(to.parent().unwrap(), &copy);
        }
        OsFileSystem.rename(from, to)
    }

    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        OsFileSystem.open(path, access)
    }

    fn map(&self, path: &Path, len: u64) -> io::Result<Box<dyn Mapping>> {
        OsFileSystem.map(path, len)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        OsFileSystem.remove(path)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        OsFileSystem.create_dir(path)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        OsFileSystem.sync_dir(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        OsFileSystem.list(path)
    }

    fn free_bytes(&self, path: &Path) -> io::Result<u64> {
        OsFileSystem.free_bytes(path)
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        OsFileSystem.lock(path)
    }
}
