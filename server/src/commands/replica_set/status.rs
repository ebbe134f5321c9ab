//! REPLICASET STATUS.

use thalweg::replication::{PeerStatus, Status};

use super::replica_set;
use crate::commands::context::Context;
use crate::protocol::error::CommandResult;
use crate::replication::condition::{duty_name, lag};
use crate::replication::{About, ReplicaSet};
use crate::resp::{Args, Encoder};

enum Field {
    Text(Option<String>),
    Number(Option<u64>),
}

fn text(value: impl ToString) -> Field {
    Field::Text(Some(value.to_string()))
}

fn number(value: impl Into<u64>) -> Field {
    Field::Number(Some(value.into()))
}

/// IDs use all 64 bits, which RESP's integers lack. 0 stands for none.
fn id(id: u64) -> Field {
    Field::Text((id != 0).then(|| format!("{id:016x}")))
}

pub(super) fn status(ctx: &mut Context<'_>, _: Args<'_>) -> CommandResult {
    let set = replica_set(ctx)?;
    let status = set.status();
    let fields = [
        ("role", text(set.role(&status))),
        ("address", text(&set.address)),
        ("id", id(status.id)),
        ("set", id(status.set)),
        ("term", number(status.term)),
        ("leader", Field::Text(status.leader.clone())),
        ("last-index", number(status.last_index)),
        ("commit-index", number(status.commit_index)),
        ("applied-index", number(status.applied_index)),
        ("log-bytes", number(status.log_bytes)),
        ("leader-changes", number(status.leader_changes)),
        ("copies-installed", number(status.copies_installed)),
        ("copy-fetched-bytes", Field::Number(status.copy.map(|it| it.fetched_bytes))),
        ("copy-total-bytes", Field::Number(status.copy.map(|it| it.total_bytes))),
    ];
    let reply = &mut *ctx.reply;
    reply.map(fields.len() + 2);
    write_fields(reply, fields);
    reply.bulk("members");
    reply.array(status.members.len());
    status.members.iter().for_each(|member| write_member(reply, &set, &status, member));
    reply.bulk("warnings");
    reply.bulks(set.warnings(&status).iter());
    Ok(())
}

fn write_member(reply: &mut Encoder, set: &ReplicaSet, status: &Status, member: &PeerStatus) {
    let about = About::of(member).unwrap_or_default();
    let silence = member.silent_for.and_then(|it| it.as_millis().try_into().ok());
    let fields = [
        ("address", text(&member.address)),
        ("id", id(member.id)),
        ("duty", text(duty_name(member.duty))),
        ("state", text(set.state_of(member))),
        ("synced-index", number(member.synced_index)),
        ("lag", number(lag(status, member))),
        ("silent-ms", Field::Number(silence)),
        ("client-address", Field::Text(about.client_address)),
        ("sentinel-address", Field::Text(about.sentinel_address)),
        ("console-url", Field::Text(about.console_url)),
        ("version", Field::Text(Some(about.version).filter(|it| !it.is_empty()))),
    ];
    reply.map(fields.len());
    write_fields(reply, fields);
}

fn write_fields(reply: &mut Encoder, fields: impl IntoIterator<Item = (&'static str, Field)>) {
    for (name, value) in fields {
        reply.bulk(name);
        match value {
            Field::Text(text) => reply.bulk_or_null(text),
            Field::Number(Some(number)) => reply.count(number),
            Field::Number(None) => reply.null(),
        }
    }
}
