//! Checks that a manifest with a valid checksum belongs to this store and is its latest.
//! Recovery unlinks the files that the manifest does not account for, so a manifest from
//! another store or from an old copy would destroy data.

use crate::env::Access;
use crate::error::{Error, Result};
use crate::format::{
    Decoder, FILE_HEADER_BYTES, FileId, LOG_FRAME_BYTES, LogFrame, Malformed, Manifest,
};
use crate::storage::{Directory, StoreFile};

pub(crate) fn check_manifest(directory: &Directory, manifest: &Manifest) -> Result<()> {
    check_manifest_against(directory, manifest, directory.list()?)
}

/// As [`check_manifest`], given the files that the directory holds.
pub(crate) fn check_manifest_against(
    directory: &Directory,
    manifest: &Manifest,
    files: Vec<FileId>,
) -> Result<()> {
    let refusal = |problem| Err(directory.damaged(FileId::Manifest, 0, Malformed(problem)));
    if files_name_another_store(directory, &files) {
        return refusal("the file belongs to another store");
    }
    // A log file is listed in the manifest before frames are written to it, and is dropped from
    // the list only when all its frames are before `log_start`. So an unlisted file with a
    // later frame proves that a newer manifest once existed.
    for file in files {
        if matches!(file, FileId::Log(number) if manifest.logs.iter().all(|it| it.number != number))
            && first_position(directory, file)?.is_some_and(|at| at >= manifest.log_start)
        {
            return refusal("the manifest is older than the log");
        }
    }
    Ok(())
}

/// Whether the headers of at least two files name another store, and none names the manifest's.
fn files_name_another_store(directory: &Directory, files: &[FileId]) -> bool {
    let mut foreign_files = 0;
    for id in files.iter().chain([&FileId::Reserve]) {
        let file = StoreFile::open(&*directory.file_system, directory.path(*id), Access::Read);
        match file.and_then(|file| file.header()) {
            Ok(header) if header.store == directory.store => return false,
            Ok(_) => foreign_files += 1,
            Err(_) => {}
        }
    }
    foreign_files > 1
}

/// The position of a log file's first frame, if that frame passes its checksum.
fn first_position(directory: &Directory, id: FileId) -> Result<Option<u64>> {
    let file = match directory.open(id, FILE_HEADER_BYTES, Access::Read) {
        Err(Error::Damaged(_) | Error::NewerFormat { .. }) => return Ok(None),
        file => file?,
    };
    let mut bytes = Vec::new();
    let len = file.size()?.saturating_sub(FILE_HEADER_BYTES);
    file.read(FILE_HEADER_BYTES, len.min(LOG_FRAME_BYTES + LogFrame::MAX_PAYLOAD), &mut bytes)?;
    let position = Decoder::new(&bytes).u64().ok();
    Ok(position.filter(|at| LogFrame::decode(&directory.header(id), *at, &bytes).is_some()))
}
