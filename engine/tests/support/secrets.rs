//! Data to be purged, in each place that a store can keep any, and a search for it in the files.

use std::path::{Path, PathBuf};

use thalweg::unstable::{Access, FileSystem, holds_trace};
use thalweg::{
    AppendOptions, GroupPolicy, Id, IdempotencyOptions, NewId, References, Release, Start, Store,
    Stream, Trim, Wait,
};

/// One of a column of numbers, which a block need not store as text.
pub const CARD: &str = "4111222233330100";
pub const SECRETS: [&str; 16] = [
    CARD,
    "secret-trimmed",
    "secret-in-sealed-segment",
    "secret-in-last-segment",
    "secret-in-tail",
    "secret-in-memory",
    "secret-stream-key",
    "secret-former-key",
    "secret-string-key",
    "secret-overwritten",
    "secret-hash-field",
    "secret-group",
    "secret-consumer",
    "secret-redriven",
    "secret-idempotency-key",
    "secret-in-other-database",
];
const ORDERS: u64 = 200;

fn id(number: u64) -> Id {
    Id::new(number, 0)
}

pub fn append(stream: &Stream, number: u64, note: &str) {
    let options = AppendOptions::new().id(NewId::Exact(id(number)));
    let card = (4_111_222_233_330_000 + number).to_string();
    stream.append_with(&options, [("card", &*card), ("note", note)]).unwrap();
}

pub fn delete(stream: &Stream, numbers: impl IntoIterator<Item = u64>) {
    stream.delete(numbers.into_iter().map(id), References::Keep).unwrap();
}

/// Writes every one of the [`SECRETS`], most of them into a checkpoint.
pub fn plant(store: &Store) {
    let session = store.session();
    for number in 1..=ORDERS {
        let note = match number {
            2 => "secret-trimmed",
            100 => "secret-in-sealed-segment",
            199 => "secret-in-last-segment",
            _ => "an order that is kept",
        };
        append(&session.stream("orders"), number, note);
    }
    for key in ["secret-stream-key", "secret-former-key"] {
        (1..=60).for_each(|number| append(&session.stream(key), number, "enough for a segment"));
    }
    let small = session.stream("small");
    (1..).zip(["a", "secret-in-tail", "c"]).for_each(|(number, it)| append(&small, number, it));
    small.create_group("secret-group", Start::Beginning).unwrap();
    let workers = small.create_group("workers", Start::Beginning).unwrap();
    workers.consumer("secret-consumer").read(1, Wait::No).unwrap();
    workers.consumer("worker").read(2, Wait::No).unwrap();

    session.string("secret-string-key").set("1").unwrap();
    session.string("setting").set("secret-overwritten").unwrap();
    session.hash("people").set([("secret-hash-field", "1"), ("kept", "2")]).unwrap();
    append(&session.database(3).unwrap().stream("elsewhere"), 1, "secret-in-other-database");

    let (jobs, failed) = (session.stream("jobs"), session.stream("failed"));
    let runners = jobs.create_group("runners", Start::End).unwrap();
    runners.update_policy(&GroupPolicy::new().dead_letter(3, "failed")).unwrap();
    append(&jobs, 1, "secret-redriven");
    runners.consumer("runner").read(1, Wait::No).unwrap();
    runners.release([id(1)], Release::Fatal).unwrap();
    assert_eq!(failed.redrive_oldest(1).unwrap(), 1);
    jobs.configure_idempotency(&IdempotencyOptions::new().keys_per_producer(1)).unwrap();
    let once = AppendOptions::new().idempotent("producer", "secret-idempotency-key");
    jobs.append_with(&once, [("job", "2")]).unwrap();

    store.checkpoint().unwrap();
    let recent = session.stream("recent");
    (1..).zip(["a", "secret-in-memory", "c"]).for_each(|(number, it)| append(&recent, number, it));
    store.sync().unwrap();
}

/// Deletes every secret, each in its own way.
pub fn bury(store: &Store) {
    let session = store.session();
    session.stream("orders").trim(Trim::min_id(id(3))).unwrap();
    delete(&session.stream("orders"), [100, 199]);
    ["small", "recent"].iter().for_each(|key| delete(&session.stream(key), [2]));
    session.stream("secret-stream-key").remove().unwrap();
    session.stream("secret-former-key").rename("renamed").unwrap();
    session.stream("small").group("secret-group").destroy().unwrap();
    session.stream("small").group("workers").consumer("secret-consumer").remove().unwrap();
    session.string("secret-string-key").remove().unwrap();
    session.string("setting").set("kept").unwrap();
    session.hash("people").delete(["secret-hash-field"]).unwrap();
    session.database(3).unwrap().clear().unwrap();

    let jobs = session.stream("jobs");
    delete(&jobs, [1]);
    jobs.group("runners").ack([id(1)]).unwrap();
    let once = AppendOptions::new().idempotent("producer", "the next key");
    jobs.append_with(&once, [("job", "3")]).unwrap();
    store.sync().unwrap();
}

/// Checks all that [`bury`] leaves.
pub fn assert_rest_is_kept(store: &Store) {
    let notes = |key| {
        let entries = store.stream(key).range(..).unwrap().map(Result::unwrap);
        Vec::from_iter(entries.map(|it| (it.id().ms, it.text("note").unwrap().to_owned())))
    };
    let all = |numbers: Vec<u64>, note: &str| {
        Vec::from_iter(numbers.into_iter().map(|number| (number, note.to_owned())))
    };
    let orders = (3..=ORDERS).filter(|it| ![100, 199].contains(it)).collect();
    assert_eq!(notes("orders"), all(orders, "an order that is kept"));
    assert_eq!(notes("renamed"), all((1..=60).collect(), "enough for a segment"));
    for key in ["small", "recent"] {
        assert_eq!(notes(key), [(1, "a".to_owned()), (3, "c".to_owned())]);
    }
    assert_eq!(store.stream("jobs").range(..).unwrap().map(Result::unwrap).count(), 2);
    assert_eq!(store.stream("small").group("workers").pending_summary().unwrap().count, 2);
    assert_eq!(store.string("setting").get().unwrap().unwrap(), b"kept");
    assert_eq!(store.hash("people").len().unwrap(), 1);
    assert!(!store.key("secret-stream-key").exists().unwrap());
}

/// Each of `secrets` that any file under `path` holds, with that file.
pub fn find<'a>(
    disk: &dyn FileSystem,
    path: &Path,
    secrets: &[&'a str],
) -> Vec<(&'a str, PathBuf)> {
    if let Ok(names) = disk.list(path) {
        return names.iter().flat_map(|name| find(disk, &path.join(name), secrets)).collect();
    }
    let file = match disk.open(path, Access::Read) {
        // A running store has unlinked it.
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Vec::new(),
        file => file.unwrap(),
    };
    let (mut bytes, mut piece) = (Vec::new(), vec![0; 64 << 10]);
    while let len @ 1.. = file.read_at(&mut piece, bytes.len() as u64).unwrap() {
        bytes.extend_from_slice(&piece[..len]);
    }
    let found = secrets.iter().filter(|it| holds_trace(&bytes, it.as_bytes()));
    found.map(|secret| (*secret, path.to_owned())).collect()
}

/// The search would prove nothing if it could not find them.
pub fn assert_all_are_found(disk: &dyn FileSystem, path: &Path) {
    let found = find(disk, path, &SECRETS);
    for secret in SECRETS {
        assert!(found.iter().any(|(it, _)| *it == secret), "{secret} is in no file");
    }
    let is_in_block = |(it, file): &(&str, PathBuf)| {
        *it == CARD && file.extension().is_some_and(|kind| kind == "seg" || kind == "tail")
    };
    assert!(found.iter().any(is_in_block), "the search cannot see into blocks");
}
