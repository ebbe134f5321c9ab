//! Transactions while no checkpoint can succeed.

use std::fs;

use thalweg_tests::{Daemon, folder_bytes};

#[test]
fn an_exec_that_has_no_room_is_refused_whole_and_the_log_keeps_to_its_limit() {
    let daemon = Daemon::start(&["--log-file-bytes=256kb", "--log-max-bytes=1mb"]);
    let (mut client, segments) = (daemon.client(), daemon.dir().join("segments"));
    client.ok("XADD jobs 1-1 k v");
    client.ok("XGROUP CREATE jobs g 0");
    client.ok("XREADGROUP GROUP g c STREAMS jobs >");
    fs::remove_dir(&segments).unwrap();

    let append = format!("XADD s * v {}", "x".repeat(10_000));
    let mut exec = |commands: &[&str]| {
        client.pipeline([&["MULTI"], commands, &["EXEC"]].concat()).pop().unwrap()
    };
    let replies = Vec::from_iter((0..30).map(|_| exec(&[append.as_str(); 30])));
    let taken = replies.iter().take_while(|reply| !reply.is_error()).count();
    assert!((1..=3).contains(&taken), "{taken} were taken");
    assert!(replies[taken..].iter().all(|it| it.to_string().contains("EXECABORT")));
    assert!(folder_bytes(&daemon.dir().join("log")) <= 1 << 20);

    let finish = [&["XACK jobs g 1-1"], &[append.as_str(); 30][..]].concat();
    assert!(exec(&finish).is_error());
    let reply = exec(&["XLEN s", "XPENDING jobs g - + 1"]);
    assert_eq!(reply.items()[0].integer(), 30 * taken as i64);
    assert_eq!(reply.items()[1].items().len(), 1);

    fs::create_dir(&segments).unwrap();
    assert_eq!(exec(&finish).items()[0].integer(), 1);
}
