//! Any bytes as an RDB file and as a DUMP payload. What is accepted must encode to the same again,
//! and must leave a store that works and recovers.

#![no_main]

use thalweg::rdb::{Dump, LoadError, Loader, Reader, VERSION};
use thalweg_fuzz::Disk;

const MAX_BYTES: usize = 1 << 20;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // A checksum of zeros is one that was turned off, so edits reach the code behind it.
    let input = [&input[..input.len().saturating_sub(8)], &[0; 8]].concat();
    if let Ok(dump) = Dump::decode_within(&input, MAX_BYTES) {
        let payload = dump.encode(VERSION);
        assert_eq!(Dump::decode(&payload).unwrap().encode(VERSION), payload);
    }

    let Ok(mut reader) = Reader::new(&input[..]) else { return };
    let checked = Loader::checking().keep_expired(true).load(&mut reader);
    // Opening a store is slow, so only files that have something for it get one.
    if !checked.is_ok_and(|report| report.keys > 0) {
        return;
    }
    let disk = Disk::default();
    let store = thalweg_fuzz::open(&disk).unwrap();
    let mut reader = Reader::new(&input[..]).unwrap();
    match Loader::new(&store.session()).keep_expired(true).load(&mut reader) {
        Ok(_) | Err(LoadError::Store(thalweg::Error::DiskFull)) => {}
        Err(error) => panic!("{error}"),
    }
    let crashed = disk.copy();
    thalweg_fuzz::open(&crashed.copy()).unwrap();
    thalweg_fuzz::open_and_use(&crashed);
});
