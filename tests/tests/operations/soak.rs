//! A long, steady load under which heap, descriptors, maps and disk must stay flat.
//!
//! `SOAK_SECONDS` sets its length, 20 minutes by default. Run it with `--nocapture` to see the
//! samples.

use std::fs;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use thalweg_tests::{Client, Daemon, ReplicaSet, Value, folder_bytes, wait_until};

use crate::support::{get, signed_in};

/// Each is kept small in its own way: by MAXLEN, by XTRIM MINID, and by XACKDEL.
const STREAMS: [&str; 3] = ["capped", "aged", "queue"];
const BATCH: usize = 50;
const TICK: Duration = Duration::from_millis(100);
const SAMPLES: u32 = 40;
/// Each measure, with how far its peak may rise beyond a tenth and still be called flat.
const MEASURES: [(&str, u64); 4] =
    [("heap KiB", 2048), ("descriptors", 8), ("maps", 16), ("disk KiB", 2048)];

/// Small enough that the log and the cache are full early in the run.
#[rustfmt::skip]
const FLAGS: &[&str] = &[
    "--requirepass", "secret", "--http-port", "0", "--notify-keyspace-events", "KEA",
    "--log-file-bytes", "1mb", "--log-max-bytes", "8mb", "--cache-bytes", "2mb",
];

struct Soak<'a> {
    /// Connections go to each in turn.
    daemons: &'a [&'a Daemon],
    is_over: AtomicBool,
    appended: AtomicU64,
    acknowledged: AtomicU64,
    connections: AtomicU64,
}

impl Soak<'_> {
    fn client(&self) -> Client {
        let number = self.connections.fetch_add(1, Relaxed) as usize;
        signed_in(self.daemons[number % self.daemons.len()], "default", "secret")
    }

    /// Runs `step` with its number, at most once in each `period`, until the soak is over.
    fn repeat(&self, period: Duration, mut step: impl FnMut(u64)) {
        for number in (0..).take_while(|_| !self.is_over.load(Relaxed)) {
            let started = Instant::now();
            step(number);
            sleep(period.saturating_sub(started.elapsed()));
        }
    }

    fn produce(&self, stream: &str) {
        let (mut client, mut random) = (self.client(), StdRng::seed_from_u64(7));
        let trim = if stream == "capped" { "MAXLEN ~ 20000" } else { "" };
        self.repeat(TICK, |_| {
            let mut tick = || {
                let (price, trade) = (random.random_range(9000..9900), random.random::<u128>());
                format!("XADD {stream} {trim} * symbol BBCA price {price} trade {trade:x}")
            };
            let replies = client.pipeline((0..BATCH).map(|_| tick()).collect::<Vec<_>>());
            assert!(!replies.iter().any(Value::is_error), "{replies:?}");
            self.appended.fetch_add(BATCH as u64, Relaxed);
        });
    }

    fn work(&self, stream: &str) {
        let mut client = self.client();
        self.repeat(TICK, |_| {
            let reply = client
                .ok(&format!("XREADGROUP GROUP g worker COUNT 500 BLOCK 500 STREAMS {stream} >"));
            if !reply.is_nil() {
                self.acknowledge(&mut client, stream, &reply[0][1]);
            }
        });
    }

    fn acknowledge(&self, client: &mut Client, stream: &str, entries: &Value) {
        let ids: Vec<&str> = entries.items().iter().map(|entry| entry[0].text()).collect();
        let (count, ids) = (ids.len(), ids.join(" "));
        let done = match stream {
            _ if count == 0 => 0,
            "queue" => {
                let outcomes = client.ok(&format!("XACKDEL queue g IDS {count} {ids}"));
                outcomes.items().iter().filter(|outcome| outcome.integer() == 1).count() as u64
            }
            _ => client.ok(&format!("XACK {stream} g {ids}")).integer() as u64,
        };
        self.acknowledged.fetch_add(done, Relaxed);
    }

    /// Connections that leave in the middle of something.
    fn come_and_vanish(&self) {
        self.repeat(TICK / 2, |number| {
            let mut client = self.client();
            let stream = STREAMS[number as usize / 7 % STREAMS.len()];
            match number % 7 {
                0 => client.send_line(&format!("XREAD BLOCK 0 STREAMS absent:{number} $")),
                1 => client.send_line(&format!(
                    "XREADGROUP GROUP g lost COUNT 5 BLOCK 0 STREAMS {stream} >"
                )),
                2 => client.send_line(&format!("XRANGE {stream} - + COUNT 1000")),
                3 => client.send_raw(b"*3\r\n$4\r\nXADD\r\n$100000\r\nunfinished"),
                4 => drop(client.ok(&format!("PSUBSCRIBE __keyspace@0__:* news:{number}"))),
                5 => drop(client.pipeline([
                    &format!("WATCH w:{number}"),
                    "MULTI",
                    "XADD never * a b",
                ])),
                _ => drop(client.pipeline([
                    format!("XADD brief:{number} * a b"),
                    format!("XGROUP CREATE brief:{number} g 0"),
                    format!("PEXPIRE brief:{number} 2000"),
                ])),
            }
            sleep(TICK / 4);
        });
    }

    /// Trims, takes over what vanished consumers left, and scrapes.
    fn tidy(&self) {
        let mut client = self.client();
        let http_ports = Vec::from_iter(self.daemons.iter().map(|it| it.named_port("http_port")));
        self.repeat(10 * TICK, |_| {
            let now = SystemTime::now().duration_since(UNIX_EPOCH).expect("a clock after 1970");
            client.ok(&format!("XTRIM aged MINID {}", now.as_millis() - 40_000));
            for stream in STREAMS {
                let claimed = client.ok(&format!("XAUTOCLAIM {stream} g tidier 2000 0 COUNT 500"));
                self.acknowledge(&mut client, stream, &claimed[1]);
            }
            for &port in &http_ports {
                assert_eq!(get(port, "/metrics", Some("default:secret")).status, 200);
            }
        });
    }

    /// The peak of each measure over `span`, in any daemon. Disk use is a sawtooth, so one reading
    /// says little.
    fn peaks_over(&self, span: Duration) -> [u64; 4] {
        let (end, mut peaks) = (Instant::now() + span, [0; 4]);
        while Instant::now() < end {
            for daemon in self.daemons {
                for (peak, now) in peaks.iter_mut().zip(measure(daemon)) {
                    *peak = now.max(*peak);
                }
            }
            sleep(5 * TICK);
        }
        peaks
    }
}

fn measure(daemon: &Daemon) -> [u64; 4] {
    let process = format!("/proc/{}", daemon.pid());
    let read = |name| fs::read_to_string(format!("{process}/{name}")).expect("read /proc");
    let heap = read("status").lines().find_map(|line| {
        line.strip_prefix("RssAnon:")?.trim().trim_end_matches(" kB").parse().ok()
    });
    [
        heap.expect("RssAnon in /proc"),
        fs::read_dir(format!("{process}/fd")).expect("list descriptors").count() as u64,
        read("maps").lines().count() as u64,
        folder_bytes(daemon.dir()) / 1024,
    ]
}

/// Ends the load even if sampling panics.
struct EndOnDrop<'a>(&'a AtomicBool);

impl Drop for EndOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
#[ignore = "takes 20 minutes, and needs Linux"]
fn a_lone_daemon_stays_flat() {
    soak(&[&Daemon::start(FLAGS)]);
}

#[test]
#[ignore = "takes 20 minutes, and needs Linux"]
fn every_member_of_a_set_stays_flat() {
    let mut set = ReplicaSet::plan(3, FLAGS);
    set.nodes.iter_mut().for_each(|node| node.sign_in = Some("AUTH secret".into()));
    set.start_all();
    soak(&Vec::from_iter(set.nodes.iter_mut().map(|node| &*node.daemon())));
    set.wait_until_whole();
}

fn soak(daemons: &[&Daemon]) {
    let seconds = std::env::var("SOAK_SECONDS").map_or(1200, |it| it.parse().expect("a number"));
    let soak = &Soak {
        daemons,
        is_over: false.into(),
        appended: 0.into(),
        acknowledged: 0.into(),
        connections: 0.into(),
    };
    let mut client = soak.client();
    client.pipeline(STREAMS.map(|stream| format!("XGROUP CREATE {stream} g 0 MKSTREAM")));

    let samples: Vec<[u64; 4]> = scope(|threads| {
        let _end = EndOnDrop(&soak.is_over);
        for stream in STREAMS {
            threads.spawn(move || soak.produce(stream));
            threads.spawn(move || soak.work(stream));
        }
        threads.spawn(|| soak.come_and_vanish());
        threads.spawn(|| soak.tidy());
        println!("{:?}", MEASURES.map(|(name, _)| name));
        let sample = |_| soak.peaks_over(Duration::from_secs(seconds) / SAMPLES);
        (0..SAMPLES).map(sample).inspect(|peaks| println!("{peaks:?}")).collect()
    });

    let [appended, acknowledged, connections] =
        [&soak.appended, &soak.acknowledged, &soak.connections].map(|count| count.load(Relaxed));
    println!("{appended} appended, {acknowledged} acknowledged, {connections} connections");
    let left: i64 = STREAMS.iter().map(|stream| unfinished(&mut client, stream)).sum();
    assert_eq!(acknowledged + left as u64, appended, "entries were lost or doubled");
    drop(client);
    for daemon in daemons {
        let mut client = signed_in(daemon, "default", "secret");
        client.wait_for_blocked(0);
        wait_until("vanished clients to go", || {
            client.info("connected_clients").as_deref() == Some("1")
        });
    }

    // The first quarter is warm-up.
    let quarters: Vec<_> = samples.chunks(samples.len() / 4).collect();
    for (index, (name, slack)) in MEASURES.into_iter().enumerate() {
        let peak =
            |quarter: usize| quarters[quarter].iter().map(|it| it[index]).max().expect("samples");
        let (early, late) = (peak(1), peak(3));
        println!("{name}: peak {early} in the second quarter, {late} in the last");
        assert!(late <= early + early / 10 + slack, "{name} grew from {early} to {late}");
    }
}

/// Entries that the group has not read yet, or has not acknowledged.
fn unfinished(client: &mut Client, stream: &str) -> i64 {
    client.ok(&format!("XREADGROUP GROUP g last STREAMS {stream} >"));
    client.ok(&format!("XPENDING {stream} g"))[0].integer()
}
