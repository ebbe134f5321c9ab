//! The flags and categories of commands and their keys, with the names that Redis gives them.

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
