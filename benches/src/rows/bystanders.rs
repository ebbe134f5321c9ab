//! Clients whose latency is measured while other work goes on.

use std::thread;

use anyhow::{Result, anyhow};

use super::sheet::Sheet;
use super::steps;
use crate::load::{Driver, Feed, Latencies, PacedAppender, Shape};
use crate::server::Server;

const BYSTANDER: Shape = Shape { name: "ticks:bystander", ..Shape::TICKS };
const BYSTANDERS: usize = 4;
const REQUESTS_PER_SECOND: u32 = 4_000;

/// Light producers on another stream. A checkpoint is too brief for a p99 of its own, so
/// latencies are pooled over the rounds.
#[derive(Default)]
pub struct Bystanders {
    pooled: Vec<(&'static str, Latencies)>,
    appended: u64,
}

impl Bystanders {
    /// Sends requests for as long as `work` runs, and no longer: quiet time would dilute the p99.
    pub fn during(
        &mut self,
        case: &'static str,
        server: &Server,
        work: impl FnOnce() -> Result<()> + Send,
    ) -> Result<()> {
        let feed = Feed::endless(BYSTANDER);
        let producer = |_| PacedAppender { feed: feed.clone(), followed: false };
        let mut driver = Driver::new(server.endpoint())?.with_paced(
            BYSTANDERS,
            REQUESTS_PER_SECOND,
            producer,
        )?;
        let tally = thread::scope(|scope| {
            let work = scope.spawn(work);
            let tally = driver.run_until(|_| work.is_finished());
            work.join().map_err(|_| anyhow!("the disturbance panicked"))?.and(tally)
        })?;
        self.appended += tally.appended;
        match self.pooled.iter_mut().find(|(name, _)| *name == case) {
            Some((_, pooled)) => pooled.absorb(&tally.requests)?,
            None => self.pooled.push((case, tally.requests)),
        }
        Ok(())
    }

    /// Checks that the server has all that they appended, and records their latencies.
    pub fn record(self, server: &Server, sheet: &mut Sheet) -> Result<()> {
        steps::check_stored(server, BYSTANDER, self.appended)?;
        for (case, latencies) in &self.pooled {
            sheet.record_latencies(case, server.peer, latencies);
        }
        Ok(())
    }
}
