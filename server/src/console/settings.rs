//! Policies as forms spell them: each limit's text, and the policy that typed texts make.
//!
//! The names and the units are those of a `[[policy]]` table.

use std::time::Duration;

use serde::Serialize;
use thalweg::{GroupLimits, GroupPolicy, Limit, References, StreamLimits, StreamPolicy};

use super::address::Parameters;
use super::format::{exact_size, exact_span};
use super::problem::Problem;
use super::text::{label, spelling, typed_name};
use crate::config::{self, BadValue};

/// XPOLICY's highest number.
const MAX_NUMBER: u64 = i64::MAX as u64;

pub(super) const REFERENCES: [(&str, References); 3] =
    [("KEEPREF", References::Keep), ("DELREF", References::Delete), ("ACKED", References::Acked)];

/// One limit of a stream or a group.
#[derive(PartialEq, Serialize)]
pub(super) struct Setting {
    /// Its field in a form.
    name: &'static str,
    pub title: &'static str,
    /// `None` if nothing sets it.
    value: Option<String>,
    /// The key pattern of the config rule that gives the value.
    pub pattern: Option<String>,
}

impl Setting {
    fn new<T>(
        name: &'static str,
        title: &'static str,
        limit: &Option<Limit<T>>,
        spell: impl Fn(&T) -> String,
    ) -> Self {
        let pattern = limit.as_ref().and_then(|it| it.pattern.as_ref()).map(|it| label(it));
        Self { name, title, value: limit.as_ref().map(|it| spell(&it.value)), pattern }
    }

    /// The value, unless it comes from a rule.
    pub fn own(&self) -> Option<&str> {
        self.value.as_deref().filter(|_| self.pattern.is_none())
    }

    pub fn in_words(&self) -> String {
        let is_key = self.name == "deadletter";
        let quoted = |value: &str| if is_key { format!("“{value}”") } else { value.to_owned() };
        match (self.value.as_deref(), &self.pattern) {
            (None, _) => "not set".to_owned(),
            (Some("0"), None) if !is_key => "off".to_owned(),
            (Some(value), None) => quoted(value),
            (Some(value), Some(pattern)) => format!("{} (config rule “{pattern}”)", quoted(value)),
        }
    }
}

fn span(time: &Duration) -> String {
    if time.is_zero() { "0".to_owned() } else { exact_span(*time) }
}

pub(super) fn of_stream(limits: &StreamLimits) -> Vec<Setting> {
    let word = |references: &References| {
        String::from_iter(REFERENCES.iter().filter(|it| it.1 == *references).map(|it| it.0))
    };
    vec![
        Setting::new("maxage", "Maximum age", &limits.max_age, span),
        Setting::new("maxlen", "Maximum length", &limits.max_len, u64::to_string),
        Setting::new("maxbytes", "Maximum size", &limits.max_bytes, |it| exact_size(*it)),
        Setting::new("references", "Entries that a group needs", &limits.references, word),
        Setting::new("quota", "Quota", &limits.quota, |it| exact_size(*it)),
    ]
}

pub(super) fn of_group(limits: &GroupLimits) -> Vec<Setting> {
    vec![
        Setting::new("ackwait", "Time to acknowledge", &limits.ack_wait, span),
        Setting::new("maxpending", "Maximum pending", &limits.max_pending, u64::to_string),
        Setting::new("backoff-first", "First back-off", &limits.backoff, |it| span(&it.first)),
        Setting::new("backoff-longest", "Longest back-off", &limits.backoff, |it| {
            span(&it.longest)
        }),
        Setting::new("maxdeliveries", "Maximum deliveries", &limits.max_deliveries, u64::to_string),
        Setting::new("deadletter", "Dead-letter stream", &limits.dead_letter, |it| spelling(it)),
        Setting::new("consumeridle", "Consumer idle time", &limits.consumer_idle, span),
    ]
}

/// A form that edits an own policy. A blank field leaves its limit to the config's rules, and a
/// field that a script leaves out keeps what is there.
pub(super) struct Edit<'a> {
    pub form: &'a Parameters,
    pub current: &'a [Setting],
}

impl Edit<'_> {
    pub fn stream_policy(&self) -> Result<StreamPolicy, Problem> {
        let references = self.read("references", |text| {
            let found = REFERENCES.iter().find(|(word, _)| *word == text);
            found.map(|it| it.1).ok_or_else(|| "choose KEEPREF, DELREF or ACKED".to_owned())
        })?;
        let policy = with(StreamPolicy::new(), self.time("maxage")?, StreamPolicy::max_age);
        let policy = with(policy, self.count("maxlen")?, StreamPolicy::max_len);
        let policy = with(policy, self.size("maxbytes")?, StreamPolicy::max_bytes);
        let policy = with(policy, references, StreamPolicy::references);
        Ok(with(policy, self.size("quota")?, StreamPolicy::quota))
    }

    pub fn group_policy(&self) -> Result<GroupPolicy, Problem> {
        let policy = with(GroupPolicy::new(), self.time("ackwait")?, GroupPolicy::ack_wait);
        let policy = with(policy, self.count("maxpending")?, GroupPolicy::max_pending);
        let policy = with(policy, self.time("consumeridle")?, GroupPolicy::consumer_idle);
        let policy = match (self.time("backoff-first")?, self.time("backoff-longest")?) {
            (None, None) => policy,
            (Some(Duration::ZERO), _) => policy.backoff(Duration::ZERO, Duration::ZERO),
            (Some(first), Some(longest)) if first <= longest => policy.backoff(first, longest),
            _ => {
                let message = "Give the first back-off, and a longest that is no shorter.";
                return Err(Problem::invalid(message));
            }
        };
        let target = self.read("deadletter", |text| Ok(typed_name(text.as_bytes())))?;
        match (self.count("maxdeliveries")?, target) {
            (None, None) => Ok(policy),
            (Some(0), _) => Ok(policy.dead_letter(0, "")),
            (Some(most), Some(target)) => Ok(policy.dead_letter(most, target)),
            _ => Err(Problem::invalid(
                "Give the maximum deliveries and the dead-letter stream together.",
            )),
        }
    }

    fn time(&self, name: &str) -> Result<Option<Duration>, Problem> {
        self.read(name, |text| config::policy_time(text).map_err(advice))
    }

    fn count(&self, name: &str) -> Result<Option<u64>, Problem> {
        self.read(name, |text| config::count(text, 0..=MAX_NUMBER).map_err(advice))
    }

    fn size(&self, name: &str) -> Result<Option<u64>, Problem> {
        self.read(name, |text| config::size(text, 0..=MAX_NUMBER).map_err(advice))
    }

    fn read<T>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Problem> {
        let setting = self.current.iter().find(|it| it.name == name);
        let setting = setting.ok_or_else(|| Problem::internal(format!("no setting {name}")))?;
        let text = match self.form.get(name) {
            Some(_) => self.form.text(name),
            None => setting.own().map(Into::into),
        };
        let value = text.map(|text| parse(&text)).transpose();
        value.map_err(|advice| Problem::invalid(format!("{}: {advice}.", setting.title)))
    }
}

fn advice(bad: BadValue) -> String {
    bad.fix.unwrap_or_else(|| bad.problem.trim_start_matches("argument ").to_owned())
}

fn with<P, T>(policy: P, value: Option<T>, set: fn(P, T) -> P) -> P {
    value.into_iter().fold(policy, set)
}
