//! The daemon's certificate, shared by the TLS port and HTTPS, and replaceable while they run.

mod explain;
mod peers;
mod source;

use std::io;
use std::path::Path;
use std::sync::Arc;

use parking_lot::RwLock;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, SupportedProtocolVersion};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

pub use peers::{PeerTls, explain_peer_error};
pub use source::{SourceTls, explain_source_error};

use crate::config::{ClientCertificates, Config, ConfigError, Origin, TlsVersion};

const UNSUPPORTED_KEY: &str = "this key is damaged or of an unsupported kind; use RSA of 2048 to \
                               4096 bits, ECDSA on P-256 or P-384, or Ed25519";

/// A certificate, its key and the clients' CA, read and checked.
pub struct Certificates(TlsAcceptor);

impl Certificates {
    /// Reads the files that `config` names, if it serves anything over TLS.
    pub fn load(config: &Config) -> Result<Option<Self>, ConfigError> {
        let tls = &config.tls;
        let (true, Some(cert_file), Some(key_file)) =
            (config.uses_tls(), &tls.cert_file, &tls.key_file)
        else {
            return Ok(None);
        };
        let provider = provider();
        let clients = tls.client_certificates();
        let verifier = match &tls.ca_cert_file {
            Some(ca_file) if clients != ClientCertificates::Ignored => {
                let mut verifier = WebPkiClientVerifier::builder_with_provider(
                    read_roots(ca_file)?,
                    provider.clone(),
                );
                if clients == ClientCertificates::Optional {
                    verifier = verifier.allow_unauthenticated();
                }
                verifier.build().map_err(|error| bad_file(ca_file, error))?
            }
            _ => WebPkiClientVerifier::no_client_auth(),
        };
        let (chain, key) = (read_certificates(cert_file)?, read_key(key_file)?);
        let server = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions(config))
            .and_then(|it| it.with_client_cert_verifier(verifier).with_single_cert(chain, key))
            .map_err(|error| bad_pair(cert_file, key_file, &error))?;
        Ok(Some(Self(Arc::new(server).into())))
    }
}

/// The certificates in force.
#[derive(Clone)]
pub struct Tls(Arc<RwLock<Certificates>>);

impl Tls {
    pub fn new(certificates: Certificates) -> Self {
        Self(Arc::new(certificates.into()))
    }

    /// New connections get `certificates`; open ones carry on.
    pub fn replace(&self, certificates: Certificates) {
        *self.0.write() = certificates;
    }

    /// Runs the server's side of a handshake, for as long as the caller allows.
    pub async fn accept(self, socket: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let acceptor = self.0.read().0.clone();
        acceptor.accept(socket).await.map_err(|error| {
            match error.get_ref().and_then(|cause| cause.downcast_ref()) {
                Some(cause) => io::Error::new(error.kind(), explain::handshake(cause)),
                None => error,
            }
        })
    }
}

fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds quickly")]
    Arc::new(rustls::crypto::ring::default_provider())
}

fn versions(config: &Config) -> Vec<&'static SupportedProtocolVersion> {
    Vec::from_iter(config.tls.protocols.iter().map(|version| match version {
        TlsVersion::V1_2 => &rustls::version::TLS12,
        TlsVersion::V1_3 => &rustls::version::TLS13,
    }))
}

fn read_roots(path: &Path) -> Result<Arc<RootCertStore>, ConfigError> {
    let mut roots = RootCertStore::empty();
    for certificate in read_certificates(path)? {
        roots.add(certificate).map_err(|error| bad_certificate(path, &error))?;
    }
    Ok(roots.into())
}

fn read(path: &Path) -> Result<String, ConfigError> {
    let bytes =
        std::fs::read(path).map_err(|error| bad_file(path, format!("cannot read it: {error}")))?;
    // PEM itself is ASCII, so whatever does not decode lies in the comments around it.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, ConfigError> {
    let wanted = "certificate; convert a DER one with `openssl x509 -inform der`";
    CertificateDer::pem_slice_iter(read(path)?.as_bytes())
        .collect::<Result<Vec<_>, _>>()
        .and_then(|found| if found.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(found) })
        .map_err(|error| bad_pem(path, &error, wanted))
}

fn read_key(path: &Path) -> Result<PrivateKeyDer<'static>, ConfigError> {
    let text = read(path)?;
    PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|error| {
        if text.contains("ENCRYPTED") {
            return bad_file(path, "the key has a passphrase; remove it with `openssl pkey`");
        }
        bad_pem(path, &error, "private key; convert a DER one with `openssl pkey -inform der`")
    })
}

/// Leaves the parser's own message out: it quotes the file, which may hold a key.
fn bad_pem(path: &Path, error: &pem::Error, wanted: &str) -> ConfigError {
    match error {
        pem::Error::NoItemsFound => bad_file(path, format!("it holds no PEM {wanted}")),
        _ => bad_file(path, "its PEM is malformed or cut short; copy the file again"),
    }
}

/// Why a certificate and a key cannot be used together.
fn bad_pair(cert_file: &Path, key_file: &Path, error: &rustls::Error) -> ConfigError {
    match error {
        rustls::Error::InconsistentKeys(_) => {
            let cert_file = cert_file.display();
            let problem = format!(
                "this is not the key of {cert_file}, whose first certificate must be the server's own"
            );
            bad_file(key_file, problem)
        }
        rustls::Error::InvalidCertificate(_) => bad_certificate(cert_file, error),
        _ => bad_file(key_file, UNSUPPORTED_KEY),
    }
}

fn bad_certificate(path: &Path, error: &rustls::Error) -> ConfigError {
    bad_file(path, format!("the certificate {}", explain::certificate(error)))
}

fn bad_file(path: &Path, problem: impl ToString) -> ConfigError {
    Origin::File(path.into()).error(problem.to_string())
}
