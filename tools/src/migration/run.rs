//! A whole migration, as passes over every key.

use std::collections::{BTreeMap, BTreeSet};

use thalweg::Name;

use super::Result;
use super::batch::Mover;
use super::digest::Chain;
use super::ledger::Ledger;
use super::omitted::{lacks_data, losses};
use super::plan::Kinship;
use super::sides::{BATCH_KEYS, Origin, Source, Target, out_of_reach};
use super::status::{Tracked, Tracker};
use crate::output::Progress;

pub struct Migration<'a> {
    source: &'a mut dyn Source,
    target: &'a mut dyn Target,
    pattern: &'a [u8],
    /// One database of the source, and its number on the target. With `None`, every database is
    /// moved and keeps its number.
    only: Option<(u64, u64)>,
    deletes: bool,
    ledger: Ledger,
    /// By the source's database.
    trackers: BTreeMap<u64, Tracker>,
}

pub struct Summary {
    /// By the source's database.
    pub keys: BTreeMap<u64, Tracker>,
    /// What the source has and the target does not get, besides whole keys.
    pub omitted: Vec<String>,
    /// Whether that includes idempotency records or redriven entries that a later run could spare.
    pub lacks_data: bool,
    /// Reasons to think that the source has not shown everything.
    pub doubts: Vec<String>,
}

impl<'a> Migration<'a> {
    /// With `deletes`, earlier runs' copies lose the keys and entries that the source has lost.
    pub fn new(
        source: &'a mut dyn Source,
        target: &'a mut dyn Target,
        pattern: &'a [u8],
        only: Option<(u64, u64)>,
        deletes: bool,
    ) -> Result<Self> {
        let ledger = Ledger::decode(&target.read_ledger()?);
        Ok(Self { source, target, pattern, only, deletes, ledger, trackers: BTreeMap::new() })
    }

    /// Makes the final pass, and then compares both sides.
    pub fn finish(mut self) -> Result<Summary> {
        // A replica is given the time to catch up, and is judged after the pass.
        self.source.doubts()?;
        self.each_database(|mover, keys| {
            carry(mover, keys, &|| false)?;
            keys.chunks(BATCH_KEYS).try_for_each(|keys| mover.carry_records(keys))
        })?;

        self.source.refresh()?;
        let mut doubts = self.source.doubts()?;
        let incomplete = self.each_database(|mover, keys| {
            in_batches("confirming", keys, &|| false, |keys| mover.confirm(keys))
        })?;
        doubts.extend(incomplete);
        let others =
            self.source.databases()?.into_iter().filter(|it| self.destination(*it).is_none());
        let mut omitted =
            Vec::from_iter(others.map(|it| format!("database {it}, which was not asked for")));
        omitted.extend(losses(self.trackers.values().flatten(), self.target.abilities()));
        let tracked = self.trackers.values().flat_map(|keys| keys.values());
        let lacks_data = lacks_data(tracked, self.target.abilities());
        Ok(Summary { keys: self.trackers, omitted, lacks_data, doubts })
    }

    /// Makes a pass that is not the final one, and counts the entries that it copied. It ends early
    /// once `should_stop`.
    pub(super) fn catch_up(&mut self, should_stop: &dyn Fn() -> bool) -> Result<u64> {
        let mut entries = 0;
        self.each_database(|mover, keys| {
            carry(mover, keys, should_stop).map(|()| entries += mover.copied_entries)
        })?;
        Ok(entries)
    }

    pub(super) fn refresh(&mut self) -> Result<()> {
        self.source.refresh()
    }

    pub(super) fn tracked(&self) -> impl Iterator<Item = (u64, &Name, &Tracked)> {
        let databases = self.trackers.iter();
        databases.flat_map(|(database, keys)| keys.iter().map(|(key, it)| (*database, key, it)))
    }

    fn destination(&self, database: u64) -> Option<u64> {
        self.only.map_or(Some(database), |(from, to)| (from == database).then_some(to))
    }

    /// Calls `visit` with every key that the source has or had. Returns the doubts about that.
    fn each_database(
        &mut self,
        mut visit: impl FnMut(&mut Mover, &[Name]) -> Result<()>,
    ) -> Result<Vec<String>> {
        let counted = self.source.databases()?;
        let mut databases = BTreeSet::from_iter(counted.iter().copied());
        databases.extend(self.trackers.keys().copied().chain(self.ledger.databases()));
        // A proxy's INFO may count no keys at all.
        databases.insert(self.only.map_or(0, |(from, _)| from));
        let mut doubts = Vec::new();
        for from in databases {
            let Some(to) = self.destination(from) else { continue };
            if !self.source.select(from)? {
                doubts.extend(counted.contains(&from).then(|| out_of_reach(from)));
                continue;
            }
            let listing = self.source.list(self.pattern)?;
            doubts.extend(listing.doubt(from));
            // Two databases of one server are two sources, if both are moved into the same one.
            let Origin { address, instance } = self.source.origin();
            let [address, instance] = [address, instance].map(|it| Chain(it).number(from).0);
            let (origin, mut keys) = (Origin { address, instance }, listing.keys);
            let (is_source_empty, tracker) =
                (keys.is_empty(), self.trackers.entry(from).or_default());

            // Keys that another pattern chose may have been moved for good, and then deleted from the
            // source. Their copies are no business of this run.
            let pattern = Chain::default().bytes(self.pattern).0;
            let noted = self.ledger.notes(to).filter(|(_, note)| {
                note.pattern == pattern && Kinship::between(origin, Some(note)) != Kinship::Stranger
            });
            let known =
                tracker.keys().chain(noted.map(|it| it.0).filter(|it| !tracker.contains_key(*it)));
            let gone = Vec::from_iter(known.filter(|it| keys.binary_search(it).is_err()).cloned());
            keys.extend(gone);
            keys.sort();

            let mut mover = Mover {
                database: self.target.select(to)?.then_some(to),
                source: self.source,
                target: self.target,
                ledger: &mut self.ledger,
                tracker,
                origin,
                pattern,
                is_source_empty,
                deletes: self.deletes,
                copied_entries: 0,
            };
            visit(&mut mover, &keys)?;
        }
        self.target.flush()?;
        Ok(doubts)
    }
}

fn carry(mover: &mut Mover, keys: &[Name], should_stop: &dyn Fn() -> bool) -> Result<()> {
    mover.follow_renames(keys)?;
    in_batches("copying", keys, should_stop, |keys| mover.carry(keys))
}

fn in_batches(
    task: &'static str,
    keys: &[Name],
    should_stop: &dyn Fn() -> bool,
    mut visit: impl FnMut(&[Name]) -> Result<()>,
) -> Result<()> {
    let mut progress = Progress::keys(task);
    for (number, batch) in keys.chunks(BATCH_KEYS).enumerate().take_while(|_| !should_stop()) {
        progress.set((number * BATCH_KEYS) as u64, keys.len() as u64);
        visit(batch)?;
    }
    Ok(())
}
