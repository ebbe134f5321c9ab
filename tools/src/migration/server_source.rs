//! Reads streams from a Redis server, a page at a time.

use std::collections::BTreeMap;

use redis::{cmd, pipe};
use thalweg::{Id, Name};

use super::Result;
use super::connection::Server;
use super::model::{EntryVisitor, Group, Key, Listing, Pending, Source, StreamMetadata};
use super::reply::Reply;

/// The most keys, entries or pending entries in one reply.
const PAGE: usize = 1000;
/// Pages of entries start small, and grow only while they stay below this.
const PAGE_BYTES: usize = 1 << 20;

impl Source for Server {
    fn databases(&mut self) -> Result<Vec<u64>> {
        let lines = self.info("keyspace")?.into_keys();
        let mut numbers =
            Vec::from_iter(lines.filter_map(|it| it.strip_prefix("db")?.parse().ok()));
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn list(&mut self, database: u64, pattern: &[u8]) -> Result<Listing> {
        self.select(database)?;
        let (mut listing, mut cursor) = (Listing::default(), Name::new("0"));
        loop {
            let mut scan = cmd("SCAN");
            scan.arg(&*cursor).arg("MATCH").arg(pattern);
            let page = self.call(scan.arg("COUNT").arg(PAGE))?;
            let (keys, mut types) = (Reply(&page).at(1)?, pipe());
            for key in keys.items()? {
                types.cmd("TYPE").arg(key.bytes()?);
            }
            for (key, kind) in keys.items()?.zip(Reply(&self.call_all(&types)?).items()?) {
                let (key, kind) = (key.name()?, kind.text()?);
                if kind == "stream" {
                    listing.streams.insert(key);
                } else if kind != "none" {
                    listing.add_other(kind, key);
                }
            }
            cursor = Reply(&page).at(0)?.name()?;
            if cursor == *"0" {
                return Ok(listing);
            }
        }
    }

    fn metadata(&mut self, key: &Key) -> Result<Option<StreamMetadata>> {
        self.select(key.database)?;
        let mut describe = cmd("XINFO");
        describe.arg("STREAM").arg(&*key.name);
        let Some(info) = self.call_if_there(describe.arg(&["FULL", "COUNT", "1"]))? else {
            return Ok(None);
        };
        let (info, mut groups) = (Reply(&info), BTreeMap::new());
        for group in info.field("groups")?.items()? {
            let name = group.field("name")?.name()?;
            groups.insert(name.clone(), self.group(key, &name, group)?);
        }
        // Redis 6.2 lacks the counters. They get the values that Redis gives them when it loads a
        // 6.2 file.
        let length = info.field("length")?.number()?;
        let max_deleted = info.optional("max-deleted-entry-id")?;
        let seconds = info.optional_number("idmp-duration")?;
        Ok(Some(StreamMetadata {
            length,
            last_id: info.field("last-generated-id")?.id()?,
            max_deleted: max_deleted.map_or(Ok(Id::MIN), Reply::id)?,
            entries_added: info.optional_number("entries-added")?.unwrap_or(length),
            expires_at: self.expires_at(key)?,
            groups,
            idempotency_window: seconds.zip(info.optional_number("idmp-maxsize")?),
            has_idempotency: info.optional_number("iids-tracked")?.unwrap_or(0) > 0,
            has_policies: false,
        }))
    }

    fn entries(&mut self, key: &Key, last: Id, visit: EntryVisitor) -> Result<()> {
        self.select(key.database)?;
        let (mut next, mut count) = (Some(Id::MIN), 8);
        while let Some(first) = next.take() {
            let mut range = cmd("XRANGE");
            range.arg(&*key.name).arg(&[first.to_string(), last.to_string()]);
            let Some(page) = self.call_if_there(range.arg("COUNT").arg(count))? else {
                break;
            };
            let mut bytes = 0;
            for entry in Reply(&page).items()? {
                let (id, mut fields) = (entry.at(0)?.id()?, Vec::new());
                for (name, value) in entry.at(1)?.pairs()? {
                    let (name, value) = (name.bytes()?, value.bytes()?);
                    bytes += name.len() + value.len();
                    fields.push((name, value));
                }
                visit(id, &fields)?;
                next = id.next().filter(|next| *next <= last);
            }
            count = (count * PAGE_BYTES / bytes.max(1)).clamp(1, PAGE.min(count * 4));
        }
        Ok(())
    }
}

/// One row of XPENDING.
struct PendingRow {
    id: Id,
    /// The idle time, or -1 if the entry was released to the group.
    idle_ms: i64,
    deliveries: u64,
}

impl Server {
    fn expires_at(&mut self, key: &Key) -> Result<Option<u64>> {
        if self.version >= (7, 0) {
            let time = self.call(cmd("PEXPIRETIME").arg(&*key.name))?;
            return Ok(Reply(&time).integer()?.try_into().ok());
        }
        let replies = self.call_all(pipe().atomic().cmd("TIME").cmd("PTTL").arg(&*key.name))?;
        let (time, left) = (Reply(&replies).at(0)?, Reply(&replies).at(1)?.integer()?);
        let now = time.at(0)?.number()?.saturating_mul(1000);
        let now = now.saturating_add(time.at(1)?.number()? / 1000);
        Ok(u64::try_from(left).ok().map(|it| now.saturating_add(it)))
    }

    fn group(&mut self, key: &Key, name: &Name, info: Reply) -> Result<Group> {
        let mut group = Group {
            cursor: info.field("last-delivered-id")?.id()?,
            entries_read: info.optional_number("entries-read")?,
            consumers: Default::default(),
            pending: BTreeMap::new(),
        };
        for consumer in info.field("consumers")?.items()? {
            let owner = consumer.field("name")?.name()?;
            if let Some(first) = consumer.field("pending")?.items()?.next() {
                let known = (first.at(0)?.id()?, first.at(1)?.number()?);
                self.read_owned(key, name, &owner, known, &mut group.pending)?;
            }
            group.consumers.insert(owner);
        }
        if info.optional_number("nacked-count")?.unwrap_or(0) > 0 {
            self.read_released(key, name, &mut group.pending)?;
        }
        Ok(group)
    }

    /// XPENDING can be paged but gives only idle times, and XINFO gives delivery
    /// times but only from the start. So each page begins with a row whose time is
    /// `known`, which tells the exact moment that its idle times were taken at.
    fn read_owned(
        &mut self,
        key: &Key,
        group: &Name,
        owner: &Name,
        mut known: (Id, u64),
        pending: &mut BTreeMap<Id, Pending>,
    ) -> Result<()> {
        loop {
            let rows = self.pending_page(key, group, known.0, Some(owner))?;
            let Some(first) = rows.first() else {
                return Ok(());
            };
            let now = known.1.saturating_add_signed(first.idle_ms);
            for row in &rows {
                known = (row.id, now.saturating_sub_signed(row.idle_ms));
                let owned = Pending {
                    owner: Some(owner.clone()),
                    delivered_at: known.1,
                    deliveries: row.deliveries,
                };
                pending.insert(row.id, owned);
            }
            if rows.len() < PAGE {
                return Ok(());
            }
        }
    }

    fn read_released(
        &mut self,
        key: &Key,
        group: &Name,
        pending: &mut BTreeMap<Id, Pending>,
    ) -> Result<()> {
        let mut next = Some(Id::MIN);
        while let Some(first) = next {
            let rows = self.pending_page(key, group, first, None)?;
            next = rows.get(PAGE - 1).and_then(|last| last.id.next());
            for row in rows.iter().filter(|row| row.idle_ms < 0) {
                pending.entry(row.id).or_insert(Pending {
                    owner: None,
                    delivered_at: 0,
                    deliveries: row.deliveries,
                });
            }
        }
        Ok(())
    }

    fn pending_page(
        &mut self,
        key: &Key,
        group: &Name,
        first: Id,
        owner: Option<&Name>,
    ) -> Result<Vec<PendingRow>> {
        let mut list = cmd("XPENDING");
        list.arg(&*key.name).arg(&**group).arg(first.to_string());
        list.arg("+").arg(PAGE).arg(owner.map(|it| &**it));
        let Some(page) = self.call_if_there(&list)? else {
            return Ok(Vec::new());
        };
        let parse = |row: Reply| {
            Ok(PendingRow {
                id: row.at(0)?.id()?,
                idle_ms: row.at(2)?.integer()?,
                deliveries: row.at(3)?.number()?,
            })
        };
        Reply(&page).items()?.map(parse).collect()
    }
}
