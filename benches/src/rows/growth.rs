//! The same measurements on a store and on one ten times its size, in alternation.

use anyhow::Result;

use super::append::{CLIENTS, PIPELINE};
use super::sheet::{Run, Sheet};
use super::shelf::{HUNDRED_MILLION, Shelf, Stocked, TEN_MILLION};
use super::{Lab, steps};
use crate::catalog::case;
use crate::load::{Feed, Latencies, Shape};
use crate::peer::Peer;
use crate::results::Metric;

/// A count and not a time, so that both stores are killed with the same work to recover.
const APPENDS_PER_ROUND: u64 = 1_000_000;
const SEEKS: usize = 2_000;

pub fn run(lab: &Lab, shelf: &mut Shelf, sheet: &mut Sheet) -> Result<()> {
    if !lab.measures(Peer::Thalweg) {
        return Ok(());
    }
    let mut sizes = [(case::SMALL, TEN_MILLION), (case::LARGE, HUNDRED_MILLION)];
    for (size, ticks) in sizes {
        let stocked = shelf.get(lab, Peer::Thalweg, ticks)?;
        sheet.record(size, Peer::Thalweg, Metric::Count, stocked.length as f64);
        // As the loading left it: a restart would hide what builds up.
        sheet.record(size, Peer::Thalweg, Metric::Heap, stocked.footprint.heap_bytes as f64);
    }
    for round in 0..lab.rounds {
        for (size, ticks) in sizes {
            measure(lab, shelf.get(lab, Peer::Thalweg, ticks)?, size, round, sheet)?;
        }
        sizes.reverse();
    }
    Ok(())
}

fn measure(
    lab: &Lab,
    stocked: &mut Stocked,
    size: &str,
    round: u32,
    sheet: &mut Sheet,
) -> Result<()> {
    let peer = stocked.server.peer;
    // Earlier rows have warmed the smaller store's caches.
    stocked.server.restart()?;
    sheet.record_latencies(size, peer, &seek(lab, stocked, round)?);

    let Stocked { server, length, .. } = stocked;
    let feed = Feed::of(Shape::TICKS, lab.scaled(APPENDS_PER_ROUND, 100));
    let mut driver = steps::appenders(server, &feed, CLIENTS, PIPELINE)?;
    let run = Run::of(server, || driver.run_out())?;
    *length += run.tally.appended;
    sheet.record_cost(size, peer, &run);

    sheet.record(size, peer, Metric::Start, server.crash_and_restart()?.as_secs_f64());
    steps::check_stored(server, Shape::TICKS, *length)?;
    server.settle()
}

/// Reads one entry at each of many random times. They lie within the loading, because later
/// appends follow long gaps, and every seek into a gap would find the same entry.
fn seek(lab: &Lab, stocked: &Stocked, round: u32) -> Result<Latencies> {
    let mut client = stocked.server.admin()?;
    let mut rng = fastrand::Rng::with_seed(round.into());
    steps::time_calls(SEEKS, lab.run_length(), || {
        let ms = rng.u64(stocked.loaded_ms.clone());
        client.expect_entries(&format!("XRANGE ticks {ms} + COUNT 1"), 1).map(drop)
    })
}
