//! Members with real threads and files, in one process, joined by channels.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use thalweg::replication::{Host, Lane, Member, MemberOptions, Role, Status};
use thalweg::{Options, Store};

pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Small files, so that a few writes reach checkpoints, segments and the log's limits.
pub fn store_options() -> Options {
    Options::new().log_file_bytes(16 << 10).log_max_bytes(64 << 10).segment_run_bytes(1 << 10)
}

#[derive(Default)]
struct Network {
    members: BTreeMap<String, Weak<Member>>,
    cut_off: BTreeSet<String>,
    lost_lane: Option<Lane>,
}

/// Sees each message on the thread that sends it: its sender, its lane and its size.
type Observer = Arc<dyn Fn(&str, Lane, usize) + Send + Sync>;

struct Link {
    from: String,
    observer: Observer,
    wire: mpsc::Sender<(String, String, Lane, Vec<u8>)>,
}

impl Host for Link {
    fn send(&self, address: &str, lane: Lane, message: Vec<u8>) {
        (self.observer)(&self.from, lane, message.len());
        let _ = self.wire.send((self.from.clone(), address.to_owned(), lane, message));
    }

    fn changed(&self) {}
}

pub struct Set {
    members: BTreeMap<String, Arc<Member>>,
    network: Arc<Mutex<Network>>,
    wire: mpsc::Sender<(String, String, Lane, Vec<u8>)>,
    observer: Observer,
    folder: TempDir,
}

impl Set {
    pub fn new() -> Self {
        Self::observed(Arc::new(|_, _, _| ()))
    }

    pub fn observed(observer: Observer) -> Self {
        let (wire, messages) = mpsc::channel::<(String, String, Lane, Vec<u8>)>();
        let network = Arc::new(Mutex::new(Network::default()));
        let routes = network.clone();
        std::thread::spawn(move || {
            for (from, to, lane, message) in messages {
                let routes = routes.lock().unwrap();
                if !routes.cut_off.contains(&from)
                    && !routes.cut_off.contains(&to)
                    && routes.lost_lane != Some(lane)
                    && let Some(member) = routes.members.get(&to).and_then(Weak::upgrade)
                {
                    member.receive(&message).unwrap();
                }
            }
        });
        Self {
            members: BTreeMap::new(),
            network,
            wire,
            observer,
            folder: tempfile::tempdir().unwrap(),
        }
    }

    pub fn of_three() -> Self {
        let mut set = Self::new();
        ["a", "b", "c"].into_iter().for_each(|name| set.start(name));
        set.wait_until_whole(3);
        set
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn start(&mut self, name: &str) {
        self.start_listing(name, &["a", "b", "c"]).unwrap();
    }

    /// Starts a member whose list is `others` and itself.
    pub fn start_listing(&mut self, name: &str, others: &[&str]) -> thalweg::Result<()> {
        let listed = BTreeSet::from_iter(others.iter().chain([&name]));
        let listed = listed.into_iter().map(|it| it.to_string()).collect();
        let mut options = MemberOptions::new(store_options(), name.to_owned(), listed);
        options.retained_log_bytes = 128 << 10;
        let (observer, wire) = (self.observer.clone(), self.wire.clone());
        let host = Arc::new(Link { from: name.to_owned(), observer, wire });
        let member = Arc::new(Member::open(self.path(name), options, host)?);
        self.network.lock().unwrap().members.insert(name.to_owned(), Arc::downgrade(&member));
        self.members.insert(name.to_owned(), member);
        Ok(())
    }

    pub fn stop(&mut self, name: &str) {
        self.members.remove(name).unwrap().close().unwrap();
    }

    pub fn cut_off(&self, names: &[&str]) {
        self.network.lock().unwrap().cut_off = names.iter().map(|it| it.to_string()).collect();
    }

    pub fn lose(&self, lane: Lane) {
        self.network.lock().unwrap().lost_lane = Some(lane);
    }

    pub fn lose_nothing(&self) {
        self.network.lock().unwrap().lost_lane = None;
    }

    pub fn member(&self, name: &str) -> &Member {
        &self.members[name]
    }

    pub fn status(&self, name: &str) -> Status {
        self.member(name).status()
    }

    /// The leader that is not cut off, and its store.
    pub fn leader(&self) -> (String, Store) {
        eventually("a leader", || {
            let cut_off = self.network.lock().unwrap().cut_off.clone();
            let mut reachable = self.members.iter().filter(|(name, _)| !cut_off.contains(*name));
            reachable.find_map(|(name, member)| {
                let (status, (generation, store)) = (member.status(), member.store());
                let leads = status.role == Role::Leader && status.generation == generation;
                Some((name.clone(), store.filter(|_| leads)?))
            })
        })
    }

    pub fn a_follower(&self) -> String {
        let (leader, _) = self.leader();
        self.members.keys().find(|it| **it != leader).unwrap().clone()
    }

    /// Waits until the set has this many members, all of them running and up to date.
    pub fn wait_until_whole(&self, count: usize) {
        eventually("every member", || {
            let Status { members, last_index, .. } = self.status(&self.leader().0);
            let mut running = members.iter().map(|it| (it, self.status(&it.address)));
            let is_whole = running.all(|(seen, own)| {
                seen.id == own.id
                    && seen.is_fit
                    && !seen.is_joining
                    && own.applied_index >= last_index
            });
            (is_whole && members.len() == count).then_some(())
        });
    }

    /// The values of the field `n` in the stream `orders`, on one member.
    pub fn orders(&self, name: &str) -> Vec<u64> {
        orders(&eventually("an open store", || self.member(name).store().1))
    }

    /// Appends these orders, each exactly once, whatever happens to the leader meanwhile.
    pub fn append(&self, numbers: std::ops::Range<u64>) {
        eventually("the appends", || {
            let session = self.leader().1.session();
            let stream = session.stream("orders");
            for number in stream.len().ok()?.max(numbers.start)..numbers.end {
                stream.append([("n", number.to_string()), ("note", "x".repeat(500))]).ok()?;
            }
            session.commit().wait().ok()
        });
    }
}

pub fn orders(store: &Store) -> Vec<u64> {
    let entries = store.stream("orders").range(..).unwrap();
    entries.map(|entry| entry.unwrap().parse("n").unwrap()).collect()
}
