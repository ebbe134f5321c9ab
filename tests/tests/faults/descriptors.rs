//! The store outlives a time in which it can open no file.

use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use thalweg_tests::{Daemon, TINY_STORAGE, wait_until};

use crate::ledger::Ledger;

#[test]
fn without_descriptors_the_store_refuses_what_needs_one_and_then_recovers() {
    let mut daemon = Daemon::start(TINY_STORAGE);
    let mut ticks = Ledger::new("ticks", 1000);
    ticks.append(&mut daemon.client(), 50);
    daemon.client().ok("XGROUP CREATE ticks g 0");
    assert!(daemon.terminate().success());
    daemon.restart();
    let mut client = daemon.client();
    client.ok("PING");

    let pid = Pid::from_raw(daemon.pid() as i32);
    let none = Rlimit { current: Some(3), ..getrlimit(Resource::Nofile) };
    let plenty = prlimit(pid, Resource::Nofile, none).unwrap();
    let is_refusal = |error: &str| error.contains("Too many open files");
    for command in ["XRANGE ticks - +", "XREADGROUP GROUP g c STREAMS ticks >"] {
        assert!(is_refusal(client.run(command).error()), "{command}");
    }
    // The log's files are open already, so appends go on until they are full.
    ticks.append(&mut client, 1);
    let refusal = ticks.append_until_refused(&mut client);
    assert!(is_refusal(&refusal), "{refusal}");
    assert!(client.run("SAVE").is_error());
    ticks.trim_to(&mut client, ticks.live.end - 11);

    prlimit(pid, Resource::Nofile, plenty).unwrap();
    wait_until("appends to resume", || ticks.try_append(&mut client).is_ok());
    ticks.check(&mut client);
    assert_eq!(
        client.ok("XREADGROUP GROUP g c COUNT 1 STREAMS ticks >")[0][1][0][0].text(),
        "11-0"
    );
    client.ok("SAVE");
    daemon.restart();
    ticks.check(&mut daemon.client());
}
