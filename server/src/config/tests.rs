use std::time::Duration;

use super::*;

fn load(flags: &[&str], variables: &[(&str, &str)], file: &[u8]) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.toml");
    std::fs::write(&path, file).unwrap();
    let start = ["thalweg-server", "--config", path.to_str().unwrap()];
    let arguments = start.iter().chain(flags).map(Into::into);
    Sources::new(arguments, variables.iter().map(|(name, value)| (name.into(), value.into())))
        .and_then(|sources| sources.load())
        .map_err(|error| error.to_string().replace(&format!("{}/", folder.path().display()), ""))
}

fn shown(config: &Config) -> Vec<String> {
    SETTINGS.iter().map(|setting| setting.get(config)).collect()
}

#[test]
fn flags_win_over_variables_and_variables_over_the_file() {
    let config = load(
        &["--port", "1"],
        &[("THALWEG_PORT", "2"), ("THALWEG_MAXCLIENTS", "2"), ("THALWEG_REQUIREPASS", "")],
        b"port = 3\nmaxclients = 3\ntimeout = 3\nrequirepass = 'kept'",
    )
    .unwrap();
    assert_eq!(config.port, Some(1));
    assert_eq!(config.limits.maxclients, 2);
    assert_eq!(config.limits.timeout, Duration::from_secs(3));
    assert_eq!(config.requirepass, Some(Secret::new("kept")));
}

#[test]
fn the_last_of_a_repeated_flag_counts_unless_it_is_a_list() {
    assert_eq!(load(&["--port=1", "--port=2"], &[], b"").unwrap().port, Some(2));
    for flag in ["--replica-set", "--console-hosts"] {
        let refusal = load(&[flag, "a:1", flag, "b:1"], &[], b"").unwrap_err();
        assert!(refusal.contains(&format!("{flag} is given twice")), "{refusal}");
    }
}

#[test]
fn a_redis_command_line_carries_over() {
    let flags = ["--appendonly", "yes", "--save", "", "--slowlog-log-slower-than", "-1"];
    assert_eq!(load(&flags, &[], b"").unwrap().slowlog_log_slower_than, None);
}

#[test]
fn a_kubernetes_service_link_is_not_a_port() {
    let config = load(&[], &[("THALWEG_PORT", "tcp://10.0.0.1:7000")], b"").unwrap();
    assert_eq!(config.port, Some(6379));
}

#[test]
fn every_shown_value_can_be_set_again() {
    let defaults = Config::default();
    for setting in SETTINGS {
        let (mut config, value) = (defaults.clone(), setting.get(&defaults));
        if !value.is_empty() {
            assert_eq!(setting.set(&mut config, &value), Ok(()), "{}", setting.name);
            assert_eq!(shown(&config), shown(&defaults), "{}", setting.name);
        }
    }
}

#[test]
fn encodings_and_line_endings_read_the_same() {
    let text = "# café\nport = 7000\ncache-bytes = \"1 GiB\"\nprotected_mode = false\n";
    let plain = load(&[], &[], text.as_bytes()).unwrap();
    assert_eq!((plain.port, plain.storage.cache_bytes), (Some(7000), 1 << 30));
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big_endian: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let with_stray_newline = [&utf16[..], b"\n"].concat();
    for file in [
        windows.as_bytes(),
        &utf16,
        &big_endian,
        &with_stray_newline,
        text.replace('\n', "\r").as_bytes(),
    ] {
        assert_eq!(shown(&load(&[], &[], file).unwrap()), shown(&plain));
    }
}

#[test]
fn text_that_is_not_unicode_is_refused_with_its_line() {
    for file in [&b"port = 1\n# caf\xe9\n"[..], b"\n# caf\xe9", b"\xff\xfe\n\0#\0\0\xd8a\0"] {
        let error = load(&[], &[], file).unwrap_err();
        assert!(error.ends_with("line 2 is not UTF-8; save the file as UTF-8"), "{error}");
    }
}

#[test]
fn the_defaults_are_those_of_the_engine() {
    let (ours, engines) = (Config::default().engine_options(), thalweg::Options::new());
    assert_eq!(format!("{ours:?}"), format!("{engines:?}"));
}

#[test]
fn mistakes_name_the_file_the_line_and_the_fix() {
    for (file, start, end) in [
        ("\nprot = 1", "t.toml:2: unknown key \"prot\"", "did you mean \"port\"?"),
        ("appendfsync = 'alway'", "t.toml:1: appendfsync = \"alway\"", "did you mean \"always\"?"),
        ("\r\n\r\ncache-bytes = '1,5gb'", "t.toml:3: cache-bytes", "64mb or 1.5GiB"),
        ("cache-bytes = 64mb", "t.toml:1: ", "put the value in quotes"),
        ("port = 1\nbind 127.0.0.1", "t.toml:2: ", "start comments with #"),
        ("port = 1\nport = 2", "t.toml:2: ", "remove one of the two"),
        ("[server]\nport = 1", "t.toml:1: ", "under no heading"),
        ("[[user]]\nname = 'a'\nport = 1", "t.toml:3: ", "above the first [[...]] line"),
        ("[[user]]\nname = 'a'\nrule = ''", "t.toml:3: ", "did you mean \"rules\"?"),
        ("port = 1\n[[user]]\nrules = ''", "t.toml:2: a user needs a name", ""),
        ("tls-port = 1", "TLS needs both", "tls-key-file"),
        (
            "tls-auth-clients = 'yes'\ntls-port = 1\ntls-cert-file = 'a'\ntls-key-file = 'b'",
            "tls-auth-clients is yes",
            "to no",
        ),
        ("http-port = 6379", "port and http-port are both 6379", ""),
    ] {
        let error = load(&[], &[], file.as_bytes()).unwrap_err();
        assert!(error.starts_with(start) && error.ends_with(end), "{file:?} gave {error}");
    }
    let error = load(&["--prot", "1"], &[], b"").unwrap_err();
    assert!(error.contains("'--prot'") && !error.contains('\n'), "{error}");
}

#[test]
fn secrets_are_never_shown() {
    let file = b"requirepass = 'hunter2'\n[[user]]\nname = 'a'\nrules = '>hunter2'";
    let config = load(&[], &[], file).unwrap();
    assert!(!format!("{config:?} {:?}", shown(&config)).contains("hunter2"));
    for file in ["requirepass = hunter2", "requirepass hunter2", "requirepass = ['hunter2']"] {
        assert!(!load(&[], &[], file.as_bytes()).unwrap_err().contains("hunter2"));
    }
}

#[test]
fn keyspace_flags_read_back_as_in_redis() {
    for (given, read_back) in
        [("KEA", "AKE"), ("Egtocna", "gtanocE"), ("KEAmnoc", "AKEm"), ("", "")]
    {
        assert_eq!(KeyspaceEvents::parse(given).unwrap().to_string(), read_back);
    }
}
