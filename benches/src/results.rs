//! Measured figures, and the JSON file that keeps them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::catalog::Row;
use crate::peer::Peer;

/// Times are in seconds and sizes in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Metric {
    /// Entries a second.
    Rate,
    P50,
    P99,
    Slowest,
    Requests,
    Checkpoints,
    CpuPerEntry,
    ClientCpuPerEntry,
    /// The time for which the state lock is held.
    LockPerEntry,
    /// CPU seconds a second.
    IdleCpu,
    /// How many entries, streams or readers the case had.
    Count,
    Heap,
    HeapAtRest,
    HeapPerEntry,
    PeakMemory,
    Disk,
    DiskRead,
    Written,
    Start,
    Elapsed,
    /// The longest time in which no client had a write acknowledged.
    Gap,
    /// The longest time between two acknowledgements to one client.
    ClientGap,
    Elections,
}

/// The flags that change what a figure means.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub seconds: f64,
    pub scale: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Key {
    pub row: Row,
    pub case: String,
    pub peer: Peer,
    pub metric: Metric,
}

#[derive(Serialize, Deserialize)]
pub struct Figure {
    #[serde(flatten)]
    pub key: Key,
    #[serde(flatten)]
    pub settings: Settings,
    /// One value for each run.
    pub values: Vec<f64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    pub machines: Vec<String>,
    pub versions: BTreeMap<Peer, String>,
    pub figures: Vec<Figure>,
}

impl Results {
    pub fn load(path: &Path) -> Result<Self> {
        let read = || Ok::<_, anyhow::Error>(serde_json::from_slice(&fs::read(path)?)?);
        read().with_context(|| format!("reading {}", path.display()))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        fs::write(path, serde_json::to_string_pretty(self)? + "\n")
            .with_context(|| format!("writing {}", path.display()))
    }

    pub fn record(&mut self, key: Key, settings: Settings, value: f64) {
        match self.figures.iter_mut().find(|figure| figure.key == key) {
            Some(figure) => figure.values.push(value),
            None => self.figures.push(Figure { key, settings, values: vec![value] }),
        }
    }

    /// A newer figure replaces the older one: pooling them would mix builds in one median.
    pub fn merge(&mut self, newer: Self) {
        self.figures.retain(|old| newer.figures.iter().all(|new| new.key != old.key));
        self.figures.extend(newer.figures);
        self.versions.extend(newer.versions);
        self.machines.extend(newer.machines);
        self.machines.sort();
        self.machines.dedup();
    }

    /// Every run's value, in rising order.
    pub fn values(&self, row: Row, case: &str, peer: Peer, metric: Metric) -> Vec<f64> {
        let key = Key { row, case: case.to_owned(), peer, metric };
        let figure = self.figures.iter().find(|figure| figure.key == key);
        let mut values = figure.map(|figure| figure.values.clone()).unwrap_or_default();
        values.sort_by(f64::total_cmp);
        values
    }

    pub fn median(&self, row: Row, case: &str, peer: Peer, metric: Metric) -> Option<f64> {
        let values = self.values(row, case, peer, metric);
        let upper = values.get(values.len() / 2)?;
        Some((values[(values.len() - 1) / 2] + upper) / 2.0)
    }
}

#[cfg(test)]
impl Results {
    pub fn with(mut self, row: Row, peer: Peer, metric: Metric, values: &[f64]) -> Self {
        for &value in values {
            let key = Key { row, case: String::new(), peer, metric };
            self.record(key, Settings { seconds: 3.0, scale: 1.0 }, value);
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saved_figure_survives_a_merge_unless_it_was_measured_again() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("results.json");
        let older = Results::default()
            .with(Row::Replay, Peer::Thalweg, Metric::Rate, &[100.0, 100.0, 100.0])
            .with(Row::Replay, Peer::Redis, Metric::Rate, &[9.0, 1.0, 2.0]);
        older.save(&path).unwrap();

        let mut merged = Results::load(&path).unwrap();
        merged.merge(Results::default().with(
            Row::Replay,
            Peer::Thalweg,
            Metric::Rate,
            &[8.0, 4.0],
        ));
        let rate = |peer| merged.median(Row::Replay, "", peer, Metric::Rate);
        assert_eq!(
            [Peer::Thalweg, Peer::Redis, Peer::Kvrocks].map(rate),
            [Some(6.0), Some(2.0), None]
        );
    }
}
