//! The peer port, against a mock that knows the handshake.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};

use ring::digest::{SHA256, digest};
use ring::hmac;
use thalweg_tests::{Node, PATIENCE, ReplicaSet, Signal, wait_until};

const SECRET: &str = "a secret that is long enough";
const OPENING: &[u8] = b"THALWEG-PEER\x01";

fn proof(side: &str, hello: &[u8], challenge: &[u8]) -> Vec<u8> {
    let signed = [side.as_bytes(), &hello[OPENING.len() - 1..], challenge].concat();
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes()), &signed).as_ref().to_vec()
}

fn read(socket: &mut TcpStream, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    socket.set_read_timeout(Some(PATIENCE)).expect("set a time-out");
    socket.read_exact(&mut bytes).expect("read from the member");
    bytes
}

fn connect(node: &Node) -> TcpStream {
    TcpStream::connect(&node.address).expect("connect to the peer port")
}

fn connect_as_peer(node: &Node) -> TcpStream {
    let hello = [OPENING, &[7; 32], digest(&SHA256, node.address.as_bytes()).as_ref()].concat();
    let mut socket = connect(node);
    socket.write_all(&hello).expect("send the hello");
    let challenge = read(&mut socket, OPENING.len() + 32).split_off(OPENING.len());
    socket.write_all(&proof("caller", &hello, &challenge)).expect("send the proof");
    assert_eq!(read(&mut socket, 33), [vec![0], proof("listener", &hello, &challenge)].concat());
    socket
}

/// Gives all that the member sent before it closed the connection.
fn wait_for_close(mut socket: TcpStream) -> Vec<u8> {
    let mut received = Vec::new();
    socket.set_read_timeout(Some(PATIENCE)).expect("set a time-out");
    let ended = socket.read_to_end(&mut received).map_err(|error| error.kind());
    assert!(matches!(ended, Ok(_) | Err(ErrorKind::ConnectionReset)), "{ended:?}");
    received
}

#[test]
fn what_is_not_a_peers_message_is_dropped_and_costs_no_memory() {
    let mut set = ReplicaSet::start(1, &["--peer-secret", SECRET]);
    let idle = Vec::from_iter((0..200).map(|_| connect(&set[0])));
    for (mut socket, sent, logged) in [
        (connect(&set[0]), &b"PING\r\n"[..], "does not speak the protocol"),
        (connect(&set[0]), b"THALWEG-PEER\x09", "speaks version 9 of the peer protocol"),
        (connect(&set[0]), &[OPENING, &[0; 96]].concat(), "same peer-secret"),
        (connect_as_peer(&set[0]), b"\xff\xff\xff\xff", "it is too large"),
        (connect_as_peer(&set[0]), b"\x01\0\0\0\x63", "version 99 of the replication protocol"),
    ] {
        socket.write_all(sent).unwrap();
        wait_for_close(socket);
        wait_until(logged, || set[0].log().contains(logged));
    }
    idle.into_iter().for_each(|socket| _ = wait_for_close(socket));

    // This claims a gigabyte, and then falls silent.
    let before = set[0].daemon().memory_bytes("VmPeak");
    let mut socket = connect_as_peer(&set[0]);
    socket.write_all(b"\0\0\0\x40and little more").unwrap();
    wait_for_close(socket);
    assert!(set[0].daemon().memory_bytes("VmPeak") < before + (512 << 20));
    set[0].client().ok("XADD orders * n 1");
}

#[test]
fn a_member_never_sends_its_secret_and_calls_again_when_a_peer_falls_silent() {
    let mut set = ReplicaSet::plan(2, &["--peer-secret", SECRET]);
    let mock = TcpListener::bind(&set[1].address).unwrap();
    set[0].start();
    for _ in 0..2 {
        let mut socket = mock.accept().unwrap().0;
        let hello = read(&mut socket, OPENING.len() + 64);
        socket.write_all(&[OPENING, &[7; 32]].concat()).unwrap();
        assert_eq!(read(&mut socket, 32), proof("caller", &hello, &[7; 32]));
        socket.write_all(&[vec![0], proof("listener", &hello, &[7; 32])].concat()).unwrap();
        let sent = [hello, wait_for_close(socket)].concat();
        let has = |text: &str| sent.windows(text.len()).any(|it| it == text.as_bytes());
        assert!(has(&set[0].address) && !has(SECRET));
    }
}

#[test]
fn a_member_with_another_secret_is_kept_out_until_it_reloads_the_right_one() {
    let mut set = ReplicaSet::plan(2, &[]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "another secret, as long\n").unwrap();
    set[0].add_flags(&["--peer-secret", SECRET]);
    set[1].add_flags(&["--peer-secret-file", file.path().to_str().unwrap()]);
    set.nodes.iter_mut().for_each(Node::start);
    for node in &set.nodes {
        wait_until("the refusal", || node.warnings().contains("do not have the same peer-secret"));
        assert_eq!(node.role(), "outside");
    }
    std::fs::write(&file, SECRET).unwrap();
    set[1].daemon().signal(Signal::HUP);
    set.wait_until_whole();
    assert!(!set[0].client().ok("CONFIG GET peer-*").to_string().contains(SECRET));
    assert!(!set[0].log().contains(SECRET));
}
