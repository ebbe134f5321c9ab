//! The Redis settings that clients ask about so often that they are in the table of settings.

use crate::config::model::Config;
use crate::config::units::{ANY, BadValue, count};
use crate::config::values::Choice;

type Outcome = Result<(), BadValue>;

pub fn appendonly(config: &mut Config, text: &str) -> Outcome {
    note(config, "appendonly", "no", !bool::parse(text)?);
    Ok(())
}

pub fn save(config: &mut Config, text: &str) -> Outcome {
    let numbers = Vec::from_iter(text.split_whitespace());
    if !numbers.len().is_multiple_of(2) || numbers.iter().any(|it| it.parse::<u64>().is_err()) {
        return Err(BadValue::new("Invalid save parameters").fix("write it like 60 1, or \"\""));
    }
    note(config, "save", text, !numbers.is_empty());
    Ok(())
}

pub fn maxmemory_policy(_: &mut Config, text: &str) -> Outcome {
    if text.trim().eq_ignore_ascii_case("noeviction") {
        return Ok(());
    }
    let policy = text.escape_debug();
    Err(BadValue::new(format!("'{policy}' is not supported: the only policy is 'noeviction'"))
        .fix("remove it, and give keys an expiry time if they should go"))
}

pub fn databases(config: &mut Config, text: &str) -> Outcome {
    let wanted: usize = count(text, 1..=ANY)?;
    if wanted > thalweg::Store::DATABASES {
        return Err(BadValue::new("there are only 16 databases")
            .fix("move the keys of higher ones into those, and remove it"));
    }
    note(config, "databases", text, wanted < thalweg::Store::DATABASES);
    Ok(())
}

/// A value that says what is true anyway needs no notice.
fn note(config: &mut Config, name: &'static str, text: &str, is_moot: bool) {
    if is_moot {
        config.redis.moot.insert(name, text.to_owned());
    } else {
        config.redis.moot.remove(name);
    }
}
