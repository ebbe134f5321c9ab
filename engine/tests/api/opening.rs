use std::fs;

use thalweg::{Entry, Error, Options, Start, Store, Wait};

use crate::tiny;

#[test]
fn a_second_opener_is_refused_until_the_first_closes() {
    let dir = tempfile::tempdir().unwrap();
    let first = tiny().open(&dir).unwrap();
    assert!(matches!(tiny().open(&dir), Err(Error::Locked(path)) if path == dir.path()));
    first.close().unwrap();
    assert!(matches!(first.stream("s").len(), Err(Error::Closed)));
    tiny().open(&dir).unwrap();
}

#[test]
fn missing_folders_are_created() {
    let dir = tempfile::tempdir().unwrap();
    let nested = dir.path().join("a/b/c");
    tiny().open(&nested).unwrap().stream("s").append([("k", "v")]).unwrap();
    assert_eq!(tiny().open(&nested).unwrap().stream("s").len().unwrap(), 1);
}

#[test]
fn a_folder_that_holds_something_else_is_left_untouched() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("notes.txt"), "mine").unwrap();
    assert!(matches!(Store::open(&dir), Err(Error::NotAStore(_))));
    assert_eq!(crate::files_in(dir.path()), 1);
}

#[test]
fn what_a_new_volume_holds_is_left_beside_the_store() {
    let dir = tempfile::tempdir().unwrap();
    let folders = [".snapshot", "lost+found", "..data", "System Volume Information", "#recycle"];
    let files = ["thalweg.toml", "redis.conf", "server.PEM", ".DS_Store", "thalweg.log"];
    folders.iter().for_each(|it| fs::create_dir(dir.path().join(it)).unwrap());
    files.iter().for_each(|it| fs::write(dir.path().join(it), "mine").unwrap());
    tiny().open(&dir).unwrap().stream("s").append([("k", "v")]).unwrap();
    assert_eq!(tiny().open(&dir).unwrap().stream("s").len().unwrap(), 1);
    assert!(folders.iter().all(|it| dir.path().join(it).is_dir()));
    assert!(files.iter().all(|it| fs::read(dir.path().join(it)).unwrap() == b"mine"));
}

#[test]
fn redis_data_is_named_unless_it_lies_beside_a_store() {
    for name in ["dump.rdb", "appendonly.aof", "appendonlydir"] {
        let (dir, store) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        tiny().open(&store).unwrap();
        for folder in [&dir, &store] {
            fs::write(folder.path().join("README"), "").unwrap();
            fs::write(folder.path().join(name), "").unwrap();
        }
        let refusal = Store::open(&dir);
        assert!(matches!(refusal, Err(Error::RedisData(path)) if path == dir.path().join(name)));
        assert_eq!(crate::files_in(dir.path()), 2);
        tiny().open(&store).unwrap();
    }
}

#[test]
fn options_out_of_range_are_refused() {
    let dir = tempfile::tempdir().unwrap();
    for options in [
        Options::new().block_bytes(0),
        Options::new().log_max_bytes(1),
        Options::new().max_entry_bytes(usize::MAX),
    ] {
        assert!(matches!(options.open(&dir), Err(Error::InvalidArgument(_))));
    }
}

#[test]
fn a_manifest_older_than_the_log_is_damage() {
    let dir = tempfile::tempdir().unwrap();
    let options = tiny().log_max_bytes(32 << 10);
    let store = options.open(&dir).unwrap();
    let stale = fs::read(dir.path().join("MANIFEST")).unwrap();
    for n in 0..3000 {
        store.stream("s").append([("n", n.to_string())]).unwrap();
    }
    drop(store);
    let segments = crate::files_in(&dir.path().join("segments"));
    fs::write(dir.path().join("MANIFEST"), stale).unwrap();
    assert!(matches!(options.open(&dir), Err(Error::Damaged(_))));
    assert_eq!(crate::files_in(&dir.path().join("segments")), segments);
}

#[test]
fn a_group_that_is_ensured_at_each_start_keeps_its_cursor() {
    let dir = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        let stream = tiny().open(&dir).unwrap().stream("s");
        let id = stream.append([("k", "v")]).unwrap();
        let group = stream.ensure_group("g", Start::Beginning).unwrap();
        let read = group.consumer("c").read(9, Wait::No).unwrap();
        assert_eq!(Vec::from_iter(read.iter().map(Entry::id)), [id]);
        group.ack([id]).unwrap();
        assert_eq!(stream.stats().unwrap().acked, 1);
    }
}
