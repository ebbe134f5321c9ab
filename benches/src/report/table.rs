//! A Markdown table, and a handle on the figures that fill its cells.

use super::format;
use crate::catalog::Row;
use crate::peer::Peer;
use crate::results::{Metric, Results};

pub struct Table {
    title: String,
    header: Vec<String>,
    lines: Vec<Vec<String>>,
}

impl Table {
    pub fn new(title: impl Into<String>, header: &[&str]) -> Self {
        let header = header.iter().map(|&name| name.to_owned()).collect();
        Self { title: title.into(), header, lines: Vec::new() }
    }

    pub fn line(&mut self, label: impl Into<String>, cells: impl IntoIterator<Item = String>) {
        self.lines.push(std::iter::once(label.into()).chain(cells).collect());
    }

    /// Lines without a figure are left out, and so is a table without lines.
    pub fn markdown(&self) -> String {
        let figures = |cells: &&Vec<String>| cells[1..].iter().any(|cell| is_figure(cell));
        let line = |cells: &Vec<String>| format!("| {} |\n", cells.join(" | "));
        let body: String = self.lines.iter().filter(figures).map(line).collect();
        if body.is_empty() {
            return body;
        }
        let rule = "--:|".repeat(self.header.len() - 1);
        format!("\n### {}\n\n{}|---|{rule}\n{body}", self.title, line(&self.header))
    }
}

fn is_figure(cell: &str) -> bool {
    cell.split(" / ").any(|part| part.starts_with(|first: char| first.is_ascii_digit()))
}

/// The figures of one case of one row.
pub struct Case<'a> {
    pub results: &'a Results,
    pub row: Row,
    pub name: String,
}

impl<'a> Case<'a> {
    pub fn new(results: &'a Results, row: Row, name: impl Into<String>) -> Self {
        Self { results, row, name: name.into() }
    }

    pub fn get(&self, peer: Peer, metric: Metric) -> Option<f64> {
        self.results.median(self.row, &self.name, peer, metric)
    }

    pub fn show(&self, peer: Peer, metric: Metric) -> String {
        format::value(metric, self.get(peer, metric))
    }

    /// The largest of the runs' values.
    pub fn worst(&self, peer: Peer, metric: Metric) -> Option<f64> {
        self.results.values(self.row, &self.name, peer, metric).pop()
    }

    /// Every run's value, in rising order.
    pub fn show_runs(&self, peer: Peer, metric: Metric) -> String {
        let values = self.results.values(self.row, &self.name, peer, metric);
        let shown: Vec<_> = values.iter().map(|&it| format::value(metric, Some(it))).collect();
        if shown.is_empty() { format::MISSING.to_owned() } else { shown.join("; ") }
    }

    /// "Thalweg's / Redis's".
    pub fn show_both(&self, metric: Metric) -> String {
        format!("{} / {}", self.show(Peer::Thalweg, metric), self.show(Peer::Redis, metric))
    }

    /// Thalweg's figure as a multiple of a peer's.
    pub fn against(&self, peer: Peer, metric: Metric) -> Option<f64> {
        format::ratio(self.get(Peer::Thalweg, metric), self.get(peer, metric))
    }

    /// The size of the case, from whichever server was measured.
    pub fn count(&self) -> String {
        let count = |peer| self.get(peer, Metric::Count);
        format::value(Metric::Count, count(Peer::Thalweg).or(count(Peer::Redis)))
    }
}
