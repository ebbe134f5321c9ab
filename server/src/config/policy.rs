//! The `[[policy]]` tables of the file.

use std::time::Duration;

use thalweg::{GroupPolicy, PolicyRule, References, StreamPolicy};

use super::error::ConfigError;
use super::file::{Entry, Section};
use super::units::{ANY, BadValue, count, duration, size};
use super::values::Choice;

const KEYS: [&str; 13] = [
    "keys",
    "maxage",
    "maxbytes",
    "maxlen",
    "references",
    "quota",
    "groups",
    "maxdeliveries",
    "deadletter",
    "consumeridle",
    "maxpending",
    "ackwait",
    "backoff",
];

impl Choice for References {
    const WORDS: &'static [(&'static str, Self)] =
        &[("keepref", Self::Keep), ("delref", Self::Delete), ("acked", Self::Acked)];
}

/// Policies by key pattern, as the file gives them.
#[derive(Clone, Debug)]
pub struct PolicyConfig {
    pub rule: PolicyRule,
    /// The table on one line.
    pub summary: String,
}

impl PolicyConfig {
    pub(super) fn read(section: &Section) -> Result<Self, ConfigError> {
        let (mut stream, mut group) = (StreamPolicy::new(), GroupPolicy::new());
        let (mut keys, mut groups, mut deliveries, mut target) = (None, None, None, None);
        let mut summary = Vec::new();
        for entry in &section.entries {
            let number = || parse(entry, |text| count(text, 0..=ANY));
            let bytes = || parse(entry, |text| size(text, 0..=ANY));
            // The keys are XPOLICY's option names, and may be written with dashes: max-age,
            // dead-letter.
            match entry.key.replace('-', "").as_str() {
                "keys" => keys = Some(parse(entry, non_empty)?),
                "maxage" => stream = stream.max_age(parse(entry, time)?),
                "maxbytes" => stream = stream.max_bytes(bytes()?),
                "maxlen" => stream = stream.max_len(number()?),
                "references" => stream = stream.references(parse(entry, References::parse)?),
                "quota" => stream = stream.quota(bytes()?),
                "groups" => groups = Some(parse(entry, non_empty)?),
                "maxdeliveries" => deliveries = Some(number()?),
                "deadletter" => target = Some(parse(entry, non_empty)?),
                "consumeridle" => group = group.consumer_idle(parse(entry, time)?),
                "maxpending" => group = group.max_pending(number()?),
                "ackwait" => group = group.ack_wait(parse(entry, time)?),
                "backoff" => {
                    let [first, longest] = waits(entry)?;
                    group = group.backoff(first, longest);
                }
                _ => return Err(entry.unknown(KEYS)),
            }
            let same = |other: &&Entry| other.key.replace('-', "") == entry.key.replace('-', "");
            if section.entries.iter().filter(same).count() > 1 {
                return Err(entry
                    .origin
                    .error(format!("{:?} is given twice; remove one", entry.key)));
            }
            summary.push(match &entry.texts()?[..] {
                [text] => format!("{} = {text:?}", entry.key),
                texts => format!("{} = {texts:?}", entry.key),
            });
        }

        let refuse = |problem| Err(section.origin.error(problem));
        let Some(keys) = keys else {
            return refuse("a policy needs a key pattern: keys = \"orders:*\"");
        };
        group = match (deliveries, target) {
            (None, None) => group,
            (Some(0), _) => group.dead_letter(0, ""),
            (Some(_), Some(target)) if target == keys || target == "{key}" => {
                return refuse(
                    "a stream cannot be its own dead-letter target; try deadletter = \"dead:{key}\"",
                );
            }
            (Some(most), Some(target)) => group.dead_letter(most, target),
            _ => return refuse("maxdeliveries and deadletter must be given together"),
        };
        if group == GroupPolicy::new() && (groups.is_some() || stream == StreamPolicy::new()) {
            return refuse(match groups {
                Some(_) => {
                    "groups selects only for maxdeliveries, consumeridle, maxpending, ackwait and backoff; add one, or remove it"
                }
                None => "a policy needs a limit, such as maxage = \"7d\"",
            });
        }
        Ok(Self {
            rule: PolicyRule::new(keys).streams(stream).groups(groups.unwrap_or("*"), group),
            summary: summary.join(", "),
        })
    }
}

fn parse<'a, T>(
    entry: &'a Entry,
    read: impl FnOnce(&'a str) -> Result<T, BadValue>,
) -> Result<T, ConfigError> {
    let text = entry.text()?;
    read(text).map_err(|bad| bad.at(&entry.origin, &entry.key, text))
}

/// The first wait of a back-off and the longest. They may also be in one string, as XPOLICY has them.
fn waits(entry: &Entry) -> Result<[Duration; 2], ConfigError> {
    let words = entry.texts()?.into_iter().flat_map(str::split_whitespace);
    let times = words.map(|word| time(word).map_err(|bad| bad.at(&entry.origin, &entry.key, word)));
    match times.collect::<Result<Vec<_>, _>>()?[..] {
        [Duration::ZERO] | [Duration::ZERO, Duration::ZERO] => Ok([Duration::ZERO; 2]),
        [first, longest] if !first.is_zero() && first <= longest => Ok([first, longest]),
        _ => Err(entry.origin.error(
            "backoff takes the first wait and then the longest, as in backoff = [\"1s\", \"5m\"]",
        )),
    }
}

fn non_empty(text: &str) -> Result<&str, BadValue> {
    Some(text).filter(|text| !text.is_empty()).ok_or_else(|| BadValue::new("must not be empty"))
}

/// XPOLICY counts milliseconds and other settings count seconds. A wrong guess
/// would be off by a factor of a thousand, so only 0 may go without a unit.
pub fn time(text: &str) -> Result<Duration, BadValue> {
    let time = duration(text, Duration::from_secs(1))?;
    if duration(text, Duration::from_millis(1))? == time {
        Ok(time)
    } else {
        Err(BadValue::new("needs a unit").fix("write it like \"250ms\", \"30s\" or \"7d\""))
    }
}
