//! Which keys a write of the source's uses, and how.

use super::database_number;
use crate::commands::table::CommandRow;
use crate::protocol::spec::KeyFlag;
use crate::resp::Args;

/// Options under which the outcome depends on a key that is otherwise overwritten.
const CONDITIONS: [&str; 2] = ["KEEPTTL", "XX"];

pub(super) struct KeyUse<'a> {
    pub database: u64,
    pub key: &'a [u8],
    pub access: Access,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Change,
    /// What the key held before does not matter.
    Replace,
    /// What it holds goes to another key.
    Leave,
}

/// A master passes on only the commands that took effect, so a condition that the destination be
/// free has held.
pub(super) fn key_uses<'a>(row: &CommandRow, args: Args<'a>, database: u64) -> Vec<KeyUse<'a>> {
    let of = |database, at, access| KeyUse { database, key: args.at(at), access };
    let has = |from: usize, word| (from..args.len()).any(|at| args.is(at, word));
    match row.name {
        "del" | "unlink" => (1..args.len()).map(|at| of(database, at, Access::Replace)).collect(),
        "rename" | "renamenx" if args.at(1) != args.at(2) => {
            vec![of(database, 2, Access::Replace), of(database, 1, Access::Leave)]
        }
        "move" => {
            let target = database_number(args.at(2));
            vec![of(target, 1, Access::Replace), of(database, 1, Access::Leave)]
        }
        "copy" => {
            let option = (3..args.len()).rfind(|at| args.is(*at, "DB"));
            let target = option.map_or(database, |at| database_number(args.at(at + 1)));
            vec![of(database, 1, Access::Read), of(target, 2, Access::Replace)]
        }
        _ => {
            let uses = row.keys_in(args).map(|(key, spec)| {
                let is_replaced = spec.flags.contains(&KeyFlag::Overwrite)
                    && !CONDITIONS.iter().any(|word| has(3, word));
                let access = match spec.needs_write() {
                    true if is_replaced => Access::Replace,
                    true => Access::Change,
                    false => Access::Read,
                };
                KeyUse { database, key, access }
            });
            uses.collect()
        }
    }
}
