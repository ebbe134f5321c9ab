//! Redis's words for the engine's errors, and the order in which it finds them.

use thalweg::{Error, Group, Stream};

use crate::protocol::error::{CommandError, CommandResult};

/// Whether the key or the group is missing.
pub fn is_missing(error: &Error) -> bool {
    matches!(error, Error::NoSuchStream(_) | Error::NoSuchGroup { .. })
}

/// For the commands that do nothing, rather than fail, when the key or group is missing.
pub fn unless_missing<T>(outcome: CommandResult<T>) -> CommandResult<Option<T>> {
    match outcome {
        Err(CommandError::Engine(error)) if is_missing(&error) => Ok(None),
        other => other.map(Some),
    }
}

/// Many commands report a missing group ahead of a bad argument. Looking only
/// once parsing has failed saves good commands a second trip to the engine.
pub fn group_first<T>(group: &Group, parsed: CommandResult<T>) -> CommandResult<T> {
    if parsed.is_err() {
        group.check()?;
    }
    parsed
}

/// As [`group_first`], for a missing key.
pub fn stream_first<T>(stream: &Stream, parsed: CommandResult<T>) -> CommandResult<T> {
    if parsed.is_err() && !stream.exists()? {
        return Err(Error::NoSuchStream(stream.key().clone()).into());
    }
    parsed
}

/// As [`group_first`], for a key of another type. A missing key does not come first.
pub fn type_first<T>(stream: &Stream, parsed: CommandResult<T>) -> CommandResult<T> {
    if parsed.is_err() {
        stream.exists()?;
    }
    parsed
}

/// The error text that the commands on pending entries give for a missing key or group.
pub fn no_key_or_group(error: impl Into<CommandError>, key: &[u8], group: &[u8]) -> CommandError {
    match error.into() {
        CommandError::Engine(error) if is_missing(&error) => {
            CommandError::quoting("NOGROUP No such key '{}' or consumer group '{}'", &[key, group])
        }
        other => other,
    }
}

/// The usual wording of each engine error that Redis also has.
pub fn in_redis_words(error: impl Into<CommandError>) -> CommandError {
    let error = match error.into() {
        CommandError::Engine(error) => error,
        worded => return worded,
    };
    CommandError::new(match error {
        Error::NoSuchStream(_) => return CommandError::NO_SUCH_KEY,
        Error::NoSuchGroup { key, group, .. } => {
            return CommandError::quoting(
                "NOGROUP No such consumer group '{}' for key name '{}'",
                &[&group, &key],
            );
        }
        Error::GroupExists => "BUSYGROUP Consumer Group name already exists",
        Error::NoSuchEntry(_) => "ERR No such message in stream",
        Error::IdTooSmall => {
            "ERR The ID specified in XADD is equal or smaller than the target stream top item"
        }
        Error::IdsExhausted => {
            "ERR The stream has exhausted the last possible ID, unable to add more items"
        }
        Error::BelowMaxDeleted => {
            "ERR The ID specified in XSETID is smaller than current max_deleted_entry_id"
        }
        Error::BelowNewestEntry => {
            "ERR The ID specified in XSETID is smaller than the target stream top item"
        }
        Error::BelowLength => {
            "ERR The entries_added specified in XSETID is smaller than the target stream length"
        }
        Error::IdempotencyConflict => {
            "ERR IID already exists for this producer with a different stream ID"
        }
        other => return other.into(),
    })
}
