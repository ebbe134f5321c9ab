//! Entries' contents. No other module shows them, so this is where their masks apply.

use std::ops::Bound::{Excluded, Unbounded};

use minijinja::{Value, context};
use thalweg::{DeadLetterSource, Entry, Id, Stream};

use super::{PAGE_ROWS, paged_to, top};
use crate::console::format::ShownId;
use crate::console::letters::{Sender, source_of};
use crate::console::problem::{Answer, Problem};
use crate::console::text::{label, runs, start_of};
use crate::console::viewer::Right;
use crate::console::visit::Visit;

/// How much of one entry a page shows.
#[derive(Clone, Copy)]
struct Allowance {
    fields: usize,
    value_bytes: usize,
    total_bytes: usize,
}

const IN_A_LIST: Allowance = Allowance { fields: 24, value_bytes: 240, total_bytes: 4 << 10 };
const ALONE: Allowance = Allowance { fields: 2000, value_bytes: 256 << 10, total_bytes: 512 << 10 };
/// The fields at a dead letter's end that record its latest source.
const SOURCE_FIELDS: usize = 5;

/// The entries from the address's position backwards.
pub(super) fn page(visit: &Visit) -> Result<Value, Problem> {
    let stream = visit.stream(Right::Read)?;
    let top = top(visit)?;
    let link = |id: Id| paged_to(visit, id);
    let (mut rows, mut bottom, mut damage) = (Vec::new(), None, None);
    for entry in stream.last(..=top, PAGE_ROWS)?.rev() {
        match entry {
            Ok(entry) => {
                bottom = Some(entry.id());
                rows.push(in_a_list(visit, &stream, &entry));
            }
            Err(error) => {
                // Paging goes on below the damage, where its extent is known.
                if let thalweg::Error::Damaged(found) = &error {
                    bottom = found.ids.as_ref().map(|ids| *ids.start());
                }
                damage = Some(Problem::from(error).message);
                break;
            }
        }
    }
    let older = bottom.filter(|id| stream.count(..*id).map_or(true, |count| count > 0));
    let newer = stream.first((Excluded(top), Unbounded), PAGE_ROWS).ok();
    let newer = newer.and_then(|mut entries| entries.next_back()?.ok());
    Ok(context! {
        rows,
        damage,
        older => older.and_then(Id::previous).map(link),
        newer => newer.map(|entry| link(entry.id())),
    })
}

/// One entry on a page of its own.
pub fn entry(visit: &Visit) -> Answer {
    let stream = visit.existing_stream(Right::Read)?;
    let id = visit.address.query.text("id").and_then(|text| text.parse().ok());
    let id = id.ok_or_else(|| Problem::invalid("The address names no ID."))?;
    let entry = stream.get(id)?.ok_or_else(|| {
        Problem::not_found(format!(
            "The stream has no entry {id}. It may have been deleted or trimmed."
        ))
    })?;
    let stream_href = visit.link("/stream").with("stream", stream.key());
    let values = context! {
        name => label(stream.key()),
        entry => whole(visit, &stream, &entry, ALONE),
        streams_href => visit.link("/streams"),
        context_href => stream_href.with("top", id.to_string()),
        stream_href,
    };
    visit.render("entry", values)
}

pub(super) fn in_a_list(visit: &Visit, stream: &Stream, entry: &Entry) -> Value {
    whole(visit, stream, entry, IN_A_LIST)
}

/// A dead letter in a list of its sender's. What its latest source says is set apart from its fields.
pub(super) fn as_a_letter(
    visit: &Visit,
    stream: &Stream,
    entry: &Entry,
    source: &DeadLetterSource,
) -> Value {
    let is_masked = visit.viewer.masks(stream.key(), entry);
    let shown = |field: &str| !is_masked(field.as_bytes());
    let fields = entry.fields().len().saturating_sub(SOURCE_FIELDS);
    let owner = (!source.consumer.is_empty()).then(|| label(&source.consumer));
    context! {
        original => shown("dead-letter-id").then(|| source.id.to_string()),
        owner => owner.filter(|_| shown("dead-letter-consumer")),
        deliveries => shown("dead-letter-deliveries").then_some(source.deliveries),
        ..describe(visit, stream, entry, fields, IN_A_LIST)
    }
}

/// An entry with all its fields. A dead letter links to the page that can redrive it.
fn whole(visit: &Visit, stream: &Stream, entry: &Entry, allowance: Allowance) -> Value {
    let letters = source_of(entry).and_then(|it| Sender::of(&it).href(visit, stream.key()));
    context! {
        letter_href => letters.map(|page| page.with("from", entry.id().to_string())),
        ..describe(visit, stream, entry, entry.fields().len(), allowance)
    }
}

/// An entry with its first `count` fields.
fn describe(
    visit: &Visit,
    stream: &Stream,
    entry: &Entry,
    count: usize,
    allowance: Allowance,
) -> Value {
    let is_masked = visit.viewer.masks(stream.key(), entry);
    let mut bytes_left = allowance.total_bytes;
    let fields = entry.fields().take(count.min(allowance.fields)).map(|(name, value)| {
        if is_masked(name) {
            return context! { name => label(name), is_masked => true };
        }
        let shown = start_of(value, allowance.value_bytes.min(bytes_left));
        bytes_left -= shown.len();
        context! { name => label(name), runs => runs(shown), more_bytes => value.len() - shown.len() }
    });
    context! {
        id => ShownId::from(entry.id()),
        href => visit.link("/entry").with("stream", stream.key()).with("id", entry.id().to_string()),
        fields => Vec::from_iter(fields),
        more_fields => count.saturating_sub(allowance.fields),
    }
}
