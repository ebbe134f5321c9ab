//! What became of each key.

use thalweg::{KeyType, Name};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fate {
    Restored,
    Replaced,
    Prepended,
    /// The destination has it already.
    Skipped,
    /// Its time has passed, so it would be gone at once.
    Expired,
    /// The destination has something else under the key, which is left alone.
    Conflict(String),
    /// It was restored without this part.
    Partial(String),
    /// It was not restored, and the destination's key is as it was.
    Failed(String),
}

impl Fate {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Restored => "restored",
            Self::Replaced => "replaced",
            Self::Prepended => "prepended",
            Self::Skipped => "skipped",
            Self::Expired => "expired",
            Self::Conflict(_) => "conflict",
            Self::Partial(_) => "partial",
            Self::Failed(_) => "failed",
        }
    }

    pub fn problem(&self) -> Option<&str> {
        match self {
            Self::Conflict(reason) | Self::Partial(reason) | Self::Failed(reason) => Some(reason),
            _ => None,
        }
    }
}

pub struct KeyResult {
    pub database: u64,
    pub key: Name,
    pub key_type: KeyType,
    /// How many entries were restored, if it is a stream.
    pub entries: Option<u64>,
    pub fate: Fate,
}

#[derive(Default)]
pub struct Results {
    pub keys: Vec<KeyResult>,
    pub warnings: Vec<String>,
}
