use std::iter;

use super::*;
use crate::format::{CommitDecoder, Effect, runs_in_map};

const ORDINALS: u64 = 14_000;

fn runs(tombstones: &Tombstones) -> Vec<Range<u64>> {
    iter::successors(tombstones.run_from(0), |run| tombstones.run_from(run.end)).collect()
}

fn nodes(tombstones: &Tombstones) -> usize {
    let mut count = 0;
    visit_within(&tombstones.0, &(0..u64::MAX), &mut |_| count += 1);
    count
}

fn replay(records: &[u8], into: &mut Tombstones) {
    for effect in CommitDecoder::new(records) {
        match effect.unwrap() {
            Effect::AddTombstones { ordinals, .. } => _ = into.insert(ordinals),
            Effect::AddTombstoneMap { first, bits, .. } => {
                runs_in_map(first, bits).for_each(|run| _ = into.insert(run));
            }
            other => panic!("{other:?}"),
        }
    }
}

fn check(tombstones: &Tombstones, is_dead: &[bool]) {
    let (mut expected, mut start, mut rank) = (Vec::new(), 0, 0);
    for same in is_dead.chunk_by(|one, other| one == other) {
        let run = start..start + same.len() as u64;
        assert_eq!(tombstones.rank(run.start), rank);
        if same[0] {
            assert_eq!(tombstones.rank(run.end - 1), rank);
            expected.push(run.clone());
        } else {
            assert_eq!(tombstones.select(rank), run.start);
            rank += same.len() as u64;
            assert_eq!(tombstones.select(rank - 1), run.end - 1);
        }
        start = run.end;
    }
    assert_eq!((runs(tombstones), tombstones.count()), (expected.clone(), start - rank));
    let mut long = Vec::new();
    tombstones.for_each_long_run(&(0..u64::MAX), 4, |run| long.push(run.clone()));
    assert!(expected.iter().filter(|run| run.end - run.start >= 4).eq(&long));

    let (mut records, mut copy) = (Vec::new(), Tombstones::default());
    let mut from = Some(0);
    while let Some(next) = from {
        from = tombstones.encode_next(1, next, &mut records);
    }
    replay(&records, &mut copy);
    assert_eq!(runs(&copy), expected);
}

#[test]
fn agrees_with_a_list_of_dead_ordinals() {
    for (seed, longest) in [(1, 2), (2, 4), (3, 70), (4, 900)] {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut tombstones, mut journaled) = (Tombstones::default(), Tombstones::default());
        let (mut is_dead, mut head) = (vec![false; ORDINALS as usize + 1], 0);
        for round in 0..12 {
            let mut changed = Vec::new();
            for _ in 0..(1 << round) * 4 / longest {
                let start = random.u64(head + 1..ORDINALS);
                let run = start..ORDINALS.min(start + random.u64(1..longest));
                is_dead[run.start as usize..run.end as usize].fill(true);
                let whole = tombstones.insert(run);
                assert!(!is_dead[whole.start as usize - 1] && !is_dead[whole.end as usize]);
                changed.push(whole.start);
            }
            let asked = head + random.u64(..400);
            head = tombstones.advance(asked);
            assert_eq!(Some(head), (asked..).find(|it| !is_dead[*it as usize]));
            is_dead[..head as usize].fill(false);
            check(&tombstones, &is_dead);

            let mut records = Vec::new();
            changed.sort_unstable();
            tombstones.encode_runs_at(1, &changed, &mut records);
            journaled.advance(head);
            replay(&records, &mut journaled);
            assert_eq!(runs(&journaled), runs(&tombstones));
            if head + 500 > ORDINALS {
                break;
            }
        }
    }
}

#[test]
fn dense_runs_share_a_node_until_they_merge() {
    let mut tombstones = Tombstones::default();
    (1..3 * 4096).step_by(2).for_each(|it| _ = tombstones.insert(it..it + 1));
    assert_eq!((nodes(&tombstones), tombstones.record_bytes()), (3, 3 * 520));
    assert_eq!(runs(&tombstones.copy(&(5000..5001))).len(), 2048);
    (2..3 * 4096).step_by(2).for_each(|it| _ = tombstones.insert(it..it + 1));
    assert_eq!((runs(&tombstones).len(), tombstones.record_bytes()), (1, 8));
}
