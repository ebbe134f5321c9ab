//! Sending dead letters back to their groups.

use std::time::Duration;

use tempfile::TempDir;
use thalweg::{
    ClaimOptions, Entry, Error, Fsync, Group, GroupPolicy, GroupReadFrom, GroupReadOptions, Id,
    Options, PendingQuery, Redrive, References, Release, Start, Stream, StreamPolicy, Trim, Wait,
};
use thalweg_tests::folder_bytes;

use crate::lab::{Lab, SECOND, pending, read, served};

/// Makes dead letters of `count` entries in the group `g`, and trims the originals.
fn failed(lab: &Lab, count: usize) -> (Group, Vec<Entry>) {
    let (group, ids) = (lab.group("s"), lab.fill("s", count));
    group.update_policy(&GroupPolicy::new().dead_letter(3, "dead")).unwrap();
    let entries = group.consumer("a").read(count, Wait::No).unwrap();
    group.release(ids, Release::Fatal).unwrap();
    lab.stream("s").trim(Trim::max_len(0)).unwrap();
    (group, entries)
}

fn entries(group: &Group, from: GroupReadFrom) -> Vec<Entry> {
    let found = group.consumer("b").read_with(from, &GroupReadOptions::new(), Wait::No).unwrap();
    found.map(|delivery| delivery.unwrap().entry.unwrap()).collect()
}

fn write_letter(dead: &Stream, group: &str, id: u64, value: &[u8]) -> Id {
    let id = format!("{id}-0");
    let source =
        [("stream", "s"), ("id", &id), ("group", group), ("consumer", ""), ("deliveries", "3")];
    let source = source.map(|(name, value)| (format!("dead-letter-{name}"), value.as_bytes()));
    dead.append([("v".to_owned(), value)].into_iter().chain(source)).unwrap()
}

#[test]
fn a_letter_goes_back_to_its_group_alone_in_one_commit() {
    let lab = Lab::new();
    let (group, originals) = failed(&lab, 3);
    let other = lab.stream("s").create_group("other", Start::Beginning).unwrap();
    let (new, before) = (lab.fill("s", 1), lab.store.last_commit());
    assert_eq!(lab.stream("dead").redrive_oldest(2).unwrap(), 2);
    assert_eq!((lab.store.last_commit(), lab.ids("dead").len()), (before + 1, 1));

    let found = entries(&group, GroupReadFrom::New);
    assert_eq!((&found[..2], found[2].id()), (&originals[..2], new[0]));
    assert!(group.pending(&PendingQuery::new(9)).unwrap().iter().all(|row| row.deliveries == 1));
    assert_eq!((read(&other, "c", 9), lab.ids("s")), (new.clone(), new));
}

#[test]
fn a_redriven_entry_is_like_any_other_until_it_is_acknowledged() {
    let mut lab = Lab::new();
    let (_, originals) = failed(&lab, 1);
    let id = originals[0].id();
    let waiting = lab.block("s", "b", &GroupReadOptions::new());
    lab.stream("dead").redrive_oldest(1).unwrap();
    assert_eq!(served(waiting), [id]);
    lab.reopen_after(SECOND);

    let group = lab.stream("s").group("g");
    assert_eq!(entries(&group, GroupReadFrom::PendingAfter(Id::MIN)), originals);
    group.release([id], Release::Fail).unwrap();
    assert_eq!(read(&group, "b", 1), []);
    let claimed = group.consumer("c").claim([id], &ClaimOptions::new(Duration::ZERO)).unwrap();
    assert_eq!(Vec::from_iter(claimed.entries.map(Result::unwrap)), originals);
    group.release([id], Release::Fail).unwrap();

    let letter = lab.stream("dead").range(..).unwrap().next().unwrap().unwrap();
    assert_eq!((letter.dead_letter_sources().len(), pending(&group)), (1, vec![]));
    assert_eq!(lab.stream("dead").redrive([letter.id()]).unwrap(), [Redrive::Returned]);
    assert_eq!(entries(&group, GroupReadFrom::New), originals);
    assert_eq!((group.ack([id]).unwrap(), read(&group, "b", 1)), (1, vec![]));
}

#[test]
fn it_outlives_its_original_and_follows_a_copy_and_a_rename() {
    let mut lab = Lab::new();
    let (group, ids) = (lab.group("s"), lab.fill("s", 1));
    group.update_policy(&GroupPolicy::new().dead_letter(3, "dead").max_pending(1)).unwrap();
    let originals = entries(&group, GroupReadFrom::New);
    group.release(ids.clone(), Release::Fatal).unwrap();
    lab.stream("dead").redrive_oldest(1).unwrap();
    lab.stream("s").delete(ids, References::Keep).unwrap();
    lab.fill("s", 1);
    lab.store.key("s").copy_to(0, b"copy", false).unwrap();
    lab.stream("s").rename("renamed").unwrap();
    lab.reopen_after(SECOND);
    for key in ["copy", "renamed"] {
        assert_eq!(entries(&lab.stream(key).group("g"), GroupReadFrom::New), originals);
    }
}

#[test]
fn deleting_it_by_id_wakes_a_reader_that_it_held_back() {
    let lab = Lab::new();
    let (group, originals) = failed(&lab, 1);
    group.update_policy(&GroupPolicy::new().max_pending(1)).unwrap();
    lab.stream("dead").redrive_oldest(1).unwrap();
    let new = lab.fill("s", 1);
    assert_eq!(read(&group, "a", 9), [originals[0].id()]);
    let waiting = lab.block("s", "b", &GroupReadOptions::new());
    assert_eq!(pending(&group), [originals[0].id()]);
    lab.stream("s").delete([originals[0].id()], References::Delete).unwrap();
    assert_eq!(pending(&group), new);
    assert_eq!(served(waiting), new);
}

#[test]
fn retention_that_drops_references_spares_it_but_a_delete_by_id_does_not() {
    let mut lab = Lab::new();
    let (group, ids) = (lab.group("s"), lab.fill("s", 4));
    let other = lab.stream("s").create_group("other", Start::Beginning).unwrap();
    group.update_policy(&GroupPolicy::new().dead_letter(3, "dead")).unwrap();
    let originals = entries(&group, GroupReadFrom::New);
    assert_eq!(read(&other, "c", 9), ids);
    group.release(ids[..2].to_vec(), Release::Fatal).unwrap();
    assert_eq!(lab.stream("dead").redrive_oldest(9).unwrap(), 2);

    let retention = StreamPolicy::new().max_len(1).references(References::Delete);
    lab.stream("s").update_policy(&retention).unwrap();
    lab.pass(SECOND);
    lab.reopen_after(SECOND);
    let [group, other] = ["g", "other"].map(|name| lab.stream("s").group(name));
    assert_eq!((pending(&group), pending(&other)), (vec![ids[0], ids[1], ids[3]], vec![ids[3]]));
    lab.stream("s").delete([ids[1]], References::Delete).unwrap();
    assert_eq!(entries(&group, GroupReadFrom::New), originals[..1]);
}

#[test]
fn a_letter_cannot_name_the_id_that_no_entry_has() {
    let lab = Lab::new();
    let (group, dead) = (lab.group("s"), lab.stream("dead"));
    let outcomes = dead.redrive([write_letter(&dead, "g", 0, b"v")]).unwrap();
    assert_eq!((outcomes, pending(&group)), (vec![Redrive::NotADeadLetter], vec![]));
}

#[test]
fn letters_that_cannot_go_back_stay_and_say_why() {
    let lab = Lab::new();
    let (group, dead) = (lab.group("s"), lab.stream("dead"));
    let plain = dead.append([("v", "no letter")]).unwrap();
    let [orphan, good, twin] = ["gone", "g", "g"].map(|name| write_letter(&dead, name, 1, b"v"));
    assert_eq!(
        dead.redrive([plain, orphan, good, good, twin, Id::MAX]).unwrap(),
        [
            Redrive::NotADeadLetter,
            Redrive::GroupGone,
            Redrive::Returned,
            Redrive::NotFound,
            Redrive::AlreadyPending,
            Redrive::NotFound
        ]
    );
    assert_eq!((dead.redrive_oldest(9).unwrap(), lab.ids("dead")), (0, vec![plain, orphan, twin]));
    group.ack(read(&group, "b", 1)).unwrap();
    lab.stream("s").create_group("gone", Start::End).unwrap();
    assert_eq!((dead.redrive_oldest(9).unwrap(), lab.ids("dead")), (2, vec![plain]));
    assert!(matches!(dead.redrive(vec![plain; 10_001]), Err(Error::InvalidArgument(_))));
    assert_eq!(lab.stream("missing").redrive_oldest(1).unwrap(), 0);
}

#[test]
fn a_count_gets_past_any_number_of_letters_that_stay() {
    let folder = TempDir::new().unwrap();
    let store = Options::new().fsync(Fsync::No).open(&folder).unwrap();
    let (session, group) =
        (store.session(), store.stream("s").create_group("g", Start::End).unwrap());
    let dead = session.stream("dead");
    write_letter(&dead, "later", 1, b"v");
    (0..105_000).for_each(|_| _ = dead.append([("v", "no letter")]).unwrap());
    (1..=10_002).for_each(|id| _ = write_letter(&dead, "g", id, b"v"));
    let counts = [(); 3].map(|()| dead.redrive_oldest(usize::MAX).unwrap());
    assert_eq!((counts, group.info().unwrap().pending), ([0, 4999, 5003], 10_002));

    store.stream("s").create_group("later", Start::End).unwrap();
    assert_eq!(dead.redrive_oldest(1).unwrap(), 1);
}

#[test]
fn the_limit_on_their_memory_refuses_clearly_and_every_removal_makes_room() {
    let folder = TempDir::new().unwrap();
    let options = Options::new().fsync(Fsync::No).max_entry_bytes(128 << 20).without_threads();
    let store = options.open(&folder).unwrap();
    let (source, dead) = (store.stream("s"), store.stream("dead"));
    let groups = ["g", "h"].map(|name| source.create_group(name, Start::End).unwrap());
    let value = vec![7; 90 << 20];
    let redrive = |group, id| {
        write_letter(&dead, group, id, &value);
        dead.redrive_oldest(1)
    };
    assert_eq!((redrive("g", 1).unwrap(), redrive("h", 2).unwrap()), (1, 1));
    assert!(redrive("g", 3).unwrap_err().to_string().contains("256 MiB"));
    groups[0].ack([Id::new(1, 0)]).unwrap();
    assert_eq!(dead.redrive_oldest(1).unwrap(), 1);
    groups[1].destroy().unwrap();
    assert_eq!(redrive("g", 4).unwrap(), 1);
    source.remove().unwrap();
    source.create_group("g", Start::End).unwrap();
    assert_eq!(redrive("g", 5).unwrap(), 1);
}

#[test]
fn acknowledged_entries_leave_the_journal() {
    let lab = Lab::new();
    let (group, _) = failed(&lab, 5000);
    assert_eq!(lab.stream("dead").redrive_oldest(5000).unwrap(), 5000);
    let journal_bytes = || {
        (0..3).for_each(|_| lab.store.checkpoint().unwrap());
        folder_bytes(&lab.folder.path().join("journals"))
    };
    let with_entries = journal_bytes();
    group.ack(read(&group, "b", 5000)).unwrap();
    assert!(with_entries > 500_000 && journal_bytes() < with_entries / 5);
}
