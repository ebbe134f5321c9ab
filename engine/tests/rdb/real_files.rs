//! What `files/make.sh` gave each server is what its file loads as.

use std::time::{Duration, UNIX_EPOCH};

use thalweg::rdb::{
    Counters, Dump, Idempotency, IdempotencyRecord, Items, Loader, Pending, Reader, Unsupported,
    Value,
};
use thalweg::{AppendOptions, Id, Name, Store, Wait};

use crate::{FILES, check, contents, file_of, load, new_store, options, string};

const FAR_MS: u64 = 4_102_444_800_000;

fn for_each_file(test: impl Fn(&str, &Store)) {
    for (version, file) in FILES {
        let (_dir, store) = new_store();
        load(&store, file).unwrap();
        test(version, &store);
    }
}

fn scored(members: impl IntoIterator<Item = (impl AsRef<[u8]>, f64)>) -> Value {
    let mut items = Items::default();
    members.into_iter().for_each(|(member, score)| items.push_scored(member.as_ref(), score));
    Value::SortedSet(items)
}

fn order(n: u64) -> Id {
    Id::new(1_700_000_000_100 + n, n % 3)
}

#[test]
fn values_are_as_they_were_set() {
    let words = |text: &str| Items::from_iter(text.split(' '));
    let (x, y) = ("x".repeat(70), "y".repeat(5000));
    let list = format!("a 1 -100 4000 -30000 8000000 -2000000000 9000000000 {x} {y} z");
    let fields = (1..=10).flat_map(|n| [format!("f{n}"), format!("v{n}")]);
    let infinity = f64::INFINITY;
    let expected = [
        ("text", string("hello")),
        ("empty", string("")),
        ("binary", Value::String(b"\0\xff\r\n".into())),
        ("int8", string("-7")),
        ("int16", string("300")),
        ("int32", string("-70000")),
        ("int64", string("12345678901")),
        ("padded", string("007")),
        ("compressed", string(&"ab".repeat(100))),
        ("list", Value::List(words(&list))),
        ("integers", Value::Set(words("-5 3 70000"))),
        ("small-set", Value::Set(words("a b 3"))),
        ("large-set", Value::Set(words(&format!("{} n", "m".repeat(70))))),
        ("small-hash", Value::Hash(words("a 1 b two"))),
        ("large-hash", Value::Hash(fields.collect())),
        ("persisted", Value::Hash(words("a 1"))),
        (
            "small-zset",
            scored([("low", -infinity), ("one", 1.0), ("half", 2.5), ("high", infinity)]),
        ),
        ("large-zset", scored((1..=10).map(|n| (format!("m{n}"), f64::from(n) + 0.25)))),
    ];
    for_each_file(|version, store| {
        for (key, value) in &expected {
            let found = store.key(key).value().unwrap();
            assert!(found.as_ref().is_some_and(|it| it.is_same_as(value)), "{version} {key}");
        }
        let far = Some(UNIX_EPOCH + Duration::from_millis(FAR_MS));
        let expiries = ["expiring", "orders", "text"].map(|it| store.key(it).expires_at().unwrap());
        assert_eq!(expiries, [far, far, None]);
        let elsewhere = store.database(3).unwrap().key("elsewhere");
        assert_eq!(elsewhere.value().unwrap(), Some(string("three")));
    });
}

#[test]
fn a_stream_keeps_its_entries_counters_and_groups() {
    for_each_file(|version, store| {
        let orders = store.stream("orders");
        let entries = orders.range(..).unwrap().map(|entry| format!("{:?}", entry.unwrap()));
        let live = (2..=25).filter(|n| *n != 12);
        let teas = live.map(|n| format!(r#"{} {{"item": "tea", "count": "{n}"}}"#, order(n)));
        assert!(entries.eq(teas.chain([r#"1700000000200-0 {"note": "other"}"#.into()])));

        let state = orders.state().unwrap();
        let last_id = Id::new(1_700_000_000_200, 0);
        let (max_deleted, entries_added, audit_read) =
            if version == "REDIS0009" { (Id::MIN, 24, Some(24)) } else { (order(12), 26, None) };
        assert_eq!(state.counters, Counters { last_id, max_deleted, entries_added });
        let [audit, billing] = &state.groups[..] else { panic!("{state:?}") };
        assert_eq!((audit.cursor, audit.entries_read), (last_id, audit_read));
        assert_eq!(billing.cursor, order(5));
        let names = Vec::from_iter(billing.consumers.iter().map(|it| it.name.to_string()));
        assert_eq!(names, ["alice", "bob", &"c".repeat(1100)]);
        let has_active_times = matches!(version, "VALKEY080" | "REDIS0014");
        assert_eq!(billing.consumers[2].active.is_none(), has_active_times);

        let row = |n, owner: Option<&str>, delivered_at, deliveries| Pending {
            id: order(n),
            owner: owner.map(Name::new),
            delivered_at,
            deliveries,
        };
        let alice = |n| row(n, Some("alice"), 1_700_000_001_000, 1);
        let bob = row(5, Some("bob"), 1_700_000_002_000, 7);
        let expected = match version {
            "REDIS0014" => [alice(1), alice(2), bob, row(4, None, 0, 1), row(3, None, 0, 1)],
            _ => [alice(1), alice(2), alice(3), alice(4), bob],
        };
        assert_eq!(billing.pending, expected);
    });
}

#[test]
fn odd_streams_are_carried_and_go_on_working() {
    for_each_file(|version, store| {
        let long_name = store.stream("orders").group("billing").consumer("c".repeat(1100));
        assert_eq!(long_name.read(1, Wait::No).unwrap()[0].id(), order(6));
        assert_eq!(store.stream("no-entries").info().unwrap().groups, 1);

        let odd = store.stream("odd").state().unwrap();
        let counts = (odd.counters.entries_added, odd.groups[0].entries_read);
        assert_eq!(counts, if version == "REDIS0009" { (0, Some(0)) } else { (1, Some(2)) });
        assert_eq!(odd.counters.last_id, Id::new(2, 0));
        let pending = Vec::from_iter(odd.groups[0].pending.iter().map(|row| row.id.ms));
        assert_eq!(pending, [4, 5]);
    });
}

#[test]
fn idempotency_keys_still_detect_repeats() {
    let (_dir, store) = new_store();
    load(&store, FILES[3].1).unwrap();
    let record = |key, seq| IdempotencyRecord {
        producer: Name::new("producer"),
        key: Name::new(key),
        id: Id::new(FAR_MS, seq),
    };
    let records = vec![record("first", 1), record("second", 2)];
    let expected =
        Idempotency { seconds: 86_400, keys_per_producer: 5, records, added: 2, duplicates: 1 };
    let once = store.stream("once");
    assert_eq!(once.state().unwrap().idempotency, Some(expected));
    let repeat = AppendOptions::new().idempotent("producer", "second");
    assert_eq!(once.append_with(&repeat, [("a", "b")]).unwrap().id, Id::new(FAR_MS, 2));
}

/// Redis 8.8 stored these keys for these entries.
#[test]
fn a_key_by_content_is_the_one_that_redis_derives() {
    for (fields, key) in [
        (&[("a", "bcd")][..], 0xd89ee75e95468eef823f1cd17df3ec78_u128),
        (&[("ab", "cd"), ("ab", "cd")], 0x8cac97351837e5da226d40c16b8b349d),
        (&[("ab", "cd"), ("ef", "gh")], 0xd30233f75c9271a35e3c654c04e2ecff),
    ] {
        assert_eq!(IdempotencyRecord::key_of(fields.iter().copied()), key.to_be_bytes());
    }
}

#[test]
fn what_cannot_be_carried_is_named_and_predicted() {
    let too_high = ("too-high", Unsupported::Database(17));
    let function = ("helpers", Unsupported::Function);
    let fields = ["field-expiry", "large-field-expiry"].map(|key| (key, Unsupported::FieldExpiry));
    let newest =
        [("array", Unsupported::Array), ("vectors", Unsupported::Module("vectorset".into()))];
    let all = [&[too_high, function][..], &fields, &newest].concat();
    for ((version, file), count) in FILES.into_iter().zip([1, 2, 4, 6]) {
        let (_dir, store) = new_store();
        let mut reader = Reader::new(file).unwrap();
        let report = Loader::new(&store.session()).load(&mut reader).unwrap();
        assert_eq!((reader.version(), reader.offset()), (version.into(), file.len() as u64));
        assert_eq!(reader.aux("redis-bits"), Some(&b"64"[..]));
        assert_eq!(report.omitted_count, count as u64, "{version}");
        for (key, reason) in &all[..count] {
            assert!(
                report.omitted.iter().any(|it| it.key == *key && it.reason == *reason),
                "{key}"
            );
        }
        assert_eq!(report.keys, contents(&store).len() as u64 + 1);
        assert_eq!(check(file).unwrap(), report);
    }
}

#[test]
fn all_of_it_survives_a_restart_a_file_and_a_payload() {
    for (_, file) in FILES {
        let (dir, store) = new_store();
        load(&store, file).unwrap();
        let expected = contents(&store);
        let (_copy_dir, copy) = new_store();
        load(&copy, &file_of(&store)).unwrap();
        assert_eq!(contents(&copy), expected);
        for (_, dump) in &expected {
            assert_eq!(&Dump::decode(&dump.encode(14)).unwrap(), dump);
        }
        // The snapshot replays the log, and opening again reads the checkpoint.
        store.sync().unwrap();
        let snapshot = thalweg::unstable::Snapshot::open(dir.path()).unwrap();
        for (key, dump) in &expected {
            match dump {
                Dump::Value(it) => {
                    assert_eq!(&snapshot.value(0, key.as_bytes()).unwrap().value(), it)
                }
                Dump::Stream(_, it) => {
                    assert_eq!(&snapshot.stream(0, key.as_bytes()).unwrap().state(), it)
                }
            }
        }
        store.close().unwrap();
        assert_eq!(contents(&options().open(&dir).unwrap()), expected);
    }
}
