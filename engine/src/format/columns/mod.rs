//! The body of a format-2 block, which stores its entries by column.
//!
//! Everything is built from one encoding, [`numbers`]: IDs, append times, values that are numbers,
//! the lengths of those that are not, and the codes of a dictionary. None of that is compressed
//! further, so IDs and single entries can be read without the rest. Only the bytes of text values
//! go through zstd.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod bits;
mod body;
mod cell;
mod column;
mod column_encoder;
mod decimal;
mod dictionary;
mod digits;
mod encoder;
mod frame;
mod numbers;
mod rows;
#[cfg(test)]
mod tests;
mod values;

pub(super) use body::Body;
pub(super) use encoder::BodyEncoder;

/// A column of equal values takes no space, so a block's size does not bound what it decodes to.
/// These limits do. A block with more values, or more bytes of them, keeps its entries as rows.
const MAX_VALUES: usize = 1 << 20;
const MAX_BYTES: usize = 32 << 20;

/// The kinds of column.
const TEXT: u8 = 0;
const DICTIONARY: u8 = 1;
const INTEGERS: u8 = 2;
const DECIMALS: u8 = 3;
