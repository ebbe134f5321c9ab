//! The console's settings, its rights in `[[user]]` tables, and the `[[mask]]` tables.

use std::net::IpAddr;

use thalweg::glob;

use super::error::ConfigError;
use super::file::{Entry, Section};
use super::units::BadValue;

#[derive(Clone, Debug, Default)]
pub struct ConsoleConfig {
    pub read_only: bool,
    /// Whether every write needs a reason.
    pub guarded: bool,
    /// Names and addresses that the console answers to besides its own, in lower case.
    pub hosts: Vec<String>,
    pub masks: Vec<Mask>,
}

/// Glob patterns, of which any one may match.
#[derive(Clone, Debug, Default)]
pub struct Globs(Vec<String>);

impl Globs {
    pub fn everything() -> Self {
        Self(vec!["*".to_owned()])
    }

    pub fn matches(&self, text: &[u8]) -> bool {
        (self.0.iter()).any(|pattern| glob::matches(pattern.as_bytes(), text))
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(String::as_bytes)
    }

    pub fn is_everything(&self) -> bool {
        self.0.iter().any(|pattern| pattern == "*")
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A pattern that looks like several written as one, and so probably matches nothing.
    pub fn run_together(&self) -> Option<&str> {
        let is_list = |it: &&str| it.contains(',') || it.trim() != *it || it.contains("* ");
        self.0.iter().map(String::as_str).find(is_list)
    }

    pub(super) fn read(entry: &Entry) -> Result<Self, ConfigError> {
        let patterns = entry.texts()?;
        // `console-write = true` would otherwise quietly mean the key named "true".
        match patterns.iter().find(|it| matches!(**it, "" | "true" | "false")) {
            Some(text) => Err(BadValue::new("takes patterns")
                .fix("write it like \"*\" or [\"orders:*\", \"ticks:*\"]")
                .at(&entry.origin, &entry.key, text)),
            None => Ok(Self(patterns.into_iter().map(str::to_owned).collect())),
        }
    }
}

/// The keys on which a user has each console right.
#[derive(Clone, Debug, Default)]
pub struct ConsoleRights {
    pub view: Globs,
    pub read: Globs,
    pub unmasked: Globs,
    pub write: Globs,
}

impl ConsoleRights {
    pub(super) fn needs_view(&self) -> bool {
        let others = [&self.read, &self.unmasked, &self.write];
        self.view.is_empty() && others.iter().any(|keys| !keys.is_empty())
    }
}

/// Fields whose values the console hides.
#[derive(Clone, Debug, Default)]
pub struct Mask {
    pub keys: Globs,
    pub fields: Globs,
}

impl Mask {
    pub(super) fn read(section: &Section) -> Result<Self, ConfigError> {
        let mut mask = Self::default();
        for entry in &section.entries {
            match entry.key.as_str() {
                "keys" => mask.keys = Globs::read(entry)?,
                "fields" => mask.fields = Globs::read(entry)?,
                _ => return Err(entry.unknown(["keys", "fields"])),
            }
        }
        if mask.keys.is_empty() || mask.fields.is_empty() {
            let problem = "a mask needs both patterns: keys = \"orders:*\" and fields = \"card*\"";
            return Err(section.origin.error(problem));
        }
        Ok(mask)
    }
}

/// Host names or addresses, with commas or spaces between them.
pub(super) fn hosts(text: &str) -> Result<Vec<String>, BadValue> {
    let is_name =
        |host: &str| (host.bytes()).all(|it| it.is_ascii_alphanumeric() || b"-._".contains(&it));
    let hosts = text.split([',', ' ']).filter(|host| !host.is_empty());
    hosts
        .map(|host| match host.parse::<IpAddr>() {
            Ok(address) => Ok(address.to_string()),
            Err(_) if is_name(host) => Ok(host.trim_end_matches('.').to_ascii_lowercase()),
            Err(_) => Err(BadValue::new("argument must list host names")
                .fix("write them like ops.example.com, with no scheme, port or wildcard")),
        })
        .collect()
}
