//! Redis's RDB files and DUMP payloads, and the calls that restore keys exactly as they were.
//! Any release may change this module.
//!
//! It reads what Redis 6.2 to 8.8 and Valkey 7.2 to 9.1 write, and writes what Redis 8.8 does.
//! Input is never trusted: memory follows the bytes that have really arrived, and a stream is
//! read a node at a time.
//!
//! ```
//! use std::io::Cursor;
//! use thalweg::rdb::{Loader, Reader, Value, Writer};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let mut writer = Writer::new(Cursor::new(Vec::new()))?;
//! writer.value(0, b"greeting", None, &Value::String(b"hello".to_vec()))?;
//! let file = writer.finish()?.into_inner();
//!
//! let store = thalweg::Store::open(&folder)?;
//! let report = Loader::new(&store.session()).load(&mut Reader::new(&file[..])?)?;
//! assert_eq!((report.keys, report.omitted_count), (1, 0));
//! # Ok(())
//! # }
//! ```

// The modules are listed in layers, from the top down.
mod loader;

mod payload;
mod placing;
mod report;
mod writer;

mod reader;

mod body;
mod encode;

mod collections;
mod foreign;
mod stream_nodes;
mod stream_state;

mod input;

mod listpack;
mod lzf;
mod ziplist;

mod error;
mod layout;

pub use error::{Error, Problem, Unsupported};
pub use layout::VERSION;
pub use loader::Loader;
pub use placing::remove_draft;
pub use reader::Reader;
pub use report::{LoadError, Omission, Progress, Report};
pub use writer::{StreamWriter, Writer};

pub use crate::ops::verbatim::{
    ConsumerState, Counters, Dump, GroupState, Idempotency, IdempotencyRecord, Items,
    MAX_DUMP_BYTES, MAX_NAME_BYTES, Page, Pending, RestoreOptions, StreamState, Value, is_refusal,
};
