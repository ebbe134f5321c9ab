//! `import`, `export` and `check`. A daemon stands in for Redis, but for the tests that
//! are ignored.

mod connecting;
mod deployments;
mod fixture;
mod follow;
mod keeping;
mod odd_keys;
mod redis;
mod relay;
mod reruns;

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::json;
use thalweg_tests::{Daemon, wait_until};

use self::fixture::{
    STREAMS, VALUES, describe, export, fill, fill_released, fill_values, import, problems, results,
    values,
};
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
    assert_eq!(store.tool("verify DIR --json").exits(0).json()["streams"], STREAMS);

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
fn values_of_every_type_and_size_go_there_and_back() {
    let (origin, store, back) = (Daemon::start(&[]), Store::empty(), Daemon::start(&[]));
    let mut client = origin.client();
    fill_values(&mut client);
    client.pipeline((0..2500).map(|number| format!("SET many:{number} {number}")));
    for result in ["copied", "skipped"] {
        for run in [import(&store, origin.port(), ""), export(&store, back.port(), "")] {
            let report = run.exits(0).json();
            assert_eq!(report["equal"], VALUES + 2500);
            assert!(report["values"].as_array().unwrap().iter().all(|it| it["result"] == result));
        }
    }
    assert_eq!(values(&mut back.client()), values(&mut client));
    assert_eq!(back.client().ok("PEXPIRETIME hash").integer(), 4_102_444_800_456);
    assert_eq!(back.client().ok("PEXPIRETIME lock").integer(), 4_102_444_800_123);
}

#[test]
fn a_key_that_changes_during_a_run_is_reported() {
    for (change, key) in [
        ("XADD s 9 a b", "s"),
        ("XDEL s 2", "s"),
        ("XACK s g 1", "s"),
        ("EXPIRE s 9999", "s"),
        ("INCR n", "n"),
        ("DEL n", "n"),
        ("SET new 1", "new"),
    ] {
        let (origin, store) = (Daemon::start(&[]), Store::empty());
        let mut client = origin.client();
        append(&mut client, "s", 1..=3);
        client.pipeline(["XGROUP CREATE s g 0", "XREADGROUP GROUP g ana STREAMS s >", "SET n 1"]);
        let port = relay(origin.port(), "XRANGE", 1, move || !client.ok(change).is_nil());
        assert_eq!(problems(&import(&store, port, "").exits(1)), [format!("{key} changed")]);
        import(&store, port, " --delete").exits(0);
        let (daemon, mut client) = (store.start(), origin.client());
        assert_eq!(describe(&mut daemon.client()), describe(&mut client));
        assert_eq!(values(&mut daemon.client()), values(&mut client));
    }
}

#[test]
fn what_only_a_daemon_has_is_named_in_an_import_from_one() {
    let (origin, store) = (Daemon::start(&[]), Store::empty());
    let mut client = origin.client();
    client.pipeline(["XADD other 1 a b", "XADD jobs 1 item tea", "XGROUP CREATE jobs g 0"]);
    client.ok("XPOLICY SETGROUP jobs g MAXDELIVERIES 1 DEADLETTER dead");
    client.ok("XREADGROUP GROUP g c STREAMS jobs >");
    client.ok("XNACK jobs g FATAL IDS 1 1-0");
    assert_eq!(client.ok("XREDRIVE dead COUNT 1").integer(), 1);

    let report = import(&store, origin.port(), "").exits(1).json();
    assert_eq!(report["omitted"], json!([r#"the policies of 1 stream, such as "jobs""#]));
    assert!(report["doubts"][0].as_str().unwrap().contains("redriven entries"), "{report}");
    client.ok("XACK jobs g 1-0");
    import(&store, origin.port(), "").exits(0);
}

#[test]
fn idempotency_windows_and_records_are_carried() {
    let (origin, store, back) = (Daemon::start(&[]), Store::empty(), Daemon::start(&[]));
    let mut client = origin.client();
    client.ok("XADD s * a b");
    client.ok("XCFGSET s IDMP-DURATION 3600 IDMP-MAXSIZE 5000");
    let retry = "XADD s IDMP shop order-7 * a b";
    let id = client.ok(retry);

    // Without DUMP the window is still carried, and the records are named as left out.
    client.ok("ACL SETUSER plain on >pw ~* +@all -dump");
    let plain = Store::empty();
    let from = format!("redis://plain:pw@127.0.0.1:{}", origin.port());
    let report = plain.tool(&format!("import DIR --json --from {from}")).exits(1).json();
    assert_eq!(report["omitted"], json!([r#"the idempotency records of 1 stream, such as "s""#]));

    // So it is past the limit on dumps, and a rerun under a higher one completes the copy.
    let limited = import(&store, origin.port(), " --max-dump 0").exits(1).json();
    assert_eq!(limited["omitted"], report["omitted"]);
    assert_eq!(import(&store, origin.port(), "").exits(0).json()["omitted"], json!([]));
    assert_eq!(export(&store, back.port(), "").exits(0).json()["omitted"], json!([]));
    for (daemon, remembers) in [(plain.start(), false), (store.start(), true), (back, true)] {
        let info = daemon.client().ok("XINFO STREAM s");
        let window = ["idmp-duration", "idmp-maxsize"].map(|it| info.field(it).integer());
        assert_eq!(window, [3600, 5000]);
        assert_eq!(daemon.client().ok(retry) == id, remembers);
    }
}

#[test]
fn a_copy_that_differs_is_found_and_only_a_sound_one_is_published() {
    // The first XINFO reads the drafts back, and the first RENAMENX comes after that.
    for (word, is_published) in [("XINFO", 0), ("RENAMENX", 1)] {
        let (store, back) = (Store::sample(), Daemon::start(&[]));
        let mut client = back.client();
        let port = relay(back.port(), word, 1, move || {
            !client.ok("XCLAIM ticks:thalweg-unfinished alerts ana 0 13 RETRYCOUNT 9").is_nil()
        });
        assert_eq!(results(&export(&store, port, "").exits(1)), ["copied", "differs", "copied"]);
        assert_eq!(back.client().ok("EXISTS ticks").integer(), is_published);
    }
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
fn check_knows_the_commands_that_the_daemon_has() {
    let daemon = Daemon::start(&[]);
    let listed = daemon.client().ok("COMMAND LIST");
    let mut names: Vec<&str> = listed.items().iter().map(|it| it.text()).collect();
    names.sort_unstable();
    let known = include_str!("../../../../tools/src/commands/served_commands.txt");
    assert_eq!(Vec::from_iter(known.lines()), names);
    Run::of(&["check", &format!("redis://127.0.0.1:{}", daemon.port())], b"").exits(0);
}
