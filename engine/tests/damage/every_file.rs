//! Each sort of harm to each kind of file: of a killed store, a closed one and a running one.

use std::path::Path;
use std::sync::LazyLock;

use thalweg::{Error, Store};

use crate::answers::Answers;
use crate::fixture::{Fixture, Image, append, id, options};
use crate::harm::sample;

pub static OWN: LazyLock<Fixture> = LazyLock::new(|| Fixture::build(0));
pub static FOREIGN: LazyLock<Fixture> = LazyLock::new(|| Fixture::build(1000));
pub static RIGHT: LazyLock<Answers> = LazyLock::new(|| {
    let root = OWN.closed.lay_out();
    let answers = Answers::of(&options().open(&root).unwrap());
    assert_eq!(answers.failures(), 0);
    answers
});

/// How many trials ended each way.
#[derive(Debug, Default)]
struct Outcomes {
    harmless: usize,
    refused_opens: usize,
    failed_reads: usize,
}

impl Outcomes {
    fn check_open_store(&mut self, store: &Store, file: &Path) {
        let answers = Answers::of(store);
        answers.check(&RIGHT, file);
        match answers.failures() {
            0 => self.harmless += 1,
            _ => self.failed_reads += 1,
        }
        // New entries follow the damaged ones, in the same files if those allow it.
        let keys = ["ticks", "small"];
        store
            .transaction(|session| {
                keys.iter().for_each(|key| append(&session.stream(key), 301..=340, 0));
                Ok::<_, Error>(())
            })
            .unwrap();
        store.checkpoint().unwrap();
        for key in keys {
            let ids = store.stream(key).range(id(301)..).unwrap().map(|it| it.unwrap().id());
            assert!(ids.eq((301..=340).map(id)));
        }
    }
}

fn offline(kind: &str) -> Outcomes {
    let mut outcomes = Outcomes::default();
    for (own, foreign) in [(&OWN.killed, &FOREIGN.killed), (&OWN.closed, &FOREIGN.closed)] {
        for (file, harm) in sample(own, foreign, kind) {
            println!("{harm:?} in {}", file.display());
            let root = own.lay_out();
            harm.apply(&root.path().join(file), own, foreign);
            let before = Image::of(root.path());
            match options().open(&root) {
                Ok(store) => outcomes.check_open_store(&store, file),
                Err(Error::Damaged(damage)) => {
                    assert!(damage.path.ends_with(file), "{damage}");
                    assert!(damage.offset <= own.0[file].len() as u64, "{damage}");
                    assert!(Image::of(root.path()) == before, "a refused open changed the store");
                    outcomes.refused_opens += 1;
                }
                Err(other) => panic!("{other}"),
            }
        }
    }
    println!("{kind}: {outcomes:?}");
    outcomes
}

fn while_running(kind: &str) -> Outcomes {
    let mut outcomes = Outcomes::default();
    for is_mapped in [false, true] {
        for (file, harm) in sample(&OWN.closed, &FOREIGN.closed, kind) {
            println!("{harm:?} in {}, mapped: {is_mapped}", file.display());
            let root = OWN.closed.lay_out();
            let store = options().open(&root).unwrap();
            if is_mapped {
                for key in ["ticks", "small"] {
                    store.stream(key).range(..).unwrap().verify().unwrap();
                }
            }
            harm.apply(&root.path().join(file), &OWN.closed, &FOREIGN.closed);
            outcomes.check_open_store(&store, file);
        }
    }
    println!("{kind}, running: {outcomes:?}");
    outcomes
}

#[test]
fn a_damaged_manifest_or_journal_stops_the_open() {
    for kind in ["MANIFEST", ".catalog", ".pel", ".values"] {
        let outcomes = offline(kind);
        assert!(outcomes.refused_opens > 0 && outcomes.failed_reads == 0);
    }
}

#[test]
fn a_damaged_log_stops_the_open_unless_a_checkpoint_has_passed_the_damage() {
    let outcomes = offline(".log");
    assert!(outcomes.refused_opens > 0 && outcomes.harmless > 0 && outcomes.failed_reads == 0);
}

#[test]
fn a_damaged_segment_or_tail_fails_only_reads() {
    for kind in [".seg", ".tail"] {
        let outcomes = offline(kind);
        assert!(outcomes.failed_reads > 0 && outcomes.refused_opens == 0);
    }
}

#[test]
fn damage_under_a_running_store_fails_only_reads() {
    for kind in [".seg", ".tail"] {
        assert!(while_running(kind).failed_reads > 0);
    }
}

#[test]
fn a_damaged_reserve_is_harmless() {
    let outcomes = offline("RESERVE");
    assert_eq!(outcomes.refused_opens + outcomes.failed_reads, 0);
}
