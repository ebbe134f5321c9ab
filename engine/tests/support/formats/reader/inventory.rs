//! The bytes that a store's contents do not depend on: the sections "Folder", "Tail file" and
//! "Scrub record", and what the log has passed.

use std::path::Path;

use super::blocks::read_block;
use super::encodings::{Input, crc};
use super::file::{File, HEADER, Kind, Manifest};
use super::{Coverage, Found, log, member};
use crate::formats::machine::files_in;

/// Every file must be one that the page names, and hold nothing but what it says. Only leftovers,
/// which may be torn anywhere, are not looked into.
pub fn account_for_every_byte(root: &Path, found: &Found, coverage: &mut Coverage) {
    let manifest = File::open(root, Kind::Manifest, 0, 0);
    let mut read = found.files.clone();
    read.extend(walk_logs(root, coverage));
    if found.member.is_some() {
        let files = walk_logs(&root.join(member::FOLDER), coverage).into_iter();
        read.extend(files.chain(["MANIFEST".into()]).map(|it| format!("{}/{it}", member::FOLDER)));
    }
    for (number, length) in Manifest::read(&manifest).tails {
        let file = File::open(root, Kind::Tail, number, 0).up_to(length);
        walk_tail(&file, coverage);
        read.insert(file.name);
    }
    for (name, bytes) in files_in(root).into_iter().filter(|(name, _)| !read.contains(name)) {
        let kind = match name.as_str() {
            "LOCK" if bytes.is_empty() => "LOCK",
            "LOG-RESERVE" | "COMPACTION-RESERVE" if bytes.iter().all(|it| *it == 0) => &name,
            "SCRUB" => {
                read_scrub_record(&bytes, manifest.store_id());
                "SCRUB"
            }
            _ => leftover(&name),
        };
        coverage.note(kind);
    }
}

/// Gives their names.
fn walk_logs(root: &Path, coverage: &mut Coverage) -> Vec<String> {
    let manifest = Manifest::read(&File::open(root, Kind::Manifest, 0, 0));
    let walk = |(number, length)| {
        let file = File::open(root, Kind::Log, number, 0);
        assert_eq!(file.len(), length);
        log::account_for(&file, coverage);
        file.name
    };
    manifest.logs.into_iter().map(walk).collect()
}

/// Its dead blocks too.
fn walk_tail(file: &File, coverage: &mut Coverage) {
    let mut offset = HEADER;
    while offset < file.len() {
        let mut start = file.at(offset);
        let stream = if start.take(4) == b"TWBC" { start.varint() } else { start.fixed(8) };
        offset += read_block(file, offset, stream, coverage).stored_length;
    }
}

fn read_scrub_record(bytes: &[u8], store_id: &[u8]) {
    let (body, checksum) = bytes.split_at(bytes.len() - 4);
    assert_eq!(Input(checksum).fixed(4), crc(&[store_id, body]));
    let mut input = Input(body);
    let [began, ended, _found] = [(); 3].map(|()| input.varint());
    let pass = input.flag().then(|| [(); 4].map(|()| input.varint()));
    assert!(pass.is_some() || began <= ended);
    while !input.is_empty() {
        let _damaged_entry = (input.varint(), input.varint());
    }
}

fn leftover(name: &str) -> &'static str {
    let is_number = |it: char| it.is_ascii_digit();
    match name.replace(is_number, "").as_str() {
        "MANIFEST.new" => "draft of the manifest",
        "journals/catalog.new" | "journals/pel.new" | "journals/values.new" => "draft of a journal",
        "segments/-c.new" => "draft of a segment",
        "log/.log" | "journals/.catalog" | "journals/.pel" | "journals/.values"
        | "journals/.tail" | "segments/-.seg" | "segments/-c.seg" => "unlisted file",
        _ => panic!("the page does not name {name}"),
    }
}
