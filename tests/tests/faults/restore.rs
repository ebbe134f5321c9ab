//! A restore of a whole store, cut short at each call that changes or syncs anything.

use std::path::Path;
use std::process::{Command, Stdio};

use thalweg_tests::{
    Daemon, Format, TINY_STORAGE, Value, Volume, append_noise, server_binary, tool_binary,
};

/// As patterns of `strace`, which counts each call by itself.
const CALLS: [&str; 5] = ["mkdir", "copy_file_range", "fsync", "rename", "unlink"];

/// The tool is killed as it begins its `nth` such call. Says whether it got to its end first.
fn restore_until(call: &str, nth: u32, backup: &Path, to: &Path) -> bool {
    let mut strace = Command::new("strace");
    strace.args(["-e", &format!("trace=/^{call}")]);
    strace.args(["-e", &format!("inject=/^{call}:signal=KILL:when={nth}")]);
    strace.arg(tool_binary()).arg("restore").arg(backup).arg("--to").arg(to);
    let output = strace.output().unwrap();
    let trace = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() || trace.contains("killed by SIGKILL"), "{trace}");
    output.status.success()
}

fn exit_code(command: &mut Command) -> Option<i32> {
    command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().code()
}

fn contents(daemon: &Daemon) -> Vec<Value> {
    daemon.client().pipeline(["XRANGE ticks - +", "XPENDING ticks alerts", "GET text"])
}

#[test]
#[ignore = "needs root and strace"]
fn a_restore_that_is_cut_leaves_a_whole_store_or_none() {
    let (folder, disk) = (tempfile::tempdir().unwrap(), Volume::new(Format::Ext4));
    let flags = ["--backup-dir", folder.path().to_str().unwrap()];
    let original = Daemon::start(&[TINY_STORAGE, &flags].concat());
    let mut client = original.client();
    append_noise(&mut client, "ticks", 1..101);
    client.pipeline(["XGROUP CREATE ticks alerts 0", "XREADGROUP GROUP alerts a STREAMS ticks >"]);
    client.pipeline(["SET text hello", "BACKUP monday"]);
    let (backup, expected) = (folder.path().join("monday"), contents(&original));

    // A kill keeps all that was done, and a power cut only what was synced.
    let mut copies = Vec::new();
    let cuts = CALLS.map(|call| (call, false)).into_iter().chain([("fsync", true)]);
    for (call, cuts_power) in cuts {
        for nth in 1.. {
            let to = disk.path().join(format!("{call}-{nth}-{cuts_power}"));
            let is_done = restore_until(call, nth, &backup, &to);
            if cuts_power {
                disk.cut_power();
                disk.remount();
            }
            copies.push((to, is_done));
            if is_done {
                assert!(nth > 1, "the tool makes no call of {call}");
                break;
            }
        }
    }

    let mut unfinished = 0;
    for (to, is_done) in &copies {
        let is_store = to.join("MANIFEST").exists();
        assert!(is_store || !is_done, "{to:?}");
        if !is_store && to.read_dir().is_ok_and(|mut it| it.next().is_some()) {
            let mut daemon = Command::new("timeout");
            daemon.arg("60").arg(server_binary()).args(["--port", "0", "--dir"]).arg(to);
            assert_eq!(exit_code(&mut daemon), Some(1), "{to:?}");
            unfinished += 1;
        }
        let mut rerun = Command::new(tool_binary());
        rerun.arg("restore").arg(&backup).arg("--to").arg(to);
        assert_eq!(exit_code(&mut rerun), Some(if is_store { 2 } else { 0 }), "{to:?}");
        assert_eq!(contents(&Daemon::start_in(to, &["--read-only"])), expected, "{to:?}");
    }
    assert!(unfinished > copies.len() / 2, "{unfinished} of {}", copies.len());
}
