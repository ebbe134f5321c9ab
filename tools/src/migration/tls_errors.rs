//! TLS errors in plain words. rustls prints many of its own as the names of Rust types.

use std::error::Error as _;
use std::io;
use std::sync::Arc;

use redis::{ClientTlsConfig, RedisError};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{AlertDescription, CertificateError, Error};

/// The text of a server's failure.
pub fn in_plain_words(failure: &RedisError) -> String {
    tls_error(failure).map_or_else(|| failure.to_string(), explain)
}

fn tls_error(failure: &RedisError) -> Option<&Error> {
    let cause = failure.source()?.downcast_ref::<Arc<dyn std::error::Error + Send + Sync>>()?;
    cause.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref()
}

/// Checks a client's certificate and key, for which the client library has only rustls's words.
pub(super) fn check_identity(
    identity: &ClientTlsConfig,
    provider: &CryptoProvider,
) -> Result<(), &'static str> {
    let chain =
        CertificateDer::pem_slice_iter(&identity.client_cert).collect::<Result<Vec<_>, _>>();
    let chain =
        chain.ok().filter(|it| !it.is_empty()).ok_or("--cert holds no whole PEM certificate")?;
    let key = PrivateKeyDer::from_pem_slice(&identity.client_key)
        .map_err(|_| "--key holds no whole PEM private key without a passphrase")?;
    CertifiedKey::from_der(chain, key, provider).map(drop).map_err(|error| match error {
        Error::InconsistentKeys(_) => "--key is not the key of --cert",
        Error::InvalidCertificate(_) => "--cert is damaged or not X.509 version 3; issue it again, with an extension such as subjectAltName",
        _ => "--key must be RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519",
    })
}

/// Checks the PEM of the authorities to trust.
pub(super) fn check_authorities(pem: &[u8]) -> Result<(), &'static str> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(()),
        _ => Err("--cacert holds no whole PEM certificate"),
    }
}

fn explain(error: &Error) -> String {
    use AlertDescription::{
        BadCertificate, CertificateExpired, CertificateRequired, CertificateUnknown, UnknownCA,
    };
    use CertificateError::{
        BadSignature, ExpiredContext, NotValidForNameContext, NotValidYetContext, UnknownIssuer,
    };
    match error {
        Error::InvalidCertificate(ExpiredContext { .. }) => "the server's certificate has expired",
        Error::InvalidCertificate(NotValidYetContext { .. }) => "the server's certificate is not valid yet; check the clocks",
        Error::InvalidCertificate(NotValidForNameContext { .. }) => "the server's certificate is for another host; put one of its subjectAltNames in the URL",
        Error::InvalidCertificate(UnknownIssuer | BadSignature) => "the server's certificate is not from a trusted authority; name that with --cacert",
        Error::InvalidCertificate(_) => "the server's certificate cannot be used; it must be X.509 version 3, and not a CA's own",
        Error::AlertReceived(BadCertificate | CertificateExpired | CertificateRequired | CertificateUnknown | UnknownCA) => {
            "the server wants a client certificate that it trusts; give one with --cert and --key"
        }
        Error::InvalidMessage(_) => "the server does not speak TLS on this port; try redis://",
        _ => "the TLS handshake failed; the server's log may say why",
    }
    .to_owned()
}
