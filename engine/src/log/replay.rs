//! Reads the log back, and tells a torn tail from damage.
//!
//! Unsynced pages reach the disk in any order, so valid frames may follow the
//! first invalid one. Each frame records how far the log was synced when it was
//! written, and that decides what an invalid frame means:
//!
//! | After the last whole batch | Verdict |
//! |---|---|
//! | no frame was written there | the end |
//! | a later frame says that place was synced | damage: the open stops |
//! | anything else | a torn tail: dropped, with a warning |

use std::time::{Duration, Instant};

use super::ring::{LogFile, Ring};
use crate::error::Result;
use crate::format::{
    CommitDecoder, Decoded, Decoder, Effect, FILE_HEADER_BYTES, FileId, LogFrame, Malformed,
    Manifest,
};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// Where the log ends.
#[derive(Debug, Clone, Copy)]
pub(crate) struct LogEnd {
    /// The last commit.
    pub sequence: u64,
    /// The position after the last whole batch.
    pub position: u64,
    /// The log is known to be on disk up to here.
    pub synced: u64,
    /// The highest epoch that any frame has, torn ones included.
    pub epoch: u64,
    /// Where a torn tail starts, if there is one.
    pub torn: Option<(FileId, u64)>,
}

impl LogEnd {
    /// Describes the torn tail, if there is one.
    pub fn torn_write(&self, ring: &Ring) -> Option<String> {
        let (file, offset) = self.torn?;
        Some(format!(
            "a torn write at offset {offset} of {}",
            ring.directory().path(file).display()
        ))
    }
}

/// Passes the effects of every commit after the checkpoint to `apply`. Writes nothing.
pub(crate) fn replay(
    ring: &Ring,
    manifest: &Manifest,
    mut apply: impl FnMut(&Effect) -> Decoded<()>,
) -> Result<LogEnd> {
    let (checkpoint, mut last) = (manifest.sequence, manifest.sequence);
    let end = replay_batches(ring, manifest, |_, batch| {
        let mut commits = Decoder::new(batch);
        while !commits.is_empty() {
            let (sequence, effects) = commits.commit()?;
            if sequence <= checkpoint && last == checkpoint {
                continue;
            }
            if sequence != last + 1 {
                return Err(Malformed("a commit is out of sequence"));
            }
            for effect in CommitDecoder::new(effects) {
                apply(&effect?)?;
            }
            last = sequence;
        }
        Ok(())
    })?;
    Ok(LogEnd { sequence: last, ..end })
}

/// Passes every whole batch from the manifest's replay position on to `apply`, with the
/// position that it follows.
pub(super) fn replay_batches(
    ring: &Ring,
    manifest: &Manifest,
    mut apply: impl FnMut(u64, &[u8]) -> Decoded<()>,
) -> Result<LogEnd> {
    let Manifest { sequence, replay_from, epoch, .. } = *manifest;
    let end = LogEnd { sequence, position: replay_from, synced: replay_from, epoch, torn: None };
    let mut replay = Replay { ring, end, epoch, batch: Vec::new(), gap: None };
    let mut bytes = Vec::new();
    let mut reported = Instant::now();
    for file in ring.files().iter().filter(|file| file.positions.end > replay_from) {
        file.file.read(FILE_HEADER_BYTES, file.positions.end - file.positions.start, &mut bytes)?;
        replay.check_not_reused(file, &bytes)?;
        let start = replay_from.max(file.positions.start);
        replay.read_file(
            file,
            start,
            &bytes[(start - file.positions.start) as usize..],
            &mut apply,
        )?;
        if reported.elapsed() >= PROGRESS_INTERVAL {
            reported = Instant::now();
            let (read, of) = (file.positions.end - replay_from, ring.end() - replay_from);
            tracing::info!("replaying the commit log: {read} of {of} bytes");
        }
    }
    Ok(replay.end)
}

struct Replay<'a> {
    ring: &'a Ring,
    end: LogEnd,
    /// The epoch of the last frame that was accepted.
    epoch: u64,
    /// The payload read so far of a batch that spans several frames.
    batch: Vec<u8>,
    /// The first place that lacks a valid frame. After it, replay only looks for signs of damage.
    gap: Option<Gap>,
}

#[derive(Clone, Copy)]
struct Gap {
    position: u64,
    file: FileId,
    offset: u64,
}

impl Replay<'_> {
    /// Refuses a manifest that is older than the log. A file that was reused after the
    /// manifest was written would look empty, and its commits would be silently lost.
    fn check_not_reused(&self, file: &LogFile, bytes: &[u8]) -> Result<()> {
        let directory = self.ring.directory();
        let position = Decoder::new(bytes).u64().unwrap_or(0);
        if position > file.positions.start
            && LogFrame::decode(&directory.header(file.id), position, bytes).is_some()
        {
            return Err(directory.damaged(
                FileId::Manifest,
                0,
                Malformed("the manifest is older than the log"),
            ));
        }
        Ok(())
    }

    fn read_file(
        &mut self,
        file: &LogFile,
        start: u64,
        bytes: &[u8],
        apply: &mut impl FnMut(u64, &[u8]) -> Decoded<()>,
    ) -> Result<()> {
        let directory = self.ring.directory();
        let header = directory.header(file.id);
        let mut position = start;
        while file.takes_frame_at(position) {
            let rest = &bytes[(position - start) as usize..];
            let is_claimed = LogFrame::claims(position, rest);
            let Some(gap) = self.gap else {
                let (offset, frame) =
                    (file.offset(position), LogFrame::decode(&header, position, rest));
                match frame.filter(|frame| is_claimed && self.continues(frame)) {
                    Some(frame) => {
                        self.accept(&frame, apply)
                            .map_err(|it| directory.damaged(file.id, offset, it))?;
                        position += frame.stored_len();
                    }
                    None => {
                        self.gap = Some(Gap { position, file: file.id, offset });
                        // Unwritten zeros look like the start of a frame at position 0. A torn
                        // tail from an older epoch was already reported by an earlier open.
                        let is_torn =
                            frame.map_or(is_claimed && position > 0, |it| it.epoch >= self.epoch);
                        self.end.torn =
                            (is_torn || !self.batch.is_empty()).then_some((file.id, offset));
                    }
                }
                continue;
            };
            if is_claimed && let Some(frame) = LogFrame::decode(&header, position, rest) {
                self.end.epoch = self.end.epoch.max(frame.epoch);
                if frame.epoch >= self.epoch {
                    if frame.synced > gap.position {
                        let problem = Malformed("commits that had been synced are unreadable");
                        return Err(directory.damaged(gap.file, gap.offset, problem));
                    }
                    self.end.torn = Some((gap.file, gap.offset));
                }
            }
            position += LogFrame::ALIGNMENT;
        }
        Ok(())
    }

    /// Whether `frame` is the next of the log, rather than part of an earlier torn tail.
    fn continues(&self, frame: &LogFrame) -> bool {
        if self.batch.is_empty() {
            frame.starts_batch && frame.epoch >= self.epoch
        } else {
            !frame.starts_batch && frame.epoch == self.epoch
        }
    }

    fn accept(
        &mut self,
        frame: &LogFrame,
        apply: &mut impl FnMut(u64, &[u8]) -> Decoded<()>,
    ) -> Decoded<()> {
        self.epoch = frame.epoch;
        self.end.epoch = frame.epoch;
        self.batch.extend_from_slice(frame.payload);
        if !frame.ends_batch {
            return Ok(());
        }
        apply(self.end.position, &self.batch)?;
        self.batch.clear();
        self.end.synced = self.end.synced.max(frame.synced.min(frame.position));
        self.end.position = frame.position + frame.stored_len();
        Ok(())
    }
}
