//! From the command line to a serving daemon.

mod backup_schedule;
mod error;
mod folder;
mod lifecycle;
mod membership;
mod memory_release;
mod opening;
mod purge_schedule;
mod redis_data;
mod reload;
mod replacement;
mod risks;
mod sockets;
mod supervision;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use thalweg::Fsync;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use error::StartError;
use lifecycle::{Lifecycle, StopSignals};
use membership::Membership;
use opening::{open_member, open_store};
use reload::{CheckedConfig, Reloader};
use sockets::{BoundPort, SocketFile};
use supervision::PidFile;

use crate::acl::{CommandList, Users};
use crate::commands::Registry;
use crate::config::{Config, Sources};
use crate::following;
use crate::http::{self, HttpState};
use crate::net::{self, NetworkThreads};
use crate::process::logging;
use crate::sentinel::Sentinel;
use crate::state::Server;
use crate::tls::Tls;

/// Does what this process's arguments and environment say, until it is told to stop.
pub fn main() -> ExitCode {
    let Err(error) = run() else {
        return ExitCode::SUCCESS;
    };
    logging::report_exit(&error);
    ExitCode::from(error.exit_code())
}

fn run() -> Result<(), StartError> {
    let sources = Sources::from_process()?;
    let commands = Registry::get().table.specs();
    let checked = CheckedConfig::new(sources.load()?, &commands)?;
    let config = &checked.config;
    let unloaded_data = redis_data::check(config)?;
    logging::init(config, config.process.logfile.as_deref().filter(|_| !sources.check_only()))?;
    for warning in sources.warnings().iter().chain(&checked.risks).chain(&unloaded_data) {
        tracing::warn!("{warning}");
    }
    if sources.check_only() {
        risks::warn_of_free_port(config);
        // The exit code says the same to a caller that has closed the pipe.
        let _ = io::stdout().write_all(checked.summary().as_bytes());
        return Ok(());
    }
    logging::note_moot(&config.moot_names());
    checked.disabled.put_in_force();
    let threads = NetworkThreads::start(config.network_threads())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(serve(sources, checked, commands, threads));
    // A blocking task may be stuck on the very disk whose failure ended the run.
    runtime.shutdown_background();
    outcome
}

async fn serve(
    sources: Sources,
    checked: CheckedConfig,
    commands: Box<CommandList>,
    threads: &'static NetworkThreads,
) -> Result<(), StartError> {
    let CheckedConfig { config: loaded, configured, certificates, peer_credentials, .. } = checked;
    // These signals are handled from the start, because by default each would end the process in
    // the middle of recovery.
    let hangups = signal(SignalKind::hangup())?;
    let mut stop = StopSignals::listen()?;
    let (requests, replacements) = mpsc::channel(1);
    replacement::listen_for_tests(requests)?;

    let mut config = loaded.clone();
    let plain_port = BoundPort::bind("port", &config.bind, &mut config.port)?;
    let tls_port = BoundPort::bind("tls-port", &config.bind, &mut config.tls.port)?;
    let http_port = BoundPort::bind("http-port", &config.bind, &mut config.http_port)?;
    let peer_port = BoundPort::bind("peer-port", &config.bind, &mut config.replica_set.peer_port)?;
    let sentinel_port = BoundPort::bind("sentinel-port", &config.bind, &mut config.sentinel.port)?;

    let users = Arc::new(Users::new(configured, commands));
    let tls = certificates.map(Tls::new);
    let http_state = Arc::new(HttpState::new(users.clone()));
    if let Some(port) = http_port {
        let tls = tls.clone().filter(|_| config.http_tls);
        http::spawn(port.listen_elsewhere()?, tls, http_state.clone())?;
    }

    let opening = async {
        let Some((port, credentials)) = peer_port.zip(peer_credentials) else {
            return Ok(Server::new(open_store(&config, sources.file()).await?, &config, users));
        };
        let set = open_member(&config, sources.file(), credentials).await?;
        port.listen_elsewhere()?.into_iter().try_for_each(|it| set.peers.listen(it))?;
        Ok::<_, StartError>(Server::of_member(set, &config, users))
    };
    let server = tokio::select! {
        server = opening => server?,
        () = stop.next() => {
            tracing::info!("stopped during recovery, which the next start does again");
            return Ok(());
        }
    };
    if !config.read_only {
        following::start(&server)?;
    }
    let _socket_file = listen(&server, threads, &config, plain_port, tls_port.zip(tls.clone()))?;
    if let Some(set) = &server.replica_set {
        tokio::spawn(net::serve_arrivals(server.clone(), set.clone(), threads));
        if let Some(port) = sentinel_port {
            let (commands, limit) = (server.users.commands(), server.clients.limit());
            let sentinel = Sentinel::new(set.clone(), &config, commands, limit)?;
            let tls = tls.clone().filter(|_| config.sentinel.has_tls);
            net::serve_sentinel_port(&server, &sentinel, port.listen()?, tls.as_ref());
        }
    }
    http_state.open(server.clone());
    // Only now, so that a second daemon that is refused the store leaves the first one's file alone.
    let _pid_file = config.process.pidfile.as_deref().and_then(PidFile::create);
    risks::warn_of_free_port(&loaded);
    warn_of_risks(&config, &server.users);
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        dir = config.dir.to_string_lossy().as_ref(),
        bind = %config.bind,
        io_threads = config.network_threads(),
        port = config.port,
        tls_port = config.tls.port,
        http_port = config.http_port,
        peer_port = config.replica_set.peer_port,
        sentinel_port = config.sentinel.port,
        unixsocket = config.unixsocket.as_ref().map(|path| path.to_string_lossy()).as_deref(),
        "ready"
    );
    supervision::report_ready(config.process.supervised);

    let config_file = sources.file().map(Into::into);
    tokio::spawn(Reloader { sources, loaded, server: server.clone(), tls }.run(hangups));
    match server.replica_set.clone() {
        Some(set) => Membership { server, set, config_file }.run(stop, replacements).await,
        None => Lifecycle { server, signals: stop, replacements, config_file }.run().await,
    }
}

/// Starts to accept Redis clients.
fn listen(
    server: &Arc<Server>,
    threads: &'static NetworkThreads,
    config: &Config,
    plain: Option<BoundPort>,
    secure: Option<(BoundPort, Tls)>,
) -> Result<Option<SocketFile>, StartError> {
    if let Some(port) = plain {
        for listener in port.listen()? {
            tokio::spawn(net::accept_loop(server.clone(), threads, listener, async |socket| {
                Ok(socket)
            }));
        }
    }
    if let Some((port, tls)) = secure {
        let handshake = move |socket| tls.clone().accept(socket);
        for listener in port.listen()? {
            tokio::spawn(net::accept_loop(server.clone(), threads, listener, handshake.clone()));
        }
    }
    let Some(path) = &config.unixsocket else {
        return Ok(None);
    };
    let (listener, file) = SocketFile::listen(path, config.unixsocketperm)?;
    tokio::spawn(net::accept_loop(server.clone(), threads, listener, async |socket| Ok(socket)));
    Ok(Some(file))
}

fn warn_of_risks(running: &Config, users: &Users) {
    if running.is_exposed() && users.are_open() {
        tracing::warn!("protected mode is off: anyone who can connect has full access");
    }
    if running.appendfsync != Fsync::Always {
        tracing::info!("appendfsync is not `always`: a power cut can lose the newest writes");
    }
}
