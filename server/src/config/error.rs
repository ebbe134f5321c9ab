//! Where a setting came from, and what to say when it is wrong.

use std::fmt;
use std::path::PathBuf;

/// The place where a value was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    CommandLine,
    Variable(String),
    File(PathBuf),
    Line(PathBuf, usize),
}

impl Origin {
    /// An error about what was given here.
    pub fn error(&self, problem: impl Into<String>) -> ConfigError {
        ConfigError::At(self.clone(), problem.into())
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandLine => f.write_str("command line"),
            Self::Variable(name) => f.write_str(name),
            Self::File(path) => write!(f, "{}", path.display()),
            Self::Line(path, line) => write!(f, "{}:{line}", path.display()),
        }
    }
}

/// A configuration that cannot be used. It prints as one line, which never holds a secret.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// One value is wrong.
    #[error("{0}: {1}")]
    At(Origin, String),
    /// The values do not fit together.
    #[error("{0}")]
    Conflict(String),
}

/// The candidate that `given` is most likely a misspelling of.
pub fn closest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    candidates
        .into_iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(given, name), name))
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}
