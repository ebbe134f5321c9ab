//! Brings the groups of a draft in line with its original's.

use thalweg::Name;
use thalweg::rdb::{ConsumerState, GroupState};

use super::Result;
use super::sides::{Step, Target};

/// The consumer that owns released entries on a target where every pending entry needs an owner.
pub const RELEASED_OWNER: &str = "thalweg-released";

/// Gives each released entry an owner. They keep their delivery time of 0, so any claim takes them
/// at once, as before.
pub fn adopt_released(group: &mut GroupState) {
    if group.pending.iter().all(|row| row.owner.is_some()) {
        return;
    }
    let name = Name::new(RELEASED_OWNER);
    for row in &mut group.pending {
        row.owner.get_or_insert_with(|| name.clone());
    }
    if let Err(at) = group.consumers.binary_search_by(|it| it.name.cmp(&name)) {
        group.consumers.insert(at, ConsumerState { name, seen: 0, active: None });
    }
}

/// Writes only what differs between the groups that the draft has and those that it should have.
pub fn update(
    target: &mut dyn Target,
    key: &Name,
    has: &[GroupState],
    wanted: &[GroupState],
) -> Result<()> {
    for old in has.iter().filter(|old| find(wanted, &old.name, |it| &it.name).is_none()) {
        target.apply(key, Step::RemoveGroup(&old.name))?;
    }
    for group in wanted {
        match find(has, &group.name, |it| &it.name) {
            None => target.apply(key, Step::PutGroup { group, is_new: true })?,
            Some(old) if old != group => update_one(target, key, old, group)?,
            Some(_) => {}
        }
    }
    Ok(())
}

fn update_one(
    target: &mut dyn Target,
    key: &Name,
    old: &GroupState,
    new: &GroupState,
) -> Result<()> {
    let done = old.pending.iter().filter(|row| find(&new.pending, &row.id, |it| &it.id).is_none());
    target.apply(key, Step::Acknowledge(&new.name, &Vec::from_iter(done.map(|row| row.id))))?;

    let consumers = new.consumers.iter();
    let consumers =
        consumers.filter(|new| find(&old.consumers, &new.name, |it| &it.name) != Some(new));
    let rows =
        new.pending.iter().filter(|new| find(&old.pending, &new.id, |it| &it.id) != Some(new));
    let changes = GroupState {
        name: new.name.clone(),
        consumers: consumers.cloned().collect(),
        pending: rows.cloned().collect(),
        ..*new
    };
    target.apply(key, Step::PutGroup { group: &changes, is_new: false })?;

    // A consumer takes its pending entries with it, so those that remain get their new owners first.
    let mut gone = old.consumers.iter().map(|it| &it.name);
    gone.try_for_each(|name| match find(&new.consumers, name, |it| &it.name) {
        None => target.apply(key, Step::RemoveConsumer(&new.name, name)),
        Some(_) => Ok(()),
    })
}

fn find<'a, T, K: Ord>(sorted: &'a [T], key: &K, key_of: fn(&T) -> &K) -> Option<&'a T> {
    sorted.binary_search_by(|it| key_of(it).cmp(key)).ok().map(|at| &sorted[at])
}
