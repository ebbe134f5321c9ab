//! ACL LOG, and the counts of refusals.

use thalweg_tests::{Client, Daemon, Redis, Value};

use crate::support::{assert_contains, user};

/// Is refused in every way.
fn provoke(admin: &mut Client, app: &mut Client) {
    admin.ok("ACL SETUSER app on >secret ~a &n +get +publish +@transaction +@scripting +lpush");
    for line in [
        "AUTH app wrong",
        "hello 2 auth nobody wrong",
        "AUTH app secret",
        "SET a 1",
        "GET b",
        "SET a 2",
        "CONFIG GET port",
        "PUBLISH m x",
        "EVAL redis.call('get','c') 0",
        "EVAL redis.acl_check_cmd('del','a') 0",
        "MULTI",
        "GET b",
        "DISCARD",
        "MULTI",
        "LPUSH a 1",
    ] {
        app.run(line);
    }
    admin.ok("ACL SETUSER app -lpush");
    admin.ok("ACL DRYRUN app del a");
    app.ok("EXEC");
}

/// The entries, oldest first, without their times, and with only the client's command and user.
fn entries(admin: &mut Client) -> Vec<String> {
    let describe = |entry: &Value| {
        let names = ["entry-id", "count", "reason", "context", "object", "username"];
        let fields = names.map(|name| entry.field(name).to_string().replace('"', ""));
        let client = entry.field("client-info").text().split(' ');
        let client = client.filter(|it| it.starts_with("cmd=") || it.starts_with("user="));
        format!("{} {}", fields.join(" "), Vec::from_iter(client).join(" "))
    };
    admin.ok("ACL LOG 1000").items().iter().rev().map(describe).collect()
}

fn totals(admin: &mut Client) -> [String; 4] {
    ["auth", "cmd", "key", "channel"]
        .map(|it| admin.info(&format!("acl_access_denied_{it}")).expect(it))
}

#[test]
fn every_kind_of_refusal_is_logged_and_counted() {
    let daemon = Daemon::start(&[]);
    let mut admin = daemon.client();
    provoke(&mut admin, &mut daemon.client());
    assert_eq!(
        entries(&mut admin),
        [
            "0 1 auth toplevel AUTH app cmd=auth user=default",
            "1 1 auth toplevel hello nobody cmd=hello user=default",
            "3 1 key toplevel b app cmd=get user=app",
            "2 2 command toplevel set app cmd=set user=app",
            "4 1 command toplevel config|get app cmd=config|get user=app",
            "5 1 channel toplevel m app cmd=publish user=app",
            "6 1 key lua c app cmd=eval user=app",
            "7 1 key multi b app cmd=get user=app",
            "8 1 command multi lpush app cmd=exec user=app",
        ]
    );
    assert!(!admin.ok("ACL LOG").to_string().contains("wrong"));
    admin.ok("ACL LOG RESET");
    assert!(entries(&mut admin).is_empty());
    assert_eq!(totals(&mut admin), ["2", "4", "3", "1"]);
}

#[test]
fn the_log_is_bounded_and_has_a_blocked_reader_that_loses_its_right() {
    let daemon = Daemon::start(&["--acllog-max-len", "12"]);
    let (mut admin, mut app) = (daemon.client(), user(&daemon, "app", "+@all ~s"));
    app.pipeline((0..20).map(|n| format!("GET {n}{}", "k".repeat(20_000))));
    assert_eq!(admin.ok("ACL LOG").items().len(), 10);
    assert_eq!(entries(&mut admin).len(), 12);
    assert_eq!(admin.ok("ACL LOG 1")[0].field("object").bytes().len(), 8192);

    admin.ok("CONFIG SET acllog-max-len 1");
    app.send_line("XREAD BLOCK 0 STREAMS s $");
    admin.wait_for_blocked(1);
    admin.ok("ACL SETUSER app resetkeys");
    assert_contains(app.read().error(), "NOPERM");
    assert_eq!(entries(&mut admin), ["20 1 key toplevel s app cmd=xread user=app"]);
}

#[test]
#[ignore = "needs Redis 8.8"]
fn the_log_matches_that_of_redis() {
    for hello in ["HELLO 2", "HELLO 3"] {
        let (daemon, redis) = (Daemon::start(&[]), Redis::start(&[]));
        let observe = |mut admin: Client, mut app: Client| {
            admin.ok(hello);
            provoke(&mut admin, &mut app);
            // Only the ten newest entries are grouped.
            app.pipeline((0..12).chain([0, 3, 2]).map(|n| format!("GET k{n}")));
            // Names and types, without the numbers and the client's line.
            let mut shape = admin.ok("ACL LOG 1").to_string();
            shape = shape.replace(admin.ok("ACL LOG 1")[0].field("client-info").text(), "");
            shape.retain(|it| !it.is_ascii_digit() && it != '.');
            let (entries, totals) = (entries(&mut admin), totals(&mut admin));
            let odd =
                ["0", "-1", "x", "1 2", "reset x", "reset", ""].map(|it| format!("ACL LOG {it}"));
            (shape, entries, totals, admin.pipeline(odd))
        };
        assert_eq!(
            observe(daemon.client(), daemon.client()),
            observe(redis.client(), redis.client())
        );
    }
}
