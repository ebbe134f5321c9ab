//! Framing: inline commands, split and pipelined requests, and malformed ones.

use std::io::Read;
use std::net::Shutdown;

use thalweg_tests::{Client, Daemon, Redis, encode_command};

use crate::expect;

/// Input, and every byte sent back before the connection closes.
const EXCHANGES: &[(&str, &str)] = &[
    ("\r\n*0\r\n*-1\r\nPING\nQUIT\r\nPING\r\n", "+PONG\r\n+OK\r\n"),
    ("echo a\"b \\x41\"\r\nECHO 'a\\'b'\r\nQUIT\r\n", "$4\r\nab A\r\n$3\r\na'b\r\n+OK\r\n"),
    ("PING\r\n*x\r\n", "+PONG\r\n-ERR Protocol error: invalid multibulk length\r\n"),
    ("*2147483648\r\n", "-ERR Protocol error: invalid multibulk length\r\n"),
    ("*1\r\n$-1\r\n", "-ERR Protocol error: invalid bulk length\r\n"),
    ("*1\r\nPING\r\n", "-ERR Protocol error: expected '$', got 'P'\r\n"),
    ("*1\r\n\r\n", "-ERR Protocol error: expected '$', got ' '\r\n"),
    ("ECHO \"a\"b\r\n", "-ERR Protocol error: unbalanced quotes in request\r\n"),
    ("POST / HTTP/1.1\r\n\r\nPING\r\n", ""),
];

fn check_exchanges(connect: impl Fn() -> Client) {
    for (input, expected) in EXCHANGES {
        let (mut client, mut output) = (connect(), String::new());
        client.send_raw(input.as_bytes());
        client.stream().read_to_string(&mut output).expect("read to the end");
        assert_eq!(output, *expected, "{input:?}");
    }
}

#[test]
fn raw_exchanges() {
    let daemon = Daemon::start(&[]);
    check_exchanges(|| daemon.client());
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn raw_exchanges_are_those_of_redis() {
    let redis = Redis::start(&[]);
    check_exchanges(|| redis.client());
}

#[test]
fn commands_in_the_body_of_an_http_request_never_run() {
    let daemon = Daemon::start(&[]);
    let mut browser = daemon.client();
    browser.send_raw(b"PUT / HTTP/1.1\r\nHost: localhost\r\n\r\nXADD s * a b\r\n");
    assert!(browser.read().is_error());
    assert!(browser.is_closed());
    expect(&mut daemon.client(), "EXISTS s", "0");
}

#[test]
fn a_request_may_arrive_a_byte_at_a_time() {
    let daemon = Daemon::start(&[]);
    let (mut client, mut other) = (daemon.client(), daemon.client());
    let message = b"\r\n\0\xff*1\r\n$4\r\n";
    for byte in encode_command(&[&b"ECHO"[..], message]) {
        client.send_raw(&[byte]);
        other.ok("PING");
    }
    assert_eq!(client.read().bytes(), message);
}

#[test]
fn a_client_that_closes_its_side_gets_its_replies_and_half_a_request_does_nothing() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    client.send_raw(b"XADD s 1 a b\r\nXADD s 2 a b");
    client.stream().shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.read().text(), "1-0");
    assert!(client.is_closed());
    expect(&mut daemon.client(), "XLEN s", "1");
}

/// Far more than the sockets hold goes each way, so a server that stopped
/// reading while it could not write would wait for ever.
#[test]
fn a_whole_pipeline_may_be_sent_before_any_reply_is_read() {
    let daemon = Daemon::start(&[]);
    let messages: Vec<_> = (0..600).map(|n| crate::value_of(n, 64 << 10)).collect();
    let requests: Vec<_> = messages.iter().map(|text| encode_command(&["ECHO", text])).collect();
    let mut client = daemon.client();
    client.send_raw(&requests.concat());
    assert!(messages.iter().all(|text| client.read().text() == text));
}
