//! Damaged and hostile input gets an error that names the cause, and harms nothing.

use rand::prelude::*;
use thalweg::rdb::{Dump, Error, LoadError, Problem, RestoreOptions, is_refusal};
use thalweg::{AutoClaimOptions, Wait};

use crate::{FILES, check, contents, file_with, load, new_store, options, stream_of};

#[track_caller]
fn error_of(file: &[u8]) -> Error {
    match check(file) {
        Err(LoadError::Read(error)) => error,
        other => panic!("{other:?}"),
    }
}

#[test]
fn every_truncation_is_reported_as_one() {
    for (_, file) in FILES {
        for len in 1..file.len() {
            let error = error_of(&file[..len]);
            assert!(matches!(error.problem, Problem::Truncated), "{len}: {error}");
            assert_eq!(error.offset, len as u64);
        }
    }
    let error = error_of(b"REDIS0014\0\x03k\x1b!\x05ab").to_string();
    assert_eq!(error, r#"it is truncated (at byte 17, in key "k\x1b!")"#);
}

#[test]
fn a_change_to_any_byte_is_noticed() {
    let mut rng = StdRng::seed_from_u64(1);
    for (_, file) in FILES {
        for at in 0..file.len() {
            let mut changed = file.to_vec();
            changed[at] ^= 1 << rng.random_range(0..8);
            assert!(check(&changed).is_err(), "byte {at}");
        }
    }
}

#[test]
fn other_files_are_named() {
    for (file, words) in [
        (&b"REDIS0015\xff"[..], "Redis's RDB version 15"),
        (b"VALKEY081\xff", "Valkey's RDB version 81"),
        (b"", "empty"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"*2\r\n$6\r\nSELECT\r\n", "append-only file"),
        (b"{\"id\": \"1-0\"}", "neither REDIS nor VALKEY"),
        (b"REDIS0014\x1d\x01k", "unknown type 29"),
        (b"VALKEY080\x1b\x01k", "unknown type 27"),
    ] {
        let error = error_of(file).to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_false_length_allocates_nothing() {
    let (large, huge) =
        (&b"\x80\x3f\xff\xff\xff"[..], &b"\x81\x7f\xff\xff\xff\xff\xff\xff\xff"[..]);
    for length in [large, huge] {
        for start in
            [&b"\0\x01k"[..], b"\0\x01k\xc3\x02", b"\x02\x01k", b"\x0f\x01k\0\0\0\0", b"\0"]
        {
            let file = file_with(&[start, length, b"\0a"]);
            let heap = allocation_counter::measure(|| {
                assert!(check(&file).ok().is_none_or(|report| report.keys == 0));
            });
            assert!(heap.bytes_max < 16 << 10, "{heap:?}");
        }
    }
}

#[test]
fn a_short_payload_cannot_take_more_than_its_limit() {
    let payload = stream_of(2000, &"n".repeat(3000), "").encode(14);
    assert!(payload.len() < 256 << 10);
    let heap = allocation_counter::measure(|| {
        let error = Dump::decode_within(&payload, 256 << 10).unwrap_err();
        assert!(matches!(error.problem, Problem::TooLarge));
    });
    assert!(heap.bytes_max < 1 << 20, "{heap:?}");
}

/// Without a checksum, many edits make another key that is valid but strange.
#[test]
fn no_edited_payload_harms_the_store() {
    let (mut rng, (dir, store)) = (StdRng::seed_from_u64(2), new_store());
    load(&store, FILES[3].1).unwrap();
    let mut payloads = contents(&store);
    payloads.retain(|(key, _)| ["orders", "odd", "once", "small-zset"].contains(&&**key));
    let (replace, mut restored) = (RestoreOptions { replace: true, ..Default::default() }, 0);
    for round in 0..4000 {
        let mut payload = payloads.choose(&mut rng).unwrap().1.encode(14);
        let end = payload.len() - 8;
        payload[end..].fill(0);
        for _ in 0..rng.random_range(1..4) {
            let bytes = [0, 1, 0x7f, 0x81, 0xff, rng.random()];
            payload[rng.random_range(0..end)] = *bytes.choose(&mut rng).unwrap();
        }
        let Ok(dump) = Dump::decode(&payload) else { continue };
        let key = format!("edited{}", round % 100);
        match store.key(&key).restore(&dump, &replace) {
            Ok(_) => restored += 1,
            Err(error) => assert!(is_refusal(&error), "{error}"),
        }
        let stream = store.stream(&key);
        for group in stream.groups().unwrap_or_default() {
            let consumer = stream.group(group.name).consumer("c");
            consumer.read(2, Wait::No).unwrap();
            consumer.auto_claim(&AutoClaimOptions::new(Default::default())).unwrap();
        }
        let _ = stream.append([("a", "b")]);
    }
    assert!(restored > 500, "{restored}");
    let before = contents(&store);
    store.close().unwrap();
    assert!(contents(&options().open(&dir).unwrap()) == before);
}
