//! A reader that follows `docs/format.md` and shares no code with the engine.
//! It panics on anything that the page does not lead it to expect.

mod blocks;
mod columns;
mod effects;
mod encodings;
mod file;
mod inventory;
mod log;
mod member;
mod tallies;
mod values;

use std::collections::BTreeSet;
use std::path::Path;

use self::blocks::{gaps_of, read_block, read_segment};
use self::effects::{Place, Stream, Streams};
use self::encodings::Input;
use self::file::Listed;
pub use self::file::{File, HEADER, Kind, Manifest};
pub use self::inventory::account_for_every_byte;
use self::member::MemberLog;
use self::values::Values;
use crate::formats::contents::{self, Contents, NODE_ENTRIES};

/// The kinds of file, block and record that were met.
#[derive(Default)]
pub struct Coverage(pub BTreeSet<String>);

impl Coverage {
    fn note(&mut self, kind: impl Into<String>) {
        self.0.insert(kind.into());
    }
}

/// All that a store's files hold.
pub struct Found {
    pub contents: Contents,
    pub values: Values,
    pub member: Option<MemberLog>,
    /// The files that this took.
    files: BTreeSet<String>,
}

pub fn read(root: &Path, coverage: &mut Coverage) -> Contents {
    read_all(root, coverage).contents
}

pub fn read_all(root: &Path, coverage: &mut Coverage) -> Found {
    let mut reader = Reader {
        root,
        coverage,
        streams: Streams::new(),
        values: Values::default(),
        values_reach: 0,
        files: BTreeSet::new(),
    };
    let manifest = Manifest::read(&reader.open(Kind::Manifest, 0, 0));
    let reserve = reader.open(Kind::Reserve, 0, 0);
    assert!(reserve.at(HEADER).0.iter().all(|byte| *byte == 0));

    manifest.catalog.iter().for_each(|file| reader.read_journal(Kind::Catalog, *file, 'C'));
    reader.unfold();
    manifest.pel.iter().for_each(|file| reader.read_journal(Kind::Pel, *file, 'P'));
    for file in &manifest.values {
        reader.read_journal(Kind::Values, *file, 'V');
        assert_eq!(reader.values_reach, manifest.last_commit);
    }
    assert!(reader.streams.keys().all(|number| *number < manifest.next_stream));

    let logs = Vec::from_iter(manifest.logs.iter().map(|file| reader.listed(Kind::Log, *file)));
    let is_member = root.join("member").exists();
    let member = is_member.then(|| MemberLog::read(root, &manifest, reader.coverage));
    let batches = match &member {
        Some(member) => member.batches(&manifest),
        None => log::replay(&manifest, &logs, reader.coverage),
    };
    for commit in log::commits(&batches, manifest.last_commit, reader.coverage) {
        reader.apply(Input(&commit), 'L');
    }
    let streams = std::mem::take(&mut reader.streams).into_iter().map(|(number, mut stream)| {
        reader.read_placed_entries(number, &mut stream, &manifest.tails);
        ((stream.database, stream.key.clone()), finish(stream))
    });
    let contents = Contents(streams.collect());
    Found { contents, values: reader.values, member, files: reader.files }
}

struct Reader<'a> {
    root: &'a Path,
    coverage: &'a mut Coverage,
    streams: Streams,
    values: Values,
    /// The commit in the last *checkpoint* effect.
    values_reach: u64,
    files: BTreeSet<String>,
}

impl Reader<'_> {
    fn open(&mut self, kind: Kind, number: u64, first: u64) -> File {
        self.coverage.note(format!("file of kind {}", kind as u16));
        let file = File::open(self.root, kind, number, first);
        self.files.insert(file.name.clone());
        file
    }

    fn listed(&mut self, kind: Kind, (number, length): Listed) -> File {
        let file = self.open(kind, number, 0);
        if file.len() > length {
            self.coverage.note("bytes past a valid length");
        }
        file.up_to(length)
    }

    fn read_journal(&mut self, kind: Kind, listed: Listed, place: char) {
        let (file, mut offset) = (self.listed(kind, listed), HEADER);
        while offset < file.len() {
            self.apply(file.frame(&mut offset), place);
        }
    }

    fn apply(&mut self, mut input: Input, place: char) {
        let mut last_names = effects::LastNames::default();
        while !input.is_empty() {
            let tag = input.0[0];
            if tag == 95 {
                [_, _, self.values_reach] = [(); 3].map(|()| input.varint());
                assert!(input.is_empty(), "a frame goes on after its checkpoint");
            } else if place == 'V' || tag >= 96 {
                self.values.apply(&mut input);
            } else {
                // In the log, clearing and swapping concern the values too.
                if place == 'L' {
                    self.values.apply(&mut Input(input.0));
                }
                let before = (place == 'L').then(|| tallies::Before::of(&self.streams, &input));
                effects::apply(&mut self.streams, &mut input, &mut last_names, place == 'P');
                before.into_iter().for_each(|it| it.count(&mut self.streams));
            }
            self.coverage.note(format!("effect {tag} in {place}"));
        }
    }

    /// Gives the gaps of folded segments their tombstones.
    fn unfold(&mut self) {
        let mut streams = std::mem::take(&mut self.streams);
        for (&number, stream) in &mut streams {
            for (span, place, _) in &stream.placements {
                if let Some(&count) = stream.folds.get(&span.ordinals.start)
                    && let Place::Segment { length, compacted, .. } = *place
                    && span.ordinals.clone().any(|ordinal| stream.is_live(ordinal))
                {
                    let file = self.open(Kind::Compacted, number, compacted).up_to(length);
                    let gaps = gaps_of(&read_segment(&file, number, true, self.coverage));
                    let gaps = Vec::from_iter(gaps.into_iter().filter(|it| *it >= stream.head));
                    assert_eq!(gaps.len() as u64, count);
                    assert!(gaps.into_iter().all(|gap| stream.tombstones.insert(gap)));
                }
            }
        }
        self.streams = streams;
    }

    fn read_placed_entries(&mut self, number: u64, stream: &mut Stream, tails: &[Listed]) {
        for (span, place, absent) in std::mem::take(&mut stream.placements) {
            if !span.ordinals.clone().any(|ordinal| stream.is_live(ordinal)) {
                continue;
            }
            let blocks = match place {
                Place::Segment { length, is_sealed, compacted } => {
                    let file = match compacted {
                        0 => self.open(Kind::Segment, number, span.ordinals.start),
                        _ => self.open(Kind::Compacted, number, compacted),
                    };
                    read_segment(&file.up_to(length), number, is_sealed, self.coverage)
                }
                Place::Tail { file, offset, stored_length, fields_length } => {
                    let listed = tails.iter().find(|(number, _)| *number == file).unwrap();
                    let file = self.listed(Kind::Tail, *listed);
                    let block = read_block(&file, offset, number, self.coverage);
                    assert_eq!(block.stored_length, stored_length);
                    assert_eq!(block.fields_length, fields_length);
                    vec![block]
                }
            };
            assert_eq!(blocks[0].span.through(&blocks[blocks.len() - 1].span), span);
            let held: usize = blocks.iter().map(|it| it.entries.len()).sum();
            assert!(
                absent.is_none_or(|it| it + held as u64 == span.ordinals.end - span.ordinals.start)
            );
            for block in blocks {
                stream.entries.extend(block.entries);
            }
        }
    }
}

fn finish(mut stream: Stream) -> contents::Stream {
    tallies::settle(&mut stream);
    let live = Vec::from_iter((0..stream.next_ordinal).filter(|it| stream.is_live(*it)));
    let nodes = BTreeSet::from_iter(live.iter().map(|it| (it - stream.node_base) / NODE_ENTRIES));
    let mut plain = stream.plain;
    plain.nodes = nodes.len() as u64;
    plain.entries = live.iter().map(|ordinal| stream.entries.remove(ordinal).unwrap()).collect();
    plain.idempotency.remembered = stream.keys.values().map(|keys| keys.len() as u64).sum();
    for (name, group) in &mut plain.groups {
        group.policy = stream.group_policies.remove(name).unwrap_or_default();
    }
    plain
}
