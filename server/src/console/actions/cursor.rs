//! Moving a group's cursor, so that it skips entries or is delivered them again.

use std::ops::Bound::{Excluded, Included, Unbounded};

use thalweg::{Group, Id, Start};

use super::agreed::{changed, check_entries};
use super::form;
use super::impact::{self, Impact, unless_damaged};
use super::preview::Preview;
use super::write::Write;
use crate::console::address::Parameters;
use crate::console::audit::Outcome;
use crate::console::format::{entries, id_and_time};
use crate::console::problem::{Answer, Problem};
use crate::console::typed;
use crate::console::viewer::Right;
use crate::console::visit::Visit;

const OLD_FIELD: &str = "old-cursor";
const NEW_FIELD: &str = "new-cursor";

/// The cursor that the form asks for; `None` while the chosen field is blank.
fn wanted(form: &Parameters) -> Result<Option<Id>, Problem> {
    type Read = fn(&Parameters) -> Result<Option<Id>, Problem>;
    fn position(form: &Parameters, field: &str) -> Result<Option<(Id, Id)>, Problem> {
        form.text(field).map(|text| typed::position(&text)).transpose()
    }
    let choices: [(&str, Read); 4] = [
        ("FROM", |form| Ok(position(form, "from")?.map(|it| it.0.previous().unwrap_or(Id::MIN)))),
        ("AFTER", |form| Ok(position(form, "after")?.map(|it| it.1))),
        ("START", |_| Ok(Some(Id::MIN))),
        ("END", |_| Ok(Some(Id::MAX))),
    ];
    form::choice(form, "by", &choices)?.1(form)
}

struct Move {
    old: Id,
    new: Id,
    /// The entries between the two, unless damage hides one end.
    passed: Option<u64>,
}

impl Move {
    /// A cursor past the stream's last ID would skip entries that no preview could have counted, so
    /// it stops there.
    fn of(group: &Group, wanted: Id) -> thalweg::Result<Self> {
        let (old, last) = group.cursor_and_last_id()?;
        let new = wanted.min(last);
        let between = (Excluded(old.min(new)), Included(old.max(new)));
        Ok(Self { old, new, passed: unless_damaged(group.stream().count(between))? })
    }

    fn is_back(&self) -> bool {
        self.new < self.old
    }

    fn impacts(&self) -> [Impact; 2] {
        let (skipped, repeated) =
            if self.is_back() { (Some(0), self.passed) } else { (self.passed, Some(0)) };
        [
            Impact { field: "skipped", what: "entries to skip", count: skipped },
            Impact { field: "repeated", what: "entries to deliver again", count: repeated },
        ]
    }

    fn effect(&self) -> String {
        let count = self.passed.map_or("An unknown number of entries".to_owned(), entries);
        format!("{count} will be {}.", if self.is_back() { "delivered again" } else { "skipped" })
    }

    fn detail(&self) -> String {
        format!("from {} to {}", place(self.old), place(self.new))
    }
}

/// A cursor in a sentence. One that is just before a time has a sequence number of twenty digits.
fn place(cursor: Id) -> String {
    match cursor.next() {
        Some(next) if next.seq == 0 => format!("just before {}", id_and_time(next)),
        _ => id_and_time(cursor),
    }
}

pub fn preview(visit: &Visit) -> Answer {
    let group = visit.group(Right::Write)?;
    let (stream, mut preview) = (group.stream(), Preview::of(group.stream())?);
    let Some(wanted) = wanted(&visit.form)? else {
        let headline = format!("The cursor is now: {}.", place(group.cursor_and_last_id()?.0));
        let notes = vec!["Say where it goes, to see the effect.".to_owned()];
        return Preview { headline, notes, ..Preview::default() }.render(visit);
    };
    let reachable = unless_damaged(preview.last_id(stream))?.unwrap_or(Id::MAX);
    let step = Move::of(&group, wanted.min(reachable))?;
    preview.fields.extend([(OLD_FIELD, step.old.to_string()), (NEW_FIELD, step.new.to_string())]);
    impact::promise(&mut preview, &step.impacts());

    preview.headline = step.effect();
    preview.notes.push(format!("The cursor moves {}.", step.detail()));
    let next = stream.first((Excluded(step.new), Unbounded), 1);
    match unless_damaged(next.and_then(|mut entries| entries.next().transpose()))? {
        Some(Some(next)) => preview.notes.push(format!("Next comes {}.", id_and_time(next.id()))),
        Some(None) => preview.notes.push("Next comes the next entry to be appended.".to_owned()),
        None => preview.warnings.push("The entry that comes next is damaged.".to_owned()),
    }
    if step.new < wanted && wanted != Id::MAX {
        preview
            .warnings
            .push("That is past the stream’s last ID, so the cursor stops there.".into());
    }
    preview.warnings.extend((step.passed != Some(0)).then(|| match step.is_back() {
        true => "They include those that were acknowledged or became dead letters.".to_owned(),
        false => {
            "The group will never be delivered them, and retention counts them as read.".into()
        }
    }));
    preview.render(visit)
}

pub fn set(visit: &Visit) -> Answer {
    let write = Write::new(visit, "Move cursor")?.destructive();
    let wanted = wanted(&visit.form)?.ok_or_else(typed::not_a_position)?;
    // The end is where it was in the preview: entries that have come since are not skipped.
    let wanted = form::id(&visit.form, NEW_FIELD)?.map_or(wanted, |shown| shown.min(wanted));
    let shown_old = form::id(&visit.form, OLD_FIELD)?;
    let page = write.on_group(|group, recorder| {
        let step = Move::of(group, wanted)?;
        // Reads only move a cursor forwards.
        if shown_old.is_some_and(|shown| step.old < shown) {
            return Err(changed("someone has moved the cursor back"));
        }
        if step.passed.is_some() {
            check_entries(group.stream(), step.new, &visit.form)?;
        }
        impact::check(&visit.form, &step.impacts())?;
        recorder.record(step.detail(), &[], || {
            group.set_cursor(Start::After(step.new))?;
            let text = format!("Moved the cursor to {}.", place(step.new));
            Ok(Outcome::new(text, &[]).note(&step.effect()))
        })
    })?;
    page.redirect()
}
