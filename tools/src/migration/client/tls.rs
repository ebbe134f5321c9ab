//! Whom the tool trusts, and who it says it is.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use super::url::{Address, Url};
use crate::connection_errors::explain_identity;
use crate::migration::Result;
use crate::outcome::Failure;

/// How a connection uses TLS.
#[derive(Args)]
#[command(
    after_help = "A URL is redis://[[USER:]PASSWORD@]HOST[:PORT][/DATABASE], rediss://... for TLS, \
                  or unix:///PATH.\n\
                  Without a password in it, that in REDISCLI_AUTH is used."
)]
pub struct TlsOptions {
    /// Trust the authorities in this PEM file, or the very certificates in it [default: the system's]
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// Take any certificate from the server: the link is encrypted, but may lead to anyone
    #[arg(long)]
    insecure: bool,
    /// Present this client certificate
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// The client certificate's private key
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
}

impl TlsOptions {
    /// Whether any of the options is given.
    pub fn is_given(&self) -> bool {
        self.cacert.is_some() || self.cert.is_some() || self.insecure
    }

    /// `None` for a URL without TLS.
    pub(super) fn config(&self, url: &Url) -> Result<Option<Arc<ClientConfig>>> {
        let (true, Address::Tcp { host, .. }) = (url.is_tls, &url.address) else {
            return Ok(None);
        };
        #[allow(deprecated, reason = "the daemon's provider, which builds quickly")]
        let provider = Arc::new(crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|_| usage("no TLS version is available"))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(self.verifier(host, provider)?));
        let config = match self.cert.as_ref().zip(self.key.as_ref()) {
            None => builder.with_no_client_auth(),
            Some((cert, key)) => {
                let chain = certificates(cert, "--cert")?;
                let key = PrivateKeyDer::from_pem_slice(&read(key)?).map_err(|_| {
                    usage("--key holds no whole PEM private key without a passphrase")
                })?;
                let config = builder.with_client_auth_cert(chain, key);
                config.map_err(|error| usage(explain_identity(&error)))?
            }
        };
        Ok(Some(Arc::new(config)))
    }

    fn verifier(&self, host: &str, provider: Arc<CryptoProvider>) -> Result<Verifier> {
        let pinned = self.cacert.as_ref().map(|it| certificates(it, "--cacert")).transpose()?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &pinned {
            Some(pinned) => pinned.clone(),
            None if self.insecure => Vec::new(),
            None => rustls_native_certs::load_native_certs().certs,
        });
        // Building fails if there are no authorities, and then only a pinned certificate will do.
        let authorities =
            WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone());
        Ok(Verifier {
            takes_any: self.insecure,
            pinned: pinned.unwrap_or_default(),
            authorities: authorities.build().ok(),
            url_host: server_name(host)?,
            provider,
        })
    }
}

pub(super) fn server_name(host: &str) -> Result<ServerName<'static>> {
    ServerName::try_from(host.to_owned()).map_err(|_| usage("the host is not a valid name for TLS"))
}

fn usage(problem: &str) -> Failure {
    Failure::Usage(problem.into())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path)
        .map_err(|cause| Failure::Input { source_name: path.display().to_string(), cause })
}

fn certificates(path: &Path, option: &str) -> Result<Vec<CertificateDer<'static>>> {
    let found: Option<Vec<_>> =
        CertificateDer::pem_slice_iter(&read(path)?).map(|it| it.ok()).collect();
    let missing = || Failure::Usage(format!("{option} holds no whole PEM certificate"));
    found.filter(|it| !it.is_empty()).ok_or_else(missing)
}

#[derive(Debug)]
struct Verifier {
    takes_any: bool,
    /// A server that presents one of these is trusted, whatever the certificate says of itself.
    /// That is how one from `openssl req -x509`, which claims to be a CA and names no host, works.
    pinned: Vec<CertificateDer<'static>>,
    authorities: Option<Arc<WebPkiServerVerifier>>,
    /// A cluster or a Sentinel names its servers by IP address, while their certificates are as a
    /// rule for the host that users know.
    url_host: ServerName<'static>,
    provider: Arc<CryptoProvider>,
}

type Checked<T> = std::result::Result<T, Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Checked<ServerCertVerified> {
        if self.takes_any || self.pinned.iter().any(|it| it == presented) {
            return Ok(ServerCertVerified::assertion());
        }
        let authorities = self.authorities.as_ref().ok_or(CertificateError::UnknownIssuer)?;
        let verify =
            |name| authorities.verify_server_cert(presented, intermediates, name, ocsp, now);
        verify(name).or_else(|_| verify(&self.url_host))
    }

    // With `takes_any` a signature would prove nothing, and checking it would shut out the version 1
    // certificates that rustls cannot parse.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        if self.takes_any {
            return Ok(HandshakeSignatureValid::assertion());
        }
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls12_signature(message, cert, signed, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        if self.takes_any {
            return Ok(HandshakeSignatureValid::assertion());
        }
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls13_signature(message, cert, signed, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
