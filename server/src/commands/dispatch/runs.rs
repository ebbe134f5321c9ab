//! Hands the engine consecutive writes of a pipeline or of an EXEC as one run.
//!
//! The first has been admitted like any command, and the rest are the plain writes behind it.

use std::cell::Cell;
use std::time::{Duration, Instant};

use thalweg::Appended;
use thalweg::collections::{Run, Written};

use super::Executor;
use super::plain_writes::{Behind, PlainWrite, RUN_BYTES};
use crate::client::Queue;
use crate::commands::command::{Preparation, Preparer};
use crate::commands::streams::answer_xadd;
use crate::commands::table::CommandRow;
use crate::commands::values::strings::answer_set;
use crate::process::destruction::MANY_ENTRIES;
use crate::resp::Args;

/// If a run takes less than this, its time is divided equally among its commands. That is too
/// coarse for a slow log whose threshold is lower.
const QUICK_RUN: Duration = Duration::from_millis(1);

thread_local! {
    static DRAFT: Cell<Option<Box<Draft>>> = const { Cell::new(None) };
}

/// A run and its commands. The thread keeps it, so that connections share warm buffers.
#[derive(Default)]
struct Draft {
    writes: Preparation,
    rows: Vec<&'static CommandRow>,
    /// Where each request ends in the input behind the first.
    ends: Vec<usize>,
    /// What must be logged of the commands with these indexes. That needs their arguments again.
    remarks: Vec<(usize, Remark)>,
}

#[derive(Clone, Copy)]
enum Remark {
    Slow(Duration),
    /// Its trim removed this many entries.
    Destructive(u64),
}

impl Draft {
    #[inline]
    fn add(&mut self, row: &'static CommandRow, prepare: Preparer, args: Args<'_>) -> bool {
        let is_added = self.rows.len() < Run::MAX_WRITES && prepare(&mut self.writes, args);
        if is_added {
            self.rows.push(row);
        }
        is_added
    }
}

impl Executor {
    /// Runs an admitted command with those behind it. Returns false if it has not run.
    #[inline]
    pub(super) fn run_with_pipelined(
        &mut self,
        row: &'static CommandRow,
        args: Args<'_>,
        behind: &mut Behind<'_>,
    ) -> bool {
        self.registry.preparer(row).is_some()
            && self.starts_run(behind.bytes)
            && self.client.replies.are_all_sent()
            && self.with_draft(row, args, |it, draft| it.run_pipelined(draft, args, behind)) > 0
    }

    fn run_pipelined(
        &mut self,
        draft: &mut Draft,
        first: Args<'_>,
        behind: &mut Behind<'_>,
    ) -> usize {
        draft.ends.clear();
        draft.ends.push(0);
        behind.offer_writes(self.registry, &self.client.login, |write| {
            let PlainWrite { row, prepare, args, end } = write;
            draft.ends.push(end);
            draft.add(row, prepare, args)
        });

        let done = self.write_run(draft);
        for &(index, remark) in &draft.remarks {
            let mut log = |args: Args<'_>| self.log_remark(draft.rows[index], args, remark);
            match index.checked_sub(1) {
                Some(before) => behind.with_request(draft.ends[before], log),
                None => log(first),
            }
        }
        if let Some(last) = done.checked_sub(1) {
            (behind.done_bytes, self.last_command) = (draft.ends[last], draft.rows[last].name);
        }
        done
    }

    /// Runs the command at `first` of `queue`, which EXEC has admitted, with those behind it.
    /// Returns how many ran.
    #[inline]
    pub(super) fn run_with_queued(
        &mut self,
        row: &'static CommandRow,
        args: Args<'_>,
        queue: &Queue,
        first: usize,
    ) -> usize {
        let registry = self.registry;
        let next = queue.iter_from(first + 1).next().map(|it| &registry.table.all()[it.id]);
        if registry.preparer(row).and(next).and_then(|next| registry.preparer(next)).is_none() {
            return 0;
        }
        self.with_draft(row, args, |it, draft| it.run_queued(draft, queue, first))
    }

    fn run_queued(&mut self, draft: &mut Draft, queue: &Queue, first: usize) -> usize {
        let (user, mut bytes) = (self.client.login.account().user(), 0);
        for queued in queue.iter_from(first + 1) {
            let (row, args) = (&self.registry.table.all()[queued.id], queued.args);
            let Some(prepare) = self.registry.preparer(row) else { break };
            bytes += queued.bytes;
            let may_join = bytes <= RUN_BYTES && user.check(row, row.id, args).is_ok();
            if !(may_join && draft.add(row, prepare, args)) {
                break;
            }
        }
        drop(user);

        let done = self.write_run(draft);
        for &(index, remark) in &draft.remarks {
            if let Some(queued) = queue.iter_from(first + index).next() {
                self.log_remark(draft.rows[index], queued.args, remark);
            }
        }
        done
    }

    /// Starts a run with the command, and has `go_on` end it, unless runs are ruled out by
    /// something that must see each command by itself. Returns how many commands ran.
    fn with_draft(
        &mut self,
        row: &'static CommandRow,
        args: Args<'_>,
        go_on: impl FnOnce(&mut Self, &mut Draft) -> usize,
    ) -> usize {
        let (server, client) = (&self.server, &self.client);
        let is_ruled_out = server.monitors.are_watching()
            || server.idle_times.are_kept()
            || server.pause.is_on()
            || server.slowlog.wants(row, QUICK_RUN - Duration::from_micros(1))
            || client.settings.notifies_misses
            || client.is_listening()
            || args.total_bytes() > RUN_BYTES;
        let Some(prepare) = self.registry.preparer(row).filter(|_| !is_ruled_out) else {
            return 0;
        };
        let mut draft = DRAFT.take().unwrap_or_default();
        draft.writes.begin(self.database());
        draft.rows.clear();
        let done = if draft.add(row, prepare, args) { go_on(self, &mut draft) } else { 0 };
        DRAFT.set(Some(draft));
        done
    }

    /// Has the engine make the run, then answers and counts its commands. Returns how many ran.
    fn write_run(&mut self, draft: &mut Draft) -> usize {
        self.session.write_run(&mut draft.writes.run);
        draft.remarks.clear();
        let outcomes = draft.writes.run.take_outcomes();
        let done = outcomes.len();
        for (index, (outcome, row)) in outcomes.zip(&draft.rows).enumerate() {
            let reply = &mut self.reply;
            let answered = match outcome {
                Written::Append(appended) => {
                    if let Ok(Appended { trimmed: trimmed @ MANY_ENTRIES.., .. }) = appended {
                        draft.remarks.push((index, Remark::Destructive(trimmed)));
                    }
                    answer_xadd(reply, appended.map(|it| it.id))
                }
                Written::SetString(is_set) => {
                    is_set.map(|is_set| answer_set(reply, is_set)).map_err(Into::into)
                }
                Written::PutScore(counts) => {
                    counts.map(|counts| reply.count(counts.added)).map_err(Into::into)
                }
            };
            if let Err(error) = answered {
                self.send_failure(row, &error.into_line(row.name));
            }
        }
        if done > 0 {
            self.record_run(draft, done);
        }
        done
    }

    #[cold]
    fn log_remark(&mut self, row: &CommandRow, args: Args<'_>, remark: Remark) {
        match remark {
            Remark::Slow(took) => self.log_as_slow(row, args, took),
            Remark::Destructive(entries) => self.context().log_if_destructive(args, entries),
        }
    }

    fn record_run(&mut self, draft: &mut Draft, done: usize) {
        let (stats, rows) = (&self.server.stats, &draft.rows[..done]);
        let began = std::mem::replace(&mut self.clock, Instant::now());
        let took = self.clock.saturating_duration_since(began);
        self.commands += done as u64;
        stats.run_lock_nanos.add(draft.writes.run.lock_time().as_nanos() as u64);
        if took < QUICK_RUN {
            for same in rows.chunk_by(|one, next| one.id == next.id) {
                stats.command(same[0].id).calls.record_many(same.len() as u64, took / done as u32);
            }
            return;
        }
        // Something was slow, and the engine's marks tell which command it was.
        let (mut times, mut since) = (vec![Duration::ZERO; done], began);
        for &(index, at) in draft.writes.run.marks().iter().chain(&[(done - 1, self.clock)]) {
            times[index] += at.saturating_duration_since(std::mem::replace(&mut since, at));
        }
        for (index, (row, took)) in rows.iter().zip(times).enumerate() {
            stats.command(row.id).calls.record(took);
            if self.server.slowlog.wants(row, took) {
                draft.remarks.push((index, Remark::Slow(took)));
            }
        }
    }
}
