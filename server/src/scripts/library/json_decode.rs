//! `cjson.decode`.

use mlua::{Error, Result, Table, Value};

use super::call::Call;
use super::locals::JsonSettings;
use crate::resp::parse_double_leniently;

pub fn decode(call: &Call<'_>, text: &[u8]) -> Result<Value> {
    if text.len() >= 2 && text[..2].contains(&0) {
        return Err(call.error("JSON parser does not support UTF-16 or UTF-32"));
    }
    let settings = call.locals.json.get();
    let mark = [(JsonSettings::ARRAY_MARK, true)];
    let array_metatable = settings.marks_arrays.then(|| call.host.lua.create_table_from(mark));
    let array_metatable = array_metatable.transpose()?;
    let mut parser = Parser { call, settings, array_metatable, text, at: 0, token_start: 0 };
    let first = parser.token()?;
    let value = parser.value(first, 0)?;
    match parser.token()? {
        Token::End => Ok(value),
        other => Err(parser.unexpected("the end", &other)),
    }
}

enum Token {
    Scalar(Value),
    /// One of `{}[]:,`.
    Mark(u8),
    End,
    Invalid(&'static str),
}

struct Parser<'a> {
    call: &'a Call<'a>,
    settings: JsonSettings,
    array_metatable: Option<Table>,
    text: &'a [u8],
    at: usize,
    /// Where the last token starts, or where it is wrong.
    token_start: usize,
}

impl Parser<'_> {
    fn value(&mut self, token: Token, depth: usize) -> Result<Value> {
        let max_depth = self.settings.decode_depth.min(JsonSettings::MAX_DEPTH);
        match token {
            Token::Scalar(value) => Ok(value),
            Token::Mark(b'[' | b'{') if depth == max_depth => Err(self.call.error(format!(
                "Found too many nested data structures ({}) at character {}",
                depth + 1,
                self.at
            ))),
            Token::Mark(b'[') => self.array(depth + 1).map(Value::Table),
            Token::Mark(b'{') => self.object(depth + 1).map(Value::Table),
            other => Err(self.unexpected("value", &other)),
        }
    }

    fn array(&mut self, depth: usize) -> Result<Table> {
        let (array, mut len) = (self.call.host.lua.create_table()?, 0);
        array.set_metatable(self.array_metatable.clone())?;
        self.list(b']', "comma or array end", |parser, token| {
            len += 1;
            array.raw_seti(len, parser.value(token, depth)?)
        })?;
        Ok(array)
    }

    fn object(&mut self, depth: usize) -> Result<Table> {
        let object = self.call.host.lua.create_table()?;
        self.list(b'}', "comma or object end", |parser, token| {
            let Token::Scalar(key @ Value::String(_)) = token else {
                return Err(parser.unexpected("object key string", &token));
            };
            let first = match parser.token()? {
                Token::Mark(b':') => parser.token()?,
                other => return Err(parser.unexpected("colon", &other)),
            };
            object.raw_set(key, parser.value(first, depth)?)
        })?;
        Ok(object)
    }

    /// Reads items with commas between them, up to `end`. `item` gets the first token of each.
    fn list(
        &mut self,
        end: u8,
        separator: &str,
        mut item: impl FnMut(&mut Self, Token) -> Result<()>,
    ) -> Result<()> {
        let mut token = self.token()?;
        if matches!(token, Token::Mark(mark) if mark == end) {
            return Ok(());
        }
        loop {
            item(self, token)?;
            token = match self.token()? {
                Token::Mark(b',') => self.token()?,
                Token::Mark(mark) if mark == end => return Ok(()),
                other => return Err(self.unexpected(separator, &other)),
            };
        }
    }

    fn token(&mut self) -> Result<Token> {
        let is_space = |byte: &&u8| matches!(byte, b' ' | b'\t' | b'\n' | b'\r');
        let spaces = self.text[self.at..].iter().take_while(is_space).count();
        self.call.host.work(8 + spaces / 8)?;
        self.at += spaces;
        self.token_start = self.at;
        let rest = &self.text[self.at..];
        let (token, len) = match rest {
            [] | [0, ..] => (Token::End, 0),
            [mark @ (b'{' | b'}' | b'[' | b']' | b':' | b','), ..] => (Token::Mark(*mark), 1),
            [b'"', ..] => return self.string(),
            [b't', b'r', b'u', b'e', ..] => (Token::Scalar(Value::Boolean(true)), 4),
            [b'f', b'a', b'l', b's', b'e', ..] => (Token::Scalar(Value::Boolean(false)), 5),
            [b'n', b'u', b'l', b'l', ..] => (Token::Scalar(Value::NULL), 4),
            [first, ..] => {
                let is_allowed = self.settings.decodes_invalid || is_standard_number(rest);
                let may_be_number = matches!(first, b'-' | b'0'..=b'9')
                    || (*first == b'+' && self.settings.decodes_invalid);
                match leading_number(rest).filter(|_| is_allowed && *first != b'.') {
                    Some((number, len)) => (Token::Scalar(Value::Number(number)), len),
                    None if may_be_number => (Token::Invalid("invalid number"), 0),
                    None => (Token::Invalid("invalid token"), 0),
                }
            }
        };
        self.at += len;
        Ok(token)
    }

    fn string(&mut self) -> Result<Token> {
        let (host, mut unescaped) = (self.call.host, Vec::new());
        self.at += 1;
        let problem = loop {
            let rest = &self.text[self.at..];
            let (plain, rest) =
                rest.split_at(memchr::memchr3(b'"', b'\\', 0, rest).unwrap_or(rest.len()));
            self.at += plain.len();
            if let [b'"', ..] = rest {
                self.at += 1;
                if !unescaped.is_empty() {
                    host.append(&mut unescaped, plain)?;
                }
                let text = host.string(if unescaped.is_empty() { plain } else { &unescaped })?;
                return Ok(Token::Scalar(Value::String(text)));
            }
            let (character, len) = match escape(rest) {
                Ok(escape) => escape,
                Err(problem) => break problem,
            };
            host.append(&mut unescaped, plain)?;
            host.append(&mut unescaped, character.encode_utf8(&mut [0; 4]).as_bytes())?;
            self.at += len;
        };
        self.token_start = self.at;
        Ok(Token::Invalid(problem))
    }

    fn unexpected(&self, expected: &str, token: &Token) -> Error {
        let found = match token {
            Token::Scalar(Value::String(_)) => "T_STRING",
            Token::Scalar(Value::Boolean(_)) => "T_BOOLEAN",
            Token::Scalar(Value::Number(_)) => "T_NUMBER",
            Token::Scalar(_) => "T_NULL",
            Token::Mark(b'{') => "T_OBJ_BEGIN",
            Token::Mark(b'}') => "T_OBJ_END",
            Token::Mark(b'[') => "T_ARR_BEGIN",
            Token::Mark(b']') => "T_ARR_END",
            Token::Mark(b':') => "T_COLON",
            Token::Mark(_) => "T_COMMA",
            Token::End => "T_END",
            Token::Invalid(problem) => problem,
        };
        let character = self.token_start + 1;
        self.call.error(format!("Expected {expected} but found {found} at character {character}"))
    }
}

/// The character of the escape that `text` starts with, and the escape's length.
fn escape(text: &[u8]) -> std::result::Result<(char, usize), &'static str> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        let add = |unit: u16, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16);
        digits.iter().try_fold(0, add)
    };
    match text {
        [b'\\', b'u', ..] => {
            let decoded = char::decode_utf16([0, 6].into_iter().map_while(unit)).next();
            let character = decoded.and_then(|it| it.ok()).ok_or("invalid unicode escape code")?;
            Ok((character, 6 * character.len_utf16()))
        }
        [b'\\', literal @ (b'"' | b'\\' | b'/'), ..] => Ok((char::from(*literal), 2)),
        [b'\\', b'b', ..] => Ok(('\x08', 2)),
        [b'\\', b't', ..] => Ok(('\t', 2)),
        [b'\\', b'n', ..] => Ok(('\n', 2)),
        [b'\\', b'f', ..] => Ok(('\x0c', 2)),
        [b'\\', b'r', ..] => Ok(('\r', 2)),
        [b'\\', ..] => Err("invalid escape code"),
        _ => Err("unexpected end of string"),
    }
}

/// Whether a number starts as JSON allows: no plus, leading zero, hexadecimal, infinity or NaN.
fn is_standard_number(text: &[u8]) -> bool {
    match text.strip_prefix(b"-").unwrap_or(text) {
        [b'0', b'0'..=b'9' | b'x' | b'X', ..] => false,
        [first, ..] => matches!(first, b'0'..=b'9' | b'.'),
        [] => false,
    }
}

/// The longest number that `text` starts with, as C's `strtod` reads it, and its length.
fn leading_number(text: &[u8]) -> Option<(f64, usize)> {
    let sign = |at: usize| at + usize::from(matches!(text.get(at), Some(b'+' | b'-')));
    let has = |at: usize, word: &str| {
        text.get(at..at + word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word.as_bytes()))
    };
    let digits = |at: usize, radix| {
        at + text[at..].iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count()
    };
    let start = sign(0);
    if has(start, "nan") {
        return Some((if text[0] == b'-' { -f64::NAN } else { f64::NAN }, start + 3));
    }
    let end = if let Some(word) = ["infinity", "inf"].iter().find(|word| has(start, word)) {
        start + word.len()
    } else {
        let is_hexadecimal = has(start, "0x") && digits(start + 2, 16) > start + 2;
        let (start, radix, marker) =
            if is_hexadecimal { (start + 2, 16, "p") } else { (start, 10, "e") };
        let whole = digits(start, radix);
        let mantissa = if has(whole, ".") { digits(whole + 1, radix) } else { whole };
        let exponent = Some(sign(mantissa + 1)).filter(|_| has(mantissa, marker));
        exponent.and_then(|at| Some(digits(at, 10)).filter(|&end| end > at)).unwrap_or(mantissa)
    };
    Some((parse_double_leniently(&text[..end]).filter(|_| end > 0)?, end))
}
