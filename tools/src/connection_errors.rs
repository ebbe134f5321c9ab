//! A connection's errors in plain words. rustls prints many of its own as the names of Rust types.

use std::io::{self, ErrorKind};

use rustls::{AlertDescription, CertificateError, Error};

/// The text of a connection's failure.
pub fn in_plain_words(failure: &io::Error) -> String {
    match (failure.get_ref().and_then(|it| it.downcast_ref()), failure.kind()) {
        (Some(error), _) => explain(error).into(),
        (None, ErrorKind::WouldBlock | ErrorKind::TimedOut) => "no answer came in time".into(),
        (None, ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe) => {
            "the server closed the connection".into()
        }
        (None, _) => failure.to_string(),
    }
}

/// Why a client's certificate and key cannot be used.
pub fn explain_identity(error: &Error) -> &'static str {
    match error {
        Error::InconsistentKeys(_) => "--key is not the key of --cert",
        Error::InvalidCertificate(_) => {
            "--cert is damaged or not X.509 version 3; issue it again, with an extension such as subjectAltName"
        }
        _ => "--key must be RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519",
    }
}

fn explain(error: &Error) -> &'static str {
    use AlertDescription::{
        BadCertificate, CertificateExpired, CertificateRequired, CertificateUnknown, UnknownCA,
    };
    use CertificateError::{
        BadSignature, ExpiredContext, NotValidForNameContext, NotValidYetContext, UnknownIssuer,
    };
    match error {
        Error::InvalidCertificate(ExpiredContext { .. }) => "the server's certificate has expired",
        Error::InvalidCertificate(NotValidYetContext { .. }) => {
            "the server's certificate is not valid yet; check the clocks"
        }
        Error::InvalidCertificate(NotValidForNameContext { .. }) => {
            "the server's certificate is for another host; put one of its subjectAltNames in the URL, or give the certificate itself with --cacert"
        }
        Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            "the server's certificate is not from a trusted authority; give that, or the certificate itself, with --cacert"
        }
        Error::InvalidCertificate(_) => {
            "the server's certificate cannot be verified; give the certificate itself with --cacert or, if it is not X.509 version 3, use --insecure"
        }
        Error::AlertReceived(
            BadCertificate | CertificateExpired | CertificateRequired | CertificateUnknown
            | UnknownCA,
        ) => "the server wants a client certificate that it trusts; give one with --cert and --key",
        Error::InvalidMessage(_) => "the server does not speak TLS on this port; try redis://",
        _ => "the TLS handshake failed; the server's log may say why",
    }
}
