//! Rebuilds as much state as it can from a store that recovery refuses. Writes nothing.
//!
//! | Damaged | What is done |
//! |---|---|
//! | the log | it is cut at the first missing commit |
//! | the PEL journal | its sound frames are kept, and the log's history is replayed over them |
//! | the catalog | the same, and streams adopt the blocks that are on disk |
//! | the value journal | the log's history replaces what is lost, or else values are in doubt |
//! | the manifest | the newest journals are taken, and then as for the catalog |
//!
//! Replaying history over a later state is safe for streams because most effects on them set
//! something, so the last one wins. `rebuilder` deals with those that do not. It is not safe for
//! strings and collections, which `values` salvages.

mod adoption;
mod cut;
mod fixups;
mod journals;
mod rebuilder;
mod values;

use std::path::Path;
use std::sync::Arc;

pub(super) use fixups::{add_tombstones, restore_id_order, set_counters};

use self::rebuilder::Rebuilder;
use self::values::{SalvagedValues, describe_dropped};
use super::blocks::Blocks;
use super::doubts::Doubts;
use super::finding::{Finding, unless_damaged};
use super::history::{Commit, History};
use super::log_copy::LogCopy;
use super::survey::{Listing, Survey};
use crate::env::FileSystem;
use crate::error::{Error, Result};
use crate::format::{FileId, Malformed, Manifest};
use crate::log::{LogEnd, replay};
use crate::runtime::check_manifest;
use crate::state::{State, Stream};
use crate::storage::{Directory, ManifestFile};

pub(super) struct Salvaged {
    pub directory: Arc<Directory>,
    pub manifest: Manifest,
    pub state: State,
    pub doubts: Doubts,
    pub end: LogEnd,
    pub findings: Vec<Finding>,
    pub consequences: Vec<String>,
}

/// A manifest that agrees with the files, and how the log that it describes ends.
struct Trusted {
    manifest: Manifest,
    /// The damage at which commits may be missing, and its position.
    log_break: Option<(Finding, u64)>,
}

/// `refusal` is why recovery stopped.
pub(super) fn salvage(
    file_system: &Arc<dyn FileSystem>,
    root: &Path,
    refusal: Error,
) -> Result<Salvaged> {
    let Some(survey) = Survey::take(file_system, root)? else {
        return Err(Error::NotAStore(root.to_owned()));
    };
    let (directory, mut findings) = (survey.directory.clone(), Vec::new());
    let trusted = trusted_manifest(&survey, &mut findings)?;
    let checkpoint = trusted.as_ref().map(|it| it.manifest.sequence);
    let (manifest, log_break) = match trusted {
        Some(trusted) => (trusted.manifest, trusted.log_break),
        None => (journals::guess_manifest(&survey)?, None),
    };
    let history = History::read(&survey)?;
    let (kept, dropped) = cut::split(&history.commits, checkpoint);

    let mut rebuilder = Rebuilder::new(manifest.next_object);
    let is_catalog_whole =
        journals::read_catalog(&directory, &manifest, &mut rebuilder, &mut findings)?
            && (checkpoint.is_some() || manifest.catalog.is_some());
    let blocks = Blocks::new(&directory, &manifest);
    rebuilder.unfold(&blocks)?;
    let rebuilds = !is_catalog_whole || checkpoint.is_none();
    let (held, new_from) = match (checkpoint, is_catalog_whole) {
        (Some(checkpoint), true) => (checkpoint, checkpoint + 1),
        (Some(checkpoint), false) => (0, checkpoint + 1),
        (None, true) => rebuilder.locate_checkpoint(kept),
        (None, false) => (0, u64::MAX),
    };
    rebuilder.note_held(&kept[..kept.partition_point(|it| it.sequence <= held)]);
    let replayed = cut::unbroken_through(kept, new_from);
    if rebuilds {
        let found = adoption::find_blocks(&survey, &manifest, &mut findings)?;
        rebuilder.adopt(found, replayed);
    }
    let is_pel_whole = journals::read_pel(&directory, &manifest, &mut rebuilder, &mut findings)?;
    let groups_held = if rebuilds || !is_pel_whole { 0 } else { held };
    for commit in replayed {
        rebuilder.replay(commit, held, groups_held, new_from);
    }

    let values =
        SalvagedValues::read(&directory, (manifest.values, checkpoint), kept, &mut findings)?;

    let sequence =
        kept.last().map_or(0, |it| it.sequence).max(manifest.sequence).max(values.sequence);
    let mut consequences = Vec::new();
    if rebuilds {
        rebuilder.finish(&blocks, is_catalog_whole)?;
        consequences.push(describe_rebuild(is_catalog_whole).into());
    }
    let doubts = values.join(&mut rebuilder, !rebuilds, &mut consequences);
    consequences.extend(rebuilder.describe_unnamed());
    if checkpoint.is_none() {
        consequences.extend(cut::describe_gaps(replayed));
    }
    if !is_pel_whole {
        consequences.push(
            "Changes to groups that only the damaged part of the PEL journal held are lost: \
             a group or a pending entry may be gone, a cursor may move back, and an \
             acknowledged entry may be pending again."
                .into(),
        );
    }
    let mut has_lost_changes = !is_catalog_whole || !is_pel_whole;
    if let Some((at, position)) = log_break
        && (!dropped.is_empty() || !is_bridged(kept, position))
    {
        has_lost_changes = true;
        consequences.push(cut::describe(sequence, dropped));
        consequences.extend(describe_dropped(dropped));
        findings.extend(cut::retire_ids(&mut rebuilder, dropped, &at));
    }
    if has_lost_changes {
        consequences.extend(rebuilder.state.streams().filter_map(describe_standing_limit));
    }
    if findings.is_empty() {
        findings.push(Finding::from_error(&directory, refusal)?);
    }
    Ok(Salvaged {
        directory,
        end: LogEnd {
            sequence,
            position: history.position,
            synced: history.position,
            epoch: history.epoch.max(manifest.epoch),
            torn: None,
        },
        manifest,
        state: rebuilder.state,
        doubts,
        findings,
        consequences,
    })
}

fn describe_rebuild(is_catalog_whole: bool) -> &'static str {
    if is_catalog_whole {
        "Streams are recovered from the newest journals, their segments and the log. Recent \
         renames and deletions (FLUSHDB, SWAPDB) may be undone."
    } else {
        "Streams are recovered from their segments, the tail files and the log. Renames, \
         deletions and trims may be undone; empty streams, expiry times, policies and \
         idempotency records may be gone."
    }
}

/// Whether the kept commits continue past the damage at `position`. They have no gap, so the
/// damaged bytes then held no commit that is needed.
fn is_bridged(kept: &[Commit], position: u64) -> bool {
    kept.last().is_some_and(|last| last.position > position)
}

/// Runs recovery's check that the manifest is this store's own and its latest. The check lists
/// the store's folders, so it is skipped if one is missing.
pub(super) fn check_manifest_if_possible(directory: &Directory, manifest: &Manifest) -> Result<()> {
    let listing = Listing::read(&*directory.file_system, &directory.root)?;
    if listing.missing_folders.is_empty() {
        check_manifest(directory, manifest)?;
    }
    Ok(())
}

fn trusted_manifest(survey: &Survey, findings: &mut Vec<Finding>) -> Result<Option<Trusted>> {
    let directory = &survey.directory;
    let read = ManifestFile::read(directory.file_system.clone(), &directory.root);
    let checked = read.and_then(|file| {
        let manifest = file.current().clone();
        let problem = if file.directory().store != directory.store {
            "the file belongs to another store"
        } else if journals::is_superseded(&manifest, survey) {
            "the manifest is older than the journals"
        } else {
            return check_manifest_if_possible(directory, &manifest).map(|()| manifest);
        };
        Err(directory.damaged(FileId::Manifest, 0, Malformed(problem)))
    });
    let manifest = match unless_damaged(directory, checked)? {
        Ok(manifest) => manifest,
        Err(finding) => {
            findings.push(finding);
            return Ok(None);
        }
    };

    let log = LogCopy::take(directory, &manifest)?;
    let log_break = match unless_damaged(directory, replay(&log.ring, &manifest, |_| Ok(())))? {
        Err(finding) if finding.file_id == Some(FileId::Manifest) => {
            findings.push(finding);
            return Ok(None);
        }
        Err(finding) => {
            findings.push(finding.clone());
            log.position_of(&finding).map(|at| (finding, at))
        }
        Ok(end) => {
            let mut faults = log.faults.iter();
            let fault = faults.find(|(_, at)| end.torn.is_some() || at.contains(&end.position));
            fault.map(|(finding, _)| (finding.clone(), end.position))
        }
    };
    findings.extend(log.faults.into_iter().map(|(finding, _)| finding));
    Ok(Some(Trusted { manifest, log_break }))
}

/// Warns of a stream that has an expiry or a retention limit. If the change that removed the
/// limit was lost, the next open would apply it and delete entries that the repair has saved.
fn describe_standing_limit(stream: &Stream) -> Option<String> {
    let retention = stream.limit(|it| it.max_age_ms.max(it.max_len).max(it.max_bytes));
    (stream.header.expires_at.is_some() || retention.is_some()).then(|| {
        format!(
            "{:?} in database {} has an expiry time or a retention limit, which a lost change \
             may have lifted. The next start applies it: dump the stream first if in doubt.",
            stream.header.name,
            stream.key().database
        )
    })
}
