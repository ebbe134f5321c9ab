//! What a run knows of each key.

use std::borrow::Cow;
use std::collections::BTreeMap;

use thalweg::Name;

use super::digest::Stamp;
use super::model::{Found, Outline};

/// The keys of one database.
pub type Tracker = BTreeMap<Name, Tracked>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Status {
    Copied,
    /// An earlier run's copy was brought up to date.
    Updated,
    /// The target had an equal key already.
    Skipped,
    /// An earlier run's copy was removed, since the source no longer has the key.
    Removed,
    /// The same, but it was not removed, since nobody asked for that.
    Kept,
    /// The source's key changed during the run.
    Changed(String),
    /// The target has something else under the key, which is left alone.
    Conflict(String),
    /// The copy is not equal to its original.
    Differs(String),
    /// It cannot be read from the source, or held by the target.
    Refused(String),
}

impl Status {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Copied => "copied",
            Self::Updated => "updated",
            Self::Skipped => "skipped",
            Self::Removed => "removed",
            Self::Kept => "kept",
            Self::Changed(_) => "changed",
            Self::Conflict(_) => "conflict",
            Self::Differs(_) => "differs",
            Self::Refused(_) => "refused",
        }
    }

    /// Why the sides are not equal, if they are not.
    pub fn problem(&self) -> Option<String> {
        match self {
            Self::Copied | Self::Updated | Self::Skipped | Self::Removed => None,
            Self::Kept => Some("the source no longer has it".into()),
            Self::Changed(part) => Some(format!("on the source: {part}")),
            Self::Conflict(part) => Some(format!("not overwritten: {part}")),
            Self::Differs(part) => Some(format!("in the copy: {part}")),
            Self::Refused(reason) => Some(reason.clone()),
        }
    }

    pub fn is_equal(&self) -> bool {
        matches!(self, Self::Copied | Self::Updated | Self::Skipped | Self::Removed)
    }
}

pub struct Tracked {
    pub status: Status,
    pub type_name: Cow<'static, str>,
    pub stream: Option<Box<StreamFigures>>,
    /// The key on the source, and on the target, when they were last found equal.
    pub(super) original: Stamp,
    pub(super) copy: Stamp,
    /// Whether this run has written the target's entries or compared them with the source's.
    pub(super) is_compared: bool,
    /// Whether that was ever so. All that the copy holds has then been on the source during this run.
    pub(super) was_compared: bool,
    /// Whether that comparison was of samples.
    pub is_sampled: bool,
    /// Whether the target lacked the key when this run began.
    pub(super) is_new: bool,
}

/// What the report says of a stream.
#[derive(Default)]
pub struct StreamFigures {
    pub length: u64,
    pub groups: u64,
    pub pending: u64,
    pub(super) consumers: u64,
    pub(super) released: u64,
    pub(super) records: u64,
    pub(super) window: Option<(u32, u32)>,
    pub(super) has_policies: bool,
    pub(super) has_redriven: bool,
}

impl Tracked {
    pub(super) fn new(found: &Found, status: Status) -> Self {
        Self {
            status,
            type_name: found.type_name(),
            stream: found.stream().map(|it| Box::new(StreamFigures::of(it))),
            original: found.held().map(Stamp::of).unwrap_or_default(),
            copy: Stamp::default(),
            is_compared: false,
            was_compared: false,
            is_sampled: false,
            is_new: false,
        }
    }
}

impl StreamFigures {
    pub(super) fn of(outline: &Outline) -> Self {
        let rows = || outline.groups.iter().flat_map(|it| &it.pending);
        Self {
            length: outline.length,
            groups: outline.groups.len() as u64,
            pending: rows().count() as u64,
            consumers: outline.groups.iter().map(|it| it.consumers.len() as u64).sum(),
            released: rows().filter(|it| it.owner.is_none()).count() as u64,
            records: outline.records,
            window: outline.window,
            has_policies: outline.has_policies,
            has_redriven: outline.has_redriven,
        }
    }
}
