//! The parts of an open store that its handles and its threads share.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Instant;

use super::config::Config;
use super::notifier::Notifiers;
use super::scrub::ScrubControl;
use super::shared::{CheckpointRecord, CompactionRecord, Shared};
use crate::checkpoint::Checkpointer;
use crate::compaction::Compactor;
use crate::error::Result;
use crate::log::CommitLog;
use crate::ops::{ClockWatch, Inbox, Services, Volatile, mirror_record};
use crate::state::{PREFETCHED_KEYS, State, Upcoming};
use crate::sync::{Condvar, Mutex};
use crate::types::mirror::Phase;
use crate::types::{Settings, Timing};

/// Locks are taken in the order: `purging`, `loads`, `compactor`, `checkpointer`, `growing`,
/// `shared`, then the log's.
pub(crate) struct Core {
    pub(super) config: Config,
    pub(super) services: Services,
    pub(super) shared: Mutex<Shared>,
    /// Signalled when a transaction ends, or a checkpoint stops holding transactions back.
    pub(super) unlocked: Condvar,
    /// Held through a purge.
    pub(super) purging: Mutex<()>,
    /// How many loads of RDB files are under way.
    pub loads: Mutex<usize>,
    pub(super) compactor: Mutex<Compactor>,
    pub(super) checkpointer: Mutex<Checkpointer>,
    /// Held while a log file is added.
    pub(super) growing: Mutex<()>,
    /// Held while the settings change, so that one change cannot undo another.
    configuring: Mutex<()>,
    pub(super) notifiers: Notifiers,
    pub(super) scrub: Arc<ScrubControl>,
    /// How many operations are waiting for room in the log or on the disk.
    pub(super) blocked_writers: AtomicUsize,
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
            is_compacting: false,
            journal_bytes: checkpointer.last().journals().map(|(_, len)| len).sum(),
        };
        state.idle_since = config.clock.now_ms();
        state.start_serving();
        state.set_rules(&config.settings.policies, state.idle_since);
        let mut volatile =
            Volatile::new(config.settings.clone(), sequence, ClockWatch::new(&*config.clock));
        volatile.is_follower = services.log.is_replica() || config.is_read_only;
        volatile.is_read_only = config.is_read_only;
        let phase = mirror_record(&state).map(|it| it.phase);
        volatile.is_mirror = phase.is_some_and(Phase::is_following);
        services.mirror_phase.set(phase);
        let shared = Shared {
            state,
            volatile,
            unlock_waiters: 0,
            is_poisoned: false,
            housekeeper_due: 0,
            checkpoints,
            compactions: CompactionRecord::default(),
            last_backup: None,
        };
        let scrub = Arc::new(ScrubControl::default());
        // A member may lack files until its set's log has been applied again.
        scrub.hold(services.log.is_replica() && services.blocks.has_met_damage());
        let core = Arc::new(Self {
            config,
            services,
            shared: Mutex::new(shared),
            unlocked: Condvar::default(),
            compactor: Mutex::default(),
            checkpointer: Mutex::new(checkpointer),
            purging: Mutex::new(()),
            loads: Mutex::new(0),
            growing: Mutex::new(()),
            configuring: Mutex::new(()),
            notifiers: Notifiers::default(),
            scrub,
            blocked_writers: AtomicUsize::new(0),
        });
        let weak = Arc::downgrade(&core);
        core.on_failure(Box::new(move |failure| {
            weak.upgrade().inspect(|core| _ = core.stop(failure.clone()));
        }));
        core
    }

    #[inline]
    pub fn log(&self) -> &Arc<CommitLog> {
        &self.services.log
    }

    #[inline]
    pub fn mirror_phase(&self) -> Option<Phase> {
        self.services.mirror_phase.get()
    }

    pub fn path(&self) -> &Path {
        &self.log().ring.directory().root
    }

    pub fn sync(&self) -> Result<()> {
        self.check_running()?;
        self.log().sync().map(drop)
    }

    pub fn stop_waiting(&self, arrival: u64) {
        let now = self.config.clock.now_ms();
        let Shared { state, volatile, .. } = &mut *self.shared.lock();
        if let Some(read) = volatile.waiters.group_read(arrival) {
            for (key, _) in &read.streams {
                state.note_wait(key, &read.group, &read.consumer, now);
            }
        }
        volatile.waiters.remove(arrival);
    }

    /// `describe` says what each of `items` is about to use.
    pub fn prefetch<T>(
        &self,
        database: u8,
        items: impl Iterator<Item = T>,
        describe: impl Fn(&T) -> Upcoming<'_>,
    ) {
        if self.shared.lock().state.gains_from_prefetch(database) {
            // The caller's code must not run under the lock.
            let items: Vec<_> = items.take(PREFETCHED_KEYS).collect();
            let coming: Vec<_> = items.iter().map(describe).collect();
            self.shared.lock().state.prefetch(database, &coming);
        }
    }

    pub fn subscribe(&self, capacity: usize) -> Arc<Inbox> {
        let volatile = &mut self.shared.lock().volatile;
        volatile.subscribers.add(capacity, volatile.stopped.clone())
    }

    #[cfg(feature = "unstable")]
    pub fn take_commits(&self) -> Vec<Vec<u8>> {
        self.shared.lock().volatile.tapped_commits.replace(Vec::new()).unwrap_or_default()
    }

    #[cfg(feature = "unstable")]
    pub fn take_held_letters(&self) -> Vec<crate::types::DeadLetterSource> {
        self.shared.lock().volatile.tapped_holds.replace(Vec::new()).unwrap_or_default()
    }

    #[cfg(feature = "unstable")]
    pub fn last_commit(&self) -> u64 {
        self.shared.lock().volatile.sequence
    }

    pub fn settings(&self) -> Settings {
        self.shared.lock().volatile.settings.clone()
    }

    pub fn configure(&self, change: impl FnOnce(&mut Settings)) -> Result<()> {
        let _guard = self.configuring.lock();
        let mut settings = self.settings();
        change(&mut settings);
        self.config.check_settings(&settings)?;
        // This may call wakers, which must not run under the state lock, so it is done first.
        self.log().set_policy(settings.fsync);
        let mut shared = self.shared.lock();
        let has_new_rules = settings.policies != shared.volatile.settings.policies;
        if has_new_rules {
            shared.state.replace_rules(&settings.policies);
        }
        shared.volatile.settings = settings;
        drop(shared);
        if has_new_rules {
            self.match_streams();
        }
        Ok(())
    }

    /// Finds every stream's rules, in turns between which clients run.
    fn match_streams(&self) {
        const STREAMS_PER_TURN: usize = 1000;
        let (clock, mut next) = (&self.config.clock, Some(0));
        while let Some(from) = next {
            let (mut shared, started) = (self.shared.lock(), Instant::now());
            next = shared.state.match_streams(from, STREAMS_PER_TURN, clock.now_ms());
            drop(shared);
            // The lock is not fair, so without a pause the turns would add up to one long hold.
            next.inspect(|_| clock.sleep(started.elapsed() / 3));
        }
        self.shared.lock().volatile.waiters.retry_groups();
        self.notifiers.housekeeper.notify();
    }
}
