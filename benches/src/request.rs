//! Encodes requests as RESP.

use crate::data::Tick;

/// Starts a request of `arguments` arguments, the command's name included.
#[inline]
pub fn begin(out: &mut Vec<u8>, arguments: usize) {
    header(out, b'*', arguments);
}

/// Adds one argument.
#[inline(always)]
pub fn argument(out: &mut Vec<u8>, bytes: impl AsRef<[u8]>) {
    let bytes = bytes.as_ref();
    header(out, b'$', bytes.len());
    out.extend_from_slice(bytes);
    out.extend_from_slice(b"\r\n");
}

/// Adds a whole request whose arguments are separated by spaces.
pub fn line(out: &mut Vec<u8>, line: &str) {
    line_with_more(out, line, 0);
}

/// Starts a request with the words of `line`; the caller adds `more` arguments.
pub fn line_with_more(out: &mut Vec<u8>, line: &str, more: usize) {
    begin(out, line.split(' ').count() + more);
    line.split(' ').for_each(|word| argument(out, word));
}

/// Adds a tick's fields, which count as `2 * Tick::FIELDS` arguments.
#[inline]
pub fn tick_fields(out: &mut Vec<u8>, tick: &Tick) {
    tick.with_fields(|fields| {
        for (name, value) in fields {
            argument(out, name);
            argument(out, value);
        }
    });
}

#[inline(always)]
fn header(out: &mut Vec<u8>, kind: u8, length: usize) {
    let digit = |value: usize| b'0' + value as u8;
    match length {
        0..10 => out.extend_from_slice(&[kind, digit(length), b'\r', b'\n']),
        10..100 => {
            out.extend_from_slice(&[kind, digit(length / 10), digit(length % 10), b'\r', b'\n'])
        }
        _ => long_header(out, kind, length),
    }
}

#[cold]
fn long_header(out: &mut Vec<u8>, kind: u8, length: usize) {
    out.push(kind);
    out.extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
    out.extend_from_slice(b"\r\n");
}

#[cfg(test)]
mod tests {
    #[test]
    fn lengths_of_every_width_are_encoded() {
        for length in [1, 9, 10, 99, 100, 1_024] {
            let word = "x".repeat(length);
            let mut out = Vec::new();
            super::line(&mut out, &format!("ECHO {word}"));
            assert_eq!(out, format!("*2\r\n$4\r\nECHO\r\n${length}\r\n{word}\r\n").as_bytes());
        }
    }
}
