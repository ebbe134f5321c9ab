//! A group's pending entries, and the actions on them.

use std::cmp::Reverse;

use minijinja::{Value, context};
use thalweg::{Group, Id, Name, PendingQuery, Stream};

use super::groups::{self, MAX_LISTED};
use super::pending_table::{FILTERS, table};
use super::{picker, policies, trail};
use crate::console::format::ShownId;
use crate::console::letters::Sender;
use crate::console::problem::{Answer, Part, Problem};
use crate::console::rows::{DeadLetterPolicy, MAX_DESCRIBED, redelivers};
use crate::console::text::{label, spelling};
use crate::console::viewer::Right;
use crate::console::visit::Visit;

pub fn pending(visit: &Visit) -> Answer {
    let query = &visit.address.query;
    if query.get("group").is_none()
        && let Ok(stream) = visit.stream(Right::View)
        && let Ok(groups) = groups::groups(&stream)
        && let Some(busiest) = groups.iter().min_by_key(|group| Reverse(group.pending))
    {
        return visit.here().with("group", &busiest.name).redirect();
    }
    let chosen = query.get("stream").map(|key| (key, Choice::read(visit)));
    let picker = picker::picker(visit, |stream| {
        let is_current = query.get("stream") == Some(stream.key());
        let pending = match &chosen {
            Some((_, Ok(choice))) if is_current => choice.pending(),
            _ => groups::groups(stream).ok().map(|all| all.iter().map(|it| it.pending).sum()),
        };
        let href = picker::state(visit).with("stream", stream.key());
        context! { name => label(stream.key()), href, is_current, count => pending }
    })?;
    let choice = chosen.map(|(key, choice)| {
        let stream = Part::from(choice.and_then(|choice| choice.describe(visit)));
        context! { name => label(key), stream }
    });
    visit.render("pending", context! { picker, choice })
}

/// The chosen stream. Each group's count is read once, so that the places that show it agree.
struct Choice {
    stream: Stream,
    /// Each group's name, and its pending count if that can be read.
    groups: Result<Vec<(Name, Option<u64>)>, Problem>,
    summary: Option<Result<Summary, Problem>>,
}

impl Choice {
    fn read(visit: &Visit) -> Result<Self, Problem> {
        let stream = visit.existing_stream(Right::View)?;
        let chosen = visit.address.query.get("group");
        let summary = chosen.map(|name| Summary::of(stream.group(name)));
        // Asking group by group keeps damage under one group's cursor from hiding the others.
        let count = |name: &Name| match &summary {
            Some(Ok(summary)) if summary.group.name() == name => Some(summary.count),
            _ => stream.group(name).info().ok().map(|info| info.pending),
        };
        let groups = groups::limits(&stream).map(|limits| {
            limits.groups.iter().map(|(name, _)| (name.clone(), count(name))).collect()
        });
        Ok(Self { stream, groups, summary })
    }

    fn pending(&self) -> Option<u64> {
        self.groups.as_ref().ok()?.iter().map(|(_, count)| *count).sum()
    }

    fn describe(self, visit: &Visit) -> Result<Value, Problem> {
        let (key, chosen) = (self.stream.key(), visit.address.query.get("group"));
        let tabs = self.groups.map(|groups| {
            let listed = (groups.iter().enumerate())
                .filter(|(index, (name, _))| *index < MAX_LISTED || chosen == Some(name));
            let rows = listed.map(|(_, (name, pending))| {
                context! {
                    name => label(name),
                    href => picker::state(visit).with("stream", key).with("group", name),
                    is_current => chosen == Some(name),
                    pending,
                }
            });
            context! { rows => Vec::from_iter(rows), count => groups.len() }
        });
        Ok(context! {
            href => visit.link("/stream").with("stream", key),
            tabs => Part::from(tabs),
            notice => trail::notice(visit, &self.stream)?,
            group => self.summary.map(|it| Part::from(it.and_then(|it| it.describe(visit)))),
        })
    }
}

/// A group's pending list in brief.
struct Summary {
    group: Group,
    count: u64,
    oldest: Option<Id>,
    newest: Option<Id>,
    /// The consumers that own rows, with the most first; `None` if the group has too many consumers.
    owners: Option<Vec<(Name, u64)>>,
}

impl Summary {
    fn of(group: Group) -> Result<Self, Problem> {
        if let Ok(info) = group.info()
            && info.consumers > MAX_DESCRIBED
        {
            let oldest = group.pending(&PendingQuery::new(1))?.pop().map(|row| row.id);
            return Ok(Self { group, count: info.pending, oldest, newest: None, owners: None });
        }
        let mut summary = group.pending_summary()?;
        summary.consumers.sort_by_key(|(_, count)| Reverse(*count));
        let (count, oldest, newest) = (summary.count, summary.first, summary.last);
        Ok(Self { group, count, oldest, newest, owners: Some(summary.consumers) })
    }

    fn describe(self, visit: &Visit) -> Result<Value, Problem> {
        let (here, key) = (visit.here(), self.group.stream().key());
        let unfiltered = here.without(&FILTERS).without(&["from"]);
        let owners = self.owners.as_ref().map(|owners| {
            let listed = owners.iter().take(MAX_LISTED).map(|(name, count)| {
                let href = typeable(name).map(|name| unfiltered.with("consumer", name));
                context! { name => label(name), count, href }
            });
            context! {
                listed => Vec::from_iter(listed),
                more => owners.len().saturating_sub(MAX_LISTED),
                returned => self.count.saturating_sub(owners.iter().map(|(_, count)| count).sum()),
            }
        });
        let consumers = if self.owners.is_some() { self.group.consumers()? } else { Vec::new() };
        let consumers = consumers.iter().filter_map(|it| typeable(&it.name)).take(MAX_LISTED);
        let policy = DeadLetterPolicy::of(&self.group)?;
        let occupant = policy.as_ref().map_or(Ok(None), |it| visit.value_at(&it.target))?;
        let dead_letter = policy.as_ref().map(|DeadLetterPolicy { target, deliveries }| {
            let href = match occupant {
                Some(_) => visit.link("/value").with("key", target),
                None => visit.link("/stream").with("stream", target),
            };
            let sender = Sender { stream: key.clone(), group: self.group.name().clone() };
            let may_open = occupant.is_none() && visit.viewer.may(Right::Read, target);
            let letters_href = sender.href(visit, target).filter(|_| may_open);
            context! { target => label(target), deliveries, href, letters_href, occupant }
        });
        let limits = self.group.limits()?;
        let may_write = visit.viewer.may(Right::Write, key);
        let [idle, consumer, deliveries] =
            FILTERS.map(|name| String::from_utf8_lossy(here.query.get(name).unwrap_or_default()));
        Ok(context! {
            name => label(self.group.name()),
            count => self.count,
            oldest => self.oldest.map(ShownId::from),
            newest => self.newest.map(ShownId::from),
            owners,
            consumers => Vec::from_iter(consumers),
            dead_letter,
            filter => context! { idle, consumer, deliveries },
            keep => unfiltered.folded(),
            unfiltered,
            here,
            table => Part::from(table(visit, &self.group, policy.as_ref())),
            policies => Vec::from_iter(policies::of_group(self.group.name(), &limits)),
            redelivers => redelivers(&limits),
            settings => may_write.then(|| policies::group_form(&self.group)).transpose()?,
            actions => may_write.then(|| actions(visit, key)),
        })
    }
}

/// A consumer's name as a form takes it, unless it is empty, which a form reads as none.
fn typeable(name: &Name) -> Option<String> {
    (!name.is_empty()).then(|| spelling(name))
}

fn actions(visit: &Visit, key: &Name) -> Value {
    let query = &visit.address.query;
    context! {
        query => visit.here().folded(),
        claim_refusal => visit.viewer.require(Right::Read, key).err().map(|it| it.message),
        last_sweep => context! {
            cursor => query.text("cursor").and_then(|it| it.parse::<Id>().ok()).map(|id| id.to_string()),
            consumer => query.get("to").map(spelling).unwrap_or_default(),
            interlock => query.text("interlock"),
            count => query.text("count"),
        },
    }
}
