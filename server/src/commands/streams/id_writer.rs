//! Encodes IDs quickly. Neighbours mostly share their milliseconds, so those digits are kept.

use thalweg::Id;

/// Room for the longest ID as a bulk string, and for the fixed-size copies that write it.
pub const ID_ROOM: usize = 64;
const MS_ROOM: usize = 24;

pub struct IdWriter {
    ms: u64,
    /// The digits of `ms` and a dash.
    text: [u8; MS_ROOM],
    len: usize,
}

impl IdWriter {
    pub const fn new() -> Self {
        Self { ms: 0, text: *b"0-                      ", len: 2 }
    }

    /// Writes the bulk string, and returns its length.
    #[inline(always)]
    pub fn put(&mut self, room: &mut [u8; ID_ROOM], id: Id) -> usize {
        if self.ms != id.ms {
            self.learn(id.ms);
        }
        let Some(seq) = u16::try_from(id.seq).ok().filter(|it| *it < 10_000) else {
            return self.put_long(room, id.seq);
        };
        let len = [1, 10, 100, 1000].into_iter().filter(|it| seq >= *it).count().max(1);
        let digits = [seq / 1000, seq / 100 % 10, seq / 10 % 10, seq % 10].map(|it| it as u8);
        let text = u64::from(u32::from_le_bytes(digits) | 0x3030_3030) | 0x0a0d << 32;
        let at = self.put_start(room, len);
        room[at..at + 8].copy_from_slice(&(text >> (32 - 8 * len)).to_le_bytes());
        at + len + 2
    }

    #[inline(never)]
    fn put_long(&self, room: &mut [u8; ID_ROOM], seq: u64) -> usize {
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(seq).as_bytes();
        let start = self.put_start(room, digits.len());
        let end = start + digits.len();
        room[start..end].copy_from_slice(digits);
        room[end..end + 2].copy_from_slice(b"\r\n");
        end + 2
    }

    /// Writes all that comes before a sequence number of `seq_len` digits.
    #[inline(always)]
    fn put_start(&self, room: &mut [u8; ID_ROOM], seq_len: usize) -> usize {
        let at = put_header(room, self.len + seq_len);
        room[at..at + MS_ROOM].copy_from_slice(&self.text);
        at + self.len
    }

    #[inline(never)]
    fn learn(&mut self, ms: u64) {
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(ms).as_bytes();
        self.text[..digits.len()].copy_from_slice(digits);
        self.text[digits.len()] = b'-';
        (self.ms, self.len) = (ms, digits.len() + 1);
    }
}

/// Writes the header of a bulk string of under 100 bytes, and returns its length. It overwrites 8.
#[inline(always)]
pub fn put_header(room: &mut [u8], len: usize) -> usize {
    static HEADERS: [[u8; 8]; 128] = {
        let (mut headers, mut len) = ([[0; 8]; 128], 0);
        while len < 100 {
            let (tens, ones) = (b'0' + len / 10, b'0' + len % 10);
            headers[len as usize] = match len {
                0..10 => [b'$', ones, b'\r', b'\n', 0, 0, 0, 0],
                _ => [b'$', tens, ones, b'\r', b'\n', 0, 0, 0],
            };
            len += 1;
        }
        headers
    };
    room[..8].copy_from_slice(&HEADERS[len % HEADERS.len()]);
    4 + usize::from(len >= 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_of_every_length_are_spelled_as_usual() {
        let edges = (0..20).map(|power| 10_u64.pow(power)).flat_map(|it| [it - 1, it]);
        let numbers = edges.chain([4321, u64::MAX]);
        let (mut writer, mut room) = (IdWriter::new(), [0; ID_ROOM]);
        for ms in numbers.clone().chain([0]) {
            for id in numbers.clone().map(|seq| Id::new(ms, seq)) {
                let len = writer.put(&mut room, id);
                let expected = format!("${}\r\n{id}\r\n", id.to_string().len());
                assert_eq!(str::from_utf8(&room[..len]), Ok(&*expected));
            }
        }
    }
}
