//! The settings of a member of a replica set, and TLS between members.

use std::process::Command;

use thalweg_tests::{Client, Node, ReplicaSet, server_binary, wait_until};

use crate::support::{Files, assert_contains, reload};
use crate::transport::{Authority, Identity};

#[test]
fn settings_that_cannot_make_a_member_are_refused_by_name() {
    let files = Files::new();
    let list = files.write("t.toml", "replica-set = 'a:8001,b:8001'");
    let member = ["--check-config", "--config", &list, "--peer-port", "8001"];
    for (flags, words) in [
        ("--replica-set a:8001,b", "\"b\" is not a host and a port"),
        ("--replica-set a:8001,A:8001", "a:8001 is listed twice"),
        ("--replica-set=", "peer-port has no use without replica-set"),
        ("--peer-port 0", "needs a fixed peer-port"),
        ("--port 8001", "port and peer-port are both 8001"),
        ("--appendfsync everysec", "appendfsync cannot be everysec"),
        ("--bind 0.0.0.0 --requirepass x", "unprotected: set peer-secret-file"),
        ("--peer-secret hunter2", "at least 16 characters"),
        ("--peer-secret x --peer-secret-file y", "not both"),
        ("--peer-cert-file x", "needs peer-cert-file, peer-key-file and peer-ca-cert-file"),
        ("--announce-peer-address c:8001", "which replica-set does not list"),
        ("--sentinel-port 8001", "peer-port and sentinel-port are both 8001"),
        ("--sentinel-name a,b", "letters, digits"),
        ("--sentinel-port 1 --sentinel-tls yes", "TLS needs both"),
        ("--sentinel-password hunter2 --sentinel-password-file y", "not both"),
        ("--announce-console-url javascript:x", "must be a URL"),
    ] {
        let refusal = files.refusal(&Vec::from_iter(member.into_iter().chain(flags.split(' '))));
        assert_contains(&refusal, words);
        assert!(!refusal.contains("hunter2"));
    }
}

#[test]
fn tls_for_clients_but_not_between_members_draws_a_warning() {
    let (files, authority) = (Files::new(), Authority::new());
    let Identity { certificate, key } = authority.issue();
    let [certificate, key, ca] = [("crt", certificate), ("key", key), ("ca", authority.0.pem())]
        .map(|(name, text)| files.write(name, text));
    let tls = format!("--tls-port=1 --port=off --tls-cert-file={certificate} --tls-key-file={key}");
    let peer_tls =
        format!("--peer-cert-file={certificate} --peer-key-file={key} --peer-ca-cert-file={ca}");
    let warns = |flags: &str| {
        let member = "--replica-set=localhost:8001 --peer-port=8001 --peer-secret=0123456789abcdef";
        let mut check = Command::new(server_binary());
        check.arg("--check-config").args(member.split(' ')).args(flags.split_whitespace());
        let output = check.output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{text}");
        text.contains("pass between members unencrypted")
    };
    assert_eq!([warns(&tls), warns(&format!("{tls} {peer_tls}")), warns("")], [true, false, false]);
}

#[test]
fn a_daemon_must_be_in_its_list_once_and_a_members_folder_needs_the_list() {
    let (files, mut set) = (Files::new(), ReplicaSet::plan(2, &[]));
    let port = set[0].peer_port.number.to_string();
    for (list, words) in [
        (set[1].address.clone(), "this member's peer-port"),
        (format!("127.0.0.2:{port}"), "is not 127.0.0.1 (bind)"),
        (format!("127.0.0.1:{port},localhost:{port}"), "could be this member"),
    ] {
        assert_contains(&files.refusal(&["--peer-port", &port, "--replica-set", &list]), words);
    }
    set[0].start();
    set[0].stop();
    let refusal = files.refusal(&["--dir", set[0].dir.to_str().unwrap()]);
    assert_contains(&refusal, "belongs to a replica set");
}

#[test]
fn members_check_each_others_certificates() {
    let (files, ours, theirs) = (Files::new(), Authority::new(), Authority::new());
    let install = |number: usize, authority: &Authority| {
        let identity = authority.issue();
        [
            format!("--peer-ca-cert-file={}", files.write("ca", ours.0.pem())),
            format!(
                "--peer-cert-file={}",
                files.write(&format!("{number}.crt"), identity.certificate)
            ),
            format!("--peer-key-file={}", files.write(&format!("{number}.key"), identity.key)),
        ]
    };
    let mut set = ReplicaSet::plan(3, &[]);
    for node in &mut set.nodes {
        node.address = format!("localhost:{}", node.peer_port.number);
    }
    set.relist();
    set[0].flags.extend(install(0, &ours));
    set[1].flags.extend(install(1, &theirs));
    set.nodes.iter_mut().for_each(Node::start);
    for (number, words) in [
        (0, "its certificate was not signed by a CA in peer-ca-cert-file"),
        (0, "it does not use TLS, and this member does"),
        (2, "it uses TLS between members, and this member does not"),
    ] {
        wait_until(words, || set[number].warnings().contains(words));
    }
    let refusal = "refused a peer at 127.0.0.1: its certificate was not signed";
    wait_until(refusal, || set[0].log().contains(refusal));

    install(1, &ours);
    reload(set[1].daemon(), "configuration reloaded");
    set[2].flags.extend(install(2, &ours));
    set[2].start();
    let (leader, value) = (set.wait_until_whole(), "x".repeat(3 << 20));
    set[leader].client().ok(&format!("SET large {value}"));
    set[leader].kill();
    assert!(set[set.leader()].client().ok("GET large").text() == value);
}

#[test]
fn a_follower_relays_to_a_leader_whose_clients_need_certificates() {
    let (files, clients, peers) = (Files::new(), Authority::new(), Authority::new());
    let mut set = ReplicaSet::plan(3, &["--tls-port=0", "--sentinel-port=0", "--sentinel-tls=yes"]);
    for (prefix, authority) in [("tls", &clients), ("peer", &peers)] {
        let Identity { certificate, key } = authority.issue();
        for (name, text) in [("ca-cert", authority.0.pem()), ("cert", certificate), ("key", key)] {
            let setting = format!("{prefix}-{name}-file");
            let flag = format!("--{setting}={}", files.write(&setting, text));
            set.nodes.iter_mut().for_each(|node| node.add_flags(&[&flag]));
        }
    }
    for node in &mut set.nodes {
        node.address = format!("localhost:{}", node.peer_port.number);
    }
    set.relist();
    set.start_all();
    let (follower, identity) = (set.followers()[0], clients.issue());
    let mut connect = |name| {
        Client::over(clients.connect(set[follower].daemon().named_port(name), Some(&identity)))
    };
    let value = "x".repeat(3 << 20);
    let replies = connect("tls_port").pipeline([&format!("SET large {value}"), "GET large"]);
    assert!(replies[1].text() == value);
    let master = connect("sentinel_port").ok("SENTINEL GET-MASTER-ADDR-BY-NAME mymaster");
    assert_eq!(master[0].text(), "localhost");
}
