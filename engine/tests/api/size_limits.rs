//! Quotas and limits on size, judged by the files. Everything is a sixty-fourth of its usual size.

use std::collections::VecDeque;
use std::fs;

use rand::prelude::*;
use tempfile::TempDir;
use thalweg::{Error, Id, References, Start, Store, Stream, StreamPolicy, Trim};

use crate::tiny;

/// The stated MiB, and an entry.
const SLACK: u64 = (16 << 10) + 1000;
/// At the second of these, a segment is larger than the slack.
const LIMITS: [u64; 2] = [128 << 10, 6 << 20];

struct Scene {
    store: Store,
    stream: Stream,
    ids: VecDeque<Id>,
    random: SmallRng,
    dir: TempDir,
}

impl Scene {
    fn new(policy: &StreamPolicy) -> Self {
        let options = tiny().block_bytes(1024).segment_run_bytes(4096).segment_max_bytes(2 << 20);
        let (options, dir) = (options.log_file_bytes(1 << 20), tempfile::tempdir().unwrap());
        let store = options.log_max_bytes(16 << 20).without_threads().open(&dir).unwrap();
        let (stream, random) = (store.stream("s"), SmallRng::seed_from_u64(19));
        let mut scene = Self { store, stream, ids: VecDeque::new(), random, dir };
        assert!(scene.append(1));
        scene.stream.update_policy(policy).unwrap();
        scene
    }

    /// Says whether the quota has let it in. The entry does not compress.
    fn append(&mut self, bytes: usize) -> bool {
        let mut body = vec![0; bytes];
        self.random.fill_bytes(&mut body);
        match self.stream.append([("b", body)]) {
            Err(Error::QuotaReached { .. }) => false,
            appended => {
                self.ids.push_back(appended.unwrap());
                true
            }
        }
    }

    /// Appends until it is full even at rest, and returns how many entries that took.
    fn fill(&mut self) -> usize {
        let before = self.ids.len();
        self.rest();
        while self.append(400) {
            // Blocks this small add much to their entries, which shows only once they are stored.
            (0..100).take_while(|_| self.append(400)).count();
            self.rest();
        }
        self.ids.len() - before
    }

    fn trim(&mut self, count: usize) {
        self.ids.drain(..count);
        self.stream.trim(Trim::max_len(self.ids.len() as u64)).unwrap();
    }

    fn delete(&mut self, goes: impl Fn(usize) -> bool) {
        let gone =
            Vec::from_iter((0..self.ids.len()).filter(|it| goes(*it)).map(|it| self.ids[it]));
        self.stream.delete(gone.iter().copied(), References::Keep).unwrap();
        self.ids.retain(|id| gone.binary_search(id).is_err());
    }

    fn rest(&mut self) {
        for _ in 0..2 {
            self.store.checkpoint().and_then(|()| self.store.compact()).unwrap();
            self.store.keep_house().unwrap();
        }
        self.store.checkpoint().unwrap();
        self.ids.drain(..self.ids.len() - self.stream.len().unwrap() as usize);
    }

    /// The larger of what its segments take and what it says of itself.
    fn bytes(&self) -> u64 {
        let files = fs::read_dir(self.dir.path().join("segments")).unwrap();
        let on_disk = files.map(|it| it.unwrap().metadata().unwrap().len()).sum::<u64>();
        on_disk.max(self.stream.stored_bytes().unwrap())
    }

    /// Has retention look at it now, rather than in a second.
    fn retain(&mut self, most: u64) {
        self.stream.update_policy(&StreamPolicy::new().max_bytes(most + 1)).unwrap();
        self.stream.update_policy(&StreamPolicy::new().max_bytes(most)).unwrap();
        self.store.keep_house().unwrap();
    }
}

#[test]
fn a_trimmed_stream_stays_within_its_quota_and_takes_appends_again() {
    for quota in LIMITS {
        let mut scene = Scene::new(&StreamPolicy::new().quota(quota));
        let capacity = scene.fill();
        for part in [8, 5, 7, 3, 25, 2] {
            scene.trim(capacity / part);
            assert!(scene.fill() > capacity / part / 2, "{quota}: a {part}th");
            assert!(scene.bytes() <= quota + quota / 256 + SLACK, "{quota}: {}", scene.bytes());
        }
        assert_eq!(scene.store.stats().compactions, 0);
    }
}

#[test]
fn a_full_stream_takes_an_entry_for_each_that_is_trimmed() {
    for quota in LIMITS {
        let mut scene = Scene::new(&StreamPolicy::new().quota(quota));
        scene.fill();
        scene.trim(8);
        // The trims cross several segments.
        for number in 0..300 {
            scene.trim(1);
            assert!(scene.append(400), "{quota}: entry {number}");
            if number % 10 == 0 {
                scene.store.checkpoint().unwrap();
            }
        }
    }
}

#[test]
fn a_trim_makes_room_beside_deleted_entries_that_compaction_leaves() {
    let mut scene = Scene::new(&StreamPolicy::new().quota(LIMITS[1]));
    scene.fill();
    // Too few in any segment to be worth rewriting it, but more in all than a stream is allowed.
    scene.delete(|it| it % 100 == 99);
    scene.fill();
    scene.trim(16);
    assert!(scene.append(400));
}

#[test]
fn deleted_entries_in_memory_do_not_fill_a_quota_for_transactions_but_live_ones_do() {
    let scene = Scene::new(&StreamPolicy::new().quota(LIMITS[0]));
    let append = |is_kept: bool| {
        scene.store.transaction(|session| {
            let stream = session.stream("s");
            let id = stream.append([("b", [7; 100])])?;
            stream.delete(Some(id).filter(|_| !is_kept), References::Keep).map(drop)
        })
    };
    // Every block keeps an entry.
    (0..3000).for_each(|number| append(number % 8 == 0).unwrap());
    let refusal = (0..LIMITS[0] / 100).find_map(|_| append(true).err());
    assert!(matches!(refusal, Some(Error::QuotaReached { .. })), "{refusal:?}");
}

#[test]
fn segments_grow_with_a_stream_that_a_group_holds_beyond_its_limit() {
    let policy = StreamPolicy::new().max_bytes(LIMITS[0]).references(References::Acked);
    let mut scene = Scene::new(&policy);
    scene.stream.create_group("stuck", Start::Beginning).unwrap();
    for _ in 0..100 {
        (0..200).for_each(|_| _ = scene.append(400));
        scene.store.checkpoint().unwrap();
    }
    scene.rest();
    // At the size that the limit asks for, they would be over 1,500.
    let segments = scene.stream.segments().unwrap().len();
    assert!(scene.ids.len() > 20_000 && segments < 800, "{segments}");
}

#[test]
fn scattered_deletes_make_room_under_a_quota() {
    let quota = LIMITS[0];
    let mut scene = Scene::new(&StreamPolicy::new().quota(quota));
    let capacity = scene.fill();
    for step in [100, 40, 20, 10, 3, 50, 50, 50] {
        scene.delete(|it| it % step == 2);
        scene.fill();
        assert!(scene.ids.len() * 100 >= capacity * 95, "{} of {capacity}", scene.ids.len());
        assert!(scene.bytes() <= quota + SLACK, "{}", scene.bytes());
    }
}

#[test]
fn a_fast_queue_with_stragglers_is_never_refused_and_never_over_its_quota() {
    let quota = LIMITS[0];
    let mut scene = Scene::new(&StreamPolicy::new().quota(quota));
    for number in 0..5000 {
        assert!(scene.append(100), "entry {number}");
        // Every block keeps an entry.
        if number % 8 != 0 {
            let newest = scene.ids.pop_back();
            scene.stream.delete(newest, References::Keep).unwrap();
        }
        assert!(scene.stream.stored_bytes().unwrap() <= quota + SLACK);
    }
}

#[test]
fn a_stream_at_rest_is_within_its_limit_on_size_and_not_far_below() {
    for most in LIMITS {
        let mut scene = Scene::new(&StreamPolicy::new());
        scene.retain(most);
        for (part, step) in [(1, usize::MAX), (3, usize::MAX), (4, 10), (5, 25), (7, 200)] {
            scene.delete(|it| it % step == step - 1);
            (0..most / 400 / part).for_each(|_| _ = scene.append(400));
            scene.store.checkpoint().unwrap();
            scene.retain(most);
            scene.rest();
            let (bytes, live) = (scene.bytes(), scene.ids.len() as u64 * 400);
            assert!(bytes <= most + SLACK && live >= most / 5 * 4, "{bytes} and {live} of {most}");
        }
    }
}

#[test]
fn no_entry_is_trimmed_for_the_bytes_that_compaction_will_free() {
    let (most, mut scene) = (LIMITS[0], Scene::new(&StreamPolicy::new()));
    scene.retain(most);
    (1..500).for_each(|it| _ = scene.append(if it % 10 == 5 { 2000 } else { 10 }));
    scene.rest();
    // A tenth of the entries go, and nearly all the bytes.
    scene.delete(|it| it % 10 == 5);
    (0..200).for_each(|_| _ = scene.append(400));
    scene.store.checkpoint().unwrap();
    scene.retain(most);
    assert!(scene.bytes() > most + SLACK);
    scene.rest();
    assert_eq!(scene.ids.len(), 650);
    assert!(scene.bytes() <= most);
}
