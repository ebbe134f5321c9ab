//! Reads an RDB file from its header to its checksum, a key at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::BufRead;

use super::body::{Body, Piece};
use super::error::{Error, Parsed, Problem};
use super::foreign::{module_name, skip_key_metadata, skip_module_data};
use super::input::Input;
use super::layout::{FIRST_VERSION_WITH_CHECKSUM, VALKEY_VERSION, VERSION, opcode};
use crate::types::Name;

/// A key is read in pieces of about this size, and each becomes one commit.
pub(super) const PIECE_BYTES: usize = 256 << 10;
/// The most auxiliary fields and names of modules that are kept, and the longest such field.
const MAX_NOTES: usize = 64;
const MAX_AUX_BYTES: usize = 1024;

/// An RDB file that is being read, for a [`Loader`](super::Loader).
///
/// It consumes the file's bytes and no others, so the input may go on after the file.
pub struct Reader<R> {
    input: Input<R>,
    version: u16,
    is_valkey: bool,
    database: u64,
    /// The key that is being read.
    key: Option<Name>,
    aux: BTreeMap<Name, Name>,
    modules: BTreeSet<String>,
}

pub(super) enum Record {
    Key(Header, Body),
    /// A library of functions, with its name.
    Function(Name),
}

pub(super) struct Header {
    pub database: u64,
    pub name: Name,
    pub expires_at: Option<u64>,
}

impl<R: BufRead> Reader<R> {
    /// Reads the header.
    pub fn new(input: R) -> Result<Self, Error> {
        let (mut input, mut header) = (Input::new(input, u64::MAX), Vec::new());
        let read = input.pass(9, |bytes| header.extend_from_slice(bytes));
        let parsed = match read {
            Ok(()) | Err(Problem::Truncated) => parse_header(&header),
            Err(problem) => Err(problem),
        };
        let (version, is_valkey) =
            parsed.map_err(|problem| Error { problem, offset: input.offset, key: None })?;
        let (aux, modules) = Default::default();
        Ok(Self { input, version, is_valkey, database: 0, key: None, aux, modules })
    }

    /// The header, such as `REDIS0014`.
    pub fn version(&self) -> String {
        match self.is_valkey {
            true => format!("VALKEY{:03}", self.version),
            false => format!("REDIS{:04}", self.version),
        }
    }

    /// How many bytes have been read.
    pub fn offset(&self) -> u64 {
        self.input.offset
    }

    /// An auxiliary field that has been read, such as `repl-id`.
    pub fn aux(&self, name: &str) -> Option<&[u8]> {
        self.aux.get(name.as_bytes()).map(|value| &**value)
    }

    /// What modules have saved apart from the values of keys, such as the definitions of indexes.
    /// It has been passed over. Some modules save a record even if they were never used.
    pub fn module_data(&self) -> impl Iterator<Item = &str> {
        self.modules.iter().map(String::as_str)
    }

    /// Reads up to the next key's contents. At the end of the file it checks the checksum.
    pub(super) fn next_record(&mut self) -> Result<Option<Record>, Error> {
        self.key = None;
        self.read_record().map_err(|problem| self.locate(problem))
    }

    pub(super) fn next_piece(&mut self, body: &mut Body) -> Result<Piece, Error> {
        body.read(&mut self.input, PIECE_BYTES).map_err(|problem| self.locate(problem))
    }

    /// Has the rest of the current key passed over, which is far quicker than decoding it.
    pub(super) fn skip_key(&mut self) {
        self.input.is_skipping = true;
    }

    fn locate(&self, problem: Problem) -> Error {
        Error { problem, offset: self.input.offset, key: self.key.clone() }
    }

    fn read_record(&mut self) -> Parsed<Option<Record>> {
        let mut expires_at = None;
        loop {
            let input = &mut self.input;
            match input.u8()? {
                opcode::END => return self.check_sum().map(|()| None),
                opcode::SELECT => self.database = input.number()?,
                opcode::EXPIRY_MS => expires_at = Some(input.time()?.unwrap_or(0)),
                opcode::EXPIRY_SECONDS => {
                    expires_at = Some(u64::from(u32::from_le_bytes(input.array()?)) * 1000);
                }
                opcode::IDLE_TIME => _ = input.number()?,
                opcode::FREQUENCY => _ = input.u8()?,
                opcode::TABLE_SIZES => _ = (input.number()?, input.number()?),
                opcode::SLOT_SIZES => _ = (input.number()?, input.number()?, input.number()?),
                opcode::AUX => {
                    let (name, value) = (self.name()?, self.name()?);
                    if self.aux.len() < MAX_NOTES && name.len() + value.len() <= MAX_AUX_BYTES {
                        self.aux.insert(name, value);
                    }
                }
                opcode::MODULE_DATA => {
                    let name = module_name(input)?;
                    skip_module_data(input)?;
                    self.note_module(name);
                }
                opcode::KEY_METADATA if !self.is_valkey => {
                    skip_key_metadata(input)?;
                    self.note_module("metadata on keys".into());
                }
                opcode::FUNCTION => return Ok(Some(Record::Function(library_name(&self.name()?)))),
                unknown @ 0xf0.. => return Err(Problem::UnknownType(unknown)),
                tag => {
                    let name = self.name()?;
                    self.key = Some(name.clone());
                    let body = Body::open(&mut self.input, tag, self.is_valkey)?;
                    let header = Header { database: self.database, name, expires_at };
                    return Ok(Some(Record::Key(header, body)));
                }
            }
        }
    }

    /// A string that is not part of a value, and so cannot be left out for its length.
    fn name(&mut self) -> Parsed<Name> {
        let name = self.input.name()?;
        if self.input.is_skipping {
            Err(Problem::Malformed("a name is too long"))
        } else {
            Ok(name)
        }
    }

    fn note_module(&mut self, name: String) {
        if self.modules.len() < MAX_NOTES {
            self.modules.insert(name);
        }
    }

    /// A server with `rdbchecksum no` writes zeros.
    fn check_sum(&mut self) -> Parsed<()> {
        if self.version < FIRST_VERSION_WITH_CHECKSUM {
            return Ok(());
        }
        let computed = self.input.checksum();
        let stored = u64::from_le_bytes(self.input.array()?);
        if stored == 0 || stored == computed { Ok(()) } else { Err(Problem::Checksum) }
    }
}

impl<R> fmt::Debug for Reader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("offset", &self.input.offset).finish_non_exhaustive()
    }
}

/// The version, and whether it is one of Valkey's, from a file's first nine bytes or fewer.
fn parse_header(header: &[u8]) -> Parsed<(u16, bool)> {
    for (magic, server, newest) in
        [(&b"REDIS"[..], "Redis", VERSION), (b"VALKEY", "Valkey", VALKEY_VERSION)]
    {
        if (1..9).contains(&header.len())
            && header.iter().zip(magic).all(|(one, other)| one == other)
        {
            return Err(Problem::Truncated);
        }
        let digits = header.strip_prefix(magic).and_then(|it| str::from_utf8(it).ok());
        match digits.and_then(|it| it.parse::<u16>().ok()) {
            Some(version) if version > newest => {
                return Err(Problem::NewerVersion(format!("{server}'s RDB version {version}")));
            }
            Some(version @ 1..) => return Ok((version, newest == VALKEY_VERSION)),
            _ => {}
        }
    }
    Err(Problem::NotRdb(match header {
        [] => "it is empty",
        [0x1f, 0x8b, ..] => "it is compressed with gzip, so unpack it first",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "it is compressed with zstd, so unpack it first",
        [b'*', b'0'..=b'9', ..] | [b'#', b'T', b'S', ..] | [b'f', b'i', b'l', b'e', b' ', ..] => {
            "it is an append-only file (AOF) or its manifest, so have Redis load it and SAVE"
        }
        _ => "it starts with neither REDIS nor VALKEY and a version",
    }))
}

/// A library's code starts with a line such as `#!lua name=helpers`.
fn library_name(code: &[u8]) -> Name {
    let mut words = code.split(u8::is_ascii_whitespace);
    Name::new(words.find_map(|word| word.strip_prefix(b"name=")).unwrap_or_default())
}
