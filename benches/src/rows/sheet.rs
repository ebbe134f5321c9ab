//! Collects one row's figures.

use std::slice;
use std::time::Duration;

use anyhow::{Result, ensure};
use nix::unistd::Pid;

use crate::catalog::Row;
use crate::load::{Latencies, Tally};
use crate::peer::Peer;
use crate::results::{Key, Metric, Results, Settings};
use crate::server::{Server, usage};

/// A run, with the CPU time that both sides spent on it.
pub struct Run {
    pub tally: Tally,
    server_cpu: Duration,
    client_cpu: Duration,
    checkpoints: Option<u64>,
}

impl Run {
    pub fn of(server: &Server, load: impl FnOnce() -> Result<Tally>) -> Result<Self> {
        Self::of_several(server, slice::from_ref(server), load)
    }

    /// A run against `server`, with the CPU time of `all` summed.
    pub fn of_several(
        server: &Server,
        all: &[Server],
        load: impl FnOnce() -> Result<Tally>,
    ) -> Result<Self> {
        let cpu = || all.iter().map(|it| usage::cpu(it.pid()?)).sum::<Result<Duration>>();
        let checkpoints_before = server.checkpoints()?;
        let (server_before, client_before) = (cpu()?, usage::own_cpu(Pid::this())?);
        let tally = load()?;
        ensure!(tally.entries() > 0, "{} handled no entries", server.peer);
        Ok(Self {
            tally,
            server_cpu: cpu()?.saturating_sub(server_before),
            client_cpu: usage::own_cpu(Pid::this())? - client_before,
            checkpoints: server
                .checkpoints()?
                .zip(checkpoints_before)
                .map(|(after, before)| after - before),
        })
    }
}

pub struct Sheet {
    row: Row,
    settings: Settings,
    results: Results,
}

impl Sheet {
    pub fn new(row: Row, settings: Settings) -> Self {
        Self { row, settings, results: Results::default() }
    }

    pub fn finish(self) -> Results {
        self.results
    }

    pub fn record(&mut self, case: &str, peer: Peer, metric: Metric, value: f64) {
        let key = Key { row: self.row, case: case.to_owned(), peer, metric };
        self.results.record(key, self.settings, value);
    }

    /// Records the rate, the CPU time and the requests' latency.
    pub fn record_run(&mut self, case: &str, peer: Peer, run: &Run) {
        self.record_cost(case, peer, run);
        self.record_latencies(case, peer, &run.tally.requests);
    }

    pub fn record_cost(&mut self, case: &str, peer: Peer, run: &Run) {
        let entries = run.tally.entries() as f64;
        let rate = entries / run.tally.elapsed.as_secs_f64();
        eprintln!("{}", format!("  {peer}: {rate:.0} entries/s {case}").trim_end());
        self.record(case, peer, Metric::Rate, rate);
        if let Some(checkpoints) = run.checkpoints {
            self.record(case, peer, Metric::Checkpoints, checkpoints as f64);
        }
        self.record(case, peer, Metric::CpuPerEntry, run.server_cpu.as_secs_f64() / entries);
        // A run that timed no request had another process for its client.
        if run.tally.requests.count() > 0 {
            let client_cpu = run.client_cpu.as_secs_f64() / entries;
            self.record(case, peer, Metric::ClientCpuPerEntry, client_cpu);
        }
    }

    pub fn record_latencies(&mut self, case: &str, peer: Peer, latencies: &Latencies) {
        self.record(case, peer, Metric::Requests, latencies.count() as f64);
        for (metric, quantile) in [(Metric::P50, 0.5), (Metric::P99, 0.99), (Metric::Slowest, 1.0)]
        {
            self.record(case, peer, metric, latencies.quantile_seconds(quantile));
        }
    }
}
