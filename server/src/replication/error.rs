//! Why a daemon cannot tell which member it is.

use crate::config::Address;

#[derive(Debug, thiserror::Error)]
pub enum MemberError {
    #[error(
        "no address in replica-set has port {0}, this member's peer-port; list this member, or \
         name its entry with announce-peer-address"
    )]
    PortNotListed(u16),
    #[error(
        "no address in replica-set is this member's: {}; correct the list or bind, or name its \
         entry with announce-peer-address",
        .0.join(", ")
    )]
    NotListed(Vec<String>),
    #[error(
        "both {0} and {1} in replica-set could be this member; name its entry with \
         announce-peer-address"
    )]
    Ambiguous(Address, Address),
}
