//! One line of a redis.conf, or one flag with its values.

use super::setting::canonical_name;
use crate::config::error::{ConfigError, Origin};
use crate::resp::split_words;

/// It has no `Debug`, because its words may be secret.
#[derive(Clone)]
pub(in crate::config) struct Directive {
    pub origin: Origin,
    /// In lower case, and never an alias.
    pub name: String,
    pub words: Vec<String>,
}

impl Directive {
    /// A value of several words may also come as one, as in `--save "60 1"`.
    pub fn new(origin: Origin, name: &str, mut words: Vec<String>) -> Result<Self, ConfigError> {
        let name = canonical_name(name);
        if let [only] = &words[..]
            && takes_several_words(&name)
        {
            words = Self::split(&origin, only)?;
        }
        Ok(Self { origin, name, words })
    }

    /// Splits `text` by Redis's rules for quotes and escapes. An error never quotes it.
    pub fn split(origin: &Origin, text: &str) -> Result<Vec<String>, ConfigError> {
        let words = split_words(text.as_bytes()).ok_or_else(|| {
            origin.error("unbalanced quotes; put \"double quotes\" around a value that has one")
        })?;
        let texts = words.args().iter().map(|word| String::from_utf8(word.to_vec()));
        let texts: Result<_, _> = texts.collect();
        texts.map_err(|_| origin.error("an escape gives bytes that are not UTF-8"))
    }

    pub fn is_in_file(&self) -> bool {
        self.origin != Origin::CommandLine
    }

    /// The words as a setting's text.
    pub fn value(&self) -> Result<String, ConfigError> {
        let has = |test: fn(&String) -> bool| self.words.iter().any(test);
        let fix = match &self.words[..] {
            [first, _, ..] if first == "=" => "in a redis.conf, leave out the =",
            [_, _, ..] if has(|word| word.starts_with('#')) => "give a comment a line of its own",
            [_] => return Ok(self.words.concat()),
            _ if takes_several_words(&self.name) => return Ok(self.words.join(" ")),
            [] => "write \"\" for an empty one",
            _ => "put quotes around a value that has spaces",
        };
        Err(self.origin.error(format!("{} takes one value; {fix}", self.name)))
    }
}

pub(in crate::config) fn takes_several_words(name: &str) -> bool {
    matches!(
        name,
        "bind"
            | "client-output-buffer-limit"
            | "cluster-slot-stats-enabled"
            | "ignore-warnings"
            | "latency-tracking-info-percentiles"
            | "loadmodule"
            | "oom-score-adj-values"
            | "rdma-bind"
            | "rename-command"
            | "replicaof"
            | "save"
            | "sentinel"
            | "shutdown-on-sigint"
            | "shutdown-on-sigterm"
            | "tls-protocols"
            | "user"
    )
}
