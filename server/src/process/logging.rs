//! Log lines on standard error, as text or JSON.
//!
//! Log anything that a client supplied as an escaped field (`key = %key.escape_ascii()`), so that
//! it cannot forge a line or drive a terminal.

use std::io::{self, IsTerminal};
use std::sync::OnceLock;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Registry, fmt, reload};

use crate::config::{Config, LogFormat, LogLevel};

static LEVEL: OnceLock<reload::Handle<LevelFilter, Registry>> = OnceLock::new();
static FORMAT: OnceLock<LogFormat> = OnceLock::new();

/// Starts logging for the process. Only the first call has an effect.
pub fn init(config: &Config) {
    let (level, handle) = reload::Layer::new(filter(config.loglevel));
    // Reporting a failed write would itself write to standard error, and panic if that is a
    // closed pipe.
    let lines = fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    let lines = match config.log_format {
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
        LogFormat::Text => {
            let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
            lines.with_ansi(colour).boxed()
        }
    };
    if tracing_subscriber::registry().with(level).with(lines).try_init().is_ok() {
        LEVEL.get_or_init(|| handle);
        FORMAT.get_or_init(|| config.log_format);
    }
}

/// Changes how much is logged from now on.
pub fn set_level(level: LogLevel) {
    if let Some(Err(error)) = LEVEL.get().map(|handle| handle.reload(filter(level))) {
        tracing::warn!(%error, "could not change the log level");
    }
}

/// Logs the error that ends the process, if logs are JSON, where a plain line would be lost.
/// Says whether it did.
pub fn report_as_json(error: &dyn std::error::Error) -> bool {
    let is_json =
        FORMAT.get() == Some(&LogFormat::Json) && tracing::enabled!(tracing::Level::ERROR);
    if is_json {
        tracing::error!(%error, "exiting");
    }
    is_json
}

fn filter(level: LogLevel) -> LevelFilter {
    match level {
        LogLevel::Debug => LevelFilter::TRACE,
        LogLevel::Verbose => LevelFilter::DEBUG,
        LogLevel::Notice => LevelFilter::INFO,
        LogLevel::Warning => LevelFilter::WARN,
        LogLevel::Nothing => LevelFilter::OFF,
    }
}
