//! The arguments that create a group and place its cursor.

use super::Id;

/// Where a group's cursor is put.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Start {
    /// Before every entry.
    Beginning,
    /// At the stream's last ID, so that only later entries are read.
    End,
    /// At this ID.
    After(Id),
}

/// Options of [`Stream::create_group_with`](crate::Stream::create_group_with).
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct GroupOptions {
    pub(crate) existing_only: bool,
    pub(crate) entries_read: Option<u64>,
}

impl GroupOptions {
    /// Creates the stream too, if need be.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fails with [`Error::NoSuchStream`](crate::Error::NoSuchStream) rather than create the stream.
    pub fn existing_only(self) -> Self {
        Self { existing_only: true, ..self }
    }

    /// Sets [`GroupInfo::entries_read`](crate::GroupInfo::entries_read).
    pub fn entries_read(self, count: u64) -> Self {
        Self { entries_read: Some(count), ..self }
    }
}

/// Options of [`Group::set_cursor_with`](crate::Group::set_cursor_with).
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct CursorOptions {
    pub(crate) entries_read: Option<u64>,
}

impl CursorOptions {
    /// Leaves the count of entries read unknown.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets [`GroupInfo::entries_read`](crate::GroupInfo::entries_read).
    pub fn entries_read(self, count: u64) -> Self {
        Self { entries_read: Some(count) }
    }
}
