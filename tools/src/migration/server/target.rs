//! A server that is written, in pipelines.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use thalweg::Name;

use super::commands::{send_step, text};
use super::health;
use super::ledger_file::LedgerFile;
use crate::migration::Result;
use crate::migration::client::{Reply, Server, Wire, pipeline};
use crate::migration::model::{DRAFT_EXPIRY, Found};
use crate::migration::sides::{Abilities, PageVisitor, Side, Span, Step, Target, Withdrawal};

/// A pipeline is sent once it has this many commands, or bytes.
const PIPELINE_COMMANDS: usize = 1000;
const PIPELINE_BYTES: usize = 256 << 10;

pub struct ServerTarget {
    server: Server,
    abilities: Abilities,
    ledger: LedgerFile,
    /// Whose replies are to come, in order, and how many of each key's.
    awaited: VecDeque<(Name, usize)>,
    /// How many of those commands have been sent, and how many are still queued.
    sent: usize,
    queued: usize,
    refusals: BTreeMap<Name, String>,
}

impl ServerTarget {
    pub fn new(mut server: Server) -> Result<Self> {
        if server.is_cluster {
            return Err(server.wire.rejected(
                "this is a node of a Redis Cluster, which export does not write to; export to a \
                 standalone server, and load that into the cluster with \
                 `redis-cli --cluster import`"
                    .into(),
            ));
        }
        health::require_data(&mut server)?;
        // A command without arguments does nothing, and its error tells whether it is known.
        let mut knows = |command: &str| {
            let reply = server.try_call(&[command]);
            reply.map(
                |it| matches!(it, Reply::Error(it) if it.contains("wrong number of arguments")),
            )
        };
        let abilities = Abilities {
            releases: knows("XNACK")?,
            idempotency: knows("XCFGSET")?,
            consumer_times: false,
        };
        let ledger = LedgerFile::of(&server.label);
        let (awaited, refusals) = Default::default();
        Ok(Self { server, abilities, ledger, awaited, sent: 0, queued: 0, refusals })
    }

    pub(in crate::migration) fn send(&mut self, key: &Name, words: &[&[u8]]) -> Result<()> {
        self.server.wire.queue(words);
        self.queued += 1;
        match self.awaited.back_mut() {
            Some((last, count)) if last == key => *count += 1,
            _ => self.awaited.push_back((key.clone(), 1)),
        }
        if self.queued >= PIPELINE_COMMANDS || self.server.wire.queued_bytes() >= PIPELINE_BYTES {
            self.turn()?;
        }
        Ok(())
    }

    /// Sends a pipeline and reads the replies to the one before it, so that the server always has
    /// work while the next is made.
    fn turn(&mut self) -> Result<()> {
        self.server.wire.flush()?;
        for _ in 0..mem::replace(&mut self.sent, mem::take(&mut self.queued)) {
            let error = self.server.wire.skip()?;
            let Some((key, count)) = self.awaited.front_mut() else { break };
            // A key whose time has passed is gone before it can be renamed, as it should be.
            if let Some(message) = error.filter(|it| !it.starts_with("ERR no such key")) {
                self.refusals.entry(key.clone()).or_insert(message);
            }
            *count -= 1;
            self.awaited.pop_front_if(|it| it.1 == 0);
        }
        Ok(())
    }

    /// The server, once every step has been answered.
    pub(in crate::migration) fn settled(&mut self) -> Result<&mut Server> {
        while self.queued + self.sent > 0 {
            self.turn()?;
        }
        Ok(&mut self.server)
    }
}

impl Side for ServerTarget {
    fn select(&mut self, database: u64) -> Result<bool> {
        self.settled()?.select(database)
    }

    fn describe(&mut self, keys: &[Name]) -> Result<Vec<Found>> {
        self.settled()?.describe(keys)
    }

    fn entries(&mut self, spans: &[Span], visit: PageVisitor) -> Result<()> {
        self.settled()?.entries(spans, visit)
    }
}

impl Target for ServerTarget {
    fn abilities(&self) -> Abilities {
        self.abilities
    }

    fn apply(&mut self, key: &Name, step: Step) -> Result<()> {
        if self.refusals.contains_key(key) {
            return Ok(());
        }
        send_step(key, step, &mut |words| self.send(key, words))
    }

    fn refusals(&mut self) -> Result<BTreeMap<Name, String>> {
        self.settled()?;
        Ok(mem::take(&mut self.refusals))
    }

    fn lengths(&mut self, keys: &[Name]) -> Result<Vec<u64>> {
        let ask = |wire: &mut Wire, key: &Name| wire.queue(&[b"XLEN", key]);
        let read = |wire: &mut Wire, _: &Name| Ok(Reply::read(wire)?.number().unwrap_or(0));
        pipeline(&mut self.settled()?.wire, keys, ask, read)
    }

    fn watch(&mut self, withdrawals: &[Withdrawal]) -> Result<bool> {
        let keys = withdrawals.iter().flat_map(|it| [Some(&it.key), it.to.as_ref()]).flatten();
        let words = Vec::from_iter([&b"WATCH"[..]].into_iter().chain(keys.map(|it| &**it)));
        self.settled()?.call(&words).map(|_| true)
    }

    fn withdraw(&mut self, withdrawals: &[Withdrawal]) -> Result<Option<String>> {
        let (wire, expiry) = (&mut self.settled()?.wire, text(DRAFT_EXPIRY));
        wire.queue(&[b"MULTI"]);
        let mut commands = 1;
        for Withdrawal { key, to } in withdrawals {
            match to {
                None => wire.queue(&[b"UNLINK", key]),
                Some(draft) => {
                    wire.queue(&[b"RENAMENX", key, draft]);
                    wire.queue(&[b"PEXPIREAT", draft, &expiry]);
                }
            }
            commands += 1 + usize::from(to.is_some());
        }
        wire.queue(&[b"EXEC"]);
        wire.flush()?;
        let error = (0..commands).try_fold(None, |first, _| wire.skip().map(|it| first.or(it)))?;
        Ok(match Reply::read(wire)? {
            Reply::Nil => Some("the target was written to during the move".into()),
            Reply::Error(message) => Some(error.unwrap_or(message)),
            _ => None,
        })
    }

    fn read_ledger(&mut self) -> Result<Vec<u8>> {
        Ok(self.ledger.read())
    }

    fn write_ledger(&mut self, chunks: &[Vec<u8>], replaces: bool) -> Result<()> {
        self.ledger.write(chunks, replaces);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.refusals().map(drop)
    }
}
