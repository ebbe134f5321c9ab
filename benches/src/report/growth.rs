//! The tables about how costs change with size and with other work.

use super::format;
use super::table::{Case, Table};
use crate::catalog::{PendingCommand, Row, case};
use crate::peer::Peer::{Redis, Thalweg};
use crate::results::{Metric, Results};

const GROWTH_WITHIN: f64 = 1.5;
const DISTURBED_P99_WITHIN: f64 = 3.0;
/// For a hundred times the readers or pending entries. The larger store misses more caches.
const COST_WITHIN: f64 = 3.0;
const IDLE_CPU_SHARE: f64 = 0.005;
const SLOWEST_REPLY_SECONDS: f64 = 0.5;

pub fn tables(results: &Results) -> Vec<Table> {
    vec![
        growth(results),
        interference(results),
        compaction(results),
        stragglers(results),
        blocked(results),
        pending(results),
    ]
}

fn sizes(results: &Results, row: Row) -> [Case<'_>; 2] {
    [case::SMALL, case::LARGE].map(|size| Case::new(results, row, size))
}

fn growth(results: &Results) -> Table {
    let [small, large] = sizes(results, Row::Growth);
    let columns = [&small, &large].map(|size| format!("{} ticks", size.count()));
    let mut table = Table::new("Growth", &["Measure", &columns[0], &columns[1], "Ratio", "Target"]);
    for (label, metric) in [
        ("Heap", Metric::Heap),
        ("First reply after kill -9", Metric::Start),
        ("Appends a second, pipelined", Metric::Rate),
        ("Random seek, p50", Metric::P50),
    ] {
        let ratio = format::ratio(large.get(Thalweg, metric), small.get(Thalweg, metric));
        let worsening =
            ratio.map(|ratio| if metric == Metric::Rate { ratio.recip() } else { ratio });
        let target = format::verdict(
            &format!("within {GROWTH_WITHIN}x"),
            worsening.map(|ratio| ratio <= GROWTH_WITHIN),
        );
        table.line(
            label,
            [
                small.show(Thalweg, metric),
                large.show(Thalweg, metric),
                format::times(ratio),
                target,
            ],
        );
    }
    table
}

fn interference(results: &Results) -> Table {
    let header = ["During", "Requests", "p50", "p99", "Slowest", "p99 against quiet", "Target"];
    let mut table = Table::new("Other clients' latency", &header);
    let cells = |case: &Case| {
        [Metric::Requests, Metric::P50, Metric::P99, Metric::Slowest]
            .map(|metric| case.show(Thalweg, metric))
            .into_iter()
    };
    let quiet = Case::new(results, Row::Interference, case::QUIET);
    table.line(case::QUIET, cells(&quiet).chain([String::new(), String::new()]));
    for name in case::DISTURBANCES {
        let case = Case::new(results, Row::Interference, name);
        let label = match name {
            case::COLD_REPLAY => {
                format!("{name} ({} from disk)", case.show(Thalweg, Metric::DiskRead))
            }
            case::TRIM => format!(
                "{name} ({} entries, {} freed)",
                case.count(),
                case.show(Thalweg, Metric::Disk)
            ),
            _ => name.to_owned(),
        };
        let ratio = format::ratio(case.get(Thalweg, Metric::P99), quiet.get(Thalweg, Metric::P99));
        let met = ratio.zip(case.get(Thalweg, Metric::Slowest)).map(|(ratio, slowest)| {
            ratio <= DISTURBED_P99_WITHIN && slowest < SLOWEST_REPLY_SECONDS
        });
        let target = format!(
            "≤ {DISTURBED_P99_WITHIN}x, none at {}",
            format::value(Metric::Slowest, Some(SLOWEST_REPLY_SECONDS))
        );
        table
            .line(label, cells(&case).chain([format::times(ratio), format::verdict(&target, met)]));
    }
    table
}

fn compaction(results: &Results) -> Table {
    let header = ["State", "Requests, Thalweg / Redis", "p50", "p99", "Slowest", "Against Redis's"];
    let mut table = Table::new("Latency while the state is rewritten", &header);
    for name in [case::MANY_STREAMS, case::MANY_PENDING] {
        let case = Case::new(results, Row::Compaction, name);
        let cells = [Metric::Requests, Metric::P50, Metric::P99, Metric::Slowest];
        let cells = cells.map(|metric| case.show_both(metric)).into_iter();
        let ratio = format::times(case.against(Redis, Metric::Slowest));
        table.line(format!("{} {name}", case.count()), cells.chain([ratio]));
    }
    table
}

fn stragglers(results: &Results) -> Table {
    let [all, alone, quiet, compacting] =
        [case::PLAIN, case::STREAM_ALONE, case::QUIET, case::COMPACTING]
            .map(|name| Case::new(results, Row::Stragglers, name));
    let mut table =
        Table::new("A queue with stragglers", &["Measure", "Thalweg", "Redis", "Target"]);
    let live = format!("Disk for {} live entries of {}", all.count(), quiet.count());
    for (label, case, metric) in [
        (&*live, &alone, Metric::Disk),
        ("The whole folder, with the commit log's fixed files", &all, Metric::Disk),
        ("Heap", &all, Metric::Heap),
    ] {
        table.line(label, [case.show(Thalweg, metric), case.show(Redis, metric), String::new()]);
    }
    let own = |figure: String| [figure, String::new(), String::new()];
    table.line(
        "From the last delete until the space is back",
        own(compacting.show(Thalweg, Metric::Elapsed)),
    );
    table.line("Other clients' p99, quiet", own(quiet.show(Thalweg, Metric::P99)));
    let ratio =
        format::ratio(compacting.get(Thalweg, Metric::P99), quiet.get(Thalweg, Metric::P99));
    let figure = format!("{} ({})", compacting.show(Thalweg, Metric::P99), format::times(ratio));
    let target = format!("≤ {DISTURBED_P99_WITHIN}x");
    let verdict = format::verdict(&target, ratio.map(|it| it <= DISTURBED_P99_WITHIN));
    table.line("The same during compaction", [figure, String::new(), verdict]);
    table
}

fn blocked(results: &Results) -> Table {
    let mut comparison = BySize::new(results, Row::Blocked, "Blocked readers", "readers");
    for layout in [case::ONE_GROUP, case::OWN_STREAMS] {
        comparison.line(format!("Idle CPU, readers {layout}"), layout, Metric::IdleCpu);
        comparison.line(
            format!("CPU per entry delivered, readers {layout}"),
            layout,
            Metric::CpuPerEntry,
        );
    }
    comparison.table
}

fn pending(results: &Results) -> Table {
    let mut comparison =
        BySize::new(results, Row::Pending, "Pending entries (median times)", "pending");
    for command in PendingCommand::ALL {
        comparison.line(command.title(), command.title(), Metric::P50);
    }
    comparison.line("Checkpoint after 100 acks", case::CHECKPOINT, Metric::P50);
    comparison.line("Bytes that it writes", case::CHECKPOINT, Metric::Written);
    comparison.table
}

/// A table of costs that should not follow the size, with Redis at the larger size beside them.
struct BySize<'a> {
    results: &'a Results,
    row: Row,
    table: Table,
}

impl<'a> BySize<'a> {
    fn new(results: &'a Results, row: Row, title: &str, noun: &str) -> Self {
        let [small, large] = sizes(results, row).map(|size| format!("{} {noun}", size.count()));
        let table = Table::new(
            title,
            &[
                "Measure",
                &format!("Thalweg, {small}"),
                &large,
                "Ratio",
                &format!("Redis, {large}"),
                "Target",
            ],
        );
        Self { results, row, table }
    }

    fn line(&mut self, label: impl Into<String>, name: &str, metric: Metric) {
        let [small, large] = [case::SMALL, case::LARGE]
            .map(|size| Case::new(self.results, self.row, case::at(size, name)));
        let cost = large.get(Thalweg, metric);
        // The ratio of two figures that are both next to nothing is noise.
        let (ratio, target) = if metric == Metric::IdleCpu {
            let target = format!("≤ {}", format::value(metric, Some(IDLE_CPU_SHARE)));
            (String::new(), format::verdict(&target, cost.map(|it| it <= IDLE_CPU_SHARE)))
        } else {
            let ratio = format::ratio(cost, small.get(Thalweg, metric));
            let met = ratio.map(|it| it <= COST_WITHIN);
            (format::times(ratio), format::verdict(&format!("within {COST_WITHIN}x"), met))
        };
        self.table.line(
            label,
            [
                small.show(Thalweg, metric),
                large.show(Thalweg, metric),
                ratio,
                large.show(Redis, metric),
                target,
            ],
        );
    }
}
