//! How two members prove to each other that they hold the same secret, without sending it.
//!
//! | From | Bytes |
//! |---|---|
//! | caller | magic, version, a random challenge, the SHA-256 of the address that it called |
//! | listener | magic, version, a random challenge |
//! | caller | its proof |
//! | listener | its verdict, and its proof if that is to accept |
//!
//! A proof is the HMAC-SHA-256 of the prover's side and all that was sent before. It cannot be
//! replayed, reflected or passed on to another member. The caller proves itself first, so that a
//! stranger who connects gets nothing to test guesses against. Every part has a fixed size.

use std::io;

use ring::digest::{SHA256, digest};
use ring::hmac;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Stream;

const MAGIC: &[u8; 12] = b"THALWEG-PEER";
const VERSION: u8 = 1;
/// The first bytes of a TLS alert and of a TLS handshake.
const TLS_RECORDS: [u8; 2] = [21, 22];

const ACCEPTED: u8 = 0;
const WRONG_SECRET: u8 = 1;
const WRONG_ADDRESS: u8 = 2;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("it does not speak the protocol of a peer-port")]
    NotAPeer,
    #[error("it uses TLS between members, and this member does not")]
    UsesTls,
    #[error("it speaks version {0} of the peer protocol, and this release speaks {VERSION}")]
    Version(u8),
    #[error("the two members do not have the same peer-secret")]
    WrongSecret,
    #[error("the member that was called goes by another address in its replica-set")]
    WrongAddress,
    #[error("it is on another machine, which needs peer-secret-file or TLS between members")]
    Unprotected,
    #[error("it does not answer in time")]
    TimedOut,
    #[error("it closed the connection")]
    Closed,
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset => Self::Closed,
            _ => Self::Io(crate::tls::explain_peer_error(error)),
        }
    }
}

/// The side that connected to `address`.
pub(super) async fn call(
    stream: &mut dyn Stream,
    key: &hmac::Key,
    address: &str,
) -> Result<(), Failure> {
    let (ours, called) = (rand::random::<[u8; 32]>(), digest(&SHA256, address.as_bytes()));
    send(stream, &[MAGIC, &[VERSION], &ours, called.as_ref()]).await?;
    read_version(stream).await?;
    let theirs = read::<32>(stream).await?;
    let signed = |side: &[u8]| [side, &[VERSION], &ours, called.as_ref(), &theirs].concat();
    send(stream, &[hmac::sign(key, &signed(b"caller")).as_ref()]).await?;
    match stream.read_u8().await? {
        ACCEPTED => hmac::verify(key, &signed(b"listener"), &read::<32>(stream).await?)
            .or(Err(Failure::WrongSecret)),
        WRONG_SECRET => Err(Failure::WrongSecret),
        WRONG_ADDRESS => Err(Failure::WrongAddress),
        _ => Err(Failure::NotAPeer),
    }
}

/// The side that listens at `own_address`.
pub(super) async fn answer(
    stream: &mut dyn Stream,
    key: &hmac::Key,
    own_address: &str,
) -> Result<(), Failure> {
    let (ours, version) = (rand::random::<[u8; 32]>(), read_version(stream).await);
    // Even a caller that is refused learns what this is, so that its own log can say why.
    let greeted = send(stream, &[MAGIC, &[VERSION], &ours]).await;
    version.and(greeted)?;
    let (theirs, called) = (read::<32>(stream).await?, read::<32>(stream).await?);
    let signed = |side: &[u8]| [side, &[VERSION], &theirs, &called, &ours].concat();
    if hmac::verify(key, &signed(b"caller"), &read::<32>(stream).await?).is_err() {
        return send(stream, &[&[WRONG_SECRET]]).await.and(Err(Failure::WrongSecret));
    }
    if called != digest(&SHA256, own_address.as_bytes()).as_ref() {
        return send(stream, &[&[WRONG_ADDRESS]]).await.and(Err(Failure::WrongAddress));
    }
    send(stream, &[&[ACCEPTED], hmac::sign(key, &signed(b"listener")).as_ref()]).await
}

async fn read_version(stream: &mut dyn Stream) -> Result<(), Failure> {
    // The first byte is judged alone, since another protocol may wait before it sends more.
    match stream.read_u8().await? {
        first if TLS_RECORDS.contains(&first) => return Err(Failure::UsesTls),
        first if first != MAGIC[0] => return Err(Failure::NotAPeer),
        _ => {}
    }
    match read::<{ MAGIC.len() }>(stream).await? {
        [magic @ .., _] if magic != MAGIC[1..] => Err(Failure::NotAPeer),
        [.., VERSION] => Ok(()),
        [.., version] => Err(Failure::Version(version)),
    }
}

async fn read<const N: usize>(stream: &mut dyn Stream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).await.map(|_| bytes)
}

async fn send(stream: &mut dyn Stream, parts: &[&[u8]]) -> Result<(), Failure> {
    stream.write_all(&parts.concat()).await?;
    Ok(stream.flush().await?)
}

#[cfg(test)]
mod tests {
    use tokio::io::duplex;

    use super::*;

    fn key(secret: &str) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes())
    }

    async fn outcomes(secrets: [&str; 2], addresses: [&str; 2]) -> String {
        let ((mut caller, mut listener), keys) = (duplex(256), secrets.map(key));
        let called = call(&mut caller, &keys[0], addresses[0]);
        format!("{:?}", tokio::join!(called, answer(&mut listener, &keys[1], addresses[1])))
    }

    #[tokio::test]
    async fn both_sides_need_the_same_secret_and_address() {
        assert_eq!(outcomes(["s", "s"], ["a:1", "a:1"]).await, "(Ok(()), Ok(()))");
        for secrets in [["s", "t"], ["", "s"], ["s", ""]] {
            let refused = "(Err(WrongSecret), Err(WrongSecret))";
            assert_eq!(outcomes(secrets, ["a:1", "a:1"]).await, refused);
        }
        let refused = "(Err(WrongAddress), Err(WrongAddress))";
        assert_eq!(outcomes(["s", "s"], ["a:1", "b:1"]).await, refused);
    }

    #[tokio::test]
    async fn a_listener_must_prove_itself_too() {
        let (mut caller, mut listener) = duplex(256);
        send(&mut listener, &[MAGIC, &[VERSION], &[7; 32], &[ACCEPTED], &[7; 32]]).await.unwrap();
        assert!(matches!(call(&mut caller, &key("s"), "a:1").await, Err(Failure::WrongSecret)));
    }

    #[tokio::test]
    async fn other_protocols_and_versions_are_named() {
        for (sent, failure) in [
            (&b"*1\r\n"[..], "NotAPeer"),
            (b"TRACE / HTTP/1.1\r\n", "NotAPeer"),
            (b"\x16\x03\x01", "UsesTls"),
            (b"THALWEG-PEER\x02", "Version(2)"),
        ] {
            let (mut caller, mut listener) = duplex(256);
            send(&mut caller, &[sent]).await.unwrap();
            let error = answer(&mut listener, &key(""), "a:1").await.unwrap_err();
            assert_eq!(format!("{error:?}"), failure);
        }
    }
}
