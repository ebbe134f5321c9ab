//! The sections "Block", "Block in format 1" and "Segment".

use super::Coverage;
use super::columns::{read_body, read_rows, rows_length};
use super::encodings::{Input, Span, crc};
use super::file::{File, HEADER};
use crate::formats::contents::Entry;

const BLOCK_HEADER: u64 = 81;
const FOOTER: u64 = 16;

pub struct Block {
    pub span: Span,
    pub stored_length: u64,
    /// Of the entries' rows.
    pub fields_length: u64,
    /// With their ordinals.
    pub entries: Vec<(u64, Entry)>,
}

pub fn read_block(file: &File, offset: u64, stream: u64, coverage: &mut Coverage) -> Block {
    let mut input = file.at(offset);
    let start = input.0;
    if input.take(4) != b"TWBC" {
        return read_format_1_block(file, offset, stream, coverage);
    }
    assert_eq!(input.varint(), stream);
    let (ordinals, absent, ids) = (input.run(), input.varint(), input.ids(2));
    let last_time = input.signed().wrapping_add(ids[1].0 / 1000);
    let [fields_length, body_length] = [(); 2].map(|()| input.varint());
    let body_crc = input.fixed(4);
    let covered = &start[..start.len() - input.0.len()];
    let (header_crc, body) = (input.fixed(4), input.take(body_length));
    assert_eq!((body_crc, header_crc), (crc(&[body]), crc(&[file.store_id(), covered])));

    let span = Span { ordinals, first: ids[0], last: ids[1], last_time };
    let entries = read_body(Input(body), &span, absent, coverage);
    assert_eq!(rows_length(entries.iter().map(|(_, entry)| entry)), fields_length);
    let (first, last) = (&entries[0].1, &entries[entries.len() - 1].1);
    assert_eq!((first.id, last.id, last.append_time), (span.first, span.last, Some(last_time)));
    Block { span, stored_length: covered.len() as u64 + 4 + body_length, fields_length, entries }
}

fn read_format_1_block(file: &File, offset: u64, stream: u64, coverage: &mut Coverage) -> Block {
    let mut input = file.at(offset);
    let covered = &input.0[..77];
    assert_eq!((input.take(4), input.fixed(8)), (&b"TWBK"[..], stream));
    let (ordinal, count) = (input.fixed(8), input.fixed(4));
    let [first, last] = [(); 2].map(|()| (input.fixed(8), input.fixed(8)));
    let [last_time, encoding, payload_length, body_length, body_crc, header_crc] =
        [8, 1, 4, 4, 4, 4].map(|width| input.fixed(width));
    let body = input.take(body_length);
    assert_eq!((body_crc, header_crc), (crc(&[body]), crc(&[file.store_id(), covered])));

    let payload = match encoding {
        0 => body.to_vec(),
        1 => zstd::decode_all(body).unwrap(),
        _ => panic!("unknown encoding {encoding}"),
    };
    coverage.note(["raw block", "zstd block"][encoding as usize]);
    assert_eq!(payload.len() as u64, payload_length);
    let mut input = Input(&payload);
    let fields = read_rows(&mut input, count, coverage);
    let fields_length = payload_length - input.0.len() as u64;
    let (ids, times) = (input.ids(count), read_times(input, coverage));
    assert_eq!(times.len() as u64, count);
    assert_eq!((ids[0], ids.last(), times.last()), (first, Some(&last), Some(&last_time)));
    let entry = |((id, fields), time)| Entry { id, fields, append_time: Some(time) };
    let entries = (ordinal..).zip(ids.into_iter().zip(fields).zip(times).map(entry)).collect();
    let span = Span { ordinals: ordinal..ordinal + count, first, last, last_time };
    Block { span, stored_length: BLOCK_HEADER + body_length, fields_length, entries }
}

fn read_times(mut input: Input, coverage: &mut Coverage) -> Vec<u64> {
    let mut times = Vec::new();
    while !input.is_empty() {
        if !times.is_empty() {
            coverage.note("block with several append times");
        }
        let (run, time) = (input.varint(), input.varint());
        times.extend((0..run).map(|_| time));
    }
    times
}

pub fn read_segment(
    file: &File,
    stream: u64,
    is_sealed: bool,
    coverage: &mut Coverage,
) -> Vec<Block> {
    let mut offset = HEADER;
    let mut label = file.frame(&mut offset);
    let (database, _key) = (label.varint(), label.bytes());
    assert!(label.is_empty() && (database < 16 || database == 255));

    let first_block = offset;
    let end = if is_sealed { read_footer(file) } else { file.len() };
    let (mut blocks, mut rows) = (Vec::<Block>::new(), Vec::new());
    while offset < end && file.at(offset).0.starts_with(b"TWB") {
        let block = read_block(file, offset, stream, coverage);
        if let Some(Block { span: previous, .. }) = blocks.last() {
            assert!(previous.ordinals.end <= block.span.ordinals.start);
            assert!(previous.last < block.span.first);
            if file.at(offset).take(4) != file.at(first_block).take(4) {
                coverage.note("segment with blocks of both formats");
            }
            if previous.ordinals.end < block.span.ordinals.start {
                coverage.note("dead ordinals between blocks");
            }
        }
        rows.push((block.span.clone(), offset, block.stored_length));
        offset += block.stored_length;
        blocks.push(block);
    }
    if file.name.contains("-c") && !gaps_of(&blocks).is_empty() {
        assert_eq!(read_gap_map(file.frame(&mut offset), coverage), gaps_of(&blocks));
    }
    assert_eq!(offset, end);
    if is_sealed {
        let mut index = file.frame(&mut offset);
        for row in rows {
            assert_eq!((index.span(), index.varint(), index.varint()), row);
        }
        assert!(index.is_empty() && offset + FOOTER == file.len());
    }
    coverage.note(if is_sealed { "sealed segment" } else { "open segment" });
    blocks
}

/// The ordinals that lie between the entries of a segment's blocks.
pub fn gaps_of(blocks: &[Block]) -> Vec<u64> {
    let held =
        Vec::from_iter(blocks.iter().flat_map(|it| &it.entries).map(|(ordinal, _)| *ordinal));
    held.windows(2).flat_map(|pair| pair[0] + 1..pair[1]).collect()
}

fn read_gap_map(mut input: Input, coverage: &mut Coverage) -> Vec<u64> {
    let (length, stored) = (input.varint(), input.0);
    let is_raw = stored.len() as u64 == length;
    let chunks = if is_raw { stored.to_vec() } else { zstd::decode_all(stored).unwrap() };
    assert_eq!(chunks.len() as u64, length);
    coverage.note("gap map");
    let (mut input, mut gaps, mut next) = (Input(&chunks), Vec::<u64>::new(), 0);
    while !input.is_empty() {
        let first = next + 256 * input.varint();
        if gaps.last().is_some_and(|last| last + 1 == next) {
            gaps.extend(next..first);
        }
        let bits = input.take(32);
        let is_set = |bit: &u64| bits[*bit as usize / 8] >> (bit % 8) & 1 == 1;
        gaps.extend((0..256).filter(is_set).map(|bit| first + bit));
        next = first + 256;
    }
    gaps
}

/// The offset of the index.
fn read_footer(file: &File) -> u64 {
    let mut footer = file.at(file.len() - FOOTER);
    let covered = &footer.0[..12];
    assert_eq!(footer.take(4), b"TWIX");
    let index = footer.fixed(8);
    assert_eq!(footer.fixed(4), file.placed_checksum(index, &[covered]));
    index
}
