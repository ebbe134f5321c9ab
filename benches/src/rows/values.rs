//! Strings, hashes and sorted sets: their speed, alone and with a stream, and their size.

use anyhow::{Result, ensure};

use super::append::{CLIENTS, PIPELINE};
use super::read::CONSUMERS;
use super::sheet::{Run, Sheet};
use super::shelf::Footprint;
use super::{Lab, footprint, steps};
use crate::catalog::case::PLAIN;
use crate::load::{Counter, Driver, Names, Shape, TOTAL, Write, Writer};
use crate::server::{Server, Setup};

const NAMES: u64 = 1_000_000;
const BACKLOG: u64 = 2_000_000;

fn writers(server: &Server, write: Write, names: &Names) -> Result<Driver> {
    let writer = |_| Writer { write, names: names.clone(), pipeline: PIPELINE };
    Driver::new(server.endpoint())?.with(CLIENTS, writer)
}

pub fn write(write: Write, lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    for peer in lab.alternation() {
        let server = lab.start(peer, Setup::default())?;
        let names = Names::at_random(lab.scaled(NAMES, 1_000) as usize);
        let mut driver = writers(&server, write, &names)?;
        driver.run_for(lab.warm_up())?;
        let run = Run::of(&server, || driver.run_for(lab.run_length()))?;
        server.admin()?.expect_integer(write.census(), names.distinct())?;
        sheet.record_run(PLAIN, peer, &run);
    }
    Ok(())
}

pub fn heap(write: Write, lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    let count = lab.scaled(NAMES, 1_000);
    for peer in lab.rivals() {
        let mut server = lab.start(peer, Setup::default())?;
        writers(&server, write, &Names::each_once(count as usize))?.run_out()?;
        let check = |server: &Server| server.admin()?.expect_integer(write.census(), count);
        footprint::record(sheet, peer, count, &Footprint::measure_checking(&mut server, check)?);
    }
    Ok(())
}

pub fn worker_loop(lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    let (shape, backlog) = (Shape::TICKS, lab.scaled(BACKLOG, 1_000));
    for peer in lab.alternation() {
        let server = lab.start(peer, Setup::default())?;
        steps::create_groups(&server, &shape.keys())?;
        steps::fill(&server, shape, backlog)?;
        server.settle()?;
        let counter = |number| Counter::new(shape.name, number);
        let mut driver = Driver::new(server.endpoint())?.with(CONSUMERS, counter)?;
        let run = Run::of(&server, || driver.run_for(lab.run_length()))?;

        let read = run.tally.read;
        steps::check_acknowledged(&server, &shape.keys(), &run.tally)?;
        server.admin()?.expect_integer(&format!("HINCRBY {TOTAL} 0"), read)?;
        ensure!(
            read == backlog || run.tally.elapsed >= lab.run_length(),
            "{peer} ran dry after {read} of {backlog} entries"
        );
        sheet.record_run(PLAIN, peer, &run);
    }
    Ok(())
}
