//! The entries of one tree node, packed into a few allocations.

use std::cmp::Ordering;
use std::hint::black_box;
use std::ops::Range;

use crate::types::Name;

/// An entry with more bytes than this is spilled, so that moving its neighbours stays cheap.
const INLINE_BYTES: usize = u8::MAX as usize;
const CACHE_LINE_BYTES: usize = 64;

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

/// Holds at most 255 entries.
#[derive(Debug, Clone)]
pub(super) struct Packed<H: Head, T> {
    slots: Vec<Slot<H>>,
    /// The key and then the value of each entry that is not spilled.
    bytes: Vec<u8>,
    spills: Vec<Spill<T>>,
}

/// An entry's bytes and its spill start where those of the entry before it end.
#[derive(Debug, Clone, Copy)]
#[repr(Rust, packed(4))]
struct Slot<H: Head> {
    head: H,
    bytes_end: u16,
    spills_end: u8,
    key_len: u8,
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

impl<H: Head, T> Default for Packed<H, T> {
    fn default() -> Self {
        Self { slots: Vec::new(), bytes: Vec::new(), spills: Vec::new() }
    }
}

impl<H: Head, T> Packed<H, T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub fn inline_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Where the entry at `index` starts in `bytes` and in `spills`.
    #[inline]
    fn start(&self, index: usize) -> (usize, usize) {
        let before = index.checked_sub(1).map(|it| self.slots[it]);
        before.map_or((0, 0), |it| (it.bytes_end.into(), it.spills_end.into()))
    }

    #[inline]
    pub fn get(&self, index: usize) -> Entry<'_, H, &T> {
        let (Slot { head, bytes_end, spills_end, key_len }, (start, spill)) =
            (self.slots[index], self.start(index));
        if spill < spills_end.into() {
            let Spill { key, value, object } = &self.spills[spill];
            return Entry { head, key, value, object: object.as_ref() };
        }
        let (key, value) = self.bytes[start..bytes_end.into()].split_at(key_len.into());
        Entry::new(head, key, value)
    }

    pub fn object_mut(&mut self, index: usize) -> Option<&mut T> {
        let spills = self.start(index).1..self.slots[index].spills_end.into();
        self.spills[spills].first_mut()?.object.as_mut()
    }

    /// Searches sorted entries, with the result of [`slice::binary_search`].
    #[inline]
    pub fn search(&self, head: H, key: &[u8]) -> Result<usize, usize> {
        let mut low = self.slots.partition_point(|it| { it.head } < head);
        let mut high = match self.slots.get(low + 1) {
            Some(next) if { next.head } == head => self.len(),
            _ => self.len().min(low + 1),
        };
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

    /// Loads the slots into the processor's cache, without waiting for any.
    #[inline]
    pub fn touch_slots(&self) {
        let slots = self.slots.iter().step_by(CACHE_LINE_BYTES / size_of::<Slot<H>>());
        slots.for_each(|it| _ = black_box(it.key_len));
    }

    /// Loads the bytes that a search for `head` will compare, and that an insertion will move.
    #[inline]
    pub fn touch_entries_near(&self, head: H) {
        let (start, _) = self.start(self.slots.partition_point(|it| { it.head } < head));
        self.bytes[start..].iter().step_by(CACHE_LINE_BYTES).for_each(|it| _ = black_box(*it));
    }

    /// Searches entries that are in any order.
    pub fn position(&self, head: H, key: &[u8]) -> Option<usize> {
        (0..self.len()).find(|&it| { self.slots[it].head } == head && self.get(it).key == key)
    }

    pub fn insert(&mut self, index: usize, entry: Entry<'_, H, T>) {
        let ((start, spill), is_inline) = (self.start(index), entry.is_inline());
        let Entry { head, key, value, object } = entry;
        let (bytes_end, spills_end) = (start as u16, spill as u8);
        reserve(&mut self.slots, 1);
        self.slots.insert(index, Slot { head, bytes_end, spills_end, key_len: 0 });
        if is_inline {
            let (len, old_end) = (key.len() + value.len(), self.bytes.len());
            reserve(&mut self.bytes, len);
            self.bytes.resize(old_end + len, 0);
            self.bytes.copy_within(start..old_end, start + len);
            self.bytes[start..][..key.len()].copy_from_slice(key);
            self.bytes[start + key.len()..][..value.len()].copy_from_slice(value);
            self.slots[index].key_len = key.len() as u8;
            shift(&mut self.slots[index..], len as isize, 0);
        } else {
            reserve(&mut self.spills, 1);
            let (key, value) = (Name::new(key), Name::new(value));
            self.spills.insert(spill, Spill { key, value, object });
            shift(&mut self.slots[index..], 0, 1);
        }
    }

    /// Puts `entry` in the place of the one at `index`, and returns that one's object.
    pub fn replace(&mut self, index: usize, entry: Entry<'_, H, T>) -> Option<T> {
        let ((start, spill), (end, spills_end)) = (self.start(index), self.start(index + 1));
        let len = entry.key.len() + entry.value.len();
        if entry.is_inline() && spill == spills_end && len == end - start {
            let (key, value) = self.bytes[start..end].split_at_mut(entry.key.len());
            key.copy_from_slice(entry.key);
            value.copy_from_slice(entry.value);
            let slot = &mut self.slots[index];
            (slot.head, slot.key_len) = (entry.head, entry.key.len() as u8);
            return None;
        }
        let old = self.remove(index..index + 1);
        self.insert(index, entry);
        old
    }

    /// Removes entries, and returns the object of the last that has one.
    pub fn remove(&mut self, range: Range<usize>) -> Option<T> {
        let ((start, spill), (end, spills_end)) = (self.start(range.start), self.start(range.end));
        self.slots.drain(range.clone());
        self.bytes.drain(start..end);
        let object = self.spills.drain(spill..spills_end).rev().find_map(|it| it.object);
        let (bytes, spills) = ((end - start) as isize, (spills_end - spill) as isize);
        shift(&mut self.slots[range.start..], -bytes, -spills);
        self.release_spare();
        object
    }

    pub fn split_off(&mut self, index: usize) -> Self {
        let (start, spill) = self.start(index);
        let mut slots = self.slots.split_off(index);
        shift(&mut slots, -(start as isize), -(spill as isize));
        let (bytes, spills) = (self.bytes.split_off(start), self.spills.split_off(spill));
        self.release_spare();
        Self { slots, bytes, spills }
    }

    pub fn append(&mut self, mut other: Self) {
        shift(&mut other.slots, self.bytes.len() as isize, self.spills.len() as isize);
        self.slots.append(&mut other.slots);
        self.bytes.append(&mut other.bytes);
        self.spills.append(&mut other.spills);
    }

    fn release_spare(&mut self) {
        fn release<T>(list: &mut Vec<T>) {
            if (list.capacity() - list.len()) * size_of::<T>() > 256 {
                list.shrink_to_fit();
            }
        }
        release(&mut self.slots);
        release(&mut self.bytes);
        release(&mut self.spills);
    }
}

#[inline]
fn shift<H: Head>(slots: &mut [Slot<H>], bytes: isize, spills: isize) {
    for slot in slots {
        slot.bytes_end = slot.bytes_end.wrapping_add_signed(bytes as i16);
        slot.spills_end = slot.spills_end.wrapping_add(spills as u8);
    }
}

/// Grows by an eighth. Doubling would leave a quarter of all memory unused.
#[inline]
fn reserve<T>(list: &mut Vec<T>, more: usize) {
    if list.capacity() - list.len() < more {
        list.reserve_exact(more + list.len() / 8);
    }
}
