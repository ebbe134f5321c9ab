//! Reads a row's syntax line as the tree of arguments that COMMAND DOCS gives,
//! and from which redis-cli draws its hints.
//!
//! A word with a lower-case letter is a value and any other is a token. `[..]`
//! is optional, `<..>` groups, `|` separates choices, and `a b [a b ...]` repeats.

use std::iter::Peekable;

#[derive(Debug, PartialEq, Eq)]
pub struct Argument {
    /// The keyword that comes first, if there is one.
    pub token: Option<&'static str>,
    pub shape: Shape,
    pub is_optional: bool,
    pub is_repeated: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Shape {
    Nothing,
    Value(&'static str),
    OneOf(Vec<Argument>),
    Block(Vec<Argument>),
}

impl Argument {
    fn new(token: Option<&'static str>, shape: Shape) -> Self {
        Self { token, shape, is_optional: false, is_repeated: false }
    }

    pub fn name(&self) -> String {
        let of_parts =
            |parts: &[Self], joint| parts.iter().map(Self::name).collect::<Vec<_>>().join(joint);
        match (&self.shape, self.token) {
            (Shape::Value(name), _) => (*name).to_owned(),
            (Shape::OneOf(parts), None) => of_parts(parts, "-or-"),
            (Shape::Block(parts), None) => of_parts(parts, "-and-"),
            (_, token) => token.unwrap_or_default().to_lowercase(),
        }
    }
}

pub fn parse(syntax: &'static str) -> Vec<Argument> {
    const MARKS: [char; 6] = [' ', '[', ']', '<', '>', '|'];
    let pieces = syntax.split_inclusive(MARKS).flat_map(|piece| {
        let word = piece.trim_end_matches(MARKS);
        [word, piece[word.len()..].trim()]
    });
    sequence(&mut pieces.filter(|word| !word.is_empty()).peekable())
}

/// Arguments up to the end of a group or choice.
fn sequence(words: &mut Peekable<impl Iterator<Item = &'static str>>) -> Vec<Argument> {
    let mut arguments: Vec<Argument> = Vec::new();
    while let Some(word) = words.next_if(|word| !["]", ">", "|", "..."].contains(word)) {
        let argument = match word {
            "[" | "<" => {
                let mut choices = vec![sequence(words)];
                while words.next_if_eq(&"|").is_some() {
                    choices.push(sequence(words));
                }
                let is_repeat = words.next_if_eq(&"...").is_some();
                words.next();
                let mut group = if is_repeat {
                    let start = arguments.len().saturating_sub(choices[0].len());
                    together(arguments.split_off(start))
                } else if choices.len() > 1 {
                    Argument::new(None, Shape::OneOf(choices.into_iter().map(together).collect()))
                } else {
                    together(choices.remove(0))
                };
                group.is_repeated |= is_repeat;
                group.is_optional |= word == "[" && !is_repeat;
                group
            }
            _ if word.contains(char::is_lowercase) => Argument::new(None, Shape::Value(word)),
            _ => Argument::new(Some(word), Shape::Nothing),
        };
        arguments.push(argument);
    }
    arguments
}

/// One argument that stands for all of `parts`; a leading keyword is its token.
fn together(mut parts: Vec<Argument>) -> Argument {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let is_plain = |part: &Argument| !part.is_optional && !part.is_repeated;
    let token = match parts.first() {
        Some(first) if first.shape == Shape::Nothing && is_plain(first) => parts.remove(0).token,
        _ => None,
    };
    match parts.as_slice() {
        [only] if only.token.is_none() && !only.is_optional => {
            Argument { token, ..parts.remove(0) }
        }
        _ => Argument::new(token, Shape::Block(parts)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::Registry;

    /// The line that redis-cli would draw.
    fn draw(arguments: &[Argument], joint: &str) -> String {
        let one = |argument: &Argument| {
            let body = match &argument.shape {
                Shape::Nothing => String::new(),
                Shape::Value(name) => (*name).to_owned(),
                Shape::OneOf(parts) => draw(parts, "|"),
                Shape::Block(parts) => draw(parts, " "),
            };
            let repeat =
                if argument.is_repeated { format!(" [{body} ...]") } else { String::new() };
            let text = format!("{} {body}{repeat}", argument.token.unwrap_or_default());
            if argument.is_optional { format!("[{}]", text.trim()) } else { text.trim().to_owned() }
        };
        arguments.iter().map(one).collect::<Vec<_>>().join(joint)
    }

    #[test]
    fn every_syntax_line_survives_parsing() {
        for row in Registry::get().table.all() {
            assert_eq!(draw(&parse(row.syntax), " "), row.syntax.replace(['<', '>'], ""));
        }
    }

    #[test]
    fn a_keyword_becomes_the_token_of_its_value() {
        let mut count = Argument::new(Some("COUNT"), Shape::Value("count"));
        count.is_optional = true;
        assert_eq!(parse("[COUNT count]"), [count]);
    }
}
