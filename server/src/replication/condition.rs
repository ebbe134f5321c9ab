//! How the members are doing, in the words that REPLICASET STATUS, the metrics, `/readyz` and the
//! console share.

use thalweg::replication::{Duty, Obstacle, PeerStatus, Role, Status};

use super::handle::ReplicaSet;

pub const ROLES: [&str; 4] = ["leader", "follower", "outside", "removed"];
pub const STATES: [&str; 5] = ["ok", "unreachable", "needs-copy", "joining", "unfit"];

/// A follower whose log lacks more of the leader's entries than this is still catching up.
const READY_LAG: u64 = 1000;

pub fn duty_name(duty: Duty) -> &'static str {
    match duty {
        Duty::Voter => "voter",
        Duty::Standby => "standby",
    }
}

/// The committed entries that `member` is not known to have on its disk.
pub fn lag(status: &Status, member: &PeerStatus) -> u64 {
    status.commit_index.saturating_sub(member.synced_index)
}

/// Whether this member is waiting for a copy of the store, or fetching one.
pub fn needs_copy(status: &Status) -> bool {
    match &status.role {
        Role::Outside(obstacle) => matches!(obstacle, Obstacle::Unseeded(_)),
        Role::Removed => false,
        _ => status.copy.is_some() || own_seat(status).is_some_and(|it| it.needs_copy),
    }
}

/// The members, less any whose place at its address has been taken by one with a new ID.
pub fn current_members(status: &Status) -> Vec<&PeerStatus> {
    let mut members = Vec::from_iter(&status.members);
    members.sort_by_key(|it| (&it.address, !it.is_reachable));
    members.dedup_by_key(|it| &it.address);
    members
}

fn own_seat(status: &Status) -> Option<&PeerStatus> {
    status.members.iter().find(|it| it.id == status.id)
}

impl ReplicaSet {
    /// One of [`ROLES`].
    pub fn role(&self, status: &Status) -> &'static str {
        match status.role {
            Role::Leader if self.leads() => "leader",
            // One that has just been elected is about to be given its store.
            Role::Leader | Role::Follower => "follower",
            Role::Outside(_) => "outside",
            Role::Removed => "removed",
        }
    }

    /// One of [`STATES`].
    pub fn state_of(&self, member: &PeerStatus) -> &'static str {
        match member {
            _ if !self.reaches(member) => "unreachable",
            PeerStatus { needs_copy: true, .. } => "needs-copy",
            PeerStatus { is_joining: true, .. } => "joining",
            PeerStatus { is_fit: false, .. } => "unfit",
            _ => "ok",
        }
    }

    /// Why this member is not ready, if there is a reason. One that is behind could relay clients,
    /// but a rolling restart takes readiness as leave to stop the next member.
    pub fn obstacle(&self) -> Option<&'static str> {
        let status = self.status();
        let leader = (current_members(&status).into_iter())
            .find(|it| status.leader.as_ref() == Some(&it.address));
        Some(match (&status.role, leader, own_seat(&status)) {
            (Role::Leader, ..) if self.leads() => return None,
            (Role::Removed, ..) => "removed from the replica set",
            _ if needs_copy(&status) => "waiting for a copy of the store",
            (Role::Outside(_), ..) => "in no replica set yet",
            (_, None, _) => "no leader",
            (_, Some(leader), _) if !self.reaches(leader) => "cannot reach the leader",
            (_, Some(leader), Some(own)) if self.state_of(own) == "ok" => {
                let missing = leader.synced_index.saturating_sub(own.synced_index);
                return (missing > READY_LAG).then_some("catching up");
            }
            (_, _, Some(own)) if !own.is_joining => "unfit to lead",
            _ => "catching up",
        })
    }
}
