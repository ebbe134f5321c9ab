//! Reading the configuration: at the start, for `--check-config` and on SIGHUP.

use std::sync::Arc;

use tokio::signal::unix::Signal;

use super::error::StartError;
use super::risks;
use crate::acl::{CommandList, ConfiguredUsers};
use crate::commands::DisabledCommands;
use crate::config::{Config, ConfigError, SETTINGS, Sources};
use crate::process::logging;
use crate::replication::Credentials;
use crate::state::Server;
use crate::tls::{Certificates, SourceTls, Tls};

/// A configuration with everything that it names read and checked.
pub(super) struct CheckedConfig {
    pub config: Config,
    pub configured: ConfiguredUsers,
    pub disabled: DisabledCommands,
    pub certificates: Option<Certificates>,
    /// Present for a member of a replica set.
    pub peer_credentials: Option<Credentials>,
    /// What is allowed, but deserves a warning.
    pub risks: Vec<String>,
}

impl CheckedConfig {
    pub fn new(config: Config, commands: &CommandList) -> Result<Self, ConfigError> {
        let configured = ConfiguredUsers::from_config(&config, commands)?;
        let risks = [risks::of(&config), configured.loopholes().to_vec()].concat();
        let disabled = DisabledCommands::from_config(&config)?;
        let (certificates, peer_credentials) =
            (Certificates::load(&config)?, Credentials::load(&config)?);
        SourceTls::load(&config)?;
        Ok(Self { certificates, peer_credentials, configured, disabled, config, risks })
    }

    /// What `--check-config` prints: everything that is not a default, secrets aside.
    pub fn summary(&self) -> String {
        let defaults = Config::default();
        let mut text = String::from("The configuration is valid.\n");
        for setting in SETTINGS {
            let value = setting.get(&self.config);
            if value != setting.get(&defaults) {
                text += &format!("  {} = {value:?}\n", setting.name);
            }
        }
        for (name, rights) in self.configured.rights() {
            text += &format!("  user {}: {}\n", name.escape_debug(), rights.escape_debug());
        }
        for policy in &self.config.policies {
            text += &format!("  policy: {}\n", policy.summary);
        }
        for rename in self.config.redis.renames.iter().filter(|it| it.disables) {
            text += &format!("  disabled: {}\n", rename.command);
        }
        if let moot @ [_, ..] = &self.config.moot_names()[..] {
            text += &format!("  no effect: {}\n", moot.join(", "));
        }
        text
    }
}

pub(super) struct Reloader {
    pub sources: Sources,
    /// What the sources said when they were last put in force.
    pub loaded: Config,
    pub server: Arc<Server>,
    pub tls: Option<Tls>,
}

impl Reloader {
    /// Reloads at each signal.
    pub async fn run(mut self, mut hangups: Signal) {
        while hangups.recv().await.is_some() {
            let reloading = tokio::task::spawn_blocking(move || {
                match self.reload() {
                    Ok(()) => tracing::info!("configuration reloaded"),
                    Err(error) => tracing::error!(%error, "reload failed; nothing was changed"),
                }
                self
            });
            match reloading.await {
                Ok(reloader) => self = reloader,
                Err(_) => return,
            }
        }
    }

    /// Checks everything before it changes anything.
    fn reload(&mut self) -> Result<(), StartError> {
        let loaded = self.sources.load()?;
        let server = &self.server;
        server.config.update(|running| {
            // Merged first, so that protected mode judges the address that is really bound.
            let (config, need_restart) = running.reloaded(&self.loaded, &loaded);
            config.validate()?;
            // Users follow the sources alone: a password from CONFIG SET is no change in them.
            let requirepass = loaded.requirepass.clone();
            let sourced = Config { requirepass, ..config.clone() };
            let CheckedConfig {
                configured, disabled, certificates, peer_credentials, risks, ..
            } = CheckedConfig::new(sourced, server.users.commands())?;
            server.reconfigure(&config)?;
            let was_open = server.users.are_open();
            server.users.reload(configured);
            disabled.put_in_force();
            if server.users.are_open() && !was_open {
                tracing::warn!("the configuration no longer has a password or users");
            }
            if let (Some(tls), Some(certificates)) = (&self.tls, certificates) {
                tls.replace(certificates);
            }
            if let (Some(set), Some(credentials)) = (&server.replica_set, peer_credentials) {
                set.peers.replace_credentials(credentials);
            }
            if running.tls.ca_cert_file.is_some() && config.tls.ca_cert_file.is_none() {
                tracing::warn!("the configuration no longer asks clients for a certificate");
            }
            risks.iter().for_each(|risk| tracing::warn!("{risk}"));
            if !need_restart.is_empty() {
                tracing::warn!(settings = need_restart.join(","), "these changes need a restart");
            }
            Ok::<_, StartError>(config)
        })?;
        server.recheck_access();
        if loaded.redis.moot != self.loaded.redis.moot {
            logging::note_moot(&loaded.moot_names());
        }
        self.loaded = loaded;
        Ok(())
    }
}
