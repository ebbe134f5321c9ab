//! Sources that are not one server with all of the data: clusters, Sentinels and replicas.

use std::fs;

use thalweg_tests::{Daemon, Redis, Signal, free_port, wait_until};

use super::fixture::{export, import};
use super::follow::Following;
use super::relay::answering;
use crate::support::{Run, Store, append};

fn check(port: u16, rest: &str) -> Run {
    Run::of(&["check", "--json", &format!("redis://127.0.0.1:{port}{rest}")], b"")
}

#[test]
fn a_server_that_may_lack_keys_gives_no_success() {
    let (origin, master) = (Daemon::start(&[]), Daemon::start(&[]));
    origin.client().ok("SET k v");
    let ahead = answering(master.port(), "INFO replication", "master_repl_offset:900".into());
    let replica = |link: &str, port: u16, offset: u64| {
        let master = format!("master_host:127.0.0.1\r\nmaster_port:{port}");
        format!("role:slave\r\n{master}\r\nmaster_link_status:{link}\r\nslave_repl_offset:{offset}")
    };
    let locked = Daemon::start(&["--requirepass", "secret"]);
    for (command, answer, code, words) in [
        ("INFO persistence", "loading:1".into(), 2, "still loading"),
        ("INFO replication", replica("down", ahead, 900), 2, "not in sync"),
        ("INFO replication", replica("up", locked.port(), 900), 1, "cannot be asked"),
        ("INFO replication", replica("up", ahead, 700), 1, "200 bytes behind"),
        ("INFO replication", replica("up", ahead, 900), 0, ""),
        ("INFO keyspace", "db0:keys=4,expires=1".into(), 1, "2 keys that SCAN does not show"),
        ("INFO keyspace", "db0:keys=1\r\ndb99:keys=1".into(), 1, "database 99 has keys"),
    ] {
        let (store, port) = (Store::empty(), answering(origin.port(), command, answer));
        for run in
            [import(&store, port, ""), store.tool(&format!("check redis://127.0.0.1:{port}"))]
        {
            let run = run.exits(code);
            assert!(run.stdout.contains(words) || run.stderr.contains(words), "{run:?}");
        }
    }

    let (store, port) = (Store::empty(), answering(origin.port(), "INFO keyspace", "#".into()));
    assert_eq!(import(&store, port, "").exits(0).json()["equal"], 1);
    let survey = store.tool(&format!("check --json redis://127.0.0.1:{port}")).exits(0);
    assert_eq!(survey.json()["copied_keys"], 1);
}

#[test]
fn a_cluster_is_refused_as_a_target() {
    let back = Daemon::start(&[]);
    let info = "redis_version:8.8.0\r\nredis_mode:cluster".into();
    export(&Store::sample(), answering(back.port(), "INFO server", info), "")
        .exits(2)
        .warns("Cluster");
    assert_eq!(back.client().ok("DBSIZE").integer(), 0);
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn every_shard_of_a_cluster_is_copied() {
    let buses = [(); 3].map(|()| free_port().to_string());
    let nodes = buses
        .each_ref()
        .map(|bus| Redis::start(&["--cluster-enabled", "yes", "--cluster-port", bus]));
    let mut clients = nodes.each_ref().map(Redis::client);
    for (epoch, (client, slots)) in
        clients.iter_mut().zip(["0 5000", "5001 11000", "11001 16383"]).enumerate()
    {
        client.ok(&format!("CLUSTER SET-CONFIG-EPOCH {}", epoch + 1));
        client.ok(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
    }
    import(&Store::empty(), nodes[0].port(), "").exits(2).warns("slots have no master");
    for (one, other) in [(0, 1), (0, 2), (1, 2)] {
        clients[one].ok(&format!(
            "CLUSTER MEET 127.0.0.1 {} {}",
            nodes[other].port(),
            buses[other]
        ));
    }
    for client in &mut clients {
        wait_until("the cluster", || client.ok("CLUSTER INFO").text().contains("cluster_state:ok"));
    }
    // Each node takes the commands for its own slots.
    let mut everywhere = |lines: fn(u32) -> [String; 2]| {
        clients.iter_mut().for_each(|it| drop(it.pipeline((0..200).flat_map(lines))));
    };
    everywhere(|it| [format!("XADD s{it} 1 a b"), format!("HSET {{s{it}}}:h a 1")]);
    let store = Store::empty();
    let following =
        Following::start(&store, &format!("redis://127.0.0.1:{}", nodes[1].port()), &[]);
    everywhere(|it| [format!("XADD s{it} 2 a b"), format!("SET k{it} 1")]);
    assert_eq!(following.finish(Signal::INT).exits(0).json()["equal"], 600);
    assert!(clients.iter_mut().all(|it| it.ok("DBSIZE").integer() > 100));
    assert_eq!(store.tool("dump DIR s77").ids(), [1, 2]);
    assert_eq!(check(nodes[2].port(), "").exits(1).json()["copied_keys"], 600);
    export(&store, nodes[0].port(), "").exits(2).warns("Redis Cluster");

    let other = clients[1].ok("CLUSTER MYID");
    clients[0].ok(&format!("CLUSTER SETSLOT 7 MIGRATING {}", other.text()));
    let run = import(&store, nodes[1].port(), "").exits(1);
    assert!(run.stdout.contains("is moving a slot"), "{run:?}");
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn a_sentinel_is_asked_for_its_master_and_a_replica_is_waited_for() {
    let master = Redis::start(&["--requirepass", "pw", "--repl-diskless-sync-delay", "0"]);
    let (mut client, port) = (master.client(), master.port().to_string());
    client.ok("AUTH pw");
    append(&mut client, "s", 1..=3);
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("sentinel.conf");
    fs::write(
        &config,
        format!("sentinel monitor main 127.0.0.1 {port} 1\nsentinel auth-pass main pw\n"),
    )
    .unwrap();
    let sentinel = Redis::start_sentinel(&config);
    let import = |store: &Store, port: u16, rest: &str| {
        store.tool(&format!("import DIR --from redis://pw@127.0.0.1:{port}{rest}"))
    };
    let store = Store::empty();
    import(&store, sentinel.port(), "/0").exits(0);
    assert_eq!(store.tool("dump DIR s").ids(), [1, 2, 3]);

    let second = Redis::start(&[]);
    sentinel.client().ok(&format!("SENTINEL MONITOR second 127.0.0.1 {} 1", second.port()));
    import(&store, sentinel.port(), "").exits(2).warns("?master=NAME");
    import(&store, sentinel.port(), "?master=main").exits(0);

    let replica = Redis::start(&["--replicaof", "127.0.0.1", &port, "--masterauth", "wrong"]);
    import(&Store::empty(), replica.port(), "").exits(2).warns("not in sync");
    replica.client().ok("CONFIG SET masterauth pw");
    wait_until("the link", || replica.client().info("master_link_status").as_deref() == Some("up"));
    append(&mut client, "s", 4..=4);
    let store = Store::empty();
    import(&store, replica.port(), "").exits(0);
    assert_eq!(store.tool("dump DIR s").ids(), [1, 2, 3, 4]);
}
