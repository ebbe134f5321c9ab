//! The Thalweg daemon.

use std::error::Error;
use std::process::ExitCode;

use thalweg_server::config::{Config, Sources};
use thalweg_server::state::Server;
use thalweg_server::{logging, net};
use tokio::net::TcpListener;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("thalweg-server: {error}");
            ExitCode::FAILURE
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn run() -> Result<(), Box<dyn Error>> {
    let config = Sources::from_process()?.load()?;
    logging::init(&config);
    let signals = net::StopSignals::listen()?;
    let server = Server::new(engine_options(&config).open(&config.dir)?, &config);
    let listener = TcpListener::bind((config.bind, config.port.ok_or("the port is off")?)).await?;
    let port = listener.local_addr()?.port();
    server.stats.tcp_port.set(port.into());
    tokio::spawn(net::accept_loop(server.clone(), listener, async |socket| {
        Ok(socket)
    }));
    tracing::info!(port, "ready");
    Ok(net::run_until_shutdown(server, signals).await?)
}

fn engine_options(config: &Config) -> thalweg::Options {
    let storage = config.storage;
    let mut options = thalweg::Options::new();
    options = storage
        .block_bytes
        .into_iter()
        .fold(options, |o, n| o.block_bytes(n as usize));
    options = storage
        .cache_bytes
        .into_iter()
        .fold(options, |o, n| o.cache_bytes(n as usize));
    options = storage
        .segment_max_bytes
        .into_iter()
        .fold(options, |o, n| o.segment_max_bytes(n));
    options = storage
        .segment_run_bytes
        .into_iter()
        .fold(options, |o, n| o.segment_run_bytes(n));
    options = storage
        .log_file_bytes
        .into_iter()
        .fold(options, |o, n| o.log_file_bytes(n));
    options = storage
        .log_max_bytes
        .into_iter()
        .fold(options, |o, n| o.log_max_bytes(n));
    storage
        .checkpoint_interval
        .into_iter()
        .fold(options, |o, time| o.checkpoint_interval(time))
}
