//! Writes a batch of drafts, and reads them back.

use thalweg::Name;
use thalweg::rdb::Page;

use super::Result;
use super::comparison::content_difference;
use super::digest::Stamp;
use super::groups;
use super::model::{Held, Mark, Outline, draft_of};
use super::piece::Piece;
use super::search::{self, Search};
use super::sides::{Source, Span, Step, Target};
use crate::output::Progress;

/// A key to build.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub key: &'a Name,
    pub original: &'a Held,
    /// What its draft holds already, if it is a stream that is continued.
    pub base: Option<&'a Outline>,
}

pub enum Built {
    /// The draft equals the original, and will have this stamp once it is published.
    Equal(Stamp),
    /// It differs in this part.
    Unequal(String),
    Refused(String),
}

/// The number and the summed hashes of a run of entries.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Tally {
    entries: u64,
    hash: u64,
}

impl Tally {
    fn add(&mut self, page: &Page) {
        self.entries += page.len() as u64;
        let hashes = page.iter().map(|(id, fields)| Mark::of(id, fields).hash);
        self.hash = hashes.fold(self.hash, u64::wrapping_add);
    }
}

/// A job that is a stream.
struct StreamJob<'a> {
    index: usize,
    key: &'a Name,
    draft: Name,
    wanted: &'a Outline,
    base: Option<&'a Outline>,
    appended: Tally,
}

impl StreamJob<'_> {
    /// The entries that are new to the draft, under `key`.
    fn new_entries<'k>(&self, key: &'k Name) -> Span<'k> {
        Span::beyond(key, self.base, self.wanted)
    }
}

/// Also returns how many entries were copied.
pub fn build(
    source: &mut dyn Source,
    target: &mut dyn Target,
    jobs: &[Job],
) -> Result<(Vec<Built>, u64)> {
    let streams = jobs.iter().enumerate().filter_map(|(index, &Job { key, original, base })| {
        let (draft, appended) = (draft_of(key), Tally::default());
        Some(StreamJob { index, key, draft, wanted: original.stream()?, base, appended })
    });
    let mut streams = Vec::from_iter(streams);
    write_values(source, target, jobs)?;
    append(source, target, &mut streams)?;
    reconcile(source, target, &streams)?;
    let built = read_back(target, jobs, &streams)?;
    Ok((built, streams.iter().map(|it| it.appended.entries).sum()))
}

fn write_values(source: &mut dyn Source, target: &mut dyn Target, jobs: &[Job]) -> Result<()> {
    let values = jobs.iter().filter(|it| it.original.stream().is_none());
    let keys = Vec::from_iter(values.map(|it| (it.key.clone(), it.original.key_type())));
    let mut write = |index: usize, piece: &mut Piece| match piece.take() {
        Some(value) => target.apply(&keys[index].0, Step::Extend(&value)),
        None => Ok(()),
    };
    let (mut current, mut piece) = (0, Piece::default());
    source.elements(&keys, &mut |index, element| {
        if index != current || piece.is_full() {
            write(std::mem::replace(&mut current, index), &mut piece)?;
        }
        piece.push(element);
        Ok(())
    })?;
    write(current, &mut piece)
}

fn append(
    source: &mut dyn Source,
    target: &mut dyn Target,
    streams: &mut [StreamJob],
) -> Result<()> {
    for job in streams.iter().filter(|it| it.base.is_none()) {
        target.apply(job.key, Step::Create(&job.wanted.groups))?;
    }
    let spans = Vec::from_iter(streams.iter().map(|job| job.new_entries(job.key)));
    let missing =
        |job: &StreamJob| job.wanted.length.saturating_sub(job.base.map_or(0, |it| it.length));
    let total = streams.iter().map(missing).fold(0, u64::saturating_add);
    let (mut progress, mut done) = (Progress::entries("copying"), 0);
    source.entries(&spans, &mut |index, page| {
        done += page.len() as u64;
        progress.set(done, total);
        streams[index].appended.add(page);
        target.apply(streams[index].key, Step::Append(page))
    })
}

/// Does to each draft what, besides appends, has happened to its original.
fn reconcile(
    source: &mut dyn Source,
    target: &mut dyn Target,
    streams: &[StreamJob],
) -> Result<()> {
    let continued = Vec::from_iter(streams.iter().filter_map(|job| Some((job, job.base?))));
    // The groups come first, since a server can make only a live entry pending.
    for (job, base) in &continued {
        groups::update(target, job.key, &base.groups, &job.wanted.groups)?;
        let [old_first, first] = [base, job.wanted].map(|it| it.first.map(|mark| mark.id));
        if first != old_first {
            target.apply(job.key, Step::Trim(first))?;
        }
    }

    // Whatever a draft now has too many must have been deleted from the middle.
    let drafts = Vec::from_iter(continued.iter().map(|(job, _)| job.draft.clone()));
    let lengths = continued.iter().zip(target.lengths(&drafts)?);
    let too_long = lengths.filter(|((job, _), length)| *length > job.wanted.length);
    let (keys, mut searches): (Vec<_>, Vec<_>) = too_long
        .map(|((job, base), length)| {
            let count = length - job.wanted.length;
            (job.key, Search::deleted((job.key, job.wanted), (&job.draft, base), count))
        })
        .unzip();
    search::run(source, target, &mut searches)?;
    for (key, search) in keys.into_iter().zip(searches) {
        target.apply(key, Step::Delete(&search.deleted))?;
    }

    for job in streams {
        if let Some((seconds, keys)) = job.wanted.window
            && job.base.is_none_or(|base| base.window != job.wanted.window)
        {
            target.apply(job.key, Step::SetWindow(seconds, keys))?;
        }
        target.apply(job.key, Step::SetCounters(job.wanted))?;
    }
    Ok(())
}

/// Compares each draft with its original's description, and its new entries with what was sent.
fn read_back(target: &mut dyn Target, jobs: &[Job], streams: &[StreamJob]) -> Result<Vec<Built>> {
    let mut refusals = target.refusals()?;
    let drafts = target.describe(&Vec::from_iter(jobs.iter().map(|it| draft_of(it.key))))?;
    let mut built = Vec::from_iter(jobs.iter().zip(drafts).map(|(job, draft)| {
        match (refusals.remove(job.key), draft.held()) {
            (Some(reason), _) => Built::Refused(reason),
            (None, None) => Built::Unequal("it is gone".into()),
            (None, Some(draft)) => match content_difference(job.original, draft) {
                Some(part) => Built::Unequal(part),
                None => {
                    let expires_at = job.original.expires_at.unwrap_or(0);
                    Built::Equal(Stamp { expires_at, ..Stamp::of(draft) })
                }
            },
        }
    }));

    let equal =
        Vec::from_iter(streams.iter().filter(|it| matches!(built[it.index], Built::Equal(_))));
    let spans = Vec::from_iter(equal.iter().map(|job| job.new_entries(&job.draft)));
    let total = equal.iter().map(|it| it.appended.entries).sum();
    let (mut progress, mut done) = (Progress::entries("comparing"), 0);
    let mut tallies = vec![Tally::default(); spans.len()];
    target.entries(&spans, &mut |index, page| {
        done += page.len() as u64;
        progress.set(done, total);
        tallies[index].add(page);
        Ok(())
    })?;
    for (job, _) in equal.iter().zip(tallies).filter(|(job, tally)| job.appended != *tally) {
        built[job.index] = Built::Unequal("entries".into());
    }
    Ok(built)
}
