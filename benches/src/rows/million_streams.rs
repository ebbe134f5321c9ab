//! What very many streams cost: pauses for other clients, the time to start, and the heap that
//! stays once they are gone.

use std::thread;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};

use super::bystanders::Bystanders;
use super::sheet::Sheet;
use super::{Lab, compaction};
use crate::catalog::case;
use crate::patience;
use crate::peer::Peer;
use crate::results::Metric;
use crate::server::{Server, Setup, usage};
use crate::wire::Client;

const STREAMS: u64 = 1_000_000;
const FLUSHED_STREAMS: u64 = 200_000;
const WAIT_AFTER_FLUSH: Duration = Duration::from_secs(20);

pub fn run(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    let count = lab.scaled(STREAMS, 100);
    for peer in lab.rivals() {
        let mut bystanders = Bystanders::default();
        let mut small = lab.start(peer, Setup::default())?;
        append_to_each(&small, count / 10)?;
        small.rewrite_redis_log()?;
        small.settle()?;
        let mut large = lab.start(peer, Setup::default())?;
        let started = Instant::now();
        bystanders.during(case::CREATED, &large, || append_to_each(&large, count))?;
        let time_for_each = started.elapsed();
        large.rewrite_redis_log()?;
        large.settle()?;

        for size in lab.alternate(vec![case::SMALL, case::LARGE]) {
            let (server, count) =
                if size == case::SMALL { (&mut small, count / 10) } else { (&mut large, count) };
            sheet.record(size, peer, Metric::Start, server.crash_and_restart()?.as_secs_f64());
            sheet.record(size, peer, Metric::Count, count as f64);
            tenants(server)?.expect_integer("DBSIZE", count)?;
        }

        let server = &large;
        bystanders.during(case::CHECKPOINTED, server, || {
            append_to_each(server, count)?;
            server.settle()
        })?;
        compaction::rewrite(server, case::COMPACTED, &mut bystanders)?;
        expire(server, count, time_for_each, &mut bystanders)?;
        append_to_each(server, count)?;
        server.settle()?;
        bystanders.during(case::FLUSHED, server, || {
            tenants(server)?.call("FLUSHDB")?;
            server.settle()
        })?;
        tenants(server)?.expect_integer("DBSIZE", 0)?;
        bystanders.record(server, sheet)?;
    }
    Ok(())
}

pub fn heap_after_flush(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    let count = lab.scaled(FLUSHED_STREAMS, 100);
    for peer in lab.rivals() {
        let server = lab.start(peer, Setup::default())?;
        append_to_each(&server, count)?;
        server.settle()?;
        // Reading them fills the caches.
        let mut client = tenants(&server)?;
        client.sum((0..count).map(|key| format!("XRANGE tenant:{key} - +")))?;
        client.expect_integer("DBSIZE", count)?;
        sheet.record(case::BEFORE, peer, Metric::Heap, usage::heap_bytes(server.pid()?)? as f64);
        client.call("FLUSHALL")?;
        thread::sleep(WAIT_AFTER_FLUSH.mul_f64(lab.settings.scale.min(1.0)));
        client.expect_integer("DBSIZE", 0)?;
        sheet.record(case::PLAIN, peer, Metric::Heap, usage::heap_bytes(server.pid()?)? as f64);
        sheet.record(case::PLAIN, peer, Metric::Count, count as f64);
    }
    Ok(())
}

/// A connection to the database of the many streams. The bystanders write to another, so that a
/// flush leaves their entries to be counted.
fn tenants(server: &Server) -> Result<Client> {
    let mut client = server.admin()?;
    client.call("SELECT 1")?;
    Ok(client)
}

fn append_to_each(server: &Server, count: u64) -> Result<()> {
    tenants(server)?.sum((0..count).map(|key| format!("XADD tenant:{key} * n 1"))).map(drop)
}

/// Has all the streams expire in one millisecond, `delay` from now, and counts the keys until they
/// are gone.
fn expire(server: &Server, count: u64, delay: Duration, bystanders: &mut Bystanders) -> Result<()> {
    let (mut client, time) = (tenants(server)?, SystemTime::now() + delay);
    let at = time.duration_since(UNIX_EPOCH)?.as_millis();
    let set = client.sum((0..count).map(|key| format!("PEXPIREAT tenant:{key} {at}")))?;
    ensure!(set == count, "{set} of {count} streams were given an expiry time");
    server.settle()?;
    thread::sleep(time.duration_since(SystemTime::now()).unwrap_or_default() / 10 * 9);
    bystanders.during(case::EXPIRING, server, || {
        patience::wait_for("the streams to expire", || {
            // Thalweg's DBSIZE leaves out expired streams before it has removed them.
            let is_removed = server.peer != Peer::Thalweg
                || client.info("storage", "streams")?.parse::<u64>()? <= 2;
            Ok(client.call("DBSIZE")?.sum == 0 && is_removed)
        })?;
        server.settle()
    })
}
