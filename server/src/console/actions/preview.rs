//! What a write would act on, as its dialog shows it.
//!
//! A preview puts what it named into hidden fields of the dialog's form: the stream's number and
//! its count of appends, and the [`Fates`] of listed entries or the extent of a trim.

use minijinja::{Value, context};
use serde::Serialize;
use thalweg::{Id, Stream, StreamStats};

use super::agreed::{APPENDS_FIELD, STREAM_FIELD, Toll};
use super::fates::{FatedRow, Fates};
use crate::console::format::entries;
use crate::console::problem::Answer;
use crate::console::text::label;
use crate::console::visit::Visit;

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
