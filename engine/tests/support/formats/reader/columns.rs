//! A block's body: the sections "Numbers", "Columns" and "Rows".

use super::Coverage;
use super::encodings::{Input, Span};
use crate::formats::contents::{Bytes, Entry};

type Fields = Vec<(Bytes, Bytes)>;

/// A column, before the block's text is known.
enum Column {
    Strings { lengths: Vec<u64>, codes: Vec<u64> },
    Numbers(Vec<Bytes>),
}

pub fn read_body(
    mut input: Input,
    span: &Span,
    absent: u64,
    coverage: &mut Coverage,
) -> Vec<(u64, Entry)> {
    let count = span.ordinals.end - span.ordinals.start - absent;
    let [ms, sequences, ages] = [(); 3].map(|()| numbers(&mut input, count, coverage));
    if absent > 0 {
        coverage.note("block with gaps");
    }
    let offsets =
        if absent > 0 { numbers(&mut input, count, coverage) } else { (0..count).collect() };
    let entry = |(at, fields): (usize, Fields)| {
        let id = (span.first.0.wrapping_add(ms[at]), sequences[at]);
        let append_time = Some(span.last_time.wrapping_sub(ages[at]));
        (span.ordinals.start + offsets[at], Entry { id, fields, append_time })
    };
    read_fields(input, count, coverage).into_iter().enumerate().map(entry).collect()
}

fn read_fields(mut input: Input, count: u64, coverage: &mut Coverage) -> Vec<Fields> {
    let table_count = input.varint();
    coverage.note(["no tables", "one table", "several tables"][table_count.min(2) as usize]);
    let table_of = match table_count {
        0 | 1 => vec![0; count as usize],
        _ => numbers(&mut input, count, coverage),
    };
    let tables = Vec::from_iter((0..table_count).map(|_| {
        let (rows, names) = (input.varint(), input.list(Input::bytes));
        Vec::from_iter(names.into_iter().map(|name| (name, column(&mut input, rows, coverage))))
    }));

    let is_plain = input.varint() == input.0.len() as u64;
    coverage.note(if is_plain { "plain text" } else { "zstd text" });
    let text = if is_plain { input.0.to_vec() } else { zstd::decode_all(input.0).unwrap() };
    let mut text = Input(&text);
    let fields = if tables.is_empty() {
        read_rows(&mut text, count, coverage)
    } else {
        let mut tables = Vec::from_iter(tables.into_iter().map(|table| {
            Vec::from_iter(table.into_iter().map(|(name, it)| (name, values(it, &mut text))))
        }));
        let next_row = |table: u64| {
            let columns = tables[table as usize].iter_mut();
            columns.map(|(name, values)| (name.clone(), values.remove(0))).collect()
        };
        table_of.into_iter().map(next_row).collect()
    };
    assert!(text.is_empty());
    fields
}

fn column(input: &mut Input, rows: u64, coverage: &mut Coverage) -> Column {
    let kind = input.fixed(1);
    coverage.note(format!("column of kind {kind}"));
    match kind {
        0 | 1 => {
            let words = if kind == 0 { rows } else { input.varint() };
            let (total, lengths) = (input.varint(), numbers(input, words, coverage));
            assert_eq!(lengths.iter().sum::<u64>(), total);
            let codes =
                if kind == 0 { (0..rows).collect() } else { numbers(input, rows, coverage) };
            Column::Strings { lengths, codes }
        }
        2 => {
            let integers = numbers(input, rows, coverage).into_iter();
            Column::Numbers(integers.map(|it| (it as i64).to_string().into_bytes()).collect())
        }
        3 => {
            let scale = input.fixed(1) as usize;
            let [places, units] = [(); 2].map(|()| numbers(input, rows, coverage));
            let decimal = |(units, places): (u64, u64)| {
                let digits = format!("{:01$}", (units as i64).unsigned_abs(), scale + 1);
                let (whole, fraction) = digits.split_at(digits.len() - scale);
                let sign = if (units as i64) < 0 { "-" } else { "" };
                let point = if places > 0 { "." } else { "" };
                format!("{sign}{whole}{point}{}", &fraction[..places as usize]).into_bytes()
            };
            Column::Numbers(units.into_iter().zip(places).map(decimal).collect())
        }
        _ => panic!("unknown kind of column {kind}"),
    }
}

fn values(column: Column, text: &mut Input) -> Vec<Bytes> {
    match column {
        Column::Numbers(values) => values,
        Column::Strings { lengths, codes } => {
            let words = Vec::from_iter(lengths.into_iter().map(|length| text.take(length)));
            codes.into_iter().map(|code| words[code as usize].to_vec()).collect()
        }
    }
}

fn numbers(input: &mut Input, count: u64, coverage: &mut Coverage) -> Vec<u64> {
    let (head, base) = (input.varint(), input.signed());
    let (width, start) = (head / 4, (head & 1 != 0).then(|| input.signed()));
    let step = if width > 0 { input.varint() } else { 0 };
    let packed = input.take((count * width).div_ceil(8));
    let bit = |at: u64| u64::from(packed[at as usize / 8] >> (at % 8) & 1);
    let place = |index: u64| (0..width).map(|it| bit(index * width + it) << it).sum::<u64>();
    let item = |index| base.wrapping_add(step.wrapping_mul(place(index)));
    let mut items = Vec::from_iter((0..count).map(item));
    if head & 2 != 0 {
        coverage.note("exceptions");
        let exceptions = input.bytes();
        let (mut exceptions, mut index) = (Input(&exceptions), 0);
        while !exceptions.is_empty() {
            index += exceptions.varint() as usize;
            items[index] = items[index].wrapping_add(exceptions.signed());
            index += 1;
        }
    }
    if let Some(mut value) = start {
        coverage.note("differences");
        for item in &mut items {
            value = value.wrapping_add(*item);
            *item = value;
        }
    }
    items
}

pub fn read_rows(input: &mut Input, count: u64, coverage: &mut Coverage) -> Vec<Fields> {
    let mut names = Vec::new();
    let mut fields = Vec::new();
    for _ in 0..count {
        match input.list(Input::bytes) {
            own if own.is_empty() => coverage.note("shared field names"),
            own => names = own,
        }
        fields.push(names.iter().map(|name| (name.clone(), input.bytes())).collect());
    }
    fields
}

pub fn rows_length<'a>(entries: impl Iterator<Item = &'a Entry>) -> u64 {
    let varint = |number: usize| u64::from(number.max(1).ilog2() / 7 + 1);
    let bytes = |it: &Bytes| varint(it.len()) + it.len() as u64;
    let (mut length, mut previous) = (0, Vec::new());
    for Entry { fields, .. } in entries {
        let names = Vec::from_iter(fields.iter().map(|(name, _)| name));
        let spelled = if names == previous { &[] } else { &names[..] };
        length += varint(spelled.len()) + spelled.iter().copied().map(bytes).sum::<u64>();
        length += fields.iter().map(|(_, value)| bytes(value)).sum::<u64>();
        previous = names;
    }
    length
}
