//! Reads streams' entries in pages, with no allocation for an entry or a field.

use thalweg::Id;
use thalweg::rdb::Page;

use super::{is_absence, is_redirection, next_count};
use crate::migration::Result;
use crate::migration::client::{Paged, Token, Wire, parse, run_paged};
use crate::migration::sides::{PageVisitor, Span};
use crate::outcome::Failure;

/// The first page is sized for this, by a guess at the size of an entry.
const FIRST_PAGE_BYTES: usize = 32 << 10;
/// A reply whose entries are far larger than expected is passed on in parts of this size.
const MAX_HELD_BYTES: usize = 2 << 20;

pub fn read(wire: &mut Wire, spans: &[Span], visit: PageVisitor) -> Result<()> {
    let wanted = spans.iter().enumerate().filter(|(_, span)| span.limit > 0);
    let cursors = Vec::from_iter(wanted.map(|(index, &rest)| {
        let count = (FIRST_PAGE_BYTES / rest.entry_bytes.max(64)).max(1);
        Cursor { index, rest, count }
    }));
    let (page, bytes, ends) = Default::default();
    run_paged(wire, cursors.len(), &mut Reader { cursors, visit, page, bytes, ends })
}

struct Cursor<'a> {
    index: usize,
    /// What is left to read.
    rest: Span<'a>,
    /// How many entries the next request asks for.
    count: usize,
}

struct Reader<'a, 'v> {
    cursors: Vec<Cursor<'a>>,
    visit: PageVisitor<'v>,
    page: Page,
    /// One entry's names and values, and where each ends.
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Paged for Reader<'_, '_> {
    fn ask(&mut self, job: usize, wire: &mut Wire) -> usize {
        let Cursor { rest, count, .. } = &mut self.cursors[job];
        *count = rest.limit.min(*count as u64) as usize;
        let [first, last] = [rest.first, rest.last].map(|it| it.to_string());
        let (name, from, to) =
            if rest.is_reverse { ("XREVRANGE", last, first) } else { ("XRANGE", first, last) };
        let words = [from, to, "COUNT".into(), count.to_string()];
        wire.begin(2 + words.len());
        wire.word(name.as_bytes());
        wire.word(rest.key);
        words.iter().for_each(|word| wire.word(word.as_bytes()));
        count.saturating_mul(rest.entry_bytes)
    }

    fn read(&mut self, job: usize, wire: &mut Wire) -> Result<bool> {
        let length = match wire.token()? {
            Token::Array(length) if length <= self.cursors[job].count => length,
            Token::Error(message) if is_absence(&message) || is_redirection(&message) => 0,
            Token::Error(message) => return Err(wire.rejected(message)),
            _ => return Err(Failure::Reply("a page of entries")),
        };
        let (mut bytes, mut has_room) = (0, true);
        for _ in 0..length {
            let id = self.read_entry(wire)?;
            bytes += self.bytes.len() + 8 * self.ends.len() + 32;
            has_room = self.cursors[job].pass(id, has_room)?;
            if self.page.bytes() >= MAX_HELD_BYTES {
                self.digest(job)?;
            }
        }
        let Cursor { rest, count, .. } = &mut self.cursors[job];
        let has_more = has_room && length == *count && rest.limit > 0;
        (*count, rest.entry_bytes) = (next_count(length, bytes), bytes / length.max(1));
        Ok(has_more)
    }

    fn digest(&mut self, job: usize) -> Result<()> {
        if !self.page.is_empty() {
            (self.visit)(self.cursors[job].index, &self.page)?;
            self.page.clear();
        }
        Ok(())
    }
}

impl Reader<'_, '_> {
    fn read_entry(&mut self, wire: &mut Wire) -> Result<Id> {
        if wire.array()? != 2 {
            return Err(Failure::Reply("an entry"));
        }
        let id = parse(wire.bytes()?, "an ID")?;
        self.bytes.clear();
        self.ends.clear();
        self.ends.push(0);
        for _ in 0..wire.array()? {
            self.bytes.extend_from_slice(wire.bytes()?);
            self.ends.push(self.bytes.len());
        }
        let (bytes, fields) = (&self.bytes, self.ends.windows(3).step_by(2));
        self.page.push(id, fields.map(|at| (&bytes[at[0]..at[1]], &bytes[at[1]..at[2]])));
        Ok(id)
    }
}

impl Cursor<'_> {
    /// Moves past an entry, and says whether the span has room for another. An entry outside the
    /// span could make the reading go on for ever, so it is an error.
    fn pass(&mut self, id: Id, has_room: bool) -> Result<bool> {
        let rest = &mut self.rest;
        if !has_room || id < rest.first || id > rest.last {
            return Err(Failure::Reply("in the order of its IDs"));
        }
        rest.limit -= 1;
        let (end, next) = if rest.is_reverse {
            (&mut rest.last, id.previous())
        } else {
            (&mut rest.first, id.next())
        };
        *end = next.unwrap_or(id);
        Ok(next.is_some() && rest.first <= rest.last)
    }
}
