//! The pipelined row again, measured by a client that is not ours.

use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::Lab;
use super::append::{CLIENTS, PIPELINE};
use super::sheet::Sheet;
use crate::catalog::case::PLAIN;
use crate::results::Metric;
use crate::server::{Server, Setup};

/// It can vary an entry only by putting random twelve-digit numbers in it.
const REQUEST: &str = "XADD ticks * symbol BBCA price 9530 prevPrice 9525 volume 12000 ts __rand_int__ seq __rand_int__";
const BATCH: u64 = CLIENTS as u64 * PIPELINE;

pub fn run(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    for peer in lab.alternation() {
        let server = lab.start(peer, Setup::default())?;
        // It runs for a count, not a time, so a warm-up finds the count that fills a run.
        let warm_up = BATCH * (10.0 * lab.settings.seconds).ceil() as u64;
        let [rate, ..] = redis_benchmark(lab, &server, warm_up)?;
        let requests = ((rate * lab.settings.seconds) as u64).next_multiple_of(BATCH).max(BATCH);
        let [rate, p50_ms, p99_ms] = redis_benchmark(lab, &server, requests)?;

        server.admin()?.expect_integer("XLEN ticks", warm_up + requests)?;
        eprintln!("  {peer}: {rate:.0} entries/s");
        sheet.record(PLAIN, peer, Metric::Rate, rate);
        sheet.record(PLAIN, peer, Metric::P50, p50_ms / 1e3);
        sheet.record(PLAIN, peer, Metric::P99, p99_ms / 1e3);
    }
    Ok(())
}

/// The rate, p50 and p99.
fn redis_benchmark(lab: &Lab, server: &Server, requests: u64) -> Result<[f64; 3]> {
    let flags = format!(
        "-h 127.0.0.1 -p {} -c {CLIENTS} -P {PIPELINE} -n {requests} -r 100000 --csv {REQUEST}",
        server.port()
    );
    let output = Command::new(&lab.redis_benchmark).args(flags.split(' ')).output()?;
    ensure!(
        output.status.success(),
        "redis-benchmark failed: {:?}",
        String::from_utf8_lossy(&output.stderr)
    );
    let csv = String::from_utf8_lossy(&output.stdout);
    let mut lines =
        csv.lines().rev().map(|line| line.split(',').map(|cell| cell.trim_matches('"')));
    let (Some(values), Some(names)) = (lines.next(), lines.next()) else {
        bail!("redis-benchmark printed no table");
    };
    let column = |wanted: &str| {
        let cell = names.clone().zip(values.clone()).find(|(name, _)| *name == wanted);
        let number = cell
            .and_then(|(_, value)| value.parse::<f64>().ok())
            .filter(|number| number.is_finite());
        number.with_context(|| format!("redis-benchmark gave no {wanted}"))
    };
    Ok([column("rps")?, column("p50_latency_ms")?, column("p99_latency_ms")?])
}
