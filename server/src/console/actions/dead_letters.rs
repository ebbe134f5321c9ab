//! Sending dead letters back to their group, and discarding them.
//!
//! An action takes the letters of the one sender that its address names. That fixes the stream that
//! it needs rights on, and the group that its record names, before any letter is read.

use std::collections::BTreeSet;

use minijinja::context;
use thalweg::{Error, Group, Id, Redrive, References, Stream};

use super::agreed::{Toll, changed, check_entries};
use super::form::{self, MAX_IDS};
use super::outcomes::share;
use super::preview::Preview;
use super::write::Write;
use crate::console::audit::{Link, Outcome, joined};
use crate::console::format::{entries, id_and_time, time_of};
use crate::console::letters::{self, Sender};
use crate::console::problem::{Answer, Problem};
use crate::console::rows;
use crate::console::scan::Scan;
use crate::console::viewer::Right;
use crate::console::visit::Visit;

const SOURCE_FIELD: &str = "source-number";
const MISSING: &str = "Not among this group’s dead letters";

/// Each ID that an action names, with the entry's ID in its source if it is the sender's letter.
struct Named(Vec<(Id, Option<Id>)>);

impl Named {
    fn read(stream: &Stream, sender: &Sender, ids: &[Id]) -> thalweg::Result<Self> {
        let look_up = |&id: &Id| {
            let source = stream.get(id)?.and_then(|entry| sender.source_in(&entry));
            Ok((id, source.map(|source| source.id)))
        };
        ids.iter().map(look_up).collect::<thalweg::Result<_>>().map(Self)
    }

    /// As [`read`](Self::read), unless newer entries have taken IDs that the form's preview showed.
    fn agreed(
        visit: &Visit,
        stream: &Stream,
        sender: &Sender,
        ids: &[Id],
    ) -> Result<Self, Problem> {
        let named = Self::read(stream, sender, ids)?;
        if let Some(last) = named.split().0.last() {
            check_entries(stream, *last, &visit.form)?;
        }
        Ok(named)
    }

    /// The IDs of the letters, and the others.
    fn split(&self) -> (Vec<Id>, Vec<Id>) {
        let ids = |is_letter| {
            let chosen = self.0.iter().filter(|(_, original)| original.is_some() == is_letter);
            chosen.map(|(id, _)| *id).collect()
        };
        (ids(true), ids(false))
    }

    fn toll(&self, stream: &Stream) -> thalweg::Result<Toll> {
        let deleted = self.split().0.len() as u64;
        Ok(Toll { deleted, spared: 0, left: stream.len()?.saturating_sub(deleted) })
    }
}

/// What the previews of both actions start from.
struct Draft {
    stream: Stream,
    sender: Sender,
    named: Named,
    preview: Preview,
}

impl Draft {
    /// Takes the ticked letters or, given a `count`, the oldest from the page's start on.
    fn of(visit: &Visit) -> Result<Self, Problem> {
        let (stream, sender) = (visit.existing_stream(Right::Write)?, sender(visit)?);
        let mut preview = Preview::of(&stream)?;
        let ids = match visit.form.get("count") {
            None => form::ids(&visit.form)?,
            Some(_) => find_batch(visit, &stream, &sender, &mut preview)?,
        };
        Ok(Self { named: Named::read(&stream, &sender, &ids)?, stream, sender, preview })
    }

    /// Lists the IDs. `fate` is given the ID that a letter had in its source.
    fn list(
        &mut self,
        mut fate: impl FnMut(Id) -> thalweg::Result<&'static str>,
    ) -> Result<(), Problem> {
        for &(id, original) in &self.named.0 {
            let fate = original.map_or(Ok(MISSING), &mut fate)?;
            let note = time_of(id).map(|time| format!("died {time} UTC"));
            self.preview.rows.push(context! { id => id.to_string(), note, fate });
        }
        Ok(())
    }
}

/// The address's sender, if the viewer may act on its letters.
fn sender(visit: &Visit) -> Result<Sender, Problem> {
    visit.stream(Right::Read)?;
    Sender::named(visit, Right::Write)
}

/// Finds a batch, and holds the write to it.
fn find_batch(
    visit: &Visit,
    stream: &Stream,
    sender: &Sender,
    preview: &mut Preview,
) -> Result<Vec<Id>, Problem> {
    let count = visit.form.text("count").and_then(|count| count.parse().ok());
    let count: usize = (count.filter(|count| (1..=MAX_IDS).contains(count)))
        .ok_or_else(|| Problem::invalid("A batch has from 1 to 1,000 letters."))?;
    let (scan, mut ids) = (Scan::forwards(stream, letters::start(visit, "from")?), Vec::new());
    let reach = sender.letters(&scan, |entry, _| {
        let has_room = ids.len() < count;
        ids.extend(has_room.then(|| entry.id()));
        has_room
    })?;
    let last = preview.last_id(stream)?;
    ids.retain(|id| *id <= last);
    preview.fields.push(("ids", joined(&ids)));
    preview.notes.push(match reach.next {
        Some(next) => format!("The batch stops before {}.", id_and_time(next)),
        None => "The batch reaches the end of the stream.".to_owned(),
    });
    Ok(ids)
}

/// Tells the group's stream from any other that has had its key. `None` if the group is gone.
fn source_number(group: &Group) -> thalweg::Result<Option<String>> {
    match group.check().and_then(|()| group.stream().stats()) {
        Ok(stats) => Ok(Some(stats.number.to_string())),
        Err(Error::NoSuchStream(_) | Error::NoSuchGroup { .. } | Error::WrongType { .. }) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

pub fn preview_redrive(visit: &Visit) -> Answer {
    let mut draft = Draft::of(visit)?;
    let group = visit.database()?.stream(&draft.sender.stream).group(&draft.sender.group);
    let number = source_number(&group)?;
    let mut going = BTreeSet::new();
    draft.list(|original| {
        Ok(if number.is_none() {
            "Will stay: its group is gone"
        } else if rows::find(&group, original)?.is_some() || !going.insert(original) {
            "Will stay: the group has it pending"
        } else {
            "Will go back"
        })
    })?;
    let Draft { mut preview, sender, .. } = draft;
    preview.fields.push((SOURCE_FIELD, number.unwrap_or_default()));
    let count = entries(going.len() as u64);
    preview.headline = format!("{count} will go back to {}.", sender.in_words());
    preview.render(visit)
}

pub fn redrive(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Redrive")?;
    let (sender, ids) = (sender(visit)?, form::ids(&visit.form)?);
    let page = write.on_letters(&sender, |stream, group, recorder| {
        let (letters, missing) = Named::agreed(visit, stream, &sender, &ids)?.split();
        if let Some((shown, number)) = visit.form.get(SOURCE_FIELD).zip(source_number(group)?)
            && shown != number.as_bytes()
        {
            return Err(changed("the group that they would go back to is a new one"));
        }
        recorder.record(format!("to {}", sender.in_words()), &ids, || {
            let ends = stream.redrive(letters.iter().copied())?;
            let with = |end| {
                let found = letters.iter().zip(&ends).filter(|(_, it)| **it == end);
                Vec::from_iter(found.map(|(id, _)| *id))
            };
            let returned = with(Redrive::Returned);
            let text = format!("Sent {} back to {}.", share(&returned, &ids), sender.in_words());
            let pending = visit.link("/pending").with("stream", &sender.stream);
            let href = pending.with("group", &sender.group).to_string();
            let link = Link { text: "its pending entries".to_owned(), href };
            Ok(Outcome::new(text, &returned)
                .linking(link)
                .apart(&with(Redrive::GroupGone), "Left here, because the group is gone")
                .apart(
                    &with(Redrive::AlreadyPending),
                    "Left here, because the group has them pending",
                )
                .apart(&with(Redrive::NoRoom), "Left here until earlier redrives are acknowledged")
                .apart(
                    &with(Redrive::Deferred),
                    "Left here for another batch, because of their size",
                )
                .apart(&with(Redrive::NotADeadLetter), "Left here, having no fields of their own")
                .apart(&missing, MISSING))
        })
    })?;
    page.redirect()
}

pub fn preview_discard(visit: &Visit) -> Answer {
    let mut draft = Draft::of(visit)?;
    draft.list(|_| Ok("Will be deleted"))?;
    let Draft { stream, named, mut preview, .. } = draft;
    let needed = named.split().0.into_iter().map(|id| stream.count_needed(id..=id));
    if let needed @ 1.. = needed.sum::<thalweg::Result<u64>>()? {
        preview.warn_of_needed(needed);
    }
    let toll = named.toll(&stream)?;
    Preview { headline: toll.headline(), toll: Some(toll), ..preview }.render(visit)
}

pub fn discard(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Discard")?.destructive();
    let (sender, ids) = (sender(visit)?, form::ids(&visit.form)?);
    let page = write.on_letters(&sender, |stream, _, recorder| {
        let named = Named::agreed(visit, stream, &sender, &ids)?;
        named.toll(stream)?.check(&visit.form, true)?;
        let (letters, missing) = named.split();
        recorder.record(format!("from {}", sender.in_words()), &ids, || {
            stream.delete(letters.iter().copied(), References::Keep)?;
            let text = format!("Discarded {}.", share(&letters, &ids));
            Ok(Outcome::new(text, &letters).apart(&missing, MISSING))
        })
    })?;
    page.redirect()
}
