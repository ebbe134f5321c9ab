//! TLS and the Unix socket.

use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};
use rustls::ProtocolVersion::{TLSv1_2, TLSv1_3};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use thalweg_tests::{Client, Daemon, PATIENCE, output_of, tool_binary, wait_until};

use crate::replacement;
use crate::support::{Files, assert_contains, get_over, reload};

type TlsStream = StreamOwned<ClientConnection, TcpStream>;

pub struct Authority(pub CertifiedIssuer<'static, KeyPair>);

/// A certificate for localhost and its key, in PEM.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "test authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate().expect("make a key");
        Self(CertifiedIssuer::self_signed(params, key).expect("sign the authority"))
    }

    pub fn issue(&self) -> Identity {
        let key = KeyPair::generate().expect("make a key");
        let mut params = CertificateParams::new(["localhost".to_owned()]).expect("a valid name");
        params.use_authority_key_identifier_extension = true;
        let certificate = params.signed_by(&key, &self.0).expect("sign the certificate").pem();
        Identity { certificate, key: key.serialize_pem() }
    }

    /// Connects, trusting only this authority. The handshake runs at the first use.
    pub fn connect(&self, port: u16, identity: Option<&Identity>) -> TlsStream {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).expect("trust the authority");
        #[allow(deprecated, reason = "the provider that the daemon uses")]
        let provider = rustls::crypto::ring::default_provider();
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .expect("supported versions")
            .with_root_certificates(roots);
        let config = match identity {
            None => builder.with_no_client_auth(),
            Some(Identity { certificate, key }) => {
                let chain =
                    vec![CertificateDer::from_pem_slice(certificate.as_bytes()).expect("PEM")];
                let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).expect("PEM");
                builder.with_client_auth_cert(chain, key).expect("a matching key")
            }
        };
        let name = "localhost".try_into().expect("a valid name");
        let socket = TcpStream::connect(("127.0.0.1", port)).expect("connect to the TLS port");
        socket.set_read_timeout(Some(PATIENCE)).expect("set a time-out");
        StreamOwned::new(ClientConnection::new(Arc::new(config), name).expect("start TLS"), socket)
    }

    fn can_ping(&self, daemon: &Daemon, identity: Option<&Identity>) -> bool {
        Client::over(self.connect(daemon.named_port("tls_port"), identity))
            .try_call(&["PING"])
            .is_ok()
    }
}

fn install(files: &Files, identity: &Identity) -> [String; 3] {
    [
        "--tls-port=0".to_owned(),
        format!("--tls-cert-file={}", files.write("server.crt", &identity.certificate)),
        format!("--tls-key-file={}", files.write("server.key", &identity.key)),
    ]
}

fn start(files: &Files, authority: &Authority, more: &[&str]) -> Daemon {
    let flags = install(files, &authority.issue());
    Daemon::start(&[&flags.each_ref().map(String::as_str), more].concat())
}

#[test]
fn tls_carries_large_replies_and_blocked_reads() {
    let (files, authority) = (Files::new(), Authority::new());
    let daemon = start(&files, &authority, &[]);
    let mut secure = Client::over(authority.connect(daemon.named_port("tls_port"), None));
    secure.send_line("XREAD BLOCK 0 STREAMS s $");
    let (mut plain, value) = (daemon.client(), "x".repeat(3 << 20));
    plain.wait_for_blocked(1);
    plain.ok(&format!("XADD s * big {value}"));
    assert!(secure.read()[0][1][0][1][1].text() == value);
    assert_eq!(secure.call(&["ECHO", &value]).bytes().len(), value.len());
}

#[test]
fn tls_protocols_limits_the_versions() {
    let (files, authority) = (Files::new(), Authority::new());
    for (names, version) in [("TLSv1.2", TLSv1_2), ("tlsv1.2 TLSv1.3", TLSv1_3)] {
        let daemon = start(&files, &authority, &["--tls-protocols", names]);
        let mut client = Client::over(authority.connect(daemon.named_port("tls_port"), None));
        client.ok("PING");
        assert_eq!(client.stream().conn.protocol_version(), Some(version));
    }
}

#[test]
fn plain_text_and_silence_on_the_tls_port_are_dropped() {
    let (files, authority) = (Files::new(), Authority::new());
    let daemon = start(&files, &authority, &["--auth-timeout", "200ms"]);
    let port = daemon.named_port("tls_port");
    assert!(Client::connect(port).try_call(&["PING"]).is_err());
    assert!(Client::connect(port).is_closed());
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build replaces its store on a signal")]
fn an_unfinished_handshake_does_not_hold_up_a_replacement_of_the_store() {
    let (files, authority) = (Files::new(), Authority::new());
    let flags = install(&files, &authority.issue());
    let flags = [&flags.each_ref().map(String::as_str)[..], &["--auth-timeout", "1h"]].concat();
    let mut daemon = replacement::start(&files, &flags);
    let (mut silent, mut plain) = (Client::connect(daemon.named_port("tls_port")), daemon.client());
    wait_until("both clients", || plain.info("connected_clients").as_deref() == Some("2"));
    replacement::close(&mut daemon);
    assert!(silent.is_closed());
    replacement::reopen(&mut daemon);
    assert!(authority.can_ping(&daemon, None));
}

#[test]
fn a_client_ca_admits_only_its_own_certificates() {
    let (files, authority) = (Files::new(), Authority::new());
    let ca = files.write("ca.crt", authority.0.pem());
    let (member, outsider) = (authority.issue(), Authority::new().issue());
    for (mode, admits_anonymous) in [("yes", false), ("optional", true)] {
        let daemon =
            start(&files, &authority, &["--tls-ca-cert-file", &ca, "--tls-auth-clients", mode]);
        assert!(authority.can_ping(&daemon, Some(&member)));
        assert!(!authority.can_ping(&daemon, Some(&outsider)));
        assert_eq!(authority.can_ping(&daemon, None), admits_anonymous);
    }
}

#[test]
fn sighup_renews_the_certificate_and_keeps_it_if_the_new_one_is_bad() {
    let (files, old, new) = (Files::new(), Authority::new(), Authority::new());
    let mut daemon = start(&files, &old, &["--http-port=0", "--http-tls=yes"]);
    let mut connected = Client::over(old.connect(daemon.named_port("tls_port"), None));
    connected.ok("PING");

    let renewed = new.issue();
    files.write("server.crt", &renewed.certificate);
    reload(&mut daemon, "reload failed");
    assert_contains(&daemon.log(), "server.key: this is not the key of");
    assert!(old.can_ping(&daemon, None));

    install(&files, &renewed);
    reload(&mut daemon, "configuration reloaded");
    assert!(new.can_ping(&daemon, None) && !old.can_ping(&daemon, None));
    let https = new.connect(daemon.named_port("http_port"), None);
    assert_eq!(get_over(https, "/readyz", None).status, 200);
    connected.ok("PING");
}

#[test]
fn bad_certificate_files_are_named() {
    let (files, identity) = (Files::new(), Authority::new().issue());
    let flags = install(&files, &identity);
    let refusal = || files.refusal(&["--check-config", &flags[0], &flags[1], &flags[2]]);
    files.write("server.key", &identity.certificate);
    assert_contains(&refusal(), "server.key: it holds no PEM private key");
    files.write("server.key", &identity.key);
    files.write("server.crt", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    assert_contains(&refusal(), "server.crt: the certificate is damaged");
    files.write("server.crt", &identity.certificate[..100]);
    assert_contains(&refusal(), "server.crt: its PEM is malformed");
}

#[test]
fn client_checks_without_a_ca_are_refused_at_the_start_and_on_a_reload() {
    let (files, authority) = (Files::new(), Authority::new());
    let flags = install(&files, &authority.issue());
    for mode in ["--tls-auth-clients=yes", "--tls-auth-clients=optional"] {
        for ports in [["--tls-port=0", "--http-tls=no"], ["--http-port=0", "--http-tls=yes"]] {
            let refusal = files.refusal(&[ports[0], ports[1], &flags[1], &flags[2], mode]);
            assert_contains(&refusal, "set tls-ca-cert-file");
        }
    }

    let ca = format!("tls-ca-cert-file = '{}'", files.write("ca.crt", authority.0.pem()));
    let mut daemon = start(&files, &authority, &[&files.write("t.toml", ca), "--http-port=0"]);
    assert_contains(&daemon.log(), " port takes clients without TLS or a certificate");
    assert_contains(&daemon.log(), "http-port takes clients without TLS or a certificate");
    assert_eq!(daemon.client().ok("CONFIG GET tls-auth-clients")[1].text(), "yes");
    files.write("t.toml", "tls-auth-clients = 'yes'");
    reload(&mut daemon, "reload failed");
    assert!(!authority.can_ping(&daemon, None));
    files.write("t.toml", "");
    reload(&mut daemon, "no longer asks clients for a certificate");
}

#[test]
fn both_ends_say_in_plain_words_why_a_handshake_failed() {
    let (files, authority) = (Files::new(), Authority::new());
    let ca = files.write("ca.crt", authority.0.pem());
    let daemon = start(&files, &authority, &["--tls-ca-cert-file", &ca, "--loglevel=verbose"]);
    let port = daemon.named_port("tls_port");
    let logs = |words| wait_until(words, || daemon.log().contains(words));
    assert!(!authority.can_ping(&daemon, Some(&Authority::new().issue())));
    logs("the client's certificate was not signed by a CA in tls-ca-cert-file");
    assert!(Client::connect(port).try_call(&["PING"]).is_err());
    logs("the client does not speak TLS");

    let other = files.write("other.crt", Authority::new().0.pem());
    let key = files.path("server.key");
    for (host, flags, words) in [
        ("localhost", &["--cacert", &other][..], "not from a trusted authority"),
        ("127.0.0.1", &["--cacert", &ca], "for another host"),
        ("localhost", &["--cacert", &key], "--cacert holds no whole PEM certificate"),
        ("localhost", &["--cert", &ca, "--key", &key], "--key is not the key of --cert"),
    ] {
        let mut import = Command::new(tool_binary());
        import.arg("import").arg(files.store()).arg(format!("--from=rediss://{host}:{port}"));
        let output = import.args(flags).output().unwrap();
        assert_contains(&String::from_utf8_lossy(&output.stderr), words);
    }
}

#[test]
#[ignore = "needs openssl"]
fn files_from_openssl_that_cannot_be_used_get_a_remedy() {
    let files = Files::new();
    let flags = install(&files, &Authority::new().issue());
    let openssl = |line: &str| {
        output_of(Command::new("openssl").args(line.split(' ')).current_dir(files.path("")))
    };
    let check = ["--check-config", &flags[0], &flags[1], &flags[2]];
    let request = |key: &str| {
        openssl(&format!("req -x509 -subj /CN=a -out server.crt -keyout server.key -newkey {key}"))
    };
    for key in ["rsa:2048", "ec -pkeyopt ec_paramgen_curve:P-384", "ed25519"] {
        request(&format!("{key} -nodes"));
        assert!(files.run(&check).status.success(), "{key}");
    }
    for (key, remedy) in [
        ("ec -pkeyopt ec_paramgen_curve:P-521 -nodes", "ECDSA on P-256 or P-384"),
        ("rsa:1024 -nodes", "RSA of 2048 to 4096 bits"),
        ("ed25519 -passout pass:secret", "has a passphrase"),
        ("ed25519 -nodes -outform der", "convert a DER one"),
    ] {
        request(key);
        assert_contains(&files.refusal(&check), remedy);
    }

    // From OpenSSL 3.2 on, version 1 has to be asked for.
    let version_1 = if openssl("version").as_str() < "OpenSSL 3.2" { "" } else { " -x509v1" };
    files.write("empty.cnf", "[req]\ndistinguished_name = req\n");
    request(&format!("ed25519 -nodes -config empty.cnf{version_1}"));
    assert_contains(&files.refusal(&check), "server.crt: the certificate is not X.509 version 3");
}

#[test]
#[ignore = "needs Python with redis-py"]
fn redis_py_connects_with_tls_a_client_certificate_and_a_user() {
    const PROGRAM: &str = "
import sys, redis
port, ca, certificate, key = sys.argv[1:]
r = redis.Redis('localhost', int(port), username='app', password='secret', ssl=True,
                ssl_ca_certs=ca, ssl_certfile=certificate, ssl_keyfile=key)
r.xgroup_create('orders', 'g', mkstream=True)
added = r.xadd('orders', {'item': 'tea'})
print(len(r.xreadgroup('g', 'c', {'orders': '>'}, block=1000)), r.xack('orders', 'g', added))
try:
    r.xlen('payroll')
except redis.exceptions.NoPermissionError:
    print('refused')
";
    let (files, authority) = (Files::new(), Authority::new());
    let (ca, client) = (files.write("ca.crt", authority.0.pem()), authority.issue());
    let users =
        "[[user]]\nname = 'app'\npassword = 'secret'\nrules = '~orders +@stream +@connection'";
    let daemon =
        start(&files, &authority, &["--tls-ca-cert-file", &ca, &files.write("t.toml", users)]);
    let printed = output_of(Command::new("python3").args(["-c", PROGRAM]).args([
        daemon.named_port("tls_port").to_string(),
        ca,
        files.write("client.crt", client.certificate),
        files.write("client.key", client.key),
    ]));
    assert_eq!(printed, "1 1\nrefused\n");
}

#[test]
fn the_unix_socket_is_private_survives_a_kill_and_goes_at_exit() {
    let files = Files::new();
    let path = files.path("thalweg.sock");
    let mut daemon = Daemon::start(&["--unixsocket", &path]);
    let connect = || Client::over(UnixStream::connect(&path).unwrap());
    assert_eq!(Path::new(&path).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    connect().ok("XADD s * a b");
    assert_contains(
        &files.refusal(&["--maxclients=9", "--unixsocket", &path]),
        "is listening there",
    );
    daemon.restart();
    assert_eq!(connect().run("XLEN s").integer(), 1);
    assert!(daemon.terminate().success());
    assert!(!Path::new(&path).exists());

    files.write("thalweg.sock", "notes");
    assert_contains(&files.refusal(&["--maxclients=9", "--unixsocket", &path]), "not a socket");
    assert_eq!(std::fs::read(&path).unwrap(), b"notes");
}
