//! Messages and keyspace notifications. `tests/cases` has the replies of the commands.

use thalweg_tests::{Client, Daemon, Redis};

use crate::{info_number, wait_for_info};

/// Commands, and the events that each raises, as `event(key)`.
const EVENTS: &[(&str, &str)] = &[
    ("XADD s 1 a b", "new(s) xadd(s)"),
    ("XADD s MAXLEN 1 2 a b", "xadd(s) xtrim(s)"),
    ("XADD s 2 a b", ""),
    ("XGROUP CREATE s g 0", "xgroup-create(s)"),
    ("XREADGROUP GROUP g c STREAMS s >", "xgroup-createconsumer(s)"),
    ("XACK s g 2", ""),
    ("XGROUP SETID s g 0", "xgroup-setid(s)"),
    ("XGROUP DELCONSUMER s g c", "xgroup-delconsumer(s)"),
    ("XGROUP DESTROY s g", "xgroup-destroy(s)"),
    ("XDEL s 2", "xdel(s)"),
    ("XSETID s 9", "xsetid(s)"),
    ("EXPIRE s 1000", "expire(s)"),
    ("PERSIST s", "persist(s)"),
    ("RENAME s t", "new(t) rename_from(s) rename_to(t)"),
    ("XLEN s", "keymiss(s)"),
    ("XADD s 1 a b", "new(s) xadd(s)"),
    ("RENAME s t", "new(t) rename_from(s) rename_to(t) overwritten(t)"),
    ("MOVE t 1", "new(t) move_from(t) move_to(t)"),
    ("SWAPDB 0 1", ""),
    ("EXPIRE t -1", "del(t)"),
];

fn check_events(mut client: Client, mut listener: Client) {
    listener.ok("PSUBSCRIBE *");
    for (command, expected) in EVENTS {
        client.run(command);
        client.ok("PUBLISH end end");
        let messages = std::iter::repeat_with(|| listener.read());
        let events = messages.map_while(|message| {
            let (_, event) = message[2].text().split_once(':')?;
            Some(format!("{event}({})", message[3].text()))
        });
        assert_eq!(events.collect::<Vec<_>>().join(" "), *expected, "{command}");
    }
}

#[test]
fn each_change_raises_its_events_before_its_reply() {
    let daemon = Daemon::start(&["--notify-keyspace-events", "EAnom"]);
    check_events(daemon.client(), daemon.client());
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn the_events_are_those_of_redis() {
    let redis = Redis::start(&["--notify-keyspace-events", "EAnom"]);
    check_events(redis.client(), redis.client());
}

#[test]
fn expiry_is_announced_with_no_client_at_work_and_other_classes_are_not() {
    let daemon = Daemon::start(&["--notify-keyspace-events", "Kx"]);
    let mut listener = daemon.client().resp3();
    listener.ok("SUBSCRIBE __keyspace@4__:s");
    daemon.client().pipeline(["SELECT 4", "XADD s 1 a b", "PEXPIRE s 50"]);
    let message = listener.read().to_string();
    assert_eq!(message, r#"push["message", "__keyspace@4__:s", "expired"]"#);
}

#[test]
fn messages_keep_their_order_and_reach_a_blocked_subscriber() {
    let daemon = Daemon::start(&[]);
    let (mut client, mut listener) = (daemon.client(), daemon.client().resp3());
    listener.ok("SUBSCRIBE news");
    listener.send_line("XREAD BLOCK 0 STREAMS other $");
    client.wait_for_blocked(1);
    client.pipeline(["PUBLISH news 1", "XADD s * a b", "PUBLISH news 2", "SAVE", "PUBLISH news 3"]);
    assert_eq!([(); 3].map(|()| listener.read()[2].text().to_owned()), ["1", "2", "3"]);
}

#[test]
fn a_subscriber_that_stops_reading_is_dropped() {
    let daemon = Daemon::start(&["--pubsub-buffer-bytes", "1MiB"]);
    let (mut client, mut stalled) = (daemon.client(), daemon.client());
    stalled.ok("SUBSCRIBE news");
    let message = "x".repeat(256 << 10);
    let reached =
        (0..1000).take_while(|_| client.call(&["PUBLISH", "news", &message]).integer() == 1);
    assert!((4..1000).contains(&reached.count()));
    wait_for_info(&mut client, "pubsub_channels", 0);
    assert_eq!(info_number(&mut client, "client_output_buffer_limit_disconnections"), 1);
}

#[test]
fn a_shard_subscriber_is_counted_and_ends_with_its_right() {
    let daemon = Daemon::start(&[]);
    let (mut admin, mut listener) = (daemon.client(), daemon.client());
    admin.ok("ACL SETUSER app on nopass +@pubsub &news");
    listener.pipeline(["AUTH app any", "SSUBSCRIBE news"]);
    assert!(
        admin.ok("CLIENT LIST TYPE pubsub").text().contains("flags=P db=0 sub=0 psub=0 ssub=1")
    );
    let fields = ["pubsub_clients", "pubsub_channels", "pubsubshard_channels"];
    assert_eq!(fields.map(|field| info_number(&mut admin, field)), [1, 0, 1]);
    admin.ok("ACL SETUSER app resetchannels");
    assert!(listener.is_closed());
    wait_for_info(&mut admin, "pubsubshard_channels", 0);
}
