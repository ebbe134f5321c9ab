//! Makes random operations on values.

use std::ops::Range;

use rand::Rng;
use rand::seq::IteratorRandom;
use thalweg::KeyType::{self, Hash, List, Set, SortedSet, String};
use thalweg::collections::End;

use super::{Elements, Expiry, Text, ValueOp};
use crate::generate::KEYS;
use crate::model::Model;
use crate::op::{DATABASES, Key, Name, Op, SYSTEM};
use crate::{Chance, Random};

/// Streams get these keys only by a copy or a rename. Values also get the streams' keys.
pub const VALUE_KEYS: [Name; 5] = ["v", "w", "x", "y", "the key of a value, and not a short one"];

type Maker = fn(&mut Generator) -> ValueOp;

/// Each kind of operation, with its weight and the type that it is for.
pub const KINDS: &[(u32, Kind)] = &[
    (10, Kind(None, |_| ValueOp::Describe)),
    (70, Kind(Some(String), |it| it.set())),
    (15, Kind(Some(String), |it| ValueOp::Increment(it.random.random_range(-9..99)))),
    (
        20,
        Kind(Some(String), |it| {
            let offset = it.random.one_in(2).then(|| it.random.random_range(0..it.len + 150));
            ValueOp::Write(offset, it.text())
        }),
    ),
    (4, Kind(Some(String), |_| ValueOp::RemoveString)),
    (35, Kind(Some(Hash), |it| it.put_fields())),
    (10, Kind(Some(Hash), |it| ValueOp::IncrementField(it.number(), 7))),
    (15, Kind(Some(Hash), |it| ValueOp::RemoveFields(it.elements()))),
    (45, Kind(Some(List), |it| ValueOp::Push(it.end(), it.elements()))),
    (20, Kind(Some(List), |it| ValueOp::Pop(it.end(), it.random.pick(&[1, 1, 3, 200])))),
    (8, Kind(Some(List), |it| ValueOp::Pass(it.name_of(List)))),
    (6, Kind(Some(List), |it| ValueOp::SetElement(it.ranks().start, it.number()))),
    (6, Kind(Some(List), |it| ValueOp::Insert { pivot: it.number(), element: it.number() })),
    (8, Kind(Some(List), |it| ValueOp::RemoveEqual(it.number()))),
    (5, Kind(Some(List), |it| ValueOp::Trim(it.ranks()))),
    (4, Kind(None, |it| ValueOp::StoreSorted(it.name_of(List)))),
    (5, Kind(Some(Set), |it| ValueOp::MoveMember(it.number(), it.name_of(Set)))),
    (8, Kind(Some(SortedSet), |it| ValueOp::PopScored(it.end(), it.random.pick(&[1, 3, 200])))),
    (30, Kind(Some(Set), |it| ValueOp::AddMembers(it.elements()))),
    (15, Kind(Some(Set), |it| ValueOp::RemoveMembers(it.elements()))),
    (5, Kind(None, |it| ValueOp::StoreUnion([it.name_of(Set), it.name_of(Set)]))),
    (
        35,
        Kind(Some(SortedSet), |it| ValueOp::PutScores(it.elements(), it.random.random_range(0..9))),
    ),
    (10, Kind(Some(SortedSet), |it| ValueOp::RemoveScored(it.elements()))),
    (10, Kind(Some(SortedSet), |it| ValueOp::RemoveRanks(it.ranks()))),
    (5, Kind(None, |it| ValueOp::StoreRanks(it.name_of(SortedSet), 1..it.random.pick(&[3, 400])))),
    (
        15,
        Kind(None, |it| {
            ValueOp::Expire(it.model.now + it.random.pick(&[0, 1, 30, 2000, 60_000, 60_000]))
        }),
    ),
    (4, Kind(None, |_| ValueOp::Persist)),
    (10, Kind(None, |it| ValueOp::Rename { to: it.any_key().1, replaces: it.random.one_in(2) })),
    (5, Kind(None, |it| ValueOp::Move(it.numbered_database()))),
    (
        12,
        Kind(None, |it| {
            let to = Key(it.numbered_database(), it.any_key().1);
            ValueOp::Copy { to, replaces: it.random.one_in(2) }
        }),
    ),
    (
        12,
        Kind(None, |it| {
            let stream = it.model.streams.keys().choose(it.random).filter(|_| !it.random.one_in(3));
            let to = if stream.is_some() { it.random.pick(&KEYS) } else { it.any_key().1 };
            it.key = stream.copied().unwrap_or(it.key);
            ValueOp::Restore { to, replaces: !it.random.one_in(3) }
        }),
    ),
];

pub struct Kind(Option<KeyType>, Maker);

impl Kind {
    /// `is_bulky` makes large strings and collections common.
    pub fn make(&self, random: &mut Random, model: &Model, is_bulky: bool) -> Op {
        let mut it = Generator { random, model, is_bulky, key: Key(0, ""), len: 0 };
        it.key = it.key_of(self.0, None);
        it.len = model.values.get(&it.key).map_or(0, |value| value.len());
        // The maker may choose another key.
        let op = self.1(&mut it);
        Op::Value(it.key, op)
    }
}

/// An operation of a kind that a batch can have.
pub fn batch_step(random: &mut Random, model: &Model) -> Op {
    let (key_type, make) = random.pick::<(KeyType, Maker)>(&[
        (String, |it| ValueOp::Set { text: it.text(), expiry: it.expiry(), replaces: false }),
        (String, |_| ValueOp::Increment(1)),
        (String, |_| ValueOp::RemoveString),
        (Hash, |it| it.put_fields()),
        (Hash, |it| ValueOp::IncrementField(it.number(), 1)),
        (Hash, |it| ValueOp::RemoveFields(it.elements())),
    ]);
    Kind(Some(key_type), make).make(random, model, false)
}

/// A pop that is likely to have to wait. With `may_pass`, it may push what it gets.
pub fn waiting_pop(random: &mut Random, model: &Model, may_pass: bool) -> Op {
    let free = VALUE_KEYS.into_iter().filter(|it| !model.values.contains_key(&Key(0, it)));
    let key = Key(0, free.choose(random).unwrap_or(VALUE_KEYS[0]));
    let (end, count) = (random.pick(&[End::Front, End::Back]), random.pick(&[1, 1, 3]));
    let op = match random.random_range(0..3) {
        0 if may_pass => ValueOp::Pass(random.pick(&VALUE_KEYS)),
        1 => ValueOp::PopScored(end, count),
        _ => ValueOp::Pop(end, count),
    };
    Op::Value(key, op)
}

/// Makes one operation, about one key.
struct Generator<'a> {
    random: &'a mut Random,
    model: &'a Model,
    is_bulky: bool,
    key: Key,
    /// The length of the key's value.
    len: usize,
}

impl Generator<'_> {
    /// Mostly a key that has a value of that type, or else one that is free.
    fn key_of(&mut self, wanted: Option<KeyType>, database: Option<usize>) -> Key {
        let fitting = self.model.values.iter().filter(|(key, value)| {
            wanted.is_none_or(|it| it == value.key_type()) && database.is_none_or(|it| it == key.0)
        });
        let fitting = fitting.map(|(key, _)| *key).choose(self.random);
        fitting.filter(|_| !self.random.one_in(6)).unwrap_or_else(|| {
            let (first, second) = (self.any_key(), self.any_key());
            if self.model.values.contains_key(&first) { second } else { first }
        })
    }

    fn name_of(&mut self, wanted: KeyType) -> Name {
        self.key_of(Some(wanted), Some(self.key.0)).1
    }

    fn any_key(&mut self) -> Key {
        let database = if self.random.one_in(3) { self.random.pick(&DATABASES) } else { 0 };
        let names: &[Name] = if self.random.one_in(6) { &KEYS } else { &VALUE_KEYS };
        Key(database, self.random.pick(names))
    }

    fn numbered_database(&mut self) -> usize {
        DATABASES.into_iter().filter(|it| *it != SYSTEM).choose(self.random).unwrap()
    }

    fn set(&mut self) -> ValueOp {
        ValueOp::Set { text: self.text(), expiry: self.expiry(), replaces: !self.random.one_in(4) }
    }

    fn put_fields(&mut self) -> ValueOp {
        let len = self.random.pick(&[None, None, Some(0), Some(9)]);
        ValueOp::PutFields(self.elements(), Text { seed: self.random.random(), len })
    }

    fn expiry(&mut self) -> Expiry {
        let after = Expiry::After(self.random.pick(&[1, 30, 2000, 60_000]));
        self.random.pick(&[Expiry::Never, Expiry::Never, Expiry::Keep, after])
    }

    fn text(&mut self) -> Text {
        let most = if self.is_large() { 9000 } else { self.random.pick(&[3, 30, 260]) };
        let len = (!self.random.one_in(3)).then(|| self.random.random_range(0..most));
        Text { seed: self.random.random(), len }
    }

    fn is_large(&mut self) -> bool {
        self.random.one_in(if self.is_bulky { 2 } else { 80 })
    }

    fn number(&mut self) -> u32 {
        let most = self.random.pick(&[6, 12, 12 + self.len.min(600) as u32]);
        self.random.random_range(0..most)
    }

    /// The largest fill several nodes of a tree, and pass the sizes at which hashes and sets stop
    /// keeping their order.
    fn elements(&mut self) -> Elements {
        let is_large = self.is_large() && self.random.one_in(3);
        let most = if is_large { self.random.pick(&[150, 150, 600]) } else { 4 };
        let first = self.number();
        first..first + self.random.random_range(1..most)
    }

    fn ranks(&mut self) -> Range<usize> {
        let start = self.random.random_range(0..=self.len.min(600) / 2);
        start..start + 1 + self.random.pick(&[0, 2, self.len / 3, self.len])
    }

    fn end(&mut self) -> End {
        self.random.pick(&[End::Front, End::Back])
    }
}
