//! Appending and replaying far more data than the daemon has memory.

use anyhow::{Result, ensure};

use super::sheet::{Run, Sheet};
use super::{Lab, steps};
use crate::catalog::case::{APPEND, PLAIN, REPLAY};
use crate::load::{Feed, Payload, Shape};
use crate::peer::Peer;
use crate::results::Metric;
use crate::server::{Cgroup, Setup, folder, usage};

const MEMORY_BYTES: u64 = 512 << 20;
const STORED_BYTES: u64 = 4 << 30;
const ENTRY_BYTES: usize = 4 << 10;
const PAGE: u64 = 100;

pub fn run(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    let peer = Peer::Thalweg;
    if !lab.measures(peer) {
        return Ok(());
    }
    let shape =
        Shape { name: "blobs", payload: Payload::Noise { bytes: ENTRY_BYTES }, ..Shape::TICKS };
    let entries = lab.scaled(STORED_BYTES / ENTRY_BYTES as u64, 100);
    // Declared first, so that it is removed after the server has left it.
    let cgroup = Cgroup::create(lab.cgroup_parent.as_deref(), MEMORY_BYTES)?;
    let mut server = lab.start(peer, Setup { cgroup: Some(cgroup.procs()), ..Setup::default() })?;

    let mut driver = steps::appenders(&server, &Feed::of(shape, entries), 8, 64)?;
    sheet.record_run(APPEND, peer, &Run::of(&server, || driver.run_out())?);
    steps::restart_cold(&mut server)?;
    steps::check_stored(&server, shape, entries)?;
    let disk_bytes = folder::disk_bytes(&server.data())?;
    ensure!(disk_bytes >= entries * ENTRY_BYTES as u64, "only {disk_bytes} bytes are on disk");

    let mut driver = steps::replayer(&server, shape, entries, PAGE)?;
    let replay = Run::of(&server, || driver.run_out())?;
    ensure!(
        replay.tally.read == entries,
        "{} of {entries} entries were replayed",
        replay.tally.read
    );
    sheet.record_run(REPLAY, peer, &replay);
    sheet.record(PLAIN, peer, Metric::Disk, disk_bytes as f64);
    sheet.record(PLAIN, peer, Metric::Heap, usage::heap_bytes(server.pid()?)? as f64);
    sheet.record(PLAIN, peer, Metric::PeakMemory, cgroup.peak_bytes()? as f64);
    Ok(())
}
