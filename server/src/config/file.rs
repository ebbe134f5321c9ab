//! Reads the TOML file into keys and values that remember their lines.

use std::char::REPLACEMENT_CHARACTER;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::UTF_8;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::{ConfigError, Origin, closest};

pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// The top of the file, or one `[[table]]` in it.
pub(super) struct Section {
    pub origin: Origin,
    pub entries: Vec<Entry>,
}

/// One `key = value`. The key is in lower case, with `-` for `_`.
pub(super) struct Entry {
    pub origin: Origin,
    pub key: String,
    value: Value,
}

enum Value {
    /// A string, a number or a boolean: settings parse all of them from text.
    Text(String),
    List(Vec<Value>),
    Section(Section),
}

impl Entry {
    /// The value, which must be a single one.
    pub fn text(&self) -> Result<&str, ConfigError> {
        match &self.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.expected(&format!("one value, as in {} = \"...\"", self.key))),
        }
    }

    /// The values of a list; a single value is a list of one.
    pub fn texts(&self) -> Result<Vec<&str>, ConfigError> {
        let texts = self.items().iter().map(|item| match item {
            Value::Text(text) => Ok(text.as_str()),
            _ => Err(self.expected("a string or a list of strings")),
        });
        texts.collect()
    }

    /// The tables given as `[[key]]`.
    pub fn sections(&self) -> Result<Vec<&Section>, ConfigError> {
        let sections = self.items().iter().map(|item| match item {
            Value::Section(section) => Ok(section),
            _ => Err(self.expected(&format!("tables, each under a [[{}]] line", self.key))),
        });
        sections.collect()
    }

    /// The error for a key that is none of `known`.
    pub fn unknown<'a>(&self, known: impl IntoIterator<Item = &'a str>) -> ConfigError {
        let fix = match (closest(&self.key, known), &self.value) {
            (Some(name), _) => format!("did you mean \"{name}\"?"),
            (None, Value::Section(_)) => "settings go at the top, under no heading".to_owned(),
            (None, _) => "remove it, or see --help for the names".to_owned(),
        };
        self.origin.error(format!("unknown key {:?}; {fix}", self.key))
    }

    fn items(&self) -> &[Value] {
        match &self.value {
            Value::List(items) => items,
            single => std::slice::from_ref(single),
        }
    }

    fn expected(&self, what: &str) -> ConfigError {
        self.origin.error(format!("{} takes {what}", self.key))
    }
}

pub(super) fn parse(path: &Path, text: &str) -> Result<Section, ConfigError> {
    let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let document = Document { path, text, line_ends };
    let table = DeTable::parse(text).map_err(|error| document.syntax_error(&error))?;
    document.section(table.get_ref(), Origin::File(path.into()))
}

pub fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 16 MiB"));
    }
    Ok(bytes)
}

/// Reads text, with every kind of line ending made a newline.
pub(super) fn read_lines(path: &Path) -> io::Result<String> {
    Ok(read_text(path)?.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Reads UTF-8, with or without a byte-order mark, or UTF-16 as Windows tools write it.
pub(super) fn read_text(path: &Path) -> io::Result<String> {
    let bytes = read_bytes(path)?;
    let (text, encoding, has_errors) = UTF_8.decode(&bytes);
    // Unix editors end a UTF-16 file with a one-byte newline, which is half a character.
    let text = if encoding == UTF_8 { &text } else { text.trim_end_matches(REPLACEMENT_CHARACTER) };
    match text.split_once(REPLACEMENT_CHARACTER) {
        Some((before, _)) if has_errors => {
            let line = 1 + before.matches('\n').count();
            Err(io::Error::other(format!("line {line} is not UTF-8; save the file as UTF-8")))
        }
        _ => Ok(text.to_owned()),
    }
}

struct Document<'a> {
    path: &'a Path,
    text: &'a str,
    line_ends: Vec<usize>,
}

impl Document<'_> {
    fn line_index(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|end| *end < offset)
    }

    fn origin(&self, offset: usize) -> Origin {
        Origin::Line(self.path.into(), self.line_index(offset) + 1)
    }

    fn section(&self, table: &DeTable<'_>, origin: Origin) -> Result<Section, ConfigError> {
        let mut entries: Vec<Entry> = Vec::new();
        for (key, value) in table {
            let origin = self.origin(key.span().start);
            let key = key.get_ref().to_ascii_lowercase().replace('_', "-");
            if entries.iter().any(|entry| entry.key == key) {
                return Err(origin.error(format!("{key:?} is given twice; remove one")));
            }
            entries.push(Entry { origin, key, value: self.value(value)? });
        }
        Ok(Section { origin, entries })
    }

    fn value(&self, value: &Spanned<DeValue<'_>>) -> Result<Value, ConfigError> {
        Ok(match value.get_ref() {
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Array(items) => {
                Value::List(items.iter().map(|item| self.value(item)).collect::<Result<_, _>>()?)
            }
            DeValue::Table(table) => {
                Value::Section(self.section(table, self.origin(value.span().start))?)
            }
            _ => Value::Text(self.text.get(value.span()).unwrap_or_default().to_owned()),
        })
    }

    /// Never quotes the line: it may hold a password.
    fn syntax_error(&self, error: &toml::de::Error) -> ConfigError {
        let offset = error.span().map_or(0, |span| span.start);
        let line = self.text.lines().nth(self.line_index(offset)).unwrap_or_default().trim();
        let fix = match line.split_once('=').map(|(_, value)| value.trim_start()) {
            _ if error.message().contains("duplicate") => "; remove one of the two",
            _ if line.contains(['“', '”', '‘', '’']) => "; use straight quotes",
            _ if line.contains('\u{a0}') => "; replace the no-break space with a plain one",
            _ if line.starts_with(['[', '#', '"']) => "",
            None => "; this file is TOML, so write name = \"value\", and start comments with #",
            Some(value) if !value.starts_with(['"', '\'', '[', '{']) => "; put the value in quotes",
            Some(value) if value.contains('\\') => "; use 'single quotes' around backslashes",
            Some(_) => "",
        };
        self.origin(offset).error(format!("{}{fix}", error.message().replace('\n', ", ")))
    }
}
