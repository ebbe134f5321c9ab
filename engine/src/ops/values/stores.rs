//! Gathers the operands of the set algebra, and stores results in place of what a key holds.

use std::collections::HashMap;
use std::slice;

use super::algebra::{Operands, Operator, Weighting};
use super::members::{Scored, Snapshot};
use super::ranges::RangeQuery;
use crate::format::{ElementList, Elements, KeyRemoval, ValueChange, Verb};
use crate::ops::exec::{Change, EFFECT_BYTES, Op, Step};
use crate::state::{DbKey, Held};

/// The key that a result goes to.
#[derive(Clone, Copy)]
pub(crate) struct Destination<'a> {
    pub key: &'a DbKey,
    /// Whether to report missing sources. Afterwards would be too late, as the key may be one.
    pub reports_misses: bool,
}

impl Op<'_> {
    pub fn set_operands(&mut self, keys: &[DbKey]) -> Step<Operands> {
        self.operands(keys, as_set)
    }

    /// Sorted sets, and plain sets too.
    pub fn scored_operands(&mut self, keys: &[DbKey]) -> Step<Operands> {
        self.operands(keys, |held| {
            held.sorted_set().cloned().map(Snapshot::Sorted).or(as_set(held))
        })
    }

    fn operands(&mut self, keys: &[DbKey], typed: fn(Held) -> Option<Snapshot>) -> Step<Operands> {
        let (mut operands, mut indexes) = (Operands::default(), HashMap::new());
        for key in keys {
            let index = *indexes.entry(key).or_insert(operands.distinct.len());
            if index == operands.distinct.len() {
                operands.distinct.push(self.find_value(key, typed)?.unwrap_or_default());
            }
            operands.mentions.push(index);
        }
        Ok(operands)
    }

    pub fn store_set(
        &mut self,
        to: Destination,
        operator: Operator,
        keys: &[DbKey],
    ) -> Step<usize> {
        self.prepare_store(to.key)?;
        let operands = self.set_operands(keys)?;
        let members = operands.plain(operator);
        let (len, list) = (members.len(), members.into_iter().map(|it| it.0).collect());
        // The key may be an operand, and a large value must not be freed under the lock.
        drop(operands);
        let verb = match operator {
            Operator::Union => Verb::Sunionstore,
            Operator::Intersection => Verb::Sinterstore,
            Operator::Difference => Verb::Sdiffstore,
        };
        self.store(to, keys, verb, &list, ValueChange::AddMembers).map(|()| len)
    }

    pub fn store_sorted_set(
        &mut self,
        to: Destination,
        operator: Operator,
        keys: &[DbKey],
        weighting: &Weighting,
    ) -> Step<usize> {
        self.prepare_store(to.key)?;
        let (len, list) = listed(self.scored_operands(keys)?.scored(operator, weighting)?);
        let verb = match operator {
            Operator::Union => Verb::Zunionstore,
            Operator::Intersection => Verb::Zinterstore,
            Operator::Difference => Verb::Zdiffstore,
        };
        self.store(to, keys, verb, &list, ValueChange::PutScores).map(|()| len)
    }

    pub fn store_range(
        &mut self,
        to: Destination,
        source: &DbKey,
        query: &RangeQuery,
    ) -> Step<usize> {
        self.prepare_store(to.key)?;
        let set = self.find_sorted_set(source)?;
        let (len, list) = set.map(|set| listed(set.range(query.ranks(set)))).unwrap_or_default();
        self.store(to, slice::from_ref(source), Verb::Zrangestore, &list, ValueChange::PutScores)
            .map(|()| len)
    }

    /// Makes the checks that do not depend on the result, before any work goes into it.
    fn prepare_store(&mut self, key: &DbKey) -> Step<()> {
        self.check_memory()?;
        self.reach_key(key)
    }

    /// An empty result only removes the key.
    fn store<'a>(
        &mut self,
        Destination { key, reports_misses }: Destination,
        sources: &[DbKey],
        verb: Verb,
        list: &'a ElementList,
        change: fn(Elements<'a>) -> ValueChange<'a>,
    ) -> Step<()> {
        if !list.is_empty() {
            self.admit_growth(EFFECT_BYTES + 2 * key.name.len() + list.bytes())?;
        } else if self.found(key).is_some() {
            self.admit(Change::Freeing, key.name.len())?;
        }
        if reports_misses {
            sources.iter().try_for_each(|source| self.report_if_missing(source))?;
        }
        if !list.is_empty() {
            self.vacate(key)?;
            self.emit_change(key, verb, change(list.as_elements()))?;
        } else if !self.emit_removal(key, KeyRemoval::Deleted)? {
            return Ok(());
        }
        self.count_changes(1);
        Ok(())
    }
}

fn as_set(held: Held) -> Option<Snapshot> {
    held.set().cloned().map(Snapshot::Set)
}

/// How many members there are, and they and their scores as an effect has them.
fn listed<'a>(members: impl IntoIterator<Item = Scored<'a>>) -> (usize, ElementList) {
    let (mut len, mut list) = (0, ElementList::default());
    for (member, score) in members {
        list.push_scored(member, score);
        len += 1;
    }
    (len, list)
}
