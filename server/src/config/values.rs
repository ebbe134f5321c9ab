//! The kinds of value that settings take, other than numbers.

use std::fmt;
use std::path::{Path, PathBuf};

use thalweg::Fsync;

use super::error::closest;
use super::units::{BadValue, count};

/// A value chosen from a list of words. The first word for a value is the one that is shown.
pub(super) trait Choice: Copy + PartialEq + 'static {
    const WORDS: &'static [(&'static str, Self)];

    fn parse(text: &str) -> Result<Self, BadValue> {
        let text = text.trim().to_ascii_lowercase();
        if let Some((_, value)) = Self::WORDS.iter().find(|(word, _)| *word == text) {
            return Ok(*value);
        }
        let mut words: Vec<&str> = Self::WORDS.iter().map(|(_, value)| value.word()).collect();
        words.dedup();
        let bad = BadValue::new(format!(
            "argument(s) must be one of the following: {}",
            words.join(", ")
        ));
        Err(match closest(&text, words) {
            Some(word) => bad.fix(format!("did you mean \"{word}\"?")),
            None => bad,
        })
    }

    fn word(self) -> &'static str {
        Self::WORDS.iter().find(|(_, value)| *value == self).map_or("", |(word, _)| word)
    }
}

impl Choice for bool {
    const WORDS: &'static [(&'static str, Self)] = &[
        ("yes", true),
        ("true", true),
        ("on", true),
        ("1", true),
        ("no", false),
        ("false", false),
        ("off", false),
        ("0", false),
    ];
}

impl Choice for Fsync {
    const WORDS: &'static [(&'static str, Self)] =
        &[("everysec", Self::EverySecond), ("always", Self::Always), ("no", Self::No)];
}

/// Whether TLS clients must present a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientCertificates {
    Required,
    Optional,
    Ignored,
}

impl Choice for ClientCertificates {
    const WORDS: &'static [(&'static str, Self)] = &[
        ("yes", Self::Required),
        ("true", Self::Required),
        ("optional", Self::Optional),
        ("no", Self::Ignored),
        ("false", Self::Ignored),
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TlsVersion {
    V1_2,
    V1_3,
}

impl TlsVersion {
    pub(super) const ALL: [Self; 2] = [Self::V1_2, Self::V1_3];

    /// Reads a list with spaces between. As in Redis, an empty one allows all.
    pub(super) fn parse_list(text: &str) -> Result<Vec<Self>, BadValue> {
        let named = text.split_whitespace().map(Self::parse).collect::<Result<Vec<_>, _>>();
        let named = named.map_err(|_| {
            BadValue::new("only TLSv1.2 and TLSv1.3 are supported").fix("remove the others")
        })?;
        Ok(Self::ALL.into_iter().filter(|it| named.is_empty() || named.contains(it)).collect())
    }

    pub(super) fn show_list(versions: &[Self]) -> String {
        Vec::from_iter(versions.iter().map(|it| it.word().replace("tls", "TLS"))).join(" ")
    }
}

impl Choice for TlsVersion {
    const WORDS: &'static [(&'static str, Self)] =
        &[("tlsv1.2", Self::V1_2), ("tlsv1.3", Self::V1_3)];
}

/// How much is logged, by Redis's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    Debug,
    Verbose,
    Notice,
    Warning,
    Nothing,
}

impl Choice for LogLevel {
    const WORDS: &'static [(&'static str, Self)] = &[
        ("debug", Self::Debug),
        ("trace", Self::Debug),
        ("verbose", Self::Verbose),
        ("notice", Self::Notice),
        ("info", Self::Notice),
        ("warning", Self::Warning),
        ("warn", Self::Warning),
        ("nothing", Self::Nothing),
        ("off", Self::Nothing),
    ];
}

/// How log lines are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

impl Choice for LogFormat {
    const WORDS: &'static [(&'static str, Self)] =
        &[("text", Self::Text), ("legacy", Self::Text), ("json", Self::Json)];
}

/// Text that must not be printed: it has no `Display`, and its `Debug` hides it.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Reads a password file: one line, with or without a byte-order mark or a line ending.
    pub(super) fn read(path: &Path) -> Result<Self, BadValue> {
        let text = super::file::read_text(path)
            .map_err(|error| BadValue::new(format!("cannot read the file: {error}")))?;
        match text.trim_end_matches(['\r', '\n']) {
            "" => Err(BadValue::new("the file is empty").fix("put the password in it")),
            lines if lines.contains('\n') => {
                Err(BadValue::new("the file has several lines").fix("keep only the password"))
            }
            password => Ok(Self::new(password)),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(redacted)")
    }
}

pub(super) fn port(text: &str) -> Result<Option<u16>, BadValue> {
    match text.trim().to_ascii_lowercase().as_str() {
        "off" | "no" | "false" => Ok(None),
        text => count(text, 0..=65_535).map(Some).map_err(|bad| bad.fix("give a port, or \"off\"")),
    }
}

pub(super) fn show_port(port: Option<u16>) -> String {
    port.map_or_else(|| "off".to_owned(), |port| port.to_string())
}

/// A path, or nothing for an empty value.
pub(super) fn path(text: &str) -> Option<PathBuf> {
    (!text.is_empty()).then(|| text.into())
}

pub(super) fn show_path(path: &Option<PathBuf>) -> String {
    path.as_ref().map(|path| path.display().to_string()).unwrap_or_default()
}

pub(super) fn file_mode(text: &str) -> Result<u32, BadValue> {
    u32::from_str_radix(text.trim(), 8)
        .ok()
        .filter(|mode| *mode <= 0o777)
        .ok_or_else(|| BadValue::new("argument must be an octal mode").fix("write it like 660"))
}
