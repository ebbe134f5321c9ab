//! What each member tells the others about itself.

use std::collections::BTreeMap;

use data_encoding::HEXLOWER;
use ring::hmac;
use serde::{Deserialize, Serialize};
use thalweg::replication::PeerStatus;

use crate::acl::Users;
use crate::config::{Address, Config, SETTINGS, is_web_url};

/// It travels as JSON, so that releases which know different fields can share a set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    /// Where Redis clients reach the member, as `host:port`.
    pub client_address: Option<String>,
    /// Where it answers as a Sentinel, as `host:port`.
    pub sentinel_address: Option<String>,
    pub console_url: Option<String>,
    pub version: String,
    /// What should be the same on every member, so that a failover changes nothing for clients:
    /// some settings by name, and digests of `users` and `policy-rules`.
    pub fingerprint: BTreeMap<String, String>,
}

impl About {
    /// For the daemon whose peers reach it at `own`.
    pub(super) fn of_this_daemon(own: &Address, config: &Config, users: &Users) -> Self {
        let set = &config.replica_set;
        let client_address = (set.announce_address.clone())
            .or_else(|| Some(own.with_port(config.port.or(config.tls.port)?)));
        let sentinel_address = config.sentinel.port.map(|port| {
            let usual = || client_address.as_ref().unwrap_or(own).with_port(port);
            config.sentinel.announce_address.clone().unwrap_or_else(usual)
        });
        let console_url = set.announce_console_url.clone().or_else(|| {
            let scheme = if config.http_tls { "https" } else { "http" };
            let host = client_address.as_ref().unwrap_or(own);
            Some(format!("{scheme}://{}", host.with_port(config.http_port?)))
        });
        Self {
            client_address: client_address.map(|it| it.to_string()),
            sentinel_address: sentinel_address.map(|it| it.to_string()),
            console_url,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            fingerprint: fingerprint(config, users),
        }
    }

    /// What `member` last said, or `None` if it has not been heard from. Text that could not
    /// safely be shown in a reply, a log or a page is left out.
    pub fn of(member: &PeerStatus) -> Option<Self> {
        Self::decode(&member.about)
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut about: Self = serde_json::from_slice(bytes).ok()?;
        let is_plain = |text: &str| text.bytes().all(|it| it.is_ascii_graphic());
        about.client_address.take_if(|it| Address::parse(it).is_none());
        about.sentinel_address.take_if(|it| Address::parse(it).is_none());
        about.console_url.take_if(|it| !is_web_url(it));
        about.version.retain(|it| it.is_ascii_graphic());
        about.fingerprint.retain(|name, value| is_plain(name) && is_plain(value));
        Some(about)
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        // Strings and maps of strings always serialize.
        serde_json::to_vec(self).unwrap_or_default()
    }

    /// The parts of the fingerprint that both know, and on which they differ.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let differs = |name, value| other.fingerprint.get(name).is_some_and(|it| it != value);
        self.fingerprint.iter().filter(move |it| differs(it.0, it.1)).map(|it| it.0.as_str())
    }
}

fn fingerprint(config: &Config, users: &Users) -> BTreeMap<String, String> {
    // The key keeps someone who reads the members' traffic from testing guesses at passwords.
    let secret = config.replica_set.secret.as_ref().map_or("", |it| it.expose());
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    let digest = |parts: &mut dyn Iterator<Item = Vec<u8>>| {
        let mut context = hmac::Context::with_key(&key);
        for part in parts {
            context.update(&(part.len() as u64).to_le_bytes());
            context.update(&part);
        }
        HEXLOWER.encode(&context.sign().as_ref()[..8])
    };
    let accounts = users.all();
    let mut users = accounts.iter().flat_map(|it| [it.name().to_vec(), it.user().describe()]);
    let mut rules = config.policies.iter().map(|it| format!("{:?}", it.rule).into_bytes());
    let settings = SETTINGS.iter().filter(|it| it.should_match_in_set());
    let digests = [("users", digest(&mut users)), ("policy-rules", digest(&mut rules))];
    let parts = settings.map(|it| (it.name, it.get(config))).chain(digests);
    parts.map(|(name, value)| (name.to_owned(), value)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_peer_says_stays_text() {
        let said = br#"{"client_address": "a\r\n+OK:1", "console_url": "javascript:alert(1)",
            "version": "1\u001b\n", "fingerprint": {"a\n": "1", "b": "2"}, "newer": 1}"#;
        let fingerprint = BTreeMap::from([("b".into(), "2".into())]);
        let expected = About { version: "1".into(), fingerprint, ..About::default() };
        assert_eq!(About::decode(said), Some(expected));
        assert_eq!(About::decode(b""), None);
    }
}
