//! Encodings and records that the servers at hand no longer write, or only with modules.

use thalweg::rdb::{Dump, Items, Loader, Problem, Reader, Unsupported, Value};

use crate::{FILES, check, contents, file_with, load, new_store, string};

fn decode(contents: &[u8]) -> Result<Dump, Problem> {
    Dump::decode(&[contents, b"\x0e\0", &[0; 8]].concat()).map_err(|error| error.problem)
}

#[test]
fn old_encodings_of_collections() {
    let words = |text: &str| Items::from_iter(text.split(' '));
    let mut scores = Items::default();
    scores.push_scored(b"a", 1.5);
    scores.push_scored(b"b", f64::NEG_INFINITY);
    for (contents, value) in [
        (&b"\x01\x02\x01a\xc0\x07"[..], Value::List(words("a 7"))),
        (b"\x0a\x10\x10\0\0\0\x0d\0\0\0\x02\0\0\x01a\x03\xf8\xff", Value::List(words("a 7"))),
        (b"\x03\x02\x01a\x031.5\x01b\xff", Value::SortedSet(scores)),
        (b"\x09\x0e\x02\x01a\x01\x02x..\x01b\x01\0y\xff", Value::Hash(words("a x b y"))),
        (b"\x12\x01\x01\x05plain", Value::List(words("plain"))),
        (b"\x16\x01\0\x01a\x01x", Value::Hash(words("a x"))),
    ] {
        assert_eq!(decode(contents).unwrap(), Dump::Value(value));
    }
    let expiring = decode(b"\x16\x01\x05\x01a\x01x");
    assert!(matches!(expiring, Err(Problem::Unsupported(Unsupported::FieldExpiry))));
}

/// The type `ReJSON-RL`, in its third version.
const MODULE: &[u8] = b"\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03";

#[test]
fn records_between_keys_are_passed_over_and_modules_are_named() {
    let file = file_with(&[
        b"\xf4\x01\x02\x03",
        &[b"\xf7", MODULE, b"\x02\x02\x03abcd\x04abcdefgh\x05\x01z\0"].concat(),
        b"\xfd\xff\xff\xff\xff\xf3\x01meta\x02\x05\0\0\x01k\x01v",
        b"\x02\x05empty\0",
    ]);
    let ((_dir, store), mut reader) = (new_store(), Reader::new(&file[..]).unwrap());
    let report = Loader::new(&store.session()).load(&mut reader).unwrap();
    assert_eq!((report.keys, report.omitted_count), (1, 0));
    assert_eq!(contents(&store), [("k".into(), Dump::Value(string("v")))]);
    assert!(store.key("k").expires_at().unwrap().is_some());
    assert_eq!(Vec::from_iter(reader.module_data()), ["ReJSON-RL", "metadata on keys"]);

    let error = check(&file_with(&[b"\x06\x03doc", MODULE])).unwrap_err().to_string();
    assert!(error.contains("module type ReJSON-RL") && error.contains("\"doc\""), "{error}");
}

#[test]
fn an_older_payload_has_what_its_version_can_hold() {
    let (_dir, store) = new_store();
    load(&store, FILES[3].1).unwrap();
    let orders = store.key("orders").dump().unwrap().unwrap();
    for (version, pending, entries_added) in [(9, 3, 24), (10, 3, 26), (11, 3, 26), (13, 3, 26)] {
        let Dump::Stream(entries, state) = Dump::decode(&orders.encode(version)).unwrap() else {
            panic!("not a stream");
        };
        assert_eq!((entries.len(), state.counters.entries_added), (24, entries_added));
        assert_eq!(state.groups[1].pending.len(), pending);
        assert_eq!(state.idempotency.is_some(), version == 13);
    }
}

/// Redis 8.8 gave this for `SET k 12`.
#[test]
fn a_short_string_has_the_payload_that_redis_gives_it() {
    assert_eq!(Dump::Value(string("12")).encode(14), b"\0\xc0\x0c\x0e\0Nq .\x0f7\xa8\xa4");
}
