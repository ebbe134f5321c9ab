//! Clients that each keep to one member, and record all that they ask and are told.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use thalweg_tests::{Client, PATIENCE, ReplicaSet, Value, wait_until};

use crate::history::{Call, Operation, Outcome};
use crate::objects::{OBJECTS, Object};

#[derive(Clone, Copy)]
struct Habits {
    patience: Duration,
    writes: bool,
}

/// The patient ones outwait the test, so a member that keeps them waiting fails it.
/// Those that give up soon keep new requests coming to a member that is stuck. The reader is
/// never held up by a write, so it would see what a deposed leader still shows.
const CLIENTS_OF_A_MEMBER: [Habits; 4] = [
    Habits { patience: PATIENCE.saturating_mul(2), writes: true },
    Habits { patience: PATIENCE.saturating_mul(2), writes: true },
    Habits { patience: Duration::from_millis(400), writes: true },
    Habits { patience: Duration::from_millis(100), writes: false },
];
/// It leaves most of the processors to the members.
const LONGEST_REST: Duration = Duration::from_millis(10);

struct Shared {
    began: Instant,
    is_over: AtomicBool,
    values: AtomicU64,
    record: Mutex<Vec<(Object, Operation)>>,
}

/// When a client was last refused.
type LastRefusal = Arc<Mutex<Option<Duration>>>;

pub struct Clients {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
    /// The clients that never give up, each with its member.
    patient: Vec<(usize, LastRefusal)>,
}

impl Clients {
    pub fn start(set: &ReplicaSet, seed: u64) -> Self {
        let (is_over, values, record) = Default::default();
        let shared = Arc::new(Shared { began: Instant::now(), is_over, values, record });
        let mut seeds = SmallRng::seed_from_u64(seed);
        let (mut threads, mut patient) = (Vec::new(), Vec::new());
        for (member, node) in set.nodes.iter().enumerate() {
            for habits in CLIENTS_OF_A_MEMBER {
                let (shared, address) = (shared.clone(), node.client_address());
                let (random, refused) = (SmallRng::from_rng(&mut seeds), LastRefusal::default());
                if habits.patience > PATIENCE {
                    patient.push((member, refused.clone()));
                }
                threads.push(thread::spawn(move || {
                    shared.work(member, address, habits, random, &refused)
                }));
            }
        }
        Self { shared, threads, patient }
    }

    pub fn now(&self) -> Duration {
        self.shared.began.elapsed()
    }

    /// Waits until each of `members` has acknowledged new writes to every object.
    #[track_caller]
    pub fn wait_for_progress(&self, members: &[usize]) {
        let since = self.now();
        for (&member, object) in members.iter().flat_map(|it| OBJECTS.map(|object| (it, object))) {
            let is_progress = |of, it: &Operation| {
                of == object && it.call != Call::Read && matches!(it.outcome, Outcome::Done(_))
            };
            wait_until(&format!("writes through member {member}"), || {
                self.count(member, since, is_progress) >= 5
            });
        }
    }

    /// Whether `member` has refused each of its patient clients, and so left none of them waiting.
    pub fn has_refused(&self, member: usize, since: Duration) -> bool {
        let mut patient = self.patient.iter().filter(|it| it.0 == member);
        patient.all(|(_, refused)| refused.lock().unwrap().is_some_and(|it| it >= since))
    }

    /// Waits until `member` has been sent new reads, whatever came of them.
    #[track_caller]
    pub fn wait_for_reads(&self, member: usize) {
        let since = self.now();
        wait_until("reads", || self.count(member, since, |_, it| it.call == Call::Read) >= 3);
    }

    fn count(
        &self,
        member: usize,
        since: Duration,
        counts: impl Fn(Object, &Operation) -> bool,
    ) -> usize {
        assert!(!self.threads.iter().any(JoinHandle::is_finished), "a client has failed");
        let record = self.shared.record.lock().unwrap();
        let recent = record.iter().rev().take_while(|(_, it)| it.end >= since);
        let its = recent.filter(|(_, it)| it.member == member && it.start >= since);
        its.filter(|(object, it)| counts(*object, it)).count()
    }

    /// Waits for the requests that are under way.
    pub fn stop(&mut self) {
        self.shared.is_over.store(true, Relaxed);
        self.threads.drain(..).for_each(|it| it.join().unwrap());
    }

    /// Makes and records one more read.
    pub fn read(&self, member: usize, client: &mut Client, object: Object) -> Outcome {
        self.shared.perform(member, client, object, Call::Read)
    }

    pub fn history(&self, object: Object) -> Vec<Operation> {
        let record = self.shared.record.lock().unwrap();
        record.iter().filter(|it| it.0 == object).map(|it| it.1.clone()).collect()
    }
}

impl Drop for Clients {
    fn drop(&mut self) {
        self.shared.is_over.store(true, Relaxed);
    }
}

impl Shared {
    fn work(
        &self,
        member: usize,
        address: SocketAddr,
        habits: Habits,
        mut random: SmallRng,
        refused: &LastRefusal,
    ) {
        let mut connection = None;
        while !self.is_over.load(Relaxed) {
            thread::sleep(random.random_range(Duration::ZERO..LONGEST_REST));
            let Some(client) = &mut connection else {
                connection = Client::try_connect_to(address, habits.patience).ok();
                continue;
            };
            let (object, value) =
                (*OBJECTS.choose(&mut random).unwrap(), self.values.fetch_add(1, Relaxed));
            let call = match random.random_range(0..4) {
                _ if !habits.writes => Call::Read,
                0 => Call::Read,
                1 if object == Object::Register => Call::Swap(value),
                _ => Call::Write(value),
            };
            match self.perform(member, client, object, call) {
                Outcome::Done(_) => {}
                Outcome::Refused(_) => *refused.lock().unwrap() = Some(self.began.elapsed()),
                Outcome::Unknown => connection = None,
            }
        }
    }

    fn perform(&self, member: usize, client: &mut Client, object: Object, call: Call) -> Outcome {
        let start = self.began.elapsed();
        let outcome = match exchange(client, &object.request(call)) {
            Ok(Value::Error(error)) => {
                let code = error.split(' ').next();
                assert!(matches!(code, Some("MASTERDOWN" | "READONLY" | "EXECABORT")), "{error}");
                Outcome::Refused(error)
            }
            Ok(reply) => Outcome::Done(object.shown(call, &reply)),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => panic!("{error}"),
            Err(_) => Outcome::Unknown,
        };
        let mut record = self.record.lock().unwrap();
        // Taken under the lock, so that the record is in the order of these times.
        let end = self.began.elapsed();
        record.push((object, Operation { member, start, end, call, outcome: outcome.clone() }));
        outcome
    }
}

/// Sends inline commands, and gives the last one's reply.
pub fn exchange(client: &mut Client, request: &str) -> io::Result<Value> {
    client.try_send_raw(request.as_bytes())?;
    request.lines().try_fold(Value::Nil, |_, _| client.try_read())
}
