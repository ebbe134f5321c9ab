//! The addresses on which every port listens, written as for Redis.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::units::BadValue;

const MAX_ADDRESSES: usize = 16;

/// One address or more.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bind(Vec<BindAddress>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BindAddress {
    pub ip: IpAddr,
    /// Whether it is left out on a machine that lacks it. Such an address starts with `-`.
    pub is_optional: bool,
    /// Whether it is `::*`. Plain `::` also takes IPv4 clients, where the system allows.
    pub is_ipv6_only: bool,
}

impl Bind {
    pub(super) fn parse(text: &str) -> Result<Self, BadValue> {
        let words = text.split(|it: char| it.is_whitespace() || it == ',');
        let mut addresses: Vec<BindAddress> = Vec::new();
        for word in words.filter(|word| !word.is_empty()) {
            let address = BindAddress::parse(word).ok_or_else(|| {
                BadValue::new("argument must be IP addresses")
                    .fix("write it like 0.0.0.0 or 127.0.0.1 -::1, without a port")
            })?;
            match addresses.iter_mut().find(|it| it.ip == address.ip) {
                Some(same) => same.is_optional &= address.is_optional,
                None => addresses.push(address),
            }
            if addresses.len() > MAX_ADDRESSES {
                return Err(BadValue::new(format!(
                    "at most {MAX_ADDRESSES} addresses are allowed"
                )));
            }
        }
        if addresses.is_empty() {
            let fix = "to serve only a Unix socket, set port to off";
            return Err(BadValue::new("argument must name an address").fix(fix));
        }
        let mut bind = Self(addresses);
        // Otherwise `::` would take the port from the IPv4 addresses beside it.
        if bind.ips().any(|ip| ip.is_ipv4()) {
            bind.keep_ipv6_apart();
        }
        Ok(bind)
    }

    /// Makes `::` mean what it does in Redis.
    pub(super) fn keep_ipv6_apart(&mut self) {
        self.0.iter_mut().for_each(|it| it.is_ipv6_only = it.ip == Ipv6Addr::UNSPECIFIED);
    }

    pub fn addresses(&self) -> &[BindAddress] {
        &self.0
    }

    pub fn ips(&self) -> impl Iterator<Item = IpAddr> {
        self.0.iter().map(|it| it.ip.to_canonical())
    }

    pub fn has_wildcard(&self) -> bool {
        self.ips().any(|ip| ip.is_unspecified())
    }
}

impl BindAddress {
    pub(super) fn parse(word: &str) -> Option<Self> {
        let host = word.strip_prefix('-').unwrap_or(word);
        let ip = match host.trim_start_matches('[').trim_end_matches(']') {
            "localhost" => Ipv4Addr::LOCALHOST.into(),
            "*" => Ipv4Addr::UNSPECIFIED.into(),
            "::*" => Ipv6Addr::UNSPECIFIED.into(),
            ip => ip.parse().ok()?,
        };
        Some(Self { ip, is_optional: host != word, is_ipv6_only: host == "::*" })
    }
}

impl From<Ipv4Addr> for Bind {
    fn from(ip: Ipv4Addr) -> Self {
        Self(vec![BindAddress { ip: ip.into(), is_optional: false, is_ipv6_only: false }])
    }
}

impl fmt::Display for Bind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, address) in self.0.iter().enumerate() {
            let space = if index > 0 { " " } else { "" };
            let dash = if address.is_optional { "-" } else { "" };
            let star = if address.is_ipv6_only { "*" } else { "" };
            write!(f, "{space}{dash}{}{star}", address.ip)?;
        }
        Ok(())
    }
}
