//! Decodes one key's contents, of any type, in pieces of a bounded size.

use std::io::BufRead;

use super::collections::Collection;
use super::error::{Parsed, Problem, Unsupported};
use super::foreign::{module_name, skip_array, skip_module_data};
use super::input::Input;
use super::layout::tag;
use super::stream_nodes::Nodes;
use super::stream_state::read_state;
use crate::format::MAX_ENTRY_BYTES;
use crate::ops::verbatim::{Dump, Page, Value};
use crate::types::Id;

pub(super) enum Piece {
    /// Some of a collection's items. More follow.
    Items(Value),
    /// Some of a stream's entries. More of the stream follows.
    Entries(Page),
    /// The rest of the key, which for a small one is all of it.
    Last(Dump),
    /// Input has gone by that nobody wants. More follows.
    Skipped,
    /// The key has been skipped to its end: for this reason, or because that was asked for.
    LastSkipped(Option<Unsupported>),
}

pub(super) enum Body {
    String,
    Collection(Collection),
    /// With the tag, which says what follows the nodes.
    Stream(Box<Nodes>, u8),
    /// It has been passed over already.
    Foreign,
}

impl Body {
    pub fn open(input: &mut Input<impl BufRead>, tag: u8, is_valkey: bool) -> Parsed<Self> {
        let stream = |input| Nodes::open(input).map(|nodes| Self::Stream(Box::new(nodes), tag));
        match tag {
            tag::STRING => Ok(Self::String),
            tag::STREAM | tag::STREAM_WITH_COUNTERS | tag::STREAM_WITH_ACTIVE_TIMES => {
                stream(input)
            }
            tag::STREAM_WITH_IDEMPOTENCY | tag::STREAM_WITH_RELEASES if !is_valkey => stream(input),
            tag::ARRAY if !is_valkey => {
                input.refuse(Unsupported::Array);
                skip_array(input).map(|()| Self::Foreign)
            }
            tag::MODULE => {
                let name = module_name(input)?;
                input.refuse(Unsupported::Module(name));
                skip_module_data(input).map(|()| Self::Foreign)
            }
            tag::MODULE_UNFRAMED => {
                Err(Problem::Unsupported(Unsupported::Module(module_name(input)?)))
            }
            _ => (Collection::open(input, tag, is_valkey)?.map(Self::Collection))
                .ok_or(Problem::UnknownType(tag)),
        }
    }

    /// Reads a piece of about `bytes`. A string, a unit of a collection, an entry and a stream's
    /// state are never split. Whatever is returned has passed the checks that need no store.
    pub fn read(&mut self, input: &mut Input<impl BufRead>, bytes: usize) -> Parsed<Piece> {
        let (piece, checked) = match self {
            Self::Foreign => (Piece::LastSkipped(None), Ok(())),
            Self::String => {
                let mut string = Vec::new();
                input.string(&mut string)?;
                let value = Value::String(string);
                let checked = value.check();
                (Piece::Last(Dump::Value(value)), checked)
            }
            Self::Collection(collection) => {
                let value = collection.read(input, bytes)?;
                let checked = value.check();
                match collection.is_done() {
                    true => (Piece::Last(Dump::Value(value)), checked),
                    false => (Piece::Items(value), checked),
                }
            }
            Self::Stream(nodes, tag) => {
                let page = nodes.read(input, bytes)?;
                let checked = page.check(Id::MIN, MAX_ENTRY_BYTES);
                if nodes.is_done() {
                    let (seen, state) = (nodes.seen, read_state(input, *tag, nodes.seen)?);
                    let checked = checked.and(state.check(seen.count, seen.bounds.map(|it| it.1)));
                    (Piece::Last(Dump::Stream(page, state)), checked)
                } else {
                    (Piece::Entries(page), checked)
                }
            }
        };
        if let Err(reason) = checked
            && !input.is_skipping
        {
            input.refuse(Unsupported::Limit(reason.to_string()));
        }
        Ok(match piece {
            Piece::Last(_) | Piece::LastSkipped(_) if input.is_skipping => {
                input.is_skipping = false;
                Piece::LastSkipped(input.refusal.take())
            }
            _ if input.is_skipping => Piece::Skipped,
            piece => piece,
        })
    }
}
