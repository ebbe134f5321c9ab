//! Readiness on a real file system that fills up or stops answering.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::thread::scope;

use thalweg_tests::{Client, Daemon, free_port, output_of, wait_until};

use crate::support::{Files, get};

/// An ext4 image, mounted on a folder of its own.
struct Disk {
    mount: PathBuf,
    _files: Files,
}

/// While this lives, every write to the disk hangs.
struct Frozen<'a>(&'a Disk);

impl Disk {
    fn new() -> Self {
        let files = Files::new();
        let (image, mount) = (files.path("image"), PathBuf::from(files.path("mount")));
        File::create(&image).and_then(|file| file.set_len(96 << 20)).expect("create the image");
        fs::create_dir(&mount).expect("create the mount point");
        output_of(Command::new("mkfs.ext4").args(["-q", "-m", "0", &image]));
        output_of(Command::new("mount").args(["-o", "loop", &image]).arg(&mount));
        Self { mount, _files: files }
    }

    fn start(&self, http_port: u16, port: u16) -> Daemon {
        let ports = [format!("--http-port={http_port}"), port.to_string()];
        let sizes = ["--log-file-bytes=1mb", "--log-max-bytes=4mb", "--ready-sync-timeout=500ms"];
        let flags = [&[ports[0].as_str(), "--port", &ports[1]], &sizes[..]].concat();
        Daemon::start_in(&self.mount.join("store"), &flags)
    }

    fn freeze(&self) -> Frozen<'_> {
        output_of(Command::new("fsfreeze").arg("--freeze").arg(&self.mount));
        Frozen(self)
    }
}

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        let _ = Command::new("fsfreeze").arg("--unfreeze").arg(&self.0.mount).status();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.mount).status();
    }
}

#[track_caller]
fn wait_for_readiness(port: u16, status: u16, body: &str) {
    wait_until(body, || {
        let response = get(port, "/readyz", None);
        (response.status, response.body.trim()) == (status, body)
    });
    assert_eq!(get(port, "/healthz", None).status, 200);
}

#[test]
#[ignore = "needs root, to mount an image"]
fn readiness_fails_during_recovery_and_no_client_is_accepted() {
    let (disk, http_port, port) = (Disk::new(), free_port(), free_port());
    disk.start(0, 0).client().ok("XADD s * a b");
    scope(|threads| {
        let frozen = disk.freeze();
        let starting = threads.spawn(|| disk.start(http_port, port));
        wait_until("the HTTP port", || TcpStream::connect(("127.0.0.1", http_port)).is_ok());
        wait_for_readiness(http_port, 503, "recovering");
        assert_eq!(get(http_port, "/metrics", None).metric("thalweg_ready"), Some(0.0));
        assert!(Client::try_connect(port).is_err());
        drop(frozen);
        let daemon = starting.join().unwrap();
        wait_for_readiness(http_port, 200, "ready");
        assert_eq!(daemon.client().run("XLEN s").integer(), 1);
    });
}

#[test]
#[ignore = "needs root, to mount an image"]
fn readiness_fails_on_a_hung_sync_and_metrics_still_answer() {
    let disk = Disk::new();
    let daemon = disk.start(0, 0);
    let (http_port, mut client) = (daemon.named_port("http_port"), daemon.client());
    client.ok("XADD s * a b");
    let frozen = disk.freeze();
    client.send_line("XADD s * a b");
    wait_for_readiness(http_port, 503, "a sync is hung");
    assert!(get(http_port, "/metrics", None).metric("thalweg_sync_running_seconds") > Some(0.5));
    drop(frozen);
    assert!(!client.read().is_error());
    wait_for_readiness(http_port, 200, "ready");
}

#[test]
#[ignore = "needs root, to mount an image"]
fn readiness_fails_on_a_full_disk_until_there_is_room_again() {
    let disk = Disk::new();
    let daemon = disk.start(0, 0);
    let (http_port, filler) = (daemon.named_port("http_port"), disk.mount.join("filler"));
    wait_for_readiness(http_port, 200, "ready");
    let mut file = File::create(&filler).unwrap();
    while file.write_all(&[1; 1 << 16]).is_ok() {}
    drop(file);
    wait_for_readiness(http_port, 503, "the disk is full");
    fs::remove_file(filler).unwrap();
    wait_for_readiness(http_port, 200, "ready");
    daemon.client().ok("XADD s * a b");
}
