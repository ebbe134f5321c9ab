//! XPOLICY: the limits that the engine applies to a stream and its groups by itself.

use std::time::Duration;

use thalweg::{GroupLimits, GroupPolicy, Limit, References, StreamPolicy};

use super::arguments;
use super::errors::in_redis_words;
use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult, abridged};
use crate::resp::{Args, Encoder, parse_integer};

pub fn set(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let policy = parse_stream_policy(args.skip(3))?;
    let stream = context.stream(args.at(2));
    stream.update_policy(&policy).map_err(in_redis_words)?;
    context.reply.ok();
    Ok(())
}

pub fn set_group(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let policy = parse_group_policy(args.skip(4))?;
    let group = context.stream(args.at(2)).group(args.at(3));
    group.update_policy(&policy).map_err(in_redis_words)?;
    context.reply.ok();
    Ok(())
}

pub fn reset(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let stream = context.stream(args.at(2));
    let outcome = match args.len() {
        3 => stream.reset_policy(),
        4 => stream.group(args.at(3)).reset_policy(),
        _ => return Err(CommandError::WrongArity),
    };
    outcome.map_err(in_redis_words)?;
    context.reply.ok();
    Ok(())
}

pub fn get(context: &mut Context<'_>, args: Args<'_>) -> CommandResult {
    let limits = context.stream(args.at(2)).limits().map_err(in_redis_words)?;
    let out: &mut Encoder = context.reply;
    out.map(6);
    let mut report = LimitWriter { out, own: "stream" };
    report.time("maxage", &limits.max_age);
    report.number("maxbytes", &limits.max_bytes);
    report.number("maxlen", &limits.max_len);
    report.limit("references", &limits.references, |out, references| {
        out.bulk(match references {
            Some(References::Delete) => "DELREF",
            Some(References::Acked) => "ACKED",
            _ => "KEEPREF",
        });
    });
    report.number("quota", &limits.quota);
    out.bulk("groups");
    out.array(limits.groups.len());
    for (name, limits) in &limits.groups {
        encode_group(out, name, limits);
    }
    Ok(())
}

fn encode_group(out: &mut Encoder, name: &[u8], limits: &GroupLimits) {
    out.map(8);
    out.bulk("name");
    out.bulk(name);
    let mut report = LimitWriter { out, own: "group" };
    report.number("maxdeliveries", &limits.max_deliveries);
    report.limit("deadletter", &limits.dead_letter, |out, key| out.bulk_or_null(key));
    report.time("consumeridle", &limits.consumer_idle);
    report.number("maxpending", &limits.max_pending);
    report.time("ackwait", &limits.ack_wait);
    report.limit("backoff-first", &limits.backoff, |out, waits| {
        out.count(waits.map_or(0, |it| it.first.as_millis()))
    });
    report.limit("backoff-longest", &limits.backoff, |out, waits| {
        out.count(waits.map_or(0, |it| it.longest.as_millis()))
    });
}

/// Writes limits, each as its name and then its value with its origin.
struct LimitWriter<'a> {
    out: &'a mut Encoder,
    /// The origin of a limit that was set by command.
    own: &'static str,
}

impl LimitWriter<'_> {
    fn limit<T>(
        &mut self,
        name: &str,
        limit: &Option<Limit<T>>,
        value: impl FnOnce(&mut Encoder, Option<&T>),
    ) {
        self.out.bulk(name);
        self.out.array(2);
        value(self.out, limit.as_ref().map(|limit| &limit.value));
        match limit.as_ref().map(|limit| &limit.pattern) {
            None => self.out.bulk("default"),
            Some(None) => self.out.bulk(self.own),
            Some(Some(pattern)) => self.out.bulk([b"config:", &pattern[..]].concat()),
        }
    }

    fn number(&mut self, name: &str, limit: &Option<Limit<u64>>) {
        self.limit(name, limit, |out, number| out.count(number.copied().unwrap_or(0)));
    }

    fn time(&mut self, name: &str, limit: &Option<Limit<Duration>>) {
        self.limit(name, limit, |out, time| out.count(time.map_or(0, Duration::as_millis)));
    }
}

fn parse_stream_policy(mut rest: Args<'_>) -> CommandResult<StreamPolicy> {
    let [mut age, mut bytes, mut len, mut quota] = [None; 4];
    let mut references = None;
    while !rest.is_empty() {
        if let Some(given) = arguments::references(rest) {
            if references.replace(given).is_some() {
                return Err(CommandError::new(
                    "ERR syntax error, give only one of KEEPREF, DELREF and ACKED",
                ));
            }
            rest = rest.skip(1);
            continue;
        }
        let options = [
            ("MAXAGE", &mut age),
            ("MAXBYTES", &mut bytes),
            ("MAXLEN", &mut len),
            ("QUOTA", &mut quota),
        ];
        take_number(rest, options)?;
        rest = rest.skip(2);
    }
    let policy = with(StreamPolicy::new(), age.map(Duration::from_millis), StreamPolicy::max_age);
    let policy = with(policy, bytes, StreamPolicy::max_bytes);
    let policy = with(policy, len, StreamPolicy::max_len);
    let policy = with(policy, references, StreamPolicy::references);
    Ok(with(policy, quota, StreamPolicy::quota))
}

/// Access control takes what follows the first DEADLETTER for the target. So the other options'
/// values must be numbers, and none may be repeated.
fn parse_group_policy(mut rest: Args<'_>) -> CommandResult<GroupPolicy> {
    let [mut deliveries, mut idle, mut pending, mut ack_wait] = [None; 4];
    let (mut target, mut backoff) = (None, None);
    while !rest.is_empty() {
        if rest.is(0, "DEADLETTER") {
            target = Some(value_of(rest, "DEADLETTER", target.is_some())?);
        } else if rest.is(0, "BACKOFF") {
            let first = number_for("BACKOFF", value_of(rest, "BACKOFF", backoff.is_some())?)?;
            let longest = rest.get(2).and_then(|it| number_for("BACKOFF", it).ok()).ok_or(
                CommandError::new(
                    "ERR syntax error, BACKOFF needs two times: the first wait and the longest",
                ),
            )?;
            backoff = Some([first, longest].map(Duration::from_millis));
            rest = rest.skip(1);
        } else {
            let options = [
                ("MAXDELIVERIES", &mut deliveries),
                ("CONSUMERIDLE", &mut idle),
                ("MAXPENDING", &mut pending),
                ("ACKWAIT", &mut ack_wait),
            ];
            take_number(rest, options)?;
        }
        rest = rest.skip(2);
    }
    let policy = match (deliveries, target) {
        (None, None) => GroupPolicy::new(),
        (Some(0), _) => GroupPolicy::new().dead_letter(0, ""),
        (Some(most), Some(target)) => GroupPolicy::new().dead_letter(most, target),
        _ => {
            return Err(CommandError::new(
                "ERR syntax error, MAXDELIVERIES and DEADLETTER must be given together",
            ));
        }
    };
    let policy = with(policy, idle.map(Duration::from_millis), GroupPolicy::consumer_idle);
    let policy = with(policy, ack_wait.map(Duration::from_millis), GroupPolicy::ack_wait);
    let policy = with(policy, backoff, |policy, [first, longest]| policy.backoff(first, longest));
    Ok(with(policy, pending, GroupPolicy::max_pending))
}

fn with<P, T>(policy: P, value: Option<T>, set: fn(P, T) -> P) -> P {
    value.into_iter().fold(policy, set)
}

/// Reads the number after the first argument into the option that it names.
fn take_number<const N: usize>(
    args: Args<'_>,
    options: [(&str, &mut Option<u64>); N],
) -> CommandResult {
    let Some((name, slot)) = options.into_iter().find(|(name, _)| args.is(0, name)) else {
        let given = abridged(args.at(0));
        return Err(CommandError::quoting(
            "ERR syntax error, unknown option '{}'. Try XPOLICY HELP.",
            &[given],
        ));
    };
    *slot = Some(number_for(name, value_of(args, name, slot.is_some())?)?);
    Ok(())
}

fn number_for(name: &str, value: &[u8]) -> CommandResult<u64> {
    parse_integer(value).and_then(|number| u64::try_from(number).ok()).ok_or_else(|| {
        CommandError::formatted(format!("ERR {name} must be an integer from 0 to {}", i64::MAX))
    })
}

fn value_of<'a>(args: Args<'a>, name: &str, is_repeat: bool) -> CommandResult<&'a [u8]> {
    let problem = match args.get(1) {
        _ if is_repeat => "is given twice",
        None => "needs a value",
        Some(value) => return Ok(value),
    };
    Err(CommandError::formatted(format!("ERR syntax error, {name} {problem}")))
}
