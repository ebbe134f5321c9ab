//! Adding, finding, moving and removing the members of sets.

use super::members::{Direction, Members, PLAIN_SCORE, Scanner, Snapshot};
use super::sample::Sample;
use crate::format::{ElementList, ValueChange, Verb};
use crate::ops::exec::{Change, EFFECT_BYTES, Op, Step};
use crate::state::{DbKey, Held};

impl Op<'_> {
    pub fn add_members<'m>(
        &mut self,
        key: &DbKey,
        members: impl Iterator<Item = &'m [u8]>,
    ) -> Step<usize> {
        self.check_memory()?;
        let set = self.find_set(key)?;
        let len = set.map_or(0, |set| set.len());
        let new: ElementList =
            members.filter(|it| !set.is_some_and(|set| set.contains(it))).collect();
        if new.is_empty() {
            return Ok(0);
        }
        self.admit_growth(key.name.len() + new.bytes())?;
        self.emit_change(key, Verb::Sadd, ValueChange::AddMembers(new.as_elements()))?;
        // A member may be named twice.
        let added = self.len_now(key) - len;
        self.count_changes(added);
        Ok(added)
    }

    pub fn remove_members<'m>(
        &mut self,
        key: &DbKey,
        members: impl Iterator<Item = &'m [u8]>,
    ) -> Step<usize> {
        let Some(set) = self.find_set(key)? else { return Ok(0) };
        let (len, present) = (set.len(), members.filter(|member| set.contains(member)).collect());
        self.remove_present(key, Verb::Srem, &present, len)
    }

    /// Removes members, which may repeat, from a set or sorted set that has them among its `len`.
    /// Returns how many went.
    pub(super) fn remove_present(
        &mut self,
        key: &DbKey,
        verb: Verb,
        members: &ElementList,
        len: usize,
    ) -> Step<usize> {
        if members.is_empty() {
            return Ok(0);
        }
        self.admit(Change::Freeing, key.name.len() + members.bytes())?;
        self.emit_change(key, verb, ValueChange::RemoveElements(members.as_elements()))?;
        let removed = len - self.len_now(key);
        self.count_changes(removed);
        Ok(removed)
    }

    fn len_now(&self, key: &DbKey) -> usize {
        self.held(key).map_or(0, Held::len)
    }

    /// Says whether `from` had the member. As in Redis, the type of `to` matters only if `from`
    /// exists, and the limit on memory does not apply.
    pub fn move_member(&mut self, from: &DbKey, to: &DbKey, member: &[u8]) -> Step<bool> {
        let Some(is_in_source) = self.find_set(from)?.map(|set| set.contains(member)) else {
            return Ok(false);
        };
        let is_in_target = self.is_member(to, member)?;
        if !is_in_source || from == to {
            return Ok(is_in_source);
        }
        let moved = ElementList::from_iter([member]);
        let names = from.name.len() + to.name.len();
        self.admit(Change::Append, EFFECT_BYTES + names + 2 * moved.bytes())?;
        self.emit_change(from, Verb::Srem, ValueChange::RemoveElements(moved.as_elements()))?;
        if !is_in_target {
            self.emit_change(to, Verb::Sadd, ValueChange::AddMembers(moved.as_elements()))?;
        }
        self.count_changes(1 + usize::from(!is_in_target));
        Ok(true)
    }

    /// The effect names the members that were picked, so that replaying it draws nothing.
    pub fn pop_members(&mut self, key: &DbKey, count: usize) -> Step<Members> {
        let Some(set) = self.find_set(key)? else { return Ok(Members::copied([])) };
        let picks = Sample::Distinct(count).picks(set.len())?;
        let (len, picked) = (set.len(), picks.filter_map(|rank| Some(set.nth(rank)?.0)).collect());
        self.remove_present(key, Verb::Spop, &picked, len)?;
        Ok(Members::copied(picked.as_elements().iter().map(|member| (member, PLAIN_SCORE))))
    }

    pub fn set_len(&mut self, key: &DbKey) -> Step<usize> {
        Ok(self.find_set(key)?.map_or(0, |set| set.len()))
    }

    pub fn is_member(&mut self, key: &DbKey, member: &[u8]) -> Step<bool> {
        Ok(self.find_set(key)?.is_some_and(|set| set.contains(member)))
    }

    pub fn are_members<'m>(
        &mut self,
        key: &DbKey,
        members: impl Iterator<Item = &'m [u8]>,
    ) -> Step<Vec<bool>> {
        let set = self.find_set(key)?;
        Ok(members.map(|member| set.is_some_and(|set| set.contains(member))).collect())
    }

    pub fn set_members(&mut self, key: &DbKey) -> Step<Members> {
        Ok(Members::all(self.set_snapshot(key)?, Direction::Ascending))
    }

    pub fn sample_set(&mut self, key: &DbKey, sample: Sample) -> Step<Members> {
        Ok(Members::sample(self.set_snapshot(key)?, sample, Direction::Ascending)?)
    }

    pub fn set_scanner(&mut self, key: &DbKey) -> Step<Scanner> {
        self.set_snapshot(key).map(Scanner)
    }

    fn set_snapshot(&mut self, key: &DbKey) -> Step<Snapshot> {
        Ok(self.find_set(key)?.cloned().map_or(Snapshot::Missing, Snapshot::Set))
    }
}
