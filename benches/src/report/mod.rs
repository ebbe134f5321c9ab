//! Turns results into Markdown and a chart. Targets live here, beside the figures that they judge.

mod chart;
mod format;
mod growth;
mod million_streams;
mod moving;
mod replicas;
mod resources;
mod table;
mod throughput;

pub use chart::chart;

use crate::results::Results;

pub fn markdown(results: &Results) -> String {
    if results.figures.is_empty() {
        return String::new();
    }
    let tables = [
        throughput::tables(results),
        resources::tables(results),
        million_streams::tables(results),
        growth::tables(results),
        replicas::tables(results),
        moving::tables(results),
    ];
    tables.iter().flatten().fold(preamble(results), |text, table| text + &table.markdown())
}

fn preamble(results: &Results) -> String {
    let versions: Vec<_> =
        results.versions.iter().map(|(peer, version)| format!("{peer} {version}")).collect();
    let mut settings: Vec<_> = results
        .figures
        .iter()
        .map(|figure| {
            format!("`--seconds {} --scale {}`", figure.settings.seconds, figure.settings.scale)
        })
        .collect();
    settings.sort();
    settings.dedup();
    let mut text = format!(
        "{} on {}, with {}.\n",
        versions.join(", "),
        results.machines.join(" and "),
        settings.join(" and ")
    );
    if results.figures.iter().any(|figure| figure.settings.scale != 1.0) {
        text += "The targets are for `--scale 1`.\n";
    }
    text
}
