//! What survives a crash, a full disk and a promotion.

use std::process::Command;

use thalweg::{Error, Store};
use thalweg_tests::{Daemon, Format, Volume, server_binary};

use crate::master::{ID, Master, Rdb, START, encode};
use crate::support::*;

#[test]
fn kill_9_neither_loses_nor_repeats_a_command() {
    const UNITS: usize = 3000;
    let (master, mut daemon, mut replica) = mirror(&Rdb::new(), &["--appendfsync", "no"]);
    let unit = encode(&["MULTI", "SELECT 1", "INCR a", "SELECT 2", "RPUSH b x", "EXEC", "INCR c"]);
    let stream = unit.repeat(UNITS);
    let counts = |daemon: &Daemon| {
        let replies =
            daemon.client().pipeline(["SELECT 1", "INCRBY a 0", "GET a", "SELECT 2", "LLEN b"]);
        assert_eq!(replies[1].error(), READ_ONLY);
        (replies[2].text().parse::<i64>().unwrap(), replies[4].integer())
    };
    for round in 1..=4 {
        let sent = (replica.offset - START) as usize;
        let before = replica.offset;
        replica.send_bytes(&stream[sent..round * stream.len() / 5 + 17]);
        let acknowledged = std::iter::repeat_with(|| replica.next_ack()).find(|it| *it > before);
        daemon.restart();
        replica = master.accept();
        let (a, b) = counts(&daemon);
        assert_eq!(a, b, "half of a transaction was kept");
        replica.resume(ID);
        assert!(Some(replica.offset) >= acknowledged);
    }
    replica.send_bytes(&stream[(replica.offset - START) as usize..]);
    replica.wait_for_ack();
    assert_eq!(counts(&daemon), (UNITS as i64, UNITS as i64));
    expect(&mut daemon.client(), &[("SELECT 2", "+OK"), ("GET c", &format!("\"{UNITS}\""))]);
}

#[test]
fn a_load_that_was_cut_short_starts_again_or_is_given_up_but_never_promoted() {
    let master = Master::new();
    let mut daemon = start_following(&master, &[]);
    let begin_load = |daemon: &Daemon| {
        let mut replica = master.accept();
        assert_eq!(replica.psync(), "PSYNC ? -1");
        let rdb = Rdb::new().string("a", &"x".repeat(2 << 20)).string("b", "2").bytes();
        replica.begin_snapshot(ID, &format!("${}", rdb.len()));
        replica.client.send_raw(&rdb[..rdb.len() - 3]);
        wait_for_field(&mut daemon.client(), "following_loaded_keys", "1");
        replica
    };
    let _first = begin_load(&daemon);
    daemon.restart();
    let mut client = daemon.client();
    assert!(client.run("GET a").error().starts_with("LOADING"));
    assert_contains(client.run("REPLICAOF NO ONE").error(), "send FLUSHALL to discard it");
    let _second = begin_load(&daemon);
    expect(&mut client, &[("FLUSHALL", "+OK"), ("DBSIZE", "0"), ("SET own 1", "+OK")]);
}

#[test]
fn a_promotion_applies_what_has_arrived_and_outlasts_the_flag() {
    let (_master, mut daemon, mut replica) = mirror(&Rdb::new().string("a", "1"), &[]);
    let mut client = daemon.client();
    replica.send_bytes(&encode(&["INCR a"]).repeat(20_000));
    wait_for_field(&mut client, "slave_read_repl_offset", &replica.offset.to_string());
    expect(&mut client, &[("SLAVEOF no one", "+OK"), ("INCR a", "20002")]);

    daemon.restart();
    let mut client = daemon.client();
    expect(&mut client, &[("INCR a", "20003"), ("ROLE", "[\"master\", 0, []]")]);
    expect(&mut client, &[("CONFIG GET replicaof", "[\"replicaof\", \"\"]")]);
    assert_eq!(field(&mut client, "following_phase"), "promoted");
    assert_contains(&daemon.log(), "replicaof is ignored");
}

#[test]
fn keys_of_its_own_are_never_discarded() {
    let (master, mut daemon) = (Master::new(), start(&[]));
    let mut client = daemon.client();
    client.pipeline(["SELECT 9", "XADD own 1-1 n 1"]);
    let follow = format!("REPLICAOF {}", master.address());
    assert_contains(client.run(&follow).error(), "remove them with FLUSHALL");
    daemon.kill();

    let mut command = Command::new(server_binary());
    command.args(["--port", "0", "--replicaof", &master.address(), "--dir"]).arg(daemon.dir());
    let refused = command.output().unwrap();
    assert_eq!(refused.status.code(), Some(2));
    assert_contains(&String::from_utf8_lossy(&refused.stderr), "keys of its own");

    daemon.restart();
    expect(&mut daemon.client(), &[("SELECT 9", "+OK"), ("XLEN own", "1"), ("FLUSHALL", "+OK")]);
    let again = "+OK Already connected to specified master";
    expect(&mut daemon.client(), &[(&follow, "+OK"), (&follow, again)]);
    let _replica = master.seed(&Rdb::new());
    // No flag says so, but the store does.
    daemon.restart();
    assert_eq!(master.accept().psync(), format!("PSYNC {ID} {}", START + 1));
}

#[test]
fn the_engine_alone_knows_that_a_store_is_a_mirror() {
    let (_master, mut daemon, _replica) = mirror(&Rdb::new().expiring(1).string("old", "1"), &[]);
    daemon.kill();
    let store = Store::open(daemon.dir()).unwrap();
    assert!(matches!(store.stream("s").append([("n", "1")]), Err(Error::ReadOnly)));
    assert_eq!(store.string("old").get().unwrap(), None);
    store.keep_house().unwrap();
    assert_eq!(store.database(0).unwrap().stored_keys().unwrap(), 1);

    let trail = store.system_database().stream("trail");
    trail.append([("n", "1")]).unwrap();
    let mut batch = store.batch();
    batch.append(&trail, [("n", "2")]);
    batch.append(&store.stream("s"), [("n", "2")]);
    assert!(matches!(batch.commit(), Err(Error::ReadOnly)));
    assert_eq!(trail.len().unwrap(), 1);
}

#[test]
#[ignore = "needs root, to mount an image"]
fn a_full_disk_pauses_the_load_and_the_stream_and_skips_nothing() {
    let (volume, master) = (Volume::new(Format::Ext4), Master::new());
    let address = master.address();
    let flags = ["--log-file-bytes=1mb", "--log-max-bytes=4mb", "--replicaof", &address];
    let daemon = Daemon::start_in(&volume.path().join("store"), &flags);
    let (mut replica, mut client) = (master.accept(), daemon.client());
    let noise = || String::from_iter((0..64 << 10).map(|_| rand::random_range('!'..='Z')));
    let rdb = (0..100).fold(Rdb::new(), |rdb, n| rdb.string(&format!("k{n}"), &noise()));
    let appends = Vec::from_iter((1..=100).map(|n| format!("XADD s {n}-0 n {}", noise())));

    for (is_load, free_bytes) in [(true, 14 << 20), (false, 2 << 20)] {
        volume.leave_free("ballast", free_bytes);
        match is_load {
            true => replica.send_snapshot(ID, &rdb),
            false => replica.send(&Vec::from_iter(appends.iter().map(String::as_str))),
        }
        wait_for_problem(&mut client, "the disk is full");
        std::fs::remove_file(volume.path().join("ballast")).unwrap();
        replica.wait_for_ack();
    }
    expect(&mut client, &[("DBSIZE", "101"), ("XLEN s", "100")]);
    assert_eq!(field(&mut client, "following_snapshots"), "1");
    assert_eq!(field(&mut client, "following_omitted"), "0");
}
