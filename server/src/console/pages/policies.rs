//! The policies in force on a stream and its groups: in words, and as the forms that edit them.

use std::collections::BTreeSet;

use minijinja::{Value, context};
use thalweg::{
    Group, GroupLimits, GroupPolicy, Limit, Name, References, Stream, StreamLimits, StreamPolicy,
};

use super::groups;
use crate::console::format::{entries, exact_span, number, size};
use crate::console::settings::{self, Setting};
use crate::console::text::label;
use crate::console::viewer::Right;
use crate::console::visit::Visit;

/// The most dead-letter streams that a page links to.
const MAX_TARGETS: usize = 8;

/// A row for each limit that is on, in the stream and in its first `groups` groups.
pub(super) fn in_force(limits: &StreamLimits, groups: usize) -> Vec<Value> {
    let mut rows = Vec::from_iter([
        row(None, &limits.max_age, |age| format!("Keep entries for {}", exact_span(age))),
        row(None, &limits.max_bytes, |bytes| format!("Keep the newest {}", size(bytes))),
        row(None, &limits.max_len, |len| format!("Keep the newest {}", entries(len))),
        row(None, &limits.references, |references| match references {
            References::Acked => "Retention spares what a group still needs".to_owned(),
            _ => "Retention also clears pending lists".to_owned(),
        }),
        row(None, &limits.quota, |bytes| format!("Refuse appends at {}", size(bytes))),
    ]);
    for (name, limits) in limits.groups.iter().take(groups) {
        rows.extend(of_group(name, limits).map(Some));
    }
    rows.into_iter().flatten().collect()
}

pub(super) fn of_group(name: &Name, limits: &GroupLimits) -> impl Iterator<Item = Value> {
    let target = limits.dead_letter.as_ref().map(|it| label(&it.value)).unwrap_or_default();
    let rows = [
        row(Some(name), &limits.ack_wait, |wait| {
            format!("Take back what is not acknowledged in {}", exact_span(wait))
        }),
        row(Some(name), &limits.backoff, |waits| {
            let (first, longest) = (exact_span(waits.first), exact_span(waits.longest));
            format!("Retry after {first}, doubling up to {longest}")
        }),
        row(Some(name), &limits.max_deliveries, |most| {
            format!("Move to “{target}” after delivery {}", number(most))
        }),
        row(Some(name), &limits.consumer_idle, |idle| {
            format!("Remove consumers idle for {}", exact_span(idle))
        }),
        row(Some(name), &limits.max_pending, |most| {
            format!("Deliver nothing new at {} pending", number(most))
        }),
    ];
    rows.into_iter().flatten()
}

fn row<T: Copy + Default + PartialEq>(
    group: Option<&Name>,
    limit: &Option<Limit<T>>,
    describe: impl Fn(T) -> String,
) -> Option<Value> {
    let limit = limit.as_ref().filter(|limit| limit.value != T::default())?;
    Some(context! {
        group => group.map(|name| label(name)),
        text => describe(limit.value),
        pattern => limit.pattern.as_ref().map(|pattern| label(pattern)),
    })
}

/// Where the stream's groups send dead letters, as far as the viewer may read those streams.
pub(super) fn dead_letter_targets(visit: &Visit, stream: &Stream) -> Vec<Name> {
    let groups = groups::limits(stream).map(|limits| limits.groups).unwrap_or_default();
    let targets = groups.into_iter().filter_map(|(_, limits)| Some(limits.dead_letter?.value));
    let exists =
        |key: &Name| visit.database().is_ok_and(|it| matches!(it.stream(key).exists(), Ok(true)));
    let readable = BTreeSet::from_iter(targets.filter(|key| visit.viewer.may(Right::Read, key)));
    readable.into_iter().filter(exists).take(MAX_TARGETS).collect()
}

pub(super) fn stream_form(stream: &Stream) -> thalweg::Result<Vec<Value>> {
    let rules = stream.limits_if(&StreamPolicy::new())?;
    Ok(form(settings::of_stream(&stream.limits_without_groups()?), settings::of_stream(&rules)))
}

pub(super) fn group_form(group: &Group) -> thalweg::Result<Vec<Value>> {
    let rules = group.limits_if(&GroupPolicy::new())?;
    Ok(form(settings::of_group(&group.limits()?), settings::of_group(&rules)))
}

/// Each field holds the own value, and says what the config's rules give without one.
fn form(in_force: Vec<Setting>, by_rules: Vec<Setting>) -> Vec<Value> {
    let field = |(setting, rule): (&Setting, Setting)| {
        context! { own => setting.own().unwrap_or_default(), ..Value::from_serialize(rule) }
    };
    in_force.iter().zip(by_rules).map(field).collect()
}
