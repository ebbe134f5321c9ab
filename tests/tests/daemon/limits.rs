//! Each stated limit is refused at once, with an error that names it.

use std::process::Command;

use thalweg_tests::{Client, Daemon, wait_for};

use crate::{expect, info_number, wait_for_info};

#[test]
fn a_request_past_a_limit_is_refused_from_its_header() {
    #[rustfmt::skip]
    let daemon = Daemon::start(&[
        "--proto-max-bulk-len", "1MiB",
        "--max-arguments", "100",
        "--max-inline-bytes", "1KiB",
        "--client-query-buffer-limit", "2MiB",
    ]);
    let largest = "x".repeat(1 << 20);
    assert_eq!(daemon.client().call(&["ECHO", &largest]).text(), largest);
    for (input, named) in [
        ("*2\r\n$4\r\nECHO\r\n$1048577\r\n".to_owned(), "1048576 bytes (proto-max-bulk-len)"),
        ("*101\r\n".to_owned(), "100 (max-arguments)"),
        ("x".repeat(1025), "too big inline request"),
        (format!("*3\r\n$1048576\r\n{largest}\r\n$1048576\r\n"), "(client-query-buffer-limit)"),
    ] {
        let mut client = daemon.client();
        client.send_raw(input.as_bytes());
        let reply = client.read();
        assert!(
            reply.error().starts_with("ERR Protocol error") && reply.error().ends_with(named),
            "{reply}"
        );
        assert!(client.is_closed());
    }
}

#[test]
fn a_client_that_sends_the_whole_oversized_request_still_learns_why() {
    let daemon = Daemon::start(&["--proto-max-bulk-len", "1MiB"]);
    let reply = daemon.client().call(&["ECHO", &"x".repeat(16 << 20)]);
    assert!(reply.error().contains("proto-max-bulk-len"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_claimed_length_reserves_no_memory() {
    let daemon = Daemon::start(&[]);
    let mut admin = daemon.client();
    let virtual_kib = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", daemon.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmSize")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
    };
    let before = virtual_kib();
    let mut clients: Vec<_> = (0..50).map(|_| daemon.client()).collect();
    for client in &mut clients {
        client.send_raw(b"PING\r\n*1000000\r\n$60000000\r\nxx");
        client.read();
    }
    admin.ok("PING");
    // The claims add up to 3 GB. The slack is for the allocator's arena of each thread.
    assert!(virtual_kib() < before + (1 << 20));
}

#[test]
fn a_transaction_past_its_limit_is_aborted() {
    let daemon = Daemon::start(&["--max-transaction-bytes", "64KiB"]);
    let mut client = daemon.client();
    let append = format!("XADD s * v {}", "x".repeat(40 << 10));
    let replies = client.pipeline(["MULTI", &append, &append, "PING", "EXEC", "EXISTS s"]);
    assert!(replies[2].error().ends_with("65536 bytes (max-transaction-bytes)"));
    assert!(replies[4].error().starts_with("EXECABORT"));
    assert_eq!(replies[5].integer(), 0);
}

#[test]
fn a_blocked_client_cannot_queue_input_without_end() {
    let daemon =
        Daemon::start(&["--client-query-buffer-limit", "1MiB", "--proto-max-bulk-len", "1MiB"]);
    let (mut admin, mut client) = (daemon.client(), daemon.client());
    client.send_line("XREAD BLOCK 0 STREAMS s $");
    // The daemon may hang up before all of this is sent.
    let _ = client.try_send_raw("PING\r\n".repeat(200_000).as_bytes());
    wait_for_info(&mut admin, "client_query_buffer_limit_disconnections", 1);
    admin.wait_for_blocked(0);
}

fn admitted(daemon: &Daemon) -> Option<Client> {
    let mut client = daemon.client();
    let reply = client.try_call(&["PING"]).ok()?;
    (!reply.is_error()).then_some(client)
}

#[test]
fn a_client_past_maxclients_is_told_so() {
    let daemon = Daemon::start(&["--maxclients", "2"]);
    let (mut admin, second) = (admitted(&daemon).unwrap(), admitted(&daemon).unwrap());
    assert_eq!(daemon.client().read().error(), "ERR max number of clients reached");
    assert_eq!(info_number(&mut admin, "rejected_connections"), 1);
    drop(second);
    wait_for("a free place", || admitted(&daemon));
}

#[test]
fn clients_cannot_take_the_descriptors_that_the_store_needs() {
    let folder = tempfile::tempdir().unwrap();
    let daemon = Daemon::start_with(folder.path(), &[], |command| {
        let mut limited = Command::new("sh");
        limited.args(["-c", "ulimit -n 128 && exec \"$@\"", "sh"]);
        limited.arg(command.get_program()).args(command.get_args());
        *command = limited;
    });
    let mut clients: Vec<_> = (0..128).map_while(|_| admitted(&daemon)).collect();
    assert_eq!(info_number(&mut clients[0], "maxclients"), clients.len() as u64);
    clients[0].ok("XADD s 1 a b");
    expect(&mut clients[0], "SAVE", "+OK");
}

#[test]
#[cfg(target_os = "linux")]
fn running_out_of_descriptors_turns_clients_away_and_is_survived() {
    use rustix::process::{Pid, Resource, getrlimit, prlimit};

    let daemon = Daemon::start(&[]);
    let mut admin = admitted(&daemon).unwrap();
    let (pid, mut scarce) = (Pid::from_raw(daemon.pid() as i32), getrlimit(Resource::Nofile));
    scarce.current = Some(48);
    let plenty = prlimit(pid, Resource::Nofile, scarce).unwrap();
    let _crowd: Vec<_> = (0..48).map_while(|_| admitted(&daemon)).collect();
    assert_eq!(daemon.client().read().error(), "ERR max number of clients reached");
    expect(&mut admin, "XADD s 1 a b", "\"1-0\"");
    prlimit(pid, Resource::Nofile, plenty).unwrap();
    wait_for("a free descriptor", || admitted(&daemon));
}

#[test]
fn the_idle_timeout_spares_blocked_and_subscribed_clients() {
    let daemon = Daemon::start(&["--timeout", "1s"]);
    let mut blocked = daemon.client();
    blocked.send_line("XREAD BLOCK 0 STREAMS s $");
    let mut subscriber = daemon.client();
    subscriber.ok("SUBSCRIBE news");
    assert!(daemon.client().is_closed());
    daemon.client().pipeline(["XADD s 1 a b", "PUBLISH news hello"]);
    assert_eq!(blocked.read()[0][0].text(), "s");
    assert_eq!(subscriber.read()[2].text(), "hello");
}
