//! The Thalweg side of a cutover: how far it has followed, and its promotion.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::rights::rehearse;
use super::{REPLY_TIME, Result, refusal};
use crate::migration::{Reply, Server};
use crate::outcome::Failure;

const PROMOTE: [&str; 3] = ["REPLICAOF", "NO", "ONE"];
/// For how long a promotion is asked for again, if its answer was lost.
const INSISTING_TIME: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(50);

pub struct Target<'a> {
    pub server: Server,
    connect: &'a dyn Fn() -> Result<Server>,
}

/// What the daemon says of its source.
pub struct Mirror {
    phase: String,
    source: String,
    history: String,
    pub offset: u64,
    link: String,
    problem: Option<String>,
    pub omitted: u64,
    /// The first few.
    pub omissions: Vec<String>,
}

pub(super) enum Promotion {
    Done,
    Refused(Failure),
    Unknown(Failure),
}

impl<'a> Target<'a> {
    pub fn new(connect: &'a dyn Fn() -> Result<Server>) -> Result<Self> {
        let mut server = connect()?;
        server.set_timeout(REPLY_TIME)?;
        // From its MULTI on, a member of a replica set relays the connection to the leader.
        rehearse(&mut server, &[&PROMOTE])?;
        Ok(Self { server, connect })
    }

    pub(super) fn mirror(&mut self) -> Result<Mirror> {
        self.mirror_within(REPLY_TIME)
    }

    pub(super) fn mirror_within(&mut self, time: Duration) -> Result<Mirror> {
        self.server.set_timeout(time)?;
        let mut info = self.server.info("replication")?;
        let mut take = |name: &str| info.remove(&format!("following_{name}"));
        let Some(phase) = take("phase") else {
            return Err(refusal(format!(
                "{} is not a Thalweg daemon that follows a Redis server; start with REPLICAOF",
                self.server.label
            )));
        };
        let number = |text: Option<String>| text?.parse().ok();
        let (offset, omitted) = (number(take("offset")).zip(number(take("omitted"))))
            .ok_or(Failure::Reply("a daemon's account of its source"))?;
        Ok(Mirror {
            source: take("source").unwrap_or_default(),
            history: take("replid").unwrap_or_default(),
            link: take("link").unwrap_or_default(),
            problem: take("problem"),
            omissions: (0..).map_while(|number| take(&format!("omission{number}"))).collect(),
            phase,
            offset,
            omitted,
        })
    }

    /// If the answer is lost, the command may yet be on its way, and no question could show that it
    /// will never run. But it is safe to repeat, so it is repeated until it succeeds.
    pub(super) fn promote(&mut self) -> Promotion {
        let mut failure = match ask_to_promote(&mut self.server) {
            Ok(None) => return Promotion::Done,
            Ok(Some(refused)) => return Promotion::Refused(refused),
            Err(failure) => failure,
        };
        let deadline = Instant::now() + INSISTING_TIME;
        while Instant::now() < deadline {
            failure = match (self.connect)().and_then(|mut it| ask_to_promote(&mut it)) {
                Ok(None) => return Promotion::Done,
                Ok(Some(failure)) | Err(failure) => failure,
            };
            sleep(RETRY_PAUSE);
        }
        Promotion::Unknown(failure)
    }
}

/// Gives the daemon's refusal, if it refuses. It then has changed nothing.
fn ask_to_promote(server: &mut Server) -> Result<Option<Failure>> {
    server.set_timeout(REPLY_TIME)?;
    Ok(match server.try_call(&PROMOTE)? {
        Reply::Error(message) => Some(server.wire.rejected(message)),
        _ => None,
    })
}

impl Mirror {
    pub(super) fn is_promoted(&self) -> bool {
        self.phase == "promoted"
    }

    pub(super) fn check_link(&self) -> Result<()> {
        let source = &self.source;
        match (self.link.as_str(), &self.problem) {
            ("up", None) => Ok(()),
            (_, Some(problem)) => {
                Err(refusal(format!("the daemon cannot follow {source}: {problem}")))
            }
            ("syncing", None) => Err(refusal(format!(
                "the daemon is still loading the snapshot of {source}; wait for following_link:up"
            ))),
            _ => Err(refusal(format!(
                "the daemon is not connected to {source}; wait for following_link:up"
            ))),
        }
    }

    /// A replication ID names one history, whatever address the server is reached at.
    pub(super) fn check_history(&self, history: &str) -> Result<()> {
        if self.history == history {
            return Ok(());
        }
        Err(refusal(format!(
            "the daemon does not hold this Redis's data: it has the replication ID {:?} from {}, \
             and this Redis has {history:?}",
            self.history, self.source
        )))
    }

    pub(super) fn check_omissions(&self) -> Result<()> {
        let Some(first) = self.omissions.first() else { return Ok(()) };
        Err(refusal(format!(
            "the daemon lacks {} of Redis's keys or other things, such as {first}. Its INFO names \
             more; remove them from Redis, or go on without them with --allow-omissions",
            self.omitted
        )))
    }
}
