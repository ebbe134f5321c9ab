//! `dump`: a stream's entries or a value's elements, one JSON line each.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};
use thalweg::unstable::{Item, Snapshot, StreamView, ValueView};
use thalweg::{Id, SearchOptions};

use super::target::NameOptions;
use super::{damage, members};
use crate::element_line::DumpedElement;
use crate::entry_line::Dumped;
use crate::outcome::{Failure, Outcome, Verdict};
use crate::output::{Progress, Report, counted, warn};

#[derive(Args)]
pub struct Dump {
    /// The store's folder
    dir: PathBuf,
    /// The key of a stream or a value
    #[arg(value_name = "KEY")]
    stream: OsString,
    /// The lowest ID, or an RFC 3339 time such as 2026-01-31T09:00:00Z
    #[arg(long, value_name = "X", value_parser = |it: &str| bound(it, 0))]
    from: Option<Id>,
    /// The highest ID or time, which is included
    #[arg(long, value_name = "X", value_parser = |it: &str| bound(it, u64::MAX))]
    to: Option<Id>,
    /// Only entries that have this field with this value; if repeated, all must hold
    #[arg(long = "where", value_name = "FIELD=VALUE")]
    #[arg(value_parser = OsStringValueParser::new().try_map(condition))]
    conditions: Vec<(OsString, OsString)>,
    /// Newest or last first
    #[arg(long)]
    reverse: bool,
    /// At most this many entries or elements
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    #[command(flatten)]
    names: NameOptions,
}

impl Dump {
    pub fn run(&self, report: &mut Report) -> Outcome {
        members::warn_of_checkpoint(&self.dir);
        let snapshot = Snapshot::open(&self.dir)?;
        if let Some(value) = snapshot.value(self.names.db, &self.names.name(&self.stream)?) {
            self.dump_value(value, report)?;
            return damage::conclude(report, &snapshot, Vec::new());
        }
        let stream = self.names.stream(&snapshot, &self.stream)?;
        let ids = self.from.unwrap_or(Id::MIN)..=self.to.unwrap_or(Id::MAX);
        if ids.is_empty() {
            warn("--from is above --to; it is the lower bound, also with --reverse");
        }
        let most = self.count.unwrap_or(u64::MAX).min(stream.length());
        // There is no progress bar when entries go to the terminal, since they would garble it.
        // Nor is there one for a search, whose number of matches is not known.
        let shows_progress = !io::stdout().is_terminal() && self.conditions.is_empty();
        let mut progress = Progress::entries("dumping");
        let (mut printed, mut removed, mut is_damaged) = (0, 0, false);
        if most > 0 {
            self.read(stream, ids, |item| {
                match item {
                    Item::Entry(entry) => {
                        report.json_line(&Dumped(&entry));
                        printed += 1;
                        if shows_progress && printed % 1024 == 0 {
                            progress.set(printed, most);
                        }
                    }
                    Item::Damage(finding) => {
                        is_damaged = true;
                        report.flush();
                        progress.warn(finding);
                    }
                    Item::Removed(entries) => removed += entries,
                }
                printed < most && !report.is_closed()
            })?;
        }
        drop(progress);
        if removed > 0 {
            let entries = counted(removed, "entry", "entries");
            warn(format_args!("a running daemon removed {entries} before the dump reached them"));
        }
        let verdict = damage::conclude(report, &snapshot, Vec::new())?;
        Ok(if is_damaged { Verdict::Damaged } else { verdict })
    }

    fn read(
        &self,
        stream: StreamView,
        ids: RangeInclusive<Id>,
        visit: impl FnMut(Item) -> bool,
    ) -> Result<(), Failure> {
        if self.conditions.is_empty() {
            return Ok(stream.read(ids, self.reverse, visit)?);
        }
        let mut options = SearchOptions::new();
        for (field, value) in &self.conditions {
            options = options.field(self.names.name(field)?, self.names.name(value)?);
        }
        Ok(stream.search(ids, &if self.reverse { options.reverse() } else { options }, visit)?)
    }

    fn dump_value(&self, value: ValueView, report: &mut Report) -> Result<(), Failure> {
        let refuse = |flags: &str| {
            let key_type = value.key_type().name();
            Err(Failure::Usage(format!("{flags} for streams, and the key holds a {key_type}")))
        };
        if self.from.or(self.to).is_some() {
            return refuse("--from and --to are");
        } else if !self.conditions.is_empty() {
            return refuse("--where is");
        }
        if let Some(doubt) = value.doubt {
            warn(format_args!("the value is {}", damage::doubt_name(doubt)));
        }
        let elements = value.elements();
        let elements = if self.reverse { Box::new(elements.rev()) } else { elements };
        for (_, element) in (0..self.count.unwrap_or(u64::MAX)).zip(elements) {
            report.json_line(&DumpedElement(element));
            if report.is_closed() {
                break;
            }
        }
        Ok(())
    }
}

/// Splits at the first `=`, since values have that sign more often than names do.
fn condition(text: OsString) -> Result<(OsString, OsString), &'static str> {
    let mut parts = text.as_bytes().splitn(2, |byte| *byte == b'=');
    let mut part = || parts.next().map(|it| OsStr::from_bytes(it).to_owned());
    part().zip(part()).ok_or("expected a field and its value, such as customer=ana")
}

/// `seq` completes a bound that gives only milliseconds, as in XRANGE.
fn bound(text: &str, seq: u64) -> Result<Id, String> {
    match (text, text.parse::<u64>(), text.parse::<Id>()) {
        ("-", ..) => Ok(Id::MIN),
        ("+", ..) => Ok(Id::MAX),
        (_, Ok(ms), _) => Ok(Id::new(ms, seq)),
        (_, _, Ok(id)) => Ok(id),
        _ => match text.parse::<jiff::Timestamp>() {
            Ok(time) => {
                Ok(u64::try_from(time.as_millisecond()).map_or(Id::MIN, |ms| Id::new(ms, seq)))
            }
            Err(_) => Err("expected an ID such as 1700000000000-0, or a time with its offset \
                           such as 2026-01-31T09:00:00Z"
                .into()),
        },
    }
}
