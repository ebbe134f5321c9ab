//! Replacing the open store without a restart.

use std::collections::BTreeSet;
use std::fs;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::scope;
use std::time::Instant;

use thalweg_tests::{
    Client, Daemon, PATIENCE, Signal, TINY_STORAGE, Value, encode_command, wait_until,
};

use crate::support::{Files, assert_contains, get, reload, signed_in, user};

pub fn start(files: &Files, flags: &[&str]) -> Daemon {
    Daemon::start_with(&files.store(), flags, |command| {
        command.env("TEST_THALWEG_REPLACE_STORE", "1");
    })
}

fn signal_and_wait(daemon: &mut Daemon, signal: Signal, line: &str) {
    let before = daemon.log().matches(line).count();
    daemon.signal(signal);
    wait_until(line, || daemon.log().matches(line).count() > before);
}

pub fn close(daemon: &mut Daemon) {
    signal_and_wait(daemon, Signal::USR1, "the store is closed");
}

pub fn reopen(daemon: &mut Daemon) {
    signal_and_wait(daemon, Signal::USR2, "the store is open again");
}

/// Waits until the daemon has no descriptor and no mapping inside its store's folder.
fn wait_for_release(daemon: &Daemon) {
    let (process, dir) = (format!("/proc/{}", daemon.pid()), daemon.dir());
    wait_until("the old store's files to be released", || {
        let descriptors = fs::read_dir(format!("{process}/fd")).expect("list the descriptors");
        let mut targets = descriptors.filter_map(|it| fs::read_link(it.ok()?.path()).ok());
        let maps = fs::read_to_string(format!("{process}/maps")).expect("read the mappings");
        !targets.any(|it| it.starts_with(dir)) && !maps.contains(&*dir.to_string_lossy())
    });
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build replaces its store on a signal")]
fn under_load_no_acknowledged_write_is_lost_and_no_client_gets_an_error() {
    const WRITERS: usize = 4;
    let files = Files::new();
    let flags = [TINY_STORAGE, &["--http-port", "0", "--notify-keyspace-events", "KEA"]].concat();
    let mut daemon = start(&files, &flags);
    let (port, http_port) = (daemon.port(), daemon.named_port("http_port"));
    daemon.client().ok("XGROUP CREATE a g 0 MKSTREAM");
    let (is_over, writes, started) = (AtomicBool::new(false), AtomicUsize::new(0), Instant::now());
    let goes_on = || !is_over.load(SeqCst) && started.elapsed() < 2 * PATIENCE;

    // Sends `commands(n)` for n = 0, 1, ..., and returns each n that got all its replies.
    let load = |commands: &dyn Fn(usize) -> Vec<String>| {
        let (mut client, mut acknowledged) = (Client::connect(port), Vec::new());
        for n in (0..).take_while(|_| goes_on()) {
            let lines = commands(n);
            let encode = |line: &String| encode_command(&Vec::from_iter(line.split(' ')));
            let sent = client.try_send_raw(&Vec::from_iter(lines.iter().flat_map(encode)));
            let check = |reply: Value| assert!(!reply.is_error(), "{lines:?} gave {reply}");
            match sent.and_then(|()| lines.iter().try_for_each(|_| client.try_read().map(check))) {
                Ok(()) => acknowledged.push(n),
                Err(_closed) => client = Client::connect(port),
            }
        }
        acknowledged
    };
    let acknowledged: Vec<Vec<usize>> = scope(|threads| {
        let (load, writes) = (&load, &writes);
        let writers = Vec::from_iter((0..WRITERS).map(|writer| {
            threads.spawn(move || {
                load(&|n| {
                    writes.fetch_add(1, SeqCst);
                    let append = |key| format!("XADD {key} * n {writer}-{n}");
                    vec!["MULTI".into(), append("a"), append("b"), "EXEC".into()]
                })
            })
        }));
        for line in ["XREADGROUP GROUP g c BLOCK 50 STREAMS a >", "XRANGE a - + COUNT 500", "SAVE"]
        {
            threads.spawn(move || load(&|_| vec![line.to_owned()]));
        }
        threads.spawn(|| {
            while goes_on() {
                assert_eq!(get(http_port, "/metrics", None).status, 200);
                let page = get(http_port, "/stream?stream=a", None);
                assert!([200, 503].contains(&page.status), "{}", page.body);
            }
        });
        for _ in 0..8 {
            let before = writes.load(SeqCst);
            wait_until("more writes", || writes.load(SeqCst) > before + 50);
            close(&mut daemon);
            wait_for_release(&daemon);
            reopen(&mut daemon);
        }
        is_over.store(true, SeqCst);
        writers.into_iter().map(|writer| writer.join().unwrap()).collect()
    });

    let [a, b] = ["a", "b"].map(|key| {
        let entries = daemon.client().ok(&format!("XRANGE {key} - +"));
        Vec::from_iter(entries.items().iter().map(|entry| entry[1][1].text().to_owned()))
    });
    assert_eq!(a, b, "a transaction was cut in half");
    let stored = BTreeSet::from_iter(&a);
    assert_eq!(stored.len(), a.len());
    assert!(acknowledged.iter().flatten().count() > 300);
    for (writer, numbers) in acknowledged.iter().enumerate() {
        assert!(numbers.iter().all(|n| stored.contains(&format!("{writer}-{n}"))));
    }
    assert!(daemon.terminate().success());
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build replaces its store on a signal")]
fn everything_follows_a_store_whose_files_were_swapped() {
    let files = Files::new();
    let config = files.write("thalweg.toml", "");
    let mut daemon = start(&files, &["--http-port", "0", "--config", &config]);
    let http_port = daemon.named_port("http_port");
    let mut old = user(&daemon, "ann", "+@all ~* &*");
    old.ok("CONFIG SET notify-keyspace-events Kt stream-idmp-maxsize 7");
    old.pipeline(["XADD former * k v"; 20]);
    old.ok("SAVE");
    let mut blocked = daemon.client();
    blocked.send_line("XREAD BLOCK 0 STREAMS former $");
    old.wait_for_blocked(1);

    close(&mut daemon);
    assert!(old.is_closed() && blocked.is_closed());
    let readiness = get(http_port, "/readyz", None);
    assert_eq!((readiness.status, readiness.body.as_str()), (503, "recovering\n"));
    let metrics = get(http_port, "/metrics", Some("ann:secret"));
    assert_eq!(metrics.metric("thalweg_ready"), Some(0.0));
    assert_eq!(get(http_port, "/streams", None).status, 503);
    // Another daemon can take the lock.
    assert_eq!(Daemon::start_in(&files.store(), &[]).client().ok("XLEN former").integer(), 20);

    fs::remove_dir_all(files.store()).unwrap();
    Daemon::start_in(&files.store(), &[]).client().ok("XADD latter 1-1 k v");
    files.write("thalweg.toml", "[[policy]]\nkeys = 'latter'\nmax_len = 1000");
    reload(&mut daemon, "configuration reloaded");
    let mut early = daemon.client();
    early.send_line("KEYS *");
    reopen(&mut daemon);

    assert_eq!(early.read().to_string(), r#"["latter"]"#);
    early.ok("SUBSCRIBE __keyspace@0__:latter");
    let mut new = signed_in(&daemon, "ann", "secret");
    new.ok("XADD latter 2-1 k v");
    assert_eq!(early.read()[2].text(), "xadd");
    assert_eq!(new.info("rdb_changes_since_last_save").unwrap(), "1");
    assert_eq!(new.ok("XPOLICY GET latter").field("maxlen")[0].integer(), 1000);
    new.ok("XADD fresh * k v");
    assert_eq!(new.ok("XINFO STREAM fresh").field("idmp-maxsize").integer(), 7);
    assert_eq!(get(http_port, "/readyz", None).status, 200);
    // Without users, the pages need no sign-in.
    daemon.client().ok("ACL DELUSER ann");
    for path in ["/metrics", "/streams"] {
        let page = get(http_port, path, None).body;
        assert!(page.contains("latter") && !page.contains("former"), "{page}");
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build replaces its store on a signal")]
fn a_failure_of_the_new_store_stops_the_daemon() {
    let files = Files::new();
    let mut daemon = start(&files, &[]);
    close(&mut daemon);
    reopen(&mut daemon);
    let mut client = daemon.client();
    client.ok("XADD s * k v");
    // A manifest that cannot be renamed into place is in doubt, which stops the store.
    let manifest = files.store().join("MANIFEST");
    fs::remove_file(&manifest).unwrap();
    fs::create_dir(&manifest).unwrap();
    let _answered_or_closed = client.try_call(&["SAVE"]);
    assert_eq!(daemon.wait_for_exit().code(), Some(1));
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build replaces its store on a signal")]
fn a_store_that_does_not_open_again_stops_the_daemon_with_the_reason() {
    let files = Files::new();
    let mut daemon = start(&files, &[]);
    close(&mut daemon);
    fs::write(files.store().join("MANIFEST"), "not a manifest").unwrap();
    daemon.signal(Signal::USR2);
    assert_eq!(daemon.wait_for_exit().code(), Some(1));
    assert_contains(&daemon.log(), "MANIFEST");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build replaces its store on a signal")]
fn sigterm_stops_a_daemon_whose_store_is_closed() {
    let files = Files::new();
    let mut daemon = start(&files, &[]);
    close(&mut daemon);
    assert!(daemon.terminate().success());
}
