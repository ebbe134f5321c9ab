//! What a replica says to its master, up to PSYNC.

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::error::LinkError;
use crate::config::Config;
use crate::resp::Encoder;

pub const MAX_LINE_BYTES: usize = 1024;

pub trait Socket: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Socket for T {}

/// `resume` is a replication ID, and the offset that has been reached in it. The answer to PSYNC
/// is left unread.
pub async fn introduce(
    socket: &mut impl Socket,
    config: &Config,
    resume: Option<(&str, u64)>,
) -> Result<(), LinkError> {
    let source = &config.source;
    // The password goes only to something that has answered as Redis does.
    let pong = ask(socket, &["PING"]).await.map_err(|error| match error {
        LinkError::Closed => LinkError::Unanswered,
        LinkError::Io(cause) if cause.kind() == std::io::ErrorKind::ConnectionReset => {
            LinkError::Unanswered
        }
        other => other,
    })?;
    if !["+PONG", "-NOAUTH", "-NOPERM"].iter().any(|it| pong.starts_with(it.as_bytes())) {
        return Err(LinkError::refused("PING", &pong));
    }
    if let Some(password) = &source.password {
        let user = Some(source.user.as_str()).filter(|it| !it.is_empty());
        let words = Vec::from_iter(["AUTH"].into_iter().chain(user).chain([password.expose()]));
        let reply = ask(socket, &words).await?;
        if !reply.starts_with(b"+") {
            // The rest of an error could repeat the password.
            let known = [("-WRONGPASS", "they are wrong"), ("-ERR AUTH", "it has no password")];
            let reason = known.into_iter().find(|(start, _)| reply.starts_with(start.as_bytes()));
            return Err(LinkError::SignIn(reason.map_or("AUTH failed", |it| it.1)));
        }
    }
    let port = config.tls.port.filter(|_| source.has_tls).or(config.port).unwrap_or(0).to_string();
    // A master may refuse any of these. Without a version, Valkey would hold its newer types back.
    let options: [&[&str]; 3] = [
        &["REPLCONF", "listening-port", &port],
        &["REPLCONF", "capa", "eof", "capa", "psync2"],
        &["REPLCONF", "version", "9.0.0"],
    ];
    for words in options {
        ask(socket, words).await?;
    }
    let (id, next) = resume.map_or(("?", -1), |(id, offset)| (id, i128::from(offset) + 1));
    send(socket, &[&source.psync_command, id, &next.to_string()]).await
}

pub async fn send(socket: &mut impl Socket, words: &[&str]) -> Result<(), LinkError> {
    let mut command = Encoder::default();
    command.bulks(words.iter());
    socket.write_all(command.as_bytes()).await?;
    Ok(socket.flush().await?)
}

/// Every answer here is one line. It is read a byte at a time, so that nothing after it is taken.
async fn ask(socket: &mut impl Socket, words: &[&str]) -> Result<Vec<u8>, LinkError> {
    send(socket, words).await?;
    let (mut line, mut byte) = (Vec::new(), [0]);
    while line.len() < MAX_LINE_BYTES && matches!(line.first(), None | Some(b'+' | b'-')) {
        match socket.read(&mut byte).await? {
            0 => return Err(LinkError::Closed),
            _ if byte == *b"\n" => return Ok(line.trim_ascii_end().to_vec()),
            _ => line.extend(byte),
        }
    }
    Err(LinkError::NotRedis)
}
