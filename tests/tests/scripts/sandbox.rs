//! A script reaches nothing outside itself but the commands that it calls.

use thalweg_tests::Daemon;

use crate::{eval, expect, expect_error};

#[test]
fn these_are_all_the_globals() {
    let daemon = Daemon::start(&[]);
    let names = |table| {
        let script = format!(
            "local names = {{}} for name in pairs({table}) do names[#names + 1] = name end
             table.sort(names) return table.concat(names, ' ')"
        );
        eval(&mut daemon.client(), &script).text().to_owned()
    };
    assert_eq!(
        names("_G"),
        "ARGV KEYS _G _VERSION assert bit cjson cmsgpack collectgarbage coroutine error gcinfo \
         getmetatable ipairs load loadstring math next os pairs pcall rawequal rawget rawset redis \
         select setmetatable string struct table tonumber tostring type unpack xpcall"
    );
    assert_eq!(names("os"), "clock");
    for reach in ["return io", "return loadstring('return dofile')()"] {
        expect_error(&mut daemon.client(), reach, "nonexistent global variable");
    }
    let in_coroutine = "coroutine.wrap(function() loadstring('return print')() end)()";
    expect_error(&mut daemon.client(), in_coroutine, "nonexistent global variable");
}

#[test]
fn bytecode_is_never_loaded() {
    let daemon = Daemon::start(&[]);
    let client = &mut daemon.client();
    let dump = "local code = string.dump(function() return 1 end)";
    let bytecode = eval(client, &format!("{dump} return code"));
    for prefix in ["", "#!lua\n"] {
        let source = [prefix.as_bytes(), bytecode.bytes()].concat();
        assert!(client.call(&[b"EVAL", &source[..], b"0"]).error().contains("unexpected symbol"));
    }
    expect_error(client, &format!("{dump} assert(loadstring(code))"), "unexpected symbol");
    let reader = "function() local piece = code code = nil return piece end";
    expect_error(client, &format!("{dump} assert(load({reader}))"), "unexpected symbol");
}

/// Walks everything that a script can reach, and tries every way to write to each table.
#[test]
fn no_shared_table_can_be_changed() {
    let daemon = Daemon::start(&[]);
    let script = "
        local seen, tables, changed = {[KEYS] = true, [ARGV] = true}, 0, {}
        local writes = {
            function(t) t.mark = 1 end,
            function(t) t[next(t) or 'len'] = nil end,
            function(t) rawset(t, 'mark', 1) end,
            function(t) table.insert(t, 1) end,
            function(t) table.insert(t, 5, 1) end,
            function(t) setmetatable(t, {}) end,
        }
        local function visit(value, path)
            if type(value) ~= 'table' or seen[value] then return end
            seen[value], tables = true, tables + 1
            for _, write in ipairs(writes) do
                if pcall(write, value) then changed[#changed + 1] = path end
            end
            visit(getmetatable(value), path .. ':metatable')
            visit(select(2, pairs(value)), path .. ':state')
            for key, inner in pairs(value) do
                visit(inner, path .. '.' .. key)
                visit(rawget(value, key), path .. '.' .. key)
            end
        end
        visit(_G, '_G')
        visit(getmetatable(''), 'strings')
        return {tables, changed}";
    expect(&mut daemon.client(), script, "[13, []]");
}

#[test]
fn a_script_leaves_nothing_for_the_next() {
    let daemon = Daemon::start(&[]);
    let client = &mut daemon.client();
    let first = "
        KEYS.mark, ARGV[1] = 1, 1
        cjson.encode_number_precision(1)
        cjson.new().encode = nil
        cjson.decode_array_with_array_mt(true)
        getmetatable(cjson.decode('[]')).mark = 1
        collectgarbage('stop')
        redis.setresp(3)
        redis.call('select', 1)
        redis.call('set', 'k', 1)
        math.randomseed(1)";
    expect(client, first, "nil");
    let second = "
        cjson.decode_array_with_array_mt(true)
        local drawn = math.random()
        math.randomseed(1)
        for i = 1, 200 do local _ = string.rep('x', 1e5) .. i end
        return {
            next(KEYS) == nil and next(ARGV) == nil,
            cjson.encode(1.25),
            getmetatable(cjson.decode('[]')).mark == nil,
            collectgarbage('count') < 1e4,
            redis.call('get', 'k') == false,
            drawn ~= math.random(),
        }";
    expect(client, second, r#"[1, "1.25", 1, 1, 1, 1]"#);
}

#[test]
fn errors_from_rust_are_plain_values() {
    let daemon = Daemon::start(&[]);
    let script = "
        local function fail() cjson.decode('') end
        return {
            type(select(2, pcall(fail))),
            select(2, xpcall(fail, type)),
            type(select(2, coroutine.resume(coroutine.create(fail)))),
            type(select(2, pcall(coroutine.wrap(fail)))),
            type(select(2, load(fail))),
        }";
    expect(&mut daemon.client(), script, r#"["string", "string", "string", "string", "string"]"#);
    let bad_reader = "return select(2, load(function() return {} end))";
    expect(&mut daemon.client(), bad_reader, r#""reader function must return a string""#);
}

#[test]
fn a_scripts_text_cannot_forge_a_reply_or_flood_the_log() {
    let daemon = Daemon::start(&[]);
    let client = &mut daemon.client();
    expect_error(client, r"error('a\r\n+OK', 0)", "ERR a  +OK script: ");
    expect_error(client, r"loadstring('error(1)', '=\r\n+OK')()", "on =  +OK:1.");
    let script = r"redis.log(redis.LOG_DEBUG, 'hidden')
        redis.log(redis.LOG_WARNING, 'one\nforged \27[2J', 2, string.rep('x', 1e5))
        for _ = 1, 5000 do redis.log(redis.LOG_NOTICE, 'again') end";
    expect(client, script, "nil");
    let log = daemon.log();
    assert!(log.contains(r"one\nforged \u{1b}[2J 2 xxx") && !log.contains("hidden"));
    assert!(log.lines().all(|line| line.len() < 1200));
    assert_eq!(log.matches("again").count(), 998);
}
