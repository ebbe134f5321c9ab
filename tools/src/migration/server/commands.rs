//! The commands that make each step on a server.

use std::collections::BTreeSet;

use thalweg::rdb::{GroupState, Pending, Value};
use thalweg::{Id, Name};

use crate::migration::Result;
use crate::migration::model::{DRAFT_EXPIRY, Outline, draft_of};
use crate::migration::sides::Step;

/// The most IDs in one command.
const MAX_IDS: usize = 1000;

/// Sends one command.
pub type Send<'a> = &'a mut dyn FnMut(&[&[u8]]) -> Result<()>;

pub fn send_step(key: &Name, step: Step, send: Send) -> Result<()> {
    let draft = draft_of(key);
    let mut to = Draft { name: &draft, send };
    match step {
        Step::Put(Value::String(string), None) => to.send(&[b"SET", key, string, b"NX"]),
        Step::Put(Value::String(string), Some(time)) => {
            to.send(&[b"SET", key, string, b"NX", b"PXAT", &text(time)])
        }
        Step::Put(value, expires_at) => {
            to.atomically(|to| to.extend(value).and_then(|()| to.publish(key, expires_at)))
        }
        Step::Extend(value) => to.atomically(|to| to.extend(value).and_then(|()| to.mark())),
        Step::Create(groups) => to.create(groups),
        // A draft that has been evicted must not come back without its mark.
        Step::Append(page) => {
            let mut words: Vec<&[u8]> = Vec::new();
            let ids = Vec::from_iter(page.iter().map(|(id, _)| id_text(id)));
            page.iter().zip(&ids).try_for_each(|((_, fields), id)| {
                words.clear();
                words.extend([b"XADD", &*draft, b"NOMKSTREAM", id]);
                words.extend(fields.flat_map(|(name, value)| [name, value]));
                to.send(&words)
            })
        }
        Step::Trim(Some(first)) => to.send(&[b"XTRIM", &draft, b"MINID", &id_text(first)]),
        Step::Trim(None) => to.send(&[b"XTRIM", &draft, b"MAXLEN", b"0"]),
        Step::Delete(ids) => to.with_ids(&[b"XDEL", &draft], ids, &[]),
        Step::PutGroup { group, is_new } => to.put_group(group, is_new),
        Step::RemoveGroup(group) => to.send(&[b"XGROUP", b"DESTROY", &draft, group]),
        Step::RemoveConsumer(group, name) => {
            to.send(&[b"XGROUP", b"DELCONSUMER", &draft, group, name])
        }
        Step::Acknowledge(group, ids) => to.with_ids(&[b"XACK", &draft, group], ids, &[]),
        Step::SetWindow(seconds, keys) => {
            let [seconds, keys] = [seconds, keys].map(text);
            to.send(&[b"XCFGSET", &draft, b"IDMP-DURATION", &seconds, b"IDMP-MAXSIZE", &keys])
        }
        Step::SetCounters(outline) => to.set_counters(outline),
        Step::Publish(expires_at) => to.atomically(|to| to.publish(key, expires_at)),
        Step::Discard => to.send(&[b"UNLINK", &draft]),
        Step::Records(idempotency) => idempotency.records.iter().try_for_each(|it| {
            to.send(&[b"XIDMPRECORD", key, &it.producer, &it.key, &id_text(it.id)])
        }),
    }
}

struct Draft<'a, 's> {
    name: &'a [u8],
    send: Send<'s>,
}

impl Draft<'_, '_> {
    fn send(&mut self, words: &[&[u8]]) -> Result<()> {
        (self.send)(words)
    }

    fn atomically(&mut self, commands: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.send(&[b"MULTI"])?;
        commands(self)?;
        self.send(&[b"EXEC"])
    }

    fn with_ids(&mut self, before: &[&[u8]], ids: &[Id], after: &[&[u8]]) -> Result<()> {
        ids.chunks(MAX_IDS).try_for_each(|ids| {
            let ids = Vec::from_iter(ids.iter().copied().map(id_text));
            self.send(&[before, &Vec::from_iter(ids.iter().map(|it| &**it)), after].concat())
        })
    }

    fn mark(&mut self) -> Result<()> {
        self.send(&[b"PEXPIREAT", self.name, &text(DRAFT_EXPIRY)])
    }

    /// The expiry is set on the draft, because another client may have taken the key.
    fn publish(&mut self, key: &Name, expires_at: Option<u64>) -> Result<()> {
        match expires_at {
            Some(time) => self.send(&[b"PEXPIREAT", self.name, &text(time)])?,
            None => self.send(&[b"PERSIST", self.name])?,
        }
        self.send(&[b"RENAMENX", self.name, key])?;
        self.send(&[b"UNLINK", self.name])
    }

    fn extend(&mut self, value: &Value) -> Result<()> {
        let scores: Vec<String>;
        let (command, items): (&[u8], Vec<&[u8]>) = match value {
            Value::String(string) => (b"SET", vec![string]),
            Value::List(items) => (b"RPUSH", items.iter().collect()),
            Value::Set(items) => (b"SADD", items.iter().collect()),
            Value::Hash(items) => (b"HSET", items.iter().collect()),
            Value::SortedSet(items) => {
                scores = items.scores().map(|(_, score)| format!("{score:e}")).collect();
                let pairs = scores.iter().zip(items.scores());
                (
                    b"ZADD",
                    pairs.flat_map(|(score, (member, _))| [score.as_bytes(), member]).collect(),
                )
            }
        };
        self.send(&[&[command, self.name], &items[..]].concat())
    }

    /// Only a live entry can be made pending, but some pending entries have been deleted from the
    /// source. So a placeholder is appended and made pending for each, and all placeholders are
    /// trimmed before the real entries come. Deleting them would raise the highest deleted ID.
    fn create(&mut self, groups: &[GroupState]) -> Result<()> {
        let name = self.name;
        self.atomically(|to| {
            to.send(&[b"XGROUP", b"CREATE", name, b"thalweg", b"0", b"MKSTREAM"])?;
            to.send(&[b"XGROUP", b"DESTROY", name, b"thalweg"])?;
            to.mark()
        })?;
        let ids = BTreeSet::from_iter(groups.iter().flat_map(|it| &it.pending).map(|row| row.id));
        for id in &ids {
            self.send(&[b"XADD", name, b"NOMKSTREAM", &id_text(*id), b"", b""])?;
        }
        groups.iter().try_for_each(|group| self.put_group(group, true))?;
        if !ids.is_empty() {
            self.send(&[b"XTRIM", name, b"MAXLEN", b"0"])?;
            self.send(&[b"XSETID", name, b"0-0"])?;
        }
        Ok(())
    }

    fn put_group(&mut self, group: &GroupState, is_new: bool) -> Result<()> {
        let (name, group_name) = (self.name, &*group.name);
        if is_new {
            self.send(&[b"XGROUP", b"CREATE", name, group_name, b"0"])?;
        }
        for consumer in &group.consumers {
            self.send(&[b"XGROUP", b"CREATECONSUMER", name, group_name, &consumer.name])?;
        }
        let are_alike = |one: &Pending, other: &Pending| {
            (&one.owner, one.delivered_at, one.deliveries)
                == (&other.owner, other.delivered_at, other.deliveries)
        };
        for rows in group.pending.chunk_by(are_alike).flat_map(|it| it.chunks(MAX_IDS)) {
            let ids = Vec::from_iter(rows.iter().map(|row| row.id));
            let (time, deliveries) = (text(rows[0].delivered_at), text(rows[0].deliveries));
            let options: [&[u8]; 6] =
                [b"FORCE", b"RETRYCOUNT", &deliveries, b"JUSTID", b"TIME", &time];
            match &rows[0].owner {
                Some(owner) => {
                    self.with_ids(&[b"XCLAIM", name, group_name, owner, b"0"], &ids, &options)
                }
                None => {
                    let count = text(ids.len());
                    self.with_ids(
                        &[b"XNACK", name, group_name, b"FAIL", b"IDS", &count],
                        &ids,
                        &options[..3],
                    )
                }
            }?;
        }
        Ok(())
    }

    /// Redis 8 cuts a group's count of entries read down to the stream's count of entries added, but
    /// only when it is set. So that is raised for as long as the cursors are being set.
    fn set_counters(&mut self, outline: &Outline) -> Result<()> {
        let (name, counters) = (self.name, outline.counters);
        let [last, deleted] = [counters.last_id, counters.max_deleted].map(id_text);
        let set = |to: &mut Self, added: u64| {
            to.send(&[
                b"XSETID",
                name,
                &last,
                b"ENTRIESADDED",
                &text(added),
                b"MAXDELETEDID",
                &deleted,
            ])
        };
        let read = outline.groups.iter().filter_map(|it| it.entries_read);
        let most = read.fold(counters.entries_added, u64::max);
        set(self, most)?;
        for group in &outline.groups {
            let (cursor, read) =
                (id_text(group.cursor), group.entries_read.map_or(-1, u64::cast_signed));
            self.send(&[
                b"XGROUP",
                b"SETID",
                name,
                &group.name,
                &cursor,
                b"ENTRIESREAD",
                &text(read),
            ])?;
        }
        if most > counters.entries_added { set(self, counters.entries_added) } else { Ok(()) }
    }
}

/// A short name needs no allocation.
pub fn text(number: impl itoa::Integer) -> Name {
    Name::new(itoa::Buffer::new().format(number))
}

fn id_text(id: Id) -> Name {
    let (ms, seq, mut joined) = (text(id.ms), text(id.seq), [b'-'; 41]);
    let length = ms.len() + 1 + seq.len();
    joined[..ms.len()].copy_from_slice(&ms);
    joined[ms.len() + 1..length].copy_from_slice(&seq);
    Name::new(&joined[..length])
}
