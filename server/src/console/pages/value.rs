//! One string or collection. No other module shows their contents, so this is where their masks
//! apply.

use minijinja::{Value, context};
use thalweg::collections::{Clipped, Contents, Element, Excerpt, Window};
use thalweg::{Error, KeyType, Name};

use super::value_summary;
use crate::config::Mask;
use crate::console::kinds::KINDS;
use crate::console::problem::{Answer, Part, Problem};
use crate::console::text::{label, runs, start_of};
use crate::console::viewer::Right;
use crate::console::visit::Visit;
use crate::resp::DoubleText;

const STRING_BYTES: usize = 32 << 10;
/// What a cut may need to see beyond its limit, so as not to fall inside a character.
const SLACK_BYTES: usize = 4;

/// How much of a collection a page shows.
#[derive(Clone, Copy)]
struct Allowance {
    elements: usize,
    element_bytes: usize,
}

const IN_A_LIST: Allowance = Allowance { elements: 100, element_bytes: 256 };
const ALONE: Allowance = Allowance { elements: 1, element_bytes: 256 << 10 };

pub fn value(visit: &Visit) -> Answer {
    let key = visit.name("key")?;
    visit.viewer.require(Right::View, &key)?;
    let is_alone = visit.address.query.get("only").is_some();
    let allowance = if is_alone { ALONE } else { IN_A_LIST };
    let start = position(visit, if is_alone { "only" } else { "at" });
    let window = Window {
        start: *start.as_ref().unwrap_or(&0),
        elements: allowance.elements,
        element_bytes: allowance.element_bytes + SLACK_BYTES,
        string_bytes: STRING_BYTES + SLACK_BYTES,
    };
    let excerpt = read(visit, &key, window)?;
    let contents = visit.viewer.require(Right::Read, &key).and(start);
    let contents = contents.map(|start| page(visit, &key, &excerpt, start, allowance));
    let values = context! {
        summary => value_summary::describe(visit, &key, &excerpt.summary),
        database => visit.database_index()?,
        contents => Part::from(contents),
        position => visit.address.query.text("at").unwrap_or_default(),
        is_alone,
        keep => visit.address.only(&["db", "key"]).folded(),
        values_href => visit.link("/values"),
    };
    visit.render("value", values)
}

/// A value that the viewer may not see gets the same answer as a missing one.
fn read(visit: &Visit, key: &Name, window: Window) -> Result<Excerpt, Problem> {
    let (viewer, name) = (&visit.viewer, label(key));
    let (message, text, href) = match visit.database()?.key(key).excerpt(window) {
        Ok(Some(excerpt)) if viewer.sees_value(key, excerpt.summary.key_type) => {
            return Ok(excerpt);
        }
        Ok(_) if KINDS.iter().all(|kind| viewer.sees_value(key, kind.key_type)) => (
            format!("There is no value “{name}”. It may have expired or been deleted."),
            "Go to the values",
            visit.link("/values"),
        ),
        Ok(_) => (
            format!("There is no value “{name}” that your ACL rules let you read."),
            "Go to the values",
            visit.link("/values"),
        ),
        Err(Error::WrongType { .. }) => (
            format!("“{name}” holds a stream."),
            "Open the stream",
            visit.link("/stream").with("stream", key),
        ),
        Err(error) => return Err(error.into()),
    };
    Err(Problem { way_on: Some((text.into(), href.to_string())), ..Problem::not_found(message) })
}

fn position(visit: &Visit, parameter: &str) -> Result<usize, Problem> {
    // Pages write numbers with commas, so people may type them too.
    let text = visit.address.query.text(parameter).map(|text| text.replace(',', ""));
    (text.map_or(Ok(0), |text| text.parse()))
        .map_err(|_| Problem::invalid("A position is a whole number, counted from 0."))
}

fn page(visit: &Visit, key: &Name, excerpt: &Excerpt, start: usize, allowance: Allowance) -> Value {
    let masks = visit.viewer.masks_on(vec![key.clone()]);
    // The other types have no names to tell a secret by, so any mask on the key hides them whole.
    if !masks.is_empty() && excerpt.summary.key_type != KeyType::Hash {
        return context! { is_masked => true };
    }
    let (step, shown) = match &excerpt.contents {
        Contents::Bytes(bytes) => (STRING_BYTES, text(bytes, start)),
        Contents::Elements(elements) => {
            let rows = elements.iter().enumerate().map(|(index, element)| {
                context! { rank => start + index, ..row(element, &masks, allowance) }
            });
            let rows = Vec::from_iter(rows);
            (allowance.elements, context! { first => start, count => rows.len(), rows })
        }
    };
    let length = excerpt.summary.len as usize;
    let link = |at: usize| visit.address.only(&["db", "key"]).with("at", at.to_string());
    let has_next = start.saturating_add(step) < length;
    context! {
        back => (start > 0).then(|| link(start.min(length).saturating_sub(step))),
        next => has_next.then(|| link(start + step)),
        last => has_next.then(|| link((length - 1) / step * step)),
        among_others => link(start),
        ..shown
    }
}

/// A character that lies across the end of a page is shown on that page, and not on the next.
fn text(bytes: &[u8], start: usize) -> Value {
    let boundary = |from: usize| {
        let rest = bytes.get(from..).unwrap_or_default().iter().take(SLACK_BYTES - 1);
        (from + rest.take_while(|byte| **byte & 0xc0 == 0x80).count()).min(bytes.len())
    };
    let skipped = if start == 0 { 0 } else { boundary(0) };
    let shown = &bytes[skipped..boundary(STRING_BYTES)];
    context! { first => start + skipped, count => shown.len(), runs => runs(shown) }
}

fn row(element: &Element, masks: &[&Mask], allowance: Allowance) -> Value {
    let Element { field, value, score } = element;
    let name = field.as_ref().map(|field| label(&field.start));
    // The part of a long name that was not fetched might match.
    let hides =
        |mask: &Mask, it: &Clipped| it.start.len() < it.len || mask.fields.matches(&it.start);
    if field.as_ref().is_some_and(|field| masks.iter().any(|mask| hides(mask, field))) {
        return context! { name, is_masked => true };
    }
    let shown = start_of(&value.start, allowance.element_bytes);
    let score = score.map(DoubleText::new);
    context! {
        name,
        runs => runs(shown),
        more_bytes => value.len - shown.len(),
        score => score.as_ref().map(|it| String::from_utf8_lossy(it.as_ref())),
    }
}
