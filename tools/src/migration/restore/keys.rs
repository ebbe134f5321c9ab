//! Decides what becomes of each key, and restores those that are copied whole.

use std::collections::BTreeMap;

use thalweg::{Error, KeyType, Name};

use super::backup::Backup;
use super::destination::{Destination, Finished};
use super::outcome::{Fate, KeyResult, Results};
use crate::migration::Result;
use crate::migration::comparison::difference;
use crate::migration::drafts::{self, Built, Job};
use crate::migration::model::{Found, Held, Outline, draft_of, now_ms};
use crate::migration::sides::{BATCH_KEYS, Side, Source, Step};
use crate::outcome::Failure;
use crate::output::Progress;

/// What to do about a key that the destination has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Keep,
    Replace,
    /// If it is a stream, put back the entries before its first.
    Prepend,
}

pub struct Restoration<'a> {
    pub backup: &'a mut Backup,
    pub destination: &'a mut dyn Destination,
    pub existing: Existing,
    /// Whether the keys lose their expiry times, and the streams their retention.
    pub persists: bool,
    pub results: &'a mut Results,
}

impl Backup {
    /// The keys that match any of the patterns, by database. A pattern that matches none is more
    /// likely a mistake than a wish for nothing, and is an error.
    pub fn choose(
        &mut self,
        patterns: &[&[u8]],
        only: Option<u64>,
    ) -> Result<BTreeMap<u64, Vec<Name>>> {
        let mut databases = self.databases()?;
        databases.retain(|it| only.is_none_or(|only| only == *it));
        let mut chosen = BTreeMap::<u64, Vec<Name>>::new();
        for pattern in patterns {
            let mut matches = 0;
            for &database in &databases {
                self.select(database)?;
                let keys = self.list(pattern)?.keys;
                matches += keys.len();
                chosen.entry(database).or_default().extend(keys);
            }
            if matches == 0 {
                let pattern = Name::new(pattern);
                return Err(Failure::Usage(format!("no key of the backup matches {pattern:?}")));
            }
        }
        for keys in chosen.values_mut() {
            keys.sort();
            keys.dedup();
        }
        Ok(chosen)
    }
}

impl Restoration<'_> {
    /// Restores keys of the backup's database `from` into the destination's database `to`.
    pub fn restore(&mut self, (from, to): (u64, u64), keys: &[Name]) -> Result<()> {
        if !(self.backup.select(from)? && self.destination.select(to)?) {
            return Err(Failure::Usage(format!("the destination has no database {to}")));
        }
        let mut progress = Progress::keys("restoring");
        for (number, batch) in keys.chunks(BATCH_KEYS).enumerate() {
            progress.set((number * BATCH_KEYS) as u64, keys.len() as u64);
            self.restore_around_damage(to, batch)?;
        }
        Ok(())
    }

    /// Damage fails only the stream that has it, which is found by halving the batch.
    fn restore_around_damage(&mut self, database: u64, keys: &[Name]) -> Result<()> {
        let outcome = self.restore_batch(database, keys);
        let cleared = self.discard_drafts(keys);
        let Err(Failure::Store(Error::Damaged(damage))) = outcome else {
            return outcome.and(cleared.map(drop));
        };
        cleared?;
        if let [key] = keys {
            let (key, key_type, fate) =
                (key.clone(), KeyType::Stream, Fate::Failed(damage.to_string()));
            self.results.keys.push(KeyResult { database, key, key_type, entries: Some(0), fate });
            return Ok(());
        }
        let (first, second) = keys.split_at(keys.len() / 2);
        self.restore_around_damage(database, first)?;
        self.restore_around_damage(database, second)
    }

    fn restore_batch(&mut self, database: u64, keys: &[Name]) -> Result<()> {
        let are_drafts_free = self.discard_drafts(keys)?;
        let mut originals = self.backup.describe(keys)?;
        let present = self.destination.describe(keys)?;
        let (mut jobs, mut fates) = (Vec::new(), Vec::new());
        for (index, (key, original)) in keys.iter().zip(&mut originals).enumerate() {
            let Found::Held(original) = original else { continue };
            original.expires_at = original.expires_at.filter(|_| !self.persists);
            let (original, found) = (&*original, &present[index]);
            let streams = original.stream().zip(found.stream());
            let (fate, entries) = match (found, self.existing, streams) {
                (Found::Hidden(reason), ..) => (Fate::Failed(reason.clone()), 0),
                _ if !are_drafts_free[index] => {
                    (Fate::Failed(format!("the key {:?} is in the way", draft_of(key))), 0)
                }
                (_, Existing::Prepend, Some((old, current))) => self.prepend(key, old, current)?,
                _ if original.expires_at.is_some_and(|at| at <= now_ms()) => (Fate::Expired, 0),
                (Found::Nothing, ..) | (_, Existing::Replace, _) => {
                    jobs.push((key, original, !matches!(found, Found::Nothing)));
                    continue;
                }
                _ => (judge_existing(original, found), 0),
            };
            fates.push((key, original, fate, entries));
        }
        for (&(key, original, _), fate) in jobs.iter().zip(self.copy(&jobs)?) {
            let is_there = !matches!(fate, Fate::Failed(_));
            let entries = original.stream().filter(|_| is_there).map_or(0, |it| it.length);
            self.check_retention(key, entries)?;
            fates.push((key, original, fate, entries));
        }
        // A key is reported only once it is durable.
        self.destination.flush()?;
        fates.sort_by_key(|it| it.0);
        self.results.keys.extend(fates.into_iter().map(|(key, original, fate, entries)| {
            let (key_type, entries) = (original.key_type(), original.stream().map(|_| entries));
            KeyResult { database, key: key.clone(), key_type, entries, fate }
        }));
        Ok(())
    }

    /// Removes the drafts of these keys. Says of each whether its draft's name is now free.
    fn discard_drafts(&mut self, keys: &[Name]) -> Result<Vec<bool>> {
        self.destination.refusals()?;
        let names = Vec::from_iter(keys.iter().map(draft_of));
        let mut are_free = Vec::new();
        for ((key, name), found) in keys.iter().zip(&names).zip(self.destination.describe(&names)?)
        {
            let is_draft = found.held().is_some_and(|it| it.is_draft(name));
            if is_draft {
                self.destination.apply(key, Step::Discard)?;
            }
            are_free.push(is_draft || matches!(found, Found::Nothing));
        }
        let refusals = self.destination.refusals()?;
        Ok(keys.iter().zip(are_free).map(|(key, it)| it && !refusals.contains_key(key)).collect())
    }

    /// Builds a draft for each key, and reads it back. Returns why each failed, if it did.
    pub(super) fn build(&mut self, keys: &[(&Name, &Held)]) -> Result<Vec<Option<String>>> {
        let mut bases = Vec::new();
        for (key, original) in keys {
            let base = original.stream().map(|wanted| Outline {
                groups: wanted.groups.clone(),
                // This tells `build` that the draft needs no trim.
                first: wanted.first,
                ..Outline::default()
            });
            base.iter().try_for_each(|it| self.destination.create(key, &it.groups))?;
            bases.push(base);
        }
        let jobs = keys.iter().zip(&bases);
        let jobs = jobs.map(|(&(key, original), base)| Job { key, original, base: base.as_ref() });
        let (built, _) = drafts::build(self.backup, self.destination, &Vec::from_iter(jobs))?;
        let problem = |built| match built {
            Built::Equal(_) => None,
            Built::Unequal(part) => Some(format!("the copy differs: {part}")),
            Built::Refused(reason) => Some(reason),
        };
        Ok(built.into_iter().map(problem).collect())
    }

    /// Each job says whether it replaces a key.
    fn copy(&mut self, jobs: &[(&Name, &Held, bool)]) -> Result<Vec<Fate>> {
        let problems = self.build(&Vec::from_iter(jobs.iter().map(|it| (it.0, it.1))))?;
        let (mut fates, mut finished, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for (&(key, held, may_replace), problem) in jobs.iter().zip(problems) {
            if let Some(problem) = problem {
                fates.push(Fate::Failed(problem));
                continue;
            }
            let original = held.stream().map(|_| self.backup.stream(key));
            if held.stream().is_some_and(|it| it.records > 0) {
                self.copy_records(key)?;
            }
            places.push(fates.len());
            fates.push(match &original {
                Some(it)
                    if !self.destination.takes_redriven_entries()
                        && it.has_redriven_entries()? =>
                {
                    Fate::Partial("only a stopped store takes redriven entries' fields".into())
                }
                _ if may_replace => Fate::Replaced,
                _ => Fate::Restored,
            });
            let (expires_at, persists) = (held.expires_at, self.persists);
            finished.push(Finished { key, original, expires_at, may_replace, persists });
        }
        for (place, refusal) in places.into_iter().zip(self.destination.publish(&finished)?) {
            if let Some(reason) = refusal {
                fates[place] = Fate::Failed(reason);
            }
        }
        Ok(fates)
    }

    /// Idempotency records lapse within their window, so a stream is worth having without them.
    fn copy_records(&mut self, key: &Name) -> Result<()> {
        if let Some(Some(records)) = self.backup.records(std::slice::from_ref(key))?.first() {
            self.destination.apply(&draft_of(key), Step::Records(records))?;
        }
        for reason in self.destination.refusals()?.into_values() {
            let warning = format!("Some idempotency records of {key:?} were left out: {reason}.");
            self.results.warnings.push(warning);
        }
        Ok(())
    }

    /// `length` is how many entries the stream has been left with.
    pub(super) fn check_retention(&mut self, key: &Name, length: u64) -> Result<()> {
        if length > 0 && !self.persists && self.destination.is_over_limits(key, length)? {
            self.results.warnings.push(format!(
                "Retention removes restored entries of {key:?} as soon as a daemon applies it. To \
                 keep them, restore again with --persist, and --prepend or --replace."
            ));
        }
        Ok(())
    }
}

fn judge_existing(original: &Held, found: &Found) -> Fate {
    match found.held().map_or(Some("type".into()), |it| difference(original, it)) {
        None => Fate::Skipped,
        Some(part) => Fate::Conflict(format!("not overwritten: it differs in its {part}")),
    }
}
