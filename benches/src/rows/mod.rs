//! The experiments. Each checks the server's state against what it counted, and a row that fails a
//! check gives no figures.

mod append;
mod blocked;
mod bullmq;
mod bystanders;
mod compaction;
mod confined;
mod cross_check;
mod delivery;
mod elections;
mod footprint;
mod growth;
mod interference;
mod lab;
mod million_streams;
mod moving;
mod outages;
mod pending;
mod queue;
mod read;
mod replicated;
mod roamers;
mod scattered;
mod search;
mod seeding;
mod sheet;
mod shelf;
mod steady_load;
mod steps;
mod stragglers;
mod values;

use anyhow::Result;

pub use lab::Lab;
pub use shelf::Shelf;

use crate::catalog::Row;
use crate::load::{Payload, Shape, Write};
use crate::results::Results;
use crate::server::{Access, Fsync};
use append::Workload;
use sheet::Sheet;

pub fn run(row: Row, lab: &Lab, shelf: &mut Shelf) -> Result<Results> {
    let mut sheet = Sheet::new(row, lab.settings);
    let outcome = dispatch(row, lab, shelf, &mut sheet);
    if outcome.is_err() {
        // The row may have left a shared server half changed, or dead.
        *shelf = Shelf::default();
    }
    outcome.map(|()| sheet.finish())
}

fn dispatch(row: Row, lab: &Lab, shelf: &mut Shelf, sheet: &mut Sheet) -> Result<()> {
    let pipelined = Workload::pipelined(lab.access);
    let shaped = |shape| Workload { shape, ..pipelined };
    let mut append = |workload| append::run(workload, lab, sheet);
    match row {
        Row::XaddSingle => append(Workload { clients: 1, pipeline: 1, ..pipelined }),
        Row::XaddClients => append(Workload { pipeline: 1, ..pipelined }),
        Row::XaddPipelined => append(pipelined),
        Row::XaddStreams => append(shaped(Shape { streams: 10_000, ..Shape::TICKS })),
        Row::XaddCapped => append(shaped(Shape::CAPPED)),
        Row::XaddMulti => append(Workload { is_transaction: true, ..pipelined }),
        Row::XaddJson => {
            append(shaped(Shape { name: "orders", payload: Payload::Json, ..Shape::TICKS }))
        }
        Row::Everysec => append(Workload { fsync: Fsync::EverySecond, ..pipelined }),
        Row::Acl => append(Workload::pipelined(Access::AclUser)),
        Row::CrossCheck => cross_check::run(lab, sheet),
        Row::Delivery => delivery::run(lab, sheet),
        Row::Queue => queue::run(lab, sheet),
        Row::Set => values::write(Write::Set, lab, sheet),
        Row::Zadd => values::write(Write::Zadd, lab, sheet),
        Row::WorkerLoop => values::worker_loop(lab, sheet),
        Row::Bullmq => bullmq::run(lab, sheet),
        Row::SmallKeys => values::heap(Write::Set, lab, sheet),
        Row::SortedSet => values::heap(Write::Zadd, lab, sheet),
        Row::Footprint => footprint::one_stream(lab, shelf, sheet),
        Row::Replay => read::replay(lab, shelf, sheet),
        Row::ShortReplay => read::short_replay(lab, shelf, sheet),
        Row::Search => search::run(lab, shelf, sheet),
        Row::Consume => read::consume(lab, shelf, sheet),
        Row::ManyStreams => footprint::many_streams(lab, sheet),
        Row::MillionStreams => million_streams::run(lab, sheet),
        Row::Flush => million_streams::heap_after_flush(lab, sheet),
        Row::Pending => pending::run(lab, sheet),
        Row::Scattered => scattered::run(lab, sheet),
        Row::Blocked => blocked::run(lab, sheet),
        Row::Growth => growth::run(lab, shelf, sheet),
        Row::Interference => interference::run(lab, shelf, sheet),
        Row::Compaction => compaction::run(lab, sheet),
        Row::Stragglers => stragglers::run(lab, sheet),
        Row::Confined => confined::run(lab, sheet),
        Row::ReplicatedClients => replicated::run(1, lab, sheet),
        Row::ReplicatedPipelined => replicated::run(append::PIPELINE, lab, sheet),
        Row::Failover => outages::failover(lab, sheet),
        Row::RollingRestart => outages::rolling_restart(lab, sheet),
        Row::Elections => elections::run(lab, sheet),
        Row::Seeding => seeding::run(lab, sheet),
        Row::Moving => moving::run(lab, sheet),
    }
}
