//! Passes over all the files, and reviews of what they have found.

use std::time::Duration;

use super::blocks::BlockChecker;
use super::findings::{Finding, Findings, Part, Place};
use crate::error::{Error, Result};
use crate::format::{EntryPlace, FileId, Walk};
use crate::runtime::Core;

/// How long a pass waits after a start, and how often its place is saved and findings are
/// reviewed, unless the interval between passes is shorter.
const BEAT_MS: u64 = 60_000;
/// A new finding is first reviewed this soon, and then less and less often.
const FIRST_REVIEW_MS: u64 = 100;
/// The thread sleeps no longer than this while scrubbing is on.
const TICK: Duration = Duration::from_millis(FIRST_REVIEW_MS);
const TICK_WHILE_IDLE: Duration = Duration::from_secs(1);

/// The thread's loop. It touches no file until scrubbing is turned on.
pub(crate) fn run_scrubber(core: &Core) {
    let mut scrubber = None;
    while core.check_running().is_ok() {
        let mut pause = TICK_WHILE_IDLE;
        if core.scrub.rate().is_some() {
            let scrubber = scrubber.get_or_insert_with(|| Scrubber::new(core));
            // The error says only that scrubbing has been turned off, or the store has stopped.
            let _ = scrubber.work_if_due();
            scrubber.findings.save();
            if !scrubber.findings.by_part.is_empty() || scrubber.beat_ms() < BEAT_MS {
                pause = TICK;
            }
        }
        core.scrub.wakeup.wait(pause);
    }
}

#[cfg(feature = "unstable")]
impl Core {
    pub fn scrub_now(&self) -> Result<()> {
        self.check_writable()?;
        let mut scrubber = Scrubber::new(self);
        scrubber.review()?;
        let passed = scrubber.pass().and_then(|()| scrubber.review());
        scrubber.findings.save();
        passed
    }
}

/// Its times are those of the monotonic clock.
struct Scrubber<'a> {
    core: &'a Core,
    findings: Findings<'a>,
    began_ms: u64,
    saved_ms: u64,
    next_review_ms: u64,
    review_pause_ms: u64,
}

impl<'a> Scrubber<'a> {
    fn new(core: &'a Core) -> Self {
        let (findings, now) = (Findings::load(core), core.config.clock.monotonic_ms());
        findings.publish();
        Self {
            core,
            findings,
            began_ms: now,
            saved_ms: now,
            next_review_ms: now,
            review_pause_ms: FIRST_REVIEW_MS,
        }
    }

    fn now(&self) -> u64 {
        self.core.config.clock.monotonic_ms()
    }

    fn beat_ms(&self) -> u64 {
        BEAT_MS.min(self.core.scrub.interval_ms())
    }

    fn work_if_due(&mut self) -> Result<()> {
        self.review_if_due()?;
        let record = &self.findings.record;
        // A start in the future means that the clock has been set back.
        let age = self.core.config.clock.now_ms().checked_sub(record.started_ms);
        let is_due =
            record.pass.is_some() || age.is_none_or(|age| age >= self.core.scrub.interval_ms());
        // Right after a start, the disk has the cold reads of returning clients to serve.
        if is_due && self.now() >= self.began_ms + self.beat_ms() { self.pass() } else { Ok(()) }
    }

    /// Makes a pass, or the rest of one.
    fn pass(&mut self) -> Result<()> {
        let mut walk = self.findings.record.pass.unwrap_or_else(|| {
            self.findings.record.started_ms = self.core.config.clock.now_ms();
            Walk { end_stream: self.core.shared.lock().state.next_object, ..Walk::default() }
        });
        self.reach(walk);
        self.findings.publish();
        // Streams are numbered from 1, so 0 means that the manifests, logs and journals are yet to
        // be checked.
        if walk.next.stream == 0 {
            for part in self.core.parts_in_memory() {
                let outcome = self.check(part, Place::Whole);
                self.conclude(part, outcome)?;
                self.review_if_due()?;
            }
            walk.next.stream = 1;
        }
        let mut checker = BlockChecker::new(self.core);
        // Files that are known to be damaged are left to the reviews.
        while let Some((file, extent)) = checker
            .next_extent(&mut walk, |it| !self.findings.by_part.contains_key(&Part::Blocks(it)))?
        {
            self.reach(walk);
            let outcome = checker.check(&extent, walk.next, |ordinal| {
                self.reach(Walk { next: EntryPlace { ordinal, ..walk.next }, ..walk });
            });
            self.conclude(Part::Blocks(file), outcome)?;
            walk.next.ordinal = extent.ordinals().end;
            self.reach(walk);
            self.review_if_due()?;
        }
        let record = &mut self.findings.record;
        (record.pass, record.completed_ms) = (None, self.core.config.clock.now_ms());
        self.findings.publish();
        tracing::debug!(damaged_files = self.findings.by_part.len(), "scrubbing: a pass has ended");
        Ok(())
    }

    fn reach(&mut self, walk: Walk) {
        self.findings.record.pass = Some(walk);
        if self.now() >= self.saved_ms + self.beat_ms() {
            self.findings.save();
            self.saved_ms = self.now();
        }
    }

    /// Checks a part. In a file of blocks, that is from `place` on.
    fn check(&self, part: Part, place: Place) -> Result<Option<Finding>> {
        match (part, place) {
            (Part::Manifest(owner), _) => self.core.check_manifest_on_disk(owner),
            (Part::Log(owner), _) => self.core.check_log_on_disk(owner),
            (Part::Journal(file), _) => self.core.check_journal_on_disk(file),
            (Part::Blocks(file), Place::Entry(from) | Place::Structure(from)) => {
                self.check_blocks(file, from)
            }
            (Part::Blocks(_), _) => Err(Error::Internal("a finding names no entry")),
        }
    }

    fn check_blocks(&self, file: FileId, next: EntryPlace) -> Result<Option<Finding>> {
        let end_stream = match file {
            FileId::Tail(_) => self.core.shared.lock().state.next_object,
            _ => next.stream + 1,
        };
        let mut checker = BlockChecker::new(self.core);
        let mut walk = Walk { next, end_ordinal: 0, end_stream };
        while let Some((_, extent)) = checker.next_extent(&mut walk, |it| it == file)? {
            if let Some(finding) = checker.check(&extent, walk.next, drop)? {
                return Ok(Some(finding));
            }
            walk.next.ordinal = extent.ordinals().end;
        }
        Ok(None)
    }

    /// Notes the outcome of a check, and tries to mend what it has found.
    fn conclude(&mut self, part: Part, outcome: Result<Option<Finding>>) -> Result<()> {
        self.check_wanted()?;
        let finding = match outcome {
            Ok(finding) => finding,
            // It says nothing of the file's contents, and must not keep the pass from the others.
            Err(error) => {
                tracing::warn!("scrubbing leaves a file for later: {error}");
                return Ok(());
            }
        };
        let place = finding.as_ref().map(|it| it.place);
        if place.is_some() && !self.findings.by_part.contains_key(&part) {
            self.review_pause_ms = FIRST_REVIEW_MS;
            self.next_review_ms = self.next_review_ms.min(self.now() + FIRST_REVIEW_MS);
        }
        self.findings.note(part, finding);
        if let Some(Err(error)) = place.map(|place| self.core.mend(part, place)) {
            self.check_wanted()?;
            tracing::warn!("scrubbing cannot mend a file yet: {error}");
        }
        Ok(())
    }

    /// Fails if scrubbing is to stop. Its reads then fail too, which says nothing of the files.
    fn check_wanted(&self) -> Result<()> {
        self.core.check_running()?;
        self.core.log().check_failure()?;
        self.core.scrub.rate().map(drop).ok_or(Error::Closed)
    }

    fn review_if_due(&mut self) -> Result<()> {
        let started = self.now();
        if started >= self.next_review_ms {
            self.review()?;
            // However much is damaged, the pass keeps most of the time.
            let least = 4 * (self.now() - started);
            self.review_pause_ms = (2 * self.review_pause_ms).min(self.beat_ms());
            self.next_review_ms = self.now() + self.review_pause_ms.max(least);
        }
        Ok(())
    }

    /// Checks every finding again, so that one clears soon after it is mended or trimmed away.
    fn review(&mut self) -> Result<()> {
        let known = Vec::from_iter(self.findings.by_part.iter().map(|(at, it)| (*at, it.place)));
        for (part, place) in known {
            let outcome = self.check(part, place);
            self.conclude(part, outcome)?;
        }
        while let Some(&place) = self.findings.inherited.last() {
            self.review_inherited(place)?;
        }
        Ok(())
    }

    /// The entry may be in another file by now, as after a repair or a member's copy.
    fn review_inherited(&mut self, next: EntryPlace) -> Result<()> {
        let mut walk = Walk { next, end_ordinal: 0, end_stream: next.stream + 1 };
        let found = BlockChecker::new(self.core).next_extent(&mut walk, |_| true)?;
        let checked = found.map(|(file, _)| (Part::Blocks(file), self.check_blocks(file, next)));
        self.check_wanted()?;
        self.findings.inherited.pop();
        let Some((part, outcome)) = checked else { return Ok(()) };
        if matches!(outcome, Ok(Some(_))) && !self.findings.by_part.contains_key(&part) {
            // The run that found it has counted it.
            self.findings.record.found = self.findings.record.found.saturating_sub(1);
        }
        self.conclude(part, outcome)
    }
}
