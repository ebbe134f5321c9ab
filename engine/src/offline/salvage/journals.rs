//! Reads what is left of the catalog and the PEL journal, and finds the journals without a
//! manifest.

use super::rebuilder::Rebuilder;
use crate::env::Access;
use crate::error::Result;
use crate::format::{Effect, FileId, ListedFile, Manifest};
use crate::offline::finding::{Finding, unless_damaged};
use crate::offline::scan;
use crate::offline::survey::Survey;
use crate::storage::Directory;

/// Returns whether every record could be read.
pub(super) fn read_catalog(
    directory: &Directory,
    manifest: &Manifest,
    rebuilder: &mut Rebuilder,
    findings: &mut Vec<Finding>,
) -> Result<bool> {
    manifest.catalog.map_or(Ok(true), |file| {
        let id = FileId::Catalog(file.number);
        read(directory, id, file.len, findings, |effect, is_whole| {
            rebuilder.apply_catalog(effect, is_whole);
        })
    })
}

/// Returns whether every record could be read.
pub(super) fn read_pel(
    directory: &Directory,
    manifest: &Manifest,
    rebuilder: &mut Rebuilder,
    findings: &mut Vec<Finding>,
) -> Result<bool> {
    manifest.pel.map_or(Ok(true), |file| {
        read(directory, FileId::Pel(file.number), file.len, findings, |effect, _| {
            // A stream's removal is recorded only in the catalog, so the PEL journal may still
            // have records of streams that no longer exist.
            if effect.object().is_some_and(|it| rebuilder.state.stream(it).is_some()) {
                rebuilder.apply(effect);
            }
        })
    })
}

/// Passes each readable record to `apply`, with whether all records before it were readable
/// too. Returns whether the whole journal was.
fn read(
    directory: &Directory,
    id: FileId,
    len: u64,
    findings: &mut Vec<Finding>,
    mut apply: impl FnMut(&Effect, bool),
) -> Result<bool> {
    let fault = unless_damaged(directory, directory.open(id, len, Access::Read))?.err();
    findings.extend(fault);
    let Ok(map) = unless_damaged(directory, directory.map(id, len))? else {
        return Ok(false);
    };
    let before = findings.len();
    for (bytes, payload) in scan::journal(directory.header(id), &*map) {
        let applied = payload.and_then(|payload| {
            let is_whole = findings.len() == before;
            scan::effects(&payload)
                .try_for_each(|(_, effect)| effect.map(|it| apply(&it, is_whole)))
        });
        findings.extend(applied.err().map(|it| Finding::new(id, bytes.start, it.0)));
    }
    Ok(findings.len() == before && map.size() == len)
}

/// Whether a compaction has replaced a journal that the manifest lists.
pub(super) fn is_superseded(manifest: &Manifest, survey: &Survey) -> bool {
    let replaces = |listed, found: &FileId| match (listed, *found) {
        (FileId::Catalog(old), FileId::Catalog(new))
        | (FileId::Pel(old), FileId::Pel(new))
        | (FileId::Values(old), FileId::Values(new)) => old < new,
        _ => false,
    };
    manifest.journals().any(|(listed, _)| {
        !survey.files.contains(&listed) && survey.files.iter().any(|it| replaces(listed, it))
    })
}

/// Lists the newest journals and all tail files, each with all its bytes.
pub(super) fn guess_manifest(survey: &Survey) -> Result<Manifest> {
    let directory = &survey.directory;
    let mut manifest = Manifest::default();
    for &id in &survey.files {
        let Some(number) = id.number().filter(|_| !matches!(id, FileId::Log(_))) else {
            continue;
        };
        let Ok(map) = unless_damaged(directory, directory.map(id, u64::MAX))? else {
            continue;
        };
        let file = ListedFile { number, len: map.size() };
        let newest = match id {
            FileId::Catalog(_) => &mut manifest.catalog,
            FileId::Pel(_) => &mut manifest.pel,
            FileId::Values(_) => &mut manifest.values,
            _ => {
                manifest.tails.push(file);
                continue;
            }
        };
        // A journal without a valid first frame was cut short by a crash, so an older one is
        // preferred. A repair, like a compaction in format 1, writes the whole state as that
        // one frame under the final name. A compaction in format 2 gets its name only when it
        // is complete, and so does a repair's value journal.
        let first = scan::journal(directory.header(id), &*map).next();
        if newest.is_none() || first.is_some_and(|(_, payload)| payload.is_ok()) {
            *newest = Some(file);
        }
    }
    Ok(manifest)
}
