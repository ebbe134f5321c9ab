//! Brings a batch of keys of one database up to the source.

use std::collections::HashMap;

use thalweg::Name;

use super::Result;
use super::digest::Stamp;
use super::drafts::{self, Built, Job};
use super::groups::adopt_released;
use super::keeping::spare;
use super::ledger::{Ledger, Note};
use super::model::{Content, Found, Held, draft_of};
use super::plan::{Facts, Kinship, Plan, decide};
use super::rules::refusal;
use super::sides::{Origin, Source, Step, Target, Withdrawal};
use super::status::{Status, StreamFigures, Tracked, Tracker};

/// One database on both sides, which have it selected.
pub struct Mover<'a> {
    pub source: &'a mut dyn Source,
    pub target: &'a mut dyn Target,
    pub ledger: &'a mut Ledger,
    pub tracker: &'a mut Tracker,
    pub origin: Origin,
    /// A hash of the pattern that chooses the keys.
    pub pattern: u64,
    /// Its number on the target, unless the target has no such database.
    pub database: Option<u64>,
    /// Whether the source has listed no keys at all.
    pub is_source_empty: bool,
    /// Whether the user has asked for copies to lose what the source no longer has.
    pub deletes: bool,
    pub copied_entries: u64,
}

impl Mover<'_> {
    pub fn carry(&mut self, keys: &[Name]) -> Result<()> {
        let (all, mut tracked) = self.gather(keys)?;
        let mut plans = decide(self.source, self.target, &all)?;
        spare(self.source, &all, &mut plans)?;
        self.clear_the_way(&all, &mut plans)?;

        let mut jobs = Vec::new();
        for ((facts, plan), tracked) in all.iter().zip(&plans).zip(&mut tracked) {
            tracked.is_sampled |= facts.is_sampled(plan);
            tracked.is_new |= !facts.is_compared && matches!(facts.copy, Found::Nothing);
            match (plan, &facts.original) {
                (Plan::Leave(status), _) => self.leave(facts, status, tracked),
                (_, None) => {
                    self.forget(&facts.key);
                    tracked.type_name = facts.copy.type_name();
                    tracked.status = Status::Removed;
                }
                (_, Some(original)) => {
                    let base = facts.base(plan).map(|(_, outline)| outline);
                    jobs.push(Job { key: &facts.key, original, base });
                    tracked.is_sampled &= base.is_some();
                    tracked.is_compared = true;
                    tracked.status = if tracked.is_new { Status::Copied } else { Status::Updated };
                }
            }
        }
        for (facts, mut tracked) in all.iter().zip(tracked) {
            tracked.was_compared |= tracked.is_compared;
            // A key that came and went during this run is of no interest to anyone.
            if tracked.status == Status::Removed && tracked.is_new {
                self.tracker.remove(&facts.key);
            } else {
                self.tracker.insert(facts.key.clone(), tracked);
            }
        }

        // Each long stream is written by itself, so that an interruption costs no other its place.
        let (long, short): (Vec<_>, Vec<_>) = jobs.into_iter().partition(|job| {
            job.original.is_long_stream() && job.base.is_none_or(|base| !base.is_long())
        });
        self.write(&short)?;
        long.chunks(1).try_for_each(|job| self.write(job))?;
        self.ledger.save(self.target)
    }

    /// Describes the keys, and leaves out those that are refused or have not changed.
    fn gather(&mut self, keys: &[Name]) -> Result<(Vec<Facts>, Vec<Tracked>)> {
        let (mut names, mut open) = (Vec::new(), Vec::new());
        for (key, found) in keys.iter().zip(self.source.describe(keys)?) {
            if let Some(known) = self.tracker.get_mut(key).filter(|it| it.status.is_equal())
                && found.held().is_some_and(|held| known.original.fits(held))
            {
                known.stream = found.stream().map(|it| Box::new(StreamFigures::of(it)));
                continue;
            }
            let known = self.tracker.get(key);
            let mut tracked = Tracked::new(&found, Status::Skipped);
            if let Some(known) = known {
                (tracked.is_new, tracked.is_compared) = (known.is_new, known.is_compared);
                (tracked.is_sampled, tracked.was_compared) = (known.is_sampled, known.was_compared);
            }
            let was_seen = known.is_some_and(|it| it.original.digest != 0);
            if let Some(reason) = refusal(key, &found, self.database.is_some()) {
                tracked.status = Status::Refused(reason);
                self.tracker.insert(key.clone(), tracked);
            } else if let Found::Held(held) = found {
                names.push(key.clone());
                open.push((Some(self.fitted(held)), tracked, was_seen));
            } else if self.kinship(key) != Kinship::Stranger {
                names.push(key.clone());
                open.push((None, tracked, was_seen));
            } else if known.is_none_or(|it| it.status != Status::Removed) {
                self.tracker.remove(key);
            }
        }
        let copies = self.target.describe(&names)?;
        let drafts = self.target.describe(&Vec::from_iter(names.iter().map(draft_of)))?;
        let on_target = names.into_iter().zip(copies).zip(drafts);
        let all =
            on_target.zip(open).map(|(((key, copy), draft), (original, tracked, was_seen))| {
                let (note, kinship) = (self.note(&key), self.kinship(&key));
                let is_source_emptied = self.is_source_empty && !was_seen;
                let (is_compared, may_discard) = (tracked.is_compared, self.may_discard(&key));
                let facts = Facts {
                    key,
                    original,
                    copy,
                    draft,
                    note,
                    kinship,
                    is_source_emptied,
                    is_compared,
                    may_discard,
                };
                (facts, tracked)
            });
        Ok(all.unzip())
    }

    /// The key as the target can hold it.
    fn fitted(&self, mut held: Held) -> Held {
        let abilities = self.target.abilities();
        if let Content::Stream(outline) = &mut held.content {
            outline.window = outline.window.filter(|_| abilities.idempotency);
            if !abilities.releases {
                outline.groups.iter_mut().for_each(adopt_released);
            }
        }
        held
    }

    /// Removes the drafts and copies that are of no more use, and turns into drafts the copies that
    /// are continued. All that is written afterwards goes to keys that are free.
    fn clear_the_way(&mut self, all: &[Facts], plans: &mut [Plan]) -> Result<()> {
        let (mut indexes, mut withdrawals) = (Vec::new(), Vec::new());
        for (index, (facts, plan)) in all.iter().zip(&*plans).enumerate() {
            let is_draft_kept = match plan {
                Plan::Leave(status) => *status != Status::Skipped,
                plan => matches!(plan, Plan::ContinueDraft),
            };
            if facts.own_draft().is_some() && !is_draft_kept {
                self.target.apply(&facts.key, Step::Discard)?;
            }
            if let Some(copy) = facts.copy.held().filter(|_| !matches!(plan, Plan::Leave(_))) {
                let to = matches!(plan, Plan::ContinueCopy).then(|| draft_of(&facts.key));
                indexes.push(index);
                withdrawals.push((Withdrawal { key: facts.key.clone(), to }, Stamp::of(copy)));
            }
        }
        for (index, obstacle) in indexes.into_iter().zip(self.withdraw(withdrawals)?) {
            if let Some(obstacle) = obstacle {
                plans[index] = Plan::Leave(Status::Conflict(obstacle));
            }
        }
        Ok(())
    }

    /// Withdraws the copies that still have these stamps. For each other it gives the reason.
    pub fn withdraw(&mut self, all: Vec<(Withdrawal, Stamp)>) -> Result<Vec<Option<String>>> {
        let (mut withdrawals, stamps): (Vec<_>, Vec<_>) = all.into_iter().unzip();
        let mut are_intact = vec![true; stamps.len()];
        if withdrawals.is_empty() {
            return Ok(Vec::new());
        } else if self.target.watch(&withdrawals)? {
            let keys = Vec::from_iter(withdrawals.iter().map(|it| it.key.clone()));
            let now = self.target.describe(&keys)?.into_iter().zip(stamps);
            are_intact =
                now.map(|(now, stamp)| now.held().is_some_and(|it| stamp.fits(it))).collect();
            let mut is_intact = are_intact.iter();
            withdrawals.retain(|_| is_intact.next() == Some(&true));
        }
        let failure = self.target.withdraw(&withdrawals)?;
        let changed = || Some("it changed on the target during the move".into());
        Ok(are_intact.iter().map(|it| if *it { failure.clone() } else { changed() }).collect())
    }

    fn leave(&mut self, facts: &Facts, status: &Status, tracked: &mut Tracked) {
        tracked.status = status.clone();
        if facts.original.is_none() {
            tracked.type_name = facts.copy.type_name();
            tracked.stream = facts.copy.stream().map(|it| Box::new(StreamFigures::of(it)));
        }
        let Some(copy) = facts.copy.held().filter(|_| *status == Status::Skipped) else {
            // Whatever made this a conflict must be found again by the next pass.
            tracked.is_compared = false;
            return;
        };
        (tracked.copy, tracked.is_compared) = (Stamp::of(copy), true);
        if tracked.is_new {
            tracked.status = Status::Copied;
        }
        // The source has come through its restart with this key, so it is the same source again.
        if facts.kinship == Kinship::Restarted && facts.has_own_copy() {
            self.set_note(&facts.key, tracked.copy, copy.is_long_stream());
        }
    }

    fn write(&mut self, jobs: &[Job]) -> Result<()> {
        let (small, large): (Vec<Job>, Vec<Job>) = jobs.iter().partition(|it| whole(it).is_some());
        let mut ready = self.build(&large)?;
        ready.extend(small.into_iter().map(|job| (job, Stamp::of(job.original))));

        // A copy without its note would be taken for the target's own, so the notes come first.
        for (job, stamp) in &ready {
            self.set_note(job.key, *stamp, job.original.is_long_stream());
            self.tracker.entry(job.key.clone()).and_modify(|it| it.copy = *stamp);
        }
        self.ledger.save(self.target)?;
        // One key may have the name of another's draft, and then it comes later in this order.
        ready.sort_by_key(|(job, _)| job.key);
        for (job, _) in &ready {
            let expires_at = job.original.expires_at;
            let step = whole(job).map_or(Step::Publish(expires_at), |it| Step::Put(it, expires_at));
            self.target.apply(job.key, step)?;
        }
        for (key, reason) in self.target.refusals()? {
            self.refuse(&key, &reason)?;
        }
        Ok(())
    }

    /// Builds the drafts, and gives those that may be published.
    fn build<'j>(&mut self, jobs: &[Job<'j>]) -> Result<Vec<(Job<'j>, Stamp)>> {
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        for job in jobs {
            let stamp = job.base.and(self.note(job.key)).map(|it| it.stamp).unwrap_or_default();
            self.set_note(job.key, stamp, job.original.is_long_stream());
        }
        self.ledger.save(self.target)?;
        let (built, entries) = drafts::build(self.source, self.target, jobs)?;
        self.copied_entries += entries;

        let failed = jobs.iter().zip(&built).filter(|it| !matches!(it.1, Built::Equal(_)));
        let failed = Vec::from_iter(failed.map(|(job, _)| job.key.clone()));
        let now: HashMap<_, _> = failed.iter().zip(self.source.describe(&failed)?).collect();
        let (mut ready, mut again) = (Vec::new(), Vec::new());
        for (job, built) in jobs.iter().zip(built) {
            let before = self.tracker.get(job.key).map(|it| it.original).unwrap_or_default();
            let has_changed =
                now.get(job.key).and_then(Found::held).is_none_or(|it| !before.fits(it));
            match built {
                Built::Equal(stamp) => ready.push((*job, stamp)),
                // The draft stays, for the next pass or run to go on from.
                Built::Unequal(part) if has_changed => {
                    self.set_status(job.key, Status::Changed(part))
                }
                // Not every change can be made in place on a server, such as a claim of an entry
                // that is gone.
                _ if job.base.is_some() => {
                    self.target.apply(job.key, Step::Discard)?;
                    again.push(Job { base: None, ..*job });
                }
                Built::Unequal(part) => self.set_status(job.key, Status::Differs(part)),
                Built::Refused(reason) => self.refuse(job.key, &reason)?,
            }
        }
        ready.extend(self.build(&again)?);
        Ok(ready)
    }

    /// The draft goes, since it may be what fills the target.
    fn refuse(&mut self, key: &Name, reason: &str) -> Result<()> {
        self.set_status(key, Status::Refused(format!("the target refuses it: {reason}")));
        self.forget(key);
        self.target.apply(key, Step::Discard)
    }

    fn set_status(&mut self, key: &Name, status: Status) {
        self.tracker.entry(key.clone()).and_modify(|it| it.status = status);
    }

    /// A follower discards what it sees the source discard.
    pub fn may_discard(&self, key: &Name) -> bool {
        self.deletes || self.tracker.get(key).is_some_and(|it| it.was_compared)
    }

    pub fn note(&self, key: &Name) -> Option<Note> {
        self.ledger.get(self.database?, key)
    }

    pub fn kinship(&self, key: &Name) -> Kinship {
        Kinship::between(self.origin, self.note(key).as_ref())
    }

    pub fn set_note(&mut self, key: &Name, stamp: Stamp, is_long_stream: bool) {
        let note = Note { origin: self.origin, pattern: self.pattern, stamp, is_long_stream };
        self.database.into_iter().for_each(|it| self.ledger.set(it, key, Some(note)));
    }

    fn forget(&mut self, key: &Name) {
        self.database.into_iter().for_each(|it| self.ledger.set(it, key, None));
    }
}

/// A value that is small enough to be written in one step, without a draft.
fn whole<'a>(job: &Job<'a>) -> Option<&'a thalweg::rdb::Value> {
    match &job.original.content {
        Content::Value { whole, .. } => whole.as_ref(),
        Content::Stream(_) => None,
    }
}
