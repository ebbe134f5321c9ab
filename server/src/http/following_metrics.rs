//! The series of a daemon that follows a Redis server. They end when it is promoted.

use super::exposition::{Page, label};
use crate::state::{LinkState, Server};

#[rustfmt::skip]
pub(super) fn write(page: &mut Page, server: &Server) {
    let Some(status) = server.mirror_status().filter(|it| it.record.phase.is_following()) else {
        return;
    };
    let record = &status.record;
    page.family("following_info", "gauge", "The Redis server that is followed.", [(label("source", record.source.as_bytes()), 1)]);
    page.gauge("following_loading", "1 until its snapshot is loaded whole.", u8::from(record.phase.is_incomplete()));
    page.gauge("following_offset", "How much of its replication stream has been applied.", record.position.offset);
    page.gauge("following_omitted", "Its keys, databases, functions and commands that could not be carried.", status.omitted);
    if server.replica_set.as_ref().is_some_and(|set| !set.leads()) {
        return;
    }
    let link = server.following.link();
    let is_connected = matches!(link.state, LinkState::Syncing | LinkState::Up);
    page.gauge("following_connected", "1 while it sends its snapshot or its stream.", u8::from(is_connected));
    page.gauge("following_lag_bytes", "What has arrived and is not yet durable.", link.lag_bytes());
    page.gauge("following_lag_seconds", "How long ago the oldest of that arrived.", link.lag().as_secs_f64());
    page.gauge("following_loaded_bytes", "What has been loaded of the last snapshot.", link.loaded_bytes);
    page.gauge("following_snapshot_bytes", "Its size, or 0 if the source has not said.", link.snapshot_bytes.unwrap_or(0));
    page.counter("following_snapshots_total", "Snapshots that it has begun to load.", link.snapshots);
    page.counter("following_resumptions_total", "Links that went on from the stored offset.", link.resumptions);
}
