//! What blocked readers cost: while nothing happens, and for each append that wakes one of them.

use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::sheet::{Run, Sheet};
use super::{Lab, steps};
use crate::catalog::case;
use crate::load::{Driver, Feed, PacedAppender, Shape, Worker};
use crate::patience;
use crate::peer::Peer;
use crate::results::Metric;
use crate::server::{Setup, usage};

const FEW_READERS: u64 = 50;
const READERS: u64 = 5_000;
const APPENDS_PER_SECOND: u32 = 250;

pub fn run(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    for peer in lab.rivals() {
        for (size, readers) in
            [(case::SMALL, FEW_READERS), (case::LARGE, lab.scaled(READERS, FEW_READERS))]
        {
            sheet.record(size, peer, Metric::Count, readers as f64);
            for (layout, streams) in [(case::ONE_GROUP, 1), (case::OWN_STREAMS, readers as usize)] {
                let shape = Shape { streams, ..Shape::TICKS };
                measure(lab, peer, shape, readers as usize, &case::at(size, layout), sheet)?;
            }
        }
    }
    Ok(())
}

fn measure(
    lab: &Lab,
    peer: Peer,
    shape: Shape,
    readers: usize,
    case: &str,
    sheet: &mut Sheet,
) -> Result<()> {
    let keys = shape.keys();
    let window = lab.run_length() / 3;
    let server = lab.start(peer, Setup::default())?;
    steps::create_groups(&server, &keys)?;
    let producer = |_| PacedAppender { feed: Feed::endless(shape), followed: true };
    let mut driver = Driver::new(server.endpoint())?
        .with(readers, |number| Worker::blocking(&keys[number % keys.len()], number))?
        .with_paced(1, APPENDS_PER_SECOND, producer)?;
    let warm_up = driver.run_for(lab.warm_up())?;
    let mut admin = server.admin()?;
    patience::wait_for("the readers to block", || {
        Ok(admin.info("clients", "blocked_clients")? == readers.to_string())
    })?;
    server.settle()?;

    let (started, cpu_before) = (Instant::now(), usage::cpu(server.pid()?)?);
    thread::sleep(window);
    let idle_cpu = usage::cpu(server.pid()?)?.saturating_sub(cpu_before);
    sheet.record(case, peer, Metric::IdleCpu, idle_cpu.div_duration_f64(started.elapsed()));

    // Waking readers that it cannot serve would show as CPU that grows with their number.
    let run = Run::of(&server, || driver.run_for(window))?;
    ensure!(run.tally.read == run.tally.appended, "{peer} did not deliver each entry once");
    steps::check_stored(&server, shape, warm_up.appended + run.tally.appended)?;
    steps::check_acknowledged(&server, &keys, &run.tally)?;
    sheet.record_cost(case, peer, &run);
    Ok(())
}
