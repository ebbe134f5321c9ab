//! Following real servers under load, and cutting over from them.
//!
//! `FOLLOWING_SEEDS=10..20` chooses the seeds of the random commands.

use std::ops::Range;
use std::thread;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use thalweg_tests::{Redis, free_port, wait_until};

use crate::comparison::{compare, wait_until_caught_up};
use crate::support::*;
use crate::workload::{RandomCommands, TICKS_DATABASE, consume, flush_all, produce};

/// Everything is compared after each round.
const ROUNDS: usize = 20;
const STEPS_IN_ROUND: usize = 150;

fn program(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} must name a server"))
}

fn seeds() -> Range<u64> {
    let text = std::env::var("FOLLOWING_SEEDS").unwrap_or_else(|_| "0..2".into());
    let (start, end) = text.split_once("..").expect("FOLLOWING_SEEDS looks like 10..20");
    start.parse().unwrap()..end.parse().unwrap()
}

#[test]
#[ignore = "needs Redis 6.2"]
fn redis_6_2_is_cut_over_from_under_load() {
    seeds().for_each(|seed| cut_over_under_load(&program("THALWEG_TEST_REDIS_6"), seed));
}

#[test]
#[ignore = "needs Redis 7.0"]
fn redis_7_0_is_cut_over_from_under_load() {
    seeds().for_each(|seed| cut_over_under_load(&program("THALWEG_TEST_REDIS_7"), seed));
}

#[test]
#[ignore = "needs Redis 7.2, 7.4 and 8.6"]
fn the_releases_in_between_are_cut_over_from_under_load() {
    for name in ["THALWEG_TEST_REDIS_7_2", "THALWEG_TEST_REDIS_7_4", "THALWEG_TEST_REDIS_8_6"] {
        seeds().for_each(|seed| cut_over_under_load(&program(name), seed));
    }
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn redis_8_8_is_cut_over_from_under_load() {
    seeds().for_each(|seed| cut_over_under_load("redis-server", seed));
}

#[test]
#[ignore = "needs Valkey 9.1"]
fn valkey_is_cut_over_from_under_load() {
    seeds().for_each(|seed| cut_over_under_load(&program("THALWEG_TEST_VALKEY"), seed));
}

fn cut_over_under_load(program: &str, seed: u64) {
    println!("{program}, seed {seed}");
    let diskless = if seed.is_multiple_of(2) { "yes" } else { "no" };
    let flags = format!(
        "--repl-diskless-sync {diskless} --repl-diskless-sync-delay 0 --repl-backlog-size 64mb"
    );
    let redis = Redis::start_program(program, &Vec::from_iter(flags.split(' ')));
    let (mut source, mut random) = (redis.client(), RandomCommands::new(&redis, seed));
    let select = format!("SELECT {TICKS_DATABASE}");
    source.pipeline([&select, "XGROUP CREATE ticks workers 0 MKSTREAM", "SELECT 0"]);
    let [producer, consumer] = [(); 2].map(|()| redis.client());
    let producer = thread::spawn(|| produce(producer));
    let consumer = thread::spawn(|| consume(consumer));
    let mut run_round = || (0..STEPS_IN_ROUND).for_each(|_| assert!(random.step()));
    (0..4).for_each(|_| run_round());

    let mut daemon = start(&["--replicaof", &format!("127.0.0.1 {}", redis.port())]);
    let (mut compared, mut flushed) = (0, 0);
    for round in 0..ROUNDS {
        run_round();
        match round {
            2 => flushed = flush_all(redis.client()),
            5 => daemon.restart(),
            10 => drop(source.ok("CLIENT KILL TYPE replica")),
            _ => {}
        }
        let mut mirror = daemon.client();
        wait_until_caught_up(&mut source, &mut mirror);
        compared += compare(&mut source, &mut mirror, 0..TICKS_DATABASE);
    }
    assert!(compared > 5 * ROUNDS, "only {compared} keys were compared");
    assert_eq!(source.info("sync_full").unwrap(), "1");

    let random = thread::spawn(move || (0..100_000).all(|_| random.step()));
    let report = cut_over(&url(redis.port()), &url(daemon.port()), &[]).unwrap();
    println!("writes paused for {} ms", report["pause_ms"]);
    let mut mirror = daemon.client();
    compare(&mut source, &mut mirror, 0..16);
    // A Redis that stays paused would keep these clients waiting for good.
    if report["unfence"].to_string().contains("UNPAUSE") {
        source.ok("CLIENT UNPAUSE");
    }
    assert!(!random.join().unwrap(), "the random commands met no fence");
    let (taken, _) = (producer.join().unwrap(), consumer.join().unwrap());

    let [mut source, mut mirror] = [source, mirror].map(|mut client| {
        client.ok(&select);
        client
    });
    assert_eq!(mirror.ok("XLEN ticks").integer(), taken - flushed);
    let [theirs, ours] =
        [&mut source, &mut mirror].map(|it| it.ok("XINFO GROUPS ticks")[0].clone());
    let unread =
        mirror.ok(&format!("XRANGE ticks ({} +", theirs.field("last-delivered-id").text()));
    assert_eq!(ours.field("lag").integer(), unread.items().len() as i64);
    let [theirs, ours] = [&mut source, &mut mirror].map(|client| {
        let rows = client.ok("XPENDING ticks workers - + 1000000");
        Vec::from_iter(rows.items().iter().map(|row| (row[0].clone(), row[3].clone())))
    });
    assert!(theirs == ours && !ours.is_empty(), "the ticks' deliveries differ");
    mirror.ok("XADD ticks * n last");
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn a_source_is_followed_over_tls_as_a_user_with_few_rights() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name).display().to_string();
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "test authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    std::fs::write(file("ca"), authority.pem()).unwrap();
    for (name, hosts) in [("nameless", vec![]), ("elsewhere", vec!["elsewhere.test".to_owned()])] {
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(hosts).unwrap().signed_by(&key, &authority);
        std::fs::write(file(name), certificate.unwrap().pem() + &key.serialize_pem()).unwrap();
    }
    std::fs::write(file("password"), "hunter2\r\n").unwrap();
    let identity = |name| format!("tls-cert-file {0} tls-key-file {0}", file(name));
    let flags = |settings: String| {
        let words = settings.split(' ').enumerate();
        Vec::from_iter(words.map(|(at, word)| format!("{}{word}", ["--", ""][at % 2])))
    };
    let (ca, port) = (format!("tls-ca-cert-file {}", file("ca")), free_port());

    let theirs = flags(format!(
        "tls-port {port} {ca} {} tls-protocols TLSv1.2 repl-diskless-sync-delay 0",
        identity("elsewhere")
    ));
    let redis = Redis::start(&Vec::from_iter(theirs.iter().map(String::as_str)));
    let mut source = redis.client();
    source.pipeline(["SET a 1", "ACL SETUSER mirror on >hunter2 +ping +replconf"]);
    let ours = flags(format!(
        "replicaof 127.0.0.1:{port} masteruser mirror masterauth-file {} {ca} {} \
         tls-protocols TLSv1.3",
        file("password"),
        identity("nameless")
    ));
    let daemon = start(&Vec::from_iter(ours.iter().map(String::as_str)));
    let mut client = daemon.client();
    wait_for_problem(&mut client, "tls-replication");
    client.ok("CONFIG SET tls-replication yes");
    wait_for_problem(&mut client, "no version of TLS that is in tls-protocols");
    source.ok("CONFIG SET tls-protocols TLSv1.3");
    wait_for_problem(&mut client, "its certificate is for other host names");
    source.ok(&format!("CONFIG SET {}", identity("nameless")));
    wait_for_problem(&mut client, "its user needs +ping +replconf +psync");
    source.ok("ACL SETUSER mirror +psync");
    wait_until("the snapshot", || client.run("GET a").to_string() == "\"1\"");
    assert_eq!(source.pipeline(["SET a 2", "WAIT 1 0"])[1].integer(), 1);
    expect(&mut client, &[("GET a", "\"2\"")]);

    let from = format!("rediss://127.0.0.1:{port}");
    let (pem, to) = (file("nameless"), url(daemon.port()));
    cut_over(&from, &to, &["--cacert", &pem, "--cert", &pem, "--key", &pem]).unwrap();
}
