//! Each server's command line. Whatever is not set here stays at that server's default.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::peer::Peer;

/// Guards nothing: these servers listen on loopback, hold made-up data and live for seconds.
pub const PASSWORD: &str = "benchmark-password";
pub const USER: &str = "benchmark";
/// Key patterns and categories, so that every command takes the full check.
pub const USER_RULES: &str = "on ~orders ~ticks ~ticks:* +@stream +@connection +@transaction";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fsync {
    #[default]
    Always,
    EverySecond,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    #[default]
    Open,
    /// The server has a password, and the load signs in as an ACL user.
    AclUser,
}

#[derive(Clone, Default)]
pub enum Replication {
    #[default]
    Alone,
    /// A member of a Thalweg replica set, which keeps its ports over restarts.
    Member { port: u16, peer_port: u16, list: String },
    /// A Redis that will have replicas.
    Primary,
    /// A replica of the Redis at this port.
    ReplicaOf(u16),
}

#[derive(Clone, Default)]
pub struct Setup {
    pub fsync: Fsync,
    pub access: Access,
    pub open_files: Option<u32>,
    /// The `cgroup.procs` file to join.
    pub cgroup: Option<PathBuf>,
    pub replication: Replication,
}

impl Setup {
    pub(super) fn command(&self, peer: Peer, program: &Path, data: &Path, port: u16) -> Command {
        let mut command = self.confined(program);
        command.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--dir"]).arg(data);
        let (policy, synced) = match self.fsync {
            Fsync::Always => ("always", "yes"),
            Fsync::EverySecond => ("everysec", "no"),
        };
        match peer {
            Peer::Thalweg | Peer::Baseline => command.args(["--appendfsync", policy]),
            Peer::Redis => {
                command.args(["--appendonly", "yes", "--appendfsync", policy, "--save", ""])
            }
            Peer::Kvrocks => {
                command.args(["--rocksdb.write_options.sync", synced, "--log-dir", "stdout"])
            }
        };
        match &self.replication {
            Replication::Alone => &mut command,
            Replication::Member { peer_port, list, .. } => {
                command.args(["--peer-port", &peer_port.to_string(), "--replica-set", list])
            }
            // This only spares five seconds before the first, empty copy.
            Replication::Primary => command.args(["--repl-diskless-sync-delay", "0"]),
            Replication::ReplicaOf(port) => {
                command.args(["--replicaof", "127.0.0.1", &port.to_string()])
            }
        };
        if self.access == Access::AclUser {
            command.args(["--requirepass", PASSWORD]);
        }
        command
    }

    /// A shell takes on the limits and then becomes the server, so they hold from its first page.
    fn confined(&self, program: &Path) -> Command {
        let mut steps = Vec::new();
        steps.extend(self.open_files.map(|limit| format!("ulimit -n {limit}")));
        steps.extend(self.cgroup.as_ref().map(|_| r#"echo $$ > "$BENCH_CGROUP""#.to_owned()));
        if steps.is_empty() {
            return Command::new(program);
        }
        let mut shell = Command::new("sh");
        shell.envs(self.cgroup.iter().map(|procs| ("BENCH_CGROUP", procs)));
        shell.arg("-c").arg(steps.join(" && ") + r#" && exec "$0" "$@""#).arg(program);
        shell
    }
}
