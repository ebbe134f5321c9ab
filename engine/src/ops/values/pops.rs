//! Taking from an end of a list or a sorted set, now or as soon as there is something to take.

use crate::format::{ElementList, Verb};
use crate::ops::exec::{EFFECT_BYTES, Op, Outcome, PopRequest, Slot, Step, Ticket, Waiter};
use crate::state::DbKey;
use crate::types::Name;
use crate::types::pop::{End, Pop, Popped};

impl Op<'_> {
    /// Takes from the first of the keys that exists. The keys after that one are not looked at,
    /// so they may hold any type.
    pub fn pop(&mut self, request: &PopRequest) -> Step<Option<Popped>> {
        for key in &request.keys {
            let popped = match request.pop {
                Pop::List { end, count } => self.pop_list(key, end, count),
                Pop::SortedSet { end, count } => self.pop_sorted_set(key, end, count),
                Pop::Move { from, ref destination, to } => {
                    let destination = DbKey { database: key.database, name: destination.clone() };
                    self.move_element(key, from, &destination, to)
                }
            }?;
            if popped.is_some() {
                return Ok(popped);
            }
        }
        Ok(None)
    }

    pub fn pop_or_wait(&mut self, request: &PopRequest) -> Step<Outcome<Option<Popped>>> {
        let popped = self.pop(request)?;
        if popped.is_some() || self.in_transaction || request.keys.is_empty() {
            return Ok(Outcome::Ready(popped));
        }
        let slot = Slot::new();
        let arrival = self.volatile.waiters.add(Waiter::Pop(request.clone(), slot.clone()));
        Ok(Outcome::Queued(Ticket { arrival, slot }))
    }

    fn pop_list(&mut self, key: &DbKey, end: End, count: usize) -> Step<Option<Popped>> {
        let Some(list) = self.find_list(key)? else {
            return Ok(None);
        };
        let ranks = end.ranks(count, list.len());
        let elements = end.walk(list.range(ranks.clone())).map(Name::new).collect();
        if !ranks.is_empty() {
            self.remove_ranks(key, list_verb(end), &[ranks])?;
        }
        Ok(Some(Popped { key: key.name.clone(), elements, scores: Vec::new() }))
    }

    fn pop_sorted_set(&mut self, key: &DbKey, end: End, count: usize) -> Step<Option<Popped>> {
        let Some(set) = self.find_sorted_set(key)? else {
            return Ok(None);
        };
        let ranks = end.ranks(count, set.len());
        let members = end.walk(set.range(ranks.clone()));
        let (elements, scores) = members.map(|(member, score)| (Name::new(member), score)).unzip();
        if !ranks.is_empty() {
            let verb = if end == End::Front { Verb::Zpopmin } else { Verb::Zpopmax };
            self.remove_ranks(key, verb, &[ranks])?;
        }
        Ok(Some(Popped { key: key.name.clone(), elements, scores }))
    }

    fn move_element(
        &mut self,
        source: &DbKey,
        from: End,
        destination: &DbKey,
        to: End,
    ) -> Step<Option<Popped>> {
        self.check_memory()?;
        let Some(list) = self.find_list(source)? else {
            return Ok(None);
        };
        let mut ranks = from.ranks(1, list.len());
        let elements = Vec::from_iter(list.range(ranks.clone()).map(Name::new));
        let (len, pushed) = (self.list_len(destination)?, ElementList::from_iter(&elements));
        let names = source.name.len() + destination.name.len();
        self.admit_growth(EFFECT_BYTES + names + pushed.bytes())?;

        // The push comes first. That is the order of Redis's events, and a list that is rotated
        // is then never empty, so it keeps its expiry.
        self.emit_push(destination, to, len, &pushed)?;
        if source == destination && to == End::Front {
            ranks = ranks.start + 1..ranks.end + 1;
        }
        self.remove_ranks(source, list_verb(from), &[ranks])?;
        Ok(Some(Popped { key: source.name.clone(), elements, scores: Vec::new() }))
    }
}

fn list_verb(end: End) -> Verb {
    if end == End::Front { Verb::Lpop } else { Verb::Rpop }
}
