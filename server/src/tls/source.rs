//! TLS to the Redis server that the daemon follows.

use std::io;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme,
};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::{
    bad_file, bad_pair, explain, provider, read_certificates, read_key, read_roots, versions,
};
use crate::config::{Config, ConfigError};

pub struct SourceTls(TlsConnector);

impl SourceTls {
    /// Reads the files that `config` names, if it asks for TLS to the source.
    pub fn load(config: &Config) -> Result<Option<Self>, ConfigError> {
        let tls = &config.tls;
        if !config.source.has_tls {
            return Ok(None);
        }
        let ca_file = tls.ca_cert_file.as_deref().ok_or_else(|| {
            ConfigError::Conflict("tls-replication needs tls-ca-cert-file".into())
        })?;
        let chains = WebPkiServerVerifier::builder_with_provider(read_roots(ca_file)?, provider());
        let verifier = Verifier {
            chains: chains.build().map_err(|error| bad_file(ca_file, error))?,
            trusted: read_certificates(ca_file)?,
        };
        let builder = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&versions(config))
            .map_err(|error| bad_file(ca_file, error))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let client = match (&tls.cert_file, &tls.key_file) {
            (Some(cert_file), Some(key_file)) => builder
                .with_client_auth_cert(read_certificates(cert_file)?, read_key(key_file)?)
                .map_err(|error| bad_pair(cert_file, key_file, &error))?,
            _ => builder.with_no_client_auth(),
        };
        Ok(Some(Self(Arc::new(client).into())))
    }

    pub async fn connect(&self, host: &str, socket: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        self.0.connect(name, socket).await
    }
}

/// A Redis replica checks no name in its master's certificate, so many have none, or are their own
/// CA. Those two kinds are accepted. One that has names must have the right one, or a public CA
/// would vouch for any of its customers.
#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.trusted.iter().any(|it| it == certificate) {
            return Ok(ServerCertVerified::assertion());
        }
        match self.chains.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // Names are checked last, once the chain has been found good.
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
                presented,
                ..
            })) if presented.is_empty() => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

/// Puts an error on the connection to the source in plain words, if TLS caused it.
pub fn explain_source_error(error: io::Error) -> io::Error {
    use CertificateError::*;
    let Some(cause) = error.get_ref().and_then(|it| it.downcast_ref::<Error>()) else {
        return error;
    };
    let text = match cause {
        Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
            "its certificate is for other host names; follow it under one of those".into()
        }
        Error::InvalidCertificate(InvalidPurpose | InvalidPurposeContext { .. }) => {
            "its certificate needs extendedKeyUsage=serverAuth".into()
        }
        Error::InvalidCertificate(_) => format!("its certificate {}", explain::certificate(cause)),
        Error::InvalidMessage(_) => "it does not use TLS on this port".into(),
        Error::AlertReceived(AlertDescription::ProtocolVersion) | Error::PeerIncompatible(_) => {
            "it takes no version of TLS that is in tls-protocols".into()
        }
        Error::AlertReceived(_) => "it wants another certificate in tls-cert-file".into(),
        _ => "its TLS is not valid".into(),
    };
    io::Error::new(error.kind(), text)
}
