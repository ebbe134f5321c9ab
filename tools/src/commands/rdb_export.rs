//! `export --to FILE.rdb`: writes a store, as it was at one commit, to a file that Redis loads.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::SystemTime;

use thalweg::rdb::{Loader, Writer};
use thalweg::unstable::{Item, Snapshot, StreamView};
use thalweg::{Id, Store};

use super::rdb_file::{Keys, RdbFile};
use crate::outcome::{Failure, Outcome, Verdict};
use crate::output::{Progress, Report, counted};

/// The progress bar moves once for this many entries.
const PROGRESS_ENTRIES: u64 = 4096;

#[derive(Default)]
struct Totals {
    keys: u64,
    entries: u64,
    /// The entries that a running daemon trimmed or deleted before they were read.
    removed: u64,
    omitted: Vec<String>,
}

struct Export<'a> {
    path: &'a Path,
    writer: Writer<&'a File>,
    totals: Totals,
    progress: Progress,
    all_entries: u64,
}

pub fn run(dir: &Path, path: &Path, keys: Keys, report: &mut Report) -> Outcome {
    let failed = |cause| cannot_write(path, cause);
    if path.exists() {
        return Err(failed(io::Error::other("it exists, and is never overwritten")));
    }
    let snapshot = Snapshot::open(dir)?;
    if let Some(finding) = snapshot.findings().first() {
        return Err(Failure::Unreadable(Box::new(finding.clone())));
    }
    if snapshot.is_partly_loaded() {
        return Err(Failure::PartlyLoaded(dir.to_owned()));
    }
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut builder = tempfile::Builder::new();
    builder.prefix("thalweg-export-").suffix(".partial").permissions(Permissions::from_mode(0o666));
    let draft = builder.tempfile_in(folder).map_err(failed)?;
    let totals = write(&snapshot, keys, path, draft.as_file())?;

    // The file gets its name only once it is durable and has been read back, so that no crash and
    // no fault leaves a part that looks whole.
    draft.as_file().sync_all().map_err(failed)?;
    let checking = Loader::checking().keep_expired(true);
    let found = RdbFile::open(draft.path())?.read("Checking", checking)?.keys;
    if (found.keys, found.entries) != (totals.keys, totals.entries) {
        let cause = found.omitted.first().map(|it| format!(": {it}")).unwrap_or_default();
        let problem = format!("it does not read back as it was written{cause}");
        return Err(failed(io::Error::other(problem)));
    }
    draft.persist_noclobber(path).map_err(|it| failed(it.error))?;
    File::open(folder).and_then(|it| it.sync_all()).map_err(failed)?;

    report.facts([
        ("keys", totals.keys.into()),
        ("entries", totals.entries.into()),
        ("removed_meanwhile", totals.removed.into()),
    ]);
    report.list("omitted", &totals.omitted);
    let keys = counted(totals.keys, "key", "keys");
    report.sentence(&format!("Wrote {keys} to {}, for Redis 8.8 or later.", path.display()));
    Ok(Verdict::damaged_if(!totals.omitted.is_empty()))
}

fn cannot_write(path: &Path, cause: io::Error) -> Failure {
    Failure::Usage(format!("cannot write {}: {cause}", path.display()))
}

fn write(snapshot: &Snapshot, keys: Keys, path: &Path, file: &File) -> Result<Totals, Failure> {
    let (failed, now) = (|cause| cannot_write(path, cause), SystemTime::now());
    let is_wanted = |database: u8, key: &[u8]| {
        usize::from(database) < Store::DATABASES && keys.has(database.into(), key)
    };
    let mut streams = snapshot.streams();
    streams.retain(|it| is_wanted(it.database(), it.key()) && it.last_id(now).is_some());
    let mut export = Export {
        path,
        writer: Writer::new(file).map_err(failed)?,
        totals: Totals::default(),
        progress: Progress::entries("Exporting"),
        all_entries: streams.iter().map(StreamView::length).sum(),
    };
    // Streams come first, because a running daemon may be trimming them.
    streams.into_iter().try_for_each(|stream| export.write_stream(stream))?;
    for it in snapshot.values().filter(|it| is_wanted(it.database, it.key) && !it.has_expired(now))
    {
        let written = export.writer.value(it.database.into(), it.key, it.expires_at(), &it.value());
        written.map_err(failed)?;
        export.totals.keys += 1;
    }
    export.writer.finish().map_err(failed)?;
    Ok(export.totals)
}

impl Export<'_> {
    fn write_stream(&mut self, stream: StreamView) -> Result<(), Failure> {
        let (database, key) = (stream.database(), stream.key());
        let (totals, failed) = (&mut self.totals, |cause| cannot_write(self.path, cause));
        let mut out = self.writer.stream(database.into(), key, stream.expires_at());
        let (mut outcome, mut removed) = (Ok(()), 0);
        stream.read(Id::MIN..=Id::MAX, false, |item| {
            match item {
                Item::Entry(entry) => {
                    outcome = out.push(&entry).map_err(failed);
                    totals.entries += 1;
                }
                Item::Damage(finding) => outcome = Err(Failure::Unreadable(Box::new(finding))),
                Item::Removed(count) => removed += count,
            }
            if totals.entries.is_multiple_of(PROGRESS_ENTRIES) {
                self.progress.set(totals.entries, self.all_entries);
            }
            outcome.is_ok()
        })?;
        outcome?;
        out.finish(&stream.state()).map_err(failed)?;
        totals.keys += 1;
        if removed > 0 {
            totals.removed += removed;
            totals.omitted.push(format!(
                "{} of key {key:?} of database {database}: the daemon removed them meanwhile, so \
                 stop it, or export a backup",
                counted(removed, "entry", "entries")
            ));
        }
        if stream.has_own_policies() {
            let policies = format!("the policies of key {key:?} of database {database}");
            totals.omitted.push(format!("{policies}: Redis has no policies"));
        }
        if stream.has_redriven_entries() {
            totals.omitted.push(format!(
                "the redriven entries of key {key:?} of database {database}: only their IDs stay pending"
            ));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_that_are_removed_during_an_export_are_named() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(&dir).unwrap();
        let value = vec![b'x'; 100_000];
        (0..8).for_each(|_| _ = store.stream("s").append([("f", &value)]).unwrap());
        store.close().unwrap();
        let snapshot = Snapshot::open(dir.path()).unwrap();
        let store = Store::open(&dir).unwrap();
        store.key("s").remove().unwrap();
        store.close().unwrap();

        let (keys, file) = (Keys { pattern: b"*", database: None }, tempfile::tempfile().unwrap());
        let Ok(totals) = write(&snapshot, keys, Path::new("out.rdb"), &file) else { panic!() };
        assert_eq!((totals.entries, totals.removed), (0, 8));
        assert!(totals.omitted[0].starts_with(r#"8 entries of key "s""#), "{:?}", totals.omitted);
    }
}
