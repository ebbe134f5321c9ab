//! Read-ahead for a client that pages through a stream with XRANGE, or works through a group's
//! backlog: what comes next is loaded from disk while the client receives what it asked for.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use thalweg::{Entries, Entry, Group, Id, Name, Stream};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

/// The page sizes that get read-ahead. For a smaller page, handing the work to another thread costs
/// more than it saves.
const PAGE_ENTRIES: RangeInclusive<usize> = 100..=10_000;
/// Only every `STRIDE`th entry is read. With small entries that still loads every block.
const STRIDE: usize = 20;
/// The most that one read-ahead loads, so that it takes only a small share of the cache.
const MAX_BYTES: usize = 1 << 20;
/// Read-ahead stops this many pages after the last cache miss. While it runs every page is a cache
/// hit, so stopping is the only way to learn whether it is still needed.
const PAGES_PER_MISS: u32 = 64;
/// A group's backlog is read ahead for a reader that takes an entry in less than this. Only a few
/// readers at once can be so quick, so what is loaded for them stays in the cache until they come.
const QUICK_ENTRY: Duration = Duration::from_micros(20);
const BACKLOG_ENTRIES: usize = 10_000;

/// Limits concurrent read-aheads, so that they never use up the threads that commands need.
static THREADS: Semaphore = Semaphore::const_new(2);

/// Detects that a connection is paging forward through entries that are not cached.
#[derive(Default)]
pub struct ReadAhead {
    /// The last page's key and start.
    last: Option<(Name, Id)>,
    pages_left: u32,
    /// The key of the last group read, and when it began.
    last_delivery: Option<(Name, Instant)>,
    is_quick: bool,
}

impl ReadAhead {
    /// Notes a page of at most `count` entries from `start`, and returns whether to read the next
    /// page ahead.
    pub fn wants_next(&mut self, key: &[u8], start: Id, count: usize, page: &Entries) -> bool {
        PAGE_ENTRIES.contains(&count)
            && page.len() == count
            && self.follows(key, start, page.is_resident())
    }

    /// Notes a group read of at most `count` new entries, and returns whether to read the group's
    /// backlog ahead. A cold read has first been tried, and noted, on the network thread.
    pub fn wants_backlog(&mut self, key: &[u8], count: usize, is_cold: bool) -> bool {
        if is_cold {
            return std::mem::take(&mut self.is_quick);
        }
        self.is_quick =
            PAGE_ENTRIES.contains(&count) && self.keeps_pace(key, count, Instant::now());
        false
    }

    fn keeps_pace(&mut self, key: &[u8], count: usize, now: Instant) -> bool {
        let last = self.last_delivery.replace((Name::new(key), now));
        last.is_some_and(|(last_key, then)| {
            last_key == key && now - then < QUICK_ENTRY * count as u32
        })
    }

    fn follows(&mut self, key: &[u8], start: Id, is_resident: bool) -> bool {
        let last = self.last.replace((Name::new(key), start));
        let goes_on =
            last.is_some_and(|(last_key, last_start)| last_key == key && last_start < start);
        self.pages_left = match (goes_on, is_resident) {
            (false, _) => 0,
            (true, false) => PAGES_PER_MISS,
            (true, true) => self.pages_left.saturating_sub(1),
        };
        self.pages_left > 0
    }
}

/// Brings the page after the first of `range` into the cache.
pub fn fetch_next(stream: Stream, range: RangeInclusive<Id>, count: usize) {
    fetch(count, move || stream.first(range, 2 * count));
}

/// Brings the entries that the group will deliver next into the cache.
pub fn fetch_backlog(group: Group) {
    fetch(0, move || group.stream().first(group.info()?.last_delivered.., BACKLOG_ENTRIES));
}

/// Loads the blocks of the entries that `find` gives, after the first `skipped`, if a thread is free.
fn fetch(skipped: usize, find: impl FnOnce() -> thalweg::Result<Entries> + Send + 'static) {
    let (Ok(runtime), Ok(turn)) = (Handle::try_current(), THREADS.try_acquire()) else {
        return;
    };
    runtime.spawn_blocking(move || {
        // Errors are ignored here. The command that reads these entries will meet and report them.
        let entries = find().unwrap_or_default();
        let mut bytes = 0;
        for entry in entries.skip(skipped + STRIDE - 1).step_by(STRIDE).map_while(Result::ok) {
            bytes += STRIDE * size_of_entry(&entry);
            if bytes > MAX_BYTES {
                break;
            }
        }
        drop(turn);
    });
}

fn size_of_entry(entry: &Entry) -> usize {
    entry.fields().map(|(name, value)| name.len() + value.len()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_only_a_client_that_pages_forward_through_cold_entries() {
        let mut ahead = ReadAhead::default();
        let mut page =
            |key: &str, ms, is_resident| ahead.follows(key.as_bytes(), Id::new(ms, 0), is_resident);
        assert!(!page("a", 1, false), "one page is no pattern");
        assert!(page("a", 2, false));
        assert_eq!((3..100).filter(|ms| page("a", *ms, true)).count(), 63);
        assert!(page("a", 100, false));
        assert!(!page("a", 100, false), "the same page again");
        assert!(!page("b", 101, false), "another stream");
    }

    #[test]
    fn only_a_quick_reader_of_one_stream_keeps_pace() {
        let (mut ahead, start) = (ReadAhead::default(), Instant::now());
        let mut read = |key: &str, ms| {
            ahead.keeps_pace(key.as_bytes(), 100, start + Duration::from_millis(ms))
        };
        assert!(!read("a", 0), "one read is no pattern");
        assert!(read("a", 1));
        assert!(!read("a", 3), "too slow");
        assert!(!read("b", 4), "another stream");
    }
}
