//! A server's URL, read as redis-cli reads it.
//!
//! That is not how a URL library reads it: a lone word before the `@` is a password, and a password
//! may hold `/`, `?` and `#` as they are. No error quotes the URL, since it may hold a password.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

const DEFAULT_PORT: u16 = 6379;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    Tcp { host: String, port: u16 },
    Unix(PathBuf),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { host, port } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp { host, port } => write!(f, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

#[derive(Clone)]
pub struct Url {
    pub address: Address,
    pub is_tls: bool,
    pub user: Option<Vec<u8>>,
    pub password: Option<Vec<u8>>,
    /// Whether the password stood alone before the `@`, so that it could be meant as a user's name.
    pub is_lone_word: bool,
    pub database: Option<u64>,
    /// Which of a Sentinel's masters is meant.
    pub master: Option<Vec<u8>>,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (scheme, rest) = text.trim().split_once(':').unwrap_or_default();
        match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//")) {
            ("redis" | "valkey", Some(rest)) => Self::parse_tcp(rest, false),
            ("rediss" | "valkeys", Some(rest)) => Self::parse_tcp(rest, true),
            ("unix" | "redis+unix" | "valkey+unix", path) => Self::parse_unix(path.unwrap_or(rest)),
            _ => Err("it must start with redis://, rediss://, valkey://, valkeys:// or unix://"),
        }
    }

    fn parse_tcp(text: &str, is_tls: bool) -> Result<Self, &'static str> {
        let (credentials, rest) = text.rsplit_once('@').unwrap_or(("", text));
        let (rest, query) = split_query(rest);
        let (host_and_port, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (user, password) = credentials.split_once(':').unwrap_or(("", credentials));
        Ok(Self {
            address: parse_address(host_and_port)?,
            is_tls,
            user: decoded(user),
            password: decoded(password),
            is_lone_word: !credentials.contains(':'),
            database: parse_database(path.trim_matches('/'))?
                .or(parse_database(parameter(query, "db"))?),
            master: decoded(parameter(query, "master")),
        })
    }

    fn parse_unix(text: &str) -> Result<Self, &'static str> {
        let (path, query) = split_query(text);
        let path = path.strip_prefix("localhost").filter(|it| it.starts_with('/')).unwrap_or(path);
        let path = decoded(path).ok_or("it names no socket")?;
        // As in any query, a plus stands for a space.
        let value = |name| decoded(&parameter(query, name).replace('+', " "));
        Ok(Self {
            address: Address::Unix(OsString::from_vec(path).into()),
            is_tls: false,
            user: value("user"),
            password: value("pass"),
            is_lone_word: false,
            database: parse_database(parameter(query, "db"))?,
            master: value("master"),
        })
    }
}

fn split_query(text: &str) -> (&str, &str) {
    let text = text.split_once('#').map_or(text, |it| it.0);
    text.split_once('?').unwrap_or((text, ""))
}

/// Empty if the query lacks it.
fn parameter<'a>(query: &'a str, name: &str) -> &'a str {
    let mut pairs = query.split('&').filter_map(|it| it.split_once('='));
    pairs.find(|it| it.0 == name).map_or("", |it| it.1)
}

fn decoded(text: &str) -> Option<Vec<u8>> {
    (!text.is_empty()).then(|| percent_decode_str(text).collect())
}

fn parse_database(text: &str) -> Result<Option<u64>, &'static str> {
    let number = (!text.is_empty()).then(|| text.parse());
    number.transpose().map_err(|_| "the database must be a number")
}

fn parse_address(text: &str) -> Result<Address, &'static str> {
    let (host, port) = match text.strip_prefix('[') {
        Some(rest) => {
            let (host, rest) = rest.split_once(']').ok_or("an IPv6 address lacks its ]")?;
            (host, rest.strip_prefix(':').unwrap_or(rest))
        }
        None if text.matches(':').count() > 1 => return Err("put an IPv6 address in [brackets]"),
        None => text.split_once(':').unwrap_or((text, "")),
    };
    let port = match port {
        "" => DEFAULT_PORT,
        port => port.parse().map_err(|_| "the port must be a number up to 65535")?,
    };
    if host.is_empty() {
        return Err("it names no host");
    }
    Ok(Address::Tcp { host: host.into(), port })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> String {
        let url = Url::parse(text).unwrap();
        let [user, password] =
            [url.user, url.password].map(|it| String::from_utf8(it.unwrap_or_default()).unwrap());
        format!("{} {} {user}|{password} {:?}", url.address, url.is_tls, url.database)
    }

    #[test]
    fn urls_mean_what_they_mean_to_redis_cli() {
        for (url, meaning) in [
            ("redis://h", "h:6379 false | None"),
            ("REDIS://secret@h:1/", "h:1 false |secret None"),
            ("valkey://:secret@h:1/3", "h:1 false |secret Some(3)"),
            ("rediss://bob:p%40%3A%2fs%25@h/2?x=1", "h:6379 true bob|p@:/s% Some(2)"),
            ("valkeys://bob:a+b:c/d#e?f@g@[::1]:7", "[::1]:7 true bob|a+b:c/d#e?f@g None"),
            ("redis://bob:@[::1]", "[::1]:6379 false bob| None"),
            ("unix:///run/a%20b.sock?db=4&user=u&pass=p+q", "/run/a b.sock false u|p q Some(4)"),
            ("redis+unix:/run/r.sock", "/run/r.sock false | None"),
        ] {
            assert_eq!(read(url), meaning, "{url}");
        }
    }

    #[test]
    fn a_bad_url_is_explained() {
        for (url, cause) in [
            ("h:6379", "must start with"),
            ("http://h", "must start with"),
            ("redis://secret@", "no host"),
            ("redis://::1", "brackets"),
            ("redis://[::1", "lacks its ]"),
            ("redis://h:70000", "port"),
            ("redis://h/zero", "database"),
            ("unix://", "no socket"),
        ] {
            assert!(Url::parse(url).err().unwrap().contains(cause), "{url}");
        }
    }
}
