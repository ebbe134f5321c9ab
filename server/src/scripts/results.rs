//! Turns the value that a script returns into a reply, by Redis's rules.

use mlua::{Lua, LuaString, Result, Table, Value};

use super::exchange::{Failure, Job, Stop};
use super::fault::{self, line_of};
use super::host::Host;
use super::library::{as_number, truncate};
use crate::resp::{Encoder, Protocol};

const MAX_DEPTH: usize = 1000;

/// The fields that make a table something other than an array, as Lua strings made once.
pub struct Tags([LuaString; 7]);

impl Tags {
    pub fn new(lua: &Lua) -> Result<Self> {
        let names = ["err", "ok", "double", "big_number", "verbatim_string", "map", "set"];
        let [a, b, c, d, e, f, g] = names.map(|name| lua.create_string(name));
        Ok(Self([a?, b?, c?, d?, e?, f?, g?]))
    }
}

/// Leaves the reply in the host's exchange, unless the value is an error.
pub fn encode(
    host: &Host<'_>,
    tags: &Tags,
    job: &Job,
    value: &Value,
) -> Result<std::result::Result<(), Failure>> {
    if let Value::Table(table) = value
        && let Value::String(line) = table.raw_get(&tags.0[0])?
    {
        let mut line = line_of(&line.as_bytes()).to_vec();
        fault::trim_line_ends(&mut line);
        return Ok(Err(Failure { line, is_counted: fault::is_counted(table)? }));
    }
    let mut out = std::mem::take(&mut *host.exchange.borrow_mut().reply);
    out.truncate(0);
    out.set_protocol(job.protocol);
    let mut writer = Writer { host, tags, job, out };
    writer.value(value, 0)?;
    *host.exchange.borrow_mut().reply = writer.out;
    Ok(Ok(()))
}

struct Writer<'a> {
    host: &'a Host<'a>,
    tags: &'a Tags,
    job: &'a Job,
    out: Encoder,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        match value {
            Value::String(text) => self.out.bulk(text.as_bytes()),
            Value::Integer(number) => self.out.integer(truncate(*number as f64)),
            Value::Number(number) => self.out.integer(truncate(*number)),
            Value::Boolean(truth) if self.host.protocol.get() == Protocol::Resp3 => {
                self.out.boolean(*truth);
            }
            Value::Boolean(true) => self.out.integer(1),
            Value::Table(_) if depth == MAX_DEPTH => {
                return Err(self.host.alarm.stop(Stop::Nesting));
            }
            Value::Table(table) => self.table(table, depth + 1)?,
            _ => self.out.null(),
        }
        // A table can hold one value many times, so a reply can be far larger than Lua's heap.
        if self.out.len() > self.job.memory_bytes {
            return Err(self.host.out_of_memory());
        }
        if self.out.len() > self.job.reply_bytes {
            return Err(self.host.alarm.stop(Stop::Reply));
        }
        self.host.work(16 + value.as_string().map_or(0, |text| text.as_bytes().len() / 64))
    }

    fn table(&mut self, table: &Table, depth: usize) -> Result<()> {
        let [err, ok, double, big_number, verbatim, map, set] = &self.tags.0;
        if let Value::String(line) = table.raw_get(err)? {
            self.out.error(line_of(&line.as_bytes()));
        } else if let Value::String(line) = table.raw_get(ok)? {
            self.out.status(line_of(&line.as_bytes()));
        } else if let Some(number) = as_number(&table.raw_get(double)?) {
            self.out.double(number);
        } else if let Value::String(digits) = table.raw_get(big_number)? {
            self.out.big_number(&digits.as_bytes());
        } else if let Value::Table(parts) = table.raw_get(verbatim)?
            && let Value::String(format) = parts.raw_get("format")?
            && let Value::String(text) = parts.raw_get("string")?
        {
            self.out.verbatim(line_of(&format.as_bytes()), &text.as_bytes());
        } else if let Value::Table(pairs) = table.raw_get(map)? {
            let (flat, count) = self.flatten(&pairs)?;
            self.out.map(count);
            (1..=2 * count).try_for_each(|index| self.value(&flat.raw_get(index)?, depth))?;
        } else if let Value::Table(members) = table.raw_get(set)? {
            let (flat, count) = self.flatten(&members)?;
            self.out.set(count);
            (0..count).try_for_each(|index| self.value(&flat.raw_get(2 * index + 1)?, depth))?;
        } else {
            // The array ends at the first nil, which Lua's length may pass.
            let mut len = 0;
            while !table.raw_get::<Value>(len + 1)?.is_nil() {
                len += 1;
                self.host.work(4)?;
            }
            self.out.array(len);
            for index in 1..=len {
                self.value(&table.raw_get(index)?, depth)?;
            }
        }
        Ok(())
    }

    /// A table's keys and values in turn, and the number of pairs. The reply gives that number
    /// first, and a weak table could lose entries while it is being written.
    fn flatten(&self, table: &Table) -> Result<(Table, usize)> {
        let (copy, mut count) = (self.host.lua.create_table()?, 0);
        table.for_each(|key: Value, value: Value| {
            copy.raw_seti(2 * count + 1, key)?;
            copy.raw_seti(2 * count + 2, value)?;
            count += 1;
            self.host.work(8)
        })?;
        Ok((copy, count))
    }
}
