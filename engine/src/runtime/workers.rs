//! The background threads.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::sync::thread::{self, JoinHandle};

use super::checkpointing::CHECKPOINT_PAUSE;
use super::core::Core;
use super::failure::FailOnPanic;
#[cfg(feature = "collections")]
use super::scrub::run_scrubber;
use super::shared::{Requester, unlock};
use crate::env::Clock;
use crate::error::{Error, Result};
use crate::types::Fsync;

/// No worker sleeps longer than this, so a step of the clock is soon noticed.
const TICK: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Workers(Vec<JoinHandle<()>>);

impl Workers {
    pub fn start(&mut self, core: &Arc<Core>) -> Result<()> {
        if !core.log().is_replica() {
            self.spawn(core, "thalweg-write", |core| {
                core.log().run_writer(|bytes| core.throttle(bytes))
            })?;
        }
        if cfg!(loom) {
            // The other threads run on timers, which loom cannot model. The loom tests call
            // those threads' functions directly.
            return Ok(());
        }
        self.spawn(core, "thalweg-log", keep_log)?;
        self.spawn(core, "thalweg-checkpt", run_checkpoints)?;
        #[cfg(feature = "collections")]
        self.spawn(core, "thalweg-scrub", run_scrubber)?;
        self.spawn(core, "thalweg-compact", run_compaction)?;
        if core.config.housekeeping {
            self.spawn(core, "thalweg-house", run_housekeeping)?;
        }
        Ok(())
    }

    fn spawn(&mut self, core: &Arc<Core>, name: &str, work: fn(&Core)) -> Result<()> {
        let owned = core.clone();
        let builder = thread::Builder::new().name(name.into());
        #[cfg(loom)]
        let builder = builder.stack_size(1 << 15);
        let spawned = builder.spawn(move || {
            let guard = FailOnPanic(owned.log());
            work(&owned);
            guard.disarm();
        });
        self.0.push(spawned.map_err(|cause| Error::io("start a thread for", core.path(), cause))?);
        Ok(())
    }

    /// Waits for the threads to exit. Stop the store first, because that is what ends their
    /// loops.
    pub fn join(&mut self, core: &Core) {
        core.log().stop_writer();
        core.scrub.stop();
        core.notifiers.compactor.notify();
        for notifier in
            [&core.notifiers.checkpointer, &core.notifiers.log_keeper, &core.notifiers.housekeeper]
        {
            notifier.notify();
        }
        // The current thread is skipped, as it cannot join itself. A worker gets here when a
        // waker that it calls drops the store's last handle.
        for worker in self.0.drain(..).filter(|it| it.thread().id() != thread::current().id()) {
            // A panic has already stopped the store, and been reported.
            let _ = worker.join();
        }
    }
}

/// Adds log files before they are needed, and once a second writes out the commits that no
/// client is waiting for. Errors are ignored here because they surface elsewhere: a failed
/// write stops the store, and if the log cannot grow, the write that needs the room fails.
fn keep_log(core: &Core) {
    let mut last_tick = Instant::now();
    while core.check_running().is_ok() {
        let left = TICK.saturating_sub(last_tick.elapsed());
        match core.grow_log_ahead() {
            Ok(()) => core.notifiers.log_keeper.wait(left),
            Err(_) => std::thread::sleep(left.min(TICK / 10)),
        }
        if last_tick.elapsed() >= TICK {
            last_tick = Instant::now();
            let _ = core.write_out_log();
            core.measure_free_space();
        }
    }
}

fn run_checkpoints(core: &Core) {
    while core.check_running().is_ok() {
        // A failure is logged, shows in the statistics and is tried again.
        let _ = core.checkpoint_if_due();
        core.notifiers.checkpointer.wait(core.config.checkpoint_interval.min(CHECKPOINT_PAUSE / 2));
    }
}

fn run_compaction(core: &Core) {
    let mut is_failing = false;
    while core.check_running().is_ok() {
        let outcome = core.compact_if_due(true);
        if let Err(error) = &outcome
            && !is_failing
            && core.check_running().is_ok()
        {
            tracing::warn!("compaction failed, and will be tried again: {error}");
        }
        is_failing = outcome.is_err();
        core.notifiers.compactor.wait(TICK);
    }
}

fn run_housekeeping(core: &Core) {
    while core.check_running().is_ok() {
        // A failure is logged and tried again.
        let next = core.keep_house_with(pauses(&*core.config.clock));
        core.notifiers.housekeeper.wait(next.unwrap_or(TICK));
    }
}

/// What housekeeping does after each turn. The lock is not fair, so without a pause now and then
/// its turns would add up to one long hold.
fn pauses(clock: &dyn Clock) -> impl FnMut() {
    const LONGEST_HOLD: Duration = Duration::from_millis(1);
    let mut since = Instant::now();
    move || {
        if since.elapsed() >= LONGEST_HOLD {
            clock.sleep(LONGEST_HOLD / 3);
            since = Instant::now();
        }
    }
}

impl Core {
    pub fn grow_log_ahead(&self) -> Result<()> {
        // This is also checked before taking the lock. Another thread may hold that while it
        // fills a new file, and waiting for it would delay this thread's next periodic sync.
        if !self.log_should_grow() {
            return Ok(());
        }
        self.grow_log_unless(self.config.sizes.log_file, || !self.log_should_grow())
    }

    /// Runs once a second. It writes the queued commits, syncs them if the policy is
    /// `everysec`, and records the synced position in the log.
    pub fn write_out_log(&self) -> Result<()> {
        if self.log().is_replica() {
            return Ok(());
        }
        match self.settings().fsync {
            Fsync::EverySecond => self.log().sync().map(drop),
            _ => self.log().flush(),
        }?;
        self.log().write_sync_marker()
    }

    /// Does the timed work that is due, and returns how long until there is more.
    #[cfg(feature = "unstable")]
    pub fn keep_house(&self) -> Result<Duration> {
        self.keep_house_with(|| {})
    }

    fn keep_house_with(&self, mut after_turn: impl FnMut()) -> Result<Duration> {
        loop {
            let stalled = self.next_stalled_reader();
            if let Some(arrival) = stalled
                && let (Err(error), _) =
                    self.execute(Requester::default(), |op| op.serve_stalled(arrival))
            {
                let mut shared = self.shared.lock();
                let volatile = &mut shared.volatile;
                volatile.waiters.fail(arrival, error, &mut volatile.deferred);
                unlock(shared);
            }
            match self.execute(Requester::default(), |op| op.run_next_timer(&*self.config.clock)).0
            {
                Ok(false) if stalled.is_none() => break,
                Ok(false) => {}
                Ok(true) => after_turn(),
                Err(error) => {
                    let is_postponed =
                        self.execute(Requester::default(), |op| op.postpone_next_timer(TICK)).0?;
                    tracing::warn!("housekeeping is put off: {error}");
                    if !is_postponed {
                        // It was an expiry, which stays due, and must not keep waking this thread.
                        self.shared.lock().housekeeper_due = 0;
                        return Err(error);
                    }
                }
            }
        }
        let now = self.config.clock.now_ms();
        let mut shared = self.shared.lock();
        if shared.volatile.is_passive() {
            // What is due is another server's to do, so it must not wake this thread.
            shared.housekeeper_due = 0;
            return Ok(TICK);
        }
        if shared.volatile.is_upkeep_suspended {
            // This thread is woken when upkeep resumes.
            shared.housekeeper_due = 0;
            return Ok(TICK);
        }
        let latest = now.saturating_add(TICK.as_millis() as u64);
        shared.housekeeper_due = shared.state.next_due().map_or(latest, |due| due.min(latest));
        Ok(Duration::from_millis(shared.housekeeper_due.saturating_sub(now).max(1)))
    }

    fn next_stalled_reader(&self) -> Option<u64> {
        let volatile = &self.shared.lock().volatile;
        volatile.waiters.stalled.first().copied().filter(|_| !volatile.is_upkeep_suspended)
    }

    #[cfg(feature = "collections")]
    pub fn suspend_upkeep(&self, is_suspended: bool) {
        self.shared.lock().volatile.is_upkeep_suspended = is_suspended;
        self.notifiers.housekeeper.notify();
    }
}
