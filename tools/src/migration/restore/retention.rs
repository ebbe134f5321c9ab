//! What a stream's own limits would remove as soon as a daemon applied them.

use std::time::Duration;

use thalweg::{Result, Stream, StreamPolicy};

/// Counts those entries, in a store that the tool has open and that so has no policy rules.
pub fn removed_at_once(stream: &Stream) -> Result<u64> {
    let limits = stream.limits_without_groups()?;
    let own = StreamPolicy::new()
        .max_age(limits.max_age.map_or(Duration::ZERO, |it| it.value))
        .max_bytes(limits.max_bytes.map_or(0, |it| it.value))
        .max_len(limits.max_len.map_or(0, |it| it.value))
        .references(limits.references.map(|it| it.value).unwrap_or_default());
    Ok(stream.forecast_retention(&own)?.removed)
}
