//! The list of streams.

use minijinja::{Value, context};
use thalweg::Stream;

use super::picker::picker;
use crate::console::format::span;
use crate::console::problem::{Answer, Part};
use crate::console::text::label;
use crate::console::visit::Visit;

pub fn streams(visit: &Visit) -> Answer {
    let picker = picker(visit, |stream| {
        context! {
            name => label(stream.key()),
            href => visit.link("/stream").with("stream", stream.key()),
            pending_href => visit.link("/pending").with("stream", stream.key()),
            figures => Part::from(figures(stream)),
        }
    })?;
    visit.render("streams", context! { picker })
}

fn figures(stream: &Stream) -> thalweg::Result<Value> {
    let groups = stream.groups()?;
    Ok(context! {
        length => stream.len()?,
        bytes => stream.stored_bytes()?,
        groups => groups.len(),
        backlog => groups.iter().map(|group| group.backlog).sum::<u64>(),
        pending => groups.iter().map(|group| group.pending).sum::<u64>(),
        longest_idle => groups.iter().filter_map(|group| group.longest_idle).max().map(span),
    })
}
