//! Compares parts of streams with their copies, for many streams at once.
//!
//! Redis cannot count or hash the entries in a range, so the only way to learn what it has there is
//! to read them. A search therefore reads inwards from the ends of its ranges, in rounds of growing
//! size, and stops as soon as it has its answer.

use thalweg::rdb::Page;
use thalweg::{Id, Name};

use super::Result;
use super::model::{Mark, Outline};
use super::sides::{Side, Span};

/// How many evenly spaced ranges [`Search::samples`] looks at both ends of.
const SAMPLES: u128 = 128;
/// The most places near which deleted entries are looked for first.
const MAX_HINTS: usize = 512;
const FIRST_ROUND_ENTRIES: u64 = 32;
/// About the most entries that one round reads, over all of its ranges.
const ROUND_ENTRIES: u64 = 1 << 18;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    /// The first and the last entry of each range.
    Ends,
    Everything,
    /// This many entries that only the copy has.
    Deleted(u64),
}

pub struct Search {
    original: Name,
    copy: Name,
    entry_bytes: usize,
    goal: Goal,
    /// What has not been read yet.
    ranges: Vec<(Id, Id)>,
    /// Whether the source has an entry that the copy lacks, or has with other contents.
    pub is_mismatched: bool,
    /// How many entries were found on both sides.
    pub common: u64,
    /// Entries that only the copy has. Only [`Self::deleted`] collects them.
    pub deleted: Vec<Id>,
}

/// A stream's key and outline.
pub type Named<'a> = (&'a Name, &'a Outline);

impl Search {
    /// Looks at the oldest and the newest entry that the copy should have too.
    pub fn ends(original: Named, copy: Named) -> Self {
        Self::new(original, copy, Goal::Ends)
    }

    pub fn samples(original: Named, copy: Named) -> Self {
        let mut search = Self::ends(original, copy);
        if let Some(&(first, last)) = search.ranges.first() {
            let step = (to_number(last) - to_number(first)) / SAMPLES;
            search.split((1..SAMPLES).map(|nth| from_number(to_number(first) + nth * step)));
        }
        search
    }

    pub fn everything(original: Named, copy: Named) -> Self {
        Self::new(original, copy, Goal::Everything)
    }

    /// Looks for `count` entries that have been deleted since the copy was made. They are most
    /// likely near the highest deleted ID, or where consumers were at work.
    pub fn deleted(original: Named, copy: Named, count: u64) -> Self {
        let mut search = Self::new(original, copy, Goal::Deleted(count));
        let (now, before) = (original.1, copy.1);
        // It is a hint and no bound: Redis 6.2 does not have it, and XSETID can lower it.
        let highest = [before, now].map(|it| it.counters.max_deleted);
        let cursors = before.groups.iter().chain(&now.groups).map(|it| it.cursor);
        let pending = Vec::from_iter(before.groups.iter().flat_map(|it| &it.pending));
        let pending = pending.iter().step_by(pending.len() / MAX_HINTS + 1).map(|it| it.id);
        search.split(cursors.take(MAX_HINTS).chain(pending).chain(highest));
        search
    }

    fn new((original, now): Named, (copy, before): Named, goal: Goal) -> Self {
        let shared = now.first.map(|first| (first.id, before.counters.last_id));
        Self {
            original: original.clone(),
            copy: copy.clone(),
            entry_bytes: now.entry_bytes(),
            goal,
            ranges: Vec::from_iter(shared.filter(|(first, last)| first <= last)),
            // IDs only go back when a stream is made anew, or rewound.
            is_mismatched: now.counters.last_id < before.counters.last_id,
            common: 0,
            deleted: Vec::new(),
        }
    }

    /// Cuts the one range after each of these IDs.
    fn split(&mut self, ids: impl Iterator<Item = Id>) {
        let mut ids = Vec::from_iter(ids);
        ids.sort_unstable();
        for id in ids {
            if let Some(after) = id.next()
                && let Some((first, last)) = self.ranges.pop_if(|it| it.0 <= id && id < it.1)
            {
                self.ranges.extend([(first, id), (after, last)]);
            }
        }
    }

    fn is_over(&self, round: u32) -> bool {
        self.is_mismatched
            || match self.goal {
                Goal::Ends => round >= 2,
                Goal::Everything => false,
                Goal::Deleted(count) => self.deleted.len() as u64 >= count,
            }
    }
}

/// One end of one range, in one round.
struct Probe {
    search: usize,
    range: (Id, Id),
    is_reverse: bool,
    limit: u64,
    /// What the source has there, oldest first.
    marks: Vec<Mark>,
    /// How many of those the copy has been found to have.
    matched: usize,
}

pub fn run(source: &mut dyn Side, target: &mut dyn Side, searches: &mut [Search]) -> Result<()> {
    for round in 0.. {
        let mut probes = probes(searches, round);
        if probes.is_empty() {
            break;
        }
        let spans = Vec::from_iter(probes.iter().map(|probe| {
            let Search { original, entry_bytes, .. } = &searches[probe.search];
            let span = Span::new(original, probe.range, *entry_bytes);
            Span { is_reverse: probe.is_reverse, limit: probe.limit, ..span }
        }));
        source.entries(&spans, &mut |index, page| {
            probes[index].marks.extend(page.iter().map(|(id, fields)| Mark::of(id, fields)));
            Ok(())
        })?;
        probes.iter_mut().for_each(|probe| probe.narrow(&mut searches[probe.search]));

        let copies = Vec::from_iter(searches.iter().map(|it| (it.copy.clone(), it.entry_bytes)));
        let spans = probes.iter().map(|it| (&copies[it.search], it.range));
        let spans = Vec::from_iter(spans.map(|((key, bytes), ids)| Span::new(key, ids, *bytes)));
        target.entries(&spans, &mut |index, page| {
            let probe = &mut probes[index];
            probe.compare(page, &mut searches[probe.search]);
            Ok(())
        })?;
        for probe in probes {
            searches[probe.search].common += probe.matched as u64;
            searches[probe.search].is_mismatched |= probe.matched < probe.marks.len();
        }
    }
    Ok(())
}

/// Takes the ranges out of the searches that go on. Rounds read from either end in turn.
fn probes(searches: &mut [Search], round: u32) -> Vec<Probe> {
    let open = searches.iter().filter(|it| !it.is_over(round));
    let share = ROUND_ENTRIES / open.map(|it| it.ranges.len() as u64).sum::<u64>().max(1);
    let grown = (FIRST_ROUND_ENTRIES << round.min(16)).min(share).max(1);
    let mut probes = Vec::new();
    for (index, search) in searches.iter_mut().enumerate().filter(|it| !it.1.is_over(round)) {
        let (is_reverse, limit) = match search.goal {
            Goal::Ends => (round == 0, 1),
            Goal::Everything => (false, share.max(1)),
            Goal::Deleted(_) => (round.is_multiple_of(2), grown),
        };
        let probe = |range| Probe {
            search: index,
            range,
            is_reverse,
            limit,
            marks: Vec::new(),
            matched: 0,
        };
        probes.extend(search.ranges.drain(..).map(probe));
    }
    probes
}

impl Probe {
    /// Keeps the part of its range that the source has answered for, and gives the rest back.
    fn narrow(&mut self, search: &mut Search) {
        let (first, last) = self.range;
        let farthest = self.marks.last().filter(|_| self.marks.len() as u64 >= self.limit);
        let rest = farthest.and_then(|&Mark { id, .. }| {
            self.range = if self.is_reverse { (id, last) } else { (first, id) };
            if self.is_reverse { Some((first, id.previous()?)) } else { Some((id.next()?, last)) }
        });
        search.ranges.extend(rest.filter(|(first, last)| first <= last));
        if self.is_reverse {
            self.marks.reverse();
        }
    }

    fn compare(&mut self, page: &Page, search: &mut Search) {
        for (id, fields) in page.iter() {
            match self.marks.get(self.matched) {
                Some(mark) if mark.id == id => {
                    self.matched += usize::from(*mark == Mark::of(id, fields));
                }
                // After an entry that did not match, nothing more can be concluded.
                Some(mark) if mark.id < id => return,
                _ if matches!(search.goal, Goal::Deleted(_)) => search.deleted.push(id),
                _ => {}
            }
        }
    }
}

fn to_number(id: Id) -> u128 {
    u128::from(id.ms) << 64 | u128::from(id.seq)
}

fn from_number(number: u128) -> Id {
    Id::new((number >> 64) as u64, number as u64)
}
