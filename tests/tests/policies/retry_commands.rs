//! ACKWAIT, BACKOFF and XREDRIVE, as a client uses them.

use thalweg_tests::{Client, Daemon, wait_until};

const READ: &str = "XREADGROUP GROUP g worker BLOCK 0 STREAMS s >";

/// Makes a dead letter of the entry 1-0 of `key`, and trims the original.
fn fail_one(client: &mut Client, key: &str) {
    client.ok(&format!("XGROUP CREATE {key} g 0 MKSTREAM"));
    client.ok(&format!("XPOLICY SETGROUP {key} g MAXDELIVERIES 3 DEADLETTER dead"));
    client.ok(&format!("XADD {key} 1-0 item tea"));
    client.ok(&format!("XREADGROUP GROUP g worker STREAMS {key} >"));
    client.ok(&format!("XNACK {key} g FATAL IDS 1 1-0"));
    client.ok(&format!("XTRIM {key} MAXLEN 0"));
}

#[test]
fn a_worker_that_only_reads_new_entries_sees_every_retry_and_the_redrive() {
    let mut daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    client.ok("XGROUP CREATE s g 0 MKSTREAM");
    client.ok("XPOLICY SETGROUP s g BACKOFF 10 40 MAXDELIVERIES 3 DEADLETTER dead ACKWAIT 30");
    client.ok("XADD s 1-0 item tea");
    let order = r#"[["s", [["1-0", ["item", "tea"]]]]]"#;
    for _ in 0..3 {
        assert_eq!(client.ok(READ).to_string(), order);
    }
    wait_until("the dead letter", || client.ok("XLEN dead").integer() == 1);
    client.ok("XTRIM s MAXLEN 0");
    client.ok("XPOLICY RESET s g");
    assert_eq!(client.ok("XREDRIVE dead COUNT 10").integer(), 1);

    daemon.restart();
    let mut client = daemon.client();
    assert_eq!((client.ok(READ).to_string(), client.ok("XLEN dead").integer()), (order.into(), 0));
}

#[test]
fn a_redrive_needs_write_access_to_each_letters_source() {
    let daemon = Daemon::start(&[]);
    let mut admin = daemon.client();
    ["theirs", "s"].into_iter().for_each(|key| fail_one(&mut admin, key));
    admin.ok("ACL SETUSER app on >secret +@all ~dead %W~s %R~theirs (+xadd ~theirs)");
    let mut app = daemon.client();
    app.ok("AUTH app secret");
    // A made-up letter does not even tell whether its source exists.
    for source in ["theirs", "missing"] {
        let id = app.ok(&format!(
            "XADD dead * item forged dead-letter-stream {source} dead-letter-id 9-0 \
             dead-letter-group g dead-letter-consumer c dead-letter-deliveries 1"
        ));
        assert!(
            app.run(&format!("XREDRIVE dead IDS 1 {}", id.text())).error().starts_with("NOPERM")
        );
    }
    assert_eq!(app.ok("XREDRIVE dead COUNT 1").integer(), 1);
    assert!(app.run("XREDRIVE dead COUNT 9").error().starts_with("NOPERM"));
    let script = app.call(&["EVAL", "return redis.call('XREDRIVE', 'dead', 'COUNT', 9)", "0"]);
    assert!(script.error().contains("NOPERM"));
    let replies = app.pipeline(["MULTI", "XREDRIVE dead COUNT 9", "EXEC"]);
    assert!(replies[2][0].error().starts_with("NOPERM"));
    assert_eq!(admin.ok("XPENDING theirs g")[0].integer(), 0);
    assert_eq!(admin.ok("XLEN dead").integer(), 3);
}

#[test]
fn a_redrive_works_in_a_transaction_and_in_a_script() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    ["s", "t"].into_iter().for_each(|key| fail_one(&mut client, key));
    let replies = client.pipeline(["MULTI", "XREDRIVE dead COUNT 1", READ, "EXEC"]);
    assert_eq!(replies[3].to_string(), r#"[1, [["s", [["1-0", ["item", "tea"]]]]]]"#);
    let script = "local id = redis.call('XRANGE', KEYS[1], '-', '+')[1][1] \
                  return redis.call('XREDRIVE', KEYS[1], 'IDS', 1, id)";
    assert_eq!(client.call(&["EVAL", script, "1", "dead"]).integer(), 1);
    assert_eq!(client.ok("XREDRIVE missing COUNT 1").integer(), 0);
    client.ok("SET text 1");
    assert!(client.run("XREDRIVE text COUNT 1").error().starts_with("WRONGTYPE"));
}
