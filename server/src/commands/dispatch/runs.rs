//! Hands the engine consecutive writes of a pipeline or of an EXEC as one run.
//!
//! The first has been admitted like any command. What that checked of the connection and the server
//! holds for the plain writes behind it too, so they are checked only for their arguments and the
//! user's rights. Anything unusual ends the run, and takes the ordinary path.

use std::cell::Cell;
use std::time::{Duration, Instant};

use thalweg::Appended;
use thalweg::collections::{Run, Written};

use super::Executor;
use crate::commands::command::Preparer;
use crate::commands::streams::answer_xadd;
use crate::commands::table::CommandRow;
use crate::commands::values::strings::answer_set;
use crate::process::destruction::MANY_ENTRIES;
use crate::resp::{Args, Decoder, RequestLimits};

/// The requests of a run take no more than this, and nor does its first.
const RUN_BYTES: usize = 64 << 10;
/// The commands of a quicker run are each taken to have had an equal share of its time. That would
/// not do for a slow log with a lower threshold.
const QUICK_RUN: Duration = Duration::from_millis(1);

thread_local! {
    static DRAFT: Cell<Option<Box<Draft>>> = const { Cell::new(None) };
}

/// The input that follows a request.
pub struct Behind<'a> {
    bytes: &'a [u8],
    limits: RequestLimits,
    done_bytes: usize,
}

impl<'a> Behind<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], limits: RequestLimits) -> Self {
        Self { bytes, limits, done_bytes: 0 }
    }

    /// How much of it has been run.
    #[inline]
    pub fn done_bytes(&self) -> usize {
        self.done_bytes
    }
}

/// A run and its commands. The thread keeps it, so that connections share warm buffers.
#[derive(Default)]
struct Draft {
    run: Run,
    rows: Vec<&'static CommandRow>,
    /// Where each request ends in the input behind the first.
    ends: Vec<usize>,
    decoder: Decoder,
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
        let is_added = prepare(&mut self.run, args);
        if is_added {
            self.rows.push(row);
        }
        is_added
    }
}

impl Executor {
    /// Whether the first request of `input` is of a command that can join a run.
    pub fn starts_run(&self, input: &[u8]) -> bool {
        Decoder::peek_name(input).and_then(|name| self.find_preparer(name)).is_some()
    }

    #[inline]
    fn find_preparer(&self, name: &[u8]) -> Option<(&'static CommandRow, Preparer)> {
        let row = self.registry.table.find(name)?;
        Some((row, self.registry.preparer(row).filter(|_| row.is_enabled())?))
    }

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
            && self.with_draft(row, args, |executor, draft| {
                executor.run_pipelined(draft, args, behind)
            })
    }

    fn run_pipelined(
        &mut self,
        draft: &mut Draft,
        first: Args<'_>,
        behind: &mut Behind<'_>,
    ) -> bool {
        let input = &behind.bytes[..behind.bytes.len().min(RUN_BYTES)];
        let (user, mut decoder) =
            (self.client.login.account().user(), std::mem::take(&mut draft.decoder));
        let (mut end, mut last_name, mut last) = (0, &[][..], None);
        draft.ends.clear();
        draft.ends.push(end);
        while draft.rows.len() < Run::MAX_WRITES
            && let rest = &input[end..]
            && let Some(name) = Decoder::peek_name(rest)
            && let Some((row, prepare)) =
                last.filter(|_| name == last_name).or_else(|| self.find_preparer(name))
            && decoder.decode(rest, &behind.limits) == Ok(true)
            && let args = decoder.args(rest)
            && row.accepts(args.len())
            && user.check(row, row.id, args).is_ok()
            && draft.add(row, prepare, args)
        {
            (last_name, last) = (name, Some((row, prepare)));
            end += decoder.finish();
            draft.ends.push(end);
        }
        drop(user);
        decoder.finish();

        let done = self.write_run(draft);
        for &(index, remark) in &draft.remarks {
            let Some(before) = index.checked_sub(1) else {
                self.log_remark(draft.rows[index], first, remark);
                continue;
            };
            let request = &input[draft.ends[before]..];
            if decoder.decode(request, &behind.limits) == Ok(true) {
                self.log_remark(draft.rows[index], decoder.args(request), remark);
            }
            decoder.finish();
        }
        draft.decoder = decoder;
        let Some(last) = done.checked_sub(1) else { return false };
        (behind.done_bytes, self.last_command) = (draft.ends[last], draft.rows[last].name);
        true
    }

    /// Runs a command that EXEC has admitted with the next in its queue. Returns false if it has
    /// not run.
    #[inline]
    pub(super) fn run_with_queued(&mut self, row: &'static CommandRow, args: Args<'_>) -> bool {
        let (registry, rest) = (self.registry, self.client.executing.as_ref());
        let next = rest.and_then(|rest| rest.front()).map(|it| &registry.table.all()[it.id]);
        registry.preparer(row).is_some()
            && next.is_some_and(|next| registry.preparer(next).is_some())
            && self.with_draft(row, args, |executor, draft| executor.run_queued(draft, args))
    }

    fn run_queued(&mut self, draft: &mut Draft, first: Args<'_>) -> bool {
        let (user, mut bytes) = (self.client.login.account().user(), 0);
        for queued in self.client.executing.iter().flatten().take(Run::MAX_WRITES - 1) {
            let (row, args) = (&self.registry.table.all()[queued.id], queued.args.args());
            let Some(prepare) = self.registry.preparer(row) else { break };
            bytes += args.total_bytes();
            let may_join = bytes <= RUN_BYTES && user.check(row, row.id, args).is_ok();
            if !(may_join && draft.add(row, prepare, args)) {
                break;
            }
        }
        drop(user);

        let done = self.write_run(draft);
        for &(index, remark) in &draft.remarks {
            let queued =
                index.checked_sub(1).and_then(|at| self.client.executing.as_ref()?.get(at));
            let args = queued.map_or(first, |it| it.args.args()).to_owned();
            self.log_remark(draft.rows[index], args.args(), remark);
        }
        if let Some(rest) = &mut self.client.executing {
            rest.drain(..done.saturating_sub(1));
        }
        done > 0
    }

    /// Starts a run with the command, and returns what `go_on` does, unless runs are ruled out by
    /// something that must see each command by itself.
    fn with_draft(
        &mut self,
        row: &'static CommandRow,
        args: Args<'_>,
        go_on: impl FnOnce(&mut Self, &mut Draft) -> bool,
    ) -> bool {
        let (server, client) = (&self.server, &self.client);
        let is_ruled_out = server.monitors.are_watching()
            || server.idle_times.are_kept()
            || server.pause.is_on()
            || server.slowlog.wants(row, QUICK_RUN - Duration::from_micros(1))
            || client.settings.notifies_misses
            || client.is_listening()
            || args.total_bytes() > RUN_BYTES;
        let Some(prepare) = self.registry.preparer(row).filter(|_| !is_ruled_out) else {
            return false;
        };
        let mut draft = DRAFT.take().unwrap_or_default();
        self.database().begin_run(&mut draft.run);
        draft.rows.clear();
        let has_run = draft.add(row, prepare, args) && go_on(self, &mut draft);
        DRAFT.set(Some(draft));
        has_run
    }

    /// Has the engine make the run, then answers and counts its commands. Returns how many ran.
    fn write_run(&mut self, draft: &mut Draft) -> usize {
        self.session.write_run(&mut draft.run);
        draft.remarks.clear();
        let outcomes = draft.run.take_outcomes();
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
        stats.run_lock_nanos.add(draft.run.lock_time().as_nanos() as u64);
        if took < QUICK_RUN {
            for same in rows.chunk_by(|one, next| one.id == next.id) {
                stats.command(same[0].id).calls.record_many(same.len() as u64, took / done as u32);
            }
            return;
        }
        // Something was slow, and the engine's marks tell which command it was.
        let (mut times, mut since) = (vec![Duration::ZERO; done], began);
        for &(index, at) in draft.run.marks().iter().chain(&[(done - 1, self.clock)]) {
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
