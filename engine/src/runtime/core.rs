//! Runs operations under the state lock, and clears their obstacles outside it.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::{Receiver, Sender};

use super::config::{Config, check_settings};
use super::room::Remedy;
use crate::checkpoint::Checkpointer;
use crate::error::{Error, Result};
use crate::log::{CommitLog, FailureNotice};
use crate::ops::{ClockWatch, Inbox, Live, Loaded, Op, Services, Step, Stop};
use crate::state::{PREFETCHED_KEYS, State};
use crate::sync::{Condvar, Mutex, MutexGuard};
use crate::types::time::Millis;
use crate::types::{Settings, Stats, Timing};

/// Locks are taken in the order: `checkpointer`, `growing`, `shared`, then the log's.
pub(crate) struct Core {
    pub(super) config: Config,
    pub(super) services: Services,
    pub(super) shared: Mutex<Shared>,
    /// Tells those who wait that a transaction or a checkpoint has had its turn.
    pub(super) turn: Condvar,
    pub(super) checkpointer: Mutex<Checkpointer>,
    /// Held while a log file is added.
    pub(super) growing: Mutex<()>,
    /// Held while the settings change, so that one change cannot undo another.
    configuring: Mutex<()>,
    pub(super) bells: Bells,
    /// How many operations are waiting for room in the log or on the disk.
    pub(super) room_seekers: AtomicUsize,
}

/// What the state lock guards.
pub(super) struct Shared {
    pub state: State,
    pub live: Live,
    pub turn_waiters: usize,
    /// Set while an operation runs. Finding it set means that one panicked midway.
    is_torn: bool,
    /// When the housekeeper will wake by itself.
    pub housekeeper_due: Millis,
    pub checkpoints: CheckpointRecord,
    pub last_backup: Option<SystemTime>,
}

pub(super) struct CheckpointRecord {
    pub timing: Timing,
    pub last_attempt: Instant,
    pub last_completed: Option<SystemTime>,
    pub is_failing: bool,
    pub journal_bytes: u64,
}

/// Wakes a background thread. Ringing never blocks, and rings do not add up.
pub(super) struct Bell(Sender<()>, Receiver<()>);

impl Default for Bell {
    fn default() -> Self {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        Self(sender, receiver)
    }
}

impl Bell {
    #[inline]
    pub fn ring(&self) {
        if self.0.is_empty() {
            let _ = self.0.try_send(());
        }
    }

    pub fn wait(&self, at_most: Duration) {
        let _ = self.1.recv_timeout(at_most);
    }
}

#[derive(Default)]
pub(super) struct Bells {
    pub checkpointer: Bell,
    pub log_keeper: Bell,
    pub housekeeper: Bell,
}

/// Who runs an operation.
#[derive(Clone, Copy, Default)]
pub(super) struct Actor {
    /// 0 outside any session.
    pub session: u64,
    pub nonblocking: bool,
}

/// Stops the store if it is dropped by a panic.
pub(super) struct FailOnPanic<'a>(pub &'a CommitLog);

impl FailOnPanic<'_> {
    pub fn disarm(self) {
        std::mem::forget(self);
    }
}

impl Drop for FailOnPanic<'_> {
    fn drop(&mut self) {
        self.0.fail(Error::Internal("a thread panicked"));
    }
}

/// Releases the state lock, then does what had to wait for that.
#[inline]
pub(super) fn unlock(mut shared: MutexGuard<'_, Shared>) {
    if !shared.live.deferred.is_empty() {
        let deferred = std::mem::take(&mut shared.live.deferred);
        drop(shared);
        deferred.run();
    }
}

impl Core {
    pub(super) fn new(
        config: Config,
        services: Services,
        mut state: State,
        sequence: u64,
    ) -> Arc<Self> {
        let checkpointer =
            Checkpointer::new(services.log.clone(), services.blocks.clone(), config.sizes);
        let checkpoints = CheckpointRecord {
            timing: Timing::default(),
            last_attempt: Instant::now(),
            last_completed: None,
            is_failing: false,
            journal_bytes: checkpointer.last().journals().map(|(_, len)| len).sum(),
        };
        state.idle_since = config.clock.now_ms();
        state.set_rules(&config.settings.policies, state.idle_since);
        let live = Live::new(config.settings.clone(), sequence, ClockWatch::new(&*config.clock));
        let shared = Shared {
            state,
            live,
            turn_waiters: 0,
            is_torn: false,
            housekeeper_due: 0,
            checkpoints,
            last_backup: None,
        };
        let core = Arc::new(Self {
            config,
            services,
            shared: Mutex::new(shared),
            turn: Condvar::default(),
            checkpointer: Mutex::new(checkpointer),
            growing: Mutex::new(()),
            configuring: Mutex::new(()),
            bells: Bells::default(),
            room_seekers: AtomicUsize::new(0),
        });
        let weak = Arc::downgrade(&core);
        core.on_failure(Box::new(move |failure| {
            weak.upgrade().inspect(|core| _ = core.stop(failure.clone()));
        }));
        core
    }

    /// Runs an operation to its end. Also returns the newest commit that it can have seen.
    #[inline]
    pub(super) fn execute<T>(
        &self,
        actor: Actor,
        work: impl FnMut(&mut Op) -> Step<T>,
    ) -> (Result<T>, u64) {
        let guard = FailOnPanic(self.log());
        let mut sequence = 0;
        let outcome = self.attempt_until_done(actor, work, &mut sequence);
        guard.disarm();
        (outcome, sequence)
    }

    #[inline]
    fn attempt_until_done<T>(
        &self,
        actor: Actor,
        mut work: impl FnMut(&mut Op) -> Step<T>,
        sequence: &mut u64,
    ) -> Result<T> {
        let mut loaded = Loaded::default();
        let mut now = self.config.clock.now_ms();
        let mut shared = self.shared.lock();
        loop {
            shared.check_usable(actor)?;
            let Shared { state, live, is_torn, .. } = &mut *shared;
            *is_torn = true;
            let mut op = Op::new(state, live, &self.services, &mut loaded, actor.session, now);
            let step = work(&mut op);
            let step = op.finish(step);
            *is_torn = matches!(step, Err(Stop::Broken(_)));
            *sequence = live.sequence;
            self.ring_bells(&shared);
            shared = match step {
                Ok(value) => {
                    unlock(shared);
                    return Ok(value);
                }
                Err(stop) => self.overcome(stop, actor, shared, &mut loaded)?,
            };
            now = self.config.clock.now_ms();
        }
    }

    /// Lets go of the state lock while it deals with what stopped an attempt.
    #[cold]
    fn overcome<'a>(
        &'a self,
        stop: Stop,
        actor: Actor,
        shared: MutexGuard<'a, Shared>,
        loaded: &mut Loaded,
    ) -> Result<MutexGuard<'a, Shared>> {
        match stop {
            Stop::Refused(error) => {
                unlock(shared);
                return Err(error);
            }
            Stop::Broken(problem) => {
                unlock(shared);
                return Err(self.log().fail(Error::Internal(problem)));
            }
            _ if actor.nonblocking => {
                unlock(shared);
                return Err(Error::WouldBlock);
            }
            Stop::Reserved if shared.live.deferred.is_empty() => {
                return Ok(self.wait_for_turn(shared));
            }
            // Those whom this attempt served must not wait for the transaction too.
            Stop::Reserved => unlock(shared),
            Stop::Cold => {
                let _pins = self.services.blocks.pin(loaded.wanted_files());
                unlock(shared);
                loaded.fetch(&self.services.blocks);
            }
            Stop::Short(shortage) => {
                let own = shared.live.transaction.as_ref().filter(|it| it.session == actor.session);
                let remedy = own.map_or(Remedy::Checkpoint, |it| {
                    it.shortage.clone().map_or(Remedy::PassLimit, Remedy::Refuse)
                });
                unlock(shared);
                self.make_room(shortage, remedy)?;
            }
        }
        Ok(self.shared.lock())
    }

    pub(super) fn wait_for_turn<'a>(
        &self,
        mut shared: MutexGuard<'a, Shared>,
    ) -> MutexGuard<'a, Shared> {
        shared.turn_waiters += 1;
        shared = self.turn.wait(shared);
        shared.turn_waiters -= 1;
        shared
    }

    /// Wakes whoever an operation has made work for.
    #[inline]
    fn ring_bells(&self, shared: &Shared) {
        let Shared { state, live, .. } = shared;
        if shared.turn_waiters > 0 && live.transaction.is_none() {
            self.turn.notify_all();
        }
        if !live.waiters.stalled.is_empty()
            || state.next_due().is_some_and(|due| due < shared.housekeeper_due)
        {
            self.bells.housekeeper.ring();
        }
        if self.log_wants_checkpoint(state) && !shared.checkpoints.is_failing {
            self.bells.checkpointer.ring();
        }
        if self.log_should_grow() {
            self.bells.log_keeper.ring();
        }
    }

    #[inline]
    pub(super) fn is_log_filling(&self) -> bool {
        self.services.admission.replay_bytes(self.log()) > self.config.sizes.checkpoint_trigger(0)
    }

    #[inline]
    pub(super) fn log_wants_checkpoint(&self, state: &State) -> bool {
        let trigger = self.config.sizes.checkpoint_trigger(state.changes.streams.len());
        self.services.admission.replay_bytes(self.log()) > trigger
    }

    /// Whether the log is in its last file, and may have another.
    #[inline]
    pub(super) fn log_should_grow(&self) -> bool {
        let (log, sizes) = (self.log(), &self.config.sizes);
        log.room() < sizes.log_file / 4 * 3 && log.ring.capacity() + sizes.log_file <= sizes.log_max
    }

    /// Refuses all further operations, and says whether a transaction was cut short.
    pub(super) fn stop(&self, reason: Error) -> bool {
        let mut shared = self.shared.lock();
        let had_transaction = shared.live.transaction.is_some();
        shared.live.stop(reason);
        self.turn.notify_all();
        unlock(shared);
        had_transaction
    }

    pub(super) fn check_running(&self) -> Result<()> {
        self.shared.lock().live.stopped.clone().map_or(Ok(()), Err)
    }

    #[inline]
    pub fn log(&self) -> &Arc<CommitLog> {
        &self.services.log
    }

    pub fn path(&self) -> &Path {
        &self.log().ring.directory().root
    }

    pub fn sync(&self) -> Result<()> {
        self.check_running()?;
        self.log().sync().map(drop)
    }

    pub fn on_failure(&self, notice: FailureNotice) {
        self.log().on_failure(notice);
    }

    pub fn stop_waiting(&self, arrival: u64) {
        let now = self.config.clock.now_ms();
        let Shared { state, live, .. } = &mut *self.shared.lock();
        if let Some(read) = live.waiters.group_read(arrival) {
            for (key, _) in &read.streams {
                state.note_wait(key, &read.group, &read.consumer, now);
            }
        }
        live.waiters.remove(arrival);
    }

    pub fn prefetch(&self, database: u8, keys: impl Iterator<Item = impl AsRef<[u8]>>) {
        if self.shared.lock().state.gains_from_prefetch(database) {
            // The caller's code must not run under the lock.
            let keys: Vec<_> = keys.take(PREFETCHED_KEYS).collect();
            let keys: Vec<&[u8]> = keys.iter().map(AsRef::as_ref).collect();
            self.shared.lock().state.prefetch(database, &keys);
        }
    }

    pub fn subscribe(&self, capacity: usize) -> Arc<Inbox> {
        let live = &mut self.shared.lock().live;
        live.subscribers.add(capacity, live.stopped.clone())
    }

    pub fn settings(&self) -> Settings {
        self.shared.lock().live.settings.clone()
    }

    pub fn configure(&self, change: impl FnOnce(&mut Settings)) -> Result<()> {
        let _turn = self.configuring.lock();
        let mut settings = self.settings();
        change(&mut settings);
        check_settings(&settings)?;
        // This may wake tasks, so it comes before the state lock.
        self.log().set_policy(settings.fsync);
        let mut shared = self.shared.lock();
        if settings.policies != shared.live.settings.policies {
            shared.state.set_rules(&settings.policies, self.config.clock.now_ms());
            shared.live.waiters.retry_groups();
            self.bells.housekeeper.ring();
        }
        shared.live.settings = settings;
        Ok(())
    }

    pub fn stats(&self) -> Stats {
        let Services { log, blocks, admission, .. } = &self.services;
        let shared = self.shared.lock();
        let mut stats = Stats {
            streams: shared.state.streams().len() as u64,
            checkpoints: shared.checkpoints.timing,
            last_checkpoint: shared.checkpoints.last_completed,
            last_backup: shared.last_backup,
            checkpoint_failing: shared.checkpoints.is_failing,
            journal_bytes: shared.checkpoints.journal_bytes,
            segment_bytes: shared.state.totals.segments,
            replay_bytes: log
                .written()
                .position
                .saturating_sub(admission.replay_from.load(Relaxed)),
            free_bytes: admission.free_bytes.load(Relaxed),
            disk_full: admission.is_disk_full(&shared.state, log),
            ..Stats::default()
        };
        shared.live.report(&mut stats);
        log.report(&mut stats);
        blocks.report(&mut stats);
        stats
    }
}

impl Shared {
    #[inline]
    pub(super) fn check_usable(&self, actor: Actor) -> Result<()> {
        if let Some(reason) = &self.live.stopped {
            return Err(reason.clone());
        }
        self.check_whole()?;
        match &self.live.transaction {
            Some(open)
                if open.session != actor.session
                    && open.thread == Some(std::thread::current().id()) =>
            {
                Err(Error::InvalidArgument(
                    "inside a transaction, use only the handles of its session",
                ))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    pub(super) fn check_whole(&self) -> Result<()> {
        if self.is_torn {
            Err(Error::Failed(Arc::new(Error::Internal("an operation broke off midway"))))
        } else {
            Ok(())
        }
    }
}
