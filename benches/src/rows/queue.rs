//! A queue whose workers delete what they finish, followed over time on one server.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::read::CONSUMERS;
use super::sheet::{Run, Sheet};
use super::{Lab, steps};
use crate::catalog::case::QUEUE_PERIODS;
use crate::load::{Driver, Feed, Finish, QueueClient, Shape, Worker};
use crate::results::Metric;
use crate::server::{Setup, folder, usage};

/// Long enough that entries reach a checkpoint before they are deleted.
const BACKLOG: u64 = 100_000;
const SAMPLING: Duration = Duration::from_millis(100);

pub fn run(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    let shape = Shape::TICKS;
    let backlog = lab.scaled(BACKLOG, 1_000);
    for peer in lab.rivals() {
        let server = lab.start(peer, Setup::default())?;
        steps::create_groups(&server, &shape.keys())?;
        steps::fill(&server, shape, backlog)?;
        let feed = Feed::endless(shape);
        let client = |number| {
            QueueClient::new(feed.clone(), Worker::new(shape.name, number, Finish::Delete))
        };
        let mut driver = Driver::new(server.endpoint())?.with(CONSUMERS, client)?;
        for period in 1..=QUEUE_PERIODS {
            // Disk use is a saw-tooth, so a period's peak says more than its last value.
            let mut disk = Vec::new();
            let run = Run::of(&server, || {
                driver.run_until(|elapsed| {
                    if elapsed >= SAMPLING * disk.len() as u32 {
                        disk.push(folder::disk_bytes(&server.data()));
                    }
                    elapsed >= lab.run_length()
                })
            })?;
            let peak =
                disk.into_iter().try_fold(0, |peak, bytes| bytes.map(|bytes| bytes.max(peak)))?;

            ensure!(run.tally.read == run.tally.appended, "{peer} gave a short batch");
            steps::check_acknowledged(&server, &shape.keys(), &run.tally)?;
            steps::check_stored(&server, shape, backlog)?;
            let case = period.to_string();
            sheet.record_run(&case, peer, &run);
            sheet.record(&case, peer, Metric::Count, run.tally.read as f64);
            sheet.record(&case, peer, Metric::Disk, peak as f64);
            sheet.record(&case, peer, Metric::Heap, usage::heap_bytes(server.pid()?)? as f64);
        }
    }
    Ok(())
}
