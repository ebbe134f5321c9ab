//! The types of value that a key can hold.

/// What a [`Key`](crate::Key) holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum KeyType {
    /// A [`Stream`](crate::Stream).
    Stream,
}
