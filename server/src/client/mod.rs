//! The state of one connection that only its own commands touch.

mod queue;
pub mod read_ahead;
pub mod replies;
pub mod reply_limit;
pub mod route;

use std::collections::BTreeSet;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Instant;

use thalweg::Name;

pub use queue::{Execution, Queue, Transaction};
use read_ahead::ReadAhead;
use replies::Replies;
use reply_limit::ReplyLimit;
use route::Route;

use crate::acl::{Login, SignIn};
use crate::protocol::reply::{Reply, ReplyPosition};
use crate::replication::Debt;
use crate::scripts::Script;
use crate::state::{ClientHandle, ConnectionSettings, Message, Server, Subscriptions, Trace};

pub struct Client {
    /// The part that other connections can see and signal.
    pub handle: Arc<ClientHandle>,
    pub login: Login,
    pub sign_in: SignIn,
    /// When the connection last became unauthenticated. `auth-timeout` counts from here.
    pub anonymous_since: Instant,
    pub database: usize,
    /// The server's settings when the current batch of commands began.
    pub settings: ConnectionSettings,
    /// Present between MULTI and EXEC.
    pub transaction: Option<Transaction>,
    /// The commands that EXEC has not run yet. Present while the engine's transaction is open.
    pub executing: Option<Execution>,
    /// The limit on the replies of the EXEC that is running, unless it must now run to its end.
    pub reply_limit: Option<ReplyLimit>,
    /// Whether that EXEC has changed users, and has yet to tell their connections.
    pub has_changed_users: bool,
    /// Whether it has killed connections or changed users, and other network threads may still be
    /// running a command that this would have prevented.
    pub has_revoked: bool,
    /// The script that the last handler has asked dispatch to run, until it begins.
    pub requested_script: Option<ScriptRequest>,
    pub is_in_script: bool,
    /// The databases and keys that WATCH has named. The engine does the watching.
    pub watched: BTreeSet<(usize, Name)>,
    pub subscriptions: Subscriptions,
    /// Messages from PUBLISH, held until this connection's earlier commands are committed.
    pub outbox: Vec<Message>,
    /// The place of its last transaction among the server's held messages, until they are released.
    pub last_held_messages: Option<u64>,
    pub replies: Replies,
    pub is_monitor: bool,
    /// What monitors will be shown of the open transaction or script, once it has committed.
    pub trace: Trace,
    /// The command that admission has held back for CLIENT PAUSE, until dispatch reports that.
    pub postponed: Option<&'static str>,
    /// Present while a write is running that a new pause would have to wait for.
    pub write_under_way: Option<Debt>,
    pub read_ahead: ReadAhead,
    pub route: Route,
    /// The rest of the last command, whose handler has left the reply to it.
    pub errand: Option<Errand>,
    /// Whether its commands are those that the followed Redis server has run.
    pub is_source: bool,
    pub is_blocked: bool,
    /// Whether it has just blocked in WAIT or WAITAOF, which its own commit will probably end.
    pub awaits_copies: bool,
    pub on_network_thread: bool,
    /// Whether the connection ends once its replies are sent.
    pub is_closing: bool,
}

impl Client {
    pub fn new(server: &Server, handle: Arc<ClientHandle>) -> Self {
        Self {
            handle,
            login: Login::new(&server.users),
            sign_in: SignIn::default(),
            anonymous_since: Instant::now(),
            database: 0,
            settings: server.settings(),
            transaction: None,
            executing: None,
            reply_limit: None,
            has_changed_users: false,
            has_revoked: false,
            requested_script: None,
            is_in_script: false,
            watched: BTreeSet::new(),
            subscriptions: Subscriptions::default(),
            outbox: Vec::new(),
            last_held_messages: None,
            replies: Replies::default(),
            is_monitor: false,
            trace: Trace::default(),
            postponed: None,
            write_under_way: None,
            read_ahead: ReadAhead::default(),
            route: Route::default(),
            errand: None,
            is_source: false,
            is_blocked: false,
            awaits_copies: false,
            on_network_thread: true,
            is_closing: false,
        }
    }

    /// Whether the engine's transaction is open, for EXEC, a script or the source's commands.
    #[inline]
    pub fn is_in_transaction(&self) -> bool {
        self.executing.is_some() || self.is_in_script || self.is_source
    }

    /// Whether it is sent anything that is not a reply.
    #[inline]
    pub fn is_listening(&self) -> bool {
        self.is_monitor || !self.subscriptions.is_empty()
    }

    /// Ends its subscriptions and its monitoring.
    pub fn stop_listening(&mut self, server: &Server) {
        server.pubsub.unsubscribe_all(self.handle.id, &mut self.subscriptions);
        if std::mem::take(&mut self.is_monitor) {
            server.monitors.remove(&self.handle);
        }
    }

    /// Takes back what a muted request has written since `start`, and mutes its errand too.
    #[cold]
    pub fn drop_reply(&mut self, reply: &mut Reply, start: ReplyPosition) {
        self.replies.drop_reply(reply, start);
        if let Some(errand) = self.errand.take() {
            self.errand = Some(Box::pin(async {
                match errand.await {
                    ErrandOutcome::Unknown => ErrandOutcome::Unknown,
                    _ => ErrandOutcome::Muted,
                }
            }));
        }
    }

    /// Copies this state to the profile, where CLIENT LIST reads it.
    pub fn update_profile(&self) {
        let mut profile = self.handle.profile();
        if profile.user != self.login.user_name() {
            profile.user = self.login.user_name().to_vec();
        }
        profile.database = self.database;
        profile.channels = self.subscriptions.channels.len();
        profile.patterns = self.subscriptions.patterns.len();
        profile.shard_channels = self.subscriptions.shard_channels.len();
        profile.is_monitor = self.is_monitor;
        profile.queued = self.transaction.as_ref().map(|open| open.queue.len());
        profile.queued_bytes =
            self.transaction.as_ref().map_or(0, |open| open.queue.memory_bytes());
        profile.watched = self.watched.len();
    }
}

/// Work that waits for the replica set or a purge, rather than a commit. It starts once the replies
/// before it have been sent, and its own reply is sent even if the store has been replaced.
pub type Errand = Pin<Box<dyn Future<Output = ErrandOutcome> + Send>>;

pub enum ErrandOutcome {
    Done,
    /// No data has changed. This is the error line.
    Refused(String),
    /// It is over, and CLIENT REPLY has muted its reply.
    Muted,
    /// No reply would be true, so the connection is closed.
    Unknown,
}

pub struct ScriptRequest {
    pub script: Arc<Script>,
    pub key_count: usize,
    pub is_read_only: bool,
}
