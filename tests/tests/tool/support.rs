//! Runs the tool, and makes stores for it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value as Json;
use tempfile::TempDir;
use thalweg_tests::{Client, Daemon, tool_binary};

/// Small files, and checkpoints only when a test asks for one.
#[rustfmt::skip]
const STORAGE: &[&str] = &[
    "--block-bytes", "256",
    "--segment-run-bytes", "512",
    "--segment-max-bytes", "4096",
    "--log-file-bytes", "16384",
    "--log-max-bytes", "1048576",
    "--checkpoint-interval", "1h",
];

thread_local! {
    /// Where exports keep their ledgers. Each test has a thread, and so a folder, of its own.
    static STATE_HOME: TempDir = tempfile::tempdir().unwrap();
}

/// The tool, apart from the files and the password of whoever runs the tests.
pub fn tool_command() -> Command {
    let mut command = Command::new(tool_binary());
    command.env("XDG_STATE_HOME", STATE_HOME.with(|it| it.path().to_owned()));
    command.env_remove("REDISCLI_AUTH");
    command
}

/// How a run of the tool ended.
#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Self {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input).unwrap();
        stdin.rewind().unwrap();
        Self::ended(tool_command().args(arguments).stdin(stdin).output().unwrap())
    }

    pub fn ended(output: Output) -> Self {
        Self {
            code: output.status.code().expect("an exit code"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn warns(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The milliseconds of each ID in a dump.
    pub fn ids(&self) -> Vec<u64> {
        let entries = self.stdout.lines().map(|line| serde_json::from_str::<Json>(line).unwrap());
        entries.map(|entry| ms(&entry["id"])).collect()
    }
}

#[track_caller]
pub fn ms(id: &Json) -> u64 {
    id.as_str().unwrap().split('-').next().unwrap().parse().unwrap()
}

/// Runs `line`, split at spaces, with `DIR` standing for `dir`.
pub fn tool(dir: &Path, line: &str, input: &[u8]) -> Run {
    let words = line.split(' ').map(|word| word.replace("DIR", dir.to_str().unwrap()));
    Run::of(&words.collect::<Vec<_>>(), input)
}

pub fn append(client: &mut Client, key: &str, ids: impl Iterator<Item = u64>) {
    let price = |id: u64| id.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let replies = client.pipeline(ids.map(|id| format!("XADD {key} {id} price {}", price(id))));
    assert!(!replies.iter().any(|reply| reply.is_error()));
}

/// Every file, by its path inside `dir`.
pub fn image_of(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let (mut folders, mut files) = (vec![dir.to_owned()], BTreeMap::new());
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().unwrap().map(|it| it.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else {
                let name = path.strip_prefix(dir).unwrap();
                files.insert(name.to_owned(), fs::read(&path).unwrap());
            }
        }
    }
    files
}

/// A store that no daemon has open.
pub struct Store(TempDir);

impl Store {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Killed, with segments, a tail block, a group, and more of each in the log.
    ///
    /// `ticks` has 11 to 620 but for 300; `alerts` has 13 to 15 pending, the last
    /// of them released; `small` has 1 to 3; database 2 has `other`.
    pub fn sample() -> Self {
        let store = Self::empty();
        let daemon = store.start();
        let mut client = daemon.client();
        append(&mut client, "ticks", 1..=600);
        append(&mut client, "small", 1..=3);
        // Otherwise the entries that go next would never be stored.
        client.ok("SAVE");
        client.ok("XTRIM ticks MINID 11");
        client.ok("XDEL ticks 300");
        client.ok("XGROUP CREATE ticks alerts 0");
        client.ok("XREADGROUP GROUP alerts ana COUNT 4 STREAMS ticks >");
        client.ok("XACK ticks alerts 11");
        client.ok("SAVE");
        (601..=620).for_each(|id| append(&mut client, "ticks", id..=id));
        client.ok("XREADGROUP GROUP alerts bo COUNT 1 STREAMS ticks >");
        client.ok("XACK ticks alerts 12");
        client.ok("XCLAIM ticks alerts bo 0 14");
        client.ok("XNACK ticks alerts FAIL IDS 1 15");
        client.ok("SELECT 2");
        append(&mut client, "other", 7..=7);
        store
    }

    pub fn ticks() -> Vec<u64> {
        (11..=620).filter(|id| *id != 300).collect()
    }

    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    pub fn start(&self) -> Daemon {
        Daemon::start_in(self.dir(), STORAGE)
    }

    pub fn tool(&self, line: &str) -> Run {
        tool(self.dir(), line, b"")
    }

    /// Every file, by its path inside the store.
    pub fn image(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        image_of(self.dir())
    }

    /// The paths inside the store that end with `kind`, in order.
    pub fn files(&self, kind: &str) -> Vec<String> {
        let paths = self.image().into_keys().map(|it| it.display().to_string());
        paths.filter(|it| it.ends_with(kind)).collect()
    }

    /// The rows of `inspect` for one file.
    pub fn parts(&self, file: &str, kind: &str) -> Vec<Json> {
        let report = self.tool(&format!("inspect DIR/{file} --json")).json();
        let parts = report["parts"].as_array().unwrap().iter();
        parts.filter(|it| it["part"] == kind).cloned().collect()
    }

    /// Flips a bit in the last byte of a row of `inspect`.
    pub fn harm(&self, file: &str, part: &Json) {
        let end = part["offset"].as_u64().unwrap() + part["length"].as_u64().unwrap();
        let mut bytes = fs::read(self.dir().join(file)).unwrap();
        bytes[end as usize - 1] ^= 4;
        fs::write(self.dir().join(file), bytes).unwrap();
    }

    pub fn remove(&self, kind: &str) {
        for file in self.files(kind) {
            fs::remove_file(self.dir().join(file)).unwrap();
        }
    }
}
