//! The manifest: the last checkpoint, and the files that make it up.

use super::codec::{Decoded, Decoder, Malformed, Put};
use super::file::{FILE_HEADER_BYTES, FileHeader, FileId, StoreId};
use super::journal_frame::{JOURNAL_FRAME_BYTES, JournalFrame};
use super::log_frame::{LOG_FRAME_BYTES, LogFrame};

/// A file and its valid length. Any bytes beyond that are from an unfinished checkpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ListedFile {
    pub number: u64,
    pub len: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Manifest {
    /// The last commit that the journals and segments hold.
    pub sequence: u64,
    /// Where replay starts: a batch boundary at or before the next commit.
    pub replay_from: u64,
    /// The log's epoch when the checkpoint was made.
    pub epoch: u64,
    /// The position of the first log file's first frame.
    pub log_start: u64,
    pub next_file: u64,
    pub next_object: u64,
    /// The log's files in the order they are written, including those that are not yet in use.
    pub logs: Vec<ListedFile>,
    pub catalog: Option<ListedFile>,
    pub pel: Option<ListedFile>,
    pub values: Option<ListedFile>,
    /// Oldest first; only the last is appended to.
    pub tails: Vec<ListedFile>,
}

impl Manifest {
    /// Every file that the manifest names, with its length.
    pub fn files(&self) -> impl Iterator<Item = (FileId, u64)> {
        self.logs.iter().map(|it| (FileId::Log(it.number), it.len)).chain(self.journals())
    }

    pub fn journals(&self) -> impl Iterator<Item = (FileId, u64)> {
        let catalog = self.catalog.map(|it| (FileId::Catalog(it.number), it.len));
        let pel = self.pel.map(|it| (FileId::Pel(it.number), it.len));
        let values = self.values.map(|it| (FileId::Values(it.number), it.len));
        let tails = self.tails.iter().map(|it| (FileId::Tail(it.number), it.len));
        catalog.into_iter().chain(pel).chain(values).chain(tails)
    }

    /// The whole file.
    pub fn encode(&self, store: StoreId) -> Vec<u8> {
        let mut out = Vec::new();
        let Self { sequence, replay_from, epoch, log_start, next_file, next_object, .. } = *self;
        for number in [sequence, replay_from, epoch, log_start, next_file, next_object] {
            out.put_varint(number);
        }
        // Without a value journal, the manifest ends where those of format 1 do.
        let lists = [&self.logs, self.catalog.as_slice(), self.pel.as_slice(), &self.tails];
        for files in lists.into_iter().chain(self.values.as_ref().map(std::slice::from_ref)) {
            out.put_varint(files.len() as u64);
            for file in files {
                out.put_varint(file.number);
                out.put_varint(file.len);
            }
        }
        let header = FileHeader { store, file: FileId::Manifest };
        [header.encode(), JournalFrame::wrap(&header, FILE_HEADER_BYTES, &out)].concat()
    }

    /// Decodes the bytes that follow the file's header.
    pub fn decode(header: &FileHeader, bytes: &[u8]) -> Decoded<Self> {
        let payload = JournalFrame::payload(header, FILE_HEADER_BYTES, bytes)?;
        Decoder::new(&bytes[JOURNAL_FRAME_BYTES as usize + payload.len()..]).finish()?;
        let mut input = Decoder::new(payload);
        let manifest = Self {
            sequence: input.quantity()?,
            replay_from: input.quantity()?,
            epoch: input.quantity()?,
            log_start: input.quantity()?,
            next_file: input.quantity()?,
            next_object: input.quantity()?,
            logs: decode_files(&mut input)?,
            catalog: decode_files(&mut input)?.pop(),
            pel: decode_files(&mut input)?.pop(),
            tails: decode_files(&mut input)?,
            values: if input.is_empty() { None } else { decode_files(&mut input)?.pop() },
        };
        input.finish()?;
        manifest.check_log().map(|()| manifest)
    }

    fn check_log(&self) -> Decoded<()> {
        let aligned = |bytes: u64| bytes.is_multiple_of(LogFrame::ALIGNMENT);
        let sized =
            |len| len > FILE_HEADER_BYTES + LOG_FRAME_BYTES && len <= 1 << 30 && aligned(len);
        if self.logs.iter().all(|file| sized(file.len)) {
            let capacity: u64 = self.logs.iter().map(|file| file.len - FILE_HEADER_BYTES).sum();
            let is_inside =
                (self.log_start..=self.log_start + capacity).contains(&self.replay_from);
            if is_inside && aligned(self.log_start) && aligned(self.replay_from) {
                return Ok(());
            }
        }
        Err(Malformed("the manifest describes an impossible log"))
    }
}

fn decode_files(input: &mut Decoder) -> Decoded<Vec<ListedFile>> {
    let count = input.varint()?;
    (0..input.room_for(count, 2)?)
        .map(|_| Ok(ListedFile { number: input.quantity()?, len: input.quantity()? }))
        .collect()
}
