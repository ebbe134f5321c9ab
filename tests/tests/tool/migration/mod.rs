//! `import`, `export` and `check`. A daemon stands in for Redis, but for the tests in `redis`.

mod fixture;
mod redis;
mod relay;

use std::fs;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;
use thalweg_tests::{Client, Daemon, free_port, wait_until};

use self::fixture::{STREAMS, describe, export, fill, fill_released, import, results};
use self::relay::relay;
use crate::support::{Run, Store, append};

#[test]
fn a_round_trip_keeps_everything_and_a_rerun_skips_it() {
    let (origin, store, back) = (Daemon::start(&[]), Store::empty(), Daemon::start(&[]));
    fill(&mut origin.client());
    fill_released(&mut origin.client());
    for result in ["copied", "skipped"] {
        assert_eq!(results(&import(&store, origin.port(), "").exits(0)), [result; STREAMS]);
        let image = store.image();
        assert_eq!(results(&export(&store, back.port(), "").exits(0)), [result; STREAMS]);
        assert!(store.image() == image);
    }
    assert_eq!(describe(&mut back.client()), describe(&mut origin.client()));
    store.tool("verify DIR").exits(0);

    let daemon = store.start();
    import(&store, origin.port(), "").exits(2).warns("holds the store");
    export(&store, back.port(), "").exits(0);
    for line in ["XREADGROUP GROUP billing ana STREAMS orders 0", "XADD empty 1-* a b"] {
        assert_eq!(daemon.client().ok(line), origin.client().ok(line));
    }
}

#[test]
fn an_unrelated_stream_is_left_alone() {
    let (server, store) = (Daemon::start(&[]), Store::empty());
    let (daemon, mut client) = (store.start(), server.client());
    for key in ["a", "b"] {
        daemon.client().ok(&format!("XADD {key} 1 side store"));
    }
    client.ok("XADD a 1 side server");
    client.ok("XADD b:thalweg-unfinished 1 side server");
    drop(daemon);
    let before = (describe(&mut client), store.tool("dump DIR a").stdout);
    assert_eq!(results(&export(&store, server.port(), "").exits(1)), ["conflict"; 2]);
    let report = import(&store, server.port(), "").exits(1).json();
    assert_eq!(report["streams"][0]["reason"], "not overwritten: entries");
    assert_eq!((describe(&mut client), store.tool("dump DIR a").stdout), before);
}

#[test]
fn an_interrupted_move_shows_no_partial_stream_and_is_redone() {
    let (origin, store, back) = (Daemon::start(&[]), Store::empty(), Daemon::start(&[]));
    append(&mut origin.client(), "a", 1..=3);
    append(&mut origin.client(), "b", 1..=3000);
    import(&store, relay(origin.port(), "XRANGE", 4, || false), "").exits(2);
    store.tool("dump DIR b").exits(2);
    assert!(!store.tool("dump DIR b:thalweg-unfinished").ids().is_empty());
    assert_eq!(results(&import(&store, origin.port(), "").exits(0)), ["skipped", "copied"]);
    store.tool("dump DIR b:thalweg-unfinished").exits(2);

    export(&store, relay(back.port(), "XADD", 2500, || false), "").exits(2);
    assert_eq!(back.client().ok("EXISTS b").integer(), 0);
    assert_eq!(back.client().ok("EXISTS b:thalweg-unfinished").integer(), 1);
    assert_eq!(results(&export(&store, back.port(), "").exits(0)), ["skipped", "copied"]);
    assert_eq!(describe(&mut back.client()), describe(&mut origin.client()));
}

#[test]
fn a_stream_that_changes_is_reported_and_redone() {
    // The first XRANGE is the copy's, and the second the comparison's.
    for nth in [1, 2] {
        for change in ["XADD s 9 a b", "XDEL s 2", "XACK s g 1", "EXPIRE s 9999"] {
            let (origin, store) = (Daemon::start(&[]), Store::empty());
            let mut client = origin.client();
            append(&mut client, "s", 1..=3);
            client.ok("XGROUP CREATE s g 0");
            client.ok("XREADGROUP GROUP g ana STREAMS s >");
            let port = relay(origin.port(), "XRANGE", nth, move || !client.ok(change).is_nil());
            assert_eq!(results(&import(&store, port, "").exits(1)), ["changed"]);
            assert_eq!(results(&import(&store, origin.port(), "").exits(0)), ["copied"]);
        }
    }
}

#[test]
fn a_stale_copy_is_removed_unless_a_client_has_written_to_it() {
    for (during_the_comparison, length) in [("PING", 0), ("XADD s 7 only here", 4)] {
        let (store, back) = (Store::empty(), Daemon::start(&[]));
        let daemon = store.start();
        let (mut source, mut target) = (daemon.client(), back.client());
        append(&mut source, "s", 1..=3);
        let port = relay(back.port(), "RENAMENX", 1, move || !source.ok("XADD s 9 a b").is_nil());
        let port = relay(port, "XRANGE", 1, move || !target.ok(during_the_comparison).is_nil());
        assert_eq!(results(&export(&store, port, "").exits(1)), ["changed"]);
        assert_eq!(back.client().ok("XLEN s").integer(), length);
    }
}

#[test]
fn idempotency_settings_are_listed_as_omitted() {
    let (origin, store) = (Daemon::start(&[]), Store::empty());
    let fill = |client: &mut Client| {
        ["usual", "longer", "larger"].iter().for_each(|key| append(client, key, 1..=1));
        client.ok("XCFGSET longer IDMP-DURATION 3600");
        client.ok("XCFGSET larger IDMP-MAXSIZE 5000");
    };
    let omitted = json!(["the idempotency settings (XCFGSET) of 2 streams"]);
    fill(&mut origin.client());
    assert_eq!(import(&Store::empty(), origin.port(), "").exits(0).json()["omitted"], omitted);
    fill(&mut store.start().client());
    assert_eq!(export(&store, Daemon::start(&[]).port(), "").exits(0).json()["omitted"], omitted);
}

#[test]
fn the_comparison_finds_a_copy_that_differs() {
    let (store, back) = (Store::sample(), Daemon::start(&[]));
    let mut client = back.client();
    // The second INFO opens the connection that reads the copies back.
    let port = relay(back.port(), "server", 2, move || {
        client.ok("XCLAIM ticks alerts ana 0 13 RETRYCOUNT 9");
        true
    });
    let run = export(&store, port, "").exits(1);
    assert_eq!(results(&run), ["copied", "differs", "copied"]);
    assert!(run.stdout.contains("pending entries of group"));
}

#[test]
fn a_pattern_and_a_database_select_streams() {
    let (origin, store) = (Daemon::start(&[]), Store::empty());
    let mut client = origin.client();
    append(&mut client, "a0", 1..=1);
    client.ok("SELECT 3");
    append(&mut client, "a3", 1..=1);
    append(&mut client, "b3", 1..=1);
    let run = import(&store, origin.port(), "/3 --db 5 --match a*").exits(0);
    assert!(run.stdout.contains("database 0, which was not asked for"));
    let listed = store.tool("ls DIR --json").json();
    assert_eq!(listed["streams"].as_array().unwrap().len(), 1);
    assert_eq!(store.tool("dump DIR a3 --db 5").ids(), [1]);
    export(&store, origin.port(), "/7 --db 5").exits(0);
    client.ok("SELECT 7");
    assert_eq!(client.ok("XLEN a3").integer(), 1);
}

#[test]
fn an_entry_is_as_old_as_its_id_where_that_is_a_time() {
    let (origin, store) = (Daemon::start(&[]), Store::empty());
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    let mut client = origin.client();
    append(&mut client, "counted", 1..=2);
    append(&mut client, "timed", [now - 7_200_000, now - 60_000].into_iter());
    client.ok("XGROUP CREATE timed g 0");
    client.ok("XREADGROUP GROUP g ana STREAMS timed >");
    import(&store, origin.port(), "").exits(0);
    let daemon = store.start();
    let mut client = daemon.client();
    client.ok("XPOLICY SET counted MAXAGE 3600000");
    client.ok("XPOLICY SET timed MAXAGE 3600000");
    wait_until("retention", || client.ok("XLEN timed").integer() == 1);
    assert_eq!(client.ok("XLEN counted").integer(), 2);
}

#[test]
fn damage_stops_an_export() {
    let (store, back) = (Store::sample(), Daemon::start(&[]));
    let file = store.files(".seg").remove(1);
    store.harm(&file, &store.parts(&file, "block")[0]);
    export(&store, back.port(), "").exits(1).warns("repair");
    assert_eq!(back.client().ok("EXISTS ticks").integer(), 0);
}

#[test]
fn tls_and_passwords_work_and_no_error_shows_the_password() {
    let (files, store) = (tempfile::tempdir().unwrap(), Store::empty());
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let [cert, key] = ["cert", "key"].map(|it| files.path().join(it).display().to_string());
    fs::write(&cert, identity.cert.pem()).unwrap();
    fs::write(&key, identity.signing_key.serialize_pem()).unwrap();
    #[rustfmt::skip]
    let server = Daemon::start(&[
        "--requirepass", "se@cret", "--tls-port", "0",
        "--tls-cert-file", &cert, "--tls-key-file", &key, "--tls-ca-cert-file", &cert,
    ]);
    server.client().pipeline(["AUTH se@cret", "XADD s 1 a b"]);
    let port = server.named_port("tls_port");
    let (trust, identify) = (format!(" --cacert {cert}"), format!(" --cert {cert} --key {key}"));
    let right = format!("rediss://:se%40cret@127.0.0.1:{port}");
    for from in [
        format!("{right}{trust}"),
        format!("{right}{identify}"),
        format!("rediss://:secret@127.0.0.1:{port}{trust}{identify}"),
        format!("redis://:secret@127.0.0.1:{}", free_port()),
        format!("http://:secret@127.0.0.1:{port}"),
    ] {
        let run = store.tool(&format!("import DIR --from {from}")).exits(2);
        assert!(!run.stderr.contains("cret"), "{}", run.stderr);
        assert!(store.image().is_empty());
    }
    store.tool(&format!("import DIR --from {right}{trust}{identify}")).exits(0);
    assert_eq!(store.tool("dump DIR s").ids(), [1]);
}

#[test]
fn check_knows_the_commands_that_the_daemon_has() {
    let daemon = Daemon::start(&[]);
    let listed = daemon.client().ok("COMMAND LIST");
    let mut names: Vec<&str> = listed.items().iter().map(|it| it.text()).collect();
    names.sort_unstable();
    let known = include_str!("../../../../tools/src/commands/served_commands.txt");
    assert_eq!(Vec::from_iter(known.lines()), names);
    Run::of(&["check", &format!("redis://127.0.0.1:{}", daemon.port())], b"").exits(0);
}
