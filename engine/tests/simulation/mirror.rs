//! A second store applies the commits of the first, and must see the same consequences:
//! the same events, tripped watches, woken readers and timed work.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use rand::{Rng, SeedableRng};
use thalweg::{Attempt, Entries, Error, ReadFrom, Session, Store, Subscription, Waiting};

use crate::disk::{Disk, STORE};
use crate::execute::{Handles, read_reply};
use crate::generate::{KEYS, every_key};
use crate::op::{DATABASES, Key, Op, StreamOp};
use crate::process::Process;
use crate::reply::Reply;
use crate::values::ValueOp;
use crate::world::World;
use crate::{Chance, Random};

type Reader = Waiting<Vec<(usize, Entries)>>;

/// A store, with a subscriber, and with a watch on every key and a waiting reader on those
/// that are for streams.
struct Observed {
    store: Store,
    events: Subscription,
    watches: Vec<(Key, Session)>,
    readers: Vec<(Key, Reader)>,
}

/// What the observers have seen since they last looked.
#[derive(Debug, PartialEq)]
struct Seen {
    events: Vec<thalweg::Event>,
    tripped: Vec<Key>,
    served: Vec<(Key, Reply)>,
}

fn keys() -> impl Iterator<Item = Key> {
    DATABASES.into_iter().flat_map(|database| KEYS.map(|name| Key(database, name)))
}

impl Observed {
    fn new(store: Store) -> Self {
        let events = store.subscribe(usize::MAX);
        let mut observed = Self { store, events, watches: Vec::new(), readers: Vec::new() };
        observed.watch();
        observed.wait_for_all();
        observed
    }

    fn watch(&mut self) {
        self.watches.extend(every_key().map(|key| {
            let session = self.store.session();
            session.watch_key(&Handles::Deferred(&session).database(key.0).key(key.1)).unwrap();
            (key, session)
        }));
    }

    fn wait_for_all(&mut self) {
        let is_free = |key: &Key| self.readers.iter().all(|(other, _)| key != other);
        Vec::from_iter(keys().filter(is_free)).into_iter().for_each(|key| self.wait_for(key));
    }

    fn wait_for(&mut self, key: Key) {
        let session = self.store.session();
        let database = Handles::Deferred(&session).database(key.0);
        // One entry, because the leader's housekeeping may make several commits before it serves.
        match database.read_or_wait(&[(key.1, ReadFrom::End)], 1) {
            Ok(Attempt::Waiting(waiting)) => self.readers.push((key, waiting)),
            Ok(Attempt::Ready(_)) => panic!("{key:?} has entries past its end"),
            Err(error) => assert!(matches!(error, Error::WrongType { .. }), "{error}"),
        }
    }

    fn look(&mut self) -> Seen {
        let events = self.events.take_uncommitted().into_iter().map(|(_, it)| it).collect();
        let is_tripped = |session: &Session| match session.begin() {
            Ok(()) => {
                session.commit().wait().unwrap();
                false
            }
            Err(Error::Conflict) => true,
            Err(error) => panic!("{error}"),
        };
        let watches = self.watches.drain(..);
        let tripped = watches.filter(|(_, it)| is_tripped(it)).map(|(key, _)| key).collect();
        self.watch();

        let mut served = Vec::new();
        self.readers.retain_mut(|(key, waiting)| {
            let found = Pin::new(waiting).poll(&mut Context::from_waker(Waker::noop()));
            let Poll::Ready(found) = found else { return true };
            served.push((*key, read_reply(found.unwrap()).unwrap()));
            false
        });
        self.wait_for_all();
        Seen { events, tripped, served }
    }

    fn describe(&self) -> Vec<String> {
        let ops = every_key().flat_map(|key| {
            [Op::Stream(key, StreamOp::Describe), Op::Value(key, ValueOp::Describe)]
        });
        ops.map(|op| format!("{op:?}: {:?}", Handles::Durable(&self.store).execute(&op))).collect()
    }
}

fn step(mut process: Process) -> Process {
    match process.world.random.random_range(0..20) {
        0 | 1 => {
            let time = process.world.random.pick(&[1, 20, 700, 4000]);
            process.pass(time);
        }
        2 | 3 => {
            process.begin(true);
            for _ in 0..process.world.random.random_range(0..6) {
                let op = process.next_operation();
                process.run_in_transaction(&op, true);
            }
            process.end_transaction(true);
        }
        _ => {
            let op = process.next_operation();
            process.run_deferred(0, &op, true);
        }
    }
    // The mirror must hear of an expiry before its own observers come upon it.
    process.keep_house();
    process
}

#[test]
fn applying_a_commit_has_the_consequences_of_making_it() {
    let (mut events, mut tripped, mut served, mut timed_commits) = (0, 0, 0, 0);
    for seed in 0..40 {
        let mut world = World::new(seed);
        let options = world.options();
        let disk = Disk::new(Random::seed_from_u64(seed), 512);
        // A full log would bring a checkpoint, and readers of cold blocks wait for housekeeping.
        let roomy = options.clone().log_file_bytes(16 << 10).log_max_bytes(4 << 20);
        let mut mirror = Observed::new(roomy.file_system(Arc::new(disk)).open(STORE).unwrap());
        let mut process = Process::recover(world, options.open(STORE).unwrap());
        let mut leader = Observed::new(process.store.clone());
        leader.store.take_commits();

        for number in 0..120 {
            process = step(process);
            for commit in leader.store.take_commits() {
                mirror.store.apply_commit(&commit).unwrap();
            }
            let seen = leader.look();
            assert_eq!(mirror.look(), seen, "seed {seed}, step {number}");
            events += seen.events.len();
            tripped += seen.tripped.len();
            served += seen.served.len();
        }
        assert_eq!(mirror.describe(), leader.describe(), "seed {seed}");

        // From here each store is on its own, with the timers that the commits have set.
        let before = mirror.store.stats().commits;
        for time in [2000, 5000, 200_000] {
            process.world.clock.pass(time);
            for _ in 0..3 {
                process.world.clock.pass(1000);
                leader.store.keep_house().unwrap();
                mirror.store.keep_house().unwrap();
            }
        }
        timed_commits += mirror.store.stats().commits - before;
        assert_eq!(mirror.describe(), leader.describe(), "seed {seed}, after timed work");
    }
    assert!(events > 1000 && tripped > 500 && served > 100 && timed_commits > 20);
}
