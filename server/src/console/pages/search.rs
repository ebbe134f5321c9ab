//! The entries of a stream whose fields have given values.
//!
//! A search must not tell a viewer whether a masked field has a guessed value: not by a row, a
//! count or the place where a page ends. A field that the stream's masks cover is refused. A dead
//! letter also has its sources' masks, and any entry may be one. So a field that any mask names is
//! kept from the store, whose pages end according to what matches. It is compared here, and only
//! once the entry's masks are known to allow that.

use minijinja::{Value, context};
use thalweg::{Entry, Name, SearchOptions, Stream};

use super::policies::dead_letter_targets;
use super::{PAGE_ROWS, entries, paged_to, top};
use crate::console::address::Parameters;
use crate::console::problem::{Answer, Part, Problem};
use crate::console::scan::Scan;
use crate::console::text::{label, typed_name};
use crate::console::viewer::Right;
use crate::console::visit::Visit;

/// The parameters that give each condition's field and value.
const CONDITIONS: [(&str, &str); 4] =
    [("field", "value"), ("field2", "value2"), ("field3", "value3"), ("field4", "value4")];

struct Condition {
    field: Vec<u8>,
    value: Vec<u8>,
}

impl Condition {
    fn all_in(query: &Parameters) -> Result<Vec<Self>, Problem> {
        let typed = |name| query.get(name).unwrap_or_default().trim_ascii();
        let read = |(field, value)| match (typed(field), typed(value)) {
            ([], []) => None,
            ([], _) => Some(Err(Problem::invalid("Name the field that each value is in."))),
            (field, value) => Some(Ok(Self { field: typed_name(field), value: typed_name(value) })),
        };
        CONDITIONS.into_iter().filter_map(read).collect()
    }

    fn holds(&self, entry: &Entry) -> bool {
        entry.fields().any(|(field, value)| field == self.field && value == self.value)
    }
}

pub fn search(visit: &Visit) -> Answer {
    let stream = visit.existing_stream(Right::Read)?;
    let (key, here) = (stream.key(), visit.here());
    let typed = |name| here.query.text(name).unwrap_or_default();
    let mut inputs = Vec::from_iter(CONDITIONS.map(|(field, value)| {
        let is_used = !(typed(field).is_empty() && typed(value).is_empty());
        (
            is_used,
            context! { names => [field, value], field => typed(field), value => typed(value) },
        )
    }));
    // The form has one blank condition after those in use.
    inputs.truncate(inputs.iter().rposition(|(is_used, _)| *is_used).map_or(1, |last| last + 2));
    let from_newest = here.without(&["top", "at"]);
    let targets = dead_letter_targets(visit, &stream).into_iter().map(|target| {
        context! { name => label(&target), href => from_newest.with("stream", &target) }
    });
    let values = context! {
        name => label(key),
        streams_href => visit.link("/streams"),
        stream_href => visit.link("/stream").with("stream", key),
        keep => here.only(&["db", "stream"]).folded(),
        inputs => Vec::from_iter(inputs.into_iter().map(|(_, input)| input)),
        position => typed("at"),
        first_page => here.query.get("top").map(|_| &from_newest),
        targets => Vec::from_iter(targets),
        results => Part::from(results(visit, &stream)),
    };
    visit.render("search", values)
}

/// `None` while there is nothing to search for.
fn results(visit: &Visit, stream: &Stream) -> Result<Option<Value>, Problem> {
    let (viewer, key) = (&visit.viewer, stream.key());
    let conditions = Condition::all_in(&visit.address.query)?;
    if conditions.is_empty() {
        return Ok(None);
    }
    refuse_masked(visit, key, &conditions)?;
    let (guarded, plain): (Vec<_>, Vec<_>) =
        conditions.into_iter().partition(|it| viewer.may_be_masked(&it.field));
    let options =
        plain.iter().fold(SearchOptions::new(), |all, it| all.field(&it.field, &it.value));

    let (mut rows, mut masked) = (Vec::new(), 0_u64);
    let scan = Scan::backwards(stream, top(visit)?);
    let reach = scan.run(options, |entry| {
        // The names of fields are no secret.
        if guarded.iter().any(|it| entry.get(&it.field).is_none()) {
            return true;
        }
        let is_masked = viewer.masks(key, entry);
        if guarded.iter().any(|it| is_masked(&it.field)) {
            masked += 1;
        } else if guarded.iter().all(|it| it.holds(entry)) {
            if rows.len() == PAGE_ROWS {
                return false;
            }
            rows.push(entries::in_a_list(visit, stream, entry));
        }
        true
    })?;
    Ok(Some(context! {
        rows,
        masked,
        account => scan.account(&reach),
        older => reach.next.map(|id| paged_to(visit, id)),
    }))
}

fn refuse_masked(visit: &Visit, key: &Name, conditions: &[Condition]) -> Result<(), Problem> {
    let masks = visit.viewer.masks_on(vec![key.clone()]);
    match conditions.iter().find(|it| masks.iter().any(|mask| mask.fields.matches(&it.field))) {
        Some(Condition { field, .. }) => Err(Problem::forbidden(format!(
            "The field “{}” is masked for you in this stream, so you cannot search by it.",
            label(field)
        ))),
        None => Ok(()),
    }
}
