//! The arguments that name a stream or a value.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use clap::Args;
use thalweg::Name;
use thalweg::unstable::{Snapshot, StreamView};

use crate::outcome::Failure;
use crate::output::unescape;

/// How the names on a command line are to be read.
#[derive(Args)]
pub struct NameOptions {
    /// The key's database
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub db: u8,

    /// Read names as tables print them, with \xNN for a byte and \\ for a backslash
    #[arg(long)]
    escaped: bool,
}

impl NameOptions {
    pub fn stream<'a>(
        &self,
        snapshot: &'a Snapshot,
        key: &OsStr,
    ) -> Result<StreamView<'a>, Failure> {
        let (database, key) = (self.db, self.name(key)?);
        refuse_value(snapshot, database, &key)?;
        snapshot.stream(database, &key).ok_or_else(|| match snapshot.findings().first() {
            Some(finding) => Failure::MaybeLost { key, finding: Box::new(finding.clone()) },
            None => Failure::NoSuchStream { database, key },
        })
    }

    pub fn name(&self, argument: &OsStr) -> Result<Name, Failure> {
        if !self.escaped {
            return Ok(Name::new(argument.as_bytes()));
        }
        unescape(argument.as_bytes()).map(Name::new).ok_or_else(|| {
            Failure::Usage(r"with --escaped, a backslash must start \xNN or \\".into())
        })
    }
}

/// Fails if the key holds a value, where a stream is wanted.
pub fn refuse_value(snapshot: &Snapshot, database: u8, key: &Name) -> Result<(), Failure> {
    snapshot.value(database, key).map_or(Ok(()), |value| {
        Err(Failure::NotAStream { key: key.clone(), key_type: value.key_type().name() })
    })
}
