//! The port that answers as a Sentinel.

use thalweg_tests::{Client, ReplicaSet, Value, wait_until};

const COMMON_FIELDS: &str = "name ip port runid flags link-pending-commands link-refcount \
    last-ping-sent last-ok-ping-reply last-ping-reply down-after-milliseconds info-refresh \
    role-reported role-reported-time";
const MASTER_FIELDS: &str =
    "config-epoch num-slaves num-other-sentinels quorum failover-timeout parallel-syncs";
const REPLICA_FIELDS: &str = "master-link-down-time master-link-status master-host master-port \
    slave-priority slave-repl-offset replica-announced";

fn sentinel(set: &mut ReplicaSet, number: usize) -> Client {
    Client::connect(set[number].daemon().named_port("sentinel_port"))
}

fn names(map: &Value) -> String {
    let Value::Map(pairs) = map else { panic!("{map} is no map") };
    Vec::from_iter(pairs.iter().map(|(name, _)| name.text())).join(" ")
}

fn ports(instances: &Value) -> Vec<u16> {
    let ports = instances.items().iter().map(|it| it.field("port").text().parse().expect("a port"));
    sorted(ports)
}

fn sorted(ports: impl Iterator<Item = u16>) -> Vec<u16> {
    let mut ports = Vec::from_iter(ports);
    ports.sort();
    ports
}

#[test]
fn every_member_describes_the_set_with_the_fields_of_redis() {
    let mut set = ReplicaSet::start(3, &["--sentinel-port", "0", "--sentinel-name", "orders"]);
    let (leader, followers) = (set.leader(), set.followers());
    let master_port = set[leader].port.number.to_string();
    let replica_ports = sorted(followers.iter().map(|&it| set[it].port.number));
    for number in 0..3 {
        let others = (0..3).filter(|&it| it != number);
        let others = sorted(others.map(|it| set[it].daemon().named_port("sentinel_port")));
        let (mut old, mut new) = (sentinel(&mut set, number), sentinel(&mut set, number).resp3());
        wait_until("every Sentinel", || ports(&new.ok("SENTINEL SENTINELS orders")) == others);
        for client in [&mut old, &mut new] {
            let address = client.ok("sentinel get-master-addr-by-name orders");
            assert_eq!([address[0].text(), address[1].text()], ["127.0.0.1", &master_port]);
            let masters = client.ok("SENTINEL MASTERS");
            let fields = ["name", "port", "flags", "num-other-sentinels", "quorum"];
            let values = fields.map(|name| masters[0].field(name).text());
            assert_eq!(values, ["orders", &master_port, "master", "2", "2"]);
            assert_eq!(ports(&client.ok("SENTINEL SLAVES orders")), replica_ports);
            assert_eq!(client.ok("ROLE").to_string(), r#"["sentinel", ["orders"]]"#);
            assert!(client.ok("SENTINEL GET-MASTER-ADDR-BY-NAME other").is_nil());
            let unknown = client.run("SENTINEL MASTER other");
            assert_eq!(unknown.error(), "ERR No such master with that name");
        }
        let master = new.ok("SENTINEL MASTER orders");
        assert_eq!(names(&master), format!("{COMMON_FIELDS} {MASTER_FIELDS}"));
        let replicas = new.ok("SENTINEL REPLICAS orders");
        assert_eq!(names(&replicas[0]), format!("{COMMON_FIELDS} {REPLICA_FIELDS}"));
        assert_eq!(new.ok("HELLO").field("mode").text(), "sentinel");
        assert_eq!(new.info("redis_mode").unwrap(), "sentinel");
        assert!(old.run("GET a").is_error() && old.run("SENTINEL FAILOVER orders").is_error());
    }
}

#[test]
fn subscribers_hear_of_a_new_leader_and_a_minority_names_none() {
    let mut set = ReplicaSet::start(3, &["--sentinel-port", "0"]);
    let (old, followers) = (set.leader(), set.followers());
    let mut subscribers = [0, 1, 2].map(|number| {
        let mut subscriber = sentinel(&mut set, number);
        wait_until("a master", || !subscriber.run("SENTINEL CKQUORUM mymaster").is_error());
        subscriber.ok("PSUBSCRIBE *");
        subscriber
    });
    let new = followers[0];
    set[old].client().ok(&format!("REPLICASET TRANSFER {}", set[new].address));
    let (old_port, new_port) = (set[old].port.number, set[new].port.number);
    for subscriber in &mut subscribers {
        let messages = std::iter::repeat_with(|| subscriber.read());
        let mut messages = messages.skip_while(|it| it[2].text() != "+switch-master");
        let switch = format!("mymaster 127.0.0.1 {old_port} 127.0.0.1 {new_port}");
        assert_eq!(messages.next().unwrap()[3].text(), switch);
        let demoted = format!(
            "slave 127.0.0.1:{old_port} 127.0.0.1 {old_port} @ mymaster 127.0.0.1 {new_port}"
        );
        assert!(messages.take(2).any(|it| it[2].text() == "+slave" && it[3].text() == demoted));
    }

    set[old].kill();
    set[followers[1]].kill();
    let mut client = sentinel(&mut set, new);
    wait_until("no master", || client.ok("SENTINEL GET-MASTER-ADDR-BY-NAME mymaster").is_nil());
    assert!(client.ok("SENTINEL MASTERS").items().is_empty());
    assert!(client.run("SENTINEL MASTER mymaster").error().starts_with("MASTERDOWN"));
    wait_until("the replicas to be down", || {
        let replicas = client.ok("SENTINEL REPLICAS mymaster");
        replicas.items().iter().filter(|it| it.field("flags").text().contains("s_down")).count()
            == 2
    });
}

#[test]
fn the_port_has_its_own_password_and_limits() {
    let flags = ["--sentinel-port", "0", "--sentinel-password", "watch", "--requirepass", "data"];
    let mut set = ReplicaSet::plan(3, &flags);
    set[0].start();
    let mut client = sentinel(&mut set, 0);
    for line in ["SENTINEL MASTERS", "PING", "PSUBSCRIBE *", "HELLO 3", "INFO"] {
        assert!(client.run(line).error().starts_with("NOAUTH"), "{line}");
    }
    assert!(client.run("AUTH data").error().starts_with("WRONGPASS"));
    client.ok("HELLO 3 AUTH default watch SETNAME finder");
    assert_eq!(client.ok("CLIENT GETNAME").text(), "finder");
    assert!(client.ok("SENTINEL MASTERS").items().is_empty());
    assert!(set[0].client().run("AUTH watch").error().starts_with("WRONGPASS"));

    let replies = client.pipeline((0..129).map(|number| format!("SUBSCRIBE {number}")));
    assert!(!replies[127].is_error() && replies[128].is_error());
    client.send_raw(b"*1\r\n$100000\r\n");
    assert!(client.read().error().starts_with("ERR Protocol error"));
    assert!(client.is_closed());
}
