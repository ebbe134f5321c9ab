//! Runs operations on the real store, through its public API.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use thalweg::{
    AppendOptions, AutoClaimOptions, ClaimOptions, Claimed, CursorOptions, Database, Deliveries,
    Entries, Entry, Error, Group, GroupDetails, GroupLimits, GroupOptions, GroupPolicy,
    GroupReadOptions, IdempotencyOptions, LastIdOptions, Limit, Name, PendingEntry, PendingQuery,
    PolicyRule, ReleaseOptions, Session, Store, Stream, StreamPolicy, Trim,
};

use crate::op::{
    self, Append, Claim, GroupOp, GroupRead, Key, Letters, Millis, Op, RULE, SYSTEM, StreamOp,
    Threshold,
};
use crate::reply::{Refusal, Reply, digest, list};
use crate::values::on_value;

#[derive(Debug)]
pub enum Failure {
    /// The store's answer.
    Refused(Refusal),
    /// The operation met a fault, or would have had to wait.
    Fault(Error),
    /// The operation was done, but its entries could not be read afterwards.
    Unread(Error),
}

pub type Outcome = Result<Reply, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(match error {
            Error::NoSuchStream(_) => Refusal::NoSuchStream,
            Error::NoSuchGroup { .. } => Refusal::NoSuchGroup,
            Error::NoSuchKey(_) => Refusal::NoSuchKey,
            Error::WrongType { .. } => Refusal::WrongType,
            Error::NotANumber { .. } | Error::Overflow { .. } => Refusal::NotANumber,
            Error::GroupExists => Refusal::GroupExists,
            Error::NoSuchEntry(_) => Refusal::NoSuchEntry,
            Error::IdTooSmall => Refusal::IdTooSmall,
            Error::IdsExhausted => Refusal::IdsExhausted,
            Error::BelowMaxDeleted => Refusal::BelowMaxDeleted,
            Error::BelowNewestEntry => Refusal::BelowNewestEntry,
            Error::BelowLength => Refusal::BelowLength,
            Error::IdempotencyConflict => Refusal::IdempotencyConflict,
            Error::QuotaReached { .. } => Refusal::QuotaReached,
            Error::InvalidArgument(why) if why.contains("dead-letter") => Refusal::OwnTarget,
            Error::InvalidArgument(why) if why.contains("first step") => Refusal::LateTrim,
            fault => return Self::Fault(fault),
        })
    }
}

/// Where handles come from.
#[derive(Clone, Copy)]
pub enum Handles<'a> {
    Durable(&'a Store),
    Deferred(&'a Session),
}

impl Handles<'_> {
    pub fn database(self, index: usize) -> Database {
        match (self, index) {
            (Self::Durable(store), SYSTEM) => store.system_database(),
            (Self::Deferred(session), SYSTEM) => session.system_database(),
            (Self::Durable(store), _) => store.database(index).unwrap(),
            (Self::Deferred(session), _) => session.database(index).unwrap(),
        }
    }

    pub fn stream(self, key: Key) -> Stream {
        self.database(key.0).stream(key.1)
    }

    pub fn execute(self, op: &Op) -> Outcome {
        Ok(match *op {
            Op::Stream(key, ref op) => on_stream(&self.stream(key), op)?,
            Op::Group(key, name, ref op) => on_group(&self.stream(key).group(name), op)?,
            Op::Value(key, ref op) => on_value(&self.database(key.0), key.1, op)?,
            Op::Read { database, ref streams, count } => {
                read_reply(self.database(database).read(streams, count)?)?
            }
            Op::ReadGroup(ref read) => {
                let database = self.database(read.database);
                group_read_reply(database.read_group(
                    read.group,
                    read.consumer,
                    &read.streams,
                    &read_options(read),
                )?)?
            }
            Op::Batch(ref steps) => self.batch(steps)?,
            Op::Redrive(key, Letters::Listed(ref ids)) => {
                self.stream(key).redrive(ids.clone())?.into_iter().map(|it| it as u64).collect()
            }
            Op::Redrive(key, Letters::Oldest(count)) => {
                self.stream(key).redrive_oldest(count)?.into()
            }
            Op::Keys(database) => keys(&self.database(database))?,
            Op::Remove(database, ref names) => self.database(database).remove(names)?.into(),
            Op::Rename { from, to, replaces: true } => self.stream(from).rename(to)?.into(),
            Op::Rename { from, to, .. } => self.stream(from).rename_if_free(to)?.into(),
            Op::Move(key, database) => self.stream(key).move_to(database)?.into(),
            Op::Clear(database) => self.database(database).clear()?.into(),
            Op::ClearAll => match self {
                Self::Deferred(session) => session.clear_all()?.into(),
                Self::Durable(_) => unreachable!("only a session can"),
            },
            Op::Swap(one, other) => self.database(one).swap(other)?.into(),
        })
    }
}

fn keys(database: &Database) -> Outcome {
    let (info, (cursor, mut scanned)) = (database.info()?, database.scan(0, usize::MAX)?);
    assert_eq!(cursor, 0);
    scanned.sort();
    let names = |names: Vec<Name>| Reply::from_iter(names.iter().map(text));
    Ok(list![
        names(database.first_keys(.., usize::MAX)?),
        names(scanned),
        info.streams,
        info.keys,
        info.expiring
    ])
}

fn on_stream(stream: &Stream, op: &StreamOp) -> Outcome {
    Ok(match *op {
        StreamOp::Append(ref append) => {
            let appended = stream.append_with(&append_options(append), append.fields.pairs())?;
            list![appended.id, appended.duplicate, appended.trimmed]
        }
        StreamOp::Range { range, count, from_end: false } => entries(stream.first(range, count)?)?,
        StreamOp::Range { range, count, .. } => {
            let newest_first = entries(stream.last(range, count)?.rev())?;
            newest_first.items().iter().rev().cloned().collect()
        }
        StreamOp::Count(range) => stream.count(range)?.into(),
        StreamOp::Search(ref search) => search.execute(stream)?,
        StreamOp::Describe => describe(stream)?,
        StreamOp::Delete(ref ids, references) => {
            stream.delete(ids.clone(), references)?.into_iter().collect()
        }
        StreamOp::Trim(trim) => stream.trim(trim_of(trim))?.into(),
        StreamOp::SetLastId { id, entries_added, max_deleted } => {
            let options = LastIdOptions::new()
                .with(entries_added, LastIdOptions::entries_added)
                .with(max_deleted, LastIdOptions::max_deleted);
            stream.set_last_id(id, &options)?.into()
        }
        StreamOp::ConfigureIdempotency { seconds, keys } => {
            let options = IdempotencyOptions::new()
                .with(seconds.map(Duration::from_secs), IdempotencyOptions::duration)
                .with(keys, IdempotencyOptions::keys_per_producer);
            stream.configure_idempotency(&options)?.into()
        }
        StreamOp::RecordIdempotency { producer, key, id } => {
            stream.record_idempotency(producer, key, id)?.into()
        }
        StreamOp::CreateGroup { name, start, entries_read, existing_only } => {
            let options = GroupOptions::new()
                .with(entries_read, GroupOptions::entries_read)
                .when(existing_only, GroupOptions::existing_only);
            stream.create_group_with(name, start, &options).map(drop)?.into()
        }
        StreamOp::Expire(at, condition) => stream.expire_at(time(at), condition)?.into(),
        StreamOp::SetPolicy(Some(policy)) => stream.update_policy(&stream_policy(policy))?.into(),
        StreamOp::SetPolicy(None) => stream.reset_policy()?.into(),
        StreamOp::Persist => stream.persist()?.into(),
    })
}

fn on_group(group: &Group, op: &GroupOp) -> Outcome {
    Ok(match *op {
        GroupOp::Ack(ref ids) => group.ack(ids.clone())?.into(),
        GroupOp::AckAndDelete(ref ids, references) => {
            group.ack_and_delete(ids.clone(), references)?.into_iter().collect()
        }
        GroupOp::Release { ref ids, reason, deliveries, force } => {
            let options = ReleaseOptions::new(reason)
                .with(deliveries, ReleaseOptions::deliveries)
                .when(force, ReleaseOptions::force);
            let released = group.release_with(ids.clone(), &options)?;
            [released.ids, released.dead_lettered, released.held]
                .map(Reply::from_iter)
                .into_iter()
                .collect()
        }
        GroupOp::Claim(ref ids, ref claim) => {
            claimed(group.consumer(claim.consumer).claim(ids.clone(), &claim_options(claim))?)?
        }
        GroupOp::AutoClaim { consumer, min_idle, start, count, ids_only } => {
            let options = AutoClaimOptions::new(Duration::from_millis(min_idle))
                .start(start)
                .count(count)
                .when(ids_only, AutoClaimOptions::ids_only);
            let pass = group.consumer(consumer).auto_claim(&options)?;
            list![claimed(pass.claimed)?, pass.next]
        }
        GroupOp::Pending { range, count, min_idle, consumer } => {
            let query = PendingQuery::new(count)
                .range(range)
                .min_idle(Duration::from_millis(min_idle))
                .with(consumer, PendingQuery::consumer);
            group
                .pending(&query)?
                .iter()
                .map(|it| list![pending(it), it.due_at.map(millis)])
                .collect()
        }
        GroupOp::PendingSummary => {
            let summary = group.pending_summary()?;
            let owners: Reply =
                summary.consumers.iter().map(|(name, count)| list![text(name), *count]).collect();
            list![summary.count, summary.first, summary.last, owners]
        }
        GroupOp::SetCursor(start, entries_read) => {
            let options = CursorOptions::new().with(entries_read, CursorOptions::entries_read);
            group.set_cursor_with(start, &options)?.into()
        }
        GroupOp::CreateConsumer(name) => group.consumer(name).create()?.into(),
        GroupOp::RemoveConsumer(name) => group.consumer(name).remove()?.into(),
        GroupOp::SetPolicy(Some(policy)) => group.update_policy(&group_policy(policy))?.into(),
        GroupOp::SetPolicy(None) => group.reset_policy()?.into(),
        GroupOp::Destroy => group.destroy()?.into(),
    })
}

/// Sets a builder's options only where they are wanted.
trait Optional: Sized {
    fn with<T>(self, value: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => set(self, value),
            None => self,
        }
    }

    fn when(self, is_wanted: bool, set: impl FnOnce(Self) -> Self) -> Self {
        if is_wanted { set(self) } else { self }
    }
}

impl<T> Optional for T {}

pub fn append_options(append: &Append) -> AppendOptions {
    AppendOptions::new()
        .id(append.id)
        .when(append.existing_only, AppendOptions::existing_only)
        .with(append.trim.map(trim_of), AppendOptions::trim)
        .with(append.appended_at.map(time), AppendOptions::appended_at)
        .with(append.idempotency, |options, (producer, key)| match key {
            Some(key) => options.idempotent(producer, key),
            None => options.idempotent_by_content(producer),
        })
}

pub fn trim_of(trim: op::Trim) -> Trim {
    let exact = match trim.threshold {
        Threshold::MaxLen(len) => Trim::max_len(len),
        Threshold::MinId(id) => Trim::min_id(id),
    };
    exact
        .references(trim.references)
        .when(trim.approximate, Trim::approximate)
        .with(trim.limit, Trim::limit)
}

fn stream_policy(policy: op::StreamPolicy) -> StreamPolicy {
    StreamPolicy::new()
        .with(policy.max_age.map(Duration::from_millis), StreamPolicy::max_age)
        .with(policy.max_bytes, StreamPolicy::max_bytes)
        .with(policy.max_len, StreamPolicy::max_len)
        .with(policy.references, StreamPolicy::references)
        .with(policy.quota, StreamPolicy::quota)
}

fn group_policy(policy: op::GroupPolicy) -> GroupPolicy {
    GroupPolicy::new()
        .with(policy.dead_letter, |it, (most, target)| it.dead_letter(most, target))
        .with(policy.consumer_idle.map(Duration::from_millis), GroupPolicy::consumer_idle)
        .with(policy.max_pending, GroupPolicy::max_pending)
        .with(policy.ack_wait.map(Duration::from_millis), GroupPolicy::ack_wait)
        .with(policy.backoff, |it, (first, longest)| {
            it.backoff(Duration::from_millis(first), Duration::from_millis(longest))
        })
}

pub fn rule() -> PolicyRule {
    PolicyRule::new("?").streams(stream_policy(RULE.0)).groups("*", group_policy(RULE.1))
}

/// A limit's value, unless a rule gives it.
fn own<T: Clone>(limit: &Option<Limit<T>>) -> Option<T> {
    Some(limit.as_ref().filter(|it| it.pattern.is_none())?.value.clone())
}

fn own_millis(limit: &Option<Limit<Duration>>) -> Option<Millis> {
    own(limit).map(|it| it.as_millis() as Millis)
}

fn claim_options(claim: &Claim) -> ClaimOptions {
    ClaimOptions::new(Duration::from_millis(claim.min_idle))
        .with(claim.delivered_at.map(time), ClaimOptions::delivered_at)
        .with(claim.idle.map(Duration::from_millis), ClaimOptions::idle)
        .with(claim.deliveries, ClaimOptions::deliveries)
        .with(claim.advance_cursor, ClaimOptions::advance_cursor)
        .when(claim.force, ClaimOptions::force)
        .when(claim.ids_only, ClaimOptions::ids_only)
}

pub fn read_options(read: &GroupRead) -> GroupReadOptions {
    GroupReadOptions::new()
        .with(read.count, GroupReadOptions::count)
        .with(read.claim.map(Duration::from_millis), GroupReadOptions::claim)
        .when(read.no_ack, GroupReadOptions::no_ack)
}

pub fn time(at: Millis) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(at)
}

pub fn millis(time: SystemTime) -> Millis {
    time.duration_since(UNIX_EPOCH).unwrap().as_millis() as Millis
}

fn text(name: &Name) -> &str {
    str::from_utf8(name).unwrap()
}

fn entry(entry: Entry) -> Reply {
    Reply::Entry(entry.id(), digest(entry.fields()))
}

pub fn entries(entries: impl ExactSizeIterator<Item = thalweg::Result<Entry>>) -> Outcome {
    let len = entries.len();
    let read =
        entries.map(|it| it.map(entry)).collect::<Result<Reply, _>>().map_err(Failure::Unread)?;
    assert_eq!(read.items().len(), len);
    Ok(read)
}

pub fn read_reply(streams: Vec<(usize, Entries)>) -> Outcome {
    streams.into_iter().map(|(place, found)| Ok(list![place, entries(found)?])).collect()
}

pub fn group_read_reply(streams: Vec<(usize, Deliveries)>) -> Outcome {
    let deliveries = |found: Deliveries| -> Outcome {
        let replies = found.map(|it| {
            it.map(|it| {
                list![it.id, it.entry.map(entry), it.idle.as_millis() as u64, it.earlier_deliveries]
            })
        });
        replies.collect::<Result<_, _>>().map_err(Failure::Unread)
    };
    streams.into_iter().map(|(place, found)| Ok(list![place, deliveries(found)?])).collect()
}

fn claimed(claimed: Claimed) -> Outcome {
    Ok(list![
        Reply::from_iter(claimed.ids),
        entries(claimed.entries)?,
        Reply::from_iter(claimed.dropped),
        Reply::from_iter(claimed.dead_lettered),
        Reply::from_iter(claimed.held)
    ])
}

fn pending(it: &PendingEntry) -> Reply {
    list![
        it.id,
        it.consumer.as_ref().map(text),
        millis(it.delivered_at),
        it.idle.as_millis() as u64,
        it.deliveries
    ]
}

fn describe(stream: &Stream) -> Outcome {
    let details = stream.details(usize::MAX)?;
    let limits = stream.limits()?;
    let (info, keys) = (&details.info, &details.info.idempotency);
    Ok(list![
        list![
            info.len,
            info.last_id,
            info.max_deleted,
            info.entries_added,
            info.expires_at.map(millis)
        ],
        list![
            keys.duration.as_secs(),
            u64::from(keys.keys_per_producer),
            keys.producers,
            keys.keys,
            keys.added,
            keys.duplicates
        ],
        list![
            own_millis(&limits.max_age),
            own(&limits.max_bytes),
            own(&limits.max_len),
            own(&limits.references).map(|it| it as u64),
            own(&limits.quota)
        ],
        list![info.first_entry.clone().map(entry), info.last_entry.clone().map(entry)],
        entries(details.entries)?,
        Reply::from_iter(
            details
                .groups
                .iter()
                .zip(&limits.groups)
                .map(|(group, (_, limits))| describe_group(group, limits))
        ),
    ])
}

fn describe_group(group: &GroupDetails, limits: &GroupLimits) -> Reply {
    let info = &group.info;
    let consumers = group.consumers.iter().map(|it| {
        list![
            text(&it.info.name),
            it.info.active_at.map(millis),
            Reply::from_iter(it.pending.iter().map(|row| row.id))
        ]
    });
    list![
        list![
            text(&info.name),
            info.last_delivered,
            info.entries_read,
            info.lag,
            info.backlog,
            info.released
        ],
        Reply::from_iter(group.pending.iter().map(pending)),
        Reply::from_iter(consumers),
        list![
            own(&limits.max_deliveries),
            own(&limits.dead_letter).as_ref().map(text),
            own_millis(&limits.consumer_idle),
            own(&limits.max_pending),
            own_millis(&limits.ack_wait),
            own(&limits.backoff)
                .map(|it| list![it.first.as_millis() as u64, it.longest.as_millis() as u64])
        ],
    ]
}
