//! Why the daemon could not start, or had to stop.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use crate::config::ConfigError;
use crate::following::SetupError;
use crate::replication::MemberError;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("cannot listen on {address}: {error}{}", advice(.setting, .error))]
    Listen { setting: &'static str, address: SocketAddr, error: io::Error },
    #[error("cannot listen on {}: {error}", .path.display())]
    UnixSocket { path: PathBuf, error: io::Error },
    #[error("{0}{hint}", hint = way_out(.0))]
    Store(#[from] thalweg::Error),
    #[error(transparent)]
    Member(#[from] MemberError),
    #[error(transparent)]
    Following(#[from] SetupError),
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
}

impl StartError {
    /// 2 for a bad configuration, which a restart will not cure; otherwise 1.
    pub fn exit_code(&self) -> u8 {
        if matches!(self, Self::Config(_) | Self::Following(SetupError::HasKeys(_))) {
            2
        } else {
            1
        }
    }
}

fn way_out(error: &thalweg::Error) -> &'static str {
    match error {
        thalweg::Error::Damaged(_) => "; `thalweg-tool repair DIR` shows what can be saved",
        _ => "",
    }
}

fn advice(setting: &str, error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::AddrInUse => format!("; stop what is using it, or pass another --{setting}"),
        io::ErrorKind::AddrNotAvailable => "; pass --bind an address of this machine".to_owned(),
        _ => String::new(),
    }
}
