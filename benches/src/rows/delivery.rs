//! The time from sending an XADD to its entry's arrival at a blocked group reader.

use anyhow::{Result, ensure};

use super::sheet::{Run, Sheet};
use super::{Lab, steps};
use crate::catalog::case::PLAIN;
use crate::load::{Driver, Feed, PacedAppender, Shape, Worker};
use crate::server::Setup;

const ENTRIES_PER_SECOND: u32 = 10_000;

pub fn run(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    let shape = Shape::TICKS;
    for peer in lab.alternation() {
        let server = lab.start(peer, Setup::default())?;
        steps::create_groups(&server, &shape.keys())?;
        // One producer and one reader, so entries arrive in the order in which they were sent.
        let producer = |_| PacedAppender { feed: Feed::endless(shape), followed: true };
        let mut driver = Driver::new(server.endpoint())?
            .with(1, |number| Worker::blocking(shape.name, number))?
            .with_paced(1, ENTRIES_PER_SECOND, producer)?;
        let warm_up = driver.run_for(lab.warm_up())?;
        let run = Run::of(&server, || driver.run_for(lab.long_run_length()))?;

        ensure!(run.tally.read == run.tally.appended, "{peer} did not deliver every entry");
        steps::check_stored(&server, shape, warm_up.appended + run.tally.appended)?;
        steps::check_acknowledged(&server, &shape.keys(), &run.tally)?;
        sheet.record_cost(PLAIN, peer, &run);
        sheet.record_latencies(PLAIN, peer, &run.tally.deliveries);
    }
    Ok(())
}
