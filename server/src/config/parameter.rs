//! Any name that a command line, a redis.conf or CONFIG can give a value.

use super::error::{ConfigError, Origin};
use super::model::Config;
use super::redis::{RedisSetting, canonical_name};
use super::table::{Change, SETTINGS, Setting};
use super::units::BadValue;

/// No name is longer.
const MAX_NAME_BYTES: usize = 64;

#[derive(Clone, Copy)]
pub enum Parameter {
    Own(&'static Setting),
    Redis(RedisSetting),
}

impl Parameter {
    /// Looks a name up as Redis does: in any case, and by its aliases.
    pub fn find(name: impl AsRef<[u8]>) -> Option<Self> {
        let name = str::from_utf8(name.as_ref()).ok().filter(|it| it.len() <= MAX_NAME_BYTES)?;
        let name = canonical_name(name);
        Self::all().find(|parameter| parameter.name() == name)
    }

    pub(super) fn names() -> impl Iterator<Item = &'static str> {
        Self::all().map(Self::name)
    }

    fn all() -> impl Iterator<Item = Self> {
        SETTINGS.iter().map(Self::Own).chain(RedisSetting::all().map(Self::Redis))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Own(setting) => setting.name,
            Self::Redis(setting) => setting.name,
        }
    }

    /// Whether CONFIG SET takes it.
    pub fn is_live(self) -> bool {
        !matches!(self, Self::Own(setting) if setting.change != Change::Live)
    }

    pub(super) fn is_secret(self) -> bool {
        match self {
            Self::Own(setting) => setting.is_secret(),
            Self::Redis(setting) => setting.is_secret(),
        }
    }

    /// Whether its value is a list with commas.
    pub(super) fn is_list(self) -> bool {
        matches!(self, Self::Own(Setting { placeholder: "ADDRESSES" | "NAMES", .. }))
    }

    pub fn set(self, config: &mut Config, text: &str) -> Result<(), BadValue> {
        match self {
            Self::Own(setting) => setting.set(config, text),
            Self::Redis(setting) => setting.set(config, text),
        }
    }

    /// The value as `CONFIG GET` shows it: never a secret.
    pub fn get(self, config: &Config) -> String {
        match self {
            Self::Own(setting) => setting.get(config),
            Self::Redis(setting) => setting.get(config),
        }
    }
}

/// One value for one parameter.
pub(super) struct GivenValue {
    pub parameter: Parameter,
    pub text: String,
    pub origin: Origin,
}

impl GivenValue {
    pub fn is_flag(&self) -> bool {
        self.origin == Origin::CommandLine
    }

    pub fn apply(&self, config: &mut Config) -> Result<(), ConfigError> {
        let Self { parameter, text, origin } = self;
        let shown = if parameter.is_secret() { "(redacted)" } else { text };
        parameter.set(config, text).map_err(|bad| bad.at(origin, parameter.name(), shown))
    }
}
