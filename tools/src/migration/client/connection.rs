//! A connection to one server: signing in, and finding the master behind a Sentinel.

use std::collections::BTreeMap;
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use rustls::{ClientConfig, ClientConnection, StreamOwned};

use super::reply::Reply;
use super::tls::{TlsOptions, server_name};
use super::url::{Address, Url};
use super::wire::{Transport, Wire};
use crate::connection_errors::in_plain_words;
use crate::migration::Result;
use crate::outcome::Failure;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_TIMEOUT: Duration = Duration::from_secs(300);
/// The environment variable for the password, as in redis-cli. It keeps the password out of the
/// list of processes.
const PASSWORD_VARIABLE: &str = "REDISCLI_AUTH";

pub struct Server {
    pub wire: Wire,
    /// A second handle to the wire's socket, for its time limits.
    socket: Socket,
    tls: Option<Arc<ClientConfig>>,
    selected: u64,
    /// Its address is this server's, also where the user gave a Sentinel's.
    pub url: Url,
    /// The major and minor version of Redis that the server is, or is compatible with.
    pub version: (u32, u32),
    /// The database that the URL names, if it names one.
    pub database: Option<u64>,
    pub is_thalweg: bool,
    pub is_cluster: bool,
    is_sentinel: bool,
    /// Changes when the server restarts. Some proxies have none.
    pub run_id: String,
    /// How the user named the server, which stays the same across a failover.
    pub label: String,
}

enum Socket {
    Tcp(TcpStream),
    Unix(UnixStream),
}

impl TlsOptions {
    /// Connects to the server, or to its master if it is a Sentinel.
    pub fn connect(&self, url: &str) -> Result<Server> {
        self.connect_beside(url, url)
    }

    /// As [`connect`](Self::connect), where the options may be meant for the `other` server alone.
    pub fn connect_beside(&self, url: &str, other: &str) -> Result<Server> {
        let url = Url::parse(url)
            .map_err(|cause| Failure::Usage(format!("cannot use the server's URL: {cause}")))?;
        if self.is_given() && !url.is_tls && !Url::parse(other).is_ok_and(|it| it.is_tls) {
            return Err(Failure::Usage("certificates and --insecure need a rediss:// URL".into()));
        }
        let tls = self.config(&url)?;
        let server = Server::connect(url, tls)?;
        if server.is_sentinel { server.master() } else { Ok(server) }
    }
}

impl Server {
    fn connect(url: Url, tls: Option<Arc<ClientConfig>>) -> Result<Self> {
        let label = url.address.to_string();
        let (socket, transport) = open(&url.address, tls.as_ref())?;
        let mut server = Self {
            wire: Wire::new(transport, label.clone()),
            socket,
            tls,
            selected: 0,
            database: url.database,
            url,
            version: (0, 0),
            is_thalweg: false,
            is_cluster: false,
            is_sentinel: false,
            run_id: String::new(),
            label,
        };
        server.set_timeout(CONNECT_TIMEOUT)?;
        server.greet().map_err(|failure| server.with_tls_hint(failure))?;
        server.set_timeout(REPLY_TIMEOUT)?;
        Ok(server)
    }

    fn greet(&mut self) -> Result<()> {
        // A Sentinel often has no users of its own, and the password is then for its master.
        let signed_in = self.sign_in();
        let mut info = match self.info("server") {
            Ok(info) => info,
            Err(failure) => return signed_in.and(Err(failure)),
        };
        let mode = info.remove("redis_mode").or_else(|| info.remove("server_mode"));
        self.is_sentinel = mode.as_deref() == Some("sentinel");
        self.is_cluster = mode.as_deref() == Some("cluster");
        self.is_thalweg = info.contains_key("thalweg_version");
        self.run_id = info.remove("run_id").unwrap_or_default();
        let version = info.get("redis_version").map_or("", String::as_str);
        let mut parts = version.split('.').map_while(|it| it.parse().ok());
        self.version = parts.next().zip(parts.next()).ok_or(Failure::Reply("a version"))?;
        if self.is_sentinel {
            return Ok(());
        }
        signed_in?;
        let database = self.database.unwrap_or(0);
        let missing = || Failure::Usage(format!("the server has no database {database}"));
        self.try_select(database)?.then_some(()).ok_or_else(missing)
    }

    /// A Redis that gets TLS on a plain port waits for more, and one that gets none hangs up.
    fn with_tls_hint(&self, failure: Failure) -> Failure {
        match &failure {
            Failure::Server { cause, .. } if cause.kind() != io::ErrorKind::InvalidData => {
                let hint = match self.url.is_tls {
                    true => "if the port has no TLS, use redis://",
                    false => "if the port has TLS, use rediss://",
                };
                self.wire.rejected(format!("{}; {hint}", in_plain_words(cause)))
            }
            _ => failure,
        }
    }

    fn sign_in(&mut self) -> Result<()> {
        let from_variable = env::var_os(PASSWORD_VARIABLE).map(OsStringExt::into_vec);
        let from_variable = from_variable.filter(|it| !it.is_empty());
        let Url { user, password, is_lone_word, .. } = self.url.clone();
        let Some(password) = password.as_ref().or(from_variable.as_ref()) else {
            return user.map_or(Ok(()), |user| self.authenticate(&[b"AUTH", &user, b""]).map(drop));
        };
        let first = match &user {
            Some(user) => self.authenticate(&[b"AUTH", user, password]),
            None => self.authenticate(&[b"AUTH", password]),
        };
        // `redis://USER@HOST` with the password in the variable is the only way to name a user and
        // keep the password secret. It is tried second, since servers log the names of users.
        match from_variable.as_ref().filter(|it| is_lone_word && *it != password) {
            Some(secret) if !matches!(first, Ok(true)) => {
                self.authenticate(&[b"AUTH", password, secret]).or(first).map(drop)
            }
            _ => first.map(drop),
        }
    }

    /// False if the server wants no password. redis-cli goes on then, too.
    fn authenticate(&mut self, words: &[&[u8]]) -> Result<bool> {
        match self.try_call(words)? {
            Reply::Error(message) if message.contains("without any password") => Ok(false),
            // The server's own words are left out, since they may quote the password.
            Reply::Error(_) => Err(self.wire.rejected("the user or the password is wrong".into())),
            _ => Ok(true),
        }
    }

    /// The master that this Sentinel watches.
    fn master(mut self) -> Result<Self> {
        let masters = self.call(&["SENTINEL", "MASTERS"])?;
        let names = masters.items()?.iter().map(|it| it.field("name")?.text());
        let names = names.collect::<Result<Vec<_>>>()?;
        let chosen = match &self.url.master {
            Some(wanted) => names.iter().find(|it| it.as_bytes() == wanted),
            None => names.first().filter(|_| names.len() == 1),
        };
        let Some(name) = chosen else {
            return Err(self.wire.rejected(format!(
                "this is a Sentinel, whose masters are {names:?}; choose one with ?master=NAME \
                 at the end of the URL"
            )));
        };
        let address = self.call(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", name])?;
        let mut master = self.connect_to(address_of(address.at(0)?, address.at(1)?)?)?;
        if master.info("replication")?.get("role").is_none_or(|role| role != "master") {
            let problem = "the Sentinel calls it the master, and it is not; wait for the failover";
            return Err(master.wire.rejected(problem.into()));
        }
        master.label = format!("{name} at {}", self.label);
        Ok(master)
    }

    /// Connects to another server of the same deployment, as the same user.
    pub fn connect_to(&self, address: Address) -> Result<Self> {
        Self::connect(Url { address, ..self.url.clone() }, self.tls.clone())
    }

    /// Limits each later read and write. After a timeout the connection is of no more use.
    pub fn set_timeout(&mut self, timeout: Duration) -> Result<()> {
        let timeout = Some(timeout.max(Duration::from_millis(1)));
        match &self.socket {
            Socket::Tcp(it) => it.set_read_timeout(timeout).and(it.set_write_timeout(timeout)),
            Socket::Unix(it) => it.set_read_timeout(timeout).and(it.set_write_timeout(timeout)),
        }
        .map_err(|cause| Failure::Server { address: self.url.address.to_string(), cause })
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

    /// Sends one command. An error in reply is a failure.
    pub fn call(&mut self, words: &[impl AsRef<[u8]>]) -> Result<Reply> {
        match self.try_call(words)? {
            Reply::Error(message) => Err(self.wire.rejected(message)),
            reply => Ok(reply),
        }
    }

    /// Like [`Self::call`], but an error that is only about this command is a reply.
    pub fn try_call(&mut self, words: &[impl AsRef<[u8]>]) -> Result<Reply> {
        self.wire.begin(words.len());
        words.iter().for_each(|word| self.wire.word(word.as_ref()));
        self.wire.flush()?;
        Reply::read(&mut self.wire)
    }

    /// Says whether the server has that database.
    pub fn try_select(&mut self, database: u64) -> Result<bool> {
        if self.selected != database {
            match self.try_call(&["SELECT", &database.to_string()])? {
                Reply::Error(message) if message.starts_with("ERR") => return Ok(false),
                Reply::Error(message) => return Err(self.wire.rejected(message)),
                _ => self.selected = database,
            }
        }
        Ok(true)
    }

    pub fn selected(&self) -> u64 {
        self.selected
    }

    /// The fields of one section of INFO.
    pub fn info(&mut self, section: &str) -> Result<BTreeMap<String, String>> {
        let text = self.call(&["INFO", section])?.text()?;
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        Ok(fields.map(|(name, it)| (name.into(), it.into())).collect())
    }
}

/// An address as a server gives it.
pub fn address_of(host: &Reply, port: &Reply) -> Result<Address> {
    let port = port.integer()?.try_into().map_err(|_| Failure::Reply("a port"))?;
    Ok(Address::Tcp { host: host.text()?, port })
}

fn open(
    address: &Address,
    tls: Option<&Arc<ClientConfig>>,
) -> Result<(Socket, Box<dyn Transport>)> {
    let broken = |cause| Failure::Server { address: address.to_string(), cause };
    let (host, port) = match address {
        Address::Tcp { host, port } => (host.as_str(), *port),
        Address::Unix(path) => {
            let stream = UnixStream::connect(path).map_err(broken)?;
            return Ok((Socket::Unix(stream.try_clone().map_err(broken)?), Box::new(stream)));
        }
    };
    let stream = connect_tcp(host, port).map_err(broken)?;
    let socket = Socket::Tcp(stream.try_clone().map_err(broken)?);
    let Some(config) = tls else {
        return Ok((socket, Box::new(stream)));
    };
    let session = ClientConnection::new(config.clone(), server_name(host)?);
    let session = session.map_err(|cause| broken(io::Error::other(cause)))?;
    Ok((socket, Box::new(StreamOwned::new(session, stream))))
}

fn connect_tcp(host: &str, port: u16) -> io::Result<TcpStream> {
    let mut outcome = Err(io::Error::other("the host has no address"));
    for address in (host, port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    outcome.and_then(|stream| stream.set_nodelay(true).map(|()| stream))
}
