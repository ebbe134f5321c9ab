//! The files and folders of one machine, and the faults that are due.

use std::io::{self, ErrorKind};
use std::ops::Range;

use rand::Rng;
use rand::seq::IndexedRandom;

use super::folder::{Folder, Node};
use super::inode::Inode;
use super::sites::{LastChange, Phase, Site};
use crate::Random;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Call {
    Read,
    Write,
    /// A sync, or a change to a folder: the calls whose order matters most.
    Barrier,
}

/// What goes wrong during one life of the process.
#[derive(Debug, Clone, Copy, Default)]
pub struct Faults {
    /// The process dies at the call after this many.
    pub calls_left: Option<u32>,
    pub counts_only_barriers: bool,
    /// Whether it also dies right after a checkpoint's rename, when either manifest may be the one on disk.
    pub dies_after_rename: bool,
    /// The sync of a file fails after this many.
    pub syncs_left: Option<u64>,
    /// The share of calls that fail with EIO or ENOSPC.
    pub error_rate: f64,
    /// Whether every change to a journal or a segment fails, and so every checkpoint.
    pub fails_checkpoints: bool,
    /// Keeps errors off the log, where they stop the store, so that retries get their turn.
    pub spares_log: bool,
    pub spares_reads: bool,
    /// The share of reads and writes that are short or interrupted.
    pub short_rate: f64,
}

pub struct Machine {
    pub faults: Faults,
    /// Every call fails from the moment of a crash, so nothing more reaches the disk.
    pub is_dead: bool,
    /// The calls that have failed in this life.
    pub errors: u64,
    /// `None` is more than any run can fill.
    pub free_bytes: Option<usize>,
    /// Whether this process has met a random ENOSPC on the log.
    pub log_was_full: bool,
    /// Whether a file has been spoilt on purpose.
    pub is_damaged: bool,
    /// The writes to a member's log that no later batch has vouched for, each with its file. A bit
    /// that flipped in one would look like a torn write.
    pub last_batches: Vec<(usize, Range<usize>)>,
    pub phase: Phase,
    pub dropped: Option<Site>,
    pub(super) last_change: LastChange,
    pub(super) random: Random,
    pub(super) sector: usize,
    pub(super) inodes: Vec<Inode>,
    pub(super) folders: Vec<Folder>,
}

impl Machine {
    pub(super) fn new(random: Random, sector: usize) -> Self {
        Self {
            faults: Faults::default(),
            is_dead: false,
            errors: 0,
            free_bytes: None,
            log_was_full: false,
            is_damaged: false,
            last_batches: Vec::new(),
            phase: Phase::default(),
            dropped: None,
            last_change: LastChange::default(),
            random,
            sector,
            inodes: Vec::new(),
            folders: vec![Folder::default()],
        }
    }

    /// Starts a new process, which finds the page cache as the last one left it.
    pub fn restart(&mut self, faults: Faults) {
        (self.faults, self.is_dead, self.errors) = (faults, false, 0);
        (self.last_change, self.log_was_full) = (LastChange::Other, false);
    }

    pub fn sync_all(&mut self) {
        self.folders.iter_mut().for_each(Folder::sync);
        self.inodes.iter_mut().for_each(Inode::sync);
    }

    pub fn cut_power(&mut self) {
        self.folders.iter_mut().for_each(|folder| folder.cut_power(&mut self.random));
        let mut is_linked = vec![false; self.inodes.len()];
        for node in self.folders.iter().flat_map(|folder| folder.names.values()) {
            if let Node::File(number) = node {
                is_linked[*number] = true;
            }
        }
        for (inode, is_linked) in self.inodes.iter_mut().zip(is_linked) {
            if is_linked {
                inode.cut_power(&mut self.random, self.sector)
            } else {
                *inode = Inode::default()
            }
        }
    }

    /// Flips a bit of a file in `folder` whose name has this ending, or cuts that file short.
    /// Says whether there was one.
    #[cfg(all(target_os = "linux", target_env = "gnu", not(loom)))]
    pub fn damage(&mut self, folder: &str, ending: &str) -> bool {
        let names = self.folder(folder).into_iter().flat_map(|it| it.names.keys());
        let names = Vec::from_iter(names.filter(|it| it.ends_with(ending)).cloned());
        let Some(name) = names.choose(&mut self.random) else { return false };
        let number = self.file(&format!("{folder}/{name}")).unwrap();
        let inode = &mut self.inodes[number];
        // The zeros that fill a new log file are not worth aiming at.
        let used = inode.cached.iter().rposition(|it| *it != 0).unwrap_or(0);
        let at = self.random.random_range(0..=used);
        let is_spared = self.last_batches.iter().any(|it| it.0 == number && it.1.contains(&at));
        match inode.cached.get_mut(at) {
            Some(byte) if !is_spared && self.random.random_bool(0.7) => {
                *byte ^= 1 << self.random.random_range(0..8);
            }
            _ => inode.cached.truncate(at),
        }
        inode.sync();
        inode.durable.clone_from(&inode.cached);
        self.is_damaged = true;
        true
    }

    /// Flips a bit of a file on the disk, and leaves the page cache sound, as rot does.
    pub fn rot(&mut self, path: &str) {
        let number = self.file(path).unwrap();
        let bytes = &mut self.inodes[number].durable;
        let used = bytes.iter().rposition(|it| *it != 0).unwrap();
        bytes[self.random.random_range(0..=used)] ^= 1 << self.random.random_range(0..8);
    }

    /// The paths in a folder, if there is one.
    pub fn paths_in(&mut self, folder: &str) -> Vec<String> {
        let names = self.folder(folder).into_iter().flat_map(|it| it.names.keys());
        names.map(|name| format!("{folder}/{name}")).collect()
    }

    /// Decides whether a call goes ahead.
    pub(super) fn admit(&mut self, call: Call, path: &str) -> io::Result<()> {
        let faults = &mut self.faults;
        if let Some(left) = &mut faults.calls_left
            && (call == Call::Barrier || !faults.counts_only_barriers)
        {
            self.is_dead |= *left == 0;
            *left = left.saturating_sub(1);
        }
        if self.is_dead {
            return Err(io::Error::other("the process is dead"));
        }
        let is_checkpoints = path.contains("/journals") || path.contains("/segments");
        if faults.fails_checkpoints && is_checkpoints && call != Call::Read {
            self.errors += 1;
            return Err(ErrorKind::PermissionDenied.into());
        }
        let is_spared = (faults.spares_reads && call == Call::Read)
            || (faults.spares_log && path.ends_with(".log"));
        if is_spared || faults.error_rate == 0.0 || !self.random.random_bool(faults.error_rate) {
            return Ok(());
        }
        self.errors += 1;
        if call != Call::Read && self.random.random_bool(0.4) {
            self.log_was_full |= path.ends_with(".log");
            Err(ErrorKind::StorageFull.into())
        } else {
            Err(io::Error::other("simulated EIO"))
        }
    }

    pub(super) fn admit_sync(&mut self, path: &str) -> io::Result<()> {
        self.admit(Call::Barrier, path)?;
        let left = self.faults.syncs_left;
        self.faults.syncs_left = left.and_then(|left| left.checked_sub(1));
        if left == Some(0) {
            self.errors += 1;
            return Err(io::Error::other("simulated failure of a sync"));
        }
        Ok(())
    }

    /// Whether some file holds these bytes in a way that no power cut can undo.
    #[cfg(loom)]
    pub fn has_synced(&self, bytes: &[u8]) -> bool {
        self.inodes.iter().any(|inode| inode.durable.windows(bytes.len()).any(|it| it == bytes))
    }

    /// How many of `len` bytes a read or write transfers.
    pub(super) fn transfer(&mut self, len: usize) -> io::Result<usize> {
        if len == 0
            || self.faults.short_rate == 0.0
            || !self.random.random_bool(self.faults.short_rate)
        {
            return Ok(len);
        }
        match self.random.random_range(0..=len) {
            0 => Err(ErrorKind::Interrupted.into()),
            short => Ok(short),
        }
    }

    pub(super) fn write(&mut self, inode: usize, offset: usize, bytes: &[u8]) -> io::Result<usize> {
        let mut len = self.transfer(bytes.len())?;
        let inode = &mut self.inodes[inode];
        if let Some(free) = &mut self.free_bytes {
            len = len.min((inode.cached.len() + *free).saturating_sub(offset));
            if len == 0 {
                self.errors += 1;
                return Err(ErrorKind::StorageFull.into());
            }
            *free -= (offset + len).saturating_sub(inode.cached.len());
        }
        let is_rewrite = inode.cached.get(offset..offset + len) == Some(&bytes[..len]);
        self.last_change = if is_rewrite { LastChange::Rewrite } else { LastChange::Other };
        if !(is_rewrite && self.phase == Phase::Open && self.dropped == Some(Site::TailRewrite)) {
            inode.write(offset, &bytes[..len], self.sector);
        }
        Ok(len)
    }

    pub(super) fn truncate(&mut self, inode: usize, len: usize) {
        self.give_back(self.inodes[inode].cached.len().saturating_sub(len));
        self.inodes[inode].truncate(len);
    }

    pub(super) fn give_back(&mut self, bytes: usize) {
        self.free_bytes = self.free_bytes.map(|free| free + bytes);
    }

    pub(super) fn find(&self, path: &str) -> io::Result<Node> {
        path.split('/').filter(|name| !name.is_empty()).try_fold(Node::Folder(0), |node, name| {
            match node {
                Node::Folder(number) => {
                    self.folders[number].names.get(name).copied().ok_or(ErrorKind::NotFound.into())
                }
                Node::File(_) => Err(ErrorKind::NotADirectory.into()),
            }
        })
    }

    pub(super) fn file(&self, path: &str) -> io::Result<usize> {
        match self.find(path)? {
            Node::File(number) => Ok(number),
            Node::Folder(_) => Err(ErrorKind::IsADirectory.into()),
        }
    }

    pub(super) fn folder(&mut self, path: &str) -> io::Result<&mut Folder> {
        match self.find(path)? {
            Node::Folder(number) => Ok(&mut self.folders[number]),
            Node::File(_) => Err(ErrorKind::NotADirectory.into()),
        }
    }
}
