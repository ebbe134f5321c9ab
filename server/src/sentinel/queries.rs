//! SENTINEL, INFO and ROLE, as a Sentinel answers them.

use super::Sentinel;
use super::reports::{self, Fields};
use crate::REDIS_VERSION;
use crate::protocol::error::{CommandError, CommandResult, abridged};
use crate::protocol::reply::Reply;
use crate::replication::Topology;
use crate::resp::Args;

const NO_SUCH_MASTER: CommandError = CommandError::new("ERR No such master with that name");
const NO_LEADER: CommandError = CommandError::new(
    "MASTERDOWN the replica set has no leader, or this member is cut off from it",
);

/// The subcommands that take the set's name.
const NAMED: &[&str] =
    &["get-master-addr-by-name", "master", "replicas", "slaves", "sentinels", "ckquorum"];

const HELP: &[&str] = &[
    "CKQUORUM name",
    "    Says whether this member is in touch with a majority.",
    "GET-MASTER-ADDR-BY-NAME name",
    "    Gives the leader's host and port, if there is a leader.",
    "MASTER name",
    "    Describes the leader.",
    "MASTERS",
    "    The same, as a list that is empty if there is no leader.",
    "MYID",
    "    Gives this member's ID.",
    "REPLICAS name",
    "    Describes the other members. SLAVES does the same.",
    "SENTINELS name",
    "    Describes the other members' Sentinel ports.",
];

impl Sentinel {
    pub(super) fn query(&self, args: Args<'_>, reply: &mut Reply) -> CommandResult {
        let subcommand = String::from_utf8_lossy(args.at(1)).to_ascii_lowercase();
        let topology = Topology::of(&self.set);
        let master = topology.leader.as_ref().map(|it| reports::master(&self.name, &topology, it));
        let is_ours = args.at(2) == self.name.as_bytes();
        match (subcommand.as_str(), args.len()) {
            ("help", 2) => reply.help("SENTINEL", HELP),
            ("myid", 2) => reply.bulk(reports::run_id(topology.id)),
            ("masters", 2) => encode_all(master.as_slice(), reply),
            ("get-master-addr-by-name", 3) => match topology.leader.filter(|_| is_ours) {
                Some(it) => reply.bulks([it.address.host, it.address.port.to_string()].iter()),
                None => reply.null_array(),
            },
            (name, 3) if NAMED.contains(&name) && !is_ours => return Err(NO_SUCH_MASTER),
            ("master", 3) => encode(&master.ok_or(NO_LEADER)?, reply),
            ("replicas" | "slaves", 3) => encode_all(&reports::replicas(&topology), reply),
            ("sentinels", 3) => encode_all(&reports::other_sentinels(&topology), reply),
            ("ckquorum", 3) if master.is_some() => reply.status("OK a majority has a leader"),
            ("ckquorum", 3) => return Err(CommandError::new("NOQUORUM no leader is in reach")),
            ("failover" | "monitor" | "remove" | "set" | "reset" | "config", _) => {
                return Err(CommandError::new(
                    "ERR this port only reports; change the set with REPLICASET on a client port",
                ));
            }
            (name, _) if NAMED.contains(&name) || matches!(name, "help" | "myid" | "masters") => {
                let text = format!("ERR wrong number of arguments for 'sentinel|{name}' command");
                return Err(CommandError::formatted(text));
            }
            _ => {
                let template = "ERR unknown subcommand '{}'. Try SENTINEL HELP.";
                return Err(CommandError::quoting(template, &[abridged(args.at(1))]));
            }
        }
        Ok(())
    }

    pub(super) fn role(&self, reply: &mut Reply) {
        reply.array(2);
        reply.bulk("sentinel");
        reply.bulks([&self.name].into_iter());
    }

    pub(super) fn info(&self, args: Args<'_>, reply: &mut Reply) {
        let topology = Topology::of(&self.set);
        let server = format!(
            "redis_version:{REDIS_VERSION}\r\nthalweg_version:{}\r\nredis_mode:sentinel\r\nrun_id:{}",
            env!("CARGO_PKG_VERSION"),
            reports::run_id(topology.id),
        );
        let mut sentinel = format!("sentinel_masters:{}", u8::from(topology.leader.is_some()));
        if let Some(leader) = &topology.leader {
            sentinel += &format!(
                "\r\nmaster0:name={},status=ok,address={},slaves={},sentinels={}",
                self.name,
                leader.address,
                topology.followers.len(),
                reports::other_sentinels(&topology).len() + 1,
            );
        }
        let clients = format!("connected_clients:{}", self.clients.count());
        let asks = |name: &str| (1..args.len()).any(|at| args.is(at, name));
        let wants_all = args.len() == 1 || ["all", "default", "everything"].into_iter().any(asks);
        let sections = [("Server", server), ("Clients", clients), ("Sentinel", sentinel)];
        let wanted = sections.iter().filter(|(name, _)| wants_all || asks(name));
        let texts = Vec::from_iter(wanted.map(|(name, text)| format!("# {name}\r\n{text}\r\n")));
        reply.text(texts.join("\r\n"));
    }
}

fn encode(fields: &Fields, reply: &mut Reply) {
    reply.map(fields.len());
    for (name, value) in fields {
        reply.bulk(name);
        reply.bulk(value);
    }
}

fn encode_all(instances: &[Fields], reply: &mut Reply) {
    reply.array(instances.len());
    instances.iter().for_each(|fields| encode(fields, reply));
}
