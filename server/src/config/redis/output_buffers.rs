//! `client-output-buffer-limit`, whose class of subscribers is `pubsub-buffer-bytes` here.

use crate::config::model::Config;
use crate::config::units::{ANY, BadValue, KIB, count, size};

pub(super) const NAME: &str = "client-output-buffer-limit";

/// Takes groups of a class, a hard limit, a soft limit and the soft limit's seconds.
pub(super) fn set(config: &mut Config, text: &str) -> Result<(), BadValue> {
    let words = Vec::from_iter(text.split_whitespace());
    let (groups @ [_, ..], []) = words.as_chunks::<4>() else {
        return Err(BadValue::new("Wrong number of arguments in buffer limit configuration.")
            .fix("write it like pubsub 32mb 8mb 60"));
    };
    for [class, hard, soft, seconds] in groups {
        let limits: [u64; 2] = [size(hard, 0..=ANY)?, size(soft, 0..=ANY)?];
        count::<u64>(seconds, 0..=ANY)?;
        // There is one limit here. Without a hard one the soft one serves, so that a subscriber
        // whose backlog Redis would bound is never left unbounded.
        let limit = limits.into_iter().find(|bytes| *bytes > 0);
        match class.to_ascii_lowercase().as_str() {
            "pubsub" => {
                let bytes = limit.unwrap_or(ANY).max(KIB);
                config.limits.pubsub_buffer_bytes = bytes.try_into().unwrap_or(usize::MAX);
            }
            "normal" if limit.is_some() => {
                return Err(BadValue::new("normal clients cannot be limited in this way").fix(
                    "long replies are sent as the client reads them; see client-write-timeout \
                     and max-transaction-reply-bytes",
                ));
            }
            "normal" | "replica" | "slave" => {}
            _ => {
                let problem = "Invalid client class specified in buffer limit configuration.";
                return Err(BadValue::new(problem).fix("it is normal, replica or pubsub"));
            }
        }
    }
    Ok(())
}

pub(super) fn show(config: &Config) -> String {
    let bytes = Some(config.limits.pubsub_buffer_bytes as u64).filter(|bytes| *bytes < ANY);
    format!("normal 0 0 0 slave 0 0 0 pubsub {} 0 0", bytes.unwrap_or(0))
}
