//! The tables about memory and disk.

use super::format::{self, MIB};
use super::table::{Case, Table};
use crate::catalog::{Row, case};
use crate::peer::Peer::{Redis, Thalweg};
use crate::results::{Metric, Results};

/// How far the queue's end may be from its beginning and still be called flat: above the noise
/// between runs, and far below steady growth over five periods.
const FLAT_WITHIN: f64 = 1.3;

pub fn tables(results: &Results) -> Vec<Table> {
    vec![queue(results), footprint(results), values(results), confined(results)]
}

fn queue(results: &Results) -> Table {
    let header = ["Period", "Entries/s, Thalweg / Redis", "Peak disk", "Heap", "p99"];
    let mut table = Table::new("A queue that deletes every entry", &header);
    let period = |number: usize| Case::new(results, Row::Queue, number.to_string());
    for number in 1..=case::QUEUE_PERIODS {
        let cells = [Metric::Rate, Metric::Disk, Metric::Heap, Metric::P99];
        table.line(number.to_string(), cells.map(|metric| period(number).show_both(metric)));
    }
    // The first period fills the log and the caches.
    let drift = |metric| {
        format::ratio(
            period(case::QUEUE_PERIODS).get(Thalweg, metric),
            period(2).get(Thalweg, metric),
        )
    };
    let cell = |metric, flat: fn(f64) -> bool| {
        format::verdict(&format!("{}, flat", format::times(drift(metric))), drift(metric).map(flat))
    };
    let cells = [
        cell(Metric::Rate, |drift| drift >= 1.0 / FLAT_WITHIN),
        cell(Metric::Disk, |drift| drift <= FLAT_WITHIN),
        format::times(drift(Metric::Heap)),
        format::times(drift(Metric::P99)),
    ];
    table.line("Thalweg's last against its second", cells);
    table
}

fn footprint(results: &Results) -> Table {
    let ticks = Case::new(results, Row::Footprint, case::PLAIN);
    let pending = Case::new(results, Row::Pending, case::LARGE);
    const AT_REST: &str = "The same 3 s after the last write";
    let streams = Case::new(results, Row::ManyStreams, case::PLAIN);
    let lines = [
        (format!("Heap (RssAnon) with {} ticks", ticks.count()), &ticks, Metric::Heap, 26.0 * MIB),
        (AT_REST.to_owned(), &ticks, Metric::HeapAtRest, 26.0 * MIB),
        ("Disk for them, log included".to_owned(), &ticks, Metric::Disk, 110.0 * MIB),
        ("First reply after kill -9 with them".to_owned(), &ticks, Metric::Start, 1.0),
        (
            format!("Heap per pending entry, of {}", pending.count()),
            &pending,
            Metric::HeapPerEntry,
            48.0,
        ),
        (
            format!("Heap with {} streams of 10 ticks, under `ulimit -n 1024`", streams.count()),
            &streams,
            Metric::Heap,
            90.0 * MIB,
        ),
        (AT_REST.to_owned(), &streams, Metric::HeapAtRest, 90.0 * MIB),
        ("Disk for them".to_owned(), &streams, Metric::Disk, 90.0 * MIB),
    ];
    let mut table = Table::new("Footprint", &["Measure", "Thalweg", "Redis", "Target"]);
    for (label, case, metric, most) in lines {
        let met = case.get(Thalweg, metric).map(|value| value <= most);
        let target = format::verdict(&format!("≤ {}", format::value(metric, Some(most))), met);
        table.line(label, [case.show(Thalweg, metric), case.show(Redis, metric), target]);
    }
    let met = streams.against(Redis, Metric::Start).map(|ratio| ratio <= 1.0);
    let [ours, theirs] = [Thalweg, Redis].map(|peer| streams.show(peer, Metric::Start));
    table.line(
        "First reply after kill -9 with them",
        [ours, theirs, format::verdict("≤ Redis's", met)],
    );
    table
}

fn values(results: &Results) -> Table {
    let header = ["Data", "Heap, Thalweg / Redis", "Target", "Disk", "First reply after kill -9"];
    let mut table = Table::new("Footprint of other key types", &header);
    for (row, what) in [(Row::SmallKeys, "small keys"), (Row::SortedSet, "members of a sorted set")]
    {
        let case = Case::new(results, row, case::PLAIN);
        let met = case.against(Redis, Metric::Heap).map(|ratio| ratio <= 1.0);
        let cells = [
            case.show_both(Metric::Heap),
            format::verdict("≤ Redis's", met),
            case.show_both(Metric::Disk),
            case.show_both(Metric::Start),
        ];
        table.line(format!("{} {what}", case.count()), cells);
    }
    table
}

fn confined(results: &Results) -> Table {
    let mut table = Table::new("Confined to 512 MiB, page cache included", &["Measure", "Thalweg"]);
    for (label, name, metric) in [
        ("On disk, in entries of 4 KiB", case::PLAIN, Metric::Disk),
        ("Appended, entries/s", case::APPEND, Metric::Rate),
        ("Slowest append", case::APPEND, Metric::Slowest),
        ("Replayed from cold, entries/s", case::REPLAY, Metric::Rate),
        ("Heap after the replay", case::PLAIN, Metric::Heap),
        ("The cgroup's peak", case::PLAIN, Metric::PeakMemory),
    ] {
        table.line(label, [Case::new(results, Row::Confined, name).show(Thalweg, metric)]);
    }
    table
}
