//! Users from Redis's ACL files and `user` lines, and ACL LOAD and SAVE.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use thalweg_tests::{Daemon, Redis, Value};

use crate::redis_configuration::releases;
use crate::support::{Files, assert_contains, get, reload, signed_in, user};

fn start(files: &Files, text: &str, flags: &[&str]) -> Daemon {
    Daemon::start(&[&["--aclfile", &files.write("users.acl", text)], flags].concat())
}

#[test]
fn saved_users_survive_a_restart_whatever_their_rules_name() {
    let files = Files::new();
    let mut daemon = start(&files, "", &[]);
    let mut admin = daemon.client();
    let rules = "+@all -debug -cluster +cluster|info -function|load -@geo -@json -ft.search -select \
                 +select|1";
    admin.ok(&format!("ACL SETUSER app on >secret %R~a* &n {rules} (~b +xadd)"));
    admin.ok("ACL SETUSER locked on");
    admin.call(&[&b"ACL"[..], b"SETUSER", b"bin\xff", b"~\xfe\"'#"]);
    assert_eq!(admin.run("ACL GETUSER app").field("commands").text(), rules);
    let listed = admin.run("ACL LIST");
    assert_eq!(listed.items().len(), 4);
    admin.ok("ACL SAVE");
    admin.ok("ACL SETUSER unsaved");
    daemon.restart();
    assert_eq!(daemon.client().run("ACL LIST"), listed);
    let mut app = signed_in(&daemon, "app", "secret");
    app.ok("SELECT 1");
    assert_contains(app.run("SELECT 2").error(), "NOPERM");
    daemon.client().ok("ACL SETUSER app -@connection");
    assert_contains(app.run("SELECT 1").error(), "NOPERM");
}

#[test]
fn save_keeps_the_mode_and_the_link_and_never_writes_what_would_not_load() {
    let files = Files::new();
    let real = files.write("real.acl", "");
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    symlink(&real, files.path("users.acl")).unwrap();
    let daemon = start(&files, "", &["--requirepass", "secret"]);
    let mut admin = signed_in(&daemon, "default", "secret");
    admin.ok("ACL SAVE");
    let saved = fs::read_to_string(&real).unwrap();
    assert!(saved.starts_with("user default on sanitize-payload #2bb80d53"), "{saved}");
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);

    for change in [&["default", "resetpass", ">other"][..], &["a", "(~a) +get)"], &["", "on"]] {
        assert_eq!(admin.call(&[&["ACL", "SETUSER"], change].concat()), Value::ok());
        assert_contains(admin.run("ACL SAVE").error(), "would not load");
        assert_eq!(fs::read_to_string(&real).unwrap(), saved);
        admin.ok("ACL LOAD");
    }
    fs::remove_file(files.path("users.acl")).unwrap();
    admin.ok("ACL SAVE");
    assert_eq!(fs::metadata(files.path("users.acl")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(files.path("")).unwrap().count(), 2);
}

#[test]
fn load_changes_every_user_or_none_and_reaches_their_connections() {
    let files = Files::new();
    let line = |name, rules| format!("user {name} on >secret +@all {rules}\n");
    let first = [line("kept", "~a"), line("gone", ""), line("listener", "&news")].concat();
    let daemon = start(&files, &first, &[]);
    let mut admin = daemon.client();
    let [mut kept, mut gone, mut listener] =
        ["kept", "gone", "listener"].map(|name| signed_in(&daemon, name, "secret"));
    let mut temporary = user(&daemon, "temporary", "+@all");
    listener.ok("SUBSCRIBE news");
    let before = admin.run("ACL LIST");

    files.write("users.acl", line("kept", "~b") + "user x >correct +horse\nuser y +nope");
    let error = admin.run("ACL LOAD").error().to_owned();
    assert_contains(&error, "users.acl:2: Unknown command");
    assert_contains(&error, "users.acl:3: Error in applying operation '+nope'");
    assert!(!error.contains("horse"));
    assert_eq!(admin.run("ACL LIST"), before);

    files.write("users.acl", line("kept", "~b resetpass >other") + &line("listener", ""));
    admin.ok("ACL LOAD");
    kept.ok("XLEN b");
    assert_contains(kept.run("XLEN a").error(), "NOPERM");
    assert!(gone.is_closed() && listener.is_closed() && temporary.is_closed());
}

#[test]
fn sighup_reads_the_file_and_removes_saved_users_that_were_taken_out() {
    let files = Files::new();
    let mut daemon = start(&files, "", &[]);
    let mut saved = user(&daemon, "saved", "+@all");
    saved.ok("ACL SAVE");
    files.write("users.acl", "\u{feff}# Ours\r\n\r\n user\tnew  on >secret +ping \r\n");
    reload(&mut daemon, "configuration reloaded");
    assert!(saved.is_closed());
    signed_in(&daemon, "new", "secret").ok("PING");
}

#[test]
fn requirepass_and_protected_mode_are_never_ignored() {
    let files = Files::new();
    for text in ["", "user default on nopass ~* +@all", "user default on >a >secret +@all"] {
        let daemon = start(&files, text, &["--requirepass", "secret"]);
        signed_in(&daemon, "default", "secret").ok("ACL LOAD");
        assert_contains(daemon.client().run("PING").error(), "NOAUTH");
    }
    let refusal = files.refusal(&["--user", "default", "on", ">a", "--requirepass", "b"]);
    assert_contains(&refusal, "requirepass is not a password that the default user has");

    let exposed = ["--bind", "0.0.0.0"];
    let daemon = start(&files, "user default off\nuser a on >secret +@all", &exposed);
    files.write("users.acl", "user a on >secret +@all");
    assert_contains(signed_in(&daemon, "a", "secret").run("ACL LOAD").error(), "refusing to serve");
    assert_contains(daemon.client().run("PING").error(), "NOAUTH");
    assert_contains(&files.refusal(&["--aclfile=users.acl", "--bind=0.0.0.0"]), "turn it off");
}

#[test]
fn mistakes_name_the_line_and_no_secret() {
    let files = Files::new();
    for (line, problem) in [
        ("user a on >correct horse", "user \"a\": rule number 3: Syntax error"),
        ("user >horse on", "write the word user, a name"),
        ("horse", "write the word user, a name"),
        ("user a +@strem", "did you mean \"@stream\"?"),
        ("user a db=0,1", "(db=, resetdbs) are not supported"),
        ("user first", "user \"first\" is given twice"),
    ] {
        files.write("users.acl", format!("user first alldbs\n{line}"));
        let refusal = files.refusal(&["--aclfile", "users.acl", "--check-config"]);
        assert!(refusal.contains("users.acl:2: ") && !refusal.contains("horse"), "{refusal}");
        assert_contains(&refusal, problem);
    }
    assert_contains(&files.refusal(&["--aclfile", "missing.acl"]), "cannot read the aclfile");
    assert_contains(&files.refusal(&["--aclfile=users.acl", "--user=a"]), "in one way only");
}

#[test]
fn new_users_start_with_the_channels_of_acl_pubsub_default() {
    let daemon =
        Daemon::start(&["--user", "a on >secret +@all", "--acl-pubsub-default=allchannels"]);
    signed_in(&daemon, "a", "secret").ok("PUBLISH news x");
    user(&daemon, "b", "+@all").ok("PUBLISH news x");
    daemon.client().ok("CONFIG SET acl-pubsub-default resetchannels");
    assert_contains(user(&daemon, "b", "+@all").run("PUBLISH news x").error(), "NOPERM");
}

#[test]
fn the_console_does_not_get_round_a_restricted_default_user() {
    let files = Files::new();
    for (rules, sees) in [("+@all", true), ("+xadd", false)] {
        let daemon =
            start(&files, &format!("user default on nopass ~* {rules}"), &["--http-port=0"]);
        daemon.client().ok("XADD payroll * a b");
        assert_eq!(
            get(daemon.named_port("http_port"), "/streams", None).body.contains("payroll"),
            sees
        );
    }
}

#[test]
#[ignore = "needs Redis 6.2, 7.0 and 8.8, and Valkey 9.1"]
fn files_that_redis_saved_load_and_redis_loads_ours() {
    for program in releases() {
        let files = Files::new();
        let path = files.write("users.acl", "");
        let redis = Redis::start_program(&program, &["--aclfile", &path]);
        let mut theirs = redis.client();
        theirs.ok(
            "ACL SETUSER app on >secret ~a* resetchannels &n +@all -@dangerous -select +select|1",
        );
        theirs.ok("ACL SETUSER reader on nopass ~* +@read +@connection -@slow +client|id");
        let is_six = theirs.run("COMMAND LIST").is_error();
        if !is_six {
            theirs.ok("ACL SETUSER reader (%W~w* +xadd)");
            let (names, categories) = (theirs.ok("COMMAND LIST"), theirs.ok("ACL CAT"));
            let rules = names.items().iter().map(|it| format!("-{}", it.text()));
            let rules = rules.chain(categories.items().iter().map(|it| format!("-@{}", it.text())));
            let lines = rules.enumerate().map(|(n, rule)| format!("ACL SETUSER u{n} +@all {rule}"));
            assert!(theirs.pipeline(lines).iter().all(|reply| *reply == Value::ok()));
        }
        theirs.ok("ACL SAVE");
        let daemon = Daemon::start(&["--aclfile", &path]);
        let (mut ours, mut app) = (daemon.client(), signed_in(&daemon, "app", "secret"));
        assert_eq!(ours.run("ACL USERS"), theirs.run("ACL USERS"));
        for line in ["XADD a1 * a b", "SELECT 1", "PUBLISH n x"] {
            app.ok(line);
        }
        for line in ["XADD b * a b", "SELECT 2", "PUBLISH m x", "FLUSHALL"] {
            assert_contains(app.run(line).error(), "NOPERM");
        }
        ours.ok("ACL SAVE");
        theirs.ok("ACL LOAD");
        if program == "redis-server" {
            assert_eq!(ours.run("ACL LIST"), theirs.run("ACL LIST"));
        }
    }
}

#[test]
#[ignore = "needs Redis 8.8"]
fn load_answers_as_redis_does() {
    let files = Files::new();
    let daemon = start(&files, "", &[]);
    let redis = Redis::start(&["--aclfile", &files.path("users.acl")]);
    for text in [
        "# note\nuser a on (+get ~a) ~\"q\n\nuser b\n",
        "user a on\nuser a off\n",
        "user\n",
        "USER a on\n",
        "user a +nope\nuser b bad\n",
        "user a (+get ~a\n",
        "user a #abc\n",
        "user default on nopass ~* +@all\n",
        "",
    ] {
        files.write("users.acl", text);
        let lines = ["ACL LOAD", "ACL LIST"];
        assert_eq!(daemon.client().pipeline(lines), redis.client().pipeline(lines), "{text}");
    }
}
