//! The server's CPU for commands on IDs that are scattered over a long stream.

use anyhow::Result;

use super::sheet::Sheet;
use super::{Lab, steps};
use crate::catalog::case::{CLAIM, DELETE};
use crate::load::{GROUP, Shape};
use crate::peer::Peer;
use crate::results::Metric;
use crate::server::{Server, Setup, usage};
use crate::wire::Client;

const ENTRIES: u64 = 1_000_000;
/// Enough that a call's sync is a small part of its cost.
const PER_CALL: usize = 100;
/// Each run names one in this many of the entries.
const SHARE: usize = 50;

pub fn run(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    let length = lab.scaled(ENTRIES, (SHARE * PER_CALL) as u64);
    for peer in lab.alternation() {
        let mut server = lab.start(peer, Setup::default())?;
        let ids = deliver_all(&server, length)?;
        for (case, ids) in [CLAIM, DELETE].into_iter().zip(ids.chunks(ids.len() / SHARE)) {
            server.settle()?;
            if peer != Peer::Redis {
                server.restart()?;
            }
            let (mut client, before) = (server.admin()?, usage::cpu(server.pid()?)?);
            ids.chunks(PER_CALL).try_for_each(|ids| call(&mut client, case, ids))?;
            let cpu = usage::cpu(server.pid()?)?.saturating_sub(before);
            sheet.record(case, peer, Metric::CpuPerEntry, cpu.as_secs_f64() / ids.len() as f64);
            sheet.record(case, peer, Metric::Count, length as f64);
        }
    }
    Ok(())
}

/// Fills the stream and makes it all pending. Gives its IDs in random order.
fn deliver_all(server: &Server, length: u64) -> Result<Vec<String>> {
    steps::fill(server, Shape::TICKS, length)?;
    steps::create_groups(server, &Shape::TICKS.keys())?;
    let (mut client, mut ids) = (server.admin()?, Vec::new());
    while (ids.len() as u64) < length {
        let count = steps::REPLAY_PAGE.min(length - ids.len() as u64);
        let read = format!("XREADGROUP GROUP {GROUP} worker COUNT {count} STREAMS ticks >");
        ids.extend(client.expect_entries(&read, count)?.each_id().map(str::to_owned));
    }
    server.rewrite_redis_log()?;
    fastrand::Rng::with_seed(length).shuffle(&mut ids);
    Ok(ids)
}

fn call(client: &mut Client, case: &str, ids: &[String]) -> Result<()> {
    let (count, ids) = (ids.len() as u64, ids.join(" "));
    if case == CLAIM {
        client.expect_entries(&format!("XCLAIM ticks {GROUP} rescuer 0 {ids}"), count).map(drop)
    } else {
        client.expect_integer(&format!("XDEL ticks {ids}"), count)
    }
}
