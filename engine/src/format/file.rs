//! The names of a store's files, and the header that starts each.

use std::path::PathBuf;

use super::codec::{Decoded, Decoder, Malformed, Put, checksum};

const MAGIC: [u8; 8] = *b"THALWEG\0";
/// The format that this release writes. It reads all earlier ones too.
pub(crate) const FORMAT_VERSION: u16 = 2;
pub(crate) const FILE_HEADER_BYTES: u64 = 48;

/// The folders inside a store.
pub(crate) const FOLDERS: [&str; 3] = ["log", "journals", "segments"];

/// The folder in which a member of a replica set keeps what is its own, and not the set's.
pub(crate) const MEMBER_FOLDER: &str = "member";
/// With a number, a folder inside that one, which has a store or a log that the member has replaced.
pub(crate) const SET_ASIDE_FOLDER: &str = "set-aside";
/// Where a repair keeps the files that it has replaced.
pub(crate) const QUARANTINE_FOLDER: &str = "quarantine";
/// With `-N`, what a member's folder is called once its store has been detached.
pub(crate) const FORMER_MEMBER_FOLDER: &str = "former-member";

/// Random bytes that tell one store's files from another's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct StoreId(pub [u8; 16]);

/// One of a store's files. A key's bytes never reach a file name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum FileId {
    Manifest,
    /// Space held back for a checkpoint on a full disk.
    Reserve,
    Log(u64),
    Catalog(u64),
    Pel(u64),
    Values(u64),
    Tail(u64),
    Segment {
        stream: u64,
        first: u64,
    },
    /// A segment that compaction wrote in the place of others.
    Compacted {
        stream: u64,
        number: u64,
    },
}

impl FileId {
    /// The file of a segment that starts at the ordinal `first`. `rewrite` is the number that
    /// compaction gave it, or 0.
    pub fn segment(stream: u64, first: u64, rewrite: u64) -> Self {
        match rewrite {
            0 => Self::Segment { stream, first },
            number => Self::Compacted { stream, number },
        }
    }

    pub fn is_segment(self) -> bool {
        matches!(self, Self::Segment { .. } | Self::Compacted { .. })
    }

    /// The file's folder inside the store; empty for the top level.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Manifest | Self::Reserve => "",
            Self::Log(_) => FOLDERS[0],
            Self::Catalog(_) | Self::Pel(_) | Self::Values(_) | Self::Tail(_) => FOLDERS[1],
            Self::Segment { .. } | Self::Compacted { .. } => FOLDERS[2],
        }
    }

    pub fn name(self) -> String {
        match self {
            Self::Manifest => "MANIFEST".into(),
            Self::Reserve => "RESERVE".into(),
            Self::Log(number) => format!("{number:06}.log"),
            Self::Catalog(number) => format!("{number:06}.catalog"),
            Self::Pel(number) => format!("{number:06}.pel"),
            Self::Values(number) => format!("{number:06}.values"),
            Self::Tail(number) => format!("{number:06}.tail"),
            Self::Segment { stream, first } => format!("{stream:06}-{first:012}.seg"),
            Self::Compacted { stream, number } => format!("{stream:06}-c{number:06}.seg"),
        }
    }

    /// The path inside the store.
    pub fn path(self) -> PathBuf {
        PathBuf::from(self.folder()).join(self.name())
    }

    /// The temporary path of a journal or segment while a compaction writes it. A journal's has
    /// no file number, so there is only one such path for each kind.
    pub fn draft_path(self) -> PathBuf {
        if self.is_segment() {
            return self.path().with_extension("new");
        }
        let kind = self.path().extension().unwrap_or_default().to_owned();
        PathBuf::from(self.folder()).join(kind).with_extension("new")
    }

    /// The file that has exactly this name in one of the [`FOLDERS`].
    pub fn parse(folder: &str, name: &str) -> Option<Self> {
        let (stem, extension) = name.split_once('.')?;
        let file = match extension {
            "log" => Self::Log(stem.parse().ok()?),
            "catalog" => Self::Catalog(stem.parse().ok()?),
            "pel" => Self::Pel(stem.parse().ok()?),
            "values" => Self::Values(stem.parse().ok()?),
            "tail" => Self::Tail(stem.parse().ok()?),
            "seg" => {
                let (stream, first) = stem.split_once('-')?;
                let stream = stream.parse().ok()?;
                match first.strip_prefix('c') {
                    Some(number) => Self::segment(stream, 0, number.parse().ok()?),
                    None => Self::segment(stream, first.parse().ok()?, 0),
                }
            }
            _ => return None,
        };
        (file.folder() == folder && file.name() == name).then_some(file)
    }

    pub fn to_numbers(self) -> (u16, u64, u64) {
        match self {
            Self::Manifest => (1, 0, 0),
            Self::Log(number) => (2, number, 0),
            Self::Catalog(number) => (3, number, 0),
            Self::Pel(number) => (4, number, 0),
            Self::Tail(number) => (5, number, 0),
            Self::Segment { stream, first } => (6, stream, first),
            Self::Reserve => (7, 0, 0),
            Self::Values(number) => (8, number, 0),
            Self::Compacted { stream, number } => (9, stream, number),
        }
    }

    pub fn from_numbers(kind: u16, number: u64, first: u64) -> Decoded<Self> {
        Ok(match kind {
            1 => Self::Manifest,
            2 => Self::Log(number),
            3 => Self::Catalog(number),
            4 => Self::Pel(number),
            5 => Self::Tail(number),
            6 => Self::Segment { stream: number, first },
            7 => Self::Reserve,
            8 => Self::Values(number),
            9 => Self::Compacted { stream: number, number: first },
            _ => return Err(Malformed("the file is of an unknown kind")),
        })
    }
}

#[cfg(feature = "unstable")]
impl FileId {
    /// The file that has this name, in whatever folder.
    pub fn from_name(name: &str) -> Option<Self> {
        let top_level = [Self::Manifest, Self::Reserve].into_iter().find(|it| it.name() == name);
        top_level.or_else(|| FOLDERS.iter().find_map(|folder| Self::parse(folder, name)))
    }

    /// The number of a log file, a journal or a compacted segment.
    pub fn number(self) -> Option<u64> {
        match self {
            Self::Log(it)
            | Self::Catalog(it)
            | Self::Pel(it)
            | Self::Values(it)
            | Self::Tail(it)
            | Self::Compacted { number: it, .. } => Some(it),
            Self::Manifest | Self::Reserve | Self::Segment { .. } => None,
        }
    }
}

/// The first bytes of every file. Its layout is the same in every format version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileHeader {
    pub store: StoreId,
    pub file: FileId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum HeaderFault {
    Malformed(Malformed),
    NewerVersion(u16),
}

impl From<Malformed> for HeaderFault {
    fn from(problem: Malformed) -> Self {
        Self::Malformed(problem)
    }
}

impl FileHeader {
    pub fn encode(&self) -> Vec<u8> {
        let (kind, number, first) = self.file.to_numbers();
        let mut out = MAGIC.to_vec();
        out.extend_from_slice(&FORMAT_VERSION.to_le_bytes());
        out.extend_from_slice(&kind.to_le_bytes());
        out.extend_from_slice(&self.store.0);
        out.put_u64(number);
        out.put_u64(first);
        out.put_u32(checksum(&[&out]));
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, HeaderFault> {
        if (bytes.len() as u64) < FILE_HEADER_BYTES {
            return Err(Malformed("the file is shorter than its header").into());
        }
        let mut header = Decoder::new(bytes);
        let checked = header.take(FILE_HEADER_BYTES - 4)?;
        let mut input = Decoder::new(checked);
        if input.array()? != MAGIC || header.u32()? != checksum(&[checked]) {
            return Err(Malformed("the file's header fails its checksum").into());
        }
        match u16::from_le_bytes(input.array()?) {
            1..=FORMAT_VERSION => {}
            0 => return Err(Malformed("the file has no format version").into()),
            newer => return Err(HeaderFault::NewerVersion(newer)),
        }
        let kind = u16::from_le_bytes(input.array()?);
        let store = StoreId(input.array()?);
        Ok(Self { store, file: FileId::from_numbers(kind, input.u64()?, input.u64()?)? })
    }

    /// The format version in a header that [`decode`](Self::decode) has accepted.
    pub fn version(bytes: &[u8]) -> u16 {
        let version = bytes.get(MAGIC.len()..).and_then(|rest| rest.first_chunk());
        version.map_or(0, |bytes| u16::from_le_bytes(*bytes))
    }

    /// Guesses the contents of a header that fails its checksum. If flipping one bit makes it
    /// valid, that is the answer. Otherwise the store's ID is taken from the bytes as they are,
    /// and the file's identity from its name, `named`.
    #[cfg(feature = "unstable")]
    pub fn guess(bytes: &[u8], named: Option<FileId>) -> Option<Self> {
        let flipped = |bit: usize| {
            let mut bytes = bytes.to_vec();
            bytes[bit / 8] ^= 1 << (bit % 8);
            Self::decode(&bytes).ok()
        };
        (0..bytes.len() * 8).find_map(flipped).or_else(|| {
            let store = Decoder::new(bytes.get(MAGIC.len() + 4..).unwrap_or_default()).array();
            Some(Self { store: StoreId(store.unwrap_or_default()), file: named? })
        })
    }

    /// The checksum of `parts` at `offset` of this file. It also covers the store's ID, the
    /// file's identity and the offset, so that valid bytes in the wrong place fail the check.
    pub(super) fn checksum(&self, offset: u64, parts: [&[u8]; 2]) -> u32 {
        let (kind, number, first) = self.file.to_numbers();
        let mut place = [0; 26];
        place[..2].copy_from_slice(&kind.to_le_bytes());
        for (slot, value) in place[2..].chunks_exact_mut(8).zip([number, first, offset]) {
            slot.copy_from_slice(&value.to_le_bytes());
        }
        checksum(&[&self.store.0, &place, parts[0], parts[1]])
    }
}
