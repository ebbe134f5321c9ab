//! Removing a stream's oldest entries.

use thalweg::{References, Trim};

use super::form;
use super::write::Write;
use crate::console::address::Parameters;
use crate::console::audit::Outcome;
use crate::console::format::{entries, number, typed_position};
use crate::console::problem::{Answer, Problem};
use crate::console::visit::Visit;

type Threshold = fn(&Parameters) -> Result<(String, Trim), Problem>;

pub fn trim(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Trim")?.destructive();
    let thresholds: [(&str, Threshold); 2] = [("MAXLEN", by_length), ("MINID", by_position)];
    let (_, threshold) = form::choice(&visit.form, "by", &thresholds)?;
    let (detail, trim) = threshold(&visit.form)?;
    let (word, references) = form::references(&visit.form)?;
    let page = write.describe(format!("{detail}, {word}"), &[]).on_stream(|stream| {
        let removed = stream.trim(trim.references(references))?;
        let text = format!("Removed {}, leaving {}.", entries(removed), number(stream.len()?));
        let outcome = Outcome::new(text, &[]);
        Ok(match references {
            References::Acked => outcome.note("Any entry that a group still needs was kept."),
            _ => outcome,
        })
    })?;
    page.without(&["at"]).redirect()
}

fn by_length(form: &Parameters) -> Result<(String, Trim), Problem> {
    let length = form.text("length").and_then(|text| text.parse().ok());
    let length =
        length.ok_or_else(|| Problem::invalid("Say how many entries to keep, in digits."))?;
    Ok((format!("keep the newest {}", number(length)), Trim::max_len(length)))
}

fn by_position(form: &Parameters) -> Result<(String, Trim), Problem> {
    let (first, _) = typed_position(&form.text("position").unwrap_or_default())?;
    Ok((format!("keep from {first} on"), Trim::min_id(first)))
}
