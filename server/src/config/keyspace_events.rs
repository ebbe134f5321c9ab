//! The flags of `notify-keyspace-events`.

use std::fmt;

use super::units::BadValue;

/// Every flag that Redis accepts, in the order it shows them. Classes for what Thalweg lacks
/// are kept, so that a value reads back as it does there, but nothing raises them.
const FLAGS: &str = "g$lshzxetdanocKEmSTIV";
/// The classes that `A` stands for: `g` to `a` above.
const ALL: u32 = (1 << 11) - 1;

/// Which keyspace notifications are published.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeyspaceEvents(u32);

impl KeyspaceEvents {
    /// Whether a flag is set: `K` and `E` for the two kinds of channel, and the others for
    /// classes of events.
    pub fn has(self, flag: char) -> bool {
        FLAGS.find(flag).is_some_and(|bit| self.0 & (1 << bit) != 0)
    }

    /// Whether anything can be published at all.
    pub fn is_enabled(self) -> bool {
        self.has('K') || self.has('E')
    }

    pub(super) fn parse(text: &str) -> Result<Self, BadValue> {
        text.chars().try_fold(Self(0), |events, flag| match FLAGS.find(flag) {
            Some(bit) => Ok(Self(events.0 | 1 << bit)),
            None if flag == 'A' => Ok(Self(events.0 | ALL)),
            None => {
                Err(BadValue::new("Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'."))
            }
        })
    }
}

impl fmt::Display for KeyspaceEvents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut flags = FLAGS;
        if self.0 & ALL == ALL {
            f.write_str("A")?;
            flags = "KEmSTIV";
        }
        flags.chars().filter(|flag| self.has(*flag)).try_for_each(|flag| write!(f, "{flag}"))
    }
}
