//! The series of a member of a replica set. They need neither a leader nor a store.

use thalweg::replication::Status;

use super::exposition::{Page, label};
use crate::replication::ReplicaSet;
use crate::replication::condition::{ROLES, STATES, current_members, lag, needs_copy};

pub(super) fn write(page: &mut Page, set: &ReplicaSet) {
    let status = set.status();
    write_position(page, set, &status);
    write_members(page, set, &status);
    write_copies(page, &status);
}

#[rustfmt::skip]
fn write_position(page: &mut Page, set: &ReplicaSet, status: &Status) {
    let (address, role) = (label("address", set.address.to_string().as_bytes()), set.role(status));
    let roles = ROLES.map(|it| (label("role", it.as_bytes()), u8::from(it == role)));
    page.family("replica_info", "gauge", "This member's name in the set.", [(address, 1)]);
    page.family("replica_role", "gauge", "1 for this member's role.", roles);
    page.gauge("replica_has_leader", "1 if it leads, or hears from a leader.", u8::from(status.leader.is_some()));
    page.gauge("replica_term", "The number of the last election.", status.term);
    page.counter("replica_leader_changes_total", "New leaders that it has seen.", status.leader_changes);
    page.gauge("replica_last_index", "The newest entry in its log.", status.last_index);
    page.gauge("replica_commit_index", "The newest entry known to be on a majority.", status.commit_index);
    page.gauge("replica_applied_index", "The newest entry in its store.", status.applied_index);
}

fn write_members(page: &mut Page, set: &ReplicaSet, status: &Status) {
    let (mut states, mut lags) = (Vec::new(), Vec::new());
    for member in current_members(status) {
        let (name, state) = (label("member", member.address.as_bytes()), set.state_of(member));
        states.extend(STATES.map(|it| (format!("{name},state=\"{it}\""), u8::from(it == state))));
        // What a follower has heard of the others is older than its own commit index.
        lags.extend(set.leads().then(|| (name, lag(status, member))));
    }
    page.family("replica_member_state", "gauge", "1 for each member's state.", states);
    let help = "Committed entries that a member has not synced. Only the leader reports it.";
    page.family("replica_member_lag_entries", "gauge", help, lags);
}

#[rustfmt::skip]
fn write_copies(page: &mut Page, status: &Status) {
    let (sent, progress) = (status.copies_sent, status.copy.unwrap_or_default());
    page.counter("replica_copies_sent_total", "Copies of its store that others have installed.", sent.finished);
    page.counter("replica_copy_sent_bytes_total", "Bytes sent for copies, finished or not.", sent.bytes);
    page.gauge("replica_copies_sending", "Copies that it is sending.", sent.under_way);
    page.counter("replica_copies_installed_total", "Copies that it has installed.", status.copies_installed);
    page.gauge("replica_needs_copy", "1 while it waits for a copy, or fetches one.", u8::from(needs_copy(status)));
    page.gauge("replica_copy_fetched_bytes", "What has arrived of the copy that it is fetching.", progress.fetched_bytes);
    page.gauge("replica_copy_size_bytes", "The size of that copy, as far as it is known.", progress.total_bytes);
}
