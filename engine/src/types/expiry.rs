//! The conditions on setting an expiry time.

/// When [`Stream::expire_at`](crate::Stream::expire_at) takes effect.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExpireIf {
    /// Always.
    #[default]
    Always,
    /// If the stream has no expiry time.
    Unset,
    /// If it has one.
    Set,
    /// If it has one, and the new one is later.
    Later,
    /// If it has none, or the new one is sooner.
    Sooner,
    /// If it has one, and the new one is sooner.
    SetAndSooner,
}
