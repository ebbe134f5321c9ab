use std::fs;
use std::path::Path;

use tempfile::TempDir;
use thalweg::Fsync;

use super::*;
use crate::config::{Parameter, SETTINGS, Sources};

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// `$` stands for the folder.
    fn expand(&self, text: &str) -> String {
        text.replace('$', self.0.path().to_str().unwrap())
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, self.expand(text)).unwrap();
    }

    fn load(&self, arguments: &[&str]) -> Result<Config, String> {
        let arguments = ["thalweg-server"].iter().chain(arguments).map(|it| self.expand(it).into());
        let loaded = Sources::new(arguments, []).and_then(|sources| sources.load());
        loaded.map_err(|error| error.to_string().replace(&self.expand("$/"), ""))
    }

    fn shown(&self, config: &Config, name: &str) -> String {
        shown(config, name).replace(&self.expand("$"), "$")
    }
}

fn load(file: &str, flags: &[&str]) -> Result<Config, String> {
    let folder = Folder::new();
    folder.write("r.conf", file);
    folder.load(&[&["$/r.conf"], flags].concat())
}

fn shown(config: &Config, name: &str) -> String {
    Parameter::find(name).unwrap().get(config)
}

#[test]
fn every_name_is_listed_once_and_takes_the_value_that_it_shows() {
    let names = Vec::from_iter(Parameter::names());
    for setting in RedisSetting::all() {
        let (name, mut config) = (setting.name, Config::default());
        assert_eq!(canonical_name(name), name);
        assert_eq!(names.iter().filter(|it| **it == name).count(), 1, "{name}");
        let value = setting.get(&config);
        let is_always_refused = matches!(name, "sentinel" | "tls-session-cache-timeout");
        assert_eq!(setting.set(&mut config, &value).is_err(), is_always_refused, "{name}");
    }
    assert!(SETTINGS.iter().all(|it| canonical_name(it.name) == it.name));
}

#[test]
fn the_first_setting_tells_a_redis_conf_from_toml() {
    for toml in ["", "# port 1", "port=1", "\n # a b\n\tport = 1", "\"port\" = 1", "[[user]]"] {
        assert!(!is_redis_conf("thalweg.conf".as_ref(), toml), "{toml}");
    }
    for redis in ["port 1", "# a = b\nrequirepass a=b", "save \"\"", "requirepass \"= \""] {
        assert!(is_redis_conf("/dev/fd/63".as_ref(), redis), "{redis}");
        assert!(!is_redis_conf("a.toml".as_ref(), redis), "{redis}");
    }
}

#[test]
fn quotes_case_aliases_and_repeats_read_as_in_redis() {
    let file = "\u{feff}PORT 1\r\n\tport\t7000 \r\nrequirepass \"a b\\x21#\"\r\nsave 900 1\r\n\
                save '60 5'\r\nslave-priority 7\r\nhash-max-ziplist-value 1kb\r\nbind 127.0.0.2\r\n\
                bind 127.0.0.1 -::1\r\nmaxmemory 2GB\r\nloglevel WARNING\r\n";
    let config = load(file, &[]).unwrap();
    assert_eq!(config.requirepass, Some(Secret::new("a b!#")));
    let names = ["port", "replica-priority", "hash-max-listpack-value", "bind", "maxmemory"];
    let values = names.map(|name| shown(&config, name));
    assert_eq!(values, ["7000", "7", "1kb", "127.0.0.1 -::1", "2147483648"]);
    assert_eq!(config.moot_names(), ["hash-max-listpack-value", "replica-priority", "save"]);
}

#[test]
fn a_value_of_several_words_may_be_one_argument_or_several() {
    for flags in [
        &["--bind", "*", "-::*", "--save", "60", "1", "--user", "a", "on", "-debug"][..],
        &["--bind", "* -::*", "--save", "60 1", "--user", "a on -debug"],
        &["--bind * -::*", "--SAVE 60 1", "--user a on -debug"],
        &["--bind=*,-::", "--save=60 1", "--user=a on -debug"],
    ] {
        let config = load("", flags).unwrap();
        assert_eq!(shown(&config, "bind"), "0.0.0.0 -::*");
        assert_eq!(config.redis.moot["save"], "60 1");
        assert_eq!(config.redis.users[0].words, ["a", "on", "-debug"].map(Secret::new));
    }
    for flags in [&["--save"][..], &["--save", "--port", "1"], &["--save", "\"\""], &["--save="]] {
        assert!(load("save 1 1", flags).unwrap().redis.moot.is_empty(), "{flags:?}");
    }
    let password = load("", &["--requirepass", "-a \"b"]).unwrap().requirepass;
    assert_eq!(password, Some(Secret::new("-a \"b")));
}

#[test]
fn the_file_may_still_follow_any_flag() {
    let folder = Folder::new();
    folder.write("t", "port = 7000");
    for flags in [["--bind", "::1"], ["--save", ""], ["--requirepass", "x"], ["--timeout", "1"]] {
        for file in [&["$/t"][..], &["-c", "$/t"], &["--", "$/t"], &["--config=$/t"]] {
            assert_eq!(folder.load(&[&flags, file].concat()).unwrap().port, Some(7000));
        }
    }
}

#[test]
fn a_redis_conf_keeps_the_meanings_that_protect() {
    let config = load("port 0\ntls-port 0\nunixsocket s\nunixsocketperm 0\nbind ::", &[]).unwrap();
    assert_eq!((config.port, config.tls.port, config.unixsocketperm), (None, None, 0o600));
    assert_eq!(shown(&config, "bind"), "::*");
    assert_eq!(shown(&load("bind = '::'", &[]).unwrap(), "bind"), "::");
    assert_eq!(load("port 1", &["--port", "0"]).unwrap().port, Some(0));

    let tls = "tls-port 1\ntls-cert-file a\ntls-key-file b\n";
    assert!(load(tls, &[]).unwrap_err().starts_with("tls-auth-clients is yes"));
    assert!(load(tls, &["--tls-auth-clients", "no"]).is_ok());
}

#[test]
fn appendfsync_beside_appendonly_no_does_not_weaken_durability() {
    let stock = "appendonly no\nappendfsync everysec";
    let config = load(stock, &[]).unwrap();
    assert_eq!(config.appendfsync, Fsync::Always);
    assert_eq!(config.moot_names(), ["appendfsync", "appendonly"]);
    for flags in [["--appendonly", "yes"], ["--appendfsync", "everysec"]] {
        assert_eq!(load(stock, &flags).unwrap().appendfsync, Fsync::EverySecond);
    }
}

#[test]
fn the_limit_on_subscribers_is_honoured() {
    let name = "client-output-buffer-limit";
    for (limits, bytes) in [("1mb 1kb 60", 1 << 20), ("0 2mb 60", 2 << 20), ("0 0 0", i64::MAX)] {
        let config = load(&format!("{name} pubsub {limits}\n{name} normal 0 0 0"), &[]).unwrap();
        assert_eq!(config.limits.pubsub_buffer_bytes as i64, bytes);
    }
}

#[test]
fn includes_take_their_place_in_order_and_paths_start_at_dir() {
    let folder = Folder::new();
    folder.write("r.conf", "dir $/d\nport 1\ninclude e/*.conf\ninclude none/*\ntimeout 3");
    folder.write("d/e/2.conf", "port 3\ntimeout 2\naclfile users.acl\nlogfile /log");
    folder.write("d/e/1.conf", "port 2");
    folder.write("d/e/.hidden.conf", "nonsense");
    let config = folder.load(&["$/r.conf"]).unwrap();
    let values = ["port", "timeout", "aclfile", "logfile"].map(|it| folder.shown(&config, it));
    assert_eq!(values, ["3", "3", "$/d/users.acl", "/log"]);
    let flags = ["--port", "9", "--include", "$/r.conf", "--timeout", "9"];
    let config = folder.load(&flags).unwrap();
    assert_eq!(["port", "timeout"].map(|it| shown(&config, it)), ["3", "9"]);

    folder.write("d/e/1.conf", "\ninclude $/r.conf");
    assert!(folder.load(&["$/r.conf"]).unwrap_err().ends_with("does a file include itself?"));
    folder.write("d/e/1.conf", "\nprot 1");
    assert!(folder.load(&["$/r.conf"]).unwrap_err().starts_with("d/e/1.conf:2: unknown setting"));
}

#[test]
fn a_store_gets_a_folder_of_its_own_unless_dir_is_empty_or_is_one() {
    let folder = Folder::new();
    folder.write("r.conf", "dir $/d");
    let store = || folder.load(&["$/r.conf"]).unwrap().dir;
    assert_eq!(store(), folder.0.path().join("d"));
    folder.write("d/notes", "");
    assert!(store().ends_with(Path::new("d/thalweg-data")));
    folder.write("d/segments/1", "");
    assert_eq!(store(), folder.0.path().join("d"));
    folder.write("d/thalweg-data/MANIFEST", "");
    assert!(store().ends_with(Path::new("d/thalweg-data")));
}

#[test]
fn a_redis_conf_keeps_the_store_that_an_image_has_in_its_dir() {
    let folder = Folder::new();
    let (file, store) = (folder.0.path().join("r.conf"), folder.0.path().join("data/store"));
    folder.write("r.conf", "dir $/data/");
    let variables = [("THALWEG_DEFAULT_DIR".into(), store.clone().into())];
    let sources = Sources::new(["thalweg-server".into(), file.into()], variables).unwrap();
    assert_eq!(sources.load().unwrap().dir, store);
    folder.write("data/store/MANIFEST", "");
    assert_eq!(sources.load().unwrap().dir, store);
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name_and_line() {
    for line in [
        "daemonize yes",
        "cluster-enabled yes",
        "databases 17",
        "maxmemory-policy allkeys-lru",
        "supervised upstart",
        "syslog-enabled yes",
        "hide-user-data-from-log yes",
        "min-replicas-to-write 1",
        "replica-read-only no",
        "client-output-buffer-limit normal 1mb 0 0",
        "tls-protocols \"TLSv1.1 TLSv1.2\"",
        "tls-ciphers DEFAULT:!MEDIUM",
        "tls-ca-cert-dir /etc/ssl/certs",
        "tls-auth-clients-user CN",
        "unixsocketgroup wheel",
        "loadmodule /opt/rejson.so",
        "sentinel monitor m 127.0.0.1 6379 2",
        "bind \"\"",
        "hz often",
        "rdbchecksum maybe",
        "save 60",
        "maxclients 10 # few",
        "maxclients = 10",
        "include missing.conf",
    ] {
        let error = load(&format!("port 1\n{line}"), &[]).unwrap_err();
        let name = line.split(' ').next().unwrap();
        assert!(error.starts_with("r.conf:2: ") && error.contains(name), "{line} gave {error}");
    }
    assert!(load("daemonize yes", &["--daemonize", "no"]).is_ok());
    let bundle = ["redisbloom", "redisearch", "rejson", "redistimeseries"];
    let stock = bundle.map(|name| format!("loadmodule ./modules/{name}.so\n")).concat();
    assert!(load(&stock, &[]).unwrap().redis.bundled_modules.is_some());
    assert!(load(&(stock + "loadmodule own.so"), &[]).unwrap_err().starts_with("r.conf:5: "));
}

#[test]
fn no_mistake_shows_a_secret() {
    for line in [
        "requirepass correct hunter2",
        "requirepass \"hunter2",
        "requirepass \"hunter2\\xff\"",
        "requirepass = hunter2",
        "requirepass=hunter2",
        "requirepass\u{a0}hunter2",
        "requirpass hunter2",
        "hunter2",
        "tls-key-file-pass hunter2",
        "rename-command CONFIG hunter2 x",
    ] {
        let error = load(&format!("port 1\n{line}"), &[]).unwrap_err();
        assert!(error.starts_with("r.conf:2: ") && !error.contains("hunter2"), "{error}");
    }
    for flags in [
        &["--requirepass", "correct", "hunter2"][..],
        &["--requirpass hunter2"],
        &["--requirpass=hunter2"],
        &["--requirpass", "hunter2"],
    ] {
        let error = Folder::new().load(flags).unwrap_err();
        assert!(error.contains("--requir") && !error.contains("hunter2"), "{error}");
    }
    let config = load("user a >hunter2\nrename-command debug hunter2", &[]).unwrap();
    assert!(!format!("{config:?}").contains("hunter2"));
}
