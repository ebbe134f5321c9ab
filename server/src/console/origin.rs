//! Checks that a request is meant for this daemon, and comes from its own pages.

use std::net::IpAddr;

use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri};

use super::problem::Problem;
use crate::config::{Config, ReplicaSetConfig};

/// Anyone can point a name of theirs at this address, and a browser would then let their pages read
/// the console. The port is not checked, since tunnels and proxies change it.
pub(super) fn check_host(headers: &HeaderMap, config: &Config) -> Result<(), Problem> {
    if names_own_host(headers, config) {
        return Ok(());
    }
    Err(Problem::new(
        StatusCode::MISDIRECTED_REQUEST,
        "The console does not answer to this host name. If it should, add the name to console-hosts.",
    ))
}

pub fn names_own_host(headers: &HeaderMap, config: &Config) -> bool {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    host.is_some_and(|host| is_own_host(host, config))
}

fn is_own_host(header: &str, config: &Config) -> bool {
    let authority = header.parse::<Authority>().ok();
    let Some(authority) = authority.filter(|_| !header.contains('@')) else {
        return false;
    };
    let host = authority.host().trim_matches(['[', ']']).trim_end_matches('.');
    let is_listed = |host: &str| {
        config.console.hosts.iter().any(|it| it.eq_ignore_ascii_case(host))
            || is_announced(host, &config.replica_set)
    };
    match host.parse::<IpAddr>() {
        Ok(address) => {
            address.to_canonical().is_loopback()
                || config.bind.ips().any(|ip| ip == address.to_canonical())
                || config.bind.has_wildcard()
                || is_listed(&address.to_string())
        }
        Err(_) => host.eq_ignore_ascii_case("localhost") || is_listed(host),
    }
}

/// Other members link to this console by one of these names, which only its operator can set.
fn is_announced(host: &str, set: &ReplicaSetConfig) -> bool {
    let url = set.announce_console_url.as_ref().and_then(|it| it.parse::<Uri>().ok());
    let of_url = url.as_ref().and_then(Uri::host).map(|it| it.trim_matches(['[', ']']));
    let hosts = set.members.iter().chain(&set.announce_address).map(|it| it.host.as_str());
    hosts.chain(of_url).any(|it| it.trim_end_matches('.').eq_ignore_ascii_case(host))
}

/// Refuses a write that the browser says another site asked for, and says whether the browser named
/// the console itself. The form's token covers browsers that say nothing.
pub(super) fn check_same_site(headers: &HeaderMap) -> Result<bool, Problem> {
    let is_own_site = (headers.get("sec-fetch-site")).is_none_or(|site| site == "same-origin");
    let is_own_origin = headers.get(ORIGIN).is_none_or(|origin| {
        let authority = origin.to_str().ok().and_then(|it| it.split_once("://"));
        let pair = authority.zip(headers.get(HOST));
        pair.is_some_and(|((_, authority), host)| {
            host.as_bytes().eq_ignore_ascii_case(authority.as_bytes())
        })
    });
    if is_own_site && is_own_origin {
        Ok(headers.contains_key(ORIGIN))
    } else {
        Err(Problem::forbidden("The request came from another site, and was refused."))
    }
}

/// Whether the browser reached the console over HTTPS, the daemon's or a proxy's.
pub(super) fn is_secure(headers: &HeaderMap, config: &Config) -> bool {
    config.http_tls || headers.get(ORIGIN).is_some_and(|it| it.as_bytes().starts_with(b"https:"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_loopback_the_bound_address_or_listed() {
        let mut config = Config::default();
        config.console.hosts = vec!["ops.example".into()];
        for own in ["localhost:1", "LOCALHOST.", "127.0.0.1", "[::1]:80", "Ops.Example:443"] {
            assert!(is_own_host(own, &config), "{own}");
        }
        for foreign in ["", "localhost.example", "a@localhost", "a.ops.example", "192.0.2.1"] {
            assert!(!is_own_host(foreign, &config), "{foreign}");
        }
        config.bind = std::net::Ipv4Addr::UNSPECIFIED.into();
        assert!(is_own_host("192.0.2.1:80", &config));
        assert!(!is_own_host("other.example", &config));
    }

    #[test]
    fn a_member_answers_to_the_names_that_others_link_to() {
        let mut config = Config::default();
        let set = &mut config.replica_set;
        set.members.extend(crate::config::Address::parse("db1.example:8001"));
        set.announce_address = crate::config::Address::parse("outer.example:6379");
        set.announce_console_url = Some("https://Ops.example:8443/".into());
        for own in ["db1.example:9121", "outer.example:9121", "ops.example:8443"] {
            assert!(is_own_host(own, &config), "{own}");
        }
        assert!(!is_own_host("db1.example.net", &config));
    }
}
