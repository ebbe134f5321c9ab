//! BGSAVE and LASTSAVE, where Thalweg promises more than Redis does.

use std::fs;

use thalweg_tests::{Client, Daemon, wait_until};

use crate::{exec, fill, info_number, wait_for_info};

fn wait_for_status(client: &mut Client, status: &str) {
    wait_for_info(client, "rdb_bgsave_in_progress", 0);
    wait_until(status, || client.info("rdb_last_bgsave_status").as_deref() == Some(status));
}

#[test]
fn each_background_save_is_a_checkpoint_and_changes_lastsave() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    for _ in 0..2 {
        client.ok("XADD s * a b");
        let (before, checkpoints) =
            (client.ok("LASTSAVE"), info_number(&mut client, "checkpoints"));
        client.ok("BGSAVE");
        wait_until("another LASTSAVE", || client.ok("LASTSAVE") != before);
        assert!(info_number(&mut client, "checkpoints") > checkpoints);
        assert_eq!(info_number(&mut client, "rdb_bgsave_in_progress"), 0);
    }
}

/// No checkpoint can end while a transaction is open.
#[test]
fn only_one_of_each_kind_runs_or_waits() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    let lines = ["BGSAVE", "BGSAVE SCHEDULE", "BGREWRITEAOF", "BGREWRITEAOF", "INFO persistence"];
    let replies = exec(&mut client, &lines);
    assert_eq!(replies[1].error(), "ERR Background save already in progress");
    for field in ["rdb_bgsave_in_progress:1", "aof_rewrite_scheduled:1"] {
        assert!(replies[4].text().contains(field), "{replies}");
    }
    wait_for_info(&mut client, "aof_rewrites", 1);
    assert_eq!(info_number(&mut client, "aof_rewrite_in_progress"), 0);
    assert_eq!(info_number(&mut client, "rdb_saves"), 1);
}

#[test]
fn a_save_that_fails_says_so_and_leaves_lastsave() {
    let daemon = Daemon::start(&[]);
    let (mut client, segments) = (daemon.client(), daemon.dir().join("segments"));
    fs::remove_dir(&segments).unwrap();
    fill(&mut client, "s", 100, 10_000);
    let before = client.ok("LASTSAVE");
    client.ok("BGSAVE");
    wait_for_status(&mut client, "err");
    assert_eq!(client.ok("LASTSAVE"), before);

    fs::create_dir(&segments).unwrap();
    client.ok("BGSAVE");
    wait_for_status(&mut client, "ok");
    assert_ne!(client.ok("LASTSAVE"), before);
}
