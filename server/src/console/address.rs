//! Addresses and forms. Their values are bytes, as keys and names are.

use std::borrow::Cow;
use std::fmt;

use axum::http::Uri;
use axum::response::{IntoResponse, Redirect};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};
use serde::{Serialize, Serializer};

use super::problem::Answer;

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':').remove(b'*');

/// A form can send only text, so a form that changes part of an address carries the rest in this
/// one field, still encoded.
const FOLDED: &str = "keep";

/// A query or a form.
#[derive(Clone, Default)]
pub(super) struct Parameters(Vec<(Vec<u8>, Vec<u8>)>);

impl Parameters {
    pub fn parse(encoded: &[u8]) -> Self {
        let decode = |part: Option<&[u8]>| {
            let spaced =
                part.unwrap_or_default().iter().map(|&it| if it == b'+' { b' ' } else { it });
            percent_decode(&Vec::from_iter(spaced)).collect()
        };
        let pairs = encoded.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty());
        let pairs = pairs.map(|pair| {
            let mut parts = pair.splitn(2, |byte| *byte == b'=');
            (decode(parts.next()), decode(parts.next()))
        });
        Self(pairs.collect())
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        let found = self.0.iter().find(|(key, _)| key == name.as_bytes());
        found.map(|(_, value)| value.as_slice())
    }

    /// What someone typed, without space around it; `None` if that leaves nothing.
    pub fn text(&self, name: &str) -> Option<Cow<'_, str>> {
        let value = self.get(name)?.trim_ascii();
        (!value.is_empty()).then(|| String::from_utf8_lossy(value))
    }

    pub fn is_ticked(&self, checkbox: &str) -> bool {
        self.get(checkbox) == Some(b"yes")
    }
}

impl fmt::Display for Parameters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (name, value)) in self.0.iter().enumerate() {
            let separator = if index == 0 { "" } else { "&" };
            let (name, value) = (percent_encode(name, ESCAPED), percent_encode(value, ESCAPED));
            write!(f, "{separator}{name}={value}")?;
        }
        Ok(())
    }
}

/// One of the console's paths, with a query.
#[derive(Clone)]
pub(super) struct Address {
    path: String,
    pub query: Parameters,
}

impl Address {
    pub fn new(path: &str) -> Self {
        Self { path: path.to_owned(), query: Parameters::default() }
    }

    pub fn of(uri: &Uri) -> Self {
        Self::local(uri.path(), uri.query().unwrap_or_default())
    }

    /// Reads an address that a request gave.
    pub fn parse(text: &str) -> Self {
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        Self::local(path, query)
    }

    /// A path that could lead to another host becomes `/`, so that any address is safe to redirect
    /// to.
    fn local(path: &str, query: &str) -> Self {
        let is_plain = path.bytes().all(|it| it.is_ascii_lowercase() || b"/-".contains(&it));
        let is_local = is_plain && path.starts_with('/') && !path.starts_with("//");
        Self {
            path: if is_local { path } else { "/" }.to_owned(),
            query: Parameters::parse(query.as_bytes()),
        }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// The same query on another path.
    pub fn at(&self, path: &str) -> Self {
        Self { query: self.query.clone(), ..Self::new(path) }
    }

    pub fn with(&self, name: &str, value: impl AsRef<[u8]>) -> Self {
        let mut address = self.without(&[name]);
        address.query.0.push((name.into(), value.as_ref().into()));
        address
    }

    pub fn without(&self, names: &[&str]) -> Self {
        self.retaining(|name| !names.iter().any(|it| it.as_bytes() == name))
    }

    pub fn only(&self, names: &[&str]) -> Self {
        self.retaining(|name| names.iter().any(|it| it.as_bytes() == name))
    }

    fn retaining(&self, keeps: impl Fn(&[u8]) -> bool) -> Self {
        let mut address = self.clone();
        address.query.0.retain(|(name, _)| keeps(name));
        address
    }

    /// The value for a form's [`FOLDED`] field.
    pub fn folded(&self) -> String {
        self.query.to_string()
    }

    /// The plain address that a form with a [`FOLDED`] field means.
    pub fn unfolded(&self) -> Option<Self> {
        let mut query = Parameters::parse(self.query.get(FOLDED)?);
        let typed = self.query.0.iter().filter(|(_, value)| !value.is_empty());
        query.0.extend(typed.cloned());
        Some(Self { path: self.path.clone(), query }.without(&[FOLDED]))
    }

    pub fn redirect(&self) -> Answer {
        Ok(Redirect::to(&self.to_string()).into_response())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = if self.query.0.is_empty() { "" } else { "?" };
        write!(f, "{}{mark}{}", self.path, self.query)
    }
}

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive_a_form() {
        let key = Vec::from_iter(0..=255);
        let kept = Address::new("/stream").with("stream", &key).folded();
        let sent = Address::new("/stream").with(FOLDED, kept).with("at", "");
        let address = Address::parse(&sent.to_string()).unfolded().unwrap();
        assert_eq!(address.query.get("stream"), Some(&key[..]));
        assert_eq!(address.query.get("at"), None);
    }

    #[test]
    fn an_address_never_leaves_the_console() {
        for text in ["//other", r"/\other", "https://other", "/\t/other", ""] {
            assert_eq!(Address::parse(text).to_string(), "/", "{text}");
        }
    }
}
