//! Decodes a stream's entries.
//!
//! They are in *nodes*: listpacks that start with their counts and a set of field names. Each
//! entry then has flags, its ID as a difference from the node's, its values with or without names
//! of their own, and the number of its items.

use std::io::BufRead;

use super::error::{Parsed, Problem};
use super::input::{Input, id_of};
use super::layout::{ENTRY_HAS_NODE_NAMES, ENTRY_IS_DELETED};
use super::listpack::Listpack;
use crate::format::{Decoded, Decoder, Malformed, PackedFields, Put};
use crate::ops::verbatim::Page;
use crate::types::Id;

/// What has been read of a stream's entries.
#[derive(Clone, Copy, Default)]
pub(super) struct Seen {
    pub count: u64,
    /// The lowest and the highest ID.
    pub bounds: Option<(Id, Id)>,
}

#[derive(Default)]
pub(super) struct Nodes {
    nodes_left: u64,
    pub seen: Seen,
    /// The current node. Its entries may all repeat long names, so it can take several pages.
    node: Vec<u8>,
    /// How many bytes of its items are not yet decoded.
    bytes_left: usize,
    base: Id,
    name_count: usize,
    names: Vec<u8>,
    /// The current entry's names, unless it has the node's, and its values.
    own_names: Vec<u8>,
    values: Vec<u8>,
}

impl Nodes {
    pub fn open(input: &mut Input<impl BufRead>) -> Parsed<Self> {
        Ok(Self { nodes_left: input.number()?, ..Self::default() })
    }

    pub fn is_done(&self) -> bool {
        self.nodes_left == 0 && self.bytes_left == 0
    }

    /// Reads entries until they add up to `bytes`, or as many bytes of input have gone by.
    pub fn read(&mut self, input: &mut Input<impl BufRead>, bytes: usize) -> Parsed<Page> {
        let (mut page, end) = (Page::default(), input.offset.saturating_add(bytes as u64));
        if input.is_skipping {
            self.bytes_left = 0;
        }
        while !self.is_done() && page.bytes() < bytes && input.offset < end {
            if self.bytes_left == 0 {
                self.read_node(input)?;
            }
            self.decode(&mut page, bytes)?;
        }
        Ok(page)
    }

    fn read_node(&mut self, input: &mut Input<impl BufRead>) -> Parsed<()> {
        self.nodes_left -= 1;
        input.string(&mut self.node)?;
        let base = <[u8; 16]>::try_from(&self.node[..]);
        input.string(&mut self.node)?;
        if input.is_skipping {
            return Ok(());
        }
        self.base = id_of(base.map_err(|_| Problem::Malformed("a stream's node has no ID"))?);
        let mut items = Listpack::open(&self.node)?;
        let (_live, _deleted) = (items.count()?, items.count()?);
        self.name_count = items.count()?;
        self.names.clear();
        for _ in 0..self.name_count {
            items.item()?.with_text(|name| self.names.put_bytes(name));
        }
        let _end_of_names = items.integer()?;
        self.bytes_left = items.0.rest().len();
        Ok(())
    }

    fn decode(&mut self, page: &mut Page, bytes: usize) -> Decoded<()> {
        let end = self.node.len().saturating_sub(1);
        let mut items = Listpack(Decoder::new(&self.node[end - self.bytes_left..end]));
        while !items.0.is_empty() && page.bytes() < bytes {
            let flags = items.integer()?;
            let ms = self.base.ms.wrapping_add_signed(items.integer()?);
            let id = Id::new(ms, self.base.seq.wrapping_add_signed(items.integer()?));
            let has_own_names = flags & ENTRY_HAS_NODE_NAMES == 0;
            let count = if has_own_names { items.count()? } else { self.name_count };
            self.own_names.clear();
            self.values.clear();
            for _ in 0..count {
                if has_own_names {
                    items.item()?.with_text(|name| self.own_names.put_bytes(name));
                }
                items.item()?.with_text(|value| self.values.put_bytes(value));
            }
            let _item_count = items.integer()?;
            if flags & ENTRY_IS_DELETED != 0 {
                continue;
            }
            let (first, last) = self.seen.bounds.unwrap_or((id, Id::MIN));
            if id <= last {
                return Err(Malformed("a stream's entries are out of order"));
            }
            self.seen = Seen { count: self.seen.count + 1, bounds: Some((first, id)) };
            let names = if has_own_names { &self.own_names } else { &self.names };
            page.push_packed(id, PackedFields { count, names, values: &self.values });
        }
        self.bytes_left = items.0.rest().len();
        Ok(())
    }
}
