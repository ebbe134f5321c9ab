//! Finds requests in a buffer that grows as bytes arrive.

use std::ops::Range;

use super::args::{Args, OwnedArgs};
use super::inline;
use super::number::parse_integer;

/// The list of argument positions keeps this capacity between requests. A larger one is freed.
const KEPT_SPANS: usize = 1024;

/// The most that one request may ask for.
#[derive(Clone, Copy, Debug)]
pub struct RequestLimits {
    pub argument_bytes: usize,
    pub arguments: usize,
    /// Also bounds the line that gives a count or a length.
    pub inline_bytes: usize,
    pub request_bytes: usize,
}

/// Input after which the next request cannot be found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("invalid multibulk length")]
    BadCount,
    #[error("invalid bulk length")]
    BadLength,
    #[error("too big mbulk count string")]
    CountLineTooLong,
    #[error("too big bulk count string")]
    LengthLineTooLong,
    #[error("too big inline request")]
    InlineTooLong,
    #[error("unbalanced quotes in request")]
    UnbalancedQuotes,
    #[error("expected '$', got '{}'", char::from(*.0))]
    NotBulk(u8),
    #[error("too many arguments: the limit is {0} (max-arguments)")]
    TooManyArguments(usize),
    #[error("invalid bulk length: the limit is {0} bytes (proto-max-bulk-len)")]
    ArgumentTooLarge(usize),
    #[error("request too large: the limit is {0} bytes (client-query-buffer-limit)")]
    RequestTooLarge(usize),
}

#[derive(Clone, Copy, Debug, Default)]
enum State {
    #[default]
    Start,
    /// This many arguments are still to come.
    Arguments(usize),
    /// The header of an argument has been read, and `after` more follow it.
    Payload {
        len: usize,
        after: usize,
    },
    Complete,
    CompleteInline,
}

/// Decodes one request at a time, looking at each byte once.
///
/// It records only positions, and only of arguments that have arrived, so a
/// length that a client merely claims costs no memory.
#[derive(Debug, Default)]
pub struct Decoder {
    state: State,
    /// Bytes of the request that have been decoded.
    position: usize,
    /// Bytes after `position` that are known to hold no line end.
    searched: usize,
    spans: Vec<Range<usize>>,
    inline: OwnedArgs,
}

impl Decoder {
    /// Decodes further, and says whether the request is complete.
    ///
    /// `input` starts at the request's first byte, and must extend the previous call's input until
    /// [`finish`](Self::finish).
    pub fn decode(&mut self, input: &[u8], limits: &RequestLimits) -> Result<bool, ProtocolError> {
        loop {
            let next = match self.state {
                State::Start => match input.first() {
                    None => None,
                    Some(b'*') => self.count(input, limits)?,
                    Some(_) => self.inline(input, limits)?,
                },
                State::Arguments(0) => Some(State::Complete),
                State::Arguments(left) => self.arguments(input, left, limits)?,
                State::Payload { len, after } => self.payload(input, len, after),
                State::Complete | State::CompleteInline => return Ok(true),
            };
            match next {
                Some(state) => self.state = state,
                None => return Ok(false),
            }
        }
    }

    /// The arguments of the complete request. A blank line has none.
    #[inline]
    pub fn args<'a>(&'a self, input: &'a [u8]) -> Args<'a> {
        match self.state {
            State::CompleteInline => self.inline.args(),
            _ => Args::new(input, &self.spans),
        }
    }

    /// The length in the input of the complete request.
    #[inline]
    pub fn request_bytes(&self) -> usize {
        self.position
    }

    /// The command that the request at the start of `input` will turn out to name if it is well
    /// formed. Inline requests, long names and a thousand arguments or more give `None`.
    #[inline]
    pub fn peek_name(input: &[u8]) -> Option<&[u8]> {
        let ([b'*', _, b'\r', rest @ ..]
        | [b'*', _, _, b'\r', rest @ ..]
        | [b'*', _, _, _, b'\r', rest @ ..]) = input
        else {
            return None;
        };
        let [_, b'$', len @ b'1'..=b'9', b'\r', _, rest @ ..] = rest else { return None };
        rest.get(..usize::from(len - b'0'))
    }

    /// The first four arguments of each whole array request in `input`, as far as it has them.
    pub fn first_arguments<'a>(
        input: &'a [u8],
        limits: &RequestLimits,
    ) -> impl Iterator<Item = [Option<&'a [u8]>; 4]> {
        let (mut decoder, mut rest) = (Self::default(), input);
        std::iter::from_fn(move || {
            if !(rest.starts_with(b"*") && decoder.decode(rest, limits) == Ok(true)) {
                return None;
            }
            let arguments = std::array::from_fn(|at| rest.get(decoder.spans.get(at)?.clone()));
            rest = rest.get(decoder.finish()..)?;
            Some(arguments)
        })
    }

    /// Forgets the request, and returns its length in the input if it was complete.
    #[inline]
    pub fn finish(&mut self) -> usize {
        if let State::CompleteInline = self.state {
            self.inline.clear(KEPT_SPANS);
        }
        (self.state, self.searched) = (State::Start, 0);
        self.spans.clear();
        self.spans.shrink_to(KEPT_SPANS);
        std::mem::take(&mut self.position)
    }

    fn count(&mut self, input: &[u8], limits: &RequestLimits) -> Step {
        // Nearly every count has one or two digits, which need no search for the line's end.
        let short = match *input {
            [_, ones @ b'0'..=b'9', b'\r', _, ..] => Some((ones - b'0', 4)),
            [_, tens @ b'1'..=b'9', ones @ b'0'..=b'9', b'\r', _, ..] => {
                Some((10 * (tens - b'0') + (ones - b'0'), 5))
            }
            _ => None,
        };
        if let Some((count, header)) = short.filter(|it| usize::from(it.0) <= limits.arguments) {
            (self.position, self.searched) = (header, 0);
            return Ok(Some(State::Arguments(count.into())));
        }
        let Some(count) = self.header(input, limits, ProtocolError::CountLineTooLong)? else {
            return Ok(None);
        };
        let count = count.filter(|&count| count <= i32::MAX.into());
        // Redis skips an array of negative length, as it does an empty one.
        let count = usize::try_from(count.ok_or(ProtocolError::BadCount)?).unwrap_or(0);
        if count > limits.arguments {
            return Err(ProtocolError::TooManyArguments(limits.arguments));
        }
        Ok(Some(State::Arguments(count)))
    }

    /// Takes every argument that has wholly arrived.
    #[inline]
    fn arguments(&mut self, input: &[u8], mut left: usize, limits: &RequestLimits) -> Step {
        while let Some(after) = (left - self.short_arguments(input, left, limits)).checked_sub(1) {
            left = after;
            let Some(len) = self.length(input, limits)? else {
                self.state = State::Arguments(after + 1);
                return Ok(None);
            };
            if self.payload(input, len, after).is_none() {
                return Ok(Some(State::Payload { len, after }));
            }
        }
        Ok(Some(State::Complete))
    }

    /// The fast path. Takes up to `most` arguments and returns how many it took. It handles only
    /// those with a length of one or two digits, within the limits, whose bytes are all here.
    #[inline]
    fn short_arguments(&mut self, input: &[u8], most: usize, limits: &RequestLimits) -> usize {
        let digit = |byte: u8| usize::from(byte - b'0');
        let last_end = input.len().saturating_sub(2).min(limits.request_bytes);
        let (mut position, mut taken) = (self.position, 0);
        while taken < most {
            let (len, header) = match input.get(position..).and_then(<[u8]>::first_chunk) {
                Some(&[b'$', ones @ b'0'..=b'9', b'\r', _]) => (digit(ones), 4),
                Some(&[b'$', tens @ b'1'..=b'9', ones @ b'0'..=b'9', b'\r']) => {
                    (10 * digit(tens) + digit(ones), 5)
                }
                _ => break,
            };
            let (start, end) = (position + header, position + header + len);
            if end > last_end || len > limits.argument_bytes {
                break;
            }
            self.spans.push(start..end);
            (position, taken) = (end + 2, taken + 1);
        }
        if taken > 0 {
            (self.position, self.searched) = (position, 0);
        }
        taken
    }

    fn length(&mut self, input: &[u8], limits: &RequestLimits) -> Step<usize> {
        let start = self.position;
        let Some(len) = self.header(input, limits, ProtocolError::LengthLineTooLong)? else {
            return Ok(None);
        };
        if let Some(&kind) = input.get(start).filter(|&&kind| kind != b'$') {
            return Err(ProtocolError::NotBulk(kind));
        }
        let len = len.and_then(|len| usize::try_from(len).ok());
        let len = len.ok_or(ProtocolError::BadLength)?;
        if len > limits.argument_bytes {
            return Err(ProtocolError::ArgumentTooLarge(limits.argument_bytes));
        }
        if self.position.saturating_add(len) > limits.request_bytes {
            return Err(ProtocolError::RequestTooLarge(limits.request_bytes));
        }
        Ok(Some(len))
    }

    /// Like Redis, this does not look at the two bytes that end an argument.
    #[inline]
    fn payload(&mut self, input: &[u8], len: usize, after: usize) -> Option<State> {
        let end = self.position + len;
        input.get(end + 1)?;
        self.spans.push(self.position..end);
        self.position = end + 2;
        Some(State::Arguments(after))
    }

    /// Consumes a line such as `$12`, and returns its number if that is well formed.
    fn header(
        &mut self,
        input: &[u8],
        limits: &RequestLimits,
        too_long: ProtocolError,
    ) -> Step<Option<i64>> {
        let rest = input.get(self.position..).unwrap_or_default();
        let end = self.find(b'\r', rest);
        if end > limits.inline_bytes {
            return Err(too_long);
        }
        if end + 1 >= rest.len() {
            return Ok(None);
        }
        let number = rest.get(1..end).and_then(parse_integer);
        self.position += end + 2;
        self.searched = 0;
        Ok(Some(number))
    }

    fn inline(&mut self, input: &[u8], limits: &RequestLimits) -> Step {
        let end = self.find(b'\n', input);
        if end > limits.inline_bytes {
            return Err(ProtocolError::InlineTooLong);
        }
        if end == input.len() {
            return Ok(None);
        }
        inline::split(&input[..end], &mut self.inline).ok_or(ProtocolError::UnbalancedQuotes)?;
        let args = self.inline.args();
        if args.len() > limits.arguments {
            return Err(ProtocolError::TooManyArguments(limits.arguments));
        }
        if args.iter().any(|arg| arg.len() > limits.argument_bytes) {
            return Err(ProtocolError::ArgumentTooLarge(limits.argument_bytes));
        }
        self.position = end + 1;
        self.searched = 0;
        Ok(Some(State::CompleteInline))
    }

    /// Where `byte` is in `rest`, or the length of `rest` if it is not there yet.
    fn find(&mut self, byte: u8, rest: &[u8]) -> usize {
        let unsearched = rest.get(self.searched..).unwrap_or_default();
        self.searched += memchr::memchr(byte, unsearched).unwrap_or(unsearched.len());
        self.searched
    }
}

/// `None` means that more input is needed.
type Step<T = State> = Result<Option<T>, ProtocolError>;

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: RequestLimits =
        RequestLimits { argument_bytes: 200, arguments: 12, inline_bytes: 32, request_bytes: 300 };

    /// The requests in `input` when it arrives `step` bytes at a time.
    fn requests(input: &[u8], step: usize) -> Result<Vec<String>, ProtocolError> {
        let (mut decoder, mut start, mut found) = (Decoder::default(), 0, Vec::new());
        for end in (step..input.len()).step_by(step).chain([input.len()]) {
            while decoder.decode(&input[start..end], &LIMITS)? {
                found.push(format!("{:?}", decoder.args(&input[start..end])));
                start += decoder.finish();
            }
        }
        Ok(found)
    }

    #[test]
    fn requests_are_the_same_however_they_are_cut() {
        let long = "x".repeat(123);
        let input = format!(
            "*2\r\n$4\r\nECHO\r\n$0\r\n\r\n*0\r\n*-1\r\n\r\nPING 'a b'\n\
             *2\r\n$12\r\nline\r\nbreaks\r\n$123\r\n{long}\r\n*1\r\n$4\r\nPI"
        );
        let last = format!(r#"["line\\r\\nbreaks", "{long}"]"#);
        let expected = [r#"["ECHO", ""]"#, "[]", "[]", "[]", r#"["PING", "a b"]"#, &last];
        for step in 1..=input.len() {
            assert_eq!(requests(input.as_bytes(), step).unwrap(), expected);
        }
    }

    #[test]
    fn errors_are_the_same_however_they_are_cut() {
        use ProtocolError::*;
        let digits = "1".repeat(40);
        let two_large = format!("*2\r\n$200\r\n{}\r\n$200\r\n", "x".repeat(200));
        for (input, error) in [
            ("*x\r\n", BadCount),
            ("*01\r\n", BadCount),
            ("*2147483648\r\n", BadCount),
            ("*13\r\n", TooManyArguments(12)),
            ("a b c d e f g h i j k l m\n", TooManyArguments(12)),
            ("*1\r\n$-1\r\n", BadLength),
            ("*1\r\n$\r\n", BadLength),
            ("*1\r\n$201\r\n", ArgumentTooLarge(200)),
            ("*1\r\n*1\r\n", NotBulk(b'*')),
            ("*1\r\n\r\n", NotBulk(b'\r')),
            ("ECHO \"a\r\n", UnbalancedQuotes),
            (&digits, InlineTooLong),
            (&format!("*{digits}"), CountLineTooLong),
            (&format!("*1\r\n${digits}"), LengthLineTooLong),
            (&two_large, RequestTooLarge(300)),
        ] {
            for step in 1..=input.len() {
                assert_eq!(requests(input.as_bytes(), step), Err(error), "{input:?}");
            }
        }
    }

    #[test]
    fn a_name_can_be_seen_before_its_request_is_decoded() {
        for count in [1, 15, 999] {
            let input = format!("*{count}\r\n$4\r\nXADD\r\n");
            assert_eq!(Decoder::peek_name(input.as_bytes()), Some(&b"XADD"[..]));
        }
        for input in ["", "XADD s\r\n", "*1\r\n$4\r\nXAD", "*1\r\n$10\r\nXREADGROUP\r\n"] {
            assert_eq!(Decoder::peek_name(input.as_bytes()), None, "{input:?}");
        }
    }

    #[test]
    fn a_claimed_count_reserves_nothing() {
        let limits = RequestLimits { arguments: 1 << 30, ..LIMITS };
        let mut decoder = Decoder::default();
        assert_eq!(decoder.decode(b"*1000000000\r\n$9\r\n", &limits), Ok(false));
        assert_eq!(decoder.spans.capacity(), 0);
    }

    #[test]
    fn looking_ahead_gives_the_keys_of_whole_requests() {
        let input =
            b"*2\r\n$4\r\nXLEN\r\n$1\r\na\r\n*1\r\n$4\r\nPING\r\n*2\r\n$3\r\nDEL\r\n$2\r\nbc\r\n";
        let keys = |len| {
            let requests = Decoder::first_arguments(&input[..len], &LIMITS);
            Vec::from_iter(requests.map(|it| it[1].unwrap_or_default()))
        };
        assert_eq!(keys(input.len()), [&b"a"[..], b"", b"bc"]);
        assert_eq!(keys(input.len() - 1), [&b"a"[..], b""]);
        assert!(keys(20).is_empty());
    }
}
