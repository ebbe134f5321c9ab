//! The one table of settings.

use std::time::Duration;

use super::bind::Bind;
use super::console;
use super::error::closest;
use super::keyspace_events::KeyspaceEvents;
use super::model::Config;
use super::redis::accepted;
use super::replica_set;
use super::sentinel;
use super::source;
use super::units::{self, ANY, BadValue, GIB, KIB, MIB, count, period, show_seconds, size};
use super::values::{self, Choice, Secret, TlsVersion, show_path, show_port};

/// When a setting can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Only by a restart.
    Restart,
    /// By SIGHUP. File names are never taken from clients, so `CONFIG SET` refuses these.
    Reload,
    /// By `CONFIG SET` or SIGHUP.
    Live,
}

/// One setting: its flag, its variable, its file key and its `CONFIG` parameter.
pub struct Setting {
    pub name: &'static str,
    pub change: Change,
    pub(super) group: &'static str,
    pub(super) placeholder: &'static str,
    pub(super) help: &'static str,
    parse: fn(&mut Config, &str) -> Result<(), BadValue>,
    show: fn(&Config) -> String,
    copy: fn(&Config, &mut Config),
}

impl Setting {
    /// Looks a name up, in any case and with `_` for `-`.
    pub fn find(name: &str) -> Option<&'static Self> {
        let name = name.to_ascii_lowercase().replace('_', "-");
        SETTINGS.iter().find(|setting| setting.name == name)
    }

    /// The setting that `name` is most likely a misspelling of.
    pub(super) fn closest(name: &str) -> Option<&'static Self> {
        let name = name.to_ascii_lowercase().replace('_', "-");
        closest(&name, SETTINGS.iter().map(|setting| setting.name)).and_then(Self::find)
    }

    /// Parses `text` into this setting's place in `config`.
    pub fn set(&self, config: &mut Config, text: &str) -> Result<(), BadValue> {
        (self.parse)(config, text)
    }

    /// The value as `CONFIG GET` shows it: never a secret.
    pub fn get(&self, config: &Config) -> String {
        (self.show)(config)
    }

    pub fn is_secret(&self) -> bool {
        self.placeholder == "PASSWORD"
    }

    /// Whether clients would notice a failover between members that differ in this setting.
    pub fn should_match_in_set(&self) -> bool {
        matches!(self.group, "Streams" | "Limits") || self.name == "purge-interval"
    }

    /// Copies this setting's value between configurations. It does nothing for a setting that is
    /// not a plain field, such as the password.
    pub(super) fn copy(&self, from: &Config, to: &mut Config) {
        (self.copy)(from, to);
    }

    /// The environment variable that gives this setting.
    pub(super) fn variable(&self) -> String {
        format!("THALWEG_{}", self.name.to_ascii_uppercase().replace('-', "_"))
    }
}

/// A row is `name PLACEHOLDER, change, help, access;`. Access is either `field = parse => show`,
/// with `text` and `value` in scope, or a pair of functions in braces.
macro_rules! settings {
    ($text:ident, $value:ident; $($group:literal {
        $($name:literal $placeholder:ident, $change:ident, $help:literal,
            $({ $set:expr, $get:expr })? $($($field:ident).+ = $parse:expr => $show:expr)?;)*
    })*) => {
        &[$($(Setting {
            name: $name,
            change: Change::$change,
            group: $group,
            placeholder: stringify!($placeholder),
            help: $help,
            $(parse: |config, $text| {
                config.$($field).+ = $parse;
                Ok(())
            },
            show: |config| {
                let $value = &config.$($field).+;
                $show.to_string()
            },
            copy: |from, to| to.$($field).+.clone_from(&from.$($field).+),)?
            $(parse: $set, show: $get, copy: |_, _| (),)?
        },)*)*]
    };
}

const SECOND: Duration = Duration::from_secs(1);

/// Every setting, in the order of `--help`.
pub static SETTINGS: &[Setting] = settings! { text, value;
    "Data" {
        "dir" DIR, Restart, "Folder of the store; a missing or empty one becomes a new store",
            dir = values::path(text).ok_or(BadValue::new("argument must name a folder"))?
                => value.display();
        "read-only" YES_NO, Restart, "Serve the store or backup in dir, and change no byte of it",
            read_only = Choice::parse(text)? => value.word();
        "appendfsync" POLICY, Live, "When writes are synced: always (before each reply), everysec or no",
            appendfsync = Choice::parse(text)? => value.word();
        "purge-interval" TIME, Live, "Erase deleted data from the files this often, as PURGE does; 0 never does",
            purge_interval = units::duration(text, SECOND)? => show_seconds(*value);
        "backup-dir" DIR, Restart, "Folder that BACKUP writes under; BACKUP is refused without it",
            backup_dir = values::path(text) => show_path(value);
        "backup-interval" TIME, Live, "Make a backup under backup-dir this often; 0 never does",
            backup_interval = units::duration(text, SECOND)? => show_seconds(*value);
        "backup-keep" N, Live, "Scheduled backups to keep; 0 keeps them all",
            backup_keep = count(text, 0..=ANY)? => value;
        "scrub-rate" SIZE, Live, "Bytes a second at which the store's files are read and checked; 0 never does",
            scrub_rate = size(text, 0..=ANY)? => value;
        "scrub-interval" TIME, Live, "Least time from the start of one such pass to the next",
            scrub_interval = period(text)? => show_seconds(*value);
    }
    "Network" {
        "bind" ADDRESS, Restart, "IP addresses of every port, with a - before an optional one; any but loopback needs a password or users",
            bind = Bind::parse(text)? => value;
        "port" PORT, Restart, "Port for Redis clients; 0 picks a free one, off turns it off",
            port = values::port(text)? => show_port(*value);
        "unixsocket" PATH, Restart, "Also listen on this Unix socket",
            unixsocket = values::path(text) => show_path(value);
        "unixsocketperm" MODE, Restart, "Permissions of the Unix socket, in octal",
            unixsocketperm = values::file_mode(text)? => format!("{value:o}");
        "tcp-keepalive" TIME, Live, "Probe a peer that is silent this long, and drop it after as long again; 0 never does",
            tcp_keepalive = keepalive(text)? => show_seconds(*value);
        "io-threads" N, Restart, "Threads that serve clients; auto is half of the cores, from 1 to 4",
            io_threads = thread_count(text)? => value.map_or("auto".into(), |count| count.to_string());
    }
    "Access" {
        "requirepass" PASSWORD, Live, "Password of the default user; other users are set in the file",
            { set_password, |config| config.requirepass.iter().map(|_| "(redacted)").collect() };
        "requirepass-file" FILE, Reload, "Read that password from a file, so that `ps` does not show it",
            { set_password_file, |config| show_path(&config.requirepass_file) };
        "aclfile" FILE, Reload, "Read users from this Redis ACL file, which ACL SAVE writes",
            aclfile = values::path(text) => show_path(value);
        "acl-pubsub-default" RULE, Live, "Channels that a new user starts with: resetchannels or allchannels",
            acl_all_channels = all_channels(text)? => if *value { "allchannels" } else { "resetchannels" };
        "acllog-max-len" N, Live, "Refusals that ACL LOG keeps",
            acllog_max_len = count(text, 0..=ANY)? => value;
        "protected-mode" YES_NO, Restart, "Refuse to serve other machines without a password or users",
            protected_mode = Choice::parse(text)? => value.word();
        "auth-timeout" TIME, Live, "Drop a connection that has not authenticated after this long",
            limits.auth_timeout = period(text)? => show_seconds(*value);
    }
    "TLS" {
        "tls-port" PORT, Restart, "Port for Redis clients over TLS",
            tls.port = values::port(text)? => show_port(*value);
        "tls-cert-file" FILE, Reload, "Certificate chain, in PEM",
            tls.cert_file = values::path(text) => show_path(value);
        "tls-key-file" FILE, Reload, "Private key, in PEM, without a passphrase",
            tls.key_file = values::path(text) => show_path(value);
        "tls-ca-cert-file" FILE, Reload, "Ask clients for a certificate signed by a CA in this PEM file",
            tls.ca_cert_file = values::path(text) => show_path(value);
        "tls-auth-clients" MODE, Reload, "Whether that certificate is needed: yes, optional or no; yes once there is a CA",
            tls.auth_clients = Some(Choice::parse(text)?) => value.map_or("", Choice::word);
        "tls-protocols" VERSIONS, Reload, "Versions of TLS for clients, and for tls-replication",
            tls.protocols = TlsVersion::parse_list(text)? => TlsVersion::show_list(value);
    }
    "Replica set" {
        "replica-set" ADDRESSES, Restart, "Host and peer port of every member, with commas between; the same list on each",
            replica_set.members = replica_set::members(text)? => replica_set::show(value);
        "peer-port" PORT, Restart, "Port for the other members",
            replica_set.peer_port = values::port(text)? => show_port(*value);
        "peer-secret" PASSWORD, Reload, "Secret that members prove to each other; off loopback, this or TLS is required",
            { set_peer_secret, |config| config.replica_set.secret.iter().map(|_| "(redacted)").collect() };
        "peer-secret-file" FILE, Reload, "Read that secret from a file, so that `ps` does not show it",
            { set_peer_secret_file, |config| show_path(&config.replica_set.secret_file) };
        "peer-cert-file" FILE, Reload, "Certificate chain for TLS between members, in PEM; it must name this member's host",
            replica_set.cert_file = values::path(text) => show_path(value);
        "peer-key-file" FILE, Reload, "Its private key, in PEM, without a passphrase",
            replica_set.key_file = values::path(text) => show_path(value);
        "peer-ca-cert-file" FILE, Reload, "The CA that signs members' certificates, and no others",
            replica_set.ca_cert_file = values::path(text) => show_path(value);
        "announce-peer-address" ADDRESS, Restart, "Which entry of replica-set is this member, where it cannot tell by itself",
            replica_set.announce_peer_address = replica_set::address(text)? => replica_set::show(value);
        "announce-address" ADDRESS, Restart, "Host and port at which clients reach this member; by default its host in replica-set, and port",
            replica_set.announce_address = replica_set::address(text)? => replica_set::show(value);
        "announce-console-url" URL, Restart, "Where browsers reach this member's console; by default that host, and http-port",
            replica_set.announce_console_url = replica_set::url(text)? => value.as_deref().unwrap_or("");
    }
    "Sentinel" {
        "sentinel-port" PORT, Restart, "Port on which a member answers as a Redis Sentinel",
            sentinel.port = values::port(text)? => show_port(*value);
        "sentinel-name" NAME, Restart, "Name of the master that Sentinel clients ask for",
            sentinel.name = sentinel::name(text)? => value;
        "sentinel-password" PASSWORD, Restart, "Password of that port; by default it has none",
            { sentinel::set_password, |config| config.sentinel.password.iter().map(|_| "(redacted)").collect() };
        "sentinel-password-file" FILE, Restart, "Read that password from a file, so that `ps` does not show it",
            { sentinel::set_password_file, |config| show_path(&config.sentinel.password_file) };
        "sentinel-tls" YES_NO, Restart, "Serve that port over TLS, as tls-port is",
            sentinel.has_tls = Choice::parse(text)? => value.word();
        "announce-sentinel-address" ADDRESS, Restart, "Host and port at which clients reach that port; by default the announced host, and sentinel-port",
            sentinel.announce_address = replica_set::address(text)? => replica_set::show(value);
    }
    "Following Redis" {
        "replicaof" HOST_PORT, Restart, "Follow this Redis server as a read-only replica, until REPLICAOF NO ONE",
            source.address = source::address(text)? => source::show(value);
        "masteruser" NAME, Live, "User to sign in to it as",
            source.user = text.to_owned() => value;
        "masterauth" PASSWORD, Live, "Password to sign in to it with",
            { source::set_password, |config| config.source.password.iter().map(|_| "(redacted)").collect() };
        "masterauth-file" FILE, Reload, "Read that password from a file, so that `ps` does not show it",
            { source::set_password_file, |config| show_path(&config.source.password_file) };
        "tls-replication" YES_NO, Live, "Reach it over TLS, trusting tls-ca-cert-file and presenting any tls-cert-file",
            source.has_tls = Choice::parse(text)? => value.word();
        "psync-command" NAME, Live, "What it calls PSYNC, if that has been renamed, as on ElastiCache",
            source.psync_command = source::command(text)? => value;
    }
    "Console" {
        "console-read-only" YES_NO, Reload, "Refuse every write from the web console",
            console.read_only = Choice::parse(text)? => value.word();
        "console-guarded" YES_NO, Reload, "Ask for a reason for every write from the web console",
            console.guarded = Choice::parse(text)? => value.word();
        "console-hosts" NAMES, Reload, "Host names that the console answers to, besides localhost and its address",
            console.hosts = console::hosts(text)? => value.join(",");
    }
    "Monitoring" {
        "http-port" PORT, Restart, "Port for the web console, /healthz, /readyz and /metrics",
            http_port = values::port(text)? => show_port(*value);
        "http-tls" YES_NO, Restart, "Serve that port as HTTPS, with the TLS certificate",
            http_tls = Choice::parse(text)? => value.word();
        "metrics-max-series" N, Live, "Most per-stream and per-group series in /metrics",
            metrics_max_series = count(text, 0..=ANY)? => value;
        "ready-sync-timeout" TIME, Live, "/readyz fails while a sync has taken longer than this",
            ready_sync_timeout = period(text)? => show_seconds(*value);
        "slowlog-log-slower-than" TIME, Live, "SLOWLOG threshold; a bare number is microseconds, -1 is off",
            slowlog_log_slower_than = slow_threshold(text)?
                => value.map_or("-1".to_owned(), |time| time.as_micros().to_string());
        "slowlog-max-len" N, Live, "Commands that SLOWLOG keeps",
            slowlog_max_len = count(text, 0..=ANY)? => value;
        "loglevel" LEVEL, Live, "debug, verbose, notice, warning or nothing",
            loglevel = Choice::parse(text)? => value.word();
        "log-format" FORMAT, Restart, "text or json",
            log_format = Choice::parse(text)? => value.word();
        "logfile" FILE, Restart, "Append the log to this file, and not to standard error",
            process.logfile = values::path(text) => show_path(value);
        "pidfile" FILE, Restart, "Keep the process ID in this file",
            process.pidfile = values::path(text) => show_path(value);
        "supervised" MANAGER, Restart, "Tell a unit of Type=notify when the daemon is ready: systemd, auto or no",
            process.supervised = Choice::parse(text)? => value.word();
    }
    "Streams" {
        "stream-node-max-entries" N, Live, "Entries that a `~` trim removes at a time; 0 means whole segments",
            stream_node_max_entries = count(text, 0..=ANY)? => value;
        "stream-idmp-duration" TIME, Live, "How long an idempotent append is remembered",
            stream_idmp_duration = idmp_duration(text)? => show_seconds(*value);
        "stream-idmp-maxsize" N, Live, "Idempotent appends remembered for each producer",
            stream_idmp_maxsize = count(text, 1..=10_000)? => value;
        "notify-keyspace-events" FLAGS, Live, "Keyspace notifications to publish, as in Redis, such as KEA",
            notify_keyspace_events = KeyspaceEvents::parse(text)? => value;
    }
    "Limits" {
        "maxmemory" SIZE, Live, "Refuse to grow strings and collections past this; streams do not count; 0 is no limit",
            maxmemory = size(text, 0..=ANY)? => value;
        "maxclients" N, Live, "Most connections at once",
            limits.maxclients = count(text, 1..=u32::MAX.into())? => value;
        "proto-max-bulk-len" SIZE, Live, "Longest argument",
            limits.proto_max_bulk_len = size(text, MIB..=ANY)? => value;
        "max-entry-bytes" SIZE, Restart, "Largest entry, fields and values together",
            limits.max_entry_bytes = size(text, KIB..=512 * MIB)? => value;
        "max-arguments" N, Live, "Most arguments in a command",
            limits.max_arguments = count(text, 16..=i32::MAX as u64)? => value;
        "max-inline-bytes" SIZE, Live, "Longest inline command",
            limits.max_inline_bytes = size(text, KIB..=GIB)? => value;
        "client-query-buffer-limit" SIZE, Live, "Largest command, all arguments together",
            limits.client_query_buffer_limit = size(text, MIB..=ANY)? => value;
        "max-transaction-bytes" SIZE, Live, "Most bytes queued between MULTI and EXEC, or written by a script",
            limits.max_transaction_bytes = size(text, KIB..=ANY)? => value;
        "max-transaction-reply-bytes" SIZE, Live, "Most memory for the replies of one EXEC",
            limits.max_transaction_reply_bytes = size(text, KIB..=ANY)? => value;
        "max-script-time" TIME, Live, "Stop a Lua script that runs longer than this",
            limits.max_script_time = period(text)? => show_seconds(*value);
        "max-script-memory" SIZE, Live, "Stop a Lua script that uses more memory than this",
            limits.max_script_memory = size(text, MIB..=GIB)? => value;
        "script-cache-bytes" SIZE, Live, "Memory for compiled Lua scripts; the least recently used go first",
            limits.script_cache_bytes = size(text, KIB..=ANY)? => value;
        "pubsub-buffer-bytes" SIZE, Live, "Drop a subscriber or a monitor that is this far behind",
            limits.pubsub_buffer_bytes = size(text, KIB..=ANY)? => value;
        "client-write-timeout" TIME, Live, "Drop a client that takes none of its reply for this long",
            limits.client_write_timeout = period(text)? => show_seconds(*value);
        "timeout" TIME, Live, "Drop a client that is idle for this long; 0 never does",
            limits.timeout = units::duration(text, SECOND)? => show_seconds(*value);
    }
    "Storage" {
        "cache-bytes" SIZE, Restart, "Memory for decoded blocks and segment indexes",
            storage.cache_bytes = size(text, 0..=ANY)? => value;
        "block-bytes" SIZE, Restart, "Entries compressed and checksummed together, before compression",
            storage.block_bytes = size(text, 64..=16 * MIB)? => value;
        "segment-max-bytes" SIZE, Restart, "Largest segment file",
            storage.segment_max_bytes = size(text, 256..=ANY)? => value;
        "segment-run-bytes" SIZE, Restart, "New entries that a stream gathers before they move to its segment",
            storage.segment_run_bytes = size(text, 64..=GIB)? => value;
        "log-file-bytes" SIZE, Restart, "Size of each commit log file",
            storage.log_file_bytes = size(text, KIB..=GIB)? => value;
        "log-max-bytes" SIZE, Restart, "Size of the whole commit log, which bounds the work of a restart",
            storage.log_max_bytes = size(text, 2 * KIB..=ANY)? => value;
        "checkpoint-interval" TIME, Restart, "Longest time between checkpoints while there are changes",
            storage.checkpoint_interval = period(text)? => show_seconds(*value);
    }
    "Accepted so that a Redis command line carries over" {
        "appendonly" YES_NO, Live, "No effect: every write is logged",
            { accepted::appendonly, |_| "yes".to_owned() };
        "save" POINTS, Live, "No effect: there are no snapshots",
            { accepted::save, |_| String::new() };
        "maxmemory-policy" POLICY, Live, "Only noeviction: no key is ever evicted",
            { accepted::maxmemory_policy, |_| "noeviction".to_owned() };
        "databases" N, Restart, "At most 16; there are always 16",
            { accepted::databases, |_| "16".to_owned() };
    }
};

fn set_password(config: &mut Config, text: &str) -> Result<(), BadValue> {
    config.requirepass = (!text.is_empty()).then(|| Secret::new(text));
    config.requirepass_file = None;
    Ok(())
}

fn set_password_file(config: &mut Config, text: &str) -> Result<(), BadValue> {
    if let Some(path) = values::path(text) {
        config.requirepass = Some(Secret::read(&path)?);
        config.requirepass_file = Some(path);
    }
    Ok(())
}

fn set_peer_secret(config: &mut Config, text: &str) -> Result<(), BadValue> {
    config.replica_set.secret = (!text.is_empty()).then(|| Secret::new(text));
    config.replica_set.secret_file = None;
    Ok(())
}

fn set_peer_secret_file(config: &mut Config, text: &str) -> Result<(), BadValue> {
    if let Some(path) = values::path(text) {
        config.replica_set.secret = Some(Secret::read(&path)?);
        config.replica_set.secret_file = Some(path);
    }
    Ok(())
}

fn slow_threshold(text: &str) -> Result<Option<Duration>, BadValue> {
    match text.trim() {
        "-1" | "off" => Ok(None),
        text => units::duration(text, Duration::from_micros(1)).map(Some),
    }
}

fn thread_count(text: &str) -> Result<Option<usize>, BadValue> {
    if text.trim().eq_ignore_ascii_case("auto") { Ok(None) } else { count(text, 1..=128).map(Some) }
}

/// The kernel takes whole seconds, up to about nine hours.
fn keepalive(text: &str) -> Result<Duration, BadValue> {
    let time = units::duration(text, SECOND)?;
    Ok(if time.is_zero() { time } else { Duration::from_secs(time.as_secs().clamp(1, 32_767)) })
}

fn idmp_duration(text: &str) -> Result<Duration, BadValue> {
    let range = 1..=86_400;
    let seconds = match units::duration(text, SECOND) {
        Ok(time) if time.subsec_nanos() == 0 => units::within(Some(time.as_secs().into()), &range),
        _ => count(text, range).map_err(|bad| bad.fix("give whole seconds, like 100, 10m or 1d")),
    };
    seconds.map(Duration::from_secs)
}

fn all_channels(text: &str) -> Result<bool, BadValue> {
    match text.trim().to_ascii_lowercase().as_str() {
        "allchannels" => Ok(true),
        "resetchannels" => Ok(false),
        _ => Err(BadValue::new(
            "argument(s) must be one of the following: allchannels, resetchannels",
        )),
    }
}
