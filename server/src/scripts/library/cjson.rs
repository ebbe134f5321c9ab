//! The `cjson` library: its functions and settings.
//!
//! It does not use `serde_json`, because Lua strings are bytes and not UTF-8, and because scripts
//! depend on what `cjson` accepts, on its spelling of numbers, and on its messages.

use mlua::{Result, Value};

use super::call::{Builtin, Call, Returns};
use super::locals::{InvalidNumbers, JsonSettings};
use super::{json_decode, json_encode};

const MAX_SETTING: usize = i32::MAX as usize;

pub const FUNCTIONS: &[(&str, Builtin)] = &[
    ("encode", |call| {
        let text = json_encode::encode(call, &sole_argument(call)?)?;
        call.returns(call.host.string(&text)?)
    }),
    ("decode", |call| {
        sole_argument(call)?;
        call.returns(json_decode::decode(call, &call.string(1)?.as_bytes())?)
    }),
    ("encode_sparse_array", |call| {
        configure(call, 3, |it| {
            let converts = switch(call, &mut it.converts_sparse)?;
            let ratio = number(call, 2, 0, MAX_SETTING, &mut it.sparse_ratio)?;
            call.returns((converts, ratio, number(call, 3, 0, MAX_SETTING, &mut it.sparse_safe)?))
        })
    }),
    ("encode_max_depth", |call| {
        configure(call, 1, |it| {
            call.returns(number(call, 1, 1, MAX_SETTING, &mut it.encode_depth)?)
        })
    }),
    ("decode_max_depth", |call| {
        configure(call, 1, |it| {
            call.returns(number(call, 1, 1, MAX_SETTING, &mut it.decode_depth)?)
        })
    }),
    ("encode_number_precision", |call| {
        configure(call, 1, |it| call.returns(number(call, 1, 1, 14, &mut it.precision)?))
    }),
    ("encode_keep_buffer", |call| {
        configure(call, 1, |it| call.returns(switch(call, &mut it.keeps_buffer)?))
    }),
    ("decode_invalid_numbers", |call| {
        configure(call, 1, |it| call.returns(switch(call, &mut it.decodes_invalid)?))
    }),
    ("decode_array_with_array_mt", |call| {
        configure(call, 1, |it| call.returns(switch(call, &mut it.marks_arrays)?))
    }),
    ("encode_invalid_numbers", |call| {
        use InvalidNumbers::{Null, Refused, Written};
        configure(call, 1, |it| {
            if let Some(index) = choice(call, &["off", "on", "null"])? {
                it.encodes_invalid = [Refused, Written, Null][index];
            }
            match it.encodes_invalid {
                Null => call.returns("null"),
                other => call.returns(other == Written),
            }
        })
    }),
];

fn sole_argument(call: &Call<'_>) -> Result<Value> {
    if call.count() != 1 {
        return Err(call.bad_argument(1, "expected 1 argument"));
    }
    Ok(call.value(1))
}

/// A settings function changes those that it is given, and returns them all.
fn configure(
    call: &Call<'_>,
    arguments: usize,
    change: impl FnOnce(&mut JsonSettings) -> Returns,
) -> Returns {
    if call.count() > arguments {
        return Err(call.bad_argument(arguments + 1, "found too many arguments"));
    }
    let mut settings = call.locals.json.get();
    let returned = change(&mut settings);
    call.locals.json.set(settings);
    returned
}

fn number(
    call: &Call<'_>,
    position: usize,
    min: usize,
    max: usize,
    setting: &mut usize,
) -> Result<usize> {
    let value = usize::try_from(call.integer_or(position, *setting as i64)?).ok();
    let problem = || call.bad_argument(1, format!("expected integer between {min} and {max}"));
    *setting = value.filter(|value| (min..=max).contains(value)).ok_or_else(problem)?;
    Ok(*setting)
}

fn switch(call: &Call<'_>, setting: &mut bool) -> Result<bool> {
    *setting = choice(call, &["off", "on"])?.map_or(*setting, |index| index == 1);
    Ok(*setting)
}

/// Which of `options` the first argument names. False and true name the first two.
fn choice(call: &Call<'_>, options: &[&str]) -> Result<Option<usize>> {
    match call.value(1) {
        Value::Nil => Ok(None),
        Value::Boolean(truth) => Ok(Some(truth.into())),
        _ => {
            let word = call.string(1)?;
            let index = options.iter().position(|option| word == *option);
            let problem = || call.bad_argument(1, format!("invalid option '{}'", word.display()));
            index.map(Some).ok_or_else(problem)
        }
    }
}
