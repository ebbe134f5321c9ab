//! Binding the ports and the Unix socket.

use std::fs::{self, Permissions};
use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket, UnixListener, UnixSocket};

use super::error::StartError;
use crate::config::{Bind, BindAddress};

/// The kernel lowers this to its own limit.
const BACKLOG: u32 = 4096;
const MAX_PICKS: usize = 16;

/// A port that is bound but still refuses connections. Binding before recovery reports a port in
/// use at once; listening only after it keeps clients from waiting on a daemon that cannot answer.
pub(super) struct BoundPort {
    setting: &'static str,
    /// One for each address.
    sockets: Vec<(TcpSocket, SocketAddr)>,
}

impl BoundPort {
    /// Binds `port` on every address if it is on, and replaces a 0 with the port that was picked.
    pub fn bind(
        setting: &'static str,
        addresses: &Bind,
        port: &mut Option<u16>,
    ) -> Result<Option<Self>, StartError> {
        let Some(port) = port else { return Ok(None) };
        // A port that is picked for the first address may be taken on another.
        let mut retries = 0..if *port == 0 { MAX_PICKS } else { 0 };
        loop {
            let mut picked = *port;
            match bind_all(addresses, &mut picked) {
                Ok(sockets) => {
                    *port = picked;
                    return Ok(Some(Self { setting, sockets }));
                }
                Err((_, error))
                    if error.kind() == io::ErrorKind::AddrInUse && retries.next().is_some() => {}
                Err((address, error)) => {
                    return Err(StartError::Listen { setting, address, error });
                }
            }
        }
    }

    pub fn listen(self) -> Result<Vec<TcpListener>, StartError> {
        let Self { setting, sockets } = self;
        let listen = |(socket, address): (TcpSocket, _)| {
            socket.listen(BACKLOG).map_err(|error| StartError::Listen { setting, address, error })
        };
        sockets.into_iter().map(listen).collect()
    }

    /// Listens, for a thread with a runtime of its own.
    pub fn listen_elsewhere(self) -> Result<Vec<std::net::TcpListener>, StartError> {
        self.listen()?.into_iter().map(|listener| Ok(listener.into_std()?)).collect()
    }
}

/// An optional address is left out if the machine lacks it, unless that would leave none.
fn bind_all(
    addresses: &Bind,
    port: &mut u16,
) -> Result<Vec<(TcpSocket, SocketAddr)>, (SocketAddr, io::Error)> {
    const MISSING: [Errno; 3] = [Errno::ADDRNOTAVAIL, Errno::AFNOSUPPORT, Errno::PROTONOSUPPORT];
    let is_missing =
        |error: &io::Error| Errno::from_io_error(error).is_some_and(|it| MISSING.contains(&it));
    let (mut sockets, mut left_out) = (Vec::new(), None);
    for address in addresses.addresses() {
        let wanted = SocketAddr::new(address.ip, *port);
        match bind_one(address, wanted) {
            Ok((socket, bound)) => {
                *port = bound.port();
                sockets.push((socket, bound));
            }
            Err(error) if address.is_optional && is_missing(&error) => {
                tracing::info!(address = %wanted, %error, "leaving out an optional address");
                left_out = Some((wanted, error));
            }
            Err(error) => return Err((wanted, error)),
        }
    }
    left_out.filter(|_| sockets.is_empty()).map_or(Ok(sockets), Err)
}

fn bind_one(address: &BindAddress, wanted: SocketAddr) -> io::Result<(TcpSocket, SocketAddr)> {
    let socket = if wanted.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    if address.is_ipv6_only {
        SockRef::from(&socket).set_only_v6(true)?;
    }
    socket.bind(wanted)?;
    socket.local_addr().map(|bound| (socket, bound))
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
