//! One page of a group's pending rows: filtered, counted and sorted.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use minijinja::{Value, context};
use thalweg::{Group, Id, PendingEntry, PendingQuery};

use crate::console::address::Parameters;
use crate::console::format::{span, time};
use crate::console::problem::Problem;
use crate::console::rows::{
    DeadLetterPolicy, MAX_EXAMINED, ROWS_PER_FETCH, SUSPECT_DELIVERIES, ShownRow, due_in,
    redelivers,
};
use crate::console::text::typed_name;
use crate::console::typed;
use crate::console::viewer::Right;
use crate::console::visit::Visit;

const MAX_ROWS: usize = 1000;
/// Every row's link repeats the key, so a longer key gets no links.
const MAX_LINKED_KEY_BYTES: usize = 1024;

/// The parameters of the filter.
pub(super) const FILTERS: [&str; 3] = ["idle", "consumer", "deliveries"];

type Order = fn(&PendingEntry, &PendingEntry) -> Ordering;

/// Each column's name in the address, its heading and its order.
const COLUMNS: [(&str, &str, Order); 5] = [
    ("id", "ID", |a, b| a.id.cmp(&b.id)),
    ("owner", "Owner", |a, b| a.consumer.cmp(&b.consumer)),
    ("idle", "Idle", |a, b| a.idle.cmp(&b.idle)),
    ("deliveries", "Deliveries", |a, b| a.deliveries.cmp(&b.deliveries)),
    ("due", "Next due", |a, b| urgency(a).cmp(&urgency(b))),
];

/// A row with no due time is first if it has been returned, and last if it is owned.
fn urgency(row: &PendingEntry) -> (bool, Option<SystemTime>) {
    (row.consumer.is_some() && row.due_at.is_none(), row.due_at)
}

/// When the row times out or ends its back-off. `None` if it waits for a consumer to act.
fn due(group: &Group, row: &PendingEntry, group_redelivers: bool) -> Option<Value> {
    let is_offered = || group_redelivers || group.is_redriven(row.id).unwrap_or(false);
    (row.due_at.is_some() || (row.consumer.is_none() && is_offered())).then(|| {
        let at = row.due_at.and_then(|at| Timestamp::try_from(at).ok());
        context! { left => due_in(row).map(span), time => at.map(time) }
    })
}

struct Filter {
    min_idle: Duration,
    min_deliveries: u64,
    consumer: Option<Vec<u8>>,
}

impl Filter {
    fn read(query: &Parameters) -> Result<Self, Problem> {
        let deliveries = query.text("deliveries").map_or(Ok(0), |text| text.parse());
        Ok(Self {
            min_idle: query.text("idle").map_or(Ok(Duration::ZERO), |it| typed::min_idle(&it))?,
            min_deliveries: deliveries
                .map_err(|_| Problem::invalid("Give the number of deliveries in digits."))?,
            consumer: query.get("consumer").filter(|name| !name.is_empty()).map(typed_name),
        })
    }

    fn passes(&self, row: &PendingEntry) -> bool {
        (row.consumer.is_none() || row.idle >= self.min_idle)
            && row.deliveries >= self.min_deliveries
    }
}

/// Counts of the rows that a search has examined: all the group's, or those of the chosen consumer.
#[derive(Default, serde::Serialize)]
struct Tally {
    examined: usize,
    passing: usize,
    /// Delivered often, and with deliveries left.
    suspects: usize,
    /// Out of deliveries, under a dead-letter policy.
    spent: usize,
}

struct Search<'a> {
    group: &'a Group,
    filter: &'a Filter,
    policy: Option<&'a DeadLetterPolicy>,
    tally: Tally,
}

impl Search<'_> {
    /// Counts the rows in `range`, and hands on those that pass the filter. If it stops at its
    /// limit, it gives the first ID that it did not examine.
    fn run(
        &mut self,
        range: RangeInclusive<Id>,
        mut found: impl FnMut(PendingEntry),
    ) -> thalweg::Result<Option<Id>> {
        let (mut next, last) = range.into_inner();
        for _ in 0..MAX_EXAMINED / ROWS_PER_FETCH {
            // The store is not given the idle time, since it might then pass over any number of
            // rows in one step.
            let mut query = PendingQuery::new(ROWS_PER_FETCH + 1).range(next..=last);
            if let Some(consumer) = &self.filter.consumer {
                query = query.consumer(consumer);
            }
            let mut rows = self.group.pending(&query)?.into_iter();
            for row in rows.by_ref().take(ROWS_PER_FETCH) {
                let is_spent = self.policy.is_some_and(|policy| policy.takes(&row));
                self.tally.examined += 1;
                self.tally.spent += usize::from(is_spent);
                self.tally.suspects +=
                    usize::from(!is_spent && row.deliveries >= SUSPECT_DELIVERIES);
                if self.filter.passes(&row) {
                    self.tally.passing += 1;
                    found(row);
                }
            }
            match rows.next() {
                Some(row) => next = row.id,
                None => return Ok(None),
            }
        }
        Ok(Some(next))
    }
}

pub(super) fn table(
    visit: &Visit,
    group: &Group,
    policy: Option<&DeadLetterPolicy>,
) -> Result<Value, Problem> {
    let (query, here) = (&visit.address.query, visit.here());
    let filter = Filter::read(query)?;
    let start = query.text("from").map_or(Ok(Id::MIN), |it| typed::position(&it).map(|it| it.0))?;
    let mut search = Search { group, filter: &filter, policy, tally: Tally::default() };

    let mut previous_page = VecDeque::new();
    let unreached = start.previous().map(|end| {
        search.run(Id::MIN..=end, |row| {
            previous_page.push_front(row.id);
            previous_page.truncate(MAX_ROWS);
        })
    });
    // Counts with a gap in them could not say what they cover.
    let is_deep = unreached.transpose()?.flatten().is_some();
    if is_deep {
        (search.tally, previous_page) = Default::default();
    }
    let earlier = search.tally.passing;

    let (mut rows, mut next) = (Vec::new(), None);
    let unexamined = search.run(start..=Id::MAX, |row| match rows.len() {
        MAX_ROWS => next = next.or(Some(row.id)),
        _ => rows.push(row),
    })?;

    let columns = sort(visit, &mut rows);
    let group_redelivers = redelivers(&group.limits()?);
    let key = group.stream().key();
    let has_links = visit.viewer.may(Right::Read, key) && key.len() <= MAX_LINKED_KEY_BYTES;
    let entry = visit.link("/entry").with("stream", key);
    let describe = |row: &PendingEntry| {
        let shown = ShownRow::new(group, row, policy);
        let href = (has_links && !shown.is_gone).then(|| entry.with("id", row.id.to_string()));
        context! { href, due => due(group, row, group_redelivers), ..Value::from_serialize(shown) }
    };
    let from = |id: Id| here.with("from", id.to_string());
    let delivered = |count: u64| {
        let everywhere = here.without(&["idle", "from"]);
        let covered = if is_deep { everywhere.with("from", start.to_string()) } else { everywhere };
        covered.with("deliveries", count.to_string())
    };
    Ok(context! {
        columns,
        rows => Vec::from_iter(rows.iter().map(describe)),
        earlier,
        tally => search.tally,
        counted_from => is_deep.then(|| start.to_string()),
        counted_until => unexamined.map(|id| id.to_string()),
        suspects_href => delivered(SUSPECT_DELIVERIES),
        spent_href => policy.map(|policy| delivered(policy.deliveries)),
        oldest => is_deep.then(|| here.without(&["from"])),
        previous => previous_page.back().copied().map(from),
        next => next.or(unexamined).map(from),
    })
}

/// Sorts the page as the address asks, and describes the columns.
fn sort(visit: &Visit, rows: &mut [PendingEntry]) -> [Value; 5] {
    let sort = visit.address.query.text("sort").unwrap_or_default();
    let is_descending = sort.starts_with('-');
    let sorted = COLUMNS.iter().find(|(name, ..)| *name == sort.trim_start_matches('-'));
    let (sorted, _, order) = sorted.unwrap_or(&COLUMNS[0]);
    rows.sort_by(|a, b| if is_descending { order(b, a) } else { order(a, b) });
    COLUMNS.map(|(name, heading, _)| {
        let is_sorted = name == *sorted;
        let sign = if is_sorted && !is_descending { "-" } else { "" };
        context! {
            name,
            heading,
            href => visit.here().with("sort", format!("{sign}{name}")),
            order => is_sorted.then_some(if is_descending { "descending" } else { "ascending" }),
        }
    })
}
