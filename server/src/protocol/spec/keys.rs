//! Finds a command's keys among its arguments.

use super::flags::KeyFlag;
use crate::resp::{Args, parse_integer};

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
    pub(super) narrow: Option<fn(Args<'_>) -> &'static KeySpec>,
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
    pub(super) fn find<'a>(&self, args: Args<'a>) -> Args<'a> {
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
