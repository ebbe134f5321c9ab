//! After each sort of harm, `verify` agrees with the store, and a repair loses
//! what its plan says and nothing else.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use thalweg::unstable::{FileView, Finding, PartState, Repair, Snapshot};
use thalweg::{Entry, Id, Name, PendingQuery, Store};

use crate::answers::Answers;
use crate::every_file::{FOREIGN, OWN};
use crate::fixture::{Image, append, options};
use crate::harm::sample;
use crate::values;

#[derive(Debug, PartialEq)]
struct Held {
    entries: Vec<Entry>,
    last_id: Id,
    groups: Vec<String>,
}

fn contents(store: &Store) -> BTreeMap<(u8, Name), Held> {
    let mut all = BTreeMap::new();
    for index in 0..2 {
        let database = store.database(index.into()).unwrap();
        for key in database.first_keys(.., 100).unwrap() {
            let stream = database.stream(&key);
            let groups = stream.groups().unwrap().into_iter().map(|group| {
                let rows = stream.group(&group.name).pending(&PendingQuery::new(1000));
                let rows = rows.unwrap().into_iter().map(|it| (it.id, it.consumer, it.deliveries));
                format!("{} {} {:?}", group.name, group.last_delivered, Vec::from_iter(rows))
            });
            let held = Held {
                entries: stream.range(..).unwrap().map(Result::unwrap).collect(),
                last_id: stream.info().unwrap().last_id,
                groups: groups.collect(),
            };
            all.insert((index, key), held);
        }
    }
    all
}

fn verify(root: &Path) -> Vec<Finding> {
    Snapshot::open(root).unwrap().verify(|_, _| {}).unwrap().findings
}

fn is_listed(findings: &[Finding], stream: &(u8, Name), id: Id) -> bool {
    let mut own = findings.iter().filter(|it| it.stream.as_ref() == Some(stream));
    own.any(|it| it.ids.as_ref().is_some_and(|ids| ids.contains(&id)))
}

/// Returns how many harms `verify` found.
fn repair_each_harm(kind: &str) -> usize {
    let right = contents(&options().open(OWN.closed.lay_out().path()).unwrap());
    let right_values = values::describe(&options().open(OWN.closed.lay_out().path()).unwrap());
    let (right_values, mut found) = (right_values.unwrap(), 0);
    for (own, foreign) in [(&OWN.killed, &FOREIGN.killed), (&OWN.closed, &FOREIGN.closed)] {
        for (file, harm) in sample(own, foreign, kind) {
            println!("{harm:?} in {}", file.display());
            let root = own.lay_out();
            let (root, path) = (root.path(), root.path().join(file));
            harm.apply(&path, own, foreign);
            let damaged = Image::of(root);

            let findings = verify(root);
            let copy = damaged.lay_out();
            let works = options().open(&copy).is_ok_and(|it| Answers::of(&it).failures() == 0);
            assert!(works || !findings.is_empty(), "verify missed it");
            assert!(
                findings.is_empty() || findings.iter().any(|it| it.file == file),
                "{findings:?}"
            );
            let mut is_shown = false;
            if let Ok(Some(view)) = FileView::open(&path) {
                view.parts(|part| is_shown |= part.state == PartState::Damaged);
            }
            assert!(!is_shown || !findings.is_empty(), "only inspect sees it");

            let plan = Repair::plan(root, |_, _| {}).unwrap();
            let has_warned = !plan.consequences().is_empty();
            assert!(Image::of(root) == damaged, "reading changed the store");
            if findings.is_empty() {
                continue;
            }
            found += 1;
            let quarantine = plan.apply(|_, _| {}).unwrap().quarantine;
            assert_eq!(verify(root), []);
            for (file, bytes) in &damaged.0 {
                let mut places = [root, &quarantine].map(|it| fs::read(it.join(file))).into_iter();
                assert!(places.any(|it| it.is_ok_and(|it| it == *bytes)), "{file:?} is gone");
            }

            let store = options().open(root).unwrap();
            let left = contents(&store);
            // The fixture's log still has its whole history, which makes up for any journal.
            if matches!(kind, "MANIFEST" | ".catalog" | ".pel" | ".values") {
                assert_eq!(left, right);
            }
            let is_cut = kind == ".log" && has_warned;
            assert!(is_cut || values::describe(&store).unwrap() == right_values);
            for (key, now) in &left {
                let before = &right[key];
                assert!(is_cut || now.entries.iter().all(|it| before.entries.contains(it)));
                assert!(is_cut || (now.last_id, &now.groups) == (before.last_id, &before.groups));
                let lost = before.entries.iter().filter(|it| !now.entries.contains(it));
                let own = findings.iter().filter(|it| it.stream.as_ref() == Some(key));
                let listed: u64 = own.clone().map(|it| it.entries).sum();
                assert!(is_cut || lost.clone().count() as u64 == listed, "{findings:?}");
                assert!(is_cut || lost.clone().all(|it| is_listed(&findings, key, it.id())));
                assert!(own.filter_map(|it| it.ids.as_ref()).all(|ids| *ids.end() <= now.last_id));
            }
            append(&store.stream("ticks"), 301..=320, 0);
            store.close().unwrap();
            assert_eq!(verify(root), []);
        }
    }
    found
}

#[test]
fn a_damaged_manifest_or_journal_is_rebuilt() {
    for kind in ["MANIFEST", ".catalog", ".pel", ".values"] {
        assert!(repair_each_harm(kind) > 0);
    }
}

#[test]
fn a_damaged_log_is_cut() {
    assert!(repair_each_harm(".log") > 0);
}

#[test]
fn the_sound_blocks_of_a_damaged_segment_or_tail_are_kept() {
    for kind in [".seg", ".tail"] {
        assert!(repair_each_harm(kind) > 0);
    }
}
