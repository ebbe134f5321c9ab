use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use thalweg::{BackupOptions, Error, Start, Store, Wait};

use crate::hooked_disk::{Call, HookedDisk};
use crate::{files_in, ids, tiny};

#[test]
fn a_backup_that_runs_out_of_space_leaves_nothing_and_the_store_goes_on() {
    let backups: [fn(&Store, &Path) -> thalweg::Result<()>; 2] = [
        |store, path| store.backup(path),
        |store, path| store.backup_with(path, &BackupOptions::new().link_segments()),
    ];
    for back_up in backups {
        let (dir, shelf) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (copy, draft) = (shelf.path().join("copy"), shelf.path().join(".copy.partial"));
        let calls_left = Arc::new(AtomicI64::new(0));
        let (left, full) = (calls_left.clone(), [copy.clone(), draft]);
        let disk = HookedDisk::new(move |_, path| {
            if full.iter().any(|it| path.starts_with(it)) && left.fetch_sub(1, SeqCst) <= 0 {
                return Err(ErrorKind::StorageFull.into());
            }
            Ok(())
        });
        let store = tiny().file_system(Arc::new(disk)).open(&dir).unwrap();
        let stream = store.stream("s");
        for n in 0..500_u64 {
            stream.append([("n", n.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_string())]).unwrap();
        }
        store.checkpoint().unwrap();
        assert!(stream.segments().unwrap()[0].sealed);
        stream
            .create_group("g", Start::Beginning)
            .unwrap()
            .consumer("c")
            .read(5, Wait::No)
            .unwrap();

        // The disk fills at each call in turn, until the backup needs no more.
        for calls in 1.. {
            stream.append([("n", "more")]).unwrap();
            let Err(error) = back_up(&store, &copy) else {
                assert!(calls > 20, "only {calls} calls");
                break;
            };
            let Error::Io { cause, .. } = &error else { panic!("{error:?}") };
            assert_eq!(cause.kind(), ErrorKind::StorageFull);
            assert_eq!(files_in(shelf.path()), 0, "after: {error}");
            assert_eq!(store.stats().last_backup, None);
            calls_left.store(calls, SeqCst);
        }
        let restored = tiny().open(&copy).unwrap().stream("s");
        assert_eq!(ids(restored.range(..).unwrap()), ids(stream.range(..).unwrap()));
        store.close().unwrap();
    }
}

#[test]
fn a_failure_notice_has_a_thread_of_its_own_and_can_close_the_store() {
    let dir = tempfile::tempdir().unwrap();
    let is_broken = Arc::new(AtomicBool::new(false));
    let broken = is_broken.clone();
    let disk = HookedDisk::new(move |call, _| match call {
        Call::Write if broken.load(SeqCst) => Err(ErrorKind::Other.into()),
        _ => Ok(()),
    });
    let store = tiny().file_system(Arc::new(disk)).open(&dir).unwrap();
    let (sender, notices) = mpsc::channel();
    let register = || {
        let (sender, owned) = (sender.clone(), store.clone());
        store.on_failure(move |error| {
            let notice = (error.clone(), owned.close(), thread::current().id());
            sender.send(notice).unwrap();
        });
    };
    let expect_notice_apart_from = |other| {
        let (error, closed, thread) = notices.recv_timeout(Duration::from_secs(60)).unwrap();
        assert!(matches!(error, Error::Failed(_)), "{error:?}");
        assert_ne!(thread, other);
        closed
    };

    register();
    is_broken.store(true, SeqCst);
    // Not on this thread, which has to notice a deadlock.
    let stream = store.stream("s");
    let writer = thread::spawn(move || stream.append([("k", "v")]));
    let closed = expect_notice_apart_from(writer.thread().id());
    assert!(matches!(closed, Err(Error::Failed(_))), "{closed:?}");
    assert!(matches!(writer.join().unwrap(), Err(Error::Failed(_))));
    tiny().open(&dir).unwrap();

    // One that comes too late is still called.
    register();
    expect_notice_apart_from(thread::current().id()).unwrap();
}

#[test]
fn a_disk_whose_free_space_is_unknown_takes_appends_and_backups() {
    let dir = tempfile::tempdir().unwrap();
    let disk = HookedDisk::new(|call, _| match call {
        Call::Measure => Err(ErrorKind::Unsupported.into()),
        _ => Ok(()),
    });
    let store = tiny().file_system(Arc::new(disk)).open(&dir).unwrap();
    store.stream("s").append([("k", "v")]).unwrap();
    assert!(!store.stats().disk_full);
    store.backup(dir.path().join("copy")).unwrap();
}
