//! Passwords, and what a connection can do without one.

use thalweg_tests::{Daemon, Value, wait_until};

use crate::support::{Files, assert_contains, get, post, reload, signed_in};

const FAILURES: &str = "thalweg_auth_failures_total";
const NOAUTH: &str = "NOAUTH Authentication required.";
const WRONGPASS: &str = "WRONGPASS invalid username-password pair or user is disabled.";

#[test]
fn auth_answers_as_redis_does() {
    let daemon = Daemon::start(&["--requirepass", "secret"]);
    let mut client = daemon.client();
    assert_eq!(client.run("XLEN s").error(), NOAUTH);
    assert_contains(client.run("HELLO 3").error(), "NOAUTH HELLO must be called with");
    for wrong in ["AUTH secre", "AUTH secrets", "AUTH nobody secret", "HELLO 3 AUTH default no"] {
        assert_eq!(client.run(wrong).error(), WRONGPASS, "{wrong}");
    }
    assert_eq!(client.run("AUTH a b c").error(), "ERR syntax error");
    assert_eq!(client.run("XLEN s").error(), NOAUTH);

    assert_eq!(client.run("AUTH secret"), Value::ok());
    assert_eq!(client.run("AUTH wrong").error(), WRONGPASS);
    assert_eq!(client.run("XLEN s").integer(), 0, "a failed AUTH signs no one out");
    client.ok("RESET");
    assert_eq!(client.run("XLEN s").error(), NOAUTH);
    assert_eq!(client.run("HELLO 3 AUTH default secret").field("proto").integer(), 3);
    assert_eq!(client.run("XLEN s").integer(), 0);
}

#[test]
fn auth_without_a_configured_password_says_so() {
    let daemon = Daemon::start(&[]);
    assert_contains(daemon.client().run("AUTH x").error(), "without any password configured");
    daemon.client().ok("AUTH default anything");
}

#[test]
fn the_password_can_come_from_a_file_or_the_environment() {
    let files = Files::new();
    let file = files.write("password", "\u{feff}first\r\n");
    let mut daemon = Daemon::start(&["--requirepass-file", &file]);
    signed_in(&daemon, "default", "first");
    files.write("password", "second\n");
    reload(&mut daemon, "configuration reloaded");
    signed_in(&daemon, "default", "second");
    assert_eq!(daemon.client().run("AUTH first").error(), WRONGPASS);

    let daemon = Daemon::start_with(&files.store(), &[], |command| {
        command.env("THALWEG_REQUIREPASS", "third");
    });
    assert_eq!(daemon.client().run("PING").error(), NOAUTH);
    signed_in(&daemon, "default", "third");

    assert_contains(&files.refusal(&["--requirepass-file", &files.write("empty", "\n")]), "empty");
}

#[test]
fn a_password_set_at_run_time_applies_to_new_connections_and_outlives_a_reload() {
    let mut daemon = Daemon::start(&[]);
    let mut early = daemon.client();
    early.ok("CONFIG SET requirepass secret");
    early.ok("ACL SETUSER default -flushall");
    reload(&mut daemon, "configuration reloaded");
    assert_contains(early.run("FLUSHALL").error(), "NOPERM");
    assert_eq!(daemon.client().run("PING").error(), NOAUTH);
    signed_in(&daemon, "default", "secret");
}

#[test]
fn secrets_reach_no_log_or_report() {
    let daemon = Daemon::start(&[
        "--requirepass=hunter2",
        "--loglevel=debug",
        "--slowlog-log-slower-than=0",
        "--http-port=0",
    ]);
    let mut client = signed_in(&daemon, "default", "hunter2");
    client.pipeline([
        "AUTH hunter2-typo",
        "AUTH hunter2 default",
        "HELLO 2 AUTH default hunter2",
        "ACL SETUSER app on >hunter2-app",
        "ACL SETUSER app <hunter2-gone",
        "CONFIG SET maxclients 99 requirepass hunter2-new",
        "CONFIG SET requirepas hunter2",
        "CONFIG SET maxclients requirepass hunter2",
        "MULTI",
        "CONFIG SET requirepass hunter2-new",
        "EXEC",
    ]);
    let reports = ["SLOWLOG GET -1", "INFO ALL", "CONFIG GET *", "ACL LIST", "CLIENT LIST"];
    let mut seen: Vec<String> = reports.iter().map(|line| client.ok(line).to_string()).collect();
    assert_contains(&seen[0], r#""maxclients", "99", "(redacted)", "(redacted)""#);
    seen.push(get(daemon.named_port("http_port"), "/metrics", Some(":hunter2-new")).body);
    seen.push(daemon.log());
    for text in seen {
        assert!(!text.contains("hunter2"), "{text}");
    }
}

#[test]
fn a_stranger_gets_small_buffers() {
    let daemon = Daemon::start(&["--requirepass", "secret"]);
    for (frame, error) in [
        ("*11\r\n", "ERR Protocol error: unauthenticated multibulk length"),
        ("*2\r\n$4\r\nAUTH\r\n$16385\r\n", "ERR Protocol error: unauthenticated bulk length"),
    ] {
        let mut stranger = daemon.client();
        stranger.send_raw(frame.as_bytes());
        assert_eq!(stranger.read().error(), error);
        assert!(stranger.is_closed());
    }
    let large = format!("XADD s * a 1 b 2 c 3 d 4 e {}", "x".repeat(20_000));
    let replies = daemon.client().pipeline(["AUTH secret", &large]);
    assert!(!replies[1].is_error(), "the limits must lift within a pipeline: {}", replies[1]);
}

#[test]
fn a_stranger_gets_a_short_deadline_that_talking_does_not_extend() {
    let daemon = Daemon::start(&["--requirepass", "secret"]);
    let mut member = signed_in(&daemon, "default", "secret");
    member.ok("CONFIG SET auth-timeout 200ms");
    let (mut silent, mut talkative) = (daemon.client(), daemon.client());
    wait_until("the drop", || talkative.try_call(&["AUTH", "guess"]).is_err());
    assert!(silent.is_closed());
    member.ok("PING");
}

/// The pauses themselves are tested beside the throttle, on a simulated clock.
#[test]
fn wrong_passwords_on_every_port_are_counted_together_and_lock_no_one_out() {
    let daemon = Daemon::start(&["--requirepass", "secret", "--http-port", "0"]);
    let http = daemon.named_port("http_port");
    let mut member = signed_in(&daemon, "default", "secret");
    member.ok("CONFIG SET auth-timeout 600s");
    member.ok("ACL SETUSER other on >secret +info");
    let failures = || get(http, "/metrics", Some("other:secret")).metric(FAILURES);

    for round in 0..2 {
        assert_eq!(daemon.client().run(&format!("AUTH a{round}")).error(), WRONGPASS);
        assert_eq!(
            daemon.client().run(&format!("HELLO 3 AUTH default b{round}")).error(),
            WRONGPASS
        );
        assert_eq!(get(http, "/metrics", Some(&format!("default:c{round}"))).status, 401);
        assert_eq!(console_sign_in(http, &format!("d{round}")), 403);
    }
    assert_eq!(failures(), Some(8.0));
    assert_eq!(daemon.log().matches("slowing sign-ins").count(), 1);

    // With a hundred guesses each, these keep the queue busy for far longer than the test runs.
    let guessers = Vec::from_iter((0..200).map(|guess| {
        let mut guesser = daemon.client();
        (0..100).for_each(|round| guesser.send_line(&format!("AUTH e{guess}-{round}")));
        guesser
    }));
    let in_transaction = || {
        let mut replies =
            signed_in(&daemon, "other", "secret").pipeline(["MULTI", "AUTH secret", "EXEC"]);
        replies.remove(2)[0].clone()
    };
    member.ok("ACL SETUSER other +@transaction");
    wait_until("the guessers to queue", || {
        member.ok("CLIENT LIST").text().matches("cmd=auth").count() >= 100
    });
    assert_contains(in_transaction().error(), "too many wrong passwords");

    let mut owner = daemon.client();
    owner.send_raw(b"AUTH secret\r\nPING\r\n");
    assert_eq!([owner.read(), owner.read()].map(|it| it.text().to_owned()), ["OK", "PONG"]);
    assert_eq!(get(http, "/metrics", Some("default:secret")).status, 200);
    assert_eq!(console_sign_in(http, "secret"), 303);
    assert!(failures() < Some(10_000.0));
    drop(guessers);
}

#[test]
fn a_sign_in_that_waits_its_turn_outlasts_the_deadline_and_does_not_delay_a_stop() {
    let mut daemon = Daemon::start(&["--requirepass", "secret"]);
    let mut member = signed_in(&daemon, "default", "secret");
    member.pipeline((0..6).map(|guess| format!("AUTH a{guess}")));
    let mut queue = |password: &str| {
        let mut client = daemon.client();
        client.ok("RESET");
        let address = format!("addr={} ", client.stream().local_addr().unwrap());
        client.send_line(&format!("AUTH {password}"));
        wait_until("the attempt", || {
            let clients = member.ok("CLIENT LIST");
            clients.text().lines().any(|it| it.contains(&address) && it.contains("cmd=auth"))
        });
        client
    };
    let [_ahead @ .., mut owner] = ["b", "c", "d", "secret"].map(&mut queue);
    let _behind = Vec::from_iter((0..100).map(|guess| queue(&format!("e{guess}"))));
    member.ok("CONFIG SET auth-timeout 1ms");
    assert_eq!(owner.read(), Value::ok());
    assert!(daemon.terminate().success());
}

/// Fills in the console's form for the default user, and gives the status of the answer.
fn console_sign_in(port: u16, password: &str) -> u16 {
    let page = get(port, "/sign-in", None).body;
    let token = page.split("name=\"token\" value=\"").nth(1).and_then(|it| it.split('"').next());
    post(port, "/sign-in", &format!("token={}&password={password}", token.expect("a token"))).status
}
