//! The section "Effects".

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::encodings::{Input, Span};
use crate::formats::contents::{
    self, Bytes, Consumer, Entry, GroupPolicy, Id, Pending, StreamPolicy,
};

/// Streams by number.
pub type Streams = BTreeMap<u64, Stream>;

#[derive(Default)]
pub struct Stream {
    pub database: u64,
    pub key: Bytes,
    /// What needs no working out from the other fields.
    pub plain: contents::Stream,
    pub head: u64,
    pub next_ordinal: u64,
    pub node_base: u64,
    pub tombstones: BTreeSet<u64>,
    /// Each with the number of absent ordinals, if its effect gives that.
    pub placements: Vec<(Span, Place, Option<u64>)>,
    /// The number of gaps of each folded segment, by its first ordinal.
    pub folds: BTreeMap<u64, u64>,
    /// By ordinal.
    pub entries: BTreeMap<u64, Entry>,
    /// By producer, oldest first.
    pub keys: BTreeMap<Bytes, VecDeque<(Bytes, Id)>>,
    pub group_policies: BTreeMap<Bytes, GroupPolicy>,
}

#[derive(Clone, Copy)]
pub enum Place {
    Segment { length: u64, is_sealed: bool, compacted: u64 },
    Tail { file: u64, offset: u64, stored_length: u64, fields_length: u64 },
}

/// What effects may take from earlier ones of their commit or frame.
#[derive(Default)]
pub struct LastNames {
    /// The group and the owner of each *put pending*.
    pending: Vec<(Bytes, Option<Bytes>)>,
    /// The milliseconds, the append time and the field names of the last *append* that can be a base.
    append: Option<(u64, u64, Vec<Bytes>)>,
}

/// Applies the next effect.
pub fn apply(
    streams: &mut Streams,
    input: &mut Input,
    last_names: &mut LastNames,
    is_pel_journal: bool,
) {
    let (tag, number) = (input.fixed(1), input.varint());
    if tag == 52 {
        let mut names = Input(input.0);
        last_names.pending.push((names.bytes(), names.flag().then(|| names.bytes())));
    }
    match tag {
        16 => {
            let (ordinal, id, time) = (input.varint(), input.id(), input.varint());
            let (count, before) = (input.varint(), input.0.len());
            let names = Vec::from_iter((0..count).map(|_| input.bytes()));
            if before - input.0.len() <= 512 {
                last_names.append = Some((id.0, time, names.clone()));
            }
            streams.get_mut(&number).unwrap().append((ordinal, id, time), names, input);
        }
        62 => {
            let (ms, time, names) = last_names.append.clone().unwrap();
            let (ordinal, id) = (input.varint(), (ms.wrapping_add(input.signed()), input.varint()));
            let time = time.wrapping_add(input.signed());
            streams.get_mut(&number).unwrap().append((ordinal, id, time), names, input);
        }
        60 => {
            let count = input.varint();
            for id in input.ids(count) {
                let groups = streams.get_mut(&number).unwrap().plain.groups.values_mut();
                groups.for_each(|group| _ = group.pending.remove(&id));
            }
        }
        58 | 59 => {
            let ago = if tag == 59 { input.varint() as usize } else { 0 };
            let (group, owner) = last_names.pending.iter().nth_back(ago).unwrap().clone();
            let mut removed = Stream::default();
            let stream = streams.get_mut(&number);
            assert!(stream.is_some() || is_pel_journal);
            let groups = &mut stream.unwrap_or(&mut removed).plain.groups;
            put_pending(groups.entry(group).or_default(), owner, input);
        }
        1 => {
            assert_eq!(input.varint(), 1, "the kind of key");
            let mut stream =
                Stream { database: input.varint(), key: input.bytes(), ..Stream::default() };
            stream.set_window(input);
            assert!(streams.insert(number, stream).is_none());
        }
        2 | 7 | 8 => drop(streams.remove(&number).unwrap()),
        4 => {
            let database = input.varint();
            streams.retain(|_, stream| stream.database != database);
        }
        5 => {
            let (one, other) = (input.varint(), input.varint());
            for stream in streams.values_mut() {
                if stream.database == one || stream.database == other {
                    stream.database = one + other - stream.database;
                }
            }
        }
        _ => match streams.get_mut(&number) {
            Some(stream) => stream.apply(tag, input),
            None if is_pel_journal => Stream::default().apply(tag, input),
            None => panic!("effect {tag} for stream {number}, which does not exist"),
        },
    }
}

fn put_pending(group: &mut contents::Group, owner: Option<Bytes>, input: &mut Input) {
    let [delivered, deliveries, first_order, count] = [(); 4].map(|()| input.varint());
    for (id, order) in input.ids(count).into_iter().zip(first_order..) {
        let (owner, order) = (owner.clone(), Some(order));
        group.pending.insert(id, Pending { owner, delivered, deliveries, order });
    }
}

fn skip_notice(tag: u64, input: &mut Input) {
    let names = match tag {
        86 | 89 => 1,
        87 | 88 => 2,
        _ => 0,
    };
    (0..names).for_each(|_| drop(input.bytes()));
    match tag {
        81 | 85 => drop(input.id()),
        82 => drop(input.varint()),
        83 | 87..=89 => {
            let count = input.varint();
            input.ids(count);
        }
        _ => {}
    }
}

impl Stream {
    pub fn is_live(&self, ordinal: u64) -> bool {
        (self.head..self.next_ordinal).contains(&ordinal) && !self.tombstones.contains(&ordinal)
    }

    fn apply(&mut self, tag: u64, input: &mut Input) {
        match tag {
            3 => (self.database, self.key) = (input.varint(), input.bytes()),
            6 => self.plain.expiry = input.optional(),
            17 => self.head = input.varint(),
            18 => self.tombstones.extend(input.run()),
            19 => self.set_counters(input),
            // This reader walks entries by ordinal, so it needs no help to seek.
            20 => drop((input.varint(), input.id())),
            21..=24 | 29 => self.place(tag, input),
            28 => {
                (self.next_ordinal, self.plain.last_id, _) =
                    (input.varint(), input.id(), input.varint());
                let plain = &mut self.plain;
                (self.head, self.node_base, plain.added) = (0, 0, self.next_ordinal);
                plain.highest_deleted = (0, 0);
                (plain.idempotency.added, plain.idempotency.duplicates) = (0, 0);
            }
            25 => {
                let (first, bits) = (input.varint(), input.bytes());
                let is_set = |bit: &u64| bits[*bit as usize / 8] >> (bit % 8) & 1 == 1;
                self.tombstones
                    .extend((0..8 * bits.len() as u64).filter(is_set).map(|it| first + it));
            }
            32 => self.set_window(input),
            33 => self.remember_key(input),
            34 => self.forget_keys(input.varint()),
            35 | 36 => {
                let (head, removed) = (input.varint(), input.varint());
                assert_eq!(
                    (self.head..head).filter(|it| self.is_live(*it)).count() as u64,
                    removed
                );
                assert!(self.is_live(head) || head == self.next_ordinal);
                self.head = head;
            }
            37 => self.fold(input.varint(), input.varint()),
            47..=57 => self.apply_to_group(tag, input),
            64 => self.set_policy(input),
            61 => self.keep_entry(input),
            65 | 66 => self.set_group_policy(tag, input),
            81..=92 => skip_notice(tag, input),
            _ => panic!("unknown tag {tag}"),
        }
    }

    fn fold(&mut self, first: u64, gaps: u64) {
        if let Some((span, ..)) = self.placements.iter().find(|it| it.0.ordinals.start == first)
            && self.folds.insert(first, gaps).is_none()
        {
            self.tombstones.retain(|it| !span.ordinals.contains(it));
        }
    }

    fn append(
        &mut self,
        (ordinal, id, time): (u64, Id, u64),
        names: Vec<Bytes>,
        input: &mut Input,
    ) {
        let fields = names.into_iter().map(|name| (name, input.bytes())).collect();
        assert_eq!(ordinal, self.next_ordinal);
        if !(self.head..ordinal).any(|earlier| self.is_live(earlier)) {
            self.node_base = ordinal;
        }
        self.entries.insert(ordinal, Entry { id, fields, append_time: Some(time) });
        self.next_ordinal += 1;
        self.plain.last_id = id;
        self.plain.added += 1;
    }

    fn set_counters(&mut self, input: &mut Input) {
        [self.head, self.next_ordinal, self.node_base, _] = [(); 4].map(|()| input.varint());
        let plain = &mut self.plain;
        (plain.last_id, plain.highest_deleted) = (input.id(), input.id());
        plain.added = input.varint();
        (plain.idempotency.added, plain.idempotency.duplicates) = (input.varint(), input.varint());
    }

    fn place(&mut self, tag: u64, input: &mut Input) {
        let mut span = input.span();
        if tag == 29 {
            span.last.0 += span.first.0;
            span.last_time += span.last.0 / 1000;
        }
        let place = if tag == 21 || tag == 23 {
            let (length, is_sealed) = (input.varint(), input.flag());
            Place::Segment {
                length,
                is_sealed,
                compacted: if tag == 23 { input.varint() } else { 0 },
            }
        } else {
            let [file, offset, stored_length, fields_length] = [(); 4].map(|()| input.varint());
            Place::Tail { file, offset, stored_length, fields_length }
        };
        let new = &span.ordinals;
        self.placements
            .retain(|(old, ..)| old.ordinals.end <= new.start || new.end <= old.ordinals.start);
        self.folds
            .retain(|first, _| self.placements.iter().any(|it| it.0.ordinals.start == *first));
        self.placements.push((span, place, matches!(tag, 23 | 24).then(|| input.varint())));
    }

    fn set_window(&mut self, input: &mut Input) {
        let window = &mut self.plain.idempotency;
        (window.seconds, window.keys_per_producer) = (input.varint(), input.varint());
        self.keys.clear();
    }

    fn remember_key(&mut self, input: &mut Input) {
        self.plain.idempotency.added += 1;
        let keys = self.keys.entry(input.bytes()).or_default();
        keys.push_back((input.bytes(), input.id()));
        if keys.len() as u64 > self.plain.idempotency.keys_per_producer {
            keys.pop_front();
        }
    }

    fn forget_keys(&mut self, time: u64) {
        for keys in self.keys.values_mut() {
            while keys.pop_front_if(|(_, id)| id.0 <= time).is_some() {}
        }
    }

    fn apply_to_group(&mut self, tag: u64, input: &mut Input) {
        let name = input.bytes();
        if tag == 51 && !self.plain.groups.contains_key(&name) {
            return drop(input.bytes());
        }
        let group = self.plain.groups.entry(name.clone()).or_default();
        match tag {
            47 => {
                (group.cursor, group.entries_read) = (input.id(), input.optional());
                group.tally = super::tallies::read(input);
            }
            48 => (group.cursor, group.entries_read) = (input.id(), input.optional()),
            49 => drop(self.plain.groups.remove(&name)),
            50 => {
                let (name, seen, active) = (input.bytes(), input.varint(), input.optional());
                group.consumers.insert(name, Consumer { seen, active });
            }
            51 => {
                let name = input.bytes();
                group.consumers.remove(&name);
                group.pending.retain(|_, row| row.owner.as_ref() != Some(&name));
            }
            52 | 54 => put_pending(group, input.flag().then(|| input.bytes()), input),
            _ => {
                let count = input.varint();
                for id in input.ids(count) {
                    group.pending.remove(&id);
                }
                if tag == 57 {
                    input.bytes();
                }
            }
        }
    }

    fn keep_entry(&mut self, input: &mut Input) {
        let (group, id) = (input.bytes(), input.id());
        assert!(self.plain.groups[&group].pending.contains_key(&id));
        input.list(Input::bytes).iter().for_each(|_| drop(input.bytes()));
    }

    fn set_policy(&mut self, input: &mut Input) {
        let [age, bytes, length, quota] = [(); 4].map(|()| input.optional());
        let references = [None, Some("keep"), Some("delete"), Some("acknowledged")];
        let references = references[input.varint() as usize];
        self.plain.policy = StreamPolicy { age, bytes, length, quota, references };
    }

    fn set_group_policy(&mut self, tag: u64, input: &mut Input) {
        let group = input.bytes();
        let [consumer_idle, pending, deliveries] = [(); 3].map(|()| input.optional());
        let dead_letter = deliveries.map(|_| input.bytes());
        let mut policy = GroupPolicy {
            consumer_idle,
            pending,
            deliveries,
            dead_letter,
            ..GroupPolicy::default()
        };
        if tag == 66 {
            policy.ack_wait = input.optional();
            policy.backoff = input.optional().map(|first| (first, input.varint()));
        }
        self.group_policies.insert(group, policy);
    }
}
