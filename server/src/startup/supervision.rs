//! What a service manager watches: the PID file, and systemd's notification socket.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io, process};

use socket2::{Domain, SockAddr, Socket, Type};

use crate::config::Supervisor;

/// The PID file, removed when this is dropped.
pub(super) struct PidFile(PathBuf);

impl PidFile {
    /// As in Redis, a failure is not fatal: the stock path is one that only root can write.
    pub fn create(path: &Path) -> Option<Self> {
        let written = fs::write(path, format!("{}\n", process::id()));
        written.inspect_err(|error| tracing::warn!(?path, %error, "cannot write pidfile")).ok()?;
        Some(Self(path.to_owned()))
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_file(&self.0) {
            tracing::debug!(%error, "cannot remove pidfile");
        }
    }
}

pub(super) fn report_ready(supervisor: Supervisor) {
    match (supervisor, env::var_os("NOTIFY_SOCKET")) {
        (Supervisor::None, _) | (Supervisor::Detected, None) => {}
        (Supervisor::Systemd, None) => {
            tracing::warn!("supervised is systemd, but NOTIFY_SOCKET is not set");
        }
        (_, Some(socket)) => {
            if let Err(error) = notify(socket, b"READY=1\n") {
                tracing::warn!(%error, "cannot tell systemd that the daemon is ready");
            }
        }
    }
}

fn notify(socket: OsString, message: &[u8]) -> io::Result<usize> {
    let mut name = socket.into_vec();
    // An `@` stands for the zero byte that starts an abstract address.
    if let [first @ b'@', ..] = &mut name[..] {
        *first = 0;
    }
    let address = SockAddr::unix(OsString::from_vec(name))?;
    Socket::new(Domain::UNIX, Type::DGRAM, None)?.send_to(message, &address)
}
