//! The tables about replica sets.

use super::format;
use super::table::{Case, Table};
use crate::catalog::{Row, case};
use crate::peer::Peer::{Redis, Thalweg};
use crate::results::{Metric, Results};

/// Each with its least multiple of Redis's rate.
const APPENDS: [(Row, &str, f64); 2] = [
    (Row::ReplicatedClients, "XADD ticks, 50 clients", 2.0),
    (Row::ReplicatedPipelined, "XADD ticks, 50 clients, pipeline 32", 3.0),
];
const FAILOVER_SECONDS: f64 = 2.0;
const RESTART_SECONDS: f64 = 0.3;

pub fn tables(results: &Results) -> Vec<Table> {
    vec![
        appends(results),
        failover(results),
        rolling_restart(results),
        elections(results),
        seeding(results),
    ]
}

fn appends(results: &Results) -> Table {
    let header = [
        "Workload",
        "Thalweg, entries/s",
        "Redis",
        "Ratio",
        "Target",
        "p50, Thalweg / Redis",
        "p99",
        "CPU per entry, all three",
        "Thalweg's runs",
        "Redis's runs",
    ];
    let mut table = Table::new("Three servers, with every write on two disks", &header);
    for (row, title, least) in APPENDS {
        for (name, label) in
            [(case::PLAIN, title), (case::AT_ITS_BEST, "the same, each at its best")]
        {
            let case = Case::new(results, row, name);
            let ratio = case.against(Redis, Metric::Rate);
            let target = format::verdict(&format!("≥ {least}x"), ratio.map(|it| it >= least));
            let cells = ([Thalweg, Redis].map(|peer| case.show(peer, Metric::Rate)).into_iter())
                .chain([format::times(ratio), target])
                .chain([Metric::P50, Metric::P99, Metric::CpuPerEntry].map(|it| case.show_both(it)))
                .chain([Thalweg, Redis].map(|peer| case.show_runs(peer, Metric::Rate)));
            table.line(label, cells);
        }
    }
    table
}

fn failover(results: &Results) -> Table {
    let case = Case::new(results, Row::Failover, case::PLAIN);
    let header = ["Measure", "Median", "Worst", "Target", "Acknowledged writes, all kept"];
    let mut table =
        Table::new("From kill -9 of the leader to the next acknowledged write", &header);
    let met = case.get(Thalweg, Metric::Gap).map(|median| median < FAILOVER_SECONDS);
    let cells = [
        case.show(Thalweg, Metric::Gap),
        format::value(Metric::Gap, case.worst(Thalweg, Metric::Gap)),
        format::verdict(&format!("median under {FAILOVER_SECONDS} s"), met),
        case.show(Thalweg, Metric::Requests),
    ];
    table.line(format!("{} failovers", case.count()), cells);
    table
}

fn rolling_restart(results: &Results) -> Table {
    let header =
        ["Restarted", "Longest gap for all clients, median / worst", "For one client", "Target"];
    let mut table = Table::new("A rolling restart under load", &header);
    for name in case::RESTARTED {
        let case = Case::new(results, Row::RollingRestart, name);
        let gaps = [Metric::Gap, Metric::ClientGap].map(|metric| {
            let worst = format::value(metric, case.worst(Thalweg, metric));
            format!("{} / {worst}", case.show(Thalweg, metric))
        });
        let met = case.worst(Thalweg, Metric::ClientGap).map(|worst| worst < RESTART_SECONDS);
        let most = format::value(Metric::Gap, Some(RESTART_SECONDS));
        table.line(
            name,
            gaps.into_iter().chain([format::verdict(&format!("all under {most}"), met)]),
        );
    }
    table
}

fn elections(results: &Results) -> Table {
    let case = Case::new(results, Row::Elections, case::PLAIN);
    let header = [
        "Length",
        "Elections",
        "Target",
        "Entries/s",
        "p99",
        "Slowest",
        "A member's peak disk",
        "Peak heap",
    ];
    let mut table = Table::new("Elections at full load", &header);
    let met = case.get(Thalweg, Metric::Elections).map(|elections| elections == 0.0);
    let rest = [Metric::Rate, Metric::P99, Metric::Slowest, Metric::Disk, Metric::Heap];
    let cells = [case.show(Thalweg, Metric::Elections), format::verdict("none", met)];
    table.line(
        case.show(Thalweg, Metric::Elapsed),
        cells.into_iter().chain(rest.map(|metric| case.show(Thalweg, metric))),
    );
    table
}

fn seeding(results: &Results) -> Table {
    let mut table = Table::new("Seeding a wiped member under load", &["Measure", "Thalweg"]);
    for (label, name, metric) in [
        ("Random bytes stored, equal afterwards", case::PLAIN, Metric::Written),
        ("From its start until it votes", case::PLAIN, Metric::Elapsed),
        ("Copies that it installed", case::RECEIVER, Metric::Count),
        ("Appended before, entries/s", case::BEFORE, Metric::Rate),
        ("Appended meanwhile, entries/s", case::PLAIN, Metric::Rate),
        ("Slowest append meanwhile", case::PLAIN, Metric::Slowest),
        ("Elections meanwhile", case::PLAIN, Metric::Elections),
        ("The sender's peak heap", case::SENDER, Metric::Heap),
        ("The receiver's peak heap", case::RECEIVER, Metric::Heap),
    ] {
        table.line(label, [Case::new(results, Row::Seeding, name).show(Thalweg, metric)]);
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failovers_are_judged_by_their_median_and_show_their_worst() {
        let table = |gaps: &[f64]| {
            failover(&Results::default().with(Row::Failover, Thalweg, Metric::Gap, gaps)).markdown()
        };
        assert!(table(&[1.0, 9.0, 1.5]).contains("| 1.50 s | 9.00 s | median under 2 s: met |"));
        assert!(table(&[1.0, 2.0, 2.5]).contains("**missed**"));
    }

    #[test]
    fn rows_that_were_not_run_are_left_out() {
        assert!(tables(&Results::default()).iter().all(|table| table.markdown().is_empty()));
    }
}
