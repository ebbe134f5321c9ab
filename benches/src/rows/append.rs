//! XADD throughput, each run on a new, empty store.

use anyhow::Result;

use super::sheet::{Run, Sheet};
use super::{Lab, steps};
use crate::load::{Feed, Shape};
use crate::server::{Access, Fsync, Setup};

pub const CLIENTS: usize = 50;
pub const PIPELINE: u64 = 32;

#[derive(Clone, Copy)]
pub struct Workload {
    pub shape: Shape,
    pub clients: usize,
    pub pipeline: u64,
    pub fsync: Fsync,
    pub access: Access,
}

impl Workload {
    pub fn pipelined(access: Access) -> Self {
        Self {
            shape: Shape::TICKS,
            clients: CLIENTS,
            pipeline: PIPELINE,
            fsync: Fsync::Always,
            access,
        }
    }
}

pub fn run(workload: Workload, lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    let Workload { shape, clients, pipeline, fsync, access } = workload;
    // Kvrocks has no sync each second, no ACL users and no `~`.
    let order = match (fsync, access, shape.cap) {
        (Fsync::Always, Access::Open, None) => lab.alternation_and_kvrocks(),
        _ => lab.alternation_with_baseline(),
    };
    for peer in order {
        let server = lab.start(peer, Setup { fsync, access, ..Setup::default() })?;
        let mut driver = steps::appenders(&server, &Feed::endless(shape), clients, pipeline)?;
        let warm_up = driver.run_for(lab.warm_up())?;
        let length = if pipeline == 1 { lab.long_run_length() } else { lab.run_length() };
        let run = Run::of(&server, || driver.run_for(length))?;
        steps::check_stored(&server, shape, warm_up.appended + run.tally.appended)?;
        sheet.record_run(steps::access_case(access), peer, &run);
    }
    Ok(())
}
