//! What `import` and `export` print at the end.

use std::collections::BTreeMap;

use crate::migration::{Status, Summary};
use crate::outcome::Verdict;
use crate::output::{Report, counted};

/// How many keys that are not streams are named. All of them are counted.
pub const MAX_NAMED_KEYS: usize = 1000;

pub fn conclude(report: &mut Report, summary: &Summary) -> Verdict {
    let databases = summary.keys.iter();
    let all =
        databases.flat_map(|(database, keys)| keys.iter().map(|(key, it)| (*database, key, it)));
    let values = all.clone().filter(|it| it.2.type_name != "stream");

    let columns = ["db", "stream", "length", "groups", "pending", "result", "reason"];
    let mut table = report.table("streams", columns);
    for (database, key, tracked) in all.clone().filter(|it| it.2.type_name == "stream") {
        let figures = tracked.stream.as_ref();
        let (length, groups, pending) =
            figures.map_or((0, 0, 0), |it| (it.length, it.groups, it.pending));
        table.push([
            database.into(),
            key.clone().into(),
            length.into(),
            groups.into(),
            pending.into(),
            tracked.status.name().into(),
            tracked.status.problem().into(),
        ]);
    }
    drop(table);

    let mut counts = BTreeMap::<_, u64>::new();
    for (database, _, tracked) in values.clone() {
        *counts.entry((database, &*tracked.type_name, tracked.status.name())).or_default() += 1;
    }
    let mut table = report.table("values", ["db", "type", "keys", "result"]);
    for ((database, type_name, result), count) in counts {
        table.push([database.into(), type_name.into(), count.into(), result.into()]);
    }
    drop(table);

    let mut table = report.table("keys", ["db", "key", "type", "result", "reason"]);
    let failed = values.clone().filter(|it| !it.2.status.is_equal() && it.2.status != Status::Kept);
    let kept = values.clone().filter(|it| it.2.status == Status::Kept);
    for (database, key, it) in failed.chain(kept.clone()).take(MAX_NAMED_KEYS) {
        let (type_name, result) = ((*it.type_name).into(), it.status.name().into());
        table.push([
            database.into(),
            key.clone().into(),
            type_name,
            result,
            it.status.problem().into(),
        ]);
    }
    drop(table);

    let others = (values.count() - kept.count()) as u64;
    let count = |is_counted: fn(&Status) -> bool| {
        all.clone().filter(|it| is_counted(&it.2.status)).count() as u64
    };
    let kept = count(|it| *it == Status::Kept);
    let (total, equal) = (count(|_| true) - kept, count(Status::is_equal));
    let sampled = all.clone().filter(|it| it.2.is_sampled && it.2.status.is_equal()).count() as u64;
    report.list("omitted", &summary.omitted);
    report.list("doubts", &summary.doubts);
    report.datum("omitted_keys", count(|it| matches!(it, Status::Refused(_))));
    report.datum("sampled", sampled);
    report.datum("equal", equal);
    report.datum("unequal", total - equal);
    report.datum("kept", kept);
    if kept > 0 {
        report.sentence(&format!(
            "The target keeps {} that an earlier run copied and the source no longer has; see \
             --delete.",
            counted(kept, "key", "keys")
        ));
    }
    if sampled > 0 {
        report.sentence(&format!(
            "What an earlier run had copied of {} was compared by counters and samples.",
            counted(sampled, "long stream", "long streams")
        ));
    }
    let mut keys = counted(total - others, "stream", "streams");
    if others > 0 {
        keys += &format!(" and {}", counted(others, "other key", "other keys"));
    }
    report.sentence(&match (total - equal, summary.doubts.is_empty()) {
        (0, true) if summary.lacks_data => format!(
            "Compared {keys}, but NOT all was carried: see above. Idempotency records need the \
             rights to DUMP and MEMORY USAGE, and a --max-dump that covers their streams. \
             Redriven entries need their workers to finish first."
        ),
        (0, true) if kept > 0 => {
            format!("Compared {keys}: the target has all that the source has.")
        }
        (0, true) => format!("Compared {keys}: both sides are equal."),
        (0, false) => format!("Compared {keys}, but that may NOT be all: see above."),
        (unequal, _) => format!("Compared {keys}: {unequal} NOT equal on both sides."),
    });
    Verdict::damaged_if(equal < total || summary.lacks_data || !summary.doubts.is_empty())
}
