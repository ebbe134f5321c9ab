//! What all connections share.
//!
//! The network threads, the pool and the main thread all use it at once. A plain command takes none
//! of the locks here: its connection reads what it needs once for each batch.

mod backups;
mod blocked;
mod clients;
mod following;
mod handle;
mod held_messages;
mod histogram;
mod idle_times;
mod message;
mod monitors;
mod notifications;
mod pause;
mod profile;
mod pubsub;
mod purges;
mod saves;
mod secrets;
mod shutdown;
mod slowlog;
mod stats;
mod store_slot;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use thalweg::{Store, mirror};
use tokio::sync::Notify;

pub use backups::Backups;
pub use blocked::Blocked;
pub use clients::Clients;
pub use following::{Answer, Following, LinkState, Order};
pub use handle::{ClientEvent, ClientHandle};
pub use held_messages::HeldMessages;
pub use histogram::Histogram;
pub use idle_times::IdleTimes;
pub use message::Message;
pub use monitors::{Monitors, Trace};
pub use notifications::Notifications;
pub use pause::{ClientPause, PauseScope};
pub use profile::Peer;
pub use pubsub::{PubSub, Subscriptions, Topic};
pub use saves::{SaveKind, Saves};
pub use shutdown::Shutdown;
pub use slowlog::SlowLog;
pub use stats::{CommandStats, MAX_COMMANDS, Stats};
pub use store_slot::StoreSlot;

use self::purges::Purges;
use crate::acl::Users;
use crate::config::{Address, Config, Limits, LiveConfig, Secret};
use crate::process::logging;
use crate::replication::{ReplicaSet, Topology};
use crate::scripts::Scripts;

pub struct Server {
    pub store: StoreSlot,
    /// Present if the daemon is a member of a replica set.
    pub replica_set: Option<Arc<ReplicaSet>>,
    pub following: Following,
    pub config: LiveConfig,
    /// Notified when settings or users may have changed.
    pub reconfigured: Notify,
    pub users: Arc<Users>,
    pub slowlog: SlowLog,
    pub clients: Clients,
    pub pause: ClientPause,
    pub monitors: Monitors,
    pub idle_times: IdleTimes,
    pub pubsub: PubSub,
    pub held_messages: HeldMessages,
    pub notifications: Notifications,
    pub scripts: Scripts,
    pub saves: Saves,
    pub backups: Backups,
    purges: Purges,
    pub stats: Stats,
    pub shutdown: Shutdown,
    /// Tells this run of the daemon from every other.
    pub run_id: String,
    settings: Mutex<ConnectionSettings>,
}

/// The settings that connections read, once for each batch of commands.
#[derive(Clone, Copy, Debug)]
pub struct ConnectionSettings {
    pub limits: Limits,
    pub tcp_keepalive: Duration,
    pub notifies_misses: bool,
    pub has_maxmemory: bool,
}

impl ConnectionSettings {
    fn new(config: &Config) -> Self {
        let events = config.notify_keyspace_events;
        Self {
            limits: config.limits,
            tcp_keepalive: config.tcp_keepalive,
            notifies_misses: events.is_enabled() && events.has('m'),
            has_maxmemory: config.maxmemory > 0,
        }
    }
}

impl Server {
    pub fn new(store: Store, config: &Config, users: Arc<Users>) -> Arc<Self> {
        Self::with(Some(store), None, config, users)
    }

    /// A member's server, which takes clients once a store is [attached](Self::attach_store).
    pub fn of_member(set: Arc<ReplicaSet>, config: &Config, users: Arc<Users>) -> Arc<Self> {
        set.announce(config, &users);
        Self::with(None, Some(set), config, users)
    }

    fn with(
        store: Option<Store>,
        replica_set: Option<Arc<ReplicaSet>>,
        config: &Config,
        users: Arc<Users>,
    ) -> Arc<Self> {
        let server = Self {
            store: StoreSlot::default(),
            config: LiveConfig::new(config.clone()),
            replica_set,
            following: Following::default(),
            reconfigured: Notify::new(),
            users,
            slowlog: SlowLog::default(),
            clients: if config.is_member() { Clients::of_member() } else { Clients::default() },
            pause: ClientPause::default(),
            monitors: Monitors::default(),
            idle_times: IdleTimes::default(),
            pubsub: PubSub::default(),
            held_messages: HeldMessages::default(),
            notifications: Notifications::default(),
            scripts: Scripts::default(),
            saves: Saves::new(),
            backups: Backups::find_in(config.backup_dir.as_deref()),
            purges: Purges::default(),
            stats: Stats::new(),
            shutdown: Shutdown::default(),
            run_id: format!("{:032x}{:08x}", rand::random::<u128>(), rand::random::<u32>()),
            settings: Mutex::new(ConnectionSettings::new(config)),
        };
        server.store.replace(store);
        server.apply(config);
        Arc::new(server)
    }

    /// Lets go of the store. Until the next one is attached, a standalone daemon's new connections
    /// wait, and a member's run only what needs no store.
    pub fn detach_store(&self) {
        match self.replica_set {
            Some(_) => self.store.retire(),
            None => self.store.replace(None),
        }
        // A member that has stopped leading could never be told to end it.
        self.pause.end();
        self.idle_times.forget();
        self.held_messages.forget_store();
        self.following.note_store_change();
        self.notifications.unsubscribe();
    }

    /// Serves `store` in place of the one that was detached. This may wait for the disk.
    pub fn attach_store(&self, store: Store) -> thalweg::Result<()> {
        // The settings may have changed while the store was opening. Attaching it inside `update`
        // keeps any further change from missing it.
        self.config.update(|config| {
            store.configure(|settings| *settings = config.engine_settings())?;
            store.set_scrubbing(config.scrub_rate, config.scrub_interval);
            self.notifications.unsubscribe();
            self.notifications.configure(&store, config.notify_keyspace_events);
            self.stats.forget_store();
            self.saves.forget_store();
            self.store.replace(Some(store));
            self.following.note_store_change();
            Ok(config.clone())
        })
    }

    /// Puts the settings of `config` that can change in force, users aside.
    /// Call it inside [`LiveConfig::update`], where it may wait for the disk.
    pub fn reconfigure(&self, config: &Config) -> thalweg::Result<()> {
        let configure = |store: Store| store.configure(|it| *it = config.engine_settings());
        match self.store.get().and_then(configure) {
            // The store is being replaced, and the next one gets these settings when it is attached.
            Err(thalweg::Error::Closed) => {}
            configured => configured?,
        }
        logging::set_level(config.loglevel);
        self.apply(config);
        Ok(())
    }

    /// The configuration as CONFIG GET shows it: with the effective value wherever that differs
    /// from the configured one.
    pub fn config_in_force(&self) -> Config {
        let mut config = Config::clone(&self.config.get());
        config.dir = std::path::absolute(&config.dir).unwrap_or(config.dir);
        config.limits.maxclients = self.clients.limit();
        config.io_threads = Some(config.network_threads());
        config.tls.auth_clients = Some(config.tls.client_certificates());
        // The default user's table and ACL SETUSER can also give it a password, or take it away.
        let has_password = self.users.default_account().user().password_hashes().len() > 0;
        config.requirepass = has_password.then(Secret::default);
        config.source.address = self.source();
        config
    }

    /// Call after a change of users, so that it reaches waiting connections.
    pub fn recheck_access(&self) {
        self.reconfigured.notify_one();
        self.clients.for_each(|client| {
            let user = client.profile().user.clone();
            // A connection that has sent nothing has no user in its profile yet.
            if user.is_empty() || self.users.get(&user).is_some() {
                client.recheck_access();
            } else {
                client.kill();
            }
        });
    }

    fn apply(&self, config: &Config) {
        self.reconfigured.notify_one();
        self.slowlog.configure(config);
        *self.settings.lock() = ConnectionSettings::new(config);
        // A follower has a second connection for each client, and the Sentinel port as many again.
        let sockets = 1 + u64::from(config.is_member()) + u64::from(config.sentinel.port.is_some());
        self.clients.set_limit(config.limits.maxclients, sockets, config.network_threads());
        self.scripts.cache.set_limit(config.limits.script_cache_bytes);
        self.pubsub.set_buffer_limit(config.limits.pubsub_buffer_bytes);
        if let Ok(store) = self.store.get() {
            store.set_scrubbing(config.scrub_rate, config.scrub_interval);
            self.notifications.configure(&store, config.notify_keyspace_events);
        }
        // Idle connections work out their deadlines again.
        self.clients.for_each(ClientHandle::recheck_access);
    }

    /// What CONFIG RESETSTAT does.
    pub fn reset_stats(&self) {
        self.stats.reset();
        self.pubsub.dropped.set(0);
        self.monitors.dropped.set(0);
        self.scripts.cache.reset_stats();
        let expired = self.store.get().map_or(0, |store| expired_keys(&store.stats()));
        self.stats.expired_before_reset.set(expired);
    }

    /// The statistics of `store`. A member's store has no log of its own, so the set's is shown.
    pub fn store_stats(&self, store: &Store) -> thalweg::Stats {
        let mut stats = store.stats();
        stats.last_backup = self.backups.last();
        if let Some(status) = self.replica_set.as_ref().map(|set| set.status()) {
            (stats.syncs, stats.log_bytes) = (status.syncs, status.log_bytes);
            stats.sync_running_for = status.sync_running_for;
        }
        stats
    }

    /// What the store knows of the Redis server that it follows or has followed. It may not be
    /// durable yet.
    pub fn mirror_status(&self) -> Option<mirror::Status> {
        self.store.get().ok()?.session().mirror_status(0).ok()?
    }

    /// The Redis server that the store follows.
    pub fn source(&self) -> Option<Address> {
        let record = self.mirror_status()?.record;
        Address::parse(&record.source).filter(|_| record.phase.is_following())
    }

    pub fn topology(&self) -> Topology {
        self.replica_set.as_deref().map_or_else(Topology::standalone, Topology::of)
    }

    pub fn settings(&self) -> ConnectionSettings {
        *self.settings.lock()
    }
}

pub fn expired_keys(store: &thalweg::Stats) -> u64 {
    store.expired_streams + store.expired_values
}
