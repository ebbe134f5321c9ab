//! Command lines and files that were written for Redis.

use std::net::{SocketAddr, TcpListener};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::path::Path;
use std::process::{Child, Command};
use std::{env, fs};

use rustix::process::{Pid, kill_process};
use thalweg_tests::{Client, Daemon, PATIENCE, Redis, Signal, server_binary, wait_until};

use crate::support::{Files, assert_contains, reload, setting};

const NOTICE: &str = "these Redis settings have no effect here";

/// As Compose files, Helm charts and service units have them, with `|` between arguments, and each
/// with a setting and the value that it must then have. `$` is a folder for the test's files.
#[rustfmt::skip]
const COMMAND_LINES: &[(&str, &str, &str)] = &[
    ("--save|60|1|--loglevel|verbose", "loglevel", "verbose"),
    ("--save|20|1|--requirepass|secret", "requirepass", "(redacted)"),
    ("--appendonly|yes|--appendfsync|everysec", "appendfsync", "everysec"),
    ("--save||--appendonly|no", "appendfsync", "always"),
    ("--save|--appendonly|no|--stop-writes-on-bgsave-error|no", "appendonly", "yes"),
    ("--save|900|1|--save|300|10|--save|60 10000|--rdbcompression|yes", "save", ""),
    ("--bind|127.0.0.1|-::1|--daemonize|no", "bind", "127.0.0.1 -::1"),
    ("--bind|*|-::*|--requirepass|secret", "bind", "0.0.0.0 -::*"),
    ("--tcp-backlog|511|--tcp-keepalive|60|--timeout|0", "tcp-keepalive", "60"),
    ("--maxmemory|256mb|--maxmemory-policy|noeviction", "maxmemory", "268435456"),
    ("--maxmemory 1GB|--appendonly yes|--requirepass secret", "maxmemory", "1073741824"),
    ("--io-threads|4|--io-threads-do-reads|yes|--hz|100", "io-threads", "4"),
    ("--databases|1|--dbfilename|app.rdb|--logfile|", "databases", "16"),
    ("--notify-keyspace-events|Ex|--lazyfree-lazy-expire|yes", "notify-keyspace-events", "xE"),
    ("--cluster-enabled|no|--protected-mode|no|--slave-read-only|yes", "cluster-enabled", "no"),
    ("--aof-use-rdb-preamble|yes|--auto-aof-rewrite-min-size|64mb|--lua-time-limit|9", "busy-reply-threshold", "9"),
    ("--client-output-buffer-limit|pubsub|64mb|16mb|90", "pubsub-buffer-bytes", "67108864"),
    ("--user|default|on|>secret|~*|&*|+@all|-debug|--user|app|on|>other|+@read", "requirepass", "(redacted)"),
    ("--rename-command|FLUSHALL||--rename-command|DEBUG||--enable-debug-command|local", "enable-debug-command", "no"),
    ("--aclfile|$/users.acl|--acllog-max-len|16", "acllog-max-len", "16"),
    ("--unixsocket|$/redis.sock|--unixsocketperm|770", "unixsocketperm", "770"),
    ("$/redis.conf|--supervised|auto|--daemonize|no", "maxclients", "50"),
    ("--requirepass|secret|--include|$/redis.conf|--daemonize|no", "maxclients", "50"),
    ("--ignore-warnings|ARM64-COW-BUG|--replica-announce-ip|redis-0.redis", "slave-announce-ip", "redis-0.redis"),
];

#[test]
fn ordinary_command_lines_start_the_daemon() {
    let files = Files::new();
    files.write("users.acl", "user app on >other ~* +@all -debug\n");
    files.write("redis.conf", "daemonize yes\nmaxclients 50\n");
    for (line, name, value) in COMMAND_LINES {
        let expanded = line.replace("$/", &files.path(""));
        let daemon = Daemon::start(&Vec::from_iter(expanded.split('|')));
        let mut client = daemon.client();
        if line.contains("secret") {
            assert_contains(client.run("PING").error(), "NOAUTH");
            client.ok("AUTH secret");
        }
        client.ok("XADD s * a b");
        assert_eq!(setting(&mut client, name), *value, "{line}");
    }
}

#[test]
fn moot_settings_get_one_notice_at_the_start_and_from_config_set() {
    let mut daemon = Daemon::start(&["--save", "60", "1", "--daemonize", "no", "--hz", "5"]);
    assert_contains(&daemon.log(), &format!("{NOTICE} settings=\"daemonize,hz,save\""));
    let mut client = daemon.client();
    client.ok("CONFIG SET appendonly no HZ 50 maxclients 20 list-max-ziplist-size -3");
    let named = "settings=\"appendonly,hz,list-max-listpack-size\"";
    assert_contains(&daemon.log(), &format!("{NOTICE} {named}"));
    assert_contains(client.run("CONFIG SET hz 1 cluster-enabled yes").error(), "'cluster-enabled'");
    reload(&mut daemon, "configuration reloaded");
    assert_eq!(daemon.log().matches(NOTICE).count(), 2);
    assert_eq!(
        client.run("CONFIG GET hz HZ appendonly slave-read-only appendfsync").to_string(),
        r#"["hz", "50", "appendonly", "yes", "slave-read-only", "yes", "appendfsync", "always"]"#
    );
}

#[test]
fn every_port_listens_on_every_address_that_the_machine_has() {
    // No machine has the second address, which is kept for documentation.
    let flags = ["--bind", "127.0.0.1", "-192.0.2.1", "127.0.0.2", "--protected-mode", "no"];
    let daemon = Daemon::start(&[&flags[..], &["--http-port", "0"]].concat());
    let connect =
        |last, port| Client::try_connect_to(SocketAddr::from(([127, 0, 0, last], port)), PATIENCE);
    for last in [1, 2] {
        connect(last, daemon.port()).unwrap().ok("PING");
        let http = connect(last, daemon.named_port("http_port"));
        assert_eq!(crate::support::get_over(http.unwrap().stream(), "/healthz", None).status, 200);
    }
    assert!(connect(3, daemon.port()).is_err());

    let files = Files::new();
    assert_contains(&files.refusal(&flags[..4]), "refusing to serve 127.0.0.1 -192.0.2.1");
    let taken = TcpListener::bind("127.0.0.2:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    for (flags, reason) in [
        (["--bind=127.0.0.1 192.0.2.1", "--port=0"], "cannot listen on 192.0.2.1"),
        (["--bind=-192.0.2.1", "--port=0"], "cannot listen on 192.0.2.1"),
        (["--bind=-127.0.0.2 127.0.0.3", &format!("--port={port}")], "cannot listen on 127.0.0.2"),
    ] {
        let flags = [flags[0], flags[1], "--requirepass=x", "--loglevel=warning"];
        assert_contains(&files.refusal(&flags), reason);
    }
}

/// A daemon that is given nothing but its arguments.
struct Service(Child);

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_service_gets_its_notification_pid_file_log_file_and_no_port() {
    let files = Files::new();
    let lines =
        "daemonize yes\nport 0\nunixsocket r.sock\npidfile r.pid\nlogfile r.log\nmaxclients";
    let write =
        |clients| files.write("redis.conf", format!("dir {}\n{lines} {clients}", files.path("")));
    let manager = UnixDatagram::bind(files.path("notify")).unwrap();
    manager.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut command = Command::new(server_binary());
    command.env_clear().env("NOTIFY_SOCKET", files.path("notify"));
    command.args([&write(10), "--supervised", "systemd", "--daemonize", "no"]);
    let mut service = Service(command.spawn().unwrap());
    let mut message = [0; 64];
    let length = manager.recv(&mut message).unwrap();
    assert_eq!(&message[..length], b"READY=1\n");

    let read = |name| fs::read_to_string(files.path(name)).unwrap_or_default();
    let mut client = Client::over(UnixStream::connect(files.path("r.sock")).unwrap());
    assert_eq!(client.run("CONFIG GET port")[1].text(), "off");
    assert_eq!(read("r.pid"), format!("{}\n", service.0.id()));
    assert_contains(&read("r.log"), "ready");
    assert!(Path::new(&files.path("thalweg-data/MANIFEST")).exists());

    fs::rename(files.path("r.log"), files.path("r.log.1")).unwrap();
    write(20);
    kill_process(Pid::from_child(&service.0), Signal::HUP).unwrap();
    wait_until("the reload", || read("r.log").contains("configuration reloaded"));
    assert!(!read("r.log").contains("need a restart"));
    assert_eq!(client.run("CONFIG GET maxclients")[1].text(), "20");
    client.send_line("SHUTDOWN");
    assert!(service.0.wait().unwrap().success());
    assert!(!Path::new(&files.path("r.pid")).exists());
}

#[test]
fn the_settings_of_a_replica_carry_over_by_any_of_their_names() {
    let files = Files::new();
    let path = files.write("redis.conf", "slaveof 127.0.0.1 2\nprimaryauth hunter2\nprimaryuser u");
    for flags in [&["--replicaof", "127.0.0.1", "1"][..], &["--slaveof", "127.0.0.1 1"]] {
        let output = files.run(&[flags, &[&path, "--check-config"]].concat());
        assert_contains(
            &String::from_utf8_lossy(&output.stdout),
            "replicaof = \"127.0.0.1 1\"\n  masteruser = \"u\"\n  masterauth = \"(redacted)\"",
        );
    }
}

#[test]
fn port_0_beside_a_socket_draws_a_warning() {
    let output = Files::new().run(&["--check-config", "--unixsocket", "s"]);
    assert_contains(&String::from_utf8_lossy(&output.stderr), "port 0 opens a free port");
}

#[test]
fn the_daemon_does_not_start_empty_beside_the_data_of_redis() {
    let files = Files::new();
    files.write("dump.rdb", "REDIS0011");
    for text in ["dir ./", "port 6379"] {
        let refusal = files.refusal(&[&files.write("redis.conf", text)]);
        assert_contains(&refusal, "`thalweg-tool import ./thalweg-data --from ");
    }
    let output = files.run(&["--dir", ".", "--check-config"]);
    assert_eq!(output.status.code(), Some(1));
    assert_contains(&String::from_utf8_lossy(&output.stderr), "./dump.rdb is Redis's data");
    let output = files.run(&["--check-config"]);
    assert!(output.status.success());
    assert_contains(&String::from_utf8_lossy(&output.stderr), "dump.rdb: this is Redis's data");

    assert!(files.run(&["redis.conf", "--check-config", "--slaveof", "::1", "1"]).status.success());
    let check = ["redis.conf", "--check-config", "--dbfilename", "other.rdb"];
    assert!(files.run(&check).status.success());
    fs::create_dir(files.path("appendonlydir")).unwrap();
    assert_contains(&files.refusal(&check), "appendonlydir: this is Redis's data");
    drop(Daemon::start_in(files.path("thalweg-data").as_ref(), &[]));
    assert!(files.run(&check[..2]).status.success());
}

#[test]
fn rename_command_disables_a_command_and_never_leaves_one_open() {
    let files = Files::new();
    let path = files.write("redis.conf", "rename-command FlushAll \"\"\nrename-command config ''");
    let mut daemon = Daemon::start(&[&path]);
    let mut client = daemon.client();
    client.ok("SET k v");
    for line in ["FLUSHALL", "CONFIG GET port"] {
        assert_contains(client.run(line).error(), "ERR unknown command");
    }
    assert_contains(client.run("EVAL redis.call('flushall') 0").error(), "Unknown Redis command");
    assert_eq!(client.run("DBSIZE").integer(), 1);
    files.write("redis.conf", "rename-command flushdb \"\"");
    reload(&mut daemon, "configuration reloaded");
    assert_contains(client.run("FLUSHDB").error(), "ERR unknown command");
    client.ok("FLUSHALL");

    for command in ["config", "flushal"] {
        let refusal = files.refusal(&["--rename-command", command, "hunter2"]);
        assert_contains(&refusal, &format!("rename-command \"{command}\""));
        assert!(!refusal.contains("hunter2"));
    }
}

/// The releases that CI has, as `.ci/steps/operations.sh` names them.
pub fn releases() -> Vec<String> {
    let named = ["THALWEG_TEST_REDIS_6", "THALWEG_TEST_REDIS_7", "THALWEG_TEST_VALKEY"];
    let named = named.map(|name| env::var(name).expect(name));
    named.into_iter().chain(["redis-server".into()]).collect()
}

#[test]
#[ignore = "needs Redis 6.2, 7.0 and 8.8, and Valkey 9.1"]
fn every_setting_of_redis_is_accepted_at_its_default_or_refused_by_name() {
    for program in releases() {
        let (files, redis) = (Files::new(), Redis::start_program(&program, &[]));
        let settings = redis.client().ok("CONFIG GET *");
        let mut lines = Vec::from_iter(
            settings.items().chunks(2).map(|it| format!("{} {:?}", it[0].text(), it[1].text())),
        );
        assert!(lines.len() > 150);
        let mut refused = Vec::new();
        loop {
            let output = files.run(&[&files.write("r.conf", lines.join("\n")), "--check-config"]);
            if output.status.success() {
                break;
            }
            let error = String::from_utf8_lossy(&output.stderr);
            let line = error.split_once("r.conf:").and_then(|it| it.1.split_once(':'));
            let line: usize = line.expect(&error).0.parse().unwrap();
            refused.push(lines.remove(line - 1));
            assert_contains(&error, " supported; ");
        }
        refused.retain(|line| line != "hide-user-data-from-log \"yes\"");
        assert_eq!(refused, ["tls-session-cache-timeout \"300\""], "{program}");
    }
}

#[test]
#[ignore = "needs Redis 6.2, 7.0 and 8.8, with the files that they came with"]
fn the_stock_files_of_redis_start_the_daemon() {
    let on_path = env::split_paths(&env::var_os("PATH").unwrap()).collect::<Vec<_>>();
    for program in releases().iter().filter(|it| !it.contains("valkey")) {
        let program = on_path.iter().map(|it| it.join(program)).find(|it| it.exists()).unwrap();
        let stock = program.canonicalize().unwrap().parent().unwrap().join("../etc/redis.conf");
        let daemon = Daemon::start(&[stock.to_str().unwrap(), "--pidfile", ""]);
        assert_eq!(setting(&mut daemon.client(), "appendfsync"), "always");
        assert_eq!(daemon.log().matches(NOTICE).count(), 1);
    }
}
