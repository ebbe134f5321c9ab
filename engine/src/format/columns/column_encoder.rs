//! Chooses how to store one column's values, and writes them.

use super::cell::Cell;
use super::decimal::{Decimal, parse_usual};
use super::dictionary::Dictionary;
use super::numbers::NumberEncoder;
use super::{DECIMALS, DICTIONARY, INTEGERS, TEXT};
use crate::format::codec::Put;

/// Numbers that take more than this each may be fewer bytes in a dictionary, as the IDs of a few
/// accounts are.
const WIDE_NUMBER_BYTES: usize = 2;
/// A dictionary is used if each word occurs this often on average. One of numbers needs more,
/// because its words are text, which is longer than they are.
const REPEATS_OF_TEXT: usize = 2;
const REPEATS_OF_NUMBERS: usize = 8;

#[derive(Default)]
pub(super) struct ColumnEncoder {
    pub numbers: NumberEncoder,
    /// The bytes of the block's text values so far.
    pub text: Vec<u8>,
    dictionary: Dictionary,
    units: Vec<u64>,
    decimals: Vec<Decimal>,
}

impl ColumnEncoder {
    /// Appends a column of the values that `cells` give in `bytes`.
    pub fn encode(&mut self, bytes: &[u8], cells: &[Cell], out: &mut Vec<u8>) {
        let start = out.len();
        if self.put_numbers(bytes, cells, out).is_some() {
            if out.len() - start > (cells.len() + REPEATS_OF_NUMBERS) * WIDE_NUMBER_BYTES
                && self.dictionary.build(bytes, cells, cells.len() / REPEATS_OF_NUMBERS)
            {
                out.truncate(start);
                self.put_dictionary(bytes, out);
            }
        } else if self.dictionary.build(bytes, cells, cells.len() / REPEATS_OF_TEXT) {
            self.put_dictionary(bytes, out);
        } else {
            out.push(TEXT);
            put_strings(bytes, cells, &mut self.numbers, &mut self.text, out);
        }
    }

    /// Appends nothing unless every value is a number.
    fn put_numbers(&mut self, bytes: &[u8], cells: &[Cell], out: &mut Vec<u8>) -> Option<()> {
        let scale = self.parse(bytes, cells)?;
        if scale == 0 {
            out.push(INTEGERS);
        } else {
            out.extend([DECIMALS, scale as u8]);
            self.numbers.encode(self.decimals.iter().map(|it| it.places.into()), out);
        }
        self.numbers.encode(self.units.iter().copied(), out);
        Some(())
    }

    /// Fills `units` and gives their scale. If that is not 0, it fills `decimals` too.
    fn parse(&mut self, bytes: &[u8], cells: &[Cell]) -> Option<u32> {
        let whole = |cell: Cell| {
            let number = Decimal::parse(cell.of(bytes))?;
            (number.places == 0).then_some(number.units.cast_unsigned())
        };
        self.units.resize(cells.len(), 0);
        let are_whole = self.units.iter_mut().zip(cells).all(|(units, &cell)| {
            parse_usual(bytes, cell).or_else(|| whole(cell)).map(|it| *units = it).is_some()
        });
        if are_whole {
            return Some(0);
        }
        self.decimals.clear();
        for cell in cells {
            self.decimals.push(Decimal::parse(cell.of(bytes))?);
        }
        let scale = self.decimals.iter().map(|it| it.places).max()?;
        for (units, decimal) in self.units.iter_mut().zip(&self.decimals) {
            *units = decimal.at_scale(scale)?;
        }
        Some(scale)
    }

    fn put_dictionary(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        let Dictionary { words, codes, .. } = &self.dictionary;
        out.push(DICTIONARY);
        out.put_varint(words.len() as u64);
        put_strings(bytes, words, &mut self.numbers, &mut self.text, out);
        self.numbers.encode(codes.iter().map(|it| u64::from(*it)), out);
    }
}

fn put_strings(
    bytes: &[u8],
    cells: &[Cell],
    numbers: &mut NumberEncoder,
    text: &mut Vec<u8>,
    out: &mut Vec<u8>,
) {
    let start = text.len();
    cells.iter().for_each(|cell| text.extend_from_slice(cell.of(bytes)));
    out.put_varint((text.len() - start) as u64);
    numbers.encode(cells.iter().map(|cell| cell.len.into()), out);
}
