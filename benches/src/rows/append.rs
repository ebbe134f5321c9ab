//! XADD throughput, each run on a new, empty store.

use std::time::Duration;

use anyhow::Result;

use super::sheet::{Run, Sheet};
use super::{Lab, steps};
use crate::load::{Driver, Feed, Shape, TransactionAppender};
use crate::peer::Peer;
use crate::results::Metric;
use crate::server::{Access, Fsync, Server, Setup};

pub const CLIENTS: usize = 50;
pub const PIPELINE: u64 = 32;

#[derive(Clone, Copy)]
pub struct Workload {
    pub shape: Shape,
    pub clients: usize,
    pub pipeline: u64,
    /// Whether each pipeline is between MULTI and EXEC.
    pub is_transaction: bool,
    pub fsync: Fsync,
    pub access: Access,
}

impl Workload {
    pub fn pipelined(access: Access) -> Self {
        Self {
            shape: Shape::TICKS,
            clients: CLIENTS,
            pipeline: PIPELINE,
            is_transaction: false,
            fsync: Fsync::Always,
            access,
        }
    }
}

pub fn run(workload: Workload, lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    let Workload { shape, clients, pipeline, is_transaction, fsync, access } = workload;
    // Kvrocks has no sync each second, no ACL users and no `~`.
    let order = match (fsync, access, shape.cap) {
        (Fsync::Always, Access::Open, None) => lab.alternation_and_kvrocks(),
        _ => lab.alternation_with_baseline(),
    };
    for peer in order {
        let server = lab.start(peer, Setup { fsync, access, ..Setup::default() })?;
        let feed = Feed::endless(shape);
        let mut driver = if is_transaction {
            let actor = |_| TransactionAppender::new(feed.clone(), pipeline);
            Driver::new(server.endpoint())?.with(clients, actor)?
        } else {
            steps::appenders(&server, &feed, clients, pipeline)?
        };
        let warm_up = driver.run_for(lab.warm_up())?;
        let length = if pipeline == 1 { lab.long_run_length() } else { lab.run_length() };
        let locked_before = lock_time(&server)?;
        let run = Run::of(&server, || driver.run_for(length))?;
        if let Some((before, after)) = locked_before.zip(lock_time(&server)?)
            && pipeline > 1
        {
            let each = (after - before).as_secs_f64() / run.tally.appended as f64;
            sheet.record(steps::access_case(access), peer, Metric::LockPerEntry, each);
        }
        steps::check_stored(&server, shape, warm_up.appended + run.tally.appended)?;
        sheet.record_run(steps::access_case(access), peer, &run);
    }
    Ok(())
}

/// How long Thalweg's runs have held its state lock.
fn lock_time(server: &Server) -> Result<Option<Duration>> {
    let micros = || Ok(server.admin()?.info("storage", "pipeline_lock_usec")?.parse()?);
    (server.peer == Peer::Thalweg).then(|| micros().map(Duration::from_micros)).transpose()
}
