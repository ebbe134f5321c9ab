//! What connections share with the thread that follows a Redis server: their orders to it, and
//! its account of the link.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread::Thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;

use crate::config::Address;

/// The precision of the lag in time.
const ARRIVAL_STEP: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Following {
    thread: OnceLock<Thread>,
    orders: Mutex<VecDeque<(Order, Answer)>>,
    /// How often the daemon's store has come or gone.
    store_changes: AtomicU64,
    link: Mutex<LinkReport>,
}

pub enum Order {
    Follow(Address),
    Promote,
    /// Discard the part of a snapshot that has been loaded, and stop following.
    GiveUpLoad,
}

/// Takes the error line if nothing has changed. It is dropped if the outcome is unknown.
pub type Answer = oneshot::Sender<Result<(), String>>;

impl Following {
    pub fn set_thread(&self, thread: Thread) {
        self.thread.get_or_init(|| thread).unpark();
    }

    pub fn has_thread(&self) -> bool {
        self.thread.get().is_some()
    }

    /// Has the thread look again at all that it may be waiting for.
    pub fn wake(&self) {
        self.thread.get().inspect(|thread| thread.unpark());
    }

    pub fn order(&self, order: Order) -> oneshot::Receiver<Result<(), String>> {
        let (answer, answered) = oneshot::channel();
        self.orders.lock().push_back((order, answer));
        self.wake();
        answered
    }

    pub fn has_orders(&self) -> bool {
        !self.orders.lock().is_empty()
    }

    pub fn next_order(&self) -> Option<(Order, Answer)> {
        self.orders.lock().pop_front()
    }

    pub(super) fn note_store_change(&self) {
        self.store_changes.fetch_add(1, SeqCst);
        self.wake();
    }

    pub fn store_changes(&self) -> u64 {
        self.store_changes.load(SeqCst)
    }

    pub fn link(&self) -> MutexGuard<'_, LinkReport> {
        self.link.lock()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LinkState {
    #[default]
    Down,
    /// It is down, and will not be tried again until someone says so.
    Halted,
    /// A snapshot is arriving or being loaded.
    Syncing,
    Up,
}

/// How the link to the source is doing. Only a daemon that leads has one.
#[derive(Default)]
pub struct LinkReport {
    pub state: LinkState,
    /// Why it is down, or why nothing can be applied.
    pub problem: Option<String>,
    pub last_heard: Option<Instant>,
    pub down_since: Option<Instant>,
    /// The size of the snapshot, if the source has said.
    pub snapshot_bytes: Option<u64>,
    pub loaded_bytes: u64,
    pub loaded_keys: u64,
    pub loaded_entries: u64,
    pub snapshots: u64,
    pub resumptions: u64,
    /// The bytes that have arrived on this connection, and how many of them have been dealt with.
    received: u64,
    applied: u64,
    /// Where the stream began: its offset, and how many of those bytes came before it.
    stream_start: (u64, u64),
    /// When the bytes that wait arrived, each time with the count that it goes up to.
    arrivals: VecDeque<(Instant, u64)>,
}

impl LinkReport {
    pub fn note_received(&mut self, bytes: usize) {
        let now = Instant::now();
        (self.last_heard, self.received) = (Some(now), self.received + bytes as u64);
        match self.arrivals.back_mut() {
            Some((time, end)) if now - *time < ARRIVAL_STEP => *end = self.received,
            _ => self.arrivals.push_back((now, self.received)),
        }
    }

    /// `bytes` counts from the start of the connection.
    pub fn note_applied(&mut self, bytes: u64) {
        self.applied = bytes;
        while self.arrivals.pop_front_if(|(_, end)| *end <= bytes).is_some() {}
    }

    pub fn begin_snapshot(&mut self) {
        (self.state, self.problem, self.snapshot_bytes) = (LinkState::Syncing, None, None);
        (self.loaded_bytes, self.loaded_keys, self.loaded_entries) = (0, 0, 0);
    }

    /// `bytes` of the connection have been dealt with, and the next is past `offset`.
    pub fn begin_stream(&mut self, offset: u64, bytes: u64) {
        (self.state, self.stream_start) = (LinkState::Up, (offset, bytes));
        self.note_applied(bytes);
    }

    /// The offset that has arrived, while the link is up.
    pub fn read_offset(&self) -> Option<u64> {
        let (offset, bytes) = self.stream_start;
        (self.state == LinkState::Up)
            .then(|| offset.saturating_add(self.received.saturating_sub(bytes)))
    }

    /// Forgets the connection, and all that it brought and was not applied.
    pub fn note_end(&mut self, state: LinkState, problem: Option<String>) {
        if self.state == LinkState::Up || self.down_since.is_none() {
            self.down_since = Some(Instant::now());
        }
        (self.state, self.problem, self.last_heard) = (state, problem, None);
        (self.received, self.applied, self.arrivals) = (0, 0, VecDeque::new());
    }

    /// What has arrived and is not yet durable.
    pub fn lag_bytes(&self) -> u64 {
        self.received.saturating_sub(self.applied)
    }

    /// How long ago the oldest of those bytes arrived.
    pub fn lag(&self) -> Duration {
        self.arrivals.front().map_or(Duration::ZERO, |(time, _)| time.elapsed())
    }
}
