//! Entries' contents. No other module shows them, so this is where their masks apply.

use std::ops::Bound::{Excluded, Unbounded};

use minijinja::{Value, context};
use thalweg::{Entry, Id, Stream};

use super::{PAGE_ROWS, paged_to, top};
use crate::console::format::ShownId;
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
                rows.push(describe(visit, &stream, &entry, IN_A_LIST));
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
        entry => describe(visit, &stream, &entry, ALONE),
        streams_href => visit.link("/streams"),
        context_href => stream_href.with("top", id.to_string()),
        stream_href,
    };
    visit.render("entry", values)
}

fn describe(visit: &Visit, stream: &Stream, entry: &Entry, allowance: Allowance) -> Value {
    let is_masked = visit.viewer.masks(stream.key(), entry);
    let mut bytes_left = allowance.total_bytes;
    let fields = entry.fields().take(allowance.fields).map(|(name, value)| {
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
        more_fields => entry.fields().count().saturating_sub(allowance.fields),
    }
}
