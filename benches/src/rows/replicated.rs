//! XADD throughput when every write must reach two disks of three, each run on new, empty stores.

use anyhow::{Context, Result};

use super::append::CLIENTS;
use super::sheet::{Run, Sheet};
use super::{Lab, steps};
use crate::catalog::case::{AT_ITS_BEST, PLAIN};
use crate::load::{Driver, Feed, ReplicatedAppender, Shape};
use crate::peer::Peer::Thalweg;

pub fn run(pipeline: u64, lab: &Lab, sheet: &mut Sheet) -> Result<()> {
    let shape = Shape::TICKS;
    let cases = [PLAIN, AT_ITS_BEST].map(|case| lab.rivals().into_iter().map(move |it| (it, case)));
    for (peer, case) in lab.alternate(cases.into_iter().flatten().collect()) {
        let trio = lab.start_trio(peer)?;
        let (leader, feed) = (&trio.servers[trio.leader()?], Feed::endless(shape));
        // Thalweg's reply to XADD already promises what WAITAOF waits for. A Redis replica that is
        // asked for its progress answers before it syncs, and may not report again for a second;
        // a WAIT first makes WAITAOF ask a second time.
        let mut driver = if (peer, case) == (Thalweg, AT_ITS_BEST) {
            steps::appenders(leader, &feed, CLIENTS, pipeline)?
        } else {
            let client = |_| ReplicatedAppender::new(feed.clone(), pipeline, case == AT_ITS_BEST);
            Driver::new(leader.endpoint())?.with(CLIENTS, client)?
        };
        let warm_up = driver.run_for(lab.warm_up())?;
        let length = if pipeline == 1 { lab.long_run_length() } else { lab.run_length() };
        let run = Run::of_several(leader, &trio.servers, || driver.run_for(length))?;

        trio.catch_up()?;
        for server in &trio.servers {
            steps::check_stored(server, shape, warm_up.appended + run.tally.appended)
                .with_context(|| format!("checking the server at port {}", server.port()))?;
        }
        sheet.record_run(case, peer, &run);
    }
    Ok(())
}
