//! What a member's place in its replica set means for its console.

use axum::http::StatusCode;
use thalweg::Store;
use thalweg::replication::is_closed;

use super::problem::Problem;
use crate::replication::{Debt, ReplicaSet};

/// A member that does not lead. Its console is read-only.
pub(super) struct Following {
    /// Whether its store is open and holds the set's data, which may be behind.
    pub has_data: bool,
    /// The leader's name in the set, if there is a leader.
    pub leader: Option<String>,
    /// The address of the leader's console, without a slash at its end.
    pub leader_console: Option<String>,
}

impl Following {
    pub fn of(set: &ReplicaSet) -> Option<Self> {
        (!set.leads()).then(|| Self {
            has_data: set.is_readable(),
            leader: set.status().leader,
            leader_console: (set.leader().and_then(|it| it.console_url))
                .map(|url| url.trim_end_matches('/').to_owned()),
        })
    }

    /// An empty store may stand in for the set's, and must not pass for it.
    pub fn require_data(&self) -> Result<(), Problem> {
        if self.has_data {
            return Ok(());
        }
        let message = "This member is opening its store, or has no copy of the set’s data yet.";
        let way_on = Some(("See the replica set".into(), "/replica-set".into()));
        Err(Problem { way_on, ..Problem::new(StatusCode::SERVICE_UNAVAILABLE, message) })
    }
}

/// Has a handover wait for the write, or refuses the write if one has begun.
pub(super) fn begin_write(set: &ReplicaSet, store: &Store) -> Result<Debt, Problem> {
    let debt = set.hold.owe();
    if set.hold.is_on() || is_closed(store) {
        let message = "The leader is changing, so nothing was written. Reload in a moment.";
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, message));
    }
    Ok(debt)
}

/// For a request during which the leader's store was closed.
pub(super) fn deposed() -> Problem {
    Problem::new(
        StatusCode::SERVICE_UNAVAILABLE,
        "The leader has changed. If you confirmed a write, it may or may not have been made: the \
         audit trail on the new leader shows which.",
    )
}
