//! Finding which of the listed addresses is this daemon's.

use std::net::UdpSocket;
use std::time::Duration;

use tokio::net::lookup_host;
use tokio::time::timeout;

use super::error::MemberError;
use crate::config::{Address, Bind, Config};

const LOOKUP_TIME: Duration = Duration::from_secs(10);

/// The listed address that leads to this daemon's peer port. The names of other members need not
/// resolve, since they may not have been started yet.
pub async fn find_own_address(config: &Config) -> Result<Address, MemberError> {
    let set = &config.replica_set;
    if let Some(announced) = &set.announce_peer_address {
        return Ok(announced.clone());
    }
    let port = set.peer_port.unwrap_or_default();
    let candidates = set.members.iter().filter(|it| it.port == port);
    let checks = Vec::from_iter(
        candidates.map(|it| (it, tokio::spawn(check(it.clone(), config.bind.clone())))),
    );
    let (mut own, mut reasons) = (None, Vec::new());
    for (address, checked) in checks {
        match checked.await.unwrap_or_else(|error| Err(error.to_string())) {
            Ok(()) => {
                if let Some(other) = own.replace(address) {
                    return Err(MemberError::Ambiguous(other.clone(), address.clone()));
                }
            }
            Err(reason) => reasons.push(format!("{address} {reason}")),
        }
    }
    own.cloned().ok_or(match reasons.is_empty() {
        true => MemberError::PortNotListed(port),
        false => MemberError::NotListed(reasons),
    })
}

/// Says why a socket that is bound to `bind` would not be reached at `address`.
async fn check(address: Address, bind: Bind) -> Result<(), String> {
    let found = timeout(LOOKUP_TIME, lookup_host((address.host.as_str(), address.port))).await;
    let mut ips = found.ok().and_then(Result::ok).ok_or("does not resolve")?.map(|it| it.ip());
    if !bind.has_wildcard() {
        let is_bound = ips.any(|ip| bind.ips().any(|bound| bound == ip));
        return is_bound.then_some(()).ok_or(format!("is not {bind} (bind)"));
    }
    // Only an address of this machine can be bound.
    let is_local = ips.any(|ip| UdpSocket::bind((ip, 0)).is_ok());
    is_local.then_some(()).ok_or_else(|| "is not on this machine".to_owned())
}
