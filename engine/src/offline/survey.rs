//! Finds out what is in a store's folder, without relying on the manifest.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use crate::env::{Access, FileSystem};
use crate::error::{Error, Result};
use crate::format::{FOLDERS, FileHeader, FileId, StoreId};
use crate::storage::{Directory, StoreFile};

/// The files in a store's folders, in order, and the folders that are missing.
pub(super) struct Listing {
    pub files: Vec<FileId>,
    pub missing_folders: Vec<&'static str>,
}

impl Listing {
    pub fn read(file_system: &dyn FileSystem, root: &Path) -> Result<Self> {
        let (mut files, mut missing_folders) = (Vec::new(), Vec::new());
        for folder in FOLDERS {
            let path = root.join(folder);
            match file_system.list(&path) {
                Ok(names) => {
                    let names = names.iter().filter_map(|name| name.to_str());
                    files.extend(names.filter_map(|name| FileId::parse(folder, name)));
                }
                Err(cause) if cause.kind() == ErrorKind::NotFound => missing_folders.push(folder),
                Err(cause) => return Err(Error::io("list", &path, cause)),
            }
        }
        files.sort_unstable();
        Ok(Self { files, missing_folders })
    }

    pub fn has(&self, file: FileId) -> bool {
        self.files.binary_search(&file).is_ok()
    }
}

pub(super) struct Survey {
    /// The folder, with the store ID that most of the files' headers have.
    pub directory: Arc<Directory>,
    /// The files, except those whose valid header names another store.
    pub files: Vec<FileId>,
}

impl Survey {
    /// `None` if no file has a sound header.
    pub fn take(file_system: &Arc<dyn FileSystem>, root: &Path) -> Result<Option<Self>> {
        let mut votes = BTreeMap::<[u8; 16], (u64, bool)>::new();
        let mut owners = Vec::new();
        let listing = Listing::read(&**file_system, root)?;
        for file in listing.files.into_iter().chain([FileId::Manifest, FileId::Reserve]) {
            let owner = header_of(&**file_system, &root.join(file.path()))?.map(|it| it.store);
            if let Some(StoreId(id)) = owner {
                let (count, has_manifest) = votes.entry(id).or_default();
                *count += 1;
                *has_manifest |= file == FileId::Manifest;
            }
            owners.push((file, owner));
        }
        let winner = votes.into_iter().max_by_key(|(_, votes)| *votes);
        Ok(winner.map(|(id, _)| {
            owners.retain(|(_, owner)| owner.is_none_or(|it| it.0 == id));
            let files = owners.into_iter().map(|(file, _)| file);
            Self {
                directory: Arc::new(Directory {
                    file_system: file_system.clone(),
                    root: root.to_owned(),
                    store: StoreId(id),
                }),
                files: files.filter(|it| !it.folder().is_empty()).collect(),
            }
        }))
    }
}

/// `None` if the file is missing, or its header is damaged.
pub(super) fn header_of(file_system: &dyn FileSystem, path: &Path) -> Result<Option<FileHeader>> {
    match StoreFile::open(file_system, path.to_owned(), Access::Read).and_then(|it| it.header()) {
        Err(Error::Damaged(_)) => Ok(None),
        header => header.map(Some),
    }
}
