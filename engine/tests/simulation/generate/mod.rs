//! Makes random operations. It looks at the model, so that most of them hit something.

mod queues;

use std::ops::Bound;

use rand::Rng;
use rand::seq::IteratorRandom;
use thalweg::{ExpireIf, GroupReadFrom, Id, NewId, ReadFrom, References, Release, Settings, Start};

use crate::model::{Context, Model, Stream};
use crate::op::{
    Append, Claim, DATABASES, Fields, GroupOp, GroupPolicy, GroupRead, IdRange, Key, Millis, Name,
    Op, SYSTEM, StreamOp, StreamPolicy, Threshold, Trim,
};
use crate::search::Search;
use crate::{Chance, Random, values};

pub const KEYS: [Name; 4] = ["a", "b", "", "a key that is too long to be stored inline"];
const GROUPS: [Name; 2] = ["g", "another group, with a name of some length"];
const CONSUMERS: [Name; 3] = ["x", "y", "a consumer with a long name"];
const PRODUCERS: [Name; 2] = ["p", "q"];
const TOKENS: [Name; 5] = ["1", "2", "3", "4", "5"];

/// Every key that an operation can name.
pub fn every_key() -> impl Iterator<Item = Key> {
    let names = || KEYS.into_iter().chain(values::VALUE_KEYS);
    DATABASES.into_iter().flat_map(move |database| names().map(move |name| Key(database, name)))
}

type Maker = fn(&mut Generator) -> Op;

/// Each kind of operation, with its usual weight.
const KINDS: &[(u32, Maker)] = &[
    (300, |it| it.on_stream(|it| StreamOp::Append(it.append()))),
    (25, |it| {
        it.on_stream(|it| StreamOp::Range {
            range: it.range(),
            count: it.count(),
            from_end: it.random.one_in(2),
        })
    }),
    (10, |it| it.on_stream(|it| StreamOp::Count(it.range()))),
    (15, |it| {
        it.on_stream(|it| {
            let range = it.range();
            StreamOp::Search(Search::generate(it.random, it.stream, range))
        })
    }),
    (10, |it| it.on_stream(|_| StreamOp::Describe)),
    (30, |it| it.on_stream(|it| StreamOp::Delete(it.ids(), it.references()))),
    (25, |it| it.on_stream(|it| StreamOp::Trim(it.trim()))),
    (20, |it| it.on_stream(|it| it.set_last_id())),
    (3, |it| {
        it.on_stream(|it| StreamOp::ConfigureIdempotency {
            seconds: it.random.maybe(2, 1..6),
            keys: it.random.maybe(2, 1..4).map(|keys| keys as u32),
        })
    }),
    (6, |it| {
        it.on_stream(|it| StreamOp::RecordIdempotency {
            producer: it.random.pick(&PRODUCERS),
            key: it.random.pick(&TOKENS),
            id: it.id(),
        })
    }),
    (25, |it| {
        it.on_stream(|it| StreamOp::CreateGroup {
            name: it.random.pick(&GROUPS),
            start: it.start(),
            entries_read: it.random.maybe(4, 0..30),
            existing_only: it.random.one_in(2),
        })
    }),
    (5, |it| it.on_stream(|it| it.expire())),
    (4, |it| it.on_stream(|_| StreamOp::Persist)),
    (35, |it| it.on_group(|it| GroupOp::Ack(it.ids()))),
    (20, |it| it.on_group(|it| GroupOp::AckAndDelete(it.ids(), it.references()))),
    (15, |it| it.on_group(|it| it.release())),
    (20, |it| it.on_group(|it| GroupOp::Claim(it.ids(), it.claim()))),
    (12, |it| it.on_group(|it| it.auto_claim())),
    (8, |it| {
        it.on_group(|it| GroupOp::Pending {
            range: it.range(),
            count: it.count(),
            min_idle: it.idle(),
            consumer: it.random.one_in(2).then(|| it.consumer()),
        })
    }),
    (3, |it| it.on_group(|_| GroupOp::PendingSummary)),
    (6, |it| it.on_group(|it| GroupOp::SetCursor(it.start(), it.random.maybe(3, 0..30)))),
    (4, |it| it.on_group(|it| GroupOp::CreateConsumer(it.consumer()))),
    (6, |it| it.on_group(|it| GroupOp::RemoveConsumer(it.consumer()))),
    (3, |it| it.on_group(|_| GroupOp::Destroy)),
    (50, |it| it.batch()),
    (15, |it| it.read()),
    (80, |it| Op::ReadGroup(it.group_read())),
    (4, |it| Op::Keys(it.key.0)),
    (3, |it| Op::Remove(it.key.0, it.keys())),
    (5, |it| Op::Rename { from: it.key, to: it.random.pick(&KEYS), replaces: it.random.one_in(2) }),
    (3, |it| Op::Move(it.key, it.numbered_database())),
    (1, |it| if it.random.one_in(4) { Op::ClearAll } else { Op::Clear(it.key.0) }),
    (3, |it| Op::Swap(it.key.0, it.numbered_database())),
];

/// Only some runs have these, so that the others show what happens without any policy.
const POLICY_KINDS: &[(u32, Maker)] = &[
    (25, |it| it.on_stream(|it| StreamOp::SetPolicy(it.stream_policy()))),
    (60, |it| it.on_group(|it| GroupOp::SetPolicy(it.group_policy()))),
    // More of what leads to dead letters.
    (40, |it| {
        it.on_stream(|it| StreamOp::CreateGroup {
            name: it.group,
            start: Start::Beginning,
            entries_read: None,
            existing_only: false,
        })
    }),
    (120, |it| Op::ReadGroup(it.group_read())),
    (50, |it| it.on_group(|it| it.release())),
    (30, |it| it.on_group(|it| GroupOp::Claim(it.ids(), it.claim()))),
    (30, |it| it.on_group(|it| it.auto_claim())),
    (15, |it| it.redrive()),
    (350, |it| it.work_queue()),
];

/// One run's weights. Some kinds are left out and some are favoured, which reaches
/// states that an even mix never would.
pub struct Mix {
    weights: Vec<u32>,
    /// Empty in the runs that have only streams.
    value_weights: Vec<u32>,
    pub has_policies: bool,
    is_bulky: bool,
}

impl Mix {
    pub fn new(random: &mut Random) -> Self {
        let mut weights: Vec<u32> = KINDS.iter().map(|(weight, _)| vary(*weight, random)).collect();
        weights[0] = KINDS[0].0;
        let has_policies = random.one_in(3);
        weights.extend(POLICY_KINDS.iter().filter(|_| has_policies).map(|(weight, _)| weight));
        let mut mix = Self { weights, value_weights: Vec::new(), has_policies, is_bulky: false };
        if random.one_in(2) {
            mix.add_values(random);
        }
        mix
    }

    pub fn add_values(&mut self, random: &mut Random) {
        let share = random.pick(&[1, 2, 4]);
        self.value_weights = values::KINDS.iter().map(|it| share * vary(it.0, random)).collect();
        self.is_bulky = random.one_in(3);
    }

    pub fn has_values(&self) -> bool {
        !self.value_weights.is_empty()
    }

    pub fn operation(&self, random: &mut Random, model: &Model) -> Op {
        let mut weights = self.weights.iter().chain(&self.value_weights);
        let mut ticket = random.random_range(0..weights.clone().sum::<u32>());
        let wins = |weight: &u32| ticket.checked_sub(*weight).map(|rest| ticket = rest).is_none();
        let kind = weights.position(wins).unwrap();
        if let Some(kind) = kind.checked_sub(self.weights.len()) {
            return values::KINDS[kind].1.make(random, model, self.is_bulky);
        }
        let (_, make) = KINDS.iter().chain(POLICY_KINDS).nth(kind).unwrap();
        make(&mut Generator::new(random, model))
    }
}

fn vary(weight: u32, random: &mut Random) -> u32 {
    weight * random.pick(&[0, 1, 1, 1, 1, 4])
}

/// A read that is likely to have to wait.
pub fn waiting_read(random: &mut Random, model: &Model) -> Op {
    let mut it = Generator::new(random, model);
    let mut keys = it.keys();
    keys.dedup();
    if it.random.one_in(3) {
        let from = it.random.pick(&[ReadFrom::End, ReadFrom::End, ReadFrom::Newest]);
        let streams = keys.into_iter().map(|key| (key, from)).collect();
        return Op::Read { database: it.key.0, streams, count: it.count().max(1) };
    }
    let streams = keys.into_iter().map(|key| (key, GroupReadFrom::New)).collect();
    Op::ReadGroup(GroupRead {
        streams,
        count: it.random.maybe(2, 1..4).map(|count| count as usize),
        ..it.group_read()
    })
}

/// Makes one operation, about one stream and one of its groups.
struct Generator<'a> {
    random: &'a mut Random,
    model: &'a Model,
    now: Millis,
    key: Key,
    stream: Option<&'a Stream>,
    group: Name,
}

impl<'a> Generator<'a> {
    fn new(random: &'a mut Random, model: &'a Model) -> Self {
        // The first streams get most of the work, so that they grow segments while others stay small.
        let favoured = random.pick(&[1, 2, 2, 3, usize::MAX]);
        let existing = model.streams.keys().take(favoured).choose(random).copied();
        let key = existing.filter(|_| !random.one_in(25)).unwrap_or_else(|| {
            let database = if random.one_in(3) { random.pick(&DATABASES) } else { 0 };
            Key(database, random.pick(&KEYS))
        });
        let stream = model.streams.get(&key).map(|stream| &**stream);
        let existing = stream.and_then(|stream| stream.groups.keys().choose(random).copied());
        let group = existing.filter(|_| !random.one_in(30)).unwrap_or(GROUPS[0]);
        Self { random, model, now: model.now, key, stream, group }
    }

    fn on_stream(&mut self, make: fn(&mut Self) -> StreamOp) -> Op {
        Op::Stream(self.key, make(self))
    }

    fn on_group(&mut self, make: fn(&mut Self) -> GroupOp) -> Op {
        Op::Group(self.key, self.group, make(self))
    }

    fn keys(&mut self) -> Vec<Name> {
        [self.key.1]
            .into_iter()
            .chain(self.random.one_in(4).then(|| self.random.pick(&KEYS)))
            .collect()
    }

    fn numbered_database(&mut self) -> usize {
        DATABASES.into_iter().filter(|it| *it != SYSTEM).choose(self.random).unwrap()
    }

    fn consumer(&mut self) -> Name {
        self.random.pick(&CONSUMERS)
    }

    fn last_id(&self) -> Id {
        self.stream.map_or(Id::MIN, |stream| stream.last_id)
    }

    fn id(&mut self) -> Id {
        let last = self.last_id();
        let known = self.stream.and_then(|stream| match stream.groups.get(self.group) {
            Some(group) if self.random.one_in(2) && !group.pending.is_empty() => {
                group.pending.keys().choose(self.random)
            }
            _ => stream.entries.keys().choose(self.random),
        });
        let id = known.copied().unwrap_or(last);
        match self.random.random_range(0..24) {
            0 => id.next().unwrap_or(id),
            1 => id.previous().unwrap_or(id),
            2 => last,
            3 => Id::MIN,
            _ => id,
        }
    }

    /// Often neighbours, so that whole blocks and segments die.
    fn ids(&mut self) -> Vec<Id> {
        let first = self.id();
        match self.stream.filter(|_| self.random.one_in(3)) {
            Some(stream) => stream
                .entries
                .range(first..)
                .map(|(id, _)| *id)
                .take(self.random.random_range(1..12))
                .collect(),
            None => (0..self.random.random_range(1..4)).map(|_| self.id()).collect(),
        }
    }

    fn range(&mut self) -> IdRange {
        let mut bound = || {
            let id = self.id();
            self.random.pick(&[Bound::Included(id), Bound::Excluded(id), Bound::Unbounded])
        };
        (bound(), bound())
    }

    fn count(&mut self) -> usize {
        self.random.pick(&[0, 1, 1, 2, 3, 5, 10, usize::MAX])
    }

    fn idle(&mut self) -> Millis {
        self.random.pick(&[0, 0, 1, 20, 1000])
    }

    fn references(&mut self) -> References {
        self.random.pick(&[References::Keep, References::Delete, References::Acked])
    }

    fn start(&mut self) -> Start {
        let id = self.id();
        self.random.pick(&[Start::Beginning, Start::Beginning, Start::End, Start::After(id)])
    }

    fn append(&mut self) -> Append {
        let last = self.last_id();
        let id = match self.random.random_range(0..20) {
            0 => NewId::Exact(self.id()),
            1..4 => NewId::Exact(Id::new(
                last.ms,
                last.seq.saturating_add(self.random.random_range(1..3)),
            )),
            4..7 => NewId::AutoSequence(last.ms.saturating_add(self.random.random_range(0..2))),
            7 if self.random.one_in(60) => NewId::Exact(self.random.pick(&[
                Id::MAX,
                Id::new(last.ms, u64::MAX),
                Id::new(u64::MAX, 0),
            ])),
            _ => NewId::Auto,
        };
        let idempotency = (id == NewId::Auto && self.random.one_in(5)).then(|| {
            (
                self.random.pick(&PRODUCERS),
                (!self.random.one_in(3)).then(|| self.random.pick(&TOKENS)),
            )
        });
        // The largest span log files, and some outgrow the whole log.
        let most = if self.random.one_in(80) { 5000 } else { self.random.pick(&[8, 30, 30, 200]) };
        let fields = match idempotency {
            Some((_, None)) => Fields { seed: self.random.random_range(0..4), bytes: 5 },
            _ => Fields { seed: self.random.random(), bytes: self.random.random_range(0..most) },
        };
        Append {
            fields,
            id,
            existing_only: self.random.one_in(10),
            trim: self.random.one_in(12).then(|| self.trim()),
            idempotency,
            appended_at: self.random.maybe(15, self.now - 5000..self.now + 1000),
        }
    }

    fn trim(&mut self) -> Trim {
        let len = self.stream.map_or(0, Stream::len);
        let threshold = match self.random.random_range(0..8) {
            0 | 1 => Threshold::MinId(self.id()),
            2 => Threshold::MaxLen(self.random.pick(&[0, len / 2, len + 1])),
            _ => Threshold::MaxLen(len.saturating_sub(self.random.random_range(0..6))),
        };
        let approximate = self.random.one_in(3);
        let limit = self.random.maybe(3, 1..12).filter(|_| approximate);
        Trim { threshold, approximate, limit, references: self.references() }
    }

    /// Most steps are made for the state that those before them leave, so that they use
    /// each other's entries. The rest are made for the state before, and may clash.
    fn batch(&mut self) -> Op {
        let (mut ahead, mut steps) = (self.model.clone(), Vec::new());
        for _ in 0..self.random.pick(&[0, 2, 2, 3, 5, 9]) {
            let model = if self.random.one_in(5) { self.model } else { &ahead };
            let step = if !model.values.is_empty() && self.random.one_in(3) {
                values::batch_step(self.random, model)
            } else {
                Generator::new(self.random, model).batch_step(steps.is_empty())
            };
            let _ = ahead.apply(&step, &Context { settings: &Settings::default(), trimmed: None });
            steps.push(step);
        }
        Op::Batch(steps)
    }

    fn batch_step(&mut self, is_first: bool) -> Op {
        let mut trim = Trim { approximate: false, limit: None, ..self.trim() };
        if !is_first && !self.random.one_in(6) {
            trim.references = References::Keep;
        }
        let has_group = self.stream.is_some_and(|it| it.groups.contains_key(self.group));
        let kinds = if has_group || self.random.one_in(10) { 11 } else { 7 };
        match self.random.random_range(0..kinds) {
            0..4 => {
                let append =
                    Append { trim: self.random.one_in(6).then_some(trim), ..self.append() };
                Op::Stream(self.key, StreamOp::Append(append))
            }
            4 => Op::Stream(self.key, StreamOp::Trim(trim)),
            5 | 6 => self.on_stream(|it| StreamOp::Delete(it.ids(), it.references())),
            7 | 8 => self.on_group(|it| GroupOp::Ack(it.ids())),
            _ => self.on_group(|it| GroupOp::AckAndDelete(it.ids(), it.references())),
        }
    }

    fn set_last_id(&mut self) -> StreamOp {
        // As low as it can go, which after a trim is below entries that are still on disk.
        let lowest = self.stream.map_or(Id::MIN, |it| {
            it.entries.keys().copied().chain([it.max_deleted]).max().unwrap()
        });
        let (any, ahead) = (self.id(), Id::new(self.now + 3, 1));
        StreamOp::SetLastId {
            id: self.random.pick(&[lowest, lowest, lowest, any, ahead]),
            entries_added: self.random.maybe(5, 0..100),
            max_deleted: self.random.one_in(5).then(|| self.id()),
        }
    }

    fn expire(&mut self) -> StreamOp {
        use ExpireIf::{Always, Later, Set, SetAndSooner, Sooner, Unset};
        let at = self.now - 1 + self.random.pick(&[0, 1, 2, 30, 2000, 60_000, 60_000]);
        StreamOp::Expire(
            at,
            self.random.pick(&[Always, Always, Unset, Set, Later, Sooner, SetAndSooner]),
        )
    }

    fn sometimes<T: Copy>(&mut self, times: u32, choices: &[T]) -> Option<T> {
        self.random.one_in(times).then(|| self.random.pick(choices))
    }

    fn stream_policy(&mut self) -> Option<StreamPolicy> {
        let policy = StreamPolicy {
            max_age: self.sometimes(3, &[0, 1, 1500, 9000]),
            max_bytes: self.sometimes(6, &[0, 0, 300, 2000]),
            max_len: self.sometimes(3, &[0, 1, 8, 30]),
            references: self.random.one_in(2).then(|| self.references()),
            quota: self.sometimes(3, &[0, 1, 1 << 40, 1 << 40]),
        };
        (!self.random.one_in(5)).then_some(policy)
    }

    fn group_policy(&mut self) -> Option<GroupPolicy> {
        let policy = GroupPolicy {
            dead_letter: self
                .sometimes(2, &[0, 1, 1, 2, 3])
                .map(|most| (most, self.random.pick(&KEYS))),
            consumer_idle: self.sometimes(3, &[0, 20, 3000]),
            max_pending: self.sometimes(3, &[0, 1, 4, 15]),
            ack_wait: self.sometimes(3, &[0, 0, 15, 2000]),
            backoff: self.sometimes(3, &[(0, 0), (0, 0), (1, 30), (500, 3000)]),
        };
        (!self.random.one_in(10)).then_some(policy)
    }

    fn release(&mut self) -> GroupOp {
        let reason = self.random.pick(&[Release::Silent, Release::Fail, Release::Fatal]);
        GroupOp::Release {
            ids: self.ids(),
            reason,
            deliveries: self.random.maybe(5, 0..9),
            force: self.random.one_in(4),
        }
    }

    fn claim(&mut self) -> Claim {
        Claim {
            consumer: self.consumer(),
            min_idle: self.idle(),
            idle: self.random.maybe(5, 0..2000),
            delivered_at: self.random.maybe(5, self.now - 2000..self.now + 500),
            deliveries: self.random.maybe(5, 0..9),
            force: self.random.one_in(4),
            ids_only: self.random.one_in(4),
            advance_cursor: self.random.one_in(8).then(|| self.id()),
        }
    }

    fn auto_claim(&mut self) -> GroupOp {
        let start = if self.random.one_in(2) { self.id() } else { Id::MIN };
        GroupOp::AutoClaim {
            consumer: self.consumer(),
            min_idle: self.idle(),
            start,
            count: self.count().clamp(1, 100),
            ids_only: self.random.one_in(4),
        }
    }

    fn read(&mut self) -> Op {
        let id = self.id();
        let starts = [ReadFrom::After(id), ReadFrom::After(id), ReadFrom::Newest, ReadFrom::End];
        let streams = self.keys().into_iter().map(|key| (key, self.random.pick(&starts))).collect();
        Op::Read { database: self.key.0, streams, count: self.count() }
    }

    fn group_read(&mut self) -> GroupRead {
        let history =
            GroupReadFrom::PendingAfter(if self.random.one_in(2) { self.id() } else { Id::MIN });
        let streams = self
            .keys()
            .into_iter()
            .map(|key| (key, if self.random.one_in(6) { history } else { GroupReadFrom::New }))
            .collect();
        GroupRead {
            database: self.key.0,
            group: self.group,
            consumer: self.consumer(),
            streams,
            count: (!self.random.one_in(6)).then(|| self.count()),
            no_ack: self.random.one_in(8),
            claim: self.random.one_in(4).then(|| self.idle()),
        }
    }
}
