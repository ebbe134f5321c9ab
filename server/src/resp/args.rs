//! The arguments of one request, borrowed from the buffer they arrived in.

use std::fmt;
use std::ops::Range;

/// A request's arguments. The command name is argument 0.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    bytes: &'a [u8],
    spans: &'a [Range<usize>],
}

impl<'a> Args<'a> {
    pub(super) fn new(bytes: &'a [u8], spans: &'a [Range<usize>]) -> Self {
        Self { bytes, spans }
    }

    pub fn len(self) -> usize {
        self.spans.len()
    }

    pub fn is_empty(self) -> bool {
        self.spans.is_empty()
    }

    #[inline]
    pub fn get(self, index: usize) -> Option<&'a [u8]> {
        self.bytes.get(self.spans.get(index)?.clone())
    }

    /// An argument that the command's arity guarantees; empty past the end.
    #[inline]
    pub fn at(self, index: usize) -> &'a [u8] {
        self.get(index).unwrap_or_default()
    }

    /// Whether an argument is `keyword`, in any case.
    #[inline]
    pub fn is(self, index: usize, keyword: &str) -> bool {
        self.get(index).is_some_and(|arg| arg.eq_ignore_ascii_case(keyword.as_bytes()))
    }

    /// The arguments after the first `count`.
    #[inline]
    pub fn skip(self, count: usize) -> Self {
        Self::new(self.bytes, self.spans.get(count..).unwrap_or_default())
    }

    /// At most the first `count` arguments.
    #[inline]
    pub fn take(self, count: usize) -> Self {
        Self::new(self.bytes, self.spans.get(..count).unwrap_or(self.spans))
    }

    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = &'a [u8]> + DoubleEndedIterator + Clone {
        (0..self.len()).map(move |index| self.at(index))
    }

    /// The arguments two at a time; an odd one at the end is left out.
    #[inline]
    pub fn pairs(self) -> impl ExactSizeIterator<Item = (&'a [u8], &'a [u8])> + Clone {
        let at = move |span: &Range<usize>| self.bytes.get(span.clone()).unwrap_or_default();
        self.spans.as_chunks().0.iter().map(move |[first, second]| (at(first), at(second)))
    }

    pub fn to_owned(self) -> OwnedArgs {
        let bytes = Vec::with_capacity(self.iter().map(<[u8]>::len).sum());
        let mut owned = OwnedArgs { bytes, spans: Vec::with_capacity(self.len()) };
        self.iter().for_each(|arg| owned.push(arg));
        owned
    }
}

impl fmt::Debug for Args<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escaped = self.iter().map(|arg| arg.escape_ascii().to_string());
        formatter.debug_list().entries(escaped).finish()
    }
}

/// Arguments that outlive the connection's buffer, as those queued by MULTI do.
#[derive(Clone, Debug, Default)]
pub struct OwnedArgs {
    bytes: Vec<u8>,
    spans: Vec<Range<usize>>,
}

impl OwnedArgs {
    pub fn args(&self) -> Args<'_> {
        Args::new(&self.bytes, &self.spans)
    }

    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.bytes.len() + size_of_val(self.spans.as_slice())
    }

    pub fn push(&mut self, arg: &[u8]) {
        self.push_with(|bytes| bytes.extend_from_slice(arg));
    }

    /// Adds the argument that `write` appends to the bytes it is given.
    pub(super) fn push_with<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let start = self.bytes.len();
        let outcome = write(&mut self.bytes);
        self.spans.push(start..self.bytes.len());
        outcome
    }

    pub fn clear(&mut self, kept_capacity: usize) {
        self.bytes.clear();
        self.bytes.shrink_to(kept_capacity);
        self.spans.clear();
        self.spans.shrink_to(kept_capacity);
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for OwnedArgs {
    fn from_iter<I: IntoIterator<Item = T>>(args: I) -> Self {
        let mut owned = Self::default();
        for arg in args {
            owned.push(arg.as_ref());
        }
        owned
    }
}
