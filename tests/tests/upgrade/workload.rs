//! Fills a store with everything that the first release offered.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use thalweg_tests::{Client, Daemon, Value, encode_command, wait_until};

/// The value of a deleted entry. It does not compress, so it can be found in the files.
pub const DELETED_SECRET: &str = "kQ7zX2mW9vRb4TnY8cLp";
const WRITERS: u64 = 8;
const PIPELINE: u64 = 200;
const START_MS: u64 = 1_700_000_000_000;

#[track_caller]
fn run_all(client: &mut Client, lines: impl IntoIterator<Item = impl AsRef<str>>) {
    for lines in Vec::from_iter(lines).chunks(1000) {
        for (line, reply) in lines.iter().zip(client.pipeline(lines)) {
            assert!(!reply.is_error(), "{}: {reply}", line.as_ref());
        }
    }
}

fn noise(number: u64) -> u64 {
    number.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_pow(3)
}

/// Everything but the ticks. `entries` is the size of the whole store.
pub fn fill(client: &mut Client, entries: u64) {
    run_all(client, (0..entries / 500).flat_map(small_stream));
    run_all(client, ["SWAPDB 3 4", "SELECT 12", "FLUSHDB", "SELECT 0"]);
    add_queue(client, entries / 20);
    add_limited_streams(client);
    run_all(client, ["XADD payments 1 n 0", "XCFGSET payments IDMP-DURATION 86400"]);
    run_all(client, (0..50).flat_map(payments));
    client.ok(&format!("XADD secrets 1 card {DELETED_SECRET}"));
    run_all(client, ["XADD secrets 2 card none", "SAVE", "XDEL secrets 1", "SAVE"]);
}

fn small_stream(number: u64) -> Vec<String> {
    let (key, length) = (format!("user:{number}"), 3 + noise(number) % 40);
    let mut lines = vec![format!("SELECT {}", [0, 0, 3, 9, 12, 15][number as usize % 6])];
    lines.extend((1..=length).map(|id| format!("XADD {key} {id} page /{} ms {id}.5", noise(id))));
    if number.is_multiple_of(5) {
        lines.push(format!("XGROUP CREATE {key} mailer 0"));
        lines.push(format!("XREADGROUP GROUP mailer ann COUNT 3 STREAMS {key} >"));
    }
    lines.extend(match number % 11 {
        0 => Some(format!("XDEL {key} 2")),
        1 => Some(format!("XTRIM {key} MAXLEN 2")),
        2 => Some(format!("XTRIM {key} MAXLEN 0")),
        3 => Some(format!("EXPIRE {key} 864000")),
        4 => Some(format!("RENAME {key} renamed:{number}")),
        5 => Some(format!("MOVE {key} 7")),
        6 => Some(format!("DEL {key}")),
        7 => Some(format!("XSETID {key} 500 ENTRIESADDED 900 MAXDELETEDID 400")),
        8 => Some(format!("PEXPIRE {key} 1")),
        _ => None,
    });
    lines
}

/// Nine jobs in ten are deleted once stored. The first release does not give their space back.
fn add_queue(client: &mut Client, jobs: u64) {
    let job = |id| format!("XADD jobs {id} body {{\"to\":\"{:x}{:x}\"}}", noise(id), noise(!id));
    run_all(client, (1..=jobs).map(job));
    run_all(client, ["SAVE", "XGROUP CREATE jobs workers 0", "XGROUP CREATE jobs audit $"]);
    client.ok("XPOLICY SETGROUP jobs workers MAXDELIVERIES 2 DEADLETTER dead:jobs");
    client.ok("XPOLICY SETGROUP jobs audit CONSUMERIDLE 864000000 MAXPENDING 10");
    let read = |turn| format!("XREADGROUP GROUP workers w{} COUNT 100 STREAMS jobs >", turn % 7);
    run_all(client, (0..jobs.div_ceil(100)).map(read));
    let settle = |id: u64| match id % 100 {
        0 => format!("XNACK jobs workers FATAL IDS 1 {id}"),
        10 => format!("XNACK jobs workers FAIL IDS 1 {id}"),
        20 => format!("XCLAIM jobs workers rescuer 0 {id}"),
        30 | 40 | 50 => format!("XACK jobs workers {id}"),
        60 => format!("XDELEX jobs KEEPREF IDS 1 {id}"),
        70 | 80 | 90 => format!("XCLAIM jobs workers w0 0 {id} JUSTID"),
        _ => format!("XACKDEL jobs workers DELREF IDS 1 {id}"),
    };
    run_all(client, (1..=jobs).map(settle));
}

fn add_limited_streams(client: &mut Client) {
    run_all(client, (1..=2000).map(|id| format!("XADD capped MAXLEN ~ 1000 * n {id}")));
    run_all(client, (1..=2000).map(|id| format!("XADD retained * n {id}")));
    client.ok("XPOLICY SET retained MAXLEN 300 MAXAGE 864000000 QUOTA 1000000000 DELREF");
    // Retention that is still due would change the store between two looks at it.
    wait_until("retention", || client.ok("XLEN retained") == Value::Integer(300));
}

/// Appends that add nothing when they are sent again.
pub fn payments(number: u64) -> [String; 2] {
    [
        format!("XADD payments IDMP shop order-{number} * n {number}"),
        format!("XADD payments IDMPAUTO bank * amount {number} currency IDR"),
    ]
}

fn tick(number: u64) -> [String; 9] {
    let (id, random) = (format!("{}-0", START_MS + 7 * number), noise(number));
    let price = format!("{}.{:02}", 9500 + random % 40, random % 100);
    let (side, size) = (["buy", "sell"][random as usize >> 8 & 1], (random >> 9) % 50 * 100);
    [&id, "symbol", "BBCA", "price", &price, "side", side, "size", &size.to_string()]
        .map(String::from)
}

/// How many ticks of each writer's stream have had their reply.
pub struct Acknowledged(Vec<u64>);

/// Has several clients append, read and acknowledge, and kills the daemon in the midst of that.
pub fn kill_under_load(daemon: &mut Daemon, entries: u64) -> Acknowledged {
    let total = AtomicU64::new(0);
    std::thread::scope(|scope| {
        let writers = Vec::from_iter((0..WRITERS).map(|writer| {
            let (client, total) = (daemon.client(), &total);
            scope.spawn(move || write_until_killed(client, &format!("ticks:{writer}"), total))
        }));
        // In steps, since a large store takes longer than one wait lasts.
        for goal in (0..entries).step_by(100_000).chain([entries]) {
            wait_until("more appends", || total.load(Relaxed) >= goal);
        }
        daemon.kill();
        Acknowledged(writers.into_iter().map(|it| it.join().unwrap()).collect())
    })
}

fn write_until_killed(mut client: Client, key: &str, total: &AtomicU64) -> u64 {
    let mut exchange = |commands: Vec<Vec<String>>| -> Option<()> {
        client
            .try_send_raw(&Vec::from_iter(commands.iter().flat_map(|it| encode_command(it))))
            .ok()?;
        commands.iter().try_for_each(|command| {
            let reply = client.try_read().ok()?;
            assert!(!reply.is_error(), "{command:?}: {reply}");
            Some(())
        })
    };
    let words = |line: String| Vec::from_iter(line.split(' ').map(String::from));
    let round = |numbers: Range<u64>| {
        let [read, ..] = tick(numbers.start / PIPELINE * 10);
        let mut commands =
            Vec::from_iter(numbers.map(|number| {
                ["XADD".into(), key.into()].into_iter().chain(tick(number)).collect()
            }));
        commands.push(words(format!("XREADGROUP GROUP alerts ann COUNT 10 STREAMS {key} >")));
        commands.push(words(format!("XACK {key} alerts {read}")));
        commands
    };
    let mut count = 0;
    exchange(vec![words(format!("XGROUP CREATE {key} alerts 0 MKSTREAM"))]);
    while exchange(round(count..count + PIPELINE)).is_some() {
        count += PIPELINE;
        total.fetch_add(PIPELINE, Relaxed);
    }
    count
}

impl Acknowledged {
    pub fn assert_all_are_shown_to(&self, mut client: Client) {
        for (writer, &count) in self.0.iter().enumerate() {
            for first in (0..count).step_by(10_000) {
                let ([from, ..], length) = (tick(first), 10_000.min(count - first));
                let page = client.ok(&format!("XRANGE ticks:{writer} {from} + COUNT {length}"));
                assert_eq!(page.items().len() as u64, length);
                for (entry, number) in page.items().iter().zip(first..) {
                    let words = [&entry[0]].into_iter().chain(entry[1].items()).map(Value::text);
                    assert!(words.eq(tick(number)), "tick {number} of {writer} is {entry}");
                }
            }
            let group = &client.ok(&format!("XINFO GROUPS ticks:{writer}"))[0];
            let [read, pending] = ["entries-read", "pending"].map(|it| group.field(it).integer());
            let rounds = (count / PIPELINE) as i64;
            assert!(read >= 10 * rounds && read - pending >= rounds, "{group}");
        }
    }
}
