//! The file, CONFIG and SIGHUP.

use std::process::Command;

use thalweg_tests::{Daemon, server_binary};

use crate::support::{Files, assert_contains, reload, setting, signed_in};

fn user_table(name: &str, rules: &str) -> String {
    format!("[[user]]\nname = '{name}'\npassword = 'secret'\nrules = '{rules}'\n")
}

#[test]
fn flags_variables_and_a_windows_file_combine() {
    let files = Files::new();
    let text = "\u{feff}timeout = '7d'\r\nmaxclients = 1\r\nproto-max-bulk-len = '2mb'\r\n";
    let flags = ["--config", &files.write("t.toml", text), "--proto-max-bulk-len", "1GiB"];
    let daemon = Daemon::start_with(&files.store(), &flags, |command| {
        command.env("THALWEG_MAXCLIENTS", "20").env("THALWEG_PROTO_MAX_BULK_LEN", "3mb");
        command.env("THALWEG_MAXCLIENT", "30");
    });
    let mut client = daemon.client();
    assert_eq!(setting(&mut client, "timeout"), "604800");
    assert_eq!(setting(&mut client, "maxclients"), "20");
    assert_eq!(setting(&mut client, "proto-max-bulk-len"), "1073741824");
    assert_eq!(setting(&mut client, "port"), daemon.port().to_string());
    assert_contains(&daemon.log(), "did you mean THALWEG_MAXCLIENTS?");
}

#[test]
fn check_config_reads_everything_and_touches_nothing() {
    let files = Files::new();
    let check = |text: &str| files.refusal(&["--check-config", &files.write("t.toml", text)]);
    assert_contains(&check("\nmaxclient = 1"), "t.toml:2: unknown key \"maxclient\"; did you mean");
    assert_contains(&check(&user_table("a", "+@strem")), "t.toml:4: user \"a\": rule \"+@strem\"");
    assert_contains(&check(&user_table("a", "+@strem")), "did you mean \"@stream\"?");
    assert_contains(&check("[[user]]\nname = 'a'"), "t.toml:1: user \"a\" has no password");
    assert_contains(&check(&user_table("a", "").repeat(2)), "t.toml:5: user \"a\" is given twice");
    assert_contains(&check("log-file-bytes = '8mb'\nlog-max-bytes = '8mb'"), "log");
    assert!(!check(&user_table("a", ">correct horse")).contains("horse"));

    let good = files.write("t.toml", user_table("a", "+@stream ~*"));
    let output = files.run(&["--check-config", &good, "--dir", "store"]);
    assert!(output.status.success());
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "The configuration is valid.\n  dir = \"store\"\n  port = \"0\"\n  \
         user a: ~* resetchannels -@all +@stream\n"
    );
    assert!(!files.store().exists());
}

#[test]
fn config_set_takes_effect_and_changes_all_or_nothing() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    let carried_over = client.run("CONFIG GET appendonly SAVE data* appendonl?").to_string();
    assert_eq!(carried_over, r#"["appendonly", "yes", "SAVE", "", "databases", "16"]"#);

    assert_contains(
        client.run("CONFIG SET appendfsync no stream-idmp-maxsize 0").error(),
        "between",
    );
    assert_contains(client.run("CONFIG SET appendfsync no dir /tmp").error(), "immutable");
    assert_contains(client.run("CONFIG SET requirepass-file x").error(), "immutable");
    assert_eq!(setting(&mut client, "appendfsync"), "always");

    client.ok("CONFIG SET appendfsync everysec stream-node-max-entries 4 stream-idmp-duration 5m");
    assert_eq!(setting(&mut client, "appendfsync"), "everysec");
    client.pipeline((0..10).map(|n| format!("XADD s * n {n}")));
    assert_eq!(client.run("XTRIM s MAXLEN ~ 5").integer(), 4);
    assert_eq!(client.run("XINFO STREAM s").field("idmp-duration").integer(), 300);

    client.ok("CONFIG SET maxclients 1");
    assert_contains(daemon.client().read().error(), "max number of clients");
    client.ok("CONFIG RESETSTAT");
    assert_eq!(client.info("cmdstat_xadd"), None);
}

#[test]
fn listing_users_turns_the_default_user_off() {
    let files = Files::new();
    let daemon = Daemon::start(&["--config", &files.write("t.toml", user_table("a", "+@all"))]);
    assert_contains(daemon.client().run("PING").error(), "NOAUTH");
    assert_contains(daemon.client().run("AUTH default x").error(), "WRONGPASS");
    assert_eq!(signed_in(&daemon, "a", "secret").run("ACL WHOAMI").text(), "a");
}

#[test]
fn sighup_reloads_users_and_keeps_the_old_ones_if_the_new_are_bad() {
    let files = Files::new();
    let admin_table = user_table("admin", "+@all ~*");
    let first = [admin_table.clone(), user_table("app", "+@all ~a"), user_table("old", "+@all")];
    let mut daemon = Daemon::start(&["--config", &files.write("t.toml", first.concat())]);
    let [mut admin, mut app, mut old] =
        ["admin", "app", "old"].map(|it| signed_in(&daemon, it, "secret"));
    admin.ok("ACL SETUSER temporary on >secret");

    files.write("t.toml", format!("maxclients = 50\n{admin_table}{}", user_table("app", "+oops")));
    reload(&mut daemon, "reload failed");
    assert_contains(&daemon.log(), "t.toml:9");
    assert_ne!(setting(&mut admin, "maxclients"), "50");
    old.ok("PING");
    app.send_line("XREAD BLOCK 0 STREAMS a $");
    admin.wait_for_blocked(1);

    files.write(
        "t.toml",
        [admin_table, user_table("app", "+@all ~b"), user_table("new", "")].concat(),
    );
    reload(&mut daemon, "configuration reloaded");
    assert_contains(app.read().error(), "NOPERM");
    app.ok("XLEN b");
    assert!(old.is_closed());
    assert_eq!(
        admin.run("ACL USERS").to_string(),
        r#"["admin", "app", "default", "new", "temporary"]"#
    );
}

#[test]
fn sighup_applies_what_changed_in_the_file_and_names_what_needs_a_restart() {
    let files = Files::new();
    let path = files.write("t.toml", "slowlog-max-len = 1\nmaxclients = 50\ntimeout = 100");
    let mut daemon = Daemon::start(&["--config", &path, "--timeout", "300"]);
    let mut client = daemon.client();
    client.ok("CONFIG SET maxclients 60");
    files
        .write("t.toml", "slowlog-max-len = 2\nmaxclients = 50\ntimeout = 200\nbind = '127.0.0.2'");
    reload(&mut daemon, "configuration reloaded");
    let values =
        ["slowlog-max-len", "maxclients", "timeout", "bind"].map(|it| setting(&mut client, it));
    assert_eq!(values, ["2", "60", "300", "127.0.0.1"]);
    assert_contains(&daemon.log(), "need a restart settings=\"bind\"");
}

#[test]
fn the_manual_lists_every_setting() {
    let manual = include_str!("../../../docs/reference/configuration.md");
    let daemon = Daemon::start(&[]);
    for name in daemon.client().run("CONFIG GET *").items().iter().step_by(2) {
        assert!(manual.contains(&format!("| `{}` |", name.text())), "{name} is not in the manual");
    }
}

#[test]
fn config_get_shows_the_values_in_force() {
    let files = Files::new();
    let flags = ["--tcp-keepalive=500ms", "--maxclients=4000000000"];
    let daemon = Daemon::start_with("store".as_ref(), &flags, |command| {
        command.current_dir(files.path(""));
    });
    let mut client = daemon.client();
    assert_eq!(setting(&mut client, "cache-bytes"), "33554432");
    assert_eq!(setting(&mut client, "checkpoint-interval"), "10");
    assert_eq!(setting(&mut client, "tcp-keepalive"), "1");
    assert_eq!(setting(&mut client, "tls-auth-clients"), "no");
    assert_eq!(Some(setting(&mut client, "maxclients")), client.info("maxclients"));
    assert_eq!(
        setting(&mut client, "dir"),
        files.store().canonicalize().unwrap().to_str().unwrap()
    );

    // Only what the manual gives no default is empty.
    let manual = include_str!("../../../docs/reference/configuration.md");
    for pair in client.ok("CONFIG GET *").items().chunks(2) {
        let has_none = manual.contains(&format!("| `{}` | none |", pair[0].text()));
        assert_eq!(pair[1].text().is_empty(), has_none, "{}", pair[0]);
    }
    client.ok("ACL SETUSER default >secret");
    assert_eq!(setting(&mut client, "requirepass"), "(redacted)");
}

#[test]
fn a_reload_does_not_claim_a_password_file_that_config_set_has_replaced() {
    let files = Files::new();
    let mut daemon = Daemon::start(&["--requirepass-file", &files.write("password", "first")]);
    let mut client = signed_in(&daemon, "default", "first");
    client.ok("CONFIG SET requirepass second");
    reload(&mut daemon, "configuration reloaded");
    assert_eq!(setting(&mut client, "requirepass-file"), "");
}

#[test]
fn settings_that_protect_less_than_they_seem_to_draw_a_warning() {
    let files = Files::new();
    let warnings = |file: &str, flags: &[&str]| {
        let output =
            files.run(&[&["--check-config", &files.write("t.toml", file)], flags].concat());
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    let with_rules = |name, rules| format!("[[user]]\nname = '{name}'\nrules = '{rules}'\n");
    for (file, warning) in [
        ("tls-cert-file = 'a'\ntls-key-file = 'b'", "no effect without tls-port"),
        ("tls-auth-clients = 'yes'", "no effect without tls-port"),
        ("tls-ca-cert-file = ''", "t.toml:1: tls-ca-cert-file is empty"),
        ("requirepass-file = ''", "t.toml:1: requirepass-file is empty"),
        ("[[mask]]\nkeys = '*'\nfields = 'card*, email'", "as one pattern"),
        (&with_rules("a", ">secret nopass"), "t.toml:3: user \"a\" takes any password"),
        (&with_rules("a", "> +@stream"), "has an empty password"),
        (&with_rules("a", ">secret +@connection"), "includes CLIENT KILL"),
        (&(with_rules("default", "nopass +@all") + &user_table("a", "")), "default user is nopass"),
    ] {
        assert_contains(&warnings(file, &[]), warning);
    }
    assert_contains(&warnings("requirepass = 'a'", &["--requirepass="]), "sets no password");
    assert_eq!(warnings("requirepass = ''", &["--requirepass=a"]), "");

    let mut daemon = Daemon::start_with(&files.store(), &[&files.write("t.toml", "")], |command| {
        command.env("THALWEG_REQUIREPASS", "").env("THALWEG_PASSWORD", "secret");
    });
    assert_contains(&daemon.log(), "THALWEG_REQUIREPASS: requirepass is empty");
    assert_contains(&daemon.log(), "THALWEG_PASSWORD is ignored");
    files.write("t.toml", "tls-cert-file = 'a'");
    reload(&mut daemon, "no effect without tls-port");
}

#[test]
fn a_file_that_leads_away_from_an_images_store_gets_a_warning() {
    let files = Files::new();
    let check = |dir: &str| {
        let file = files.write("t.toml", format!("dir = '{}'", files.path(dir)));
        let mut command = Command::new(server_binary());
        command.env_clear().env("THALWEG_DEFAULT_DIR", files.store());
        let output = command.args(["--check-config", "--config", &file]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    let warning = format!("the store in {} is not served", files.path("store"));
    assert!(!check("other").contains(&warning));
    drop(Daemon::start_in(&files.store(), &[]));
    assert_contains(&check("other"), &warning);
    assert!(!check("store/../store").contains(&warning));
}
