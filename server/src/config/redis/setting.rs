//! What becomes of each Redis setting that the daemon does not have.

use super::moot::MOOT;
use super::output_buffers;
use crate::config::model::Config;
use crate::config::units::{ANY, BadValue, count, size};
use crate::config::values::Choice;

/// The longest value that is kept only to be shown again.
const MAX_VALUE_BYTES: usize = 4096;

/// Switches for what is never there or always done, so that any value is safe: DEBUG, modules,
/// paths from clients, the checking of payloads, and finite-field key exchange.
const UNCONDITIONAL: &[(&str, &str)] = &[
    ("enable-debug-command", "no"),
    ("enable-module-command", "no"),
    ("enable-protected-configs", "no"),
    ("sanitize-dump-payload", "yes"),
    ("tls-dh-params-file", ""),
    ("cluster-slot-stats-enabled", "no"),
    ("oom-score-adj", "no"),
];

const OWN_CIPHERS: &str = "the daemon offers only AES-GCM and ChaCha20, with ECDHE; remove it";
const NO_PASSPHRASE: &str = "take the passphrase off the key with `openssl pkey`";
const ONE_CERTIFICATE: &str = "remove it, and use tls-cert-file and tls-key-file";
const OWN_SESSIONS: &str = "TLS sessions can always be resumed; remove it";
const REMOVE: &str = "remove it";

/// Settings that promise something, each with the one value that is true here, if any is, and what
/// to do about another. Every setting that restricts or protects belongs here, unless it is honoured.
#[rustfmt::skip]
const FIXED: &[(&str, Option<&str>, &str)] = &[
    ("daemonize", Some("no"), "pass --daemonize no, and let a service manager run the daemon"),
    ("syslog-enabled", Some("no"), "logs go to standard error, or to logfile"),
    ("hide-user-data-from-log", Some("no"), "the log never has values, but can name keys and users"),
    ("cluster-enabled", Some("no"), "there is no Redis Cluster; see replica-set for failover"),
    ("sentinel", None, "the members of a replica-set answer as Sentinels on sentinel-port"),
    ("min-replicas-to-write", Some("0"), "a replica-set waits for a majority on every write"),
    ("replica-read-only", Some("yes"), "a replica takes writes only after REPLICAOF NO ONE"),
    ("replica-serve-stale-data", Some("yes"), "remove it, and watch master_link_status in INFO"),
    ("import-mode", Some("no"), "use replicaof or `thalweg-tool import`"),
    ("maxmemory-clients", Some("0"), "bound each client with client-query-buffer-limit and maxclients"),
    ("bind-source-addr", Some(""), "the system's routes choose the source address"),
    ("socket-mark-id", Some("0"), "have the firewall match the daemon's user or cgroup"),
    ("unixsocketgroup", Some(""), "put the socket in a set-group-ID folder of that group"),
    ("gopher-enabled", Some("no"), REMOVE),
    ("rdma-port", Some("0"), REMOVE),
    ("lua-enable-deprecated-api", Some("no"), REMOVE),
    ("lua-enable-insecure-api", Some("no"), REMOVE),
    ("tls-ciphers", Some(""), OWN_CIPHERS),
    ("tls-ciphersuites", Some(""), OWN_CIPHERS),
    ("tls-prefer-server-ciphers", Some("no"), OWN_CIPHERS),
    ("tls-session-caching", Some("yes"), OWN_SESSIONS),
    ("tls-session-cache-timeout", None, OWN_SESSIONS),
    ("tls-key-file-pass", Some(""), NO_PASSPHRASE),
    ("tls-client-key-file-pass", Some(""), NO_PASSPHRASE),
    ("tls-client-cert-file", Some(""), ONE_CERTIFICATE),
    ("tls-client-key-file", Some(""), ONE_CERTIFICATE),
    ("tls-ca-cert-dir", Some(""), "join the folder's certificates into one tls-ca-cert-file"),
    ("tls-auth-clients-user", Some("off"), "a certificate does not choose a user; clients must send AUTH"),
    ("tls-auto-reload-interval", Some("0"), "send SIGHUP after renewing a certificate"),
    ("tls-cluster", Some("no"), "the members of a replica-set use peer-cert-file"),
];

/// A setting of Redis or Valkey that is not in [`SETTINGS`](crate::config::SETTINGS).
#[derive(Clone, Copy)]
pub struct RedisSetting {
    pub name: &'static str,
    treatment: Treatment,
}

#[derive(Clone, Copy)]
enum Treatment {
    /// It takes any value of its default's kind, and shows that again.
    Moot {
        default: &'static str,
    },
    /// It takes any value, and shows what is true.
    Unconditional {
        shown: &'static str,
    },
    Fixed {
        only: Option<&'static str>,
        advice: &'static str,
    },
    OutputBuffers,
}

impl RedisSetting {
    pub(in crate::config) fn all() -> impl Iterator<Item = Self> {
        let moot = MOOT.iter().map(|&(name, default)| (name, Treatment::Moot { default }));
        let unconditional =
            UNCONDITIONAL.iter().map(|&(name, shown)| (name, Treatment::Unconditional { shown }));
        let fixed =
            FIXED.iter().map(|&(name, only, advice)| (name, Treatment::Fixed { only, advice }));
        let buffers = [(output_buffers::NAME, Treatment::OutputBuffers)];
        let all = moot.chain(unconditional).chain(fixed).chain(buffers);
        all.map(|(name, treatment)| Self { name, treatment })
    }

    pub(in crate::config) fn is_secret(self) -> bool {
        self.name.ends_with("-pass")
    }

    pub(in crate::config) fn set(self, config: &mut Config, text: &str) -> Result<(), BadValue> {
        match self.treatment {
            Treatment::OutputBuffers => return output_buffers::set(config, text),
            _ if text.len() > MAX_VALUE_BYTES => return Err(BadValue::new("argument is too long")),
            Treatment::Moot { default } => check_kind(default, text)?,
            Treatment::Unconditional { .. } => {}
            Treatment::Fixed { only: Some(only), .. } if text.eq_ignore_ascii_case(only) => {}
            Treatment::Fixed { only, advice } => {
                let problem = match only {
                    None | Some("") => "this is not supported".to_owned(),
                    Some(only) => format!("only '{only}' is supported"),
                };
                // CONFIG SET would leave out a separate fix.
                return Err(BadValue::new(format!("{problem}; {advice}")));
            }
        }
        config.redis.moot.insert(self.name, text.to_owned());
        Ok(())
    }

    pub(in crate::config) fn get(self, config: &Config) -> String {
        match self.treatment {
            Treatment::Moot { default } => {
                config.redis.moot.get(self.name).map_or(default, String::as_str).to_owned()
            }
            Treatment::Unconditional { shown } => shown.to_owned(),
            Treatment::Fixed { only, .. } => only.unwrap_or_default().to_owned(),
            Treatment::OutputBuffers => output_buffers::show(config),
        }
    }
}

/// A value that Redis would refuse is a mistake, even where a right one would change nothing.
fn check_kind(default: &str, text: &str) -> Result<(), BadValue> {
    if matches!(default, "yes" | "no") {
        bool::parse(text).map_err(|_| BadValue::new("argument must be 'yes' or 'no'"))?;
    } else if default.parse::<i64>().is_ok() {
        let digits = text.strip_prefix('-').unwrap_or(text);
        size::<u64>(digits, 0..=ANY).or_else(|_| count(digits, 0..=u64::MAX))?;
    }
    Ok(())
}

/// A name in lower case, and today's for an older one or for Valkey's.
pub(in crate::config) fn canonical_name(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    match name.as_str() {
        "lua-time-limit" => "busy-reply-threshold".into(),
        "commandlog-execution-slower-than" => "slowlog-log-slower-than".into(),
        "commandlog-slow-execution-max-len" => "slowlog-max-len".into(),
        name if name.ends_with("_cpulist") => name.replace('_', "-"),
        name => name
            .replace("slave", "replica")
            .replace("primary", "master")
            .replace("ziplist", "listpack"),
    }
}
