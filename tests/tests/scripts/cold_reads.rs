//! Scripts that read entries from the disk.

use rustix::fs::{CWD, FileType, Mode, mknodat};
use thalweg_tests::{Daemon, wait_until};

use crate::{PATIENT, eval, expect, expect_error, wait_for_call};

const ENTRIES: usize = 2000;

/// A daemon with nothing in its cache, and entries of 2 KB in the stream `s`.
fn cold_daemon() -> Daemon {
    let mut daemon = Daemon::start(&[PATIENT, &["--cache-bytes", "64KiB"]].concat());
    let mut client = daemon.client();
    let fill = format!(
        "for id = 1, {ENTRIES} do redis.call('xadd', 's', id, 'f', string.rep(id % 10, 2000)) end"
    );
    expect(&mut client, &fill, "nil");
    client.ok("SAVE");
    daemon.restart();
    daemon
}

/// The places that a Lua coroutine could not be suspended in. Each calls `read` once.
const PLACES: &[&str] = &[
    "read()",
    "assert(pcall(read))",
    "assert(xpcall(read, tostring))",
    "xpcall(error, read)",
    "coroutine.wrap(read)()",
    "local _ = setmetatable({}, {__index = read}).x",
    "table.sort({1, 2}, read)",
    "string.gsub('a', 'a', read)",
    "for _ in read do end",
];

#[test]
fn only_the_cold_call_is_repeated_wherever_it_is() {
    let daemon = cold_daemon();
    let mut client = daemon.client();
    for (index, place) in PLACES.iter().enumerate() {
        let (id, count) = (1 + 200 * index, 2 * index + 2);
        let script = format!(
            "local found
             local function read() found = redis.call('xrange', 's', {id}, {id})[1][1] end
             redis.call('incr', 'count')
             {place}
             return {{found, redis.call('incr', 'count')}}"
        );
        expect(&mut client, &script, &format!(r#"["{id}-0", {count}]"#));
    }
}

#[test]
fn a_long_reply_reaches_the_script_whole_or_stops_it() {
    let daemon = cold_daemon();
    let mut client = daemon.client();
    let script = "local entries = redis.call('xrange', 's', '-', '+')
        for id, entry in ipairs(entries) do assert(entry[2][2] == string.rep(id % 10, 2000)) end
        return #entries";
    assert_eq!(eval(&mut client, script).integer(), ENTRIES as i64);
    client.ok("MULTI");
    client.ok("XRANGE s 1000 1000");
    eval(&mut client, script);
    client.ok("XLEN s");
    let replies = client.ok("EXEC");
    assert_eq!(replies[0][0][0].text(), "1000-0");
    assert_eq!(replies[1], replies[2]);
    client.ok("CONFIG SET max-script-memory 2MiB");
    expect_error(&mut client, "redis.pcall('xrange', 's', '-', '+')", "max-script-memory");
}

/// Opening a named pipe waits for its other end, so it stands in for a disk that does not answer.
#[test]
fn other_clients_are_served_while_a_script_waits_for_the_disk() {
    let daemon = cold_daemon();
    let segments = std::fs::read_dir(daemon.dir().join("segments")).unwrap();
    let first = segments.map(|file| file.unwrap().path()).min().unwrap();
    std::fs::remove_file(&first).unwrap();
    mknodat(CWD, &first, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0).unwrap();

    let (mut client, mut other) = (daemon.client(), daemon.client());
    let script = "redis.call('incr', 'count')
        local ok
        table.sort({1, 2}, function() ok = pcall(redis.call, 'xrange', 's', 1, 1) end)
        return {ok, redis.call('incr', 'count')}";
    client.send(&["EVAL", script, "0"]);
    wait_for_call(&mut other, "incr");
    for id in 1..=20 {
        other.ok(&format!("XADD other {id} f v"));
        assert!(other.run("SCRIPT KILL").error().starts_with("UNKILLABLE"));
    }
    let _other_end = std::fs::File::options().read(true).write(true).open(&first).unwrap();
    wait_until("the script to end", || other.run("SCRIPT KILL").error().starts_with("NOTBUSY"));
    assert_eq!(client.read().to_string(), "[nil, 2]");
}
