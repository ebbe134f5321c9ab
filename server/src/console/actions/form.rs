//! The fields that several actions share.

use thalweg::{Id, References};

use crate::console::address::Parameters;
use crate::console::problem::Problem;
use crate::console::settings::REFERENCES;

/// As many as a page of pending entries can show.
pub(super) const MAX_IDS: usize = 1000;

/// The ticked IDs, in order and each once.
pub(super) fn ids(form: &Parameters) -> Result<Vec<Id>, Problem> {
    let ids = Some(any_ids(form)?).filter(|ids| !ids.is_empty());
    ids.ok_or_else(|| Problem::invalid("Tick at least one entry."))
}

/// As [`ids`], where there may be none.
pub(super) fn any_ids(form: &Parameters) -> Result<Vec<Id>, Problem> {
    let text = form.text("ids").unwrap_or_default();
    let ids: Result<Vec<Id>, _> = text.split_ascii_whitespace().map(str::parse).collect();
    let mut ids = ids.map_err(|_| Problem::invalid("One of the IDs is not an ID."))?;
    ids.sort_unstable();
    ids.dedup();
    if ids.len() > MAX_IDS {
        return Err(Problem::invalid("An action takes at most 1,000 entries."));
    }
    Ok(ids)
}

/// The ID in a field that may be left out.
pub(super) fn id(form: &Parameters, field: &str) -> Result<Option<Id>, Problem> {
    let id = form.text(field).map(|text| text.parse()).transpose();
    id.map_err(|_| Problem::invalid(format!("The form's “{field}” is not an ID.")))
}

/// The count in a field that may be left out.
pub(super) fn count(form: &Parameters, field: &str) -> Result<Option<u64>, Problem> {
    let count = form.text(field).map(|text| text.parse()).transpose();
    count.map_err(|_| Problem::invalid(format!("The form's “{field}” is not a number.")))
}

/// The choice that a field names by its word, with that word.
pub(super) fn choice<T: Copy>(
    form: &Parameters,
    field: &str,
    choices: &[(&'static str, T)],
) -> Result<(&'static str, T), Problem> {
    let chosen = choices.iter().find(|(word, _)| form.get(field) == Some(word.as_bytes()));
    chosen.copied().ok_or_else(|| {
        let words = Vec::from_iter(choices.iter().map(|(word, _)| *word));
        Problem::invalid(format!("Choose one of {}.", words.join(", ")))
    })
}

pub(super) fn references(form: &Parameters) -> Result<(&'static str, References), Problem> {
    choice(form, "references", &REFERENCES)
}
