//! `docs/format.md` is enough to read the stores, and they hold all that it lists.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::formats::contents::assert_lists;
use crate::formats::machine::copy_folder;
use crate::formats::manual::{all_effects, section, tags};
use crate::formats::reader::{self, Coverage};
use crate::generator::generate;
use crate::listing::by_the_manual;
use crate::{LONE_STORES, MEMBERS, committed, listing_name, listing_of};

/// The stores of format 1 have these.
const NO_LONGER_WRITTEN: [&str; 2] = ["effect 48 in L", "effect 53 in L"];

const PARTS: &str = "\
    LOCK, LOG-RESERVE, COMPACTION-RESERVE, SCRUB, \
    draft of the manifest, draft of a journal, draft of a segment, \
    bytes past a valid length, empty batch, batch of several commits, batch of several frames, \
    new epoch, stale frame, end of a stale frame, open segment, sealed segment, \
    dead ordinals between blocks, block with gaps, gap map, \
    no tables, one table, several tables, \
    plain text, zstd text, differences, exceptions, shared field names, raw block, zstd block, \
    segment with blocks of both formats, entry of commits, entry that begins a term, \
    entry that changes the membership, superseded entry, entry past the commit index, standby, \
    joining seat, copied store";

fn stores() -> impl Iterator<Item = &'static str> {
    LONE_STORES.into_iter().chain(MEMBERS)
}

fn read(folder: &Path, coverage: &mut Coverage) -> String {
    let found = reader::read_all(folder, coverage);
    reader::account_for_every_byte(folder, &found, coverage);
    by_the_manual(&found)
}

fn check_against_the_manual(folder: &Path) -> Coverage {
    let mut coverage = Coverage::default();
    for name in stores().filter(|it| folder.join(it).exists()) {
        assert_lists(&read(&folder.join(name), &mut coverage), &listing_of(name));
    }
    coverage
}

#[test]
fn the_stores_have_every_kind_of_file_and_record() {
    let mut expected = all_effects();
    expected.retain(|it| !NO_LONGER_WRITTEN.contains(&it.as_str()));
    expected.extend((1..=9).map(|kind| format!("file of kind {kind}")));
    expected.extend((0..4).map(|kind| format!("column of kind {kind}")));
    expected.extend((1..=4).map(|tag| format!("record {tag} of a member")));
    expected.extend(PARTS.split(", ").map(String::from));
    let met = check_against_the_manual(&committed("")).0;
    assert_eq!(Vec::from_iter(expected.difference(&met)), [""; 0]);
    let mut unlisted = met.difference(&expected).filter(|it| it.starts_with("effect "));
    assert_eq!(unlisted.next(), None);
}

#[test]
fn the_engine_still_writes_what_the_manual_describes() {
    let scratch = tempfile::tempdir().unwrap();
    generate(scratch.path()).unwrap();
    if let Some(kept) = std::env::var_os("THALWEG_KEEP_STORES").map(PathBuf::from) {
        for (name, store) in stores().map(|it| (it, kept.join(it))) {
            _ = fs::remove_dir_all(&store);
            copy_folder(&scratch.path().join(name), &store);
            let listing = read(&store, &mut Coverage::default());
            fs::write(kept.join(listing_name(name)), listing).unwrap();
        }
    }
    check_against_the_manual(scratch.path());
}

#[test]
fn the_manual_lists_every_tag_that_the_engine_knows() {
    let source = concat!(
        include_str!("../../src/format/append_codec.rs"),
        include_str!("../../src/format/effect_codec.rs"),
        include_str!("../../src/format/commit.rs"),
        include_str!("../../src/format/counters_codec.rs"),
        include_str!("../../src/format/notice.rs"),
        include_str!("../../src/format/place_codec.rs"),
        include_str!("../../src/format/value_change.rs")
    );
    let known = source.lines().filter_map(|line| line.split_once(": u8 = ")?.1.strip_suffix(';'));
    assert_eq!(BTreeSet::from_iter(known.map(|it| it.parse().unwrap())), tags());
}

#[test]
fn the_tags_that_are_kept_for_later_are_free() {
    let rows = section("Room to grow").lines().filter_map(|it| it.strip_prefix("| Effect tags "));
    let kept = rows.flat_map(|row| row.split(" |").next().unwrap().split(" and "));
    let range = |text: &str| {
        let (first, last) = text.split_once(" to ").unwrap();
        first.parse::<u8>().unwrap()..=last.parse().unwrap()
    };
    let kept = BTreeSet::from_iter(kept.flat_map(range));
    assert!(!kept.is_empty() && kept.is_disjoint(&tags()));
}

#[test]
fn the_manual_lists_every_verb() {
    let known = include_str!("../../src/format/verb.rs").lines().filter_map(|line| {
        let (code, rest) = line.trim().split_once(" => ")?;
        Some(format!("{} `{}`", code.parse::<u8>().ok()?, rest.split('"').nth(1)?))
    });
    let rows = section("Verbs").lines().filter_map(|it| it.strip_suffix(" |")?.rsplit("| ").next());
    let documented = rows.skip(1).flat_map(|verbs| verbs.split(", "));
    assert_eq!(Vec::from_iter(known), Vec::from_iter(documented));
}
