//! A second run goes on from what the first has left, and harms nothing that is not its own.

use std::sync::atomic::Ordering;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use thalweg_tests::{Client, Daemon};

use super::fixture::{
    bytes_sent, calls, describe, export, fill, fill_values, import, problems, results, values,
};
use super::relay::{relay, switchable};
use crate::support::{Store, append};

/// A stream with more entries is not read again by a rerun.
pub const LONG: u64 = 50_001;

pub fn append_long(client: &mut Client, key: &str, entries: u64) {
    for first in (1..=entries).step_by(5000) {
        append(client, key, first..=entries.min(first + 4999));
    }
}

/// One of the things that clients do, to one of a few keys. Many of them fail, which is fine.
pub fn random_command(random: &mut StdRng, clock: &mut u64) -> String {
    *clock += 1;
    let [key, other] = [(); 2].map(|()| format!("k{}", random.random_range(0..6)));
    let (id, small) =
        (clock.saturating_sub(random.random_range(0..150)), random.random_range(0..4));
    let (group, consumer) = (random.random_range(0..2), random.random_range(0..3));
    match random.random_range(0..100) {
        0..45 => format!("XADD {key} {clock} n {clock}"),
        45..55 => format!("XDEL {key} {id} {} {}", id + 1, id + 2),
        55..57 => format!("XTRIM {key} MINID {id}"),
        57..61 => format!("XGROUP CREATE {key} g{group} 0"),
        61..71 => format!("XREADGROUP GROUP g{group} c{consumer} COUNT 3 STREAMS {key} >"),
        71..77 => format!("XACK {key} g{group} {id} {} {}", id + 1, id + 2),
        77..81 => format!("XAUTOCLAIM {key} g{group} c{consumer} 0 {id} COUNT 2"),
        81 => format!("XGROUP DELCONSUMER {key} g{group} c{consumer}"),
        82 => format!("XGROUP DESTROY {key} g{group}"),
        83 => format!("XGROUP SETID {key} g{group} {id}"),
        84 => format!("RENAME {key} {other}"),
        85 => format!("DEL {key} v{small}"),
        86 => format!("PEXPIREAT {key} {}", 4_102_444_800_000 + *clock * 2000),
        87 => format!("PERSIST {key}"),
        88 => format!("RENAME v{small} {key}"),
        89 => format!("DEL {key}"),
        90..92 => format!("INCR v{small}"),
        92..94 => format!("HSET v{small} f{consumer} {clock}"),
        94..96 => format!("LPUSH v{small} {clock}"),
        96..98 => format!("SADD v{small} {clock}"),
        _ => format!("ZINCRBY v{small} 0.1 m{consumer}"),
    }
}

/// Takes random changes from `origin` through a store to `back`, round after round.
pub fn follow_random_changes(origin: (u16, &mut Client), back: (u16, &mut Client), rounds: u32) {
    let (store, mut random, mut clock) = (Store::empty(), StdRng::seed_from_u64(17), 0);
    origin.1.ok("SET stays 1");
    for round in 0..rounds {
        origin
            .1
            .pipeline(Vec::from_iter((0..150).map(|_| random_command(&mut random, &mut clock))));
        import(&store, origin.0, " --delete").exits(0);
        export(&store, back.0, " --delete").exits(0);
        assert_eq!(describe(back.1), describe(origin.1), "round {round}");
        assert_eq!(values(back.1), values(origin.1), "round {round}");
    }
}

#[test]
fn a_rerun_carries_whatever_has_happened_to_the_source() {
    let (origin, back) = (Daemon::start(&[]), Daemon::start(&[]));
    follow_random_changes(
        (origin.port(), &mut origin.client()),
        (back.port(), &mut back.client()),
        20,
    );
}

#[test]
fn a_rerun_writes_only_what_is_new() {
    let (origin, store, back) = (Daemon::start(&[]), Store::empty(), Daemon::start(&[]));
    let (mut client, mut target) = (origin.client(), back.client());
    fill(&mut client);
    fill_values(&mut client);
    import(&store, origin.port(), "").exits(0);
    export(&store, back.port(), "").exits(0);
    let appends = calls(&mut target, "xadd");
    client.pipeline([
        "XADD orders 3000 a b",
        "XTRIM orders MINID 100",
        "XDEL orders 150 151 1700",
        "XACK orders billing 500",
        "XCLAIM orders billing cy 0 600",
        "DEL drained",
        "HDEL big:hash f7",
    ]);
    for run in
        [import(&store, origin.port(), " --delete"), export(&store, back.port(), " --delete")]
    {
        let results = results(&run.exits(0));
        assert_eq!(results[..5], ["removed", "skipped", "skipped", "updated", "skipped"]);
    }
    assert_eq!(calls(&mut target, "xadd"), appends + 1);
    assert_eq!(describe(&mut target), describe(&mut client));
    assert_eq!(values(&mut target), values(&mut client));
}

#[test]
fn an_interrupted_move_shows_no_partial_key_and_goes_on() {
    let (origin, store, back) = (Daemon::start(&[]), Store::empty(), Daemon::start(&[]));
    let (mut client, mut target) = (origin.client(), back.client());
    append(&mut client, "a", 1..=3);
    append_long(&mut client, "b", LONG + 12_000);
    let port = relay(origin.port(), "XRANGE", 17, || false);
    import(&store, port, "").exits(2);
    let first_run = bytes_sent(&mut client);
    store.tool("dump DIR b").exits(2);
    let run = import(&store, port, "").exits(0);
    assert_eq!(
        (results(&run), run.json()["sampled"].as_u64()),
        (vec!["skipped".into(), "copied".into()], Some(1))
    );
    assert!(bytes_sent(&mut client) - first_run < first_run / 3);
    store.tool("dump DIR b:thalweg-unfinished").exits(2);

    let port = relay(back.port(), "XADD", 60_000, || false);
    export(&store, port, "").exits(2);
    assert_eq!(target.ok("EXISTS b").integer(), 0);
    assert_eq!(results(&export(&store, port, "").exits(0)), ["skipped", "copied"]);
    assert_eq!(calls(&mut target, "xadd"), 3 + LONG + 12_000);
    assert_eq!(describe(&mut target), describe(&mut client));
}

#[test]
fn half_of_a_large_value_is_not_shown() {
    let (store, back) = (Store::empty(), Daemon::start(&[]));
    let daemon = store.start();
    fill_values(&mut daemon.client());
    export(&store, relay(back.port(), "RPUSH", 2, || false), " --match big:list").exits(2);
    assert_eq!(back.client().ok("KEYS *")[0].text(), "big:list:thalweg-unfinished");
    export(&store, back.port(), "").exits(0);
    assert_eq!(values(&mut back.client()), values(&mut daemon.client()));
}

#[test]
fn what_the_target_has_changed_is_neither_overwritten_nor_removed() {
    let fill = |client: &mut Client| {
        for key in ["acked", "appended", "dropped", "rebuilt"] {
            append(client, key, 1..=3);
        }
        client.pipeline(["XGROUP CREATE acked g 0", "XREADGROUP GROUP g c STREAMS acked >"]);
        client.pipeline(["SET count 1", "SET expiring 1", "SET own 1"]);
    };
    let use_target = |client: &mut Client| {
        client.pipeline(["XACK acked g 1", "XADD appended 8 a b", "XDEL dropped 2", "DEL rebuilt"]);
        append(client, "rebuilt", 1..=1);
        client.ok("XADD rebuilt 2 another entry");
        append(client, "rebuilt", 3..=3);
        client.pipeline(["INCR count", "EXPIRE expiring 9999"]);
        (describe(client), values(client))
    };
    let move_on = |client: &mut Client| {
        client.pipeline(["acked", "appended", "rebuilt"].map(|it| format!("XADD {it} 9 a b")));
        client.pipeline(["DEL dropped expiring", "SET count 7", "SET own 2"]);
    };
    let keys = ["acked", "appended", "dropped", "rebuilt", "count", "expiring", "own"];
    let conflicts = keys.map(|it| format!("{it} conflict"));

    let (origin, store) = (Daemon::start(&[]), Store::empty());
    store.start().client().ok("SET own 1");
    fill(&mut origin.client());
    import(&store, origin.port(), "").exits(0);
    let before = use_target(&mut store.start().client());
    move_on(&mut origin.client());
    assert_eq!(problems(&import(&store, origin.port(), " --delete").exits(1)), conflicts);
    let daemon = store.start();
    assert_eq!((describe(&mut daemon.client()), values(&mut daemon.client())), before);

    let (store, back) = (Store::empty(), Daemon::start(&[]));
    let daemon = store.start();
    back.client().ok("SET own 1");
    fill(&mut daemon.client());
    export(&store, back.port(), "").exits(0);
    let before = use_target(&mut back.client());
    move_on(&mut daemon.client());
    assert_eq!(problems(&export(&store, back.port(), " --delete").exits(1)), conflicts);
    assert_eq!((describe(&mut back.client()), values(&mut back.client())), before);
}

#[test]
fn a_write_to_the_target_just_before_a_copy_is_replaced_is_kept() {
    let (store, back) = (Store::empty(), Daemon::start(&[]));
    let (daemon, mut target) = (store.start(), back.client());
    let port = relay(back.port(), "MULTI", 1, move || !target.ok("SET k theirs").is_nil());
    for (value, code) in [("first", 0), ("second", 1)] {
        daemon.client().ok(&format!("SET k {value}"));
        export(&store, port, "").exits(code);
    }
    assert_eq!(back.client().ok("GET k").text(), "theirs");
}

#[test]
fn even_delete_keeps_what_the_source_may_have_lost() {
    let (mut origin, other, store) = (Daemon::start(&[]), Daemon::start(&[]), Store::empty());
    origin.client().pipeline([
        "XADD a:1 5 a b",
        "SET a:2 1",
        "XADD b:1 5 a b",
        "SET b:2 1",
        "SET c 1",
    ]);
    import(&store, origin.port(), " --match a:*").exits(0);
    origin.client().ok("DEL a:1 a:2");
    let emptied = import(&store, origin.port(), " --match a:* --delete").exits(1);
    assert_eq!(problems(&emptied), ["a:1 conflict", "a:2 conflict"]);
    let (port, destination) = switchable(origin.port());
    assert_eq!(import(&store, port, "").exits(0).json()["equal"], 3);

    other.client().pipeline(["SET b:2 other", "SET d 1"]);
    assert_eq!(problems(&import(&store, other.port(), "").exits(1)), ["b:2 conflict"]);

    origin.client().pipeline(["DEL b:1 b:2", "XADD b:1 9 new stream", "SET c 2"]);
    origin.restart();
    destination.store(origin.port(), Ordering::Relaxed);
    assert_eq!(
        problems(&import(&store, port, " --delete").exits(1)),
        ["b:1 conflict", "b:2 conflict"]
    );
    let daemon = store.start();
    assert_eq!(daemon.client().ok("DBSIZE").integer(), 6);
    assert_eq!(daemon.client().ok("GET c").text(), "2");
}
