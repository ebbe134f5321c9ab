//! A connection to a Redis server, with passwords and TLS.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use clap::Args;
use redis::{
    Client, ClientTlsConfig, Cmd, Connection, ConnectionAddr, IntoConnectionInfo, Pipeline,
    ProtocolVersion, RedisError, TlsCertificates, Value, cmd,
};
use rustls::crypto::CryptoProvider;

use super::Result;
use super::reply::Reply;
use super::tls_errors::{check_authorities, check_identity};
use crate::outcome::Failure;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_TIMEOUT: Duration = Duration::from_secs(300);
/// The environment variable for the password, as in redis-cli. It keeps the password out of the
/// list of processes.
const PASSWORD_VARIABLE: &str = "REDISCLI_AUTH";

/// The TLS files for a connection.
#[derive(Args)]
#[command(
    after_help = "A URL is redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], or rediss://... for TLS.\n\
                  Without a password in it, that in REDISCLI_AUTH is used."
)]
pub struct TlsOptions {
    /// Trust the authorities in this PEM file [default: the system's]
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// Present this client certificate
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// The client certificate's private key
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
}

pub struct Server {
    client: Client,
    connection: Connection,
    selected: u64,
    /// The major and minor version of Redis that the server is, or is compatible with.
    pub version: (u32, u32),
    /// The database that the URL names, if it names one.
    pub database: Option<u64>,
}

impl TlsOptions {
    /// No error repeats the URL, which may hold a password.
    pub fn connect(&self, url: &str) -> Result<Server> {
        let unusable = |cause| Failure::Usage(format!("cannot use the server's URL: {cause}"));
        let info = url.into_connection_info().map_err(unusable)?;
        let mut settings = info.redis_settings().clone();
        if let (None, Ok(password)) = (settings.password(), env::var(PASSWORD_VARIABLE)) {
            settings = settings.set_password(password);
        }
        let names_database = redis::parse_redis_url(url).is_some_and(|url| match info.addr() {
            ConnectionAddr::Unix(_) => url.query_pairs().any(|(name, _)| name == "db"),
            _ => !url.path().trim_matches('/').is_empty(),
        });
        let database = names_database.then_some(settings.db().cast_unsigned());
        let info = info.set_redis_settings(settings.set_protocol(ProtocolVersion::RESP2));

        let client = if matches!(info.addr(), ConnectionAddr::TcpTls { .. }) {
            #[allow(deprecated, reason = "the daemon's provider, which builds quickly")]
            let provider = rustls::crypto::ring::default_provider();
            let certificates = self.certificates(&provider)?;
            // This fails only if a crypto provider is installed already.
            let _ = provider.install_default();
            Client::build_with_tls(info, certificates)
                .map_err(|cause| Failure::Usage(format!("cannot use the certificates: {cause}")))?
        } else if self.cacert.is_some() || self.cert.is_some() {
            return Err(Failure::Usage("certificates need a rediss:// URL".into()));
        } else {
            Client::open(info).map_err(unusable)?
        };
        Server::connect(client, database)
    }

    fn certificates(&self, provider: &CryptoProvider) -> Result<TlsCertificates> {
        let read = |path: &Path| {
            fs::read(path)
                .map_err(|cause| Failure::Input { source_name: path.display().to_string(), cause })
        };
        let client_tls = match (&self.cert, &self.key) {
            (Some(cert), Some(key)) => {
                Some(ClientTlsConfig { client_cert: read(cert)?, client_key: read(key)? })
            }
            _ => None,
        };
        let root_cert = self.cacert.as_deref().map(read).transpose()?;
        let usage = |problem: &str| Failure::Usage(problem.into());
        client_tls.iter().try_for_each(|it| check_identity(it, provider)).map_err(usage)?;
        root_cert.iter().try_for_each(|it| check_authorities(it)).map_err(usage)?;
        Ok(TlsCertificates { client_tls, root_cert })
    }
}

impl Server {
    fn connect(client: Client, database: Option<u64>) -> Result<Self> {
        let connection = client
            .get_connection_with_timeout(CONNECT_TIMEOUT)
            .and_then(|connection| {
                connection.set_read_timeout(Some(REPLY_TIMEOUT))?;
                connection.set_write_timeout(Some(REPLY_TIMEOUT))?;
                Ok(connection)
            })
            .map_err(|cause| failure(&client, cause))?;
        let mut server =
            Self { client, connection, selected: database.unwrap_or(0), version: (0, 0), database };
        let info = server.info("server")?;
        let version = info.get("redis_version").map_or("", String::as_str);
        let mut parts = version.split('.').map_while(|it| it.parse().ok());
        server.version = (parts.next().zip(parts.next())).ok_or(Failure::Reply("a version"))?;
        Ok(server)
    }

    pub fn connect_again(&self) -> Result<Self> {
        Self::connect(self.client.clone(), self.database)
    }

    pub fn require_version(&self, task: &str, (major, minor): (u32, u32)) -> Result<()> {
        if self.version >= (major, minor) {
            return Ok(());
        }
        Err(Failure::Usage(format!(
            "{task} needs Redis {major}.{minor} or later, and the server is {}.{}",
            self.version.0, self.version.1
        )))
    }

    pub(super) fn call(&mut self, command: &Cmd) -> Result<Value> {
        let reply = command.query::<Value>(&mut self.connection);
        (reply.and_then(Value::extract_error)).map_err(|cause| failure(&self.client, cause))
    }

    /// Like [`Self::call`], with `None` for an error that [`is_absence`].
    pub(super) fn call_if_there(&mut self, command: &Cmd) -> Result<Option<Value>> {
        match self.call(command) {
            Err(error) if is_absence(&error) => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// The array of the replies. It fails if any of them is an error.
    pub(super) fn call_all(&mut self, commands: &Pipeline) -> Result<Value> {
        if commands.is_empty() {
            return Ok(Value::Array(Vec::new()));
        }
        let replies = commands.query::<Value>(&mut self.connection);
        (replies.and_then(Value::extract_error)).map_err(|cause| failure(&self.client, cause))
    }

    /// Says whether the server has that database.
    pub(super) fn try_select(&mut self, database: u64) -> Result<bool> {
        if self.selected != database && self.call_if_there(cmd("SELECT").arg(database))?.is_some() {
            self.selected = database;
        }
        Ok(self.selected == database)
    }

    pub(super) fn select(&mut self, database: u64) -> Result<()> {
        let missing = || Failure::Usage(format!("the server has no database {database}"));
        self.try_select(database)?.then_some(()).ok_or_else(missing)
    }

    /// The fields of one section of INFO.
    pub fn info(&mut self, section: &str) -> Result<BTreeMap<String, String>> {
        let text = Reply(&self.call(cmd("INFO").arg(section))?).text()?;
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        Ok(fields.map(|(name, it)| (name.into(), it.into())).collect())
    }
}

/// Whether the server answered that the stream, the group or the database is not there.
pub fn is_absence(failure: &Failure) -> bool {
    let Failure::Server { cause, .. } = failure else {
        return false;
    };
    matches!(cause.code(), Some("WRONGTYPE" | "NOGROUP"))
        || matches!(cause.detail(), Some("no such key" | "DB index is out of range"))
}

fn failure(client: &Client, cause: RedisError) -> Failure {
    // A pipeline's error lists every command that failed, and the first is the cause.
    let first = cause.clone().into_server_errors();
    let first = first.and_then(|errors| Some(errors.first()?.1.clone().into()));
    Failure::Server {
        address: client.get_connection_info().addr().to_string(),
        cause: first.unwrap_or(cause),
    }
}
