//! Writes an RDB file that Redis 8.8 loads.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};

use super::encode::{StreamEncoder, put_number, put_string, put_value, value_tag};
use super::layout::{CRC, VERSION, opcode, prefix};
use crate::ops::verbatim::{StreamState, Value};
use crate::storage::Entry;

const BUFFER_BYTES: usize = 256 << 10;

/// An RDB file that is being written. Expiry times are in milliseconds since the Unix epoch.
///
/// A stream's number of nodes comes before them, and is filled in afterwards. So the file must
/// allow seeking, and is read once more at the end for its checksum.
pub struct Writer<F> {
    file: F,
    /// What follows the bytes that the file has.
    buffer: Vec<u8>,
    written: u64,
    database: Option<u64>,
}

/// A stream that is being written. It must be [finished](Self::finish) before the next key.
pub struct StreamWriter<'a, F> {
    writer: &'a mut Writer<F>,
    encoder: StreamEncoder,
    /// Where in the file its number of nodes goes.
    count_at: u64,
}

impl<F: Read + Write + Seek> Writer<F> {
    /// Starts a file, which must be empty.
    pub fn new(mut file: F) -> io::Result<Self> {
        file.rewind()?;
        let buffer = format!("REDIS{VERSION:04}").into_bytes();
        Ok(Self { file, buffer, written: 0, database: None })
    }

    /// Adds a string or a whole collection.
    pub fn value(
        &mut self,
        database: u64,
        key: &[u8],
        expires_at: Option<u64>,
        value: &Value,
    ) -> io::Result<()> {
        self.begin_key(database, key, expires_at, value_tag(value));
        put_value(&mut self.buffer, value);
        self.flush_if_full()
    }

    /// Begins a stream.
    pub fn stream(
        &mut self,
        database: u64,
        key: &[u8],
        expires_at: Option<u64>,
    ) -> StreamWriter<'_, F> {
        let encoder = StreamEncoder::new(VERSION);
        self.begin_key(database, key, expires_at, encoder.tag);
        self.buffer.push(prefix::LENGTH_64);
        let count_at = self.written + self.buffer.len() as u64;
        self.buffer.extend([0; 8]);
        StreamWriter { writer: self, encoder, count_at }
    }

    /// Ends the file with its checksum. The caller syncs it.
    pub fn finish(mut self) -> io::Result<F> {
        self.buffer.push(opcode::END);
        self.flush()?;
        self.file.rewind()?;
        let mut digest = CRC.digest();
        let mut input = BufReader::with_capacity(BUFFER_BYTES, &mut self.file);
        while let bytes @ [_, ..] = input.fill_buf()? {
            digest.update(bytes);
            let len = bytes.len();
            input.consume(len);
        }
        self.file.write_all(&digest.finalize().to_le_bytes())?;
        Ok(self.file)
    }

    fn begin_key(&mut self, database: u64, key: &[u8], expires_at: Option<u64>, tag: u8) {
        let out = &mut self.buffer;
        if self.database.replace(database) != Some(database) {
            out.push(opcode::SELECT);
            put_number(out, database);
        }
        if let Some(at) = expires_at {
            out.push(opcode::EXPIRY_MS);
            out.extend(at.to_le_bytes());
        }
        out.push(tag);
        put_string(out, key);
    }

    fn flush_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.write_all(&self.buffer)?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }

    /// The eight bytes were added together, so either the buffer or the file has them all.
    fn overwrite(&mut self, offset: u64, bytes: [u8; 8]) -> io::Result<()> {
        if let Some(at) = offset.checked_sub(self.written) {
            self.buffer[at as usize..][..8].copy_from_slice(&bytes);
            return Ok(());
        }
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.write_all(&bytes)?;
        self.file.seek(SeekFrom::Start(self.written)).map(drop)
    }
}

impl<F: Read + Write + Seek> StreamWriter<'_, F> {
    /// Adds an entry, whose ID must be above those before it.
    pub fn push(&mut self, entry: &Entry) -> io::Result<()> {
        self.encoder.push(&mut self.writer.buffer, entry.id(), entry.packed());
        self.writer.flush_if_full()
    }

    /// Ends the stream, and returns the number of its entries.
    pub fn finish(mut self, state: &StreamState) -> io::Result<u64> {
        self.encoder.finish(&mut self.writer.buffer, state);
        self.writer.overwrite(self.count_at, self.encoder.nodes.to_be_bytes())?;
        self.writer.flush_if_full().map(|()| self.encoder.len)
    }
}

impl<F> fmt::Debug for Writer<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("written", &self.written).finish_non_exhaustive()
    }
}

impl<F> fmt::Debug for StreamWriter<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamWriter").field("len", &self.encoder.len).finish_non_exhaustive()
    }
}
