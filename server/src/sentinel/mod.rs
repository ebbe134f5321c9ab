//! Answers as a Redis Sentinel does, for clients that find their master that way.
//!
//! The set elects its own leader, so this only reports. It has its own clients, password and
//! channels, and its connections outlast the store.

mod events;
mod queries;
mod reports;
mod session;

use std::sync::Arc;

pub use session::Session;

use crate::acl::{CommandList, ConfiguredUsers, Users};
use crate::config::{Config, ConfigError};
use crate::replication::ReplicaSet;
use crate::state::{Clients, PubSub};

/// A subscriber that has this much unread is dropped.
const BACKLOG_BYTES: usize = 256 << 10;

pub struct Sentinel {
    pub clients: Clients,
    set: Arc<ReplicaSet>,
    name: String,
    /// Only the default user. Wrong passwords are slowed as on the other ports.
    users: Arc<Users>,
    pubsub: PubSub,
}

impl Sentinel {
    /// `client_limit` is how many connections it takes.
    pub fn new(
        set: Arc<ReplicaSet>,
        config: &Config,
        commands: &CommandList,
        client_limit: usize,
    ) -> Result<Arc<Self>, ConfigError> {
        let access = Config { requirepass: config.sentinel.password.clone(), ..Config::default() };
        let users = Users::new(ConfiguredUsers::from_config(&access, commands)?, commands.into());
        let pubsub = PubSub::default();
        pubsub.set_buffer_limit(BACKLOG_BYTES);
        Ok(Arc::new(Self {
            clients: Clients::limited_to(client_limit),
            set,
            name: config.sentinel.name.clone(),
            users: users.into(),
            pubsub,
        }))
    }
}
