//! RESP2 on a socket. Requests are queued until a flush, and replies are read a token at a time
//! from one buffer, so that a reply of any length needs memory only for its longest string.

use std::io::{self, ErrorKind, Read, Write};

use crate::migration::Result;
use crate::outcome::Failure;

const BUFFER_BYTES: usize = 256 << 10;
/// The most bytes in a status, an error or a length.
const MAX_LINE_BYTES: usize = 64 << 10;

/// These errors are about the server, and would meet every other key too.
const FATAL_CODES: [&str; 8] =
    ["BUSY", "CLUSTERDOWN", "DENIED", "LOADING", "MASTERDOWN", "MISCONF", "NOAUTH", "READONLY"];

pub trait Transport: Read + Write {}

impl<T: Read + Write> Transport for T {}

pub enum Token<'a> {
    Nil,
    Integer(i64),
    Bytes(&'a [u8]),
    Error(String),
    /// This many replies follow.
    Array(usize),
}

pub struct Wire {
    transport: Box<dyn Transport>,
    /// The server, for messages.
    address: String,
    output: Vec<u8>,
    input: Vec<u8>,
    /// `input[start..end]` has arrived and has not been read.
    start: usize,
    end: usize,
}

impl Wire {
    pub(super) fn new(transport: Box<dyn Transport>, address: String) -> Self {
        let input = vec![0; BUFFER_BYTES];
        Self { transport, address, output: Vec::new(), input, start: 0, end: 0 }
    }

    pub fn queue(&mut self, words: &[&[u8]]) {
        self.begin(words.len());
        words.iter().for_each(|word| self.word(word));
    }

    /// Starts a request, whose words are then given to [`Self::word`].
    pub fn begin(&mut self, words: usize) {
        self.header(b'*', words);
    }

    pub fn word(&mut self, word: &[u8]) {
        self.header(b'$', word.len());
        self.output.extend_from_slice(word);
        self.output.extend_from_slice(b"\r\n");
    }

    fn header(&mut self, kind: u8, length: usize) {
        self.output.push(kind);
        self.output.extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
        self.output.extend_from_slice(b"\r\n");
    }

    pub fn queued_bytes(&self) -> usize {
        self.output.len()
    }

    pub fn flush(&mut self) -> Result<()> {
        let sent = self.transport.write_all(&self.output).and_then(|()| self.transport.flush());
        self.output.clear();
        sent.map_err(|cause| self.broken(cause))
    }

    /// An error that is about the whole server is a failure, and any other a token.
    pub fn token(&mut self) -> Result<Token<'_>> {
        let line_end = self.find_line_end()?;
        let (kind, text) = (self.input[self.start], self.start + 1..line_end - 1);
        self.start = line_end + 1;
        match kind {
            b'+' => return Ok(Token::Bytes(&self.input[text])),
            b'-' => return self.error(String::from_utf8_lossy(&self.input[text]).into_owned()),
            _ => {}
        }
        let number = parse_integer(&self.input[text]).ok_or(Failure::Reply("RESP"))?;
        match (kind, usize::try_from(number)) {
            (b':', _) => Ok(Token::Integer(number)),
            (b'$' | b'*', Err(_)) => Ok(Token::Nil),
            (b'*', Ok(length)) => Ok(Token::Array(length)),
            (b'$', Ok(length)) => {
                while self.end - self.start < length + 2 {
                    self.fill()?;
                }
                let bytes = self.start..self.start + length;
                self.start = bytes.end + 2;
                Ok(Token::Bytes(&self.input[bytes]))
            }
            _ => Err(Failure::Reply("RESP")),
        }
    }

    pub fn bytes(&mut self) -> Result<&[u8]> {
        match self.token()? {
            Token::Bytes(bytes) => Ok(bytes),
            _ => Err(Failure::Reply("a string")),
        }
    }

    pub fn array(&mut self) -> Result<usize> {
        match self.token()? {
            Token::Array(length) => Ok(length),
            _ => Err(Failure::Reply("an array")),
        }
    }

    /// Reads past one reply, and gives the first error in it.
    pub fn skip(&mut self) -> Result<Option<String>> {
        let (mut left, mut error) = (1_usize, None);
        while left > 0 {
            left -= 1;
            match self.token()? {
                Token::Array(length) => left = left.saturating_add(length),
                Token::Error(message) => error = error.or(Some(message)),
                _ => {}
            }
        }
        Ok(error)
    }

    /// The failure for an error reply that the caller cannot go on after.
    pub fn rejected(&self, message: String) -> Failure {
        Failure::Rejected { address: self.address.clone(), message }
    }

    fn broken(&self, cause: io::Error) -> Failure {
        Failure::Server { address: self.address.clone(), cause }
    }

    fn error(&self, message: String) -> Result<Token<'static>> {
        if message.split(' ').next().is_some_and(|code| FATAL_CODES.contains(&code)) {
            return Err(self.rejected(message));
        }
        Ok(Token::Error(message))
    }

    /// Where the line's `\n` is. At least a kind and a `\r` come before it.
    fn find_line_end(&mut self) -> Result<usize> {
        loop {
            let unread = &self.input[self.start..self.end];
            match unread.iter().position(|it| *it == b'\n') {
                Some(length @ 2..) => return Ok(self.start + length),
                None if unread.len() < MAX_LINE_BYTES => self.fill()?,
                _ => return Err(Failure::Reply("RESP")),
            }
        }
    }

    /// The buffer grows with what has arrived, never with what a length announces.
    fn fill(&mut self) -> Result<()> {
        if self.start > 0 {
            self.input.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.end == self.input.len() {
            self.input.resize(self.end + self.end / 2, 0);
        }
        match self.transport.read(&mut self.input[self.end..]) {
            Ok(0) => return Err(self.broken(ErrorKind::UnexpectedEof.into())),
            Ok(read) => self.end += read,
            // The signal that ends `--follow` interrupts a read that has a time limit.
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            Err(cause) => return Err(self.broken(cause)),
        }
        Ok(())
    }
}

fn parse_integer(text: &[u8]) -> Option<i64> {
    match text {
        // Nearly every length is one of these.
        [ones @ b'0'..=b'9'] => Some(i64::from(ones - b'0')),
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9'] => {
            Some(i64::from((tens - b'0') * 10 + (ones - b'0')))
        }
        _ => str::from_utf8(text).ok()?.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::Reply;
    use super::*;

    /// Gives one byte at a time.
    struct Trickle(std::vec::IntoIter<u8>);

    impl Read for Trickle {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            Ok(self.0.next().map(|byte| buffer[0] = byte).map_or(0, |()| 1))
        }
    }

    impl Write for Trickle {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    fn read(bytes: &[u8]) -> Result<Reply> {
        Reply::read(&mut Wire::new(Box::new(Trickle(Vec::from(bytes).into_iter())), "h".into()))
    }

    #[test]
    fn a_reply_may_arrive_in_any_pieces() {
        let reply =
            read(b"*5\r\n+OK\r\n$4\r\n\r\n\xff\0\r\n:-123\r\n*-1\r\n-ERR \xff\r\n").unwrap();
        let items = [
            Reply::Bytes(b"OK".into()),
            Reply::Bytes(b"\r\n\xff\0".into()),
            Reply::Integer(-123),
            Reply::Nil,
            Reply::Error("ERR \u{fffd}".into()),
        ];
        assert_eq!(reply, Reply::Array(items.into()));
    }

    #[test]
    fn what_is_not_resp_is_an_error() {
        for bytes in [
            &b"HTTP/1.1 400 Bad Request\r\n"[..],
            b"\n",
            b"+\n",
            b"$9223372036854775807\r\nshort",
            b"*9223372036854775807\r\n",
            b":99999999999999999999\r\n",
            &b"*1\r\n".repeat(100_000),
        ] {
            assert!(read(bytes).is_err());
        }
    }
}
