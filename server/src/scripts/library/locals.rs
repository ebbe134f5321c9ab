//! What a script can change in the libraries. No other script sees it.

use std::cell::{Cell, OnceCell};
use std::time::Instant;

#[derive(Default)]
pub struct Locals {
    pub json: Cell<JsonSettings>,
    /// The state of `math.random`, once the script has used it.
    pub random: Cell<Option<u64>>,
    /// The lines that the script has logged.
    pub log_lines: Cell<usize>,
    pub epoch: OnceCell<Instant>,
}

impl Locals {
    pub fn reset(&self) {
        self.json.take();
        self.random.take();
        self.log_lines.take();
    }
}

#[derive(Clone, Copy)]
pub struct JsonSettings {
    /// Whether an array with too many holes becomes an object, and not an error.
    pub converts_sparse: bool,
    /// An array has too many holes if its length passes `sparse_safe`, and this many times the
    /// number of its elements.
    pub sparse_ratio: usize,
    pub sparse_safe: usize,
    pub encode_depth: usize,
    pub decode_depth: usize,
    pub precision: usize,
    pub keeps_buffer: bool,
    pub encodes_invalid: InvalidNumbers,
    pub decodes_invalid: bool,
    /// Whether decoded arrays get a metatable, so that empty ones encode as arrays again.
    pub marks_arrays: bool,
}

/// What becomes of infinity and NaN, which JSON lacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InvalidNumbers {
    Refused,
    Written,
    Null,
}

impl JsonSettings {
    /// A script can lower the limits on depth, but not raise them.
    pub const MAX_DEPTH: usize = 1000;
    /// The field of a metatable that marks an array.
    pub const ARRAY_MARK: &str = "__is_cjson_array";
}

impl Default for JsonSettings {
    fn default() -> Self {
        Self {
            converts_sparse: false,
            sparse_ratio: 2,
            sparse_safe: 10,
            encode_depth: Self::MAX_DEPTH,
            decode_depth: Self::MAX_DEPTH,
            precision: 14,
            keeps_buffer: true,
            encodes_invalid: InvalidNumbers::Refused,
            decodes_invalid: true,
            marks_arrays: false,
        }
    }
}
