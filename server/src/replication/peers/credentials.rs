//! What a member proves itself with, and checks its peers against.

use ring::hmac;

use crate::config::{Config, ConfigError};
use crate::tls::PeerTls;

pub struct Credentials {
    /// Without a secret the key is empty, so that there is only one handshake.
    pub(super) key: hmac::Key,
    pub(super) tls: Option<PeerTls>,
    /// Whether peers have anything to prove. If not, they must be on this machine.
    pub(super) are_protective: bool,
}

impl Credentials {
    /// Reads the files that `config` names, if it is a member's.
    pub fn load(config: &Config) -> Result<Option<Self>, ConfigError> {
        if !config.is_member() {
            return Ok(None);
        }
        let secret = config.replica_set.secret.as_ref().map(|it| it.expose());
        Ok(Some(Self::new(secret, PeerTls::load(&config.replica_set)?)))
    }

    pub(super) fn new(secret: Option<&str>, tls: Option<PeerTls>) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret.unwrap_or_default().as_bytes());
        Self { key, are_protective: secret.is_some() || tls.is_some(), tls }
    }
}
