//! Looks for some bytes in a file, in every form that the store could have given them. Tests of
//! purging depend on it.

use std::io::Read;
use std::sync::Arc;

use memchr::memmem;

use super::log_copy::Copied;
use super::scan;
use crate::env::OsFileSystem;
use crate::format::{BlockHeader, FILE_HEADER_BYTES, FileHeader};
use crate::storage::Directory;

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// Whether a file holds `text`: as it is, in anything that decompresses, or in a field of any
/// block that decodes. Valid lengths, and whether an entry is live, make no difference.
pub fn holds_trace(file: &[u8], text: &[u8]) -> bool {
    let holds = |bytes: &[u8]| memmem::find(bytes, text).is_some();
    let mut frames = memmem::find_iter(file, &ZSTD_MAGIC);
    holds(file) || frames.any(|at| holds(&decompress(&file[at..]))) || any_field(file, holds)
}

/// As much as can be had of the zstd frame that starts `bytes`, which may be torn.
fn decompress(bytes: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    let _ =
        zstd::Decoder::with_buffer(bytes).and_then(|it| it.single_frame().read_to_end(&mut plain));
    plain
}

fn any_field(file: &[u8], holds: impl Fn(&[u8]) -> bool) -> bool {
    let Ok(FileHeader { store, .. }) = FileHeader::decode(file) else { return false };
    let directory = Directory { file_system: Arc::new(OsFileSystem), root: "".into(), store };
    let map = Copied(file.to_vec());
    let decode = |stored: &[u8]| BlockHeader::check(store, stored)?.decode_block(stored);
    scan::blocks(&directory, &map, FILE_HEADER_BYTES..file.len() as u64)
        .filter_map(|(at, _)| decode(file.get(at.start as usize..at.end as usize)?).ok())
        .any(|block| {
            let mut fields = (0..block.ids().len()).flat_map(|index| block.fields(index).pairs());
            fields.any(|(name, value)| holds(name) || holds(value))
        })
}
