//! `cjson.encode`.

use mlua::{Error, Result, Table, Value};

use super::call::{Call, as_number, type_name};
use super::locals::{InvalidNumbers, JsonSettings};

pub fn encode(call: &Call<'_>, value: &Value) -> Result<Vec<u8>> {
    let mut writer =
        Writer { call, settings: call.locals.json.get(), out: Vec::with_capacity(128) };
    writer.value(value, 0)?;
    Ok(writer.out)
}

struct Writer<'a> {
    call: &'a Call<'a>,
    settings: JsonSettings,
    out: Vec<u8>,
}

impl Writer<'_> {
    fn push(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.call.host.append(&mut self.out, bytes.as_ref())
    }

    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        match (value, as_number(value)) {
            (_, Some(number)) => self.number(number),
            (Value::String(text), _) => self.string(&text.as_bytes()),
            (Value::Boolean(truth), _) => self.push(if *truth { "true" } else { "false" }),
            (Value::Table(table), _) => self.table(table, depth + 1),
            _ if value.is_nil() || value.is_null() => self.push("null"),
            _ => Err(self.refusal(type_name(value), "type not supported")),
        }
    }

    fn table(&mut self, table: &Table, depth: usize) -> Result<()> {
        if depth > self.settings.encode_depth.min(JsonSettings::MAX_DEPTH) {
            return Err(self.call.error(format!("Cannot serialise, excessive nesting ({depth})")));
        }
        if let Some(len) = self.array_length(table)? {
            self.push("[")?;
            for index in 1..=len {
                self.push(if index > 1 { "," } else { "" })?;
                self.value(&table.raw_get(index)?, depth)?;
            }
            return self.push("]");
        }
        let mut separator = "";
        self.push("{")?;
        table.for_each(|key: Value, value: Value| {
            self.push(std::mem::replace(&mut separator, ","))?;
            self.key(&key)?;
            self.push(":")?;
            self.value(&value, depth)
        })?;
        self.push("}")
    }

    fn key(&mut self, key: &Value) -> Result<()> {
        match (key, as_number(key)) {
            (Value::String(text), _) => self.string(&text.as_bytes()),
            (_, Some(number)) => {
                self.push("\"")?;
                self.number(number)?;
                self.push("\"")
            }
            _ => Err(self.refusal(type_name(key), "table key must be a number or string")),
        }
    }

    /// A table is an array if it has keys, and all of them are positive integers.
    fn array_length(&self, table: &Table) -> Result<Option<usize>> {
        if let Some(metatable) = table.metatable()
            && metatable.raw_get(JsonSettings::ARRAY_MARK)?
        {
            return Ok(Some(table.raw_len()));
        }
        let (mut len, mut count) = (0, 0usize);
        for pair in table.pairs::<Value, Value>() {
            self.call.host.work(8)?;
            match pair?.0.as_usize() {
                Some(index @ 1..) => (len, count) = (len.max(index), count + 1),
                _ => return Ok(None),
            }
        }
        let JsonSettings { sparse_ratio, sparse_safe, converts_sparse, .. } = self.settings;
        let is_sparse =
            sparse_ratio > 0 && len > count.saturating_mul(sparse_ratio).max(sparse_safe);
        if is_sparse && !converts_sparse {
            return Err(self.refusal("table", "excessively sparse array"));
        }
        Ok((len > 0 && !is_sparse).then_some(len))
    }

    fn number(&mut self, number: f64) -> Result<()> {
        match self.settings.encodes_invalid {
            _ if number.is_finite() => self.push(significant(number, self.settings.precision)),
            InvalidNumbers::Refused => Err(self.refusal("number", "must not be NaN or Inf")),
            InvalidNumbers::Null => self.push("null"),
            InvalidNumbers::Written => self.push(number.to_string().to_lowercase()),
        }
    }

    fn string(&mut self, text: &[u8]) -> Result<()> {
        let is_escaped = |byte: &u8| matches!(byte, 0..0x20 | b'"' | b'/' | b'\\' | 0x7f);
        self.push("\"")?;
        for run in text.chunks(16 << 10).flat_map(|chunk| chunk.split_inclusive(is_escaped)) {
            let Some((last, plain)) = run.split_last().filter(|(last, _)| is_escaped(last)) else {
                self.push(run)?;
                continue;
            };
            self.push(plain)?;
            match last {
                b'"' | b'/' | b'\\' => self.push([b'\\', *last]),
                0x08 => self.push("\\b"),
                b'\t' => self.push("\\t"),
                b'\n' => self.push("\\n"),
                0x0c => self.push("\\f"),
                b'\r' => self.push("\\r"),
                _ => self.push(format!("\\u{last:04x}")),
            }?;
        }
        self.push("\"")
    }

    fn refusal(&self, kind: &str, reason: &str) -> Error {
        self.call.error(format!("Cannot serialise {kind}: {reason}"))
    }
}

/// A finite number to so many digits, as C's `%g` writes it.
fn significant(number: f64, digits: usize) -> String {
    if number.fract() == 0.0 && number != 0.0 && number.abs() < 10f64.powi(digits as i32) {
        return itoa::Buffer::new().format(number as i64).into();
    }
    let without_zeros = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    let scientific = format!("{number:.*e}", digits - 1);
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    let exponent: i32 = exponent.parse().unwrap_or_default();
    if (-4..digits as i32).contains(&exponent) {
        without_zeros(&format!("{number:.*}", (digits as i32 - 1 - exponent) as usize))
    } else {
        format!("{}e{exponent:+03}", without_zeros(mantissa))
    }
}
