//! A group's pending entries, and the actions on them.

use std::cmp::{Ordering, Reverse};
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Duration;

use minijinja::{Value, context};
use thalweg::{Group, Id, Name, PendingEntry, PendingQuery, Stream};

use super::picker::picker;
use super::trail;
use crate::console::address::Address;
use crate::console::format::{ShownId, span, typed_span};
use crate::console::problem::{Answer, Part, Problem};
use crate::console::text::{label, spelling};
use crate::console::viewer::Right;
use crate::console::visit::Visit;

const MAX_ROWS: usize = 1000;
/// Rows are counted this many at a time, so that a long count never holds the store for long.
const ROWS_PER_COUNT: usize = 4096;
/// The most groups and consumers that the page offers, of each.
const MAX_LISTED: usize = 200;
/// From this many deliveries on, an entry is likely to be what makes its consumers fail.
const SUSPECT_DELIVERIES: u64 = 5;
/// The count that `XNACK FATAL` leaves.
const FATAL_DELIVERIES: u64 = i64::MAX as u64;

type Order = fn(&PendingEntry, &PendingEntry) -> Ordering;

/// Each column's name in the address, its heading and its order.
const COLUMNS: [(&str, &str, Order); 4] = [
    ("id", "ID", |a, b| a.id.cmp(&b.id)),
    ("owner", "Owner", |a, b| a.consumer.cmp(&b.consumer)),
    ("idle", "Idle", |a, b| a.idle.cmp(&b.idle)),
    ("deliveries", "Deliveries", |a, b| a.deliveries.cmp(&b.deliveries)),
];

pub fn pending(visit: &Visit) -> Answer {
    let query = &visit.address.query;
    if query.get("group").is_none()
        && let Ok(stream) = visit.stream(Right::View)
        && let Ok(groups) = stream.groups()
        && let Some(busiest) = groups.iter().min_by_key(|group| Reverse(group.pending))
    {
        return visit.here().with("group", &busiest.name).redirect();
    }
    let picker = picker(visit, |stream| {
        let groups = stream.groups().ok();
        context! {
            name => label(stream.key()),
            href => picker_state(visit).with("stream", stream.key()),
            is_current => query.get("stream") == Some(stream.key()),
            pending => groups.map(|groups| groups.iter().map(|it| it.pending).sum::<u64>()),
        }
    })?;
    let choice = query.get("stream").map(|key| {
        context! { name => label(key), stream => Part::from(chosen_stream(visit)) }
    });
    visit.render("pending", context! { picker, choice })
}

/// The part of the address that outlasts a change of stream.
fn picker_state(visit: &Visit) -> Address {
    visit.address.only(&["db", "match", "after", "before"])
}

fn chosen_stream(visit: &Visit) -> Result<Value, Problem> {
    let stream = visit.stream(Right::View)?;
    let chosen = visit.address.query.get("group");
    let names = stream.limits()?.groups.into_iter().map(|(name, _)| name);
    let names =
        names.enumerate().filter(|(index, name)| *index < MAX_LISTED || chosen == Some(name));
    let tabs = Vec::from_iter(names.map(|(_, name)| {
        context! {
            name => label(&name),
            href => picker_state(visit).with("stream", stream.key()).with("group", &name),
            is_current => chosen == Some(&name),
            pending => stream.group(&name).info().ok().map(|info| info.pending),
        }
    }));
    Ok(context! {
        href => visit.link("/stream").with("stream", stream.key()),
        tabs,
        notice => trail::notice(visit, &stream)?,
        group => chosen.map(|name| Part::from(chosen_group(visit, &stream, &stream.group(name)))),
    })
}

fn chosen_group(visit: &Visit, stream: &Stream, group: &Group) -> Result<Value, Problem> {
    let mut summary = group.pending_summary()?;
    let owned: u64 = summary.consumers.iter().map(|(_, count)| count).sum();
    summary.consumers.sort_by_key(|(_, count)| Reverse(*count));
    let owners = summary.consumers.iter().take(MAX_LISTED);
    let owners = owners.map(|(name, count)| context! { name => label(name), count });
    let (here, may_write) = (visit.here(), visit.viewer.may(Right::Write, stream.key()));
    Ok(context! {
        name => label(group.name()),
        count => summary.count,
        oldest => summary.first.map(ShownId::from),
        newest => summary.last.map(ShownId::from),
        owners => Vec::from_iter(owners),
        more_owners => summary.consumers.len().saturating_sub(MAX_LISTED),
        returned => summary.count.saturating_sub(owned),
        filter => here.query.text("idle").unwrap_or_default(),
        keep => here.without(&["idle"]).folded(),
        here,
        table => Part::from(table(visit, stream, group, summary.count)),
        actions => may_write.then(|| actions(visit, stream, group)).transpose()?,
    })
}

fn actions(visit: &Visit, stream: &Stream, group: &Group) -> thalweg::Result<Value> {
    let limits = group.limits()?;
    let dead_letter = limits.dead_letter.zip(limits.max_deliveries);
    let consumers = group.consumers()?.into_iter().take(MAX_LISTED);
    let query = &visit.address.query;
    Ok(context! {
        query => visit.here().folded(),
        claim_refusal => visit.viewer.require(Right::Read, stream.key()).err().map(|it| it.message),
        consumers => Vec::from_iter(consumers.map(|consumer| spelling(&consumer.name))),
        dead_letter => dead_letter.map(|(target, most)| context! { target => label(&target.value), deliveries => most.value }),
        cursor => query.text("cursor").and_then(|it| it.parse::<Id>().ok()).map(|id| id.to_string()),
        sweeping_to => query.get("to").map(spelling).unwrap_or_default(),
    })
}

fn table(visit: &Visit, stream: &Stream, group: &Group, pending: u64) -> Result<Value, Problem> {
    let query = &visit.address.query;
    let min_idle = query.text("idle").map_or(Ok(Duration::ZERO), |text| typed_span(&text))?;
    let mut rows = group.pending(&PendingQuery::new(MAX_ROWS).min_idle(min_idle))?;
    let passing = match rows.get(MAX_ROWS - 1) {
        None => rows.len() as u64,
        Some(_) if min_idle.is_zero() => pending,
        Some(last) => MAX_ROWS as u64 + count_after(group, last.id, min_idle)?,
    };

    let sort = query.text("sort").unwrap_or_default();
    let is_descending = sort.starts_with('-');
    let sorted = COLUMNS.iter().find(|(name, ..)| *name == sort.trim_start_matches('-'));
    let (sorted, _, order) = sorted.unwrap_or(&COLUMNS[0]);
    rows.sort_by(|a, b| if is_descending { order(b, a) } else { order(a, b) });
    let columns = COLUMNS.map(|(name, heading, _)| {
        let is_sorted = name == *sorted;
        let sign = if is_sorted && !is_descending { "-" } else { "" };
        context! {
            name,
            heading,
            href => visit.here().with("sort", format!("{sign}{name}")),
            order => is_sorted.then_some(if is_descending { "descending" } else { "ascending" }),
        }
    });

    let entry = visit.link("/entry").with("stream", stream.key());
    let entry = Some(entry).filter(|_| visit.viewer.may(Right::Read, stream.key()));
    let is_suspect = |row: &PendingEntry| row.deliveries >= SUSPECT_DELIVERIES;
    let describe = |row: &PendingEntry| {
        context! {
            id => row.id.to_string(),
            href => entry.as_ref().map(|entry| entry.with("id", row.id.to_string())),
            owner => row.consumer.as_ref().map(|name: &Name| label(name)),
            idle => span(row.idle),
            deliveries => row.deliveries,
            is_fatal => row.deliveries >= FATAL_DELIVERIES,
            is_suspect => is_suspect(row),
        }
    };
    Ok(context! {
        columns,
        passing,
        suspects => rows.iter().filter(|row| is_suspect(row)).count(),
        rows => Vec::from_iter(rows.iter().map(describe)),
    })
}

fn count_after(group: &Group, mut id: Id, min_idle: Duration) -> thalweg::Result<u64> {
    let mut count = 0;
    loop {
        let query = PendingQuery::new(ROWS_PER_COUNT).min_idle(min_idle);
        let rows = group.pending(&query.range((Excluded(id), Unbounded)))?;
        count += rows.len() as u64;
        match rows.get(ROWS_PER_COUNT - 1) {
            Some(last) => id = last.id,
            None => return Ok(count),
        }
    }
}
