//! Runs a script as a transaction, and each of its calls like a command in EXEC.

use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Call, Executor, LONG_TRANSACTION, Progress, Stage};
use crate::client::ScriptRequest;
use crate::commands::admission::{admit_from_script, check_access_for_script};
use crate::commands::table::CommandRow;
use crate::commands::transactions::COMMAND_BYTES;
use crate::protocol::error::CommandError;
use crate::protocol::spec::Flag;
use crate::resp::Args;
use crate::scripts::{Failure, Job, Run, Running, Step, Stop};

/// How long a script runs before other connections do, after a first turn that is as long as an
/// EXEC's. Most scripts so end before anyone can meet the keys that they hold.
const LATER_TURNS: Duration = Duration::from_millis(1);
/// What a script in EXEC may return although the limit on the transaction's replies is used up.
const SMALL_REPLY_BYTES: usize = 1024;

/// Scripts that cannot begin at once wait here, and only the first of them waits on the pool.
/// Otherwise each would hold its transaction on its way back, and send the next to the pool too.
static QUEUE: Semaphore = Semaphore::const_new(1);

/// A script's place among those that wait to begin.
#[derive(Default)]
pub struct Place {
    has_queued: bool,
    _first: Option<SemaphorePermit<'static>>,
}

/// A script whose transaction is open.
pub struct OpenScript {
    run: Run,
    running: Running,
    is_read_only: bool,
    /// Why it may not write, if it began without room.
    shortage: Option<thalweg::Error>,
    began: Instant,
    /// The caller's database, which a SELECT in the script does not change.
    database: usize,
    written_bytes: usize,
    /// The command that the script has called, until it is done.
    call: Option<Call>,
}

type Outcome = Result<(), Failure>;

impl Executor {
    /// Call after [`Progress::Queued`].
    pub async fn wait_in_queue(&mut self) {
        self.script_place._first = QUEUE.acquire().await.ok();
    }

    /// Starts or goes on with the script that `call` has requested.
    #[inline(never)]
    pub(super) fn run_script(&mut self, mut call: Call, args: Args<'_>) -> Progress {
        let began = self.clock;
        let flow = self.advance_script(args);
        self.clock = Instant::now();
        call.spent += self.clock.saturating_duration_since(began);
        let outcome = match flow {
            Continue(outcome) => outcome,
            Break(progress) => {
                self.unfinished = Some(Call { stage: Stage::Script, ..call });
                return progress;
            }
        };
        self.script_place = Place::default();
        self.publish_trace();
        if let Err(Failure { line, is_counted }) = outcome {
            self.server.stats.command(call.row.id).failed_calls.add(1);
            if is_counted { self.reply.error(&line) } else { self.context().send_error(&line) }
        }
        self.record(call, args)
    }

    fn advance_script(&mut self, args: Args<'_>) -> ControlFlow<Progress, Outcome> {
        if self.has_lost_store() {
            return self.abandon_script();
        }
        let limit = self.client.settings.limits.max_script_time;
        let (mut script, turn) = match (self.script.take(), self.client.requested_script.take()) {
            (Some(script), _) => (script, LATER_TURNS),
            // Otherwise a transaction could last for the limit times its number of scripts. To
            // stop a script early instead would leave half of work that it finishes when alone.
            (None, Some(_)) if self.script_overtime > limit => {
                let error = CommandError::formatted(format!(
                    "ERR transaction's scripts ran too long: the limit is {} ms (max-script-time)",
                    limit.as_millis()
                ));
                return Continue(Err(Failure::new(error.into_line(""))));
            }
            (None, Some(request)) => match self.begin_script(&request, args) {
                Continue(Ok(shortage)) => {
                    (self.open_script(request, shortage, args), LONG_TRANSACTION)
                }
                Continue(Err(error)) => {
                    return Continue(Err(Failure::new(CommandError::from(error).into_line(""))));
                }
                Break(progress) => {
                    self.client.requested_script = Some(request);
                    return Break(progress);
                }
            },
            (None, None) => return Continue(Ok(())),
        };
        let flow = self.take_turn(&mut script, self.clock + turn);
        match flow {
            Break(_) => self.script = Some(script),
            Continue(ref outcome) => self.close_script(*script, outcome.is_ok()),
        }
        flow
    }

    /// Ends a script whose member has closed its store. It must not take another step: its
    /// transaction no longer keeps other scripts out, so one on the next store may have the
    /// thread's interpreter by now.
    #[cold]
    fn abandon_script(&mut self) -> ControlFlow<Progress, Outcome> {
        if !self.client.on_network_thread {
            return Break(Progress::Paused);
        }
        self.client.requested_script = None;
        if let Some(script) = self.script.take() {
            script.run.abandon();
            self.close_script(*script, false);
        }
        Continue(Err(Failure::new(CommandError::from(thalweg::Error::Closed).into_line(""))))
    }

    /// Opens the engine's transaction, unless EXEC has. Returns the reason if the script may run,
    /// but has no room to write.
    fn begin_script(
        &mut self,
        request: &ScriptRequest,
        args: Args<'_>,
    ) -> ControlFlow<Progress, thalweg::Result<Option<thalweg::Error>>> {
        if self.client.executing.is_some() {
            return Continue(self.check_memory(request).map(|()| None));
        }
        if !self.client.on_network_thread && !self.script_place.has_queued {
            return Break(Progress::Paused);
        }
        // A script whose shebang says that it adds data is refused as a whole on a full disk.
        // One without a shebang may then only read: if it could acknowledge or delete, the append
        // that comes next would fail and leave half of its work.
        let flags = request.script.flags;
        let adds_data = !request.is_read_only && flags.is_none_or(|it| !it.allow_oom);
        let room = adds_data.then(|| args.skip(3).iter().map(<[u8]>::len).sum::<usize>());
        let begun = match self.session.begin_keeping_watches(room.map(|it| it + COMMAND_BYTES)) {
            Err(shortage) if flags.is_none() && !matches!(shortage, thalweg::Error::WouldBlock) => {
                self.session.begin_keeping_watches(None).map(|()| Some(shortage))
            }
            begun => begun.map(|()| None),
        };
        match begun {
            Err(thalweg::Error::WouldBlock) => {
                let has_queued = mem::replace(&mut self.script_place.has_queued, true);
                Break(if has_queued { Progress::NeedsThread } else { Progress::Queued })
            }
            Err(error) => Continue(Err(error)),
            Ok(shortage) => {
                let checked = self.check_memory(request).map(|()| shortage);
                Continue(checked.inspect_err(|_| drop(self.session.commit())))
            }
        }
    }

    /// A shebang settles `maxmemory` for the whole script. Without one, the engine refuses to grow
    /// values until the script has changed something.
    fn check_memory(&self, request: &ScriptRequest) -> thalweg::Result<()> {
        match request.script.flags {
            Some(flags) if flags.no_writes => Ok(()),
            Some(flags) if flags.allow_oom => self.session.allow_growth(),
            Some(_) => self.session.check_memory(),
            None => Ok(()),
        }
    }

    fn open_script(
        &mut self,
        request: ScriptRequest,
        shortage: Option<thalweg::Error>,
        args: Args<'_>,
    ) -> Box<OpenScript> {
        let ScriptRequest { script, key_count, is_read_only } = request;
        let limits = &self.client.settings.limits;
        let reply_bytes = match self.client.executing {
            Some(_) => limits.max_transaction_reply_bytes.saturating_sub(self.reply.memory_bytes()),
            None => usize::MAX,
        };
        let job = Job {
            script,
            key_count,
            protocol: self.reply.protocol(),
            memory_bytes: limits.max_script_memory,
            reply_bytes: reply_bytes.max(SMALL_REPLY_BYTES),
        };
        self.client.is_in_script = true;
        Box::new(OpenScript {
            run: Run::new(job, args.skip(3)),
            running: self.server.scripts.activity.begin(),
            is_read_only,
            shortage,
            began: Instant::now(),
            database: self.client.database,
            written_bytes: 0,
            call: None,
        })
    }

    fn close_script(&mut self, script: OpenScript, has_reply: bool) {
        if has_reply {
            self.reply.raw(script.run.exchange.reply.as_bytes());
        }
        self.client.database = script.database;
        self.client.is_in_script = false;
        if self.client.executing.is_some() {
            self.script_overtime += script.began.elapsed().saturating_sub(LONG_TRANSACTION);
        }
        // The next script may begin as soon as this one has committed.
        drop(script);
        if self.client.executing.is_none() {
            self.commit_transaction();
        }
    }

    fn take_turn(
        &mut self,
        script: &mut OpenScript,
        end: Instant,
    ) -> ControlFlow<Progress, Outcome> {
        script.run.exchange.pause_at = Some(end);
        let mut has_stepped = false;
        loop {
            if let Some(call) = script.call.take() {
                self.advance_call(script, call)?;
            }
            if !self.client.on_network_thread || (has_stepped && self.clock >= end) {
                return Break(Progress::Paused);
            }
            let limit = self.client.settings.limits.max_script_time;
            if script.running.is_killed() {
                script.stop(Stop::Killed);
            } else if self.clock.saturating_duration_since(script.began) > limit {
                script.stop(Stop::Time(limit));
            }
            has_stepped = true;
            match script.run.step() {
                Step::Call => self.admit_call(script),
                Step::CheckAccess => {
                    let exchange = &mut script.run.exchange;
                    match check_access_for_script(&self.context(), exchange.request.args()) {
                        Ok(is_allowed) => exchange.reply.flag(is_allowed),
                        Err(error) => exchange.reply.error(&error.into_line("")),
                    }
                }
                Step::Pause => return Break(Progress::Paused),
                Step::Finished(outcome) => return Continue(outcome),
            }
        }
    }

    fn admit_call(&mut self, script: &mut OpenScript) {
        self.clock = Instant::now();
        let exchange = &mut script.run.exchange;
        let (request, args) = (self.last_command, exchange.request.args());
        let admitted = admit_from_script(&self.context(), request, args, script.is_read_only);
        let admitted = admitted.and_then(|row| match &script.shortage {
            Some(shortage) if row.has(Flag::Write) => Err(shortage.clone().into()),
            _ => Ok(row),
        });
        match admitted {
            Ok(row) => {
                // Earlier calls may have stored far more than their requests.
                if row.has(Flag::Write) {
                    let stored = self.session.written_bytes().unwrap_or(0);
                    script.written_bytes = script.written_bytes.max(stored);
                }
                match script.count_write(row, self.client.settings.limits.max_transaction_bytes) {
                    Ok(()) => script.call = Some(Call::new(row)),
                    Err(reason) => script.stop(reason),
                }
            }
            Err(error) => {
                let line = error.into_line("");
                self.server.stats.count_error(&line);
                exchange.reply.error(&line);
            }
        }
    }

    /// Runs a script's command into the script's own reply buffer, and leaves no gap in it.
    fn advance_call(&mut self, script: &mut OpenScript, call: Call) -> ControlFlow<Progress> {
        let exchange = &mut script.run.exchange;
        mem::swap(&mut self.reply, &mut exchange.reply);
        let progress = self.advance(call, exchange.request.args());
        mem::swap(&mut self.reply, &mut exchange.reply);
        if progress != Progress::Done {
            script.call = self.unfinished.take();
            return Break(progress);
        }
        // A gap has been verified, which only happens on the pool, so this may read the disk.
        if let Some(mut remainder) = exchange.reply.split_at_gap() {
            let limit = self.client.settings.limits.max_script_memory;
            match remainder.fill(&mut exchange.reply, limit) {
                Ok(false) => {}
                Ok(true) => script.stop(Stop::Memory(limit)),
                Err(error) => {
                    exchange.reply.truncate(0);
                    exchange.reply.error(&error.into_line(call.row.name));
                }
            }
        }
        Continue(())
    }
}

impl OpenScript {
    fn stop(&mut self, reason: Stop) {
        self.run.exchange.stop.get_or_insert(reason);
    }

    /// A script's effects and messages stay in memory until it commits, so they have MULTI's limit.
    fn count_write(&mut self, row: &CommandRow, limit: usize) -> Result<(), Stop> {
        if row.has(Flag::Write) && !self.running.begin_writing() {
            return Err(Stop::Killed);
        }
        if row.has(Flag::Write) || row.has(Flag::PubSub) {
            self.written_bytes += self.run.exchange.request.memory_bytes();
        }
        if self.written_bytes > limit { Err(Stop::Writes(limit)) } else { Ok(()) }
    }
}
