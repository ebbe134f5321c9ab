//! The command line.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Parser, ValueEnum};

use crate::catalog::Row;
use crate::peer::Peer;

/// Runs Thalweg beside Redis and prints Markdown tables. Progress goes to standard error.
///
/// Exits 1 if a row could not be measured or failed its checks. A missed target is reported in the
/// tables, and is not a failure.
#[derive(Parser)]
pub struct Cli {
    /// The rows to run [default: all, or none with --load]
    #[arg(value_name = "ROW", value_parser = row_names())]
    rows: Vec<String>,

    /// Rows to leave out
    #[arg(long, value_name = "ROW", value_delimiter = ',', value_parser = row_names(), hide_possible_values = true)]
    skip: Vec<String>,

    /// The servers to measure
    #[arg(long, value_delimiter = ',', default_value = "thalweg,redis")]
    pub servers: Vec<Peer>,

    /// The length of one timed run
    #[arg(long, default_value_t = 3.0, value_parser = within(0.01, 3_600.0))]
    pub seconds: f64,

    /// Runs of each server in each row; the tables give their median
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=100))]
    pub rounds: u32,

    /// Multiplies the amount of stored data, keys, pending entries and blocked readers
    #[arg(long, default_value_t = 1.0, value_parser = within(0.0001, 4.0))]
    pub scale: f64,

    /// How often the failover row kills the leader
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=1_000))]
    pub failovers: u32,

    /// The length of the elections row
    #[arg(long, value_name = "SECONDS", default_value_t = 600.0, value_parser = within(0.01, 86_400.0))]
    pub elections_seconds: f64,

    /// The seeding row fails if the member has not caught up after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 600.0, value_parser = within(0.01, 86_400.0))]
    pub seeding_limit: f64,

    /// Appends a second during the seeding row [default: as many as the set takes]
    #[arg(long, value_name = "RATE", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub seeding_rate: Option<u32>,

    /// Run the throughput rows with a password and as an ACL user
    #[arg(long)]
    pub acl: bool,

    /// Start from saved results; later files and new runs replace the figures that they repeat
    #[arg(long, value_name = "FILE")]
    pub load: Vec<PathBuf>,

    /// Save the results as JSON, after each row
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,

    /// Draw the throughput table as an SVG chart
    #[arg(long, value_name = "FILE")]
    pub chart: Option<PathBuf>,

    /// A folder on the disk to measure; scratch folders come and go inside it [default: target/bench-data]
    #[arg(long)]
    pub dir: Option<PathBuf>,

    /// The daemon [default: this checkout's, built for release]
    #[arg(long, value_name = "PROGRAM")]
    pub thalweg_server: Option<PathBuf>,

    /// Another build of the daemon, to alternate with it in the throughput rows
    #[arg(long, value_name = "PROGRAM")]
    pub baseline_server: Option<PathBuf>,

    /// Redis 8.8
    #[arg(long, value_name = "PROGRAM", default_value = "redis-server")]
    pub redis_server: PathBuf,

    /// For the cross-check row
    #[arg(long, value_name = "PROGRAM", default_value = "redis-benchmark")]
    pub redis_benchmark: PathBuf,

    /// For the bullmq row, which finds its packages through NODE_PATH
    #[arg(long, value_name = "PROGRAM", default_value = "node")]
    pub node: PathBuf,

    /// Needed when --servers names it
    #[arg(long, value_name = "PROGRAM", default_value = "kvrocks")]
    pub kvrocks: PathBuf,

    /// The cgroup inside which the confined row makes its own [default: found from this process's]
    #[arg(long, value_name = "DIR")]
    pub cgroup_parent: Option<PathBuf>,
}

impl Cli {
    /// The chosen rows, in running order.
    pub fn rows(&self) -> BTreeSet<Row> {
        let chosen = if self.rows.is_empty() && self.load.is_empty() {
            expand(&["all"])
        } else {
            expand(&self.rows)
        };
        &chosen - &expand(&self.skip)
    }
}

fn row_names() -> PossibleValuesParser {
    let groups = [
        PossibleValue::new("all").help("Every row but elections, seeding and moving"),
        PossibleValue::new("throughput")
            .help("The headline table: the xadd rows, consume and replay"),
        PossibleValue::new("values").help("The rows from set to sorted-set"),
        PossibleValue::new("replicas").help("The rows from replicated-clients to rolling-restart"),
    ];
    let rows = Row::value_variants().iter().filter_map(Row::to_possible_value);
    PossibleValuesParser::new(groups.into_iter().chain(rows))
}

fn expand(names: &[impl AsRef<str>]) -> BTreeSet<Row> {
    let named = |row: &Row| {
        names.iter().any(|name| match name.as_ref() {
            "all" => !Row::LONG.contains(row),
            "throughput" => Row::THROUGHPUT.contains(row),
            "values" => Row::VALUES.contains(row),
            "replicas" => Row::REPLICAS.contains(row),
            name => name == row.name(),
        })
    };
    Row::value_variants().iter().copied().filter(named).collect()
}

fn within(least: f64, most: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| (least..=most).contains(number));
        number.ok_or_else(|| format!("expected a number from {least} to {most}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(line: &str) -> Vec<Row> {
        Cli::try_parse_from(line.split(' ')).unwrap().rows().into_iter().collect()
    }

    #[test]
    fn rows_are_chosen_by_name_and_run_in_their_own_order() {
        assert_eq!([rows("bench"), Row::LONG.to_vec()].concat(), Row::value_variants());
        assert_eq!(rows("bench all moving seeding elections"), Row::value_variants());
        assert_eq!(rows("bench replicas"), Row::REPLICAS);
        assert_eq!(rows("bench growth footprint"), [Row::Footprint, Row::Growth]);
        assert_eq!(rows("bench throughput --skip replay,consume"), Row::THROUGHPUT[..7]);
        assert_eq!(rows("bench --load old.json"), []);
    }

    #[test]
    fn senseless_values_are_refused() {
        for line in ["bench nothing", "bench --seconds nan", "bench --scale 0", "bench --rounds 0"]
        {
            assert!(Cli::try_parse_from(line.split(' ')).is_err(), "{line}");
        }
    }
}
