//! The source's commands that Thalweg does not have, or does not take from it.

use thalweg::Result;

use super::Applier;
use super::omissions::LIBRARY;
use crate::commands::table::CommandRow;
use crate::protocol::error::abridged;
use crate::resp::Args;

const NO_FUNCTIONS: &str = "Thalweg has no functions";

impl Applier {
    pub(super) fn apply_foreign(&mut self, row: Option<&CommandRow>, args: Args<'_>) -> Result<()> {
        let name = abridged(args.at(0)).to_ascii_uppercase();
        let shown = name.escape_ascii();
        let keys = match (&name[..], row) {
            (b"REPLCONF", _) => return Ok(()),
            (b"FUNCTION", _) => return self.apply_to_functions(args),
            (_, None) if let Some(keys) = written_keys(&name, args) => keys.iter().collect(),
            _ => {
                // It may have written any key. These are the likely ones.
                self.omit_command(&name, "it cannot be run here, and may have changed any key")?;
                match row {
                    Some(row) => Vec::from_iter(row.keys_in(args).map(|(key, _)| key)),
                    None => Vec::from_iter(args.get(1)),
                }
            }
        };
        let (database, reason) = (self.position.database, format!("{shown} cannot be run here"));
        keys.into_iter().try_for_each(|key| self.omit_key(database, key, &reason))
    }

    fn apply_to_functions(&mut self, args: Args<'_>) -> Result<()> {
        if args.is(1, "FLUSH") {
            return self.forget_every(LIBRARY);
        }
        if args.is(1, "DELETE") {
            return self.forget_other(LIBRARY, args.at(2));
        }
        // A library begins like `#!lua name=orders`.
        let code = args.iter().next_back().filter(|_| args.is(1, "LOAD")).unwrap_or_default();
        let name = code.split(u8::is_ascii_whitespace).find_map(|it| it.strip_prefix(b"name="));
        self.omit_other(LIBRARY, name.unwrap_or(b"(unnamed)"), NO_FUNCTIONS)
    }
}

/// The keys that one of Redis's own commands writes, if it is known here.
fn written_keys<'a>(name: &[u8], args: Args<'a>) -> Option<Args<'a>> {
    Some(match name {
        b"HEXPIRE" | b"HPEXPIRE" | b"HEXPIREAT" | b"HPEXPIREAT" | b"HPERSIST" | b"SETBIT"
        | b"BITFIELD" | b"PFADD" | b"PFMERGE" | b"GEOADD" | b"GEOSEARCHSTORE" => {
            args.skip(1).take(1)
        }
        b"BITOP" | b"PFDEBUG" => args.skip(2).take(1),
        b"PFCOUNT" => args.skip(1),
        b"GEORADIUS" | b"GEORADIUSBYMEMBER" => {
            let is_store = |at: &usize| args.is(*at, "STORE") || args.is(*at, "STOREDIST");
            args.skip((5..args.len() - 1).rfind(is_store)? + 1).take(1)
        }
        _ => return None,
    })
}
