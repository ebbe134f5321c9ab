//! What outlasts a crash: the disk, the clock and the history.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use rand::{Rng, SeedableRng};
use thalweg::{Fsync, Options, Settings};

use crate::disk::{Disk, Faults};
use crate::execute::rule;
use crate::generate::Mix;
use crate::history::History;
use crate::model::Model;
use crate::op::Millis;
use crate::{Chance, Random};

pub struct World {
    pub random: Random,
    pub disk: Disk,
    pub clock: Arc<Clock>,
    pub history: History,
    pub mix: Mix,
    /// Whether most of the first stream is usually in compacted segments.
    pub compacts_often: bool,
    pub tally: Tally,
    pub is_traced: bool,
    /// Whether the disk has been nearly full in this life.
    pub is_short_of_space: bool,
    /// Whether a step back has left times in the near future, which may delay timed work.
    pub clock_stepped_back: bool,
    /// The size of a log file, and the log's limit, in this life.
    pub log_sizes: (u64, u64),
}

macro_rules! trace {
    ($world:expr, $($message:tt)*) => {
        if $world.is_traced {
            println!($($message)*);
        }
    };
}
pub(crate) use trace;

/// What the runs have been through.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub crashes: u64,
    pub power_cuts: u64,
    pub crashes_in_recovery: u64,
    pub crashes_in_checkpoints: u64,
    pub purges: u64,
    pub crashes_in_purges: u64,
    pub operations: u64,
    pub steps_in_checkpoints: u64,
    pub steps_between_turns: u64,
    pub compactions_left_unfinished: u64,
    pub segments_compacted: u64,
    pub crashes_in_compactions: u64,
    pub readers_served: u64,
    pub io_errors: u64,
    pub checkpoints_retried: u64,
    pub dead_letters: u64,
    pub letters_held: u64,
    pub retention_trims: u64,
    pub idle_consumers: u64,
    pub timeouts: u64,
    pub redrives: u64,
    pub panics: u64,
    pub batches: u64,
    pub batches_refused: u64,
    pub clock_steps_ahead: u64,
    pub clock_steps_back: u64,
    pub transactions_without_room: u64,
    pub pops_served: u64,
    pub refusals_for_memory: u64,
    pub value_compactions_left_unfinished: u64,
}

#[derive(Debug)]
pub struct Clock {
    wall: AtomicU64,
    monotonic: AtomicU64,
    /// Its hook runs whenever the engine sleeps.
    disk: Disk,
}

impl Clock {
    pub fn new(now: Millis, disk: &Disk) -> Arc<Self> {
        Arc::new(Self { wall: now.into(), monotonic: 0.into(), disk: disk.clone() })
    }

    pub fn now(&self) -> Millis {
        self.wall.load(Relaxed)
    }

    pub fn pass(&self, time: Millis) {
        self.wall.fetch_add(time, Relaxed);
        self.monotonic.fetch_add(time, Relaxed);
    }

    /// Moves the wall clock alone.
    pub fn step(&self, by: i64) {
        self.wall.store(self.now().strict_add_signed(by), Relaxed);
    }
}

impl thalweg::unstable::Clock for Clock {
    fn now_ms(&self) -> u64 {
        self.now()
    }

    fn monotonic_ms(&self) -> u64 {
        self.monotonic.load(Relaxed)
    }

    fn sleep(&self, _: Duration) {
        self.disk.pause();
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = Random::seed_from_u64(seed);
        let sector = random.pick(&[8, 32, 128, 512, 4096]);
        let disk = Disk::new(Random::from_rng(&mut random), sector);
        Self {
            compacts_often: seed % 4 == 3,
            clock: Clock::new(1_000_000, &disk),
            disk,
            history: History::new(0, Model::default()),
            mix: Mix::new(&mut random),
            tally: Tally::default(),
            is_traced: false,
            is_short_of_space: false,
            clock_stepped_back: false,
            log_sizes: (0, 0),
            random,
        }
    }

    /// Everything is tiny, so that files fill, roll and are compacted all the time.
    /// No option is stored, so each open has its own.
    pub fn options(&mut self) -> Options {
        let log_file = self.random.pick(&[1024, 1024, 2048, 4096]);
        self.log_sizes = (log_file, log_file * self.random.random_range(2..6));
        Options::new()
            .file_system(Arc::new(self.disk.clone()))
            .clock(self.clock.clone())
            .without_threads()
            .configure(|it| *it = self.settings())
            .block_bytes(self.random.pick(&[64, 128, 512]))
            .segment_run_bytes(self.random.pick(if self.compacts_often {
                &[64, 256]
            } else {
                &[64, 256, 1024, 8192]
            }))
            .segment_max_bytes(self.random.pick(&[256, 700, 4096]))
            .log_file_bytes(log_file)
            .log_max_bytes(self.log_sizes.1)
            .cache_bytes(self.random.pick(if self.compacts_often {
                &[0, 0, 512]
            } else {
                &[0, 2048, 1 << 20]
            }))
    }

    pub fn settings(&mut self) -> Settings {
        let mut settings = Settings::default();
        settings.fsync =
            self.random.pick(&[Fsync::Always, Fsync::Always, Fsync::EverySecond, Fsync::No]);
        settings.node_entries = self.random.pick(&[0, 1, 3, 8]);
        settings.idempotency_duration = Duration::from_secs(self.random.pick(&[1, 5, 100]));
        settings.idempotency_keys = self.random.pick(&[1, 3, 100]);
        settings.policies.extend((self.mix.has_policies && self.random.one_in(2)).then(rule));
        settings.max_value_bytes = self.random.maybe(5, 500..20_000);
        settings
    }

    pub fn faults(&mut self) -> Faults {
        let random = &mut self.random;
        let counts_only_barriers = random.one_in(2);
        let most_calls = if counts_only_barriers {
            random.pick(&[10, 40, 150])
        } else {
            random.pick(&[100, 300, 800])
        };
        Faults {
            calls_left: (!random.one_in(6)).then(|| random.random_range(0..most_calls)),
            counts_only_barriers,
            dies_after_rename: random.one_in(6),
            syncs_left: random.maybe(6, 0..20),
            error_rate: random.pick(&[0.0, 0.0, 0.0, 0.01, 0.05]),
            fails_checkpoints: false,
            spares_log: random.one_in(2),
            spares_reads: random.one_in(2),
            short_rate: random.pick(&[0.0, 0.0, 0.2]),
        }
    }
}
