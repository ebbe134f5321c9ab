//! What HTTP handlers share.

use std::sync::{Arc, OnceLock};

use tokio::sync::Mutex;

use crate::acl::Users;
use crate::console::Console;
use crate::state::Server;

pub struct HttpState {
    pub(super) users: Arc<Users>,
    pub(super) console: Arc<Console>,
    server: OnceLock<Arc<Server>>,
    /// Held while a scrape walks the streams, so that scrapes cannot pile up on a stuck store.
    pub(super) stream_walk: Arc<Mutex<()>>,
}

impl HttpState {
    pub fn new(users: Arc<Users>) -> Self {
        Self {
            users,
            console: Arc::default(),
            server: OnceLock::new(),
            stream_walk: Arc::default(),
        }
    }

    /// Says that recovery is over.
    pub fn open(&self, server: Arc<Server>) {
        self.console.open(server.clone());
        self.server.get_or_init(|| server);
    }

    /// The server, once recovery is over.
    pub(super) fn server(&self) -> Option<&Arc<Server>> {
        self.server.get()
    }
}
