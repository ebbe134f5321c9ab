//! What an operator asks of the set: adding and removing members, and handing over the leadership.

use std::time::Duration;

use thalweg::replication::{Duty, PeerStatus, Refusal, Role, Status, TICK};
use tokio::time::{Instant, sleep, timeout};

use super::handle::ReplicaSet;
use super::hold::Holding;

/// How long a change of membership is tried again, while the set is busy or the node is silent.
const RETRY_TIME: Duration = Duration::from_secs(5);
/// How long a change that has been proposed may take. A leader that commits nothing for this long
/// has stepped down anyway.
const COMMIT_TIME: Duration = Duration::from_secs(10);
/// How long the commands that are running get to finish. Most take a round of the log.
const DRAIN_TIME: Duration = Duration::from_secs(1);
/// How long a successor gets to catch up. Commands are held meanwhile.
const CATCH_UP_TIME: Duration = Duration::from_secs(1);
/// How long a handover may take, including an election if it goes wrong.
const HANDOVER_TIME: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(10);

#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    /// Nothing has changed.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Nothing has changed, and this is why the node could not be reached.
    #[error("cannot reach {0}: {1}")]
    Unreachable(String, String),
    /// The request to take over cannot be called back, so the successor may yet act on it.
    #[error("the successor has not taken over in time")]
    NotTakenOver,
    /// The change may or may not be made.
    #[error("the leader changed meanwhile")]
    Unknown,
}

impl ReplicaSet {
    /// Returns once the node at `address` is a member with `duty`. It then still has to catch up.
    pub async fn add(&self, address: &str, duty: Duty) -> Result<(), ChangeError> {
        let is_passing = |it: &Refusal| matches!(it, Refusal::Busy | Refusal::Silent(_));
        let proposed = retry(RETRY_TIME, is_passing, || self.member().add(address, duty)).await;
        if let (Err(Refusal::Silent(_)), Some(problem)) =
            (&proposed, self.peers.problem_with(address))
        {
            return Err(ChangeError::Unreachable(address.to_owned(), problem));
        }
        proposed?;
        self.committed(|it| it.members.iter().any(|it| it.address == address && it.duty == duty))
            .await
    }

    pub async fn remove(&self, address: &str) -> Result<(), ChangeError> {
        // A leader that removes itself is deposed, as by a handover.
        let is_self = self.leads() && address == self.address.to_string();
        let _holding = if is_self { Some(self.hold_commands().await) } else { None };
        retry(RETRY_TIME, |it| *it == Refusal::Busy, || self.member().remove(address)).await?;
        self.committed(|it| it.members.iter().all(|it| it.address != address)).await
    }

    /// Returns once the member at `address`, or else the best there is, has taken over.
    pub async fn transfer(&self, address: Option<&str>) -> Result<(), ChangeError> {
        let (status, own) = (self.status(), self.address.to_string());
        let others = status.members.iter().filter(|it| it.address != own);
        let could_lead = |it: &PeerStatus| {
            it.duty == Duty::Voter && it.is_fit && !it.is_joining && self.reaches(it)
        };
        let mut candidates = others.filter(|it| address.is_none_or(|named| named == it.address));
        if status.role != Role::Leader {
            return Err(Refusal::NotLeader.into());
        } else if address == Some(&own) {
            return Ok(());
        } else if let (Some(address), None) = (address, candidates.clone().next()) {
            return Err(Refusal::NoSuchMember(address.to_owned()).into());
        } else if !candidates.any(could_lead) {
            // Clients are not held for a handover that cannot happen.
            return Err(Refusal::NoSuccessor.into());
        } else if let Some(address) = address {
            self.hear_from(address).await?;
        }

        let _holding = self.hold_commands().await;
        let is_passing = |it: &Refusal| matches!(it, Refusal::Busy | Refusal::NoSuccessor);
        retry(CATCH_UP_TIME, is_passing, || self.member().transfer(address)).await?;
        self.outcome(HANDOVER_TIME, |now| match now.leader.as_deref()? {
            _ if now.term == status.term => {
                now.handing_over_to.is_none().then_some(Err(ChangeError::NotTakenOver))
            }
            leader if leader != own && address.is_none_or(|it| it == leader) => Some(Ok(())),
            _ => Some(Err(ChangeError::Unknown)),
        })
        .await
    }

    /// Waits for a new sign of life. A member that has only just hung still counts as reachable.
    async fn hear_from(&self, address: &str) -> Result<(), Refusal> {
        let began = Instant::now();
        // Silence is counted in whole ticks, which a busy machine stretches.
        let is_brief = |silence: Duration| 3 * (silence + TICK) < began.elapsed();
        let is_heard =
            |it: &PeerStatus| it.address == address && it.silent_for.is_some_and(is_brief);
        let listen = || match self.status().members.iter().any(is_heard) {
            true => Ok(()),
            false => Err(Refusal::NoSuccessor),
        };
        retry(CATCH_UP_TIME, |_| true, listen).await
    }

    /// Lets no command start, and waits for the replies of those that have.
    async fn hold_commands(&self) -> Holding {
        let holding = self.hold.begin();
        if timeout(DRAIN_TIME, self.hold.replies_sent()).await.is_err() {
            tracing::warn!("giving up the leadership while a command still runs");
        }
        holding
    }

    /// Waits for a change that has been proposed. The status shows only those that are committed.
    async fn committed(&self, shows: impl Fn(&Status) -> bool) -> Result<(), ChangeError> {
        self.outcome(COMMIT_TIME, |status| shows(status).then_some(Ok(()))).await
    }

    async fn outcome(
        &self,
        limit: Duration,
        judge: impl Fn(&Status) -> Option<Result<(), ChangeError>>,
    ) -> Result<(), ChangeError> {
        let mut changes = self.watch();
        let judged = timeout(limit, async {
            loop {
                if let Some(outcome) = judge(&self.status()) {
                    return outcome;
                }
                changes.changed().await.or(Err(ChangeError::Unknown))?;
            }
        });
        judged.await.unwrap_or(Err(ChangeError::Unknown))
    }
}

async fn retry(
    limit: Duration,
    is_passing: impl Fn(&Refusal) -> bool,
    attempt: impl Fn() -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    let deadline = Instant::now() + limit;
    loop {
        match attempt() {
            Err(refusal) if is_passing(&refusal) && Instant::now() < deadline => {
                sleep(RETRY_PAUSE).await;
            }
            outcome => return outcome,
        }
    }
}
