//! The entries of one tree node, packed into a few allocations.
//!
//! Only the slots are kept in order. An entry's bytes stay where they were appended, so that a
//! change moves no other entry, and touches few lines of the processor's cache.

use std::cmp::Ordering;
use std::ops::Range;

use crate::state::cache::prefetch;
use crate::types::Name;

/// An entry with more bytes than this is spilled, so that compacting a node stays cheap.
const INLINE_BYTES: usize = u8::MAX as usize;
/// The lengths in a spilled entry's slot. No other entry can have them.
const SPILLED: [u8; 2] = [u8::MAX; 2];
/// A node gives back the room that it does not use, once that is this much and a third of it.
const SPARE_BYTES: usize = 256;

/// The number that an entry is ordered by before its key, such as a hash or a score.
pub(super) trait Head: Copy + Ord {}

impl<H: Copy + Ord> Head for H {}

/// One entry of a tree. `object` is for what cannot be packed as bytes.
#[derive(Debug)]
pub(super) struct Entry<'a, H, T> {
    pub head: H,
    pub key: &'a [u8],
    pub value: &'a [u8],
    pub object: Option<T>,
}

/// Holds at most 32 KiB of entries that are not spilled.
#[derive(Debug, Clone)]
pub(super) struct Packed<H: Head, T> {
    slots: Vec<Slot<H>>,
    /// The key and then the value of each entry that is not spilled.
    bytes: Vec<u8>,
    /// How many of `bytes` belong to entries that are gone.
    dead_bytes: usize,
    spills: Vec<Spill<T>>,
}

#[derive(Debug, Clone, Copy)]
#[repr(Rust, packed(4))]
struct Slot<H: Head> {
    head: H,
    /// Where the entry starts in `bytes`, or its index in `spills`.
    at: u16,
    /// The lengths of its key and value, or [`SPILLED`].
    lens: [u8; 2],
}

/// An entry that is long, or that has an object.
#[derive(Debug, Clone)]
struct Spill<T> {
    key: Name,
    value: Name,
    object: Option<T>,
}

impl<'a, H: Head, T> Entry<'a, H, T> {
    #[inline]
    pub fn new(head: H, key: &'a [u8], value: &'a [u8]) -> Self {
        Self { head, key, value, object: None }
    }

    #[inline]
    fn is_inline(&self) -> bool {
        self.object.is_none() && self.key.len() + self.value.len() <= INLINE_BYTES
    }

    /// The memory that the entry takes, without what its object points to.
    #[inline]
    pub fn weight(&self) -> usize {
        const SPILL_BYTES: usize = 96;
        let spill = if self.is_inline() { 0 } else { SPILL_BYTES };
        size_of::<Slot<H>>() + self.key.len() + self.value.len() + spill
    }
}

impl<H: Head> Slot<H> {
    #[inline]
    fn spill(self) -> Option<usize> {
        (self.lens == SPILLED).then_some(self.at.into())
    }

    /// The place of an entry that is not spilled.
    #[inline]
    fn bytes(self) -> Range<usize> {
        let [start, key, value] = [self.at.into(), self.lens[0].into(), usize::from(self.lens[1])];
        start..start + key + value
    }
}

impl<H: Head, T> Default for Packed<H, T> {
    fn default() -> Self {
        Self { slots: Vec::new(), bytes: Vec::new(), dead_bytes: 0, spills: Vec::new() }
    }
}

impl<H: Head, T: Clone> Packed<H, T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub fn inline_bytes(&self) -> usize {
        self.bytes.len() - self.dead_bytes
    }

    #[inline]
    pub fn get(&self, index: usize) -> Entry<'_, H, &T> {
        let slot = self.slots[index];
        if let Some(spill) = slot.spill() {
            let Spill { key, value, object } = &self.spills[spill];
            return Entry { head: slot.head, key, value, object: object.as_ref() };
        }
        let (key, value) = self.bytes[slot.bytes()].split_at(slot.lens[0].into());
        Entry::new(slot.head, key, value)
    }

    pub fn object_mut(&mut self, index: usize) -> Option<&mut T> {
        self.spills[self.slots[index].spill()?].object.as_mut()
    }

    /// The index of the first of sorted entries whose head is not below `head`.
    #[inline]
    pub fn first_from(&self, head: H) -> usize {
        self.slots.partition_point(|it| { it.head } < head)
    }

    /// Searches sorted entries, with the result of [`slice::binary_search`].
    #[inline]
    pub fn search(&self, head: H, key: &[u8]) -> Result<usize, usize> {
        let index = self.first_from(head);
        match self.slots.get(index) {
            Some(slot) if { slot.head } == head => self.search_ties(index, head, key),
            _ => Err(index),
        }
    }

    /// Goes on with a search from the first entry that has its head.
    fn search_ties(&self, mut low: usize, head: H, key: &[u8]) -> Result<usize, usize> {
        let has_ties = self.slots.get(low + 1).is_some_and(|next| { next.head } == head);
        let mut high = if has_ties { self.len() } else { low + 1 };
        while low < high {
            let middle = low.midpoint(high);
            let order = { self.slots[middle].head }.cmp(&head);
            match order.then_with(|| self.get(middle).key.cmp(key)) {
                Ordering::Less => low = middle + 1,
                Ordering::Equal => return Ok(middle),
                Ordering::Greater => high = middle,
            }
        }
        Err(low)
    }

    /// Searches entries that are in any order.
    pub fn position(&self, head: H, key: &[u8]) -> Option<usize> {
        (0..self.len()).find(|&it| { self.slots[it].head } == head && self.get(it).key == key)
    }

    #[inline]
    pub fn prefetch_slots(&self) {
        prefetch(&self.slots);
    }

    /// Prefetches the entry at `index` if it has this head, and otherwise the room for a new one.
    #[inline]
    pub fn prefetch_entry(&self, index: usize, head: H) {
        match self.slots.get(index).filter(|it| { it.head } == head).map(|it| (it.spill(), it)) {
            Some((Some(spill), _)) => prefetch(&self.spills[spill..=spill]),
            Some((None, slot)) => prefetch(&self.bytes[slot.bytes()]),
            None => prefetch(&self.bytes[self.bytes.len().saturating_sub(1)..]),
        }
    }

    #[inline]
    pub fn insert(&mut self, index: usize, entry: Entry<'_, H, T>) {
        let is_inline = entry.is_inline();
        let Entry { head, key, value, object } = entry;
        let (at, lens) = if is_inline {
            let len = key.len() + value.len();
            if self.bytes.capacity() - self.bytes.len() < len {
                self.compact(len);
            }
            let at = self.bytes.len();
            self.bytes.extend_from_slice(key);
            self.bytes.extend_from_slice(value);
            (at, [key.len() as u8, value.len() as u8])
        } else {
            reserve_one(&mut self.spills);
            self.spills.push(Spill { key: Name::new(key), value: Name::new(value), object });
            (self.spills.len() - 1, SPILLED)
        };
        reserve_one(&mut self.slots);
        self.slots.insert(index, Slot { head, at: at as u16, lens });
    }

    /// Puts `entry` in the place of the one at `index`, and returns that one's object.
    #[inline]
    pub fn replace(&mut self, index: usize, entry: Entry<'_, H, T>) -> Option<T> {
        let (slot, len) = (&mut self.slots[index], entry.key.len() + entry.value.len());
        if entry.is_inline() && slot.spill().is_none() && len <= slot.bytes().len() {
            self.dead_bytes += slot.bytes().len() - len;
            (slot.head, slot.lens) = (entry.head, [entry.key.len() as u8, entry.value.len() as u8]);
            let (key, value) = self.bytes[slot.bytes()].split_at_mut(entry.key.len());
            key.copy_from_slice(entry.key);
            value.copy_from_slice(entry.value);
            self.release_spare();
            return None;
        }
        let old = self.remove(index..index + 1);
        self.insert(index, entry);
        old
    }

    /// Removes entries, and returns the object of the last that has one.
    #[inline]
    pub fn remove(&mut self, range: Range<usize>) -> Option<T> {
        let mut object = None;
        for index in range.clone() {
            match self.slots[index].spill() {
                Some(spill) => object = self.take_spill(index, spill).object.or(object),
                None => self.dead_bytes += self.slots[index].bytes().len(),
            }
        }
        self.slots.drain(range);
        self.release_spare();
        object
    }

    /// Takes the spill of the slot at `index`. The last spill gets its place.
    fn take_spill(&mut self, index: usize, spill: usize) -> Spill<T> {
        self.slots[index].lens = [0; 2];
        let last = Some(self.spills.len() - 1);
        if let Some(moved) = self.slots.iter_mut().find(|it| it.spill() == last) {
            moved.at = spill as u16;
        }
        self.spills.swap_remove(spill)
    }

    pub fn split_off(&mut self, index: usize) -> Self {
        let [left, right] = [0..index, index..self.len()].map(|it| Self::gather(&[(self, it)]));
        *self = left;
        right
    }

    pub fn append(&mut self, other: &Self) {
        *self = Self::gather(&[(self, 0..self.len()), (other, 0..other.len())]);
    }

    /// A node with copies of these runs of entries.
    fn gather(runs: &[(&Self, Range<usize>)]) -> Self {
        let slots = runs
            .iter()
            .flat_map(|(from, run)| from.slots[run.clone()].iter().map(move |it| (from, *it)));
        let inline = slots.clone().filter(|(_, it)| it.spill().is_none());
        let (len, spills) = (slots.clone().count(), slots.clone().count() - inline.clone().count());
        let mut node = Self {
            slots: with_room(len),
            bytes: with_room(inline.map(|(_, it)| it.bytes().len()).sum()),
            dead_bytes: 0,
            spills: with_room(spills),
        };
        for (from, slot) in slots {
            let at = if slot.spill().is_some() { node.spills.len() } else { node.bytes.len() };
            match slot.spill() {
                Some(spill) => node.spills.push(from.spills[spill].clone()),
                None => node.bytes.extend_from_slice(&from.bytes[slot.bytes()]),
            }
            node.slots.push(Slot { at: at as u16, ..slot });
        }
        node
    }

    /// Moves the entries' bytes to a new allocation, which has room for `more`.
    #[cold]
    fn compact(&mut self, more: usize) {
        let live = self.inline_bytes();
        prefetch(&self.bytes);
        // Where entries come and go, some room to spare keeps this from being needed at once again.
        let mut bytes = with_room(live + more + self.dead_bytes.min(live / 8));
        if self.dead_bytes == 0 {
            bytes.extend_from_slice(&self.bytes);
        } else {
            for slot in self.slots.iter_mut().filter(|it| it.spill().is_none()) {
                let at = bytes.len() as u16;
                bytes.extend_from_slice(&self.bytes[slot.bytes()]);
                slot.at = at;
            }
        }
        (self.bytes, self.dead_bytes) = (bytes, 0);
    }

    #[inline]
    fn release_spare(&mut self) {
        fn is_sparse<T>(list: &Vec<T>, used: usize) -> bool {
            let spare = list.capacity() - used;
            spare * size_of::<T>() > SPARE_BYTES && spare > used / 2
        }
        if is_sparse(&self.bytes, self.inline_bytes())
            || is_sparse(&self.slots, self.len())
            || is_sparse(&self.spills, self.spills.len())
        {
            *self = Self::gather(&[(self, 0..self.len())]);
        }
    }
}

/// An empty list with room for `len` items.
///
/// Its size is one of only four between two powers of two, so that what one node frees as it grows
/// fits another. Doubling would leave a quarter of all memory unused.
fn with_room<T>(len: usize) -> Vec<T> {
    Vec::with_capacity(len.next_multiple_of((len.next_power_of_two() / 8).max(1)))
}

#[inline]
fn reserve_one<T>(list: &mut Vec<T>) {
    if list.len() == list.capacity() {
        let mut larger = with_room(list.len() + 1);
        larger.append(list);
        *list = larger;
    }
}
