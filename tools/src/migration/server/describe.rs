//! Describes many keys of one server, in a few rounds of pipelined requests.

use thalweg::rdb::Counters;
use thalweg::{Id, KeyType, Name};

use super::pending::{self, Rows};
use super::{entries, health, is_absence, is_redirection, values};
use crate::migration::Result;
use crate::migration::client::{Reply, Server, Wire, pipeline};
use crate::migration::digest::{KeptBytes, ValueDigest};
use crate::migration::model::{Content, Found, Held, Mark, Outline};
use crate::migration::sides::{PageVisitor, Side, Span};

const KEY_TYPES: [KeyType; 6] = {
    use KeyType::{Hash, List, Set, SortedSet, Stream, String};
    [Stream, String, Hash, List, Set, SortedSet]
};

impl Side for Server {
    fn select(&mut self, database: u64) -> Result<bool> {
        self.try_select(database)
    }

    fn describe(&mut self, keys: &[Name]) -> Result<Vec<Found>> {
        let ask = |wire: &mut Wire, key: &Name| wire.queue(&[b"TYPE", key]);
        let types = pipeline(&mut self.wire, keys, ask, |wire, _| Reply::read(wire))?;
        let (mut found, mut streams, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for (index, reply) in types.into_iter().enumerate() {
            let key_type = KEY_TYPES
                .into_iter()
                .find(|it| reply.bytes().is_ok_and(|name| name == it.name().as_bytes()));
            match key_type {
                Some(KeyType::Stream) => streams.push(index),
                Some(key_type) => values.push((index, key_type)),
                None => {}
            }
            found.push(if key_type.is_some() { Found::Nothing } else { other_type(reply)? });
        }
        describe_streams(&mut self.wire, keys, &streams, &mut found)?;
        self.describe_values(keys, &values, &mut found)?;
        self.read_expiry(keys, &mut found)?;
        Ok(found)
    }

    fn entries(&mut self, spans: &[Span], visit: PageVisitor) -> Result<()> {
        entries::read(&mut self.wire, spans, visit)
    }
}

impl Server {
    fn describe_values(
        &mut self,
        keys: &[Name],
        values: &[(usize, KeyType)],
        found: &mut [Found],
    ) -> Result<()> {
        let has_hash = values.iter().any(|it| it.1 == KeyType::Hash);
        let checks_fields = has_hash && health::may_have_expiring_fields(self)?;
        let named = Vec::from_iter(values.iter().map(|&(index, it)| (keys[index].clone(), it)));
        let mut digests = Vec::from_iter(values.iter().map(|_| ValueDigest::default()));
        let mut kept = KeptBytes::default();
        let readings = values::read(&mut self.wire, &named, checks_fields, &mut |job, element| {
            digests[job].add(element, &mut kept);
            Ok(())
        })?;
        for ((&(index, key_type), mut digest), reading) in values.iter().zip(digests).zip(readings)
        {
            if reading.may_repeat {
                digest.drop_contents();
            }
            found[index] = match reading.error {
                Some(message) => unreadable(message),
                None if reading.elements == 0 => Found::Nothing,
                None if reading.has_expiring_field => Found::Foreign {
                    type_name: key_type.name().into(),
                    reason: "it has fields that expire, which Thalweg's hashes cannot".into(),
                },
                None => Found::Held(Held { expires_at: None, content: digest.finish(key_type) }),
            };
        }
        Ok(())
    }

    /// This comes last, so that a key that expired while it was read is seen to be gone.
    fn read_expiry(&mut self, keys: &[Name], found: &mut [Found]) -> Result<()> {
        let held = Vec::from_iter((0..keys.len()).filter(|index| found[*index].held().is_some()));
        let is_absolute = self.version >= (7, 0);
        let ask = |wire: &mut Wire, index: &usize| {
            if is_absolute {
                wire.queue(&[b"PEXPIRETIME", &keys[*index]]);
            } else {
                wire.queue(&[b"TIME"]);
                wire.queue(&[b"PTTL", &keys[*index]]);
            }
        };
        pipeline(&mut self.wire, &held, ask, |wire, &index| {
            let start = if is_absolute { 0 } else { read_time(wire)? };
            match (Reply::read(wire)?, &mut found[index]) {
                (Reply::Error(message), found) => *found = unreadable(message),
                (Reply::Integer(-2), found) => *found = Found::Nothing,
                (time, Found::Held(held)) => {
                    let time = u64::try_from(time.integer()?).ok();
                    held.expires_at = time.map(|it| it.saturating_add(start));
                }
                _ => {}
            }
            Ok(())
        })
        .map(drop)
    }
}

fn read_time(wire: &mut Wire) -> Result<u64> {
    match Reply::read(wire)? {
        Reply::Error(message) => Err(wire.rejected(message)),
        time => {
            let (seconds, microseconds) = (time.at(0)?.number()?, time.at(1)?.number()?);
            Ok(seconds.saturating_mul(1000).saturating_add(microseconds / 1000))
        }
    }
}

/// What a reply to TYPE means that names none of Thalweg's types.
fn other_type(reply: Reply) -> Result<Found> {
    if let Reply::Error(message) = reply {
        return Ok(unreadable(message));
    }
    Ok(match reply.text()? {
        type_name if type_name == "none" => Found::Nothing,
        type_name => {
            Found::Foreign { reason: format!("Thalweg has no type {type_name}"), type_name }
        }
    })
}

fn unreadable(message: String) -> Found {
    if is_absence(&message) {
        Found::Nothing
    } else if is_redirection(&message) {
        Found::Hidden(format!("its slot is moving to another shard ({message})"))
    } else {
        Found::Hidden(message)
    }
}

fn describe_streams(
    wire: &mut Wire,
    keys: &[Name],
    streams: &[usize],
    found: &mut [Found],
) -> Result<()> {
    let ask = |wire: &mut Wire, index: &usize| {
        wire.queue(&[b"XINFO", b"STREAM", &keys[*index], b"FULL", b"COUNT", b"1"]);
    };
    let (mut outlines, mut rows) = (Vec::new(), Vec::new());
    pipeline(wire, streams, ask, |wire, &index| {
        match Reply::read(wire)? {
            Reply::Error(message) => found[index] = unreadable(message),
            info => {
                outlines.push((index, outline(&info, &keys[index], outlines.len(), &mut rows)?))
            }
        }
        Ok(())
    })?;
    for rows in pending::read(wire, rows)? {
        outlines[rows.stream].1.groups[rows.group].pending.extend(rows.found);
    }

    let spans = Vec::from_iter(outlines.iter().map(|(index, outline)| {
        let span =
            Span::new(&keys[*index], (Id::MIN, outline.counters.last_id), outline.entry_bytes());
        Span { is_reverse: true, limit: u64::from(outline.length > 1), ..span }
    }));
    entries::read(wire, &spans, &mut |at, page| {
        outlines[at].1.last = page.iter().next().map(|(id, fields)| Mark::of(id, fields));
        Ok(())
    })?;
    for (index, mut outline) in outlines {
        outline.sort();
        found[index] =
            Found::Held(Held { expires_at: None, content: Content::Stream(outline.into()) });
    }
    Ok(())
}

/// Marks the streams that have policies of their own on a daemon that is the source, so that their
/// loss can be named.
pub(super) fn find_policies(wire: &mut Wire, keys: &[Name], found: &mut [Found]) -> Result<()> {
    let is_stream =
        |it: &Found| matches!(it, Found::Held(Held { content: Content::Stream(_), .. }));
    let streams = Vec::from_iter((0..keys.len()).filter(|index| is_stream(&found[*index])));
    let ask = |wire: &mut Wire, index: &usize| wire.queue(&[b"XPOLICY", b"GET", &keys[*index]]);
    pipeline(wire, &streams, ask, |wire, &index| {
        let limits = Reply::read(wire)?;
        if let Found::Held(Held { content: Content::Stream(outline), .. }) = &mut found[index]
            && let Ok(groups) = limits.field("groups")
        {
            outline.has_policies = has_limit_from(&limits, b"stream")
                || groups.items()?.iter().any(|group| has_limit_from(group, b"group"));
        }
        Ok(())
    })
    .map(drop)
}

/// XPOLICY GET gives each limit as its value and its origin.
fn has_limit_from(limits: &Reply, origin: &[u8]) -> bool {
    let mut pairs = limits.pairs().into_iter().flatten();
    pairs.any(|[_, limit]| limit.at(1).and_then(Reply::bytes).is_ok_and(|it| it == origin))
}

/// Reads `XINFO STREAM FULL COUNT 1`. The first entry stands in for the last.
fn outline(info: &Reply, key: &Name, position: usize, rows: &mut Vec<Rows>) -> Result<Outline> {
    let groups = info.field("groups")?.items()?.iter().enumerate();
    let groups = groups.map(|(at, group)| pending::group(group, key, (position, at), rows));
    let first = info.field("entries")?.items()?.first().map(mark).transpose()?;
    let length = info.field("length")?.number()?;
    let setting = |name| info.optional_number(name).map(|it| it.and_then(|it| it.try_into().ok()));
    Ok(Outline {
        length,
        // Redis 6.2 lacks two of them. They get the values that Redis gives them when it upgrades.
        counters: Counters {
            last_id: info.field("last-generated-id")?.id()?,
            max_deleted: info.optional("max-deleted-entry-id")?.map_or(Ok(Id::MIN), Reply::id)?,
            entries_added: info.optional_number("entries-added")?.unwrap_or(length),
        },
        first,
        last: first,
        groups: groups.collect::<Result<_>>()?,
        window: setting("idmp-duration")?.zip(setting("idmp-maxsize")?),
        records: info.optional_number("iids-tracked")?.unwrap_or(0),
        has_policies: false,
        has_redriven: false,
    })
}

fn mark(entry: &Reply) -> Result<Mark> {
    let fields =
        entry.at(1)?.pairs()?.iter().map(|[name, value]| Ok((name.bytes()?, value.bytes()?)));
    Ok(Mark::of(entry.at(0)?.id()?, fields.collect::<Result<Vec<_>>>()?.into_iter()))
}
