//! A network namespace for each member, on a bridge in the sandbox, where the clients are.

use std::fs::File;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use thalweg_tests::{Node, output_of};

use crate::sandbox::Sandbox;

pub struct Network {
    /// Each namespace is mounted on a file here, until the sandbox ends.
    folder: TempDir,
    peer_ports: Vec<u16>,
}

impl Network {
    pub fn new(_: &Sandbox) -> Self {
        run("ip link set lo up");
        run("ip link add name switch up type bridge");
        run("ip address add 10.0.0.254/24 dev switch");
        // Packets that are sent here vanish, and their sender gets no error.
        run("ip link add name sink up type veth peer name void");
        run("ip link set void up");
        Self { folder: TempDir::new().unwrap(), peer_ports: Vec::new() }
    }

    /// Gives the next member its namespace and its address.
    pub fn attach(&mut self, node: &mut Node) {
        let member = self.peer_ports.len();
        let (path, host, port) = (self.namespace(member), host(member), node.peer_port.number);
        File::create(&path).unwrap();
        let file = path.display().to_string();
        let with_file = |line: &str| {
            let mut words = line.split(' ').map(|it| it.replace("FILE", &file));
            output_of(Command::new(words.next().unwrap()).args(words));
        };
        with_file("unshare --net=FILE ip link set lo up");
        with_file(&format!("ip link add name port{member} type veth peer name eth0 netns FILE"));
        with_file(&format!("nsenter --net=FILE ip address add {host}/24 dev eth0"));
        with_file("nsenter --net=FILE ip link set eth0 up");
        run(&format!("ip link set port{member} up master switch"));
        run(&format!("tc qdisc add dev port{member} ingress"));

        node.add_flags(&["--bind", &host.to_string(), "--protected-mode", "no"]);
        node.add_flags(&["--peer-secret", "only-for-this-test"]);
        (node.host, node.namespace, node.address) = (host, Some(path), format!("{host}:{port}"));
        self.peer_ports.push(port);
    }

    fn namespace(&self, member: usize) -> PathBuf {
        self.folder.path().join(member.to_string())
    }

    /// Drops every packet between two members. Clients still reach both.
    pub fn cut(&self, one: usize, other: usize) {
        drop_packets(one, other, "");
        drop_packets(other, one, "");
    }

    /// Drops the messages of `from` to `to`, and lets those of `to` through, as a firewall might.
    /// TCP needs packets in both directions, so this goes by who made the connection.
    pub fn cut_one_way(&self, from: usize, to: usize) {
        drop_packets(from, to, &format!("match ip dport {} 0xffff", self.peer_ports[to]));
    }

    pub fn heal(&self) {
        for member in 0..self.peer_ports.len() {
            run(&format!("tc filter delete dev port{member} ingress"));
        }
    }
}

fn host(member: usize) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, 0, member as u8 + 1)
}

/// Small kernels lack netfilter and tc's own action for dropping, but can redirect.
fn drop_packets(from: usize, to: usize, condition: &str) {
    let filter = format!("protocol ip u32 match ip dst {} {condition}", host(to));
    run(&format!(
        "tc filter add dev port{from} ingress {filter} action mirred egress redirect dev sink"
    ));
}

fn run(line: &str) {
    let mut words = line.split_whitespace();
    output_of(Command::new(words.next().unwrap()).args(words));
}
