//! The part of a search that needs the state: choosing the entries that one call may look at.

use std::ops::Range;

use crate::ops::exec::{Op, Step};
use crate::state::DbKey;
use crate::storage::Entries;
use crate::types::IdRange;

/// One call looks at no more entries than this.
const MAX_ENTRIES: usize = 250_000;
/// Each run of live entries is looked up under the lock, so a call takes fewer entries where many
/// have been deleted. It takes `STEP_ENTRIES` at a time, until it has this many runs.
const MAX_RUNS: usize = 4_000;
const STEP_ENTRIES: usize = 2_000;

impl Op<'_> {
    /// A view of the entries at the start of `range`, or with `from_end` at its end, and whether
    /// the range has more.
    pub fn entries_to_search(
        &mut self,
        key: &DbKey,
        range: IdRange,
        from_end: bool,
    ) -> Step<(Entries, bool)> {
        let Some(number) = self.find_stream(key)? else {
            return Ok((Entries::default(), false));
        };
        let stream = &self.state[number];
        let (mut rest, mut runs) = (self.reader.ordinals(stream, range)?, Vec::<Range<u64>>::new());
        let mut ranks = self.reader.ranks(stream);
        for _ in 0..MAX_ENTRIES / STEP_ENTRIES {
            if runs.len() >= MAX_RUNS || ranks.count(rest.clone())? == 0 {
                break;
            } else if from_end {
                runs.extend(ranks.last_runs(rest.clone(), STEP_ENTRIES)?.into_iter().rev());
                rest.end = runs.last().map_or(rest.start, |run| run.start);
            } else {
                runs.extend(ranks.first_runs(rest.clone(), STEP_ENTRIES)?);
                rest.start = runs.last().map_or(rest.end, |run| run.end);
            }
        }
        if from_end {
            runs.reverse();
        }
        let has_more = ranks.count(rest)? > 0;
        drop(ranks);
        Ok((self.view(number, runs), has_more))
    }
}
