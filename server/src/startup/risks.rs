//! Settings that are valid, but that protect less than they seem to.
//!
//! They are warnings rather than errors because each has a legitimate use. A setting that cannot
//! do what it says at all is refused, in [`Config::validate`].

use crate::config::{ClientCertificates, Config, holds_store};

/// One line for each risk in `config`, users' rules aside.
pub(super) fn of(config: &Config) -> Vec<String> {
    let mut risks = Vec::from_iter(tls_risks(config).map(String::from));
    if let Some(origin) = &config.redis.bundled_modules {
        risks.push(format!(
            "{origin}: loadmodule: Redis 8's bundled modules are not loaded, so there are no JSON, \
             search, time series or Bloom filter commands"
        ));
    }
    for (origin, name) in &config.left_empty {
        if name.starts_with("requirepass") && config.requirepass.is_none() {
            risks.push(format!("{origin}: {name} is empty, so it sets no password"));
        } else if *name == "tls-ca-cert-file" && config.tls.ca_cert_file.is_none() {
            risks.push(format!("{origin}: {name} is empty, so clients need no certificate"));
        }
    }
    // The image of 0.1.0 kept its store in the default folder, whatever the file said.
    if let Some(default) = &config.overridden_dir
        && holds_store(default)
        && default.canonicalize().ok() != config.dir.canonicalize().ok()
    {
        risks.push(format!(
            "the store in {} is not served, because the configuration file sets dir to {}; if \
             that store has your data, remove dir from the file",
            default.display(),
            config.dir.display()
        ));
    }
    let set = &config.replica_set;
    let has_passwords =
        config.requirepass.is_some() || !config.users.is_empty() || config.has_redis_users();
    if config.is_member() && has_passwords && set.secret.is_none() && set.cert_file.is_none() {
        risks.push(
            "any program on this machine can pass for a member, and needs no password; set \
             peer-secret-file"
                .into(),
        );
    }
    let patterns = config.console.masks.iter().flat_map(|mask| [&mask.keys, &mask.fields]);
    for pattern in patterns.filter_map(|patterns| patterns.run_together()) {
        risks.push(format!(
            "a mask has {pattern:?} as one pattern, spaces and commas included; write several as \
             [\"card*\", \"email\"]"
        ));
    }
    risks
}

/// Redis takes port 0 for none. This needs the configuration as it was before the port was picked.
pub(super) fn warn_of_free_port(asked: &Config) {
    if asked.port == Some(0) && (asked.tls.port.is_some() || asked.unixsocket.is_some()) {
        tracing::warn!("unlike in Redis, port 0 opens a free port; use `--port off` for none");
    }
}

fn tls_risks(config: &Config) -> impl Iterator<Item = &'static str> {
    let tls = &config.tls;
    let wants_certificates = tls.client_certificates() == ClientCertificates::Required;
    let is_asked_for = wants_certificates
        || tls.cert_file.is_some()
        || tls.key_file.is_some()
        || tls.ca_cert_file.is_some();
    // On loopback, a plain port beside an encrypted one gives nothing away, unless it also gets
    // round the check of client certificates.
    let plain_ports_matter = config.uses_tls() && (wants_certificates || config.is_exposed());
    let peers_lack_tls = config.is_member() && config.replica_set.cert_file.is_none();
    [
        (
            peers_lack_tls && tls.port.is_some() && (plain_ports_matter || config.port.is_none()),
            "clients use TLS, but their commands and data pass between members unencrypted; set \
             peer-cert-file, peer-key-file and peer-ca-cert-file",
        ),
        (
            is_asked_for && !config.uses_tls() && !config.source.has_tls,
            "the TLS settings have no effect without tls-port, or http-tls and http-port",
        ),
        (
            plain_ports_matter && config.port.is_some(),
            "port takes clients without TLS or a certificate; set it to off to require them",
        ),
        (
            plain_ports_matter && config.http_port.is_some() && !config.http_tls,
            "http-port takes clients without TLS or a certificate; set http-tls to require them",
        ),
    ]
    .into_iter()
    .filter_map(|(applies, risk)| applies.then_some(risk))
}
