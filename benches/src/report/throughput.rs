//! The tables about speed.

use super::format;
use super::table::{Case, Table};
use crate::catalog::{Row, case};
use crate::peer::Peer::{Baseline, Kvrocks, Redis, Thalweg};
use crate::results::{Metric, Results};

pub struct Headline {
    pub row: Row,
    pub title: &'static str,
    /// The least multiple of Redis's rate.
    target: f64,
}

const fn headline(row: Row, title: &'static str, target: f64) -> Headline {
    Headline { row, title, target }
}

pub const HEADLINES: [Headline; 9] = [
    headline(Row::XaddSingle, "XADD ticks, 1 client", 1.2),
    headline(Row::XaddClients, "XADD ticks, 50 clients", 1.4),
    headline(Row::XaddPipelined, "XADD ticks, 50 clients, pipeline 32", 5.0),
    headline(Row::XaddStreams, "the same over 10,000 streams", 4.5),
    headline(Row::XaddCapped, "the same over 100 streams with `MAXLEN ~ 1000`", 5.5),
    headline(Row::XaddMulti, "the same on one stream, each pipeline in a MULTI", 4.5),
    headline(Row::XaddJson, "XADD 1 KB JSON, 50 clients, pipeline 32", 3.0),
    headline(Row::Consume, "8 consumers, XREADGROUP COUNT 100 and XACK", 7.0),
    headline(Row::Replay, "XRANGE replay, COUNT 1000, after a restart", 5.0),
];

const EVERYSEC: Headline = headline(Row::Everysec, "at `appendfsync everysec`", 4.0);
const ACL: Headline = headline(Row::Acl, "with a password and an ACL user", 4.0);
const CROSS_CHECK: Headline = headline(Row::CrossCheck, "measured by redis-benchmark", 4.0);

const SHORT_REPLAY: Headline = headline(Row::ShortReplay, "XRANGE replay of 500,000 ticks", 5.0);

const VALUES: [Headline; 4] = [
    headline(Row::Set, "SET, 50 clients, pipeline 32", 2.5),
    headline(Row::Zadd, "ZADD, 50 clients, pipeline 32", 2.5),
    headline(Row::WorkerLoop, "8 consumers, XREADGROUP and `MULTI; HINCRBY; XACK; EXEC`", 2.0),
    headline(Row::Bullmq, "BullMQ jobs", 1.0),
];

pub fn tables(results: &Results) -> Vec<Table> {
    let all = |case| HEADLINES.iter().map(move |headline| (headline, case));
    let variants = [(&EVERYSEC, case::PLAIN), (&ACL, case::ACL), (&CROSS_CHECK, case::PLAIN)];
    vec![
        against_redis(results, "Throughput", all(case::PLAIN)),
        against_redis(
            results,
            "Throughput with a password and an ACL user",
            all(case::ACL).chain([(&EVERYSEC, case::ACL)]),
        ),
        against_redis(results, "Variants of the pipelined row", variants),
        against_redis(
            results,
            "Other key types and scripts",
            VALUES.iter().map(|it| (it, case::PLAIN)),
        ),
        steadiness(results),
        lock_share(results),
        against_kvrocks(results),
        against_baseline(results),
        delivery(results),
        search(results),
        against_redis(results, "A short replay", [(&SHORT_REPLAY, case::PLAIN)]),
        scattered(results),
    ]
}

fn against_redis<'a>(
    results: &Results,
    title: &str,
    lines: impl IntoIterator<Item = (&'a Headline, &'a str)>,
) -> Table {
    let header = [
        "Workload",
        "Thalweg, entries/s",
        "Redis",
        "Ratio",
        "Target",
        "p50, Thalweg / Redis",
        "p99",
        "Server CPU per entry",
    ];
    let mut table = Table::new(title, &header);
    for (headline, name) in lines {
        let case = Case::new(results, headline.row, name);
        let ratio = case.against(Redis, Metric::Rate);
        let mut target = format!("≥ {}x", headline.target);
        let mut met = ratio.map(|ratio| ratio >= headline.target);
        if headline.row == Row::XaddPipelined {
            target += ", lower p99";
            met = met.zip(case.against(Redis, Metric::P99)).map(|(met, p99)| met && p99 < 1.0);
        }
        let rates = [
            case.show(Thalweg, Metric::Rate),
            case.show(Redis, Metric::Rate),
            format::times(ratio),
            format::verdict(&target, met),
        ];
        let costs =
            [Metric::P50, Metric::P99, Metric::CpuPerEntry].map(|metric| case.show_both(metric));
        table.line(headline.title, rates.into_iter().chain(costs));
    }
    table
}

/// What a reader needs to judge the medians: the runs behind them, and the client's share.
fn steadiness(results: &Results) -> Table {
    let header = [
        "Workload",
        "Thalweg's runs, entries/s",
        "Redis's runs",
        "Checkpoints in a run",
        "Client CPU per entry, Thalweg / Redis",
    ];
    let mut table = Table::new("The runs behind the medians", &header);
    for Headline { row, title, .. } in HEADLINES.into_iter().chain(VALUES) {
        let case = Case::new(results, row, case::PLAIN);
        let spread = |peer| case.show_runs(peer, Metric::Rate);
        let (checkpoints, client) =
            (case.show(Thalweg, Metric::Checkpoints), case.show_both(Metric::ClientCpuPerEntry));
        table.line(title, [spread(Thalweg), spread(Redis), checkpoints, client]);
    }
    table
}

/// What bounds the gain from more network threads. Only one of them can hold the lock at a time.
fn lock_share(results: &Results) -> Table {
    let header = ["Workload", "Lock held per entry", "Server CPU per entry", "Share", "Target"];
    let mut table = Table::new("The state lock", &header);
    for Headline { row, title, .. } in HEADLINES {
        let case = Case::new(results, row, case::PLAIN);
        let metrics = [Metric::LockPerEntry, Metric::CpuPerEntry];
        let [locked, cpu] = metrics.map(|metric| case.get(Thalweg, metric));
        let Some(share) = format::ratio(locked, cpu) else { continue };
        let target = (row == Row::XaddPipelined)
            .then(|| format::verdict("≤ a third", Some(share <= 1.0 / 3.0)));
        let times = metrics.map(|metric| case.show(Thalweg, metric));
        let judged = [format!("{:.0}%", share * 100.0), target.unwrap_or_default()];
        table.line(title, times.into_iter().chain(judged));
    }
    table
}

fn against_kvrocks(results: &Results) -> Table {
    let header =
        ["Workload", "Kvrocks, entries/s", "Thalweg's ratio", "p50", "p99", "Server CPU per entry"];
    let mut table = Table::new("Kvrocks", &header);
    for Headline { row, title, .. } in HEADLINES {
        let case = Case::new(results, row, case::PLAIN);
        let rates =
            [case.show(Kvrocks, Metric::Rate), format::times(case.against(Kvrocks, Metric::Rate))];
        let costs = [Metric::P50, Metric::P99, Metric::CpuPerEntry]
            .map(|metric| case.show(Kvrocks, metric));
        table.line(title, rates.into_iter().chain(costs));
    }
    table
}

fn against_baseline(results: &Results) -> Table {
    let header = [
        "Workload",
        "Thalweg, entries/s",
        "Baseline",
        "Ratio",
        "p99, Thalweg / baseline",
        "Server CPU per entry",
        "Thalweg's runs",
        "The baseline's runs",
    ];
    let mut table = Table::new("Against the baseline", &header);
    for Headline { row, title, .. } in HEADLINES.into_iter().chain([EVERYSEC, ACL, SHORT_REPLAY]) {
        for (name, note) in [(case::PLAIN, ""), (case::ACL, " (ACL)")] {
            let case = Case::new(results, row, name);
            if case.get(Baseline, Metric::Rate).is_none() {
                continue;
            }
            let both = |metric| [Thalweg, Baseline].map(|peer| case.show(peer, metric));
            let cells = (both(Metric::Rate).into_iter())
                .chain([format::times(case.against(Baseline, Metric::Rate))])
                .chain([Metric::P99, Metric::CpuPerEntry].map(|metric| both(metric).join(" / ")))
                .chain([Thalweg, Baseline].map(|peer| case.show_runs(peer, Metric::Rate)));
            table.line(format!("{title}{note}"), cells);
        }
    }
    table
}

fn delivery(results: &Results) -> Table {
    let case = Case::new(results, Row::Delivery, case::PLAIN);
    let header = ["Server", "Entries/s", "p50", "p99", "Slowest", "Server CPU per entry", "Target"];
    let mut table = Table::new("From append to delivery", &header);
    let met = case.against(Redis, Metric::P99).map(|ratio| ratio <= 1.0);
    for (peer, target) in [(Thalweg, format::verdict("p99 ≤ Redis's", met)), (Redis, String::new())]
    {
        let cells = [Metric::Rate, Metric::P50, Metric::P99, Metric::Slowest, Metric::CpuPerEntry];
        table.line(
            peer.to_string(),
            cells.map(|metric| case.show(peer, metric)).into_iter().chain([target]),
        );
    }
    table
}

fn search(results: &Results) -> Table {
    let header = [
        "Looking for",
        "XSEARCH, ticks/s",
        "Redis, XRANGE and a filter",
        "Ratio",
        "Target",
        "p99 of an XSEARCH",
        "Thalweg's runs",
    ];
    let mut table = Table::new("Search", &header);
    for name in [case::RARE, case::COMMON] {
        let case = Case::new(results, Row::Search, name);
        let met = case.get(Thalweg, Metric::Rate).map(|rate| rate >= 20e6);
        let cells = [
            case.show(Thalweg, Metric::Rate),
            case.show(Redis, Metric::Rate),
            format::times(case.against(Redis, Metric::Rate)),
            format::verdict("≥ 20 million", met),
            case.show(Thalweg, Metric::P99),
            case.show_runs(Thalweg, Metric::Rate),
        ];
        table.line(name, cells);
    }
    table
}

fn scattered(results: &Results) -> Table {
    let header = ["Command", "Server CPU per ID, Thalweg / Redis", "Ratio", "Target"];
    let mut table = Table::new("Scattered IDs", &header);
    for name in [case::CLAIM, case::DELETE] {
        let case = Case::new(results, Row::Scattered, name);
        let ratio = case.against(Redis, Metric::CpuPerEntry);
        let verdict = format::verdict("≤ 3x", ratio.map(|it| it <= 3.0));
        let cells = [case.show_both(Metric::CpuPerEntry), format::times(ratio), verdict];
        table.line(format!("{name} among {} entries", case.count()), cells);
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pipelined(thalweg_rate: f64, thalweg_p99: f64) -> String {
        let row = Row::XaddPipelined;
        let results = Results::default()
            .with(row, Thalweg, Metric::Rate, &[thalweg_rate])
            .with(row, Thalweg, Metric::P99, &[thalweg_p99])
            .with(row, Redis, Metric::Rate, &[100_000.0])
            .with(row, Redis, Metric::P99, &[0.02]);
        tables(&results)[0].markdown()
    }

    #[test]
    fn the_pipelined_row_needs_both_its_ratio_and_a_lower_p99() {
        assert!(
            pipelined(500_000.0, 0.01)
                .contains("| 500,000 | 100,000 | 5.00x | ≥ 5x, lower p99: met |")
        );
        assert!(pipelined(499_000.0, 0.01).contains("**missed**"));
        assert!(pipelined(900_000.0, 0.03).contains("**missed**"));
    }

    #[test]
    fn rows_that_were_not_run_are_left_out() {
        assert!(!pipelined(500_000.0, 0.01).contains("1 client"));
        assert!(tables(&Results::default()).iter().all(|table| table.markdown().is_empty()));
    }
}
