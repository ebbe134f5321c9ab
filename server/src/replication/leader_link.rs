//! Finding the leader for a client, and noticing when it is gone.

use std::time::Duration;

use thalweg::replication::{Role, Status};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::handle::ReplicaSet;
use super::peers::{Introduction, Rejection, RelayError, Stream};

/// How long a command waits for a leader. It covers two elections, and is under the five seconds
/// after which several clients give up.
const HOLD_TIME: Duration = Duration::from_secs(4);
/// A leader is known a moment before it takes clients, and gives no notice when it does.
const RETRY_PAUSE: Duration = Duration::from_millis(20);
/// A leader that has fallen silent may only be slow, unless the silence lasts this much longer.
const DOUBT_TIME: Duration = Duration::from_secs(1);
/// A leader is out of reach if it is found so this many times in a row. The member's own
/// connection can take over a second to notice that a partition has healed.
const DOUBTS: u32 = 3;

/// A connection to the leader of one term, for one client.
pub struct LeaderLink {
    pub stream: Box<dyn Stream>,
    pub leader: String,
    pub term: u64,
}

/// Why a client's commands cannot reach a leader. The text is their error reply.
#[derive(Debug, thiserror::Error)]
pub enum NoLeader {
    #[error("MASTERDOWN the replica set has no leader, or this member is cut off from it")]
    Unknown,
    #[error("MASTERDOWN this member is in no replica set yet: {0}")]
    Outside(String),
    #[error("MASTERDOWN this member has been removed from the replica set")]
    Removed,
    #[error("MASTERDOWN this member is still opening its store")]
    NoStore,
    #[error("MASTERDOWN cannot reach the leader: {0}")]
    Unreachable(RelayError),
    #[error("ERR max number of clients reached on the leader")]
    Full,
    #[error("WRONGPASS the leader of the replica set does not accept this user and password")]
    Stranger,
}

impl ReplicaSet {
    /// Waits through an election if need be. Gives `None` if this member has won it.
    pub async fn link_to_leader(
        &self,
        introduction: &Introduction,
    ) -> Result<Option<LeaderLink>, NoLeader> {
        let deadline = Instant::now() + HOLD_TIME;
        let (mut changes, own) = (self.watch(), self.address.to_string());
        loop {
            let status = changes.borrow_and_update().clone();
            if self.leads() {
                return Ok(None);
            }
            let mut problem = match &status.role {
                Role::Removed => return Err(NoLeader::Removed),
                Role::Outside(obstacle) => NoLeader::Outside(obstacle.to_string()),
                _ => NoLeader::Unknown,
            };
            let attempt = async {
                let Some(leader) = status.leader.as_ref().filter(|it| **it != own) else {
                    let _changed = changes.changed().await;
                    return None;
                };
                let failure = tokio::select! {
                    relayed = self.peers.relay(leader, introduction) => match relayed {
                        Ok(stream) => {
                            let (leader, term) = (leader.clone(), status.term);
                            return Some(Ok(Some(LeaderLink { stream, leader, term })));
                        }
                        Err(failure) => failure,
                    },
                    () = self.leader_is_gone(status.term) => return None,
                };
                match failure {
                    RelayError::Rejected(Rejection::Full) => return Some(Err(NoLeader::Full)),
                    RelayError::Rejected(Rejection::Stranger) => {
                        return Some(Err(NoLeader::Stranger));
                    }
                    failure => problem = NoLeader::Unreachable(failure),
                }
                sleep(RETRY_PAUSE).await;
                None
            };
            match timeout_at(deadline, attempt).await {
                Ok(Some(outcome)) => return outcome,
                Ok(None) if Instant::now() < deadline => {}
                _ => return Err(problem),
            }
        }
    }

    /// Waits until connections are given a store, for as long as a command waits for a leader.
    pub async fn wait_for_store(&self) -> Result<(), NoLeader> {
        let mut changes = self.watch();
        let opened = async { while !self.has_store() && changes.changed().await.is_ok() {} };
        timeout(HOLD_TIME, opened).await.or(Err(NoLeader::NoStore))
    }

    /// Ends when a link to the `leader` of `term` can no longer be expected to carry replies.
    pub async fn link_is_lost(&self, leader: &str, term: u64) {
        // A leader that can be heard may still be out of reach, and TCP would try for minutes.
        let is_unreachable = async {
            let mut doubts = 0;
            while doubts < DOUBTS {
                sleep(DOUBT_TIME).await;
                doubts = if self.peers.problem_with(leader).is_some() { doubts + 1 } else { 0 };
            }
        };
        tokio::select! {
            () = self.leader_is_gone(term) => {}
            () = is_unreachable => {}
        }
    }

    /// Ends when `term` is over, or its leader has fallen silent.
    async fn leader_is_gone(&self, term: u64) {
        let mut changes = self.watch();
        let is_led = |it: &Status| it.term == term && it.leader.is_some();
        // The sender is in `self`, so the channel cannot close meanwhile.
        while changes.wait_for(|it| !is_led(it)).await.is_ok() {
            let has_news = |it: &std::sync::Arc<Status>| it.term != term || it.leader.is_some();
            let is_back = async { changes.wait_for(has_news).await.is_ok_and(|it| is_led(&it)) };
            if timeout(DOUBT_TIME, is_back).await != Ok(true) {
                return;
            }
        }
    }
}
