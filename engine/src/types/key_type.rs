//! The types of value that a key can hold.

/// What a [`Key`](crate::Key) holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum KeyType {
    /// A [`Stream`](crate::Stream).
    Stream,
    /// A string of bytes.
    String,
    /// Fields with their values.
    Hash,
    /// Elements in the order they were put in.
    List,
    /// Distinct members.
    Set,
    /// Distinct members in the order of their scores.
    SortedSet,
}

impl KeyType {
    /// Redis's name for the type, as its `TYPE` command gives it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stream => "stream",
            Self::String => "string",
            Self::Hash => "hash",
            Self::List => "list",
            Self::Set => "set",
            Self::SortedSet => "zset",
        }
    }
}
