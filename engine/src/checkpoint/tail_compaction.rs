//! Compacts the tail journal once it is mostly dead. The live blocks are moved out of the files
//! that have the fewest live bytes, and those files are then unlinked.

use std::collections::{BTreeMap, BTreeSet};

use super::plan::Plan;
use super::sizes::Sizes;
use crate::format::{FileId, ListedFile};

/// The tail files that a manifest lists, with the size of the live blocks in each.
pub(super) struct TailUse<'a> {
    pub files: &'a [ListedFile],
    pub live_bytes: &'a BTreeMap<u64, u64>,
    /// Files that a purge wants gone, however much of them is live.
    pub condemned: &'a BTreeSet<FileId>,
}

impl TailUse<'_> {
    fn live(&self, file: &ListedFile) -> u64 {
        self.live_bytes.get(&file.number).copied().unwrap_or(0)
    }

    fn is_condemned(&self, file: &ListedFile) -> bool {
        self.condemned.contains(&FileId::Tail(file.number))
    }

    fn is_mostly_dead(&self, sizes: &Sizes) -> bool {
        let total: u64 = self.files.iter().map(|file| file.len).sum();
        total > 2 * self.live_bytes.values().sum::<u64>() + sizes.journal_slack()
    }

    /// The files whose live blocks this checkpoint should move elsewhere.
    pub fn choose_evacuated(
        &self,
        sizes: &Sizes,
        is_readable: impl Fn(u64) -> bool,
    ) -> BTreeSet<u64> {
        let (mut chosen, mut copied) = (BTreeSet::new(), 0);
        let is_mostly_dead = self.is_mostly_dead(sizes);
        let is_sparse =
            |file: &ListedFile| is_mostly_dead && self.live(file) < file.len.div_ceil(2);
        let goes = |it: &&ListedFile| self.live(it) > 0 && (self.is_condemned(it) || is_sparse(it));
        let mut going = Vec::from_iter(self.files.iter().filter(goes));
        // Condemned files come first, or a steady supply of sparse ones could hold a purge up.
        going.sort_by_key(|file| (!self.is_condemned(file), self.live(file)));
        for file in going {
            if is_readable(file.number) && copied < sizes.tail_file() / 2 {
                chosen.insert(file.number);
                copied += self.live(file);
            }
        }
        chosen
    }

    /// The files that can be unlinked, because they have no live block once `plan` is carried out.
    pub fn emptied_by(&self, plan: &Plan, sizes: &Sizes) -> BTreeSet<u64> {
        let is_mostly_dead = self.is_mostly_dead(sizes);
        if !is_mostly_dead && self.condemned.is_empty() {
            return BTreeSet::new();
        }
        let mut moved = BTreeMap::<u64, u64>::new();
        for job in plan.jobs() {
            for extent in job.extents.iter() {
                if let Some(file) = extent.tail_file() {
                    *moved.entry(file).or_default() += extent.bytes().tails;
                }
            }
        }
        let is_emptied =
            |file: &&ListedFile| self.live(file) == moved.get(&file.number).copied().unwrap_or(0);
        let files = self.files.iter().filter(|file| is_mostly_dead || self.is_condemned(file));
        files.filter(is_emptied).map(|file| file.number).collect()
    }
}
