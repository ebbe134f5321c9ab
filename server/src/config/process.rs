//! The settings that a service manager depends on.

use std::path::PathBuf;

use super::values::Choice;

#[derive(Clone, Debug, Default)]
pub struct ProcessConfig {
    /// `None` is standard error.
    pub logfile: Option<PathBuf>,
    pub pidfile: Option<PathBuf>,
    pub supervised: Supervisor,
}

/// Who is told that the daemon is ready.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Supervisor {
    #[default]
    None,
    Systemd,
    /// systemd, if that started the daemon and waits to be told.
    Detected,
}

impl Choice for Supervisor {
    const WORDS: &'static [(&'static str, Self)] =
        &[("no", Self::None), ("systemd", Self::Systemd), ("auto", Self::Detected)];
}
