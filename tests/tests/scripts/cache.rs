//! The cache of compiled scripts.

use thalweg_tests::{Client, Daemon};

use crate::{eval, expect, expect_error};

fn load(client: &mut Client, script: &str) -> String {
    client.call(&["SCRIPT", "LOAD", script]).text().to_owned()
}

fn is_cached(client: &mut Client, sha: &str) -> bool {
    client.ok(&format!("SCRIPT EXISTS {sha}"))[0].integer() == 1
}

#[test]
fn scripts_are_shared_until_a_flush_or_a_restart() {
    const SHA: &str = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db";
    let mut daemon = Daemon::start(&[]);
    let (mut client, mut other) = (daemon.client(), daemon.client());
    assert_eq!(load(&mut client, "return 1"), SHA);
    assert_eq!(other.ok(&format!("EVALSHA {} 0", SHA.to_uppercase())).integer(), 1);
    client.ok("SCRIPT FLUSH");
    let missing = "NOSCRIPT No matching script. Please use EVAL.";
    assert_eq!(other.run(&format!("EVALSHA {SHA} 0")).error(), missing);
    expect(&mut client, "return 1", "1");
    assert_eq!(other.ok(&format!("EVALSHA_RO {SHA} 0")).integer(), 1);
    daemon.restart();
    assert!(!is_cached(&mut daemon.client(), SHA));
}

#[test]
fn evaluated_scripts_evict_each_other_and_not_loaded_or_busy_ones() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    let loaded = load(&mut client, "return 'loaded'");
    let digest = |client: &mut Client, script: &str| {
        eval(client, script);
        client.call(&["EVAL", "return redis.sha1hex(ARGV[1])", "0", script]).text().to_owned()
    };
    let (idle, busy) = (digest(&mut client, "return 'idle'"), digest(&mut client, "return 'busy'"));
    for number in 0..600 {
        expect(&mut client, &format!("return {number}"), &number.to_string());
        client.ok(&format!("EVALSHA {busy} 0"));
    }
    assert!(is_cached(&mut client, &loaded) && !is_cached(&mut client, &idle));
    assert_eq!(client.info("number_of_cached_scripts").unwrap(), "501");
    assert_eq!(client.info("evicted_scripts").unwrap(), "103");
}

#[test]
fn memory_does_not_grow_with_the_scripts_that_have_passed_through() {
    let daemon = Daemon::start(&["--script-cache-bytes", "1MiB"]);
    let mut client = daemon.client();
    let padding = "x".repeat(100_000);
    let digests = (0..200).map(|number| {
        let sha = load(&mut client, &format!("return #'{padding}{number:03}'"));
        assert_eq!(client.ok(&format!("EVALSHA {sha} 0")).integer(), 100_003);
        sha
    });
    let digests: Vec<_> = digests.collect();
    assert!(!is_cached(&mut client, &digests[0]) && is_cached(&mut client, &digests[199]));
    assert!(client.info("used_memory_scripts").unwrap().parse::<u64>().unwrap() <= 1 << 20);
    let heap = eval(&mut client, "collectgarbage() return collectgarbage('count')").integer();
    assert!(heap < 4096, "{heap} KiB");
}

#[test]
fn sources_have_a_limit() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    let script = |len: usize| format!("return 1{}", " ".repeat(len - 8));
    expect(&mut client, &script(4 << 20), "1");
    assert_eq!(
        eval(&mut client, &script((4 << 20) + 1)).error(),
        "ERR script too large: the limit is 4194304 bytes"
    );
    expect_error(&mut client, "assert(loadstring(string.rep(' ', 2^17 + 1)))", "chunk too large");
}
