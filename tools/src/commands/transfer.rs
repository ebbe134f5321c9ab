//! `import` and `export`: move keys from and to a Redis server.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::Args;

use super::rdb_file::{Keys, is_file};
use super::transfer_report::conclude;
use super::{members, rdb_export, rdb_import};
use crate::migration::{
    Migration, ServerSource, ServerTarget, StoreSource, StoreTarget, TlsOptions, follow,
};
use crate::outcome::{Failure, Outcome};
use crate::output::Report;

#[derive(Args)]
pub struct Import {
    /// The store's folder; a missing or empty one becomes a store
    dir: PathBuf,
    /// The server to read (Redis 6.2 or later, any node of a cluster, a Sentinel), or an RDB file
    #[arg(long, value_name = "URL|FILE")]
    from: String,
    /// Keep up while the source's clients run; stop them, then finish with Ctrl-C or SIGTERM
    #[arg(long)]
    follow: bool,
    /// How many MiB of streams the server may DUMP for their idempotency records, which stalls it
    #[arg(long, value_name = "MIB", default_value_t = 256)]
    max_dump: u32,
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
    /// Remove from an earlier run's copies the keys and entries that the source no longer has
    #[arg(long)]
    delete: bool,
}

impl Selection {
    fn in_file(&self) -> Result<Keys<'_>, Failure> {
        if self.delete {
            return Err(Failure::Usage("--delete needs a server's URL, not a file".into()));
        }
        Ok(Keys { pattern: self.pattern.as_bytes(), database: self.db })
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
            if self.follow {
                return Err(Failure::Usage("--follow needs a server's URL, not a file".into()));
            }
            let keys = self.selection.in_file()?;
            return rdb_import::run(&self.dir, self.from.as_ref(), keys, report);
        }
        // Connect first, so that a mistyped URL leaves no store behind.
        let server = self.tls.connect(&self.from)?;
        server.require_version("import", (6, 2))?;
        let only = self.selection.databases(server.database);
        let only = only.map(|(in_store, in_server)| (in_server, in_store));
        let mut source = ServerSource::new(server)?.dumping(u64::from(self.max_dump) << 20);
        let mut store = StoreTarget::open(&self.dir)?;
        let pattern = self.selection.pattern.as_bytes();
        let migration =
            Migration::new(&mut source, &mut store, pattern, only, self.selection.delete)?;
        let summary = if self.follow { follow(migration) } else { migration.finish() }?;
        store.close()?;
        Ok(conclude(report, &summary))
    }
}

impl Export {
    pub fn run(&self, report: &mut Report) -> Outcome {
        members::warn_of_checkpoint(&self.dir);
        if is_file(&self.to) {
            return rdb_export::run(&self.dir, self.to.as_ref(), self.selection.in_file()?, report);
        }
        let mut store = StoreSource::open(&self.dir)?;
        let server = self.tls.connect(&self.to)?;
        server.require_version("export", (7, 0))?;
        let only = self.selection.databases(server.database);
        let mut target = ServerTarget::new(server)?;
        let pattern = self.selection.pattern.as_bytes();
        let summary =
            Migration::new(&mut store, &mut target, pattern, only, self.selection.delete)?
                .finish()?;
        Ok(conclude(report, &summary))
    }
}
