//! Removing a stream's oldest entries.
//!
//! Both ways to say what stays become the last ID that may go. A trim by length would not do: with
//! `ACKED` it makes up for the old entries that it spares by deleting new ones.

use std::ops::Bound::{Excluded, Unbounded};

use data_encoding::HEXLOWER;
use jiff::Timestamp;
use ring::digest::{Context, SHA256};
use thalweg::{Entries, Error, Id, References, Stream, Trim};

use super::agreed::{Toll, changed, check_entries};
use super::form;
use super::preview::Preview;
use super::write::Write;
use crate::console::address::Parameters;
use crate::console::audit::Outcome;
use crate::console::format::{entries, id_and_time, number, time_of};
use crate::console::problem::{Answer, Problem};
use crate::console::typed;
use crate::console::viewer::Right;
use crate::console::visit::Visit;
use crate::process::destruction::{Destruction, MANY_ENTRIES};

/// What the stream keeps.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    Newest(u64),
    From(Id),
}

impl Keep {
    /// `None` while the chosen field is blank.
    fn read(form: &Parameters) -> Result<Option<Self>, Problem> {
        type Read = fn(&str) -> Result<Keep, Problem>;
        let by_length: Read = |text| text.parse().map(Self::Newest).map_err(|_| unsaid());
        let by_position: Read = |text| Ok(Self::From(typed::position(text)?.0));
        let choices = [("MAXLEN", ("length", by_length)), ("MINID", ("position", by_position))];
        let (_, (field, read)) = form::choice(form, "by", &choices)?;
        form.text(field).map(|text| read(&text)).transpose()
    }

    fn detail(self) -> String {
        match self {
            Self::Newest(count) => format!("keep the newest {}", number(count)),
            Self::From(first) => format!("keep from {} on", id_and_time(first)),
        }
    }
}

fn unsaid() -> Problem {
    Problem::invalid("Say how many entries to keep, in digits.")
}

/// Where a trim ends.
struct Cut {
    /// No later entry goes. It is never above the newest, so entries that come later are safe.
    last: Id,
    reaches_newest: bool,
}

impl Cut {
    fn of(stream: &Stream, keep: Keep) -> thalweg::Result<Self> {
        let newest = id_from_end(stream, 0)?;
        let last = match keep {
            Keep::Newest(0) => newest,
            Keep::Newest(count) => id_from_end(stream, count)?,
            Keep::From(first) => first.previous().unwrap_or(Id::MIN).min(newest),
        };
        Ok(Self { last, reaches_newest: last == newest })
    }

    fn toll(&self, stream: &Stream, references: References) -> thalweg::Result<Toll> {
        let spared = match references {
            References::Acked => stream.count_needed(..=self.last)?,
            _ => 0,
        };
        // On a busy stream, an append between two reads must not hide that everything would go.
        let newer = match self.reaches_newest {
            true => 0,
            false => stream.count((Excluded(self.last), Unbounded))?,
        };
        let deleted = stream.count(..=self.last)?.saturating_sub(spared);
        Ok(Toll { deleted, spared, left: spared + newer })
    }

    fn trim(&self) -> Trim {
        self.last.next().map_or(Trim::max_len(0), Trim::min_id)
    }
}

/// The ID with `newer` entries after it, or [`Id::MIN`]. A damaged block goes only as a whole, so
/// the end of a trim moves to its edge.
fn id_from_end(stream: &Stream, newer: u64) -> thalweg::Result<Id> {
    let id = match stream.id_from_end(newer) {
        Err(Error::Damaged(ref damage)) if let Some(ids) = &damage.ids => match newer {
            0 => Some(*ids.end()),
            _ => ids.start().previous(),
        },
        found => found?,
    };
    Ok(id.unwrap_or(Id::MIN))
}

/// A digest of the IDs up to `last` that groups need, which may be too many to put in a form.
///
/// While it stays the same, every entry that a trim spared is still spared. It covers IDs rather
/// than entries, so appends do not change it, and nor does a trim of the head that keeps pending IDs.
fn digest_of_needed(stream: &Stream, last: Id) -> thalweg::Result<String> {
    let mut digest = Context::new(&SHA256);
    for ids in stream.needed_ids(..=last) {
        let (first, last) = ids?.into_inner();
        for part in [first.ms, first.seq, last.ms, last.seq] {
            digest.update(&part.to_be_bytes());
        }
    }
    Ok(HEXLOWER.encode(digest.finish().as_ref()))
}

pub fn preview(visit: &Visit) -> Answer {
    let stream = visit.existing_stream(Right::Write)?;
    let Some(keep) = Keep::read(&visit.form)? else {
        let headline = format!("The stream has {}.", entries(stream.len()?));
        let notes = vec!["Say what it keeps, to see what would go.".to_owned()];
        return Preview { headline, notes, ..Preview::default() }.render(visit);
    };
    let (_, references) = form::references(&visit.form)?;
    let mut preview = Preview::of(&stream)?;
    let mut cut = Cut::of(&stream, keep)?;
    cut.last = cut.last.min(preview.last_id(&stream)?);
    // The digest comes first, so that an acknowledgement during the count makes it out of date.
    let needed = (references == References::Acked).then(|| digest_of_needed(&stream, cut.last));
    let needed = needed.transpose()?;
    let toll = cut.toll(&stream, references)?;
    preview.fields.push(("through", cut.last.to_string()));
    preview.fields.extend(needed.filter(|_| toll.spared > 0).map(|digest| ("spared", digest)));

    let mut notes = Vec::new();
    if toll.deleted > 0 {
        // Damage hides an entry's ID, and must not stop the trim that gets rid of it.
        let id = |entries: thalweg::Result<Entries>| Some(entries.ok()?.next()?.ok()?.id());
        let first = id(stream.first(.., 1)).map_or("the oldest".to_owned(), id_and_time);
        let last = id_and_time(id(stream.last(..=cut.last, 1)).unwrap_or(cut.last));
        notes.push(format!("The trim runs from {first} to {last}."));
    }
    if toll.spared > 0 {
        notes.push(format!("It spares {} that a group still needs.", entries(toll.spared)));
    }
    if let Keep::From(first) = keep
        && let Some(time) = time_of(first)
        && i128::from(first.ms) > Timestamp::now().as_millisecond().into()
    {
        preview.warnings.push(format!("{time} UTC is in the future."));
    }
    if references != References::Acked
        && let Ok(needed @ 1..) = stream.count_needed(..=cut.last)
    {
        preview.warn_of_needed(needed);
    }
    let headline = toll.headline();
    Preview { headline, notes, toll: Some(toll), ..preview }.render(visit)
}

pub fn trim(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Trim")?.destructive();
    let keep = match Keep::read(&visit.form)? {
        Some(keep) => keep,
        None if visit.form.get("by") == Some(b"MAXLEN") => return Err(unsaid()),
        None => return Err(typed::not_a_position()),
    };
    let (word, references) = form::references(&visit.form)?;
    let through = form::id(&visit.form, "through")?.unwrap_or(Id::MAX);
    let page = write.on_stream(|stream, recorder| {
        let mut cut = Cut::of(stream, keep)?;
        if through < cut.last {
            cut = Cut { last: through, reaches_newest: false };
        }
        check_entries(stream, cut.last, &visit.form)?;
        let toll = cut.toll(stream, references)?;
        toll.check(&visit.form, keep == Keep::Newest(0))?;
        if let Some(shown) = visit.form.text("spared")
            && toll.deleted > 0
            && !visit.form.is_ticked("allow-more")
            && shown != digest_of_needed(stream, through)?
        {
            return Err(changed("the groups no longer need the same entries"));
        }
        recorder.record(format!("{}, {word}", keep.detail()), &[], || {
            let removed = stream.trim(cut.trim().references(references))?;
            if removed >= MANY_ENTRIES {
                log_trim(visit, stream, removed);
            }
            let text = format!("Removed {}, leaving {}.", entries(removed), number(stream.len()?));
            let mut outcome = match removed {
                0 => Outcome::partial(text),
                _ => Outcome::new(text, &[])
                    .note(&format!("Nothing after {} was removed.", id_and_time(cut.last))),
            };
            if toll.spared > 0 {
                let spared = entries(toll.spared);
                outcome = outcome.note(&format!("Kept {spared} that a group still needs."));
            }
            Ok(outcome)
        })
    })?;
    page.without(&["at", "top"]).redirect()
}

fn log_trim(visit: &Visit, stream: &Stream, removed: u64) {
    let trim = Destruction {
        command: "XTRIM",
        user: visit.viewer.user().map_or(b"", |name| name),
        via: Some("console"),
        database: visit.database_index().ok(),
        key: Some(stream.key()),
        entries: Some(removed),
        ..Destruction::default()
    };
    trim.log();
}
