//! A script that passes a limit is stopped, whatever it does to go on, and the next one runs.

use thalweg_tests::{Client, Daemon, Value};

use crate::{PATIENT, eval, expect, expect_error, wait_for_call};

/// Ways to catch an error from `body` and try again.
const CATCHERS: &[&str] = &[
    "body()",
    "while true do pcall(body) end",
    "while true do pcall(pcall, body) end",
    "while true do xpcall(body, body) end",
    "while true do xpcall(body, function() while true do end end) end",
    "while true do coroutine.resume(coroutine.create(body)) end",
    "while true do pcall(coroutine.wrap(body)) end",
    "while true do load(body) end",
    "pcall(body) do return 'caught' end",
];

#[track_caller]
fn check_stops(client: &mut Client, body: &str, catchers: &[&str], error: &str) {
    for catcher in catchers {
        let script =
            format!("local function body() {body} end {catcher} redis.call('set', 'k', 1)");
        expect_error(client, &script, error);
        expect(client, "return redis.call('exists', 'k')", "0");
    }
}

/// The script that checks on the daemon must not itself run out of time on a busy machine.
#[track_caller]
fn check_times_out(client: &mut Client, script: &str) {
    client.ok("CONFIG SET max-script-time 30ms");
    expect_error(client, script, "ERR script ran too long: the limit is 30 ms (max-script-time)");
    client.ok("CONFIG SET max-script-time 1h");
    expect(client, "return select(2, pcall(error, 'next', 0))", r#""next""#);
}

#[test]
fn time_cannot_be_caught() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    for catcher in CATCHERS {
        let script = format!("local function body() while true do end end {catcher}");
        check_times_out(&mut client, &script);
    }
}

#[test]
fn time_runs_out_inside_libraries() {
    let daemon = Daemon::start(&["--max-script-memory", "1GiB"]);
    let mut client = daemon.client();
    let backtracking = "local s, p = string.rep('a', 100), string.rep('a*', 20) .. 'b'";
    let shared = "local t = {} for _ = 1, 15 do t = {t, t, t, t, t, t, t, t} end";
    for script in [
        "while true do redis.call('ping') end",
        "while true do redis.pcall('nothing') end",
        "local function loop() return loop() end loop()",
        &format!("{backtracking} s:find(p)"),
        &format!("{backtracking} s:match(p)"),
        &format!("{backtracking} s:gsub(p, '')"),
        &format!("{backtracking} s:gsub(p, {{}})"),
        &format!("{backtracking} s:gmatch(p)()"),
        "string.rep('(', 1e6):find('%b()')",
        &format!("{shared} cjson.encode(t)"),
        &format!("{shared} cmsgpack.pack(t)"),
        &format!("{shared} return t"),
        "local s, t = string.rep('a', 1e6), {} for i = 1, 1e5 do t[i] = s end table.sort(t)",
        "local t = {} for i = 0, 30 do t[2^i] = 1 end while true do table.foreachi(t, gcinfo) end",
        // No coroutine here lives for as many instructions as the hook counts.
        "local function split(n)
            if n > 0 then coroutine.wrap(split)(n - 1) coroutine.wrap(split)(n - 1) end
         end
         split(60)",
    ] {
        check_times_out(&mut client, script);
    }
}

#[test]
fn calls_that_would_take_billions_of_steps_answer_at_once() {
    let daemon = Daemon::start(&[]);
    let client = &mut daemon.client();
    expect(client, "return string.rep('', 2^53)", r#""""#);
    expect_error(client, "table.insert({}, -2^30 + 1, 1)", "position out of bounds");
    expect_error(client, "table.insert({}, 2^31 + 5, 1)", "position out of bounds");
    expect_error(client, "unpack({}, 0, 2^31 - 1)", "too many results to unpack");
    expect_error(client, "unpack({}, -2^31, 0)", "too many results to unpack");
    expect_error(client, r"cmsgpack.unpack('\221\255\255\255\255')", "Missing bytes");
    expect_error(client, "cmsgpack.unpack(string.rep('\\145', 1e5))", "nested too deeply");
    expect_error(client, "string.rep('a', 1e5):find(string.rep('a?', 1e5))", "too complex");
    let deep = "cjson.decode_max_depth(1e6) cjson.decode(string.rep('[', 1e6))";
    expect_error(client, deep, "too many nested data structures (1001)");
}

#[test]
fn memory_cannot_be_caught() {
    const ERROR: &str = "ERR script used too much memory: the limit is 2097152 bytes";
    let daemon = Daemon::start(&[PATIENT, &["--max-script-memory", "2MiB"]].concat());
    let client = &mut daemon.client();
    let before = daemon.memory_bytes("VmHWM");
    check_stops(client, "local t = {} while true do t = {t} end", CATCHERS, ERROR);
    check_stops(client, "string.rep('x', 2^40)", CATCHERS, ERROR);
    let large = "local s, t = string.rep('x', 1e5), {} for i = 1, 5000 do t[i] = s end";
    for body in [
        "local s = 'x' while true do s = s .. s end",
        "local t = {} for i = 1, 1e9 do t[i] = i end",
        "local t = {} for i = 1, 1e9 do t[i] = coroutine.create(function() end) end",
        "cjson.decode('[' .. string.rep('{},', 2e5) .. '1]')",
        r"cmsgpack.unpack('\221\0\3\0\0' .. string.rep('\144', 2e5))",
        "string.rep('x', 1e5):gsub('.', string.rep('y', 1e5))",
        "cjson.encode_sparse_array(false, 0) cjson.encode({[2^40] = 1})",
        &format!("{large} table.concat(t)"),
        &format!("{large} cjson.encode(t)"),
        &format!("{large} cmsgpack.pack(t)"),
        &format!("{large} struct.pack(string.rep('s', 5000), unpack(t))"),
        &format!("{large} redis.pcall('del', unpack(t))"),
    ] {
        check_stops(client, body, &["pcall(body)"], ERROR);
    }
    expect_error(client, &format!("{large} return t"), ERROR);
    assert!(daemon.memory_bytes("VmHWM") < before + (64 << 20));
}

#[test]
fn garbage_does_not_count_for_long_and_is_not_kept() {
    let daemon = Daemon::start(&[PATIENT, &["--max-script-memory", "64MiB"]].concat());
    let client = &mut daemon.client();
    expect(client, "for i = 1, 2000 do local _ = string.rep('x', 1e5) .. i end", "nil");
    expect(client, "local t = {} for i = 1, 300 do t[i] = i .. string.rep('x', 1e5) end", "nil");
    assert!(eval(client, "return collectgarbage('count')").integer() < 20 << 10);
}

#[test]
fn nesting_cannot_be_caught() {
    const ERROR: &str = "ERR script nested too deeply";
    let daemon = Daemon::start(PATIENT);
    let client = &mut daemon.client();
    for body in [
        "body() return 1",
        "pcall(body)",
        "coroutine.wrap(body)()",
        "local _ = setmetatable({}, {__index = body}).x",
        "table.sort({1, 2}, body)",
        "string.gsub('a', 'a', body) return 1",
    ] {
        check_stops(client, body, CATCHERS, ERROR);
    }
    let nested = |depth| format!("local t = {{}} for _ = 2, {depth} do t = {{t}} end return t");
    expect_error(client, &nested(1001), ERROR);
    expect_error(client, "local t = {} t.map = {[t] = t} return t", ERROR);
    assert!(!eval(client, &nested(200)).is_error());
    let within = "local function f(n) if n == 0 then return 0 end return 1 + f(n - 1) end
        local function g(n) if n == 0 then return 0 end return 1 + select(2, pcall(g, n - 1)) end
        return {f(16000), g(190)}";
    expect(client, within, "[16000, 190]");
}

#[test]
fn the_widest_call_works_or_fails_cleanly() {
    let daemon = Daemon::start(PATIENT);
    let client = &mut daemon.client();
    let push = |count| {
        format!(
            "local t = {{}} for i = 1, {count} do t[i] = 'e' .. i end
             redis.call('del', 'l') return redis.call('rpush', 'l', unpack(t))"
        )
    };
    expect(client, &push(7900), "7900");
    for count in (7940..=8000).step_by(5) {
        let reply = eval(client, &push(count));
        assert!(reply == Value::Integer(count) || reply.error().contains("too many"), "{reply}");
    }
}

#[test]
fn writes_and_replies_in_exec_have_the_limits_of_a_transaction() {
    let limits = ["--max-transaction-bytes", "1MiB", "--max-transaction-reply-bytes", "1MiB"];
    let daemon = Daemon::start(&[PATIENT, &limits].concat());
    let client = &mut daemon.client();
    for command in ["'xadd', 's', '*', 'f'", "'publish', 'c'"] {
        let script = format!("while true do redis.pcall({command}, string.rep('x', 1e5)) end");
        expect_error(client, &script, "ERR script wrote too much: the limit is 1048576 bytes");
    }
    assert_eq!(client.ok("XLEN s").integer(), 10);
    client.ok("MULTI");
    for script in ["return string.rep('x', 6e5)", "return string.rep('x', 6e5)", "return 1"] {
        eval(client, script);
    }
    let replies = client.ok("EXEC");
    assert_eq!((replies[0].bytes().len(), replies[2].integer()), (600_000, 1));
    assert!(replies[1].error().contains("max-transaction-reply-bytes"));
}

#[test]
fn script_kill_stops_a_script_until_it_has_written() {
    let daemon = Daemon::start(PATIENT);
    let (mut client, mut admin) = (daemon.client(), daemon.client());
    for catcher in CATCHERS {
        admin.ok("CONFIG RESETSTAT");
        let body = "local function body() redis.call('xlen', 's') while true do end end";
        client.send(&["EVAL", &format!("{body} {catcher}"), "0"]);
        wait_for_call(&mut admin, "xlen");
        admin.ok("SCRIPT KILL");
        assert!(client.read().error().starts_with("ERR Script killed by user with SCRIPT KILL"));
        assert!(admin.run("SCRIPT KILL").error().starts_with("NOTBUSY"));
    }
    client.send(&["EVAL", "redis.call('incr', 'k') while true do end", "0"]);
    wait_for_call(&mut admin, "incr");
    assert!(admin.run("SCRIPT KILL").error().starts_with("UNKILLABLE"));
    // A new limit also holds for the script that is running. What it has written stays.
    admin.ok("CONFIG SET max-script-time 1ms");
    assert!(client.read().error().contains("max-script-time"));
    assert_eq!(admin.ok("GET k").text(), "1");
}

#[test]
fn a_shebang_decides_what_happens_past_maxmemory() {
    const OOM: &str = "OOM command not allowed when used memory > 'maxmemory'.";
    let daemon = Daemon::start(&[]);
    let client = &mut daemon.client();
    client.pipeline(["SET full 1", "SET spare 1", "CONFIG SET maxmemory 1"]);
    let set = "return redis.call('set', 'k', 1)";
    expect_error(client, set, &format!("{OOM} script: "));
    expect(client, "#!lua\nreturn 1", &format!("-{OOM}"));
    expect(client, "return redis.call('get', 'full')", r#""1""#);
    expect(client, "#!lua flags=no-writes\nreturn redis.call('get', 'full')", r#""1""#);
    expect(client, &format!("#!lua flags=allow-oom\n{set}"), "+OK");
    expect(client, &format!("redis.call('del', 'spare') {set}"), "+OK");
    assert_eq!(client.run("SET k 2").error(), OOM);
}
