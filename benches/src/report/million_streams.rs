//! The table about very many streams.

use super::format;
use super::table::{Case, Table};
use crate::catalog::{Row, case};
use crate::peer::Peer::{self, Redis, Thalweg};
use crate::results::{Metric, Results};

const PAUSE_SECONDS: f64 = 0.05;
/// For ten times the streams.
const START_WITHIN: f64 = 11.0;
const HEAP_SHARE: f64 = 0.25;

pub fn tables(results: &Results) -> Vec<Table> {
    let mut table = Table::new("Very many streams", &["Measure", "Thalweg", "Redis", "Target"]);
    let of_row = |name| Case::new(results, Row::MillionStreams, name);
    let (small, large) = (of_row(case::SMALL), of_row(case::LARGE));
    for name in case::FATES {
        let (case, metric) = (of_row(name), Metric::Slowest);
        let target = format!("≤ {}", format::value(metric, Some(PAUSE_SECONDS)));
        let target =
            format::verdict(&target, case.get(Thalweg, metric).map(|it| it <= PAUSE_SECONDS));
        table.line(
            format!("Another client's slowest append while {} streams {name}", large.count()),
            [case.show(Thalweg, metric), case.show(Redis, metric), target],
        );
    }
    let label = format!("First reply after kill -9, against {} streams", small.count());
    table.line(label, ratios(&large, &small, Metric::Start, START_WITHIN));

    let [after, before] = [case::PLAIN, case::BEFORE].map(|it| Case::new(results, Row::Flush, it));
    let label = format!("Heap 20 s after FLUSHALL of {} streams, against before", after.count());
    table.line(label, ratios(&after, &before, Metric::Heap, HEAP_SHARE));
    vec![table]
}

/// Each server's figure for `one` as a multiple of that for `other`, and Thalweg's verdict.
fn ratios(one: &Case, other: &Case, metric: Metric, most: f64) -> [String; 3] {
    let ratio = |peer| format::ratio(one.get(peer, metric), other.get(peer, metric));
    let cell = |peer: Peer| {
        let (one, other) = (one.show(peer, metric), other.show(peer, metric));
        format!("{one} / {other}, {}", format::times(ratio(peer)))
    };
    let met = ratio(Thalweg).map(|it| it <= most);
    [cell(Thalweg), cell(Redis), format::verdict(&format!("≤ {most}x"), met)]
}
