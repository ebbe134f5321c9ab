//! A real file system on a loop device, which a test may fill or cut off. It needs root.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::output_of;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Ext4,
    Xfs,
    Btrfs,
}

/// Unmounted and detached when dropped. Drop whatever runs on it first.
pub struct Volume {
    image: PathBuf,
    mount: PathBuf,
    _scratch: TempDir,
}

impl Volume {
    /// The smallest that XFS allows. The image is sparse.
    const BYTES: u64 = 300 << 20;

    pub fn new(format: Format) -> Self {
        let scratch = TempDir::with_prefix("thalweg-volume-").expect("create a temporary folder");
        let (image, mount) = (scratch.path().join("image"), scratch.path().join("mount"));
        File::create(&image).and_then(|file| file.set_len(Self::BYTES)).expect("create the image");
        fs::create_dir(&mount).expect("create the mount point");
        // No blocks are reserved for root, whom the tests run as.
        let mkfs: &[&str] = match format {
            Format::Ext4 => &["mkfs.ext4", "-q", "-m0", "-b4096", "-N2048"],
            Format::Xfs => &["mkfs.xfs", "-q", "-mreflink=1"],
            Format::Btrfs => &["mkfs.btrfs", "-q"],
        };
        output_of(Command::new(mkfs[0]).args(&mkfs[1..]).arg(&image));
        let volume = Self { image, mount, _scratch: scratch };
        volume.attach();
        volume
    }

    /// The mount point. Checked, so that nothing meant for the volume can reach the host's disk.
    pub fn path(&self) -> &Path {
        assert!(self.is_mounted(), "the volume is not mounted");
        &self.mount
    }

    fn is_mounted(&self) -> bool {
        let device = |path: &Path| fs::metadata(path).map(|it| it.dev()).ok();
        device(&self.mount) != device(&self.image)
    }

    /// Unmounting detaches the loop device that this attaches.
    fn attach(&self) {
        output_of(Command::new("mount").args(["-o", "loop"]).args([&self.image, &self.mount]));
    }

    /// Stops all I/O, and flushes neither data nor the file system's journal: ioctl 0x8004587D
    /// with flag 2, which ext4 shares with XFS.
    pub fn cut_power(&self) {
        output_of(Command::new("xfs_io").args(["-x", "-c", "shutdown"]).arg(self.path()));
    }

    /// Forgets the page cache, and has the file system recover.
    pub fn remount(&self) {
        output_of(Command::new("umount").arg(&self.mount));
        self.attach();
    }

    /// Has a file called `name` take all the free space but `bytes`.
    pub fn leave_free(&self, name: &str, bytes: u64) {
        let space = rustix::fs::statvfs(self.path()).expect("measure the volume");
        let length = (space.f_bavail * space.f_frsize - bytes).to_string();
        output_of(Command::new("fallocate").args(["-l", &length]).arg(self.path().join(name)));
    }

    /// Appends to a file called `name` until not one more block fits.
    pub fn fill(&self, name: &str) {
        let opened = File::options().create(true).append(true).open(self.path().join(name));
        let mut file = opened.expect("open the filler");
        for bytes in [1 << 20, 4 << 10, 4 << 10] {
            let zeros = vec![0; bytes];
            let refusal = std::iter::repeat_with(|| file.write_all(&zeros)).find_map(Result::err);
            assert_eq!(refusal.map(|it| it.kind()), Some(ErrorKind::StorageFull));
            // Writing back returns what the file system had set aside in excess.
            file.sync_all().expect("sync the filler");
        }
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        // Lazily, so that it goes even if something still has a file open.
        let _ = Command::new("umount").arg("--lazy").arg(&self.mount).status();
    }
}
