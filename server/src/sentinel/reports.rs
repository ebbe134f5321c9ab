//! The fields with which a Sentinel describes a master, a replica or another Sentinel.
//!
//! Client libraries index these without checking, so all of Redis's are here. Those about
//! Sentinel's own pings give the time since the member was last heard.

use crate::config::Address;
use crate::replication::{Endpoint, Topology};

pub type Fields = Vec<(&'static str, String)>;

/// After this much silence the members may elect another leader.
const DOWN_AFTER_MS: &str = "800";
/// The longest that a member waits before it starts another election.
const FAILOVER_MS: &str = "1400";

pub fn run_id(id: u64) -> String {
    format!("{id:040x}")
}

pub fn master(name: &str, topology: &Topology, leader: &Endpoint) -> Fields {
    let mut fields = instance(name.into(), &leader.address, "master", leader);
    fields.extend(role("master", leader));
    fields.extend([
        ("config-epoch", topology.term.to_string()),
        ("num-slaves", topology.followers.len().to_string()),
        ("num-other-sentinels", other_sentinels(topology).len().to_string()),
        ("quorum", topology.quorum.to_string()),
        ("failover-timeout", FAILOVER_MS.into()),
        ("parallel-syncs", topology.followers.len().max(1).to_string()),
    ]);
    fields
}

pub fn replicas(topology: &Topology) -> Vec<Fields> {
    let (host, port) = topology.leader_host_and_port();
    let describe = |follower: &Endpoint| {
        let is_linked =
            topology.leader.is_some() && follower.is_reachable && !follower.is_being_seeded;
        let mut fields =
            instance(follower.address.to_string(), &follower.address, "slave", follower);
        fields.extend(role("slave", follower));
        fields.extend([
            ("master-link-down-time", if is_linked { "0".into() } else { silence(follower) }),
            ("master-link-status", if is_linked { "ok" } else { "err" }.into()),
            ("master-host", host.into()),
            ("master-port", port.to_string()),
            ("slave-priority", if follower.is_voter { "100" } else { "0" }.into()),
            ("slave-repl-offset", follower.offset.to_string()),
            ("replica-announced", "1".into()),
        ]);
        fields
    };
    topology.followers.iter().map(describe).collect()
}

pub fn other_sentinels(topology: &Topology) -> Vec<Fields> {
    let describe = |member: &Endpoint| {
        let address = member.sentinel_address.as_ref()?;
        let mut fields = instance(run_id(member.id), address, "sentinel", member);
        fields.extend([
            ("last-hello-message", silence(member)),
            ("voted-leader", "?".into()),
            ("voted-leader-epoch", "0".into()),
        ]);
        Some(fields)
    };
    let members = topology.leader.iter().chain(&topology.followers);
    members.filter(|it| it.id != topology.id).filter_map(describe).collect()
}

fn instance(name: String, address: &Address, kind: &str, member: &Endpoint) -> Fields {
    // A leader is named only while it is heard, which its greetings may not show yet.
    let is_up = member.is_reachable || kind == "master";
    vec![
        ("name", name),
        ("ip", address.host.clone()),
        ("port", address.port.to_string()),
        ("runid", run_id(member.id)),
        ("flags", if is_up { kind.into() } else { format!("s_down,{kind},disconnected") }),
        ("link-pending-commands", "0".into()),
        ("link-refcount", "1".into()),
        ("last-ping-sent", "0".into()),
        ("last-ok-ping-reply", silence(member)),
        ("last-ping-reply", silence(member)),
        ("down-after-milliseconds", DOWN_AFTER_MS.into()),
    ]
}

fn role(role: &str, member: &Endpoint) -> Fields {
    vec![
        ("info-refresh", silence(member)),
        ("role-reported", role.into()),
        ("role-reported-time", silence(member)),
    ]
}

fn silence(member: &Endpoint) -> String {
    member.silent_for.unwrap_or_default().as_millis().to_string()
}
