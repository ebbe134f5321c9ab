//! Compaction, as an operator sees it. The engine's tests cover the patterns, races and crashes.

use thalweg_tests::{Client, Daemon, TINY_STORAGE, append_noise, files_ending, wait_until};

use crate::support::get;

fn number(client: &mut Client, field: &str) -> i64 {
    client.info(field).expect(field).parse().expect("a number")
}

#[test]
fn a_queue_with_stragglers_gets_its_disk_back_and_says_so() {
    let mut daemon = Daemon::start(&[TINY_STORAGE, &["--http-port=0"]].concat());
    let (mut client, segments) = (daemon.client(), daemon.dir().join("segments"));
    append_noise(&mut client, "jobs", 1..2001);
    client.ok("SAVE");
    let before = client.ok("MEMORY USAGE jobs").integer();
    client.pipeline((1..2001).filter(|id| id % 10 != 1).map(|id| format!("XDEL jobs {id}")));
    let live = client.ok("XRANGE jobs - +");

    let on_disk = || {
        let files = files_ending(&segments, ".seg").into_iter();
        files.filter_map(|it| it.metadata().ok()).map(|it| it.len() as i64).sum::<i64>()
    };
    wait_until("the space to come back", || on_disk() < before / 4);
    wait_until("compaction to end", || number(&mut client, "compacting") == 0);
    assert!(client.ok("MEMORY USAGE jobs").integer() < before / 3);
    assert!(number(&mut client, "compaction_freed_bytes") > before / 2);
    let metrics = get(daemon.named_port("http_port"), "/metrics", None);
    assert!(metrics.metric("thalweg_compactions_total") >= Some(1.0));
    daemon.restart();
    assert_eq!(daemon.client().ok("XRANGE jobs - +"), live);
}
