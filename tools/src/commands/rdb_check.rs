//! `check FILE`: whether an RDB file is intact, and what `import` would leave out of it.

use std::path::Path;

use thalweg::rdb::Loader;

use super::rdb_file::RdbFile;
use crate::outcome::{Outcome, Verdict};
use crate::output::Report;

pub fn run(path: &Path, report: &mut Report) -> Outcome {
    let omitted = RdbFile::open(path)?.read("Checking", Loader::checking())?.report(report);
    report.sentence(&match omitted {
        0 => "The file is intact, and `import` would carry every key.".into(),
        _ => format!("The file is intact, but `import` would leave out {omitted}: see above."),
    });
    Ok(Verdict::damaged_if(omitted > 0))
}
