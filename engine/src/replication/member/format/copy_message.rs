//! The messages by which a member fetches a copy of the leader's store.

use crate::format::{
    Decoded, Decoder, FILE_HEADER_BYTES, FileHeader, FileId, Malformed, Manifest, Put, StoreId,
};

/// Each names an offer by its token.
#[derive(Debug, Clone)]
pub enum CopyMessage {
    Offer(Offer),
    Request(u64, Part),
    Bytes(u64, Part, Vec<u8>),
    /// From either side: the offer is of no use any more.
    Withdrawn(u64),
    /// The files that arrived failed their checks.
    Rejected(u64),
    /// All of its files have arrived. The answer is `Install`, or a newer offer.
    Fetched(u64),
    /// The leader's log reaches back to it, and is held there.
    Install(u64),
}

/// A checkpoint whose files the leader keeps for one member.
#[derive(Debug, Clone)]
pub struct Offer {
    pub token: u64,
    /// The leader's term. Within it the leader keeps one store, whose files only grow.
    pub term: u64,
    pub set: u64,
    /// A member whose own checkpoint holds this commit can do without the copy.
    pub least_sequence: u64,
    pub store: StoreId,
    pub manifest: Manifest,
}

/// Some bytes of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Part {
    pub file: FileId,
    pub offset: u64,
    pub len: u64,
}

impl Part {
    pub const MAX_BYTES: u64 = 1 << 20;

    fn encode(&self, out: &mut Vec<u8>) {
        let (kind, number, first) = self.file.to_numbers();
        out.put_varints([kind.into(), number, first, self.offset, self.len]);
    }

    fn decode(input: &mut Decoder) -> Decoded<Self> {
        let file = FileId::from_numbers(input.narrow()?, input.varint()?, input.varint()?)?;
        let part = Self { file, offset: input.quantity()?, len: input.quantity()? };
        if part.len <= Self::MAX_BYTES { Ok(part) } else { Err(Malformed("a part is too large")) }
    }
}

impl CopyMessage {
    pub fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Offer(offer) => {
                out.put_varints([1, offer.token, offer.term, offer.set, offer.least_sequence]);
                out.put_bytes(&offer.manifest.encode(offer.store));
            }
            Self::Request(token, part) => {
                out.put_varints([2, *token]);
                part.encode(out);
            }
            Self::Bytes(token, part, bytes) => {
                out.put_varints([3, *token]);
                part.encode(out);
                out.extend_from_slice(bytes);
            }
            Self::Withdrawn(token) => out.put_varints([4, *token]),
            Self::Rejected(token) => out.put_varints([5, *token]),
            Self::Fetched(token) => out.put_varints([6, *token]),
            Self::Install(token) => out.put_varints([7, *token]),
        }
    }

    pub fn decode(input: &mut Decoder) -> Decoded<Self> {
        let (kind, token) = (input.varint()?, input.varint()?);
        Ok(match kind {
            1 => {
                let (term, set) = (input.quantity()?, input.varint()?);
                let least_sequence = input.quantity()?;
                let (store, manifest) = decode_manifest(input.bytes()?)?;
                Self::Offer(Offer { token, term, set, least_sequence, store, manifest })
            }
            2 => Self::Request(token, Part::decode(input)?),
            3 => {
                let part = Part::decode(input)?;
                Self::Bytes(token, part, input.take(part.len)?.to_vec())
            }
            4 => Self::Withdrawn(token),
            5 => Self::Rejected(token),
            6 => Self::Fetched(token),
            7 => Self::Install(token),
            _ => return Err(Malformed("a message is of an unknown kind")),
        })
    }
}

fn decode_manifest(file: &[u8]) -> Decoded<(StoreId, Manifest)> {
    const UNUSABLE: Malformed = Malformed("an offer has a manifest that cannot be used");
    let header = FileHeader::decode(file).map_err(|_| UNUSABLE)?;
    let manifest = Manifest::decode(&header, &file[FILE_HEADER_BYTES as usize..])?;
    if manifest.logs.is_empty() { Ok((header.store, manifest)) } else { Err(UNUSABLE) }
}
