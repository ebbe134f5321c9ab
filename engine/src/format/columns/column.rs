//! A stored column: one field's values, for the entries of one table.

use std::ops::Range;

use super::cell::Cell;
use super::decimal::{Decimal, MAX_DECIMAL_DIGITS};
use super::numbers::Numbers;
use super::values::{Slot, Values};
use super::{DECIMALS, DICTIONARY, INTEGERS, TEXT, digits};
use crate::format::codec::{Decoded, Decoder, Malformed};

const NO_SUCH_WORD: Malformed = Malformed("a value is not in its dictionary");

pub(super) enum Column<'a> {
    Text(Strings<'a>),
    Dictionary { words: Strings<'a>, codes: Numbers<'a> },
    Integers(Numbers<'a>),
    Decimals { scale: u32, places: Numbers<'a>, units: Numbers<'a> },
}

/// Strings that lie end to end in the block's text.
pub(super) struct Strings<'a> {
    bytes: Range<u32>,
    lengths: Numbers<'a>,
}

impl<'a> Column<'a> {
    /// `text_len` is how much of the block's text the columns before have, and is advanced.
    pub fn decode(input: &mut Decoder<'a>, rows: usize, text_len: &mut u32) -> Decoded<Self> {
        Ok(match input.u8()? {
            TEXT => Self::Text(Strings::decode(input, rows, text_len)?),
            DICTIONARY => {
                let count = Some(input.narrow()?).filter(|it| *it <= rows).ok_or(NO_SUCH_WORD)?;
                let words = Strings::decode(input, count, text_len)?;
                Self::Dictionary { words, codes: Numbers::decode(input, rows)? }
            }
            INTEGERS => Self::Integers(Numbers::decode(input, rows)?),
            DECIMALS => Self::Decimals {
                scale: Some(input.u8()?.into())
                    .filter(|it| (1..MAX_DECIMAL_DIGITS).contains(it))
                    .ok_or(Malformed("a column has an impossible scale"))?,
                places: Numbers::decode(input, rows)?,
                units: Numbers::decode(input, rows)?,
            },
            _ => return Err(Malformed("a column is of an unknown kind")),
        })
    }

    pub fn values<'t>(&self, rows: Range<usize>, text: &'t [u8]) -> Decoded<Values<'t>> {
        match self {
            Self::Text(strings) => Ok(Values::new(text.into(), &strings.cells(rows)?)),
            Self::Dictionary { words, codes } => {
                let words = Vec::from_iter(words.all()?.into_iter().map(|it| Slot::new(text, it)));
                Ok(Values { slots: look_up(&words, codes, rows)?, bytes: text.into() })
            }
            Self::Integers(numbers) => Ok(digits::integers(&numbers.values(rows)?)),
            Self::Decimals { scale, places, units } => {
                digits::decimals(&units.values(rows.clone())?, *scale, &places.values(rows)?)
            }
        }
    }

    /// Adds the rows whose value is `wanted` to `found`. It writes no value, and asks for the
    /// block's `text` only if it must compare some.
    pub fn find<'t>(
        &self,
        wanted: &[u8],
        text: impl Fn() -> Decoded<&'t [u8]>,
        found: &mut Vec<usize>,
    ) -> Decoded<()> {
        let is_wanted =
            |cell: Cell| Ok(cell.len as usize == wanted.len() && cell.of(text()?) == wanted);
        let number = |scale| Decimal::parse(wanted).and_then(|it| Some((it, it.at_scale(scale)?)));
        match self {
            Self::Text(strings) => {
                for (row, cell) in strings.all()?.into_iter().enumerate() {
                    found.extend(is_wanted(cell)?.then_some(row));
                }
            }
            Self::Dictionary { words, codes } => {
                let words = words.all()?.into_iter().map(is_wanted).collect::<Decoded<Vec<_>>>()?;
                if words.contains(&true) {
                    found.extend(rows_with(&look_up(&words, codes, 0..codes.count())?, true));
                }
            }
            Self::Integers(numbers) => {
                if let Some((_, units)) = number(0) {
                    found.extend(rows_with(&numbers.all()?, units));
                }
            }
            Self::Decimals { scale, places, units } => {
                if let Some((decimal, wanted)) = number(*scale) {
                    let (units, places) = (units.all()?, places.all()?);
                    let is_spelled_alike = |row: &usize| places[*row] == decimal.places.into();
                    found.extend(rows_with(&units, wanted).filter(is_spelled_alike));
                }
            }
        }
        Ok(())
    }
}

fn rows_with<T: PartialEq>(values: &[T], wanted: T) -> impl Iterator<Item = usize> {
    values.iter().enumerate().filter(move |(_, it)| **it == wanted).map(|(row, _)| row)
}

fn look_up<T: Copy>(words: &[T], codes: &Numbers, rows: Range<usize>) -> Decoded<Vec<T>> {
    if let (Some(0), Some(word)) = (codes.constant(), words.first()) {
        return Ok(vec![*word; rows.len()]);
    }
    let codes = codes.values(rows)?;
    if codes.iter().any(|code| *code >= words.len() as u64) {
        return Err(NO_SUCH_WORD);
    }
    Ok(codes.iter().map(|code| words[*code as usize]).collect())
}

impl<'a> Strings<'a> {
    const TOO_LONG: Malformed = Malformed("a column's values are longer than its text");

    fn decode(input: &mut Decoder<'a>, count: usize, text_len: &mut u32) -> Decoded<Self> {
        let start = *text_len;
        *text_len = start.checked_add(input.narrow()?).ok_or(Self::TOO_LONG)?;
        Ok(Self { bytes: start..*text_len, lengths: Numbers::decode(input, count)? })
    }

    fn all(&self) -> Decoded<Vec<Cell>> {
        self.cells(0..self.lengths.count())
    }

    fn cells(&self, indexes: Range<usize>) -> Decoded<Vec<Cell>> {
        let (mut cells, mut start) = (Vec::with_capacity(indexes.len()), self.bytes.start);
        for (index, len) in self.lengths.values(0..indexes.end)?.into_iter().enumerate() {
            if len > (self.bytes.end - start).into() {
                return Err(Self::TOO_LONG);
            } else if index >= indexes.start {
                cells.push(Cell { start, len: len as u32 });
            }
            start += len as u32;
        }
        Ok(cells)
    }
}
