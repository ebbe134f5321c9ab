//! Sorts what is left of the value journal into the kinds of frame that it is made of.

use std::borrow::Cow;

use crate::env::Mapping;
use crate::format::{Effect, FileHeader};
use crate::offline::finding::Finding;
use crate::offline::scan;

pub(super) enum Frame<'a> {
    /// A slice of the copy that a compaction starts a journal with.
    Slice(Records<'a>),
    /// The effects since the frame before, up to this commit.
    Changes(Records<'a>, u64),
    /// Any number of frames that are damaged or missing.
    Hole,
}

pub(super) struct Records<'a> {
    pub offset: u64,
    payload: Cow<'a, [u8]>,
}

impl Records<'_> {
    pub fn effects(&self) -> impl Iterator<Item = Effect<'_>> {
        scan::effects(&self.payload).map_while(|(_, effect)| effect.ok())
    }
}

impl Frame<'_> {
    /// The commit that the frame brings the values up to.
    pub fn sequence(&self) -> Option<u64> {
        if let Self::Changes(_, sequence) = self { Some(*sequence) } else { None }
    }
}

pub(super) fn read<'a>(
    header: FileHeader,
    map: &'a dyn Mapping,
    findings: &mut Vec<Finding>,
) -> Vec<Frame<'a>> {
    let frames = scan::journal(header, map).map(|(bytes, payload)| {
        let frame = payload.and_then(|payload| {
            let last = scan::effects(&payload).last().map(|(_, effect)| effect).transpose()?;
            let sequence = match last {
                Some(Effect::Checkpoint { sequence }) => Some(sequence),
                _ => None,
            };
            let records = Records { offset: bytes.start, payload };
            Ok(match sequence {
                Some(sequence) => Frame::Changes(records, sequence),
                None => Frame::Slice(records),
            })
        });
        frame.unwrap_or_else(|problem| {
            findings.push(Finding::new(header.file, bytes.start, problem.0));
            Frame::Hole
        })
    });
    let mut frames = Vec::from_iter(frames);
    frames.dedup_by(|one, other| matches!((one, other), (Frame::Hole, Frame::Hole)));
    frames
}
