//! What a write would act on, as its dialog shows it, and the check that it destroys no more.
//!
//! A preview puts what it named into hidden fields of the dialog's form. The write is held to
//! those, however long the dialog stays open and whatever happens to the stream meanwhile: the
//! stream's number and how many appends it had had, and the [`Fates`] of listed entries or the
//! extent of a trim. Each is checked in the write's transaction, so nothing can change between the
//! check and the write.

use axum::http::StatusCode;
use data_encoding::HEXLOWER;
use minijinja::{Value, context};
use ring::digest::{SHA256, digest};
use serde::Serialize;
use thalweg::{Id, Stream, StreamStats};

use super::fates::{FatedRow, Fates};
use super::form;
use crate::console::address::Parameters;
use crate::console::format::{entries, number};
use crate::console::problem::{Answer, Problem};
use crate::console::text::label;
use crate::console::visit::Visit;

const STREAM_FIELD: &str = "stream-number";
const APPENDS_FIELD: &str = "appends";

#[derive(Default, Serialize)]
pub(super) struct Preview {
    pub headline: String,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub rows: Vec<Value>,
    /// The hidden fields, by name.
    pub fields: Vec<(&'static str, String)>,
    pub toll: Option<Toll>,
    /// Whether it has counts that the viewer can let grow. See [`impact`](super::impact).
    pub may_grow: bool,
    /// The stream's appends when the preview began. It stands for no later entry.
    pub appends: u64,
}

impl Preview {
    /// Call this before reading what to show. If the stream or its entries are replaced between the
    /// two, the write is then refused.
    pub fn of(stream: &Stream) -> thalweg::Result<Self> {
        let StreamStats { number, appends, .. } = stream.stats()?;
        let fields = vec![(STREAM_FIELD, number.to_string()), (APPENDS_FIELD, appends.to_string())];
        Ok(Self { fields, appends, ..Self::default() })
    }

    /// The highest ID that the preview may name. Entries above it came while it was being made.
    pub fn last_id(&self, stream: &Stream) -> thalweg::Result<Id> {
        let first_new = stream.first_id_since(self.appends)?;
        Ok(first_new.and_then(Id::previous).unwrap_or(Id::MAX))
    }

    /// Lists the entries, each with its fate.
    pub fn listing(mut self, fates: &Fates) -> Self {
        let describe = |FatedRow { id, row, fate }: &FatedRow| {
            context! { id => id.to_string(), row, fate => fate.text() }
        };
        self.rows = fates.rows.iter().map(describe).collect();
        self.fields.extend(fates.fields());
        if let Some(target) = &fates.target {
            self.notes.push(format!("Dead letters go to “{}”.", label(target)));
        }
        self
    }

    /// Says that `count` of the entries that would be deleted are still needed.
    pub fn warn_of_needed(&mut self, count: u64) {
        let count = entries(count);
        self.warnings.push(format!("A group has yet to read or acknowledge {count} of these."));
    }

    pub fn render(self, visit: &Visit) -> Answer {
        visit.templates.render("preview", Value::from_serialize(self))
    }
}

/// Refuses a write to a stream that took the key after the form's preview. Its IDs may be the same,
/// but its entries are not the ones that were shown.
pub(super) fn check_stream(stream: &Stream, form: &Parameters) -> Result<(), Problem> {
    match form.text(STREAM_FIELD) {
        Some(shown) if shown != stream.stats()?.number.to_string() => {
            Err(changed("another stream has taken this key"))
        }
        _ => Ok(()),
    }
}

/// Refuses a write that reaches the ID `last`, if an entry up to there is newer than the form's
/// preview. A stream that is rewound and filled again has such entries under IDs that were shown.
pub(super) fn check_entries(stream: &Stream, last: Id, form: &Parameters) -> Result<(), Problem> {
    let Some(appends) = form::count(form, APPENDS_FIELD)? else {
        return Ok(());
    };
    match stream.first_id_since(appends)? {
        Some(id) if id <= last => {
            Err(changed(&format!("the entries from {id} on are not the ones that you were shown")))
        }
        _ => Ok(()),
    }
}

/// Stands in a form for what may be too long to put there, such as a key.
pub(super) fn digest_of(bytes: &[u8]) -> String {
    HEXLOWER.encode(digest(&SHA256, bytes).as_ref())
}

/// The refusal of a write that its preview no longer describes. The dialog then asks for a new one.
pub(super) fn changed(how: &str) -> Problem {
    Problem::new(
        StatusCode::CONFLICT,
        format!("Nothing was changed: {how}. Check the new preview."),
    )
}

/// What a delete would take from its stream.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Toll {
    pub deleted: u64,
    /// Named, but kept because a group still needs them.
    pub spared: u64,
    /// All that stay in the stream, the spared ones included.
    pub left: u64,
}

impl Toll {
    pub fn headline(self) -> String {
        format!("{} will be deleted, and {} will stay.", entries(self.deleted), number(self.left))
    }

    /// Refuses a delete that goes beyond what its form agreed to. A form with no count comes from a
    /// script, which needs no confirmation to empty the stream if it `names_all` that goes.
    pub fn check(self, form: &Parameters, names_all: bool) -> Result<(), Problem> {
        let counted = form::count(form, "counted")?;
        if let Some(counted) = counted
            && self.deleted > counted
            && !form.is_ticked("allow-more")
        {
            let (now, counted) = (entries(self.deleted), number(counted));
            return Err(changed(&format!("{now} would go now, where you were shown {counted}")));
        }
        let is_confirmed = form.is_ticked("confirm-empty") || (counted.is_none() && names_all);
        if self.deleted > 0 && self.left == 0 && !is_confirmed {
            return Err(Problem::invalid(
                "Nothing was deleted: this would empty the stream. Confirm that you mean it.",
            ));
        }
        Ok(())
    }
}
