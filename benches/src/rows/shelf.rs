//! Servers that hold a long stream of ticks. Loading takes longer than most runs, so rows share
//! them, and each rests with no background work while another server is measured.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Lab, steps};
use crate::load::Shape;
use crate::peer::Peer;
use crate::server::{Access, Fsync, Server, Setup, folder, usage};

pub const TEN_MILLION: u64 = 10_000_000;
pub const HUNDRED_MILLION: u64 = 100_000_000;
/// Kvrocks would take many minutes to load the full backlog.
const KVROCKS_SHARE: u64 = 25;

/// What a server cost right after its data was loaded.
pub struct Footprint {
    pub heap_bytes: u64,
    pub disk_bytes: u64,
    pub start_after_kill: Duration,
}

impl Footprint {
    /// Kills the server with no checkpoint asked for, and checks that nothing was lost. Heap and
    /// disk are the larger of their values before the kill and after the start.
    pub fn measure(server: &mut Server, shape: Shape, entries: u64) -> Result<Self> {
        Self::measure_checking(server, |server| steps::check_stored(server, shape, entries))
    }

    /// The same for data that is not in streams.
    pub fn measure_checking(
        server: &mut Server,
        check: impl FnOnce(&Server) -> Result<()>,
    ) -> Result<Self> {
        server.rewrite_redis_log()?;
        let sizes = |server: &Server| {
            Ok::<_, anyhow::Error>((
                usage::heap_bytes(server.pid()?)?,
                folder::disk_bytes(&server.data())?,
            ))
        };
        let before = sizes(server)?;
        let start_after_kill = server.crash_and_restart()?;
        check(server)?;
        let after = sizes(server)?;
        Ok(Self {
            heap_bytes: before.0.max(after.0),
            disk_bytes: before.1.max(after.1),
            start_after_kill,
        })
    }
}

pub struct Stocked {
    pub server: Server,
    /// Rows that change the stream keep this true.
    pub length: u64,
    /// The milliseconds in the first and the last ID that loading gave.
    pub loaded_ms: RangeInclusive<u64>,
    pub footprint: Footprint,
}

#[derive(Default)]
pub struct Shelf(BTreeMap<(Peer, u64), Stocked>);

impl Shelf {
    /// A server with `ticks` ticks, scaled; loaded on first use.
    pub fn get(&mut self, lab: &Lab, peer: Peer, ticks: u64) -> Result<&mut Stocked> {
        Ok(match self.0.entry((peer, ticks)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(stock(lab, peer, ticks)?),
        })
    }
}

fn stock(lab: &Lab, peer: Peer, ticks: u64) -> Result<Stocked> {
    let (ticks, fsync, access) = match peer {
        Peer::Kvrocks => (ticks / KVROCKS_SHARE, Fsync::EverySecond, Access::Open),
        Peer::Thalweg | Peer::Baseline | Peer::Redis => (ticks, Fsync::Always, lab.access),
    };
    let length = lab.scaled(ticks, 1_000);
    eprintln!("  {peer}: loading {length} ticks");
    let mut server = lab.start(peer, Setup { fsync, access, ..Setup::default() })?;
    steps::fill(&server, Shape::TICKS, length)?;
    server.setup.fsync = Fsync::Always;
    let footprint = Footprint::measure(&mut server, Shape::TICKS, length)?;
    server.settle()?;
    let loaded_ms = end_ms(&server, "XRANGE ticks - +")?..=end_ms(&server, "XREVRANGE ticks + -")?;
    Ok(Stocked { server, length, loaded_ms, footprint })
}

fn end_ms(server: &Server, range: &str) -> Result<u64> {
    let mut admin = server.admin()?;
    let id = admin.expect_entries(&format!("{range} COUNT 1"), 1)?.each_id().next();
    Ok(id.and_then(|id| id.split_once('-')).context("a malformed ID")?.0.parse()?)
}
