//! `load`: appends lines of JSON, ordinary ones or those that `dump` printed.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use clap::Args;
use encoding_rs::{Encoding, UTF_8};
use thalweg::unstable::Snapshot;
use thalweg::{AppendOptions, Id, Name, NewId};

use super::members;
use super::target::{NameOptions, refuse_value};
use crate::batched_store::{BatchedStore, MAX_ENTRY_BYTES};
use crate::line_reader::LineReader;
use crate::outcome::{Failure, Outcome, Verdict};
use crate::output::{Progress, Report, counted};

/// An entry is never larger than its line, so a line within this limit always fits the store.
const MAX_LINE_BYTES: usize = MAX_ENTRY_BYTES;

#[derive(Args)]
pub struct Load {
    /// The store's folder; a missing or empty one becomes a store
    dir: PathBuf,
    /// The stream to append to; it is created if need be
    stream: OsString,
    /// The lines to read [default: standard input]
    file: Option<PathBuf>,
    /// Take each ID from this member of an ordinary line: an ID, milliseconds or an RFC 3339 time
    /// [default: new IDs, as from XADD *]
    #[arg(long, value_name = "FIELD")]
    id: Option<String>,
    /// Skip the lines up to the stream's last ID, to finish a load that was interrupted
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    names: NameOptions,
}

/// Input that has been read to its end and found valid.
struct CheckedInput {
    /// A private copy, which cannot change between the check and the load.
    lines: File,
    count: u64,
    /// The first entry's line and ID, if the lines have IDs.
    first: Option<(u64, Id)>,
}

impl Load {
    pub fn run(&self, report: &mut Report) -> Outcome {
        members::refuse_writing(&self.dir)?;
        let key = self.names.name(&self.stream)?;
        if self.names.db > 15 {
            return Err(Failure::Usage("--db must be from 0 to 15".into()));
        }
        let input = self.check_input()?;
        self.check_store(&key, &input)?;
        let (loaded, total) = (self.append(&key, &input)?, input.count);
        report.datum("loaded", loaded);
        report.datum("skipped", total - loaded);
        let entries = counted(loaded, "entry", "entries");
        report.sentence(&match total - loaded {
            0 => format!("Loaded {entries} into {key:?}."),
            skipped => format!("Loaded {entries} into {key:?}, and skipped {skipped}."),
        });
        Ok(Verdict::Fine)
    }

    fn path(&self) -> Option<&PathBuf> {
        self.file.as_ref().filter(|path| path.as_os_str() != "-")
    }

    fn source_name(&self) -> String {
        self.path().map_or("standard input".into(), |it| it.display().to_string())
    }

    fn bad_line(&self, line: u64, problem: impl Into<String>) -> Failure {
        Failure::Line { source_name: self.source_name(), line, problem: problem.into() }
    }

    fn check_input(&self) -> Result<CheckedInput, Failure> {
        let unreadable = |cause| Failure::Input { source_name: self.source_name(), cause };
        let (mut input, size): (Box<dyn BufRead>, u64) = match self.path() {
            Some(path) => {
                let file = File::open(path).map_err(unreadable)?;
                let size = file.metadata().map_err(unreadable)?.len();
                (Box::new(BufReader::new(file)), size)
            }
            None => (Box::new(io::stdin().lock()), 0),
        };
        let mut copy = BufWriter::new(tempfile::tempfile().map_err(Failure::Spool)?);
        let mut progress = Progress::bytes("checking");
        let (mut first, mut count, mut bytes) = (None, 0, 0);
        let (mut reader, mut buffer) = (LineReader::new(self.id.as_deref()), Vec::new());
        for number in 1.. {
            buffer.clear();
            let mut limited = input.by_ref().take(MAX_LINE_BYTES as u64 + 1);
            match limited.read_until(b'\n', &mut buffer).map_err(unreadable)? {
                0 => break,
                read => bytes += read as u64,
            }
            let line = content(&buffer).map_err(|problem| self.bad_line(number, problem))?;
            if line.is_empty() {
                continue;
            }
            let (id, _) = reader.read(line).map_err(|problem| self.bad_line(number, problem))?;
            if id.is_none() && self.resume {
                let problem = "--resume needs IDs to go by; name their member with --id";
                return Err(self.bad_line(number, problem));
            }
            first = first.or(id.map(|id| (number, id)));
            count += 1;
            let copied = copy.write_all(line).and_then(|()| copy.write_all(b"\n"));
            copied.map_err(Failure::Spool)?;
            if count % 1024 == 0 && size > 0 {
                progress.set(bytes, size);
            }
        }
        let rewound = copy.rewind().and_then(|()| Ok(copy.into_inner()?));
        Ok(CheckedInput { lines: rewound.map_err(Failure::Spool)?, count, first })
    }

    /// Opening a store writes to it, so a load that is bound to fail must not get that far.
    fn check_store(&self, key: &Name, input: &CheckedInput) -> Result<(), Failure> {
        // Opening reports whatever is wrong with the folder.
        let snapshot = Snapshot::open(&self.dir).ok();
        if let Some(snapshot) = &snapshot
            && snapshot
                .value(self.names.db, key)
                .is_some_and(|it| !it.has_expired(SystemTime::now()))
        {
            refuse_value(snapshot, self.names.db, key)?;
        }
        let stream = snapshot.as_ref().and_then(|it| it.stream(self.names.db, key));
        let last = stream.and_then(|it| it.last_id(SystemTime::now()));
        self.skip_through(input, last.unwrap_or(Id::MIN)).map(drop)
    }

    /// The ID up to which lines are skipped, given the stream's last.
    fn skip_through(&self, input: &CheckedInput, last: Id) -> Result<Id, Failure> {
        match input.first {
            Some((line, id)) if id <= last && !self.resume => {
                let problem = format!(
                    "the ID {id} is not above the stream's last ID, {last} \
                     (--resume skips such lines)"
                );
                Err(self.bad_line(line, problem))
            }
            _ => Ok(last),
        }
    }

    fn append(&self, key: &Name, input: &CheckedInput) -> Result<u64, Failure> {
        let mut batched_store = BatchedStore::open(&self.dir)?;
        let stream = batched_store.session.database(self.names.db.into())?.stream(key);
        let last = match stream.info() {
            Err(thalweg::Error::NoSuchStream(_)) => Id::MIN,
            info => self.skip_through(input, info?.last_id)?,
        };

        let mut progress = Progress::entries("loading");
        let (mut reader, mut loaded) = (LineReader::new(self.id.as_deref()), 0);
        for (done, line) in (0..).zip(BufReader::new(&input.lines).split(b'\n')) {
            let line = line.map_err(Failure::Spool)?;
            let (id, fields) =
                reader.read(&line).map_err(|it| Failure::Spool(io::Error::other(it)))?;
            if id.is_none_or(|id| id > last) {
                let options = AppendOptions::new().id(id.map_or(NewId::Auto, NewId::Exact));
                stream.append_with(&options, fields)?;
                loaded += 1;
                if batched_store.wrote(line.len())? {
                    progress.set(done, input.count);
                }
            }
        }
        batched_store.flush()?;
        batched_store.store.close()?;
        Ok(loaded)
    }
}

/// A line without its ending, surrounding space and byte-order mark. Any line
/// may have a mark, since files get joined with `cat`.
fn content(line: &[u8]) -> Result<&[u8], &'static str> {
    let (encoding, mark_bytes) = Encoding::for_bom(line).unwrap_or((UTF_8, 0));
    if line.len() > MAX_LINE_BYTES {
        Err("the line is longer than 512 MiB")
    } else if encoding != UTF_8 || matches!(line, [b'{', 0, ..] | [0, b'{', ..]) {
        Err("the text is UTF-16; save it as UTF-8")
    } else {
        Ok(line[mark_bytes..].trim_ascii())
    }
}
