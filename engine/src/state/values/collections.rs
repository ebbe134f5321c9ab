//! Applies changes of elements to a hash, list, set or sorted set.

use std::ops::Range;
use std::sync::Arc;

use super::map::Map;
use super::value::Value;
use crate::format::{Decoded, Malformed, ValueChange};

pub(super) const WRONG_TYPE: Malformed = Malformed("a record does not fit its key's type");
const OUT_OF_RANGE: Malformed = Malformed("a record names an element that does not exist");

/// An empty collection of the type that `change` adds to, if it adds.
pub(super) fn new_collection(change: &ValueChange) -> Option<Value> {
    match change {
        ValueChange::PutFields(_) => Some(Value::Hash(Arc::new(Map::new_hash()))),
        ValueChange::AddMembers(_) => Some(Value::Set(Arc::new(Map::new_set()))),
        ValueChange::PutScores(_) => Some(Value::SortedSet(Arc::default())),
        ValueChange::Insert { .. } => Some(Value::List(Arc::default())),
        _ => None,
    }
}

/// Returns how many elements are left. If that is none, `value` may still have them: the caller
/// is to drop it, which is quicker than removing them.
#[inline]
pub(super) fn change_collection(value: &mut Value, change: &ValueChange) -> Decoded<usize> {
    let len = value.len();
    if let ValueChange::RemoveRanks(runs) = change {
        if runs.last().is_some_and(|run| run.end > len) {
            return Err(OUT_OF_RANGE);
        }
        if matches!(value, Value::List(_) | Value::SortedSet(_)) && total(runs) == len {
            return Ok(0);
        }
    }
    match (&mut *value, change) {
        (Value::Hash(hash), ValueChange::PutFields(fields)) => {
            let hash = Arc::make_mut(hash);
            fields.pairs().for_each(|(field, value)| _ = hash.insert(field, value));
        }
        (Value::Set(set), ValueChange::AddMembers(members)) => {
            let set = Arc::make_mut(set);
            members.iter().for_each(|member| _ = set.insert(member, &[]));
        }
        (Value::SortedSet(set), ValueChange::PutScores(members)) => {
            let set = Arc::make_mut(set);
            members.scores().for_each(|(member, score)| _ = set.insert(member, score));
        }
        (Value::Hash(map) | Value::Set(map), ValueChange::RemoveElements(names)) => {
            let map = Arc::make_mut(map);
            names.iter().for_each(|name| _ = map.remove(name));
        }
        (Value::SortedSet(set), ValueChange::RemoveElements(members)) => {
            let set = Arc::make_mut(set);
            members.iter().for_each(|member| set.remove(member));
        }
        (Value::List(_), ValueChange::Insert { index, .. }) if *index > len => {
            return Err(OUT_OF_RANGE);
        }
        (Value::List(list), ValueChange::Insert { index, elements }) => {
            let list = Arc::make_mut(list);
            (*index..)
                .zip(elements.iter())
                .for_each(|(index, element)| list.insert(index, element));
        }
        (Value::List(_), ValueChange::SetElement { index, .. }) if *index >= len => {
            return Err(OUT_OF_RANGE);
        }
        (Value::List(list), ValueChange::SetElement { index, element }) => {
            Arc::make_mut(list).set(*index, element);
        }
        // The last run goes first, so that the ranks of the others still hold.
        (Value::List(list), ValueChange::RemoveRanks(runs)) => {
            let list = Arc::make_mut(list);
            runs.iter().rev().for_each(|run| list.remove_range(run.clone()));
        }
        (Value::SortedSet(set), ValueChange::RemoveRanks(runs)) => {
            let set = Arc::make_mut(set);
            runs.iter().rev().for_each(|run| set.remove_range(run.clone()));
        }
        _ => return Err(WRONG_TYPE),
    }
    Ok(value.len())
}

fn total(runs: &[Range<usize>]) -> usize {
    runs.iter().map(Range::len).sum()
}
