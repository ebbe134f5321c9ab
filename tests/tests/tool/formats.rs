//! The tool and the daemon on the stores that the releases wrote.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use thalweg_tests::{Daemon, Value, output_of};

use crate::support::{image_of, tool};

/// Each store in `engine/tests`, with its listing, and a stream of that listing.
const STORES: [(&str, &str, &str); 7] = [
    ("format_1/stores/closed", "contents.txt", "ticks"),
    ("format_1/stores/killed", "contents.txt", "ticks"),
    ("format_2/stores/lone", "lone.txt", "tables"),
    ("format_2/stores/upgraded", "upgraded.txt", "ticks"),
    ("format_2/stores/mirror", "mirror.txt", "orders"),
    ("format_2/stores/leader", "members.txt", "orders"),
    ("format_2/stores/follower", "members.txt", "orders"),
];

/// As a listing shows it.
fn line(entry: &Value) -> String {
    let fields = entry[1].items().chunks(2).map(|it| format!(" {}={}", it[0], it[1]));
    format!("  entry {}{}", entry[0].text(), String::from_iter(fields))
}

#[test]
fn each_is_verified_inspected_and_served() {
    for (store, listing, key) in STORES {
        let store = Path::new(env!("CARGO_MANIFEST_DIR")).join("../engine/tests").join(store);
        let listing = fs::read_to_string(store.with_file_name(listing)).unwrap();
        let is_member = store.join("member").exists();
        if is_member && !cfg!(all(target_os = "linux", target_env = "gnu")) {
            continue;
        }
        let scratch = tempfile::tempdir().unwrap();
        let dir = scratch.path().join("store");
        output_of(Command::new("cp").arg("-R").arg(&store).arg(&dir));
        // Git keeps no empty folder.
        ["log", "segments"].iter().for_each(|it| fs::create_dir_all(dir.join(it)).unwrap());
        let before = image_of(&dir);

        tool(&dir, "verify DIR", b"").exits(0);
        let has_header = |it: &&PathBuf| before[*it].starts_with(b"THALWEG");
        for file in before.keys().filter(has_header).filter(|it| !it.starts_with("member")) {
            tool(&dir, &format!("inspect DIR/{}", file.display()), b"").exits(0);
        }
        let (_, stream) = listing.split_once(&format!("stream \"{key}\" in database 0\n")).unwrap();
        let lines = stream.lines().take_while(|it| it.starts_with(' '));
        let served =
            Daemon::start_in(&dir, &["--read-only"]).client().ok(&format!("XRANGE {key} - +"));
        assert_eq!(
            Vec::from_iter(served.items().iter().map(line)),
            Vec::from_iter(lines.filter(|it| it.starts_with("  entry ")))
        );
        assert!(image_of(&dir) == before, "{} has changed", store.display());

        // Until then the tool reads only a member's checkpoint.
        if is_member {
            tool(&dir, "detach DIR --yes", b"").exits(0);
        }
        let verified = tool(&dir, "verify DIR --json", b"").exits(0).json();
        assert_eq!(verified["entries"], listing.matches("\n  entry ").count());
    }
}
