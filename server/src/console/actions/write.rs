//! The one way from a form to a change in the store.

use thalweg::{Group, Id, Name, Stream};

use crate::console::address::Address;
use crate::console::audit::{self, Outcome, Record};
use crate::console::problem::Problem;
use crate::console::viewer::Right;
use crate::console::visit::Visit;

const MAX_REASON_CHARACTERS: usize = 500;

/// A write that its viewer has the right to make.
pub(super) struct Write<'a> {
    visit: &'a Visit<'a>,
    record: Record,
    needs_reason: bool,
}

impl<'a> Write<'a> {
    pub fn new(visit: &'a Visit, action: &str) -> Result<Self, Problem> {
        let record = Record {
            stream: visit.stream(Right::Write)?.key().clone(),
            user: visit.viewer.user().cloned(),
            database: visit.database_index()?,
            group: None,
            action: action.to_owned(),
            detail: String::new(),
            ids: Vec::new(),
            reason: visit.form.text("reason").unwrap_or_default().trim().to_owned(),
        };
        Ok(Self { visit, record, needs_reason: visit.config.console.guarded })
    }

    /// For a write that removes entries, and so needs a reason in any mode.
    pub fn destructive(self) -> Self {
        Self { needs_reason: true, ..self }
    }

    pub fn describe(mut self, detail: String, ids: &[Id]) -> Self {
        (self.record.detail, self.record.ids) = (detail, ids.to_vec());
        self
    }

    /// Changes the stream, and gives the address of the page that shows the outcome.
    pub fn on_stream(
        self,
        work: impl FnOnce(&Stream) -> thalweg::Result<Outcome>,
    ) -> Result<Address, Problem> {
        if !self.visit.stream(Right::Write)?.exists()? {
            return Err(thalweg::Error::NoSuchStream(self.record.stream).into());
        }
        self.commit("/stream", work)
    }

    /// As [`on_stream`](Self::on_stream), for the group that the address names.
    pub fn on_group(
        mut self,
        work: impl FnOnce(&Group) -> thalweg::Result<Outcome>,
    ) -> Result<Address, Problem> {
        let name: Name = self.visit.name("group")?;
        self.visit.stream(Right::Write)?.group(&name).check()?;
        self.record.group = Some(name.clone());
        self.commit("/pending", |stream| work(&stream.group(name)))
    }

    fn commit(
        self,
        page: &str,
        work: impl FnOnce(&Stream) -> thalweg::Result<Outcome>,
    ) -> Result<Address, Problem> {
        let Self { visit, record, needs_reason } = self;
        if needs_reason && record.reason.is_empty() {
            return Err(Problem::invalid("Give a reason. It goes in the audit trail."));
        }
        if record.reason.chars().count() > MAX_REASON_CHARACTERS {
            return Err(Problem::invalid("A reason can have at most 500 characters."));
        }
        let id = audit::commit(&visit.server.store, &record, |session| {
            work(&session.database(record.database)?.stream(&record.stream))
        })?;
        tracing::info!(
            user = record.user.as_ref().map(tracing::field::debug),
            action = record.action,
            database = record.database,
            stream = ?record.stream,
            record = %id,
            "console write"
        );
        Ok(visit.address.at(page).with("done", id.to_string()))
    }
}
