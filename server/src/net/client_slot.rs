//! A connection's place in the list of clients.

use std::sync::Arc;

use crate::state::{ClientHandle, Server};

/// The place is released however the connection's task ends.
pub(super) struct ClientSlot {
    pub server: Arc<Server>,
    pub handle: Arc<ClientHandle>,
}

impl Drop for ClientSlot {
    fn drop(&mut self) {
        self.server.clients.remove(self.handle.id);
    }
}
