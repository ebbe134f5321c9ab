//! Each call is checked against the rights of the script's caller.

use thalweg_tests::{Client, Daemon};

use crate::{PATIENT, eval, expect, expect_error, wait_for_call};

fn signed_in(daemon: &Daemon, rules: &str) -> Client {
    let mut client = daemon.client();
    client.ok(&format!("ACL SETUSER worker on >secret {rules}"));
    client.ok("AUTH worker secret");
    client
}

#[test]
fn commands_keys_and_channels_are_checked_whether_declared_or_not() {
    let daemon = Daemon::start(&[]);
    let client = &mut signed_in(&daemon, "~own:* %R~shared:* &own +@all -del");
    let refusal = |reason: &str| format!("ERR ACL failure in script: {reason} script: ");
    let no_key = refusal("No permissions to access a key");
    expect(client, "return redis.call('xadd', 'own:s', '1-1', 'f', 'v')", r#""1-1""#);
    expect(client, "return redis.call('get', 'shared:a')", "nil");
    expect_error(client, "redis.call('set', 'shared:a', 1)", &no_key);
    expect_error(client, "redis.call('get', 'other')", &no_key);
    let no_channel = refusal("No permissions to access a channel");
    expect_error(client, "redis.call('publish', 'other', 1)", &no_channel);
    let no_command = refusal("User worker has no permissions to run the 'del' command");
    expect_error(client, "redis.call('del', 'own:s')", &no_command);
    let checks = "local may = redis.acl_check_cmd
        return {may('get', 'own:a'), may('get', 'other'), may('del', 'own:a')}";
    expect(client, checks, "[1, nil, nil]");

    let declared =
        |client: &mut Client, command| client.call(&[command, "return 1", "1", "shared:a"]);
    assert_eq!(declared(client, "EVAL").error(), "NOPERM No permissions to access a key");
    assert_eq!(declared(client, "EVAL_RO").integer(), 1);
    assert_eq!(daemon.client().ok("EXISTS shared:a own:s").integer(), 1);
}

#[test]
fn scripts_need_their_own_category() {
    let daemon = Daemon::start(&[]);
    let mut client = signed_in(&daemon, "~* +@read +@write");
    assert!(eval(&mut client, "return 1").error().starts_with("NOPERM"));
    assert!(client.call(&["EVAL_RO", "return 1", "0"]).error().starts_with("NOPERM"));
}

#[test]
fn a_right_that_is_withdrawn_is_gone_at_the_next_call() {
    let daemon = Daemon::start(PATIENT);
    let (mut client, mut admin) = (signed_in(&daemon, "~* +@all"), daemon.client());
    client.send(&["EVAL", "while true do redis.call('xlen', 's') end", "0"]);
    wait_for_call(&mut admin, "xlen");
    admin.ok("ACL SETUSER worker -xlen");
    assert!(client.read().error().starts_with("ERR ACL failure in script"));
}

#[test]
fn a_script_cannot_change_its_connection_or_the_daemon() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    for call in [
        "'auth', 'x'",
        "'hello', 3",
        "'reset'",
        "'quit'",
        "'multi'",
        "'watch', 'k'",
        "'subscribe', 'c'",
        "'client', 'setname', 'x'",
        "'eval', 'return 1', 0",
        "'script', 'flush'",
        "'acl', 'setuser', 'x'",
        "'config', 'set', 'timeout', 1",
        "'save'",
        "'backup', 'x'",
        "'shutdown'",
    ] {
        expect_error(&mut client, &format!("redis.call({call})"), "not allowed from script");
    }
}
