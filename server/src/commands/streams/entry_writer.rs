//! Encodes entries quickly, by reusing what each has in common with the one before.
//!
//! Most of a reply is field names and the milliseconds of IDs, which rarely change. They are kept
//! encoded, and an entry is put together from copies of a fixed size, which need no call. Each
//! copy writes more than it must, and the next one overwrites the excess.

use std::ptr;

use thalweg::{Fields, Id};

use super::id_writer::{ID_ROOM, IdWriter, put_header};
use crate::resp::Encoder;

/// Entries with more fields than this, or longer names, are encoded in the ordinary way.
const MAX_FIELDS: usize = 32;
const MAX_NAME_BYTES: usize = PIECE_BYTES - "$99\r\n\r\n".len();
const PIECE_BYTES: usize = 32;
/// So is a longer value.
const MAX_VALUE_BYTES: usize = 16;
/// Room for a field, or for what comes before the fields, at any offset that fits in a `u8`. With
/// that much the compiler leaves out the bounds checks.
const ROOM_BYTES: usize = 256 + ID_ROOM + PIECE_BYTES;
/// How much one call writes before it stops at the end of an entry.
const CALL_BYTES: usize = 8 << 10;
const STAGE_BYTES: usize = CALL_BYTES + (MAX_FIELDS + 2) * ID_ROOM + ROOM_BYTES;

/// A few encoded bytes.
#[derive(Clone, Copy, Default)]
struct Piece {
    bytes: [u8; PIECE_BYTES],
    len: u8,
}

impl Piece {
    fn of(parts: &[&[u8]]) -> Self {
        let mut piece = Self::default();
        for part in parts {
            piece.bytes[piece.len.into()..][..part.len()].copy_from_slice(part);
            piece.len += part.len() as u8;
        }
        piece
    }

    /// Writes it at the start of `room`, and gives its length.
    #[inline(always)]
    fn put(&self, room: &mut [u8]) -> usize {
        room[..PIECE_BYTES].copy_from_slice(&self.bytes);
        self.len.into()
    }
}

pub struct EntryWriter {
    stage: Box<[u8; STAGE_BYTES]>,
    ids: IdWriter,
    /// What the last entry's names are known by, the header of its array of fields, and the names.
    names_key: Vec<u8>,
    header: Piece,
    names: Vec<Piece>,
}

impl Default for EntryWriter {
    fn default() -> Self {
        let (names_key, header, names) = Default::default();
        Self { stage: Box::new([0; STAGE_BYTES]), ids: IdWriter::new(), names_key, header, names }
    }
}

impl EntryWriter {
    /// Writes the first few of `entries`. Each starts an array of `elements`, fewer than ten, with
    /// its ID and an array of its fields.
    #[inline]
    pub fn write_some<'a>(
        &mut self,
        out: &mut Encoder,
        elements: u8,
        entries: impl Iterator<Item = (Id, Fields<'a>)>,
    ) {
        let (end, mut at) = (out.len() + CALL_BYTES, 0);
        // The entries of a block share their names, which then need not be compared.
        let mut known: &[u8] = &[];
        for (id, fields) in entries {
            let room = &mut self.stage[at..at + ROOM_BYTES];
            room[..4].copy_from_slice(&[b'*', b'0' + elements, b'\r', b'\n']);
            at += 4 + room[4..].first_chunk_mut().map_or(0, |room| self.ids.put(room, id));
            if ptr::eq(known, fields.names_key()) || self.learn_names(&fields) {
                known = fields.names_key();
                at = self.stage_fields(out, at, fields);
            } else {
                out.raw(&self.stage[..std::mem::take(&mut at)]);
                out.bulk_pairs(fields);
            }
            if out.len() + at >= end {
                break;
            }
        }
        out.raw(&self.stage[..at]);
    }

    /// Adds the fields to the `at` bytes on the stage, and returns how many it then has.
    #[inline(always)]
    fn stage_fields(&mut self, out: &mut Encoder, mut at: usize, fields: Fields<'_>) -> usize {
        let stage = &mut *self.stage;
        at += self.header.put(&mut stage[at..]);
        for (name, (len, bytes)) in self.names.iter().zip(fields.open_ended_values()) {
            let room = &mut stage[at..at + ROOM_BYTES];
            let mut filled = name.put(room);
            match bytes.first_chunk::<MAX_VALUE_BYTES>() {
                Some(window) if len <= MAX_VALUE_BYTES => {
                    filled += put_header(&mut room[filled..], len);
                    room[filled..filled + MAX_VALUE_BYTES].copy_from_slice(window);
                    room[filled + len..filled + len + 2].copy_from_slice(b"\r\n");
                    at += filled + len + 2;
                }
                _ => {
                    out.raw(&stage[..std::mem::take(&mut at) + filled]);
                    out.bulk(&bytes[..len]);
                }
            }
        }
        at
    }

    /// Returns false, and changes nothing, if the names are too many or too long.
    #[inline(never)]
    fn learn_names(&mut self, fields: &Fields<'_>) -> bool {
        if self.names.len() == fields.len() && self.names_key == fields.names_key() {
            return true;
        }
        if fields.len() > MAX_FIELDS || fields.clone().any(|it| it.0.len() > MAX_NAME_BYTES) {
            return false;
        }
        let digits = &mut itoa::Buffer::new();
        fields.names_key().clone_into(&mut self.names_key);
        self.header = Piece::of(&[b"*", digits.format(2 * fields.len()).as_bytes(), b"\r\n"]);
        self.names.clear();
        self.names.extend(fields.clone().map(|(name, _)| {
            Piece::of(&[b"$", digits.format(name.len()).as_bytes(), b"\r\n", name, b"\r\n"])
        }));
        true
    }
}

#[cfg(test)]
mod tests {
    use thalweg::{AppendOptions, NewId, Store};

    use super::*;

    #[test]
    fn entries_of_every_shape_are_encoded_as_by_the_plain_calls() {
        let folder = tempfile::tempdir().unwrap();
        let stream = Store::open(&folder).unwrap().session().stream("s");
        let text = Vec::from_iter(b'A'..=b'z');
        for n in 1..1500_usize {
            let id =
                Id::new(if n < 1490 { (n as u64 / 4).pow(7) } else { u64::MAX }, (n as u64).pow(6));
            let (shape, spread) = (n / 3, [17, 40][n % 2]);
            let field = |at| (&text[at % 5..][..shape % 29], &text[..(n + at) % spread]);
            let options = AppendOptions::new().id(NewId::Exact(id));
            stream.append_with(&options, (0..=shape % 35).map(field)).unwrap();
        }
        let (mut quick, mut plain) = (Encoder::default(), Encoder::default());
        for entry in stream.range(..).unwrap().map(Result::unwrap) {
            plain.array(4);
            plain.bulk(entry.id().to_string());
            plain.bulk_pairs(entry.fields());
        }
        let (mut writer, mut entries) = (EntryWriter::default(), stream.range(..).unwrap());
        while let Some(run) = entries.lend_run(false) {
            writer.write_some(&mut quick, 4, run.unwrap());
        }
        assert!(quick.as_bytes() == plain.as_bytes());
    }

    #[test]
    fn the_largest_entry_fits_behind_any_amount_on_the_stage() {
        let folder = tempfile::tempdir().unwrap();
        let stream = Store::open(&folder).unwrap().session().stream("s");
        let options = AppendOptions::new().id(NewId::Exact(Id::MAX));
        let field = ([b'n'; MAX_NAME_BYTES], [b'v'; MAX_VALUE_BYTES]);
        stream.append([("a", [0; 0]); 1]).unwrap();
        stream.append_with(&options, [field; MAX_FIELDS]).unwrap();
        let entries = Vec::from_iter(stream.range(..).unwrap().map(Result::unwrap));
        let mut writer = EntryWriter::default();
        for small in 0..CALL_BYTES / 32 {
            let run = std::iter::repeat_n(&entries[0], small).chain([&entries[1]; 8]);
            let mut out = Encoder::default();
            writer.write_some(&mut out, 2, run.map(|it| (it.id(), it.fields())));
            assert!(out.len() >= CALL_BYTES && out.as_bytes().ends_with(b"\r\n"));
        }
    }
}
