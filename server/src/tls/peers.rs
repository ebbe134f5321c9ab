//! Mutual TLS between the members of a replica set.
//!
//! It has a CA of its own. With the clients' CA, every client could pass for a member.

use std::io;
use std::sync::Arc;

use rustls::pki_types::ServerName;
use rustls::server::WebPkiClientVerifier;
use rustls::{AlertDescription, CertificateError, ClientConfig, Error, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};

use super::{bad_file, bad_pair, explain, provider, read_certificates, read_key, read_roots};
use crate::config::{ConfigError, ReplicaSetConfig};

pub struct PeerTls {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
}

impl PeerTls {
    /// Reads the files that `config` names, if it names them.
    pub fn load(config: &ReplicaSetConfig) -> Result<Option<Self>, ConfigError> {
        let (Some(cert_file), Some(key_file), Some(ca_file)) =
            (&config.cert_file, &config.key_file, &config.ca_cert_file)
        else {
            return Ok(None);
        };
        let (provider, roots) = (provider(), read_roots(ca_file)?);
        let (chain, key) = (read_certificates(cert_file)?, read_key(key_file)?);
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone());
        let verifier = verifier.build().map_err(|error| bad_file(ca_file, error))?;
        let build = || {
            let versions = &[&rustls::version::TLS13];
            let mut server = ServerConfig::builder_with_provider(provider.clone())
                .with_protocol_versions(versions)?
                .with_client_cert_verifier(verifier)
                .with_single_cert(chain.clone(), key.clone_key())?;
            // A resumed session would outlast the certificate that began it.
            server.send_tls13_tickets = 0;
            let client = ClientConfig::builder_with_provider(provider)
                .with_protocol_versions(versions)?
                .with_root_certificates(roots)
                .with_client_auth_cert(chain, key)?;
            Ok(Self { acceptor: Arc::new(server).into(), connector: Arc::new(client).into() })
        };
        build().map(Some).map_err(|error| bad_pair(cert_file, key_file, &error))
    }

    pub async fn accept(&self, socket: TcpStream) -> io::Result<server::TlsStream<TcpStream>> {
        self.acceptor.accept(socket).await
    }

    /// The peer's certificate must name `host`.
    pub async fn connect(
        &self,
        host: &str,
        socket: TcpStream,
    ) -> io::Result<client::TlsStream<TcpStream>> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        self.connector.connect(name, socket).await
    }
}

/// Puts an error on a connection with a peer in plain words, if TLS caused it.
pub fn explain_peer_error(error: io::Error) -> io::Error {
    use CertificateError::*;
    let Some(cause) = error.get_ref().and_then(|it| it.downcast_ref::<Error>()) else {
        return error;
    };
    let certificate = |problem: &str| format!("its certificate {problem}");
    let text = match cause {
        Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            certificate("was not signed by a CA in peer-ca-cert-file")
        }
        Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
            certificate("does not have its host in replica-set as a subjectAltName")
        }
        Error::InvalidCertificate(InvalidPurpose | InvalidPurposeContext { .. }) => {
            certificate("needs extendedKeyUsage=serverAuth,clientAuth")
        }
        Error::InvalidCertificate(_) => certificate(explain::certificate(cause)),
        Error::NoCertificatesPresented => "it sent no certificate".into(),
        Error::InvalidMessage(_) => "it does not use TLS, and this member does".into(),
        Error::AlertReceived(AlertDescription::ProtocolVersion) | Error::PeerIncompatible(_) => {
            "it does not speak TLS 1.3".into()
        }
        Error::AlertReceived(_) => "it does not accept this member's certificate".into(),
        _ => "its TLS is not valid".into(),
    };
    io::Error::new(error.kind(), text)
}
