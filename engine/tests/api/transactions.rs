use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use thalweg::{Error, Result, Session, Store, Trim};

use crate::hooked_disk::HookedDisk;
use crate::tiny;

/// Commits when it is dropped, as a user's guard type might.
struct CommitOnDrop(Session);

impl Drop for CommitOnDrop {
    fn drop(&mut self) {
        drop(self.0.commit());
    }
}

fn debit_then_panic(session: &Session) -> Result<()> {
    session.stream("debit").append([("amount", "5")])?;
    panic!("before the credit");
}

fn begun(store: &Store) -> Session {
    let session = store.session();
    session.begin().unwrap();
    session
}

#[test]
fn a_panic_commits_nothing_of_the_open_transaction() {
    let ways: [fn(&Store) -> Result<()>; 4] = [
        |store| store.transaction(debit_then_panic),
        |store| debit_then_panic(&begun(store)),
        |store| debit_then_panic(&CommitOnDrop(begun(store)).0),
        |store| {
            store.transaction(|tx| {
                tx.stream("debit").append([("amount", "5")])?;
                let fields = std::iter::from_fn(|| -> Option<(&str, &str)> { panic!("no fields") });
                tx.stream("credit").append(fields).map(drop)
            })
        },
    ];
    for way in ways {
        let dir = tempfile::tempdir().unwrap();
        let store = tiny().open(&dir).unwrap();
        store.stream("earlier").append([("k", "v")]).unwrap();
        catch_unwind(AssertUnwindSafe(|| way(&store))).unwrap_err();
        assert!(matches!(store.stream("debit").len(), Err(Error::Failed(_))));
        drop(store);

        let store = tiny().open(&dir).unwrap();
        assert!(!store.stream("debit").exists().unwrap());
        assert_eq!(store.stream("earlier").len().unwrap(), 1);
    }
}

#[test]
fn an_abandoned_transaction_stops_the_store_only_if_it_has_changed_something() {
    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let reader = begun(&store);
    reader.stream("s").len().unwrap();
    reader.abandon();
    store.stream("s").append([("n", "1")]).unwrap();

    let writer = begun(&store);
    writer.stream("s").append([("n", "2")]).unwrap();
    writer.abandon();
    assert!(matches!(writer.commit().wait(), Err(Error::Failed(_))));
    store.close().unwrap_err();
    assert_eq!(tiny().open(&dir).unwrap().stream("s").len().unwrap(), 1);
}

#[test]
fn a_destructor_can_run_a_whole_transaction_during_a_panic() {
    struct Farewell(Store);

    impl Drop for Farewell {
        fn drop(&mut self) {
            self.0.transaction(|tx| tx.stream("log").append([("event", "panicked")])).unwrap();
        }
    }

    let dir = tempfile::tempdir().unwrap();
    let store = tiny().open(&dir).unwrap();
    let work = || {
        let _farewell = Farewell(store.clone());
        panic!("outside any transaction");
    };
    catch_unwind(AssertUnwindSafe(work)).unwrap_err();
    assert_eq!(store.stream("log").len().unwrap(), 1);
}

#[test]
fn transactions_keep_to_the_logs_limit_while_checkpoints_fail() {
    const LIMIT: u64 = 64 << 10;
    // One size is just that of a log file, so that each transaction leaves room for the next.
    for appends in [1, 7, 16, 40, 100] {
        let dir = tempfile::tempdir().unwrap();
        let is_broken = Arc::new(AtomicBool::new(true));
        let broken = is_broken.clone();
        let disk = HookedDisk::new(move |_, path| match path.extension() {
            Some(it) if it == "seg" && broken.load(SeqCst) => Err(ErrorKind::Other.into()),
            _ => Ok(()),
        });
        let store = tiny().file_system(Arc::new(disk)).open(&dir).unwrap();
        let transact = || {
            store.transaction(|tx| {
                (0..appends).try_for_each(|_| tx.stream("s").append([("v", [7; 1000])]).map(drop))
            })
        };
        let taken = (0..200).take_while(|_| transact().is_ok()).count();
        assert!(taken < 200, "transactions of {appends} were never refused");
        (0..20).for_each(|_| assert!(matches!(transact(), Err(Error::Io { .. }))));
        let most = LIMIT + (16 << 10) + appends * 1200;
        assert!(store.stats().log_bytes <= most, "{appends}: {:?}", store.stats());

        let session = store.session();
        assert!(matches!(session.begin_with_room(1000), Err(Error::Io { .. })));
        assert!(store.transaction(|tx| tx.stream("s").trim(Trim::max_len(5))).unwrap() > 0);
        is_broken.store(false, SeqCst);
        transact().unwrap();
    }
}
