//! The audit trail's page, and the notice that follows a write.

use std::ops::Bound::{Excluded, Unbounded};

use minijinja::{Value, context};
use thalweg::{Id, Stream, glob};

use super::picker::pattern;
use super::{PAGE_ROWS, paged_to, top};
use crate::console::address::Address;
use crate::console::audit::{self, Outcome, Record};
use crate::console::format::ShownId;
use crate::console::problem::{Answer, Part, Problem};
use crate::console::text::{label, runs};
use crate::console::viewer::Right;
use crate::console::visit::Visit;

pub fn trail(visit: &Visit) -> Answer {
    let query = &visit.address.query;
    let values = context! {
        pattern => query.text("match").unwrap_or_default(),
        position => query.text("at").unwrap_or_default(),
        keep => visit.link("/audit").folded(),
        records => Part::from(page(visit)),
    };
    visit.render("audit", values)
}

/// The outcome of the write that led to this page of `stream`, if one did.
pub(super) fn notice(visit: &Visit, stream: &Stream) -> Result<Option<Outcome>, Problem> {
    let Some(id) = visit.address.query.text("done").and_then(|it| it.parse().ok()) else {
        return Ok(None);
    };
    let (store, database) = (&visit.store, visit.database_index()?);
    let record = audit::records(store, id..=id)?.next().transpose()?;
    // The viewer's rights were checked for this stream, and for no other.
    let record = record
        .filter(|(_, it)| !it.is_purged && it.stream == *stream.key() && it.database == database);
    Ok(record.map(|_| audit::outcome(store, id)).transpose()?)
}

fn page(visit: &Visit) -> Result<Value, Problem> {
    let (store, pattern) = (&visit.store, pattern(visit)?);
    let top = top(visit)?;
    let is_shown = |found: &thalweg::Result<(Id, Record)>| match found {
        // No right can be checked against a name that is gone.
        Ok((_, it)) if it.is_purged && visit.viewer.views_everything() && *pattern == *b"*" => true,
        Ok((_, it)) => (it.source.iter().chain((!it.is_purged).then_some(&it.stream)))
            .any(|key| glob::matches(&pattern, key) && visit.viewer.may(Right::View, key)),
        Err(_) => true,
    };
    let mut older = audit::records(store, ..=top)?.rev().filter(is_shown);
    let rows = older.by_ref().take(PAGE_ROWS).map(|found| {
        let (id, record) = found?;
        Ok(describe(id, &record, &audit::outcome(store, id)?))
    });
    let rows: Vec<Value> = rows.collect::<thalweg::Result<_>>()?;
    let newer = audit::records(store, (Excluded(top), Unbounded))?.filter(is_shown);
    let link = |(id, _): (Id, Record)| paged_to(visit, id);
    Ok(context! {
        rows,
        older => older.next().transpose()?.map(link),
        newer => newer.take(PAGE_ROWS).last().transpose()?.map(link),
    })
}

fn describe(id: Id, record: &Record, outcome: &Outcome) -> Value {
    let stream = Address::new("/stream").with("db", record.database.to_string());
    context! {
        id => ShownId::from(id),
        user => record.user.as_ref().map(|name| label(name)),
        database => record.database,
        stream => (!record.is_purged).then(|| label(&record.stream)),
        href => stream.with("stream", &record.stream),
        group => record.group.as_ref().map(|name| label(name)),
        action => record.action,
        detail => record.detail,
        ids => audit::joined(&record.ids),
        reason => runs(record.reason.as_bytes()),
        outcome,
    }
}
