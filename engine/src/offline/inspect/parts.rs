//! The parts of each kind of file.

use std::ops::Range;

use super::{FileView, Part, PartState, Role};
use crate::format::{
    BlockHeader, Decoded, FILE_HEADER_BYTES, FOOTER_BYTES, FileHeader, FileId, IndexRow,
    JOURNAL_FRAME_BYTES, LogFrame, Malformed, Manifest,
};
use crate::offline::describe::{describe, ids_of};
use crate::offline::history::commits_in;
use crate::offline::scan;

impl FileView {
    /// Passes on every part of the file, in order.
    pub fn parts(&self, mut visit: impl FnMut(Part)) {
        let (visit, len): (&mut dyn FnMut(Part), _) = (&mut visit, self.map.size());
        let header = match self.header_fault {
            Some(fault) => Err(Malformed(fault)),
            None => scan::read(&*self.map, 0..FILE_HEADER_BYTES)
                .map(|bytes| format!("format {}", FileHeader::version(&bytes))),
        };
        visit(self.part("header", 0..FILE_HEADER_BYTES.min(len), header));
        match self.header.file {
            _ if len < FILE_HEADER_BYTES => {}
            FileId::Manifest => self.manifest(visit),
            FileId::Reserve => {
                visit(unused(FILE_HEADER_BYTES..len, "space held back for a full disk"))
            }
            FileId::Log(_) => self.log(visit),
            FileId::Catalog(_) | FileId::Pel(_) | FileId::Values(_) => self.journal(visit),
            FileId::Tail(_) => self.blocks(FILE_HEADER_BYTES..len, visit),
            FileId::Segment { .. } | FileId::Compacted { .. } => self.segment(visit),
        }
        match self.role {
            Role::Needed { len: valid, .. } if valid > len => {
                visit(self.part(
                    "missing",
                    len..valid,
                    Err(Malformed("the file has been cut short")),
                ));
            }
            _ if self.size > len => visit(unused(len..self.size, "past the last checkpoint")),
            _ => {}
        }
    }

    fn part(&self, kind: &'static str, bytes: Range<u64>, detail: Decoded<String>) -> Part {
        let state = match (&detail, &self.role) {
            (Ok(_), _) => PartState::Sound,
            (Err(_), Role::Unneeded) => PartState::Unused,
            (Err(_), _) => PartState::Damaged,
        };
        Part {
            kind,
            state,
            detail: detail.unwrap_or_else(|problem| problem.0.into()),
            ..unused(bytes, "")
        }
    }

    fn manifest(&self, visit: &mut dyn FnMut(Part)) {
        let bytes = FILE_HEADER_BYTES..self.map.size();
        let body = scan::read(&*self.map, bytes.clone());
        let mut add = |kind, detail| visit(self.part(kind, bytes.clone(), detail));
        match body.and_then(|body| Manifest::decode(&self.header, &body)) {
            Err(problem) => add("frame", Err(problem)),
            Ok(it) => {
                let (commit, from, epoch) = (it.sequence, it.replay_from, it.epoch);
                add(
                    "frame",
                    Ok(format!(
                        "checkpoint at commit {commit}; replay from position {from}, epoch {epoch}"
                    )),
                );
                for (file, len) in it.files() {
                    add("record", Ok(format!("{}, {len} bytes", file.path().display())));
                }
            }
        }
    }

    fn journal(&self, visit: &mut dyn FnMut(Part)) {
        for (bytes, payload) in scan::journal(self.header, &*self.map) {
            let start = bytes.start + JOURNAL_FRAME_BYTES;
            visit(self.part(
                "frame",
                bytes,
                payload.as_ref().map(|_| String::new()).map_err(|it| *it),
            ));
            self.records(start, &payload.unwrap_or_default(), visit);
        }
    }

    fn records(&self, mut offset: u64, payload: &[u8], visit: &mut dyn FnMut(Part)) {
        for (len, effect) in scan::effects(payload) {
            let known = effect.as_ref().ok();
            visit(Part {
                stream: known.and_then(|it| it.object()),
                ids: known.and_then(ids_of),
                ..self.part(
                    "record",
                    offset..offset + len,
                    effect.as_ref().map(describe).map_err(|it| *it),
                )
            });
            offset += len;
        }
    }

    fn log(&self, visit: &mut dyn FnMut(Part)) {
        let len = self.map.size();
        let bytes = match scan::read(&*self.map, 0..len) {
            Ok(bytes) => bytes,
            Err(problem) => return visit(self.part("frame", FILE_HEADER_BYTES..len, Err(problem))),
        };
        let (mut end, mut position) = (FILE_HEADER_BYTES, None);
        for (offset, frame) in scan::log(self.header, &bytes) {
            if offset > end {
                // The gap held synced commits if this frame is from the same use of the file as
                // the one before, and records a synced position past the gap's start.
                let start = frame.position.saturating_sub(offset - end);
                let was_synced = position.is_none_or(|it| it == start) && frame.synced > start;
                visit(self.log_gap(end..offset, was_synced));
            }
            (end, position) =
                (offset + frame.stored_len(), Some(frame.position + frame.stored_len()));
            self.log_frame(offset, &frame, &bytes, visit);
        }
        if end < len {
            visit(self.log_gap(end..len, false));
        }
    }

    fn log_gap(&self, bytes: Range<u64>, was_synced: bool) -> Part {
        let is_damaged = match &self.role {
            // A gap before the last checkpoint does no harm. Only the store's manifest says
            // where that is, so the store's findings decide.
            Role::Needed { findings, .. } => findings.iter().any(|it| bytes.contains(&it.offset)),
            _ => was_synced,
        };
        if is_damaged {
            self.part("frame", bytes, Err(Malformed("commits that had been synced are unreadable")))
        } else {
            unused(bytes, "no frame")
        }
    }

    fn log_frame(&self, offset: u64, frame: &LogFrame, file: &[u8], visit: &mut dyn FnMut(Part)) {
        let (position, epoch, synced) = (frame.position, frame.epoch, frame.synced);
        let share = if frame.starts_batch && frame.ends_batch { "" } else { "; part of a batch" };
        let detail = format!("position {position}, epoch {epoch}, synced to {synced}{share}");
        visit(self.part("frame", offset..offset + frame.stored_len(), Ok(detail)));
        for (sequence, effects) in commits_in(frame.payload).take_while(|_| frame.starts_batch) {
            let start = (effects.as_ptr().addr() - file.as_ptr().addr()) as u64;
            let bytes = start..start + effects.len() as u64;
            visit(self.part("commit", bytes, Ok(format!("number {sequence}"))));
            self.records(start, effects, visit);
        }
    }

    fn segment(&self, visit: &mut dyn FnMut(Part)) {
        let len = self.map.size();
        let index = scan::index(&self.header, &*self.map, len).ok();
        let end = index.as_ref().map_or(len, |(bytes, _)| bytes.start);
        let label = scan::label(&self.header, &*self.map);
        let start = label.as_ref().map(|(_, end)| *end).unwrap_or_else(|_| {
            let first = scan::blocks(&self.directory, &*self.map, FILE_HEADER_BYTES..end).next();
            first.map_or(end, |(bytes, _)| bytes.end)
        });
        let detail = label.map(|(it, _)| format!("{:?} in database {}", it.name, it.database));
        visit(self.part("label", FILE_HEADER_BYTES..start.max(FILE_HEADER_BYTES), detail));
        let gaps_at = self.gap_map_offset(start..end, index.as_ref()).filter(|it| *it < end);
        self.blocks(start..gaps_at.unwrap_or(end), visit);
        if let Some(offset) = gaps_at {
            let gaps = scan::gap_map(&self.header, &*self.map, offset..end);
            let detail = gaps.map(|it| format!("{} ordinals skipped", it.count(0..u64::MAX)));
            visit(self.part("gaps", offset..end, detail));
        }
        if let Some((bytes, rows)) = index {
            visit(self.part("index", bytes, rows.map(|rows| format!("{} rows", rows.len()))));
            visit(self.part("footer", len - FOOTER_BYTES..len, Ok("sealed".into())));
        }
    }

    /// In a compacted segment, what follows the last block is the gap map.
    fn gap_map_offset(
        &self,
        bytes: Range<u64>,
        index: Option<&scan::Stretch<Vec<IndexRow>>>,
    ) -> Option<u64> {
        match index.filter(|_| matches!(self.header.file, FileId::Compacted { .. }))? {
            (_, Ok(rows)) => rows.last().map(|row| row.offset + row.len),
            (_, Err(_)) => {
                let (rest, _) = scan::blocks(&self.directory, &*self.map, bytes).last()?;
                scan::gap_map(&self.header, &*self.map, rest.clone()).ok().map(|_| rest.start)
            }
        }
    }

    fn blocks(&self, bytes: Range<u64>, visit: &mut dyn FnMut(Part)) {
        let decode = |bytes: Range<u64>| {
            let stored = scan::read(&*self.map, bytes)?;
            let header = BlockHeader::check(self.header.store, &stored)?;
            let (block, raw) = (header.decode_block(&stored)?, header.raw_len);
            let (count, first) = (block.ids().len(), block.ordinals().start);
            let skipping = match block.absent() {
                0 => String::new(),
                absent => format!(", skipping {absent}"),
            };
            Ok(format!("{count} entries from ordinal {first}{skipping}, {raw} bytes raw"))
        };
        for (bytes, header) in scan::blocks(&self.directory, &*self.map, bytes) {
            visit(match header {
                Ok(header) => Part {
                    stream: Some(header.stream),
                    ids: Some((header.span.first_id, header.span.last_id)),
                    ..self.part("block", bytes.clone(), decode(bytes))
                },
                Err(_) => {
                    self.part("unknown", bytes, Err(Malformed("nothing here passes its checksum")))
                }
            });
        }
    }
}

fn unused(bytes: Range<u64>, detail: &str) -> Part {
    Part {
        bytes,
        kind: "space",
        state: PartState::Unused,
        stream: None,
        ids: None,
        detail: detail.into(),
    }
}
