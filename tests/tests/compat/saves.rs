//! BGSAVE and BGREWRITEAOF, as a backup script uses them.

use thalweg_tests::{Client, Daemon, Redis, wait_until};

fn wait_until_idle(client: &mut Client, saves: &str, rewrites: &str) {
    let idle = ["rdb_bgsave_in_progress:0", "aof_rewrite_in_progress:0", "aof_rewrite_scheduled:0"];
    wait_until("the end of the saves", || {
        let info = client.ok("INFO persistence");
        idle.iter().chain(&[saves, rewrites]).all(|field| info.text().contains(field))
    });
    for field in ["rdb_last_bgsave_status", "aof_last_bgrewrite_status"] {
        assert_eq!(client.info(field).as_deref(), Some("ok"));
    }
}

fn check_saves(connect: impl Fn() -> Client) {
    let mut client = connect();
    client.ok("XADD s 1 a b");
    assert_eq!(client.run("BGSAVE").text(), "Background saving started");
    wait_until_idle(&mut client, "rdb_saves:1", "aof_rewrites:0");
    assert_eq!(client.info("rdb_changes_since_last_save").as_deref(), Some("0"));
    assert_eq!(client.info("rdb_last_save_time"), Some(client.ok("LASTSAVE").to_string()));
    assert_eq!(client.run("BGREWRITEAOF").text(), "Background append only file rewriting started");
    wait_until_idle(&mut client, "rdb_saves:1", "aof_rewrites:1");
    let replies = client.pipeline(["MULTI", "BGREWRITEAOF", "BGSAVE", "EXEC"]);
    let scheduled =
        "[+Background append only file rewriting scheduled, +Background saving scheduled]";
    assert_eq!(replies[3].to_string(), scheduled);
    wait_until_idle(&mut client, "rdb_saves:2", "aof_rewrites:2");
}

#[test]
fn saves_report_their_progress() {
    let daemon = Daemon::start(&[]);
    check_saves(|| daemon.client());
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn redis_reports_the_same_progress() {
    let redis = Redis::start(&[]);
    check_saves(|| redis.client());
}
