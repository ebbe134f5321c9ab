//! `import` and `export`: move streams from and to a Redis server.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::Args;

use super::rdb_file::{Keys, is_file};
use super::{members, rdb_export, rdb_import};
use crate::migration::{
    Migration, ServerTarget, Status, StoreSource, StoreTarget, Summary, TlsOptions,
};
use crate::outcome::{Outcome, Verdict};
use crate::output::{Cell, Report, counted};

#[derive(Args)]
pub struct Import {
    /// The store's folder; a missing or empty one becomes a store
    dir: PathBuf,
    /// The server to read, Redis 6.2 or later, or an RDB file
    #[arg(long, value_name = "URL|FILE")]
    from: String,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    tls: TlsOptions,
}

#[derive(Args)]
pub struct Export {
    /// The store's folder
    dir: PathBuf,
    /// The server to write, Redis 7 or later or Valkey, or a new file that ends with .rdb
    #[arg(long, value_name = "URL|FILE")]
    to: String,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    tls: TlsOptions,
}

#[derive(Args)]
struct Selection {
    /// Only keys that match this Redis glob, such as 'orders:*'
    #[arg(long = "match", value_name = "PATTERN", default_value = "*")]
    pattern: OsString,
    /// The store's database [default: the URL's; if that names none, all of them]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..16))]
    db: Option<u64>,
}

impl Selection {
    fn in_file(&self) -> Keys<'_> {
        Keys { pattern: self.pattern.as_bytes(), database: self.db }
    }

    /// The store's database and the server's, unless all are moved.
    fn databases(&self, in_url: Option<u64>) -> Option<(u64, u64)> {
        self.db.or(in_url).zip(in_url.or(self.db))
    }
}

impl Import {
    pub fn run(&self, report: &mut Report) -> Outcome {
        members::refuse_writing(&self.dir)?;
        if is_file(&self.from) {
            return rdb_import::run(
                &self.dir,
                self.from.as_ref(),
                self.selection.in_file(),
                report,
            );
        }
        // Connect first, so that a mistyped URL leaves no store behind.
        let mut server = self.tls.connect(&self.from)?;
        server.require_version("import", (6, 2))?;
        let databases = self.selection.databases(server.database);
        let mut store = StoreTarget::open(&self.dir)?;
        let migration = Migration {
            source: &mut server,
            target: &mut store,
            pattern: self.selection.pattern.as_bytes(),
            only: databases.map(|(in_store, in_server)| (in_server, in_store)),
        };
        let summary = migration.run()?;
        store.close()?;
        Ok(conclude(report, summary))
    }
}

impl Export {
    pub fn run(&self, report: &mut Report) -> Outcome {
        members::warn_of_checkpoint(&self.dir);
        if is_file(&self.to) {
            return rdb_export::run(&self.dir, self.to.as_ref(), self.selection.in_file(), report);
        }
        let mut store = StoreSource::open(&self.dir)?;
        let server = self.tls.connect(&self.to)?;
        server.require_version("export", (7, 0))?;
        let migration = Migration {
            only: self.selection.databases(server.database),
            source: &mut store,
            target: &mut ServerTarget::new(server)?,
            pattern: self.selection.pattern.as_bytes(),
        };
        Ok(conclude(report, migration.run()?))
    }
}

fn conclude(report: &mut Report, summary: Summary) -> Verdict {
    let (total, mut equal) = (summary.streams.len() as u64, 0);
    let columns = ["db", "stream", "length", "groups", "pending", "result", "reason"];
    let mut table = report.table("streams", columns);
    for stream in summary.streams {
        let (result, reason) = match stream.status {
            Status::Copied => ("copied", None),
            Status::Skipped => ("skipped", None),
            Status::Changed(part) => ("changed", Some(format!("on the source: {part}"))),
            Status::Conflict(part) => ("conflict", Some(format!("not overwritten: {part}"))),
            Status::Differs(part) => ("differs", Some(format!("in the copy: {part}"))),
            Status::Refused(reason) => ("refused", Some(reason.to_owned())),
        };
        equal += u64::from(reason.is_none());
        table.push([
            stream.database.into(),
            stream.key.into(),
            stream.length.into(),
            stream.groups.into(),
            stream.pending.into(),
            result.into(),
            Cell::from(reason),
        ]);
    }
    drop(table);
    report.list("omitted", &summary.omitted.descriptions);
    report.datum("omitted_keys", summary.omitted.keys);
    report.datum("equal", equal);
    report.datum("unequal", total - equal);
    let streams = counted(total, "stream", "streams");
    report.sentence(&match total - equal {
        0 => format!("Compared {streams}: both sides are equal."),
        unequal => format!("Compared {streams}: {unequal} NOT equal on both sides."),
    });
    if summary.omitted.keys > 0 {
        let keys = counted(summary.omitted.keys, "key of another type", "keys of other types");
        report.sentence(&format!("NOT copied: {keys}. Only streams are moved."));
    }
    Verdict::damaged_if(equal < total)
}
