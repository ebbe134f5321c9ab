//! Where dead letters came from.

use thalweg::{DeadLetterSource, Entry, Id, Name, SearchOptions};

use super::address::Address;
use super::problem::Problem;
use super::scan::{Reach, Scan};
use super::text::label;
use super::typed;
use super::viewer::Right;
use super::visit::Visit;

/// A producer can make up a source of any length, and a page has a link for each.
const MAX_LINKED_BYTES: usize = 2048;

/// The stream and the group that last gave up on a letter, and that a redrive returns it to.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sender {
    pub stream: Name,
    pub group: Name,
}

/// An entry's latest source, if it is a dead letter.
pub(super) fn source_of(entry: &Entry) -> Option<DeadLetterSource> {
    entry.dead_letter_sources().into_iter().next()
}

/// Where the address starts a list of letters, which is oldest first.
pub(super) fn start(visit: &Visit, parameter: &str) -> Result<Id, Problem> {
    let text = visit.address.query.text(parameter);
    text.map_or(Ok(Id::MIN), |text| Ok(typed::position(&text)?.0))
}

impl Sender {
    pub fn of(source: &DeadLetterSource) -> Self {
        Self { stream: source.stream.clone(), group: source.group.clone() }
    }

    /// The one that the address names, if the viewer has `right` on its stream. It need not exist.
    pub fn named(visit: &Visit, right: Right) -> Result<Self, Problem> {
        let stream = visit.name("source")?;
        visit.viewer.require(right, &stream)?;
        Ok(Self { stream, group: visit.name("group")? })
    }

    /// The letter's source, if the letter is this sender's.
    pub fn source_in(&self, entry: &Entry) -> Option<DeadLetterSource> {
        source_of(entry).filter(|it| it.stream == self.stream && it.group == self.group)
    }

    /// Offers each of this sender's letters to `take`, until that answers that it has no room.
    pub fn letters(
        &self,
        scan: &Scan,
        mut take: impl FnMut(&Entry, DeadLetterSource) -> bool,
    ) -> Result<Reach, Problem> {
        // These also match a letter that came from here before its latest move.
        let options = (SearchOptions::new().field("dead-letter-stream", &self.stream))
            .field("dead-letter-group", &self.group);
        scan.run(options, |entry| self.source_in(entry).is_none_or(|source| take(entry, source)))
    }

    /// The page of its letters in the stream `key`, if the viewer may know of it.
    pub fn href(&self, visit: &Visit, key: &Name) -> Option<Address> {
        let is_short = self.stream.len() + self.group.len() <= MAX_LINKED_BYTES;
        (is_short && visit.viewer.may(Right::View, &self.stream)).then(|| {
            let page = visit.link("/dead-letters").with("stream", key);
            page.with("source", &self.stream).with("group", &self.group)
        })
    }

    pub fn in_words(&self) -> String {
        format!("“{}” on “{}”", label(&self.group), label(&self.stream))
    }
}
