//! What decides where a connection's commands run, in a replica set.

use std::time::Instant;

use crate::acl::PasswordHash;

#[derive(Default)]
pub struct Route {
    /// Whether READONLY has been sent.
    pub is_read_only: bool,
    /// Whether another member relays this connection to this one.
    pub is_relayed_here: bool,
    /// The password that the client signed in with, and when. The leader checks it again.
    pub password: Option<(PasswordHash, Instant)>,
    /// Whether the connection began while the member was between stores, and has not been given
    /// the next. The store that it has instead must not be used.
    pub lacks_store: bool,
    /// Whether the request that is held back waits for that store, and not for a leader.
    pub awaits_store: bool,
    /// Set by admission when the request must run on the leader, until dispatch reports that.
    pub needs_leader: bool,
    /// Why no leader could be reached. It answers all the requests that waited for one, so that
    /// they do not each wait in turn.
    pub refusal: Option<String>,
}
