//! `import --from FILE`: loads an RDB file into a store.

use std::path::Path;

use thalweg::Options;
use thalweg::rdb::{Loader, Unsupported};

use super::rdb_file::{Keys, RdbFile};
use crate::batched_store::MAX_ENTRY_BYTES;
use crate::outcome::{Outcome, Verdict};
use crate::output::{Report, counted};

pub fn run(dir: &Path, path: &Path, keys: Keys, report: &mut Report) -> Outcome {
    let file = RdbFile::open(path)?;
    // The checksum comes last, and no key may be in the store before it has been checked.
    file.verify()?;
    // The tool does not know the daemon's policy rules, so it must not apply any retention.
    let store = Options::new().without_housekeeping().max_entry_bytes(MAX_ENTRY_BYTES).open(dir)?;
    let session = store.session();
    let select = |database, key: &[u8]| keys.has(database, key).then_some(database);
    let mut findings = file.read("Importing", Loader::new(&session).select(select))?;
    store.close()?;
    // Whoever selects some keys has not asked for the function libraries.
    if keys.pattern != b"*" || keys.database.is_some() {
        let found = &mut findings.keys;
        let libraries = found.omitted.extract_if(.., |it| it.reason == Unsupported::Function);
        found.omitted_count -= libraries.count() as u64;
    }

    let omitted = findings.report(report);
    let imported = counted(findings.keys.keys, "key", "keys");
    report.sentence(&match omitted {
        0 => format!("Imported {imported}."),
        _ => format!("Imported {imported}, and left out {omitted}: see above."),
    });
    Ok(Verdict::damaged_if(omitted > 0))
}
