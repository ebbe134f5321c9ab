//! What rewriting a large state does to the latency of clients: Thalweg's compaction of
//! its journals, beside Redis's rewrite of its log.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::bystanders::Bystanders;
use super::sheet::Sheet;
use super::{Lab, steps};
use crate::catalog::case::{MANY_PENDING, MANY_STREAMS};
use crate::load::{GROUP, Shape};
use crate::peer::Peer;
use crate::results::Metric;
use crate::server::{Server, Setup};

const STREAMS: u64 = 1_000_000;
const PENDING: u64 = 10_000_000;

pub fn run(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    for peer in lab.rivals() {
        for (case, count) in [(MANY_STREAMS, STREAMS), (MANY_PENDING, PENDING)] {
            let (server, count) = (lab.start(peer, Setup::default())?, lab.scaled(count, 100));
            if case == MANY_STREAMS {
                server.admin()?.sum((0..count).map(|key| format!("XADD tenant:{key} * n 1")))?;
            } else {
                make_pending(&server, count)?;
            }
            server.settle()?;
            let mut bystanders = Bystanders::default();
            for _ in 0..lab.rounds {
                rewrite(&server, case, &mut bystanders)?;
            }
            bystanders.record(&server, sheet)?;
            sheet.record(case, peer, Metric::Count, count as f64);
        }
    }
    Ok(())
}

pub fn rewrite(server: &Server, case: &'static str, bystanders: &mut Bystanders) -> Result<()> {
    if server.peer == Peer::Thalweg {
        compact(server, case, bystanders)
    } else {
        bystanders.during(case, server, || server.rewrite_redis_log())
    }
}

fn make_pending(server: &Server, count: u64) -> Result<()> {
    steps::fill(server, Shape::TICKS, count)?;
    steps::create_groups(server, &Shape::TICKS.keys())?;
    let mut admin = server.admin()?;
    for (page, start) in (0..count).step_by(steps::REPLAY_PAGE as usize).enumerate() {
        let (consumer, count) = (page % 8, steps::REPLAY_PAGE.min(count - start));
        let read = format!("XREADGROUP GROUP {GROUP} {consumer} COUNT {count} STREAMS ticks >");
        admin.expect_entries(&read, count)?;
    }
    Ok(())
}

/// No command asks for a compaction, but the checkpoint after a failed one makes it.
fn compact(server: &Server, case: &'static str, bystanders: &mut Bystanders) -> Result<()> {
    let (mut admin, obstacle) = (server.admin()?, server.data().join("MANIFEST.new"));
    server.settle()?;
    let before = catalogs(server)?;
    fs::create_dir(&obstacle)?;
    admin.call("XADD changed * n 1")?;
    ensure!(admin.call("SAVE").is_err(), "the checkpoint did not fail");
    bystanders.during(case, server, || {
        fs::remove_dir(&obstacle)?;
        server.admin()?.call("SAVE").map(drop)
    })?;
    ensure!(catalogs(server)?.iter().any(|it| !before.contains(it)), "nothing was compacted");
    Ok(())
}

fn catalogs(server: &Server) -> Result<Vec<PathBuf>> {
    let files = fs::read_dir(server.data().join("journals"))?.map(|file| Ok(file?.path()));
    let mut files = files.collect::<Result<Vec<_>>>()?;
    files.retain(|path| path.extension().is_some_and(|it| it == "catalog"));
    Ok(files)
}
