//! Daemons that form a replica set on loopback, unless a test moves them.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::{Index, IndexMut};
use std::path::{Path, PathBuf};
use std::process::Command;

use socket2::{Domain, Socket, Type};
use tempfile::TempDir;

use crate::{Client, Daemon, PATIENCE, Value, wait_for, wait_until};

/// A port that no other test can be given, even while the daemon that uses it is down. The socket
/// is bound but does not listen, which on Linux lets the daemon bind the port too.
pub struct ReservedPort {
    pub number: u16,
    _socket: Socket,
}

impl Default for ReservedPort {
    fn default() -> Self {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).expect("make a socket");
        socket.set_reuse_address(true).expect("share the port");
        socket.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).expect("bind a loopback port");
        let bound = socket.local_addr().ok().and_then(|it| it.as_socket());
        Self { number: bound.expect("read the bound port").port(), _socket: socket }
    }
}

/// One place in a set. Its ports and its folder stay the same across restarts.
pub struct Node {
    pub port: ReservedPort,
    pub peer_port: ReservedPort,
    /// Where its clients connect.
    pub host: Ipv4Addr,
    /// The file of the network namespace that it runs in, if that is not the test's.
    pub namespace: Option<PathBuf>,
    /// Its name in the set.
    pub address: String,
    pub dir: PathBuf,
    /// What it is given as `--replica-set`.
    pub list: String,
    /// Its other flags. Changes count from its next start.
    pub flags: Vec<String>,
    /// Its environment variables, likewise.
    pub variables: Vec<(String, String)>,
    /// The command with which the harness signs in, such as `AUTH secret`.
    pub sign_in: Option<String>,
    daemon: Option<Daemon>,
}

impl Node {
    /// Starts it, after a kill -9 if it is running. This does not wait for the set.
    pub fn start(&mut self) {
        self.kill();
        let flags = self.all_flags();
        let flags = Vec::from_iter(flags.iter().map(String::as_str));
        self.daemon = Some(Daemon::start_with(&self.dir, &flags, |command| {
            command.envs(self.variables.iter().cloned());
            if let Some(namespace) = &self.namespace {
                *command = in_namespace(namespace, command);
            }
        }));
    }

    /// All that it is started with, but `--dir`.
    pub fn all_flags(&self) -> Vec<String> {
        let (port, peer_port) = (self.port.number.to_string(), self.peer_port.number.to_string());
        let own = ["--port", &port, "--peer-port", &peer_port, "--replica-set", &self.list];
        own.into_iter().map(String::from).chain(self.flags.iter().cloned()).collect()
    }

    pub fn add_flags(&mut self, flags: &[&str]) {
        self.flags.extend(flags.iter().map(ToString::to_string));
    }

    /// Sends SIGKILL, if it is running.
    pub fn kill(&mut self) {
        self.daemon.take().iter_mut().for_each(Daemon::kill);
    }

    /// Sends SIGTERM, expects a clean exit, and gives the log.
    #[track_caller]
    pub fn stop(&mut self) -> String {
        let mut daemon = self.daemon.take().expect("a running member");
        assert!(daemon.terminate().success(), "the member did not stop cleanly");
        daemon.log()
    }

    /// Kills it and removes its folder.
    pub fn wipe(&mut self) {
        self.kill();
        std::fs::remove_dir_all(&self.dir).expect("remove the member's folder");
    }

    /// Whether it has been started, and not stopped or killed since.
    pub fn is_started(&self) -> bool {
        self.daemon.is_some()
    }

    #[track_caller]
    pub fn daemon(&mut self) -> &mut Daemon {
        self.daemon.as_mut().expect("a running member")
    }

    pub fn log(&self) -> String {
        self.daemon.as_ref().map(Daemon::log).unwrap_or_default()
    }

    /// A new RESP2 connection, signed in.
    #[track_caller]
    pub fn client(&self) -> Client {
        wait_for("a member to take a client", || self.try_client())
    }

    pub fn client_address(&self) -> SocketAddr {
        (self.host, self.port.number).into()
    }

    fn try_client(&self) -> Option<Client> {
        let mut client = Client::try_connect_to(self.client_address(), PATIENCE).ok()?;
        if let Some(line) = &self.sign_in {
            client.try_call(&Vec::from_iter(line.split(' '))).ok()?;
        }
        Some(client)
    }

    /// Its `REPLICASET STATUS`. A member closes its connections when its store is replaced, so this
    /// tries again.
    #[track_caller]
    pub fn status(&self) -> Value {
        wait_for("a member's status", || {
            self.try_client()?.try_call(&["REPLICASET", "STATUS"]).ok()
        })
    }

    pub fn role(&self) -> String {
        self.status().field("role").text().to_owned()
    }

    /// The warnings of its status, one to a line.
    pub fn warnings(&self) -> String {
        Vec::from_iter(self.status().field("warnings").items().iter().map(Value::text)).join("\n")
    }
}

/// `nsenter` becomes the program, so signals still reach it.
fn in_namespace(namespace: &Path, command: &Command) -> Command {
    let mut entering = Command::new("nsenter");
    entering.arg(format!("--net={}", namespace.display()));
    entering.arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => entering.env(name, value),
            None => entering.env_remove(name),
        };
    }
    entering
}

/// Nodes by number. Those that run are killed when this is dropped.
///
/// A node that a test has paused answers nothing, so use [`Self::leader_among`] meanwhile.
pub struct ReplicaSet {
    // Declared first so that the processes end before their folders are removed.
    pub nodes: Vec<Node>,
    folder: TempDir,
}

impl ReplicaSet {
    /// Starts `count` members with `flags`, and waits until the set is whole.
    pub fn start(count: usize, flags: &[&str]) -> Self {
        let mut set = Self::plan(count, flags);
        if count == 1 {
            // A set of one forms only from a store that has been written to.
            let lone = Daemon::start_in(&set[0].dir, &[]);
            ["XADD first * n 1", "DEL first"].into_iter().for_each(|it| _ = lone.client().ok(it));
        }
        set.start_all();
        set
    }

    /// Chooses ports and folders, and starts nothing.
    pub fn plan(count: usize, flags: &[&str]) -> Self {
        let folder = TempDir::with_prefix("thalweg-set-").expect("create a temporary folder");
        let mut set = Self { nodes: Vec::new(), folder };
        (0..count).for_each(|_| _ = set.plan_another(flags));
        set.relist();
        set
    }

    /// Plans a node whose list is all the nodes so far, and gives its number.
    pub fn plan_another(&mut self, flags: &[&str]) -> usize {
        let (number, peer_port) = (self.nodes.len(), ReservedPort::default());
        self.nodes.push(Node {
            port: ReservedPort::default(),
            host: Ipv4Addr::LOCALHOST,
            namespace: None,
            address: format!("127.0.0.1:{}", peer_port.number),
            peer_port,
            dir: self.folder.path().join(number.to_string()),
            list: String::new(),
            flags: flags.iter().map(ToString::to_string).collect(),
            variables: Vec::new(),
            sign_in: None,
            daemon: None,
        });
        self.nodes[number].list = self.list();
        number
    }

    /// Gives every node the list of all addresses, after a test has changed one.
    pub fn relist(&mut self) {
        let list = self.list();
        self.nodes.iter_mut().for_each(|node| node.list.clone_from(&list));
    }

    fn list(&self) -> String {
        Vec::from_iter(self.nodes.iter().map(|node| node.address.as_str())).join(",")
    }

    /// Starts the nodes that are not running, and waits until the set is whole.
    pub fn start_all(&mut self) {
        self.nodes.iter_mut().filter(|node| !node.is_started()).for_each(Node::start);
        self.wait_until_whole();
    }

    pub fn started(&self) -> Vec<usize> {
        (0..self.nodes.len()).filter(|&number| self[number].is_started()).collect()
    }

    /// Waits until a running node leads.
    #[track_caller]
    pub fn leader(&self) -> usize {
        self.leader_among(&self.started())
    }

    #[track_caller]
    pub fn leader_among(&self, numbers: &[usize]) -> usize {
        wait_for("a leader", || numbers.iter().copied().find(|&it| self[it].role() == "leader"))
    }

    /// The running nodes other than the leader.
    pub fn followers(&self) -> Vec<usize> {
        let leader = self.leader();
        self.started().into_iter().filter(|&number| number != leader).collect()
    }

    /// Waits until the running nodes are exactly the set, and each has applied all that the leader
    /// has committed. Gives the leader.
    #[track_caller]
    pub fn wait_until_whole(&self) -> usize {
        let leader = wait_for("every member to take its place", || {
            let (leader, started) = (self.leader(), self.started());
            let status = self[leader].status();
            let seats = status.field("members").items();
            let is_seated = |&number: &usize| {
                let own = self[number].status();
                let is_its = |it: &&Value| it.field("id") == own.field("id");
                seats.iter().find(is_its).is_some_and(|it| it.field("state").text() == "ok")
            };
            (seats.len() == started.len() && started.iter().all(is_seated)).then_some(leader)
        });
        let committed = self[leader].status().field("commit-index").integer();
        for number in self.started() {
            wait_until("a member to catch up", || {
                self[number].status().field("applied-index").integer() >= committed
            });
        }
        leader
    }
}

impl Index<usize> for ReplicaSet {
    type Output = Node;

    fn index(&self, number: usize) -> &Node {
        &self.nodes[number]
    }
}

impl IndexMut<usize> for ReplicaSet {
    fn index_mut(&mut self, number: usize) -> &mut Node {
        &mut self.nodes[number]
    }
}
