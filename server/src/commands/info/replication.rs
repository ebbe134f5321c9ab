//! The section of INFO that says who leads, and who follows.

use thalweg::mirror::Status;

use super::following;
use super::report::InfoReport;
use crate::config::Address;
use crate::protocol::error::CommandResult;
use crate::replication::Topology;

pub fn replication(report: &mut InfoReport<'_>) -> CommandResult {
    let status = following::status(report.ctx);
    let is_lone = report.ctx.server.replica_set.is_none();
    match &status {
        Some(Status { record, .. })
            if is_lone
                && record.phase.is_following()
                && let Some(source) = Address::parse(&record.source) =>
        {
            following::as_replica(report, &source, &record.position);
        }
        _ => roles(report),
    }
    status.iter().for_each(|status| following::following(report, status));
    Ok(())
}

/// These offsets count entries of the set's log.
fn roles(report: &mut InfoReport<'_>) {
    let topology = report.ctx.server.topology();
    report.field("role", Topology::role(topology.leads));
    if !topology.leads {
        let (host, port) = topology.leader_host_and_port();
        let silence = topology.leader.as_ref().and_then(|it| it.silent_for);
        report.field("master_host", host);
        report.field("master_port", port);
        report.field("master_link_status", if topology.leader.is_some() { "up" } else { "down" });
        report
            .field("master_last_io_seconds_ago", silence.map_or(-1, |it| i128::from(it.as_secs())));
        report.field("master_sync_in_progress", u8::from(topology.is_being_seeded));
        report.field("slave_repl_offset", topology.offset);
    }
    let followers = Vec::from_iter(topology.reachable_followers().filter(|_| topology.leads));
    report.field("connected_slaves", followers.len());
    for (number, follower) in followers.into_iter().enumerate() {
        let (ip, port, offset) = (&follower.address.host, follower.address.port, follower.offset);
        let state = if follower.is_being_seeded { "send_bulk" } else { "online" };
        let lag = follower.silent_for.unwrap_or_default().as_secs();
        report.field(
            format_args!("slave{number}"),
            format_args!("ip={ip},port={port},state={state},offset={offset},lag={lag}"),
        );
    }
    let failover = if topology.is_handing_over { "failover-in-progress" } else { "no-failover" };
    report.field("master_failover_state", failover);
    report.field("master_repl_offset", topology.offset);
}
