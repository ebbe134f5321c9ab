//! What a node tells the others about itself, twice a second.

use super::membership::decode_address;
use crate::format::{Decoded, Decoder, Malformed, Put};
use crate::replication::options::{MAX_ABOUT_BYTES, MAX_ADDRESSES};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Greeting {
    pub standing: Standing,
    /// The addresses of its set, sorted. Those that it has listed, if it is in none.
    pub addresses: Vec<String>,
    /// The entry from which it has its membership.
    pub membership_index: u64,
    /// Whether that membership has the receiver.
    pub seats_you: bool,
    /// The newest committed entry that is on its disk.
    pub synced_index: u64,
    /// The set whose data its store holds, or 0.
    pub store_set: u64,
    /// The last commit of that store's checkpoint.
    pub checkpointed: u64,
    /// Whether the store has damaged entries.
    pub is_blemished: bool,
    pub is_fit: bool,
    pub about: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// In no set, with an empty store.
    Empty,
    /// In no set, with a store that a new set could start from.
    HoldsData,
    /// In no set, having lost its store or its log to damage.
    Lost,
    Member,
}

const STANDINGS: [Standing; 4] =
    [Standing::Empty, Standing::HoldsData, Standing::Lost, Standing::Member];

impl Greeting {
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_varints([self.standing as u64, self.addresses.len() as u64]);
        self.addresses.iter().for_each(|it| out.put_bytes(it.as_bytes()));
        out.put_varints([
            self.membership_index,
            self.seats_you.into(),
            self.synced_index,
            self.store_set,
            self.checkpointed,
            self.is_blemished.into(),
            self.is_fit.into(),
        ]);
        out.put_bytes(&self.about);
    }

    pub fn decode(input: &mut Decoder) -> Decoded<Self> {
        const TOO_LARGE: Malformed = Malformed("a greeting is too large");
        let standing = STANDINGS.get(input.narrow::<usize>()?);
        let count = Some(input.narrow()?).filter(|it| *it <= MAX_ADDRESSES).ok_or(TOO_LARGE)?;
        Ok(Self {
            standing: *standing.ok_or(Malformed("a greeting is of an unknown kind"))?,
            addresses: (0..count).map(|_| decode_address(input)).collect::<Decoded<_>>()?,
            membership_index: input.quantity()?,
            seats_you: input.flag()?,
            synced_index: input.quantity()?,
            store_set: input.varint()?,
            checkpointed: input.quantity()?,
            is_blemished: input.flag()?,
            is_fit: input.flag()?,
            about: Some(input.bytes()?)
                .filter(|it| it.len() <= MAX_ABOUT_BYTES)
                .ok_or(TOO_LARGE)?
                .to_vec(),
        })
    }
}
