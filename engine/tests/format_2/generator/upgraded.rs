//! A store of format 1 that has been written to since, so that its files hold both formats. It was
//! killed just before it would have adopted a compacted segment.

use std::path::Path;

use thalweg::{Id, References, Result, Wait};

use super::{END_MS, Workshop};
use crate::formats::cast::{fill, id};
use crate::formats::machine::copy_folder;

pub fn generate(target: &Path) -> Result<()> {
    let workshop = Workshop::at(END_MS);
    copy_folder(&crate::committed("../../format_1/stores/closed"), workshop.path());
    // Beside segments of this size, the disk is low enough for compaction to hold its reserve.
    let store = workshop.options().segment_max_bytes(1 << 40).open(workshop.path())?;
    store.compact()?;
    for n in 0..40 {
        store
            .stream("ticks")
            .append([("symbol", "TLKM".into()), ("price", format!("3{n:03}.25"))])?;
    }
    let orders = store.stream("log:orders");
    fill(&orders, [13])?;
    orders.group("billing").consumer("ann").read(1, Wait::No)?;
    orders.group("billing").ack([id(4)])?;
    store.stream("ticks").delete([Id::new(4000, 0)], References::Keep)?;
    workshop.kill.before_renaming(".seg", workshop.path(), target);
    store.erase_dead_entries()
}
