//! A file system in memory that keeps synced and unsynced state apart, and fails on cue.

mod folder;
mod inode;
mod machine;
mod sites;

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, mem};

use thalweg::unstable::{Access, File, FileSystem, Mapping};

use self::folder::{Folder, Node};
use self::inode::Inode;
use self::machine::Call;
pub use self::machine::{Faults, Machine};
use self::sites::LastChange;
pub use self::sites::{Phase, Site};
use crate::Random;

/// The store makes both folders itself.
pub const STORE: &str = "/data/store";

/// What the hook gets for a path when a checkpoint pauses between two turns at the state lock.
pub const PAUSE: &str = "";

/// Runs before each call, with its path. It may use the store.
type Hook = Box<dyn FnMut(&str) + Send>;

#[derive(Clone)]
pub struct Disk {
    machine: Arc<Mutex<Machine>>,
    hook: Arc<Mutex<Option<Hook>>>,
}

impl Disk {
    /// Writes tear at multiples of `sector` bytes.
    pub fn new(random: Random, sector: usize) -> Self {
        Self { machine: Arc::new(Mutex::new(Machine::new(random, sector))), hook: Arc::default() }
    }

    pub fn machine(&self) -> MutexGuard<'_, Machine> {
        self.machine.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_hook(&self, hook: Option<Hook>) {
        *self.hook.lock().unwrap() = hook;
    }

    pub fn during<T>(&self, phase: Phase, work: impl FnOnce() -> T) -> T {
        let before = mem::replace(&mut self.machine().phase, phase);
        let outcome = work();
        self.machine().phase = before;
        outcome
    }

    pub fn without_faults<T>(&self, work: impl FnOnce() -> T) -> T {
        let faults = mem::take(&mut self.machine().faults);
        let outcome = work();
        self.machine().faults = faults;
        outcome
    }

    pub fn pause(&self) {
        drop(self.enter(PAUSE));
    }

    /// Whether a compaction has left a journal for a later checkpoint to complete.
    pub fn has_draft(&self, journal: &str) -> bool {
        self.has(&format!("journals/{journal}.new"))
    }

    pub fn has(&self, path: &str) -> bool {
        self.machine().find(&format!("{STORE}/{path}")).is_ok()
    }

    /// Gives the hook its turn. It is out of its place meanwhile, so its own calls pass it by.
    fn enter(&self, path: &str) -> MutexGuard<'_, Machine> {
        let hook = self.hook.lock().unwrap().take();
        if let Some(mut hook) = hook {
            hook(path);
            self.set_hook(Some(hook));
        }
        self.machine()
    }

    fn call(&self, call: Call, path: &str) -> io::Result<MutexGuard<'_, Machine>> {
        let mut machine = self.enter(path);
        machine.admit(call, path).map(|()| machine)
    }
}

impl fmt::Debug for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Disk")
    }
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

fn split(path: &Path) -> (&str, &str) {
    text(path).rsplit_once('/').unwrap()
}

impl FileSystem for Disk {
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        let creates = access == Access::Create;
        let mut machine =
            self.call(if creates { Call::Barrier } else { Call::Read }, text(path))?;
        let inode = match machine.file(text(path)) {
            Ok(inode) if creates => {
                machine.truncate(inode, 0);
                inode
            }
            Err(_) if creates => {
                let ((folder, name), inode) = (split(path), machine.inodes.len());
                machine.folder(folder)?.change(None, Some((name, Node::File(inode))));
                machine.inodes.push(Inode::default());
                inode
            }
            found => found?,
        };
        Ok(Box::new(OpenFile { disk: self.clone(), path: text(path).to_owned(), inode, access }))
    }

    fn map(&self, path: &Path, len: u64) -> io::Result<Box<dyn Mapping>> {
        let machine = self.call(Call::Read, text(path))?;
        let inode = machine.file(text(path))?;
        let cached = &machine.inodes[inode].cached;
        let bytes = cached[..cached.len().min(len as usize)].to_vec();
        Ok(Box::new(Map { disk: self.clone(), inode, bytes }))
    }

    fn read_uncached(&self, path: &Path, range: Range<u64>) -> io::Result<Vec<u8>> {
        let machine = self.call(Call::Read, text(path))?;
        let durable = &machine.inodes[machine.file(text(path))?].durable;
        let [start, end] = [range.start, range.end].map(|it| durable.len().min(it as usize));
        Ok(durable[start..end].to_vec())
    }

    fn is_same_file(&self, one: &Path, other: &Path) -> io::Result<bool> {
        let machine = self.call(Call::Read, text(one))?;
        Ok(machine.file(text(one))? == machine.file(text(other))?)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (mut machine, (folder, name)) = (self.call(Call::Barrier, text(to))?, split(to));
        let node = Node::File(machine.file(text(from))?);
        if machine.find(text(to)).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        machine.folder(folder)?.change(None, Some((name, node)));
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut machine = self.call(Call::Barrier, text(from))?;
        let (node, (folder, old), (target, new)) =
            (machine.find(text(from))?, split(from), split(to));
        machine.folder(target)?;
        if let Ok(replaced) = machine.file(text(to)) {
            let len = machine.inodes[replaced].cached.len();
            machine.give_back(len);
        }
        let is_kept = Arc::default();
        machine.folder(folder)?.change_with(Some(old), None, Arc::clone(&is_kept));
        machine.folder(target)?.change_with(None, Some((new, node)), is_kept);
        machine.last_change = LastChange::Rename;
        let is_checkpoints = machine.phase == Phase::Checkpoint && new == "MANIFEST";
        machine.is_dead = machine.faults.dies_after_rename && is_checkpoints;
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut machine = self.call(Call::Barrier, text(path))?;
        let (len, (folder, name)) =
            (machine.inodes[machine.file(text(path))?].cached.len(), split(path));
        machine.give_back(len);
        machine.folder(folder)?.change(Some(name), None);
        Ok(())
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        let mut machine = self.call(Call::Barrier, text(path))?;
        if text(path).len() > STORE.len() {
            machine.last_change = LastChange::NewFolder;
        }
        if machine.find(text(path)).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let ((folder, name), node) = (split(path), Node::Folder(machine.folders.len()));
        machine.folder(folder)?.change(None, Some((name, node)));
        machine.folders.push(Folder::default());
        Ok(())
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        let (mut machine, (folder, name)) = (self.call(Call::Barrier, text(path))?, split(path));
        if !machine.folder(text(path))?.names.is_empty() {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        machine.folder(folder)?.change(Some(name), None);
        Ok(())
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        let mut machine = self.call(Call::Barrier, text(path))?;
        let site = Site::of_folder(text(path), mem::take(&mut machine.last_change));
        if machine.dropped != Some(site) {
            machine.folder(text(path))?.sync();
        }
        Ok(())
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        let mut machine = self.call(Call::Read, text(path))?;
        Ok(machine.folder(text(path))?.names.keys().map(OsString::from).collect())
    }

    fn free_bytes(&self, path: &Path) -> io::Result<u64> {
        Ok(self.call(Call::Read, text(path))?.free_bytes.map_or(1 << 40, |free| free as u64))
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        self.call(Call::Read, text(path))?.find(text(path))?;
        Ok(Box::new(()))
    }
}

struct OpenFile {
    disk: Disk,
    path: String,
    inode: usize,
    access: Access,
}

impl File for OpenFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.disk.call(Call::Read, &self.path)?.inodes[self.inode].cached.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut machine = self.disk.call(Call::Read, &self.path)?;
        let wanted = machine.transfer(buffer.len())?;
        let rest = machine.inodes[self.inode].cached.get(offset as usize..).unwrap_or_default();
        let len = wanted.min(rest.len());
        buffer[..len].copy_from_slice(&rest[..len]);
        Ok(len)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        assert_ne!(self.access, Access::Read);
        let (mut machine, offset) = (self.disk.call(Call::Write, &self.path)?, offset as usize);
        if self.path.contains("/member/raft/log/") {
            machine.last_batches.push((self.inode, offset..offset + bytes.len()));
        }
        machine.write(self.inode, offset, bytes)
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        assert_ne!(self.access, Access::Read);
        self.disk.call(Call::Write, &self.path)?.truncate(self.inode, len as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let machine = &mut *self.disk.enter(&self.path);
        let admitted = machine.admit_sync(&self.path);
        let inode = &mut machine.inodes[self.inode];
        let site = Site::of_file(&self.path, inode.is_new(), machine.phase, machine.last_change);
        match admitted {
            Ok(()) if machine.dropped != Some(site) => inode.sync(),
            Err(_) if !machine.is_dead => {
                inode.write_back_some(&mut machine.random, machine.sector)
            }
            _ => {}
        }
        admitted
    }
}

struct Map {
    disk: Disk,
    inode: usize,
    bytes: Vec<u8>,
}

impl Mapping for Map {
    fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read(&self, range: Range<u64>) -> io::Result<Cow<'_, [u8]>> {
        let is_intact = self.disk.machine().inodes[self.inode].cached.starts_with(&self.bytes);
        assert!(is_intact, "mapped bytes were changed or truncated");
        self.bytes
            .get(range.start as usize..range.end as usize)
            .map(Cow::Borrowed)
            .ok_or(ErrorKind::UnexpectedEof.into())
    }
}
