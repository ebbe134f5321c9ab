//! The arguments that the slow log and MONITOR leave out.

use crate::config::Setting;
use crate::resp::Args;

pub const REDACTED: &[u8] = b"(redacted)";

/// Whether to hide an argument of the command that the table calls `name`.
///
/// When in doubt an argument counts as secret, because a mistyped command holds the same password
/// as a correct one.
pub fn may_be_secret(name: &str, args: Args<'_>, index: usize) -> bool {
    let is_plain_setting = |name| {
        let setting = std::str::from_utf8(name).ok().and_then(Setting::find);
        setting.is_some_and(|setting| !setting.is_secret())
    };
    match name {
        "auth" => index >= 1,
        "hello" => index >= 2 && !plain_parts_of_hello(args).contains(&index),
        "acl|setuser" => index >= 2,
        "acl|dryrun" => index >= 4,
        "config|set" => index >= 2 && !is_plain_setting(args.at(index & !1)),
        _ => false,
    }
}

/// The places of a well-formed HELLO's keywords and client name.
fn plain_parts_of_hello(args: Args<'_>) -> &'static [usize] {
    match args.len() {
        4 if args.is(2, "SETNAME") => &[2, 3],
        5 if args.is(2, "AUTH") => &[2],
        7 if args.is(2, "AUTH") && args.is(5, "SETNAME") => &[2, 5, 6],
        7 if args.is(2, "SETNAME") && args.is(4, "AUTH") => &[2, 3, 4],
        _ => &[],
    }
}
