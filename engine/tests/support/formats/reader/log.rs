//! The section "Commit log".

use super::Coverage;
use super::encodings::Input;
use super::file::{File, HEADER, Manifest};
use crate::formats::contents::Bytes;

const FRAME_HEADER: u64 = 32;

struct Frame<'a> {
    synced: u64,
    epoch: u64,
    is_first: bool,
    is_last: bool,
    payload: &'a [u8],
}

/// The whole batches from where replay starts.
pub fn replay(manifest: &Manifest, files: &[File], coverage: &mut Coverage) -> Vec<Bytes> {
    let (mut position, mut epoch) = (manifest.replay_from, manifest.epoch);
    let (mut batch, mut batches) = (Vec::new(), Vec::new());
    let mut start = manifest.first_position;
    if files.iter().any(|file| (1..start).contains(&file.at(HEADER).fixed(8))) {
        coverage.note("stale frame");
    }
    for file in files {
        let end = start + file.len() - HEADER;
        while position < end {
            if end - position <= FRAME_HEADER {
                position = end;
                break;
            }
            let frame = frame_at(file, HEADER + position - start, position);
            let Some(frame) = frame.filter(|frame| frame.epoch >= epoch) else {
                return batches;
            };
            assert!(frame.synced <= position);
            assert_eq!(frame.is_first, batch.is_empty());
            if !frame.is_first {
                assert_eq!(frame.epoch, epoch);
                coverage.note("batch of several frames");
            }
            if frame.epoch > epoch {
                coverage.note("new epoch");
            }
            epoch = frame.epoch;
            batch.extend(frame.payload);
            if frame.is_last {
                batches.push(std::mem::take(&mut batch));
            }
            position += FRAME_HEADER + (frame.payload.len() as u64).next_multiple_of(8);
        }
        start = end;
    }
    batches
}

/// Goes through a whole file, which may hold what several turns of the log have written.
pub fn account_for(file: &File, coverage: &mut Coverage) {
    assert!(file.len().is_multiple_of(8), "{}", file.name);
    // Where the last frame ended, as an offset and as a position.
    let (mut offset, mut ended) = (HEADER, None);
    while offset < file.len() {
        let (word, has_room) = (file.at(offset).fixed(8), file.len() - offset > FRAME_HEADER);
        if let Some(frame) = has_room.then(|| frame_at(file, offset, word)).flatten() {
            let follows = |end: (u64, u64)| end == (offset, word) || word < end.1;
            assert!(ended.is_none_or(follows), "the frame at {offset} of {}", file.name);
            let length = FRAME_HEADER + (frame.payload.len() as u64).next_multiple_of(8);
            offset += length;
            ended = Some((offset, word + length));
        } else {
            if word != 0 {
                // Only a newer frame can have overwritten the start of this one.
                assert!(ended.is_some(), "the bytes at {offset} of {}", file.name);
                coverage.note("end of a stale frame");
            }
            offset += 8;
        }
    }
}

fn frame_at(file: &File, offset: u64, position: u64) -> Option<Frame<'_>> {
    let mut input = file.at(offset);
    let covered = &input.0[8..28];
    let [own_position, synced, epoch, word, checksum] = [8, 8, 8, 4, 4].map(|it| input.fixed(it));
    let length = (word & ((1 << 30) - 1)) as usize;
    let (payload, padding) = input.0.get(..length.next_multiple_of(8))?.split_at(length);
    if own_position != position || checksum != file.placed_checksum(position, &[covered, payload]) {
        return None;
    }
    assert!(padding.iter().all(|byte| *byte == 0));
    Some(Frame { synced, epoch, is_first: word >> 30 & 1 == 1, is_last: word >> 31 == 1, payload })
}

/// The effects of each commit after the checkpoint.
pub fn commits(batches: &[Bytes], checkpoint: u64, coverage: &mut Coverage) -> Vec<Bytes> {
    let mut commits = Vec::new();
    batches.iter().for_each(|it| read_batch(Input(it), checkpoint, &mut commits, coverage));
    commits
}

fn read_batch(
    mut batch: Input,
    checkpoint: u64,
    commits: &mut Vec<Bytes>,
    coverage: &mut Coverage,
) {
    let before = commits.len();
    if batch.is_empty() {
        coverage.note("empty batch");
    }
    while !batch.is_empty() {
        let (sequence, effects) = (batch.varint(), batch.bytes());
        if sequence > checkpoint {
            commits.push(effects);
            assert_eq!(sequence, checkpoint + commits.len() as u64);
        }
    }
    if commits.len() > before + 1 {
        coverage.note("batch of several commits");
    }
}
