//! A file's bytes: those that read back, and those that a power cut is sure to keep.

use std::ops::Range;

use rand::Rng;

use crate::Random;

#[derive(Default)]
pub struct Inode {
    /// The page cache.
    pub cached: Vec<u8>,
    pub durable: Vec<u8>,
    unsynced: Vec<Change>,
}

enum Change {
    /// Whole sectors, as one write left them.
    Write(usize, Vec<u8>),
    Truncate(usize),
}

impl Inode {
    pub fn is_new(&self) -> bool {
        self.durable.is_empty()
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8], sector: usize) {
        put(&mut self.cached, offset, bytes);
        let Range { start, end } =
            offset / sector * sector..(offset + bytes.len()).next_multiple_of(sector);
        let sectors = self.cached[start..end.min(self.cached.len())].to_vec();
        self.unsynced.push(Change::Write(start, sectors));
    }

    pub fn truncate(&mut self, len: usize) {
        self.cached.resize(len, 0);
        self.unsynced.push(Change::Truncate(len));
    }

    pub fn sync(&mut self) {
        for change in self.unsynced.drain(..) {
            match change {
                Change::Write(offset, bytes) => put(&mut self.durable, offset, &bytes),
                Change::Truncate(len) => self.durable.resize(len, 0),
            }
        }
        self.durable.resize(self.cached.len(), 0);
    }

    /// Lets each unsynced sector reach the disk or not, in any of its versions. All
    /// of them then look clean, as they do on Linux after a failed sync.
    pub fn write_back_some(&mut self, random: &mut Random, sector: usize) {
        if self.unsynced.is_empty() {
            return;
        }
        let share = [0.0, 0.5, 0.9, 1.0][random.random_range(0..4)];
        let by_sector = random.random_bool(0.6);
        let filler = if random.random_bool(0.7) { 0 } else { 0xa5 };
        for change in self.unsynced.drain(..) {
            match change {
                Change::Write(start, bytes) => {
                    // The length is metadata, which may get there without the data.
                    if self.durable.len() < start + bytes.len() && random.random_bool(0.5) {
                        self.durable.resize(start + bytes.len(), filler);
                    }
                    let step = if by_sector { sector } else { bytes.len().max(1) };
                    for (offset, part) in (start..).step_by(step).zip(bytes.chunks(step)) {
                        if random.random_bool(share) {
                            put(&mut self.durable, offset, part);
                        }
                    }
                }
                Change::Truncate(len) if random.random_bool(0.5) => self.durable.resize(len, 0),
                Change::Truncate(_) => {}
            }
        }
    }

    pub fn cut_power(&mut self, random: &mut Random, sector: usize) {
        self.write_back_some(random, sector);
        self.cached.clone_from(&self.durable);
    }
}

fn put(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    let end = offset + bytes.len();
    if file.len() < end {
        file.resize(end, 0);
    }
    file[offset..end].copy_from_slice(bytes);
}
