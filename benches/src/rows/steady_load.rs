//! Appends to capped streams that go on through elections, while another thread watches the set.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use super::append::{CLIENTS, PIPELINE};
use super::sheet::Sheet;
use super::steps;
use crate::load::{Driver, Feed, PacedAppender, Shape, Tally};
use crate::patience;
use crate::peer::Peer;
use crate::results::Metric;
use crate::server::{Server, Trio};
use crate::wire::is_outage;

pub const SHAPE: Shape = Shape::CAPPED;
const SAMPLING: Duration = Duration::from_millis(100);

pub struct SteadyLoad {
    feed: Feed,
    /// Appends a second, or none for as many as the set takes.
    rate: Option<u32>,
    acknowledged: u64,
    /// Whether a connection has closed, which leaves the outcome of some appends unknown.
    was_cut: bool,
}

impl SteadyLoad {
    pub fn new(rate: Option<u32>) -> Self {
        Self { feed: Feed::endless(SHAPE), rate, acknowledged: 0, was_cut: false }
    }

    /// Runs until `is_done`, which is asked ten times a second, and records the rate, the latency
    /// and the elections.
    pub fn run_until(
        &mut self,
        trio: &Trio,
        case: &str,
        sheet: &mut Sheet,
        mut is_done: impl FnMut(Duration) -> Result<bool> + Send,
    ) -> Result<()> {
        let (first_term, started, ended) = (trio.term()?, Instant::now(), AtomicBool::new(false));
        let tally = thread::scope(|scope| {
            let watcher = scope.spawn(|| {
                while !ended.load(Ordering::Relaxed) {
                    thread::sleep(SAMPLING);
                    if is_done(started.elapsed())? {
                        break;
                    }
                }
                Ok::<_, anyhow::Error>(())
            });
            let tally = self.append(trio, || watcher.is_finished());
            ended.store(true, Ordering::Relaxed);
            watcher.join().map_err(|_| anyhow!("the watcher panicked"))??;
            tally
        })?;
        self.acknowledged += tally.appended;

        // The time without a leader counts too.
        let (peer, seconds) = (Peer::Thalweg, started.elapsed().as_secs_f64());
        let (rate, elections) = (tally.appended as f64 / seconds, trio.term()? - first_term);
        eprintln!(
            "{}",
            format!("  {peer}: {rate:.0} entries/s and {elections} elections {case}").trim_end()
        );
        sheet.record(case, peer, Metric::Rate, rate);
        sheet.record(case, peer, Metric::Elections, elections as f64);
        sheet.record_latencies(case, peer, &tally.requests);
        Ok(())
    }

    /// Checks that every member has taken every acknowledged entry.
    pub fn check_stored(&self, trio: &Trio) -> Result<()> {
        trio.catch_up()?;
        let acknowledged = self.acknowledged;
        for server in &trio.servers {
            let (stored, port) = (steps::count_stored(server, SHAPE)?, server.port());
            ensure!(
                stored == acknowledged || self.was_cut && stored > acknowledged,
                "{acknowledged} entries were acknowledged, and the member at port {port} took {stored}"
            );
        }
        Ok(())
    }

    fn append(&mut self, trio: &Trio, stop: impl Fn() -> bool) -> Result<Tally> {
        let mut total = Tally::new()?;
        loop {
            let term = trio.term()?;
            let (tally, outcome) =
                self.connect(&trio.servers[trio.leader()?])?.attempt_until(|_| stop())?;
            total.absorb(&tally)?;
            match outcome {
                Err(error) if is_outage(&error) => {
                    eprintln!("  the leader of term {term} failed its clients: {error:#}");
                    self.was_cut = true;
                    patience::wait_for("an election", || Ok(trio.term()? > term)).context(error)?;
                }
                outcome => return outcome.map(|()| total),
            }
        }
    }

    fn connect(&self, leader: &Server) -> Result<Driver> {
        let Some(rate) = self.rate else {
            return steps::appenders(leader, &self.feed, CLIENTS, PIPELINE);
        };
        let paced = |_| PacedAppender { feed: self.feed.clone(), followed: false };
        Driver::new(leader.endpoint())?.with_paced(CLIENTS, rate, paced)
    }
}
