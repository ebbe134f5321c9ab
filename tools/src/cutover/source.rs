//! The Redis side of a cutover: its offset, the pause and the fence.

use std::time::Duration;

use super::rights::rehearse;
use super::{REPLY_TIME, Result, refusal};
use crate::migration::Server;
use crate::outcome::Failure;

/// The fence is a demand for more replicas than there can be. Writes then get NOREPLICAS.
const REPLICAS: &str = "min-replicas-to-write";
const FENCE: &str = "99999";
/// While this is 0, that demand is off.
const MAX_LAG: &str = "min-replicas-max-lag";
/// Thirty days.
const LASTING_PAUSE_MS: &str = "2592000000";

pub struct Source {
    pub server: Server,
    /// What the two settings were.
    replicas: String,
    max_lag: String,
    /// Scripts can write through the fence of Redis 6.2, so one that runs any stays paused too.
    pub stays_paused: bool,
    /// Whether this run may have changed the settings.
    has_fenced: bool,
}

impl Source {
    /// Checks all that can be checked of the server alone.
    pub fn new(mut server: Server) -> Result<Self> {
        server.set_timeout(REPLY_TIME)?;
        server.require_version("cutover", (6, 2))?;
        if server.is_cluster {
            return Err(refusal(format!(
                "{} is one node of a Cluster, and has only some of the keys; use `import --follow`",
                server.label
            )));
        }
        let commands: [&[&str]; 3] = [
            &["CLIENT", "PAUSE", "1", "WRITE"],
            &["CLIENT", "UNPAUSE"],
            &["CONFIG", "SET", REPLICAS, FENCE],
        ];
        position(&mut server)?;
        rehearse(&mut server, &commands)?;
        let mut setting = |name| server.call(&["CONFIG", "GET", name])?.at(1)?.text();
        let (replicas, max_lag) = (setting(REPLICAS)?, setting(MAX_LAG)?);
        let stays_paused = server.version < (7, 0)
            && server.info("commandstats")?.keys().any(|it| it.starts_with("cmdstat_eval"));
        Ok(Self { server, replicas, max_lag, stays_paused, has_fenced: false })
    }

    /// The replication ID, and the offset.
    pub(super) fn position(&mut self) -> Result<(String, u64)> {
        position(&mut self.server)
    }

    pub(super) fn was_fenced(&self) -> bool {
        self.replicas == FENCE && self.max_lag != "0"
    }

    /// Redis ends the pause by itself after `time`, even if this process is killed.
    pub(super) fn pause(&mut self, time: Duration) -> Result<()> {
        self.server.call(&["CLIENT", "PAUSE", &time.as_millis().to_string(), "WRITE"]).map(drop)
    }

    pub(super) fn fence(&mut self) -> Result<()> {
        self.has_fenced = true;
        if self.max_lag == "0" {
            self.server.call(&["CONFIG", "SET", MAX_LAG, "10"])?;
        }
        self.server.call(&["CONFIG", "SET", REPLICAS, FENCE])?;
        if self.stays_paused {
            self.server.call(&["CLIENT", "PAUSE", LASTING_PAUSE_MS, "WRITE"])?;
        }
        Ok(())
    }

    /// Lets the writes that are held meet the fence.
    pub(super) fn end_pause(&mut self) {
        if !self.stays_paused {
            // If this fails, the pause lapses in a moment.
            let _ = self.server.call(&["CLIENT", "UNPAUSE"]);
        }
    }

    /// Undoes what this run has done. The fence goes first, so that the held writes succeed.
    pub(super) fn restore(&mut self) -> Result<()> {
        // A reply that came too late may still be on its way over the old connection.
        self.server = self.server.connect_to(self.server.url.address.clone())?;
        self.server.set_timeout(REPLY_TIME)?;
        if self.has_fenced {
            self.server.call(&["CONFIG", "SET", REPLICAS, &self.replicas])?;
            self.server.call(&["CONFIG", "SET", MAX_LAG, &self.max_lag])?;
        }
        if !(self.stays_paused && self.was_fenced()) {
            self.server.call(&["CLIENT", "UNPAUSE"])?;
        }
        Ok(())
    }

    /// What makes Redis take writes again.
    pub fn lifting_commands(&self) -> Vec<String> {
        let replicas = if self.replicas == FENCE { "0" } else { &self.replicas };
        let mut commands = vec![format!("CONFIG SET {REPLICAS} {replicas}")];
        commands.extend((self.max_lag == "0").then(|| format!("CONFIG SET {MAX_LAG} 0")));
        commands.extend(self.stays_paused.then(|| "CLIENT UNPAUSE".into()));
        commands
    }
}

fn position(server: &mut Server) -> Result<(String, u64)> {
    let mut info = server.info("replication")?;
    if info.get("role").is_none_or(|role| role != "master") {
        return Err(refusal(format!("{} is a replica; give --from its master", server.label)));
    }
    let offset = info.get("master_repl_offset").and_then(|it| it.parse().ok());
    info.remove("master_replid").zip(offset).ok_or(Failure::Reply("that of a Redis master"))
}
