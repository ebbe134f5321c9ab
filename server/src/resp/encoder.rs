//! Writes values in the shape that the connection's protocol version gives them.

/// The protocol version that a connection has chosen with HELLO.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Resp2 = 2,
    Resp3 = 3,
}

/// A buffer of encoded values. An aggregate is a header, then its elements.
#[derive(Debug, Default)]
pub struct Encoder {
    bytes: Vec<u8>,
    protocol: Protocol,
}

impl Encoder {
    pub fn new(protocol: Protocol) -> Self {
        Self { bytes: Vec::new(), protocol }
    }

    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    pub fn set_protocol(&mut self, protocol: Protocol) {
        self.protocol = protocol;
    }

    pub fn is_resp3(&self) -> bool {
        self.protocol == Protocol::Resp3
    }

    pub fn ok(&mut self) {
        self.raw(b"+OK\r\n");
    }

    #[inline]
    pub fn queued(&mut self) {
        self.raw(b"+QUEUED\r\n");
    }

    /// A simple string.
    pub fn status(&mut self, text: impl AsRef<[u8]>) {
        self.line(b'+', text.as_ref());
    }

    /// An error, whose `text` starts with its code. Handlers return theirs
    /// instead, so that it is counted.
    pub fn error(&mut self, text: &[u8]) {
        self.line(b'-', text);
    }

    #[inline]
    pub fn integer(&mut self, value: i64) {
        self.header(b':', value);
    }

    /// An unsigned integer, capped at the largest that RESP has.
    #[inline]
    pub fn count(&mut self, value: impl TryInto<i64>) {
        self.integer(value.try_into().unwrap_or(i64::MAX));
    }

    /// The integer 1 or 0.
    pub fn flag(&mut self, value: bool) {
        self.integer(value.into());
    }

    #[inline]
    pub fn bulk(&mut self, value: impl AsRef<[u8]>) {
        let value = value.as_ref();
        self.length(b'$', value.len());
        self.raw(value);
        self.raw(b"\r\n");
    }

    /// The part of a bulk string that has these bytes of `value`.
    pub fn bulk_piece(&mut self, value: &[u8], piece: std::ops::Range<usize>) {
        if piece.start == 0 {
            self.length(b'$', value.len());
        }
        let is_last = piece.end == value.len();
        self.raw(&value[piece]);
        if is_last {
            self.raw(b"\r\n");
        }
    }

    pub fn bulk_or_null(&mut self, value: Option<impl AsRef<[u8]>>) {
        match value {
            Some(value) => self.bulk(value),
            None => self.null(),
        }
    }

    /// Text for people: a verbatim string in RESP3, a bulk string in RESP2.
    pub fn text(&mut self, text: impl AsRef<[u8]>) {
        self.verbatim(b"txt", text.as_ref());
    }

    /// The same in any format, whose name is cut or padded to three bytes.
    pub fn verbatim(&mut self, format: &[u8], text: &[u8]) {
        if !self.is_resp3() {
            return self.bulk(text);
        }
        self.length(b'=', "txt:".len() + text.len());
        self.bytes.extend(format.iter().chain(b"   ").take(3).chain(b":"));
        self.raw(text);
        self.raw(b"\r\n");
    }

    /// The integer 1 or 0 in RESP2.
    pub fn boolean(&mut self, value: bool) {
        match self.protocol {
            Protocol::Resp2 => self.flag(value),
            Protocol::Resp3 => self.raw(if value { b"#t\r\n" } else { b"#f\r\n" }),
        }
    }

    /// A bulk string in RESP2.
    pub fn big_number(&mut self, digits: &[u8]) {
        match self.protocol {
            Protocol::Resp2 => self.bulk(one_line(digits).collect::<Vec<_>>()),
            Protocol::Resp3 => self.line(b'(', digits),
        }
    }

    /// `$-1` in RESP2.
    pub fn null(&mut self) {
        self.raw(if self.is_resp3() { b"_\r\n" } else { b"$-1\r\n" });
    }

    /// `*-1` in RESP2.
    pub fn null_array(&mut self) {
        self.raw(if self.is_resp3() { b"_\r\n" } else { b"*-1\r\n" });
    }

    #[inline]
    pub fn array(&mut self, len: usize) {
        self.length(b'*', len);
    }

    /// A whole array of bulk strings.
    pub fn bulks(&mut self, values: impl ExactSizeIterator<Item = impl AsRef<[u8]>>) {
        self.array(values.len());
        values.for_each(|value| self.bulk(value));
    }

    /// A whole array of bulk strings that come two at a time, as an entry's fields do.
    ///
    /// Short ones are put together on the stack, which is faster than three appends for each.
    #[inline]
    pub fn bulk_pairs<'a>(&mut self, pairs: impl ExactSizeIterator<Item = (&'a [u8], &'a [u8])>) {
        self.array(2 * pairs.len());
        let (mut stage, mut staged) = ([0; 256], 0);
        for (name, value) in pairs {
            if name.len().max(value.len()) > SHORT_BYTES
                || staged + 2 * SHORT_BULK_BYTES > stage.len()
            {
                self.raw(&stage[..std::mem::take(&mut staged)]);
                self.bulk(name);
                self.bulk(value);
            } else {
                staged += put_short_bulk(&mut stage[staged..][..SHORT_BULK_BYTES], name);
                staged += put_short_bulk(&mut stage[staged..][..SHORT_BULK_BYTES], value);
            }
        }
        self.raw(&stage[..staged]);
    }

    /// A flat array of keys and values in RESP2.
    pub fn map(&mut self, pairs: usize) {
        match self.protocol {
            Protocol::Resp2 => self.array(2 * pairs),
            Protocol::Resp3 => self.length(b'%', pairs),
        }
    }

    /// An array in RESP2.
    pub fn set(&mut self, len: usize) {
        self.length(if self.is_resp3() { b'~' } else { b'*' }, len);
    }

    /// An out-of-band message; an array in RESP2.
    pub fn push(&mut self, len: usize) {
        self.length(if self.is_resp3() { b'>' } else { b'*' }, len);
    }

    /// Bytes that are already encoded.
    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// The same for up to `N` bytes, which `write` puts in place and counts.
    #[inline]
    pub fn raw_with<const N: usize>(&mut self, write: impl FnOnce(&mut [u8; N]) -> usize) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&[0; N]);
        let written = self.bytes.last_chunk_mut().map_or(0, write);
        self.bytes.truncate(start + written);
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// Removes the bytes from `start` on, and returns them.
    pub fn split_off(&mut self, start: usize) -> Vec<u8> {
        self.bytes.split_off(start)
    }

    pub fn truncate(&mut self, len: usize) {
        self.bytes.truncate(len);
    }

    pub fn shrink_to(&mut self, capacity: usize) {
        self.bytes.shrink_to(capacity);
    }

    fn line(&mut self, kind: u8, text: &[u8]) {
        self.bytes.push(kind);
        self.bytes.extend(one_line(text));
        self.raw(b"\r\n");
    }

    /// Nearly every length has one or two digits, and a fixed-size copy is
    /// several times faster than a general one.
    #[inline]
    fn length(&mut self, kind: u8, len: usize) {
        match u8::try_from(len) {
            Ok(len @ 0..10) => self.raw(&[kind, b'0' + len, b'\r', b'\n']),
            Ok(len @ 10..100) => self.raw(&[kind, b'0' + len / 10, b'0' + len % 10, b'\r', b'\n']),
            _ => self.header(kind, len),
        }
    }

    fn header(&mut self, kind: u8, value: impl itoa::Integer) {
        self.bytes.push(kind);
        self.raw(itoa::Buffer::new().format(value).as_bytes());
        self.raw(b"\r\n");
    }
}

/// Line breaks inside `text` become spaces. Otherwise text from a client could forge a reply.
fn one_line(text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().map(|&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte })
}

const SHORT_BYTES: usize = 16;
const SHORT_BULK_BYTES: usize = "$16\r\n\r\n".len() + SHORT_BYTES;

/// Writes a bulk string of at most [`SHORT_BYTES`], and returns its length. Two
/// copies of a fixed size, which may overlap, take the place of a call to `memcpy`.
#[inline(always)]
fn put_short_bulk(out: &mut [u8], value: &[u8]) -> usize {
    #[inline(always)]
    fn copy<const N: usize>(to: &mut [u8], from: &[u8]) {
        let last = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[last..last + N].copy_from_slice(&from[last..]);
    }
    let len = value.len();
    let start = if len < 10 {
        out[..4].copy_from_slice(&[b'$', b'0' + len as u8, b'\r', b'\n']);
        4
    } else {
        out[..5].copy_from_slice(&[b'$', b'1', b'0' + len as u8 - 10, b'\r', b'\n']);
        5
    };
    match len {
        8.. => copy::<8>(&mut out[start..], value),
        4.. => copy::<4>(&mut out[start..], value),
        2.. => copy::<2>(&mut out[start..], value),
        1 => out[start] = value[0],
        0 => {}
    }
    out[start + len..][..2].copy_from_slice(b"\r\n");
    start + len + 2
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(protocol: Protocol, write: impl Fn(&mut Encoder)) -> String {
        let mut encoder = Encoder::new(protocol);
        write(&mut encoder);
        String::from_utf8(encoder.bytes).unwrap()
    }

    #[test]
    fn shapes_follow_the_protocol() {
        let write = |encoder: &mut Encoder| {
            encoder.map(1);
            encoder.null();
            encoder.null_array();
            encoder.set(0);
            encoder.push(0);
            encoder.text("hi");
        };
        assert_eq!(encoded(Protocol::Resp2, write), "*2\r\n$-1\r\n*-1\r\n*0\r\n*0\r\n$2\r\nhi\r\n");
        assert_eq!(encoded(Protocol::Resp3, write), "%1\r\n_\r\n_\r\n~0\r\n>0\r\n=6\r\ntxt:hi\r\n");
    }

    #[test]
    fn lengths_of_every_width() {
        for len in [0, 9, 10, 99, 100, 255, 256, 70_000] {
            let header = encoded(Protocol::Resp2, |encoder| encoder.array(len));
            assert_eq!(header, format!("*{len}\r\n"));
        }
    }

    #[test]
    fn pairs_of_every_length_match_single_bulks() {
        let text: Vec<u8> = (b'A'..=b'z').collect();
        let pairs = || (0..400).map(|n| (&text[..n % 19], &text[n % 7..][..n / 20]));
        let expected = encoded(Protocol::Resp2, |encoder| {
            encoder.array(800);
            pairs().for_each(|(name, value)| [name, value].iter().for_each(|it| encoder.bulk(it)));
        });
        assert_eq!(encoded(Protocol::Resp2, |encoder| encoder.bulk_pairs(pairs())), expected);
    }

    #[test]
    fn an_error_cannot_forge_a_second_reply() {
        let error = encoded(Protocol::Resp2, |encoder| encoder.error(b"ERR a\r\n+OK"));
        assert_eq!(error, "-ERR a  +OK\r\n");
    }
}
