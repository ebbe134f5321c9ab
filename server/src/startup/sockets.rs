//! Binding the ports and the Unix socket.

use std::fs::{self, Permissions};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tokio::net::{TcpListener, TcpSocket, UnixListener, UnixSocket};

use super::error::StartError;

/// The kernel lowers this to its own limit.
const BACKLOG: u32 = 4096;

/// A port that is bound but still refuses connections. Binding before recovery reports a port in
/// use at once; listening only after it keeps clients from waiting on a daemon that cannot answer.
pub(super) struct BoundPort {
    socket: TcpSocket,
    setting: &'static str,
    address: SocketAddr,
}

impl BoundPort {
    /// Binds `port` if it is on, and replaces a 0 with the port that was picked.
    pub fn bind(
        setting: &'static str,
        ip: IpAddr,
        port: &mut Option<u16>,
    ) -> Result<Option<Self>, StartError> {
        let Some(port) = port else { return Ok(None) };
        let address = SocketAddr::new(ip, *port);
        let bind = || {
            let socket = if ip.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            Ok(Self { address: socket.local_addr()?, socket, setting })
        };
        let bound = bind().map_err(|error| StartError::Listen { setting, address, error })?;
        *port = bound.address.port();
        Ok(Some(bound))
    }

    pub fn listen(self) -> Result<TcpListener, StartError> {
        let Self { socket, setting, address } = self;
        socket.listen(BACKLOG).map_err(|error| StartError::Listen { setting, address, error })
    }
}

/// The Unix socket's file, removed when this is dropped.
pub(super) struct SocketFile(PathBuf);

impl SocketFile {
    pub fn listen(path: &Path, mode: u32) -> Result<(UnixListener, Self), StartError> {
        let listen = || {
            remove_stale_socket(path)?;
            let socket = UnixSocket::new_stream()?;
            socket.bind(path)?;
            let file = Self(path.to_owned());
            // Before listening, so that no one connects under wider permissions.
            fs::set_permissions(path, Permissions::from_mode(mode))?;
            Ok((socket.listen(BACKLOG)?, file))
        };
        listen().map_err(|error| StartError::UnixSocket { path: path.to_owned(), error })
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_file(&self.0) {
            tracing::debug!(%error, "cannot remove the Unix socket");
        }
    }
}

/// Removes what a killed daemon left, and nothing else.
fn remove_stale_socket(path: &Path) -> io::Result<()> {
    let Ok(metadata) = fs::symlink_metadata(path) else {
        return Ok(());
    };
    if !metadata.file_type().is_socket() {
        return Err(io::Error::other("a file that is not a socket is in the way"));
    }
    match std::os::unix::net::UnixStream::connect(path) {
        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => fs::remove_file(path),
        Err(error) => Err(error),
        Ok(_) => Err(io::Error::other("another program is listening there")),
    }
}
