//! Seeded properties of whole blocks.

use fastrand::Rng;

use crate::format::{Block, BlockEncoder, BlockHeader, CodedBlock, Filter, PackedFields, StoreId};
use crate::types::{Id, Name};

const STORE: StoreId = StoreId([7; 16]);
const FIRST: u64 = 40;

/// Values that look like numbers, or are at the edge of what is stored as one.
const ODD_VALUES: &str = "007 -0 1e3 +1 1. .5 -0.0 0.0 00 0 - 1.50 1.5 -1.5 0x10 NaN \u{663} \
    9223372036854775807 9223372036854775808 -9223372036854775807 -9223372036854775808 \
    18446744073709551616 0.00000000000000001 0.000000000000000001 99999999999999999.9 ";

type Fields = Vec<(Name, Name)>;

/// Makes the values of one column.
fn column(random: &mut Rng) -> impl FnMut(&mut Rng) -> Vec<u8> + use<> {
    let (kind, has_odd_values) = (random.u8(..7), random.u8(..4) == 0);
    let (mut walk, places) = (random.i64(..) >> random.u32(2..64), random.usize(1..9));
    move |random| {
        walk += random.i64(-2..=2) * 5;
        let decimal = format!("{:.places$}", walk as f64 / 1e4);
        let odd = Vec::from_iter(ODD_VALUES.split(' '));
        let text = match kind {
            _ if has_odd_values && random.u8(..20) == 0 => odd[random.usize(..odd.len())].into(),
            0 => walk.to_string(),
            1 => (random.i64(..) >> random.u32(..64)).to_string(),
            2 => decimal,
            3 => decimal.trim_end_matches('0').trim_end_matches('.').into(),
            4 => (1_000_000_007 * random.u64(..3).pow(20) + random.u64(..2)).to_string(),
            5 => "word ".repeat(random.usize(..4).pow(3)),
            _ => return Vec::from_iter((0..random.usize(..20)).map(|_| random.u8(..))),
        };
        text.into_bytes()
    }
}

fn random_block(random: &mut Rng) -> Block {
    let name = |random: &mut Rng| ["", "a", "b", "price"][random.usize(..4)];
    let table = |_| Vec::from_iter((0..random.u8(1..4)).map(|_| (name(random), column(random))));
    let mut tables = Vec::from_iter((0..3).map(table));
    tables.truncate(random.usize(1..=3));
    let mut id = Id::new(random.u64(..) >> random.u32(1..64), random.u64(..) >> random.u32(1..64));
    let (mut block, mut second, pace) =
        (Block::new(FIRST), random.u64(..1 << 40), random.u32(..40));
    let skips = [0, 0, 1, 1000][random.usize(..4)];
    for _ in 0..[random.usize(1..12), random.usize(12..200)][random.usize(..2)] {
        let table = random.usize(..tables.len());
        let ordinal = block.ordinals().end + random.u64(..=skips.min(block.ids.len() as u64));
        let fields = tables[table].iter_mut().map(|(name, value)| (*name, value(random)));
        let mut entry = Block::new(ordinal);
        PackedFields::pack(fields, |fields| entry.push(id, second, fields));
        block.push_from(&entry, entry.ordinals());
        second += random.u64(..=u64::from(pace)) / 10;
        id = match random.u64(..=1 << pace) / 2 {
            0 => Id::new(id.ms, id.seq + 1),
            gap => Id::new(id.ms + gap, 0),
        };
    }
    block
}

fn block_of(entries: u64, mut fields: impl FnMut(u64) -> Vec<(&'static str, String)>) -> Block {
    let mut block = Block::new(FIRST);
    for n in 0..entries {
        let id = Id::new(1_790_000_000_000 + n / 300, n % 300);
        PackedFields::pack(fields(n), |it| block.push(id, 1_790_000_001, it));
    }
    block
}

fn ticks(entries: u64) -> Block {
    let (mut random, mut cents) = (Rng::with_seed(5), 10_000);
    block_of(entries, |n| {
        cents += random.i64(-2..=2) * 5;
        vec![
            ("symbol", ["BBCA", "TLKM"][random.usize(..2)].into()),
            ("price", format!("{}.{:02}", cents / 100, cents % 100)),
            ("volume", (random.u64(1..=500) * 100).to_string()),
            ("seq", (5_000_000 + n).to_string()),
        ]
    })
}

fn stored(block: &Block, compress: bool) -> (BlockHeader, Vec<u8>) {
    let mut bytes = Vec::new();
    BlockEncoder::new(STORE).encode(3, block, compress, &mut bytes);
    (BlockHeader::check(STORE, &bytes).unwrap(), bytes)
}

fn fields_at(block: &Block, index: usize) -> Fields {
    block.fields(index).pairs().map(|(name, value)| (Name::new(name), Name::new(value))).collect()
}

fn entries_of(block: &Block) -> Vec<(u64, Id, u64, Fields)> {
    let entry =
        |at| (block.ordinal_at(at), block.ids()[at], block.second(at), fields_at(block, at));
    (0..block.ids().len()).map(entry).collect()
}

#[test]
fn every_block_comes_back_byte_for_byte() {
    let (mut random, mut encoder) = (Rng::with_seed(6), BlockEncoder::new(STORE));
    for round in 0..1500 {
        let (block, mut bytes) = (random_block(&mut random), Vec::new());
        encoder.encode(3, &block, random.bool(), &mut bytes);
        let header = BlockHeader::check(STORE, &bytes).unwrap();
        assert_eq!((header.stream, header.span), (3, block.span()));
        assert_eq!(header.stored_len(), bytes.len() as u64);
        let decoded = header.decode_block(&bytes).unwrap();
        assert_eq!(entries_of(&decoded), entries_of(&block), "round {round}");
        assert_eq!(decoded.data, block.data, "round {round}");
        let bare = header.decode_without_fields(&bytes).unwrap();
        assert_eq!(bare.span(), block.span(), "round {round}");
        assert_eq!((bare.ids, bare.seconds), (block.ids, block.seconds), "round {round}");
    }
}

#[test]
fn each_odd_value_comes_back_alone_and_among_numbers() {
    for odd in ODD_VALUES.split(' ') {
        for usual in [odd, "12", "-3.25"] {
            let block = block_of(20, |n| vec![("v", if n == 9 { odd } else { usual }.into())]);
            let (header, bytes) = stored(&block, true);
            assert_eq!(header.decode_block(&bytes).unwrap().data, block.data, "{odd} in {usual}");
        }
    }
}

#[test]
fn a_coded_block_finds_any_id_and_gives_any_entries() {
    let (mut random, mut picks) = (Rng::with_seed(7), 0);
    for round in 0..500 {
        let block = random_block(&mut random);
        let (header, bytes) = stored(&block, random.bool());
        let coded = CodedBlock::new(&header, &bytes).unwrap().unwrap();
        let near = |id: &Id| [id.previous(), Some(*id), id.next(), Some(Id::new(id.ms, 1 << 33))];
        for id in block.ids().iter().flat_map(near).flatten().chain([Id::MIN, Id::MAX]) {
            assert_eq!(coded.search(id), block.search(id), "round {round}");
        }
        let start = random.usize(..block.ids().len());
        let end = random.usize(start + 1..=block.ids().len().min(start + 20));
        if let Some(part) = coded.pick(block.ordinal_at(start)..block.ordinal_at(end - 1) + 1) {
            assert_eq!(entries_of(&part), entries_of(&block)[start..end], "round {round}");
            picks += 1;
        }
    }
    assert!(picks > 150, "{picks}");
}

#[test]
fn a_filter_selects_from_columns_what_a_plain_comparison_does() {
    let mut random = Rng::with_seed(8);
    for round in 0..1000 {
        let block = random_block(&mut random);
        let (mut entries, (header, bytes)) = (entries_of(&block), stored(&block, true));
        let mut wanted = entries[random.usize(..entries.len())].3.clone();
        wanted.retain(|_| random.bool());
        if let Some((_, value)) = wanted.first_mut().filter(|_| random.u8(..4) == 0) {
            *value = Name::new([&value[..], [&b"0"[..], b".0"][random.usize(..2)]].concat());
        }
        entries.retain(|entry| wanted.iter().all(|field| entry.3.contains(field)));
        let selection = header.select(&bytes, &Filter::new(&wanted)).unwrap();
        let found = entries_of(&selection.entries).into_iter().zip(selection.ordinals);
        assert_eq!(
            Vec::from_iter(found.map(|((_, id, _, fields), ordinal)| (ordinal, id, fields))),
            Vec::from_iter(entries.into_iter().map(|(ordinal, id, _, it)| (ordinal, id, it))),
            "round {round}"
        );
    }
}

#[test]
fn a_tick_takes_two_bytes_and_a_header_under_forty() {
    let (header, bytes) = stored(&ticks(1000), true);
    assert!(bytes.len() < 1800, "{}", bytes.len());
    assert!(header.stored_len() - u64::from(header.body_len) < 40);
    assert!(stored(&ticks(10), false).1.len() < 125);
}

#[test]
fn ids_and_numbers_are_read_without_the_text() {
    let block = block_of(50, |n| vec![("n", n.to_string()), ("note", format!("{n:x>40}"))]);
    let (header, mut bytes) = stored(&block, true);
    let len = bytes.len();
    bytes[len - 40..].fill(0xff);
    assert!(header.decode_block(&bytes).is_err());
    assert_eq!(header.decode_without_fields(&bytes).unwrap().ids(), block.ids());
    assert_eq!(
        CodedBlock::new(&header, &bytes).unwrap().unwrap().search(block.ids()[7]),
        Ok(FIRST + 7)
    );
    let absent = [(Name::new("n"), Name::new("50"))];
    assert_eq!(header.select(&bytes, &Filter::new(&absent)).unwrap().ordinals, []);
}

#[test]
fn any_flipped_bit_or_another_store_is_noticed() {
    let (_, bytes) = stored(&ticks(20), true);
    assert!(BlockHeader::check(StoreId([8; 16]), &bytes).is_err());
    for bit in 0..bytes.len() * 8 {
        let mut flipped = bytes.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert!(BlockHeader::check(STORE, &flipped).is_err(), "bit {bit}");
    }
}

/// The edits are made after the checksums have been checked, as if they had fooled those.
#[test]
fn an_edited_body_is_refused_or_gives_a_consistent_block() {
    let (mut random, mut outcomes) = (Rng::with_seed(9), [0; 2]);
    for _ in 0..300 {
        let block = random_block(&mut random);
        let ((header, sound), wanted) = (stored(&block, true), fields_at(&block, 0));
        let body = sound.len() - header.body_len as usize..sound.len();
        for _ in 0..30 {
            let mut bytes = sound.clone();
            let at = random.usize(body.start..body.end.min(body.start + 200));
            match random.u8(..4) {
                0 => bytes.truncate(at),
                1 => drop(bytes.splice(at..at, [0xff; 9])),
                _ => bytes[at] = random.u8(..),
            }
            let _ = header.select(&bytes, &Filter::new(&wanted));
            if let Ok(Some(coded)) = CodedBlock::new(&header, &bytes) {
                coded.pick(header.span.end - 1..header.span.end);
            }
            let decoded = header.decode_block(&bytes);
            if let Ok(decoded) = &decoded {
                assert_eq!(decoded.span(), block.span());
                assert!(entries_of(decoded).iter().all(|entry| !entry.3.is_empty()));
            }
            outcomes[usize::from(decoded.is_ok())] += 1;
        }
    }
    assert!(outcomes.iter().all(|it| *it > 500), "{outcomes:?}");
}

#[test]
fn a_block_past_the_limits_of_columns_is_stored_as_rows() {
    let block = block_of(8, |_| vec![("", String::new()); super::MAX_VALUES / 8 + 1]);
    let (header, bytes) = stored(&block, false);
    assert!(header.decode_block(&bytes).unwrap().data == block.data);
}
