//! Which commands CLIENT PAUSE holds back, and what becomes of them.

use thalweg_tests::{Client, Daemon, Redis, wait_until};

use crate::script;

const NO_WRITES: &str = "#!lua\\sflags=no-writes\\nreturn\\s1";
const FOR_EVER: &str = "CLIENT PAUSE 600000 WRITE";

fn check_pause(connect: impl Fn() -> Client) {
    check_what_is_held(&connect);
    check_held_clients(&connect);
}

fn check_what_is_held(connect: &impl Fn() -> Client) {
    let mut admin = connect();
    let [reader, writer] = [NO_WRITES, "return\\s1"].map(|source| {
        admin.call(&script::split(&format!("SCRIPT LOAD {source}"))).text().to_owned()
    });
    // What is sent before the pause, what is sent during it, and whether that is held.
    let cases = [
        ("", "XADD s * a b", true),
        ("", "XREADGROUP GROUP g c STREAMS s >", true),
        ("", "BLPOP jobs 0.001", true),
        ("", "PUBLISH news a", true),
        ("", "SPUBLISH news a", true),
        ("", "EVAL return\\s1 0", true),
        ("", &format!("EVALSHA {writer} 0"), true),
        ("MULTI", "SET k 1", true),
        ("MULTI; GET k; SET k 1", "EXEC", true),
        ("MULTI; PUBLISH news a", "EXEC", true),
        ("", "XADD s", false),
        ("", "XREAD BLOCK 1 STREAMS s $", false),
        ("", "EVAL_RO return\\s1 0", false),
        ("", &format!("EVAL {NO_WRITES} 0"), false),
        ("", &format!("EVALSHA {reader} 0"), false),
        ("", "SUBSCRIBE news", false),
        ("", "SAVE", false),
        ("MULTI; SET k 1", "DISCARD", false),
        (&format!("MULTI; GET k; EVALSHA {reader} 0"), "EXEC", false),
    ];
    for (before, during, is_held) in cases {
        let mut client = connect();
        client.pipeline(before.split_terminator("; "));
        admin.ok(FOR_EVER);
        client.send(&script::split(during));
        println!("{before}; {during}");
        if is_held {
            admin.wait_for_blocked(1);
            admin.ok("CLIENT UNPAUSE");
        }
        client.read();
        admin.ok("CLIENT UNPAUSE");
        admin.wait_for_blocked(0);
    }
}

fn check_held_clients(connect: &impl Fn() -> Client) {
    let mut admin = connect();
    // A second pause does not shorten the first.
    admin.pipeline(["FLUSHALL", FOR_EVER, "CLIENT PAUSE 1 WRITE"]);
    let mut held = Vec::from_iter((0..20).map(|_| connect()));
    let id = held[0].ok("CLIENT ID").integer();
    for (number, client) in held.iter_mut().enumerate().rev() {
        client.send_raw(format!("RPUSH order {number}\r\nPING\r\n").as_bytes());
        admin.wait_for_blocked(20 - number);
    }
    let listed = admin.ok(&format!("CLIENT LIST ID {id}"));
    assert!(listed.text().contains(" flags=b ") && listed.text().contains(" cmd=rpush "));
    assert_eq!(admin.ok(&format!("CLIENT UNBLOCK {id}")).integer(), 0);
    // What a client that has gone had sent never runs.
    drop(held.pop());
    admin.wait_for_blocked(19);
    assert_eq!(admin.ok("EXISTS order").integer(), 0);
    admin.ok("CLIENT UNPAUSE");
    for (client, length) in held.iter_mut().rev().zip(1..) {
        assert_eq!(client.read().integer(), length);
        assert_eq!(client.read().text(), "PONG");
    }

    // A pause of everything holds reads, and its own client, until its time is up.
    let millis = |time: &thalweg_tests::Value| {
        let [seconds, micros] = [0, 1].map(|at| time[at].text().parse::<i64>().expect("a number"));
        seconds * 1000 + micros / 1000
    };
    let replies = admin.pipeline(["TIME", "CLIENT PAUSE 200", "TIME"]);
    assert!(millis(&replies[2]) - millis(&replies[0]) >= 190);

    // A key that expires meanwhile is hidden, and is only removed afterwards.
    let expired = admin.info("expired_keys");
    admin.pipeline(["MULTI", "SET brief 1 PX 20", FOR_EVER, "EXEC"]);
    wait_until("the expiry", || admin.ok("GET brief").is_nil());
    assert_eq!(admin.info("expired_keys"), expired);
    admin.ok("CLIENT UNPAUSE");
    wait_until("the removal", || admin.info("expired_keys") != expired);
}

#[test]
fn a_pause_holds_what_it_should() {
    let daemon = Daemon::start(&[]);
    check_pause(|| daemon.client());
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn redis_holds_the_same() {
    let redis = Redis::start(&[]);
    check_pause(|| redis.client());
}
