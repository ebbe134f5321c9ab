//! Runs operations on values on the real store.

use std::time::Duration;

use thalweg::collections::{
    Direction, End, Inserted, Interval, Members, NewExpiry, Operator, Pop, Popped, RangeQuery,
    ScoreCondition, Sort, SortPattern, StringWrite, Strings,
};
use thalweg::rdb::RestoreOptions;
use thalweg::unstable::{Element, ValueView};
use thalweg::{Database, Error, ExpireIf, KeyType, SetOptions};

use super::{Elements, Expiry, ValueOp, element, score};
use crate::execute::{Outcome, millis, time};
use crate::model::{Contents, Value};
use crate::op::Name;
use crate::reply::Reply;

pub fn on_value(database: &Database, name: Name, op: &ValueOp) -> Outcome {
    let (key, bytes) = (database.key(name), name.as_bytes());
    let (string, hash) = (database.string(name), database.hash(name));
    let (list, set, sorted) =
        (database.list(bytes), database.set(bytes), database.sorted_set(bytes));
    let all = |numbers: &Elements| Vec::from_iter(numbers.clone().map(element));
    Ok(match *op {
        ValueOp::Describe => return describe(database, name),
        ValueOp::Set { text, expiry, replaces: false } => {
            string.set_with(&set_options(expiry), text.bytes())?.into()
        }
        ValueOp::Set { text, expiry, .. } => {
            let expiry = match expiry {
                Expiry::Never => NewExpiry::default(),
                Expiry::After(ms) => NewExpiry::After(Duration::from_millis(ms)),
                Expiry::Keep => NewExpiry::Keep,
            };
            let write = StringWrite { expiry, ..StringWrite::default() };
            Strings::of(database).set(bytes, &text.bytes(), &write).map(drop)?.into()
        }
        ValueOp::Increment(by) => string.increment(by)?.into(),
        ValueOp::Write(offset, text) => {
            Strings::of(database).write(bytes, offset, &text.bytes(), usize::MAX)?.into()
        }
        ValueOp::RemoveString => string.remove()?.into(),

        ValueOp::PutFields(ref fields, text) => {
            hash.set(fields.clone().map(|it| (element(it), text.bytes())))?.into()
        }
        ValueOp::IncrementField(field, by) => hash.increment(element(field), by)?.into(),
        ValueOp::RemoveFields(ref fields) => hash.delete(all(fields))?.into(),

        ValueOp::Push(end, ref elements) => list.push(end, slices(&all(elements)))?.into(),
        ValueOp::Pop(..) | ValueOp::PopScored(..) | ValueOp::Pass(_) => {
            return popped(database.pop([bytes], pop_of(op))?);
        }
        ValueOp::StoreSorted(source) => {
            database.sort_into(source.as_bytes(), &by_bytes(), bytes)?.into()
        }
        ValueOp::SetElement(index, number) => list.set(index as i64, &element(number))?.into(),
        ValueOp::Insert { pivot, element: number } => {
            let inserted = list.insert(End::Front, &element(pivot), &element(number))?;
            matches!(inserted, Inserted::Length(_)).into()
        }
        ValueOp::RemoveEqual(number) => {
            list.remove(&element(number), End::Back, usize::MAX)?.into()
        }
        ValueOp::Trim(ref kept) => list.trim(kept.start as i64, kept.end as i64 - 1)?.into(),

        ValueOp::AddMembers(ref members) => set.add(slices(&all(members)))?.into(),
        ValueOp::RemoveMembers(ref members) => set.remove(slices(&all(members)))?.into(),
        ValueOp::MoveMember(number, to) => set.move_member(&element(number), to.as_bytes())?.into(),
        ValueOp::StoreUnion(names) => {
            set.store(Operator::Union, names.into_iter().map(str::as_bytes))?.into()
        }

        ValueOp::PutScores(ref numbers, factor) => {
            let (members, scores) =
                (all(numbers), numbers.clone().map(|it| score(it, factor).into()));
            let scored = Vec::from_iter(slices(&members).zip(scores));
            sorted.add(&scored, ScoreCondition::default())?.added.into()
        }
        ValueOp::RemoveScored(ref members) => sorted.remove(slices(&all(members)))?.into(),
        ValueOp::RemoveRanks(ref ranks) => {
            sorted.remove_range(&Interval::Ranks(ranks.start as i64, ranks.end as i64 - 1))?.into()
        }
        ValueOp::StoreRanks(source, ref ranks) => {
            let query = by_rank(ranks.start as i64, ranks.end as i64 - 1);
            sorted.store_range(source.as_bytes(), &query)?.into()
        }

        ValueOp::Expire(at) => key.expire_at(time(at), ExpireIf::Always)?.into(),
        ValueOp::Persist => key.persist()?.into(),
        ValueOp::Rename { to, replaces: true } => key.rename(to)?.into(),
        ValueOp::Rename { to, .. } => key.rename_if_free(to)?.into(),
        ValueOp::Move(database) => key.move_to(database)?.into(),
        ValueOp::Copy { to, replaces } => key.copy_to(to.0, to.1.as_bytes(), replaces)?.into(),
        ValueOp::Prepend(source, count) => {
            database.stream(name).prepend(source.as_bytes(), count, true)?.into()
        }
        ValueOp::Restore { to, replaces: replace } => {
            let dump = key.dump()?.ok_or_else(|| Error::NoSuchKey(thalweg::Name::new(name)))?;
            let options = RestoreOptions { replace, is_limited: true, ..RestoreOptions::default() };
            database.key(to).restore(&dump, &options)?.into()
        }
    })
}

pub fn pop_of(op: &ValueOp) -> Pop {
    match *op {
        ValueOp::Pop(end, count) => Pop::List { end, count },
        ValueOp::PopScored(end, count) => Pop::SortedSet { end, count },
        ValueOp::Pass(to) => {
            Pop::Move { from: End::Front, destination: thalweg::Name::new(to), to: End::Back }
        }
        _ => unreachable!("{op:?} is no pop"),
    }
}

pub fn popped(popped: Option<Popped>) -> Outcome {
    Ok(popped.iter().flat_map(|it| &it.elements).map(|it| Reply::Bytes(it.to_vec())).collect())
}

fn by_bytes() -> Sort<'static> {
    Sort {
        by: SortPattern::Element,
        number: None,
        keeps_order: false,
        is_repeatable: true,
        is_descending: false,
        offset: 0,
        count: usize::MAX,
        get: Vec::new(),
        reports_misses: false,
    }
}

pub fn set_options(expiry: Expiry) -> SetOptions {
    match expiry {
        Expiry::Never => SetOptions::new(),
        Expiry::After(ms) => SetOptions::new().expire_after(Duration::from_millis(ms)),
        Expiry::Keep => SetOptions::new().keep_expiry(),
    }
}

fn slices(elements: &[Vec<u8>]) -> impl DoubleEndedIterator<Item = &[u8]> + Clone {
    elements.iter().map(Vec::as_slice)
}

fn by_rank(first: i64, last: i64) -> RangeQuery<'static> {
    let interval = Interval::Ranks(first, last);
    RangeQuery { interval, direction: Direction::Ascending, offset: 0, count: usize::MAX }
}

fn scored(mut members: Members) -> Vec<(Vec<u8>, u32)> {
    let mut all = Vec::new();
    while members.visit_some(|member, score| all.push((member.to_vec(), score as u32))) {}
    all
}

fn describe(database: &Database, name: Name) -> Outcome {
    let (Some(summary), key) = (database.key(name).summary()?, name.as_bytes()) else {
        return Ok(Reply::Nil);
    };
    let contents = match summary.key_type {
        KeyType::String => Contents::String(database.string(name).get()?.unwrap()),
        KeyType::Hash => {
            let fields = database.hash(name).get_all()?.into_iter();
            Contents::Hash(fields.map(|(field, value)| (field.to_vec(), value)).collect())
        }
        KeyType::List => {
            Contents::List(database.list(key).range(0, -1)?.iter().map(Vec::from).collect())
        }
        KeyType::Set => {
            Contents::Set(scored(database.set(key).members()?).into_iter().map(|it| it.0).collect())
        }
        KeyType::SortedSet => {
            let members = scored(database.sorted_set(key).range(&by_rank(0, -1))?);
            assert!(members.is_sorted_by_key(|(member, score)| (score, member)));
            Contents::SortedSet(members.into_iter().collect())
        }
        _ => return Ok("a stream".into()),
    };
    let value = Value { contents, expires_at: summary.expires_at.map(millis) };
    assert_eq!(value.len() as u64, summary.len);
    Ok(Reply::Value(value.into()))
}

/// A value as the offline tool sees it.
pub fn describe_offline(view: ValueView) -> Value {
    let mut contents = Contents::empty(view.key_type());
    for element in view.elements() {
        match (&mut contents, element) {
            (Contents::String(string), Element::String(bytes)) => string.extend(bytes),
            (Contents::Hash(hash), Element::Field(field, it)) => {
                _ = hash.insert(field.into(), it.into())
            }
            (Contents::List(list), Element::Item(index, it)) => list.insert(index, it.into()),
            (Contents::Set(set), Element::Member(member)) => _ = set.insert(member.into()),
            (Contents::SortedSet(set), Element::Scored(member, score)) => {
                set.insert(member.into(), score as u32);
            }
            _ => panic!("{element:?} is in a {:?}", view.key_type()),
        }
    }
    Value { contents, expires_at: view.expires_at() }
}
