//! Why a key goes, as the effects on streams and on values both record it.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeyRemoval {
    Deleted,
    Expired,
    /// The next effect gives its key to something else.
    Replaced,
}
