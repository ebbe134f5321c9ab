//! What the command table says about a command, apart from how to run it.

use crate::resp::{Args, parse_integer};

/// Declares an enum whose variants have names on the wire, in reply order.
macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$note])* $variant,)* }

        #[allow(dead_code, reason = "not every such enum is kept in a set")]
        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            pub const fn bit(self) -> u32 {
                1 << self as u32
            }
        }
    };
}

named_enum! {
    /// Redis's command flags. Those without a comment here only appear in COMMAND INFO.
    Flag {
        Write = "write",
        ReadOnly = "readonly",
        DenyOom = "denyoom",
        Admin = "admin",
        PubSub = "pubsub",
        NoScript = "noscript",
        Blocking = "blocking",
        Loading = "loading",
        Stale = "stale",
        SkipMonitor = "skip_monitor",
        /// Never recorded in SLOWLOG.
        SkipSlowlog = "skip_slowlog",
        Fast = "fast",
        /// May run before authentication.
        NoAuth = "no_auth",
        /// May be called with no keys.
        NoMandatoryKeys = "no_mandatory_keys",
        NoAsyncLoading = "no_async_loading",
        /// Refused between MULTI and EXEC.
        NoMulti = "no_multi",
        MovableKeys = "movablekeys",
        AllowBusy = "allow_busy",
    }
}

named_enum! {
    /// The ACL categories that have commands here.
    Category {
        Keyspace = "keyspace",
        Read = "read",
        Write = "write",
        Set = "set",
        SortedSet = "sortedset",
        List = "list",
        Hash = "hash",
        String = "string",
        Stream = "stream",
        PubSub = "pubsub",
        Admin = "admin",
        Fast = "fast",
        Slow = "slow",
        Blocking = "blocking",
        Dangerous = "dangerous",
        Connection = "connection",
        Transaction = "transaction",
        Scripting = "scripting",
    }
}

named_enum! {
    /// What a command does with a key, as COMMAND INFO words it.
    KeyFlag {
        ReadOnly = "RO",
        ReadWrite = "RW",
        Overwrite = "OW",
        Remove = "RM",
        /// Returns the key's contents, so it needs read permission.
        Access = "access",
        /// This and the next two need write permission.
        Update = "update",
        Insert = "insert",
        Delete = "delete",
        /// The other flags are the most that a request can need.
        Variable = "variable_flags",
        /// A shard channel, which a Cluster client routes as if it were a key.
        NotKey = "not_key",
    }
}

/// Where a command's keys are among its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyPosition {
    At(usize),
    /// This argument and the next.
    Two(usize),
    /// This argument and all after it.
    From(usize),
    /// This argument and all after it but the last, which is a timeout.
    BeforeLast(usize),
    /// As many arguments as this one says, directly after it: `numkeys key [key ...]`.
    Counted(usize),
    /// The first half of what follows STREAMS. COMMAND INFO tells clients to
    /// look for that word from the given argument on.
    AfterStreams(usize),
    /// The value of this option, which is sought from the given argument on. No other option's
    /// value may be able to spell its name.
    OptionValue(&'static str, usize),
    /// The value of SORT's last STORE option.
    SortDestination,
    /// Keys that the request does not name, which the handler must check itself.
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct KeySpec {
    pub position: KeyPosition,
    pub flags: &'static [KeyFlag],
    pub notes: Option<&'static str>,
    /// The distance from one key to the next.
    pub step: usize,
    /// False for shard channels.
    pub names_keys: bool,
    /// What one request does with its keys, where that depends on its options.
    narrow: Option<fn(Args<'_>) -> &'static KeySpec>,
}

impl KeySpec {
    pub const fn new(position: KeyPosition, flags: &'static [KeyFlag]) -> Self {
        Self { position, flags, notes: None, step: 1, names_keys: true, narrow: None }
    }

    pub const fn shard_channels(position: KeyPosition) -> Self {
        Self { names_keys: false, ..Self::new(position, &[KeyFlag::NotKey]) }
    }

    pub const fn at(index: usize, flags: &'static [KeyFlag]) -> Self {
        Self::new(KeyPosition::At(index), flags)
    }

    pub const fn notes(mut self, notes: &'static str) -> Self {
        self.notes = Some(notes);
        self
    }

    /// For keys that are each followed by a value.
    pub const fn with_values(mut self) -> Self {
        self.step = 2;
        self
    }

    /// For a specification with [`KeyFlag::Variable`].
    pub const fn narrowed_by(mut self, narrow: fn(Args<'_>) -> &'static KeySpec) -> Self {
        self.narrow = Some(narrow);
        self
    }

    pub fn needs_read(&self) -> bool {
        self.flags.contains(&KeyFlag::Access)
    }

    pub fn needs_write(&self) -> bool {
        use KeyFlag::{Delete, Insert, Update};
        (self.flags.iter()).any(|flag| matches!(flag, Update | Insert | Delete))
    }

    /// The run of `args` that has the keys.
    fn find<'a>(&self, args: Args<'a>) -> Args<'a> {
        match self.position {
            KeyPosition::At(index) => args.skip(index).take(1),
            KeyPosition::Two(index) => args.skip(index).take(2),
            KeyPosition::From(index) => args.skip(index),
            KeyPosition::BeforeLast(index) => args.take(args.len().saturating_sub(1)).skip(index),
            KeyPosition::SortDestination => sort_destination(args),
            KeyPosition::Unknown => args.take(0),
            KeyPosition::Counted(index) => {
                // A count that the command will refuse names no keys.
                let keys = args.skip(index + 1);
                let count = parse_integer(args.at(index)).and_then(|it| usize::try_from(it).ok());
                let count = count.filter(|&count| count <= keys.len().div_ceil(self.step));
                keys.take(count.unwrap_or(0) * self.step)
            }
            KeyPosition::OptionValue(option, start) => {
                let place = (start..args.len()).find(|place| args.is(*place, option));
                args.skip(place.map_or(args.len(), |place| place + 1)).take(1)
            }
            KeyPosition::AfterStreams(_) => {
                let keys_and_ids = after_streams(args);
                keys_and_ids.take(keys_and_ids.len() / 2)
            }
        }
    }
}

/// Steps over option values as the command's parser does. A plain search
/// would take a group named "streams" for the keyword, and check the wrong keys.
fn after_streams(args: Args<'_>) -> Args<'_> {
    let mut rest = args.skip(1);
    while !rest.is_empty() && !rest.is(0, "STREAMS") {
        let has_value = ["COUNT", "BLOCK", "CLAIM"].iter().any(|o| rest.is(0, o));
        let values = if rest.is(0, "GROUP") { 2 } else { has_value.into() };
        rest = rest.skip(1 + values);
    }
    rest.skip(1)
}

/// Steps over option values as SORT's parser does, so that the key that is checked is the key that
/// is written.
fn sort_destination(args: Args<'_>) -> Args<'_> {
    let (mut rest, mut destination) = (args.skip(2), args.take(0));
    while rest.len() > 1 {
        if rest.is(0, "STORE") {
            destination = rest.skip(1).take(1);
        }
        let has_value = ["STORE", "BY", "GET"].iter().any(|option| rest.is(0, option));
        let values = if rest.is(0, "LIMIT") { 2 } else { has_value.into() };
        rest = rest.skip(1 + values);
    }
    destination
}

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
