//! Lists of key or channel patterns.

use std::collections::BTreeMap;

use thalweg::glob;

use super::rule_error::RuleError;

/// Reading, writing, both or neither.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub read: bool,
    pub write: bool,
}

impl Access {
    pub const FULL: Self = Self { read: true, write: true };
    pub const READ: Self = Self { read: true, write: false };
    pub const WRITE: Self = Self { read: false, write: true };
    /// What a command needs if it shows only a key's size or existence.
    pub const ANY: Self = Self { read: false, write: false };

    /// Reads the letters between `%` and `~`.
    pub fn parse(letters: &[u8]) -> Result<Self, RuleError> {
        let letters = letters.to_ascii_uppercase();
        if letters.is_empty() || letters.iter().any(|letter| !b"RW".contains(letter)) {
            return Err(RuleError::Syntax);
        }
        Ok(Self { read: letters.contains(&b'R'), write: letters.contains(&b'W') })
    }

    fn covers(self, needed: Self) -> bool {
        (self.read || !needed.read) && (self.write || !needed.write)
    }
}

#[derive(Clone, PartialEq, Eq)]
struct Pattern {
    glob: Vec<u8>,
    /// Whether it is plain text and a final `*`. Most patterns are, and they are matched without
    /// the glob matcher.
    is_prefix: bool,
    access: Access,
}

impl Pattern {
    #[inline]
    fn matches(&self, name: &[u8]) -> bool {
        match self.glob.split_last() {
            Some((_, prefix)) if self.is_prefix => name.starts_with(prefix),
            _ => glob::matches(&self.glob, name),
        }
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Patterns {
    all: bool,
    list: Vec<Pattern>,
    /// Where each pattern is in the list.
    places: BTreeMap<Vec<u8>, usize>,
}

impl Patterns {
    pub const ALL: Self = Self { all: true, list: Vec::new(), places: BTreeMap::new() };

    pub fn allows_all(&self) -> bool {
        self.all
    }

    /// As in Redis, only a lone `*` counts, and not other patterns that match everything.
    pub fn allows_reading_all(&self) -> bool {
        self.all || self.places.get(&b"*"[..]).is_some_and(|place| self.list[*place].access.read)
    }

    /// Adds a pattern, or fails with `redundant` if everything is allowed already.
    pub fn add(
        &mut self,
        glob: &[u8],
        access: Access,
        redundant: RuleError,
    ) -> Result<(), RuleError> {
        if glob == b"*" && access == Access::FULL {
            *self = Self::ALL;
        } else if self.all {
            return Err(redundant);
        } else if glob.iter().any(|byte| byte.is_ascii_whitespace() || *byte == 0) {
            return Err(RuleError::Syntax);
        } else if let Some(same) = self.places.get(glob).map(|place| &mut self.list[*place]) {
            same.access.read |= access.read;
            same.access.write |= access.write;
        } else {
            let is_plain = |text: &[u8]| !text.iter().any(|byte| b"*?[\\".contains(byte));
            let is_prefix = glob.strip_suffix(b"*").is_some_and(is_plain);
            self.places.insert(glob.to_vec(), self.list.len());
            self.list.push(Pattern { glob: glob.to_vec(), is_prefix, access });
        }
        Ok(())
    }

    #[inline]
    pub fn allows(&self, name: &[u8], needed: Access) -> bool {
        self.all || self.list.iter().any(|it| it.access.covers(needed) && it.matches(name))
    }

    /// The patterns that give the `needed` access.
    pub fn globs(&self, needed: Access) -> impl Iterator<Item = &[u8]> {
        let listed = self.list.iter().filter(move |it| it.access.covers(needed));
        self.all.then_some(&b"*"[..]).into_iter().chain(listed.map(|it| &it.glob[..]))
    }

    /// As in Redis, subscribing to a pattern needs that very pattern, not one that contains it.
    pub fn allows_pattern(&self, glob: &[u8]) -> bool {
        self.all || self.places.contains_key(glob)
    }

    /// The rules that give this list, where `sigil` is `~` or `&`.
    pub fn rules(&self, sigil: u8) -> Vec<Vec<u8>> {
        if self.all {
            return vec![vec![sigil, b'*']];
        }
        let rule = |pattern: &Pattern| {
            let limit: &[u8] = match (pattern.access.read, pattern.access.write) {
                (true, false) => b"%R",
                (false, true) => b"%W",
                _ => b"",
            };
            [limit, &[sigil], &pattern.glob].concat()
        };
        self.list.iter().map(rule).collect()
    }
}
