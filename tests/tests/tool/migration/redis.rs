//! Moves from and to real servers.

use serde_json::json;
use thalweg_tests::Redis;

use super::fixture::{
    STREAMS, describe, describe_without, export, fill, fill_released, fill_values, import, results,
    values,
};
use super::reruns::follow_random_changes;
use crate::support::Store;

/// The fields of XINFO that Redis 6.2 or 7.0 lacks, or works out in a way of its own.
pub const NOT_IN_EVERY_RELEASE: &[&str] =
    &["max-deleted", "entries-", "recorded-", "lag", "nacked-"];

pub fn start(variable: &str) -> Redis {
    Redis::start_program(&std::env::var(variable).expect(variable), &[])
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn redis_to_thalweg_to_redis() {
    let (origin, store, back) = (Redis::start(&[]), Store::empty(), Redis::start(&[]));
    let mut client = origin.client();
    fill(&mut client);
    fill_released(&mut client);
    client.ok("XADD drained IDMP shop order-7 * a b");
    client.ok("XCFGSET orders IDMP-DURATION 3600");
    client.ok("XSETID empty 0-9 ENTRIESADDED 12 MAXDELETEDID 0-4");
    fill_values(&mut client);
    let run = import(&store, origin.port(), "").exits(0);
    assert_eq!(results(&run), ["copied"; STREAMS]);
    assert_eq!(run.json()["omitted"], json!([]));
    assert_eq!(describe(&mut store.start().client()), describe(&mut client));

    back.client().ok("SET last taken");
    assert!(results(&export(&store, back.port(), "").exits(1)).contains(&"conflict".into()));
    assert_eq!(back.client().ok("GETDEL last").text(), "taken");
    export(&store, back.port(), "").exits(0);
    assert_eq!(describe(&mut back.client()), describe(&mut client));
    assert_eq!(values(&mut back.client()), values(&mut client));
    let retry = "XADD drained IDMP shop order-7 * a b";
    assert_eq!(back.client().ok(retry), client.ok(retry));
    assert_eq!(back.client().ok("XINFO STREAM orders").field("idmp-duration").integer(), 3600);
}

#[test]
#[ignore = "needs redis-server 8.8, and servers in THALWEG_TEST_REDIS_7 and THALWEG_TEST_VALKEY"]
fn reruns_carry_whatever_has_happened_to_a_real_server() {
    let older = ["THALWEG_TEST_REDIS_7", "THALWEG_TEST_VALKEY"].map(|it| (start(it), start(it)));
    for (origin, back) in older.into_iter().chain([(Redis::start(&[]), Redis::start(&[]))]) {
        follow_random_changes(
            (origin.port(), &mut origin.client()),
            (back.port(), &mut back.client()),
            10,
        );
    }
}

#[test]
#[ignore = "needs Redis 6.2's server in THALWEG_TEST_REDIS_6"]
fn redis_6_is_a_source_but_no_target() {
    let (origin, store) = (start("THALWEG_TEST_REDIS_6"), Store::empty());
    fill(&mut origin.client());
    import(&store, origin.port(), "").exits(0);
    let daemon = store.start();
    assert_eq!(
        describe_without(&mut daemon.client(), NOT_IN_EVERY_RELEASE),
        describe_without(&mut origin.client(), NOT_IN_EVERY_RELEASE)
    );
    let expiry = daemon.client().ok("PEXPIRETIME orders").integer();
    assert!(expiry.abs_diff(4_102_444_800_123) < 1000);
    export(&store, origin.port(), "").exits(2).warns("Redis 7.0 or later");
}

#[test]
#[ignore = "needs servers in THALWEG_TEST_REDIS_7 and THALWEG_TEST_VALKEY"]
fn redis_7_and_valkey_are_targets() {
    for variable in ["THALWEG_TEST_REDIS_7", "THALWEG_TEST_VALKEY"] {
        let (origin, store, back) = (start(variable), Store::empty(), start(variable));
        fill(&mut origin.client());
        fill_values(&mut origin.client());
        import(&store, origin.port(), "").exits(0);
        export(&store, back.port(), "").exits(0);
        assert_eq!(values(&mut back.client()), values(&mut origin.client()));
        assert_eq!(describe(&mut back.client()), describe(&mut origin.client()));

        // They have no XNACK.
        let run = export(&Store::sample(), back.port(), "").exits(0);
        assert!(run.stdout.contains("the release"));
        let mut client = back.client();
        let owned = client.ok("XPENDING ticks alerts - + 9 thalweg-released");
        let claimed = client.ok("XAUTOCLAIM ticks alerts bo 86400000 0 JUSTID");
        assert_eq!((owned[0][0].text(), claimed[1][0].text()), ("15-0", "15-0"));
    }
}
