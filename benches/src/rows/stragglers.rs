//! A queue that deletes what it has finished, while a few entries stay: what it then takes, and
//! what compacting it does to other clients.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::Lab;
use super::bystanders::Bystanders;
use super::sheet::Sheet;
use crate::catalog::case::{COMPACTING, PLAIN, QUIET, STREAM_ALONE};
use crate::patience;
use crate::peer::Peer;
use crate::results::Metric;
use crate::server::{Server, Setup, folder, usage};

const ENTRIES: u64 = 1_000_000;
/// One entry in this many stays.
const STRAGGLER_EVERY: u64 = 2_000;
const BODY_BYTES: usize = 320;
const POLL: Duration = Duration::from_millis(10);

pub fn run(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    let entries = lab.scaled(ENTRIES, 4 * STRAGGLER_EVERY) / STRAGGLER_EVERY * STRAGGLER_EVERY;
    let live = entries / STRAGGLER_EVERY;
    for peer in lab.rivals() {
        let server = lab.start(peer, Setup::default())?;
        let mut bystanders = Bystanders::default();
        for round in 0..lab.rounds {
            server.admin()?.call("DEL jobs")?;
            fill(&server, entries)?;
            server.settle()?;
            if peer == Peer::Thalweg {
                bystanders.during(QUIET, &server, || {
                    thread::sleep(lab.run_length() / 2);
                    Ok(())
                })?;
            }
            finish_most(&server, entries)?;
            if peer == Peer::Thalweg {
                let took = compact(&server, live, &mut bystanders)?;
                sheet.record(COMPACTING, peer, Metric::Elapsed, took.as_secs_f64());
            }
            server.admin()?.expect_entries("XRANGE jobs - +", live)?;
            // Later rounds would count more of what the bystanders have appended.
            if round == 0 {
                record_footprint(&server, sheet)?;
            }
        }
        bystanders.record(&server, sheet)?;
        sheet.record(PLAIN, peer, Metric::Count, live as f64);
        sheet.record(QUIET, peer, Metric::Count, entries as f64);
    }
    Ok(())
}

fn fill(server: &Server, entries: u64) -> Result<()> {
    let (mut admin, mut random) = (server.admin()?, fastrand::Rng::with_seed(entries));
    for first in (1..=entries).step_by(STRAGGLER_EVERY as usize) {
        admin.sum((first..first + STRAGGLER_EVERY).map(|id| {
            format!(
                "XADD jobs {id}-0 body {}",
                String::from_iter((0..BODY_BYTES).map(|_| random.alphanumeric()))
            )
        }))?;
    }
    admin.expect_integer("XLEN jobs", entries)
}

fn finish_most(server: &Server, entries: u64) -> Result<()> {
    let mut admin = server.admin()?;
    for straggler in (1..=entries).step_by(STRAGGLER_EVERY as usize) {
        let ids = (straggler + 1..straggler + STRAGGLER_EVERY).map(|id| format!(" {id}-0"));
        admin
            .expect_integer(&format!("XDEL jobs{}", String::from_iter(ids)), STRAGGLER_EVERY - 1)?;
    }
    Ok(())
}

/// Waits until the stream has given its space back, and returns how long that took. The bystanders
/// run from the start of the compaction until the old files are gone.
fn compact(server: &Server, live: u64, bystanders: &mut Bystanders) -> Result<Duration> {
    let (started, mut admin) = (Instant::now(), server.admin()?);
    let bound = 2 * live * BODY_BYTES as u64 + (1 << 20);
    let segments = server.data().join("segments");
    let mut is_small =
        || Ok::<_, anyhow::Error>(admin.call("MEMORY USAGE jobs")?.sum as u64 <= bound);
    let mut watcher = server.admin()?;
    patience::wait_for("compaction to begin", || {
        Ok(watcher.info("storage", "compacting")? == "1" || is_small()?)
    })?;
    bystanders.during(COMPACTING, server, || {
        patience::wait_for("compaction to end", || {
            thread::sleep(POLL);
            let needed: u64 = watcher.info("storage", "segment_bytes")?.parse()?;
            Ok(is_small()? && folder::disk_bytes(&segments)? <= needed + (256 << 10))
        })
    })?;
    ensure!(watcher.info("storage", "compactions")? != "0", "nothing was compacted");
    Ok(started.elapsed())
}

fn record_footprint(server: &Server, sheet: &mut Sheet) -> Result<()> {
    server.rewrite_redis_log()?;
    let (peer, disk) = (server.peer, folder::disk_bytes(&server.data())?);
    sheet.record(PLAIN, peer, Metric::Heap, usage::heap_bytes(server.pid()?)? as f64);
    sheet.record(PLAIN, peer, Metric::Disk, disk as f64);
    let stream = match peer {
        Peer::Thalweg => server.admin()?.call("MEMORY USAGE jobs")?.sum as u64,
        _ => disk,
    };
    sheet.record(STREAM_ALONE, peer, Metric::Disk, stream as f64);
    Ok(())
}
