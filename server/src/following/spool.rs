//! The bytes that have come from the source and wait to be applied.
//!
//! A source drops a replica that lets its output pile up, and it goes on writing for as long as a
//! snapshot takes to load. So what does not fit in memory waits in unnamed files. They need not
//! survive a crash, since none of it has been acknowledged.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

const MEMORY_BYTES: usize = 8 << 20;
/// The most that is taken at once.
pub const PIECE_BYTES: usize = 256 << 10;
/// A file is freed once all of it has been taken.
const FILE_BYTES: u64 = 32 << 20;

/// A queue for one writer and one reader.
#[derive(Default)]
pub struct Spool(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    pieces: VecDeque<Piece>,
    memory_bytes: usize,
    disk_bytes: u64,
}

enum Piece {
    Memory(Vec<u8>),
    Disk(Arc<File>, Range<u64>),
}

pub struct SpoolWriter {
    spool: Arc<Spool>,
    dir: PathBuf,
    /// The file that is being filled, and its length.
    file: Option<(Arc<File>, u64)>,
}

impl SpoolWriter {
    pub fn new(spool: Arc<Spool>, dir: PathBuf) -> Self {
        Self { spool, dir, file: None }
    }

    /// Adds up to [`PIECE_BYTES`]. After an error nothing has been added, and there will be room
    /// once the reader has taken enough.
    pub fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut queue = self.spool.0.lock();
        if queue.memory_bytes + bytes.len() <= MEMORY_BYTES {
            queue.memory_bytes += bytes.len();
            match queue.pieces.back_mut() {
                Some(Piece::Memory(last)) if last.len() + bytes.len() <= PIECE_BYTES => {
                    last.extend_from_slice(bytes);
                }
                _ => queue.pieces.push_back(Piece::Memory(bytes.to_vec())),
            }
            self.file.take_if(|_| queue.disk_bytes == 0);
            return Ok(());
        }
        let spooled = queue.disk_bytes;
        drop(queue);
        let (file, range) = self.write(bytes, spooled)?;
        let mut queue = self.spool.0.lock();
        queue.disk_bytes += bytes.len() as u64;
        match queue.pieces.back_mut() {
            Some(Piece::Disk(last, so_far)) if Arc::ptr_eq(last, &file) => so_far.end = range.end,
            _ => queue.pieces.push_back(Piece::Disk(file, range)),
        }
        Ok(())
    }

    fn write(&mut self, bytes: &[u8], spooled: u64) -> io::Result<(Arc<File>, Range<u64>)> {
        let (file, len) = match &mut self.file {
            Some(open) if open.1 < FILE_BYTES => open,
            slot => {
                // The store must keep room to apply what is spooled, or neither could go on.
                let space = rustix::fs::statvfs(&self.dir)?;
                if space.f_bavail.saturating_mul(space.f_frsize) < spooled + 4 * FILE_BYTES {
                    return Err(io::ErrorKind::StorageFull.into());
                }
                slot.insert((tempfile::tempfile_in(&self.dir)?.into(), 0))
            }
        };
        file.write_all_at(bytes, *len)?;
        let start = std::mem::replace(len, *len + bytes.len() as u64);
        Ok((file.clone(), start..*len))
    }
}

impl Spool {
    /// The oldest bytes, if any wait.
    pub fn take(&self) -> io::Result<Option<Vec<u8>>> {
        let mut queue = self.0.lock();
        let (file, range) = match queue.pieces.pop_front() {
            None => return Ok(None),
            Some(Piece::Memory(bytes)) => {
                queue.memory_bytes -= bytes.len();
                return Ok(Some(bytes));
            }
            Some(Piece::Disk(file, range)) => (file, range),
        };
        let end = range.end.min(range.start + PIECE_BYTES as u64);
        if end < range.end {
            queue.pieces.push_front(Piece::Disk(file.clone(), end..range.end));
        }
        queue.disk_bytes -= end - range.start;
        drop(queue);
        let mut bytes = vec![0; (end - range.start) as usize];
        file.read_exact_at(&mut bytes, range.start)?;
        Ok(Some(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_keep_their_order_through_memory_and_files() {
        let (dir, spool) = (tempfile::tempdir().unwrap(), Arc::new(Spool::default()));
        let mut writer = SpoolWriter::new(spool.clone(), dir.path().into());
        let (mut sent, mut taken, mut most_on_disk) = (Vec::new(), Vec::new(), 0);
        for round in 0..600_usize {
            let piece = vec![round as u8; 1 + round * 7919 % PIECE_BYTES];
            writer.push(&piece).unwrap();
            sent.extend_from_slice(&piece);
            assert!(spool.0.lock().memory_bytes <= MEMORY_BYTES);
            most_on_disk = most_on_disk.max(spool.0.lock().disk_bytes);
            if round % 7 == 0 {
                taken.extend_from_slice(&spool.take().unwrap().unwrap());
            }
        }
        while let Some(piece) = spool.take().unwrap() {
            taken.extend_from_slice(&piece);
        }
        assert!(most_on_disk > FILE_BYTES);
        assert!(sent == taken);
        assert_eq!(dir.path().read_dir().unwrap().count(), 0);
    }
}
