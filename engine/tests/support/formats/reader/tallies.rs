//! The section "Tallies".

use std::collections::BTreeMap;

use super::effects::{Stream, Streams};
use super::encodings::Input;
use crate::formats::contents::{Bytes, Id, Tally};

pub fn read(input: &mut Input) -> Tally {
    let position = input.optional();
    let [loss_offset, deliveries, redeliveries, acknowledgements, dead_letters] =
        [(); 5].map(|()| input.varint());
    Tally { position, loss_offset, deliveries, redeliveries, acknowledgements, dead_letters }
}

/// An effect of the log, and what its stream was like until then.
pub struct Before<'a> {
    tag: u64,
    number: u64,
    fields: Input<'a>,
    last_id: Id,
    /// Of each pending entry, by group.
    deliveries: BTreeMap<(Bytes, Id), u64>,
}

impl<'a> Before<'a> {
    pub fn of(streams: &Streams, effect: &Input<'a>) -> Self {
        let mut fields = Input(effect.0);
        let (tag, number) = (fields.fixed(1), fields.varint());
        let stream = streams.get(&number).map(|it| &it.plain);
        let rows = stream.into_iter().flat_map(|it| &it.groups).flat_map(|(name, group)| {
            group.pending.iter().map(|(id, row)| ((name.clone(), *id), row.deliveries))
        });
        let last_id = stream.map_or((0, 0), |it| it.last_id);
        Self { tag, number, fields, last_id, deliveries: rows.collect() }
    }

    /// Call this once the effect has been applied.
    pub fn count(mut self, streams: &mut Streams) {
        let Some(stream) = streams.get_mut(&self.number) else { return };
        match self.tag {
            52 | 58 => self.count_raised(stream),
            55 | 57 | 88 => self.count_named(stream),
            16 | 19 | 28 | 62 => self.pass_cursors(stream),
            _ => {}
        }
    }

    fn count_raised(&self, stream: &mut Stream) {
        for ((name, id), before) in &self.deliveries {
            let group = stream.plain.groups.get_mut(name).unwrap();
            let row = &group.pending[id];
            group.tally.redeliveries += u64::from(row.owner.is_some() && row.deliveries > *before);
        }
    }

    fn count_named(&mut self, stream: &mut Stream) {
        let group = stream.plain.groups.get_mut(&self.fields.bytes()).unwrap();
        let _consumer = (self.tag == 88).then(|| self.fields.bytes());
        let count = self.fields.varint();
        let mut ids = self.fields.ids(count).into_iter();
        match self.tag {
            55 => group.tally.acknowledgements += count,
            57 => group.tally.dead_letters += count,
            _ if ids.any(|it| group.pending.contains_key(&it)) => {}
            _ => group.tally.redeliveries += count,
        }
    }

    fn pass_cursors(&self, stream: &mut Stream) {
        let (last_id, next) = (stream.plain.last_id, stream.next_ordinal);
        let mut groups = std::mem::take(&mut stream.plain.groups);
        for group in groups.values_mut() {
            if (group.cursor <= self.last_id) != (group.cursor <= last_id) {
                let is_unread = matches!(self.tag, 16 | 62) && group.cursor < last_id;
                let position = (group.cursor <= last_id).then(|| next - u64::from(is_unread));
                reposition(&mut group.tally, position, stream);
            }
        }
        stream.plain.groups = groups;
    }
}

fn reposition(tally: &mut Tally, position: Option<u64>, stream: &Stream) {
    let dead_from = |position: Option<u64>| {
        let ordinals = position.unwrap_or(u64::MAX)..stream.next_ordinal;
        ordinals.filter(|it| !stream.is_live(*it)).count() as u64
    };
    let removed = tally.loss_offset.wrapping_add(dead_from(tally.position));
    (tally.position, tally.loss_offset) = (position, removed.wrapping_sub(dead_from(position)));
}

/// Takes every position away, so that each offset is the number of entries that were lost.
pub fn settle(stream: &mut Stream) {
    let mut groups = std::mem::take(&mut stream.plain.groups);
    groups.values_mut().for_each(|group| reposition(&mut group.tally, None, stream));
    stream.plain.groups = groups;
}
