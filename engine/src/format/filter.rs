//! Picks the entries of a block that have given fields, without decoding the block.
//!
//! In a block of columns, only those with the given names are read, and numbers stay numbers.
//!
//! In a row, a value is stored as its length and its bytes, so an entry can have it only where
//! those bytes occur, and most blocks are dismissed by a substring search. The same bytes may also
//! occur in another field or inside a longer value, so each entry that has them is then compared
//! properly.

use memchr::memmem::Finder;

use super::block::{Block, DISAGREES, Span};
use super::block_header::BlockHeader;
use super::codec::{Decoded, Decoder, Malformed, Put};
use super::columns::Body;
use super::fields::{PackedFields, strings};
use crate::types::{Id, Name};

/// Decoding one match by itself costs about as much as decoding this many entries together.
const ENTRIES_PER_PICK: usize = 64;

/// Conditions that an entry must all meet.
pub(crate) struct Filter<'a> {
    fields: &'a [(Name, Name)],
    /// For each value, a search for its stored form.
    finders: Vec<Finder<'static>>,
}

/// The entries of one block that passed a filter.
#[derive(Default)]
pub(crate) struct Selection {
    pub ordinals: Vec<u64>,
    /// A copy of them, numbered from 0, so that keeping a match does not keep its whole block.
    pub entries: Block,
}

/// An entry's index in its block, and its fields.
type Row<'a> = (usize, PackedFields<'a>);

impl<'a> Filter<'a> {
    pub fn new(fields: &'a [(Name, Name)]) -> Self {
        let finder = |(_, value): &(Name, Name)| {
            let mut stored = Vec::new();
            stored.put_bytes(value);
            Finder::new(&stored).into_owned()
        };
        Self { fields, finders: fields.iter().map(finder).collect() }
    }

    /// Selects from a block that is in memory.
    pub fn select(&self, block: &Block) -> Decoded<Selection> {
        let rows = self.matching_rows(&mut Decoder::new(&block.data), block.ids().len())?;
        Ok(Selection::copy(&rows, block.ids(), |index| block.ordinal_at(index)))
    }

    /// Selects from the body of a format-2 block.
    pub(super) fn select_format_2(&self, header: &BlockHeader, body: &Body) -> Decoded<Selection> {
        let (span, count, gaps) = (&header.span, header.entries(), body.gaps()?);
        let ordinal_at = |index| span.first + gaps.offset_of(index);
        if !body.has_columns() {
            let text = body.expand_text(0)?;
            let rows = self.matching_rows(&mut Decoder::new(&text), count)?;
            let ids = body.ids(0..rows.last().map_or(0, |row| row.0 + 1))?;
            return Ok(Selection::copy(&rows, &ids, ordinal_at));
        }
        let (matches, mut selection) = (self.matching_indexes(body, count)?, Selection::default());
        let are_few = matches.len() <= (count / ENTRIES_PER_PICK).min(ENTRIES_PER_PICK / 4);
        for together in matches.chunk_by(|_, _| !are_few) {
            let (first, last) = (together[0], together[together.len() - 1]);
            let part = body.decode_part(first..last + 1, 0)?;
            for &index in together {
                selection.ordinals.push(ordinal_at(index));
                selection.entries.push(part.ids[index - first], 0, part.fields(index - first));
            }
        }
        selection.checked(span)
    }

    fn matching_indexes(&self, body: &Body, count: usize) -> Decoded<Vec<usize>> {
        let Some(((name, value), others)) = self.fields.split_first() else {
            return Ok((0..count).collect());
        };
        let mut matches = body.find(name, value)?;
        for (name, value) in others {
            if matches.is_empty() {
                break;
            }
            let found = body.find(name, value)?;
            matches.retain(|index| found.binary_search(index).is_ok());
        }
        Ok(matches)
    }

    /// Selects from the payload of a format-1 block, which must hold `span`.
    pub(super) fn select_format_1(&self, span: &Span, payload: &[u8]) -> Decoded<Selection> {
        let mut input = Decoder::new(payload);
        let count = input.room_for(span.end - span.first, 4)?;
        let rows = self.matching_rows(&mut input, count)?;
        let Some((last, _)) = rows.last() else {
            return Ok(Selection::default());
        };
        let ids = input.ids(*last as u64 + 1)?;
        Selection::copy(&rows, &ids, |index| span.first + index as u64).checked(span)
    }

    /// The matches among the `count` entries at the start of `input`. If there are any, `input` is
    /// left after the last entry, which is where a format-1 payload has its IDs.
    fn matching_rows<'b>(&self, input: &mut Decoder<'b>, count: usize) -> Decoded<Vec<Row<'b>>> {
        let mut rows = Vec::new();
        let mut fields = PackedFields { count: 0, names: &[], values: &[] };
        let mut candidate = self.next_candidate(input.rest());
        for index in 0..count {
            if candidate == 0 && rows.is_empty() {
                break;
            }
            match input.narrow()? {
                0 if index == 0 => return Err(Malformed("a block's first entry has no names")),
                0 => {}
                count => (fields.count, fields.names) = (count, strings(input, count)?),
            }
            fields.values = strings(input, fields.count)?;
            if input.rest().len() < candidate {
                if self.accepts(fields) {
                    rows.push((index, fields));
                }
                candidate = self.next_candidate(input.rest());
            }
        }
        Ok(rows)
    }

    /// The first place by which every value has occurred, as a distance from the end of `bytes`, or
    /// 0 if one is missing. No entry that ends before that place can match.
    fn next_candidate(&self, bytes: &[u8]) -> usize {
        let latest =
            self.finders.iter().try_fold(0, |latest, it| Some(it.find(bytes)?.max(latest)));
        latest.map_or(0, |offset| bytes.len() - offset)
    }

    fn accepts(&self, fields: PackedFields) -> bool {
        self.fields.iter().all(|(name, value)| {
            fields.pairs().any(|field| field.1 == &value[..] && field.0 == &name[..])
        })
    }
}

impl Selection {
    fn copy(rows: &[Row], ids: &[Id], ordinal_at: impl Fn(usize) -> u64) -> Self {
        let mut entries = Block::new(0);
        rows.iter().for_each(|&(index, fields)| entries.push(ids[index], 0, fields));
        Self { ordinals: rows.iter().map(|row| ordinal_at(row.0)).collect(), entries }
    }

    /// A caller goes on from a match's ID, and would never finish if that could lead back.
    fn checked(self, span: &Span) -> Decoded<Self> {
        let ids = self.entries.ids();
        let is_sound =
            ids.is_sorted_by(|a, b| a < b) && ids.iter().all(|it| span.ids().contains(it));
        if is_sound { Ok(self) } else { Err(DISAGREES) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Strings that look like each other's stored forms, like lengths, and like an entry's start.
    const STRINGS: [&[u8]; 8] =
        [b"", b"a", b"ab", b"\x01a", b"\0", b"\0\x01a\x02ab", &[b'a'; 127], &[b'a'; 128]];

    fn random_fields(random: &mut fastrand::Rng, count: usize) -> Vec<(Name, Name)> {
        let mut pick = |among: usize| Name::new(STRINGS[random.usize(..among)]);
        (0..count).map(|_| (pick(3), pick(STRINGS.len()))).collect()
    }

    fn payload_of(block: &Block) -> Vec<u8> {
        let mut payload = block.data.clone();
        payload.put_ids(block.ids());
        payload.put_varints([block.ids().len() as u64, 9]);
        payload
    }

    #[test]
    fn it_selects_what_a_plain_comparison_does() {
        let (mut random, mut matches) = (fastrand::Rng::with_seed(18), 0);
        for round in 0..1000 {
            let mut entries = Vec::new();
            let mut block = Block::new(40);
            for index in 0..random.u64(1..20) {
                let fields = random_fields(&mut random, 1 + round % 3);
                PackedFields::pack(fields.clone(), |it| block.push(Id::new(7, index), 9, it));
                entries.push((40 + index, Id::new(7, index), fields));
            }
            let wanted = random_fields(&mut random, round / 3 % 3);
            entries.retain(|entry| wanted.iter().all(|field| entry.2.contains(field)));
            matches += entries.len() * wanted.len();

            let filter = Filter::new(&wanted);
            let stored = filter.select_format_1(&block.span(), &payload_of(&block));
            for Selection { ordinals, entries: copy } in
                [filter.select(&block).unwrap(), stored.unwrap()]
            {
                let found = ordinals.iter().enumerate().map(|(at, &ordinal)| {
                    let fields =
                        copy.fields(at).pairs().map(|it| (Name::new(it.0), Name::new(it.1)));
                    (ordinal, copy.ids()[at], fields.collect::<Vec<_>>())
                });
                assert_eq!(found.collect::<Vec<_>>(), entries, "round {round}");
            }
        }
        assert!(matches > 200, "{matches}");
    }

    #[test]
    fn a_payload_that_disagrees_with_its_header_is_refused() {
        let mut block = Block::new(0);
        for seq in 1..4 {
            PackedFields::pack([("f", "v")], |it| block.push(Id::new(7, seq), 9, it));
        }
        let (wanted, payload) = ([(Name::new("f"), Name::new("v"))], payload_of(&block));
        let filter = Filter::new(&wanted);
        let other_ids = Span { first_id: Id::new(7, 2), ..block.span() };
        assert!(filter.select_format_1(&other_ids, &payload).is_err());
        for len in 0..block.raw_bytes() + 6 {
            assert!(filter.select_format_1(&block.span(), &payload[..len]).is_err(), "{len}");
        }
    }
}
