//! One stream: its figures, groups, entries, policies and files.

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use jiff::Timestamp;
use minijinja::{Value, context};
use thalweg::{GroupInfo, Stream};

use super::dead_letters::ends_with_a_letter;
use super::groups::{self, MAX_LISTED};
use super::{entries, policies, trail};
use crate::console::format::{size, span, time};
use crate::console::problem::{Answer, Part, Problem};
use crate::console::rows::MAX_DESCRIBED;
use crate::console::text::label;
use crate::console::viewer::Right;
use crate::console::visit::Visit;

pub fn stream(visit: &Visit) -> Answer {
    let stream = visit.existing_stream(Right::View)?;
    let here = visit.here();
    let expiry = stream.expires_at()?.and_then(|at| Timestamp::try_from(at).ok());
    let policies = groups::limits(&stream).map(|limits| policies::in_force(&limits, MAX_LISTED));
    let groups = groups::groups(&stream).and_then(|all| describe_groups(visit, &stream, &all));
    let may_write = visit.viewer.may(Right::Write, stream.key());
    let bare = here.only(&["db", "stream"]);
    let values = context! {
        name => label(stream.key()),
        database => visit.database_index()?,
        length => stream.len()?,
        bytes => stream.stored_bytes()?,
        expires => expiry.map(time),
        notice => trail::notice(visit, &stream)?,
        groups => Part::from(groups),
        entries => Part::from(entries::page(visit)),
        policies => Part::from(policies),
        segments => Part::from(segments(&stream)),
        position => here.query.text("at").unwrap_or_default(),
        is_paged => here.query.get("top").is_some(),
        keep => here.without(&["at", "top"]).folded(),
        streams_href => visit.link("/streams"),
        activity_href => bare.at("/stream/activity"),
        search_keep => visit.viewer.may(Right::Read, stream.key()).then(|| bare.folded()),
        letters_href => ends_with_a_letter(visit, &stream).then(|| bare.at("/dead-letters")),
        write_query => may_write.then(|| here.folded()),
        settings => may_write.then(|| policies::stream_form(&stream)).transpose()?,
    };
    visit.render("stream", values)
}

/// What the page polls: the counters from whose changes the chart works out rates, and the tables
/// of groups and consumers. The backlog is the sum of the same rows, so the two always agree.
pub fn activity(visit: &Visit) -> Answer {
    let stream = visit.stream(Right::View)?;
    let (stats, groups) = (stream.stats()?, groups::groups(&stream));
    let backlog = groups.as_ref().ok().map(|all| all.iter().map(|it| it.backlog).sum::<u64>());
    let groups = Part::from(groups.and_then(|all| describe_groups(visit, &stream, &all)));
    let counters = serde_json::json!({
        "length": stream.len()?,
        "stored": size(stream.stored_bytes()?),
        "appended": stats.entries_added,
        "acked": stats.acked,
        "backlog": backlog,
        "time": time(Timestamp::now()),
        "tables": visit.templates.text("stream-activity", context! { groups })?,
    });
    Ok(([(CONTENT_TYPE, "application/json")], counters.to_string()).into_response())
}

fn describe_groups(visit: &Visit, stream: &Stream, groups: &[GroupInfo]) -> Result<Value, Problem> {
    let (mut rows, mut consumers) = (Vec::new(), Vec::new());
    for group in groups.iter().take(MAX_LISTED) {
        let name = label(&group.name);
        if consumers.len() < MAX_LISTED && (1..=MAX_DESCRIBED).contains(&group.consumers) {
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
        }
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
