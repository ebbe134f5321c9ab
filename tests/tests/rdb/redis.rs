//! Files and payloads that real servers write, and load.

use std::path::Path;

use tempfile::tempdir;
use thalweg::rdb::Dump;
use thalweg_tests::{Daemon, Redis};

use crate::commands::{check_events, check_replies};
use crate::{describe, fill, fill_newest, full_info, move_keys, tool};

/// Each server's program, and the version of the payloads that it is given.
fn servers() -> [(String, u16); 7] {
    let program = |variable| std::env::var(variable).expect(variable);
    [
        (program("THALWEG_TEST_REDIS_6"), 9),
        (program("THALWEG_TEST_REDIS_7"), 10),
        (program("THALWEG_TEST_REDIS_7_2"), 10),
        (program("THALWEG_TEST_REDIS_7_4"), 10),
        (program("THALWEG_TEST_REDIS_8_6"), 10),
        (program("THALWEG_TEST_VALKEY"), 11),
        ("redis-server".into(), 14),
    ]
}

/// A server that keeps `dump.rdb` in `dir`, and checks every node that it loads.
fn start_in(program: &str, dir: &Path) -> Redis {
    let dir = dir.to_str().unwrap();
    Redis::start_program(program, &["--dir", dir, "--sanitize-dump-payload", "yes"])
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn the_expected_replies_and_events_are_those_of_redis() {
    let (redis, daemon) = (Redis::start(&[]), Daemon::start(&[]));
    check_replies(&mut redis.client());
    check_events(&mut redis.client(), &mut redis.client());
    let line = "COMMAND INFO dump restore";
    assert_eq!(daemon.client().ok(line), redis.client().ok(line));
}

#[test]
#[ignore = "needs Redis 6.2, 7.0, 7.2, 7.4, 8.6 and 8.8, and Valkey"]
fn files_and_payloads_of_every_release_are_read_and_payloads_go_back() {
    for (program, version) in servers() {
        let dir = tempdir().unwrap();
        let server = start_in(&program, dir.path());
        let mut client = server.client();
        fill(&mut client);
        client.ok("SAVE");
        let expected = describe(&mut client);

        tool(dir.path(), "import store --from dump.rdb", 0);
        let imported = Daemon::start_in(&dir.path().join("store"), &[]);
        assert_eq!(describe(&mut imported.client()), expected, "{program}");

        let restored = Daemon::start(&[]);
        move_keys(&mut client, &mut restored.client(), <[u8]>::to_vec);
        assert_eq!(describe(&mut restored.client()), expected, "{program}");

        client.ok("FLUSHALL");
        move_keys(&mut restored.client(), &mut client, |it| {
            Dump::decode(it).unwrap().encode(version)
        });
        assert_eq!(describe(&mut client), expected, "{program}");
    }
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn redis_gets_everything_back_by_file_and_by_payload() {
    let (dir, back) = (tempdir().unwrap(), tempdir().unwrap());
    let origin = start_in("redis-server", dir.path());
    let mut client = origin.client();
    fill(&mut client);
    fill_newest(&mut client);
    client.ok("SAVE");
    tool(dir.path(), "import store --from dump.rdb", 0);
    let daemon = Daemon::start_in(&dir.path().join("store"), &[]);
    tool(dir.path(), &format!("export store --to {}/dump.rdb", back.path().display()), 0);
    let by_file = start_in("redis-server", back.path());
    let by_payload = Redis::start(&["--sanitize-dump-payload", "yes"]);
    move_keys(&mut daemon.client(), &mut by_payload.client(), <[u8]>::to_vec);

    let mut sides = [client, daemon.client(), by_file.client(), by_payload.client()];
    let outcomes = sides.each_mut().map(|client| {
        let mut lines = ["orders", "once", "blank"].map(|key| full_info(client, key)).concat();
        lines.push(format!("{:?}", describe(client)));
        let claim = client.ok("XREADGROUP GROUP billing c COUNT 2 CLAIM 900000 STREAMS orders >");
        lines.extend(claim[0][1].items().iter().map(|entry| entry[0].to_string()));
        for line in [
            "XADD once IDMP shop order-1 * a b",
            "XADD once IDMPAUTO till * count 2 item tea",
            "XLEN once",
        ] {
            lines.push(client.ok(line).to_string());
        }
        lines
    });
    outcomes.iter().for_each(|outcome| assert_eq!(*outcome, outcomes[0]));
}

#[test]
#[ignore = "needs Redis 8.6"]
fn the_first_release_with_idempotent_appends_has_its_records_carried() {
    let dir = tempdir().unwrap();
    let server = start_in(&std::env::var("THALWEG_TEST_REDIS_8_6").unwrap(), dir.path());
    let mut client = server.client();
    let retries = ["XADD s IDMP shop order-1 * a b", "XADD s IDMPAUTO till * item tea count 2"];
    let ids = client.pipeline(retries);
    client.ok("SAVE");
    let url = format!("redis://127.0.0.1:{}", server.port());
    for (store, from) in [("by-file", "dump.rdb"), ("by-url", &url)] {
        tool(dir.path(), &format!("import {store} --from {from}"), 0);
        let daemon = Daemon::start_in(&dir.path().join(store), &[]);
        assert_eq!(daemon.client().pipeline(retries), ids, "{store}");
    }
}
