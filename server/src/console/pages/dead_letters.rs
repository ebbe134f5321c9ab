//! A dead-letter stream: how many letters each group has sent it, and one group's letters.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use minijinja::{Value, context};
use thalweg::{Id, SearchOptions, Stream};

use super::groups::MAX_LISTED;
use super::policies::dead_letter_targets;
use super::{entries, picker, trail};
use crate::console::address::Address;
use crate::console::format::ShownId;
use crate::console::letters::{self, Sender, source_of};
use crate::console::problem::{Answer, Part, Problem};
use crate::console::scan::{Reach, Scan};
use crate::console::text::label;
use crate::console::viewer::Right;
use crate::console::visit::Visit;

const MAX_ROWS: usize = 100;
/// A page counts at most this many entries by their senders.
const MAX_COUNTED: u64 = 50_000;
/// The parameter that says where the count starts.
const COUNT_FROM: &str = "count-from";

pub fn dead_letters(visit: &Visit) -> Answer {
    let query = &visit.address.query;
    let chosen = query.get("stream").map(|key| (key, Census::take(visit)));
    if query.get("source").is_none()
        && let Some((_, Ok(census))) = &chosen
        && let Some(busiest) = census.senders.iter().find_map(|it| census.href(visit, it))
    {
        return busiest.redirect();
    }
    let picker = picker::picker(visit, |stream| {
        context! {
            name => label(stream.key()),
            href => picker::state(visit).with("stream", stream.key()),
            is_current => query.get("stream") == Some(stream.key()),
            count => ends_with_a_letter(visit, stream).then(|| stream.len().ok()),
        }
    })?;
    let choice = chosen.map(|(key, census)| {
        let stream = Part::from(census.and_then(|it| it.describe(visit)));
        context! { name => label(key), stream }
    });
    visit.render("dead-letters", context! { picker, choice })
}

/// The quick sign of a dead-letter stream. Nothing else marks one.
pub(super) fn ends_with_a_letter(visit: &Visit, stream: &Stream) -> bool {
    let newest = || stream.last(.., 1).ok()?.next()?.ok();
    visit.viewer.may(Right::Read, stream.key())
        && newest().is_some_and(|it| source_of(&it).is_some())
}

/// One sender's letters, among those that were counted.
struct Tally {
    count: u64,
    oldest: Id,
    newest: Id,
}

/// A count of the stream's entries by sender.
struct Census {
    stream: Stream,
    start: Id,
    reach: Reach,
    /// Those that the viewer may view, with the most letters first.
    senders: Vec<(Sender, Tally)>,
    /// Letters from streams that the viewer may not view.
    hidden: u64,
    /// Entries that are not dead letters.
    others: u64,
}

impl Census {
    fn take(visit: &Visit) -> Result<Self, Problem> {
        let (stream, start) = (visit.stream(Right::Read)?, letters::start(visit, COUNT_FROM)?);
        let (mut senders, mut counted, mut hidden, mut others) = (BTreeMap::new(), 0, 0, 0);
        let reach = Scan::forwards(&stream, start).run(SearchOptions::new(), |entry| {
            if counted == MAX_COUNTED {
                return false;
            }
            counted += 1;
            match source_of(entry) {
                None => others += 1,
                Some(source) if !visit.viewer.may(Right::View, &source.stream) => hidden += 1,
                Some(source) => {
                    let first = Tally { count: 0, oldest: entry.id(), newest: entry.id() };
                    let tally = senders.entry(Sender::of(&source)).or_insert(first);
                    (tally.count, tally.newest) = (tally.count + 1, entry.id());
                }
            }
            true
        })?;
        let mut senders = Vec::from_iter(senders);
        senders.sort_by_key(|(_, tally)| Reverse(tally.count));
        Ok(Self { stream, start, reach, senders, hidden, others })
    }

    /// The page of the letters that were counted for this sender.
    fn href(&self, visit: &Visit, (sender, tally): &(Sender, Tally)) -> Option<Address> {
        sender.href(visit, self.stream.key())?;
        let page = (visit.here().without(&["from"]).with("source", &sender.stream))
            .with("group", &sender.group);
        Some(if self.start == Id::MIN { page } else { page.with("from", tally.oldest.to_string()) })
    }

    fn describe(self, visit: &Visit) -> Result<Value, Problem> {
        let (here, key) = (visit.here(), self.stream.key());
        let rows = self.senders.iter().take(MAX_LISTED).map(|each @ (sender, tally)| {
            let is_named = |parameter, name: &[u8]| here.query.get(parameter) == Some(name);
            context! {
                source => label(&sender.stream),
                group => label(&sender.group),
                href => self.href(visit, each),
                is_current => is_named("source", &sender.stream) && is_named("group", &sender.group),
                count => tally.count,
                oldest => ShownId::from(tally.oldest),
                newest => ShownId::from(tally.newest),
            }
        });
        let targets = dead_letter_targets(visit, &self.stream).into_iter().map(|target| {
            context! { name => label(&target), href => picker::state(visit).with("stream", &target) }
        });
        let list = here.query.get("source").map(|_| Part::from(list(visit, &self.stream)));
        Ok(context! {
            href => self.stream.exists()?.then(|| visit.link("/stream").with("stream", key)),
            search_href => visit.link("/search").with("stream", key),
            notice => trail::notice(visit, &self.stream)?,
            rows => Vec::from_iter(rows),
            senders => self.senders.len(),
            hidden => self.hidden,
            others => self.others,
            account => Scan::forwards(&self.stream, self.start).account(&self.reach),
            count_again => (self.start != Id::MIN).then(|| here.without(&[COUNT_FROM])),
            count_on => self.reach.next.map(|id| here.with(COUNT_FROM, id.to_string())),
            targets => Vec::from_iter(targets),
            list,
        })
    }
}

/// A page of the letters of the sender that the address names.
fn list(visit: &Visit, stream: &Stream) -> Result<Value, Problem> {
    let (sender, here) = (Sender::named(visit, Right::View)?, visit.here());
    let (start, mut rows) = (letters::start(visit, "from")?, Vec::new());
    let scan = Scan::forwards(stream, start);
    let reach = sender.letters(&scan, |entry, source| {
        let has_room = rows.len() < MAX_ROWS;
        rows.extend(has_room.then(|| entries::as_a_letter(visit, stream, entry, &source)));
        has_room
    })?;
    let exists = visit.database()?.stream(&sender.stream).group(&sender.group).check().is_ok();
    let pending = visit.link("/pending").with("stream", &sender.stream);
    let may_write = visit.viewer.may(Right::Write, stream.key());
    let refusal = visit.viewer.require(Right::Write, &sender.stream).err();
    Ok(context! {
        source => label(&sender.stream),
        group => label(&sender.group),
        group_href => exists.then(|| pending.with("group", &sender.group)),
        rows,
        account => scan.account(&reach),
        oldest => (start != Id::MIN).then(|| here.without(&["from"])),
        next => reach.next.map(|id| here.with("from", id.to_string())),
        query => (may_write && refusal.is_none()).then(|| here.folded()),
        refusal => refusal.filter(|_| may_write).map(|it| it.message),
    })
}
