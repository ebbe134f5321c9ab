//! What a handler works with.

use std::sync::Arc;
use std::time::Duration;

use thalweg::{Database, Key, Session, Store, Stream, Waiting};

use super::table::Table;
use crate::client::{Client, Transaction};
use crate::process::destruction::{Destruction, MANY_ENTRIES};
use crate::protocol::error::{CommandError, CommandResult};
use crate::protocol::reply::Reply;
use crate::resp::Args;
use crate::state::{Blocked, Server};

pub struct Context<'a> {
    pub server: &'a Arc<Server>,
    pub table: &'a Table,
    /// The store that the session belongs to.
    pub store: &'a Store,
    pub session: &'a Session,
    /// The session's databases, by number.
    pub databases: &'a [Database],
    pub client: &'a mut Client,
    pub reply: &'a mut Reply,
}

impl<'a> Context<'a> {
    /// The selected database. It does not borrow the context.
    #[inline]
    pub fn database(&self) -> &'a Database {
        &self.databases[self.client.database]
    }

    /// The databases whose keys a transaction may come to use: all, if it selects or swaps any.
    pub fn databases_of(&self, transaction: &Transaction) -> &'a [Database] {
        let mut names = transaction.queue.iter().map(|queued| self.table.all()[queued.id].name);
        let roams = names.any(|name| matches!(name, "select" | "swapdb"));
        if roams { self.databases } else { std::slice::from_ref(self.database()) }
    }

    /// A key of the selected database, for commands that work on any type.
    #[inline]
    pub fn key(&self, name: &[u8]) -> Key {
        self.database().key(name)
    }

    #[inline]
    pub fn stream(&self, key: &[u8]) -> Stream {
        self.database().stream(key)
    }

    /// Call first in a handler that waits for something other than the
    /// session, such as a file or a checkpoint: on the network thread it fails
    /// with `WouldBlock`, and the handler is run again on another.
    pub fn leave_network_thread(&self) -> CommandResult {
        if self.client.on_network_thread {
            return Err(thalweg::Error::WouldBlock.into());
        }
        Ok(())
    }

    /// False inside EXEC or a script, where a read with BLOCK answers at once.
    pub fn may_block(&self) -> bool {
        !self.client.is_in_transaction()
    }

    /// Suspends the connection; the handler then returns `Ok` without writing.
    ///
    /// `respond` writes what the engine serves. If `timeout` passes first, or
    /// on CLIENT UNBLOCK, the reply is a null array.
    pub fn block<T: Send + 'static>(
        &mut self,
        waiting: Waiting<T>,
        timeout: Option<Duration>,
        respond: impl FnOnce(thalweg::Result<T>, &mut Reply) -> CommandResult + Send + 'static,
    ) {
        self.client.is_blocked = true;
        (self.client.handle).block(Blocked::new(waiting, timeout, respond));
    }

    /// Answers HELP with the syntax and summary of each of the command's subcommands.
    pub fn help(&mut self, command: &[u8]) -> CommandResult {
        let container = self.table.find(command).ok_or(CommandError::SYNTAX)?;
        let mut lines = Vec::new();
        for subcommand in self.table.subcommands(container) {
            let name = subcommand.name[container.name.len() + 1..].to_uppercase();
            if name != "HELP" {
                lines.push(format!("{name} {}", subcommand.syntax).trim_end().to_owned());
                lines.push(format!("    {}", subcommand.summary));
            }
        }
        let lines: Vec<_> = lines.iter().map(String::as_str).collect();
        self.reply.help(&container.name.to_uppercase(), &lines);
        Ok(())
    }

    /// Logs the command that `args` make up, if it has trimmed very many `entries` from its key.
    #[inline]
    pub fn log_if_destructive(&self, args: Args<'_>, entries: u64) {
        if entries >= MANY_ENTRIES {
            let (database, key, entries) = (Some(self.client.database), args.get(1), Some(entries));
            let what = Destruction { database, key, entries, ..Destruction::default() };
            self.log_destruction(args, what);
        }
    }

    /// Logs `what` the command that `args` make up has destroyed, and who sent it.
    #[cold]
    pub fn log_destruction(&self, args: Args<'_>, what: Destruction<'_>) {
        let client = &*self.client;
        let command = String::from_utf8_lossy(args.at(0)).to_uppercase();
        let ways = [
            (client.is_source, "source"),
            (client.is_in_script, "script"),
            (client.executing.is_some(), "multi"),
        ];
        Destruction {
            command: &command,
            // A followed server does not say whose commands it passes on.
            user: if client.is_source { b"" } else { client.login.user_name() },
            client: Some(&*client.handle.peer.address).filter(|it| !it.is_empty()),
            via: ways.into_iter().find_map(|(is_so, way)| is_so.then_some(way)),
            ..what
        }
        .log();
    }

    /// Forgets the queued commands, if any, and the watched keys.
    pub fn discard_transaction(&mut self) {
        self.client.transaction = None;
        self.unwatch();
    }

    pub fn unwatch(&mut self) {
        self.session.unwatch();
        self.client.watched.clear();
    }

    /// Writes an error reply and counts it. Handlers return theirs instead.
    pub(super) fn send_error(&mut self, line: &[u8]) {
        self.server.stats.count_error(line);
        self.reply.error(line);
    }
}
