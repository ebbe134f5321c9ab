//! A network that loses, repeats, delays, reorders and mangles messages, and can be partitioned.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rand::Rng;
use thalweg::replication::{BadMessage, Host, Lane, Member};

use super::tally::{Case, Tally};
use crate::disk::Disk;
use crate::{Chance, Random};

/// The servers' addresses, by their numbers.
pub const ADDRESSES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

pub type Ticks = u64;

#[derive(Debug, Clone, Copy, Default)]
pub struct Weather {
    /// The share of messages that are lost. As many are repeated, and a quarter as many mangled.
    pub loss: f64,
    /// A message takes up to this long, and a repeated one much longer.
    pub delay: Ticks,
    pub reorders: bool,
}

struct Parcel {
    due: Ticks,
    bytes: Vec<u8>,
    is_mangled: bool,
}

pub struct Wires {
    pub now: Ticks,
    pub weather: Weather,
    /// By sender, then by receiver.
    pub is_cut: [[bool; ADDRESSES.len()]; ADDRESSES.len()],
    pub tally: Tally,
    /// Every message with its receiver, for the runs that ask for them.
    pub tapped: Option<Vec<(usize, Vec<u8>)>>,
    inboxes: [Vec<Parcel>; ADDRESSES.len()],
    random: Random,
    sent: DefaultHasher,
}

#[derive(Clone)]
pub struct Network(Arc<Mutex<Wires>>);

impl Network {
    pub fn new(random: Random) -> Self {
        Self(Arc::new(Mutex::new(Wires {
            now: 0,
            weather: Weather::default(),
            is_cut: Default::default(),
            tally: Tally::default(),
            tapped: None,
            inboxes: Default::default(),
            random,
            sent: DefaultHasher::new(),
        })))
    }

    pub fn lock(&self) -> MutexGuard<'_, Wires> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn host(&self, from: usize, disk: &Disk) -> Arc<dyn Host> {
        Arc::new(Link { network: self.clone(), from, disk: disk.clone() })
    }

    /// Gives the member one message, and says whether one was due.
    pub fn deliver(&self, to: usize, member: &Member) -> bool {
        let Some(parcel) = self.lock().take(to) else { return false };
        match member.receive(&parcel.bytes) {
            outcome if parcel.is_mangled => assert!(outcome.is_err(), "a mangled message passed"),
            // A founder that crashes before its first sync founds another set.
            Ok(()) | Err(BadMessage::OtherSet(_)) => {}
            Err(refusal) => panic!("a member refuses its peer's message: {refusal}"),
        }
        true
    }
}

impl Wires {
    pub fn digest(&self) -> u64 {
        self.sent.finish()
    }

    /// Loses what has arrived for a server that is down.
    pub fn drop_due(&mut self, to: usize) {
        self.inboxes[to].retain(|it| it.due > self.now);
    }

    pub fn cut(&mut self, is_cut: impl Fn(usize, usize) -> bool) {
        self.is_cut = std::array::from_fn(|from| std::array::from_fn(|to| is_cut(from, to)));
    }

    fn take(&mut self, to: usize) -> Option<Parcel> {
        let inbox = &mut self.inboxes[to];
        let is_due = |it: &Parcel| it.due <= self.now;
        let at = if self.weather.reorders && self.random.one_in(3) {
            inbox.iter().rposition(is_due)?
        } else {
            inbox.iter().position(is_due)?
        };
        self.tally.count_if(Case::MessageReordered, at > 0 && self.weather.reorders);
        Some(inbox.remove(at))
    }

    fn post(&mut self, to: usize, mut bytes: Vec<u8>) {
        let Weather { loss, delay, .. } = self.weather;
        if self.random.random_bool(loss) {
            return self.tally.count(Case::MessageLost);
        }
        if self.random.random_bool(loss) {
            self.tally.count(Case::MessageRepeated);
            let due = self.now + self.random.pick(&[0, 1, 5, 30, 150]);
            self.inboxes[to].push(Parcel { due, bytes: bytes.clone(), is_mangled: false });
        }
        let is_mangled = self.random.random_bool(loss / 4.0);
        if is_mangled {
            self.tally.count(Case::MessageMangled);
            mangle(&mut bytes, &mut self.random);
        }
        let due = self.now + self.random.random_range(0..=delay);
        self.inboxes[to].push(Parcel { due, bytes, is_mangled });
    }
}

pub fn mangle(bytes: &mut Vec<u8>, random: &mut Random) {
    let at = random.random_range(0..bytes.len());
    match random.random_range(0..8) {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, random.random()),
        2 | 3 => bytes[at] = bytes[at].wrapping_add(random.pick(&[1, 255])),
        _ => bytes[at] ^= 1 << random.random_range(0..8),
    }
}

struct Link {
    network: Network,
    from: usize,
    disk: Disk,
}

impl Host for Link {
    fn send(&self, address: &str, _: Lane, message: Vec<u8>) {
        let Some(to) = ADDRESSES.iter().position(|it| *it == address) else { return };
        let mut wires = self.network.lock();
        // A process that died at an I/O call runs on to the end of its step, unheard.
        if !wires.is_cut[self.from][to] && !self.disk.machine().is_dead {
            // Not the bytes: they hold the store's ID, which no seed decides.
            (wires.now, self.from, to, message.len()).hash(&mut wires.sent);
            wires.tapped.iter_mut().for_each(|it| it.push((to, message.clone())));
            wires.post(to, message);
        }
    }

    fn changed(&self) {}
}
