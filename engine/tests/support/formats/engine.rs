//! Asks the engine for everything that a store holds.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use thalweg::{Database, GroupDetails, Limit, References, Store};

use super::contents::{
    Consumer, Contents, Entry, Group, GroupPolicy, Id, Idempotency, NODE_ENTRIES, Pending, Stream,
    StreamPolicy,
};

pub fn contents_of(store: &Store) -> Contents {
    store.configure(|settings| settings.node_entries = NODE_ENTRIES).unwrap();
    let streams_in = |(number, database): (u64, Database)| {
        let keys = database.first_streams(.., usize::MAX).unwrap().into_iter();
        keys.map(move |key| ((number, key.to_vec()), describe(&database.stream(&key))))
    };
    Contents(databases(store).into_iter().flat_map(streams_in).collect())
}

/// With the numbers that the files give them.
pub fn databases(store: &Store) -> Vec<(u64, Database)> {
    let numbered = (0..Store::DATABASES).map(|it| (it as u64, store.database(it).unwrap()));
    numbered.chain([(255, store.system_database())]).collect()
}

fn describe(stream: &thalweg::Stream) -> Stream {
    let details = stream.details(usize::MAX).unwrap();
    let (info, window) = (&details.info, &details.info.idempotency);
    let group = |it: &GroupDetails| (it.info.name.to_vec(), describe_group(stream, it));
    Stream {
        expiry: info.expires_at.map(unix_millis),
        last_id: id(info.last_id),
        highest_deleted: id(info.max_deleted),
        added: info.entries_added,
        nodes: info.nodes,
        idempotency: Idempotency {
            seconds: window.duration.as_secs(),
            keys_per_producer: window.keys_per_producer.into(),
            remembered: window.keys,
            added: window.added,
            duplicates: window.duplicates,
        },
        policy: policy(stream),
        entries: entries(stream),
        groups: details.groups.iter().map(group).collect(),
    }
}

/// Seeks too, which is what uses indexes and rewinds.
fn entries(stream: &thalweg::Stream) -> Vec<Entry> {
    let entries = Vec::from_iter(stream.range(..).unwrap().map(Result::unwrap));
    for (older, entry) in entries.iter().enumerate() {
        assert_eq!(stream.get(entry.id()).unwrap().as_ref(), Some(entry));
        assert_eq!(stream.count(..entry.id()).unwrap(), older as u64);
    }
    assert_eq!(stream.len().unwrap(), entries.len() as u64);
    let plain = |entry: &thalweg::Entry| Entry {
        id: id(entry.id()),
        fields: entry.fields().map(|(name, value)| (name.to_vec(), value.to_vec())).collect(),
        append_time: None,
    };
    entries.iter().map(plain).collect()
}

fn policy(stream: &thalweg::Stream) -> StreamPolicy {
    let limits = stream.limits().unwrap();
    StreamPolicy {
        age: value(limits.max_age).map(millis),
        bytes: value(limits.max_bytes),
        length: value(limits.max_len),
        quota: value(limits.quota),
        references: value(limits.references).map(|references| match references {
            References::Keep => "keep",
            References::Delete => "delete",
            References::Acked => "acknowledged",
            other => panic!("no format has {other:?}"),
        }),
    }
}

fn describe_group(stream: &thalweg::Stream, details: &GroupDetails) -> Group {
    let limits = stream.group(&details.info.name).limits().unwrap();
    let consumers = details.consumers.iter().map(|consumer| {
        let info = &consumer.info;
        let (seen, active) = (unix_millis(info.seen_at), info.active_at.map(unix_millis));
        (info.name.to_vec(), Consumer { seen, active })
    });
    let pending = details.pending.iter().map(|row| {
        let owner = row.consumer.as_ref().map(|name| name.to_vec());
        // A released row stores the end of its back-off in place of a time of delivery.
        let delivered =
            unix_millis(row.due_at.filter(|_| owner.is_none()).unwrap_or(row.delivered_at));
        (id(row.id), Pending { owner, delivered, deliveries: row.deliveries, order: None })
    });
    Group {
        cursor: id(details.info.last_delivered),
        entries_read: details.info.entries_read,
        policy: GroupPolicy {
            consumer_idle: value(limits.consumer_idle).map(millis),
            pending: value(limits.max_pending),
            deliveries: value(limits.max_deliveries),
            dead_letter: value(limits.dead_letter).map(|key| key.to_vec()),
            ack_wait: value(limits.ack_wait).map(millis),
            backoff: value(limits.backoff).map(|it| (millis(it.first), millis(it.longest))),
        },
        consumers: consumers.collect(),
        pending: pending.collect(),
        // Asking for it would change a group of format 1.
        tally: Default::default(),
    }
}

fn value<T>(limit: Option<Limit<T>>) -> Option<T> {
    limit.map(|limit| limit.value)
}

fn id(id: thalweg::Id) -> Id {
    (id.ms, id.seq)
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}

fn unix_millis(time: SystemTime) -> u64 {
    millis(time.duration_since(UNIX_EPOCH).unwrap())
}
