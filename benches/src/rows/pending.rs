//! A long pending list beside one a hundredth of its length.

use std::time::Instant;

use anyhow::{Context, Result};
use fastrand::Rng;

use super::sheet::Sheet;
use super::{Lab, steps};
use crate::catalog::{PendingCommand, case};
use crate::load::{GROUP, Shape};
use crate::peer::Peer;
use crate::results::Metric;
use crate::server::{Server, Setup, usage};
use crate::wire::Client;

const PENDING: u64 = 1_000_000;
const CALLS: usize = 100;
const PER_CALL: usize = 10;
const CHECKPOINTS: usize = 5;
const ACKS_PER_CHECKPOINT: usize = 100;
/// More than the row acknowledges in all.
const LEAST_PENDING: u64 = 2_000;
const DAY_MS: u64 = 86_400_000;

pub fn run(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    for peer in lab.rivals() {
        for (size, full) in [(case::SMALL, PENDING / 100), (case::LARGE, PENDING)] {
            let mut server = lab.start(peer, Setup::default())?;
            let mut list =
                PendingList::build(&mut server, lab.scaled(full, LEAST_PENDING), size, sheet)?;
            for command in PendingCommand::ALL {
                let latencies = steps::time_calls(CALLS, lab.warm_up(), || list.call(command))?;
                sheet.record_latencies(&case::at(size, command.title()), peer, &latencies);
            }
            if peer == Peer::Thalweg {
                checkpoints(&server, &mut list, &case::at(size, case::CHECKPOINT), sheet)?;
            }
        }
    }
    Ok(())
}

fn checkpoints(
    server: &Server,
    list: &mut PendingList,
    case: &str,
    sheet: &mut Sheet,
) -> Result<()> {
    server.settle()?;
    for _ in 0..CHECKPOINTS {
        list.acknowledge(ACKS_PER_CHECKPOINT)?;
        let (written, started) = (usage::written_bytes(server.pid()?)?, Instant::now());
        list.client.call("SAVE")?;
        sheet.record(case, server.peer, Metric::P50, started.elapsed().as_secs_f64());
        let written = usage::written_bytes(server.pid()?)? - written;
        sheet.record(case, server.peer, Metric::Written, written as f64);
    }
    Ok(())
}

struct PendingList {
    client: Client,
    /// The pending IDs in random order, but for the last ten, which the consumer `newest` owns.
    ids: Vec<String>,
    rng: Rng,
}

impl PendingList {
    /// Delivers a whole stream without acknowledging it, and records the heap that this takes.
    fn build(server: &mut Server, length: u64, size: &str, sheet: &mut Sheet) -> Result<Self> {
        steps::fill(server, Shape::TICKS, length)?;
        steps::create_groups(server, &Shape::TICKS.keys())?;
        // Memory freed after loading would hide growth, and caches that fill would inflate it.
        server.rewrite_redis_log()?;
        server.restart()?;
        steps::replayer(server, Shape::TICKS, length, steps::REPLAY_PAGE)?.run_out()?;
        let heap_before = usage::heap_bytes(server.pid()?)?;

        let mut client = server.admin()?;
        let read = |consumer: &str, count| {
            format!("XREADGROUP GROUP {GROUP} {consumer} COUNT {count} STREAMS ticks >")
        };
        let mut ids = Vec::new();
        let older = length - PER_CALL as u64;
        for (page, start) in (0..older).step_by(steps::REPLAY_PAGE as usize).enumerate() {
            let count = steps::REPLAY_PAGE.min(older - start);
            let reply =
                client.expect_entries(&read(&format!("worker-{}", page % 8), count), count)?;
            ids.extend(reply.each_id().map(str::to_owned));
        }
        client.expect_entries(&read("newest", PER_CALL as u64), PER_CALL as u64)?;
        server.settle()?;
        let grown = usage::heap_bytes(server.pid()?)?.saturating_sub(heap_before);
        sheet.record(size, server.peer, Metric::Count, length as f64);
        sheet.record(size, server.peer, Metric::HeapPerEntry, grown as f64 / length as f64);

        let mut rng = Rng::with_seed(length);
        rng.shuffle(&mut ids);
        Ok(Self { client, ids, rng })
    }

    fn call(&mut self, command: PendingCommand) -> Result<()> {
        let start = self.rng.usize(..self.ids.len() - PER_CALL);
        let (id, ids) = (&self.ids[start], &self.ids[start..][..PER_CALL]);
        let claiming_read = |idle_ms| {
            format!(
                "XREADGROUP GROUP {GROUP} rescuer COUNT {PER_CALL} CLAIM {idle_ms} STREAMS ticks >"
            )
        };
        let (line, entries) = match command {
            PendingCommand::Summary => {
                return self.client.expect_integer(
                    &format!("XPENDING ticks {GROUP}"),
                    (self.ids.len() + PER_CALL) as u64,
                );
            }
            PendingCommand::Acknowledge => return self.acknowledge(PER_CALL),
            PendingCommand::Page => (format!("XPENDING ticks {GROUP} {id} + {PER_CALL}"), PER_CALL),
            PendingCommand::ConsumerPage => {
                (format!("XPENDING ticks {GROUP} - + {PER_CALL} newest"), PER_CALL)
            }
            PendingCommand::Claim => {
                (format!("XCLAIM ticks {GROUP} rescuer 0 {}", ids.join(" ")), PER_CALL)
            }
            PendingCommand::AutoClaim => {
                (format!("XAUTOCLAIM ticks {GROUP} rescuer 0 {id} COUNT {PER_CALL}"), PER_CALL)
            }
            PendingCommand::ReadClaim => (claiming_read(0), PER_CALL),
            PendingCommand::ReadClaimNothing => (claiming_read(DAY_MS), 0),
        };
        self.client.expect_entries(&line, entries as u64).map(drop)
    }

    fn acknowledge(&mut self, count: usize) -> Result<()> {
        let kept = self.ids.len().checked_sub(count).context("the pending list ran out")?;
        let ids = self.ids.split_off(kept).join(" ");
        self.client.expect_integer(&format!("XACK ticks {GROUP} {ids}"), count as u64)
    }
}
