//! Each way to move a long stream from Redis, and back.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::sheet::Sheet;
use super::{Lab, steps};
use crate::catalog::case::{
    CUTOVER, EXPORT_FILE, EXPORT_SERVER, FINAL_PASS, IMPORT_FILE, IMPORT_SERVER, REPLICAOF,
};
use crate::load::{Feed, Shape};
use crate::patience;
use crate::peer::Peer;
use crate::results::Metric;
use crate::server::{Fsync, Replication, Server, Setup, ToolRun, usage};

const TICKS: u64 = 3_000_000;
/// What Redis is given after `import --follow` has caught up.
const LATE_TICKS: u64 = 10_000;

struct Move<'a> {
    lab: &'a Lab,
    sheet: &'a mut Sheet,
    source: Server,
    length: u64,
}

pub fn run(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    for _ in 0..lab.rounds {
        let (source, length) = (start_redis(lab)?, lab.scaled(TICKS, 1_000));
        steps::fill(&source, Shape::TICKS, length)?;
        source.settle()?;
        let mut round = Move { lab, sheet, source, length };
        for peer in [Peer::Thalweg, Peer::Baseline].into_iter().filter(|it| lab.measures(*it)) {
            round.copy_over_the_wire(peer)?;
        }
        round.copy_through_files()?;
        round.import_and_follow()?;
        round.replicate(Peer::Redis)?;
        let replica = round.replicate(Peer::Thalweg)?;
        round.cut_over(&replica)?;
    }
    Ok(())
}

/// A Redis that keeps no log, so that neither its syncs nor its rewrites slow a move.
fn start_redis(lab: &Lab) -> Result<Server> {
    let setup =
        Setup { fsync: Fsync::EverySecond, replication: Replication::Primary, ..Setup::default() };
    let redis = lab.start(Peer::Redis, setup)?;
    redis.admin()?.call("CONFIG SET appendonly no")?;
    Ok(redis)
}

fn url(server: &Server) -> String {
    format!("redis://127.0.0.1:{}", server.port())
}

fn path(server: &Server, name: &str) -> String {
    server.data().join(name).display().to_string()
}

impl Move<'_> {
    fn copy_over_the_wire(&mut self, peer: Peer) -> Result<()> {
        let (mut daemon, target) = (self.stopped_daemon(peer)?, start_redis(self.lab)?);
        let store = path(&daemon, "");
        self.time_tool(IMPORT_SERVER, peer, &["import", &store, "--from", &url(&self.source)])?;
        self.time_tool(EXPORT_SERVER, peer, &["export", &store, "--to", &url(&target)])?;
        daemon.start()?;
        [daemon, target].iter().try_for_each(|it| self.check(it))
    }

    fn copy_through_files(&mut self) -> Result<()> {
        let (peer, mut daemon) = (Peer::Thalweg, self.stopped_daemon(Peer::Thalweg)?);
        let store = path(&daemon, "");
        let [saved, exported] = ["dump.rdb", "back.rdb"].map(|name| path(&self.source, name));
        self.source.admin()?.call("SAVE")?;
        self.time_tool(IMPORT_FILE, peer, &["import", &store, "--from", &saved])?;
        self.time_tool(EXPORT_FILE, peer, &["export", &store, "--to", &exported])?;
        daemon.start()?;
        self.check(&daemon)
    }

    fn import_and_follow(&mut self) -> Result<()> {
        let (peer, mut daemon) = (Peer::Thalweg, self.stopped_daemon(Peer::Thalweg)?);
        let arguments = ["import", &path(&daemon, ""), "--from", &url(&self.source), "--follow"];
        let mut tool = ToolRun::start(&self.lab.tool(peer)?, &arguments)?;
        tool.wait_for("caught up")?;
        self.length += steps::fill(&self.source, Shape::TICKS, LATE_TICKS)?.appended;
        tool.terminate()?;
        self.sheet.record(FINAL_PASS, peer, Metric::Elapsed, tool.finish()?.elapsed.as_secs_f64());
        daemon.start()?;
        self.check(&daemon)
    }

    fn replicate(&mut self, peer: Peer) -> Result<Server> {
        let replica = match peer {
            Peer::Redis => start_redis(self.lab)?,
            _ => self.lab.start(peer, Setup::default())?,
        };
        let (mut admin, started, mut peak_heap_bytes) = (replica.admin()?, Instant::now(), 0);
        admin.call(&format!("REPLICAOF 127.0.0.1 {}", self.source.port()))?;
        patience::wait_for("the snapshot to be loaded", || {
            peak_heap_bytes = peak_heap_bytes.max(usage::heap_bytes(replica.pid()?)?);
            Ok(admin.info("replication", "master_link_status")? == "up")
        })?;
        self.record_copy(REPLICAOF, peer, started.elapsed(), peak_heap_bytes);
        self.check(&replica).map(|()| replica)
    }

    /// Cuts over while clients append to Redis as fast as it answers.
    fn cut_over(&mut self, replica: &Server) -> Result<()> {
        let (source, is_over) = (&self.source, AtomicBool::new(false));
        let arguments = ["--json", "cutover", "--from", &url(source), "--to", &url(replica)];
        let (finished, refusal) = thread::scope(|scope| {
            let load = scope.spawn(|| -> Result<()> {
                let mut clients = steps::appenders(source, &Feed::endless(Shape::TICKS), 50, 1)?;
                while !is_over.load(Relaxed) {
                    clients.run_for(self.lab.warm_up())?;
                }
                // The fence stays, so one more run must meet it.
                clients.run_for(self.lab.warm_up()).map(drop)
            });
            thread::sleep(self.lab.run_length() / 3);
            let tool = self.lab.tool(Peer::Thalweg);
            let finished = tool.and_then(|tool| ToolRun::start(&tool, &arguments)?.finish());
            is_over.store(true, Relaxed);
            (finished, load.join().ok().and_then(Result::err))
        });
        let report: serde_json::Value = serde_json::from_str(&finished?.output)?;
        let refusal = refusal.context("Redis took writes after the cutover")?;
        ensure!(format!("{refusal:#}").contains("NOREPLICAS"), refusal);
        let pause_ms = report["pause_ms"].as_f64().context("the report has no pause")?;
        self.sheet.record(CUTOVER, Peer::Thalweg, Metric::Elapsed, pause_ms / 1e3);
        steps::check_stored(replica, Shape::TICKS, steps::count_stored(source, Shape::TICKS)?)
    }

    /// A daemon whose folder is empty.
    fn stopped_daemon(&self, peer: Peer) -> Result<Server> {
        let mut daemon = self.lab.start(peer, Setup::default())?;
        daemon.wipe().map(|()| daemon)
    }

    fn time_tool(&mut self, case: &str, peer: Peer, arguments: &[&str]) -> Result<()> {
        let finished = ToolRun::start(&self.lab.tool(peer)?, arguments)?.finish()?;
        self.record_copy(case, peer, finished.elapsed, finished.peak_heap_bytes);
        Ok(())
    }

    fn record_copy(&mut self, case: &str, peer: Peer, elapsed: Duration, peak_heap_bytes: u64) {
        let rate = self.length as f64 / elapsed.as_secs_f64();
        eprintln!("  {peer}: {rate:.0} entries/s {case}");
        self.sheet.record(case, peer, Metric::Rate, rate);
        self.sheet.record(case, peer, Metric::Heap, peak_heap_bytes as f64);
    }

    fn check(&self, copy: &Server) -> Result<()> {
        steps::check_stored(copy, Shape::TICKS, self.length)
    }
}
