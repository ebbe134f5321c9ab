//! Passes over what Thalweg has no use for: the data of modules, and arrays.

use std::io::BufRead;

use super::error::{Parsed, Problem};
use super::input::Input;

/// A module's type has a name of nine of these, six bits each, and then ten bits of version.
const NAME_ALPHABET: &[u8; 64] =
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

pub(super) fn module_name(input: &mut Input<impl BufRead>) -> Parsed<String> {
    let id = input.number()?;
    let letter = |place: u64| char::from(NAME_ALPHABET[(id >> (58 - 6 * place)) as usize & 63]);
    Ok((0..9).map(letter).collect())
}

/// Each thing that a module saves comes after a number that says what it is.
pub(super) fn skip_module_data(input: &mut Input<impl BufRead>) -> Parsed<()> {
    loop {
        match input.number()? {
            0 => return Ok(()),
            1 | 2 => _ = input.number()?,
            3 => _ = input.array::<4>()?,
            4 => _ = input.array::<8>()?,
            5 => input.skip_string()?,
            _ => return Err(Problem::Malformed("a module's data has an unknown encoding")),
        }
    }
}

/// What modules have attached to the next key: for each, four bytes that name it, and its data.
pub(super) fn skip_key_metadata(input: &mut Input<impl BufRead>) -> Parsed<()> {
    (0..input.number()?).try_for_each(|_| {
        input.array::<4>()?;
        skip_module_data(input)
    })
}

pub(super) fn skip_array(input: &mut Input<impl BufRead>) -> Parsed<()> {
    let (count, has_insert_position) = (input.number()?, input.number()? != 0);
    if has_insert_position {
        input.number()?;
    }
    (0..count).try_for_each(|_| {
        let (_index, encoding) = (input.number()?, input.number()?);
        match encoding {
            0 | 3 => input.skip_string(),
            1 | 2 => input.array::<8>().map(drop),
            _ => Err(Problem::Malformed("an element of an array has an unknown encoding")),
        }
    })
}
