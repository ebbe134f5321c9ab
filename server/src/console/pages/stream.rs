//! One stream: its figures, groups, entries, policies and files.

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use jiff::Timestamp;
use minijinja::{Value, context};
use thalweg::Stream;

use super::{entries, policies, trail};
use crate::console::format::{size, span, time};
use crate::console::problem::{Answer, Part};
use crate::console::text::label;
use crate::console::viewer::Right;
use crate::console::visit::Visit;

/// The most groups, consumers and segments that the page lists, of each.
const MAX_LISTED: usize = 200;

pub fn stream(visit: &Visit) -> Answer {
    let stream = visit.stream(Right::View)?;
    let limits = stream.limits()?;
    let here = visit.here();
    let expiry = stream.expires_at()?.and_then(|at| Timestamp::try_from(at).ok());
    let values = context! {
        name => label(stream.key()),
        database => visit.database_index()?,
        length => stream.len()?,
        bytes => stream.stored_bytes()?,
        expires => expiry.map(time),
        notice => trail::notice(visit, &stream)?,
        groups => Part::from(groups(visit, &stream)),
        entries => Part::from(entries::page(visit)),
        policies => policies::in_force(&limits, MAX_LISTED),
        segments => Part::from(segments(&stream)),
        position => here.query.text("at").unwrap_or_default(),
        keep => here.without(&["at"]).folded(),
        streams_href => visit.link("/streams"),
        activity_href => here.only(&["db", "stream"]).at("/stream/activity"),
        trim_href => visit.viewer.may(Right::Write, stream.key()).then(|| here.at("/stream/trim")),
    };
    visit.render("stream", values)
}

/// The counters that the chart polls. It works out rates from their changes.
pub fn activity(visit: &Visit) -> Answer {
    let stream = visit.stream(Right::View)?;
    let (info, groups) = (stream.info()?, stream.groups()?);
    let counters = serde_json::json!({
        "length": info.len,
        "stored": size(info.stored_bytes),
        "appended": info.entries_added,
        "acked": stream.stats()?.acked,
        "backlog": groups.iter().map(|group| group.backlog).sum::<u64>(),
    });
    Ok(([(CONTENT_TYPE, "application/json")], counters.to_string()).into_response())
}

fn groups(visit: &Visit, stream: &Stream) -> thalweg::Result<Value> {
    let groups = stream.groups()?;
    let (mut rows, mut consumers) = (Vec::new(), Vec::new());
    for group in groups.iter().take(MAX_LISTED) {
        let name = label(&group.name);
        let members = stream.group(&group.name).consumers()?.into_iter();
        let members = members.take(MAX_LISTED - consumers.len()).map(|consumer| {
            context! {
                name => label(&consumer.name),
                group => name,
                pending => consumer.pending,
                idle => span(consumer.idle),
                inactive => consumer.inactive.map(span),
            }
        });
        consumers.extend(members);
        rows.push(context! {
            name,
            href => visit.link("/pending").with("stream", stream.key()).with("group", &group.name),
            consumers => group.consumers,
            backlog => group.backlog,
            pending => group.pending,
            longest_idle => group.longest_idle.map(span),
            last_delivered => group.last_delivered.to_string(),
        });
    }
    let consumer_count: u64 = groups.iter().map(|group| group.consumers).sum();
    Ok(context! { rows, count => groups.len(), consumers, consumer_count })
}

fn segments(stream: &Stream) -> thalweg::Result<Value> {
    let segments = stream.segments()?;
    let rows = segments.iter().rev().take(MAX_LISTED).map(|segment| {
        context! {
            file => segment.file,
            first => segment.first_id.to_string(),
            last => segment.last_id.to_string(),
            live => segment.live,
            dead => segment.dead,
            bytes => segment.bytes,
            is_sealed => segment.sealed,
        }
    });
    let bytes: u64 = segments.iter().map(|segment| segment.bytes).sum();
    Ok(context! { rows => Vec::from_iter(rows), count => segments.len(), bytes })
}
