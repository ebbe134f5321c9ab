//! Refuses settings that are valid one by one, but not together.

use super::error::ConfigError;
use super::model::Config;
use super::values::{Choice, ClientCertificates};

impl Config {
    /// Checks the settings that depend on each other.
    pub fn validate(&self) -> Result<(), ConfigError> {
        let conflict = |problem: String| Err(ConfigError::Conflict(problem));
        if self.port.is_none() && self.tls.port.is_none() && self.unixsocket.is_none() {
            return conflict("port is off, so clients need a tls-port or a unixsocket".into());
        }
        if self.uses_tls() && (self.tls.cert_file.is_none() || self.tls.key_file.is_none()) {
            return conflict("TLS needs both tls-cert-file and tls-key-file".into());
        }
        let clients = self.tls.client_certificates();
        if self.uses_tls()
            && clients != ClientCertificates::Ignored
            && self.tls.ca_cert_file.is_none()
        {
            return conflict(format!(
                "tls-auth-clients is {}, but there is no CA to check clients against; set \
                 tls-ca-cert-file, or set tls-auth-clients to no",
                clients.word()
            ));
        }
        for (index, (name, port)) in self.ports().enumerate() {
            let same = self.ports().take(index).find(|(_, other)| port != 0 && *other == port);
            if let Some((other, _)) = same {
                return conflict(format!(
                    "{other} and {name} are both {port}; change one, or set it to \"off\""
                ));
            }
        }
        if (self.has_redis_users() && !self.users.is_empty())
            || (self.aclfile.is_some() && !self.redis.users.is_empty())
        {
            let problem = "give users in one way only: aclfile, user lines or [[user]] tables";
            return conflict(problem.into());
        }
        if let Some(setting) = self.setting_that_writes().filter(|_| self.read_only) {
            return conflict(format!("read-only cannot be used with {setting}; leave that out"));
        }
        if self.sentinel.port.is_some() && !self.is_member() {
            return conflict("sentinel-port has no use without replica-set".into());
        }
        if let Some(problem) = self.replica_set_conflict().or_else(|| self.schedule_conflict()) {
            return conflict(problem);
        }
        let storage = self.engine_options().check();
        storage.map_err(|error| ConfigError::Conflict(format!("storage settings: {error}")))
    }

    /// A setting that makes no sense unless the store can change.
    fn setting_that_writes(&self) -> Option<&'static str> {
        let settings =
            [("replica-set", self.is_member()), ("replicaof", self.source.address.is_some())];
        settings.into_iter().find_map(|(name, is_set)| is_set.then_some(name))
    }

    /// Why a schedule that is set could not be kept.
    pub fn schedule_conflict(&self) -> Option<String> {
        if self.read_only && !self.purge_interval.is_zero() {
            return Some("purge-interval cannot be used with read-only".to_owned());
        }
        let problem = match (self.read_only, &self.backup_dir) {
            (true, _) => "backup-interval cannot be used with read-only",
            (false, None) => "backup-interval needs a backup-dir",
            (false, Some(_)) => return None,
        };
        (!self.backup_interval.is_zero()).then(|| problem.to_owned())
    }
}
