//! What heavy work by one client does to the latency of others.

use std::thread;

use anyhow::{Result, ensure};

use super::bystanders::Bystanders;
use super::sheet::Sheet;
use super::shelf::{HUNDRED_MILLION, Shelf, Stocked};
use super::{Lab, steps};
use crate::catalog::case::{CHECKPOINT, COLD_REPLAY, QUIET, TRIM, WIDE_CHECKPOINT};
use crate::load::Shape;
use crate::peer::Peer;
use crate::results::Metric;
use crate::server::{folder, usage};

const WIDE: Shape = Shape { name: "wide", streams: 10_000, ..Shape::TICKS };
/// A large checkpoint, but too little log for the daemon to start it before we ask.
const TICKS_PER_CHECKPOINT: u64 = 150_000;

pub fn run(lab: &Lab, shelf: &mut Shelf, sheet: &mut Sheet) -> Result<()> {
    let peer = Peer::Thalweg;
    if !lab.measures(peer) {
        return Ok(());
    }
    let Stocked { server, length, .. } = shelf.get(lab, peer, HUNDRED_MILLION)?;
    let trimmed_per_round = *length * 9 / 10 / u64::from(lab.rounds);
    let window = lab.run_length() / 2;
    let mut bystanders = Bystanders::default();
    let (mut read_bytes, mut freed_bytes) = (0, 0);
    for _ in 0..lab.rounds {
        steps::restart_cold(server)?;
        bystanders.during(QUIET, server, || {
            thread::sleep(window);
            Ok(())
        })?;

        let read_before = usage::disk_read_bytes(server.pid()?)?;
        let replay = || {
            steps::replayer(server, Shape::TICKS, *length, steps::REPLAY_PAGE)?
                .run_for(window)
                .map(drop)
        };
        bystanders.during(COLD_REPLAY, server, replay)?;
        read_bytes += usage::disk_read_bytes(server.pid()?)? - read_before;

        let mut admin = server.admin()?;
        let ticks = lab.scaled(TICKS_PER_CHECKPOINT, 100);
        *length += steps::fill(server, Shape::TICKS, ticks)?.appended;
        bystanders.during(CHECKPOINT, server, || admin.call("SAVE").map(drop))?;
        steps::fill(server, WIDE, ticks)?;
        bystanders.during(WIDE_CHECKPOINT, server, || admin.call("SAVE").map(drop))?;

        let disk_before = folder::disk_bytes(&server.data())?;
        *length -= trimmed_per_round;
        bystanders.during(TRIM, server, || {
            admin.expect_integer(&format!("XTRIM ticks MAXLEN {length}"), trimmed_per_round)?;
            // The costly part is unlinking, which follows the next checkpoint.
            server.settle()
        })?;
        freed_bytes += disk_before.saturating_sub(folder::disk_bytes(&server.data())?);
    }

    ensure!(read_bytes > 0, "the cold replay read nothing from the disk");
    // Less may all lie in a segment that is still in use.
    let is_large = trimmed_per_round >= 1_000_000;
    ensure!(freed_bytes > 0 || !is_large, "the trims freed nothing while they were timed");
    steps::check_stored(server, Shape::TICKS, *length)?;
    bystanders.record(server, sheet)?;
    sheet.record(COLD_REPLAY, peer, Metric::DiskRead, read_bytes as f64);
    sheet.record(TRIM, peer, Metric::Count, (trimmed_per_round * u64::from(lab.rounds)) as f64);
    sheet.record(TRIM, peer, Metric::Disk, freed_bytes as f64);
    Ok(())
}
