//! Shows that the simulation notices a missing sync, by dropping those of one place at a time.

use std::panic::catch_unwind;

use crate::disk::Site::{self, *};
use crate::run::Run;

/// Those of an open store, but for `Reserve`: that file only holds space, and an open makes it
/// again if it is unsound.
const NEEDED: [Site; 26] = [
    Ancestors,
    Parent,
    ManifestFound,
    Subfolders,
    TailRewrite,
    ReplayedTail,
    EpochMark,
    Batch,
    LogEverySecond,
    LogOnRequest,
    LogBeforeCheckpoint,
    LogAtClose,
    NewLogFile,
    LogFolder,
    Segment,
    SegmentDraft,
    Tail,
    Catalog,
    Pel,
    Values,
    JournalDraft,
    ValuesDraft,
    SegmentFolder,
    JournalFolder,
    ManifestDraft,
    ManifestRename,
];

const MOST_SEEDS: u64 = 3000;

/// Why the run failed, if it did.
fn failure(seed: u64, dropped: Option<Site>) -> Option<String> {
    // Few seeds miss this sync, and only while the store is being made.
    let most_crashes = (dropped == Some(Subfolders)).then_some(2);
    let panic =
        catch_unwind(|| Run { dropped, most_crashes, ..Run::default() }.seed(seed)).err()?;
    Some(panic.downcast_ref::<String>().cloned().unwrap_or_default())
}

#[test]
#[ignore = "takes up to a minute without --release"]
fn every_sync_is_missed_when_it_is_dropped() {
    for site in NEEDED {
        let caught = (0..MOST_SEEDS).find_map(|seed| Some((seed, failure(seed, Some(site))?)));
        let (seed, reason) = caught.unwrap_or_else(|| panic!("no run misses {site:?}"));
        assert_eq!(failure(seed, None), None, "seed {seed} fails with every sync in place");
        println!("{site:?}: seed {seed}: {reason:.120}");
    }
}
