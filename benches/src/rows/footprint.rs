//! Heap, disk and start-up time.

use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::sheet::Sheet;
use super::shelf::{Footprint, Shelf, TEN_MILLION};
use super::{Lab, steps};
use crate::catalog::case::PLAIN;
use crate::load::{Payload, Shape};
use crate::peer::Peer;
use crate::results::Metric;
use crate::server::{Setup, usage};

const STREAMS: u64 = 100_000;
const TICKS_EACH: u64 = 10;
const OPEN_FILES: u32 = 1_024;
/// Long enough for a running checkpoint to end, and too short for the next to come by its timer.
const REST: Duration = Duration::from_secs(3);

pub fn one_stream(lab: &Lab, shelf: &mut Shelf, sheet: &mut Sheet) -> Result<()> {
    for peer in lab.rivals() {
        let stocked = shelf.get(lab, peer, TEN_MILLION)?;
        record(sheet, peer, stocked.length, &stocked.footprint);
        rest(lab, peer, Shape::TICKS, stocked.length, sheet)?;
    }
    Ok(())
}

pub fn many_streams(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    let streams = lab.scaled(STREAMS, 10);
    let shape = Shape { payload: Payload::TicksInTurn, streams: streams as usize, ..Shape::TICKS };
    for peer in lab.rivals() {
        let mut server =
            lab.start(peer, Setup { open_files: Some(OPEN_FILES), ..Setup::default() })?;
        steps::fill(&server, shape, streams * TICKS_EACH)?;
        record(
            sheet,
            peer,
            streams,
            &Footprint::measure(&mut server, shape, streams * TICKS_EACH)?,
        );
        drop(server);
        rest(lab, peer, shape, streams * TICKS_EACH, sheet)?;
    }
    Ok(())
}

/// Loads another store, and leaves it alone before it takes the heap. The first must be killed at
/// once, so that its start has the most to replay.
fn rest(lab: &Lab, peer: Peer, shape: Shape, entries: u64, sheet: &mut Sheet) -> Result<()> {
    let server = lab.start(peer, Setup::default())?;
    steps::fill(&server, shape, entries)?;
    thread::sleep(REST);
    sheet.record(PLAIN, peer, Metric::HeapAtRest, usage::heap_bytes(server.pid()?)? as f64);
    steps::check_stored(&server, shape, entries)
}

pub fn record(sheet: &mut Sheet, peer: Peer, count: u64, footprint: &Footprint) {
    sheet.record(PLAIN, peer, Metric::Count, count as f64);
    sheet.record(PLAIN, peer, Metric::Heap, footprint.heap_bytes as f64);
    sheet.record(PLAIN, peer, Metric::Disk, footprint.disk_bytes as f64);
    sheet.record(PLAIN, peer, Metric::Start, footprint.start_after_kill.as_secs_f64());
}
