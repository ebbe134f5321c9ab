//! Steps that several rows take.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::catalog::case;
use crate::load::{Appender, Driver, Feed, GROUP, Latencies, Replayer, Shape, Tally};
use crate::server::{Access, Server, folder};

pub const REPLAY_PAGE: u64 = 1_000;

pub fn access_case(access: Access) -> &'static str {
    match access {
        Access::Open => case::PLAIN,
        Access::AclUser => case::ACL,
    }
}

pub fn appenders(server: &Server, feed: &Feed, clients: usize, pipeline: u64) -> Result<Driver> {
    Driver::new(server.endpoint())?.with(clients, |_| Appender { feed: feed.clone(), pipeline })
}

pub fn replayer(server: &Server, shape: Shape, length: u64, page: u64) -> Result<Driver> {
    Driver::new(server.endpoint())?.with(1, |_| Replayer::new(shape, length, page))
}

/// Stores entries as fast as the server takes them.
pub fn fill(server: &Server, shape: Shape, entries: u64) -> Result<Tally> {
    let tally = appenders(server, &Feed::of(shape, entries), 8, 500)?.run_out()?;
    ensure!(tally.appended == entries, "{} of {entries} entries were appended", tally.appended);
    Ok(tally)
}

/// Checks that the streams hold what was appended to them.
pub fn check_stored(server: &Server, shape: Shape, appended: u64) -> Result<()> {
    let stored = count_stored(server, shape)?;
    ensure!(
        stored == appended,
        "{} acknowledged {appended} entries and holds {stored}",
        server.peer
    );
    Ok(())
}

/// The entries that the streams hold, and those that their caps have removed.
pub fn count_stored(server: &Server, shape: Shape) -> Result<u64> {
    let mut admin = server.admin()?;
    let keys = shape.keys();
    let mut stored = 0;
    match shape.cap {
        None => stored = admin.sum(keys.iter().map(|key| format!("XLEN {key}")))?,
        Some(cap) => {
            for key in keys {
                if admin.call(&format!("XLEN {key}"))?.sum == 0 {
                    continue;
                }
                let info = format!("XINFO STREAM {key}");
                let (length, added) =
                    (admin.field(&info, "length")?, admin.field(&info, "entries-added")?);
                ensure!(
                    (added.min(cap)..cap + 100).contains(&length),
                    "{key} kept {length} of {added} entries"
                );
                stored += added;
            }
        }
    }
    Ok(stored)
}

pub fn create_groups(server: &Server, keys: &[String]) -> Result<()> {
    server
        .admin()?
        .sum(keys.iter().map(|key| format!("XGROUP CREATE {key} {GROUP} 0 MKSTREAM")))
        .map(drop)
}

/// Checks that every entry that was read was acknowledged, by our count and by the server's.
pub fn check_acknowledged(server: &Server, keys: &[String], tally: &Tally) -> Result<()> {
    ensure!(
        tally.read == tally.acknowledged,
        "{} entries were read and {} acknowledged",
        tally.read,
        tally.acknowledged
    );
    let pending = server.admin()?.sum(keys.iter().map(|key| format!("XPENDING {key} {GROUP}")))?;
    ensure!(pending == 0, "{} has {pending} entries pending", server.peer);
    Ok(())
}

/// Restarts with none of the server's files in the page cache.
pub fn restart_cold(server: &mut Server) -> Result<()> {
    server.stop()?;
    folder::evict(&server.data())?;
    server.start().map(drop)
}

/// Times up to `most` calls, or as many as fit in `budget`, but at least five.
pub fn time_calls(
    most: usize,
    budget: Duration,
    mut call: impl FnMut() -> Result<()>,
) -> Result<Latencies> {
    let mut latencies = Latencies::new()?;
    let started = Instant::now();
    for _ in (0..most).take_while(|&done| done < 5 || started.elapsed() < budget) {
        let sent = Instant::now();
        call()?;
        latencies.record(sent.elapsed());
    }
    Ok(latencies)
}
