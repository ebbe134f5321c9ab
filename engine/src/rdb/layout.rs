//! The numbers of the format: versions, the tags of values and records, and the checksum.

use crc::{CRC_64_REDIS, Crc, Table};

/// The version that Redis 8.8 writes, which is the newest that can be read.
pub const VERSION: u16 = 14;
/// Valkey numbers its own versions from here, and this is the newest that can be read.
pub(super) const VALKEY_VERSION: u16 = 80;
pub(super) const FIRST_VERSION_WITH_CHECKSUM: u16 = 5;

pub(super) static CRC: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_REDIS);

/// The first byte of a key, which says how its value is encoded.
pub(super) mod tag {
    pub const STRING: u8 = 0;
    pub const LIST: u8 = 1;
    pub const SET: u8 = 2;
    pub const SORTED_SET_TEXT: u8 = 3;
    pub const HASH: u8 = 4;
    pub const SORTED_SET: u8 = 5;
    pub const MODULE_UNFRAMED: u8 = 6;
    pub const MODULE: u8 = 7;
    pub const HASH_ZIPMAP: u8 = 9;
    pub const LIST_ZIPLIST: u8 = 10;
    pub const SET_INTSET: u8 = 11;
    pub const SORTED_SET_ZIPLIST: u8 = 12;
    pub const HASH_ZIPLIST: u8 = 13;
    pub const LIST_OF_ZIPLISTS: u8 = 14;
    pub const STREAM: u8 = 15;
    pub const HASH_LISTPACK: u8 = 16;
    pub const SORTED_SET_LISTPACK: u8 = 17;
    pub const LIST_OF_NODES: u8 = 18;
    /// Each later stream has all that the earlier ones have.
    pub const STREAM_WITH_COUNTERS: u8 = 19;
    pub const SET_LISTPACK: u8 = 20;
    pub const STREAM_WITH_ACTIVE_TIMES: u8 = 21;
    /// From here on the tags of Redis and Valkey differ.
    pub const VALKEY_EXPIRING_HASH: u8 = 22;
    pub const EARLY_EXPIRING_HASH: u8 = 22;
    pub const EARLY_EXPIRING_HASH_LISTPACK: u8 = 23;
    pub const EXPIRING_HASH: u8 = 24;
    pub const EXPIRING_HASH_LISTPACK: u8 = 25;
    pub const STREAM_WITH_IDEMPOTENCY: u8 = 26;
    pub const STREAM_WITH_RELEASES: u8 = 27;
    pub const ARRAY: u8 = 28;
}

/// The first byte of a record that is not a key.
pub(super) mod opcode {
    /// Valkey has another record under this number.
    pub const KEY_METADATA: u8 = 243;
    pub const SLOT_SIZES: u8 = 244;
    pub const FUNCTION: u8 = 245;
    pub const MODULE_DATA: u8 = 247;
    pub const IDLE_TIME: u8 = 248;
    pub const FREQUENCY: u8 = 249;
    pub const AUX: u8 = 250;
    pub const TABLE_SIZES: u8 = 251;
    pub const EXPIRY_MS: u8 = 252;
    pub const EXPIRY_SECONDS: u8 = 253;
    pub const SELECT: u8 = 254;
    pub const END: u8 = 255;
}

/// The first byte of a length that takes more than two, or of a string that is encoded.
pub(super) mod prefix {
    pub const LENGTH_32: u8 = 0x80;
    pub const LENGTH_64: u8 = 0x81;
    pub const INTEGER_8: u8 = 0xc0;
    pub const INTEGER_16: u8 = 0xc1;
    pub const INTEGER_32: u8 = 0xc2;
    pub const COMPRESSED: u8 = 0xc3;
}

/// The flags of an entry in a stream's node.
pub(super) const ENTRY_IS_DELETED: i64 = 1;
pub(super) const ENTRY_HAS_NODE_NAMES: i64 = 2;

/// How the format writes an unknown count of entries read, or a time that never was.
pub(super) const NONE: u64 = u64::MAX;
