//! The section of INFO that says who leads. Its offsets count entries of the set's log.

use super::report::InfoReport;
use crate::protocol::error::CommandResult;
use crate::replication::Topology;

pub fn replication(report: &mut InfoReport<'_>) -> CommandResult {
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
    Ok(())
}
