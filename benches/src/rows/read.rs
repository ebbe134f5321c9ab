//! Reading a stored backlog. A run ends with its time or with the backlog, and reads nothing twice.

use anyhow::{Result, ensure};

use super::sheet::{Run, Sheet};
use super::shelf::{Shelf, Stocked, TEN_MILLION};
use super::{Lab, steps};
use crate::load::{Driver, Finish, GROUP, Shape, Worker};
use crate::peer::Peer;

pub const CONSUMERS: usize = 8;
const HALF_A_MILLION: u64 = 500_000;

pub fn replay(lab: &Lab, shelf: &mut Shelf, sheet: &mut Sheet) -> Result<()> {
    replay_of(TEN_MILLION, lab.alternation_and_kvrocks(), lab, shelf, sheet)
}

/// A run this short is mostly spent with the daemon's caches and heap still filling.
pub fn short_replay(lab: &Lab, shelf: &mut Shelf, sheet: &mut Sheet) -> Result<()> {
    replay_of(HALF_A_MILLION, lab.alternation_with_baseline(), lab, shelf, sheet)
}

fn replay_of(
    ticks: u64,
    peers: Vec<Peer>,
    lab: &Lab,
    shelf: &mut Shelf,
    sheet: &mut Sheet,
) -> Result<()> {
    for peer in peers {
        let Stocked { server, length, .. } = shelf.get(lab, peer, ticks)?;
        // Redis reads from memory and keeps no cache, so the restart at loading serves every run.
        if peer != Peer::Redis {
            server.restart()?;
        }
        let mut driver = steps::replayer(server, Shape::TICKS, *length, steps::REPLAY_PAGE)?;
        let run = Run::of(server, || driver.run_for(lab.run_length()))?;
        sheet.record_run(steps::access_case(server.setup.access), peer, &run);
    }
    Ok(())
}

pub fn consume(lab: &Lab, shelf: &mut Shelf, sheet: &mut Sheet) -> Result<()> {
    let key = Shape::TICKS.name;
    let keys = Shape::TICKS.keys();
    for peer in lab.alternation_and_kvrocks() {
        let Stocked { server, length, .. } = shelf.get(lab, peer, TEN_MILLION)?;
        steps::create_groups(server, &keys)?;
        let worker = |number| Worker::new(key, number, Finish::Acknowledge);
        let mut driver = Driver::new(server.endpoint())?.with(CONSUMERS, worker)?;
        let run = Run::of(server, || driver.run_for(lab.run_length()))?;

        steps::check_acknowledged(server, &keys, &run.tally)?;
        let mut admin = server.admin()?;
        let (read, counted) =
            (run.tally.read, admin.field(&format!("XINFO GROUPS {key}"), "entries-read")?);
        // Kvrocks's counter can be off by one.
        let slack = u64::from(peer == Peer::Kvrocks);
        ensure!(
            read.abs_diff(counted) <= slack,
            "{peer} delivered {read} entries and counts {counted}"
        );
        ensure!(
            read == *length || run.tally.elapsed >= lab.run_length(),
            "{peer} ran dry after {read} of {length} entries"
        );
        admin.expect_integer(&format!("XGROUP DESTROY {key} {GROUP}"), 1)?;
        server.settle()?;
        sheet.record_run(steps::access_case(server.setup.access), peer, &run);
    }
    Ok(())
}
