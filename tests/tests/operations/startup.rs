//! Safe defaults, and refusals to start.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use thalweg_tests::{Daemon, TINY_STORAGE};

use crate::support::{Files, assert_contains, signed_in};

#[test]
fn it_binds_loopback_and_serves_no_http_by_default() {
    let daemon = Daemon::start(&[]);
    let settings = daemon.client().run("CONFIG GET bind http-port");
    assert_eq!(settings.to_string(), r#"["bind", "127.0.0.1", "http-port", "off"]"#);
}

#[test]
fn another_address_needs_a_password_users_or_consent() {
    let files = Files::new();
    let open = files.write("open.toml", "[[user]]\nname = 'default'\nrules = 'nopass +@all'");
    let users = files.write("users.toml", "[[user]]\nname = 'a'\npassword = 'b'");
    let exposed = ["--check-config", "--bind", "0.0.0.0"];
    for unsafe_flags in [&[][..], &["--requirepass", ""], &["--config", &open]] {
        assert_contains(&files.refusal(&[&exposed, unsafe_flags].concat()), "--protected-mode no");
    }
    for flags in [["--requirepass", "x"], ["--config", &users], ["--protected-mode", "no"]] {
        assert!(files.run(&[&exposed[..], &flags].concat()).status.success(), "{flags:?}");
    }
    assert_contains(&files.refusal(&exposed[1..]), "refusing to serve 0.0.0.0");
    assert!(!Path::new(&files.path("thalweg-data")).exists());
}

#[test]
fn protected_mode_cannot_be_undone_at_run_time() {
    let daemon = Daemon::start(&["--bind", "0.0.0.0", "--requirepass", "secret"]);
    let mut admin = signed_in(&daemon, "default", "secret");
    assert_contains(admin.call(&["CONFIG", "SET", "requirepass", ""]).error(), "protected mode");
    assert_contains(admin.run("ACL SETUSER default nopass").error(), "protected mode");
    assert_contains(daemon.client().run("PING").error(), "NOAUTH");
}

#[test]
fn a_port_in_use_a_foreign_folder_and_a_bad_flag_each_give_one_line() {
    let files = Files::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    assert_contains(&files.refusal(&["--port", &port]), "pass another --port");
    assert_contains(&files.refusal(&["--http-port", &port]), "pass another --http-port");
    assert_contains(&files.refusal(&["--appendfsinc", "no"]), "--appendfsync");
    assert_contains(&files.refusal(&["--appendfsync", "often"]), "everysec, always, no");
    assert_contains(&files.refusal(&["--daemonize", "yes"]), "pass --daemonize no");
    files.write("holiday.jpg", "not a store");
    assert_contains(
        &files.refusal(&["--dir", &files.path("")]),
        files.path("").trim_end_matches('/'),
    );
}

#[test]
fn a_connection_that_speaks_http_is_dropped_before_its_body_runs() {
    let daemon = Daemon::start(&[]);
    for start in ["POST / HTTP/1.1\r\n", "PUT / HTTP/1.1\r\nHost: localhost\r\n"] {
        let mut browser = daemon.client();
        browser.send_raw(format!("{start}\r\nXADD forged * a b\r\n").as_bytes());
        while let Ok(reply) = browser.try_read() {
            assert!(reply.is_error(), "{reply}");
        }
    }
    assert_eq!(daemon.client().run("EXISTS forged").integer(), 0);
}

#[test]
fn store_files_are_private_to_their_owner() {
    fn count_private(path: &Path) -> usize {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
        let children = path.read_dir().into_iter().flatten();
        1 + children.map(|child| count_private(&child.unwrap().path())).sum::<usize>()
    }
    let mut daemon = Daemon::start(TINY_STORAGE);
    daemon.client().pipeline((0..500).map(|n| format!("XADD s * n {n}")));
    assert!(daemon.terminate().success());
    assert!(count_private(daemon.dir()) > 5);
}

#[test]
fn help_shows_how_to_start() {
    let output = Files::new().run(&["--help"]);
    assert!(output.status.success());
    for part in ["--dir <DIR>", "[default: 6379]", "[default: 64mb]", "[[user]]", "redis-cli"] {
        assert_contains(&String::from_utf8_lossy(&output.stdout), part);
    }
}

#[test]
fn json_logs_are_one_object_a_line() {
    let mut daemon = Daemon::start(&["--log-format", "json"]);
    assert!(daemon.terminate().success());
    let parse = |line| serde_json::from_str::<serde_json::Value>(line).unwrap();
    let log = daemon.log();
    let lines: Vec<_> = log.lines().map(parse).collect();
    assert!(lines.iter().any(|line| line["message"] == "ready" && line["port"] == daemon.port()));
    assert!(lines.iter().any(|line| line["dir"].as_str() == daemon.dir().to_str()));
}
