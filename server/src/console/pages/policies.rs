//! The policies in force on a stream and its groups, in words.

use minijinja::{Value, context};
use thalweg::{GroupLimits, Limit, Name, References, StreamLimits};

use crate::console::format::{entries, exact_span, number, size};
use crate::console::text::label;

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
        rows.extend(of_group(name, limits));
    }
    rows.into_iter().flatten().collect()
}

fn of_group(name: &Name, limits: &GroupLimits) -> [Option<Value>; 3] {
    let target = limits.dead_letter.as_ref().map(|it| label(&it.value)).unwrap_or_default();
    [
        row(Some(name), &limits.max_deliveries, |most| {
            format!("Move to “{target}” after delivery {}", number(most))
        }),
        row(Some(name), &limits.consumer_idle, |idle| {
            format!("Remove consumers idle for {}", exact_span(idle))
        }),
        row(Some(name), &limits.max_pending, |most| {
            format!("Deliver nothing new at {} pending", number(most))
        }),
    ]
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
