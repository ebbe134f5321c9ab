//! How a checkpoint puts compacted segments in the place of those that they were made from.
//!
//! A compacted segment lacks entries that were deleted by commits before the checkpoint's cut, so
//! it may be used only together with that checkpoint. Until the log is synced up to the cut it
//! keeps a draft's name. Otherwise a repair that goes by the files alone could pick it, and lose
//! entries whose deletion a crash had undone.

use std::collections::BTreeSet;

use super::output::Output;
use super::placements::Placement;
use super::turns::{Turn, Turns};
use crate::error::Result;
use crate::format::{FOLDERS, FileId, Location};
use crate::storage::{Directory, SegmentRef};

#[derive(Default)]
pub(crate) struct Adoptions {
    /// Unsealed segments that are being compacted. Nothing may be appended to them, because the
    /// segments that replace them would lack it.
    pub closed: BTreeSet<FileId>,
    offers: Vec<Offer>,
}

struct Offer {
    segment: SegmentRef,
    is_chosen: bool,
    is_draft: bool,
}

impl Adoptions {
    /// Has the next checkpoint adopt a draft that has been synced.
    pub fn offer(&mut self, segment: SegmentRef) {
        self.offers.push(Offer { segment, is_chosen: false, is_draft: true });
    }

    /// Passes over the segments that have no live entry left. It runs after the cut, so a stream
    /// that it finds was there at the cut too, and the catalog may name it.
    pub(super) fn choose(&mut self, turns: &mut impl Turns) -> Result<()> {
        if self.offers.is_empty() {
            return Ok(());
        }
        turns.take(|Turn { state, .. }| {
            for Offer { segment, is_chosen, .. } in &mut self.offers {
                let stream = state.stream(segment.stream);
                *is_chosen = stream.is_some_and(|it| it.count(segment.span.ordinals()) > 0);
            }
        })
    }

    pub(super) fn place(&mut self, output: &mut Output) -> Result<()> {
        let mut has_placed = false;
        for offer in self.offers.iter_mut().filter(|it| it.is_chosen) {
            if offer.is_draft {
                output.directory.rename_draft(offer.segment.file())?;
            }
            (offer.is_draft, has_placed) = (false, true);
            let SegmentRef { stream, span, len, sealed, rewrite, absent } = offer.segment;
            let location = Location::Segment { len, sealed, rewrite, absent };
            output.placements.push(Placement { stream, span, location });
        }
        // Otherwise a power cut could keep the manifest, and lose the names that it relies on.
        if has_placed { output.directory.sync_folder(FOLDERS[2]) } else { Ok(()) }
    }

    pub(super) fn complete(&mut self) {
        self.offers.retain(|it| !it.is_chosen);
    }

    /// Unlinks the segments that were offered and not adopted, and returns their numbers. It must
    /// not be called while it is in doubt whether a checkpoint has replaced the manifest.
    pub fn withdraw(&mut self, directory: &Directory) -> BTreeSet<u64> {
        self.closed.clear();
        let discard = |Offer { segment, .. }| {
            directory.discard_draft(segment.file());
            directory.discard(segment.file());
            segment.rewrite
        };
        self.offers.drain(..).map(discard).collect()
    }
}
