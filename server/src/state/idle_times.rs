//! When keys were last used, for OBJECT IDLETIME.
//!
//! No key is ever evicted, so nothing is recorded until somebody asks. Every approximation here
//! makes a key seem less idle than it is, because scripts delete the keys that seem most idle.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::Mutex;

/// Keys share these by the hash of their names, whatever their databases. They take 4 MiB.
const SLOTS: usize = 1 << 20;

#[derive(Default)]
pub struct IdleTimes {
    /// Lets commands skip everything else here until then.
    are_kept: AtomicBool,
    record: Mutex<Option<Record>>,
}

struct Record {
    began: Instant,
    hasher: RandomState,
    /// In seconds since `began`.
    last_uses: Vec<u32>,
}

impl Record {
    fn slot(&self, key: &[u8]) -> usize {
        self.hasher.hash_one(key) as usize % SLOTS
    }

    fn seconds_at(&self, now: Instant) -> u32 {
        now.saturating_duration_since(self.began).as_secs() as u32
    }
}

impl IdleTimes {
    #[inline]
    pub fn are_kept(&self) -> bool {
        self.are_kept.load(Ordering::Relaxed)
    }

    /// The seconds since the key's last use, or since the first call of this if that is later.
    pub fn of(&self, key: &[u8], now: Instant) -> u32 {
        let mut record = self.record.lock();
        let record = record.get_or_insert_with(|| Record {
            began: now,
            hasher: RandomState::new(),
            last_uses: vec![0; SLOTS],
        });
        self.are_kept.store(true, Ordering::Relaxed);
        record.seconds_at(now).saturating_sub(record.last_uses[record.slot(key)])
    }

    pub fn note_uses<'a>(&self, keys: impl Iterator<Item = &'a [u8]>, now: Instant) {
        if let Some(record) = &mut *self.record.lock() {
            for key in keys {
                let slot = record.slot(key);
                record.last_uses[slot] = record.last_uses[slot].max(record.seconds_at(now));
            }
        }
    }

    /// Call when keys may come to be written by something other than commands.
    pub fn forget(&self) {
        let mut record = self.record.lock();
        *record = None;
        self.are_kept.store(false, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_key_is_idle_since_its_last_use_or_the_first_question() {
        let (times, start) = (IdleTimes::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        let touch = |seconds| times.note_uses([&b"k"[..]].into_iter(), at(seconds));
        touch(0);
        assert_eq!([10, 15].map(|now| times.of(b"k", at(now))), [0, 5]);
        touch(20);
        touch(19);
        assert_eq!(times.of(b"k", at(23)), 3);
        times.forget();
        assert!(!times.are_kept());
        assert_eq!(times.of(b"k", at(30)), 0);
    }
}
