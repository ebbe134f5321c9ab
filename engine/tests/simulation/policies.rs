//! The commits that policies make and that no call reports: retention, the removal of idle
//! consumers, entries that time out, and the dead letters of readers who go on waiting.
//!
//! The engine chooses their moments. The model learns of each from its events, checks
//! that it was allowed and repeats it. A separate step checks that none is left undone.

use std::collections::VecDeque;
use std::time::Duration;

use thalweg::{ClaimOptions, Event, EventKind, GroupPolicy, Settings, Start, Subscription, Wait};

use crate::disk::{Faults, STORE};
use crate::model::on;
use crate::op::{Millis, Name, SYSTEM};
use crate::process::Process;
use crate::world::{World, trace};

/// Longer than any idle limit, with the second that housekeeping may be late.
const SETTLING_TIME: Millis = 5000;

/// The events that the model has yet to look at, each with its commit.
#[derive(Default)]
pub struct Feed {
    pub subscription: Option<Subscription>,
    events: VecDeque<(u64, Event)>,
}

impl Feed {
    /// The next commit up to `sequence`.
    pub fn next_commit(&mut self, sequence: u64) -> Option<(u64, Vec<Event>)> {
        self.events.extend(self.subscription.iter_mut().flat_map(Subscription::take_uncommitted));
        let commit = self.events.front().map(|(it, _)| *it).filter(|it| *it <= sequence)?;
        let events = std::iter::from_fn(|| self.events.pop_front_if(|(it, _)| *it == commit));
        Some((commit, events.map(|(_, event)| event).collect()))
    }
}

impl Process {
    /// Repeats on the model the policies' commits up to `sequence`.
    pub fn follow_policies(&mut self, sequence: u64) {
        self.learn_held_letters();
        while let Some((commit, events)) = self.feed.next_commit(sequence) {
            let is_served_read = events.iter().any(|it| {
                matches!(it.kind, EventKind::Delivered { .. } | EventKind::Claimed { .. })
            });
            // An idle consumer's releases and dead letters come before its removal.
            let removal =
                events.iter().rposition(|it| matches!(it.kind, EventKind::ConsumerRemoved { .. }));
            for event in events[removal.unwrap_or(0)..].iter().filter(|_| !is_served_read) {
                let Some(is_allowed) = self.follow(event) else {
                    continue;
                };
                trace!(self.world, "  commit {commit}: {event:?}");
                // A dead process cannot read, and none of its later commits reaches the disk.
                assert!(is_allowed || self.is_over(), "no policy allows {event:?}");
                self.world.history.record(commit, &self.model);
            }
        }
    }

    /// Whether a lack of space can explain that a dead letter is held back.
    pub fn may_hold_letters(&self) -> bool {
        self.world.is_short_of_space || self.world.disk.machine().log_was_full
    }

    /// Tells the model which dead letters the store has found no space for.
    pub fn learn_held_letters(&mut self) {
        for it in self.store.take_held_letters() {
            trace!(self.world, "  held back: {it:?}");
            assert!(self.may_hold_letters(), "there was space for {it:?}");
            self.world.tally.letters_held += 1;
            let held = (it.stream, it.group, it.id);
            self.transaction.iter_mut().for_each(|(_, it)| it.held_letters.push(held.clone()));
            self.model.held_letters.push(held);
        }
    }

    /// Housekeeping also holds letters back in attempts that the model does not repeat.
    pub fn forget_held_letters(&mut self) {
        self.learn_held_letters();
        self.transaction.iter_mut().for_each(|(_, it)| it.held_letters.clear());
        self.model.held_letters.clear();
    }

    /// Says whether the event was allowed, if it is of a kind that policies cause.
    fn follow(&mut self, event: &Event) -> Option<bool> {
        let (model, settings) = (&mut self.model, &self.settings);
        let place = (event.database.unwrap_or(SYSTEM), &*event.key);
        let key = *model.streams.keys().find(|key| (key.0, key.1.as_bytes()) == place)?;
        let group_named = |name: &thalweg::Name| -> Option<Name> {
            model.streams[&key].groups.keys().copied().find(|it| name == it)
        };
        Some(match &event.kind {
            EventKind::Trimmed { removed, .. } => {
                self.world.tally.retention_trims += 1;
                model.retire(key, *removed, settings)
            }
            EventKind::ConsumerRemoved { group, consumer, .. } => {
                self.world.tally.idle_consumers += 1;
                let (group, now) = (group_named(group)?, model.believed_now());
                let is_waiting =
                    self.readers.waiting_consumers().contains(&(key, group, consumer.to_string()));
                let was_idle = model.with_outbox(key, group, settings, |stream, outbox| {
                    stream.remove_idle(group, &consumer.to_string(), now, outbox)
                });
                was_idle && !is_waiting
            }
            EventKind::DeadLettered { group, ids, .. } => {
                // An earlier attempt may have held these back.
                model
                    .held_letters
                    .retain(|it| !(it.0 == event.key && it.1 == *group && ids.contains(&it.2)));
                let group = group_named(group)?;
                model.with_outbox(key, group, settings, |stream, outbox| {
                    ids.iter().all(|id| {
                        let row = stream.groups[group].pending.get(id);
                        row.is_some_and(|row| outbox.is_spent(row.deliveries))
                            && outbox.send(stream, *id)
                    })
                })
            }
            EventKind::Released { group, ids, .. } => {
                self.world.tally.timeouts += 1;
                let group = group_named(group)?;
                model.with_outbox(key, group, settings, |stream, outbox| {
                    stream.time_out(group, ids, outbox)
                })
            }
            // A trim has dropped its rows already. A group that retries drops others.
            EventKind::PendingDropped { group, ids, .. } => {
                let group = group_named(group)?;
                model.with_outbox(key, group, settings, |stream, outbox| {
                    ids.iter().all(|id| {
                        let may_go = outbox.policy.retries() && stream.stored(group, *id).is_none();
                        stream.groups.get_mut(group).unwrap().pending.remove(id).is_none() || may_go
                    })
                })
            }
            _ => return None,
        })
    }

    /// Housekeeping releases what is overdue as soon as it runs.
    pub fn check_no_row_is_overdue(&self) {
        for (&key, stream) in &self.model.streams {
            for (name, group) in &stream.groups {
                let policy = self.model.group_policy(key, name, &self.settings);
                let overdue =
                    group.pending.iter().find(|(_, it)| policy.is_overdue(it, self.model.now));
                assert!(overdue.is_none(), "{key:?} keeps {overdue:?}");
            }
        }
    }

    /// Lets some seconds pass. Whatever was over a limit must then be gone.
    pub fn settle_policies(&mut self) {
        let before = self.model.clone();
        let waiting = self.readers.waiting_consumers();
        self.pass(SETTLING_TIME);
        self.keep_house();
        if self.is_over() || self.has_met_trouble() || self.world.clock_stepped_back {
            return;
        }
        for (&key, old) in before.streams.iter().filter(|(_, it)| it.expires_at.is_none()) {
            let new = &self.model.streams[&key];
            let removed = old.len() + (new.entries_added - old.entries_added) - new.len();
            let due = before.overdue(key, SETTLING_TIME - 1000, &self.settings);
            assert!(removed >= due, "{key:?} lost {removed} entries, not {due}");
            // A consumer that was seen by a clock that is not believed looks active.
            for (&name, group) in new.groups.iter().filter(|_| before.clock_lead == 0) {
                let is_limited =
                    on(self.model.group_policy(key, name, &self.settings).consumer_idle).is_some();
                for consumer in group.consumers.keys().filter(|_| is_limited) {
                    assert!(
                        waiting.contains(&(key, name, consumer.to_string())),
                        "{key:?} keeps idle {consumer:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_nearly_full_disk_holds_dead_letters_back_but_not_other_claims() {
    let mut world = World::new(0);
    world.disk.machine().restart(Faults::default());
    let options = world.options().configure(|it| *it = Settings::default());
    let store = options.log_file_bytes(8192).log_max_bytes(16_384).open(STORE).unwrap();
    let stream = store.stream("s");
    let group = stream.create_group("g", Start::End).unwrap();
    group.update_policy(&GroupPolicy::new().dead_letter(2, "dead")).unwrap();
    let [spent, fresh] = ["1", "2"].map(|it| stream.append([("n", it)]).unwrap());
    let (consumer, at_once) = (group.consumer("c"), ClaimOptions::new(Duration::ZERO));
    consumer.read(2, Wait::No).unwrap();
    consumer.claim([spent], &at_once).unwrap();

    let is_full_at = |free| {
        world.disk.machine().free_bytes = free;
        store.checkpoint().unwrap();
        store.stream("filler").append([("k", "v")]).is_err()
    };
    assert!((0..40).rev().any(|step| is_full_at(Some(500 * step))));
    let claimed = consumer.claim([spent, fresh], &at_once).unwrap();
    assert_eq!((claimed.held, claimed.ids), (vec![spent], vec![fresh]));

    assert!(!is_full_at(None));
    assert_eq!(consumer.claim([spent], &at_once).unwrap().dead_lettered, [spent]);

    // On a full disk an entry still times out, and its dead letter and a redrive wait for room.
    let dead = store.stream("dead");
    group.update_policy(&GroupPolicy::new().ack_wait(Duration::from_secs(1))).unwrap();
    assert!((0..40).rev().any(|step| is_full_at(Some(500 * step))));
    world.clock.pass(1000);
    store.keep_house().unwrap();
    assert!(matches!(dead.redrive_oldest(1), Err(thalweg::Error::DiskFull)));
    assert_eq!((group.info().unwrap().released, dead.len().unwrap()), (1, 1));

    assert!(!is_full_at(None));
    world.clock.pass(1000);
    store.keep_house().unwrap();
    assert_eq!(dead.redrive_oldest(9).unwrap(), 2);
}
