//! A message between members, and the envelope that says whose it is.

use raft::eraftpb::{Message, MessageType};

use super::copy_message::CopyMessage;
use super::greeting::Greeting;
use super::membership::decode_address;
use super::purge_message::PurgeMessage;
use super::raft_message::{decode_raft_message, encode_raft_message};
use crate::format::{Decoded, Decoder, Malformed, Put, checksum};
use crate::replication::{BadMessage, Lane};

/// The first byte of every message.
const VERSION: u8 = 1;

pub struct Envelope {
    /// The sender's set, or 0 if it is in none.
    pub set: u64,
    pub from: u64,
    pub address: String,
    /// The ID that the sender expects at the receiver's address, or 0. A node that has been
    /// wiped has a new one, and must not act on what was meant for the old.
    pub to: u64,
    pub body: Body,
}

pub enum Body {
    Greeting(Greeting),
    Raft(Message),
    Copy(CopyMessage),
    Purge(PurgeMessage),
}

impl Body {
    pub fn lane(&self) -> Lane {
        match self {
            Self::Raft(it) if it.msg_type == MessageType::MsgAppend => Lane::Entries,
            Self::Copy(CopyMessage::Bytes(..) | CopyMessage::Offer(_)) => Lane::Files,
            _ => Lane::Control,
        }
    }

    /// About the encoded size, so that a large message is assembled without growing its buffer.
    fn size_hint(&self) -> usize {
        match self {
            Self::Raft(it) => it.entries.iter().map(|entry| entry.data.len() + 32).sum(),
            Self::Copy(CopyMessage::Bytes(_, _, bytes)) => bytes.len(),
            _ => 0,
        }
    }
}

impl Envelope {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.body.size_hint() + self.address.len() + 160);
        out.push(VERSION);
        [self.set, self.from, self.to].into_iter().for_each(|it| out.put_u64(it));
        out.put_bytes(self.address.as_bytes());
        match &self.body {
            Body::Greeting(greeting) => {
                out.push(1);
                greeting.encode(&mut out);
            }
            Body::Raft(message) => {
                out.push(2);
                encode_raft_message(message, &mut out);
            }
            Body::Copy(message) => {
                out.push(3);
                message.encode(&mut out);
            }
            Body::Purge(message) => {
                out.push(4);
                message.encode(&mut out);
            }
        }
        // Followers apply entries as they come, so a byte that changed on the way would stay
        // wrong for good. TCP's own checksum is too weak to rule that out.
        out.extend(checksum(&[&out]).to_le_bytes());
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, BadMessage> {
        match bytes {
            [VERSION, ..] => Self::decode_fields(bytes).map_err(|it| BadMessage::Malformed(it.0)),
            [version, ..] => Err(BadMessage::Version(*version)),
            [] => Err(BadMessage::Malformed("a message is empty")),
        }
    }

    fn decode_fields(bytes: &[u8]) -> Decoded<Self> {
        let (covered, _) = bytes
            .split_last_chunk()
            .filter(|(covered, sum)| checksum(&[covered]) == u32::from_le_bytes(**sum))
            .ok_or(Malformed("a message fails its checksum"))?;
        let mut input = Decoder::new(covered);
        let _version = input.u8()?;
        let (set, from, to) = (input.u64()?, input.u64()?, input.u64()?);
        let address = decode_address(&mut input)?;
        let body = match input.u8()? {
            _ if from == 0 => return Err(Malformed("a message has no sender")),
            1 => Body::Greeting(Greeting::decode(&mut input)?),
            2 => Body::Raft(Message { from, to, ..decode_raft_message(&mut input)? }),
            3 => Body::Copy(CopyMessage::decode(&mut input)?),
            4 => Body::Purge(PurgeMessage::decode(&mut input)?),
            _ => return Err(Malformed("a message is of an unknown kind")),
        };
        input.finish().map(|()| Self { set, from, address, to, body })
    }
}
