//! Reads strings and collections in pages.

use thalweg::unstable::Element;
use thalweg::{KeyType, Name};

use super::next_count;
use crate::migration::Result;
use crate::migration::client::{Paged, Reply, Token, Wire, parse, run_paged};
use crate::migration::sides::ElementVisitor;
use crate::outcome::Failure;

const FIRST_COUNT: usize = 64;
/// A string is first asked for up to this length. Only one that is longer, or empty, is then asked
/// for whole, so that many large strings are never requested at once.
const SHORT_STRING_BYTES: usize = 16 << 10;
const LONG_STRING_GUESS: usize = 1 << 20;

/// How the reading of one value went.
#[derive(Default)]
pub struct Reading {
    /// What the server answered in place of a page.
    pub error: Option<String>,
    pub elements: usize,
    /// Whether it took several pages of a scan, which may repeat elements if the key changes.
    pub may_repeat: bool,
    pub has_expiring_field: bool,
}

/// With `checks_fields`, it also asks whether any field of a hash expires.
pub fn read(
    wire: &mut Wire,
    keys: &[(Name, KeyType)],
    checks_fields: bool,
    visit: ElementVisitor,
) -> Result<Vec<Reading>> {
    let cursor = |_| Cursor { position: Some(0), count: FIRST_COUNT, ..Cursor::default() };
    let cursors = keys.iter().map(cursor).collect();
    let mut reader =
        Reader { keys, cursors, checks_fields, visit, held: Vec::new(), page_bytes: 0 };
    run_paged(wire, keys.len(), &mut reader)?;
    Ok(reader.cursors.into_iter().map(|it| it.reading).collect())
}

#[derive(Default)]
struct Cursor {
    /// A scan's cursor or an index, until the end. For a string, 1 once it is known to be long.
    position: Option<u64>,
    count: usize,
    /// The fields of the last page, until their expiry has been asked for.
    fields: Vec<Name>,
    reading: Reading,
}

struct Reader<'a, 'v> {
    keys: &'a [(Name, KeyType)],
    cursors: Vec<Cursor>,
    checks_fields: bool,
    visit: ElementVisitor<'v>,
    /// A field or member, while its value or score is read.
    held: Vec<u8>,
    /// The size of the last page, as a guess at the next.
    page_bytes: usize,
}

impl Paged for Reader<'_, '_> {
    fn ask(&mut self, job: usize, wire: &mut Wire) -> usize {
        let ((key, key_type), cursor) = (&self.keys[job], &self.cursors[job]);
        let (position, count) = (cursor.position.unwrap_or(0), cursor.count as u64);
        let [mut one, mut other] = [itoa::Buffer::new(); 2];
        if !cursor.fields.is_empty() {
            let count = one.format(cursor.fields.len()).as_bytes();
            let words: [&[u8]; 4] = [b"HPEXPIRETIME", key, b"FIELDS", count];
            wire.queue(&Vec::from_iter(
                words.into_iter().chain(cursor.fields.iter().map(|it| &**it)),
            ));
            return 0;
        }
        let at = one.format(position).as_bytes();
        let mut number = |it: u64| Name::new(other.format(it));
        match key_type {
            KeyType::String if position > 0 => {
                wire.queue(&[b"GET", key]);
                return LONG_STRING_GUESS;
            }
            KeyType::String => {
                wire.queue(&[b"GETRANGE", key, at, &number(SHORT_STRING_BYTES as u64 - 1)]);
                return SHORT_STRING_BYTES;
            }
            KeyType::Hash => wire.queue(&[b"HSCAN", key, at, b"COUNT", &number(count)]),
            KeyType::Set => wire.queue(&[b"SSCAN", key, at, b"COUNT", &number(count)]),
            KeyType::List => wire.queue(&[b"LRANGE", key, at, &number(position + count - 1)]),
            _ => wire.queue(&[b"ZRANGE", key, at, &number(position + count - 1), b"WITHSCORES"]),
        }
        self.page_bytes
    }

    fn read(&mut self, job: usize, wire: &mut Wire) -> Result<bool> {
        if !self.cursors[job].fields.is_empty() {
            self.cursors[job].read_field_expiry(wire)?;
        } else {
            let position = self.cursors[job].position.take().unwrap_or(0);
            match (wire.token()?, self.keys[job].1) {
                (Token::Error(message), _) => self.cursors[job].reading.error = Some(message),
                (Token::Nil, _) => {}
                // GETRANGE gives the same for an empty string and for none.
                (Token::Bytes(bytes), KeyType::String)
                    if position == 0 && (bytes.is_empty() || bytes.len() >= SHORT_STRING_BYTES) =>
                {
                    self.cursors[job].position = Some(1);
                }
                (Token::Bytes(bytes), KeyType::String) => {
                    self.cursors[job].reading.elements = 1;
                    (self.visit)(job, Element::String(bytes))?;
                }
                (Token::Array(2), KeyType::Hash | KeyType::Set) => {
                    let next: u64 = parse(wire.bytes()?, "a cursor")?;
                    let length = wire.array()?;
                    self.read_elements(job, wire, length)?;
                    self.cursors[job].position = Some(next).filter(|it| *it != 0);
                    self.cursors[job].reading.may_repeat |= next != 0;
                }
                (Token::Array(length), KeyType::List | KeyType::SortedSet) => {
                    let asked = self.cursors[job].count;
                    let is_full = self.read_elements(job, wire, length)? == asked;
                    self.cursors[job].position = is_full.then_some(position + asked as u64);
                }
                _ => return Err(Failure::Reply("a part of a value")),
            }
        }
        let cursor = &self.cursors[job];
        Ok(cursor.position.is_some() || !cursor.fields.is_empty())
    }
}

impl Reader<'_, '_> {
    /// Reads an array of `length` strings, and counts the elements in it.
    fn read_elements(&mut self, job: usize, wire: &mut Wire, length: usize) -> Result<usize> {
        let (key_type, cursor) = (self.keys[job].1, &mut self.cursors[job]);
        let is_paired = matches!(key_type, KeyType::Hash | KeyType::SortedSet);
        let (count, mut bytes) = (if is_paired { length / 2 } else { length }, 0);
        for _ in 0..count {
            self.held.clear();
            if is_paired {
                self.held.extend_from_slice(wire.bytes()?);
            }
            let item = wire.bytes()?;
            bytes += self.held.len() + item.len() + 16;
            let element = match key_type {
                KeyType::Hash => Element::Field(&self.held, item),
                KeyType::Set => Element::Member(item),
                KeyType::List => Element::Item(cursor.reading.elements, item),
                _ => Element::Scored(&self.held, parse(item, "a score")?),
            };
            (self.visit)(job, element)?;
            cursor.reading.elements += 1;
            if self.checks_fields && key_type == KeyType::Hash {
                cursor.fields.push(Name::new(&self.held));
            }
        }
        (cursor.count, self.page_bytes) = (next_count(count.max(1), bytes), bytes);
        Ok(count)
    }
}

impl Cursor {
    fn read_field_expiry(&mut self, wire: &mut Wire) -> Result<()> {
        self.fields = Vec::new();
        match Reply::read(wire)? {
            Reply::Error(message) => self.reading.error = Some(message),
            // A field that does not expire has -1, and one that is gone -2.
            times => {
                let expires = |it: &Reply| matches!(it, Reply::Integer(0..));
                self.reading.has_expiring_field |= times.items()?.iter().any(expires);
            }
        }
        if self.reading.error.is_some() || self.reading.has_expiring_field {
            self.position = None;
        }
        Ok(())
    }
}
