//! RDB files, DUMP payloads and verbatim restores. Real servers wrote the files in `files`.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod bad_input;
mod encodings;
mod loading;
mod real_files;
mod restoring;

use std::io::Cursor;

use tempfile::TempDir;
use thalweg::rdb::{
    Counters, Dump, LoadError, Loader, Page, Reader, Report, StreamState, Value, Writer,
};
use thalweg::{Fsync, Id, Options, Store};

const FILES: [(&str, &[u8]); 4] = [
    ("REDIS0009", include_bytes!("files/redis-6.2.rdb")),
    ("REDIS0010", include_bytes!("files/redis-7.0.rdb")),
    ("VALKEY080", include_bytes!("files/valkey-9.1.rdb")),
    ("REDIS0014", include_bytes!("files/redis-8.8.rdb")),
];

type Contents = Vec<(String, Dump)>;

fn options() -> Options {
    Options::new().fsync(Fsync::No).log_file_bytes(1 << 20).without_housekeeping()
}

fn new_store() -> (TempDir, Store) {
    let dir = tempfile::tempdir().unwrap();
    let store = options().open(&dir).unwrap();
    (dir, store)
}

fn load(store: &Store, file: &[u8]) -> Result<Report, LoadError> {
    Loader::new(&store.session()).load(&mut Reader::new(file)?)
}

fn check(file: &[u8]) -> Result<Report, LoadError> {
    Loader::checking().load(&mut Reader::new(file)?)
}

/// Every key of database 0, with its contents.
fn contents(store: &Store) -> Contents {
    let keys = store.database(0).unwrap().first_keys(.., 1000).unwrap();
    keys.iter().map(|key| (key.to_string(), store.key(key).dump().unwrap().unwrap())).collect()
}

/// The file that has all of database 0.
fn file_of(store: &Store) -> Vec<u8> {
    let mut writer = Writer::new(Cursor::new(Vec::new())).unwrap();
    for (key, dump) in contents(store) {
        match dump {
            Dump::Value(value) => writer.value(0, key.as_bytes(), None, &value).unwrap(),
            Dump::Stream(_, state) => {
                let mut out = writer.stream(0, key.as_bytes(), None);
                let entries = store.stream(&key).range(..).unwrap();
                entries.for_each(|entry| out.push(&entry.unwrap()).unwrap());
                out.finish(&state).unwrap();
            }
        }
    }
    writer.finish().unwrap().into_inner()
}

/// A file with these records, whose checksum is turned off.
fn file_with(records: &[&[u8]]) -> Vec<u8> {
    [b"REDIS0014", &records.concat()[..], b"\xff", &[0; 8]].concat()
}

fn string(text: &str) -> Value {
    Value::String(text.into())
}

/// A stream without groups, with entries `1-0` to `count-0`.
fn stream_of(count: u64, name: &str, value: &str) -> Dump {
    let mut page = Page::default();
    (1..=count).for_each(|ms| page.push(Id::new(ms, 0), [(name, value)]));
    let counters =
        Counters { last_id: Id::new(count, 0), entries_added: count, ..Counters::default() };
    Dump::Stream(page, StreamState { counters, ..StreamState::default() })
}
