//! The patterns with which a sort reads other keys.

use crate::error::{Error, Result};
use crate::state::{DbKey, State};
use crate::types::time::Millis;

/// Each pattern is expanded for each element, so these limits keep a sort's cost in proportion.
pub(super) const MAX_GET_PATTERNS: usize = 64;
const MAX_PATTERN_BYTES: usize = 1024;
/// Many elements can name one long value, so the total has a limit too.
const MAX_READ_BYTES: usize = 1 << 30;
/// What a read counts for, beyond its bytes.
const READ_BYTES: usize = 16;

/// Makes a value from each element of a sort.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SortPattern<'a> {
    /// The element itself.
    Element,
    /// The string, or the field of the hash, whose key has the element in it.
    Key {
        /// The key's bytes before the element.
        prefix: &'a [u8],
        /// Those after it.
        suffix: &'a [u8],
        /// The field, if the key is to be a hash.
        field: Option<&'a [u8]>,
    },
    /// No value.
    Nothing,
}

impl<'a> SortPattern<'a> {
    /// Reads Redis's notation: `#`, `prefix*suffix` or `prefix*suffix->field`. As in Redis, the
    /// marks count only before the first NUL.
    pub fn parse(text: &'a [u8]) -> Self {
        let marked = text.split(|byte| *byte == 0).next().unwrap_or_default();
        let Some(star) = marked.iter().position(|byte| *byte == b'*') else {
            return if marked == b"#" { Self::Element } else { Self::Nothing };
        };
        let (prefix, rest) = (&text[..star], &text[star + 1..]);
        match marked[star + 1..].windows(3).position(|bytes| bytes.starts_with(b"->")) {
            Some(at) => Self::Key { prefix, suffix: &rest[..at], field: Some(&rest[at + 2..]) },
            None => Self::Key { prefix, suffix: rest, field: None },
        }
    }

    pub(super) fn reads_keys(&self) -> bool {
        matches!(self, Self::Key { .. })
    }

    pub(super) fn check(&self) -> Result<()> {
        if let Self::Key { prefix, suffix, field } = self
            && prefix.len() + 1 + suffix.len() + field.map_or(0, |it| 2 + it.len())
                > MAX_PATTERN_BYTES
        {
            return Err(Error::InvalidArgument("a sort's pattern has at most 1024 bytes"));
        }
        Ok(())
    }
}

/// Follows patterns in a database all of whose keys are locked.
pub(super) struct PatternReader<'s> {
    state: &'s State,
    database: u8,
    now: Millis,
    key: Vec<u8>,
    room: usize,
    /// The keys that had no value, if they are wanted.
    pub misses: Option<Vec<DbKey>>,
}

impl<'s> PatternReader<'s> {
    pub fn new(state: &'s State, database: u8, now: Millis, keeps_misses: bool) -> Self {
        let misses = keeps_misses.then(Vec::new);
        Self { state, database, now, key: Vec::new(), room: MAX_READ_BYTES, misses }
    }

    /// A key of another type than the pattern needs gives no value, and no error.
    pub fn read(&mut self, pattern: &SortPattern, element: &'s [u8]) -> Result<Option<&'s [u8]>> {
        self.key.clear();
        let value = match *pattern {
            SortPattern::Element => Some(element),
            SortPattern::Key { prefix, suffix, field } => {
                [prefix, element, suffix].iter().for_each(|part| self.key.extend_from_slice(part));
                self.look_up(field)
            }
            SortPattern::Nothing => None,
        };
        let bytes = READ_BYTES + self.key.len() + value.map_or(0, <[u8]>::len);
        self.room = (self.room.checked_sub(bytes))
            .ok_or(Error::InvalidArgument("a sort's patterns read at most 1 GiB"))?;
        Ok(value)
    }

    fn look_up(&mut self, field: Option<&[u8]>) -> Option<&'s [u8]> {
        let held = self.state.values.table(self.database).get(&self.key);
        let held = held.filter(|held| held.expires_at.is_none_or(|at| at >= self.now));
        if let (None, Some(misses)) = (held, &mut self.misses) {
            misses.push(DbKey::new(self.database, &self.key));
        }
        match field {
            Some(field) => held?.hash()?.get(field),
            None => held?.string(),
        }
    }
}
