//! What INFO says about a server's data, and whether the server has all of it.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use crate::migration::Result;
use crate::migration::client::{Address, Server};
use crate::outcome::Failure;

/// How long a replica may take to reach the offset that its master had.
const REPLICA_PATIENCE: Duration = Duration::from_secs(5);
const REPLICA_POLL: Duration = Duration::from_millis(20);

/// A line of `INFO keyspace`.
pub struct Keyspace(String);

impl Keyspace {
    fn figure(&self, name: &str) -> Option<u64> {
        let mut figures = self.0.split(',').filter_map(|it| it.split_once('='));
        figures.find(|it| it.0 == name)?.1.parse().ok()
    }

    /// The keys that cannot have expired unnoticed.
    pub fn lasting_keys(&self) -> u64 {
        self.figure("keys").unwrap_or(0).saturating_sub(self.figure("expires").unwrap_or(0))
    }
}

/// The databases that have keys.
pub fn keyspaces(server: &mut Server) -> Result<BTreeMap<u64, Keyspace>> {
    let line = |(name, figures): (String, _)| {
        Some((name.strip_prefix("db")?.parse().ok()?, Keyspace(figures)))
    };
    Ok(server.info("keyspace")?.into_iter().filter_map(line).collect())
}

/// Whether any hash of the selected database may have a field that expires.
pub fn may_have_expiring_fields(server: &mut Server) -> Result<bool> {
    let keyspace = keyspaces(server)?.remove(&server.selected());
    let hashes =
        keyspace.and_then(|it| it.figure("subexpiry").or(it.figure("keys_with_volatile_items")));
    Ok(hashes.map_or(server.version >= (7, 4), |count| count > 0))
}

/// A doubt about a daemon whose groups keep redriven entries, which no command reads without
/// delivering them.
pub fn unreadable_redriven_entries(server: &mut Server) -> Result<Option<String>> {
    let has_some = server.is_thalweg
        && server.info("storage")?.get("redriven_bytes").is_some_and(|bytes| bytes != "0");
    Ok(has_some.then(|| {
        format!(
            "{} has redriven entries, of which a copy gets only the IDs; let its workers finish \
             them, or move a backup instead",
            server.url.address
        )
    }))
}

/// Fails for a server that would list only some of its keys, or stale ones, without any error.
pub fn require_data(server: &mut Server) -> Result<()> {
    let persistence = server.info("persistence")?;
    let replication = server.info("replication")?;
    let is =
        |info: &BTreeMap<String, String>, name, value| info.get(name).is_some_and(|it| it == value);
    let problem = if is(&persistence, "loading", "1") || is(&persistence, "async_loading", "1") {
        "it is still loading its data; try again when it has finished"
    } else if is(&replication, "role", "slave") && !is(&replication, "master_link_status", "up") {
        "it is a replica that is not in sync with its master; wait for that, or name the master"
    } else {
        return Ok(());
    };
    Err(server.wire.rejected(problem.into()))
}

/// Waits for a replica to have all that its master has now, and otherwise says why it may not.
pub fn wait_for_replica(server: &mut Server) -> Result<Option<String>> {
    let info = server.info("replication")?;
    if info.get("role").is_none_or(|role| role != "slave") {
        return Ok(None);
    }
    let replica = server.url.address.to_string();
    let master =
        info.get("master_host").zip(info.get("master_port").and_then(|it| it.parse().ok()));
    let master = master.ok_or(Failure::Reply("a master's address")).and_then(|(host, port)| {
        let mut master = server.connect_to(Address::Tcp { host: host.clone(), port })?;
        offset(&mut master, "master_repl_offset")
    });
    let goal = match master {
        Ok(goal) => goal,
        Err(failure) => {
            return Ok(Some(format!(
                "{replica} is a replica, and may be behind: its master cannot be asked ({failure})"
            )));
        }
    };
    let deadline = Instant::now() + REPLICA_PATIENCE;
    loop {
        match goal.saturating_sub(offset(server, "slave_repl_offset")?) {
            0 => return Ok(None),
            _ if Instant::now() < deadline => thread::sleep(REPLICA_POLL),
            bytes => {
                return Ok(Some(format!(
                    "{replica} is a replica, {bytes} bytes behind its master"
                )));
            }
        }
    }
}

fn offset(server: &mut Server, name: &str) -> Result<u64> {
    let offset = server.info("replication")?.get(name).and_then(|it| it.parse().ok());
    offset.ok_or(Failure::Reply("a replication offset"))
}
