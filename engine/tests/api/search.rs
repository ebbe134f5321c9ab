//! What bounds one call of a search. The simulation checks what searches find.

use thalweg::{
    AppendOptions, Error, Fsync, Id, LastIdOptions, NewId, Options, References, SearchOptions,
    SearchPage, Store, Stream,
};

use crate::{ids, tiny};

fn append(stream: &Stream, id: Id, value: impl AsRef<[u8]>) {
    stream.append_with(&AppendOptions::new().id(NewId::Exact(id)), [("v", value)]).unwrap();
}

/// A store whose stream `s` has the IDs `1-0` to `count-0`, in its files.
fn stocked(dir: &tempfile::TempDir, count: u64, value: impl Fn(u64) -> Vec<u8>) -> Store {
    let store = Options::new().fsync(Fsync::No).open(dir).unwrap();
    let session = store.session();
    let stream = session.stream("s");
    (1..=count).for_each(|ms| append(&stream, Id::new(ms, 0), value(ms)));
    store.checkpoint().unwrap();
    store
}

/// Every page of a search of the whole stream: forwards, then in reverse.
fn pages(stream: &Stream, options: &SearchOptions) -> [Vec<SearchPage>; 2] {
    [false, true].map(|reverse| {
        let (mut pages, mut next) = (Vec::new(), Some(if reverse { Id::MAX } else { Id::MIN }));
        while let Some(bound) = next {
            let page = match reverse {
                false => stream.search(bound.., options).unwrap(),
                true => stream.search(..=bound, &options.clone().reverse()).unwrap(),
            };
            next = page.next;
            pages.push(page);
        }
        pages
    })
}

/// Checks that both directions find `expected` and look at each entry once, and gives the most
/// entries that one call looked at.
#[track_caller]
fn check(stream: &Stream, options: &SearchOptions, expected: &[Id]) -> u64 {
    let both = pages(stream, options);
    let found = |pages: &[SearchPage]| {
        assert_eq!(pages.iter().map(|it| it.scanned).sum::<u64>(), stream.len().unwrap());
        Vec::from_iter(pages.iter().flat_map(|it| &it.entries).map(|entry| entry.id()))
    };
    assert_eq!(found(&both[0]), expected);
    assert!(found(&both[1]).iter().rev().eq(expected));
    both.iter().flatten().map(|it| it.scanned).max().unwrap()
}

fn at(milliseconds: impl IntoIterator<Item = u64>) -> Vec<Id> {
    milliseconds.into_iter().map(|ms| Id::new(ms, 0)).collect()
}

fn value(wanted: impl AsRef<[u8]>) -> SearchOptions {
    SearchOptions::new().field("v", wanted)
}

#[test]
fn a_call_stops_after_so_many_entries_or_gaps_and_the_next_loses_none() {
    let dir = tempfile::tempdir().unwrap();
    // The ends of the stream, and both sides of the place where each direction stops.
    let marked = [1, 10, 11, 250_000, 250_001, 250_010];
    let store = stocked(&dir, 250_010, |ms| vec![marked.contains(&ms).into()]);
    let stream = store.stream("s");
    assert_eq!(check(&stream, &value([1]), &at(marked)), 250_000);

    stream.delete(at((1..40_000).step_by(2)), References::Keep).unwrap();
    check(&stream, &value([1]), &at([10, 250_000, 250_001, 250_010]));
    assert_eq!(stream.search(.., &value([1])).unwrap().scanned, 4_000);
}

#[test]
fn a_call_stops_after_so_many_bytes_scanned_or_found() {
    let dir = tempfile::tempdir().unwrap();
    let large = |ms: u64| vec![(ms % 2) as u8; 512 << 10];
    let store = stocked(&dir, 40, large);
    assert_eq!(check(&store.stream("s"), &value(vec![7; 1 << 20]), &[]), 32);
    assert_eq!(check(&store.stream("s"), &SearchOptions::new(), &at(1..=40)), 2);
}

#[test]
fn a_search_leaves_the_cache_to_readers() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let stream = store.stream("s");
    (1..=3000).for_each(|ms| append(&stream, Id::new(ms, 0), (ms % 10).to_string()));
    store.checkpoint().unwrap();
    let read_hot = || ids(stream.first(Id::new(1500, 0).., 5).unwrap());
    assert_eq!(read_hot(), at(1500..1505));
    let misses = store.stats().cache_misses;
    check(&stream, &value("0"), &at((10..=3000).step_by(10)));
    assert_eq!(read_hot(), at(1500..1505));
    assert_eq!(store.stats().cache_misses, misses);
}

#[test]
fn the_cursor_holds_at_the_extreme_ids_and_where_the_last_id_was_lowered() {
    let dir = tempfile::tempdir().unwrap();
    let stream = tiny().open(&dir).unwrap().stream("s");
    let live = [Id::new(0, 1), Id::new(0, u64::MAX), Id::new(1, 0), Id::new(5, 0), Id::MAX];
    live[..3].iter().for_each(|id| append(&stream, *id, ""));
    append(&stream, Id::new(9, 0), "");
    stream.delete([Id::new(9, 0)], References::Keep).unwrap();
    let lowered = LastIdOptions::new().max_deleted(Id::new(0, 2));
    stream.set_last_id(Id::new(9, 0), &lowered).unwrap();
    stream.set_last_id(Id::new(1, 0), &lowered).unwrap();
    live[3..].iter().for_each(|id| append(&stream, *id, ""));
    assert_eq!(check(&stream, &value("").count(1), &live), 1);
}

#[test]
fn a_search_that_cannot_run_says_why() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let conditions = |count| (0..count).fold(SearchOptions::new(), |it, _| it.field("v", "1"));
    assert!(store.stream("s").search(.., &conditions(64)).is_ok());
    for options in [conditions(65), conditions(1).count(0)] {
        let outcome = store.stream("s").search(.., &options);
        assert!(matches!(outcome, Err(Error::InvalidArgument(_))), "{outcome:?}");
    }
    let session = store.session();
    session.set_nonblocking(true);
    assert!(matches!(session.stream("s").search(.., &value("1")), Err(Error::WouldBlock)));
}
