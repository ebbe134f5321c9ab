//! Living with a damaged block or index.

use std::ops::RangeInclusive;

use tempfile::TempDir;
use thalweg::{
    GroupReadFrom, GroupReadOptions, Id, References, SearchOptions, Start, Store, Trim, Wait,
};

use crate::answers::Answers;
use crate::every_file::{OWN, RIGHT};
use crate::fixture::{Image, append, damage_of, id, options};

/// Offsets in a block of these tests.
const IN_HEADER: usize = 6;
const IN_BODY: usize = 36;

fn block_offsets(segment: &[u8]) -> Vec<usize> {
    (0..segment.len()).filter(|at| segment[*at..].starts_with(b"TWBC")).collect()
}

/// A stream of 60 entries in one segment, with a bit of its second block flipped.
struct Wounded {
    store: Store,
    ids: RangeInclusive<Id>,
    _root: TempDir,
}

impl Wounded {
    fn at(offset_in_block: usize) -> Self {
        let (first, options) = (tempfile::tempdir().unwrap(), options().segment_max_bytes(1 << 20));
        let store = options.open(&first).unwrap();
        let ticks = store.stream("ticks");
        append(&ticks, 1..=60, 0);
        ticks.create_group("new", Start::Beginning).unwrap();
        let busy = ticks.create_group("busy", Start::Beginning).unwrap();
        busy.consumer("worker").read(60, Wait::No).unwrap();
        store.close().unwrap();

        let mut image = Image::of(first.path());
        let path = image.files(".seg")[0].to_owned();
        let segment = image.0.get_mut(&path).unwrap();
        let block = block_offsets(segment)[1];
        segment[block + offset_in_block] ^= 1;
        let root = image.lay_out();
        let store = options.open(&root).unwrap();

        let damage = damage_of(store.stream("ticks").range(..).unwrap().verify());
        assert_eq!((damage.path, damage.offset), (root.path().join(path), block as u64));
        Self { store, ids: damage.ids.unwrap(), _root: root }
    }

    /// Damage to a header also hides the block's IDs, since an unsealed segment has no index.
    fn in_header_and_in_body() -> [Self; 2] {
        [Self::at(IN_HEADER), Self::at(IN_BODY)]
    }

    fn before(&self) -> Vec<Id> {
        (1..=60).map(id).filter(|id| id < self.ids.start()).collect()
    }

    fn after(&self) -> Vec<Id> {
        (1..=60).map(id).filter(|id| id > self.ids.end()).collect()
    }

    fn read(&self, range: impl std::ops::RangeBounds<Id>) -> Vec<Id> {
        let entries = self.store.stream("ticks").range(range).unwrap();
        entries.map(|entry| entry.unwrap().id()).collect()
    }
}

#[test]
fn everything_on_both_sides_of_a_damaged_block_can_be_read() {
    for wounded in Wounded::in_header_and_in_body() {
        let (before, after) = (wounded.before(), wounded.after());
        assert_eq!((before.len(), after.len()), (12, 36));
        assert_eq!(wounded.read(..*wounded.ids.start()), before);
        assert_eq!(wounded.read(..=before[11]), before);
        assert_eq!(wounded.read(wounded.ids.end().next().unwrap()..), after);
    }
}

#[test]
fn a_search_reports_a_damaged_block_and_works_on_both_sides_of_it() {
    for wounded in Wounded::in_header_and_in_body() {
        let (ticks, absent) = (wounded.store.stream("ticks"), SearchOptions::new().field("a", "b"));
        for options in [absent.clone(), absent.reverse()] {
            assert_eq!(damage_of(ticks.search(.., &options)).ids.unwrap(), wounded.ids);
        }
        let (first, last) = wounded.ids.clone().into_inner();
        let sides = [Id::MIN..first, last.next().unwrap()..Id::MAX].map(|side| {
            let page = ticks.search(side, &SearchOptions::new()).unwrap();
            assert_eq!(page.next, None);
            Vec::from_iter(page.entries.iter().map(|entry| entry.id()))
        });
        assert_eq!(sides, [wounded.before(), wounded.after()]);
    }
}

#[test]
fn a_guess_at_a_lost_blocks_first_id_is_never_taken_for_an_entry() {
    let wounded = Wounded::at(IN_HEADER);
    let ticks = wounded.store.stream("ticks");
    damage_of(ticks.delete([*wounded.ids.start()], References::Keep));
    assert_eq!(ticks.len().unwrap(), 60);
}

#[test]
fn a_group_read_that_meets_damage_changes_nothing_and_a_new_cursor_gets_past() {
    for wounded in Wounded::in_header_and_in_body() {
        let group = wounded.store.stream("ticks").group("new");
        let (worker, untouched) = (group.consumer("worker"), group.info().unwrap());
        assert_eq!(damage_of(worker.read(60, Wait::No)).ids.unwrap(), wounded.ids);
        assert_eq!(group.info().unwrap(), untouched);

        let read = |count| {
            worker.read(count, Wait::No).unwrap().iter().map(|it| it.id()).collect::<Vec<_>>()
        };
        assert_eq!(read(12), wounded.before());
        assert_eq!(group.info().unwrap().backlog, 48);
        damage_of(worker.read(1, Wait::No));
        group.set_cursor(Start::After(*wounded.ids.end())).unwrap();
        assert_eq!(group.info().unwrap().backlog, 36);
        assert_eq!(read(60), wounded.after());
    }
}

#[test]
fn damage_that_only_a_repeated_key_reaches_fails_the_whole_group_read() {
    for wounded in Wounded::in_header_and_in_body() {
        let group = wounded.store.stream("ticks").group("new");
        let (database, untouched) = (wounded.store.database(0).unwrap(), group.info().unwrap());
        let read_twice = |count| {
            let options = GroupReadOptions::new().count(count);
            database.read_group("new", "worker", &[("ticks", GroupReadFrom::New); 2], &options)
        };
        assert_eq!(damage_of(read_twice(12)).ids.unwrap(), wounded.ids);
        assert_eq!(group.info().unwrap(), untouched);

        let deliveries = read_twice(6).unwrap().into_iter().flat_map(|(_, it)| it);
        assert_eq!(Vec::from_iter(deliveries.map(|it| it.unwrap().id)), wounded.before());
    }
}

#[test]
fn each_kind_of_trim_gets_past_a_damaged_block() {
    for references in [References::Keep, References::Delete] {
        for by_id in [false, true] {
            for wounded in Wounded::in_header_and_in_body() {
                let (ticks, first_sound) =
                    (wounded.store.stream("ticks"), wounded.ids.end().next().unwrap());
                let trim = if by_id { Trim::min_id(first_sound) } else { Trim::max_len(36) };
                assert_eq!(ticks.trim(trim.references(references)).unwrap(), 24);
                assert_eq!(wounded.read(..), wounded.after());
                let worker = ticks.group("new").consumer("worker");
                assert_eq!(worker.read(60, Wait::No).unwrap().len(), 36);
                let pending = if references == References::Keep { 60 } else { 36 };
                assert_eq!(ticks.group("busy").info().unwrap().pending, pending);
                ticks.info().unwrap();
            }
        }
    }
}

#[test]
fn pending_entries_in_a_damaged_block_can_be_acknowledged() {
    for wounded in Wounded::in_header_and_in_body() {
        let group = wounded.store.stream("ticks").group("busy");
        assert_eq!(group.ack((1..=60).map(id)).unwrap(), 60);
    }
}

#[test]
fn a_damaged_index_or_footer_is_rebuilt_from_the_blocks() {
    let path = OWN.closed.files(".seg")[0];
    assert!(OWN.closed.0[path].windows(4).any(|it| it == b"TWIX"));
    for from_end in [1, 10, 16, 17, 40] {
        let mut image = OWN.closed.clone();
        let segment = image.0.get_mut(path).unwrap();
        *segment.iter_mut().nth_back(from_end - 1).unwrap() ^= 4;
        let root = image.lay_out();
        let answers = Answers::of(&options().open(&root).unwrap());
        answers.check(&RIGHT, path);
        assert_eq!(answers.failures(), 0);
    }
}

#[test]
fn a_group_that_is_stuck_at_damage_still_has_its_ages() {
    for wounded in Wounded::in_header_and_in_body() {
        let ticks = wounded.store.stream("ticks");
        let (new, busy) = (ticks.group("new"), ticks.group("busy"));
        new.consumer("worker").read(wounded.before().len(), Wait::No).unwrap();
        assert!(new.stats().unwrap().oldest_undelivered.is_some());
        busy.ack(wounded.before()).unwrap();
        assert!(busy.stats().unwrap().oldest_unacked.is_some());

        new.set_cursor(Start::After(id(15))).unwrap();
        assert_eq!(new.stats().unwrap().delivered, 12);
    }
}
