//! Read-ahead for a client that pages through a stream with XRANGE: the next page is loaded from
//! disk while the client receives the current one.

use std::ops::RangeInclusive;

use thalweg::{Entries, Entry, Id, Name, Stream};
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

/// Limits concurrent read-aheads, so that they never use up the threads that commands need.
static THREADS: Semaphore = Semaphore::const_new(2);

/// Detects that a connection is paging forward through entries that are not cached.
#[derive(Default)]
pub struct ReadAhead {
    /// The last page's key and start.
    last: Option<(Name, Id)>,
    pages_left: u32,
}

impl ReadAhead {
    /// Notes a page of at most `count` entries from `start`, and returns whether to read the next
    /// page ahead.
    pub fn wants_next(&mut self, key: &[u8], start: Id, count: usize, page: &Entries) -> bool {
        PAGE_ENTRIES.contains(&count)
            && page.len() == count
            && self.follows(key, start, page.is_resident())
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

/// Brings the page after the first of `range` into the cache, if a thread is free.
pub fn fetch_next(stream: Stream, range: RangeInclusive<Id>, count: usize) {
    let (Ok(runtime), Ok(turn)) = (Handle::try_current(), THREADS.try_acquire()) else {
        return;
    };
    runtime.spawn_blocking(move || {
        // Errors are ignored here. The command that reads this page will meet and report them.
        let both_pages = stream.first(range, 2 * count).unwrap_or_default();
        let mut bytes = 0;
        for entry in both_pages.skip(count + STRIDE - 1).step_by(STRIDE).map_while(Result::ok) {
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
}
