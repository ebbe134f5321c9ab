//! A raw RESP client, which hides nothing about a reply.

use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::time::Duration;

use crate::{PATIENCE, Value, wait_until};

/// One connection. Error replies are values; only the `try_` methods survive a broken connection.
pub struct Client<S = TcpStream> {
    stream: BufReader<S>,
}

impl Client {
    /// Connects to a loopback port.
    #[track_caller]
    pub fn connect(port: u16) -> Self {
        Self::try_connect(port).expect("connect to the server")
    }

    pub fn try_connect(port: u16) -> io::Result<Self> {
        Self::try_connect_to((Ipv4Addr::LOCALHOST, port).into(), PATIENCE)
    }

    /// `patience` limits the wait for the connection, and each read and write.
    pub fn try_connect_to(address: SocketAddr, patience: Duration) -> io::Result<Self> {
        let stream = TcpStream::connect_timeout(&address, patience)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(patience))?;
        stream.set_write_timeout(Some(patience))?;
        Ok(Self::over(stream))
    }
}

impl<S: Read + Write> Client<S> {
    /// Speaks over any stream, such as TLS or a Unix socket.
    pub fn over(stream: S) -> Self {
        Self { stream: BufReader::new(stream) }
    }

    /// Switches to RESP3.
    #[track_caller]
    pub fn resp3(mut self) -> Self {
        assert_eq!(self.run("HELLO 3").field("proto").integer(), 3);
        self
    }

    /// Sends a command whose arguments are separated by spaces, and reads the reply.
    #[track_caller]
    pub fn run(&mut self, line: &str) -> Value {
        self.send_line(line);
        self.read()
    }

    /// Like [`Self::run`], for a command that must not fail.
    #[track_caller]
    pub fn ok(&mut self, line: &str) -> Value {
        let reply = self.run(line);
        assert!(!reply.is_error(), "{line} failed: {reply}");
        reply
    }

    /// Sends a command and reads the reply.
    #[track_caller]
    pub fn call(&mut self, arguments: &[impl AsRef<[u8]>]) -> Value {
        self.try_call(arguments).expect("exchange a command")
    }

    pub fn try_call(&mut self, arguments: &[impl AsRef<[u8]>]) -> io::Result<Value> {
        self.try_send_raw(&encode_command(arguments))?;
        self.try_read()
    }

    /// Sends all the commands in one write, then reads their replies.
    #[track_caller]
    pub fn pipeline(&mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Value> {
        let commands: Vec<_> = lines.into_iter().map(|line| encode_line(line.as_ref())).collect();
        self.send_raw(&commands.concat());
        commands.iter().map(|_| self.read()).collect()
    }

    /// Sends a command without waiting.
    #[track_caller]
    pub fn send(&mut self, arguments: &[impl AsRef<[u8]>]) {
        self.send_raw(&encode_command(arguments));
    }

    /// Sends a command whose arguments are separated by spaces, without waiting.
    #[track_caller]
    pub fn send_line(&mut self, line: &str) {
        self.send_raw(&encode_line(line));
    }

    #[track_caller]
    pub fn send_raw(&mut self, bytes: &[u8]) {
        self.try_send_raw(bytes).expect("write to the server");
    }

    pub fn try_send_raw(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.get_mut().write_all(bytes)?;
        self.stream.get_mut().flush()
    }

    /// Reads the next reply or push.
    #[track_caller]
    pub fn read(&mut self) -> Value {
        self.try_read().expect("read a reply")
    }

    pub fn try_read(&mut self) -> io::Result<Value> {
        Value::read(&mut self.stream)
    }

    /// Waits for the server to close the connection. False if a reply comes instead, or nothing.
    pub fn is_closed(&mut self) -> bool {
        use io::ErrorKind::{ConnectionReset, UnexpectedEof};
        self.try_read().is_err_and(|error| matches!(error.kind(), UnexpectedEof | ConnectionReset))
    }

    /// One field of `INFO ALL`.
    #[track_caller]
    pub fn info(&mut self, name: &str) -> Option<String> {
        let info = self.ok("INFO ALL");
        let value = info.text().lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.map(str::to_owned)
    }

    /// Waits until exactly `count` clients are blocked.
    #[track_caller]
    pub fn wait_for_blocked(&mut self, count: usize) {
        wait_until(&format!("{count} blocked clients"), || {
            self.info("blocked_clients") == Some(count.to_string())
        });
    }

    /// The underlying stream, for time-outs and shutdowns.
    pub fn stream(&mut self) -> &mut S {
        self.stream.get_mut()
    }
}

/// A command as clients send it: an array of bulk strings.
pub fn encode_command(arguments: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut bytes = format!("*{}\r\n", arguments.len()).into_bytes();
    for argument in arguments {
        let argument = argument.as_ref();
        bytes.extend_from_slice(format!("${}\r\n", argument.len()).as_bytes());
        bytes.extend_from_slice(argument);
        bytes.extend_from_slice(b"\r\n");
    }
    bytes
}

fn encode_line(line: &str) -> Vec<u8> {
    encode_command(&line.split_whitespace().collect::<Vec<_>>())
}
