//! Slows the guessing of passwords, on every port, without ever refusing a right one.
//!
//! Failures are counted for each source address and user name. After a few, that pair's attempts
//! take turns, with a growing pause after each failure. An attempt waits *before* its password is
//! checked: if only wrong answers were late, a guesser would hang up on every answer that did not
//! come at once. Nothing is counted against a user alone, so no one can slow a user's sign-ins
//! from another address.

use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::password::PasswordHash;

/// This many failures cause no delay, so that a typing mistake is not punished.
const FREE_FAILURES: u32 = 5;
/// The pause after the next failure. It doubles with each further one, up to [`LONGEST_PAUSE`].
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// No attempt waits longer for its turn. Otherwise a guesser with many connections could keep a
/// user at the same address waiting until its client gave up, which is a lockout by another name.
/// The price is that each further connection buys the guesser one more guess in this time.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
/// A record is forgotten after this long without a failure. Success does not clear it, or a busy
/// application would keep clearing the record of a guesser at the same address.
const FORGET_AFTER: Duration = Duration::from_secs(300);
/// The most sources that are tracked. Beyond it, the one whose last failure is oldest is evicted.
const MAX_SOURCES: usize = 4096;
/// The most user names that are tracked for one source. Further names share one record, so a
/// guesser gains nothing by inventing names.
const MAX_NAMES: usize = 8;

/// Where an attempt comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Source {
    #[default]
    UnixSocket,
    /// An IPv4 address, or an IPv6 network: one machine can use any address of its /64.
    Network(IpAddr),
}

impl From<IpAddr> for Source {
    fn from(address: IpAddr) -> Self {
        Self::Network(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnixSocket => f.write_str("the Unix socket"),
            Self::Network(IpAddr::V4(address)) => write!(f, "{address}"),
            Self::Network(IpAddr::V6(network)) => write!(f, "{network}/64"),
        }
    }
}

/// The outcome of an attempt, which is `None` for a wrong name or password.
pub enum AuthAttempt<T> {
    Checked(Option<T>),
    /// Dropping the future gives up the attempt's place in the queue.
    Delayed(Pin<Box<dyn Future<Output = Option<T>> + Send>>),
}

impl<T> AuthAttempt<T> {
    pub async fn outcome(self) -> Option<T> {
        match self {
            Self::Checked(outcome) => outcome,
            Self::Delayed(outcome) => outcome.await,
        }
    }
}

#[derive(Default)]
pub(super) struct Throttle {
    records: Mutex<Records>,
    hasher: RandomState,
    failures: AtomicU64,
}

/// An attempt, with its name and password reduced to keyed hashes.
#[derive(Clone, Copy)]
struct Guess {
    source: Source,
    name: u64,
    credentials: u64,
}

impl Throttle {
    /// Runs `check` for a name and password, now or when the source's turn comes.
    pub fn attempt<T: 'static>(
        self: &Arc<Self>,
        source: Source,
        name: &[u8],
        password: &PasswordHash,
        check: impl FnOnce() -> Option<T> + Send + 'static,
    ) -> AuthAttempt<T> {
        let credentials = self.hasher.hash_one((name, password));
        let guess = Guess { source, name: self.hasher.hash_one(name), credentials };
        // Held until a failure is recorded, so that two threads cannot both check a password
        // without the delay.
        let mut records = self.records.lock();
        let Some(record) = records.find(guess) else {
            return AuthAttempt::Checked(self.judge(&mut records, guess, check()));
        };
        let (throttle, queue, pause) = (self.clone(), record.queue.clone(), record.pause());

        // A client that keeps sending an old password learns nothing new. It is delayed but does
        // not join the queue, so it does not hold up clients at the same address that have the new
        // password.
        if record.last_wrong == guess.credentials && !pause.is_zero() {
            return AuthAttempt::Delayed(Box::pin(async move {
                sleep(pause).await;
                throttle.judge(&mut throttle.records.lock(), guess, check())
            }));
        }
        if let Ok(mut next_turn) = queue.try_lock()
            && *next_turn <= Instant::now()
        {
            return AuthAttempt::Checked(self.take_turn(
                &mut records,
                &mut next_turn,
                guess,
                check(),
            ));
        }
        AuthAttempt::Delayed(Box::pin(async move {
            let turn = async {
                let next_turn = queue.lock().await;
                if *next_turn > Instant::now() {
                    sleep_until(*next_turn).await;
                }
                next_turn
            };
            let turn = timeout(LONGEST_WAIT, turn).await;
            let records = &mut throttle.records.lock();
            match turn {
                Ok(mut next_turn) => throttle.take_turn(records, &mut next_turn, guess, check()),
                Err(_) => throttle.judge(records, guess, check()),
            }
        }))
    }

    /// How many attempts have failed.
    pub fn failures(&self) -> u64 {
        self.failures.load(Ordering::Relaxed)
    }

    fn take_turn<T>(
        &self,
        records: &mut Records,
        next_turn: &mut Instant,
        guess: Guess,
        outcome: Option<T>,
    ) -> Option<T> {
        let outcome = self.judge(records, guess, outcome);
        if outcome.is_none() {
            *next_turn = Instant::now() + records.find_or_add(guess).pause();
        }
        outcome
    }

    fn judge<T>(&self, records: &mut Records, guess: Guess, outcome: Option<T>) -> Option<T> {
        if outcome.is_none() {
            self.failures.fetch_add(1, Ordering::Relaxed);
            let record = records.find_or_add(guess);
            record.failures = record.failures.saturating_add(1);
            (record.last_failure, record.last_wrong) = (Instant::now(), guess.credentials);
            if record.failures == FREE_FAILURES + 1 {
                // The user name is not logged, since people type passwords there by mistake.
                tracing::warn!(source = %guess.source, "slowing sign-ins after wrong passwords");
            }
        }
        outcome
    }
}

/// The recent failures of one source under one name.
struct Record {
    /// `None` stands for every name that has no record of its own.
    name: Option<u64>,
    failures: u32,
    last_failure: Instant,
    last_wrong: u64,
    /// The earliest time for the next check. The lock is fair, so attempts queue on it in order.
    queue: Arc<tokio::sync::Mutex<Instant>>,
}

impl Record {
    fn pause(&self) -> Duration {
        self.failures.checked_sub(FREE_FAILURES + 1).map_or(Duration::ZERO, |doublings| {
            FIRST_PAUSE.saturating_mul(2u32.saturating_pow(doublings)).min(LONGEST_PAUSE)
        })
    }

    fn covers(&self, guess: Guess) -> bool {
        self.name.is_none_or(|name| name == guess.name)
    }
}

#[derive(Default)]
struct Records(HashMap<Source, Vec<Record>>);

impl Records {
    fn find(&mut self, guess: Guess) -> Option<&Record> {
        let records = self.0.get_mut(&guess.source)?;
        records.retain(|record| record.last_failure.elapsed() < FORGET_AFTER);
        records.iter().find(|record| record.covers(guess))
    }

    fn find_or_add(&mut self, guess: Guess) -> &mut Record {
        if self.0.len() >= MAX_SOURCES && !self.0.contains_key(&guess.source) {
            let last_failure = |records: &[Record]| records.iter().map(|it| it.last_failure).max();
            let quietest = self.0.iter().min_by_key(|(_, records)| last_failure(records));
            if let Some((&source, _)) = quietest {
                self.0.remove(&source);
            }
        }
        let records = self.0.entry(guess.source).or_default();
        let place = records.iter().position(|record| record.covers(guess)).unwrap_or_else(|| {
            let now = Instant::now();
            records.push(Record {
                name: Some(guess.name).filter(|_| records.len() < MAX_NAMES),
                failures: 0,
                last_failure: now,
                last_wrong: guess.credentials,
                queue: Arc::new(now.into()),
            });
            records.len() - 1
        });
        &mut records[place]
    }
}

#[cfg(test)]
mod tests;
