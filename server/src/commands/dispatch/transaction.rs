//! Runs the commands that MULTI has queued, and ends transactions.

use std::time::Duration;

use super::{Call, Executor, LONG_TRANSACTION, Progress};
use crate::client::Execution;
use crate::client::reply_limit::Verdict;
use crate::commands::refusals;
use crate::commands::table::CommandRow;
use crate::protocol::error::CommandResult;
use crate::resp::Args;

impl Executor {
    /// Runs the commands that EXEC has released from the queue, then ends the engine's transaction.
    pub(super) fn run_transaction(&mut self, exec: Args<'_>) -> Progress {
        let turn_end = self.clock + LONG_TRANSACTION;
        let execution = self.client.executing.as_ref();
        let (queue, mut next) = execution.map(|it| (it.queue.clone(), it.next)).unwrap_or_default();
        while self.client.executing.is_some()
            && let Some(queued) = queue.iter_from(next).next()
        {
            let (row, args) = (&self.registry.table.all()[queued.id], queued.args);
            if self.unfinished.is_none()
                && let Err(error) = self.admit_queued(row, args)
            {
                self.server.stats.command(row.id).rejected_calls.add(1);
                self.context().send_error(&error.into_line(row.name));
                next += 1;
                continue;
            }
            let is_long = self.client.on_network_thread && self.clock > turn_end;
            if !is_long
                && self.unfinished.is_none()
                && let done @ 1.. = self.run_with_queued(row, args, &queue, next)
            {
                next += done;
                continue;
            }
            let call = self.unfinished.take().unwrap_or(Call::new(row));
            let progress = if is_long {
                self.unfinished = Some(call);
                Progress::NeedsThread
            } else {
                self.advance(call, args)
            };
            if progress != Progress::Done {
                self.client.executing = Some(Execution { queue: queue.clone(), next });
                return progress;
            }
            next += 1;
        }
        self.client.executing = None;
        self.script_overtime = Duration::ZERO;
        self.announce_changed_users();
        self.commit_transaction();
        self.trace_transaction(exec);
        Progress::Done
    }

    /// Ends the engine's transaction. The connection waits for its commit with the rest of its batch.
    pub(super) fn commit_transaction(&mut self) {
        if self.client.outbox.is_empty() {
            return drop(self.session.commit());
        }
        let messages = std::mem::take(&mut self.client.outbox);
        let place = self.server.held_messages.hold(messages, || self.session.commit());
        self.client.last_held_messages = Some(place);
    }

    pub(super) fn announce_changed_users(&mut self) {
        if std::mem::take(&mut self.client.has_changed_users) {
            self.server.recheck_access();
        }
    }

    /// The checks that a queued command passes when EXEC gets to it. If they abort the
    /// transaction, its queue and its reply are dropped, so that the error is all that EXEC sends.
    #[inline]
    fn admit_queued(&mut self, row: &CommandRow, args: Args<'_>) -> CommandResult {
        refusals::check_queued(&self.context(), row, args)?;
        match self.client.reply_limit.as_ref().map(|limit| limit.judge(row, &self.reply)) {
            None | Some(Verdict::Run) => {}
            Some(Verdict::RunToEnd) => self.client.reply_limit = None,
            Some(Verdict::Refuse(error)) => return Err(error),
            Some(Verdict::Abort(start, error)) => {
                self.client.executing = None;
                self.reply.rewind(start);
                return Err(error);
            }
        }
        Ok(())
    }
}
