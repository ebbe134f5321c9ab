//! `restore`: copies from a backup, which it never changes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::Args;
use thalweg::mirror::Phase;
use thalweg::unstable::Snapshot;
use thalweg::{Name, Store};

use super::transfer_report::MAX_NAMED_KEYS;
use super::{damage, members};
use crate::migration::restore::{
    Backup, Destination, Existing, Fate, Restoration, Results, connect, removed_at_once,
};
use crate::migration::{StoreTarget, TlsOptions};
use crate::outcome::{Failure, Outcome, Verdict};
use crate::output::{Cell, Progress, Report, counted};
use crate::store_copy::{DRAFT, StoreCopy};

#[derive(Args)]
pub struct Restore {
    /// The backup's folder, or that of any store that no daemon writes to
    backup: PathBuf,
    /// A new folder; with --match, also a stopped store or a running daemon
    #[arg(long, value_name = "DIR|URL")]
    to: PathBuf,
    /// Only keys that match this Redis glob, such as 'orders:*'; repeat it for more
    #[arg(long = "match", value_name = "PATTERN")]
    patterns: Vec<OsString>,
    /// The backup's database [default: the URL's; if that names none, all of them]
    #[arg(long, value_name = "N", requires = "patterns")]
    #[arg(value_parser = clap::value_parser!(u64).range(..16))]
    db: Option<u64>,
    /// Overwrite keys that exist
    #[arg(long, requires = "patterns", conflicts_with = "prepend")]
    replace: bool,
    /// Put trimmed entries back before a stream's first, and keep all that the stream has
    #[arg(long, requires = "patterns")]
    prepend: bool,
    /// Take the expiry time off each restored key, and turn its retention off
    #[arg(long, requires = "patterns")]
    persist: bool,
    #[command(flatten)]
    tls: TlsOptions,
}

impl Restore {
    pub fn run(&self, report: &mut Report) -> Outcome {
        let url = self.to.to_str().filter(|it| it.contains("://"));
        if url.is_some() && self.patterns.is_empty() {
            let problem = "choose the keys for a running daemon with --match; '*' takes all";
            return Err(Failure::Usage(problem.into()));
        }
        if url.is_none() && lies_in(&self.to, &self.backup) {
            return Err(Failure::Usage("--to must lie outside the backup's folder".into()));
        }
        if self.patterns.is_empty() && lies_in(&self.backup, &self.to.join(DRAFT)) {
            let problem = "that is an unfinished copy, which a restore removes: name the backup";
            return Err(Failure::Usage(problem.into()));
        }
        // It stays open to the end, which keeps writers out.
        let mut backup = Backup::open(&self.backup)?;
        if self.patterns.is_empty() {
            return self.restore_store(backup.store(), report);
        }
        if backup.store().mirror_phase().is_some_and(Phase::is_incomplete) {
            return Err(Failure::PartlyLoaded(self.backup.clone()));
        }
        let server = url.map(|it| self.tls.connect(it)).transpose()?;
        let in_url = server.as_ref().and_then(|it| it.database);
        let patterns = Vec::from_iter(self.patterns.iter().map(|it| it.as_bytes()));
        let keys = backup.choose(&patterns, self.db.or(in_url))?;
        if let Some(server) = server {
            return self.restore_keys(&mut backup, &mut connect(server)?, &keys, in_url, report);
        }
        members::refuse_writing(&self.to)?;
        let mut store = StoreTarget::open(&self.to)?;
        let verdict = self.restore_keys(&mut backup, &mut store, &keys, None, report)?;
        store.close().map(|()| verdict)
    }

    fn restore_store(&self, backup: &Store, report: &mut Report) -> Outcome {
        let copy = StoreCopy::begin(&self.to)?;
        copy.fill(&self.backup)?;
        // The copy is what gets verified, which covers both the backup and the copying.
        let snapshot = Snapshot::open(&copy.draft)?;
        let mut progress = Progress::bytes("verifying");
        let found = snapshot.verify(|done, total| progress.set(done, total))?;
        drop(progress);
        damage::tabulate(report, &found.findings);
        if !found.findings.is_empty() {
            report.datum("ok", false);
            report.sentence(
                "The backup is damaged, and nothing was restored. Restore its sound keys with \
                 --match, or run `thalweg-tool repair` on a copy of its folder.",
            );
            return Ok(Verdict::Damaged);
        }
        let warnings = first_start_warnings(backup, &snapshot)?;
        copy.finish()?;
        report.list("warnings", &warnings);
        report.datum("ok", true);
        report.datum("streams", found.streams);
        report.datum("entries", found.entries);
        report.datum("values", found.values);
        report.datum("bytes", found.bytes);
        report.sentence(&format!(
            "Restored and verified {} of {}, and {}, in {} ({}).",
            counted(found.entries, "entry", "entries"),
            counted(found.streams, "stream", "streams"),
            counted(found.values, "value", "values"),
            self.to.display(),
            Cell::Size(found.bytes),
        ));
        Ok(Verdict::Fine)
    }

    fn restore_keys(
        &self,
        backup: &mut Backup,
        destination: &mut dyn Destination,
        keys: &BTreeMap<u64, Vec<Name>>,
        into: Option<u64>,
        report: &mut Report,
    ) -> Outcome {
        let existing = match (self.replace, self.prepend) {
            (true, _) => Existing::Replace,
            (_, true) => Existing::Prepend,
            _ => Existing::Keep,
        };
        let mut results = Results::default();
        let persists = self.persist;
        let mut restoration =
            Restoration { backup, destination, existing, persists, results: &mut results };
        let outcome = (keys.iter())
            .try_for_each(|(&from, keys)| restoration.restore((from, into.unwrap_or(from)), keys));
        let verdict = conclude(report, results, keys.values().map(|it| it.len() as u64).sum());
        outcome.map(|()| verdict)
    }
}

/// Whether `path`, which need not exist, is `folder` or is inside it.
fn lies_in(path: &Path, folder: &Path) -> bool {
    let path = std::path::absolute(path).unwrap_or_default();
    let existing = path.ancestors().find_map(|it| it.canonicalize().ok());
    existing.zip(folder.canonicalize().ok()).is_some_and(|(path, it)| path.starts_with(it))
}

/// What a daemon will remove from the restored store as soon as it starts.
fn first_start_warnings(backup: &Store, copy: &Snapshot) -> Result<Vec<String>, Failure> {
    let (now, mut warnings) = (SystemTime::now(), Vec::new());
    let is_numbered = |database: u8| usize::from(database) < Store::DATABASES;
    let mut expired =
        copy.values().filter(|it| is_numbered(it.database) && it.has_expired(now)).count();
    for stream in copy.streams().iter().filter(|it| is_numbered(it.database())) {
        expired += usize::from(stream.last_id(now).is_none());
        let (database, key) = (stream.database(), stream.key());
        if stream.has_own_policies()
            && let removed @ 1.. = removed_at_once(&backup.database(database.into())?.stream(key))?
        {
            warnings.push(format!(
                "Retention removes {removed} of the {} of {key:?} in database {database} as soon \
                 as a daemon starts.",
                counted(stream.length(), "entry", "entries")
            ));
        }
    }
    if expired > 0 {
        let keys = counted(expired as u64, "key", "keys");
        warnings.push(format!("The expiry time of {keys} has passed."));
    }
    if !warnings.is_empty() {
        warnings
            .push("The backup keeps them. To bring them back, use --match and --persist.".into());
    }
    if backup.mirror_phase().is_some_and(Phase::is_following) {
        let warning = "This store follows a Redis server, and a daemon will go on following it.";
        warnings.push(warning.into());
    }
    Ok(warnings)
}

/// `chosen` is how many keys there were to restore.
fn conclude(report: &mut Report, mut results: Results, chosen: u64) -> Verdict {
    let mut table = report.table("keys", ["db", "key", "type", "entries", "result", "reason"]);
    let is_notable = |fate: &Fate| fate.problem().is_some() || *fate == Fate::Expired;
    let (notable, plain): (Vec<_>, Vec<_>) =
        results.keys.iter().partition(|it| is_notable(&it.fate));
    for it in notable.into_iter().chain(plain).take(MAX_NAMED_KEYS) {
        table.push([
            it.database.into(),
            it.key.clone().into(),
            it.key_type.name().into(),
            it.entries.into(),
            it.fate.name().into(),
            it.fate.problem().into(),
        ]);
    }
    drop(table);

    let count = |is_counted: &dyn Fn(&Fate) -> bool| {
        results.keys.iter().filter(|it| is_counted(&it.fate)).count() as u64
    };
    let (done, expired) = (count(&|it| !is_notable(it)), count(&|it| *it == Fate::Expired));
    let failed = chosen - done - expired;
    if expired > 0 {
        let keys = counted(expired, "key", "keys");
        results.warnings.push(format!("Left out {keys} whose time has passed: see --persist."));
    }
    let is_whole = done == chosen;
    report.list("warnings", &results.warnings);
    report.datum("ok", is_whole);
    report.datum("restored", done);
    report.datum("expired", expired);
    report.datum("failed", failed);
    let keys = counted(chosen, "key", "keys");
    report.sentence(&match chosen - done {
        0 => format!("Restored {done} of {keys}."),
        others => format!("Restored {done} of {keys}: {others} NOT restored."),
    });
    Verdict::damaged_if(!is_whole)
}
