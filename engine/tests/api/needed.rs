//! Counts of what a delete would spare, against what the delete then does.

use rand::prelude::*;
use thalweg::{AppendOptions, Deletion, Id, LastIdOptions, NewId, References, Start, Trim, Wait};

use crate::{ids, tiny};

#[test]
fn a_count_foretells_what_a_delete_spares() {
    for seed in 0..4 {
        let (mut random, folder) = (StdRng::seed_from_u64(seed), tempfile::tempdir().unwrap());
        let store = tiny().open(&folder).unwrap();
        let stream = store.stream("orders");
        let all = Vec::from_iter((0..3000).map(|_| stream.append([("item", "tea")]).unwrap()));
        assert_eq!(stream.count_needed(..).unwrap(), 0);
        let groups = ["billing", "shipping"].map(|name| {
            let group = stream.create_group(name, Start::Beginning).unwrap();
            group.consumer("worker").read(random.random_range(2500..3000), Wait::No).unwrap();
            group.ack(all.iter().copied().filter(|_| random.random_bool(0.6))).unwrap();
            group
        });
        let deleted = all.iter().copied().filter(|_| random.random_bool(0.1));
        stream.delete(deleted, References::Keep).unwrap();

        let live = ids(stream.range(..).unwrap());
        for (newer, id) in (0..).zip(live.iter().rev()).step_by(97) {
            assert_eq!(stream.id_from_end(newer).unwrap(), Some(*id));
        }
        assert_eq!(stream.id_from_end(live.len() as u64).unwrap(), None);

        let needed = groups[0].needed_after_ack(live[..200].to_vec()).unwrap();
        let fates = groups[0].ack_and_delete(live[..200].to_vec(), References::Acked).unwrap();
        for (id, fate) in live.iter().zip(fates).filter(|(_, fate)| *fate != Deletion::NotFound) {
            assert_eq!(needed.contains(id), fate == Deletion::Referenced, "{id}");
        }

        for bound in [all[1500], all[2990], Id::MAX] {
            let needed = stream.count_needed(..bound).unwrap();
            let runs = stream.needed_ids(..bound).map(|ids| stream.count(ids.unwrap()).unwrap());
            assert_eq!(runs.sum::<u64>(), needed, "seed {seed}");
            stream.trim(Trim::min_id(bound).references(References::Acked)).unwrap();
            assert_eq!(stream.count(..bound).unwrap(), needed, "seed {seed}");
        }
    }
}

#[test]
fn a_trim_of_acknowledged_entries_finds_those_that_came_below_a_pending_id() {
    let folder = tempfile::tempdir().unwrap();
    let stream = tiny().open(&folder).unwrap().stream("orders");
    let append = |ms| {
        let options = AppendOptions::new().id(NewId::Exact(Id::new(ms, 0)));
        stream.append_with(&options, [("item", "tea")]).unwrap();
    };
    let trim = || stream.trim(Trim::max_len(0).references(References::Acked)).unwrap();
    append(9);
    let group = stream.create_group("billing", Start::Beginning).unwrap();
    group.consumer("worker").read(1, Wait::No).unwrap();
    stream.trim(Trim::max_len(0)).unwrap();
    stream.set_last_id(Id::new(1, 0), &LastIdOptions::new()).unwrap();
    for ms in [2, 3] {
        append(ms);
        assert_eq!(trim(), 1, "{ms}");
    }
}
