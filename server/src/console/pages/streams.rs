//! The list of streams.

use minijinja::{Value, context};
use thalweg::Stream;

use super::groups::groups;
use super::picker::picker;
use crate::console::format::span;
use crate::console::problem::{Answer, Part, Problem};
use crate::console::text::label;
use crate::console::visit::Visit;

pub fn streams(visit: &Visit) -> Answer {
    let picker = picker(visit, |stream| {
        context! {
            name => label(stream.key()),
            href => visit.link("/stream").with("stream", stream.key()),
            pending_href => visit.link("/pending").with("stream", stream.key()),
            length => stream.len().ok(),
            bytes => stream.stored_bytes().ok(),
            figures => Part::from(group_figures(stream)),
        }
    })?;
    visit.render("streams", context! { picker })
}

fn group_figures(stream: &Stream) -> Result<Value, Problem> {
    let groups = groups(stream)?;
    Ok(context! {
        groups => groups.len(),
        backlog => groups.iter().map(|group| group.backlog).sum::<u64>(),
        pending => groups.iter().map(|group| group.pending).sum::<u64>(),
        longest_idle => groups.iter().filter_map(|group| group.longest_idle).max().map(span),
    })
}
