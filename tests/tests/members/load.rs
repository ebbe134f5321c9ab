//! Writers that follow the leader, and remember what they were told.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use thalweg_tests::{Client, ReplicaSet, wait_until};

const WRITERS: usize = 4;
/// The writers stop by themselves after this long.
const LONGEST_RUN: Duration = Duration::from_secs(300);

#[derive(Default)]
struct Progress {
    is_over: AtomicBool,
    acknowledged: AtomicU64,
}

#[derive(Default)]
struct Told {
    acknowledged: BTreeSet<u64>,
    unanswered: BTreeSet<u64>,
}

pub struct Load {
    progress: Arc<Progress>,
    writers: Vec<JoinHandle<Told>>,
}

impl Load {
    pub fn start(set: &ReplicaSet) -> Self {
        let (progress, ports) =
            (Arc::<Progress>::default(), Vec::from_iter(set.nodes.iter().map(|it| it.port.number)));
        let writers = (0..WRITERS).map(|writer| {
            let (progress, ports) = (progress.clone(), ports.clone());
            thread::spawn(move || write(&format!("w{writer}"), &ports, &progress))
        });
        let load = Self { writers: writers.collect(), progress };
        load.wait_for_more();
        load
    }

    pub fn wait_for_more(&self) {
        let goal = self.progress.acknowledged.load(Relaxed) + 100;
        wait_until("more writes", || self.progress.acknowledged.load(Relaxed) >= goal);
    }

    /// Checks that the set holds each acknowledged write once and in order, and none that was
    /// refused. Gives how many writes it holds that got no reply.
    pub fn finish(mut self, set: &ReplicaSet) -> usize {
        self.progress.is_over.store(true, Relaxed);
        let told = Vec::from_iter(self.writers.drain(..).map(|it| it.join().expect("a writer")));
        let mut client = set[set.leader()].client();
        let check = |(writer, told): (usize, Told)| {
            let entries = client.ok(&format!("XRANGE w{writer} - +"));
            let numbers =
                entries.items().iter().map(|it| it[1][1].text().parse().expect("a number"));
            let stored = Vec::<u64>::from_iter(numbers);
            assert!(stored.is_sorted_by(|one, next| one < next));
            let answered = stored.iter().filter(|it| !told.unanswered.contains(it));
            assert!(answered.eq(&told.acknowledged), "{stored:?} is not {:?}", told.acknowledged);
            stored.len() - told.acknowledged.len()
        };
        told.into_iter().enumerate().map(check).sum()
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.progress.is_over.store(true, Relaxed);
    }
}

fn write(key: &str, ports: &[u16], progress: &Progress) -> Told {
    let (mut told, mut number, started) = (Told::default(), 0, Instant::now());
    let goes_on = || !progress.is_over.load(Relaxed) && started.elapsed() < LONGEST_RUN;
    for &port in ports.iter().cycle().take_while(|_| goes_on()) {
        let Some(mut client) = connect_if_leading(port) else {
            thread::sleep(Duration::from_millis(2));
            continue;
        };
        while goes_on() {
            number += 1;
            match client.try_call(&["XADD", key, "*", "n", &number.to_string()]) {
                Ok(reply) if reply.is_error() => break,
                Ok(_) => _ = told.acknowledged.insert(number),
                Err(_) => {
                    told.unanswered.insert(number);
                    break;
                }
            }
            progress.acknowledged.fetch_add(1, Relaxed);
        }
    }
    told
}

fn connect_if_leading(port: u16) -> Option<Client> {
    let mut client = Client::try_connect(port).ok()?;
    let status = client.try_call(&["REPLICASET", "STATUS"]).ok()?;
    (status.field("role").text() == "leader").then_some(client)
}
