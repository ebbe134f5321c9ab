//! The typed handles of strings and hashes, alone and in batches.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use thalweg::{
    Batch, BatchResults, BatchStep, Error, Name, Session, SetOptions, Start, Store, Wait, fields,
};

use crate::tiny;

const DAY: Duration = Duration::from_secs(86_400);

#[test]
fn strings_are_set_under_conditions() {
    let dir = tempfile::tempdir().unwrap();
    let lock = tiny().open(&dir).unwrap().string("lock");
    let is_unmet =
        |options| matches!(lock.set_with(&options, "x"), Err(Error::ConditionNotMet { .. }));
    assert!(is_unmet(SetOptions::new().if_present()) && is_unmet(SetOptions::new().if_equal("")));
    lock.set_with(&SetOptions::new().if_absent().expire_after(DAY), "a").unwrap();
    assert!(is_unmet(SetOptions::new().if_absent()) && is_unmet(SetOptions::new().if_equal("b")));

    let expiry = lock.as_key().expires_at().unwrap();
    lock.set_with(&SetOptions::new().if_equal("a").keep_expiry(), "7").unwrap();
    assert_eq!(lock.increment(-9).unwrap(), -2);
    assert!(expiry.is_some() && lock.as_key().expires_at().unwrap() == expiry);
    lock.set_with(&SetOptions::new().expire_after(Duration::MAX), "a").unwrap();
    lock.set("b").unwrap();
    assert_eq!(lock.as_key().expires_at().unwrap(), None);
    assert!(matches!(lock.get_integer(), Err(Error::NotANumber { .. })));
    assert_eq!([lock.remove().unwrap(), lock.remove().unwrap()], [true, false]);
    assert_eq!((lock.get().unwrap(), lock.get_integer().unwrap()), (None, None));
}

#[test]
fn a_hash_exists_while_it_has_a_field() {
    let dir = tempfile::tempdir().unwrap();
    let hash = tiny().open(&dir).unwrap().hash("h");
    assert_eq!(hash.set([("", ""); 0]).unwrap(), 0);
    assert!(!hash.as_key().exists().unwrap());
    assert_eq!(hash.set(fields! { "a" => 1, "b" => "x", "a" => 2 }).unwrap(), 2);
    assert!(matches!(hash.increment("a", i64::MAX), Err(Error::Overflow { .. })));
    assert!(matches!(hash.increment("b", 1), Err(Error::NotANumber { .. })));
    let all = BTreeMap::from([(Name::new("a"), b"2".to_vec()), (Name::new("b"), b"x".to_vec())]);
    assert_eq!((hash.get_all().unwrap(), hash.len().unwrap()), (all, 2));
    assert_eq!(hash.delete(["a", "b", "a", "c"]).unwrap(), 2);
    assert!(hash.is_empty().unwrap() && !hash.as_key().exists().unwrap());
}

#[test]
fn a_typed_handle_leaves_other_types_alone() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    store.stream("k").append([("a", "1")]).unwrap();
    let (string, hash) = (store.string("k"), store.hash("k"));
    let errors = [
        string.set("v").err(),
        string.set_with(&SetOptions::new().if_absent(), "v").err(),
        string.remove().err(),
        string.get().err(),
        hash.set([("a", "1")]).err(),
        hash.delete(["a"]).err(),
        hash.get("a").err(),
    ];
    assert!(errors.iter().all(|it| matches!(it, Some(Error::WrongType { .. }))), "{errors:?}");
    assert_eq!(store.stream("k").len().unwrap(), 1);
}

#[test]
fn a_worker_keeps_its_state_with_its_acks() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let workers = store.stream("jobs").ensure_group("workers", Start::Beginning).unwrap();
    for cents in 1..=200 {
        workers.stream().append(fields! { "cents" => cents }).unwrap();
    }
    for job in workers.consumer("c").read(150, Wait::No).unwrap() {
        let (mut batch, commits) = (store.batch(), store.stats().commits);
        batch.increment_field(&store.hash("totals"), "cents", job.parse("cents").unwrap());
        batch.ack(&workers, [job.id()]);
        batch.increment(&store.string("done"), 1);
        batch.commit().unwrap();
        assert_eq!(store.stats().commits, commits + 1);
    }
    store.close().unwrap();

    let store = tiny().open(&dir).unwrap();
    assert_eq!(store.hash("totals").get_integer("cents").unwrap(), Some((1..=150).sum()));
    assert_eq!(store.string("done").get_integer().unwrap(), Some(150));
    assert_eq!(store.stream("jobs").group("workers").pending_summary().unwrap().count, 0);
}

/// Adds steps to a batch that has some already, and checks that its commit fails without a trace.
#[track_caller]
fn refusal<T>(store: &Store, add: impl FnOnce(&mut Batch) -> T) -> Error {
    let (mut batch, commits) = (store.batch(), store.stats().commits);
    batch.append(&store.stream("new stream"), [("a", "1")]);
    batch.set(&store.string("new string"), "text");
    batch.increment_field(&store.hash("new hash"), "n", i64::MAX);
    add(&mut batch);
    let error = batch.commit().unwrap_err();
    assert_eq!(store.stats().commits, commits);
    assert!(store.database(0).unwrap().first_keys(.., 9).unwrap() == ["old"]);
    error
}

#[test]
fn a_batch_is_checked_against_its_earlier_steps() {
    let dir = tempfile::tempdir().unwrap();
    let store = &tiny().open(&dir).unwrap();
    store.string("old").set("1").unwrap();
    let (string, hash) = (store.string("new string"), store.hash("new hash"));
    let error = refusal(store, |batch| batch.increment(&string, 1));
    assert!(matches!(error, Error::NotANumber { key, .. } if key == "new string"));
    let error = refusal(store, |batch| batch.increment_field(&hash, "n", 1));
    assert!(matches!(error, Error::Overflow { .. }));
    let error = refusal(store, |it| it.set_with(&string, &SetOptions::new().if_absent(), "x"));
    assert!(matches!(error, Error::ConditionNotMet { .. }));
    for error in [
        refusal(store, |batch| batch.set(&store.string("new stream"), "x")),
        refusal(store, |batch| batch.remove_string(&store.string("new hash"))),
        refusal(store, |batch| batch.delete_fields(&store.hash("new string"), ["a"])),
        refusal(store, |batch| batch.append(&store.stream("new hash"), [("a", "1")])),
        refusal(store, |batch| batch.trim(&store.stream("new string"), thalweg::Trim::max_len(0))),
        refusal(store, |batch| batch.set_fields(&store.hash("old"), [("a", "1")])),
    ] {
        assert!(matches!(error, Error::WrongType { .. }), "{error}");
    }
    let other_dir = tempfile::tempdir().unwrap();
    let foreign = tiny().open(&other_dir).unwrap().string("k");
    assert!(matches!(refusal(store, |batch| batch.set(&foreign, "x")), Error::InvalidArgument(_)));
}

#[test]
fn past_the_limit_of_memory_a_batch_only_removes() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let (string, hash, stream) = (store.string("s"), store.hash("h"), store.stream("stream"));
    string.set([0; 2000]).unwrap();
    store.configure(|settings| settings.max_value_bytes = Some(1000)).unwrap();
    assert!(matches!(hash.increment("n", 1), Err(Error::OutOfMemory)));
    let commit = |grows: bool| {
        let mut batch = store.batch();
        batch.append(&stream, [("a", "1")]);
        batch.remove_string(&string);
        if grows {
            batch.increment_field(&hash, "n", 1);
        }
        batch.commit()
    };
    assert!(matches!(commit(true), Err(Error::OutOfMemory)));
    assert!(string.get().unwrap().is_some() && !stream.exists().unwrap());
    commit(false).unwrap();

    // A batch that starts under the limit runs to its end.
    let mut batch = store.batch();
    batch.set(&string, [0; 2000]);
    batch.increment_field(&hash, "n", 1);
    batch.commit().unwrap();
    assert_eq!(hash.get_integer("n").unwrap(), Some(1));
}

#[test]
fn a_value_that_is_too_long_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    // Nothing reads these pages, so they take no memory.
    let huge = vec![0; (512 << 20) + 1];
    assert!(matches!(store.string("s").set(&huge), Err(Error::InvalidArgument(_))));
    assert!(matches!(store.hash("h").set([("f", &huge)]), Err(Error::InvalidArgument(_))));
    assert_eq!(store.stats().values, 0);
}

#[test]
fn transactions_and_batches_lose_no_update() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let count_by_reading = |tx: &Session| {
        let next = tx.hash("h").get_integer("n")?.unwrap_or(0) + 1;
        assert_eq!(tx.string("s").increment(1)?, next);
        tx.hash("h").set(fields! { "n" => next })
    };
    thread::scope(|scope| {
        scope.spawn(|| (0..300).for_each(|_| _ = store.transaction(count_by_reading).unwrap()));
        for _ in 0..300 {
            let mut batch = store.batch();
            let first = batch.increment(&store.string("s"), 1);
            let second = batch.increment_field(&store.hash("h"), "n", 1);
            let results = batch.commit().unwrap();
            assert_eq!(results[first], results[second]);
        }
    });
    assert_eq!(store.hash("h").get_integer("n").unwrap(), Some(600));
}

/// What a step returned, as text.
type Reader = Box<dyn Fn(&BatchResults) -> String>;

fn both<T: ToString + 'static>(
    step: BatchStep<T>,
    alone: thalweg::Result<T>,
) -> (Reader, thalweg::Result<String>) {
    (Box::new(move |results| results[step].to_string()), alone.map(|it| it.to_string()))
}

/// Adds a step to the batch on the keys of `store`, and makes the same call on those of `twin`.
fn random_step(
    rng: &mut StdRng,
    batch: &mut Batch,
    [store, twin]: [&Store; 2],
) -> (Reader, thalweg::Result<String>) {
    let value = *["1", "-3", "text", "9223372036854775806"].choose(rng).unwrap();
    let [a, b] = [(); 2].map(|()| *["a", "b", ""].choose(rng).unwrap());
    let (string, hash) = (store.string("s"), store.hash("h"));
    match rng.random_range(0..6) {
        0 => both(batch.increment(&string, 1), twin.string("s").increment(1)),
        1 => both(batch.remove_string(&string), twin.string("s").remove()),
        2 => both(batch.increment_field(&hash, a, 1), twin.hash("h").increment(a, 1)),
        3 => both(batch.delete_fields(&hash, [a, b]), twin.hash("h").delete([a, b])),
        4 => {
            let fields = [(a, "1"), (b, value)];
            both(batch.set_fields(&hash, fields), twin.hash("h").set(fields))
        }
        _ => {
            let plain = SetOptions::new;
            let expired = plain().expire_after(Duration::ZERO);
            let all = [plain(), plain().if_absent(), plain().if_equal("2"), expired];
            let options = all.choose(rng).unwrap();
            batch.set_with(&string, options, value);
            let alone = twin.string("s").set_with(options, value);
            (Box::new(|_| String::new()), alone.map(|()| String::new()))
        }
    }
}

#[test]
fn a_batch_does_what_its_steps_would_or_nothing() {
    let dirs = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [store, twin] = dirs.each_ref().map(|dir| tiny().open(dir).unwrap());
    let contents =
        |store: &Store| (store.string("s").get().unwrap(), store.hash("h").get_all().unwrap());
    let (mut rng, mut refusals) = (StdRng::seed_from_u64(1), 0);
    for _ in 0..1000 {
        let (mut batch, before) = (store.batch(), contents(&store));
        let steps = (0..5).map(|_| random_step(&mut rng, &mut batch, [&store, &twin]));
        let (readers, expected): (Vec<_>, Vec<_>) = steps.unzip();
        let expected: Result<Vec<_>, _> = expected.into_iter().collect();
        let actual =
            batch.commit().map(|results| Vec::from_iter(readers.iter().map(|it| it(&results))));
        assert_eq!(format!("{actual:?}"), format!("{expected:?}"));
        if actual.is_err() {
            assert_eq!(contents(&store), before);
            refusals += 1;
            twin.database(0).unwrap().clear().unwrap();
            before.0.iter().for_each(|value| twin.string("s").set(value).unwrap());
            twin.hash("h").set(before.1).unwrap();
        }
        assert_eq!(contents(&store), contents(&twin));
    }
    assert!((200..800).contains(&refusals), "{refusals}");
}
