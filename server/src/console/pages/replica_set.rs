//! The replica set's page: this member's view of who leads, and of how far each member has come.

use minijinja::{Value, context};
use thalweg::replication::{PeerStatus, Status};

use crate::console::format::span;
use crate::console::problem::{Answer, Problem};
use crate::console::visit::Visit;
use crate::replication::condition::{duty_name, lag, needs_copy};
use crate::replication::{About, ReplicaSet};

pub fn replica_set(visit: &Visit) -> Answer {
    let Some(set) = &visit.server.replica_set else {
        return Err(Problem::not_found("This daemon is in no replica set."));
    };
    if !visit.viewer.views_everything() {
        return Err(Problem::forbidden("This needs the “view” right on every key."));
    }
    let status = set.status();
    let sent = status.copies_sent;
    let values = context! {
        address => set.address.to_string(),
        role => set.role(&status),
        term => status.term,
        elections => status.leader_changes,
        commit_index => status.commit_index,
        applied_index => status.applied_index,
        log_bytes => status.log_bytes,
        warnings => set.warnings(&status),
        members => Vec::from_iter(status.members.iter().map(|it| describe(set, &status, it))),
        needs_copy => needs_copy(&status),
        copy => status.copy.map(|it| context! { fetched => it.fetched_bytes, size => it.total_bytes }),
        received => status.copies_installed,
        sent => context! { finished => sent.finished, under_way => sent.under_way, bytes => sent.bytes },
    };
    visit.render("replica-set", values)
}

fn describe(set: &ReplicaSet, status: &Status, member: &PeerStatus) -> Value {
    let about = About::of(member).unwrap_or_default();
    let is_this = member.id == status.id;
    context! {
        address => member.address,
        is_this,
        leads => member.is_reachable && status.leader.as_ref() == Some(&member.address),
        duty => duty_name(member.duty),
        state => set.state_of(member),
        lag => lag(status, member),
        silence => member.silent_for.map(span),
        client_address => about.client_address,
        console => about.console_url.map(|it| format!("{}/replica-set", it.trim_end_matches('/'))),
        version => about.version,
    }
}
