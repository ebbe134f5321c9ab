//! No request's cost is out of proportion to its size and its reply's, alone or inside MULTI.
//!
//! Every command has at least one case, which runs at two sizes. The store, the request and
//! the transaction all grow with the size, so a cost that is the product of any two of them
//! grows with its square. Nothing here depends on how fast the machine is.
//!
//! `THALWEG_COST_CASES=XREAD` runs only the cases whose requests contain that text.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod cases;
mod lists;
mod sets;
mod strings;
mod template;

use std::cell::LazyCell;
use std::io::Read;
use std::sync::Mutex;
use std::{iter, thread};

use thalweg_tests::{Client, Daemon, encode_command};

use cases::{Case, LONG_READS, LONG_WRITES};
use lists::WALKS;

const CASES: &[&[Case]] =
    &[cases::CASES, LONG_READS, LONG_WRITES, lists::CASES, WALKS, sets::CASES, strings::CASES];

const FLAGS: &[&str] =
    &["--appendfsync", "no", "--log-file-bytes", "1MiB", "--max-transaction-reply-bytes", "2MiB"];
const SIZES: [usize; 2] = [500, 8000];
const SIZE_RATIO: u64 = (SIZES[1] / SIZES[0]) as u64;
/// Memory may grow by this, and by so many bytes for each byte of a request. A reply earns
/// none, because a long one is streamed or else limited, unless it is one of the `LONG_WRITES`.
const BASE_BYTES: u64 = 12 << 20;
const BYTES_PER_BYTE: u64 = 64;
const BYTES_PER_REPLY_BYTE: u64 = 4;
/// How many of the `LONG_READS`, `LONG_WRITES` or `WALKS` a transaction has.
const FEW: usize = 8;
/// Work may grow this many times faster than the traffic. A quadratic cost grows 16 times faster.
const SLACK: u64 = 4;

/// What one exchange with the daemon took.
#[derive(Debug)]
struct Cost {
    request_bytes: u64,
    reply_bytes: u64,
    /// How far the peak of resident memory is above where it was before any exchange.
    peak_bytes: u64,
    /// Ticks of the processor that the daemon used, which its waits do not add to.
    work: u64,
    is_error: bool,
}

fn work(daemon: &Daemon) -> u64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", daemon.pid())).unwrap();
    let user_and_system = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
    user_and_system.map(|ticks| ticks.parse::<u64>().unwrap()).sum()
}

/// Sends the requests on a new connection, and discards the replies.
fn exchange(daemon: &Daemon, requests: &[u8], peak_before: u64) -> Cost {
    let (mut client, work_before) = (daemon.client(), work(daemon));
    client.send_raw(&[requests, &encode_command(&["QUIT"])].concat());
    let mut first = [0];
    client.stream().read_exact(&mut first).unwrap();
    // After a QUIT that is under test, the daemon may reset the connection over the second.
    let rest = std::io::copy(client.stream(), &mut std::io::sink());
    assert!(rest.is_ok() || requests.windows(4).any(|word| word == b"QUIT"), "{rest:?}");
    Cost {
        request_bytes: requests.len() as u64,
        reply_bytes: 1 + rest.unwrap_or(0),
        peak_bytes: daemon.memory_bytes("VmHWM").saturating_sub(peak_before),
        work: work(daemon) - work_before,
        is_error: first == *b"-",
    }
}

/// Returns the connections, which may be subscribed or blocked.
fn prepare(daemon: &Daemon, lines: &[&str], size: usize) -> Vec<Client> {
    let run = |line: &&str| {
        let mut client = daemon.client();
        if line.contains("BLOCK 0") || line.starts_with("BLPOP") {
            client.send_raw(&template::widened(line, size));
            daemon.client().wait_for_blocked(1);
            return client;
        }
        let count = if line.contains('#') { size } else { 1 };
        client.send_raw(&template::repeated(line, count, size));
        assert!((0..count).all(|_| !client.read().is_error()), "{line}");
        client
    };
    lines.iter().map(run).collect()
}

/// The cost of many such requests in a transaction, and of one as wide as it can be.
fn measure(case @ &(setup, request): &Case, size: usize) -> [Cost; 2] {
    let daemon = Daemon::start(FLAGS);
    let _connections = prepare(&daemon, &setup.concat(), size);
    let peak = daemon.memory_bytes("VmHWM");
    let line = request.trim_start_matches('-');
    let is_long = [LONG_READS, LONG_WRITES, WALKS].iter().any(|cases| cases.contains(case));
    let count = if is_long { FEW } else { size / 2 };
    let queued = template::repeated(line, count, size);
    let transaction = [encode_command(&["MULTI"]), queued, encode_command(&["EXEC"])].concat();
    [transaction, template::widened(line, size)].map(|it| exchange(&daemon, &it, peak))
}

fn faults_of(case: &Case) -> Vec<String> {
    let (large, small) = (measure(case, SIZES[1]), LazyCell::new(|| measure(case, SIZES[0])));
    let (mut faults, mut sent) = (Vec::new(), 0);
    // The save that the transaction has started may or may not be over.
    let may_be_refused = ["BGSAVE", "BGREWRITEAOF"].contains(&case.1);
    // Otherwise a mistyped case would pass, at the cost of a syntax error.
    if large[1].is_error != case.1.starts_with('-') && !may_be_refused {
        faults.push(format!("{} is refused, or is not: {:?}", case.1, large[1]));
    }
    println!("{}: {large:?}", case.1);
    for (at, (how, large)) in ["in MULTI", "alone"].iter().zip(&large).enumerate() {
        sent = large.request_bytes.max(sent);
        let replied = if LONG_WRITES.contains(case) { large.reply_bytes } else { 0 };
        if large.peak_bytes > BASE_BYTES + BYTES_PER_BYTE * sent + BYTES_PER_REPLY_BYTE * replied {
            faults.push(format!("{} {how} takes too much memory: {large:?}", case.1));
        }
        // So little work passes whatever the small size takes, so that need not be measured.
        if large.work <= SLACK * SIZE_RATIO {
            continue;
        }
        let small = &small[at];
        let traffic = |cost: &Cost| cost.request_bytes + cost.reply_bytes;
        let growth = traffic(large).div_ceil(traffic(small)).max(SIZE_RATIO);
        if large.work > SLACK * growth * (small.work + 1) {
            faults.push(format!("{} {how} does not scale: {small:?}, then {large:?}", case.1));
        }
    }
    faults
}

#[track_caller]
fn check(cases: impl Iterator<Item = Case> + Send) {
    let wanted = std::env::var("THALWEG_COST_CASES").unwrap_or_default();
    let cases = Mutex::new(cases.filter(|(_, request)| request.contains(&wanted)));
    // Each case has its own daemon and counts only that one's work, so they can run side by side.
    let next = || cases.lock().unwrap().next();
    let work = || Vec::from_iter(iter::from_fn(next).flat_map(|case| faults_of(&case)));
    let faults = thread::scope(|scope| {
        let cores = thread::available_parallelism().unwrap().get();
        let workers = Vec::from_iter((0..cores).map(|_| scope.spawn(work)));
        Vec::from_iter(workers.into_iter().flat_map(|worker| worker.join().unwrap()))
    });
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

/// The commands and subcommands, as words, without the containers of subcommands.
fn commands() -> Vec<String> {
    let daemon = Daemon::start(&[]);
    let names = daemon.client().ok("COMMAND LIST");
    let names: Vec<_> = names.items().iter().map(|it| it.text().to_uppercase()).collect();
    let is_container = |name: &String| names.iter().any(|it| it.starts_with(&format!("{name}|")));
    names.iter().filter(|name| !is_container(name)).map(|name| name.replace('|', " ")).collect()
}

fn all_cases() -> impl Iterator<Item = Case> {
    CASES.iter().copied().flatten().copied()
}

fn is_case_of(command: &str, (_, request): &Case) -> bool {
    format!("{} ", request.trim_start_matches('-')).starts_with(&format!("{command} "))
}

fn is_on_streams((_, request): &Case) -> bool {
    request.trim_start_matches('-').starts_with('X')
}

#[test]
fn every_command_has_a_case() {
    let mut commands = commands();
    let has_case = |command: &str| all_cases().any(|case| is_case_of(command, &case));
    commands.retain(|it| !it.ends_with(" HELP") && !has_case(it));
    assert!(commands.is_empty(), "add these to the cases: {commands:?}");
}

#[test]
fn stream_commands_cost_in_proportion() {
    check(all_cases().filter(is_on_streams));
}

#[test]
fn other_commands_cost_in_proportion() {
    let helps = commands().into_iter().filter(|command| command.ends_with(" HELP"));
    let helps = helps.map(|command| (&[][..], &*command.leak()));
    check(all_cases().filter(|case| !is_on_streams(case)).chain(helps));
}
