//! Raft's messages. Decoding refuses what would break one of raft-rs's assertions.

use raft::eraftpb::{Message, MessageType};

use super::entry::{decode_entry, encode_entry};
use super::membership::Point;
use crate::format::{Decoded, Decoder, Malformed, Put};

/// The kinds that may cross the network, in the order of their numbers.
///
/// Proposals are left out on purpose. raft-rs forwards one that a deposed leader makes, and a
/// commit is valid only directly after the one that its maker had applied.
const KINDS: [MessageType; 10] = [
    MessageType::MsgAppend,
    MessageType::MsgAppendResponse,
    MessageType::MsgHeartbeat,
    MessageType::MsgHeartbeatResponse,
    MessageType::MsgRequestPreVote,
    MessageType::MsgRequestPreVoteResponse,
    MessageType::MsgRequestVote,
    MessageType::MsgRequestVoteResponse,
    MessageType::MsgSnapshot,
    MessageType::MsgTimeoutNow,
];

/// An entry takes over ten times more in memory than its fewest bytes in a message. The log gives
/// raft-rs fewer than 5,500 to send at once.
const MAX_ENTRIES: u64 = 1 << 13;
/// A context names a round or a kind of campaign.
const MAX_CONTEXT_BYTES: usize = 64;
const TOO_LARGE: Malformed = Malformed("a message has too many entries, or too long a context");

/// The size of the data in a message's entries.
pub fn entry_bytes(message: &Message) -> u64 {
    message.entries.iter().map(|it| it.data.len() as u64).sum()
}

pub fn encode_raft_message(message: &Message, out: &mut Vec<u8>) {
    let Message { term, index, log_term, commit, commit_term, reject, reject_hint, .. } = *message;
    let kind = KINDS.iter().take_while(|it| **it != message.msg_type).count() as u64;
    out.put_varints([kind, term, index, log_term, commit, commit_term, reject.into(), reject_hint]);
    out.put_bytes(&message.context);
    out.put_varint(message.entries.len() as u64);
    message.entries.iter().for_each(|entry| encode_entry(entry, out));
    if message.msg_type == MessageType::MsgSnapshot {
        out.extend_from_slice(&message.get_snapshot().data);
    }
}

/// The sender and the receiver are in the envelope, and are left 0 here.
pub fn decode_raft_message(input: &mut Decoder) -> Decoded<Message> {
    let kind = KINDS.get(input.narrow::<usize>()?);
    let mut message = Message {
        msg_type: *kind.ok_or(Malformed("a message is of an unknown kind"))?,
        term: input.quantity()?,
        index: input.quantity()?,
        log_term: input.quantity()?,
        commit: input.quantity()?,
        commit_term: input.quantity()?,
        reject: input.flag()?,
        reject_hint: input.quantity()?,
        context: Some(input.bytes()?)
            .filter(|it| it.len() <= MAX_CONTEXT_BYTES)
            .ok_or(TOO_LARGE)?
            .to_vec()
            .into(),
        ..Message::default()
    };
    let (mut index, mut term) = (message.index, message.log_term);
    let most = if message.msg_type == MessageType::MsgAppend { MAX_ENTRIES } else { 0 };
    for _ in 0..Some(input.varint()?).filter(|it| *it <= most).ok_or(TOO_LARGE)? {
        let entry = decode_entry(input)?;
        if entry.index != index + 1 || entry.term < term {
            return Err(Malformed("a message's entries are out of order"));
        }
        (index, term) = (entry.index, entry.term);
        message.entries.push(entry);
    }
    let is_sound = match message.msg_type {
        // Every log starts from a point, so no entry is the first of all.
        MessageType::MsgAppend => message.log_term > 0 && term <= message.term,
        MessageType::MsgSnapshot => {
            let point = Point::decode(input)?;
            message.set_snapshot(point.to_snapshot());
            point.term <= message.term
        }
        // raft-rs takes a message without a term for one of its own.
        _ => message.term > 0,
    };
    if is_sound { Ok(message) } else { Err(Malformed("a message has impossible terms")) }
}
