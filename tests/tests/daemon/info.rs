//! INFO's counts follow what clients do.

use thalweg_tests::{Client, Daemon};

use crate::{expect, info_number, wait_for_info};

/// A command's statistics, without its times.
fn counts(client: &mut Client, command: &str) -> String {
    let line = client.info(&format!("cmdstat_{command}")).expect(command);
    let counts: Vec<_> = line.split(',').filter(|part| !part.starts_with("usec")).collect();
    counts.join(",")
}

#[test]
fn calls_failures_and_rejections_are_counted_apart() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    client.pipeline(["XADD s 1 a b", "XADD s 1 a b", "XADD s", "NOSUCH", "XGROUP CREATE s g 0"]);
    client.pipeline(["MULTI", "XGROUP CREATE s g 0", "EXEC", "MULTI", "XLEN", "EXEC"]);
    assert_eq!(info_number(&mut client, "total_commands_processed"), 8);
    assert_eq!(counts(&mut client, "xadd"), "calls=2,rejected_calls=1,failed_calls=1");
    assert_eq!(counts(&mut client, "xgroup|create"), "calls=2,rejected_calls=0,failed_calls=1");
    assert_eq!(counts(&mut client, "exec"), "calls=2,rejected_calls=0,failed_calls=1");
    assert_eq!(info_number(&mut client, "total_error_replies"), 6);
    let errors = "# Errorstats\r\nerrorstat_BUSYGROUP:count=1\r\nerrorstat_ERR:count=4\r\n\
                  errorstat_EXECABORT:count=1\r\n";
    assert_eq!(client.ok("INFO errorstats").text(), errors);
}

#[test]
fn a_blocked_read_counts_once_and_when_it_ends() {
    let daemon = Daemon::start(&[]);
    let (mut admin, mut plain, mut grouped) = (daemon.client(), daemon.client(), daemon.client());
    admin.ok("XGROUP CREATE s g $ MKSTREAM");
    plain.send_line("XREAD BLOCK 900000 STREAMS s t $ $");
    grouped.send_line("XREADGROUP GROUP g c BLOCK 0 STREAMS s >");
    admin.wait_for_blocked(2);
    assert_eq!(info_number(&mut admin, "total_blocking_keys"), 2);
    assert_eq!(info_number(&mut admin, "total_blocking_keys_on_nokey"), 1);
    assert_eq!(info_number(&mut admin, "clients_in_timeout_table"), 1);

    admin.ok("XGROUP DESTROY s g");
    assert!(grouped.read().error().starts_with("NOGROUP"));
    assert_eq!(counts(&mut admin, "xreadgroup"), "calls=1,rejected_calls=0,failed_calls=1");
    assert_eq!(admin.info("errorstat_NOGROUP").unwrap(), "count=1");
    assert_eq!(info_number(&mut admin, "total_blocking_keys_on_nokey"), 0);

    drop(plain);
    wait_for_info(&mut admin, "total_blocking_keys", 0);
    wait_for_info(&mut admin, "connected_clients", 2);
}

#[test]
fn changes_are_counted_from_the_last_save() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    client.pipeline(["XADD s 1 a b", "XGROUP CREATE s g 0"]);
    assert_eq!(info_number(&mut client, "rdb_changes_since_last_save"), 2);
    client.ok("XREADGROUP GROUP g known STREAMS s >");
    expect(&mut client, "SAVE", "+OK");
    client.ok("XREADGROUP GROUP g known STREAMS s 0");
    assert_eq!(info_number(&mut client, "rdb_changes_since_last_save"), 0);
    client.ok("XREADGROUP GROUP g new STREAMS s 0");
    assert_eq!(info_number(&mut client, "rdb_changes_since_last_save"), 1);
}

#[test]
fn sections_describe_the_process_and_its_keys() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    assert_eq!(client.info("redis_version").unwrap(), "8.8.0");
    assert_eq!(info_number(&mut client, "process_id"), u64::from(daemon.pid()));
    assert_eq!(info_number(&mut client, "tcp_port"), u64::from(daemon.port()));
    assert!(!client.ok("INFO").text().contains("# Commandstats"));
    client.pipeline(["SELECT 2", "XADD a 1 a b", "XADD b 1 a b", "PEXPIRE b 1"]);
    wait_for_info(&mut client, "expired_keys", 1);
    let sections = "# Cluster\r\ncluster_enabled:0\r\n\r\n\
                    # Keyspace\r\ndb2:keys=1,expires=0,avg_ttl=0,subexpiry=0\r\n";
    assert_eq!(client.ok("INFO KEYSPACE cluster").text(), sections);
}
