//! The load generator that measures Thalweg beside Redis. `docs/performance.md` has the method.

mod catalog;
mod cli;
mod load;
mod machine;
mod patience;
mod peer;
mod report;
mod results;
mod rows;
mod server;
mod wire;

use std::fs;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::cli::Cli;
use crate::results::Results;
use crate::rows::Lab;

fn main() -> ExitCode {
    match run(&Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(cli: &Cli) -> Result<()> {
    let mut results = Results::default();
    for path in &cli.load {
        results.merge(Results::load(path)?);
    }
    let failed = measure(cli, &mut results)?;
    io::stdout().write_all(report::markdown(&results).as_bytes())?;
    save(cli, &results)?;
    if let Some(path) = &cli.chart {
        fs::write(path, report::chart(&results)?)
            .with_context(|| format!("writing {}", path.display()))?;
    }
    ensure!(failed.is_empty(), "these rows failed and gave no figures: {}", failed.join(", "));
    Ok(())
}

/// Runs the chosen rows, and names those that failed.
fn measure(cli: &Cli, results: &mut Results) -> Result<Vec<String>> {
    let rows = cli.rows();
    let mut failed = Vec::new();
    if rows.is_empty() {
        return Ok(failed);
    }
    let lab = Lab::new(cli)?;
    let mut shelf = rows::Shelf::default();
    results.merge(lab.description()?);
    patience::catch_interrupts()?;
    for row in rows {
        let started = Instant::now();
        eprintln!("{}", row.name());
        match rows::run(row, &lab, &mut shelf) {
            Ok(measured) => results.merge(measured),
            Err(error) => {
                eprintln!("  failed: {error:#}");
                results.figures.retain(|loaded| loaded.key.row != row);
                failed.push(row.name());
            }
        }
        eprintln!("  took {:.0?}", started.elapsed());
        save(cli, results)?;
        if patience::check_interrupt().is_err() {
            break;
        }
    }
    Ok(failed)
}

fn save(cli: &Cli, results: &Results) -> Result<()> {
    cli.save.as_deref().map_or(Ok(()), |path| results.save(path))
}
