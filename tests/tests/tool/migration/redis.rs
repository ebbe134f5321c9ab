//! Moves from and to real servers.

use serde_json::json;
use thalweg_tests::Redis;

use super::fixture::{
    STREAMS, describe, describe_without, export, fill, fill_released, import, results,
};
use crate::support::{Run, Store};

fn start(variable: &str) -> Redis {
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
    client.ok("SET greeting hello");
    let run = import(&store, origin.port(), "").exits(0);
    assert_eq!(results(&run), ["copied"; STREAMS]);
    let omitted = json!([
        "1 key of type string in database 0, such as \"greeting\"",
        "the idempotency records of 1 stream",
        "the idempotency settings (XCFGSET) of 1 stream",
        "the seen and active times of 5 consumers",
    ]);
    assert_eq!(run.json()["omitted"], omitted);
    assert_eq!(describe(&mut store.start().client()), describe(&mut client));

    back.client().ok("SET last taken");
    assert!(results(&export(&store, back.port(), "").exits(1)).contains(&"conflict".into()));
    assert_eq!(back.client().ok("GETDEL last").text(), "taken");
    export(&store, back.port(), "").exits(0);
    assert_eq!(describe(&mut back.client()), describe(&mut client));
}

#[test]
#[ignore = "needs Redis 6.2's server in THALWEG_TEST_REDIS_6"]
fn redis_6_is_a_source_but_no_target() {
    let (origin, store) = (start("THALWEG_TEST_REDIS_6"), Store::empty());
    fill(&mut origin.client());
    import(&store, origin.port(), "").exits(0);
    let newer = ["max-deleted", "entries-", "recorded-", "lag", "nacked-"];
    let daemon = store.start();
    assert_eq!(
        describe_without(&mut daemon.client(), &newer),
        describe_without(&mut origin.client(), &newer)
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
        import(&store, origin.port(), "").exits(0);
        export(&store, back.port(), "").exits(0);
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

#[test]
#[ignore = "needs redis-server 8.8"]
fn check_lists_what_would_not_be_served() {
    let redis = Redis::start(&["--databases", "20"]);
    let url = format!("redis://127.0.0.1:{}", redis.port());
    let check = || Run::of(&["check", "--json", &url], b"");
    let mut client = redis.client();
    fill(&mut client);
    assert_eq!(check().exits(0).json()["streams"], STREAMS);

    client.pipeline([
        "ARSET tags 0 a",
        "ARSET tags 1 b",
        "CLIENT NO-EVICT on",
        "SELECT 17",
        "XADD far * a b",
    ]);
    let report = check().exits(1).json();
    let keys = json!([{"db": 0, "unserved_type": "array", "keys": 1, "example": "tags"}]);
    let commands = json!([
        {"unserved_command": "arset", "calls": 2},
        {"unserved_command": "client|no-evict", "calls": 1},
    ]);
    assert_eq!((&report["keys"], &report["commands"]), (&keys, &commands));
    assert!(report["obstacles"][0].as_str().unwrap().contains("database 17"));
    assert_eq!(results(&import(&Store::empty(), redis.port(), "").exits(1))[STREAMS], "refused");
}
