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

    /// The buffer, and where each argument lies in it.
    #[inline]
    pub fn ranges(self) -> (&'a [u8], &'a [Range<usize>]) {
        (self.bytes, self.spans)
    }

    /// The sum of the arguments' lengths.
    #[inline]
    pub fn total_bytes(self) -> usize {
        self.spans.iter().map(|span| span.end - span.start).sum()
    }

    pub fn to_owned(self) -> OwnedArgs {
        let mut owned = OwnedArgs::default();
        owned.extend(self);
        owned
    }

    /// Whether both are the same arguments, sent in the same way. That takes one comparison of
    /// bytes, where comparing them one by one would take several.
    #[inline]
    pub fn is_spelled_like(self, other: Args<'_>) -> bool {
        let ((bytes, spans), (other_bytes, other_spans)) = (self.piece(), other.piece());
        bytes == other_bytes && spans.eq(other_spans)
    }

    /// The arguments in one piece, with the few bytes of framing between them, and where each lies
    /// in it.
    #[inline]
    fn piece(self) -> (&'a [u8], impl Iterator<Item = Range<usize>>) {
        let ends = self.spans.first().zip(self.spans.last());
        let (start, end) = ends.map_or((0, 0), |(first, last)| (first.start, last.end));
        let spans = self.spans.iter().map(move |span| span.start - start..span.end - start);
        (self.bytes.get(start..end).unwrap_or_default(), spans)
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
    #[inline]
    pub fn args(&self) -> Args<'_> {
        Args::new(&self.bytes, &self.spans)
    }

    /// Framing is left out, so that limits do not depend on how the request was spelled.
    pub fn memory_bytes(&self) -> usize {
        Self::overhead_bytes(self.spans.len()) + self.args().total_bytes()
    }

    /// The memory that `count` arguments take besides their bytes.
    #[inline]
    pub fn overhead_bytes(count: usize) -> usize {
        size_of::<Self>() + count * size_of::<Range<usize>>()
    }

    #[inline]
    pub fn extend(&mut self, args: Args<'_>) {
        let ((bytes, spans), offset) = (args.piece(), self.bytes.len());
        self.bytes.extend_from_slice(bytes);
        self.spans.extend(spans.map(|span| span.start + offset..span.end + offset));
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
