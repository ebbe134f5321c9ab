//! The records in a member's log files. The files are never truncated or rewritten: a later
//! record supersedes earlier ones.

use raft::eraftpb::{Entry, HardState};

use super::entry::{decode_entry, encode_entry};
use super::membership::Point;
use crate::format::{Decoded, Decoder, Malformed, Put};

pub enum Record {
    /// Replaces any entry of its index, and all after that.
    Entry(Entry),
    /// The term, the vote and the commit index. Every batch of records ends with one, so
    /// releasing old files can never lose them.
    State(HardState),
    /// The entries up to this point are no longer needed.
    Base(Point),
    /// The log starts anew from this point, and has no entries.
    Reset(Point),
}

impl Record {
    pub fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Entry(entry) => {
                out.push(1);
                encode_entry(entry, out);
            }
            Self::State(state) => {
                out.push(2);
                out.put_varints([state.term, state.vote, state.commit]);
            }
            Self::Base(point) => {
                out.push(3);
                point.encode(out);
            }
            Self::Reset(point) => {
                out.push(4);
                point.encode(out);
            }
        }
    }

    pub fn decode(input: &mut Decoder) -> Decoded<Self> {
        Ok(match input.u8()? {
            1 => Self::Entry(decode_entry(input)?),
            2 => Self::State(HardState {
                term: input.quantity()?,
                vote: input.varint()?,
                commit: input.quantity()?,
                ..HardState::default()
            }),
            3 => Self::Base(Point::decode(input)?),
            4 => Self::Reset(Point::decode(input)?),
            _ => return Err(Malformed("a record is of an unknown kind")),
        })
    }
}
