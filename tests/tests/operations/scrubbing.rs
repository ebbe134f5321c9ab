//! Scrubbing on a lone daemon. The simulation covers every kind of file, and races.

use std::fs;

use thalweg_tests::{
    Client, Daemon, EAGER_SCRUBBING, TINY_STORAGE, append_noise, files_ending, flip_bit, wait_until,
};

use crate::support::{assert_contains, get};

fn number(client: &mut Client, field: &str) -> u64 {
    client.info(field).expect(field).parse().expect("a number")
}

#[track_caller]
fn wait_for_counts(client: &mut Client, found: u64, damaged: u64) {
    wait_until(&format!("{found} findings, of which {damaged} remain"), || {
        ["scrub_findings", "scrub_damaged_files"].map(|it| number(client, it)) == [found, damaged]
    });
}

fn start(flags: &[&str]) -> Daemon {
    Daemon::start(&[TINY_STORAGE, EAGER_SCRUBBING, flags].concat())
}

#[test]
fn rot_in_cold_entries_is_reported_everywhere_until_they_are_trimmed() {
    let mut daemon = start(&["--http-port=0"]);
    append_noise(&mut daemon.client(), "ticks", 1..1000);
    let segment = files_ending(&daemon.dir().join("segments"), ".seg").remove(0);
    flip_bit(&segment, 1000);
    let blame = format!("{} is damaged at offset", segment.display());
    for _ in 0..2 {
        let (mut client, port) = (daemon.client(), daemon.named_port("http_port"));
        wait_for_counts(&mut client, 1, 1);
        assert_contains(&client.info("scrub_damage0").expect("a finding"), &blame);
        assert_eq!(daemon.log().matches(&blame).count(), 1);
        let metrics = get(port, "/metrics", None);
        assert_eq!(metrics.metric("thalweg_scrub_damaged_files"), Some(1.0));
        assert_eq!(metrics.metric("thalweg_scrub_findings_total"), Some(1.0));
        let page = get(port, "/streams", None).body;
        assert_contains(&page, "Scrubbing has found damage in 1 file.");
        assert_contains(&page, ".seg is damaged at offset");
        daemon.restart();
    }
    let mut client = daemon.client();
    wait_for_counts(&mut client, 1, 1);
    client.ok("XTRIM ticks MINID 500");
    wait_for_counts(&mut client, 1, 0);
    assert_contains(&daemon.log(), "is gone");
    assert!(!get(daemon.named_port("http_port"), "/streams", None).body.contains("Scrubbing"));
}

#[test]
fn a_segment_that_has_lost_no_entry_is_written_anew() {
    let mut daemon = start(&[]);
    let mut client = daemon.client();
    append_noise(&mut client, "ticks", 1..3000);
    let entries = client.ok("XRANGE ticks - +");
    let segments = files_ending(&daemon.dir().join("segments"), ".seg");
    // The header, the label, the index and the footer.
    for (found, (segment, offset)) in (1..).zip(segments.iter().zip([20, 50, -40, -1])) {
        flip_bit(segment, offset);
        wait_for_counts(&mut client, found, 0);
        wait_until("the old file to go", || !segment.exists());
    }
    daemon.restart();
    assert_eq!(daemon.client().ok("XRANGE ticks - +"), entries);
}

#[test]
fn a_segment_that_has_lost_entries_is_left_as_it_is() {
    let daemon = start(&[]);
    let mut client = daemon.client();
    append_noise(&mut client, "ticks", 1..1000);
    let segments = files_ending(&daemon.dir().join("segments"), ".seg");
    [1000, -20].into_iter().for_each(|offset| flip_bit(&segments[0], offset));
    fs::remove_file(&segments[1]).expect("remove a segment");
    wait_for_counts(&mut client, 2, 2);
    assert_contains(&client.info("scrub_damage1").expect("a finding"), "the file is missing");
    assert!(segments[0].exists());
    flip_bit(&segments[0], 1000);
    wait_for_counts(&mut client, 2, 1);
}

#[test]
fn a_log_that_was_cut_short_loses_nothing() {
    let mut daemon = start(&["--checkpoint-interval=1h"]);
    let mut client = daemon.client();
    client.ok("XADD s 1 only in-the-log");
    let logs = files_ending(&daemon.dir().join("log"), ".log");
    fs::write(&logs[0], "").expect("empty the file");
    wait_for_counts(&mut client, 1, 0);
    client.ok("XADD s 2 a b");
    daemon.restart();
    assert_eq!(daemon.client().ok("XLEN s").integer(), 2);
}

#[test]
fn what_memory_holds_is_written_again() {
    let mut daemon = start(&["--checkpoint-interval=1h"]);
    let mut client = daemon.client();
    client.pipeline(["XADD s 1 a b", "XGROUP CREATE s g 0", "XREADGROUP GROUP g c STREAMS s >"]);
    client.pipeline(["SET k v", "SAVE"]);
    let files =
        [("journals", ".catalog"), ("journals", ".pel"), ("journals", ".values"), ("", "MANIFEST")];
    for (found, (folder, ending)) in (1..).zip(files) {
        flip_bit(&files_ending(&daemon.dir().join(folder), ending).pop().expect("a file"), -1);
        wait_for_counts(&mut client, found, 0);
    }
    client.ok("XADD s 2 only in-the-log");
    for path in files_ending(&daemon.dir().join("log"), ".log") {
        let bytes = fs::read(&path).expect("read the log");
        let at = bytes.windows(10).position(|it| it == b"in-the-log");
        at.inspect(|at| flip_bit(&path, *at as i64));
    }
    wait_for_counts(&mut client, 5, 0);

    let before = client.pipeline(["XINFO STREAM s FULL", "GET k"]);
    daemon.restart();
    assert_eq!(daemon.client().pipeline(["XINFO STREAM s FULL", "GET k"]), before);
}

#[test]
fn a_pass_goes_on_where_a_restart_or_a_pause_left_it() {
    let mut daemon = start(&["--scrub-rate=0"]);
    let mut client = daemon.client();
    append_noise(&mut client, "ticks", 1..6000);
    assert_eq!(number(&mut client, "scrub_read_bytes"), 0);
    client.ok("CONFIG SET scrub-rate 500kb");
    wait_until("some segments", || number(&mut client, "scrub_read_bytes") > 30_000);
    client.ok("CONFIG SET scrub-rate 1");
    assert_eq!(number(&mut client, "scrubbing"), 1);
    assert!(daemon.terminate().success());

    // The pass has been past the first of these, so it finds only the second.
    let segments = files_ending(&daemon.dir().join("segments"), ".seg");
    let ahead = &segments[segments.len() - 2];
    [&segments[0], ahead].into_iter().for_each(|it| flip_bit(it, 1000));
    daemon.restart();
    let mut client = daemon.client();
    client.ok("CONFIG SET scrub-rate 1gb");
    wait_for_counts(&mut client, 2, 2);
    let log = daemon.log();
    let position = |it: &std::path::Path| log.find(&*it.to_string_lossy()).expect("a line");
    assert!(position(ahead) < position(&segments[0]), "{log}");
    assert_ne!(number(&mut client, "last_scrub_time"), 0);
}

#[test]
fn writes_deletes_and_checkpoints_cause_no_finding() {
    let daemon = start(&["--scrub-interval=1ms"]);
    let mut client = daemon.client();
    for round in 0..60 {
        append_noise(&mut client, &format!("s{}", round % 3), round * 200 + 1..round * 200 + 201);
        let deleted = String::from_iter((2..190).map(|it| format!(" {}", round * 200 + it)));
        client.ok(&format!("XDEL s{}{deleted}", round % 3));
        client.pipeline(["XTRIM s0 MAXLEN 20", "DEL s1", "INCR n", "XADD small MAXLEN 2 * a b"]);
    }
    wait_until("a pass", || number(&mut client, "last_scrub_time") > 0);
    assert_eq!(number(&mut client, "scrub_findings"), 0);
    assert!(!daemon.log().contains("scrubbing"), "{}", daemon.log());
}
