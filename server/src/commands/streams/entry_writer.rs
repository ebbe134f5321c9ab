//! Encodes entries quickly, by reusing what each has in common with the one before.
//!
//! Most of a reply is field names and the milliseconds of IDs, which rarely change. They are kept
//! encoded, and an entry is put together from copies of a fixed size, which need no call.

use thalweg::{Fields, Id};

use crate::resp::{Encoder, SHORT_BULK_BYTES, SHORT_BYTES, put_short_bulk};

/// Entries with more fields than this, or longer names, are encoded in the ordinary way.
const MAX_FIELDS: usize = 32;
const MAX_NAME_BYTES: usize = PIECE_BYTES - "$99\r\n\r\n".len();
const PIECE_BYTES: usize = 32;
/// Room for the headers, the ID and every field.
const STAGE_BYTES: usize = 4 * PIECE_BYTES + MAX_FIELDS * (PIECE_BYTES + SHORT_BULK_BYTES);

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

    /// Writes it at `at`, and gives its end.
    #[inline(always)]
    fn put(&self, stage: &mut [u8; STAGE_BYTES], at: usize) -> usize {
        stage[at..at + PIECE_BYTES].copy_from_slice(&self.bytes);
        at + usize::from(self.len)
    }
}

pub struct EntryWriter {
    stage: [u8; STAGE_BYTES],
    /// The last ID's milliseconds, and their digits with a dash.
    ms: (u64, Piece),
    /// What the last entry's names are known by, the header of its array of fields, and the names.
    names_key: Vec<u8>,
    header: Piece,
    names: Vec<Piece>,
}

impl Default for EntryWriter {
    fn default() -> Self {
        let (names_key, header, names) = Default::default();
        Self { stage: [0; STAGE_BYTES], ms: (0, Piece::of(&[b"0-"])), names_key, header, names }
    }
}

impl EntryWriter {
    /// Starts an array of `elements`, fewer than ten, with an ID and an array of fields.
    #[inline]
    pub fn write(&mut self, out: &mut Encoder, elements: u8, id: Id, fields: Fields<'_>) {
        let mut at = self.stage_id(elements, id);
        let is_known = self.names.len() == fields.len() && self.names_key == fields.names_key();
        if !is_known && !self.learn_names(fields.clone()) {
            out.raw(&self.stage[..at]);
            return out.bulk_pairs(fields);
        }
        let stage = &mut self.stage;
        at = self.header.put(stage, at);
        for (name, value) in self.names.iter().zip(fields.values()) {
            at = name.put(stage, at);
            if value.len() <= SHORT_BYTES {
                at += put_short_bulk(&mut stage[at..at + SHORT_BULK_BYTES], value);
            } else {
                out.raw(&stage[..std::mem::take(&mut at)]);
                out.bulk(value);
            }
        }
        out.raw(&stage[..at]);
    }

    #[inline]
    fn stage_id(&mut self, elements: u8, id: Id) -> usize {
        let mut digits = itoa::Buffer::new();
        if self.ms.0 != id.ms {
            self.ms = (id.ms, Piece::of(&[digits.format(id.ms).as_bytes(), b"-"]));
        }
        let (seq, stage) = (digits.format(id.seq).as_bytes(), &mut self.stage);
        let len = self.ms.1.len + seq.len() as u8;
        let (elements, tens, ones) = (b'0' + elements, b'0' + len / 10, b'0' + len % 10);
        stage[..6].copy_from_slice(&[b'*', elements, b'\r', b'\n', b'$', tens]);
        let mut at = 5 + usize::from(len >= 10);
        stage[at..at + 3].copy_from_slice(&[ones, b'\r', b'\n']);
        at = self.ms.1.put(stage, at + 3);
        stage[at..at + seq.len()].copy_from_slice(seq);
        at += seq.len();
        stage[at..at + 2].copy_from_slice(b"\r\n");
        at + 2
    }

    /// Returns false, and changes nothing, if the names are too many or too long.
    #[cold]
    fn learn_names(&mut self, fields: Fields<'_>) -> bool {
        if fields.len() > MAX_FIELDS || fields.clone().any(|it| it.0.len() > MAX_NAME_BYTES) {
            return false;
        }
        let digits = &mut itoa::Buffer::new();
        fields.names_key().clone_into(&mut self.names_key);
        self.header = Piece::of(&[b"*", digits.format(2 * fields.len()).as_bytes(), b"\r\n"]);
        self.names.clear();
        self.names.extend(fields.map(|(name, _)| {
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
        let mut writer = EntryWriter::default();
        for entry in stream.range(..).unwrap().map(Result::unwrap) {
            let (mut quick, mut plain) = (Encoder::default(), Encoder::default());
            writer.write(&mut quick, 4, entry.id(), entry.fields());
            plain.array(4);
            plain.bulk(entry.id().to_string());
            plain.bulk_pairs(entry.fields());
            assert_eq!(quick.as_bytes(), plain.as_bytes(), "{entry:?}");
        }
    }
}
