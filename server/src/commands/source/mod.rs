//! Runs the commands that a followed Redis server sends, with the handlers that serve clients.
//!
//! None is ever skipped silently. If one cannot be run, the keys that it would have written are
//! *omitted*: removed, and recorded by name, so that nothing stale or partial is served. A command
//! that uses an omitted key cannot be run either, and so it omits those that it writes.

mod foreign;
mod key_uses;
mod omissions;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use thalweg::mirror::Position;
use thalweg::{Database, Error, Result, Session, Store};

use self::key_uses::key_uses;
use super::admission::resolve_subcommand;
use super::context::Context;
use super::registry::Registry;
use super::streams::replay;
use super::table::CommandRow;
use crate::client::Client;
use crate::process::destruction::Destruction;
use crate::protocol::error::CommandError;
use crate::protocol::reply::Reply;
use crate::protocol::spec::Flag;
use crate::resp::{Args, parse_integer};
use crate::state::{ClientHandle, Server};

/// Redis's own limit on a string.
const MAX_STRING_BYTES: usize = 512 << 20;
const LARGE_COMMIT_BYTES: usize = 1 << 20;

/// The one session that may change a mirror.
pub struct Applier {
    pub store: Store,
    pub session: Rc<Session>,
    /// This follows SELECT. The offset is the caller's to keep.
    pub position: Position,
    /// Whether anything has been changed since the caller last cleared this.
    pub has_changed: bool,
    server: Arc<Server>,
    databases: Vec<Database>,
    client: Client,
    reply: Reply,
    /// While this is false, no command needs to be checked against the omissions.
    may_have_omissions: bool,
    logged_omissions: usize,
    /// Whether a command since the last look may have written far more than its own size.
    may_have_copied: bool,
}

impl Applier {
    pub fn new(server: Arc<Server>, store: Store) -> Result<Self> {
        let session = Rc::new(store.session());
        session.become_applier()?;
        let status = session.mirror_status(0)?;
        let databases = (0..Store::DATABASES).map(|index| session.database(index));
        let mut client = Client::new(&server, ClientHandle::unlisted());
        (client.is_source, client.on_network_thread) = (true, false);
        client.settings.limits.proto_max_bulk_len = MAX_STRING_BYTES;
        Ok(Self {
            databases: databases.collect::<Result<_>>()?,
            may_have_omissions: status.as_ref().is_some_and(|it| it.omitted > 0),
            position: status.map(|it| it.record.position).unwrap_or_default(),
            has_changed: false,
            reply: Reply::default(),
            logged_omissions: 0,
            may_have_copied: false,
            store,
            session,
            server,
            client,
        })
    }

    /// An error is the store's and not the command's. After one, the same command can be applied
    /// again.
    pub fn apply(&mut self, args: Args<'_>) -> Result<()> {
        // A command that is disabled here is disabled only for clients.
        let table = &Registry::get().table;
        let row = table.find(args.at(0)).and_then(|it| resolve_subcommand(table, it, args).ok());
        let row = row.filter(|it| it.accepts(args.len()));
        let Some(row) = row else { return self.apply_foreign(None, args) };
        match row.name {
            // Scripts are no data: clients load them again when they get NOSCRIPT.
            "ping" | "multi" | "exec" | "script|load" | "script|flush" => {}
            "select" => self.position.database = database_number(args.at(1)),
            "publish" | "spublish" => drop(self.run(row, args)?),
            "flushdb" => {
                self.flush(self.position.database)?;
                log_flush("FLUSHDB", self.position.database.try_into().ok());
            }
            "flushall" => {
                self.flush_all()?;
                log_flush("FLUSHALL", None);
            }
            "swapdb" => self.swap([1, 2].map(|at| database_number(args.at(at))))?,
            _ if row.has(Flag::Write) => self.write(row, args)?,
            _ => self.apply_foreign(Some(row), args)?,
        }
        Ok(())
    }

    /// Whether the open transaction should end, because it has grown large. Its effects are in
    /// memory, and its copies share one limit.
    pub fn has_written_much(&mut self) -> Result<bool> {
        Ok(std::mem::take(&mut self.may_have_copied)
            && self.session.written_bytes()? > LARGE_COMMIT_BYTES)
    }

    /// Sends the messages that the commands so far have published. Call it once they are durable.
    pub fn publish(&mut self) {
        self.server.notifications.publish_committed(&self.server.pubsub);
        self.client.outbox.drain(..).for_each(|message| self.server.pubsub.publish(message));
    }

    fn write(&mut self, row: &CommandRow, args: Args<'_>) -> Result<()> {
        let database = self.position.database;
        let is_plain = !self.may_have_omissions && database < Store::DATABASES as u64;
        if !is_plain && !self.prepare_for(row, args, &key_uses(row, args, database))? {
            let reason = "a command made it from something that is omitted";
            return self.omit_written(&key_uses(row, args, database), reason);
        }
        self.client.database = database as usize;
        self.may_have_copied |= row.pass.is_some() || row.name == "setrange";
        if let Some(refusal) = self.run(row, args)? {
            let line = refusal.into_line(row.name);
            let line = String::from_utf8_lossy(&line[..line.len().min(200)]);
            let reason = format!("{} failed here: {line}", row.name.to_uppercase());
            let uses = key_uses(row, args, database);
            if uses.is_empty() {
                self.omit_command(row.name.as_bytes(), &reason)?;
            }
            self.omit_written(&uses, &reason)?;
        }
        self.has_changed = true;
        Ok(())
    }

    /// Gives the command's own error, if it has one.
    fn run(&mut self, row: &CommandRow, args: Args<'_>) -> Result<Option<CommandError>> {
        let (registry, start) = (Registry::get(), self.reply.position());
        let mut context = Context {
            server: &self.server,
            table: &registry.table,
            store: &self.store,
            session: &self.session,
            databases: &self.databases,
            client: &mut self.client,
            reply: &mut self.reply,
        };
        let began = Instant::now();
        let outcome = match row.name {
            "xadd" => replay::xadd(&mut context, args),
            "xclaim" => replay::xclaim(&mut context, args, self.position.rdb_version),
            _ => registry.handler(row)(&mut context, args),
        };
        self.reply.rewind(start);
        match outcome {
            Err(CommandError::Engine(error)) if is_the_stores(&error) => Err(error),
            outcome => {
                self.server.stats.command(row.id).calls.record(began.elapsed());
                Ok(outcome.err())
            }
        }
    }
}

impl Drop for Applier {
    /// Commands must never be committed without the position that they lead to.
    fn drop(&mut self) {
        self.session.abandon();
    }
}

fn log_flush(command: &str, database: Option<usize>) {
    Destruction { command, database, via: Some("source"), ..Destruction::default() }.log();
}

/// Whether an error tells of the store's condition, and not of the command.
fn is_the_stores(error: &Error) -> bool {
    use Error::{Closed, Damaged, DiskFull, Failed, Internal, Io, ReadOnly};
    matches!(error, DiskFull | Io { .. } | Damaged(_) | Closed | Failed(_) | Internal(_) | ReadOnly)
}

/// What is no number stands for a database that this store lacks.
fn database_number(arg: &[u8]) -> u64 {
    parse_integer(arg).and_then(|it| it.try_into().ok()).unwrap_or(u64::MAX)
}
