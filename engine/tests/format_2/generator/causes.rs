//! Operations that write each of the effects on streams that format 2 adds.

use std::time::{Duration, UNIX_EPOCH};

use thalweg::unstable::Clock;
use thalweg::{
    AppendOptions, ClaimOptions, ExpireIf, GroupPolicy, GroupReadFrom, GroupReadOptions, Id,
    LastIdOptions, NewId, References, Release, Result, Start, Store, Trim, Wait,
};

use crate::formats::cast::{fill, id};
use crate::formats::machine::ManualClock;

/// In the database `number`.
pub fn record_each(store: &Store, number: usize, clock: &ManualClock) -> Result<()> {
    let database = store.database(number)?;
    for key in ["replaced", "replacing", "expired"] {
        fill(&database.stream(key), [1])?;
    }
    database.key("replacing").rename("replaced")?;
    let soon = UNIX_EPOCH + Duration::from_millis(clock.now_ms() + 1);
    database.key("expired").expire_at(soon, ExpireIf::Always)?;
    clock.advance(2);
    assert!(!database.key("expired").exists()?);

    let stream = database.stream("causes");
    fill(&stream, 1..=9)?;
    let group = stream.create_group("g", Start::Beginning)?;
    let (consumer, at_once) = (group.consumer("c"), ClaimOptions::new(Duration::ZERO));
    consumer.read(6, Wait::No)?;
    consumer.read_with(GroupReadFrom::New, &GroupReadOptions::new().no_ack().count(1), Wait::No)?;
    group.ack([id(2)])?;
    stream.trim(Trim::min_id(id(3)).references(References::Acked))?;
    stream.delete([id(3)], References::Keep)?;
    consumer.claim([id(3), id(4)], &at_once)?;
    group.consumer("d").claim([id(4), id(5)], &at_once)?;
    group.release([id(5)], Release::Fail)?;
    group.release([id(4), id(5)], Release::Silent)?;
    group.update_policy(&GroupPolicy::new().dead_letter(2, "dead"))?;
    group.release([id(6)], Release::Fatal)?;
    let seconds = Duration::from_secs;
    group.update_policy(
        &GroupPolicy::new().ack_wait(seconds(30)).backoff(seconds(1), seconds(60)),
    )?;
    group.release([id(4)], Release::Fatal)?;
    consumer.claim([id(5)], &at_once.clone().deliveries(1))?;
    group.release([id(5)], Release::Fail)?;
    let dead = database.stream("dead");
    dead.redrive([dead.info()?.last_id])?;
    stream.delete([id(4)], References::Keep)?;
    group.set_cursor(Start::End)?;
    let taking_turns = stream.create_group("h", Start::Beginning)?;
    for name in ["a", "b", "a", "b", "a"] {
        taking_turns.consumer(name).read(1, Wait::No)?;
    }
    stream.delete([id(6)], References::Delete)?;
    stream.set_last_id(Id::new(10, 0), &LastIdOptions::new())?;

    let mut batch = store.batch();
    for (key, name, ms) in [("one", "a", 7), ("other", "a", 5), ("one", "b", 8), ("one", "b", 900)]
    {
        let options = AppendOptions::new().id(NewId::Exact(Id::new(ms, 1)));
        batch.append_with(&database.stream(key), &options, [(name, key), ("n", "2")]);
    }
    batch.commit()?;

    let once = AppendOptions::new().idempotent("producer", "key");
    let appended = stream.append_with(&once, [("n", "1")])?;
    stream.append_with(&once, [("n", "1")])?;
    stream.record_idempotency("producer", "another key", appended.id)?;
    if let Some(dump) = database.key("causes").dump()? {
        database.key("restored").restore(&dump, &Default::default())?;
    }
    database.key("causes").copy_to(number, b"copy", false).map(drop)
}
