//! Scans segments and tail files for blocks, so that streams can adopt those that a damaged or
//! outdated catalog does not list.

use std::collections::BTreeMap;

use super::fixups::{extend_to, set_counters};
use crate::env::Mapping;
use crate::error::Result;
use crate::format::{BlockHeader, Effect, FILE_HEADER_BYTES, FileId, Location, Manifest, Span};
use crate::offline::finding::{Finding, unless_damaged};
use crate::offline::scan;
use crate::offline::survey::Survey;
use crate::state::{DbKey, Extent, State, Stream};
use crate::storage::Directory;
use crate::types::Id;

/// What the files hold of one stream.
#[derive(Default)]
pub(super) struct Found {
    /// The stream's key, from the label of its newest segment.
    pub key: Option<DbKey>,
    /// The highest ID in any block's header, even if the block's body is damaged.
    pub highest: Id,
    /// Segments in order, then compacted ones and tail blocks from the oldest.
    places: Vec<(Span, Location)>,
}

pub(super) fn find_blocks(
    survey: &Survey,
    manifest: &Manifest,
    findings: &mut Vec<Finding>,
) -> Result<BTreeMap<u64, Found>> {
    let (directory, mut found) = (&*survey.directory, BTreeMap::<u64, Found>::new());
    for &id in &survey.files {
        if let FileId::Segment { stream, .. } | FileId::Compacted { stream, .. } = id
            && let Ok(map) = unless_damaged(directory, directory.map(id, u64::MAX))?
        {
            let found = found.entry(stream).or_default();
            let sound_len = found.add_segment(directory, &*map, stream, id);
            if sound_len < map.size() {
                let problem = "the rest of the segment holds no sound block or index";
                findings.push(Finding::new(id, sound_len, problem));
            }
        }
    }
    for tail in &manifest.tails {
        let map = directory.map(FileId::Tail(tail.number), tail.len);
        let Ok(map) = unless_damaged(directory, map)? else {
            continue;
        };
        for (bytes, header) in scan::blocks(directory, &*map, FILE_HEADER_BYTES..map.size()) {
            let Ok(header) = header else { continue };
            let found = found.entry(header.stream).or_default();
            found.highest = found.highest.max(header.span.last_id);
            let location = Location::Tail {
                file: tail.number,
                offset: bytes.start,
                len: header.stored_len() as u32,
                raw_len: header.raw_len,
                absent: 0,
            };
            // A damaged block is not adopted, because the log or an older copy may still have
            // its entries.
            if scan::check_body(directory, &*map, bytes).is_ok() {
                found.places.push((header.span, location));
            }
        }
    }
    Ok(found)
}

impl Found {
    /// Records what a segment holds, and returns the length of its usable part.
    fn add_segment(
        &mut self,
        directory: &Directory,
        map: &dyn Mapping,
        stream: u64,
        id: FileId,
    ) -> u64 {
        let (file, rewrite) = (directory.header(id), id.number().unwrap_or(0));
        let first = if let FileId::Segment { first, .. } = id { first } else { 0 };
        if let Ok((key, _)) = scan::label(&file, map) {
            self.key = Some(key);
        }
        let index = scan::index(&file, map, map.size()).and_then(|(_, rows)| rows);
        let (spans, len) = match &index {
            Ok(rows) => (rows.iter().map(|row| row.span).collect(), map.size()),
            Err(_) => self.scan_segment(directory, map, stream, first),
        };
        let (Some(oldest), Some(newest)) = (spans.first(), spans.last()) else {
            return 0;
        };
        let mut span = oldest.through(newest);
        if rewrite == 0 && span.first > first {
            // The first block is unreadable, so its first ID is unknown. The highest possible
            // ID is assumed. A lower one could overlap the previous segment's IDs, and
            // `restore_id_order` would take that for an XSETID and delete entries.
            (span.first, span.first_id) = (first, span.first_id.previous().unwrap_or_default());
        }
        self.highest = self.highest.max(span.last_id);
        // A segment that starts inside the previous one is a copy that an interrupted repair
        // left.
        if rewrite > 0 || self.places.last().is_none_or(|(it, _)| it.end <= first) {
            let sealed = index.is_ok();
            self.places.push((span, Location::Segment { len, sealed, rewrite, absent: 0 }));
        }
        len
    }

    /// Scans a segment that has no usable index. Returns the spans of its blocks up to the last
    /// valid one, and the offset at which that one ends.
    fn scan_segment(
        &mut self,
        directory: &Directory,
        map: &dyn Mapping,
        stream: u64,
        first: u64,
    ) -> (Vec<Span>, u64) {
        let is_own = |header: &BlockHeader| header.stream == stream && header.span.first >= first;
        let mut blocks: Vec<_> = scan::blocks(directory, map, FILE_HEADER_BYTES..map.size())
            .filter_map(|(bytes, header)| Some((bytes, header.ok().filter(is_own)?.span)))
            .collect();
        let ids = blocks.iter().map(|(_, span)| span.last_id);
        self.highest = ids.fold(self.highest, Id::max);
        // A crash may have torn the last blocks. They are left out, so that their entries are
        // replayed from the log.
        let is_torn = |it: &mut (std::ops::Range<u64>, Span)| {
            scan::check_body(directory, map, it.0.clone()).is_err()
        };
        while blocks.pop_if(is_torn).is_some() {}
        let len = blocks.last().map_or(0, |(bytes, _)| bytes.end);
        (blocks.into_iter().map(|(_, span)| span).collect(), len)
    }

    /// Gives the stream each location that was found, if it is newer than the one in the
    /// catalog.
    pub fn place(&self, state: &mut State, stream: u64) {
        for &(span, location) in &self.places {
            let extents = state[stream].extents.from(span.first);
            let overlapped = Vec::from_iter(extents.take_while(|it| it.span.first < span.end));
            if !overlapped.iter().all(|old| supersedes(&span, location, old))
                || loses_more(&span, location, &overlapped, &state[stream])
            {
                continue;
            }
            if extend_to(state, stream, span.end) {
                set_counters(state, stream, |counters| {
                    (counters.last_id, counters.last_second) = (span.last_id, span.last_second);
                });
            }
            // This cannot fail, because the stream's ordinals have been extended to cover the
            // span.
            let _ = state.apply(&Effect::Place { stream, span, location });
        }
    }
}

/// Whether `new` is a more recent location than that of `old`. Entries only ever move to a
/// later place in the tail journal, from there to a segment, which only grows, and from there to
/// compacted segments with rising numbers.
fn supersedes(span: &Span, new: Location, old: &Extent) -> bool {
    let order = |location| match location {
        Location::Tail { file, offset, .. } => (0, file, offset),
        Location::Segment { len, rewrite, .. } => (1, rewrite, len),
    };
    match (old.location(), new) {
        (Some(Location::Segment { .. }), Location::Segment { rewrite: 0, .. })
            if old.span.first != span.first =>
        {
            false
        }
        (Some(location), _) => order(location) < order(new),
        (None, _) => false,
    }
}

/// Whether a newer location would cost more entries than it brings. It may end before the last
/// extent that it overlaps. Either the rest of that was dead when the entries were moved, or the
/// move was part of a checkpoint that failed. Only a compacted segment is proof of the former.
fn loses_more(span: &Span, new: Location, overlapped: &[&Extent], stream: &Stream) -> bool {
    let lost = overlapped.last().map_or(0, |last| stream.count(span.end..last.span.end));
    let shared = |it: &&Extent| it.span.end.min(span.end) - it.span.first.max(span.first);
    let gained = span.end - span.first - overlapped.iter().map(shared).sum::<u64>();
    lost > gained && !matches!(new, Location::Segment { rewrite: 1.., .. })
}
