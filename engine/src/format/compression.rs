//! zstd, for the text in blocks.

use std::cell::RefCell;
use std::io::Cursor;

use zstd::zstd_safe::{CCtx, CParameter, DCtx, compress_bound};

use super::codec::{Decoded, Malformed};
use super::fields::MAX_ENTRY_BYTES;

/// The longer match is what level 1 takes for large inputs. On JSON it saves 6% of the time for 2%
/// more space. The negative levels save a third, but take half as much space again.
const PARAMETERS: [CParameter; 2] = [CParameter::CompressionLevel(1), CParameter::MinMatch(7)];
/// zstd needs at least four bytes of input for every 128 KiB of output.
const MAX_RATIO: u64 = 32 << 10;
const MAX_EXPANDED_BYTES: u64 = 2 * MAX_ENTRY_BYTES as u64;

pub(super) struct Compressor(CCtx<'static>);

impl Default for Compressor {
    fn default() -> Self {
        let mut context = CCtx::create();
        // One that was refused would only leave zstd's default.
        PARAMETERS.into_iter().for_each(|it| _ = context.set_parameter(it));
        Self(context)
    }
}

impl Compressor {
    /// Appends a frame of `bytes` if that is shorter than they are, and says whether it did.
    pub fn shrink(&mut self, bytes: &[u8], out: &mut Vec<u8>) -> bool {
        let start = out.len();
        out.reserve(compress_bound(bytes.len()));
        let mut end = Cursor::new(&mut *out);
        end.set_position(start as u64);
        let has_shrunk = self.0.compress2(&mut end, bytes).is_ok_and(|it| it < bytes.len());
        if !has_shrunk {
            out.truncate(start);
        }
        has_shrunk
    }
}

/// Whether `stored` could hold `len` bytes. It is asked before memory is allocated for them.
pub(super) fn may_expand(stored: &[u8], len: u32) -> bool {
    u64::from(len) <= MAX_EXPANDED_BYTES.min(stored.len() as u64 * MAX_RATIO)
}

/// Decompresses a frame of `len` bytes into `out`, which is empty and has room for them.
pub(super) fn decompress(frame: &[u8], len: usize, out: &mut Vec<u8>) -> Decoded<()> {
    thread_local!(static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create()));
    match CONTEXT.with_borrow_mut(|context| context.decompress(out, frame)) {
        Ok(written) if written == len => Ok(()),
        Ok(_) => Err(Malformed("a block has the wrong length")),
        Err(_) => Err(Malformed("a block does not decompress")),
    }
}
