//! Log lines on standard error or in a file, as text or JSON.
//!
//! Log anything that a client supplied as an escaped field (`key = %key.escape_ascii()`), so that
//! it cannot forge a line or drive a terminal.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::OnceLock;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Registry, fmt, reload};

use crate::config::{Config, ConfigError, LogFormat, LogLevel, Origin};

static LEVEL: OnceLock<reload::Handle<LevelFilter, Registry>> = OnceLock::new();
static FORMAT: OnceLock<LogFormat> = OnceLock::new();
static IS_IN_FILE: OnceLock<bool> = OnceLock::new();

/// Starts logging for the process, to `file` if that is given. Only the first call has an effect.
pub fn init(config: &Config, file: Option<&Path>) -> Result<(), ConfigError> {
    let writer = file.map_or_else(|| Ok(BoxMakeWriter::new(io::stderr)), file_writer)?;
    let (level, handle) = reload::Layer::new(filter(config.loglevel));
    // Reporting a failed write would itself write to standard error, and panic if that is a
    // closed pipe.
    let lines = fmt::layer().with_writer(writer).with_target(false).log_internal_errors(false);
    let lines = match config.log_format {
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
        LogFormat::Text => {
            let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
            lines.with_ansi(colour && file.is_none()).boxed()
        }
    };
    if tracing_subscriber::registry().with(level).with(lines).try_init().is_ok() {
        LEVEL.get_or_init(|| handle);
        FORMAT.get_or_init(|| config.log_format);
        IS_IN_FILE.get_or_init(|| file.is_some());
    }
    Ok(())
}

/// As in Redis, the file is opened for each line, so that it can be rotated without a signal. A
/// line goes to standard error if that fails.
fn file_writer(path: &Path) -> Result<BoxMakeWriter, ConfigError> {
    let own_path = path.to_owned();
    let open = move || File::options().append(true).create(true).mode(0o640).open(&own_path);
    open().map_err(|error| {
        Origin::File(path.into()).error(format!("cannot open logfile: {error}"))
    })?;
    Ok(BoxMakeWriter::new(move || -> Box<dyn Write> {
        match open() {
            Ok(file) => Box::new(file),
            Err(_) => Box::new(io::stderr()),
        }
    }))
}

/// The one notice about Redis settings that were accepted but have no effect, if there are any.
pub fn note_moot(names: &[&str]) {
    if !names.is_empty() {
        tracing::info!(settings = names.join(","), "these Redis settings have no effect here");
    }
}

/// Changes how much is logged from now on.
pub fn set_level(level: LogLevel) {
    if let Some(Err(error)) = LEVEL.get().map(|handle| handle.reload(filter(level))) {
        tracing::warn!(%error, "could not change the log level");
    }
}

/// Tells of the error that ends the process: on standard error, and also in the log file if there
/// is one. Among JSON logs it is a JSON line, since a plain one would be lost.
pub fn report_exit(error: &dyn std::error::Error) {
    let is_json =
        FORMAT.get() == Some(&LogFormat::Json) && tracing::enabled!(tracing::Level::ERROR);
    let is_in_file = IS_IN_FILE.get() == Some(&true);
    if is_json || is_in_file {
        tracing::error!(%error, "exiting");
    }
    if !is_json || is_in_file {
        // With standard error gone there is no one left to tell.
        let _ = writeln!(io::stderr(), "thalweg-server: {error}");
    }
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
