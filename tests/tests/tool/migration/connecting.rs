//! URLs, passwords and certificates.

use std::fs;
use std::path::Path;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use thalweg_tests::{Daemon, free_port};

use crate::support::{Run, Store, tool_command};

#[test]
fn tls_and_passwords_work_and_no_error_shows_the_password() {
    let (files, store) = (tempfile::tempdir().unwrap(), Store::empty());
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let [cert, key] = ["cert", "key"].map(|it| files.path().join(it).display().to_string());
    fs::write(&cert, identity.cert.pem()).unwrap();
    fs::write(&key, identity.signing_key.serialize_pem()).unwrap();
    #[rustfmt::skip]
    let server = Daemon::start(&[
        "--requirepass", "se@cret", "--tls-port", "0",
        "--tls-cert-file", &cert, "--tls-key-file", &key, "--tls-ca-cert-file", &cert,
    ]);
    server.client().pipeline(["AUTH se@cret", "XADD s 1 a b"]);
    let port = server.named_port("tls_port");
    let (trust, identify) = (format!(" --cacert {cert}"), format!(" --cert {cert} --key {key}"));
    let right = format!("rediss://:se%40cret@127.0.0.1:{port}");
    for from in [
        format!("{right}{trust}"),
        format!("{right}{identify}"),
        format!("rediss://:secret@127.0.0.1:{port}{trust}{identify}"),
        format!("redis://:secret@127.0.0.1:{}", free_port()),
        format!("http://:secret@127.0.0.1:{port}"),
    ] {
        let run = store.tool(&format!("import DIR --from {from}")).exits(2);
        assert!(!run.stderr.contains("cret"), "{}", run.stderr);
        assert!(store.image().is_empty());
    }
    store.tool(&format!("import DIR --from {right}{trust}{identify}")).exits(0);
    assert_eq!(store.tool("dump DIR s").ids(), [1]);
}

/// As from `openssl req -x509`: it says that it is a CA, and names no host.
fn write_self_signed(folder: &Path, name: &str) -> [String; 2] {
    let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let pems = [("crt", params.self_signed(&key).unwrap().pem()), ("key", key.serialize_pem())];
    pems.map(|(extension, pem)| {
        let path = folder.join(name).with_extension(extension);
        fs::write(&path, pem).unwrap();
        path.display().to_string()
    })
}

#[test]
fn a_self_signed_certificate_is_taken_if_it_is_pinned_or_nothing_is_checked() {
    let files = tempfile::tempdir().unwrap();
    let [cert, key] = write_self_signed(files.path(), "server");
    let [other, _] = write_self_signed(files.path(), "other");
    let server =
        Daemon::start(&["--tls-port", "0", "--tls-cert-file", &cert, "--tls-key-file", &key]);
    let url = format!("valkeys://127.0.0.1:{}", server.named_port("tls_port"));
    let check = |options: &[&str]| Run::of(&[&["check", &url], options].concat(), b"");
    check(&["--cacert", &cert]).exits(0);
    check(&["--insecure"]).exits(0);
    check(&["--cacert", &other]).exits(2).warns("--cacert");
    check(&[]).exits(2).warns("--cacert");
}

#[test]
fn passwords_come_from_the_url_or_the_variable() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("s").display().to_string();
    let server = Daemon::start(&["--requirepass", "a/b#c", "--unixsocket", &socket]);
    let mut client = server.client();
    client.pipeline(["AUTH a/b#c", "ACL SETUSER bob on >p:w ~* +@all", "SELECT 2", "SET k v"]);
    let at = format!("127.0.0.1:{}", server.port());
    for (url, variable, code) in [
        (format!("redis://a/b#c@{at}/2"), "", 0),
        (format!("REDIS://default:a%2Fb%23c@{at}"), "wrong", 0),
        (format!("valkey://bob:p:w@{at}"), "", 0),
        (format!("redis://{at}"), "a/b#c", 0),
        (format!("redis://bob@{at}"), "p:w", 0),
        (format!("redis://bob:@{at}"), "p:w", 0),
        (format!("unix://{socket}?db=2&user=bob&pass=p%3Aw"), "", 0),
        (format!("redis://{at}"), "", 2),
        (format!("redis://bob@{at}"), "", 2),
        (format!("redis://a/b#c@{at}/99"), "", 2),
    ] {
        let mut check = tool_command();
        check.args(["check", "--json", &url]).env("REDISCLI_AUTH", variable);
        let run = Run::ended(check.output().unwrap()).exits(code);
        assert!(code == 2 || run.json()["copied_keys"] == 1, "{url}");
    }
}
