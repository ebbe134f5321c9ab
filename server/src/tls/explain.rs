//! TLS errors in plain words. rustls prints many of its own as the names of Rust types.

use rustls::{AlertDescription, CertificateError, Error};

/// What is wrong with a certificate, to follow the words "the certificate".
pub(super) fn certificate(error: &Error) -> &'static str {
    use CertificateError::*;
    const DAMAGED: &str = "is damaged or not valid X.509; issue it again";
    let Error::InvalidCertificate(problem) = error else { return DAMAGED };
    match problem {
        Expired | ExpiredContext { .. } => "has expired; renew it",
        NotValidYet | NotValidYetContext { .. } => "is not valid yet; check the clocks",
        UnknownIssuer | BadSignature => "was not signed by a CA in tls-ca-cert-file",
        InvalidPurpose | InvalidPurposeContext { .. } => {
            "is not for clients; issue it with extendedKeyUsage=clientAuth"
        }
        UnsupportedSignatureAlgorithmContext { .. }
        | UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            "is signed with an unsupported algorithm; use SHA-256 with RSA or P-256"
        }
        Other(other) => match other.0.downcast_ref() {
            Some(webpki::Error::UnsupportedCertVersion) => {
                "is not X.509 version 3; issue it again with an extension, such as subjectAltName \
                 in the -extfile of `openssl x509`"
            }
            Some(webpki::Error::UnsupportedCriticalExtension) => {
                "has an unsupported critical extension; issue it again without that"
            }
            Some(webpki::Error::CaUsedAsEndEntity) => {
                "belongs to a CA; issue one with basicConstraints=CA:FALSE"
            }
            _ => DAMAGED,
        },
        _ => DAMAGED,
    }
}

/// Why a client's handshake failed.
pub(super) fn handshake(error: &Error) -> String {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateUnknown, UnknownCA};
    match error {
        Error::InvalidCertificate(_) => {
            return format!("the client's certificate {}", certificate(error));
        }
        Error::NoCertificatesPresented => "the client sent no certificate",
        Error::InvalidMessage(_) => "the client does not speak TLS",
        Error::PeerIncompatible(_) => "the client shares no TLS version or cipher with the daemon",
        Error::AlertReceived(
            BadCertificate | CertificateExpired | CertificateUnknown | UnknownCA,
        ) => "the client does not accept the daemon's certificate",
        Error::AlertReceived(_) => "the client broke off the handshake",
        _ => "the client's TLS handshake was not valid",
    }
    .to_owned()
}
