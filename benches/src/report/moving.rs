//! The tables of the row that moves a stream from Redis and back.

use super::format;
use super::table::{Case, Table};
use crate::catalog::Row;
use crate::catalog::case::{
    CUTOVER, EXPORT_FILE, EXPORT_SERVER, FINAL_PASS, IMPORT_FILE, IMPORT_SERVER, REPLICAOF,
};
use crate::peer::Peer::{Baseline, Redis, Thalweg};
use crate::results::Metric::{Elapsed, Heap, Rate};
use crate::results::Results;

pub fn tables(results: &Results) -> Vec<Table> {
    let case = |name| Case::new(results, Row::Moving, name);
    let header = ["Way", "Entries/s", "Runs", "Peak heap", "Beside", "Ratio"];
    let mut rates = Table::new("Moving a stream", &header);
    for name in [REPLICAOF, IMPORT_FILE, IMPORT_SERVER, EXPORT_FILE, EXPORT_SERVER] {
        let (case, other) = (case(name), if name == REPLICAOF { Redis } else { Baseline });
        let own =
            [case.show(Thalweg, Rate), case.show_runs(Thalweg, Rate), case.show(Thalweg, Heap)];
        let beside = case.against(other, Rate).map(|ratio| {
            [format!("{other}: {}", case.show(other, Rate)), format::times(Some(ratio))]
        });
        rates.line(name, own.into_iter().chain(beside.unwrap_or_default()));
    }
    let mut pauses = Table::new("How long writers wait", &["Step", "Median", "Runs"]);
    for name in [CUTOVER, FINAL_PASS] {
        let case = case(name);
        pauses.line(name, [case.show(Thalweg, Elapsed), case.show_runs(Thalweg, Elapsed)]);
    }
    vec![rates, pauses]
}
