//! A real file system on a loop device, which a test may fill, freeze or cut off. It needs root.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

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
    _scratch: [TempDir; 2],
}

impl Volume {
    /// The smallest that XFS allows. The image is sparse.
    const BYTES: u64 = 300 << 20;

    pub fn new(format: Format) -> Self {
        Self::with_image_in(&std::env::temp_dir(), format)
    }

    /// A volume whose image is on `disk`. Once that has lost its power, writes to this one still
    /// reach the page cache, and syncs fail. Drop this one first.
    pub fn on(disk: &Self, format: Format) -> Self {
        Self::with_image_in(disk.path(), format)
    }

    fn with_image_in(folder: &Path, format: Format) -> Self {
        let scratch = [folder, &std::env::temp_dir()].map(|parent| {
            TempDir::with_prefix_in("thalweg-volume-", parent).expect("create a temporary folder")
        });
        let (image, mount) = (scratch[0].path().join("image"), scratch[1].path().join("mount"));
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
        device(&self.mount) != self.mount.parent().and_then(device)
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

    /// Has every write hang, until the result is dropped. A process whose write hangs cannot be
    /// killed, so drop the result before whatever runs on the volume.
    pub fn freeze(&self) -> Frozen {
        // The shell thaws the volume when its input closes, and so even if the test is killed.
        let script = r#"fsfreeze -f "$0" && { trap '' PIPE; echo; read _; fsfreeze -u "$0"; }"#;
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).arg(self.path()).process_group(0);
        let spawned = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut frozen = Frozen(spawned.expect("run fsfreeze"));
        let output = frozen.0.stdout.as_mut().expect("a pipe");
        output.read_exact(&mut [0]).expect("freeze the volume");
        frozen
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

/// Keeps a volume frozen.
#[must_use]
pub struct Frozen(Child);

impl Drop for Frozen {
    fn drop(&mut self) {
        // This closes the shell's input first.
        let _ = self.0.wait();
    }
}
