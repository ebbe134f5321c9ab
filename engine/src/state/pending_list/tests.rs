//! Holds the list to a map of rows.

use std::collections::BTreeSet;

use rand::prelude::*;

use super::*;

const OWNERS: [u32; 3] = [0, 1, RELEASED];

fn id(ms: u64) -> Id {
    Id::new(ms, 0)
}

fn row(id: Id, owner: u32, order: u64) -> PendingRow {
    PendingRow { id, time: 1, deliveries: 1, order, owner, marks: Marks::default() }
}

#[derive(Default)]
struct Model {
    rows: BTreeMap<Id, PendingRow>,
    unclaimable: BTreeSet<Id>,
    next_order: u64,
}

impl Model {
    fn put(&mut self, like: PendingRow, id: Id) -> PendingRow {
        let row = PendingRow { id, order: self.next_order, ..like };
        self.next_order += 1;
        self.rows.insert(id, row);
        row
    }

    fn take(&mut self, id: Id) -> Option<PendingRow> {
        self.unclaimable.remove(&id);
        self.rows.remove(&id)
    }

    /// Neighbours, with some left out, repeated or out of order, and perhaps not pending.
    fn some_ids(&self, random: &mut StdRng) -> Vec<Id> {
        let first = self.rows.keys().choose(random).map_or(0, |it| it.ms);
        let (count, share) = ([1, 3, 60].choose(random).unwrap(), random.random_range(0.7..2.0));
        let ids = (first..first + count).filter(|_| random.random_bool(f64::min(share, 1.0)));
        let mut ids = Vec::from_iter(ids.map(id));
        if random.random_bool(0.2) {
            ids.push(id(first));
            ids.shuffle(random);
        }
        ids
    }
}

fn change(list: &mut PendingList, model: &mut Model, random: &mut StdRng) {
    let like = PendingRow {
        time: random.random_range(0..3),
        deliveries: random.random_range(0..2),
        ..row(Id::MIN, *OWNERS.choose(random).unwrap(), model.next_order)
    };
    let ids = model.some_ids(random);
    match random.random_range(0..12) {
        0..2 if model.rows.len() < 300 => {
            let first = model.rows.keys().next_back().map_or(0, |it| it.ms + 1);
            let (count, stride) =
                ([1, 2, 9, 300].choose(random).unwrap(), random.random_range(1..3));
            let ids = Vec::from_iter((0..*count).map(|at| id(first + at * stride)));
            list.append(like, &ids);
            ids.iter().for_each(|id| _ = model.put(like, *id));
        }
        0..5 => {
            let mut removed = Vec::new();
            list.remove(&ids, |row| removed.push(row));
            assert_eq!(removed, Vec::from_iter(ids.iter().filter_map(|id| model.take(*id))));
        }
        5..8 => {
            for id in ids {
                assert_eq!(list.take(id), model.take(id));
                list.insert(model.put(like, id));
            }
        }
        // A journal may have the same row twice.
        8 => {
            for row in Vec::from_iter(ids.iter().filter_map(|id| model.rows.get(id).copied())) {
                model.unclaimable.remove(&row.id);
                assert_eq!(list.take(row.id), Some(row));
                list.insert(row);
            }
        }
        9 => {
            for id in ids {
                let marks = model.rows.get_mut(&id).map(|row| &mut row.marks);
                marks.into_iter().chain(list.marks_mut(id)).for_each(|it| it.is_dirty ^= true);
            }
        }
        10 => {
            for id in ids.into_iter().take(3) {
                list.mark_unclaimable(id);
                model.unclaimable.extend(model.rows.get(&id).map(|row| row.id));
            }
        }
        _ if random.random_bool(0.1) => {
            list.forget_unclaimable();
            model.unclaimable.clear();
        }
        _ => {
            for id in ids {
                list.mark_claimable(id);
                model.unclaimable.remove(&id);
            }
        }
    }
}

fn compare_by_id(list: &mut PendingList, model: &Model, random: &mut StdRng) {
    let all = || model.rows.values().copied();
    assert!(list.iter().eq(all()));
    assert_eq!(list.len(), model.rows.len());
    assert_eq!((list.first(), list.last()), (all().next(), all().next_back()));

    let ids = model.some_ids(random);
    assert!(ids.iter().all(|id| list.get(id).as_ref() == model.rows.get(id)));
    assert!(list.among(&ids).iter().eq(ids.iter().filter(|id| model.rows.contains_key(id))));

    let [first, last] = [ids, model.some_ids(random)].map(|ids| *ids.last().unwrap_or(&Id::MAX));
    let from = || all().filter(|row| row.id >= first);
    assert!(list.iter_from(&first).eq(from()));
    assert!(list.marks_from(first).map(|(row, it)| PendingRow { marks: *it, ..row }).eq(from()));

    let min_idle = random.random_range(0..3);
    let wanted = move |least: Least| least.is_idle(min_idle, 2);
    let selected = || from().filter(|row| row.id <= last && wanted(row.least()));
    assert!(list.select(first..=last, wanted).eq(selected()));
    for owner in [0, 1] {
        let is_owned = |row: &PendingRow| row.owner == owner;
        assert!(list.select_owned(owner, first..=last, wanted).eq(selected().filter(is_owned)));
        assert_eq!(list.owned_len(owner), all().filter(is_owned).count());
        assert_eq!(list.owners().any(|it| it == owner), all().any(|row| is_owned(&row)));
    }
}

fn compare_by_delivery(list: &PendingList, model: &Model, random: &mut StdRng) {
    let mut rows = Vec::from_iter(model.rows.values().copied());
    rows.sort_by_key(|row| (!row.is_released(), row.time, row.order));
    assert_eq!(list.first_delivered(), rows.first().copied());
    let times = random.random_range(0..3)..=random.random_range(0..3);
    let next = rows.iter().find(|row| !row.is_released() && row.time >= *times.start());
    assert_eq!(list.first_delivery_from(*times.start()), next.map(|row| row.time));
    assert_eq!(list.has_unclaimable(), !model.unclaimable.is_empty());

    rows.retain(|row| !model.unclaimable.contains(&row.id));
    let (released, owned): (Vec<_>, Vec<_>) = rows.into_iter().partition(PendingRow::is_released);
    let skipped = random.random_range(0..released.len().max(1));
    let first = released.get(skipped).map(|row| row.id);
    assert_eq!(Vec::from_iter(list.released_from(first, |_| true)), released[skipped..]);

    let most = random.random_range(0..2);
    let wanted = move |least: Least| least.deliveries <= most;
    let is_found = |row: &PendingRow| times.contains(&row.time) && row.deliveries <= most;
    assert!(list.released(times.clone(), wanted).eq(released.into_iter().filter(is_found)));
    assert!(list.delivered(times.clone(), wanted).eq(owned.into_iter().filter(is_found)));
}

#[test]
fn agrees_with_a_map_of_rows() {
    for seed in 0..10 {
        let random = &mut StdRng::seed_from_u64(seed);
        let (mut list, mut model) = (PendingList::default(), Model::default());
        for _ in 0..300 {
            change(&mut list, &mut model, random);
            compare_by_id(&mut list, &model, random);
            compare_by_delivery(&list, &model, random);
        }
    }
}

#[test]
fn a_batch_stays_a_few_runs_through_scattered_acknowledgements_and_a_claim() {
    let (mut list, ids) = (PendingList::default(), Vec::from_iter((0..1280).map(id)));
    list.append(row(Id::MIN, 0, 0), &ids);
    assert_eq!(list.runs.len(), 10);
    list.remove(&Vec::from_iter(ids.iter().copied().step_by(2)), drop);
    assert_eq!((list.len(), list.runs.len()), (640, 10));
    for (old, order) in Vec::from_iter(list.iter()).into_iter().zip(1280..) {
        list.take(old.id);
        list.insert(row(old.id, 1, order));
    }
    assert_eq!((list.len(), list.runs.len()), (640, 5));
}

#[test]
fn a_search_may_stop_wanting_a_run_part_of_the_way() {
    let (mut list, left) = (PendingList::default(), std::cell::Cell::new(3));
    list.append(row(Id::MIN, 0, 0), &Vec::from_iter((0..100).map(id)));
    let rows = list.delivered(0..=1, |_| left.get() > 0);
    assert_eq!(rows.inspect(|_| left.update(|left| left - 1)).count(), 3);
}
