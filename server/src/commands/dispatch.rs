//! Runs one connection's commands, and counts them.

mod gate;
mod listening;
mod plain_writes;
mod runs;
mod script;
mod transaction;

use std::sync::Arc;
use std::time::{Duration, Instant};

use thalweg::{Commit, Database, Session, Store};

pub use self::plain_writes::Behind;
use self::script::{OpenScript, Place};
use super::admission::{Admitted, admit};
use super::context::Context;
use super::registry::Registry;
use super::table::CommandRow;
use super::{idleness, mirror_rules, misses, pausing, refusals};
use crate::client::Client;
use crate::protocol::error::CommandResult;
use crate::protocol::reply::{Reply, ReplyPosition};
use crate::protocol::spec::Flag;
use crate::resp::Args;
use crate::state::{Blocked, ClientHandle, Server};

/// An EXEC that takes longer than this goes on away from the network thread.
const LONG_TRANSACTION: Duration = Duration::from_millis(10);

/// How far a request got. Unless it is done, pass it to [`Executor::run`] again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Done,
    /// It must go on where it may wait for the disk, or take long.
    NeedsThread,
    /// It must go on once its wait, for entries or for its turn to sign in, is over.
    Blocked,
    /// Its script must go on on the network thread, after other connections have run.
    Paused,
    /// Its script must wait behind others: see [`Executor::wait_in_queue`].
    Queued,
    /// It has not begun, and must run on the leader of the replica set.
    NeedsLeader,
    /// It has not begun, and must wait for the end of CLIENT PAUSE.
    Postponed,
}

/// A command that has begun.
#[derive(Clone, Copy)]
struct Call {
    row: &'static CommandRow,
    stage: Stage,
    /// Time already spent on it, waits aside.
    spent: Duration,
}

#[derive(Clone, Copy)]
enum Stage {
    Run,
    /// The command has run. Its reply starts at this position, and has gaps that must still be
    /// checked for corruption.
    Verify(ReplyPosition),
    Blocked,
    /// The handler has requested a script, which has not ended.
    Script,
}

impl Call {
    fn new(row: &'static CommandRow) -> Self {
        let (stage, spent) = (Stage::Run, Duration::ZERO);
        Self { row, stage, spent }
    }
}

/// Everything that a connection's commands use. It can move between threads.
pub struct Executor {
    pub server: Arc<Server>,
    pub client: Client,
    pub reply: Reply,
    registry: &'static Registry,
    store: Store,
    session: Session,
    databases: Vec<Database>,
    unfinished: Option<Call>,
    script: Option<Box<OpenScript>>,
    script_place: Place,
    /// How long the scripts of the EXEC that is running have taken beyond their first turns.
    script_overtime: Duration,
    /// When the last command ended and so the next began: one clock read serves both.
    clock: Instant,
    last_command: &'static str,
    commands: u64,
}

impl Executor {
    pub fn new(server: Arc<Server>, handle: Arc<ClientHandle>) -> thalweg::Result<Self> {
        let mut client = Client::new(&server, handle.clone());
        client.route.lacks_store = server.replica_set.as_ref().is_some_and(|it| !it.has_store());
        let (store, session, databases) = open_session(&server)?;
        let last_command = handle.profile().last_command;
        Ok(Self {
            databases,
            registry: Registry::get(),
            store,
            session,
            client,
            reply: Reply::default(),
            server,
            unfinished: None,
            script: None,
            script_place: Place::default(),
            script_overtime: Duration::ZERO,
            clock: Instant::now(),
            last_command,
            commands: 0,
        })
    }

    /// Call before a batch of requests. Returns the time.
    pub fn begin_batch(&mut self) -> Instant {
        self.take_missing_store();
        self.client.settings = self.server.settings();
        self.clock = Instant::now();
        self.clock
    }

    /// Gives a connection that began while the store was being replaced the new store, once that is
    /// open. If it is closed again meanwhile, the connection is stopped with all the others.
    fn take_missing_store(&mut self) {
        if self.client.route.lacks_store
            && self.server.replica_set.as_ref().is_some_and(|set| set.has_store())
            && let Ok(opened) = open_session(&self.server)
        {
            (self.store, self.session, self.databases) = opened;
            self.client.route.lacks_store = false;
        }
    }

    /// Call after a batch of requests.
    pub fn end_batch(&mut self) {
        // A write that goes on after other connections have run may outlast the start of a pause.
        let is_writing = self.unfinished.is_some_and(|call| {
            !self.client.is_blocked
                && (self.client.executing.is_some() || pausing::can_write(call.row))
        });
        self.client.write_under_way = is_writing.then(|| self.server.pause.count_write());
        self.client.update_profile();
        let mut profile = self.client.handle.profile();
        profile.last_command = self.last_command;
        profile.commands = self.commands;
        profile.last_active = self.clock;
        profile.reply_bytes = self.reply.len();
    }

    /// When the last command ended.
    #[inline]
    pub fn clock(&self) -> Instant {
        self.clock
    }

    pub fn set_on_network_thread(&mut self, on_network_thread: bool) {
        self.client.on_network_thread = on_network_thread;
        self.session.set_nonblocking(on_network_thread);
    }

    /// The database that the client has selected.
    pub fn database(&self) -> &Database {
        &self.databases[self.client.database]
    }

    /// The wait for everything that the replies so far could show.
    pub fn commit(&self) -> Commit {
        self.session.commit()
    }

    /// Whether this connection's store was a member's, and has been closed. What ran on it since
    /// the last reply may or may not have happened.
    pub fn has_lost_store(&self) -> bool {
        self.server.replica_set.is_some()
            && !self.client.route.lacks_store
            && thalweg::replication::is_closed(&self.store)
    }

    /// Whether a request has begun that is not done.
    #[inline]
    pub fn is_midway(&self) -> bool {
        self.unfinished.is_some()
    }

    /// Runs a request, or goes on with the one that was not done. It may run some of the requests
    /// `behind` it too.
    #[inline]
    pub fn run(&mut self, args: Args<'_>, behind: &mut Behind<'_>) -> Progress {
        if self.client.executing.is_some() {
            let _gate = self.enter_gate();
            return self.run_transaction(args);
        }
        let call = match self.unfinished.take() {
            Some(call) => call,
            None => match admit(&mut self.context(), args) {
                Some(Admitted::Now(row)) if self.run_with_pipelined(row, args, behind) => {
                    return Progress::Done;
                }
                Some(Admitted::Now(row)) => Call::new(row),
                Some(Admitted::Queued(row)) => {
                    self.last_command = row.name;
                    self.queue_pipelined(row, behind);
                    return Progress::Done;
                }
                None => return self.progress_without_call(),
            },
        };
        self.last_command = call.row.name;
        let gate = self.needs_gate(call.row).then(|| self.enter_gate());
        match self.advance(call, args) {
            _ if self.client.executing.is_some() => self.run_transaction(args),
            Progress::NeedsThread if gate.is_none() => self.retry_behind_gate(args),
            progress => progress,
        }
    }

    /// What has become of a request that admission has not let run.
    fn progress_without_call(&mut self) -> Progress {
        if let Some(command) = self.client.postponed.take() {
            self.last_command = command;
            return Progress::Postponed;
        }
        let needs_leader = std::mem::take(&mut self.client.route.needs_leader);
        if needs_leader { Progress::NeedsLeader } else { Progress::Done }
    }

    #[inline]
    fn advance(&mut self, mut call: Call, args: Args<'_>) -> Progress {
        if self.server.idle_times.are_kept() {
            idleness::note_use(&self.context(), call.row, args);
        }
        // Redis runs a blocked command again when it is served, but not when it times out.
        let mut has_run = true;
        let (position, mut outcome) = match call.stage {
            Stage::Run => {
                let handler = self.registry.handler(call.row);
                let position = self.reply.position();
                let outcome =
                    mirror_rules::run(&mut self.context(), call.row, |ctx| handler(ctx, args));
                if self.server.monitors.are_watching() {
                    self.trace_command(call.row, args, &outcome);
                }
                (position, outcome)
            }
            Stage::Script => return self.run_script(call, args),
            Stage::Verify(position) => (position, Ok(())),
            Stage::Blocked => {
                let mut blocked = self.client.handle.take_blocked();
                has_run = blocked.as_mut().is_some_and(Blocked::was_served);
                (self.reply.position(), self.end_wait(blocked, call.row, args))
            }
        };
        if self.client.requested_script.is_some() {
            return self.run_script(call, args);
        }
        let may_wait = !self.client.on_network_thread;
        if outcome.is_ok() && !self.reply.is_verified() && may_wait {
            outcome = self.reply.verify();
        }
        let began = std::mem::replace(&mut self.clock, Instant::now());
        call.spent += self.clock.saturating_duration_since(began);
        let (stage, progress) = match outcome {
            Ok(()) if self.client.is_blocked => {
                self.report_misses(call.row, args, None);
                self.guard_wait(call.row, args);
                (Stage::Blocked, Progress::Blocked)
            }
            Ok(()) if !self.reply.is_verified() => (Stage::Verify(position), Progress::NeedsThread),
            Ok(()) => {
                if has_run {
                    self.report_misses(call.row, args, None);
                }
                return self.record(call, args);
            }
            Err(error) if error.would_block() && !may_wait => {
                self.reply.rewind(position);
                (Stage::Run, Progress::NeedsThread)
            }
            Err(_) if self.client.sign_in.is_waiting() => (Stage::Run, Progress::Blocked),
            Err(error) => {
                self.reply.rewind(position);
                let line = error.into_line(call.row.name);
                self.report_misses(call.row, args, Some(&line));
                self.send_failure(call.row, &line);
                return self.record(call, args);
            }
        };
        self.unfinished = Some(Call { stage, ..call });
        progress
    }

    /// Attaches a permission check to the blocked read, so that a change to the user ends the wait
    /// at once. If the check waited until this connection next ran, a group could deliver entries
    /// to it in the meantime.
    fn guard_wait(&self, row: &'static CommandRow, args: Args<'_>) {
        let (login, args) = (self.client.login.clone(), args.to_owned());
        (self.client.handle).guard_wait(Box::new(move || login.check(row, row.id, args.args())));
    }

    fn end_wait(
        &mut self,
        blocked: Option<Blocked>,
        row: &CommandRow,
        args: Args<'_>,
    ) -> CommandResult {
        self.client.is_blocked = false;
        let Some(mut blocked) = blocked else {
            // The connection was told to close, and gets no answer.
            return Ok(());
        };
        // A write that was served has taken its elements, and a refusal now would lose them.
        if !(row.has(Flag::Write) && blocked.was_served()) {
            refusals::check(&self.context(), row.name, row, args)?;
        }
        blocked.respond(&mut self.reply)
    }

    #[inline]
    fn record(&mut self, call: Call, args: Args<'_>) -> Progress {
        self.server.stats.command(call.row.id).calls.record(call.spent);
        self.commands += 1;
        if self.server.slowlog.wants(call.row, call.spent) {
            self.log_as_slow(call.row, args, call.spent);
        }
        Progress::Done
    }

    #[cold]
    fn log_as_slow(&self, row: &CommandRow, args: Args<'_>, took: Duration) {
        let handle = &self.client.handle;
        let (address, name) = (handle.peer.address.clone(), handle.profile().name.clone());
        self.server.slowlog.record(row, args, took, address, name);
    }

    fn send_failure(&mut self, row: &CommandRow, line: &[u8]) {
        self.server.stats.command(row.id).failed_calls.add(1);
        self.context().send_error(line);
    }

    #[inline]
    fn report_misses(&self, row: &CommandRow, args: Args<'_>, error: Option<&[u8]>) {
        if self.client.settings.notifies_misses {
            misses::report(self.database(), row, args, error);
        }
    }

    #[inline]
    fn context(&mut self) -> Context<'_> {
        Context {
            server: &self.server,
            table: &self.registry.table,
            store: &self.store,
            session: &self.session,
            databases: &self.databases,
            client: &mut self.client,
            reply: &mut self.reply,
        }
    }
}

/// The server's store, a non-blocking session of it, and that session's databases.
fn open_session(server: &Server) -> thalweg::Result<(Store, Session, Vec<Database>)> {
    let store = server.store.latest()?;
    let session = store.session();
    session.set_nonblocking(true);
    let databases = (0..Store::DATABASES).map(|index| session.database(index));
    let databases = databases.collect::<thalweg::Result<_>>()?;
    Ok((store, session, databases))
}

impl Drop for Executor {
    fn drop(&mut self) {
        // The next script may begin on another thread as soon as this one's transaction ends.
        self.script = None;
        // Every EXEC or script that runs to its end commits. A panic or a shutdown may leave half
        // of one.
        self.session.abandon();
        // Users are not in the store, so a change to them stands.
        self.announce_changed_users();
        drop(self.client.handle.take_blocked());
        self.client.stop_listening(&self.server);
    }
}
