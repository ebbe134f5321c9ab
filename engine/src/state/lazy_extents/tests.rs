use rand::prelude::*;

use super::super::extents::Place;
use super::*;
use crate::format::{Location, Span};

const BLOCK_BYTES: usize = 600;

/// Every stored extent, and every entry in memory.
fn contents(extents: &Extents) -> Vec<String> {
    let describe = |extent: &Extent| match &extent.place {
        Place::Stored(location) => vec![format!("{:?} {location:?}", extent.span)],
        Place::Memory(block) => (block.ordinals().zip(block.ids()).enumerate())
            .map(|(at, it)| format!("{it:?} {} {:?}", block.second(at), block.fields(at)))
            .collect(),
    };
    extents.list().iter().flat_map(describe).collect()
}

fn stored(span: Span, random: &mut StdRng) -> Extent {
    let (offset, len) = (random.random_range(0..1 << 40), random.random_range(1..9000));
    let location = Location::Tail { file: 1, offset, len, raw_len: 2 * len, absent: 0 };
    Extent { span, place: Place::Stored(location) }
}

/// What a checkpoint would write: the blocks in memory, at times merged with some before them.
fn placements(extents: &Extents, random: &mut StdRng) -> Vec<Extent> {
    let list = extents.list();
    let start = list.iter().position(Extent::is_in_memory).unwrap_or(list.len());
    let mut spans: Vec<Span> = Vec::new();
    for extent in list.range(start.saturating_sub(random.random_range(0..3))..) {
        match spans
            .last_mut()
            .filter(|it| it.end == extent.span.first && it.may_precede(&extent.span))
        {
            Some(last) if random.random_ratio(9, 10) => *last = last.through(&extent.span),
            _ => spans.push(extent.span),
        }
    }
    // A tail file that is emptied moves an old block too.
    let moved = list
        .front()
        .map(|it| it.span)
        .filter(|it| spans.first().is_none_or(|next| it.end <= next.first));
    spans.extend(moved.filter(|_| random.random_ratio(1, 4)));
    spans.into_iter().map(|span| stored(span, random)).collect()
}

#[test]
fn packed_extents_agree_with_plain_ones_through_appends_checkpoints_and_reads() {
    let mut packed_steps = 0;
    for seed in 0..60 {
        let mut random = StdRng::seed_from_u64(seed);
        let (mut lazy, mut plain) = (LazyExtents::default(), Extents::default());
        let (mut ordinal, mut id, mut second) = (seed << 30, Id::new(1 << 40, 0), 1 << 30);
        let mut unpublished = Vec::new();
        for _ in 0..200 {
            match random.random_range(0..40) {
                0 => assert_eq!(contents(&lazy), contents(&plain)),
                1 => (id, second) = (Id::new(id.ms - 9, 0), second - random.random_range(0..2)),
                2 if unpublished.is_empty() => {
                    let dead = 0..ordinal.saturating_sub(random.random_range(0..20));
                    // Only the stored extents are sure to have the same bounds.
                    let first_new = plain.list().iter().find(|it| it.is_in_memory());
                    let dead = 0..first_new.map_or(dead.end, |it| it.span.first.min(dead.end));
                    plain.remove_within(dead.clone(), drop);
                    lazy.remove_within(dead, drop);
                }
                3..8 if unpublished.is_empty() => {
                    lazy.close();
                    plain.close();
                    let copy = lazy.packed().map(PackedExtents::unpack);
                    if random.random_ratio(3, 4) {
                        unpublished =
                            placements(copy.as_ref().unwrap_or_else(|| &lazy), &mut random);
                    }
                }
                3..16 => {
                    let Some(extent) = unpublished.pop() else { continue };
                    let mut released = [0; 2];
                    plain.replace(extent.clone(), |it| released[0] += it.bytes().tails);
                    lazy.replace(extent, |it| released[1] += it.bytes().tails);
                    assert_eq!(released[0], released[1]);
                    // Packing again closes the open block.
                    if lazy.packed().is_some_and(|it| it.open.is_empty()) {
                        plain.close();
                    }
                }
                _ => {
                    id = Id::new(id.ms + random.random_range(0..2) * 300, id.seq + 1);
                    second += random.random_range(0..2);
                    let name = if random.random_ratio(1, 5) { "other" } else { "price" };
                    let count = *[1, 2, 2, 2, 2, 2, 2, 130].choose(&mut random).unwrap();
                    let value = "v".repeat(random.random_range(0..80 / count + 1));
                    PackedFields::pack(
                        vec![(&name[..5.min(260 / count - 1)], value); count],
                        |it| {
                            plain.append(ordinal, id, second, it, BLOCK_BYTES);
                            lazy.append(ordinal, id, second, it, BLOCK_BYTES);
                        },
                    );
                    ordinal += 1;
                }
            }
            let copy = lazy.packed().map(PackedExtents::unpack);
            packed_steps += usize::from(copy.is_some());
            assert_eq!(
                contents(copy.as_ref().unwrap_or_else(|| &lazy)),
                contents(&plain),
                "{seed}"
            );
            assert_eq!(format!("{:?}", lazy.bytes()), format!("{:?}", plain.bytes()), "{seed}");
            assert_eq!(lazy.first_id(), plain.list().front().map(|it| it.span.first_id), "{seed}");
            assert_eq!(lazy.count(), plain.list().len(), "{seed}");
        }
    }
    assert!(packed_steps > 3000, "only {packed_steps} steps were packed");
}
