//! Descriptions of streams.

use std::time::Duration;

use super::nodes::Nodes;
use crate::ops::exec::{Op, Step};
use crate::ops::results::StreamInfo;
use crate::state::DbKey;
use crate::storage::Source;
use crate::types::time::from_millis;
use crate::types::{IdempotencyInfo, SegmentInfo, StreamStats};

impl Op<'_> {
    pub fn stream_info(&mut self, key: &DbKey) -> Step<StreamInfo> {
        let number = self.require_stream(key)?;
        let stream = &self.state[number];
        let (counters, newest) = (stream.counters, self.reader.ranks(stream).newest()?);
        let first_entry = newest.map(|_| self.reader.entry(stream, counters.head)).transpose();
        let last_entry = newest.map(|newest| self.reader.entry(stream, newest)).transpose();
        let nodes = Nodes { stream, entries: self.volatile.settings.node_entries };
        Ok(StreamInfo {
            len: stream.len(),
            last_id: counters.last_id,
            max_deleted: counters.max_deleted,
            entries_added: counters.entries_added,
            nodes: nodes.count(&mut self.reader, newest)?,
            groups: stream.groups.len() as u64,
            stored_bytes: stream.extents.bytes().stored(),
            expires_at: stream.header.expires_at.map(from_millis),
            idempotency: IdempotencyInfo {
                duration: Duration::from_secs(stream.window.seconds.into()),
                keys_per_producer: stream.window.keys_per_producer,
                producers: stream.idempotency_keys.producer_count(),
                keys: stream.idempotency_keys.key_count(),
                added: counters.keys_added,
                duplicates: counters.duplicates,
            },
            first_entry: first_entry?,
            last_entry: last_entry?,
        })
    }

    pub fn stream_stats(&mut self, key: &DbKey) -> Step<StreamStats> {
        let number = self.require_stream(key)?;
        let stream = &self.state[number];
        Ok(StreamStats {
            acked: stream.groups.values().map(|group| group.acked).sum(),
            #[cfg(feature = "collections")]
            entries_added: stream.counters.entries_added,
            appends: stream.counters.end,
            #[cfg(feature = "collections")]
            groups: stream.groups.len() as u64,
            #[cfg(feature = "collections")]
            number,
        })
    }

    pub fn stored_bytes(&mut self, key: &DbKey) -> Step<u64> {
        let number = self.require_stream(key)?;
        Ok(self.state[number].extents.bytes().stored())
    }

    pub fn segments(&mut self, key: &DbKey) -> Step<Vec<SegmentInfo>> {
        let number = self.require_stream(key)?;
        let stream = &self.state[number];
        let segments = stream.extents.list().iter().filter_map(|extent| {
            let Source::Segment(segment) = extent.source(number) else {
                return None;
            };
            let live = stream.live_in(&segment.span);
            Some(SegmentInfo {
                file: segment.file().name(),
                first_id: segment.span.first_id,
                last_id: segment.span.last_id,
                live,
                dead: extent.entries().saturating_sub(live),
                bytes: segment.len,
                sealed: segment.sealed,
            })
        });
        Ok(segments.collect())
    }
}
