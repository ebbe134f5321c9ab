//! Follows a long stream to its new key, so that a RENAME on the source costs no second copy.
//!
//! A rename looks like one key that is gone or replaced and another that is new. The copy of the
//! first becomes the draft of the second, and is then checked and continued like any other draft.

use thalweg::Name;

use super::Result;
use super::batch::Mover;
use super::digest::Stamp;
use super::model::{Found, Held, draft_of};
use super::plan::Kinship;
use super::search::{self, Search};
use super::sides::{BATCH_KEYS, Withdrawal};

/// A long copy that the source's key of that name no longer continues.
struct Orphan {
    /// Its key on the target, which may be a draft's.
    key: Name,
    held: Held,
}

impl Mover<'_> {
    /// `keys` are all that the pass will look at.
    pub fn follow_renames(&mut self, keys: &[Name]) -> Result<()> {
        let is_long = |key: &&Name| self.note(key).is_some_and(|it| it.is_long_stream);
        let long = keys
            .iter()
            .filter(is_long)
            .filter(|it| self.kinship(it) == Kinship::Same && self.may_discard(it));
        let mut orphans = Vec::new();
        for keys in Vec::from_iter(long.cloned()).chunks(BATCH_KEYS) {
            orphans.extend(self.orphans(keys)?);
        }
        for keys in keys.chunks(BATCH_KEYS) {
            if orphans.is_empty() {
                break;
            }
            for (key, found) in keys.iter().zip(self.source.describe(keys)?) {
                self.adopt(key, &found, &mut orphans)?;
            }
        }
        Ok(())
    }

    fn orphans(&mut self, keys: &[Name]) -> Result<Vec<Orphan>> {
        let originals = self.source.describe(keys)?;
        let is_settled = |(key, found): &(&Name, Found)| {
            let known = self.tracker.get(*key).zip(found.held());
            known.is_some_and(|(known, held)| known.status.is_equal() && known.original.fits(held))
        };
        let (keys, originals): (Vec<Name>, Vec<Found>) = (keys.iter().zip(originals))
            .filter(|it| !is_settled(it) && !matches!(it.1, Found::Hidden(_)))
            .map(|(key, found)| (key.clone(), found))
            .unzip();
        let copies = self.target.describe(&keys)?;
        let drafts = self.target.describe(&Vec::from_iter(keys.iter().map(draft_of)))?;

        let (mut orphans, mut suspects, mut searches) = (Vec::new(), Vec::new(), Vec::new());
        for ((key, original), found) in
            keys.iter().zip(&originals).zip(copies.into_iter().zip(drafts))
        {
            let own = match found {
                (Found::Held(held), _) if self.note(key).is_some_and(|it| it.stamp.fits(&held)) => {
                    Orphan { key: key.clone(), held }
                }
                (_, Found::Held(held)) if held.is_draft(&draft_of(key)) => {
                    Orphan { key: draft_of(key), held }
                }
                _ => continue,
            };
            match original.stream().zip(own.held.stream()) {
                Some((original, copy)) => {
                    searches.push(Search::ends((key, original), (&own.key, copy)));
                    suspects.push(own);
                }
                None => orphans.push(own),
            }
        }
        search::run(self.source, self.target, &mut searches)?;
        let replaced = suspects.into_iter().zip(searches).filter(|(_, it)| !is_continued(it));
        orphans.extend(replaced.map(|(orphan, _)| orphan));
        Ok(orphans)
    }

    /// Makes the orphan that the source's `key` continues, if there is one, that key's draft.
    fn adopt(&mut self, key: &Name, found: &Found, orphans: &mut Vec<Orphan>) -> Result<()> {
        let Some(original) = found.stream().filter(|it| it.is_long()) else {
            return Ok(());
        };
        let copies = orphans.iter().enumerate();
        let copies = copies.filter_map(|(index, it)| Some((index, (&it.key, it.held.stream()?))));
        let (indexes, mut searches): (Vec<_>, Vec<_>) =
            copies.map(|(index, copy)| (index, Search::ends((key, original), copy))).unzip();
        search::run(self.source, self.target, &mut searches)?;
        let (Some(at), draft) = (searches.iter().position(is_continued), draft_of(key)) else {
            return Ok(());
        };
        // A key that the target holds for any other reason would make the draft a conflict.
        let is_free = match &self.target.describe(&[key.clone(), draft.clone()])?[..] {
            [Found::Nothing, Found::Nothing] => true,
            [Found::Held(copy), Found::Nothing] => {
                self.kinship(key) == Kinship::Same
                    && self.may_discard(key)
                    && self.note(key).is_some_and(|it| it.stamp.fits(copy))
            }
            _ => false,
        };
        if is_free {
            let orphan = orphans.swap_remove(indexes[at]);
            let withdrawal = Withdrawal { key: orphan.key, to: Some(draft) };
            self.withdraw(vec![(withdrawal, Stamp::of(&orphan.held))])?;
            let stamp = self.note(key).map(|it| it.stamp).unwrap_or_default();
            self.set_note(key, stamp, true);
            self.tracker.entry(key.clone()).and_modify(|it| it.is_compared = false);
        }
        Ok(())
    }
}

fn is_continued(search: &Search) -> bool {
    !search.is_mismatched && search.common > 0
}
