//! What an operation may cost, in memory and in work under the state lock.

use std::ops::RangeInclusive;
use std::time::Duration;

use rand::prelude::*;
use tempfile::TempDir;
use thalweg::{
    AppendOptions, Attempt, AutoClaimOptions, ClaimOptions, Deletion, Error, Fsync, GroupPolicy,
    GroupReadFrom, GroupReadOptions, Id, LastIdOptions, NewId, Options, PendingQuery, ReadFrom,
    References, Start, Store, Stream, Trim, Wait,
};

use crate::{ids, tiny};

/// Checkpoints come only when a test asks for one.
fn open(options: Options) -> (Store, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    let options = options.fsync(Fsync::No).log_file_bytes(1 << 20).log_max_bytes(64 << 20);
    (options.checkpoint_interval(Duration::MAX).open(&dir).unwrap(), dir)
}

fn id(ms: u64) -> Id {
    Id::new(ms, 0)
}

fn append(stream: &Stream, numbers: RangeInclusive<u64>) {
    for ms in numbers {
        let options = AppendOptions::new().id(NewId::Exact(id(ms)));
        stream.append_with(&options, [("v", format!("{ms:020}"))]).unwrap();
    }
}

#[test]
fn views_share_the_open_block_and_do_not_see_later_appends() {
    let (store, _dir) = open(Options::new());
    let stream = store.stream("s");
    let mut views = Vec::new();
    for last in 1..=300 {
        append(&stream, last..=last);
        let [one, other] = [0; 2].map(|_| stream.get(id(last)).unwrap().unwrap());
        assert!(std::ptr::eq(one.get("v").unwrap(), other.get("v").unwrap()));
        views.push(stream.range(..).unwrap());
    }
    // The appends behind those views have not each started a block.
    assert!(views[299].memory_bytes() < 16 * views[0].memory_bytes());
    for (last, view) in (1..).zip(views) {
        assert_eq!(ids(view), Vec::from_iter((1..=last).map(id)));
    }
}

#[test]
fn a_read_that_repeats_a_key_is_refused_only_once_its_views_are_large() {
    let (store, _dir) = open(Options::new());
    let (stream, database) = (store.stream("s"), store.database(0).unwrap());
    append(&stream, 1..=2000);
    let streams = vec![("s", ReadFrom::After(Id::MIN)); 5000];
    assert_eq!(database.read(&streams, usize::MAX).unwrap().len(), 5000);

    stream.delete((1..=1000).map(|half| id(2 * half)), References::Keep).unwrap();
    assert!(matches!(database.read(&streams, usize::MAX), Err(Error::InvalidArgument(_))));
    assert_eq!(database.read(&streams, 1).unwrap().len(), 5000);
}

#[test]
fn a_transactions_views_stop_holding_cached_blocks() {
    let (store, _dir) = open(Options::new());
    append(&store.stream("s"), 1..=1000);
    store.checkpoint().unwrap();
    store.stream("s").get(id(1)).unwrap();

    let session = store.session();
    let is_held = || session.stream("s").first(.., 1).unwrap().is_resident();
    session.begin().unwrap();
    let held = (0..10_000).take_while(|_| is_held()).count();
    assert!((100..1000).contains(&held), "{held}");
    assert_eq!(ids(session.stream("s").first(.., 1).unwrap()), [id(1)]);
    session.commit().wait().unwrap();
    assert!(is_held());
}

/// A session that may not block shows that an operation stops for the disk, where
/// reading under the lock would let it through.
#[test]
fn blocks_that_are_needed_after_the_first_effect_are_fetched_before_it() {
    let (store, _dir) = open(tiny().cache_bytes(1 << 20));
    let stream = store.stream("s");
    append(&stream, 1..=150);
    stream
        .create_group("all", Start::Beginning)
        .unwrap()
        .consumer("c")
        .read(150, Wait::No)
        .unwrap();
    store.checkpoint().unwrap();
    let group = stream.create_group("g", Start::Beginning).unwrap();
    let session = store.session();
    session.set_nonblocking(true);

    assert_eq!(ids(stream.first(.., 12).unwrap()).len(), 12);
    let read = |database: thalweg::Database| {
        let options = GroupReadOptions::new().count(12);
        database.read_group("g", "c", &[("s", GroupReadFrom::New); 8], &options)
    };
    assert!(matches!(read(session.database(0).unwrap()), Err(Error::WouldBlock)));
    assert_eq!(group.info().unwrap().pending, 0);
    assert_eq!(read(store.database(0).unwrap()).unwrap().len(), 8);
    assert_eq!(group.info().unwrap().pending, 96);
}

/// With no cache, any block that the read had not foreseen would fail it.
#[test]
fn a_group_read_that_repeats_a_key_gives_what_separate_reads_do() {
    let (store, _dir) = open(tiny().cache_bytes(0));
    let (stream, database) = (store.stream("s"), store.database(0).unwrap());
    let mut random = StdRng::seed_from_u64(4);
    append(&stream, 1..=1200);
    stream.delete((0..100).map(|_| id(random.random_range(1..1200))), References::Keep).unwrap();
    store.checkpoint().unwrap();
    let delivered = |group: &str, streams: &[(&str, GroupReadFrom)], options: &_| {
        let found = database.read_group(group, "c", streams, options).unwrap();
        Vec::from_iter(found.into_iter().flat_map(|(_, it)| it).map(|it| it.unwrap().id))
    };

    for round in 0..40 {
        let policy = GroupPolicy::new()
            .max_pending(*[0, 90].choose(&mut random).unwrap())
            .dead_letter(random.random_range(0..3), "dead");
        let [together, apart] = ["together", "apart"].map(|name| format!("{name} {round}"));
        for name in [&together, &apart] {
            stream.create_group(name, Start::Beginning).unwrap().update_policy(&policy).unwrap();
        }
        for _ in 0..2 {
            let mut options = GroupReadOptions::new().count(random.random_range(60..120));
            if random.random_ratio(1, 4) {
                options = options.no_ack();
            }
            let starts = [GroupReadFrom::New, GroupReadFrom::PendingAfter(Id::MIN)];
            let streams = [0; 6].map(|_| ("s", *starts.choose(&mut random).unwrap()));
            let claiming = options.clone().claim(Duration::ZERO);
            let mut options = if random.random() { [&claiming, &options] } else { [&options; 2] };
            let at_once = delivered(&together, &streams, options[0]);
            let one_by_one = streams.iter().flat_map(|part| {
                if part.1 != GroupReadFrom::New {
                    options[0] = options[1];
                }
                delivered(&apart, &[*part], options[0])
            });
            assert_eq!(at_once, Vec::from_iter(one_by_one), "round {round}");
        }
    }
}

/// Before the append the limit covers the whole stream, and after it only the first node.
#[test]
fn an_appends_trim_foresees_where_its_limit_will_fall() {
    let (store, _dir) = open(tiny().cache_bytes(0));
    let stream = store.stream("s");
    append(&stream, 1..=150);
    let group = stream.create_group("g", Start::Beginning).unwrap();
    group.consumer("c").read(1, Wait::No).unwrap();
    store.checkpoint().unwrap();
    let trim = Trim::max_len(0).approximate().limit(150).references(References::Delete);
    let appended = stream.append_with(&AppendOptions::new().trim(trim), [("v", "new")]).unwrap();
    assert_eq!((appended.trimmed, group.info().unwrap().pending), (100, 0));
}

#[test]
fn an_append_does_not_pay_for_the_other_keys_of_a_reader_that_goes_on_waiting() {
    let (store, _dir) = open(Options::new());
    let (busy, database) = (store.stream("busy"), store.database(0).unwrap());
    busy.create_group("g", Start::After(id(100))).unwrap();
    // Each look at one of these streams is a hit in the cache, so the statistics count them.
    let quiet: Vec<String> = (0..50).map(|number| number.to_string()).collect();
    for stream in quiet.iter().map(|key| store.stream(key)) {
        append(&stream, 1..=3);
        stream.create_group("g", Start::After(id(2))).unwrap();
    }
    store.checkpoint().unwrap();
    quiet.iter().for_each(|key| _ = store.stream(key).delete([id(3)], References::Keep).unwrap());
    let keys = || quiet.iter().map(|key| (key.as_str(), id(2))).chain([("busy", id(100))]);
    let plain = Vec::from_iter(keys().map(|(key, after)| (key, ReadFrom::After(after))));
    let grouped = Vec::from_iter(keys().map(|(key, _)| (key, GroupReadFrom::New)));
    let (Attempt::Waiting(plain), Attempt::Waiting(grouped)) = (
        database.read_or_wait(&plain, 10).unwrap(),
        database.read_group_or_wait("g", "c", &grouped, &GroupReadOptions::new()).unwrap(),
    ) else {
        panic!("there was nothing to read");
    };

    let hits = store.stats().cache_hits;
    append(&busy, 1..=100);
    assert_eq!(store.stats().cache_hits, hits);
    append(&busy, 101..=101);
    assert_eq!(store.stats().cache_hits, hits + 100);
    assert_eq!(ids(plain.cancel().unwrap().unwrap().remove(0).1), [id(101)]);
    assert_eq!(grouped.cancel().unwrap().unwrap()[0].1.next().unwrap().unwrap().id, id(101));
}

#[test]
fn claims_pass_a_row_without_an_entry_once_until_its_id_can_be_used_again() {
    let (store, _dir) = open(Options::new());
    let stream = store.stream("s");
    append(&stream, 1..=100);
    let group = stream.create_group("g", Start::Beginning).unwrap();
    group.consumer("c").read(100, Wait::No).unwrap();
    store.checkpoint().unwrap();
    group.ack([id(1)]).unwrap();
    stream.delete((2..=100).map(id), References::Keep).unwrap();
    let claim = || {
        let options = GroupReadOptions::new().claim(Duration::ZERO);
        let streams = [("s", GroupReadFrom::New)];
        let found = store.database(0).unwrap().read_group("g", "d", &streams, &options).unwrap();
        Vec::from_iter(found.into_iter().flat_map(|(_, it)| it).map(|it| it.unwrap().id))
    };
    let lookups = [0; 2].map(|_| {
        let hits = store.stats().cache_hits;
        assert_eq!(claim(), []);
        store.stats().cache_hits - hits
    });
    assert_eq!(lookups, [99, 0]);
    assert_eq!(group.pending(&PendingQuery::new(100)).unwrap().len(), 99);
    assert!(group.info().unwrap().longest_idle.is_some());

    // The delete's record of its highest ID would forbid the rewind, and a trim leaves none.
    append(&stream, 101..=102);
    group.consumer("c").read(2, Wait::No).unwrap();
    stream.trim(Trim::max_len(0)).unwrap();
    assert_eq!(claim(), []);
    stream.set_last_id(id(100), &LastIdOptions::new()).unwrap();
    assert_eq!(claim(), []);
    append(&stream, 101..=101);
    assert_eq!(claim(), [id(101)]);
}

#[test]
fn a_pass_that_finds_nothing_to_claim_ends_however_many_it_may_claim() {
    let (store, _dir) = open(Options::new());
    let stream = store.session().stream("s");
    append(&stream, 1..=100_010);
    let consumer = stream.create_group("g", Start::Beginning).unwrap().consumer("c");
    consumer.read(usize::MAX, Wait::No).unwrap();
    let pass = |min_idle| consumer.auto_claim(&AutoClaimOptions::new(min_idle).count(1 << 40));
    assert_eq!(pass(Duration::from_secs(3600)).unwrap().next, Some(id(100_001)));
    assert_eq!(pass(Duration::ZERO).unwrap().claimed.ids.len(), 100_010);
}

#[test]
fn a_delete_of_scattered_ids_keeps_no_more_of_each_block_than_where_they_fall() {
    let (store, _dir) = open(Options::new().cache_bytes(0));
    let stream = store.session().stream("s");
    // These blocks would take 4 MiB if they were decoded, and the IDs of the rest 3 MiB.
    for ms in 1..=1100 {
        let options = AppendOptions::new().id(NewId::Exact(id(ms)));
        stream.append_with(&options, [("v", [0; 4096])]).unwrap();
    }
    append(&stream, 1101..=200_000);
    store.checkpoint().unwrap();
    let present = (1..=1100).step_by(3).chain((1500..200_000).step_by(499)).map(id);
    let ids = Vec::from_iter(present.flat_map(|id| [id, Id::new(id.ms, 1)]));

    let heap = allocation_counter::measure(|| {
        let outcomes = stream.delete(ids.iter().copied(), References::Keep).unwrap();
        assert!(outcomes.chunks(2).all(|it| it == [Deletion::Deleted, Deletion::NotFound]));
    });
    assert!(heap.bytes_max < 3 << 19, "{heap:?}");
    assert!(ids.iter().step_by(50).all(|id| stream.get(*id).unwrap().is_none()));
}

#[test]
fn scattered_claims_and_reads_leave_their_blocks_coded_and_then_need_no_disk() {
    let (store, dir) = open(Options::new().block_bytes(4096));
    let stream = store.session().stream("s");
    for ms in 1..=20_000 {
        let options = AppendOptions::new().id(NewId::Exact(id(ms)));
        stream.append_with(&options, [("n", (ms * ms).to_string())]).unwrap();
    }
    let group = stream.create_group("g", Start::Beginning).unwrap();
    group.consumer("c").read(usize::MAX, Wait::No).unwrap();
    let every_entry = Vec::from_iter(stream.range(..).unwrap().map(Result::unwrap));
    store.close().unwrap();

    let store = Options::new().without_threads().open(&dir).unwrap();
    let scattered = |first: usize| every_entry[first..].iter().step_by(1999);
    let session = store.session();
    for first in [5, 6] {
        let (consumer, ids) = (session.stream("s").group("g").consumer("d"), scattered(first));
        let claimed = consumer.claim(ids.map(|it| it.id()), &ClaimOptions::new(Duration::ZERO));
        let entries = claimed.unwrap().entries;
        assert!(entries.is_resident() && entries.map(Result::unwrap).eq(scattered(first).cloned()));
        session.set_nonblocking(true);
    }
    assert_eq!(store.stream("s").get(id(777)).unwrap().as_ref(), Some(&every_entry[776]));
    // Twelve blocks have been read, and one that is decoded takes 15 KiB.
    assert!(store.stats().cache_bytes < 12 * 5000, "{:?}", store.stats());
    assert!(store.stream("s").range(..).unwrap().map(Result::unwrap).eq(every_entry));
}
