//! The settings as typed values, with their defaults.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use thalweg::Fsync;

use super::bind::Bind;
use super::console::ConsoleConfig;
use super::error::Origin;
use super::keyspace_events::KeyspaceEvents;
use super::policy::PolicyConfig;
use super::process::ProcessConfig;
use super::redis::RedisConfig;
use super::replica_set::ReplicaSetConfig;
use super::sentinel::SentinelConfig;
use super::source::SourceConfig;
use super::user::UserConfig;
use super::values::{ClientCertificates, LogFormat, LogLevel, Secret, TlsVersion};

pub(super) const DEFAULT_STORE_NAME: &str = "thalweg-data";

/// Everything that the daemon can be told. [`SETTINGS`](super::SETTINGS) describes each value.
#[derive(Clone, Debug)]
pub struct Config {
    pub dir: PathBuf,
    pub read_only: bool,
    pub backup_dir: Option<PathBuf>,
    /// Zero turns scheduled backups off.
    pub backup_interval: Duration,
    /// Zero keeps them all.
    pub backup_keep: usize,
    /// Bytes a second. Zero turns scrubbing off.
    pub scrub_rate: u64,
    pub scrub_interval: Duration,
    pub appendfsync: Fsync,
    /// Zero is never.
    pub purge_interval: Duration,
    pub storage: StorageConfig,

    pub stream_node_max_entries: u64,
    pub stream_idmp_duration: Duration,
    pub stream_idmp_maxsize: u32,
    pub notify_keyspace_events: KeyspaceEvents,

    pub bind: Bind,
    /// For every port, `None` is off and 0 picks a free one.
    pub port: Option<u16>,
    pub unixsocket: Option<PathBuf>,
    pub unixsocketperm: u32,
    /// Zero turns keep-alive probes off.
    pub tcp_keepalive: Duration,
    /// `None` leaves the choice to [`network_threads`](Self::network_threads).
    pub io_threads: Option<usize>,
    pub tls: TlsConfig,
    pub replica_set: ReplicaSetConfig,
    pub sentinel: SentinelConfig,
    pub source: SourceConfig,

    pub protected_mode: bool,
    pub requirepass: Option<Secret>,
    pub requirepass_file: Option<PathBuf>,
    pub users: Vec<UserConfig>,
    pub aclfile: Option<PathBuf>,
    /// Whether a new user or selector starts with every channel.
    pub acl_all_channels: bool,
    pub acllog_max_len: usize,
    pub policies: Vec<PolicyConfig>,
    pub limits: Limits,
    /// Zero is no limit.
    pub maxmemory: u64,

    pub http_port: Option<u16>,
    pub http_tls: bool,
    pub console: ConsoleConfig,
    pub metrics_max_series: usize,
    pub ready_sync_timeout: Duration,
    /// `None` turns the slow log off.
    pub slowlog_log_slower_than: Option<Duration>,
    pub slowlog_max_len: usize,
    pub loglevel: LogLevel,
    pub log_format: LogFormat,
    pub process: ProcessConfig,
    pub redis: RedisConfig,

    /// Settings that protect the daemon but were given an empty value, as happens with an unset
    /// shell variable.
    pub left_empty: Vec<(Origin, &'static str)>,
    /// The folder in `THALWEG_DEFAULT_DIR`, if the file's `dir` is used instead.
    pub overridden_dir: Option<PathBuf>,
}

/// The engine's storage options.
#[derive(Clone, Copy, Debug)]
pub struct StorageConfig {
    pub block_bytes: usize,
    pub segment_max_bytes: u64,
    pub segment_run_bytes: u64,
    pub log_file_bytes: u64,
    pub log_max_bytes: u64,
    pub cache_bytes: usize,
    pub checkpoint_interval: Duration,
}

impl Default for StorageConfig {
    fn default() -> Self {
        Self {
            block_bytes: 32 << 10,
            segment_max_bytes: 128 << 20,
            segment_run_bytes: 256 << 10,
            log_file_bytes: 4 << 20,
            log_max_bytes: 56 << 20,
            cache_bytes: 32 << 20,
            checkpoint_interval: Duration::from_secs(10),
        }
    }
}

/// The TLS port and the files behind it.
#[derive(Clone, Debug)]
pub struct TlsConfig {
    pub port: Option<u16>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub ca_cert_file: Option<PathBuf>,
    /// The value that was configured, if any.
    pub auth_clients: Option<ClientCertificates>,
    pub protocols: Vec<TlsVersion>,
}

impl TlsConfig {
    /// Whether clients must present a certificate. By default they must if a CA is configured.
    pub fn client_certificates(&self) -> ClientCertificates {
        self.auth_clients.unwrap_or(match self.ca_cert_file {
            Some(_) => ClientCertificates::Required,
            None => ClientCertificates::Ignored,
        })
    }
}

/// What one client may ask of the daemon.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Bytes in one argument.
    pub proto_max_bulk_len: usize,
    /// Bytes in the fields and values of one entry.
    pub max_entry_bytes: usize,
    /// Arguments in one command.
    pub max_arguments: usize,
    /// Bytes in one inline command.
    pub max_inline_bytes: usize,
    /// Bytes in one command, all arguments together.
    pub client_query_buffer_limit: usize,
    /// Bytes queued between `MULTI` and `EXEC`.
    pub max_transaction_bytes: usize,
    /// Memory that the replies of one `EXEC` may take.
    pub max_transaction_reply_bytes: usize,
    pub max_script_time: Duration,
    /// Memory that one script's values may take.
    pub max_script_memory: usize,
    /// Memory for compiled scripts.
    pub script_cache_bytes: usize,
    /// Bytes of messages that may wait for one subscriber.
    pub pubsub_buffer_bytes: usize,
    pub maxclients: usize,
    /// How long a client may accept no byte of a waiting reply.
    pub client_write_timeout: Duration,
    /// How long a client may be idle, unless blocked or subscribed. Zero is for ever.
    pub timeout: Duration,
    /// How long a client has for its TLS handshake, and to authenticate.
    pub auth_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            proto_max_bulk_len: 64 << 20,
            max_entry_bytes: 128 << 20,
            max_arguments: 1 << 20,
            max_inline_bytes: 64 << 10,
            client_query_buffer_limit: 256 << 20,
            max_transaction_bytes: 256 << 20,
            max_transaction_reply_bytes: 256 << 20,
            max_script_time: Duration::from_secs(5),
            max_script_memory: 256 << 20,
            script_cache_bytes: 32 << 20,
            pubsub_buffer_bytes: 32 << 20,
            maxclients: 10_000,
            client_write_timeout: Duration::from_secs(60),
            timeout: Duration::ZERO,
            auth_timeout: Duration::from_secs(10),
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            dir: Path::new(".").join(DEFAULT_STORE_NAME),
            read_only: false,
            backup_dir: None,
            backup_interval: Duration::ZERO,
            backup_keep: 7,
            scrub_rate: 4 << 20,
            scrub_interval: Duration::from_secs(24 * 3600),
            appendfsync: Fsync::Always,
            purge_interval: Duration::ZERO,
            storage: StorageConfig::default(),
            stream_node_max_entries: 100,
            stream_idmp_duration: Duration::from_secs(100),
            stream_idmp_maxsize: 100,
            notify_keyspace_events: KeyspaceEvents::default(),
            bind: Ipv4Addr::LOCALHOST.into(),
            port: Some(6379),
            unixsocket: None,
            unixsocketperm: 0o600,
            tcp_keepalive: Duration::from_secs(300),
            io_threads: None,
            tls: TlsConfig {
                port: None,
                cert_file: None,
                key_file: None,
                ca_cert_file: None,
                auth_clients: None,
                protocols: TlsVersion::ALL.into(),
            },
            replica_set: ReplicaSetConfig::default(),
            sentinel: SentinelConfig::default(),
            source: SourceConfig::default(),
            protected_mode: true,
            requirepass: None,
            requirepass_file: None,
            users: Vec::new(),
            aclfile: None,
            acl_all_channels: false,
            acllog_max_len: 128,
            policies: Vec::new(),
            limits: Limits::default(),
            maxmemory: 0,
            http_port: None,
            http_tls: false,
            console: ConsoleConfig::default(),
            metrics_max_series: 30_000,
            ready_sync_timeout: Duration::from_secs(5),
            slowlog_log_slower_than: Some(Duration::from_millis(10)),
            slowlog_max_len: 128,
            loglevel: LogLevel::Notice,
            log_format: LogFormat::Text,
            process: ProcessConfig::default(),
            redis: RedisConfig::default(),
            left_empty: Vec::new(),
            overridden_dir: None,
        }
    }
}

impl Config {
    /// By default half of the cores are left to the log, checkpoints and the kernel. Past four
    /// threads, appends would mostly wait for the state lock.
    pub fn network_threads(&self) -> usize {
        // Asked once, because the answer can change and the threads do not.
        static CORES: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        self.io_threads.unwrap_or_else(|| (*CORES / 2).clamp(1, 4))
    }

    /// Whether another machine could reach one of the ports.
    pub fn is_exposed(&self) -> bool {
        self.bind.ips().any(|ip| !ip.is_loopback()) && self.ports().next().is_some()
    }

    /// Whether users are given in one of Redis's two ways, and not by `[[user]]` tables.
    pub fn has_redis_users(&self) -> bool {
        self.aclfile.is_some() || !self.redis.users.is_empty()
    }

    /// Whether anything is served over TLS.
    pub fn uses_tls(&self) -> bool {
        self.tls.port.is_some()
            || (self.http_tls && self.http_port.is_some())
            || (self.sentinel.has_tls && self.sentinel.port.is_some())
    }

    pub(super) fn ports(&self) -> impl Iterator<Item = (&'static str, u16)> {
        [
            ("port", self.port),
            ("tls-port", self.tls.port),
            ("http-port", self.http_port),
            ("peer-port", self.replica_set.peer_port),
            ("sentinel-port", self.sentinel.port),
        ]
        .into_iter()
        .filter_map(|(name, port)| Some((name, port?)))
    }
}
