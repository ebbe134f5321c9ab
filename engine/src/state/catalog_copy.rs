//! Compacts the catalog by copying the state into a new one, a slice at a time, while clients
//! go on changing the state.
//!
//! Objects are copied in order of their numbers. Once an object's copy has begun, every record
//! about it that goes to the old catalog goes to the new one too. The new catalog is therefore
//! always a valid history of the objects reached so far, and in the end of the whole store.

use super::budget::Budget;
use super::extents::Place;
use super::object::Header;
use super::store::State;
use super::stream::Stream;
use crate::format::Effect;
use crate::types::{Name, StreamPolicy};

#[derive(Debug, Default)]
pub(crate) struct CatalogCopy {
    /// What is to be appended to the new catalog.
    pub records: Vec<u8>,
    /// The copy of every object below this number has begun.
    next: u64,
    /// Where to resume in the last object that was begun, if its copy is incomplete.
    unfinished: Option<Part>,
}

/// A stream's parts of unbounded size, in the order they are copied.
#[derive(Debug)]
enum Part {
    IdempotencyKeys { after_producer: Option<Name> },
    GroupPolicies { from: Name },
    Extents { from: u64 },
    Tombstones { from: u64 },
}

impl CatalogCopy {
    /// The objects below this number are in the new catalog.
    pub fn reached(&self) -> u64 {
        self.next
    }

    pub(super) fn follow_records(&mut self, object: u64, records: &[u8]) {
        if object < self.next {
            self.records.extend_from_slice(records);
        }
    }

    pub(super) fn follow(&mut self, effect: &Effect) {
        let is_copied = match (effect, &self.unfinished) {
            // A producer's keys must be replayed oldest first. If the copy has not reached this
            // producer yet, skip the new key: it will be copied with the older ones.
            (
                Effect::PutIdempotencyKey { stream, producer, .. },
                Some(Part::IdempotencyKeys { after_producer }),
            ) if stream + 1 == self.next => Some(*producer) <= after_producer.as_deref(),
            _ => effect.object().is_none_or(|object| object < self.next),
        };
        if is_copied {
            effect.encode(&mut self.records);
        }
    }

    fn advance(&mut self, state: &State, budget: &mut Budget) -> bool {
        if let Some(part) = self.unfinished.take()
            && let Some(stream) = state.stream(self.next - 1)
        {
            self.unfinished = copy_parts(stream, part, budget, &mut self.records);
        }
        for stream in state.streams_from(self.next) {
            if budget.is_spent() {
                return false;
            }
            copy_header(stream, &mut self.records);
            let first = Part::IdempotencyKeys { after_producer: None };
            self.unfinished = copy_parts(stream, first, budget, &mut self.records);
            self.next = stream.number() + 1;
            budget.spend(Budget::OBJECT + stream.rewinds.iter().len() as u64);
        }
        if self.unfinished.is_none() {
            self.next = u64::MAX;
        }
        self.unfinished.is_none()
    }
}

impl State {
    /// Copies the next slice into [`catalog_copy`](Self::catalog_copy), starting a copy if
    /// there is none, and returns whether it is complete. Entries that are still in memory are
    /// not copied, because a checkpoint records them once it has written them.
    pub fn copy_catalog(&mut self, budget: &mut Budget) -> bool {
        let mut copy = self.catalog_copy.take().unwrap_or_default();
        let is_complete = copy.advance(self, budget);
        self.catalog_copy = Some(copy);
        is_complete
    }
}

fn copy_header(stream: &Stream, out: &mut Vec<u8>) {
    let Header { number, expires_at, .. } = stream.header;
    let key = stream.key();
    let (database, window) = (key.database, stream.window);
    Effect::CreateStream { stream: number, database, key: &key.name, window }.encode(out);
    if expires_at.is_some() {
        Effect::SetExpiry { object: number, at: expires_at }.encode(out);
    }
    let policy = stream.policies.as_ref().map(|it| it.own.clone());
    if let Some(policy) = policy.filter(|it| *it != StreamPolicy::new()) {
        Effect::SetPolicy { stream: number, policy }.encode(out);
    }
    for (end, id) in stream.rewinds.iter() {
        Effect::Rewind { stream: number, end, id }.encode(out);
    }
}

/// Copies from `part` on. Returns where to go on if the budget runs out.
fn copy_parts(
    source: &Stream,
    mut part: Part,
    budget: &mut Budget,
    out: &mut Vec<u8>,
) -> Option<Part> {
    let stream = source.number();
    if let Part::IdempotencyKeys { after_producer } = &part {
        let mut last = after_producer.as_ref();
        let mut producers = source.idempotency_keys.producers_after(last);
        part = loop {
            match producers.next() {
                None => break Part::GroupPolicies { from: Name::new("") },
                Some(_) if budget.is_spent() => {
                    break Part::IdempotencyKeys { after_producer: last.cloned() };
                }
                Some((producer, keys)) => {
                    for &(ref key, id) in keys {
                        Effect::PutIdempotencyKey { stream, producer, key, id }.encode(out);
                    }
                    budget.spend(keys.len() as u64 * Budget::RECORD);
                    last = Some(producer);
                }
            }
        };
    }
    // Write the counters in every slice, at this point. Replaying the idempotency keys above
    // raises `keys_added`, which this resets. The records below may name ordinals that were
    // appended since the last slice, which are valid only once the counters cover them.
    source.encode_counters(out);

    if let Part::GroupPolicies { from } = part {
        let policies = source.policies.iter();
        for (group, policy) in policies.flat_map(|it| it.own_by_group.range::<Name, _>(&from..)) {
            if !budget.try_spend(Budget::RECORD) {
                return Some(Part::GroupPolicies { from: group.clone() });
            }
            Effect::SetGroupPolicy { stream, group, policy: policy.clone() }.encode(out);
        }
        part = Part::Extents { from: 0 };
    }

    // The extents come first, because the replay of a fold removes the tombstones in its span.
    if let Part::Extents { from } = part {
        for extent in source.extents.stored_from(from) {
            if let Place::Stored(location) = extent.place {
                if !budget.try_spend(Budget::RECORD) {
                    return Some(Part::Extents { from: extent.span.first });
                }
                Effect::Place { stream, span: extent.span, location }.encode(out);
                source.encode_fold_at(extent.span.first, out);
            }
        }
        part = Part::Tombstones { from: 0 };
    }

    let tombstones = source.deleted.tombstones();
    while let Part::Tombstones { from } = part {
        tombstones.run_from(from)?;
        if budget.is_spent() {
            break;
        }
        let before = out.len();
        part = Part::Tombstones { from: tombstones.encode_next(stream, from, out)? };
        budget.spend(Budget::RECORD * (out.len() - before).div_ceil(16) as u64);
    }
    Some(part)
}
