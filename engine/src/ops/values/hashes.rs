//! Changing hashes. A read takes a [`HashView`], and does its work without the state lock.

use std::collections::HashSet;

use super::counters::incremented;
use super::hash_view::HashView;
use super::strings::check_length;
use crate::format::{ElementList, ValueChange, Verb};
use crate::ops::exec::{Change, Op, Step};
use crate::state::DbKey;
use crate::types::Number;

impl Op<'_> {
    #[inline]
    pub fn read_hash(&mut self, key: &DbKey) -> Step<HashView> {
        Ok(HashView(self.find_hash(key)?.cloned()))
    }

    /// Sets every field and counts those that are new, or sets none if one fails `must_exist`.
    pub fn set_fields<'f>(
        &mut self,
        key: &DbKey,
        fields: impl ExactSizeIterator<Item = (&'f [u8], &'f [u8])> + Clone,
        must_exist: Option<bool>,
    ) -> Step<Option<u64>> {
        let hash = self.find_hash(key)?;
        let (old_len, count, mut bytes) = (hash.map_or(0, |it| it.len()), fields.len(), 0);
        for (name, value) in fields.clone() {
            check_length(name.len() + value.len())?;
            if must_exist.is_some_and(|must| must != hash.is_some_and(|it| it.contains(name))) {
                return Ok(None);
            }
            bytes += name.len() + value.len();
        }
        if count > 0 {
            let mut list = ElementList::with_capacity(2 * count, bytes);
            fields.for_each(|(name, value)| _ = list.push(name).push(value));
            self.put_fields(key, Verb::Hset, &list)?;
            self.count_changes(count);
        }
        Ok(Some((self.hash_len(key) - old_len) as u64))
    }

    pub fn increment_field<N: Number>(&mut self, key: &DbKey, name: &[u8], by: N) -> Step<N> {
        check_length(name.len())?;
        let sum = incremented(&key.name, self.find_hash(key)?.and_then(|it| it.get(name)), by)?;
        let text = sum.to_string();
        let mut list = ElementList::with_capacity(2, name.len() + text.len());
        list.push(name).push(text.as_bytes());
        self.put_fields(key, if N::IS_FLOAT { Verb::Hincrbyfloat } else { Verb::Hincrby }, &list)?;
        self.count_changes(1);
        Ok(sum)
    }

    fn put_fields(&mut self, key: &DbKey, verb: Verb, fields: &ElementList) -> Step<()> {
        self.admit_growth(key.name.len() + fields.bytes())?;
        self.emit_change(key, verb, ValueChange::PutFields(fields.as_elements()))
    }

    /// Removes fields, and counts those that existed.
    pub fn delete_fields<'f>(
        &mut self,
        key: &DbKey,
        names: impl Iterator<Item = &'f [u8]>,
    ) -> Step<u64> {
        let Some(hash) = self.find_hash(key)? else {
            return Ok(0);
        };
        let (old_len, names) =
            (hash.len(), ElementList::from_iter(names.filter(|it| hash.contains(it))));
        if names.is_empty() {
            return Ok(0);
        }
        self.admit(Change::Freeing, key.name.len() + names.bytes())?;
        self.emit_change(key, Verb::Hdel, ValueChange::RemoveElements(names.as_elements()))?;
        let removed = old_len - self.hash_len(key);
        self.count_changes(removed);
        Ok(removed as u64)
    }

    /// Removes fields and returns their values. A field that is named again has none.
    pub fn take_fields<'f>(
        &mut self,
        key: &DbKey,
        names: impl Iterator<Item = &'f [u8]> + Clone,
    ) -> Step<Vec<Option<Vec<u8>>>> {
        let (hash, mut taken) = (self.find_hash(key)?, HashSet::new());
        let take = |name| hash?.get(name).filter(|_| taken.insert(name)).map(Vec::from);
        let values = names.clone().map(take).collect();
        self.delete_fields(key, names).map(|_| values)
    }

    fn hash_len(&self, key: &DbKey) -> usize {
        self.held(key).map_or(0, |held| held.len())
    }
}
