//! The text of INFO, as its sections write it.

use std::fmt::{Display, Write};

use crate::commands::context::Context;

/// What a section reads, and the text that it adds to.
pub struct InfoReport<'a> {
    pub ctx: &'a Context<'a>,
    pub store: &'a thalweg::Stats,
    pub text: String,
}

impl InfoReport<'_> {
    pub fn field(&mut self, name: impl Display, value: impl Display) {
        // Writing to a string cannot fail.
        let _ = write!(self.text, "{name}:{value}\r\n");
    }
}
