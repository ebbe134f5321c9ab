//! The one way from a form to a change in the store.

use thalweg::{Group, Id, Session, Stream};

use super::agreed::check_stream;
use crate::console::address::Address;
use crate::console::audit::{self, Outcome, Record};
use crate::console::letters::Sender;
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

/// The audit trail, inside a write's transaction. An action may read the stream and refuse before
/// it uses this, and nothing is then recorded.
pub(super) struct Recorder<'a> {
    session: &'a Session,
    record: &'a mut Record,
}

/// The ID of a write's record, which only a [`Recorder`] gives.
pub(super) struct Recorded(Id);

impl Recorder<'_> {
    /// Records the write, makes the `change`, and records what came of it.
    pub fn record(
        self,
        detail: String,
        ids: &[Id],
        change: impl FnOnce() -> thalweg::Result<Outcome>,
    ) -> Result<Recorded, Problem> {
        (self.record.detail, self.record.ids) = (detail, ids.to_vec());
        audit::record(self.session, self.record, change).map(Recorded)
    }
}

impl<'a> Write<'a> {
    pub fn new(visit: &'a Visit, action: &str) -> Result<Self, Problem> {
        let record = Record {
            stream: visit.stream(Right::Write)?.key().clone(),
            user: visit.viewer.user().cloned(),
            database: visit.database_index()?,
            is_purged: false,
            group: None,
            source: None,
            action: action.to_owned(),
            detail: String::new(),
            ids: Vec::new(),
            reason: visit.form.text("reason").unwrap_or_default().trim().to_owned(),
        };
        Ok(Self { visit, record, needs_reason: visit.config.console.guarded })
    }

    /// For a write that can cost entries, and so needs a reason in any mode.
    pub fn destructive(self) -> Self {
        Self { needs_reason: true, ..self }
    }

    /// Runs `work` in a transaction, and gives the address of the page that shows the outcome.
    pub fn on_stream(
        self,
        work: impl FnOnce(&Stream, Recorder) -> Result<Recorded, Problem>,
    ) -> Result<Address, Problem> {
        self.visit.existing_stream(Right::Write)?;
        self.commit("/stream", work)
    }

    /// As [`on_stream`](Self::on_stream), for the group that the address names.
    pub fn on_group(
        mut self,
        work: impl FnOnce(&Group, Recorder) -> Result<Recorded, Problem>,
    ) -> Result<Address, Problem> {
        let name = self.visit.group(Right::Write)?.name().clone();
        self.record.group = Some(name.clone());
        self.commit("/pending", |stream, recorder| work(&stream.group(name), recorder))
    }

    /// As [`on_stream`](Self::on_stream), for the dead letters of `sender`, whose group may be gone.
    pub fn on_letters(
        mut self,
        sender: &Sender,
        work: impl FnOnce(&Stream, &Group, Recorder) -> Result<Recorded, Problem>,
    ) -> Result<Address, Problem> {
        self.visit.existing_stream(Right::Write)?;
        self.record.source = Some(sender.stream.clone());
        self.commit("/dead-letters", |stream, recorder| {
            let source =
                recorder.session.database(recorder.record.database)?.stream(&sender.stream);
            work(stream, &source.group(&sender.group), recorder)
        })
    }

    fn commit(
        self,
        page: &str,
        work: impl FnOnce(&Stream, Recorder) -> Result<Recorded, Problem>,
    ) -> Result<Address, Problem> {
        let Self { visit, mut record, needs_reason } = self;
        if needs_reason && record.reason.is_empty() {
            return Err(Problem::invalid("Give a reason. It goes in the audit trail."));
        }
        if record.reason.chars().count() > MAX_REASON_CHARACTERS {
            return Err(Problem::invalid("A reason can have at most 500 characters."));
        }
        let Recorded(id) = visit.open_store.transaction(|session| {
            let stream = session.database(record.database)?.stream(&record.stream);
            check_stream(&stream, &visit.form)?;
            work(&stream, Recorder { session, record: &mut record })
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
