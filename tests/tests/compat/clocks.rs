//! The times in replies, which the other tests mask. Only lower bounds and brackets are asserted,
//! so that a slow machine cannot fail them.

use std::thread::sleep;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use thalweg_tests::{Daemon, Value, wait_until};

fn now_ms() -> i64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).expect("a clock after 1970");
    now.as_millis() as i64
}

#[test]
fn generated_ids_carry_the_time_of_the_append() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    let before = now_ms();
    let ids = client.pipeline(["XADD s * k v"; 100]);
    let after = now_ms();
    let parse = |id: &Value| {
        let (ms, sequence) = id.text().split_once('-').unwrap();
        (ms.parse::<i64>().unwrap(), sequence.parse::<u64>().unwrap())
    };
    let ids: Vec<_> = ids.iter().map(parse).collect();
    assert!(before <= ids[0].0 && ids[99].0 <= after, "{ids:?}");
    for pair in ids.windows(2) {
        let [(ms, sequence), next] = [pair[0], pair[1]];
        assert!(next == (ms, sequence + 1) || (next.0 > ms && next.1 == 0), "{pair:?}");
    }
}

#[test]
fn an_empty_read_refreshes_idle_but_not_inactive() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    client.ok("XGROUP CREATE s g 0 MKSTREAM");
    client.ok("XADD s 10-1 k a");
    client.ok("XREADGROUP GROUP g busy STREAMS s >");
    client.ok("XGROUP CREATECONSUMER s g quiet");
    sleep(Duration::from_millis(100));
    assert!(client.ok("XREADGROUP GROUP g busy STREAMS s >").is_nil());
    client.ok("XPENDING s g - + 5 quiet");

    let consumers = client.ok("XINFO CONSUMERS s g");
    let of = |place: usize, field| consumers[place].field(field).integer();
    assert!(of(0, "inactive") - of(0, "idle") >= 99, "{consumers}");
    assert!(of(1, "idle") - of(0, "idle") >= 99, "{consumers}");
    assert_eq!(of(1, "inactive"), -1);
}

#[test]
fn delivery_times_survive_a_kill_to_the_millisecond() {
    let mut daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    client.pipeline(["XGROUP CREATE s g 0 MKSTREAM", "XADD s 1-1 k a", "XADD s 2-1 k b"]);
    let before = now_ms();
    client.ok("XREADGROUP GROUP g w STREAMS s >");
    let after = now_ms();
    client.ok("XCLAIM s g w 0 2-1 TIME 1700000000123");

    daemon.restart();
    let info = daemon.client().ok("XINFO STREAM s FULL");
    let pending = info.field("groups")[0].field("pending");
    assert!((before..=after).contains(&pending[0][2].integer()), "{pending}");
    assert_eq!(pending[1][2].integer(), 1_700_000_000_123);
}

#[test]
fn an_idempotency_key_is_forgotten_after_its_duration() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    client.ok("XGROUP CREATE s g 0 MKSTREAM");
    client.ok("XCFGSET s IDMP-DURATION 1");
    let before = now_ms();
    let first = client.ok("XADD s IDMP p i * k v");
    wait_until("the key to be forgotten", || {
        client.ok("XINFO STREAM s").field("pids-tracked").integer() == 0
    });
    assert!(now_ms() - before >= 1000);
    assert_ne!(client.ok("XADD s IDMP p i * k v"), first);
}
