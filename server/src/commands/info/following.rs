//! What INFO's section on replication says of a Redis server that the daemon follows.

use std::time::Instant;

use thalweg::mirror::{Phase, Position, Status};

use super::report::InfoReport;
use crate::commands::context::Context;
use crate::config::Address;
use crate::state::LinkState;

/// How many omissions are named.
const LISTED_OMISSIONS: usize = 20;

/// A member that is between stores has none to give.
pub fn status(ctx: &Context<'_>) -> Option<Status> {
    // Through the connection's own session, the reply waits until the offset in it is durable.
    let status = match ctx.store.mirror_phase()? {
        Phase::Promoted => ctx.store.session().mirror_status(LISTED_OMISSIONS),
        _ => ctx.session.mirror_status(LISTED_OMISSIONS),
    };
    status.ok()?
}

/// The fields of a Redis replica. Only a standalone daemon has them: in a replica set they say who
/// leads.
pub fn as_replica(report: &mut InfoReport<'_>, source: &Address, position: &Position) {
    let link = report.ctx.server.following.link();
    let seconds = |time: Option<Instant>| time.map_or(-1, |it| i128::from(it.elapsed().as_secs()));
    let is_up = link.state == LinkState::Up;
    report.field("role", "slave");
    report.field("master_host", &source.host);
    report.field("master_port", source.port);
    report.field("master_link_status", if is_up { "up" } else { "down" });
    report.field("master_last_io_seconds_ago", seconds(link.last_heard.filter(|_| is_up)));
    report.field("master_sync_in_progress", u8::from(link.state == LinkState::Syncing));
    report.field("slave_read_repl_offset", link.read_offset().unwrap_or(position.offset));
    report.field("slave_repl_offset", position.offset);
    if link.state == LinkState::Syncing {
        report.field("master_sync_total_bytes", link.snapshot_bytes.map_or(-1, i128::from));
        report.field("master_sync_read_bytes", link.loaded_bytes);
    }
    if !is_up {
        report.field("master_link_down_since_seconds", seconds(link.down_since));
    }
    // This tells a Sentinel never to promote it.
    report.field("slave_priority", 0);
    report.field("slave_read_only", 1);
    report.field("connected_slaves", 0);
    report.field("master_failover_state", "no-failover");
    report.field("master_replid", format_args!("{:0>40}", position.replication_id));
    report.field("master_repl_offset", position.offset);
}

/// Thalweg's own fields, which are the same alone and in a replica set.
pub fn following(report: &mut InfoReport<'_>, status: &Status) {
    let (server, record) = (report.ctx.server, &status.record);
    report.field("following_phase", record.phase.name());
    report.field("following_source", &record.source);
    report.field("following_replid", &record.position.replication_id);
    report.field("following_offset", record.position.offset);
    if record.phase.is_following() && server.replica_set.as_ref().is_none_or(|set| set.leads()) {
        let link = server.following.link();
        let state = match link.state {
            LinkState::Down => "down",
            LinkState::Halted => "halted",
            LinkState::Syncing => "syncing",
            LinkState::Up => "up",
        };
        report.field("following_link", state);
        link.problem.iter().for_each(|it| report.field("following_problem", prose(it)));
        report.field("following_lag_bytes", link.lag_bytes());
        report.field("following_lag_ms", link.lag().as_millis());
        report.field("following_loaded_bytes", link.loaded_bytes);
        report.field("following_loaded_keys", link.loaded_keys);
        report.field("following_loaded_entries", link.loaded_entries);
        report.field("following_snapshots", link.snapshots);
        report.field("following_resumptions", link.resumptions);
    }
    report.field("following_omitted", status.omitted);
    for (number, omission) in status.omissions.iter().enumerate() {
        report.field(format_args!("following_omission{number}"), prose(&omission.to_string()));
    }
}

/// Clients take a value with an equals sign for a list of fields.
fn prose(text: &str) -> String {
    text.replace('=', r"\x3d").replace(char::is_control, " ")
}
