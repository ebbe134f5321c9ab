//! Copying a large store to a wiped member while the set takes writes.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::sheet::Sheet;
use super::steady_load::{self, SteadyLoad};
use super::{Lab, steps};
use crate::catalog::case::{BEFORE, PLAIN, RECEIVER, SENDER};
use crate::load::{Feed, Payload, Shape};
use crate::peer::Peer::Thalweg;
use crate::results::Metric;
use crate::server::{Server, Status, Trio, folder, usage};

const STORED_BYTES: u64 = 4 << 30;
const ENTRY_BYTES: usize = 4 << 10;
const BLOBS: Shape =
    Shape { name: "blobs", payload: Payload::Noise { bytes: ENTRY_BYTES }, ..Shape::TICKS };
const PAGE: u64 = 1_000;

pub fn run(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    if !lab.measures(Thalweg) {
        return Ok(());
    }
    let entries = lab.scaled(STORED_BYTES / ENTRY_BYTES as u64, 100);
    let mut trio = lab.start_trio(Thalweg)?;
    eprintln!("  {Thalweg}: loading {entries} entries of {ENTRY_BYTES} bytes");
    let leader = &trio.servers[trio.leader()?];
    steps::appenders(leader, &Feed::of(BLOBS, entries), 8, 64)?.run_out()?;
    trio.catch_up()?;
    trio.servers.iter().try_for_each(Server::settle)?;

    let mut load = SteadyLoad::new(lab.seeding_rate);
    load.run_until(&trio, BEFORE, sheet, |elapsed| Ok(elapsed >= lab.run_length()))?;
    trio.catch_up()?;
    let sender = trio.leader()?;
    let receiver = (sender + 1) % trio.servers.len();
    trio.servers[receiver].wipe()?;
    let committed = Status::of(&trio.servers[sender])?.number("commit-index")?;

    let started = Instant::now();
    trio.servers[receiver].start()?;
    let (mut took, mut peaks) = (Duration::ZERO, [0; 2]);
    load.run_until(&trio, PLAIN, sheet, |_| {
        // After an election the third member sends.
        for (position, member) in trio.servers.iter().enumerate() {
            if position == receiver || Status::of(member)?.leads() {
                let peak = &mut peaks[usize::from(position == receiver)];
                *peak = usage::heap_bytes(member.pid()?)?.max(*peak);
            }
        }
        let is_seeded = trio.is_whole(committed)?;
        took = started.elapsed();
        if !is_seeded && took >= lab.seeding_limit {
            give_up(lab, &trio.servers[receiver])?;
        }
        Ok(is_seeded)
    })?;

    eprintln!("  {Thalweg}: seeded in {took:.1?}; comparing");
    load.check_stored(&trio)?;
    let seeded = &trio.servers[receiver];
    steps::check_stored(seeded, BLOBS, entries)?;
    check_equal(&trio, receiver)?;
    let disk = folder::disk_bytes(&seeded.data())?;
    ensure!(disk >= entries * ENTRY_BYTES as u64, "only {disk} bytes are on disk");
    let copies = Status::of(seeded)?.number("copies-installed")?;
    sheet.record(PLAIN, Thalweg, Metric::Written, (entries * ENTRY_BYTES as u64) as f64);
    sheet.record(PLAIN, Thalweg, Metric::Elapsed, took.as_secs_f64());
    sheet.record(RECEIVER, Thalweg, Metric::Count, copies as f64);
    for (case, peak) in [SENDER, RECEIVER].into_iter().zip(peaks) {
        sheet.record(case, Thalweg, Metric::Heap, peak as f64);
    }
    Ok(())
}

fn give_up(lab: &Lab, receiver: &Server) -> Result<()> {
    let status = Status::of(receiver)?;
    let copy = match ["copy-fetched-bytes", "copy-total-bytes"].map(|name| status.number(name)) {
        [Ok(fetched), Ok(total)] => format!("has {fetched} of {total} bytes of another"),
        _ => "is fetching none".to_owned(),
    };
    bail!(
        "gave up after {:?}: the wiped member has not caught up under load. It has installed {} \
         copies and {copy}. Raise --seeding-limit, or lighten the load with --seeding-rate",
        lab.seeding_limit,
        status.number("copies-installed")?
    )
}

/// Compares every entry of every stream, byte for byte, with another member's.
fn check_equal(trio: &Trio, receiver: usize) -> Result<()> {
    let other = (receiver + 1) % trio.servers.len();
    let (mut seeded, mut original) =
        (trio.servers[receiver].admin()?, trio.servers[other].admin()?);
    for key in [BLOBS, steady_load::SHAPE].iter().flat_map(Shape::keys) {
        let mut from = Some("-".to_owned());
        while let Some(start) = from {
            let line = format!("XRANGE {key} {start} + COUNT {PAGE}");
            let (expected, page) = original.call_verbatim(&line)?;
            ensure!(seeded.call_verbatim(&line)?.0 == expected, "the members differ in `{line}`");
            from = page.each_id().next_back().map(|last| format!("({last}"));
        }
    }
    Ok(())
}
