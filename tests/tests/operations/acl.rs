//! Users' rights over commands, keys and channels.

use thalweg_tests::{Client, Daemon, Redis, Value};

use crate::support::{assert_contains, signed_in, user};

const NO_KEY: &str = "NOPERM No permissions to access a key";
const NO_CHANNEL: &str = "NOPERM No permissions to access a channel";

/// The only commands that need neither a password nor a right.
const OPEN: [&str; 4] = ["auth", "hello", "quit", "reset"];
/// Commands that name no key and no channel, besides HELP and those in @admin or @connection.
#[rustfmt::skip]
const WITHOUT_KEYS_OR_CHANNELS: &[&str] = &[
    "acl|cat", "acl|genpass", "acl|whoami", "dbsize", "discard", "exec", "flushall", "flushdb",
    "function|flush", "info", "keys", "multi", "pubsub|channels", "pubsub|numpat", "pubsub|numsub",
    "punsubscribe", "randomkey", "scan", "script|debug", "script|exists", "script|flush",
    "script|kill", "script|load", "swapdb", "time", "unsubscribe", "unwatch",
    "pubsub|shardchannels", "pubsub|shardnumsub", "sunsubscribe",
];

/// A row of COMMAND, and a call that satisfies its arity.
struct Row {
    name: String,
    call: Vec<String>,
    categories: String,
}

fn runnable_commands(client: &mut Client) -> Vec<Row> {
    let mut pending = client.ok("COMMAND").items().to_vec();
    let mut rows = Vec::new();
    while let Some(row) = pending.pop() {
        let (name, arity, subcommands) = (row[0].text(), row[1].integer(), row[9].items());
        pending.extend_from_slice(subcommands);
        if !subcommands.is_empty() && arity < -1 {
            continue;
        }
        let words = match name {
            "xread" => "xread|STREAMS|x|0",
            "xreadgroup" => "xreadgroup|GROUP|g|c|STREAMS|x|0",
            "blmpop" | "bzmpop" => &format!("{name}|0|1"),
            "eval" | "eval_ro" | "evalsha" | "evalsha_ro" => &format!("{name}|x|1|x"),
            "lmpop" | "zmpop" | "msetex" | "sintercard" | "zintercard" | "zdiff" | "zinter"
            | "zunion" => &format!("{name}|1"),
            "zdiffstore" | "zinterstore" | "zunionstore" => &format!("{name}|x|1"),
            name => name,
        };
        let mut call: Vec<String> = words.split('|').map(Into::into).collect();
        call.resize(call.len().max(arity.unsigned_abs() as usize), "x".into());
        rows.push(Row { name: name.into(), call, categories: row[6].to_string() });
    }
    assert!(rows.len() > 80, "COMMAND lists only {} commands", rows.len());
    rows
}

#[test]
fn every_command_in_the_table_is_checked() {
    let daemon = Daemon::start(&[]);
    let mut admin = daemon.client();
    let mut no_commands = user(&daemon, "no-commands", "~* &* -@all");
    let mut no_keys = user(&daemon, "no-keys", "+@all");
    admin.ok("CONFIG SET requirepass secret auth-timeout 1h");
    let mut stranger = daemon.client();

    for Row { name, call, categories } in runnable_commands(&mut admin) {
        if OPEN.contains(&name.as_str()) {
            continue;
        }
        assert_contains(&stranger.call(&call).to_string(), "NOAUTH Authentication required.");
        assert_contains(
            &no_commands.call(&call).to_string(),
            &format!("NOPERM User no-commands has no permissions to run the '{name}' command"),
        );
        let names_nothing = name.ends_with("|help")
            || ["@admin", "@connection"].iter().any(|category| categories.contains(category))
            || WITHOUT_KEYS_OR_CHANNELS.contains(&name.as_str());
        if !names_nothing {
            let reply = no_keys.call(&call);
            assert!(
                reply.is_error() && [NO_KEY, NO_CHANNEL].contains(&reply.error()),
                "{name} gave {reply}: declare its keys in the table, or list it as having none"
            );
        }
    }
}

#[test]
fn read_and_write_patterns_are_told_apart() {
    let daemon = Daemon::start(&[]);
    let mut app = user(&daemon, "app", "+@all %R~in:* %W~out:* ~own:[ab]");
    for allowed in [
        "XRANGE in:1 - +",
        "XADD out:1 * a b",
        "XLEN out:1",
        "XADD own:a * a b",
        "RENAME own:a out:2",
    ] {
        app.ok(allowed);
    }
    for refused in [
        "XADD in:1 * a b",
        "XTRIM in:1 MAXLEN 0",
        "XRANGE out:1 - +",
        "XINFO STREAM out:1",
        "XLEN own:c",
        "DEL out:1 in:1",
        "RENAME out:1 own:b",
        "RENAME own:a in:1",
    ] {
        assert_eq!(app.run(refused).error(), NO_KEY, "{refused}");
    }
    assert_eq!(app.run("XLEN out:1").integer(), 1);
}

#[test]
fn every_key_of_a_multi_stream_read_is_checked() {
    let daemon = Daemon::start(&[]);
    let mut app = user(&daemon, "app", "+@all ~mine* ~streams");
    app.ok("XREAD COUNT 1 STREAMS mine1 mine2 0 0");
    for refused in [
        "XREAD STREAMS mine1 theirs 0 0",
        "XREAD BLOCK 0 STREAMS theirs mine1 $ $",
        "XREADGROUP GROUP g c NOACK STREAMS mine1 mine2 theirs > > >",
        "XREADGROUP GROUP streams mine1 STREAMS theirs >",
        "XREADGROUP GROUP g streams COUNT 1 STREAMS theirs >",
    ] {
        assert_eq!(app.run(refused).error(), NO_KEY, "{refused}");
    }
}

#[test]
fn a_transaction_is_checked_when_queued_and_again_when_run() {
    let daemon = Daemon::start(&[]);
    let mut admin = daemon.client();
    let mut app = user(&daemon, "app", "+@all ~a ~b");
    let replies = app.pipeline(["MULTI", "XADD a * n 1", "XADD theirs * n 1", "EXEC"]);
    assert_eq!(replies[2].error(), NO_KEY);
    assert_contains(replies[3].error(), "EXECABORT");

    app.pipeline(["MULTI", "XADD a 1-1 n 1", "XADD b 1-1 n 1"]);
    admin.ok("ACL SETUSER app resetkeys ~a");
    let replies = app.run("EXEC");
    assert_eq!(replies[0].text(), "1-1");
    assert_contains(replies[1].error(), "NOPERM ACLs rules changed between");
    assert_eq!(admin.run("EXISTS b theirs").integer(), 0);
}

#[test]
fn a_blocked_reader_that_loses_its_right_is_delivered_nothing() {
    let daemon = Daemon::start(&[]);
    let mut admin = daemon.client();
    admin.ok("XGROUP CREATE s g $ MKSTREAM");
    let (mut reader, mut worker) = (user(&daemon, "a", "+@all ~s"), user(&daemon, "b", "+@all ~s"));
    let mut bystander = user(&daemon, "c", "+@all ~s");
    reader.send_line("XREAD BLOCK 0 STREAMS s $");
    worker.send_line("XREADGROUP GROUP g b BLOCK 0 STREAMS s >");
    bystander.send_line("XREAD BLOCK 0 STREAMS s $");
    admin.wait_for_blocked(3);

    // In one batch, so that the append comes before the readers' connections get a turn.
    admin.pipeline(["ACL SETUSER a resetkeys", "ACL SETUSER b -xreadgroup", "XADD s 1-1 k v"]);
    assert_eq!(reader.read().error(), NO_KEY);
    assert_contains(worker.read().error(), "no permissions to run the 'xreadgroup' command");
    assert_contains(&bystander.read().to_string(), "1-1");
    assert_eq!(admin.run("XPENDING s g")[0].integer(), 0);
}

#[test]
fn channels_are_checked_and_a_subscriber_that_loses_one_is_dropped() {
    let daemon = Daemon::start(&[]);
    let mut app = user(&daemon, "app", "+@all &news:*");
    app.ok("PUBLISH news:1 hello");
    for refused in
        ["PUBLISH other x", "SUBSCRIBE news:1 other", "PSUBSCRIBE news:1*", "PSUBSCRIBE *"]
    {
        assert_eq!(app.run(refused).error(), NO_CHANNEL, "{refused}");
    }
    app.ok("PSUBSCRIBE news:*");
    let mut admin = daemon.client();
    admin.pipeline(["ACL SETUSER app &more", "PUBLISH news:1 first"]);
    assert_eq!(app.read()[3].text(), "first");
    admin.pipeline(["ACL SETUSER app resetchannels", "PUBLISH news:1 second"]);
    assert!(app.is_closed());
}

#[test]
fn deleting_a_user_closes_its_connections() {
    let daemon = Daemon::start(&[]);
    let mut admin = daemon.client();
    let mut idle = user(&daemon, "app", "+@all ~*");
    let mut blocked = signed_in(&daemon, "app", "secret");
    blocked.send_line("XREAD BLOCK 0 STREAMS s $");
    admin.wait_for_blocked(1);
    assert_eq!(admin.run("ACL DELUSER app nobody").integer(), 1);
    assert!(idle.is_closed() && blocked.is_closed());
    assert_contains(daemon.client().run("AUTH app secret").error(), "WRONGPASS");
}

#[test]
fn a_bad_rule_changes_nothing_and_users_do_not_outlive_a_restart() {
    let mut daemon = Daemon::start(&[]);
    let mut admin = daemon.client();
    admin.ok("ACL SETUSER app on >p ~a* %R~b* &n* +@stream -xadd (~c +xadd)");
    let listed = admin.run("ACL LIST");
    assert_eq!(
        listed[0].text(),
        "user app on sanitize-payload \
         #148de9c5a7a44d19e56cd9ae1a554bf67847afb0c58f6e12fa29ac7ddfca9940 ~a* %R~b* \
         resetchannels &n* -@all +@stream -xadd (~c resetchannels -@all +xadd)"
    );
    assert!(admin.run("ACL SETUSER app +@all +xad").is_error());
    assert!(admin.run("ACL SETUSER other on nonsense").is_error());
    assert_eq!(admin.run("ACL LIST"), listed);
    daemon.restart();
    assert_eq!(daemon.client().run("ACL USERS"), Value::Array(vec![Value::bulk("default")]));
}

const CONVERSATION: &str = "\
ACL WHOAMI
ACL SETUSER a on >p >q <q ~a* %R~b* %W~c* %RW~d* %W~b* &n* +@stream -xadd +client|id -xinfo|stream +@connection
ACL GETUSER a
ACL SETUSER b
ACL SETUSER c on nopass allkeys allchannels +@all -@admin +xlen -xlen +@hash
ACL SETUSER d on #148de9c5a7a44d19e56cd9ae1a554bf67847afb0c58f6e12fa29ac7ddfca9940 +xlen ~k (+xadd %W~w*)
ACL GETUSER d
ACL GETUSER nobody
ACL LIST
ACL USERS
ACL SETUSER b foo
ACL SETUSER b +foo
ACL SETUSER b +@foo
ACL SETUSER b +xinfo|foo
ACL SETUSER b #abc
ACL SETUSER b <abc
ACL SETUSER b ~* ~a
ACL SETUSER b &* &a
ACL SETUSER b %X~a
ACL SETUSER b (+xadd
ACL SETUSER e +@all -debug +debug|sleep -cluster +cluster|info -vadd -@geo -SELECT +select|Ab +select|1
ACL GETUSER e
ACL DRYRUN e select 1
ACL DRYRUN e select 2
ACL SETUSER e -select|0
ACL SETUSER e +cluster|foo
ACL SETUSER e +client|kill|x
ACL SETUSER e +get|
ACL SETUSER e +|x
ACL SAVE
ACL LOAD
ACL DELUSER default
ACL DELUSER b nobody
ACL CAT foo
ACL CAT stream more
ACL GENPASS 0
ACL DRYRUN a xadd a * f v
ACL DRYRUN a xlen k
ACL DRYRUN a xlen c1
ACL DRYRUN a xrange c1 - +
ACL DRYRUN a xdel b1 1-1
ACL DRYRUN a xinfo stream a
ACL DRYRUN a xinfo groups a
ACL DRYRUN a xlen
ACL DRYRUN a foo
ACL DRYRUN d xadd w1 * f v
ACL DRYRUN d xadd k * f v
ACL DRYRUN nobody ping
CONFIG SET appendfsync x
CONFIG SET foo 1
CONFIG SET hz 20 rdbcompression no appendonly no slave-priority 3
CONFIG GET slave-priority
CONFIG SET rdbcompression maybe
CONFIG SET save 1
CONFIG SET client-output-buffer-limit pubsub
CONFIG SET acl-pubsub-default x
CONFIG SET aclfile x
CONFIG SET databases 3
CONFIG SET stream-idmp-duration 0
CONFIG SET stream-idmp-maxsize 10001
CONFIG SET stream-node-max-entries -1
CONFIG SET stream-node-max-entries x
CONFIG SET notify-keyspace-events Q
CONFIG SET maxclients 100 maxclients 200
CONFIG SET maxclients 100 timeout
CONFIG SET maxclients 100
CONFIG SET proto-max-bulk-len 1
CONFIG SET notify-keyspace-events KEtgx
CONFIG GET notify-*
CONFIG GET MaxClients
CONFIG SET stream_node_max_entries 5
SLOWLOG GET -2
SLOWLOG GET 1 2
AUTH a p
ACL WHOAMI
XLEN k
XINFO STREAM a
MULTI
AUTH c anything
CONFIG GET save";

#[test]
#[ignore = "needs Redis 8.8"]
fn replies_match_redis() {
    for hello in ["HELLO 2", "HELLO 3"] {
        let (daemon, redis) = (Daemon::start(&[]), Redis::start(&[]));
        let (mut ours, mut theirs) = (daemon.client(), redis.client());
        ours.ok(hello);
        theirs.ok(hello);
        for line in CONVERSATION.lines() {
            assert_eq!(ours.run(line), theirs.run(line), "{line}");
        }
    }
}

#[test]
#[ignore = "needs Redis 8.8"]
fn every_command_needs_the_rights_that_it_needs_in_redis() {
    let (daemon, redis) = (Daemon::start(&[]), Redis::start(&[]));
    let (mut ours, mut theirs) = (daemon.client(), redis.client());
    let mut rights = ["+@all", "+@all %R~*", "+@all %W~*"].map(String::from).to_vec();
    let categories = ours.ok("ACL CAT");
    rights.extend(categories.items().iter().map(|name| format!("~* &* +@{}", name.text())));
    let mut calls = runnable_commands(&mut ours);
    calls.retain(|row| !theirs.run(&format!("COMMAND INFO {}", row.name))[0].is_nil());
    for rules in rights {
        let mut lines = vec![format!("ACL SETUSER u reset {rules}")];
        lines.extend(calls.iter().map(|row| format!("ACL DRYRUN u {}", row.call.join(" "))));
        let replies = ours.pipeline(&lines).into_iter().zip(theirs.pipeline(&lines));
        for ((our_reply, their_reply), line) in replies.zip(&lines) {
            assert_eq!(our_reply, their_reply, "{line}, with {rules}");
        }
    }
}
