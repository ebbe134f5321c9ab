//! A full disk on which even an overwrite needs space.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use tempfile::TempDir;
use thalweg::unstable::{Access, File, FileSystem, Mapping, OsFileSystem};
use thalweg::{Error, Fsync, Id, Start, Store, Trim, Wait};

use crate::{ids, tiny};

const PLENTY: u64 = 1 << 30;

#[derive(Debug, Default)]
struct Space {
    free: AtomicU64,
    /// A snapshot shares every block, so removing a file frees nothing.
    is_shared: AtomicBool,
    /// The page cache has bytes that never reached the disk, as after a failed sync.
    has_lost_writes: AtomicBool,
}

impl Space {
    fn give_back(&self, bytes: u64) {
        if !self.is_shared.load(SeqCst) {
            self.free.fetch_add(bytes, SeqCst);
        }
    }
}

/// The real file system, but every byte that is written takes free space.
#[derive(Debug)]
struct CowDisk(Arc<Space>);

impl FileSystem for CowDisk {
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        Ok(Box::new(CowFile(OsFileSystem.open(path, access)?, self.0.clone())))
    }

    fn map(&self, path: &Path, len: u64) -> io::Result<Box<dyn Mapping>> {
        OsFileSystem.map(path, len)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        OsFileSystem.rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.0.give_back(path.metadata()?.len());
        OsFileSystem.remove(path)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        OsFileSystem.create_dir(path)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        OsFileSystem.sync_dir(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        OsFileSystem.list(path)
    }

    fn free_bytes(&self, _: &Path) -> io::Result<u64> {
        Ok(self.0.free.load(SeqCst))
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        OsFileSystem.lock(path)
    }
}

struct CowFile(Box<dyn File>, Arc<Space>);

impl File for CowFile {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.read_at(buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        let len = bytes.len().min(self.1.free.load(SeqCst) as usize);
        if len == 0 {
            return Err(ErrorKind::StorageFull.into());
        }
        self.1.free.fetch_sub(len as u64, SeqCst);
        self.0.write_at(&bytes[..len], offset)
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.1.give_back(self.0.size()?.saturating_sub(len));
        self.0.truncate(len)
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync()
    }

    fn punch_hole(&self, range: Range<u64>) -> io::Result<()> {
        // It frees nothing, as in a reflinked file, but must not touch a frame that is needed.
        self.0.write_at(&vec![0; (range.end - range.start) as usize], range.start).map(drop)
    }

    fn drop_cache(&self) -> io::Result<()> {
        if self.1.has_lost_writes.swap(false, SeqCst) {
            let mut bytes = vec![0; self.0.size()? as usize];
            self.0.read_at(&mut bytes, 0)?;
            let lost = bytes.windows(4).position(|it| it == b"lost").unwrap();
            self.0.write_at(&[0; 4], lost as u64)?;
        }
        Ok(())
    }
}

/// A store with 2 MB of entries in segments, all of them pending.
struct Scene {
    dir: TempDir,
    space: Arc<Space>,
    ids: Vec<Id>,
}

impl Scene {
    fn new() -> (Self, Store) {
        let mut scene =
            Self { dir: TempDir::new().unwrap(), space: Arc::default(), ids: Vec::new() };
        scene.set_free(PLENTY);
        let store = scene.open().unwrap();
        let (stream, mut noise) = (store.stream("s"), vec![0_u8; 4000]);
        let mut random: rand::rngs::SmallRng = rand::SeedableRng::seed_from_u64(1);
        let session = store.session();
        for _ in 0..500 {
            rand::RngCore::fill_bytes(&mut random, &mut noise);
            scene.ids.push(session.stream("s").append([("v", &noise)]).unwrap());
        }
        session.commit().wait().unwrap();
        let group = stream.create_group("g", Start::Beginning).unwrap();
        group.consumer("c").read(500, Wait::No).unwrap();
        store.checkpoint().unwrap();
        (scene, store)
    }

    fn open(&self) -> thalweg::Result<Store> {
        let sizes = tiny().segment_max_bytes(128 << 10).log_file_bytes(256 << 10);
        let options = sizes.log_max_bytes(1 << 20).fsync(Fsync::No).without_threads();
        options.file_system(Arc::new(CowDisk(self.space.clone()))).open(&self.dir)
    }

    fn set_free(&self, bytes: u64) {
        self.space.free.store(bytes, SeqCst);
    }

    /// Leaves no byte that the store can free.
    fn fill_under_a_snapshot(&self) {
        self.space.is_shared.store(true, SeqCst);
        self.set_free(0);
    }

    fn check(&self, store: &Store) {
        assert_eq!(ids(store.stream("s").range(..).unwrap()), self.ids);
    }

    fn trim_and_append(mut self, store: Store) {
        store.stream("s").trim(Trim::max_len(10)).unwrap();
        self.ids.drain(..self.ids.len() - 10);
        store.checkpoint().unwrap();
        self.ids.push(store.stream("s").append([("v", "again")]).unwrap());
        assert!(!store.stats().disk_full);
        store.close().unwrap();
        self.check(&self.open().unwrap());
    }
}

#[test]
fn a_trim_frees_space_after_failed_checkpoints_and_restarts() {
    let (mut scene, mut store) = Scene::new();
    // More than the reserve for checkpoints has room for.
    for _ in 0..25 {
        let mut noise = vec![0_u8; 4000];
        rand::fill(&mut noise[..]);
        scene.ids.push(store.stream("s").append([("v", noise)]).unwrap());
    }
    scene.set_free(0);
    assert!(store.checkpoint().is_err());
    scene.set_free(0);
    assert!(matches!(store.stream("s").append([("v", "no")]), Err(Error::DiskFull)));
    store.stream("s").group("g").ack([scene.ids[0]]).unwrap();

    drop(store);
    scene.set_free(0);
    store = scene.open().unwrap();
    scene.check(&store);
    scene.trim_and_append(store);
}

#[test]
fn acknowledgements_leave_the_last_of_the_reserve_to_trims() {
    let (scene, store) = Scene::new();
    scene.set_free(0);
    let name = [b'c'; 1000];
    let group = store.stream("s").group("g");
    let change = |n: u32| group.consumer([&name[..], &n.to_le_bytes()].concat()).create().err();
    assert!(matches!((0..1000).find_map(change), Some(Error::DiskFull)));
    scene.trim_and_append(store);
}

#[test]
fn with_no_space_to_be_had_it_serves_reads_until_there_is_some() {
    let (mut scene, store) = Scene::new();
    scene.ids.push(store.stream("s").append([("v", "only in the log")]).unwrap());
    scene.fill_under_a_snapshot();
    assert!(matches!(store.stream("s").append([("v", "no")]), Err(Error::Failed(_))));
    drop(store);

    for _ in 0..2 {
        let store = scene.open().unwrap();
        scene.check(&store);
        assert!(store.stats().disk_full);
        assert!(matches!(store.stream("s").trim(Trim::max_len(0)), Err(Error::DiskFull)));
        store.keep_log().unwrap();
        store.close().unwrap();
    }
    let store = scene.open().unwrap();
    scene.set_free(PLENTY);
    scene.trim_and_append(store);
}

#[test]
fn a_commit_that_is_only_in_the_page_cache_is_never_served() {
    let (scene, store) = Scene::new();
    store.stream("s").append([("v", "lost")]).unwrap();
    scene.fill_under_a_snapshot();
    store.stream("s").append([("v", "no")]).unwrap_err();
    drop(store);

    scene.space.has_lost_writes.store(true, SeqCst);
    assert!(matches!(scene.open(), Err(Error::Io { action: "write", .. })));
    scene.check(&scene.open().unwrap());
}

#[test]
fn a_batch_is_admitted_as_a_whole() {
    let (scene, store) = Scene::new();
    scene.set_free(1 << 20);
    store.checkpoint().unwrap();
    let (stream, group) = (store.stream("s"), store.stream("s").group("g"));
    let finish = |results| {
        let mut batch = store.batch();
        batch.ack(&group, scene.ids.clone());
        (0..results).for_each(|_| _ = batch.append(&stream, [("v", [0; 4000])]));
        batch.commit()
    };
    assert!(matches!(finish(500), Err(Error::DiskFull)));
    scene.check(&store);
    assert_eq!(group.pending_summary().unwrap().count, 500);
    finish(1).unwrap();
    assert_eq!((stream.len().unwrap(), group.pending_summary().unwrap().count), (501, 0));
}
