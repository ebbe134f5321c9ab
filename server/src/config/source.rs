//! The settings for following a Redis server, the *source*.

use std::path::PathBuf;

use super::model::Config;
use super::replica_set::Address;
use super::units::BadValue;
use super::values::{self, Secret};

#[derive(Clone, Debug)]
pub struct SourceConfig {
    pub address: Option<Address>,
    pub user: String,
    pub password: Option<Secret>,
    pub password_file: Option<PathBuf>,
    pub has_tls: bool,
    pub psync_command: String,
}

impl Default for SourceConfig {
    fn default() -> Self {
        Self {
            address: None,
            user: String::new(),
            password: None,
            password_file: None,
            has_tls: false,
            psync_command: "PSYNC".into(),
        }
    }
}

impl Address {
    /// As REPLICAOF takes an address. An IPv6 host may have brackets or not.
    pub fn of_host_and_port(host: &str, port: &str) -> Option<Self> {
        let host = host.trim_start_matches('[').trim_end_matches(']');
        Self::parse(&format!("{host}:{port}")).or_else(|| Self::parse(&format!("[{host}]:{port}")))
    }
}

pub(super) fn address(text: &str) -> Result<Option<Address>, BadValue> {
    let address = match Vec::from_iter(text.split_whitespace())[..] {
        [] => return Ok(None),
        [no, one] if no.eq_ignore_ascii_case("no") && one.eq_ignore_ascii_case("one") => {
            return Ok(None);
        }
        [host, port] => Address::of_host_and_port(host, port),
        [joined] => Address::parse(joined),
        _ => None,
    };
    address.map(Some).ok_or_else(|| {
        BadValue::new("argument must be a host and a port")
            .fix("write it like redis.example.com 6379")
    })
}

pub(super) fn show(address: &Option<Address>) -> String {
    address.as_ref().map(|it| format!("{} {}", it.host, it.port)).unwrap_or_default()
}

pub(super) fn command(text: &str) -> Result<String, BadValue> {
    match text.trim() {
        "" => Err(BadValue::new("argument must name a command")),
        name => Ok(name.to_owned()),
    }
}

pub(super) fn set_password(config: &mut Config, text: &str) -> Result<(), BadValue> {
    config.source.password = (!text.is_empty()).then(|| Secret::new(text));
    config.source.password_file = None;
    Ok(())
}

pub(super) fn set_password_file(config: &mut Config, text: &str) -> Result<(), BadValue> {
    if let Some(path) = values::path(text) {
        config.source.password = Some(Secret::read(&path)?);
        config.source.password_file = Some(path);
    }
    Ok(())
}
