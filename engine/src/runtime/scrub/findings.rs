//! The damage that scrubbing has found, and the file that keeps it and the progress of the pass
//! across a restart.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use crate::env::Access;
use crate::error::{Damage, Error, Result};
use crate::format::{EntryPlace, FileId, ScrubRecord};
use crate::log::LogFault;
use crate::runtime::Core;
use crate::storage::{Directory, StoreFile};
use crate::types::time::from_millis;

/// How many findings a report spells out.
const REPORTED: usize = 10;

/// Whose manifest or log is meant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner {
    Store,
    Member,
}

/// What is checked, and has at most one finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    Manifest(Owner),
    Log(Owner),
    Journal(FileId),
    /// A segment or a tail file.
    Blocks(FileId),
}

/// Where in a part its first damage is.
#[derive(Debug, Clone, Copy)]
pub(super) enum Place {
    Whole,
    Log(LogFault),
    Entry(EntryPlace),
    /// A segment that holds this entry and has lost none: its header, label, index or footer.
    Structure(EntryPlace),
}

#[derive(Debug, Clone)]
pub(super) struct Finding {
    pub place: Place,
    pub damage: Damage,
}

impl Finding {
    /// The outcome of a check. A failure is ignored unless what was read `is_still_needed`.
    pub fn of(
        checked: Result<()>,
        place: Place,
        is_still_needed: impl FnOnce() -> bool,
    ) -> Result<Option<Self>> {
        match checked {
            Ok(()) => Ok(None),
            Err(_) if !is_still_needed() => Ok(None),
            Err(Error::Damaged(damage)) => Ok(Some(Self { place, damage: *damage })),
            Err(error) => Err(error),
        }
    }
}

pub(super) struct Findings<'a> {
    core: &'a Core,
    pub by_part: BTreeMap<Part, Finding>,
    /// Where an earlier run found damage that this one has yet to look at.
    pub inherited: Vec<EntryPlace>,
    pub record: ScrubRecord,
    saved: ScrubRecord,
}

impl<'a> Findings<'a> {
    /// A record that is missing or unreadable counts as an empty one.
    pub fn load(core: &'a Core) -> Self {
        let Directory { file_system, root, store } = core.log().ring.directory();
        let path = root.join(ScrubRecord::FILE);
        let bytes = file_system.read_uncached(&path, 0..ScrubRecord::MAX_BYTES).unwrap_or_default();
        let record = ScrubRecord::decode(*store, &bytes).unwrap_or_default();
        let (inherited, saved) = (record.damaged.clone(), record.clone());
        Self { core, by_part: BTreeMap::new(), inherited, record, saved }
    }

    /// Takes note of a part's state, and logs it if it has changed.
    pub fn note(&mut self, part: Part, finding: Option<Finding>) {
        let before = match finding {
            Some(finding) => self.by_part.insert(part, finding),
            None => self.by_part.remove(&part),
        };
        let now = self.by_part.get(&part).map(|it| &it.damage);
        if before.as_ref().map(|it| &it.damage) == now {
            return;
        }
        match (self.by_part.get(&part), &before) {
            (Some(Finding { damage, place }), _) => {
                tracing::error!("scrubbing: {damage}; {}", self.remedy(part, *place));
            }
            (None, Some(Finding { damage, .. })) => {
                tracing::info!("scrubbing: the damage in {} is gone", damage.path.display());
            }
            (None, None) => {}
        }
        self.record.found += u64::from(before.is_none());
        // This comes first. Once a member hears of the damage, it may close the store.
        self.save();
        self.publish();
    }

    fn remedy(&self, part: Part, place: Place) -> &'static str {
        match (part, place) {
            (_, Place::Structure(_)) => "no entry is lost; trying to write the segment anew",
            (Part::Log(Owner::Store), Place::Log(LogFault::Missing)) => {
                "take a BACKUP now, since the store will not open again"
            }
            (_, Place::Log(LogFault::Missing | LogFault::Short(_)))
                if self.core.log().is_replica() =>
            {
                "this member will rejoin its set under a new ID at its next start"
            }
            (Part::Blocks(_), _) if self.core.log().is_replica() => {
                "this member will fetch a copy of the store from its set"
            }
            (Part::Blocks(_), _) => "`thalweg-tool verify` lists what that costs",
            _ => "trying to mend it from memory",
        }
    }

    pub fn publish(&self) {
        let is_of_blocks = |part: &Part| matches!(part, Part::Blocks(_));
        let has_damaged_blocks = self.by_part.keys().next_back().is_some_and(is_of_blocks);
        self.core.scrub.has_damaged_blocks.store(has_damaged_blocks, Relaxed);
        let damage = self.by_part.values().take(REPORTED).map(|it| it.damage.clone()).collect();
        let ScrubRecord { started_ms, completed_ms, found, pass, .. } = self.record;
        let mut report = self.core.scrub.report.lock();
        (report.damage, report.damaged_files) = (damage, self.by_part.len() as u64);
        (report.found, report.running_since) = (found, pass.map(|_| from_millis(started_ms)));
        report.last_completed = (completed_ms > 0).then(|| from_millis(completed_ms));
    }

    /// Writes the record if it has changed. Scrubbing must go on on a full disk, so a failure
    /// only leaves the old one.
    pub fn save(&mut self) {
        let places = self.by_part.values().filter_map(|it| match it.place {
            Place::Entry(place) | Place::Structure(place) => Some(place),
            _ => None,
        });
        let places = places.chain(self.inherited.iter().copied());
        self.record.damaged = places.take(ScrubRecord::MAX_DAMAGED).collect();
        if self.record != self.saved {
            match write_record(self.core.log().ring.directory(), &self.record) {
                Ok(()) => self.saved = self.record.clone(),
                Err(error) => tracing::debug!("scrubbing: {error}"),
            }
        }
    }
}

/// The folder is not synced: after a power cut the old record will do.
fn write_record(directory: &Directory, record: &ScrubRecord) -> Result<()> {
    let Directory { file_system, root, store } = directory;
    let (draft, path) = (root.join(ScrubRecord::DRAFT), root.join(ScrubRecord::FILE));
    let file = StoreFile::open(&**file_system, draft.clone(), Access::Create)?;
    file.write(&record.encode(*store), 0)?;
    file.sync()?;
    file_system.rename(&draft, &path).map_err(|cause| Error::io("replace", &path, cause))
}
