//! The settings of a member of a replica set.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use thalweg::Fsync;

use super::model::Config;
use super::units::BadValue;
use super::values::{Choice, Secret};

const MAX_MEMBERS: usize = 15;
/// Whoever records one handshake can try guesses at leisure, so the secret must be long.
const MIN_SECRET_BYTES: usize = 16;
const MAX_HOST_BYTES: usize = 253;
const MAX_URL_BYTES: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct ReplicaSetConfig {
    /// Empty unless the daemon is a member.
    pub members: Vec<Address>,
    pub peer_port: Option<u16>,
    pub secret: Option<Secret>,
    pub secret_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub ca_cert_file: Option<PathBuf>,
    pub announce_peer_address: Option<Address>,
    pub announce_address: Option<Address>,
    pub announce_console_url: Option<String>,
}

/// A host and a port. Members know each other by this text, so each address has one spelling.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// A name in lower case, or an IP address without brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        if let Ok(socket) = text.parse::<SocketAddr>() {
            let (ip, port) = (socket.ip().to_canonical(), socket.port());
            return (port != 0 && !ip.is_unspecified())
                .then(|| Self { host: ip.to_string(), port });
        }
        let (host, digits) = text.rsplit_once(':')?;
        let is_name = host.len() <= MAX_HOST_BYTES
            && host.bytes().all(|it| it.is_ascii_alphanumeric() || b"-._".contains(&it))
            && host.bytes().any(|it| it.is_ascii_alphabetic());
        let port = digits.parse().ok().filter(|port| *port != 0 && !digits.starts_with('+'))?;
        is_name.then(|| Self { host: host.to_ascii_lowercase(), port })
    }

    pub fn with_port(&self, port: u16) -> Self {
        Self { host: self.host.clone(), port }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.parse::<IpAddr>() {
            Ok(ip) => SocketAddr::new(ip, self.port).fmt(f),
            Err(_) => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

/// Whether `text` is safe to show as a link.
pub fn is_web_url(text: &str) -> bool {
    let rest = text.strip_prefix("http://").or(text.strip_prefix("https://"));
    let is_allowed = |byte: u8| byte.is_ascii_graphic() && !b"\"'<>\\`".contains(&byte);
    text.len() <= MAX_URL_BYTES
        && rest.is_some_and(|it| !it.is_empty() && it.bytes().all(is_allowed))
}

pub(super) fn address(text: &str) -> Result<Option<Address>, BadValue> {
    match text.trim() {
        "" => Ok(None),
        text => Address::parse(text).map(Some).ok_or_else(|| {
            BadValue::new(format!("{text:?} is not a host and a port"))
                .fix("write it like db1.example.com:8001, 10.0.0.1:8001 or [fd00::1]:8001")
        }),
    }
}

pub(super) fn members(text: &str) -> Result<Vec<Address>, BadValue> {
    let mut members = Vec::new();
    for member in text.split([',', ' ']).filter_map(|it| address(it).transpose()) {
        let member = member?;
        if members.contains(&member) {
            return Err(BadValue::new(format!("{member} is listed twice")));
        }
        if members.len() == MAX_MEMBERS {
            return Err(BadValue::new(format!("a replica set has at most {MAX_MEMBERS} members")));
        }
        members.push(member);
    }
    Ok(members)
}

pub(super) fn url(text: &str) -> Result<Option<String>, BadValue> {
    match text.trim() {
        "" => Ok(None),
        text if is_web_url(text) => Ok(Some(text.to_owned())),
        _ => {
            Err(BadValue::new("argument must be a URL")
                .fix("write it like https://db1.example.com"))
        }
    }
}

pub(super) fn show<'a>(addresses: impl IntoIterator<Item = &'a Address>) -> String {
    Vec::from_iter(addresses.into_iter().map(Address::to_string)).join(",")
}

impl Config {
    pub fn is_member(&self) -> bool {
        !self.replica_set.members.is_empty()
    }

    /// Why a member cannot have this `appendfsync`, if it cannot.
    pub fn fsync_conflict(&self) -> Option<String> {
        (self.is_member() && self.appendfsync != Fsync::Always).then(|| {
            let policy = self.appendfsync.word();
            format!("a member of a replica set always syncs, so appendfsync cannot be {policy}")
        })
    }

    pub(super) fn replica_set_conflict(&self) -> Option<String> {
        let set = &self.replica_set;
        if !self.is_member() {
            return set.peer_port.map(|_| "peer-port has no use without replica-set".into());
        }
        let tls_files = [&set.cert_file, &set.key_file, &set.ca_cert_file].map(Option::is_some);
        let has_tls = tls_files == [true; 3];
        let problem = if set.peer_port.is_none_or(|port| port == 0) {
            "replica-set needs a fixed peer-port, on which the other members reach this one"
        } else if !has_tls && tls_files.contains(&true) {
            "TLS between members needs peer-cert-file, peer-key-file and peer-ca-cert-file"
        } else if set.secret.as_ref().is_some_and(|it| it.expose().len() < MIN_SECRET_BYTES) {
            "peer-secret needs at least 16 characters; make one with `openssl rand -hex 32`"
        } else if self.is_exposed() && set.secret.is_none() && !has_tls {
            "refusing to open peer-port to other machines unprotected: set peer-secret-file, or \
             peer-cert-file, peer-key-file and peer-ca-cert-file"
        } else {
            return match &set.announce_peer_address {
                Some(own) if !set.members.contains(own) => {
                    Some(format!("announce-peer-address is {own}, which replica-set does not list"))
                }
                _ => self.fsync_conflict(),
            };
        };
        Some(problem.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_one_spelling() {
        for (given, spelled) in [
            ("DB1.Example.com:8001", "db1.example.com:8001"),
            ("10.0.0.1:08001", "10.0.0.1:8001"),
            ("[0:0::1]:1", "[::1]:1"),
            ("[::ffff:10.0.0.1]:1", "10.0.0.1:1"),
        ] {
            assert_eq!(Address::parse(given).unwrap().to_string(), spelled);
        }
        for bad in ["db", "db:", ":1", "db:0", "db:+1", "db:65536", "::1:1", "0.0.0.0:1", "1.2:1"] {
            assert_eq!(Address::parse(bad), None, "{bad}");
        }
        assert_eq!(Address::parse("a\u{1b}[2J:1"), None);
    }
}
