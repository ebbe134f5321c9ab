//! The HTTP port, INFO's storage section and SLOWLOG.

use std::collections::HashSet;

use thalweg_tests::{Daemon, TINY_STORAGE, wait_until};

use crate::support::{Files, Response, assert_contains, get, user};

fn scrape(daemon: &Daemon, credentials: Option<&str>) -> Response {
    get(daemon.named_port("http_port"), "/metrics", credentials)
}

#[test]
fn health_and_readiness_need_no_credentials() {
    let daemon = Daemon::start(&["--http-port", "0", "--requirepass", "secret"]);
    let status = |path| get(daemon.named_port("http_port"), path, None).status;
    assert_eq!(["/healthz", "/readyz", "/metrics"].map(status), [200, 200, 401]);
}

#[test]
fn metrics_tell_the_truth_about_streams_groups_and_commands() {
    let daemon = Daemon::start(&["--http-port", "0"]);
    let mut client = daemon.client();
    client.pipeline((1..=10).map(|n| format!("XADD orders {n}-0 n {n}")));
    client.pipeline([
        "XGROUP CREATE orders billing 0",
        "XREADGROUP GROUP billing c COUNT 3 STREAMS orders >",
        "XCLAIM orders billing c 0 2-0 IDLE 3600000",
        "XDEL orders 7-0",
        "XADD orders 1-0 too old",
        "SELECT 3",
        "XADD orders * n 1",
        "SAVE",
    ]);
    let page = scrape(&daemon, None);
    assert_contains(&page.head, "content-type: text/plain; version=0.0.4");
    let group = r#"{db="0",stream="orders",group="billing"}"#;
    for (series, value) in [
        (r#"thalweg_stream_length{db="0",stream="orders"}"#, 9),
        (r#"thalweg_stream_length{db="3",stream="orders"}"#, 1),
        (&format!("thalweg_group_backlog{group}"), 6),
        (&format!("thalweg_group_pending{group}"), 3),
        (r#"thalweg_commands_total{command="xadd"}"#, 12),
        (r#"thalweg_command_errors_total{command="xadd"}"#, 1),
        (r#"thalweg_errors_total{code="ERR"}"#, 1),
        ("thalweg_connected_clients", 1),
        ("thalweg_streams", 2),
        ("thalweg_ready", 1),
        ("thalweg_metrics_truncated", 0),
    ] {
        assert_eq!(page.metric(series), Some(value.into()), "{series} in\n{}", page.body);
    }
    assert!(
        page.metric(&format!("thalweg_group_oldest_pending_age_seconds{group}")) >= Some(3600.0)
    );
    for series in [
        r#"thalweg_stream_bytes{db="0",stream="orders"}"#,
        r#"thalweg_disk_used_bytes{kind="log"}"#,
        "thalweg_disk_free_bytes",
        "thalweg_commit_batch_size_sum",
        "thalweg_sync_seconds_sum",
        "thalweg_checkpoint_seconds_count",
    ] {
        assert!(page.metric(series) > Some(0.0), "{series} in\n{}", page.body);
    }
}

#[test]
fn lost_and_released_entries_show_also_after_a_crash() {
    let mut daemon = Daemon::start(&["--http-port", "0"]);
    let mut client = daemon.client();
    client.ok("XGROUP CREATE orders billing 0 MKSTREAM");
    client.ok("XPOLICY SETGROUP orders billing MAXDELIVERIES 5 DEADLETTER dead");
    client.pipeline((1..=10).map(|n| format!("XADD orders {n}-0 n {n}")));
    for line in [
        "XREADGROUP GROUP billing c COUNT 4 STREAMS orders >",
        "XACK orders billing 1-0 2-0",
        "XCLAIM orders billing d 0 3-0",
        "XCLAIM orders billing d 0 3-0 JUSTID",
        "SAVE",
        "XNACK orders billing FATAL IDS 1 4-0",
        "XNACK orders billing FAIL IDS 1 3-0",
        "XDEL orders 6-0 8-0 1-0",
    ] {
        client.ok(line);
    }
    for _ in 0..2 {
        let figure = |name: &str| {
            let labels = r#"{db="0",stream="orders",group="billing"}"#;
            scrape(&daemon, None).metric(&format!("thalweg_group_{name}{labels}")).unwrap()
        };
        let counts = ["deliveries", "acks", "redeliveries", "dead_letters", "removed_undelivered"];
        assert_eq!(counts.map(|it| figure(&format!("{it}_total"))), [4.0, 2.0, 1.0, 1.0, 2.0]);
        for age in ["pending", "unacked", "undelivered"] {
            let age = || figure(&format!("oldest_{age}_age_seconds"));
            wait_until("the entry to age", || age() > 0.0);
            assert!(age() < 3600.0);
        }
        let appends = r#"thalweg_stream_appends_total{db="0",stream="orders"}"#;
        assert_eq!(scrape(&daemon, None).metric(appends), Some(10.0));
        daemon.kill();
        daemon.restart();
    }
}

#[test]
fn histograms_count_commands_and_their_waits_for_a_commit() {
    let daemon = Daemon::start(&["--http-port", "0"]);
    let mut client = daemon.client();
    for line in ["XADD s * n 1", "PING"].repeat(5) {
        client.ok(line);
    }
    let page = scrape(&daemon, None);
    let metric = |series: &str| page.metric(&format!("thalweg_{series}")).expect(series);
    assert_eq!(metric(r#"command_duration_seconds_bucket{command="xadd",le="+Inf"}"#), 5.0);
    assert_eq!(metric(r#"command_duration_seconds_count{command="ping"}"#), 5.0);
    // A background sync may get to a commit before its reply has to wait.
    assert!((1.0..=5.0).contains(&metric("commit_duration_seconds_count")));
    assert!(metric("commit_duration_seconds_sum") > 0.0);
    if cfg!(target_os = "linux") {
        let memory = ["used", "resident", "limit"].map(|it| metric(&format!("memory_{it}_bytes")));
        assert!(memory[0] > 1e5 && memory.is_sorted(), "{memory:?}");
    }
    client.ok("CONFIG RESETSTAT");
    assert_eq!(scrape(&daemon, None).metric("thalweg_commit_duration_seconds_count"), Some(0.0));
}

#[test]
fn the_last_backup_is_known_after_a_restart_if_it_is_whole() {
    let files = Files::new();
    let mut daemon = Daemon::start(&["--http-port", "0", "--backup-dir", &files.path("backups")]);
    let last = |it: &Daemon| scrape(it, None).metric("thalweg_last_backup_timestamp_seconds");
    assert_eq!(last(&daemon), Some(0.0));
    daemon.client().ok("BACKUP monday");
    let taken = last(&daemon).unwrap();
    daemon.restart();
    assert!(taken > 1e9 && (taken - 60.0..=taken).contains(&last(&daemon).unwrap()));

    std::fs::rename(files.path("backups/monday"), files.path("backups/.monday.partial")).unwrap();
    daemon.restart();
    assert_eq!(last(&daemon), Some(0.0));
}

#[test]
fn any_key_is_one_distinct_series_and_series_are_capped() {
    let daemon = Daemon::start(&["--http-port", "0"]);
    let mut client = daemon.client();
    let keys: [&[u8]; 5] = [b"\xff", b"\xfe", br"\xff", b"a\"} 1\nthalweg_forged 1", b""];
    for key in keys {
        client.call(&[&b"XADD"[..], key, b"*", b"a", b"b"]);
    }
    client.pipeline((0..600).map(|n| format!("XGROUP CREATE s{n} g $ MKSTREAM")));
    let series = |page: &Response| {
        let labelled = page.body.lines().filter(|line| line.contains("stream=\""));
        labelled.map(|line| line.rsplit_once(' ').unwrap().0).collect::<HashSet<_>>().len()
    };
    let page = scrape(&daemon, None);
    assert_eq!(series(&page), 605 * 3 + 600 * 11);
    assert_eq!(page.metric("thalweg_forged"), None);

    client.ok("CONFIG SET metrics-max-series 100");
    let page = scrape(&daemon, None);
    assert!((90..=100).contains(&series(&page)));
    assert_eq!(page.metric("thalweg_metrics_truncated"), Some(1.0));
}

#[test]
fn a_limit_on_series_drops_details_before_any_stream_or_group() {
    let daemon = Daemon::start(&["--http-port", "0"]);
    let mut client = daemon.client();
    client.pipeline((0..10).map(|n| format!("XGROUP CREATE s{n} g $ MKSTREAM")));
    let names = [
        "stream_length",
        "group_oldest_pending_age_seconds",
        "group_removed_undelivered_total",
        "stream_appends_total",
        "metrics_truncated 1",
    ];
    for (limit, counts) in [
        (0, [0, 0, 0, 0, 1]),
        (59, [10, 9, 0, 3, 1]),
        (60, [10, 10, 0, 0, 1]),
        (76, [10, 10, 2, 2, 1]),
        (139, [10, 10, 10, 9, 1]),
        (140, [10, 10, 10, 10, 0]),
    ] {
        client.ok(&format!("CONFIG SET metrics-max-series {limit}"));
        let page = scrape(&daemon, None).body;
        let count = |name| page.matches(&format!("\nthalweg_{name}")).count();
        assert_eq!(names.map(count), counts, "with a limit of {limit}");
        assert_eq!(page.matches("stream=\"").count(), limit);
    }
}

#[test]
fn once_there_are_users_metrics_need_credentials_and_follow_their_rights() {
    let daemon = Daemon::start(&["--http-port", "0"]);
    daemon.client().pipeline(["XADD orders * a b", "XADD payroll * a b"]);
    user(&daemon, "scraper", "+info %R~orders");
    user(&daemon, "app", "+@stream ~*");
    assert_contains(&scrape(&daemon, None).head, "www-authenticate: basic");
    for (credentials, status) in [("scraper:wrong", 401), ("scraper", 401), ("app:secret", 403)] {
        assert_eq!(scrape(&daemon, Some(credentials)).status, status, "{credentials}");
    }
    let page = scrape(&daemon, Some("scraper:secret")).body;
    assert!(page.contains("orders") && !page.contains("payroll"), "{page}");
}

#[test]
fn info_has_a_storage_section() {
    let daemon = Daemon::start(TINY_STORAGE);
    let mut client = daemon.client();
    client.pipeline((0..500).map(|n| format!("XADD s * n {n}")));
    client.ok("SAVE");
    assert!(client.run("INFO storage").text().starts_with("# Storage\r\n"));
    assert_contains(client.run("INFO").text(), "# Storage");
    wait_until("a cache miss", || {
        client.ok("XRANGE s - +");
        client.info("cache_misses").unwrap() != "0"
    });
    for field in ["commits", "log_syncs", "checkpoints", "segment_bytes", "disk_free_bytes"] {
        assert!(client.info(field).unwrap().parse::<u64>().unwrap() > 0, "{field}");
    }
    assert_eq!(client.info("disk_full").unwrap(), "0");
}

#[test]
fn slowlog_keeps_the_newest_commands_abridged() {
    let daemon = Daemon::start(&["--slowlog-log-slower-than", "1h", "--slowlog-max-len", "3"]);
    let mut client = daemon.client();
    client.ok("CLIENT SETNAME tester");
    assert_eq!(client.run("SLOWLOG LEN").integer(), 0);

    client.ok("CONFIG SET slowlog-log-slower-than 0");
    client.ok("PING");
    client.ok(&format!("ECHO {}", "x".repeat(200)));
    client.ok(&format!("EXISTS{}", " k".repeat(40)));
    let log = client.run("SLOWLOG GET -1");
    assert_eq!(log.items().len(), 3);
    assert_eq!(log[0][0].integer(), log[1][0].integer() + 1);
    assert_eq!(log[0][3][31].text(), "... (10 more arguments)");
    assert_eq!(log[1][3][1].text(), format!("{}... (72 more bytes)", "x".repeat(128)));
    assert_eq!(log[2][3].to_string(), r#"["PING"]"#);
    assert_eq!(log[2][4].text(), client.stream().local_addr().unwrap().to_string());
    assert_eq!(log[2][5].text(), "tester");

    client.ok("CONFIG SET slowlog-log-slower-than -1");
    client.ok("SLOWLOG RESET");
    assert_eq!(client.run("SLOWLOG LEN").integer(), 0);
}
