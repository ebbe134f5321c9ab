//! The settings of the port that answers as a Sentinel.

use std::path::PathBuf;

use super::model::Config;
use super::replica_set::Address;
use super::units::BadValue;
use super::values::{self, Secret};

const MAX_NAME_BYTES: usize = 128;

#[derive(Clone, Debug)]
pub struct SentinelConfig {
    pub port: Option<u16>,
    /// The name under which clients ask for the set's master.
    pub name: String,
    pub password: Option<Secret>,
    pub password_file: Option<PathBuf>,
    pub has_tls: bool,
    pub announce_address: Option<Address>,
}

impl Default for SentinelConfig {
    fn default() -> Self {
        Self {
            port: None,
            name: "mymaster".into(),
            password: None,
            password_file: None,
            has_tls: false,
            announce_address: None,
        }
    }
}

/// Clients split Sentinel's messages at spaces, and its INFO at commas.
pub(super) fn name(text: &str) -> Result<String, BadValue> {
    let is_allowed = |it: u8| it.is_ascii_alphanumeric() || b"._-".contains(&it);
    if (1..=MAX_NAME_BYTES).contains(&text.len()) && text.bytes().all(is_allowed) {
        return Ok(text.to_owned());
    }
    Err(BadValue::new(format!("a name is 1 to {MAX_NAME_BYTES} letters, digits and . _ -")))
}

pub(super) fn set_password(config: &mut Config, text: &str) -> Result<(), BadValue> {
    config.sentinel.password = (!text.is_empty()).then(|| Secret::new(text));
    Ok(())
}

pub(super) fn set_password_file(config: &mut Config, text: &str) -> Result<(), BadValue> {
    if let Some(path) = values::path(text) {
        config.sentinel.password = Some(Secret::read(&path)?);
        config.sentinel.password_file = Some(path);
    }
    Ok(())
}
