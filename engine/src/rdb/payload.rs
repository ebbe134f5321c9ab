//! The payloads of DUMP and RESTORE: a tag, a key's contents, a version and a checksum.

use super::body::{Body, Piece};
use super::encode::{StreamEncoder, put_number, put_value, value_tag};
use super::error::{Error, Parsed, Problem};
use super::input::Input;
use super::layout::{CRC, VALKEY_VERSION, VERSION};
use super::reader::PIECE_BYTES;
use crate::ops::verbatim::{Dump, Idempotency, MAX_DUMP_BYTES};

impl Dump {
    /// Decodes a payload of Redis or Valkey whose contents are at most [`MAX_DUMP_BYTES`].
    pub fn decode(payload: &[u8]) -> Result<Self, Error> {
        Self::decode_within(payload, MAX_DUMP_BYTES)
    }

    /// As [`decode`](Self::decode), with another limit on [`bytes`](Self::bytes). A short payload
    /// can stand for far more, so only this bounds the time and memory that it takes.
    pub fn decode_within(payload: &[u8], max_bytes: usize) -> Result<Self, Error> {
        let located = |problem, offset| Error { problem, offset, key: None };
        if payload.len() > max_bytes {
            return Err(located(Problem::TooLarge, 0));
        }
        let (contents, version) = unseal(payload).map_err(|problem| located(problem, 0))?;
        let mut input = Input::new(contents, max_bytes as u64);
        read(&mut input, version, max_bytes).map_err(|problem| located(problem, input.offset))
    }

    /// The payload for a server that reads this `version` of the format: [`VERSION`] for Redis
    /// 8.8, 11 for Valkey 9, 10 for Redis 7.0 to 8.6, and 9 for 6.2.
    ///
    /// A stream loses what that version lacks: its released entries before 14, idempotency keys
    /// before 13, consumers' active times before 11, and counters other than the last ID before 10.
    pub fn encode(&self, version: u16) -> Vec<u8> {
        let mut out = Vec::new();
        match self {
            Self::Value(value) => {
                out.push(value_tag(value));
                put_value(&mut out, value);
            }
            Self::Stream(entries, state) => {
                let mut encoder = StreamEncoder::new(version);
                entries.packed().for_each(|(id, fields)| encoder.push(&mut out, id, fields));
                encoder.finish(&mut out, state);
                let mut start = vec![encoder.tag];
                put_number(&mut start, encoder.nodes);
                out.splice(..0, start);
            }
        }
        out.extend(version.to_le_bytes());
        out.extend(CRC.checksum(&out).to_le_bytes());
        out
    }
}

impl Idempotency {
    /// The idempotency state in a stream's payload of any size. Its entries are passed by.
    pub fn in_payload(payload: &[u8]) -> Result<Option<Self>, Problem> {
        let (contents, version) = unseal(payload)?;
        let mut input = Input::new(contents, u64::MAX);
        let mut body = open_body(&mut input, version)?;
        loop {
            match body.read(&mut input, PIECE_BYTES)? {
                Piece::Last(Dump::Stream(_, state)) => return Ok(state.idempotency),
                Piece::Last(Dump::Value(_)) | Piece::LastSkipped(_) => return Ok(None),
                Piece::Items(_) | Piece::Entries(_) | Piece::Skipped => {}
            }
        }
    }
}

/// Checks the end of a payload, and returns what is before it and its version.
fn unseal(payload: &[u8]) -> Parsed<(&[u8], u16)> {
    let (summed, checksum) = payload.split_last_chunk().ok_or(Problem::Checksum)?;
    let (contents, version) = summed.split_last_chunk().ok_or(Problem::Checksum)?;
    let checksum = u64::from_le_bytes(*checksum);
    if checksum != 0 && checksum != CRC.checksum(summed) {
        return Err(Problem::Checksum);
    }
    match u16::from_le_bytes(*version) {
        version @ (..=VERSION | VALKEY_VERSION) => Ok((contents, version)),
        version => Err(Problem::NewerVersion(format!("RDB version {version}"))),
    }
}

fn open_body(input: &mut Input<&[u8]>, version: u16) -> Parsed<Body> {
    let tag = input.u8()?;
    Body::open(input, tag, version == VALKEY_VERSION)
}

/// As in Redis, bytes after the contents are ignored.
fn read(input: &mut Input<&[u8]>, version: u16, max_bytes: usize) -> Parsed<Dump> {
    let mut body = open_body(input, version)?;
    match (body.read(input, max_bytes.saturating_add(1))?, input.refusal.take()) {
        (Piece::LastSkipped(Some(reason)), _) | (_, Some(reason)) => {
            Err(Problem::Unsupported(reason))
        }
        (Piece::Last(Dump::Value(value)), _) if value.is_empty_collection() => {
            Err(Problem::Malformed("a collection is empty"))
        }
        (Piece::Last(dump), _) if dump.bytes() <= max_bytes => Ok(dump),
        _ => Err(Problem::TooLarge),
    }
}
