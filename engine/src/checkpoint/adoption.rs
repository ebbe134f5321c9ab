//! How a checkpoint puts compacted segments in the place of those that they were made from.
//!
//! A compacted segment lacks entries that were deleted by commits before the checkpoint's cut, so
//! it may be used only together with that checkpoint. Until the log is synced up to the cut it
//! keeps a draft's name. Otherwise a repair that goes by the files alone could pick it, and lose
//! entries whose deletion a crash had undone.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::output::Output;
use super::placements::{Placement, PlacementRecords};
use crate::error::Result;
use crate::format::{FOLDERS, FileId};
use crate::state::{Compacted, Folding, State};
use crate::storage::{Directory, SegmentRef};

#[derive(Default)]
pub(crate) struct Adoptions {
    /// Unsealed segments that are being compacted. Nothing may be appended to them, because the
    /// segments that replace them would lack it.
    pub closed: BTreeSet<FileId>,
    offers: Vec<Offer>,
}

struct Offer {
    compacted: Compacted,
    /// Present from a cut at which it has a live entry, until it is placed.
    folding: Option<Folding>,
    /// The catalog's records of its fold, if the checkpoint under way has placed it.
    records: Option<Vec<u8>>,
    is_draft: bool,
}

impl Adoptions {
    /// Has the next checkpoint adopt a draft that has been synced.
    pub fn offer(&mut self, compacted: Compacted) {
        self.offers.push(Offer { compacted, folding: None, records: None, is_draft: true });
    }

    /// Passes over the segments that have no live entry left. It must run in the turn of the cut,
    /// since the catalog gets the tombstones that it finds.
    pub(super) fn choose(&mut self, state: &State) {
        for offer in &mut self.offers {
            (offer.folding, offer.records) = (state.plan_folding(&offer.compacted), None);
        }
    }

    pub(super) fn place(&mut self, output: &mut Output) -> Result<()> {
        let mut has_placed = false;
        for offer in &mut self.offers {
            let Some(folding) = offer.folding.take() else { continue };
            let segment @ SegmentRef { stream, span, .. } = offer.compacted.segment;
            if offer.is_draft {
                output.directory.rename_draft(segment.file())?;
            }
            (offer.is_draft, has_placed) = (false, true);
            offer.records = Some(folding.into_records());
            output.placements.push(Placement { stream, span, location: segment.location() });
        }
        // Otherwise a power cut could keep the manifest, and lose the names that it relies on.
        if has_placed { output.directory.sync_folder(FOLDERS[2]) } else { Ok(()) }
    }

    /// The records of `placements`, and then those that fold the segments of the streams that are
    /// numbered `below` this.
    pub(super) fn records<'a>(
        &self,
        placements: &'a PlacementRecords,
        below: u64,
    ) -> Cow<'a, [u8]> {
        let mut all = Cow::from(placements.bytes());
        let offers = self.offers.iter().filter(|it| it.compacted.segment.stream < below);
        offers.filter_map(|it| it.records.as_ref()).for_each(|it| all.to_mut().extend(it));
        all
    }

    /// Takes the segments that a checkpoint has adopted, once it is durable.
    pub(super) fn complete(&mut self) -> Vec<Compacted> {
        self.offers.extract_if(.., |it| it.records.is_some()).map(|it| it.compacted).collect()
    }

    /// Unlinks the segments that were offered and not adopted, and returns their numbers. It must
    /// not be called while it is in doubt whether a checkpoint has replaced the manifest.
    pub fn withdraw(&mut self, directory: &Directory) -> BTreeSet<u64> {
        self.closed.clear();
        let discard = |Offer { compacted: Compacted { segment, .. }, .. }| {
            directory.discard_draft(segment.file());
            directory.discard(segment.file());
            segment.rewrite
        };
        self.offers.drain(..).map(discard).collect()
    }
}
