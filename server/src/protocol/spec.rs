//! What the command table says about a command, apart from how to run it.

mod flags;
mod keys;

pub use self::flags::{Category, Flag, KeyFlag};
pub use self::keys::{KeyPosition, KeySpec};
use crate::resp::Args;

/// Where a command names pub/sub channels, for access control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channels {
    None,
    /// Argument 1.
    First,
    /// Every argument.
    All,
    /// Every argument, each a pattern.
    Patterns,
}

/// How much of its source keys a request may go through, although its reply is short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// All of each.
    All,
    /// No more members of each than the smallest has, as in an intersection.
    Smallest,
    /// No more members of each than the first has, as in a difference.
    First,
    /// The range of a sorted set that ZRANGESTORE's arguments name.
    Range,
    /// A list, up to an element that is usually near where it starts to look.
    UntilFound,
    /// A stream's pending entries, up to this many.
    Pending(u64),
}

impl Pass {
    /// Whether it only compares, and usually ends early.
    pub fn is_seek(self) -> bool {
        matches!(self, Self::UntilFound | Self::Pending(_))
    }
}

/// What a request may look through, although its reply is short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    /// Every key or channel.
    Names,
    /// The keys of all values, which unlike those of streams are not kept in order.
    Values,
    /// The expired keys in a page of so many.
    ExpiredInPage(u64),
    /// The expired keys on the way to so many live ones.
    ExpiredBeforeLive(u64),
    /// The entries of XSEARCH's stream, as far as one call goes.
    Entries,
    WatchedKeys,
    Connections,
    /// The subscribers of PUBLISH's channel, and of the patterns that it starts like.
    Subscriptions,
    /// The subscribers of SPUBLISH's channel.
    ShardSubscribers,
    /// The rules that ACL SETUSER's user has already.
    Rules,
}

/// The description of a command or subcommand.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// Lower case; a subcommand's is `container|subcommand`.
    pub name: &'static str,
    /// The number of arguments, including the name. As in Redis, `-n` means at least `n`.
    pub arity: i32,
    pub flags: u32,
    pub categories: u32,
    pub keys: &'static [KeySpec],
    pub channels: Channels,
    /// Whether it only reads, and a short request can get a long reply. EXEC limits what those
    /// add up to.
    pub has_long_reply: bool,
    /// Whether a request may look at many things that its reply leaves out. EXEC limits what those
    /// add up to.
    pub search: Option<fn(Args<'_>) -> Option<Search>>,
    /// Whether a request may go through whole keys. EXEC limits what those add up to.
    pub pass: Option<fn(Args<'_>) -> Option<Pass>>,
    pub tips: &'static [&'static str],
    /// The Redis version that introduced it.
    pub since: &'static str,
    pub summary: &'static str,
    /// The arguments after the name: `key [COUNT count] <A|B> id [id ...]`.
    pub syntax: &'static str,
}

impl Spec {
    #[inline]
    pub const fn has(&self, flag: Flag) -> bool {
        self.flags & flag.bit() != 0
    }

    /// Whether the command is in `category`, explicitly or because of its flags.
    pub const fn is_in(&self, category: Category) -> bool {
        self.categories & category.bit() != 0
            || match category {
                Category::Read => self.has(Flag::ReadOnly) && !self.is_in(Category::Scripting),
                Category::Write => self.has(Flag::Write),
                Category::Admin | Category::Dangerous => self.has(Flag::Admin),
                Category::PubSub => self.has(Flag::PubSub),
                Category::Blocking => self.has(Flag::Blocking),
                Category::Fast => self.has(Flag::Fast),
                Category::Slow => !self.has(Flag::Fast),
                _ => false,
            }
    }

    /// Whether `maxmemory` can refuse the command. It does not bound streams.
    pub const fn may_grow_values(&self) -> bool {
        self.has(Flag::Write) && self.has(Flag::DenyOom) && !self.is_in(Category::Stream)
    }

    /// Whether it sends a message, which pauses and read-only scripts count as a write.
    pub fn publishes(&self) -> bool {
        matches!(self.name, "publish" | "spublish")
    }

    /// Whether it runs a script that is allowed to write.
    pub fn is_writable_script(&self) -> bool {
        matches!(self.name, "eval" | "evalsha")
    }

    #[inline]
    pub fn accepts(&self, arg_count: usize) -> bool {
        let wanted = self.arity.unsigned_abs() as usize;
        arg_count == wanted || (self.arity < 0 && arg_count > wanted)
    }

    /// Each key among `args`, with what is done to it.
    pub fn keys_in<'a>(
        &self,
        args: Args<'a>,
    ) -> impl Iterator<Item = (&'a [u8], &'static KeySpec)> + use<'a> {
        self.keys.iter().filter(|spec| spec.names_keys).flat_map(move |spec| {
            let usage = spec.narrow.map_or(spec, |narrow| narrow(args));
            spec.find(args).iter().step_by(spec.step).map(move |key| (key, usage))
        })
    }
}
