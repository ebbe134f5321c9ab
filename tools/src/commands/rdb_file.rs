//! What `import`, `export` and `check` share for RDB files: reading one, and reporting on it.

use std::fs::File;
use std::io::{self, BufReader, Seek};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use thalweg::glob;
use thalweg::rdb::{self, LoadError, Loader, Reader};

use crate::outcome::Failure;
use crate::output::{Progress, Report, counted};

const BUFFER_BYTES: usize = 256 << 10;

/// Whether an argument names a file rather than a server.
pub fn is_file(argument: &str) -> bool {
    !argument.contains("://") && (argument.ends_with(".rdb") || Path::new(argument).exists())
}

/// The keys that `--match` and `--db` select.
#[derive(Clone, Copy)]
pub struct Keys<'a> {
    pub pattern: &'a [u8],
    pub database: Option<u64>,
}

impl Keys<'_> {
    pub fn has(self, database: u64, key: &[u8]) -> bool {
        self.database.is_none_or(|only| only == database) && glob::matches(self.pattern, key)
    }
}

/// A file that stays the same between readings, even if Redis saves another under its name.
pub struct RdbFile {
    path: PathBuf,
    file: File,
    len: u64,
}

/// What one reading of a file found.
pub struct Findings {
    pub keys: rdb::Report,
    version: String,
    module_data: Vec<String>,
    /// Why the file is not all that its server had.
    incomplete: Option<&'static str>,
}

impl RdbFile {
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let unreadable = |cause| Failure::Input { source_name: path.display().to_string(), cause };
        // Opening a pipe would wait for its writer.
        let metadata = path.metadata().map_err(unreadable)?;
        if !metadata.is_file() {
            return Err(unreadable(io::Error::other(if metadata.is_dir() {
                "it is a folder: name the RDB file in it, which is usually dump.rdb"
            } else {
                "it is not a regular file, so it cannot be checked before it is loaded"
            })));
        }
        let file = File::open(path).map_err(unreadable)?;
        let len = file.metadata().map_err(unreadable)?.len();
        Ok(Self { path: path.to_owned(), file, len })
    }

    /// Checks the framing and the checksum, without decoding any key.
    pub fn verify(&self) -> Result<(), Failure> {
        self.read("Checking", Loader::checking().select(|_, _| None)).map(drop)
    }

    /// Gives the whole file to `loader`, and shows the progress of that `task`.
    pub fn read(&self, task: &'static str, loader: Loader) -> Result<Findings, Failure> {
        let failure = |cause| Failure::Rdb { file: self.path.clone(), cause };
        let source_name = self.path.display().to_string();
        (&self.file).rewind().map_err(|cause| Failure::Input { source_name, cause })?;
        let mut reader =
            Reader::new(BufReader::with_capacity(BUFFER_BYTES, &self.file)).map_err(failure)?;
        let (mut progress, len) = (Progress::bytes(task), self.len);
        let loader = loader.progress(move |done| {
            progress.set(done.bytes, len);
            ControlFlow::Continue(())
        });
        let keys = loader.load(&mut reader).map_err(|error| match error {
            LoadError::Read(cause) => failure(cause),
            LoadError::Store(cause) => cause.into(),
            cancelled @ LoadError::Cancelled => Failure::Usage(cancelled.to_string()),
        })?;
        let is_set = |field| reader.aux(field).is_some_and(|value| value != b"0");
        let incomplete = if is_set("aof-base") || is_set("aof-preamble") {
            Some(
                "the commands of an append-only file (AOF): this is only its base, so have Redis \
                 load the AOF and SAVE",
            )
        } else {
            (reader.offset() < len).then_some("the bytes that follow the end of the RDB file")
        };
        let module_data = reader.module_data().map(String::from).collect();
        Ok(Findings { keys, version: reader.version(), module_data, incomplete })
    }
}

impl Findings {
    /// Reports all but the outcome, and returns the number of things that are left out.
    pub fn report(&self, report: &mut Report) -> u64 {
        let keys = &self.keys;
        report.facts([
            ("format", self.version.clone().into()),
            ("keys", keys.keys.into()),
            ("entries", keys.entries.into()),
            ("already_there", keys.already_there.into()),
            ("expired", keys.expired.into()),
        ]);
        let mut omitted = Vec::from_iter(keys.omitted.iter().map(ToString::to_string));
        if let unlisted @ 1.. = keys.omitted_count - keys.omitted.len() as u64 {
            omitted.push(counted(unlisted, "more key", "more keys"));
        }
        omitted.extend(self.incomplete.map(String::from));
        report.list("omitted", &omitted);
        report.datum("omitted_keys", keys.omitted_count);
        let note = |name| format!("data of a module, such as its indexes, is passed over: {name}");
        report.list("notes", &Vec::from_iter(self.module_data.iter().map(note)));
        keys.omitted_count + u64::from(self.incomplete.is_some())
    }
}
