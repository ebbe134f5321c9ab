//! Reads the next page from disk while a client that pages through a stream takes in this one.

use std::ops::RangeInclusive;

use thalweg::{Entries, Entry, Id, Name, Stream};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

/// A smaller page gains less than the hand-off costs.
const PAGE_ENTRIES: RangeInclusive<usize> = 100..=10_000;
/// Reading one entry in so many loads every block of small ones.
const STRIDE: usize = 20;
/// A small share of the cache.
const MAX_BYTES: usize = 1 << 20;
/// Reading ahead hides whether pages are still cold, so it lapses after this many.
const PAGES_PER_MISS: u32 = 64;

/// So few that they never keep a command from a thread.
static THREADS: Semaphore = Semaphore::const_new(2);

/// What one connection's last pages say about its next.
#[derive(Default)]
pub struct ReadAhead {
    /// The last page's key and start.
    last: Option<(Name, Id)>,
    pages_left: u32,
}

impl ReadAhead {
    /// Notes a page of at most `count` entries from `start`, and says whether to read on.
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
        // An error is for the command that meets it to report.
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
