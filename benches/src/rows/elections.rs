//! Whether load alone makes a replica set change its leader.

use anyhow::{Result, ensure};

use super::Lab;
use super::sheet::Sheet;
use super::steady_load::SteadyLoad;
use crate::catalog::case::PLAIN;
use crate::peer::Peer::Thalweg;
use crate::results::Metric;
use crate::server::{folder, usage};

/// Far more than capped streams and the log for a slow member need, so passing it is a leak.
const MOST_GIB: u64 = 4;

pub fn run(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    if !lab.measures(Thalweg) {
        return Ok(());
    }
    let (trio, mut load) = (lab.start_trio(Thalweg)?, SteadyLoad::new(None));
    let (mut disk, mut heap) = (0, 0);
    load.run_until(&trio, PLAIN, sheet, |elapsed| {
        for member in &trio.servers {
            disk = folder::disk_bytes(&member.data())?.max(disk);
            heap = usage::heap_bytes(member.pid()?)?.max(heap);
        }
        ensure!(
            disk <= MOST_GIB << 30,
            "a member's folder passed {MOST_GIB} GiB after {elapsed:.0?}"
        );
        Ok(elapsed >= lab.elections_length)
    })?;
    load.check_stored(&trio)?;
    sheet.record(PLAIN, Thalweg, Metric::Elapsed, lab.elections_length.as_secs_f64());
    sheet.record(PLAIN, Thalweg, Metric::Disk, disk as f64);
    sheet.record(PLAIN, Thalweg, Metric::Heap, heap as f64);
    Ok(())
}
