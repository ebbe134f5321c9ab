//! What an earlier run copied may be the only copy, and goes only on request.

use thalweg_tests::{Client, Daemon, Signal};

use super::fixture::{describe, export, import, problems, values};
use super::follow::Following;
use super::relay::relay;
use super::reruns::{LONG, append_long};
use crate::support::{Run, Store, append};

const STREAMS: [&str; 7] = ["deleted", "emptied", "gone", "grown", "remade", "retyped", "trimmed"];

fn fill(client: &mut Client) {
    STREAMS.iter().for_each(|key| append(client, key, 1..=3));
    client.pipeline(["SET count 1", "SET lock 1"]);
}

/// Checks a source from which things are removed, for one direction. `look` runs a command on the
/// target.
fn check(source: &mut Client, run: impl Fn(&str) -> Run, look: impl Fn(&str) -> i64) {
    fill(source);
    run("").exits(0);
    // An entry that came and went between the runs was never the copy's.
    source.pipeline(["DEL gone lock", "INCR count", "XADD grown 4 a b", "XADD grown 5 a b"]);
    source.ok("XDEL grown 4");
    let second = run("").exits(0);
    assert_eq!(problems(&second), ["gone kept", "lock kept"]);
    assert_eq!(["equal", "unequal", "kept"].map(|it| second.json()[it].clone()), [7, 0, 2]);
    assert_eq!([look("XLEN grown"), look("DBSIZE")], [4, 9]);

    source.pipeline(["XDEL deleted 2", "XADD deleted 4 a b", "XTRIM emptied MAXLEN 0"]);
    source.pipeline(["DEL remade", "XADD remade 9 a b", "SET retyped 1", "XTRIM trimmed MINID 2"]);
    let expected = ["deleted", "emptied", "remade", "trimmed", "retyped"];
    let mut conflicts = problems(&run("").exits(1));
    conflicts.retain(|it| !it.ends_with(" kept"));
    assert_eq!(conflicts, expected.map(|it| format!("{it} conflict")));
    assert_eq!(STREAMS.map(|key| look(&format!("XCOUNT {key} 1 3"))), [3; 7]);

    assert_eq!(run(" --delete").exits(0).json()["kept"], 0);
    assert_eq!([look("XLEN trimmed"), look("XLEN remade"), look("DBSIZE")], [2, 1, 7]);
}

#[test]
fn a_rerun_discards_nothing_unless_told_to() {
    let (origin, store) = (Daemon::start(&[]), Store::empty());
    let look = |line: &str| store.start().client().ok(line).integer();
    check(&mut origin.client(), |rest| import(&store, origin.port(), rest), look);

    let (store, back) = (Store::empty(), Daemon::start(&[]));
    let (daemon, look) = (store.start(), |line: &str| back.client().ok(line).integer());
    check(&mut daemon.client(), |rest| export(&store, back.port(), rest), look);
}

#[test]
fn a_copy_is_kept_under_its_other_name_after_an_interrupted_update() {
    let (store, back) = (Store::empty(), Daemon::start(&[]));
    let (daemon, port) = (store.start(), relay(back.port(), "XADD", 4, || false));
    let mut client = daemon.client();
    append(&mut client, "s", 1..=3);
    export(&store, port, "").exits(0);
    client.pipeline(["XADD s 4 a b", "SET other 1"]);
    export(&store, port, "").exits(2);
    for loss in ["XTRIM s MINID 3", "DEL s"] {
        client.ok(loss);
        assert_eq!(problems(&export(&store, port, "").exits(1)), ["s conflict"]);
        assert_eq!(back.client().ok("XCOUNT s:thalweg-unfinished 1 3").integer(), 3);
    }
}

#[test]
fn a_first_copy_that_was_interrupted_follows_a_trim() {
    let (origin, store) = (Daemon::start(&[]), Store::empty());
    let mut client = origin.client();
    append_long(&mut client, "s", LONG + 12_000);
    let port = relay(origin.port(), "XRANGE", 15, || false);
    import(&store, port, "").exits(2);
    client.ok("XTRIM s MINID 100");
    assert_eq!(import(&store, port, "").exits(0).json()["sampled"], 1);
}

#[test]
fn a_follower_discards_only_what_it_has_seen_on_the_source() {
    let (origin, store) = (Daemon::start(&[]), Store::empty());
    let mut client = origin.client();
    fill(&mut client);
    client.ok("SET moved 1");
    import(&store, origin.port(), "").exits(0);
    client.ok("DEL moved");
    let following = Following::start(&store, &format!("redis://127.0.0.1:{}", origin.port()), &[]);
    client.pipeline(["DEL gone lock remade", "XADD remade 9 a b", "XTRIM trimmed MINID 2"]);
    assert_eq!(problems(&following.finish(Signal::INT).exits(0)), ["moved kept"]);
    client.ok("SET moved 1");
    let daemon = store.start();
    assert_eq!(describe(&mut daemon.client()), describe(&mut client));
    assert_eq!(values(&mut daemon.client()), values(&mut client));
}
