//! Three servers that hold the same data: a replica set, or a Redis with two replicas.

use std::net::{Ipv4Addr, TcpListener};

use anyhow::Result;

use super::launch::Replication;
use super::{Server, Setup, Status};
use crate::patience;
use crate::peer::Peer;

const SIZE: usize = 3;

pub struct Trio {
    pub servers: Vec<Server>,
    peer: Peer,
}

impl Trio {
    /// Starts the servers on empty folders, and waits until all take part.
    pub fn create(peer: Peer, start: impl Fn(Setup) -> Result<Server>) -> Result<Self> {
        let start = |replication| start(Setup { replication, ..Setup::default() });
        let servers = if peer == Peer::Redis {
            let primary = start(Replication::Primary)?;
            let replica = Replication::ReplicaOf(primary.port());
            vec![primary, start(replica.clone())?, start(replica)?]
        } else {
            // A port is held until its member starts, so that nothing else is given it.
            let hold = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
            let held = (0..SIZE).map(|_| Ok((hold()?, hold()?))).collect::<Result<Vec<_>>>()?;
            let addresses = held.iter().map(|(_, peers)| Ok(peers.local_addr()?.to_string()));
            let list = addresses.collect::<Result<Vec<_>>>()?.join(",");
            let members = held.into_iter().map(|(clients, peers)| {
                let (port, peer_port) = (clients.local_addr()?.port(), peers.local_addr()?.port());
                drop((clients, peers));
                start(Replication::Member { port, peer_port, list: list.clone() })
            });
            members.collect::<Result<_>>()?
        };
        let trio = Self { servers, peer };
        trio.catch_up()?;
        if peer == Peer::Redis {
            // A replica rewrites its log after its first copy.
            trio.servers.iter().try_for_each(Server::settle)?;
        }
        Ok(trio)
    }

    /// The position of the server that takes writes, once there is one.
    pub fn leader(&self) -> Result<usize> {
        let mut leader = 0;
        if self.peer != Peer::Redis {
            patience::wait_for("a leader", || {
                for (position, server) in self.running() {
                    if Status::of(server)?.leads() {
                        leader = position;
                        return Ok(true);
                    }
                }
                Ok(false)
            })?;
        }
        Ok(leader)
    }

    /// The highest term that a member of a replica set knows.
    pub fn term(&self) -> Result<u64> {
        self.highest("term")
    }

    /// Waits until every server takes part, and holds all that has been acknowledged so far.
    pub fn catch_up(&self) -> Result<()> {
        if self.peer == Peer::Redis {
            let mut primary = self.servers[0].admin()?;
            // WAITAOF waits for its own connection's last write, so that needs one.
            primary.call("SET barrier 1")?;
            return patience::wait_for("Redis's replicas to catch up", || {
                Ok(primary.call("WAITAOF 1 2 20")?.sum == SIZE as i64)
            });
        }
        let committed = self.highest("commit-index")?;
        patience::wait_for("every member to catch up", || self.is_whole(committed))
    }

    /// Whether the leader counts on all three members, and each has applied the entry at `index`.
    pub fn is_whole(&self, index: u64) -> Result<bool> {
        let statuses = self.statuses()?;
        let Some(leader) = statuses.iter().find(|status| status.leads()) else {
            return Ok(false);
        };
        // A wiped member has a new ID, and the leader may still think well of its old one.
        let voters = leader.fit_voters();
        let mut whole = voters.len() == SIZE && statuses.len() == SIZE;
        for status in &statuses {
            whole &= voters.contains(&status.id())
                && status.number("term")? == leader.number("term")?
                && status.number("applied-index")? >= index;
        }
        Ok(whole)
    }

    fn highest(&self, name: &str) -> Result<u64> {
        self.statuses()?.iter().try_fold(0, |most, status| Ok(status.number(name)?.max(most)))
    }

    fn statuses(&self) -> Result<Vec<Status>> {
        self.running().map(|(_, server)| Status::of(server)).collect()
    }

    fn running(&self) -> impl Iterator<Item = (usize, &Server)> {
        self.servers.iter().enumerate().filter(|(_, server)| server.pid().is_ok())
    }
}
