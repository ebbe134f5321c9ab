//! OBJECT IDLETIME, and CLIENT NO-TOUCH.

use thalweg_tests::{Client, Daemon, wait_until};

fn idle_time(client: &mut Client, key: &str) -> i64 {
    client.ok(&format!("OBJECT IDLETIME {key}")).integer()
}

#[test]
fn only_a_use_of_a_key_ends_its_idle_time() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    client.ok("MSET read 1 scripted 1 touched 1 written 1 examined 1 spared 1");
    assert_eq!(idle_time(&mut client, "read"), 0);
    wait_until("an idle second", || idle_time(&mut client, "read") > 0);
    for line in [
        "GET read",
        "EVAL redis.call('get','scripted') 0",
        "TYPE examined",
        "TTL examined",
        "EXISTS examined",
        "CLIENT NO-TOUCH ON",
        "GET spared",
        "TOUCH touched",
        "SET written 2",
    ] {
        client.ok(line);
    }
    // Each comparison asks in the order in which passing time cannot make it fail.
    for unused in ["examined", "spared"] {
        for used in ["read", "scripted", "touched", "written"] {
            assert!(
                idle_time(&mut client, used) < idle_time(&mut client, unused),
                "{used} {unused}"
            );
        }
    }
}
