//! A server that is read: a standalone one, or every master of a cluster.

use std::collections::BTreeSet;
use std::mem;

use thalweg::rdb::Idempotency;
use thalweg::{KeyType, Name};

use super::cluster::{SlotMap, is_resharding};
use super::{health, records, values};
use crate::migration::Result;
use crate::migration::client::{Server, Token};
use crate::migration::digest::Chain;
use crate::migration::model::Found;
use crate::migration::sides::{ElementVisitor, Listing, Origin, PageVisitor, Side, Source, Span};
use crate::outcome::Failure;

pub struct ServerSource {
    /// In the order of the map's masters. There is at least one.
    shards: Vec<Server>,
    slots: SlotMap,
    origin: Origin,
    dump_budget: u64,
}

impl ServerSource {
    pub fn new(server: Server) -> Result<Self> {
        let address = Chain::default().bytes(&server.label).0;
        let mut source = Self {
            shards: vec![server],
            slots: SlotMap::default(),
            origin: Origin { address, instance: address },
            dump_budget: 0,
        };
        source.refresh()?;
        let runs = source.shards.iter().map(|it| &it.run_id).filter(|it| !it.is_empty());
        let runs = BTreeSet::from_iter(runs);
        if !runs.is_empty() {
            source.origin.instance = runs.into_iter().fold(Chain::default(), Chain::bytes).0;
        }
        Ok(source)
    }

    /// Lets it DUMP streams of this many bytes in all, for their idempotency records.
    pub fn dumping(self, dump_budget: u64) -> Self {
        Self { dump_budget, ..self }
    }

    pub fn shards(&mut self) -> &mut [Server] {
        &mut self.shards
    }

    /// Calls `visit` for each shard, with the items that are its own and their positions.
    fn each_shard<T: Clone>(
        &mut self,
        items: &[T],
        key: fn(&T) -> &Name,
        mut visit: impl FnMut(&mut Server, &[T], &[usize]) -> Result<()>,
    ) -> Result<()> {
        let mut shares = vec![(Vec::new(), Vec::new()); self.shards.len()];
        for (position, item) in items.iter().enumerate() {
            let (own, positions) = &mut shares[self.slots.owner(key(item))];
            own.push(item.clone());
            positions.push(position);
        }
        let mut shares = self.shards.iter_mut().zip(shares);
        shares.try_for_each(|(shard, (own, positions))| visit(shard, &own, &positions))
    }

    /// Asks each key's shard, and gives the answers in the order of the keys.
    fn ask<R>(
        &mut self,
        keys: &[Name],
        mut ask: impl FnMut(&mut Server, &[Name]) -> Result<Vec<R>>,
    ) -> Result<Vec<R>> {
        let mut answers = Vec::with_capacity(keys.len());
        self.each_shard(
            keys,
            |key| key,
            |shard, keys, positions| {
                ask(shard, keys).map(|own| answers.extend(positions.iter().copied().zip(own)))
            },
        )?;
        answers.sort_by_key(|it| it.0);
        Ok(answers.into_iter().map(|it| it.1).collect())
    }
}

impl Side for ServerSource {
    fn select(&mut self, database: u64) -> Result<bool> {
        self.shards.iter_mut().try_fold(true, |all, shard| Ok(shard.select(database)? && all))
    }

    fn describe(&mut self, keys: &[Name]) -> Result<Vec<Found>> {
        self.ask(keys, |shard, keys| {
            let mut found = shard.describe(keys)?;
            if shard.is_thalweg {
                super::describe::find_policies(&mut shard.wire, keys, &mut found)?;
            }
            Ok(found)
        })
    }

    fn entries(&mut self, spans: &[Span], visit: PageVisitor) -> Result<()> {
        self.each_shard(
            spans,
            |span| span.key,
            |shard, spans, positions| {
                shard.entries(spans, &mut |index, page| visit(positions[index], page))
            },
        )
    }
}

impl Source for ServerSource {
    fn origin(&self) -> Origin {
        self.origin
    }

    fn databases(&mut self) -> Result<Vec<u64>> {
        let mut numbers = BTreeSet::new();
        for shard in &mut self.shards {
            numbers.extend(health::keyspaces(shard)?.into_keys());
        }
        Ok(Vec::from_iter(numbers))
    }

    fn list(&mut self, pattern: &[u8]) -> Result<Listing> {
        let (mut keys, mut unlisted) = (Vec::new(), 0);
        for shard in &mut self.shards {
            let before = lasting_keys(shard)?;
            let own = scan(shard, pattern)?;
            // Redis shows every user every name, but a proxy in front of it may not.
            if pattern == b"*" {
                unlisted += before.min(lasting_keys(shard)?).saturating_sub(own.len() as u64);
            }
            keys.extend(own);
        }
        keys.sort();
        keys.dedup();
        Ok(Listing { keys, unlisted })
    }

    fn elements(&mut self, keys: &[(Name, KeyType)], visit: ElementVisitor) -> Result<()> {
        self.each_shard(
            keys,
            |key| &key.0,
            |shard, keys, positions| {
                let visit: ElementVisitor = &mut |index, element| visit(positions[index], element);
                values::read(&mut shard.wire, keys, false, visit).map(drop)
            },
        )
    }

    fn records(&mut self, keys: &[Name]) -> Result<Vec<Option<Idempotency>>> {
        let mut budget = self.dump_budget;
        let records =
            self.ask(keys, |shard, keys| records::read(&mut shard.wire, keys, &mut budget));
        self.dump_budget = budget;
        records
    }

    /// A cluster's slots may have moved, or a replica have become their master.
    fn refresh(&mut self) -> Result<()> {
        if self.shards[0].is_cluster {
            let slots = SlotMap::read(&mut self.shards[0])?;
            let is_connected = |address| self.shards.iter().any(|it| it.url.address == address);
            let new = slots.masters.iter().filter(|it| !is_connected((*it).clone()));
            let new = new.map(|it| self.shards[0].connect_to(it.clone()));
            let mut shards = new.collect::<Result<Vec<_>>>()?;
            shards.extend(mem::take(&mut self.shards));
            let position =
                |it: &Server| slots.masters.iter().position(|master| *master == it.url.address);
            shards.retain(|it| position(it).is_some());
            shards.sort_by_key(position);
            (self.shards, self.slots) = (shards, slots);
        }
        self.shards.iter_mut().try_for_each(health::require_data)
    }

    fn doubts(&mut self) -> Result<Vec<String>> {
        let mut doubts = Vec::new();
        for shard in &mut self.shards {
            doubts.extend(health::wait_for_replica(shard)?);
            doubts.extend(health::unreadable_redriven_entries(shard)?);
            if shard.is_cluster && is_resharding(shard)? {
                doubts.push(format!(
                    "{} is moving a slot to or from another shard",
                    shard.url.address
                ));
            }
        }
        Ok(doubts)
    }
}

fn lasting_keys(server: &mut Server) -> Result<u64> {
    Ok(health::keyspaces(server)?.get(&server.selected()).map_or(0, |it| it.lasting_keys()))
}

/// The keys that match, in order and each once.
fn scan(server: &mut Server, pattern: &[u8]) -> Result<Vec<Name>> {
    let (wire, mut keys, mut cursor) = (&mut server.wire, Vec::new(), Name::new("0"));
    loop {
        wire.queue(&[b"SCAN", &cursor, b"MATCH", pattern, b"COUNT", b"2000"]);
        wire.flush()?;
        match wire.token()? {
            Token::Array(2) => cursor = Name::new(wire.bytes()?),
            Token::Error(message) => return Err(wire.rejected(message)),
            _ => return Err(Failure::Reply("a page of keys")),
        }
        for _ in 0..wire.array()? {
            keys.push(Name::new(wire.bytes()?));
        }
        if cursor == *"0" {
            keys.sort_unstable();
            keys.dedup();
            return Ok(keys);
        }
    }
}
