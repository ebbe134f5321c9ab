//! The sections "Folder", "File header", "Frame" and "Manifest".

use std::fs;
use std::path::Path;

use super::encodings::{Input, crc};

pub const HEADER: u64 = 48;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Manifest = 1,
    Log,
    Catalog,
    Pel,
    Tail,
    Segment,
    Reserve,
    Values,
    Compacted,
}

pub struct File {
    pub bytes: Vec<u8>,
    pub name: String,
}

impl File {
    /// Reads a file, and checks its header against its name.
    pub fn open(root: &Path, kind: Kind, number: u64, first: u64) -> Self {
        let name = match kind {
            Kind::Manifest => "MANIFEST".into(),
            Kind::Log => format!("log/{number:06}.log"),
            Kind::Catalog => format!("journals/{number:06}.catalog"),
            Kind::Pel => format!("journals/{number:06}.pel"),
            Kind::Values => format!("journals/{number:06}.values"),
            Kind::Tail => format!("journals/{number:06}.tail"),
            Kind::Segment => format!("segments/{number:06}-{first:012}.seg"),
            Kind::Compacted => format!("segments/{number:06}-c{first:06}.seg"),
            Kind::Reserve => "RESERVE".into(),
        };
        let bytes = fs::read(root.join(&name)).expect(&name);
        let mut header = Input(&bytes);
        assert_eq!(header.take(8), b"THALWEG\0", "{name}");
        let manifest = fs::read(root.join("MANIFEST")).unwrap();
        let (version, store_version) = (header.fixed(2), Input(&manifest[8..]).fixed(2));
        assert!(1 <= version && version <= store_version && store_version <= 2, "{name}");
        assert_eq!(header.fixed(2), kind as u64, "{name}");
        assert_eq!(header.take(16), &manifest[12..28], "{name}");
        assert_eq!((header.fixed(8), header.fixed(8)), (number, first), "{name}");
        assert_eq!(header.fixed(4), crc(&[&bytes[..44]]), "{name}");
        Self { bytes, name }
    }

    pub fn store_id(&self) -> &[u8] {
        &self.bytes[12..28]
    }

    pub fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    /// Leaves out the leftovers past a valid length.
    pub fn up_to(mut self, length: u64) -> Self {
        assert!(length <= self.len(), "{} is too short", self.name);
        self.bytes.truncate(length as usize);
        self
    }

    pub fn at(&self, offset: u64) -> Input<'_> {
        Input(&self.bytes[offset as usize..])
    }

    pub fn placed_checksum(&self, offset: u64, bytes: &[&[u8]]) -> u64 {
        let (kind, numbers) = (&self.bytes[10..12], &self.bytes[28..44]);
        crc(&[self.store_id(), kind, numbers, &offset.to_le_bytes(), &bytes.concat()])
    }

    /// The payload of the frame at `offset`, which moves past it.
    pub fn frame(&self, offset: &mut u64) -> Input<'_> {
        let mut frame = self.at(*offset);
        let (length, checksum) = (frame.fixed(8), frame.fixed(4));
        let payload = frame.take(length);
        let expected = self.placed_checksum(*offset, &[&length.to_le_bytes(), payload]);
        assert_eq!(checksum, expected, "the frame at {offset} of {}", self.name);
        *offset += 12 + length;
        Input(payload)
    }
}

/// A file's number and length.
pub type Listed = (u64, u64);

pub struct Manifest {
    pub last_commit: u64,
    pub replay_from: u64,
    pub epoch: u64,
    pub first_position: u64,
    pub next_stream: u64,
    pub logs: Vec<Listed>,
    pub catalog: Vec<Listed>,
    pub pel: Vec<Listed>,
    pub tails: Vec<Listed>,
    pub values: Vec<Listed>,
}

impl Manifest {
    pub fn read(file: &File) -> Self {
        let mut end = HEADER;
        let mut input = file.frame(&mut end);
        let [last_commit, replay_from, epoch, first_position, highest_file, next_stream] =
            [(); 6].map(|()| input.varint());
        let lists = [false, false, false, false, true].map(|is_optional| {
            if is_optional && input.is_empty() {
                return Vec::new();
            }
            input.list(|it| (it.varint(), it.varint()))
        });
        assert!(input.is_empty() && end == file.len());
        assert!(lists.iter().flatten().all(|(number, _)| *number <= highest_file));
        let [logs, catalog, pel, tails, values] = lists;
        Self {
            last_commit,
            replay_from,
            epoch,
            first_position,
            next_stream,
            logs,
            catalog,
            pel,
            tails,
            values,
        }
    }
}
