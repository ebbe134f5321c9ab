//! Purging, judged by a search of every file.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use std::{fs, io, thread};

use tempfile::tempdir;
use thalweg::unstable::{Clock, OsFileSystem, Repair, Snapshot};
use thalweg::{BackupOptions, Error, ExpireIf, Store, StreamPolicy, Trim};

use crate::hooked_disk::{Call, HookedDisk};
use crate::secrets::{
    self, SECRETS, append, assert_all_are_found, assert_rest_is_kept, bury, plant,
};
use crate::{tiny, wait_until};

fn find(folder: &Path, secrets: &[&'static str]) -> Vec<(&'static str, PathBuf)> {
    secrets::find(&OsFileSystem, folder, secrets)
}

fn files(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = folder.read_dir().unwrap().map(|it| it.unwrap().path());
    let mut files = Vec::from_iter(paths.map(|path| (path.clone(), fs::read(path).unwrap())));
    files.sort();
    files
}

/// Time passes only when a test says so, and no pause takes any.
#[derive(Debug, Default)]
struct StillClock(AtomicU64);

impl Clock for StillClock {
    fn now_ms(&self) -> u64 {
        1_000_000 + self.0.load(SeqCst)
    }

    fn sleep(&self, _: Duration) {}
}

#[test]
fn nothing_that_was_deleted_stays_in_any_file() {
    let folder = tempdir().unwrap();
    let store = tiny().without_threads().open(&folder).unwrap();
    plant(&store);
    bury(&store);
    assert_all_are_found(&OsFileSystem, folder.path());
    store.purge().unwrap();
    assert_eq!(find(folder.path(), &SECRETS), []);
    assert_rest_is_kept(&store);
    drop(store);

    let verified = Snapshot::open(folder.path()).unwrap().verify(|_, _| ()).unwrap();
    assert!(verified.findings.is_empty(), "{:?}", verified.findings);
    let store = tiny().without_threads().open(&folder).unwrap();
    let segments = files(&folder.path().join("segments"));
    store.purge().unwrap();
    assert!(files(&folder.path().join("segments")) == segments, "clean segments were rewritten");
    assert_rest_is_kept(&store);
}

#[test]
fn a_purged_store_can_be_repaired_without_its_manifest() {
    let folder = tempdir().unwrap();
    let store = tiny().open(&folder).unwrap();
    plant(&store);
    bury(&store);
    store.purge().unwrap();
    drop(store);
    fs::remove_file(folder.path().join("MANIFEST")).unwrap();
    Repair::plan(folder.path(), |_, _| ()).unwrap().apply(|_, _| ()).unwrap();
    assert_rest_is_kept(&tiny().open(&folder).unwrap());
}

#[test]
fn it_ends_while_clients_append_delete_and_trim() {
    let folder = tempdir().unwrap();
    let store = tiny().open(&folder).unwrap();
    let (is_over, count) = (AtomicBool::new(false), AtomicU64::new(0));
    let (found, purged) = thread::scope(|scope| {
        scope.spawn(|| {
            let (busy, counter) = (store.stream("busy"), store.string("counter"));
            while !is_over.load(SeqCst) {
                let number = count.fetch_add(1, SeqCst) + 1;
                append(&busy, 1000 + number, "written meanwhile");
                secrets::delete(&busy, (number % 3 == 0).then_some(999 + number));
                busy.trim(Trim::max_len(500)).unwrap();
                counter.increment(1).unwrap();
            }
        });
        plant(&store);
        bury(&store);
        let before = count.load(SeqCst);
        wait_until(|| count.load(SeqCst) > before + 100);
        let purged = store.purge();
        let found = find(folder.path(), &SECRETS);
        is_over.store(true, SeqCst);
        (found, purged)
    });
    purged.unwrap();
    assert_eq!(found, []);
    drop(store);
    let store = tiny().open(&folder).unwrap();
    assert_rest_is_kept(&store);
    assert_eq!(store.string("counter").get_integer().unwrap(), Some(count.into_inner() as i64));
}

#[test]
fn what_has_expired_goes_although_housekeeping_has_not_come_to_it() {
    const EXPIRED: [&str; 3] = ["expiring-stream", "expiring-string", "past-retention"];
    for (has_housekeeping, gone) in [(true, 3), (false, 2)] {
        let (folder, clock) = (tempdir().unwrap(), Arc::new(StillClock::default()));
        let options = tiny().without_threads().clock(clock.clone());
        let options = if has_housekeeping { options } else { options.without_housekeeping() };
        let store = options.open(&folder).unwrap();
        append(&store.stream(EXPIRED[0]), 1, "x");
        store.string(EXPIRED[1]).set("x").unwrap();
        for key in &EXPIRED[..2] {
            let soon = SystemTime::UNIX_EPOCH + Duration::from_secs(1005);
            store.key(key).expire_at(soon, ExpireIf::Always).unwrap();
        }
        append(&store.stream("aging"), 1, EXPIRED[2]);
        let policy = StreamPolicy::new().max_age(Duration::from_secs(5));
        store.stream("aging").update_policy(&policy).unwrap();
        store.purge().unwrap();
        assert_eq!(find(folder.path(), &EXPIRED).len(), 3, "they are not due yet");

        clock.0.store(10_000, SeqCst);
        store.purge().unwrap();
        assert_eq!(find(folder.path(), &EXPIRED[..gone]), []);
        assert_eq!(store.stream("aging").is_empty().unwrap(), has_housekeeping);
    }
}

#[test]
fn a_backup_keeps_its_linked_files_and_a_later_one_is_clean() {
    let (folder, backups) = (tempdir().unwrap(), tempdir().unwrap());
    let (earlier, later) = (backups.path().join("earlier"), backups.path().join("later"));
    let (store, linked) = (tiny().open(&folder).unwrap(), BackupOptions::new().link_segments());
    plant(&store);
    store.backup_with(&earlier, &linked).unwrap();
    let segments = files(&earlier.join("segments"));
    bury(&store);
    store.purge().unwrap();
    store.backup_with(&later, &linked).unwrap();
    assert!(files(&earlier.join("segments")) == segments);
    assert_eq!(find(&later, &SECRETS), []);
}

#[test]
fn a_reader_keeps_its_files_and_the_purge_says_so() {
    let folder = tempdir().unwrap();
    let options = tiny().without_threads().cache_bytes(0).clock(Arc::new(StillClock::default()));
    let store = options.open(&folder).unwrap();
    plant(&store);
    let view = store.stream("orders").range(..).unwrap();
    bury(&store);
    let error = store.purge().unwrap_err().to_string();
    assert!(error.contains("a reader or a backup is still using it"), "{error}");
    assert_eq!(view.map(Result::unwrap).count(), 200);
    store.purge().unwrap();
    assert_eq!(find(folder.path(), &SECRETS), []);
}

/// Has more streams than clearing their database discards at once, so that some are only hidden.
fn fill_database(store: &Store, database: usize, note: &str) {
    let database = store.session().database(database).unwrap();
    (0..24).for_each(|key| append(&database.stream(key.to_string()), 1, note));
}

#[test]
fn the_segments_of_a_database_that_is_cleared_meanwhile_wait_for_a_checkpoint() {
    let folder = tempdir().unwrap();
    let segments = folder.path().join("segments");
    let (to_clear, counts) = (Arc::new(Mutex::new(None::<Store>)), Arc::new(Mutex::new(None)));
    let disk = HookedDisk::new({
        let (to_clear, counts, segments) = (to_clear.clone(), counts.clone(), segments.clone());
        move |call, path| {
            // The log's folder is synced just before the purge goes through the others.
            let store = to_clear.lock().unwrap().take_if(|_| path.ends_with("log"));
            if let Some(store) = store {
                store.session().database(1).unwrap().clear().unwrap();
                *counts.lock().unwrap() = Some(Vec::new());
            } else if call == Call::Rename && path.ends_with("MANIFEST") {
                counts.lock().unwrap().iter_mut().for_each(|it| it.push(files(&segments).len()));
            }
            Ok(())
        }
    });
    let store = tiny().without_threads().file_system(Arc::new(disk)).open(&folder).unwrap();
    fill_database(&store, 1, &"x".repeat(1100));
    store.checkpoint().unwrap();
    *to_clear.lock().unwrap() = Some(store.clone());
    store.purge().unwrap();
    assert_eq!(*counts.lock().unwrap(), Some(vec![24]), "the segments at each new manifest");
    assert_eq!(files(&segments).len(), 0);
}

/// Fills and clears a database whenever a purge pauses, so that some stream is always hidden.
#[derive(Debug, Default)]
struct ClearingClock(Mutex<Option<Store>>);

impl Clock for ClearingClock {
    fn now_ms(&self) -> u64 {
        1_000_000
    }

    fn sleep(&self, time: Duration) {
        // The pauses within a checkpoint go by how long its turns took.
        let is_between_steps = !time.is_zero() && time.subsec_nanos().is_multiple_of(1_000_000);
        let store = self.0.lock().unwrap().take_if(|_| is_between_steps);
        if let Some(store) = store {
            fill_database(&store, 1, "x");
            store.session().database(1).unwrap().clear().unwrap();
            *self.0.lock().unwrap() = Some(store);
        }
    }
}

#[test]
fn it_ends_while_a_database_is_cleared_again_and_again() {
    let (folder, clock) = (tempdir().unwrap(), Arc::new(ClearingClock::default()));
    let options = tiny().log_file_bytes(1 << 20).log_max_bytes(4 << 20);
    let store = options.without_threads().clock(clock.clone()).open(&folder).unwrap();
    fill_database(&store, 2, &"x".repeat(1100));
    store.checkpoint().unwrap();
    let segments = folder.path().join("segments");
    let before = files(&segments);
    store.database(2).unwrap().stream("0").remove().unwrap();
    store.checkpoint().unwrap();
    // The stream's segment is left, as if it could not be unlinked.
    before.iter().filter(|it| !it.0.exists()).for_each(|it| fs::write(&it.0, &it.1).unwrap());
    assert_eq!(files(&segments).len(), 24);

    *clock.0.lock().unwrap() = Some(store.clone());
    let purged = store.purge();
    clock.0.lock().unwrap().take();
    purged.unwrap();
    assert_eq!(files(&segments).len(), 23);
}

#[test]
fn damage_beside_deleted_data_is_an_error() {
    for key in ["deleted", "kept"] {
        let folder = tempdir().unwrap();
        let options = tiny().without_threads();
        let store = options.open(&folder).unwrap();
        (1..=2).for_each(|number| append(&store.stream("deleted"), number, "deleted"));
        append(&store.stream("kept"), 1, "kept");
        drop(store);
        let mut journals = files(&folder.path().join("journals")).into_iter();
        let (path, mut bytes) = journals.find(|it| it.0.extension().unwrap() == "tail").unwrap();
        let store = options.open(&folder).unwrap();
        secrets::delete(&store.stream("deleted"), [2]);
        drop(store);
        let at = bytes.windows(key.len()).position(|it| it == key.as_bytes()).unwrap();
        bytes[at] ^= 1;
        fs::write(path, bytes).unwrap();

        let store = options.open(&folder).unwrap();
        assert!(matches!(store.purge(), Err(Error::Damaged(_))), "{key}");
        store.stream(key).remove().unwrap();
        store.purge().unwrap();
    }
}

#[test]
fn a_full_disk_is_an_error_and_costs_nothing() {
    for full in ["segments", "catalog.new", "values.new", ".tail"] {
        let (folder, is_full) = (tempdir().unwrap(), Arc::new(AtomicBool::new(false)));
        let refuses = is_full.clone();
        let disk = HookedDisk::new(move |call, path| {
            let is_new = call == Call::Create && path.to_string_lossy().contains(full);
            if is_new && refuses.load(SeqCst) {
                return Err(io::ErrorKind::StorageFull.into());
            }
            Ok(())
        });
        let store = tiny().without_threads().file_system(Arc::new(disk)).open(&folder).unwrap();
        plant(&store);
        bury(&store);
        is_full.store(true, SeqCst);
        assert!(store.purge().is_err(), "{full}");
        assert_rest_is_kept(&store);
        is_full.store(false, SeqCst);
        store.purge().unwrap();
        assert_eq!(find(folder.path(), &SECRETS), []);
    }
}

#[test]
fn the_ledger_of_an_import_forgets_the_keys_that_are_gone() {
    let note = |database: u64, key: &str| {
        let words = [1, database, 2, 3, 4, 5, 6, key.len() as u64].map(u64::to_le_bytes);
        [words.as_flattened(), key.as_bytes()].concat()
    };
    let folder = tempdir().unwrap();
    let store = tiny().open(&folder).unwrap();
    let ledger = store.system_database().stream("import-ledger");
    let (gone, first, second) = (note(0, "imported-secret"), note(0, "a"), note(2, "b"));
    let interrupted = note(0, "c");
    append(&store.stream("c:thalweg-unfinished"), 1, "kept");
    for notes in [[&first, &gone], [&gone, &second], [&interrupted, &gone]] {
        ledger.append([("notes", notes.map(Vec::as_slice).concat())]).unwrap();
    }
    store.string("a").set("1").unwrap();
    append(&store.database(2).unwrap().stream("b"), 1, "kept");
    assert_ne!(find(folder.path(), &["imported-secret"]), []);
    store.purge().unwrap();
    assert_eq!(find(folder.path(), &["imported-secret"]), []);
    let notes = ledger.range(..).unwrap().map(|it| it.unwrap().get("notes").unwrap().to_vec());
    assert_eq!(Vec::from_iter(notes), [first, second, interrupted]);
}

#[test]
fn a_purge_inside_a_transaction_is_refused() {
    let folder = tempdir().unwrap();
    let store: Store = tiny().open(&folder).unwrap();
    assert!(matches!(store.transaction(|_| store.purge()), Err(Error::InvalidArgument(_))));
}
