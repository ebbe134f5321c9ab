//! Reads every commit that the log's files still hold. A released file is overwritten only when
//! the ring comes round to it again, so this can reach back well before the last checkpoint.

use std::iter;

use super::log_copy::contents;
use super::scan;
use super::survey::Survey;
use crate::error::Result;
use crate::format::{Decoder, Effect, FileId, LOG_FRAME_BYTES};
use crate::log::MAX_FILE_BYTES;

pub(super) struct Commit {
    pub sequence: u64,
    /// The log position at which the commit's batch ends.
    pub position: u64,
    effects: Vec<u8>,
}

impl Commit {
    pub fn effects(&self) -> impl Iterator<Item = Effect<'_>> {
        scan::effects(&self.effects).map_while(|(_, effect)| effect.ok())
    }
}

#[derive(Default)]
pub(super) struct History {
    /// In order, perhaps with gaps.
    pub commits: Vec<Commit>,
    /// The highest epoch of any frame.
    pub epoch: u64,
    /// Where the last frame ends, torn ones included.
    pub position: u64,
}

impl History {
    pub fn read(survey: &Survey) -> Result<Self> {
        let mut files = Vec::new();
        for &id in survey.files.iter().filter(|it| matches!(it, FileId::Log(_))) {
            files.push((id, contents(&survey.directory, id, MAX_FILE_BYTES)?));
        }
        let mut frames: Vec<_> = files
            .iter()
            .flat_map(|(id, bytes)| scan::log(survey.directory.header(*id), bytes))
            .map(|(_, frame)| frame)
            .collect();
        frames.sort_by_key(|frame| frame.position);

        let (mut history, mut batch, mut end) = (Self::default(), None::<Vec<u8>>, 0);
        for frame in frames {
            history.position = history.position.max(frame.position + frame.stored_len());
            // An epoch that goes back marks a frame from beyond a torn write. Recovery dropped
            // it, and the store went on under a later epoch.
            if frame.epoch < history.epoch {
                continue;
            }
            // A small gap is allowed, because the writer skips the end of a file when no frame
            // fits there.
            let follows = frame.epoch == history.epoch && frame.position <= end + LOG_FRAME_BYTES;
            if frame.starts_batch || !follows {
                batch = frame.starts_batch.then(Vec::new);
            }
            (history.epoch, end) = (frame.epoch, frame.position + frame.stored_len());
            if let Some(batch) = &mut batch {
                batch.extend_from_slice(frame.payload);
            }
            if let Some(batch) = batch.take_if(|_| frame.ends_batch) {
                history.add_batch(&batch, end);
            }
        }
        Ok(history)
    }

    fn add_batch(&mut self, batch: &[u8], position: u64) {
        for (sequence, effects) in commits_in(batch) {
            if self.commits.last().is_none_or(|it| it.sequence < sequence) {
                self.commits.push(Commit { sequence, position, effects: effects.to_vec() });
            }
        }
    }
}

/// The sequence number and encoded effects of each whole commit in a batch.
pub(super) fn commits_in(batch: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    let mut input = Decoder::new(batch);
    iter::from_fn(move || input.commit().ok()).fuse()
}
